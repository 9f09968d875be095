"""Folds as a value, and what every scheme has in common."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from modsel.algebra.membership import Membership
from modsel.errors import ModselError, counted
from modsel.notes import Note
from modsel.sample.frames import as_frame, require
from modsel.sample.rows import Sample, require_rows, settle


@dataclass(frozen=True, eq=False)
class Dependence:
    """Which rows are not independent evidence."""

    groups: np.ndarray | None = None  # codes of groups or spatial blocks
    time: np.ndarray | None = None
    reach: int = 0  # how many later periods a label usually overlaps


@dataclass(frozen=True, eq=False, repr=False)
class Folds:
    """The folds of a result. Iterate for (train, test) positions in the data, or pass as `cv=` to reuse them."""

    membership: Membership
    rows: np.ndarray  # positions in the caller's frame
    size: int  # that frame's length
    description: str
    dependence: Dependence = Dependence()
    repeat_name: str = "repeat"
    scheme: "Scheme | None" = None

    def __len__(self) -> int:
        return self.membership.count

    def __iter__(self) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        for fold in range(len(self)):
            yield self.rows[self.membership.train(fold)], self.rows[np.sort(self.membership.test(fold))]

    def __repr__(self) -> str:
        return f"<Folds: {self.description}; {counted(len(self), 'fold')} of {counted(len(self.rows), 'row')}>"

    def unpredicted_note(self) -> list[Note]:
        count = np.count_nonzero((self.membership.ids < 0).all(axis=0))
        return [Note(f"Every score leaves out the {counted(count, 'row')} that no fold predicts")] if count else []


class Scheme(ABC):
    """A recipe for folds. It also serves as `cv=` in scikit-learn."""

    seed: int | None = None
    column_fields: ClassVar[tuple[str, ...]] = ()  # the fields that name columns

    @abstractmethod
    def build(self, sample: Sample, seed: int, classes: np.ndarray | None) -> Folds:
        """`classes` is the response, where that is binary."""

    def resized(self, count: int | None) -> "Scheme | None":
        """So many folds (None: the default) with this scheme's groups, time or space. None if it has none."""
        return None

    def uncovered(self, size: int) -> np.ndarray | None:
        """Rows of the caller's frame that this scheme has no place for."""
        return None

    @property
    def columns(self) -> tuple[str, ...]:
        return tuple(name for field in self.column_fields if (name := getattr(self, field)) is not None)

    def dependence(self, sample: Sample) -> Dependence:
        return Dependence()

    def folds(self, sample: Sample, seed: int, classes: np.ndarray | None = None) -> Folds:
        return replace(self.build(sample, seed if self.seed is None else self.seed, classes), scheme=self)

    def split(self, X: Any, y: Any = None, groups: Any = None) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """(train, test) positions in X. `groups` serves a grouped scheme whose column is not in X."""
        lengths = {name: np.shape(one)[:1] for name, one in (("y", y), ("groups", groups)) if one is not None}
        if not (hasattr(X, "__len__") or hasattr(X, "shape")):
            raise ModselError(f"split() takes the data as X, not {type(X).__name__}.")
        named = hasattr(X, "columns") or isinstance(X, dict)
        frame = as_frame(X) if named else pd.DataFrame(index=range(X.shape[0] if hasattr(X, "shape") else len(X)))
        for name, length in lengths.items():
            if length != (len(frame),):
                raise ModselError(f"X has {counted(len(frame), 'row')}, but {name} is shaped {length}. Give one a row.")
        scheme: Any = self
        if groups is not None and "groups" in self.column_fields and scheme.groups not in frame.columns:
            scheme = replace(scheme, groups=scheme.groups or "(groups)")
            frame = frame.assign(**{scheme.groups: np.asarray(groups)})
        require(frame, scheme.columns, type(self).__name__)
        sample = require_rows(settle(frame, scheme.columns))
        classes = None
        if y is not None and np.ndim(y) == 1:
            codes, levels = pd.factorize(np.asarray(y)[sample.rows], sort=True)
            classes = codes if len(levels) == 2 else None
        return iter(scheme.folds(sample, 0, classes))

    def get_n_splits(self, X: Any = None, y: Any = None, groups: Any = None) -> int:
        if X is None:
            raise ModselError(f"The number of folds of {type(self).__name__} depends on the data. Pass X.")
        return sum(1 for _ in self.split(X, y, groups))

    def check_names(self) -> None:
        for field in self.column_fields:
            if not isinstance(value := getattr(self, field), str | None if field in ("groups", "ends") else str):
                raise ModselError(
                    f"{type(self).__name__}'s {field}= takes a column's name, not {type(value).__name__}. "
                    "Put the values in the frame, and name that column."
                )


def packed(masks: Iterator[np.ndarray], scheme: str, remedy: str) -> np.ndarray:
    """Training masks as bits, refusing one with next to nothing in it."""
    kept = []
    for fold, mask in enumerate(masks, 1):
        if (count := np.count_nonzero(mask)) < 2:
            raise ModselError(
                f"Fold {fold} of {scheme} is left with {count} of {counted(len(mask), 'row')} to train on. {remedy}"
            )
        kept.append(np.packbits(mask))
    return np.array(kept)
