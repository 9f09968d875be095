"""Families of distributions, as the solver and the criteria need them.

With mean mu = h(eta) and variance V(mu), a row's score is (y - mu) h' / V and its expected information is h'^2 / V.
Under a canonical link h' = V, so the score is just y - mu and the information is also the observed curvature.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from scipy.special import erfcx, gammaln, log_ndtr, xlogy

from modsel.algebra.newton import Alpha
from modsel.errors import ModselError, counted, listing, one_of
from modsel.models.families.links import LINKS
from modsel.models.families.weights import Weights, are_whole
from modsel.sample.rows import Sample
from modsel.scoring.densities import count_deviance, log_count
from modsel.scoring.predictions import Kind

_ROUNDED = 1e-3  # how far from whole a count may be, where it was saved as a share or a rate


@dataclass(frozen=True)
class Family:
    """The gaussian, which the others amend."""

    link: str
    name = "gaussian"
    kind: ClassVar[Kind] = "continuous"
    links: ClassVar[tuple[str, ...]] = ("identity", "log", "inverse")  # R's default first
    canonical = "identity"
    extra = 1  # parameters beside the coefficients
    positive = False  # whether means must be
    concave: ClassVar[tuple[str, ...]] = ("identity",)  # links under which the coefficients have just one maximum
    has_alpha = False
    if_overdispersed = ""  # what to do then

    def __str__(self) -> str:
        return self.name if self.link == self.links[0] else f"{self.name} ({self.link})"

    @property
    def is_least_squares(self) -> bool:
        return (self.name, self.link) == ("gaussian", "identity")

    @property
    def has_units(self) -> bool:
        return LINKS[self.link].has_units

    @property
    def can_separate(self) -> bool:
        return self.kind != "continuous" and not self.has_units

    @property
    def has_edge(self) -> bool:
        return self.kind == "count" and self.has_units

    @property
    def is_concave(self) -> bool:
        return self.link in self.concave

    def mean(self, eta: np.ndarray) -> np.ndarray:
        return LINKS[self.link].inverse(eta)

    def _valid_mean(self, eta: np.ndarray) -> np.ndarray:
        mu = self.mean(eta)
        return np.where(eta > 0, mu, np.nan) if self.positive and self.has_units else mu

    def variance(self, mu: np.ndarray, alpha: Alpha) -> Any:
        return 1.0

    def score(self, y: np.ndarray, eta: np.ndarray, alpha: Alpha) -> np.ndarray:
        mu = self._valid_mean(eta)
        if self.link == self.canonical:
            return np.subtract(y, mu, out=None if mu is eta else mu)
        return (y - mu) * (LINKS[self.link].slope(eta, mu) / self.variance(mu, alpha))

    def information(self, eta: np.ndarray, alpha: Alpha) -> np.ndarray:
        mu = self._valid_mean(eta)
        slope = LINKS[self.link].slope(eta, mu)
        return slope if self.link == self.canonical else slope * (slope / self.variance(mu, alpha))

    def curvature(self, y: np.ndarray, eta: np.ndarray, alpha: Alpha) -> np.ndarray:
        """It only steers the solver, so a finite difference will do."""
        if self.link == self.canonical:
            return self.information(eta, alpha)
        step = 1e-6 * (np.abs(eta) if self.has_units else 1)
        return (self.score(y, eta - step, alpha) - self.score(y, eta + step, alpha)) / (2 * step)

    def deviance(self, y: np.ndarray, eta: np.ndarray, alpha: Alpha) -> np.ndarray:
        return self._deviance(y, self._valid_mean(eta), alpha)

    def _deviance(self, y: np.ndarray, mu: np.ndarray, alpha: Alpha) -> np.ndarray:
        return (y - mu) ** 2

    def starts(self, y: np.ndarray, level: float) -> list[np.ndarray]:
        """Means near the data, and inside the link's range: several sets, unless the likelihood is concave."""
        if level <= 0:
            return [np.full_like(y, level)]
        halfway = np.maximum((y + level) / 2, level / 10)
        return [halfway] if self.is_concave else [halfway, np.where(y > 0, y, level / 10), np.full_like(y, level)]

    def loglik(self, y: np.ndarray, mu: Any, weights: Weights, deviance: float, alpha: float) -> float:
        """NaN where the responses and weights make no whole counts."""
        return gaussian_loglik(deviance, weights)

    def excess_variance(self, y: np.ndarray, mu: np.ndarray, precisions: np.ndarray) -> tuple[Any, Any]:
        """Each row's score for variance beyond the family's, and that score's own variance. Zeros if it has none."""
        return np.zeros_like(y), np.zeros_like(y)

    def outside(self, y: np.ndarray, exposure: np.ndarray | None = None) -> tuple[np.ndarray, str]:
        """The responses that the family cannot give, and what it needs."""
        return np.zeros(len(y), bool), ""

    def check(self, y: np.ndarray, label: str, sample: Sample) -> None:
        bad, needed = self.outside(y, sample.exposure)
        if bad.any():
            raise ModselError(
                f"The {self.name} family needs {needed}, but the response {label} is {listing(np.unique(y[bad]), 3)} "
                f"in {counted(int(bad.sum()), 'row')}. Mend or drop those rows, or choose another family."
            )


