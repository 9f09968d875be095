"""Tweedie's distribution with a power p between 1 and 2: the sum of a Poisson number of gamma amounts.

Its variance is phi mu^p. The number has the mean mu^(2 - p) / (phi (2 - p)), and each amount has the shape
a = (2 - p) / (p - 1). Above zero, the density is exp(-deviance / 2 phi) times that which a mean of y would give.

Let r be the number's mean in that case, and write both factorials of each term in Stirling's form, with its error s.
Nothing large is then left to cancel:

    y f(y) = sqrt(a) / (2 pi) * sum over j of exp(-(1 + a) d(j) - s(j) - s(a j)),    d(j) = j log(j / r) - j + r.

The terms form a bell about r, with the variance r / (1 + a). Where that is wide, every so many of them give the same
sum to rounding error. So a few dozen terms serve, even as p tends to 2 and r to infinity.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import gammainc

from modsel.algebra.chunks import chunks
from modsel.distributions.base import Distribution
from modsel.distributions.deviances import tweedie_deviance
from modsel.distributions.gammas import stirling_error, stirling_slope

_REACH = 8  # standard deviations
_STRIDE = 0.75


def _numbers(rate: np.ndarray, spread: np.ndarray, narrowest: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The j to sum over, on a new first axis, and their stride. The bell has a `spread`, and narrower detail."""
    stride = np.maximum(np.floor(_STRIDE * narrowest), 1)
    first, last = np.maximum(np.floor(rate - _REACH * spread), 1), rate + _REACH * spread + 3 + 8 * spread**2 / rate
    count = np.fmax.reduce((last - first) / stride, axis=None, initial=0)
    return first + np.multiply.outer(np.arange(min(count, 1000) + 1), stride), stride


def _misfit(j: np.ndarray, rate: np.ndarray) -> np.ndarray:
    """d(j)."""
    gap = j - rate
    return j * np.log1p(gap / rate) - gap


def _looked_up(function: Callable[[np.ndarray, Any], np.ndarray], j: np.ndarray, shape: Any) -> np.ndarray:
    """A function of j and a. Where a few of each recur, a table is many times faster."""
    if not np.size(shape) * (most := j[-1].max(initial=0)) < j.size / 2:
        return function(j, shape)
    table = function(np.arange(1, most + 1), np.reshape(shape, (-1, 1)))
    return table.take(j.astype(np.intp) + (np.arange(len(table)).reshape(np.shape(shape)) * table.shape[1] - 1))


class Series:
    """For responses above zero: `value` is log(y f(y)), at a mean of y."""

    def __init__(self, y: np.ndarray, dispersion: Any, power: Any) -> None:
        self.power, self.shape = power, (2 - power) / (power - 1)
        self.rate = y ** (2 - power) / (dispersion * (2 - power))
        spread = np.sqrt(self.rate * (power - 1))
        self.j, stride = _numbers(self.rate, spread, spread)
        self.misfit = _misfit(self.j, self.rate)
        errors = _looked_up(lambda j, a: stirling_error(j) + stirling_error(a * j), self.j, self.shape)
        terms = self.misfit / (1 - power) - errors
        largest = terms.max(axis=0)
        self.terms = np.exp(terms - largest)
        self.total = self.terms.sum(axis=0)
        self.value = largest + np.log(self.total * stride * np.sqrt(self.shape) / (2 * np.pi))

    def _mean(self, values: np.ndarray) -> np.ndarray:
        return np.einsum("j...,j...->...", self.terms, values) / self.total

    def slope_in_rate(self) -> np.ndarray:
        """In log r."""
        return self._mean(self.j - self.rate) / (self.power - 1)

    def slope_in_shape(self) -> np.ndarray:
        """In log a."""
        errors = _looked_up(lambda j, a: stirling_slope(a * j), self.j, self.shape)
        return 0.5 - self.shape * self._mean(self.misfit) - self._mean(errors)


@dataclass(frozen=True, eq=False)
class Tweedie(Distribution):
    dispersion: Any
    power: Any

    def _in_chunks(self, values_of: Callable[[Tweedie, np.ndarray], np.ndarray], y: np.ndarray) -> np.ndarray:
        """For the rows above zero, a few at a time, since each takes many terms. The others get 0."""
        values, positive = np.zeros(len(y)), np.flatnonzero(y > 0)
        for some in chunks(len(positive), 32):
            values[positive[some]] = values_of(self.take(positive[some]), y[positive[some]])
        return values

    def log_density(self, y: np.ndarray) -> np.ndarray:
        at_y = self._in_chunks(lambda own, y: Series(y, own.dispersion, own.power).value - np.log(y), y)
        return np.where(y < 0, -np.inf, at_y - tweedie_deviance(y, self.mean, self.power) / (2 * self.dispersion))

    @property
    def _rate(self) -> np.ndarray:
        return self.mean ** (2 - self.power) / (self.dispersion * (2 - self.power))

    def _above_zero_up_to(self, y: np.ndarray) -> np.ndarray:
        rate, shape = self._rate, (2 - self.power) / (self.power - 1)
        j, stride = _numbers(rate, np.sqrt(rate), np.sqrt(rate * (self.power - 1)))
        errors = _looked_up(lambda j, a: stirling_error(a * j), j, 1.0)
        chances = np.exp(-_misfit(j, rate) - errors) / np.sqrt(2 * np.pi * j)
        return stride * (chances * gammainc(j * shape, y * rate * shape / self.mean)).sum(axis=0)

    def cdf(self, y: np.ndarray) -> np.ndarray:
        return np.minimum(np.exp(-self._rate) * (y >= 0) + self._in_chunks(Tweedie._above_zero_up_to, y), 1)

    def below(self, y: np.ndarray) -> np.ndarray:
        return self.cdf(y) * (y > 0)
