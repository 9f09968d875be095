"""Functions that are cubics between some breaks, evaluated on many rows.

Once the rows are sorted, each piece is one small matrix product with the powers of their distance into it.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

_NODES = (1 - np.cos(np.pi * (np.arange(4) + 0.5) / 4)) / 2  # Chebyshev's, within 0 and 1
_FROM_VALUES = np.linalg.inv(np.vander(_NODES, increasing=True))


class Sorted:
    """A column, with its order worked out once for all the functions of it."""

    def __init__(self, given: np.ndarray) -> None:
        self.given = given

    def __getitem__(self, rows: np.ndarray) -> np.ndarray:
        return self.given[rows]

    @cached_property
    def values(self) -> np.ndarray:
        return np.sort(self.given)

    @cached_property
    def ranks(self) -> np.ndarray | None:
        """None if the column is already in order."""
        if (self.values == self.given).all():
            return None
        ranks = np.empty(len(self.given), np.intp)
        ranks[np.argsort(self.given)] = np.arange(len(ranks))
        return ranks


@dataclass(frozen=True, eq=False)
class Pieces:
    starts: np.ndarray  # the first piece also holds all before its start, and the last has no end
    breaks: np.ndarray  # where each piece but the first takes over
    coefficients: np.ndarray  # (pieces, functions, powers of the distance from the start)

    @classmethod
    def through(cls, function: Callable[[np.ndarray], np.ndarray], edges: np.ndarray) -> "Pieces":
        """From a function that gives the shape (rows, functions), and is a cubic between each pair of edges."""
        widths = np.diff(edges)[:, None]
        values = function((edges[:-1, None] + widths * _NODES).ravel()).reshape(len(widths), 4, -1)
        coefficients = (_FROM_VALUES @ values) / (widths ** np.arange(4))[..., None]
        return cls(edges[:-1], edges[1:-1], coefficients.swapaxes(1, 2))

    def __call__(self, x: Sorted) -> np.ndarray:
        """Shaped (functions, rows)."""
        n, ends = len(x.values), [*x.values.searchsorted(self.breaks).tolist(), len(x.values)]
        powers, found = np.empty((4, n)), np.empty((self.coefficients.shape[1], n))
        rows = [slice(first, end) for first, end in zip([0, *ends], ends, strict=False)]
        powers[0] = 1
        np.subtract(x.values, self.starts.repeat([own.stop - own.start for own in rows]), out=powers[1])
        np.multiply(powers[1], powers[1], out=powers[2])
        np.multiply(powers[1], powers[2], out=powers[3])
        for own, coefficients in zip(rows, self.coefficients, strict=True):
            np.matmul(coefficients, powers[:, own], out=found[:, own])
        return found if x.ranks is None else found.take(x.ranks, axis=1, mode="clip")
