"""The negative binomial family. Its extra is alpha = 1 / theta, in the variance mu + alpha mu^2.

With the means fixed, a row's log-likelihood has the derivative -theta^2 s in alpha, where

    s = psi(y + theta) - psi(theta) - log(1 + mu / theta) + (mu - y) / (mu + theta),

and the second derivative 2 theta^3 s + theta^4 ds/dtheta. The first tends to ((y - mu)^2 - y) / 2 as alpha goes to 0.
If those limits sum to zero or less, the Poisson is a local maximum.

The likelihood need not be concave in alpha. A large count that is fitted closely favours a tiny alpha, whatever the
other rows say. So every fit climbs twice: up from the Poisson, and down from a wide distribution.
"""

from typing import Any

import numpy as np
from scipy.special import digamma, zeta

from modsel.algebra.newton import Extras, Problem
from modsel.distributions.base import Distribution
from modsel.distributions.deviances import count_deviance
from modsel.distributions.discrete import Counts
from modsel.models.families.poisson import CountFamily
from modsel.models.families.weights import Weights
from modsel.notes import Note

_NEGLIGIBLE = 1e-6  # alpha times the mean count: the share of extra variance below which the fit is a Poisson


class NegativeBinomial(CountFamily):
    name, concave, extra_names = "negbin", ("log",), ("theta",)
    limit = "poisson"
    takes_precisions = False  # its variance is not in proportion to an exposure

    def distribution(self, mean: np.ndarray, precision: Any, extras: Extras) -> Distribution:
        return Counts(mean, extras[0])

    def variance(self, mean: np.ndarray, extras: Extras) -> np.ndarray:
        return np.maximum(mean * (1 + extras[0] * mean), 1e-300)

    def curvature(self, y: np.ndarray, eta: np.ndarray, extras: Extras) -> np.ndarray:
        if self.link != "log":
            return super().curvature(y, eta, extras)
        mean = np.exp(eta)
        return mean * (1 + extras[0] * y) / (1 + extras[0] * mean) ** 2

    def deviance(self, y: np.ndarray, eta: np.ndarray, extras: Extras) -> np.ndarray:
        return count_deviance(y, self.valid_mean(eta), extras[0])

    @property
    def extra_starts(self) -> list[np.ndarray]:
        return [np.array([0.0]), np.array([2.0])]

    def best_extras(
        self, problem: Problem, coefficients: np.ndarray, weights: np.ndarray, start: np.ndarray, tolerance: float
    ) -> np.ndarray:
        return _best_alpha(problem, coefficients, weights, start[:, 0], tolerance)[:, None]

    def extras_from(self, free: np.ndarray) -> np.ndarray:
        return free**2  # so that the Poisson is an ordinary minimum

    def free_start(self, extras: np.ndarray) -> np.ndarray:
        return np.sqrt(extras / 2 + 0.01)

    def extras_unit(self, extras: np.ndarray, size: float) -> np.ndarray:
        return extras + 1 / size

    def parameters(self, dispersion: float, extras: Extras) -> dict[str, float]:
        return {"theta": 1 / extras[0] if extras[0] else np.inf}

    def problems(self, y: np.ndarray, eta: np.ndarray, weights: Weights, extras: Extras, rank: int) -> list[Note]:
        return [] if extras[0] else [Note("reduces to Poisson (theta is infinite)")]

    def in_statsmodels(self, extras: Extras) -> tuple[str, dict[str, float]]:
        return ("NegativeBinomial", {"alpha": float(extras[0])}) if extras[0] else ("Poisson", {})


def _best_alpha(
    problem: Problem, coefficients: np.ndarray, weights: np.ndarray, start: np.ndarray, tolerance: float
) -> np.ndarray:
    """For each fit, the maximum that is uphill from its `start`. `weights` is shaped (fits, rows)."""
    y, means = problem.y, problem.likelihood.mean(problem.eta(coefficients))
    least = _NEGLIGIBLE / (problem.weights @ y)
    moments = (weights * ((y - means) ** 2 - y)).sum(axis=1) / (weights * means**2).sum(axis=1)
    falls_from_zero = ~(moments > least)
    # Below this the slope is close to a line, so if it is negative at both ends it has no root between them.
    floor = np.where(falls_from_zero, 0.1 / y.max(), least)
    alpha = np.where(start > 0, start, np.where(falls_from_zero, 0, moments))
    counts, which = np.unique(y, return_inverse=True)
    tallies = np.array([np.bincount(which, row) for row in weights])  # digamma is costly: once for each count

    active = np.flatnonzero(alpha)
    for _ in range(100):
        if not len(active):
            break
        before = alpha[active]
        some = slice(None) if len(active) == len(alpha) else active
        slope, bend = _derivatives(1 / before, y, means[some], weights[some], counts, tallies[some])
        after = np.where(bend < 0, before - slope / bend, np.where(slope > 0, np.inf, 0)).clip(before / 3, before * 3)
        after[(slope < 0) & (before < floor[active])] = 0
        alpha[active] = after
        active = active[(after > 0) & (np.abs(after - before) > tolerance * (after + 1e3 * least))]
    return np.where(alpha < least, 0, alpha)


def _derivatives(
    theta: np.ndarray, y: np.ndarray, means: np.ndarray, weights: np.ndarray, counts: np.ndarray, tallies: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Each fit's first and second derivatives in alpha. `tallies` holds its weight at each of the distinct `counts`."""

    def total(weights: np.ndarray, values: np.ndarray) -> np.ndarray:
        return np.einsum("fr,fr->f", weights, values)

    column = theta[:, None]
    gap, gap_slope = _digamma_gap(counts, column)
    inverse, ratio = 1 / (means + column), means / column
    excess = (means - y) * inverse
    s = total(tallies, gap) + total(weights, excess - np.log1p(ratio))
    s_slope = total(tallies, gap_slope) + total(weights, (ratio - excess) * inverse)
    return -(theta**2) * s, theta**3 * (2 * s + theta * s_slope)


def _digamma_gap(y: np.ndarray, theta: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """psi(y + theta) - psi(theta) and its derivative, by their asymptotic series where the subtraction would cancel."""
    total = y + theta
    first, second = y / (theta * total), y * (total + theta) / (theta * total) ** 2
    series = np.log1p(y / theta) + first / 2 + second / 12
    series_slope = -first - second / 2 - (theta**-3 - total**-3) / 6
    return (
        np.where(theta > 1000, series, digamma(total) - digamma(theta)),
        np.where(theta > 1000, series_slope, zeta(2, total) - zeta(2, theta)),
    )
