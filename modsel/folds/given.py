"""Folds that the user brings: fold ids, another result's folds, a scikit-learn splitter, or a validation zone."""

import copy
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import fdtri

from modsel.algebra.membership import Membership
from modsel.errors import ModselError, counted, listing
from modsel.folds.base import Dependence, Folds, Scheme, check_repeats, dependence_of, packed
from modsel.folds.pieces import Pieces
from modsel.sample.rows import Sample


def _numbered(labels: np.ndarray, sample: Sample, source: str) -> Folds:
    """Folds from labels shaped (repeats, rows)."""
    codes, distinct = pd.factorize(labels.ravel(), sort=True)
    if missing := np.count_nonzero((codes.reshape(labels.shape) < 0).any(axis=0)):
        raise ModselError(f"The fold ids are missing for {counted(missing, 'row')}. Give every row a fold.")
    keys = codes.reshape(labels.shape) + len(distinct) * np.arange(len(labels))[:, None]
    used = np.bincount(keys.ravel(), minlength=len(labels) * len(distinct)) > 0
    if used.reshape(len(labels), -1).sum(axis=1).min() < 2:
        raise ModselError(f"The fold ids name only 1 fold among the {len(sample):,} rows used. Give at least 2.")
    count, repeats = int(used.sum()), len(labels)
    description = f"{count // repeats}-fold CV" + (f" × {repeats}" if repeats > 1 else "") + f", {source}"
    return Folds(Membership.of((used.cumsum() - 1)[keys], count), sample.rows, sample.size, description)


@dataclass(frozen=True)
class FoldColumn(Scheme):
    column: str
    column_fields = ("column",)

    @property
    def group_column(self) -> str:
        return self.column

    def build(self, sample: Sample, seed: int, classes: np.ndarray | None) -> Folds:
        return _numbered(sample.codes(self.column)[None], sample, f"folds from {self.column}")

    def found_dependence(self, sample: Sample, y: np.ndarray) -> Dependence:
        """The column may hold fold numbers dealt at random, or sites. Only sites differ in the response's mean."""
        codes = np.unique(sample.codes(self.column), return_inverse=True)[1]
        counts = np.ones(len(y)) if sample.counts is None else sample.counts
        sizes = np.bincount(codes, counts)
        means = np.bincount(codes, counts * y) / sizes
        between, within = sizes @ (means - np.average(y, weights=counts)) ** 2, counts @ (y - means[codes]) ** 2
        freedoms = len(sizes) - 1, sample.n - len(sizes)
        if freedoms[1] and between * freedoms[1] > fdtri(*freedoms, 0.99) * within * freedoms[0]:  # an F test
            return Dependence(codes, found_in=self.column)
        return Dependence()


@dataclass(frozen=True, eq=False)
class FoldIds(Scheme):
    ids: np.ndarray  # (rows of the caller's frame, repeats)

    def uncovered(self, size: int) -> None:
        if len(self.ids) != size:
            hint = " Transpose it." if self.ids.shape[1] == size else ""
            raise ModselError(
                f"There are {len(self.ids):,} fold ids for {counted(size, 'row')}. Give one for each row of the data "
                f"(for a split, of its training rows), shaped ({size},) or ({size}, repeats), or name a column.{hint}"
            )

    def build(self, sample: Sample, seed: int, classes: np.ndarray | None) -> Folds:
        return _numbered(self.ids[sample.rows].T, sample, "given folds")


