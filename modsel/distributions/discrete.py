"""Distributions of counts, of rates, of the share of events among some trials, and of classes.

A count's CRPS is E|X - y| - E|X - X'| / 2. The first needs the part of the mean that counts up to y supply, which is a
cdf again: the same Poisson's, or the negative binomial's with theta + 1. The second follows from the characteristic
function. With mean m and c = 4 alpha m (1 + alpha m), it is the variance times

    (4 / pi) * integral from 0 to pi / 2 of cos(u)^2 (1 + c sin(u)^2)^-(theta + 1) du.

Writing tan(u) as a multiple of sinh(v) makes the integrand even and quick to vanish, which suits the trapezoid rule.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import betainc, betaln, gammaincc, gammaincinv, gammaln, i0e, i1e, xlog1py, xlogy

from modsel.algebra.chunks import chunks
from modsel.distributions.base import Distribution, OfPositiveMean, Point
from modsel.distributions.deviances import floored
from modsel.distributions.gammas import log_rising
from modsel.distributions.inversion import inverted

ROUNDED = 1e-3  # how far from whole a count may be, where it was saved as a share or a rate
_LARGE_THETA = 300
_STRIDE, _REACH = 0.25, 21  # of the trapezoid rule


def _count_up_to(y: np.ndarray, size: Any) -> np.ndarray:
    """The largest count that a rate or share of `y` allows."""
    return np.floor(y * size + np.where(size == 1, 0, ROUNDED))


def _log_factorial(counts: np.ndarray) -> np.ndarray:
    """Most counts are small, and to look them up is several times faster."""
    if not len(counts) or not 0 <= counts.min() <= counts.max() < len(counts):
        return gammaln(counts + 1)
    return gammaln(np.arange(1, counts.max() + 2))[counts.astype(np.intp)]


def log_count(counts: np.ndarray, mean: np.ndarray, alpha: Any = 0.0) -> np.ndarray:
    """The log probability, under a variance of mean + alpha mean^2."""
    mean = floored(mean)
    if not np.any(alpha):
        return counts * np.log(mean) - _log_factorial(counts) - mean
    theta = 1 / np.where(alpha == 0, 1, alpha)
    orders = -betaln(counts + 1, theta) - np.log(counts + theta)
    chances = orders - theta * np.log1p(mean / theta) - counts * np.log1p(theta / mean)
    if np.max(theta) > _LARGE_THETA:
        is_near = (theta > _LARGE_THETA) & (theta > counts)
        chances = np.where(is_near, log_count(counts, mean) + _beyond_poisson(counts, mean, theta), chances)
    return chances if np.all(alpha) else np.where(alpha == 0, log_count(counts, mean), chances)


def _beyond_poisson(counts: np.ndarray, mean: np.ndarray, theta: Any) -> np.ndarray:
    """What a large theta adds to the Poisson's log probability, in a form that does not cancel."""
    return log_rising(theta, counts) + mean - (counts + theta) * np.log1p(mean / theta)


@dataclass(frozen=True, eq=False)
class Counts(OfPositiveMean):
    """A count over its exposure. The count is negative binomial, or Poisson where alpha = 1 / theta is 0."""

    alpha: Any = 0.0
    exposure: Any = 1.0

    @property
    def step(self) -> Any:
        return 1 / self.exposure

    @property
    def _expected(self) -> np.ndarray:
        return floored(self.mean * self.exposure)

    def log_density(self, y: np.ndarray) -> np.ndarray:
        return log_count((y * self.exposure).round(), self.mean * self.exposure, self.alpha)

    def _up_to(self, count: np.ndarray, more_theta: int = 0) -> np.ndarray:
        mean, terms = self._expected, np.maximum(count, 0) + 1
        chance = gammaincc(terms, mean)
        if np.any(self.alpha):
            theta = 1 / np.where(self.alpha == 0, 1, self.alpha)
            chance = np.where(self.alpha == 0, chance, betainc(theta + more_theta, terms, theta / (theta + mean)))
        return chance * (count >= 0)

    def cdf(self, y: np.ndarray) -> np.ndarray:
        return self._up_to(_count_up_to(y, self.exposure))

    def quantile(self, level: float) -> np.ndarray:
        """The search starts from the gamma distribution with the same mean and variance."""
        mean = self._expected
        scale = 1 + self.alpha * mean
        guess = gammaincinv(mean / scale, level) * scale
        return inverted(self, level, (guess - 0.5) / self.exposure, (guess + 0.5) / self.exposure)

    def crps(self, y: np.ndarray) -> np.ndarray:
        mean, seen = self._expected, y * self.exposure
        count = np.floor(seen)
        distance = seen * (2 * self._up_to(count) - 1) + mean * (1 - 2 * self._up_to(count - 1, more_theta=1))
        return (distance - self._half_distance_between_draws()) / self.exposure

    def _half_distance_between_draws(self) -> np.ndarray:
        mean = self._expected
        poisson = mean * (i0e(2 * mean) + i1e(2 * mean))
        if not np.any(self.alpha):
            return poisson
        alpha = np.where(self.alpha == 0, 1, self.alpha)
        c, power = 4 * alpha * mean * (1 + alpha * mean), 1 / alpha + 1
        multiple, total = 1 / np.sqrt(1 + c * power), np.full(len(mean), 0.5)  # half of the height at v = 0
        for v in np.arange(_STRIDE, _REACH, _STRIDE):
            tangent_squared = (multiple * np.sinh(v)) ** 2
            cosine_squared = 1 / (1 + tangent_squared)
            total += np.cosh(v) * cosine_squared**2 * np.exp(-power * np.log1p(c * tangent_squared * cosine_squared))
        return np.where(self.alpha == 0, poisson, mean * (1 + alpha * mean) * 4 / np.pi * multiple * _STRIDE * total)


