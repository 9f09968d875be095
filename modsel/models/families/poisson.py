"""The Poisson family, and what all families of counts share."""

from typing import Any

import numpy as np
from scipy.special import gammaln, xlogy

from modsel.algebra.newton import Extras
from modsel.distributions.base import Distribution, Point
from modsel.distributions.deviances import count_deviance
from modsel.distributions.discrete import ROUNDED, Counts, MeanCount
from modsel.models.families.exponential import ExponentialFamily, FixedVariance
from modsel.models.families.weights import Weights
from modsel.scoring.truth import COUNT


class CountFamily(ExponentialFamily):
    kind, links, is_positive = COUNT, ("log", "identity", "sqrt"), True

    def starts(self, y: np.ndarray, level: float) -> list[np.ndarray]:
        return [y + 0.1] if self.is_concave else [y + 0.1, np.full_like(y, level)]

    def outside(self, y: np.ndarray, exposure: np.ndarray | None = None) -> tuple[np.ndarray, str]:
        if exposure is None or not self.takes_precisions:
            needed = "whole counts of zero or more (for a rate, model its count with offset(log(exposure)))"
            return (y < 0) | (np.abs(y - y.round()) > 1e-7), needed
        counts = y * exposure
        needed = "a rate whose product with its weight, the exposure, is a whole count (or the count and an offset)"
        return (y < 0) | (np.abs(counts - counts.round()) > ROUNDED * np.minimum(counts, 1)), needed


class Poisson(CountFamily, FixedVariance):
    name, title, if_overdispersed = "poisson", "Poisson", "try negbin or quasipoisson"
    concave, canonical = CountFamily.links, "log"

    def distribution(self, mean: np.ndarray, precision: Any, extras: Extras) -> Distribution:
        return Counts(mean, 0.0, precision)

    def from_mean(self, mean: np.ndarray, precision: Any) -> Distribution:
        return MeanCount(mean, exposure=precision)

    def variance(self, mean: np.ndarray, extras: Extras) -> np.ndarray:
        return np.maximum(mean, 1e-300)

    def deviance(self, y: np.ndarray, eta: np.ndarray, extras: Extras) -> np.ndarray:
        return count_deviance(y, self.valid_mean(eta))

    def excess_variance(self, y: np.ndarray, mean: np.ndarray, precisions: np.ndarray) -> tuple[Any, Any]:
        """Dean's score, which holds its level on sparse counts, where Pearson's statistic does not."""
        return (precisions * (y - mean)) ** 2 - precisions * y, 2 * (precisions * mean) ** 2

    def in_statsmodels(self, extras: Extras) -> tuple[str, dict[str, float]]:
        return "Poisson", {}


class QuasiPoisson(Poisson):
    name, is_quasi = "quasipoisson", True

    def distribution(self, mean: np.ndarray, precision: Any, extras: Extras) -> Distribution:
        return Point(mean)

    def from_mean(self, mean: np.ndarray, precision: Any) -> Distribution:
        return Point(mean)

    def outside(self, y: np.ndarray, exposure: np.ndarray | None = None) -> tuple[np.ndarray, str]:
        return y < 0, "values of zero or more"

    def loglik(self, y: np.ndarray, mean: np.ndarray, weights: Weights, deviance: float, extras: Extras) -> float:
        """The Poisson's, which need not be of whole counts."""
        counts = y * weights.precisions
        return float(weights.copies @ (xlogy(counts, counts) - counts - gammaln(counts + 1)) - deviance / 2)
