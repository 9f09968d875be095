"""A design as patsy describes its own, which is how statsmodels finds terms and predicts from a frame."""

from collections import OrderedDict
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import patsy

from modsel.formula.design import Design
from modsel.formula.syntax import term_name
from modsel.sample.rows import Sample

Read = Callable[[Any], Sample]  # from a frame to its complete rows


@dataclass(frozen=True, eq=False)
class _WholeTerm:
    """One of patsy's factors, which stands for a whole term."""

    label: str
    read: Read
    values: Callable[[Sample], np.ndarray]
    origin: None = None

    def name(self) -> str:
        return self.label

    def eval(self, state: Any, data: Any) -> np.ndarray:
        sample = self.read(data)
        values = self.values(sample)
        aligned = np.full((sample.size, *values.shape[1:]), np.nan, values.dtype)
        aligned[sample.rows] = values
        return aligned


class _Term(patsy.Term):
    """It holds its margins' factors before its own, since that is how one term is known to contain another."""

    def name(self) -> str:
        return self.factors[-1].name()


def design_info(design: Design, kept: np.ndarray, read: Read) -> patsy.DesignInfo:
    """`kept` numbers the columns that are not aliased, counting the intercept."""
    first = int(design.formula.intercept)
    codings: OrderedDict[patsy.Term, list[patsy.SubtermInfo]] = OrderedDict()
    if design.formula.intercept:
        codings[patsy.INTERCEPT] = [patsy.SubtermInfo([], {}, 1)]
    factors: dict[frozenset[Any], Any] = {}  # patsy's description of each term, by our factors
    owners = np.repeat(np.arange(len(design.widths)), design.widths)
    columns = kept[first:] - first
    for number in np.unique(owners[columns]):
        info, contrast = _described(design, number, columns[owners[columns] == number], read)
        own = frozenset(design.formula.terms[number])
        margins = [other.factor for key, other in factors.items() if key < own]
        factors[own] = info
        contrasts = {} if contrast is None else {info.factor: contrast}
        width = info.num_columns if contrast is None else contrast.matrix.shape[1]
        codings[_Term([*margins, info.factor])] = [patsy.SubtermInfo([info.factor], contrasts, width)]
    names = design.names
    return patsy.DesignInfo(
        [names[column] for column in kept], {info.factor: info for info in factors.values()}, codings
    )


def _described(design: Design, number: int, columns: np.ndarray, read: Read) -> tuple[Any, Any]:
    """A main effect with all its columns keeps its levels and contrast. Any other term is just numbers."""
    term = design.formula.terms[number]
    if len(term) == 1 and term[0] in design.with_levels and len(columns) == design.widths[number]:
        variable, full = design.variables[term[0]], design.layout[number][-1][0][1]
        labels, (table, suffixes) = np.fromiter(variable.labels, object), variable.coding(full)
        factor = _WholeTerm(term_name(term), read, lambda sample: labels[variable.positions(sample)])
        if len(suffixes) == len(columns):
            contrast = patsy.ContrastMatrix(table.T.astype(float), suffixes)
            return patsy.FactorInfo(factor, "categorical", {}, categories=variable.labels), contrast
    factor = _WholeTerm(term_name(term), read, lambda sample: design.matrix(sample).stacked(len(sample))[:, columns])
    return patsy.FactorInfo(factor, "numerical", {}, num_columns=len(columns)), None
