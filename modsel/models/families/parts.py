"""The linear predictors of a joint family, and the rows from which it guesses where they should start."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from modsel.algebra.joint import nearest

MAIN = "main"

# For some rows: the score in the first linear predictor; the log density; and the score in each other one, in turn.
Terms = Iterator[np.ndarray]


def bounded_exp(eta: Any) -> Any:
    """For a theta or a phi, which is at its limit long before it overflows."""
    return np.exp(np.clip(eta, -36, 36))


@dataclass(frozen=True)
class Part:
    """One linear predictor. Without a formula it is a constant, which users see as one of the fit's parameters."""

    prefix: str = ""  # of its coefficients' names
    formula: str | None = None  # MAIN, or the argument of `glm` that can give it one
    parameter: str = ""
    value: Callable[[Any], Any] = np.exp  # of that parameter, from the linear predictor
    low: str = ""  # what a reader is told where it falls without end
    high: str = ""  # and where it rises
    ratio: str = "ratio"  # what the exponentials of its own formula's coefficients are

    @classmethod
    def spread(cls, name: str, low: str = "", high: str = "") -> Part:
        return cls(f"log {name}", "dispersion", name, np.exp, low or f"{name} is zero", high or f"{name} is infinite")


@dataclass(frozen=True, eq=False)
class Training:
    """The rows of several fits."""

    y: np.ndarray
    precision: Any
    weights: np.ndarray  # (fits, rows): zero where a fit leaves the row out
    x: np.ndarray  # of the first linear predictor
    offset: np.ndarray | None

    def mean(self, values: Any) -> np.ndarray:
        """Shaped (fits, 1)."""
        totals = np.where(self.weights > 0, self.weights * values, 0).sum(axis=1, keepdims=True)
        return totals / self.weights.sum(axis=1, keepdims=True)

    def nearest(self, target: Any) -> np.ndarray:
        """The first linear predictor, as near to a target as it can come."""
        offset = 0 if self.offset is None else self.offset
        return nearest(self.x, self.weights, target - offset) @ self.x.T + offset

    def toward_zeros(self) -> np.ndarray:
        """A move of the first linear predictor that lowers some zeros by about 1 and changes no other row, or none."""
        move = nearest(self.x, self.weights * np.where(self.y == 0, 1e-7, 1), -1.0 * (self.y == 0)) @ self.x.T
        return move * (np.where(self.weights > 0, move, 0).max(axis=1, keepdims=True) < 1e-3)

    def only(self, rows: np.ndarray) -> Training:
        return replace(self, weights=self.weights * rows)
