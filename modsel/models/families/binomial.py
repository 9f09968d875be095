"""The binomial family. It is worked from eta, since a mean rounds to 0 or 1 just where a wrong label matters most."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.special import erfcx, gammaln, log_ndtr, xlogy

from modsel.algebra.newton import Extras
from modsel.distributions import discrete
from modsel.distributions.base import Distribution, Point
from modsel.models.families.exponential import FixedVariance
from modsel.models.families.links import LOG_RISK, Link
from modsel.models.families.weights import Weights, are_whole
from modsel.scoring.truth import BINARY


class Binomial(FixedVariance):
    name = title = "binomial"
    links, concave = ("logit", "probit", "cloglog", "log", "cauchit"), ("logit", "probit", "cloglog", "log")
    kind, canonical = BINARY, "logit"
    if_overdispersed = "try betabinomial or quasibinomial"

    @property
    def function(self) -> Link:
        return LOG_RISK if self.link == "log" else super().function

    @property
    def side(self) -> int:
        return -1 if self.link == "log" else 0

    @property
    def edge(self) -> float | None:
        return 1.0 if self.link == "log" else None

    def distribution(self, mean: np.ndarray, precision: Any, extras: Extras) -> Distribution:
        return discrete.Binomial(mean, precision)

    def from_mean(self, mean: np.ndarray, precision: Any) -> Distribution:
        return discrete.Binomial(mean, precision)

    def variance(self, mean: np.ndarray, extras: Extras) -> np.ndarray:
        return mean * (1 - mean)

    def _log_chance(self, eta: np.ndarray, sign: Any) -> np.ndarray:
        """Under any link but the logit: of the event where `sign` is 1, and of the other class where it is -1."""
        if self.link == "log":
            return np.where(eta < 0, np.where(sign > 0, eta, np.log(-np.expm1(eta))), np.nan)
        if self.link == "cauchit":
            return np.log(self.mean(sign * eta))
        if self.link == "cloglog":
            rate = np.exp(eta.clip(-700, 700))
            return np.where(sign > 0, np.log(-np.expm1(-rate)), -rate)
        return log_ndtr(sign * eta)

    def _slope(self, eta: np.ndarray, sign: Any) -> np.ndarray:
        """The derivative of `_log_chance`."""
        if self.link == "log":
            return np.where(eta < 0, np.where(sign > 0, 1, -1 / np.expm1(-eta)), np.nan)
        if self.link == "cauchit":
            return sign / ((1 + eta**2) * np.arctan2(1, -sign * eta))
        if self.link == "probit":
            return sign * np.sqrt(2 / np.pi) / erfcx(eta * (-sign / np.sqrt(2)))
        rate = np.exp(eta.clip(-700, 700))
        return np.where(sign > 0, rate / np.expm1(rate), -rate)

    def score(self, y: np.ndarray, eta: np.ndarray, extras: Extras) -> np.ndarray:
        return super().score(y, eta, extras) if self.link == self.canonical else _over_trials(self._slope, y, eta)

    def information(self, eta: np.ndarray, extras: Extras) -> np.ndarray:
        if self.link == self.canonical:
            return super().information(eta, extras)
        return -self._slope(eta, 1) * self._slope(eta, -1)

    def curvature(self, y: np.ndarray, eta: np.ndarray, extras: Extras) -> np.ndarray:
        if self.link != "log":
            return super().curvature(y, eta, extras)
        return (1 - y) * np.exp(eta) / np.expm1(eta) ** 2  # a difference would step over the edge

    def bend(self, y: np.ndarray, eta: np.ndarray, extras: Extras) -> np.ndarray:
        if self.link != self.canonical:
            return super().bend(y, eta, extras)
        mean = self.mean(eta)
        return mean * (1 - mean) * (1 - 2 * mean)

    def deviance(self, y: np.ndarray, eta: np.ndarray, extras: Extras) -> np.ndarray:
        if self.link == self.canonical:
            return 2 * (np.maximum(eta, 0) - y * eta + np.log1p(np.exp(-np.abs(eta))) + _saturated(y))
        return 2 * (_saturated(y) - _over_trials(self._log_chance, y, eta))

    def starts(self, y: np.ndarray, level: float) -> list[np.ndarray]:
        return [(y + 0.5) / 2] if self.is_concave else [(y + 0.5) / 2, 0.05 + 0.9 * y, np.full_like(y, 0.5)]

    def loglik(self, y: np.ndarray, mean: np.ndarray, weights: Weights, deviance: float, extras: Extras) -> float:
        trials = weights.precisions
        kernel = float(np.sum(weights.each * _saturated(y)) - deviance / 2)
        if not (are_whole(trials) and are_whole(y * trials, discrete.ROUNDED)):
            return kernel if self.is_quasi else np.nan
        is_share = (y > 0) & (y < 1)
        events, total = (y * trials)[is_share].round(), trials[is_share]
        orders = gammaln(total + 1) - gammaln(events + 1) - gammaln(total - events + 1)
        return kernel + float(weights.copies[is_share] @ orders)

    def excess_variance(self, y: np.ndarray, mean: np.ndarray, precisions: np.ndarray) -> tuple[Any, Any]:
        """The score for a correlation between the trials of a row."""
        residuals, variance = precisions * (y - mean), np.maximum(mean * (1 - mean), 1e-12)
        scores = (residuals**2 - residuals * (1 - 2 * mean)) / variance - precisions
        return scores * (precisions > 1), 2 * precisions * np.maximum(precisions - 1, 0)

    def outside(self, y: np.ndarray, exposure: np.ndarray | None = None) -> tuple[np.ndarray, str]:
        return (y < 0) | (y > 1), "two classes, shares from 0 to 1, or cbind(successes, failures)"

    def in_statsmodels(self, extras: Extras) -> tuple[str, dict[str, float]]:
        return "Binomial", {}


class QuasiBinomial(Binomial):
    name, is_quasi = "quasibinomial", True

    def distribution(self, mean: np.ndarray, precision: Any, extras: Extras) -> Distribution:
        return Point(mean)

    def from_mean(self, mean: np.ndarray, precision: Any) -> Distribution:
        return Point(mean)


def _over_trials(function: Callable[[np.ndarray, Any], np.ndarray], y: np.ndarray, eta: np.ndarray) -> np.ndarray:
    """The mean of a function of eta and a sign, over each row's events and non-events."""
    if not _has_shares(y):
        return function(eta, 2 * y - 1)
    return y * function(eta, 1) + (1 - y) * function(eta, -1)


def _saturated(y: np.ndarray) -> Any:
    return xlogy(y, y) + xlogy(1 - y, 1 - y) if _has_shares(y) else 0


def _has_shares(y: np.ndarray) -> bool:
    return bool(y @ (1 - y))
