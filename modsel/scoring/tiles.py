"""Predictions beside the truth, a few candidates and repeats at a time, so that memory stays bounded."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from modsel.algebra.chunks import CACHE, chunks
from modsel.algebra.membership import Membership
from modsel.distributions.base import Distribution
from modsel.scoring.forecast import Forecast
from modsel.scoring.truth import Truth

_KEPT = 4_000_000  # the most predictions held at once


@dataclass(frozen=True, eq=False)
class Tile:
    """What a metric scores: a forecast, beside the truth and the folds of its repeats."""

    truth: Truth
    forecast: Forecast
    membership: Membership
    threshold: float = 0.5  # unless a fit has learned its own
    memos: dict[Any, Any] = field(default_factory=dict, init=False)

    @property
    def y(self) -> np.ndarray:
        return self.truth.y

    @property
    def means(self) -> np.ndarray:
        return self.forecast.means

    @property
    def shape(self) -> tuple[int, ...]:
        """Of its losses: (candidates, repeats, rows)."""
        return self.means.shape[:3]

    @cached_property
    def errors(self) -> np.ndarray:
        return self.y - self.means

    @cached_property
    def flagged(self) -> np.ndarray:
        """Whether each row is classed as the event."""
        if not self.forecast.distributions:
            return self.means >= self.threshold
        return self.of_distributions(lambda distribution, _: distribution.flagged(self.threshold))

    def of_distributions(self, values_of: Callable[[Distribution, np.ndarray], np.ndarray]) -> np.ndarray:
        """A function of each candidate's distribution and the response, in the tile's shape: 0 if unpredicted."""
        y = np.tile(self.y, self.membership.repeats)
        values = np.array([values_of(self.forecast.distribution(number), y) for number in range(len(self.means))])
        values = values.reshape(self.shape)
        if not self.membership.is_complete:
            values[:, self.membership.ids < 0] = 0
        return values

    def series(self) -> Iterator[tuple[int, int, np.ndarray]]:
        """Each candidate and repeat, with the rows that the repeat predicts."""
        for candidate in range(len(self.means)):
            for repeat, ids in enumerate(self.membership.ids):
                yield candidate, repeat, np.flatnonzero(ids >= 0)

    @cached_property
    def shares(self) -> np.ndarray:
        """Each row's share of its repeat's weight. Shaped (rows,) where every repeat predicts every row."""
        if self.membership.is_complete:
            return self.truth.shares
        shares = self.truth.shares * (self.membership.ids >= 0)
        return shares / shares.sum(axis=1, keepdims=True)


Which = np.ndarray  # candidates' numbers


class OutOfFold:
    """Every candidate's held-out predictions, computed a tile at a time and kept only where they are few."""

    def __init__(
        self,
        truth: Truth,
        membership: Membership,
        count: int,
        held_out: Callable[[Which, slice], Forecast],
        threshold: float,
    ) -> None:
        self.truth, self.membership, self.count, self.threshold = truth, membership, count, threshold
        self._held_out = held_out
        self._width = membership.n * truth.width  # of one candidate's means in one repeat
        is_kept = are_few(count * truth.width, membership)
        self._kept = held_out(np.arange(count), slice(0, membership.repeats)) if is_kept else None

    def groups(self, which: Which | None = None) -> Iterator[Which]:
        """Of candidates: few enough to stay in the cache or, where they are recomputed, enough to share that work."""
        which = np.arange(self.count) if which is None else which
        if self._kept is None:
            return (which[some] for some in chunks(len(which), self._width, _KEPT, least=4))
        return (which[some] for some in chunks(len(which), self.membership.repeats * self._width))

    def pieces(self, count: int) -> Iterator[slice]:
        """Of a group's candidates, such that each stays in the cache."""
        return chunks(count, self._width, 2 * CACHE)

    def tiles(self, which: Which) -> Iterator[tuple[slice, slice, Tile]]:
        """Some of a group's candidates, some repeats, and their predictions."""
        for repeats in chunks(self.membership.repeats, len(which) * self._width, 2 * CACHE):
            whole = self.tile(which, repeats)
            for some in self.pieces(len(which)):
                yield some, repeats, replace(whole, forecast=whole.forecast.part(some))

    def tile(self, which: Which, repeats: slice | None = None) -> Tile:
        repeats = repeats or slice(0, self.membership.repeats)
        if self._kept is None:
            forecast = self._held_out(which, repeats)
        else:
            forecast = self._kept.part(slice(which[0], which[0] + 1) if len(which) == 1 else which, repeats)
        return Tile(self.truth, forecast, self.membership.within(repeats), self.threshold)

    def row_means(self, which: Which, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The rows that have predictions, and the mean for each over repeats and weighted candidates."""
        predicted = self.membership.ids >= 0
        total: Any = 0
        for candidate, weight in zip(which, weights, strict=True):
            for _, repeats, tile in self.tiles(np.array([candidate])):
                total += weight * np.einsum("rn...,rn->...n", tile.means[0], predicted[repeats])
        rows = np.flatnonzero(predicted.any(axis=0))
        return rows, (total[..., rows] / predicted.sum(axis=0)[rows]).T


def are_few(candidates: int, membership: Membership) -> bool:
    return membership.repeats == 1 or candidates * membership.ids.size <= _KEPT