@dataclass(frozen=True, eq=False)
class Reused(Scheme):
    """Another result's folds, cut down to the rows that are left."""

    source: Folds

    @property
    def columns(self) -> tuple[str, ...]:
        return () if self.source.scheme is None else self.source.scheme.columns

    @property
    def group_column(self) -> str | None:
        return None if self.source.scheme is None else self.source.scheme.group_column

    def resized(self, count: int | None) -> Scheme | None:
        return None if self.source.scheme is None else self.source.scheme.resized(count)

    def dependence(self, sample: Sample) -> Dependence:
        return dependence_of(self.source.scheme, sample)

    def found_dependence(self, sample: Sample, y: np.ndarray) -> Dependence:
        return Dependence() if self.source.scheme is None else self.source.scheme.found_dependence(sample, y)

    def uncovered(self, size: int) -> np.ndarray:
        if size != self.source.size:
            raise ModselError(
                f"Those folds were made for {counted(self.source.size, 'row')}, and this data has {size:,}. "
                "Pass the same frame, or pass the scheme instead."
            )
        return ~np.isin(np.arange(size), self.source.rows)

    def build(self, sample: Sample, seed: int, classes: np.ndarray | None) -> Folds:
        if self.source.pieces is None:
            pieces, index = None, np.searchsorted(self.source.rows, sample.rows)
        else:
            pieces, index = self._pieces(self.source.pieces, sample)
        membership = self.source.membership
        dependence = self.dependence(sample)
        for now, then in (
            (dependence.groups, self.source.dependence.groups),
            (dependence.time, self.source.dependence.time),
        ):
            if (
                now is not None
                and then is not None
                and not np.array_equal(now, np.unique(then[index], return_inverse=True)[1])
            ):
                raise ModselError(
                    f"Those folds were made for other values of {listing(self.columns)}, or another order "
                    "of rows. Pass the scheme instead."
                )
        if not np.array_equal(index, np.arange(membership.n)):
            ids = membership.ids[:, index]
            ids = ids[(ids >= 0).any(axis=1)]
            left = np.unique(ids[ids >= 0])
            if len(left) < (2 if membership.kept is None else 1):
                raise ModselError(f"Only {counted(len(left), 'fold')} of those given hold these rows. Pass a scheme.")
            masks = (membership.training(slice(fold, fold + 1))[0, index] for fold in left)
            kept = (
                None if membership.kept is None else packed(masks, len(left), "those given", "Pass a scheme instead.")
            )
            membership = Membership.of(np.where(ids < 0, -1, np.searchsorted(left, ids)), len(left), kept)
        names = None if self.source.names is None else sample.names(str(self.group_column))
        rows = self.source.rows[index]
        return replace(self.source, membership=membership, rows=rows, dependence=dependence, pieces=pieces, names=names)

    def _pieces(self, source: Pieces, sample: Sample) -> tuple[Pieces, np.ndarray]:
        """Those whose rows are left, and their places among the source's."""
        index = np.flatnonzero(np.isin(self.source.rows, sample.rows))
        rows = np.searchsorted(sample.rows, self.source.rows[index])
        if sample.counts is None or not np.array_equal(np.bincount(rows, source.counts[index]), sample.counts):
            raise ModselError("Those folds divide the counts of other frequency weights. Pass the scheme instead.")
        return Pieces(rows, source.counts[index], source.stands_for[index]), index


@dataclass(frozen=True, eq=False)
class Splitter(Scheme):
    """Anything with scikit-learn's `split`. It is given the complete rows, in the data's order."""

    splitter: Any
    groups: str | None = None
    column_fields = ("groups",)

    @property
    def _follows_row_order(self) -> bool:
        return type(self.splitter).__name__ == "TimeSeriesSplit"

    def resized(self, count: int | None) -> Scheme | None:
        if not self._follows_row_order:
            return None
        splitter = copy.copy(self.splitter)
        splitter.n_splits, splitter.test_size = count or splitter.n_splits, None
        return Splitter(splitter)

    def dependence(self, sample: Sample) -> Dependence:
        groups = None if self.groups is None else sample.codes(self.groups)
        return Dependence(groups, np.arange(len(sample)) if self._follows_row_order else None)

    def build(self, sample: Sample, seed: int, classes: np.ndarray | None) -> Folds:
        splitter, name, dependence = copy.deepcopy(self.splitter), type(self.splitter).__name__, self.dependence(sample)
        if getattr(splitter, "random_state", 0) is None:
            splitter.random_state = seed  # or it would draw from the global generator
        if classes is None and "Stratified" in name:
            raise ModselError(
                f"{name} needs a response of classes. To stratify on a column, use modsel.KFold(strata=...)."
            )
        frame = pd.DataFrame({column: sample[column] for column in sample.columns})
        try:
            membership = _from_pairs(splitter.split(frame, classes, dependence.groups), len(sample), name)
        except ModselError:
            raise
        except (TypeError, ValueError, IndexError, AttributeError) as error:
            raise ModselError(
                f"{name} could not split the {counted(len(sample), 'row')}: {error} "
                "For groups or strata, use modsel.KFold(groups=..., strata=...)."
            ) from error
        return Folds(
            membership, sample.rows, sample.size, f"{counted(membership.count, 'fold')} from {name}", dependence
        )


