"""A family from outside the package: regression with logistic errors, whose tails are heavier than the normal's."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit, log_expit

from modsel.distributions.base import Distribution
from modsel.models.families.single import SingleFamily
from modsel.scoring.truth import CONTINUOUS


@dataclass(frozen=True, eq=False)
class Logistic(Distribution):
    scale: np.ndarray

    def log_density(self, y):
        z = (y - self.mean) / self.scale
        return log_expit(z) + log_expit(-z) - np.log(self.scale)

    def cdf(self, y):
        return expit((y - self.mean) / self.scale)


class LogisticErrors(SingleFamily):
    name, kind = "logistic", CONTINUOUS
    links = concave = ("identity",)
    extra_names = ("scale",)  # fitted as its logarithm

    def distribution(self, mean, precision, extras):
        return Logistic(mean, np.exp(extras[0]))

    def score(self, y, eta, extras):
        scale = np.exp(extras[0])
        return np.tanh((y - eta) / (2 * scale)) / scale

    def information(self, eta, extras):
        return np.full_like(eta, 1 / 3) * np.exp(-2 * extras[0])

    def parameters(self, dispersion, extras):
        return {"scale": np.exp(extras[0])}