def gaussian_loglik(deviance: Any, weights: Weights) -> Any:
    return (weights.log_precision - weights.n * (np.log(2 * np.pi) + 1 + np.log(deviance / weights.n))) / 2


class Gamma(Family):
    name, canonical, positive = "gamma", "", True
    links: ClassVar[tuple[str, ...]] = ("inverse", "log", "identity")
    concave: ClassVar[tuple[str, ...]] = ("inverse", "log")

    def variance(self, mu: np.ndarray, alpha: Alpha) -> np.ndarray:
        return mu**2

    def _deviance(self, y: np.ndarray, mu: np.ndarray, alpha: Alpha) -> np.ndarray:
        gap = (y - mu) / mu
        return np.where(
            np.abs(gap) < 1e-5, gap**2 * (1 - 2 * gap / 3), 2 * (gap - np.log(y / mu))
        )  # or it would cancel

    def loglik(self, y: np.ndarray, mu: Any, weights: Weights, deviance: float, alpha: float) -> float:
        shape = weights.precisions * weights.n / max(deviance, 1e-28 * weights.each.sum())
        stirling = np.log(shape / (2 * np.pi)) / 2 - 1 / (12 * shape)
        constants = np.where(shape > 1e4, stirling, shape * (np.log(shape) - 1) - gammaln(shape))
        return float(weights.copies @ (constants - np.log(y)) - weights.n / 2)

    def outside(self, y: np.ndarray, exposure: np.ndarray | None = None) -> tuple[np.ndarray, str]:
        return y <= 0, "values above zero"


class InverseGaussian(Gamma):
    name, links = "inverse_gaussian", ("1/mu^2", "inverse", "log", "identity")
    concave = ("1/mu^2", "inverse")

    def variance(self, mu: np.ndarray, alpha: Alpha) -> np.ndarray:
        return mu**2 * mu

    def _deviance(self, y: np.ndarray, mu: np.ndarray, alpha: Alpha) -> np.ndarray:
        return (y / mu - 1) ** 2 / y

    def loglik(self, y: np.ndarray, mu: Any, weights: Weights, deviance: float, alpha: float) -> float:
        return gaussian_loglik(deviance, weights) - 1.5 * (weights.copies @ np.log(y))


class Binomial(Family):
    """Worked from eta, because a mean rounds to 0 or 1 just where a mislabelled outlier matters most."""

    name, links, canonical, extra = "binomial", ("logit", "probit", "cloglog"), "logit", 0
    kind, concave, if_overdispersed = "binary", links, "rank by cross-validation, not by a criterion"

    def variance(self, mu: np.ndarray, alpha: Alpha) -> np.ndarray:
        return mu * (1 - mu)

    def _log_chance(self, eta: np.ndarray, sign: Any) -> np.ndarray:
        """Under the probit and cloglog: of the event where `sign` is 1, and of the other class where it is -1."""
        if self.link == "cloglog":
            rate = np.exp(eta.clip(-700, 700))
            return np.where(sign > 0, np.log(-np.expm1(-rate)), -rate)
        return log_ndtr(sign * eta)

    def _slope(self, eta: np.ndarray, sign: Any) -> np.ndarray:
        """The derivative of `_log_chance`."""
        if self.link == "probit":
            return sign * np.sqrt(2 / np.pi) / erfcx(eta * (-sign / np.sqrt(2)))
        rate = np.exp(eta.clip(-700, 700))
        return np.where(sign > 0, rate / np.expm1(rate), -rate)

    @staticmethod
    def _mixed(function: Callable[[np.ndarray, Any], np.ndarray], y: np.ndarray, eta: np.ndarray) -> np.ndarray:
        if not _has_shares(y):
            return function(eta, 2 * y - 1)
        return y * function(eta, 1) + (1 - y) * function(eta, -1)

    def score(self, y: np.ndarray, eta: np.ndarray, alpha: Alpha) -> np.ndarray:
        return super().score(y, eta, alpha) if self.link == self.canonical else self._mixed(self._slope, y, eta)

    def information(self, eta: np.ndarray, alpha: Alpha) -> np.ndarray:
        if self.link == self.canonical:
            return super().information(eta, alpha)
        return -self._slope(eta, 1) * self._slope(eta, -1)

    def deviance(self, y: np.ndarray, eta: np.ndarray, alpha: Alpha) -> np.ndarray:
        if self.link == self.canonical:
            return 2 * (np.maximum(eta, 0) - y * eta + np.log1p(np.exp(-np.abs(eta))) + _saturated(y))
        return 2 * (_saturated(y) - self._mixed(self._log_chance, y, eta))

    def starts(self, y: np.ndarray, level: float) -> list[np.ndarray]:
        return [(y + 0.5) / 2]

    def loglik(self, y: np.ndarray, mu: Any, weights: Weights, deviance: float, alpha: float) -> float:
        trials = weights.precisions
        if not (are_whole(trials) and are_whole(y * trials, _ROUNDED)):
            return np.nan
        mixed = (y > 0) & (y < 1)
        events, total = (y * trials)[mixed].round(), trials[mixed]
        choices = gammaln(total + 1) - gammaln(events + 1) - gammaln(total - events + 1)
        return float(np.sum(weights.each * _saturated(y)) - deviance / 2 + weights.copies[mixed] @ choices)

    def excess_variance(self, y: np.ndarray, mu: np.ndarray, precisions: np.ndarray) -> tuple[Any, Any]:
        """The score for a correlation between the trials of a row."""
        residuals, variance = precisions * (y - mu), np.maximum(mu * (1 - mu), 1e-12)
        scores = (residuals**2 - residuals * (1 - 2 * mu)) / variance - precisions
        return scores * (precisions > 1), 2 * precisions * np.maximum(precisions - 1, 0)

    def outside(self, y: np.ndarray, exposure: np.ndarray | None = None) -> tuple[np.ndarray, str]:
        return (y < 0) | (y > 1), "two classes, shares from 0 to 1, or cbind(successes, failures)"


