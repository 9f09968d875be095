"""The negative binomial's alpha = 1 / theta, in the variance mu + alpha mu^2.

With the means fixed, a row's log-likelihood has this derivative in alpha:

    -theta^2 (psi(y + theta) - psi(theta) - log(1 + mu / theta) + (mu - y) / (mu + theta)),

which tends to ((y - mu)^2 - y) / 2 as alpha goes to 0. If those limits sum to zero or less, the maximum is the
Poisson. Otherwise Newton's method finds the root. Alpha and the coefficients are orthogonal, so taking turns between
them converges in a few rounds.
"""

from dataclasses import replace

import numpy as np
from scipy.special import digamma

from modsel.algebra.newton import Problem, Solution, Status, maximise, refine

_NEGLIGIBLE = 1e-6  # alpha times the mean count: the share of extra variance below which the fit is a Poisson
_ROUNDS = 50


def maximise_with_alpha(problem: Problem, start: np.ndarray) -> Solution:
    solution = maximise(problem, start)
    for _ in range(_ROUNDS):
        before = np.array([solution.alpha])
        alpha = _best_alpha(problem, solution.coefficients[None], problem.weights[None], before)
        if solution.status is Status.UNFINISHED or _settled(problem, alpha, before)[0]:
            return solution
        solution = maximise(problem, solution.coefficients, float(alpha[0]))
    return replace(solution, status=Status.UNFINISHED)


def refine_with_alpha(
    problem: Problem, start: np.ndarray, alpha: np.ndarray, inverses: np.ndarray, training: np.ndarray, live: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """As `refine`, with each fold's `alpha` replaced by its own."""
    coefficients, converged = start, np.zeros(len(start), bool)
    for _ in range(_ROUNDS):
        coefficients, live = refine(problem, coefficients, alpha, inverses, training, live)
        active = np.flatnonzero(live)
        if not len(active):
            break
        before = alpha[active]
        alpha[active] = _best_alpha(problem, coefficients[active], training[active] * problem.weights, before)
        converged[active] = _settled(problem, alpha[active], before)
        live = live & ~converged
    return coefficients, converged


def _settled(problem: Problem, alpha: np.ndarray, before: np.ndarray) -> np.ndarray:
    return np.abs(alpha - before) <= 1e-9 * (alpha + 1 / (problem.weights @ problem.y))


def _best_alpha(problem: Problem, coefficients: np.ndarray, weights: np.ndarray, start: np.ndarray) -> np.ndarray:
    y, means = problem.y, problem.likelihood.mean(problem.eta(coefficients))
    least = _NEGLIGIBLE / (problem.weights @ y)
    moments = (weights * ((y - means) ** 2 - y)).sum(axis=1) / (weights * means**2).sum(axis=1)
    alpha = np.where(moments > least, np.where(start > 0, start, moments), 0)
    counts, which = np.unique(y, return_inverse=True)
    tallies = np.array([np.bincount(which, row) for row in weights])  # digamma is costly: once for each count

    def slope(alpha: np.ndarray, some: np.ndarray) -> np.ndarray:
        theta, mu = 1 / alpha[:, None], means[some]
        rows = (weights[some] * ((mu - y) / (mu + theta) - np.log1p(mu / theta))).sum(axis=1)
        return -((tallies[some] * _digamma_gap(counts, theta)).sum(axis=1) + rows) / alpha**2

    active = np.flatnonzero(alpha)
    for _ in range(100):
        if not len(active):
            break
        before = alpha[active]
        here = slope(before, active)
        bend = (slope(before * 1.0001, active) - here) / (before * 0.0001)
        after = np.where(bend < 0, before - here / bend, np.where(here > 0, np.inf, 0)).clip(before / 3, before * 3)
        alpha[active] = np.where(after < least, 0, after)
        active = active[(after >= least) & (np.abs(after - before) > 1e-6 * (after + 1e3 * least))]
    return alpha


def _digamma_gap(y: np.ndarray, theta: np.ndarray) -> np.ndarray:
    """psi(y + theta) - psi(theta), by its asymptotic series where the subtraction would cancel."""
    total = y + theta
    series = np.log1p(y / theta) + y / (2 * theta * total) + y * (total + theta) / (12 * (theta * total) ** 2)
    return np.where(theta > 1000, series, digamma(total) - digamma(theta))
