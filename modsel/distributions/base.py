"""The contract of a Distribution.

One object holds a distribution for each of some rows. It is a frozen dataclass, and each field is an array with the
rows on its first axis, a number that serves all rows, another Distribution, or a tuple of those. `take` relies on that.

The mean of classes is that of their indicators: a probability for each, shaped (rows, classes).

Methods take one value for each row, and give one back. What cannot be had is NaN, and never an exception, so that one
candidate cannot stop a table; `lack` then says why.

A subclass needs only `log_density` and `cdf`, and `step` if its values lie on a lattice. Quantiles and the CRPS follow
numerically, unless it has formulas for them.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass, fields, replace
from typing import Any, Literal, Self

import numpy as np

from modsel.distributions.crps import integrated_crps
from modsel.distributions.inversion import inverted

# What a likelihood measures. A change of units moves each of these differently.
Basis = Literal["density", "mass", "density with a mass at zero"]
Index = slice | np.ndarray


@dataclass(frozen=True, eq=False)
class Distribution(ABC):
    mean: np.ndarray

    @property
    def step(self) -> Any:
        """The distance between the values that it can take, which include zero; or 0 if they are continuous."""
        return 0.0

    @property
    def lack(self) -> str:
        """Why some methods give NaN, as a phrase that follows "it". Empty if nothing is lacking."""
        return ""

    @abstractmethod
    def log_density(self, y: np.ndarray) -> np.ndarray:
        """On a lattice, the log of the probability."""

    @abstractmethod
    def cdf(self, y: np.ndarray) -> np.ndarray:
        """The probability of `y` or less, for any number `y`."""

    def below(self, y: np.ndarray) -> np.ndarray:
        """The probability of less than `y`, which is a value that it can take."""
        return self.cdf(y - self.step / 2)

    def quantile(self, level: float) -> np.ndarray:
        """The least value whose `cdf` reaches the level."""
        return inverted(self, level, self.mean, self.mean)

    def crps(self, y: np.ndarray) -> np.ndarray:
        """The continuous ranked probability score."""
        return integrated_crps(self, y)

    def for_intervals(self) -> Distribution:
        """Itself, unless its intervals allow for errors that its scores do not."""
        return self

    def flagged(self, threshold: float) -> np.ndarray:
        """Whether each row is classed as the event: by this threshold, unless it has learned its own."""
        return self.mean >= threshold

    def uncalibrated(self) -> Distribution:
        """Itself, if it was never calibrated."""
        return self

    def take(self, index: Index) -> Self:
        """Some rows, which may repeat."""
        return replace(self, **{field.name: _taken(getattr(self, field.name), index) for field in fields(self)})


def _taken(value: Any, index: Index) -> Any:
    if isinstance(value, tuple):
        return tuple(_taken(one, index) for one in value)
    if isinstance(value, Distribution):
        return value.take(index)
    return value[index] if isinstance(value, np.ndarray) and value.ndim else value


@dataclass(frozen=True, eq=False)
class OfPositiveMean(Distribution):
    """A link can give it a mean that it cannot have."""

    @property
    def lack(self) -> str:
        return "gives some row an impossible, negative mean" if (self.mean < 0).any() else ""


@dataclass(frozen=True, eq=False)
class Point(Distribution):
    """A prediction and nothing more. A model that was fitted to one quantile names its `level`."""

    level: float | None = None

    @property
    def lack(self) -> str:
        return "predicts only a mean" if self.level is None else f"predicts only its {self.level:g} quantile"

    def _unknown(self) -> np.ndarray:
        return np.full(len(self.mean), np.nan)

    def log_density(self, y: np.ndarray) -> np.ndarray:
        return self._unknown()

    def cdf(self, y: np.ndarray) -> np.ndarray:
        return self._unknown()

    def quantile(self, level: float) -> np.ndarray:
        return self.mean if self.level is not None and abs(level - self.level) < 1e-12 else self._unknown()

    def crps(self, y: np.ndarray) -> np.ndarray:
        return self._unknown()


def count_undefined(means: np.ndarray) -> int:
    """Rows, of which each may have several classes."""
    return int(np.count_nonzero(~np.isfinite(means).reshape(len(means), -1).all(axis=1))) if means.size else 0
