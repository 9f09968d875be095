"""Folds for rows on a map."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
lazy from scipy.spatial import KDTree

from modsel.algebra.membership import Membership
from modsel.errors import ModselError, counted, whole_number
from modsel.folds.base import Dependence, Folds, Scheme, packed
from modsel.folds.dealing import deal_groups
from modsel.sample.rows import Sample

_SQUARES = 512


@dataclass(frozen=True)
class SpatialBlocks(Scheme):
    """Square blocks of side `size`, dealt into `k` folds. Rows within `buffer` of a test row are not trained on.

    Distances are Euclidean in the units of `x` and `y`, and the grid has a corner at the origin.
    """

    x: str
    y: str
    size: float
    k: int = 5
    buffer: float = 0.0
    seed: int | None = None
    column_fields = ("x", "y")

    def __post_init__(self) -> None:
        whole_number("The number of folds", self.k, 2)
        whole_number("seed", 0 if self.seed is None else self.seed, 0)
        self.check_names()
        are_numbers = isinstance(self.size, Real) and isinstance(self.buffer, Real)
        if not (are_numbers and 0 < self.size < np.inf and 0 <= self.buffer < np.inf):
            raise ModselError(f"size must be above 0 and buffer at least 0, not {self.size!r} and {self.buffer!r}.")

    def get_n_splits(self, X: Any = None, y: Any = None, groups: Any = None) -> int:
        return self.k

    def resized(self, count: int | None) -> Scheme:
        return replace(self, k=count or self.k)

    def _points(self, sample: Sample) -> np.ndarray:
        return np.array([sample.numbers(name, "coordinate") for name in (self.x, self.y)]).T

    def dependence(self, sample: Sample) -> Dependence:
        east, north = (pd.factorize(cell, sort=True)[0] for cell in np.floor(self._points(sample) / self.size).T)
        return Dependence(pd.factorize(east * len(north) + north, sort=True)[0])

    def build(self, sample: Sample, seed: int, classes: np.ndarray | None) -> Folds:
        dependence = self.dependence(sample)
        assert dependence.groups is not None
        if (count := int(dependence.groups.max()) + 1) < self.k:
            raise ModselError(
                f"{self.k} folds cannot be made from {counted(count, 'block')} of size {self.size:g}. "
                "Use a smaller size or fewer folds."
            )
        by_block = deal_groups(dependence.groups, self.k, 1, np.random.default_rng(seed), counts=sample.counts)[0]
        ids = by_block[dependence.groups]
        kept = None
        if self.buffer:
            kept = packed(
                self._beyond_buffer(sample, ids), self.k, "SpatialBlocks", "Use a smaller buffer or larger blocks."
            )
        description = f"{self.k}-fold CV on spatial blocks of {self.size:g}"
        description += (f", buffer {self.buffer:g}" if self.buffer else "") + f", seed {seed}"
        return Folds(Membership.of(ids[None], self.k, kept), sample.rows, sample.size, description, dependence)

    def _beyond_buffer(self, sample: Sample, ids: np.ndarray) -> Iterator[np.ndarray]:
        points = self._points(sample)
        # Only rows near the edge of a block can be near another.
        edge = np.flatnonzero(
            (np.abs(points / self.size % 1 - 0.5) >= 0.5 - 1.001 * self.buffer / self.size).any(axis=1)
        )
        # Nor can two rows be near unless their squares touch, on a grid no finer than the buffer.
        side = max(1.001 * self.buffer, np.ptp(points, axis=0).max() / _SQUARES)
        squares = ((points - points.min(axis=0)) / side).astype(np.intp) @ [_SQUARES + 2, 1] + _SQUARES + 3
        around = (np.arange(-1, 2)[:, None] * (_SQUARES + 2) + np.arange(-1, 2)).ravel()
        for fold in range(self.k):
            kept, is_near = ids != fold, np.zeros((_SQUARES + 4) ** 2, bool)
            inside = edge[~kept[edge]]
            is_near[squares[inside, None] + around] = True
            outside = edge[kept[edge] & is_near[squares[edge]]]
            tree = KDTree(points[inside], balanced_tree=False)
            kept[outside] = tree.query(points[outside], distance_upper_bound=1.001 * self.buffer)[0] > self.buffer
            yield kept
