"""What fitting hands to scoring."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Literal

import numpy as np

from modsel.algebra.membership import CACHE, Membership, chunks

HARMLESS = 0.5  # stands where no fold predicts: a valid mean in every family, and it is given no weight
_KEPT = 4_000_000  # the most predictions held at once

Kind = Literal["continuous", "binary", "count"]


@dataclass(frozen=True, eq=False)
class Truth:
    """What is predicted. For binomial counts, `y` is the share of trials and `weights` includes the trials."""

    y: np.ndarray
    weights: np.ndarray | None
    kind: Kind
    columns: Mapping[str, np.ndarray] = field(default_factory=dict)  # that metrics ask for
    counts: np.ndarray | None = None  # the observations in each row, under frequency weights
    exposure: np.ndarray | None = None  # what counts were divided by, if they are rates

    @cached_property
    def shares(self) -> np.ndarray:
        return np.full(len(self.y), 1 / len(self.y)) if self.weights is None else self.weights / self.weights.sum()

    @cached_property
    def observations(self) -> np.ndarray:
        return np.broadcast_to(1.0, len(self.y)) if self.counts is None else self.counts

    @cached_property
    def trials(self) -> np.ndarray:
        """The observations in each row, where each trial behind a share is one."""
        return self.weights if self.has_shares and self.weights is not None else self.observations

    @cached_property
    def has_shares(self) -> bool:
        return self.kind == "binary" and bool(self.y @ (1 - self.y))

    @cached_property
    def one_fold(self) -> Membership:
        return Membership.of(np.zeros((1, len(self.y)), np.int8), 1)


@dataclass(frozen=True, eq=False)
class Forecast:
    """Means, with whatever else scoring them needs. Arrays are one fit's rows, or (candidates, repeats, rows)."""

    means: np.ndarray
    alpha: Any = None  # a negative binomial's 1 / theta
    threshold: Any = None  # a learned one
    raw: np.ndarray | None = None  # before calibration
    unseen: Mapping[str, np.ndarray] = field(default_factory=dict)  # by factor, rows whose level training lacked
    impossible: int = 0  # how many means are below zero, in a family whose means cannot be

    def __getitem__(self, index: Any) -> "Forecast":
        parts: Any = (self.means, self.alpha, self.threshold, self.raw)
        return Forecast(*(part[index] if np.ndim(part) else part for part in parts))

    def uncalibrated(self) -> "Forecast":
        return self if self.raw is None else replace(self, means=self.raw, raw=None)


@dataclass(frozen=True, eq=False)
class Tile:
    """A forecast shaped (candidates, repeats, rows), beside the truth and the folds of those repeats."""

    truth: Truth
    forecast: Forecast
    membership: Membership
    threshold: float = 0.5  # unless the forecast has its own
    memos: dict[Any, Any] = field(default_factory=dict, init=False)

    @property
    def y(self) -> np.ndarray:
        return self.truth.y

    @property
    def means(self) -> np.ndarray:
        return self.forecast.means

    @cached_property
    def errors(self) -> np.ndarray:
        return self.y - self.means

    @cached_property
    def flagged(self) -> np.ndarray:
        """Whether each row is classed as the event."""
        return self.means >= (self.threshold if self.forecast.threshold is None else self.forecast.threshold)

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
        self._kept = held_out(np.arange(count), slice(0, membership.repeats)) if are_few(count, membership) else None

    def chunks(self, which: Which | None = None) -> Iterator[Which]:
        """Small enough to stay in the cache; or, where predictions are recomputed, large enough to share that work."""
        which = np.arange(self.count) if which is None else which
        if self._kept is None:
            return (which[some] for some in chunks(len(which), self.membership.n, _KEPT, least=4))
        return (which[some] for some in chunks(len(which), self.membership.ids.size))

    def pieces(self, count: int) -> Iterator[slice]:
        """Of a chunk's candidates, such that each stays in the cache."""
        return chunks(count, self.membership.n, 2 * CACHE)

    def tiles(self, which: Which) -> Iterator[tuple[slice, slice, Tile]]:
        """Some of a chunk's candidates, some repeats, and their predictions."""
        for repeats in chunks(self.membership.repeats, len(which) * self.membership.n, 2 * CACHE):
            whole = self.tile(which, repeats)
            for some in self.pieces(len(which)):
                yield some, repeats, replace(whole, forecast=whole.forecast[some])

    def tile(self, which: Which, repeats: slice | None = None) -> Tile:
        repeats = repeats or slice(0, self.membership.repeats)
        if self._kept is None:
            forecast = self._held_out(which, repeats)
        else:
            forecast = self._kept[slice(which[0], which[0] + 1) if len(which) == 1 else which, repeats]
        return Tile(self.truth, forecast, self.membership.within(repeats), self.threshold)

    def row_means(self, which: Which, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The rows that have predictions, and the mean for each over repeats and weighted candidates."""
        predicted = self.membership.ids >= 0
        total = np.zeros(self.membership.n)
        for candidate, weight in zip(which, weights, strict=True):
            for _, repeats, tile in self.tiles(np.array([candidate])):
                total += weight * (tile.means[0] * predicted[repeats]).sum(axis=0)
        rows = np.flatnonzero(predicted.any(axis=0))
        return rows, total[rows] / predicted.sum(axis=0)[rows]


def are_few(candidates: int, membership: Membership) -> bool:
    return membership.repeats == 1 or candidates * membership.ids.size <= _KEPT


class ForecastBuilder:
    """A forecast shaped (candidates, repeats, rows), put together from pieces."""

    def __init__(self, candidates: int, repeats: int, n: int) -> None:
        self.shape = candidates, repeats, n
        self.parts = {"means": np.empty((candidates, repeats * n))}

    def put(self, positions: int | slice | list[int], cells: slice | np.ndarray, piece: Forecast) -> None:
        for name, blank in (("means", 0), ("alpha", 0), ("threshold", HARMLESS), ("raw", HARMLESS)):
            if (values := getattr(piece, name)) is not None:
                if name not in self.parts:
                    self.parts[name] = np.full_like(self.parts["means"], blank)
                self.parts[name][positions, cells] = np.ravel(values)

    def forecast(self) -> Forecast:
        parts: dict[str, Any] = {name: values.reshape(self.shape) for name, values in self.parts.items()}
        return Forecast(**parts)