def _saturated(y: np.ndarray) -> Any:
    return xlogy(y, y) + xlogy(1 - y, 1 - y) if _has_shares(y) else 0


def _has_shares(y: np.ndarray) -> bool:
    return bool(y @ (1 - y))


class Poisson(Family):
    name, links, canonical, extra, positive = "poisson", ("log", "identity", "sqrt"), "log", 0, True
    kind, if_overdispersed = "count", "try negbin"
    concave: ClassVar[tuple[str, ...]] = links

    def variance(self, mu: np.ndarray, alpha: Alpha) -> np.ndarray:
        return np.maximum(mu * (1 + alpha * mu), 1e-300)

    def _deviance(self, y: np.ndarray, mu: np.ndarray, alpha: Alpha) -> np.ndarray:
        return count_deviance(y, mu, alpha)

    def starts(self, y: np.ndarray, level: float) -> list[np.ndarray]:
        return [y + 0.1] if self.is_concave else [y + 0.1, np.full_like(y, level)]

    def loglik(self, y: np.ndarray, mu: Any, weights: Weights, deviance: float, alpha: float) -> float:
        exposure = weights.precisions
        return float(weights.copies @ log_count((y * exposure).round(), mu * exposure, alpha))

    def excess_variance(self, y: np.ndarray, mu: np.ndarray, precisions: np.ndarray) -> tuple[Any, Any]:
        """Dean's score, which holds its level on sparse counts, where Pearson's statistic does not."""
        return (precisions * (y - mu)) ** 2 - precisions * y, 2 * (precisions * mu) ** 2

    def outside(self, y: np.ndarray, exposure: np.ndarray | None = None) -> tuple[np.ndarray, str]:
        if exposure is None:
            needed = "whole counts of zero or more (for a rate, model its count with offset(log(exposure)))"
            return (y < 0) | (np.abs(y - y.round()) > 1e-7), needed
        counts = y * exposure
        needed = "a rate whose product with its weight, the exposure, is a whole count (or the count and an offset)"
        return (y < 0) | (np.abs(counts - counts.round()) > _ROUNDED * np.minimum(counts, 1)), needed


class NegativeBinomial(Poisson):
    name, canonical, extra = "negbin", "", 1
    concave, has_alpha = ("log",), True

    def excess_variance(self, y: np.ndarray, mu: np.ndarray, precisions: np.ndarray) -> tuple[Any, Any]:
        return Family.excess_variance(self, y, mu, precisions)

    def outside(self, y: np.ndarray, exposure: np.ndarray | None = None) -> tuple[np.ndarray, str]:
        return super().outside(y)  # its variance is not in proportion to the exposure


FAMILIES = {kind.name: kind for kind in (Family, Binomial, Poisson, NegativeBinomial, Gamma, InverseGaussian)}


def family_named(name: Any, link: Any = None) -> Family:
    if isinstance(name, str) and name.startswith("quasi"):
        raise ModselError(f"The {name} family has no likelihood to compare. For overdispersed counts, use 'negbin'.")
    one_of("family", name, FAMILIES)
    family = FAMILIES[name]
    if link is not None:
        one_of(f"{name} link", link, family.links)
    return family(link or family.links[0])
