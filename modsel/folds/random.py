"""Folds for rows, or groups of rows, that are exchangeable."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from modsel.algebra.membership import Membership
from modsel.errors import ModselError, counted, whole_number
from modsel.folds.base import Dependence, Folds, Scheme, check_repeats
from modsel.folds.dealing import deal, deal_groups
from modsel.folds.pieces import Pieces, dealt_pieces, single_counts
from modsel.sample.rows import Sample

DEFAULT_FOLDS = DEFAULT_REPEATS = 10


class _Grouped(Scheme):
    groups: str | None
    column_fields = ("groups",)

    @property
    def group_column(self) -> str | None:
        return self.groups

    def dependence(self, sample: Sample) -> Dependence:
        return Dependence(None if self.groups is None else sample.codes(self.groups))

    def resized(self, count: int | None) -> Scheme | None:
        return None if self.groups is None else random_scheme(count, self.groups)


@dataclass(frozen=True)
class KFold(_Grouped):
    """Shuffled folds, `repeats` times over, that keep `groups` whole.

    `strata` is a column whose mix each fold keeps; "auto", for a response of classes; or None.
    """

    k: int = DEFAULT_FOLDS
    repeats: int = 1
    groups: str | None = None
    strata: str | None = "auto"
    seed: int | None = None

    def __post_init__(self) -> None:
        whole_number("The number of folds", self.k, 2)
        whole_number("repeats", self.repeats, 1)
        check_repeats(self.repeats)
        whole_number("seed", 0 if self.seed is None else self.seed, 0)
        self.check_names()
        if not isinstance(self.strata, str | None):
            raise ModselError(f"strata takes a column's name, 'auto' or None, not {type(self.strata).__name__}.")

    @property
    def columns(self) -> tuple[str, ...]:
        return super().columns + (() if self.strata is None or self.strata == "auto" else (self.strata,))

    def get_n_splits(self, X: Any = None, y: Any = None, groups: Any = None) -> int:
        return self.k * self.repeats

    def fold_count(self, units: int) -> int:
        return self.k

    def lowered(self, spare_periods: int = 1) -> Scheme:
        return _DefaultKFold(**vars(self))

    def _strata(self, sample: Sample, classes: np.ndarray | None) -> np.ndarray | None:
        if self.strata is None:
            return None
        return classes if self.strata == "auto" else sample.codes(self.strata)

    def build(self, sample: Sample, seed: int, classes: np.ndarray | None) -> Folds:
        dependence = self.dependence(sample)
        groups = dependence.groups
        units = sample.n if groups is None else int(groups.max()) + 1
        k = self.fold_count(units)
        if k > units:
            have = counted(units, "row") if groups is None else f"{counted(units, 'group')} in {self.groups!r}"
            raise ModselError(f"{k} folds cannot be made from {have}. Ask for fewer folds, or use LeaveOneOut().")
        strata = self._strata(sample, classes)

        check_repeats(self.repeats, min(sample.n, k * len(sample)))
        generator = np.random.default_rng(seed)
        pieces = None
        if groups is not None:
            ids = deal_groups(groups, k, self.repeats, generator, strata, sample.counts)[:, groups]
        elif sample.counts is not None and sample.n > len(sample):
            pieces, ids = dealt_pieces(sample.counts, k, self.repeats, generator, strata)
        else:
            ids = np.empty((self.repeats, len(sample)), np.min_scalar_type(-k))
            for own in ids:
                own[:] = deal(len(sample), k, generator, strata)
        ids = ids + np.arange(0, k * self.repeats, k, dtype=np.min_scalar_type(-k * self.repeats))[:, None]
        description = f"{k}-fold CV" + (f" × {self.repeats}" if self.repeats > 1 else "")
        if self.groups:
            description += f" by {self.groups}"
        if strata is not None:
            description += ", stratified" if self.strata == "auto" else f", stratified on {self.strata}"
        membership = Membership.of(ids, k * self.repeats)
        return _folds(membership, sample, f"{description}, seed {seed}", dependence, pieces)


class _DefaultKFold(KFold):
    """Nobody asked for this many folds, so a shortage of rows or groups is no mistake."""

    def fold_count(self, units: int) -> int:
        return max(2, min(self.k, units))


def random_scheme(count: int | None, groups: str | None = None) -> KFold:
    return _DefaultKFold(DEFAULT_FOLDS, DEFAULT_REPEATS, groups) if count is None else KFold(count, groups=groups)


def _folds(
    membership: Membership, sample: Sample, description: str, dependence: Dependence, pieces: Pieces | None
) -> Folds:
    rows = sample.rows if pieces is None else sample.rows[pieces.index]
    return Folds(membership, rows, sample.size, description, dependence, pieces=pieces)


@dataclass(frozen=True)
class LeaveOneOut(_Grouped):
    """One fold for each row, or for each of the `groups`."""

    groups: str | None = None

    def __post_init__(self) -> None:
        self.check_names()

    def build(self, sample: Sample, seed: int, classes: np.ndarray | None) -> Folds:
        dependence = self.dependence(sample)
        ids = np.arange(len(sample)) if dependence.groups is None else dependence.groups
        if not ids.any():
            unit = "row" if self.groups is None else f"group in {self.groups!r}"
            raise ModselError(f"There is only 1 {unit}, so leaving it out leaves nothing. At least 2 are needed.")
        pieces = None
        if self.groups is None and sample.counts is not None and sample.n > len(sample):
            pieces, ids = single_counts(sample.counts)
        description = "leave-one-out CV" if self.groups is None else f"leave-one-group-out CV by {self.groups}"
        folds = _folds(Membership.of(ids[None], int(ids.max()) + 1), sample, description, dependence, pieces)
        return folds if self.groups is None else replace(folds, names=sample.names(self.groups))
