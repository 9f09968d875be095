"""The distribution of a response y, from a model of z = t(y).

Quantiles pass through t, and the density of y is that of z times t'(y). The mean is Duan's smearing estimate: the
average of t^-1(prediction + e) over the training residuals e. For each transform here, that average is linear in a
moment or two of e, so the residuals need not be kept.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from modsel.distributions.base import Distribution
from modsel.saved.entry import Entry

Spell = Callable[[float], str]


def _less(value: float, number: Spell) -> str:
    return f" {'-' if value > 0 else '+'} {number(abs(value))}"


@dataclass(frozen=True)
class Logarithm:
    unit: float = 1.0  # the natural logarithm of the base
    shift: float = 0.0

    @property
    def least(self) -> float:
        """That y can be."""
        return -self.shift

    def forward(self, y: np.ndarray) -> np.ndarray:
        return np.log(np.maximum(y + self.shift, 0)) / self.unit

    def inverse(self, z: np.ndarray) -> np.ndarray:
        return np.exp(self.unit * z) - self.shift

    def log_slope(self, z: np.ndarray) -> np.ndarray:
        """log t'(y), from z."""
        return -self.unit * z - math.log(self.unit)

    def moments(self, residuals: np.ndarray) -> list[np.ndarray]:
        """Each residual's part in each moment."""
        return [np.exp(self.unit * residuals)]

    def widened(self, moments: Sequence[Any], variance: Any) -> list[Any]:
        """The moments once independent normal noise is added to the residuals."""
        return [moments[0] * np.exp(self.unit**2 * variance / 2)]

    def smeared(self, predictions: np.ndarray, moments: Sequence[Any]) -> np.ndarray:
        return np.exp(self.unit * predictions) * moments[0] - self.shift

    def gradient(self, predictions: np.ndarray, moments: Sequence[Any]) -> list[np.ndarray]:
        """Of the smeared mean: in the prediction, and then in each moment."""
        unsmeared = np.exp(self.unit * predictions)
        return [self.unit * unsmeared * moments[0], unsmeared]

    def written(self, prediction: str, moments: Sequence[Any], number: Spell, variance: str = "") -> str:
        """The smeared mean, in which the moments are widened by any `variance`."""
        exponent = prediction if self.unit == 1 else f"{number(self.unit)} * {prediction}"
        if variance:
            exponent += f" + {number(self.unit**2 / 2)} * {variance}"
        return f"exp({exponent}) * {number(moments[0])}{_less(self.shift, number) if self.shift else ''}"


@dataclass(frozen=True)
class Root:
    """A negative z stands for the least y. A prediction below zero counts as zero, or its mean would rise again."""

    shift: float = 0.0

    @property
    def least(self) -> float:
        return -self.shift

    def forward(self, y: np.ndarray) -> np.ndarray:
        return np.where(y < self.least, -np.inf, np.sqrt(np.abs(y + self.shift)))

    def inverse(self, z: np.ndarray) -> np.ndarray:
        return np.maximum(z, 0) ** 2 - self.shift

    def log_slope(self, z: np.ndarray) -> np.ndarray:
        return -np.log(2 * z)

    def moments(self, residuals: np.ndarray) -> list[np.ndarray]:
        return [residuals, residuals**2]

    def widened(self, moments: Sequence[Any], variance: Any) -> list[Any]:
        return [moments[0], moments[1] + variance]

    def smeared(self, predictions: np.ndarray, moments: Sequence[Any]) -> np.ndarray:
        roots = np.maximum(predictions, 0)
        return roots**2 + 2 * roots * moments[0] + moments[1] - self.shift

    def gradient(self, predictions: np.ndarray, moments: Sequence[Any]) -> list[np.ndarray]:
        roots = np.maximum(predictions, 0)
        return [2 * (roots + moments[0]), 2 * roots, np.ones_like(roots)]

    def written(self, prediction: str, moments: Sequence[Any], number: Spell, variance: str = "") -> str:
        root = f"pmax({prediction}, 0)"
        widening = f" + {variance}" if variance else ""
        is_centred = abs(moments[0]) < 1e-12 * np.sqrt(moments[1])  # as the residuals of least squares are
        cross = "" if is_centred else f"{_less(-2 * moments[0], number)} * {root}"
        return f"{root}^2{cross}{_less(self.shift - moments[1], number)}{widening}"


ResponseTransform = Logarithm | Root


def transform_state(transform: ResponseTransform) -> dict[str, Any]:
    return {"kind": "log" if isinstance(transform, Logarithm) else "sqrt", **vars(transform)}


def restored_transform(state: Entry) -> ResponseTransform:
    is_log, shift = state["kind"].among({"log": True, "sqrt": False}), state["shift"].number()
    return Logarithm(state["unit"].number(), shift) if is_log else Root(shift)


@dataclass(frozen=True, eq=False)
class Transformed(Distribution):
    inner: Distribution  # of z
    transform: ResponseTransform

    @property
    def lack(self) -> str:
        return self.inner.lack

    def for_intervals(self) -> Distribution:
        return replace(self, inner=self.inner.for_intervals())

    def log_density(self, y: np.ndarray) -> np.ndarray:
        z = self.transform.forward(y)
        return np.where(np.isneginf(z), -np.inf, self.inner.log_density(z) + self.transform.log_slope(z))

    def cdf(self, y: np.ndarray) -> np.ndarray:
        return self.inner.cdf(self.transform.forward(y))

    def below(self, y: np.ndarray) -> np.ndarray:
        return self.cdf(y) * (y > self.transform.least)

    def quantile(self, level: float) -> np.ndarray:
        return self.transform.inverse(self.inner.quantile(level))


def smearing(transform: ResponseTransform, residuals: np.ndarray, weights: np.ndarray | None) -> list[np.ndarray]:
    """The moments of residuals shaped (..., rows). `weights` count the observations that the rows stand for."""
    return [np.average(part, axis=-1, weights=weights) for part in transform.moments(residuals)]


def restored(inner: Distribution, transform: ResponseTransform | None, moments: Sequence[Any]) -> Distribution:
    """A prediction, brought from the scale of its own response to the table's."""
    return inner if transform is None else Transformed(transform.smeared(inner.mean, moments), inner, transform)