@dataclass(frozen=True, eq=False)
class MeanCount(Point):
    """A mean count and nothing more. Its log loss is taken to be the Poisson's."""

    exposure: Any = 1.0

    def log_density(self, y: np.ndarray) -> np.ndarray:
        return Counts(self.mean, 0.0, self.exposure).log_density(y)


@dataclass(frozen=True, eq=False)
class Binomial(Distribution):
    """The share of events among a row's trials, which are NaN where unknown."""

    trials: Any = 1.0

    @property
    def step(self) -> Any:
        return 1 / self.trials

    @property
    def lack(self) -> str:
        return "needs the whole number of trials behind each share" if np.isnan(self.trials).any() else ""

    def log_density(self, y: np.ndarray) -> np.ndarray:
        return self._log_chance((y * self.trials).round())

    def _log_chance(self, events: np.ndarray) -> np.ndarray:
        others = self.trials - events
        orders = -betaln(events + 1, others + 1) - np.log1p(self.trials)
        return orders + xlogy(events, self.mean) + xlog1py(others, -self.mean)

    def cdf(self, y: np.ndarray) -> np.ndarray:
        events = _count_up_to(y, self.trials)
        inside = np.minimum(np.maximum(events, 0), self.trials - 1)  # clip warns of unknown trials
        chance = betainc(self.trials - inside, inside + 1, 1 - self.mean)
        return np.where(events >= self.trials, np.maximum(chance, 1), chance * (events >= 0))


def beyond_binomial(events: Any, trials: Any, mean: np.ndarray, phi: Any) -> np.ndarray:
    """What it adds to a log probability if the chance is drawn from a beta distribution with the precision phi."""
    return log_rising(mean * phi, events) + log_rising((1 - mean) * phi, trials - events) - log_rising(phi, trials)


@dataclass(frozen=True, eq=False)
class BetaBinomial(Binomial):
    phi: Any = np.inf

    def _log_chance(self, events: np.ndarray) -> np.ndarray:
        inside = self.mean.clip(1e-300, 1 - 1e-16)
        return super()._log_chance(events) + beyond_binomial(events, self.trials, inside, self.phi)

    def cdf(self, y: np.ndarray) -> np.ndarray:
        """By summing the shorter tail."""
        events = _count_up_to(y, self.trials)
        is_upper = 2 * events >= self.trials
        sizes = np.nan_to_num(np.where(is_upper, self.trials - events, events + 1)).clip(0).astype(np.intp)
        ends, tails = sizes.cumsum(), np.where(np.isnan(events + self.mean), np.nan, 0)
        for some in chunks(sizes.sum(), 1):
            terms = np.arange(some.start, some.stop)
            rows = np.searchsorted(ends, terms, side="right")
            counts = ends[rows] - 1 - terms + np.where(is_upper[rows], events[rows] + 1, 0)
            tails[rows[0] : rows[-1] + 1] += np.bincount(rows - rows[0], np.exp(self.take(rows)._log_chance(counts)))
        return np.where(is_upper, 1 - tails, tails)


@dataclass(frozen=True, eq=False)
class Classes(Distribution):
    """Its values number the classes from 0."""

    @property
    def step(self) -> float:
        return 1.0

    def log_density(self, y: np.ndarray) -> np.ndarray:
        return np.log(self.mean[np.arange(len(y)), y.astype(np.intp)])

    def cdf(self, y: np.ndarray) -> np.ndarray:
        return (self.mean * (np.arange(self.mean.shape[1]) <= y[:, None])).sum(axis=1)

    def quantile(self, level: float) -> np.ndarray:
        return (self.mean.cumsum(axis=1)[:, :-1] < level).sum(axis=1) + 0 * self.mean[:, 0]  # NaN stays NaN


def likeliest(chances: np.ndarray) -> np.ndarray:
    """Along the last axis. Of classes that are equal but for a solver's error, the first."""
    return (chances - 1e-7 * np.arange(chances.shape[-1])).argmax(axis=-1)
