"""Factors with levels: how they are declared, and the contrasts that code them."""

import inspect
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import patsy
from patsy.contrasts import code_contrast_matrix

from modsel.errors import ModselError, listing, suggestion
from modsel.formula.contrasts import CONTRASTS, spans_all_levels
from modsel.sample.columns import as_level


@dataclass(frozen=True, eq=False)
class Levels:
    codes: np.ndarray  # -1 where undefined
    labels: list[Any]
    contrast: Any = None
    reference: Any = None

    @classmethod
    def of(cls, values: Any) -> Levels:
        if isinstance(values, Levels):
            return values
        if isinstance(values, pd.Series | pd.Index):
            values = values.to_numpy() if isinstance(values.dtype, np.dtype) else values.array
        if isinstance(values, pd.Categorical):
            return cls(values.codes, [_tidy(label) for label in values.categories.tolist()])
        values = values if hasattr(values, "dtype") else np.asarray(values, object)
        if values.ndim != 1:
            raise ModselError("Levels are made from one column. Give it one value a row.")
        if values.dtype.kind == "b":
            return cls(np.asarray(values, np.int8), [False, True])
        codes, labels = pd.factorize(values, sort=True)
        return cls(codes, [_tidy(label) for label in labels.tolist()])

    def __len__(self) -> int:
        return len(self.codes)

    def __getitem__(self, index: np.ndarray) -> Levels:
        return Levels(self.codes[index], self.labels, self.contrast, self.reference)

    def __array__(self, dtype: Any = None, copy: Any = None) -> np.ndarray:
        return np.fromiter([*self.labels, None], object)[self.codes]

    def positions_in(self, labels: list[Any]) -> np.ndarray:
        """Each row's position among other labels, or -1."""
        position = {label: code for code, label in enumerate(labels)}
        return np.array([*(position.get(label, -1) for label in self.labels), -1])[self.codes]

    def matching(self, labels: Any) -> np.ndarray:
        """As `positions_in`, for labels that a user typed: 2 and "2" are one."""
        spelled = Levels(self.codes, [_spelled(label) for label in self.labels])
        return spelled.positions_in([_spelled(as_label(label)) for label in labels])

    def totals(self, weights: np.ndarray | None = None) -> np.ndarray:
        """By label."""
        return np.bincount(self.codes + np.intp(1), weights, len(self.labels) + 1)[1:]

    def present(self) -> Levels:
        """Without unused labels, and with the reference first."""
        counts = self.totals()
        labels = [label for label, count in zip(self.labels, counts, strict=True) if count]
        if self.reference is not None:
            is_position = isinstance(self.reference, int) and 1 <= self.reference <= len(labels)  # as in R
            reference = _spelled(labels[self.reference - 1] if is_position else self.reference)
            labels.sort(key=lambda label: _spelled(label) != reference)
            if _spelled(labels[0]) != reference:
                raise ModselError(f"There is no level {self.reference!r}. {suggestion(self.reference, labels)}")
        return self if labels == self.labels else Levels(self.positions_in(labels), labels, self.contrast)

    @property
    def is_ordered(self) -> bool:
        """As R's `ordered` leaves it."""
        return self.contrast is patsy.Poly

    @property
    def has_own_matrix(self) -> bool:
        """Such a contrast may span less than all the levels."""
        return not spans_all_levels(self.contrast)

    def coding(self, present: np.ndarray, full: bool) -> tuple[np.ndarray, list[str]]:
        """A row for each `present` label, and each column's suffix. `full` coding includes the constant."""
        # A stated contrast is tied to all the labels, so it is coded whole, whichever of them these rows hold.
        labels = self.labels if self.contrast is not None else [self.labels[code] for code in present]
        try:
            coded = code_contrast_matrix(full, labels, self.contrast, default=patsy.Treatment)
        except (patsy.PatsyError, AttributeError, TypeError, ValueError, IndexError) as error:
            raise ModselError(f"Its contrast cannot be built: {error}. Its levels are {listing(labels)}.") from None
        if len(coded.matrix) != len(labels):
            raise ModselError(f"Its contrast has {len(coded.matrix)} rows for {len(labels)} levels. Give one each.")
        return coded.matrix[present] if self.contrast is not None else coded.matrix, coded.column_suffixes


def _tidy(label: Any) -> Any:
    """A whole number is one label, whether a missing value made its column floats or not."""
    return int(label) if isinstance(label, float) and label.is_integer() else label


def _spelled(label: Any) -> str:
    """As R spells it."""
    return str(label).upper() if isinstance(label, bool) or label in ("True", "False") else str(label)


def as_label(typed: Any) -> Any:
    """A label that a user typed, as the data would hold it."""
    return _tidy(as_level(typed))


def _categorical(data: Any, contrast: Any = None, levels: Any = None) -> Levels:
    values = Levels.of(data)
    if levels is not None:
        labels = [as_label(label) for label in np.asarray(levels, object).tolist()]
        values = replace(values, codes=values.matching(labels), labels=labels)
    if inspect.isfunction(contrast):  # named, and not called
        contrast = contrast()
    return values if contrast is None else replace(values, contrast=contrast)


def _factor(x: Any, levels: Any = None, labels: Any = None, ordered: bool = False) -> Levels:
    values = _categorical(x, patsy.Poly if ordered else None, levels)
    if labels is None:
        return values
    if len(set(labels)) != len(values.labels):
        raise ModselError(f"labels= needs one distinct label for each of the levels {listing(values.labels)}.")
    return replace(values, labels=np.asarray(labels, object).tolist())


def _interaction(*factors: Any, sep: str = ".", drop: bool = True, lex_order: bool = False) -> Levels:
    """As in R, the first factor varies fastest among the levels. Those that no row has are always dropped."""
    each = [Levels.of(factor) for factor in factors]
    codes = np.column_stack([levels.codes for levels in each])
    complete = (codes >= 0).all(axis=1)
    step = 1 if lex_order else -1
    cells, positions = np.unique(codes[complete, ::step], axis=0, return_inverse=True)
    labels = [sep.join(str(one.labels[code]) for one, code in zip(each, cell[::step], strict=True)) for cell in cells]
    if len(set(labels)) < len(labels):
        raise ModselError(f"Different combinations get one label when joined by {sep!r}. Give another, as sep='|'.")
    joined = np.full(len(codes), -1)
    joined[complete] = positions.ravel()
    return Levels(joined, labels)


LEVELS: dict[str, Any] = {
    "C": _categorical,
    "factor": _factor,
    "as·factor": _factor,
    "ordered": partial(_factor, ordered=True),
    "as·character": _factor,
    "interaction": _interaction,
    "relevel": lambda x, ref: replace(Levels.of(x), reference=as_label(ref)),
    **CONTRASTS,
}
