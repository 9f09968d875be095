"""Distributions of continuous responses.

The CRPS is E|X - y| - E|X - X'| / 2, for independent draws X and X'. Both means have closed forms here, but for the
inverse gaussian and the beta.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import (
    betainc,
    betaincinv,
    betaln,
    erfcx,
    gammainc,
    gammaincinv,
    gammaln,
    ndtr,
    ndtri,
    stdtr,
    stdtrit,
)

from modsel.distributions.base import Distribution, OfPositiveMean
from modsel.distributions.deviances import gamma_deviance

_LOG_ROOT_TAU = np.log(2 * np.pi) / 2


@dataclass(frozen=True, eq=False)
class Normal(Distribution):
    scale: Any

    def log_density(self, y: np.ndarray) -> np.ndarray:
        return -(((y - self.mean) / self.scale) ** 2) / 2 - np.log(self.scale) - _LOG_ROOT_TAU

    def cdf(self, y: np.ndarray) -> np.ndarray:
        return ndtr((y - self.mean) / self.scale)

    def quantile(self, level: float) -> np.ndarray:
        return self.mean + self.scale * ndtri(level)

    def crps(self, y: np.ndarray) -> np.ndarray:
        z = (y - self.mean) / self.scale
        return self.scale * (z * (2 * ndtr(z) - 1) + 2 * np.exp(-(z**2) / 2 - _LOG_ROOT_TAU) - 1 / np.sqrt(np.pi))


@dataclass(frozen=True, eq=False)
class Student(Distribution):
    scale: Any
    freedom: Any

    @property
    def lack(self) -> str:
        return "" if np.all(self.freedom >= 1) else "has too few residual degrees of freedom"

    def _of_freedom(self, function: Any) -> Any:
        """Folds have only a few different sizes, and these functions are slow."""
        if not np.ndim(self.freedom):
            return function(self.freedom)
        places, distinct = pd.factorize(self.freedom, use_na_sentinel=False)
        return function(distinct)[places]

    def _standard_log_density(self, z: np.ndarray) -> np.ndarray:
        constant = self._of_freedom(lambda freedom: betaln(0.5, freedom / 2) + np.log(freedom) / 2)
        return -constant - (self.freedom + 1) / 2 * np.log1p(z**2 / self.freedom)

    def log_density(self, y: np.ndarray) -> np.ndarray:
        return self._standard_log_density((y - self.mean) / self.scale) - np.log(self.scale)

    def cdf(self, y: np.ndarray) -> np.ndarray:
        return stdtr(self.freedom, (y - self.mean) / self.scale)

    def quantile(self, level: float) -> np.ndarray:
        return self.mean + self.scale * self._of_freedom(lambda freedom: stdtrit(freedom, level))

    def crps(self, y: np.ndarray) -> np.ndarray:
        z, freedom = (y - self.mean) / self.scale, self.freedom
        tails = 2 * np.exp(self._standard_log_density(z)) * (freedom + z**2)
        between = self._of_freedom(lambda v: 2 * np.sqrt(v) * np.exp(betaln(0.5, v - 0.5) - 2 * betaln(0.5, v / 2)))
        scores = self.scale * (z * (2 * stdtr(freedom, z) - 1) + (tails - between) / (freedom - 1))
        # Cauchy's distribution has no mean, but its CRPS is finite.
        return np.where(freedom == 1, super().crps(y), scores) if np.any(freedom == 1) else scores


def _positive(mean: np.ndarray) -> np.ndarray:
    return np.where(mean > 0, mean, np.nan)


@dataclass(frozen=True, eq=False)
class Gamma(OfPositiveMean):
    dispersion: Any  # the variance over the squared mean

    def log_density(self, y: np.ndarray) -> np.ndarray:
        shape = 1 / self.dispersion
        stirling = np.log(shape) / 2 - _LOG_ROOT_TAU - 1 / (12 * shape)  # the exact form would cancel
        constant = np.where(shape > 1e4, stirling, shape * (np.log(shape) - 1) - gammaln(shape))
        return np.where(y > 0, constant - np.log(y) - shape * gamma_deviance(y, self.mean) / 2, -np.inf)

    def _standardised(self, y: np.ndarray) -> np.ndarray:
        return np.maximum(y, 0) / (_positive(self.mean) * self.dispersion)

    def cdf(self, y: np.ndarray) -> np.ndarray:
        return gammainc(1 / self.dispersion, self._standardised(y))

    def quantile(self, level: float) -> np.ndarray:
        return _positive(self.mean) * self.dispersion * gammaincinv(1 / self.dispersion, level)

    def crps(self, y: np.ndarray) -> np.ndarray:
        shape = 1 / self.dispersion
        share_of_mean = gammainc(shape + 1, self._standardised(y))  # that values below y supply
        between = self.dispersion * np.exp(-betaln(0.5, shape))
        return y * (2 * self.cdf(y) - 1) - self.mean * (2 * share_of_mean - 1 + between)


@dataclass(frozen=True, eq=False)
class InverseGaussian(OfPositiveMean):
    dispersion: Any  # the variance over the cubed mean

    def log_density(self, y: np.ndarray) -> np.ndarray:
        misfit = (y / _positive(self.mean) - 1) ** 2 / (y * self.dispersion)
        return np.where(y > 0, -(misfit + np.log(self.dispersion) + 3 * np.log(y)) / 2 - _LOG_ROOT_TAU, -np.inf)

    def cdf(self, y: np.ndarray) -> np.ndarray:
        y = np.maximum(y, 0)
        ratio, root = y / _positive(self.mean), np.sqrt(self.dispersion * y)
        under, over = (ratio - 1) / root, (ratio + 1) / root
        return ndtr(under) + np.exp(-(under**2) / 2) * erfcx(over / np.sqrt(2)) / 2  # in a form that cannot overflow


@dataclass(frozen=True, eq=False)
class Beta(Distribution):
    phi: Any  # the variance is mean (1 - mean) / (1 + phi)

    @property
    def _shapes(self) -> tuple[np.ndarray, np.ndarray]:
        mean = self.mean.clip(1e-300, 1 - 1e-16)
        return mean * self.phi, (1 - mean) * self.phi

    def log_density(self, y: np.ndarray) -> np.ndarray:
        a, b = self._shapes
        return np.where((y > 0) & (y < 1), (a - 1) * np.log(y) + (b - 1) * np.log1p(-y) - betaln(a, b), -np.inf)

    def cdf(self, y: np.ndarray) -> np.ndarray:
        return betainc(*self._shapes, y.clip(0, 1))

    def quantile(self, level: float) -> np.ndarray:
        return betaincinv(*self._shapes, level)
