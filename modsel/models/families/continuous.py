"""The gaussian, gamma and inverse gaussian families."""

from typing import Any

import numpy as np

from modsel.algebra.newton import Extras
from modsel.distributions import continuous
from modsel.distributions.base import Distribution
from modsel.distributions.deviances import gamma_deviance
from modsel.models.families.exponential import ExponentialFamily
from modsel.models.families.weights import Weights
from modsel.scoring.truth import CONTINUOUS


def gaussian_loglik(deviance: Any, weights: Weights) -> Any:
    return (weights.log_precision - weights.n * (np.log(2 * np.pi) + 1 + np.log(deviance / weights.n))) / 2


class Gaussian(ExponentialFamily):
    name, kind, has_dispersion = "gaussian", CONTINUOUS, True
    links, concave, canonical = ("identity", "log", "inverse"), ("identity",), "identity"

    @property
    def is_least_squares(self) -> bool:
        return self.link == "identity"

    def distribution(self, mean: np.ndarray, precision: Any, extras: Extras) -> Distribution:
        return continuous.Normal(mean, precision**-0.5)

    def variance(self, mean: np.ndarray, extras: Extras) -> float:
        return 1.0

    def deviance(self, y: np.ndarray, eta: np.ndarray, extras: Extras) -> np.ndarray:
        return (y - self.mean(eta)) ** 2

    def loglik(self, y: np.ndarray, mean: np.ndarray, weights: Weights, deviance: float, extras: Extras) -> float:
        return gaussian_loglik(deviance, weights)

    def parameters(self, dispersion: float, extras: Extras) -> dict[str, float]:
        return {"sigma": np.sqrt(dispersion)}

    def in_statsmodels(self, extras: Extras) -> tuple[str, dict[str, float]]:
        return "Gaussian", {}


class _Positive(ExponentialFamily):
    kind, has_dispersion, is_positive = CONTINUOUS, True, True

    def outside(self, y: np.ndarray, exposure: np.ndarray | None = None) -> tuple[np.ndarray, str]:
        return y <= 0, "values above zero"


class Gamma(_Positive):
    name, links, concave = "gamma", ("inverse", "log", "identity"), ("inverse", "log")

    def distribution(self, mean: np.ndarray, precision: Any, extras: Extras) -> Distribution:
        return continuous.Gamma(mean, 1 / precision)

    def variance(self, mean: np.ndarray, extras: Extras) -> np.ndarray:
        return mean**2

    def deviance(self, y: np.ndarray, eta: np.ndarray, extras: Extras) -> np.ndarray:
        return gamma_deviance(y, self.valid_mean(eta))

    def in_statsmodels(self, extras: Extras) -> tuple[str, dict[str, float]]:
        return "Gamma", {}


class InverseGaussian(_Positive):
    name, links, concave = "inverse_gaussian", ("1/mu^2", "inverse", "log", "identity"), ("1/mu^2", "inverse")

    def distribution(self, mean: np.ndarray, precision: Any, extras: Extras) -> Distribution:
        return continuous.InverseGaussian(mean, 1 / precision)

    def variance(self, mean: np.ndarray, extras: Extras) -> np.ndarray:
        return mean**2 * mean

    def deviance(self, y: np.ndarray, eta: np.ndarray, extras: Extras) -> np.ndarray:
        return (y / self.valid_mean(eta) - 1) ** 2 / y

    def in_statsmodels(self, extras: Extras) -> tuple[str, dict[str, float]]:
        return "InverseGaussian", {}
