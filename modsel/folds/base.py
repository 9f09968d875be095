"""Folds as a value, and what every scheme has in common."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from modsel.algebra.membership import Membership
from modsel.errors import ModselError, counted
from modsel.folds.pieces import Pieces
from modsel.notes import Note
from modsel.sample.frames import as_frame, require
from modsel.sample.rows import Sample, require_rows, settle

_ENOUGH_RUNS = 10
MOST_MASKED = 10**10
_MOST_STRATA = 20  # values of a bare y, past which whole numbers are not taken for classes
MOST_REPEATS = 10**4
MOST_CELLS = 5 * 10**8  # repeats × rows


@dataclass(frozen=True, eq=False)
class Dependence:
    """Which rows are not independent evidence."""

    groups: np.ndarray | None = None  # codes of groups or spatial blocks
    time: np.ndarray | None = None
    reach: int = 0  # how many later periods a label usually overlaps
    found_in: str | None = None  # the column of folds whose values proved to be groups
    crossed: tuple[np.ndarray, ...] = ()  # codes of further groupings, which cut across the units

    def joined(self, groupings: Sequence[np.ndarray]) -> Dependence:
        """With these codes too. One that is nested in another adds nothing, and the coarsest gives the units."""
        if not groupings:
            return self
        kept: list[np.ndarray] = []
        for codes in sorted([*groupings] if self.groups is None else [self.groups, *groupings], key=np.max):
            if codes.max() + 1 < len(codes) and not any(is_nested(codes, other) for other in kept):
                kept.append(codes)
        if not kept or (self.groups is None and self.time is not None):
            return replace(self, crossed=tuple(kept))
        found_in = self.found_in if kept[0] is self.groups else None
        return replace(self, groups=kept[0], found_in=found_in, crossed=tuple(kept[1:]))

    def units(self, rows: slice | np.ndarray = slice(None)) -> np.ndarray | None:
        """For some rows, their independent units as 0, 1, ...: groups, or runs of time. None if each is its own."""
        if self.groups is not None:
            return np.unique(self.groups[rows], return_inverse=True)[1]
        if self.time is None:
            return None
        periods, codes = np.unique(self.time[rows], return_inverse=True)
        return codes * self._runs(len(periods)) // len(periods)

    def _runs(self, periods: int) -> int:
        """Long against the overlap of labels; and long enough to be nearly independent, if that leaves enough."""
        runs = min(max(np.sqrt(periods), _ENOUGH_RUNS), periods / (4 * self.reach + 1))
        return min(max(2, int(runs)), periods)

    def unit_names(self, rows: slice | np.ndarray = slice(None)) -> tuple[str, str]:
        """Singular and plural."""
        if self.groups is not None:
            return "group", "groups"
        if self.time is None:
            return "row", "rows"
        periods = len(np.unique(self.time[rows]))
        return ("period", "periods") if self._runs(periods) == periods else ("run of time", "runs of time")


@dataclass(frozen=True, eq=False, repr=False)
class Folds:
    """The folds of a result. Iterate for (train, test) positions in the data, or pass as `cv=` to reuse them."""

    membership: Membership
    rows: np.ndarray  # positions in the caller's frame, which repeat where there are `pieces`
    size: int  # that frame's length
    description: str
    dependence: Dependence = Dependence()
    repeat_name: str = "repeat"
    scheme: Scheme | None = None
    pieces: Pieces | None = None  # what the membership deals, where it divides rows
    names: pd.Index | None = None  # of the groups, where each is a fold

    def __len__(self) -> int:
        return self.membership.count

    def __iter__(self) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        for fold in range(len(self)):
            train, test = self.rows[self.membership.train(fold)], self.rows[self.membership.test(fold)]
            yield train if self.pieces is None else np.unique(train), np.unique(test)

    def __repr__(self) -> str:
        rows = counted(len(np.unique(self.rows)), "row")
        return f"<Folds: {self.description}; {counted(len(self), 'fold')} of {rows}>"

    @property
    def index(self) -> pd.Index:
        """What tables call the folds: their groups, or their numbers from 0."""
        return pd.RangeIndex(len(self), name="fold") if self.names is None else self.names

    def to_fit(self, sample: Sample) -> Sample:
        """The rows of the membership, from the sample that the folds were made for."""
        return sample if self.pieces is None else self.pieces.to_fit(sample)

    def to_score(self, sample: Sample) -> Sample:
        return sample if self.pieces is None else self.pieces.to_score(sample)

    def by_row(self, means: np.ndarray) -> tuple[pd.MultiIndex, np.ndarray]:
        """Predictions shaped (..., repeats, rows of the membership), as (..., each repeat's predicted rows)."""
        predicted, rows = self.membership.ids >= 0, self.rows
        if self.pieces is not None:  # a row's prediction is the weighted mean of its pieces'
            order = np.argsort(rows, kind="stable")
            rows, starts = np.unique(rows[order], return_index=True)
            weights = (predicted * self.pieces.stands_for)[:, order]
            totals = np.add.reduceat(weights, starts, axis=-1)
            means, predicted = np.add.reduceat(means[..., order] * weights, starts, axis=-1) / totals, totals > 0
        index = pd.MultiIndex(
            [range(len(predicted)), rows], np.nonzero(predicted), names=["repeat", "row"], verify_integrity=False
        )
        return index, means[..., predicted]

    def notes(self, sample: Sample) -> list[Note]:
        if self.pieces is not None:
            return []
        notes = []
        if count := np.count_nonzero((self.membership.ids < 0).all(axis=0)):
            notes.append(Note(f"Every score leaves out the {counted(count, 'row')} that no fold predicts"))
        if sample.n > len(sample) and self.dependence.groups is None and self.dependence.time is None:
            fact = "The given folds keep each row whole, so they hold out cells of the table and not observations"
            notes.append(Note(fact, "pass a number of folds to divide the counts"))
        return notes


class Scheme(ABC):
    """A recipe for folds. It also serves as `cv=` in scikit-learn."""

    seed: int | None = None
    column_fields: ClassVar[tuple[str, ...]] = ()  # the fields that name columns

    @abstractmethod
    def build(self, sample: Sample, seed: int, classes: np.ndarray | None) -> Folds:
        """`classes` is the response, where it has them."""

    def resized(self, count: int | None) -> Scheme | None:
        """So many folds (None: the default) with this scheme's groups, time or space. None if it has none."""
        return None

    def lowered(self, spare_periods: int = 1) -> Scheme:
        """This scheme, with fewer folds where the data cannot fill them all: for a count that nobody asked for.

        In time, at least `spare_periods` come before the first test.
        """
        return self

    def uncovered(self, size: int) -> np.ndarray | None:
        """Rows of the caller's frame that this scheme has no place for."""
        return None

    @property
    def columns(self) -> tuple[str, ...]:
        return tuple(name for field in self.column_fields if (name := getattr(self, field)) is not None)

    @property
    def group_column(self) -> str | None:
        """The column whose values it holds out whole."""
        return None

    def dependence(self, sample: Sample) -> Dependence:
        return Dependence()

    def found_dependence(self, sample: Sample, y: np.ndarray) -> Dependence:
        """What the response shows, where nothing names groups, time or space."""
        return Dependence()

    def folds(self, sample: Sample, seed: int, classes: np.ndarray | None = None) -> Folds:
        return replace(self.build(sample, seed if self.seed is None else self.seed, classes), scheme=self)

    def split(self, X: Any, y: Any = None, groups: Any = None) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """(train, test) positions in X. Classes in `y` stratify them. `groups` stands for a column that X lacks."""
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
            are_classes = np.asarray(y).dtype.kind != "f" and len(levels) <= _MOST_STRATA
            classes = codes if (len(levels) == 2 or are_classes) and codes.min() >= 0 else None
        return iter(scheme.folds(sample, 0, classes))

    def get_n_splits(self, X: Any = None, y: Any = None, groups: Any = None) -> int:
        """The number of folds that `split` gives for the same X, y and groups."""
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


def check_repeats(repeats: int, rows: int = 1) -> None:
    if repeats > MOST_REPEATS:
        raise ModselError(f"The folds have more than {MOST_REPEATS:,} repeats, the limit. Ten or so are enough.")
    if repeats * rows > MOST_CELLS:
        raise ModselError(
            f"{repeats:,} repeats of {counted(rows, 'row')} pass the limit of {MOST_CELLS:,} repeats × rows. "
            "Use fewer repeats: on many rows, one is enough."
        )


def is_nested(codes: np.ndarray, others: np.ndarray) -> bool:
    """Whether all the rows of each code share one of the others."""
    one_of_each = np.zeros(codes.max() + 1, others.dtype)
    one_of_each[codes] = others
    return bool((one_of_each[codes] == others).all())


def dependence_of(structure: Scheme | None, sample: Sample) -> Dependence:
    return Dependence() if structure is None else structure.dependence(sample)


def packed(masks: Iterator[np.ndarray], folds: int, scheme: str, remedy: str) -> np.ndarray:
    """Training masks as bits, refusing one with next to nothing in it."""
    kept = []
    for fold, mask in enumerate(masks):
        if folds * len(mask) > MOST_MASKED:
            raise ModselError(
                f"{folds:,} folds of {scheme} on {counted(len(mask), 'row')} pass the limit of {MOST_MASKED:,} "
                "folds × rows. Ask for fewer folds."
            )
        if (count := np.count_nonzero(mask)) < 2:
            raise ModselError(
                f"Fold {fold} of {scheme} is left with {count} of {counted(len(mask), 'row')} to train on. {remedy}"
            )
        kept.append(np.packbits(mask))
    return np.array(kept)
