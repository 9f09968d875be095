"""mgcv's cubic regression spline of one column, natural ("cr") or cyclic ("cc"), in the basis that suits its penalty.

The right singular vectors of the penalty's root (`algebra/piecewise.py`) make it diagonal. It does not feel a constant
or, unless the spline is cyclic, a line.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from modsel.algebra.piecewise import Pieces, Sorted, splines
from modsel.errors import ModselError
from modsel.formula.transforms import floats, quantiles
from modsel.saved.entry import Entry


def wrapped(x: np.ndarray, low: float, high: float) -> np.ndarray:
    return np.where((x < low) | (x > high), low + (x - low) % (high - low), x)


@dataclass(frozen=True, eq=False)
class Margin:
    """What was asked for. Two `given` knots of a cyclic spline are the ends of its period."""

    k: int
    is_cyclic: bool
    given: np.ndarray | None

    @classmethod
    def of(cls, k: int, is_cyclic: bool, knots: Any) -> Margin:
        given = None if knots is None else np.unique(floats(knots))
        if given is not None and (not np.isfinite(given).all() or len(given) < (2 if is_cyclic else 3)):
            raise ModselError("knots= takes three or more places; or, with bs='cc', the two ends of the cycle.")
        return cls(k, is_cyclic, given)

    def distinct(self, x: np.ndarray) -> np.ndarray:
        """The values that knots are placed among, from sorted ones."""
        if self.given is not None:
            return self.given if len(self.given) > 2 else np.union1d(self.given, wrapped(x, *self.given))
        if x[0] == x[-1]:  # its line is then aliased, as the column itself would be
            return np.array([x[0], x[0] + abs(x[0]) + 1])
        return x[np.concatenate([[True], x[1:] > x[:-1]])]

    def count(self, distinct: np.ndarray) -> int:
        """Of the knots."""
        return len(distinct) if self.given is not None and len(self.given) > 2 else min(self.k, len(distinct))

    def knots(self, distinct: np.ndarray) -> np.ndarray:
        count = self.count(distinct)
        return quantiles(distinct, np.arange(count), count - 1)


class Basis:
    """A margin's functions for several sets of knots: a constant, any line, and then the wiggles."""

    def __init__(self, cardinal: Pieces, is_cyclic: bool, values: np.ndarray, penalties: np.ndarray) -> None:
        """Their `values` at the knots are orthonormal, and shaped (fits, functions, knots)."""
        self.is_cyclic, self.values, self.penalties = is_cyclic, values, penalties
        self.pieces = cardinal.mapped(values)
        self.pieces.coefficients[:, :, : 1 if is_cyclic else 2, 2:] = 0  # so that no rounding bends a line

    @classmethod
    def of(cls, knots: np.ndarray, is_cyclic: bool) -> Basis:
        fits, k = knots.shape
        cardinal, roots = splines(knots, "cyclic" if is_cyclic else "natural")
        _, sizes, directions = np.linalg.svd(roots, full_matrices=False)
        lines = np.ones((fits, 1 if is_cyclic else 2, roots.shape[2]))
        lines[:, 1:] = (knots - knots.mean(axis=1, keepdims=True))[:, None, : roots.shape[2]]
        lines /= np.linalg.norm(lines, axis=2, keepdims=True)
        values = np.concatenate([lines, directions[:, : k - 2]], axis=1)
        return cls(cardinal, is_cyclic, values, np.hstack([np.zeros(lines.shape[:2]), sizes[:, : k - 2] ** 2]))

    def state(self) -> dict[str, Any]:
        """Of the first fit. The values are saved, since another LAPACK may give singular vectors other signs."""
        knots, values, penalties = self.pieces.knots[0], self.values[0], self.penalties[0]
        return {"knots": knots, "is_cyclic": self.is_cyclic, "values_at_knots": values, "penalties": penalties}

    @classmethod
    def restored(cls, state: Entry) -> Basis:
        knots, is_cyclic = state["knots"].array(None), state["is_cyclic"].flag()
        count = len(knots) - int(is_cyclic)
        values, penalties = state["values_at_knots"].array(count, count), state["penalties"].array(count)
        cardinal, _ = splines(knots[None], "cyclic" if is_cyclic else "natural")
        return cls(cardinal, is_cyclic, values[None], penalties[None])

    def on(self, x: Sorted, fit: int) -> np.ndarray:
        """Shaped (functions, rows)."""
        low, high = self.pieces.knots[fit, 0], self.pieces.knots[fit, -1]
        is_beyond = self.is_cyclic and len(x.values) and (x.values[0] < low or x.values[-1] > high)
        return self.pieces.on(Sorted(wrapped(x.given, low, high)) if is_beyond else x, fit)
