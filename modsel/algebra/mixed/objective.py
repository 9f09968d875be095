"""The contract of a mixed model's deviance, for several sets of training rows: its problems.

A point holds all of the free parameters. A slot is one descent on one problem, which is the slot modulo their count.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np

from modsel.algebra.chunks import CACHE, chunks
from modsel.algebra.mixed.elimination import Elimination
from modsel.algebra.mixed.layout import Layout
from modsel.algebra.mixed.roots import Roots


@dataclass(frozen=True, eq=False)
class Modes:
    """What follows from some points. Each array has the fits on its first axis."""

    deviance: np.ndarray
    coordinates: np.ndarray  # of the fixed effects
    effects: np.ndarray
    elimination: Elimination


class Deviance(ABC):
    def __init__(self, layout: Layout, roots: Roots, count: int, width: int) -> None:
        """`width` is about how many values one fit works on."""
        self.layout, self.roots, self.count, self._width = layout, roots, count, width

    @abstractmethod
    def _evaluate(self, points: np.ndarray, slots: np.ndarray) -> tuple[np.ndarray, np.ndarray]: ...

    @abstractmethod
    def modes(self, points: np.ndarray, slots: np.ndarray) -> Modes: ...

    def __call__(self, points: np.ndarray, slots: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        values, gradients = np.empty(len(points)), np.empty(points.shape)
        for some in chunks(len(points), self._width, 2 * CACHE):
            values[some], gradients[some] = self._evaluate(points[some], slots[some])
        return values, gradients

    def summed_products(self, left: np.ndarray, right: np.ndarray) -> list[np.ndarray]:
        """For each grouping, the sum over vectors and levels of l r'. Both are shaped (fits, vectors, effects)."""
        sums = []
        for part, shape in zip(self.layout.parts, self.layout.shapes, strict=True):
            one, other = (side[..., part].reshape(*side.shape[:2], *shape) for side in (left, right))
            sums.append(np.einsum("fvig,fvjg->fij", one, other))
        return sums
