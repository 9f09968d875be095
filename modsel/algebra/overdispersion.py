"""The negative binomial's alpha = 1 / theta, in the variance mu + alpha mu^2.

With the means fixed, a row's log-likelihood has the derivative -theta^2 s in alpha, where

    s = psi(y + theta) - psi(theta) - log(1 + mu / theta) + (mu - y) / (mu + theta),

and the second derivative 2 theta^3 s + theta^4 ds/dtheta. The first tends to ((y - mu)^2 - y) / 2 as alpha goes to 0.
If those limits sum to zero or less, the Poisson is a local maximum. Alpha and the coefficients are orthogonal, so
taking turns between them converges in a few rounds.

The likelihood need not be concave in alpha. A large count that is fitted closely favours a tiny alpha, whatever the
other rows say. So every fit climbs twice: up from the Poisson, and down from a wide distribution.
"""

from dataclasses import replace

import numpy as np
from scipy.special import digamma, zeta

from modsel.algebra.membership import Membership
from modsel.algebra.newton import Problem, Solution, Status, fold_inverses, maximise, refine

ENDS = (0.0, 2.0)  # the alphas that the two climbs start from

_NEGLIGIBLE = 1e-6  # alpha times the mean count: the share of extra variance below which the fit is a Poisson
_ROUNDS = 50
_ROUGH = 1e-3  # the tolerance of a fit that only shows which maximum a climb is bound for


def climb(problem: Problem, solution: Solution) -> Solution:
    """From a fit with alpha fixed to the nearest maximum in both alpha and the coefficients."""
    for _ in range(_ROUNDS):
        if solution.status is Status.UNFINISHED:
            return solution
        before = np.array([solution.alpha])
        alpha = _best_alpha(problem, solution.coefficients[None], problem.weights[None], before)
        if _settled(problem, alpha, before)[0]:
            return solution
        separated = solution.status is Status.SEPARATED
        # Each fit takes a separated coefficient further out, so it first comes back to where it can be solved for.
        start = _within_reach(problem, solution.coefficients) if separated else solution.coefficients
        solution = maximise(problem, start, float(alpha[0]))
    return replace(solution, status=Status.UNFINISHED)


def _within_reach(problem: Problem, coefficients: np.ndarray) -> np.ndarray:
    """Coefficients that give nearly the same means, but none that are vanishingly small."""
    eta = problem.eta(coefficients)
    return (problem.weights * (np.maximum(eta, eta[problem.y > 0].min() - 5) - problem.offset)) @ problem.x


def refine_with_alpha(
    problem: Problem, whole: Solution, ends: list[Solution], membership: Membership, folds: slice
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each fold's coefficients and alpha, and whether both of its own climbs would end there.

    `whole` is the fit to all rows, and `ends` are those with alpha fixed at each of `ENDS`.
    """
    training = membership.training(folds)
    count = len(training)
    inverses, stable = fold_inverses(problem, whole, membership, folds)
    alpha = np.full(count, whole.alpha)
    coefficients, sound = _take_turns(
        problem, np.tile(whole.coefficients, (count, 1)), alpha, inverses, training, stable
    )
    for end in ends:
        own_inverses, stable = fold_inverses(problem, end, membership, folds)
        reached, start = np.full(count, end.alpha), np.tile(end.coefficients, (count, 1))
        start, sound = refine(problem, start, reached, own_inverses, training, sound & stable, _ROUGH)
        reached[sound] = _best_alpha(problem, start[sound], training[sound] * problem.weights, reached[sound], 0.1)
        if (astray := sound & ~_near(problem, reached, alpha)).any():
            arrived = _take_turns(problem, start, reached, inverses, training, astray)[1]
            sound &= ~astray | (arrived & _near(problem, reached, alpha))
    return coefficients, alpha, sound


def _near(problem: Problem, alpha: np.ndarray, other: np.ndarray) -> np.ndarray:
    """Whether two alphas give every row much the same variance."""
    return np.abs(alpha - other) <= 0.25 * (other + 1 / problem.y.max())


def _take_turns(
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


def _best_alpha(
    problem: Problem, coefficients: np.ndarray, weights: np.ndarray, start: np.ndarray, tolerance: float = 1e-6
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
