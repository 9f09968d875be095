"""What an estimator is given: a formula's coded columns as an array, or its variables as a frame.

A bare estimator gets levels as categories and all else as floats, which every booster takes. A pipeline does its own
coding, and may pick columns by their dtypes, so it gets each plain column as the data has it.
"""

import re
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from modsel.formula import definitions
from modsel.formula.design import Design
from modsel.formula.factor import Factor
from modsel.formula.loader import Loader
from modsel.formula.notation import Notation
from modsel.formula.saver import Saver
from modsel.formula.syntax import Formula
from modsel.formula.variable import Variable
from modsel.sample.rows import Sample
from modsel.saved.entry import Entry
from modsel.saved.names import distinct

_SIGNS = re.compile(r'[][{}<>",:]')
_AS_LEVELS = re.compile(r"(C|factor|as·factor|as·character|ordered|relevel)\(_c0[,)]")


@dataclass(frozen=True, eq=False)
class Inputs(ABC):
    design: Design  # with the offsets, and all that is learned

    @abstractmethod
    def of_rows(self, sample: Sample) -> Any: ...

    @property
    @abstractmethod
    def names(self) -> list[str]: ...

    def definitions(self, notation: Notation) -> Iterator[str]:
        return definitions.of_design(self.design, notation)

    def state(self, saver: Saver) -> dict[str, Any]:
        return {"design": saver.design(self.design)}


class Coded(Inputs):
    def of_rows(self, sample: Sample) -> np.ndarray:
        return self.design.matrix(sample).stacked(len(sample))

    @property
    def names(self) -> list[str]:
        return self.design.names[int(self.design.formula.intercept) :]


@dataclass(frozen=True, eq=False)
class Raw(Inputs):
    """Its design has each variable as a term, but for those that are passed as the data has them."""

    factors: Sequence[Factor]
    has_plain_names: bool  # whether its names lose the signs that boosters refuse

    @classmethod
    def of(cls, formula: Formula, sample: Sample, is_for_pipeline: bool, has_plain_names: bool) -> Raw:
        def make() -> Raw:
            factors = list(dict.fromkeys(factor for term in formula.terms for factor in term))
            passed = [one for one in factors if one.is_column and one.columns[0] not in sample.declared]
            terms = [(one,) for one in factors if not (is_for_pipeline and one in passed)]
            return cls(Design.of(formula.keeping(terms), sample), factors, has_plain_names)

        return sample.memo(("raw", formula, is_for_pipeline, has_plain_names), make)

    @property
    def names(self) -> list[str]:
        names = (name for factor in self.factors for name in self._names(factor))
        return distinct(_SIGNS.sub("_", name) if self.has_plain_names else name for name in names)

    def _names(self, factor: Factor) -> list[str]:
        variable = self.design.variables.get(factor)
        if factor.is_column or _AS_LEVELS.match(factor.program.canonical):
            return [factor.columns[0]]
        if variable is None or variable.levels is not None:
            return [factor.label]
        return [factor.label + suffix for suffix in variable.suffixes(False)]

    def of_rows(self, sample: Sample) -> pd.DataFrame:
        columns: list[Any] = []
        for factor in self.factors:
            variable = self.design.variables.get(factor)
            if variable is None:
                columns.append(_as_in_the_data(sample[factor.columns[0]]))
            elif variable.levels is None:
                columns += variable.columns(sample, False)
            else:
                columns.append(_as_categories(variable, sample))
        return pd.DataFrame(dict(zip(self.names, columns, strict=True)))

    def definitions(self, notation: Notation) -> Iterator[str]:
        for factor, variable in self.design.variables.items():
            yield from definitions.of_factor(factor, variable.state, notation)

    def state(self, saver: Saver) -> dict[str, Any]:
        return super().state(saver) | {
            "raw": list(map(saver.factor, self.factors)),
            "has_plain_names": self.has_plain_names,
        }


def restored_inputs(state: Entry, loader: Loader) -> Inputs:
    design = loader.design(state["design"])
    if not state["raw"]:
        return Coded(design)
    return Raw(design, list(map(loader.factor, state["raw"])), state["has_plain_names"].flag())


def _as_in_the_data(values: Any) -> Any:
    if not isinstance(values, pd.Categorical):
        return values
    return pd.Series(values).astype("str" if values.categories.inferred_type == "string" else np.float64).array


def _as_categories(variable: Variable, sample: Sample) -> Any:
    """A level that the training rows lacked is missing."""
    positions, labels, factor = variable.positions(sample), variable.labels, variable.factor
    if all(isinstance(label, bool) for label in labels):
        return np.array([*labels, np.nan])[positions]
    is_ordered = variable.levels is not None and variable.levels.is_ordered
    is_ordered |= factor.is_column and bool(getattr(sample.columns[factor.columns[0]], "ordered", False))
    are_whole = all(type(label) is int for label in labels)  # boosters take only those, and text
    return pd.Categorical.from_codes(positions, labels if are_whole else distinct(map(str, labels)), ordered=is_ordered)
