"""Where each row's random effects, and the products of them, are kept.

A grouping has G levels with q effects each, kept as a (q, G) array, so that the algebra of a level runs along whole
arrays. All groupings' arrays, flattened and joined, make the E effects. A row of Z has just Q of them.

The first grouping is the one to eliminate. Z'WZ then has three parts, flattened and joined into its entries:

- each first level's own q × q products;
- its links to the other effects, in panels: levels that link to much the same effects share one dense array;
- the products among the other effects, which are dense.

Every entry is a weighted sum over rows, so one sparse matrix takes any weights to all of them.

A last grouping of one level, such as the wiggles of smooths, has dense columns, whose products are left to BLAS.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
lazy from scipy.sparse import csr_array

from modsel.algebra.grams import gram

_NARROW = 64  # other effects, which one panel may as well hold
_PANEL = 256  # about how many links a panel's levels may have in all


@dataclass(frozen=True, eq=False)
class Rows:
    """Some rows of Z, both shaped (rows, Q)."""

    places: np.ndarray  # among the effects
    values: np.ndarray

    def take(self, rows: np.ndarray | slice) -> Rows:
        return Rows(self.places[rows], self.values[rows])

    def matrix(self, width: int) -> Any:
        n, each = self.places.shape
        return csr_array((self.values.ravel(), self.places.ravel(), np.arange(n + 1) * each), (n, width))


def rows_of(codes: Sequence[np.ndarray], values: Sequence[np.ndarray], levels: Sequence[int]) -> Rows:
    """From each grouping's codes, and its columns shaped (rows, q). A level of -1 has no effects."""
    places, start = [], 0
    for own, columns, count in zip(codes, values, levels, strict=True):
        places.append(start + count * np.arange(columns.shape[1]) + np.maximum(own, 0)[:, None])
        start += count * columns.shape[1]
    known = [columns * (own >= 0)[:, None] for own, columns in zip(codes, values, strict=True)]
    return Rows(np.hstack(places), np.hstack(known))


@dataclass(frozen=True, eq=False)
class Panel:
    levels: Any  # of the first grouping
    others: Any  # among the other effects
    entries: slice  # shaped (others, q, levels)
    width: int  # how many others


class Layout:
    def __init__(self, codes: Sequence[np.ndarray], values: Sequence[np.ndarray], levels: Sequence[int]) -> None:
        self.shapes = [(columns.shape[1], count) for columns, count in zip(values, levels, strict=True)]
        ends = np.cumsum([q * count for q, count in self.shapes]).tolist()
        self.parts = [slice(start, end) for start, end in zip([0, *ends], ends, strict=False)]  # of the effects
        self.size, self.first, self.others = ends[-1], ends[0], ends[-1] - ends[0]
        self.rows = rows_of(codes, values, levels)
        self.panels, links = self._panelled(codes[0])
        q = self.shapes[0][0]
        self.entries = (self.panels[-1].entries.stop if self.panels else q * self.first) + self.others**2
        self._dense = values[-1] if levels[-1] == 1 else values[-1][:, :0]
        self.products = self._products(codes[0], links)  # places among the entries

    def _panelled(self, codes: np.ndarray) -> tuple[list[Panel], np.ndarray]:
        """The panels, and where each row's links are among the entries: shaped (rows, its other effects, q)."""
        (q, count), start = self.shapes[0], self.shapes[0][0] * self.first
        others = self.rows.places[:, q:] - self.first
        if not self.others:
            return [], np.empty((len(codes), 0, q), np.intp)
        if self.others <= _NARROW:
            panel = Panel(slice(None), slice(None), slice(start, start + self.others * self.first), self.others)
            return [panel], start + (others[:, :, None] * q + np.arange(q)) * count + codes[:, None, None]

        least = np.full(count, self.others)
        np.minimum.at(least, codes, others[:, 0])
        order = np.argsort(least, kind="stable")
        size = int(np.clip(_PANEL * count // len(np.unique(codes[:, None] * self.others + others)), 8, _PANEL))
        ranks = np.argsort(order)[codes]
        by_rank = np.argsort(ranks, kind="stable")
        panels, links = [], np.empty((*others.shape, q), np.intp)
        for number, rows in enumerate(np.split(by_rank, np.searchsorted(ranks[by_rank], np.arange(size, count, size)))):
            levels, linked = order[number * size : (number + 1) * size], np.unique(others[rows])
            within = np.searchsorted(linked, others[rows])[:, :, None] * q + np.arange(q)
            links[rows] = start + within * len(levels) + (ranks[rows] % size)[:, None, None]
            panels.append(Panel(levels, linked, slice(start, start + len(linked) * q * len(levels)), len(linked)))
            start = panels[-1].entries.stop
        return panels, links

    def _products(self, codes: np.ndarray, links: np.ndarray) -> Rows:
        (q, count), n = self.shapes[0], len(codes)
        if self._dense.size and not self.others:
            return Rows(np.empty((n, 0), np.intp), np.empty((n, 0)))
        own, values, others = self.rows.values[:, :q], self.rows.values[:, q:], self.rows.places[:, q:] - self.first
        few, start = values.shape[1] - self._dense.shape[1], self.entries - self.others**2
        places, pairs = [count * np.arange(q * q) + codes[:, None], links], [(own, own), (values, own)]
        for left, right in ((slice(few), slice(None)), (slice(few, None), slice(few))):
            places.append(start + others[:, left, None] * self.others + others[:, None, right])
            pairs.append((values[:, left], values[:, right]))
        products = [(left[:, :, None] * right[:, None]).reshape(n, -1) for left, right in pairs]
        return Rows(np.hstack([part.reshape(n, -1) for part in places]), np.hstack(products))

    @cached_property
    def _of_dense(self) -> np.ndarray:
        """Where the dense columns' own products are among the entries."""
        side = self.others or self.first
        return (self.entries - side**2 + np.arange(side**2).reshape(side, side))[
            (slice(-self._dense.shape[1], None),) * 2
        ]

    @cached_property
    def _z(self) -> Any:
        return self.rows.matrix(self.size)

    @cached_property
    def _to_entries(self) -> Any:
        return self.products.matrix(self.entries)

    @cached_property
    def _transposes(self) -> tuple[Any, Any]:
        return self._z.T, self._to_entries.T

    # Each of these takes and gives arrays with the fits on their first axis.

    def spread(self, effects: np.ndarray) -> np.ndarray:
        """Z b."""
        return (self._z @ effects.T).T

    def gathered(self, values: np.ndarray) -> np.ndarray:
        """Z'v."""
        return np.ascontiguousarray((self._transposes[0] @ values.T).T)

    def weighted(self, weights: np.ndarray) -> np.ndarray:
        """The entries of Z'WZ."""
        entries = np.ascontiguousarray((self._transposes[1] @ weights.T).T)
        if self._dense.size:
            for own, row in zip(entries, weights, strict=True):
                own[self._of_dense] = gram(self._dense, row)
        return entries

    def quadratic(self, entries: np.ndarray) -> np.ndarray:
        """Each row's z'Vz, for a V whose entries have their links doubled."""
        found = (self._to_entries @ entries.T).T
        if self._dense.size:
            for own, row in zip(entries, found, strict=True):
                row += np.einsum("rc,rc->r", self._dense @ own[self._of_dense], self._dense)
        return found