def _from_pairs(pairs: Iterable[tuple[np.ndarray, np.ndarray]], n: int, name: str) -> Membership:
    """A new repeat starts whenever a row would be predicted again."""
    ids: list[np.ndarray] = []
    kept: dict[int, np.ndarray] = {}  # only where training is not simply the rest
    count = 0
    for count, (train, test) in enumerate(pairs, 1):
        train, test = (np.flatnonzero(rows) if np.asarray(rows).dtype == bool else rows for rows in (train, test))
        uses = np.bincount(np.concatenate([train, test]), minlength=n)
        if uses.max() > 1 or len(train) < 2 or not len(test):
            raise ModselError(
                f"Fold {count} of {name} trains on {len(train):,} rows and tests {len(test):,}, with "
                f"{np.count_nonzero(uses > 1):,} used twice. Each fold needs rows of both kinds, none used twice."
            )
        if not ids or (ids[-1][test] >= 0).any():
            check_repeats(len(ids) + 1, n)
            ids.append(np.full(n, -1, np.int32))
        ids[-1][test] = count - 1
        if not uses.all():
            kept[count - 1] = np.packbits(np.bincount(train, minlength=n))
    if not count:
        raise ModselError(f"{name} gave no folds. Give at least one (train, test) pair.")
    plain = Membership.of(np.array(ids), count)
    if not kept:
        return plain
    bits = [kept[fold] if fold in kept else np.packbits(plain.training(slice(fold, fold + 1))) for fold in range(count)]
    return Membership.of(plain.ids, count, np.array(bits))


def from_pairs(pairs: list[Any], size: int) -> Reused:
    """A list of (train, test) positions in the caller's frame."""
    try:
        membership = _from_pairs(pairs, size, "the list")
    except ModselError:
        raise
    except TypeError, ValueError, IndexError:
        raise ModselError(f"Each fold must be a (train, test) pair of positions from 0 to {size - 1}.") from None
    return Reused(Folds(membership, np.arange(size), size, f"{counted(membership.count, 'given fold')}"))


@dataclass(frozen=True)
class Validation(Scheme):
    """One fold, for a frame whose rows from `start` on are a split's validation zone."""

    start: int
    structure: Scheme | None

    @property
    def columns(self) -> tuple[str, ...]:
        return () if self.structure is None else self.structure.columns

    def dependence(self, sample: Sample) -> Dependence:
        return dependence_of(self.structure, sample)

    def build(self, sample: Sample, seed: int, classes: np.ndarray | None) -> Folds:
        held = sample.rows >= self.start
        if not 0 < held.sum() < len(held) - 1:
            raise ModselError(
                f"There are {held.sum():,} complete validation rows and {(~held).sum():,} training rows. "
                "Make the split with more of each."
            )
        membership = Membership.of(np.where(held, 0, -1)[None], 1)
        description = counted(int(held.sum()), "validation row")
        return Folds(membership, sample.rows, sample.size, description, self.dependence(sample))
