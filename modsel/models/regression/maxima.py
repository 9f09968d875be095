"""The highest maximum of a GLM's likelihood, where Newton's method finds only the nearest.

A concave likelihood has one maximum, and needs one start. Any other is climbed from several. The folds of the fast path
all start from the fit to all rows, which their held-out responses helped to make. So a fold is kept only where that
start cannot have chosen its maximum: all starts agree on all rows, the likelihood is nearly concave there, and the fold
has stayed close.

A second maximum needs rows whose log-likelihood curves upwards. "Nearly concave" means that in no direction do those
rows take away more than 5% of the expected information. In simulations, second maxima first appeared at 12%.
Under the cauchit link every misclassified row curves upwards, but none pulls hard, so there it is enough that the
linear predictor is well determined, and that no row's predictors are outlying.
"""

from dataclasses import dataclass

import numpy as np

from modsel.algebra import newton, turns
from modsel.algebra.chunks import chunks
from modsel.algebra.grams import gram
from modsel.algebra.membership import Membership
from modsel.algebra.newton import Problem, Solution, Status
from modsel.errors import FitError
from modsel.models.families.single import SingleFamily

_FAR = 0.25  # a fold that changes some row's mean by about this share has not stayed close
_MOST_UPWARD = 0.05
_MOST_VARIANCE = 0.5  # of the linear predictor, in the mean over rows by their information
_OUTLYING = 6  # standard deviations
_SAME = 1e-4  # two maxima are one if their linear predictors are this close, in its own units


@dataclass(frozen=True)
class Maximum:
    solution: Solution
    is_alone: bool  # whether every start led to it
    ends: list[Solution]  # in a family with extras, the fits that its climbs started from


def highest(problem: Problem, family: SingleFamily) -> Maximum:
    starts = _starts(problem, family)
    if not family.extra_names:
        found = [newton.maximise(problem, start, np.empty(0)) for start in starts]
        return _best(problem, family, found, [solution.deviance for solution in found], [])
    ends = [newton.maximise(problem, start, extras) for start in starts for extras in family.extra_starts]
    found = [turns.climb(problem, family, end) for end in ends]
    # Deviances under different extras need not be comparable.
    fits = [family.distribution(family.mean(problem.eta(one.coefficients)), 1.0, one.extras) for one in found]
    losses = [-problem.weights @ fit.log_density(problem.y) for fit in fits]
    return _best(problem, family, found, losses, ends[: len(family.extra_starts)])


def _starts(problem: Problem, family: SingleFamily) -> list[np.ndarray]:
    link, level = family.linked, problem.weights @ problem.y
    near_data, extras = family.starts(problem.y, level), family.extra_starts[0]
    guesses = (newton.first_guess(problem, link(means), float(link(level)), extras) for means in near_data)
    starts = [guess for guess in guesses if guess is not None]
    if not starts:
        raise FitError(f"no coefficients keep its means in range under the {family.link} link; try another link")
    return starts


def _best(
    problem: Problem, family: SingleFamily, found: list[Solution], losses: list[float], ends: list[Solution]
) -> Maximum:
    if len(found) == 1:
        return Maximum(found[0], True, ends)
    finished = np.array([solution.status is not Status.UNFINISHED for solution in found])
    # An unfinished climb wins only if it is truly higher, and not by rounding.
    ranks = np.nan_to_num(losses, nan=np.inf) + 1e-9 * np.abs(losses) * ~finished
    best = found[int(np.nanargmin(np.append(ranks, np.inf)))]
    unit = problem.unit(problem.eta(best.coefficients))
    agree = [
        np.linalg.norm(other.coefficients - best.coefficients) <= _SAME * unit
        and turns.are_close(problem, family, other.extras, best.extras, _SAME)
        for other in found
    ]
    return Maximum(best, all(agree), ends)


def can_start_folds(problem: Problem, family: SingleFamily, maximum: Maximum) -> bool:
    solution = maximum.solution
    if solution.status is not Status.CONVERGED or not maximum.is_alone or not len(solution.coefficients):
        return False
    if family.is_concave:
        return True
    x, eta = problem.x, problem.eta(solution.coefficients)
    information = problem.weights * family.information(eta, solution.extras)
    if family.kind.is_binary:
        has_outlier = (x**2).sum(axis=1).max() > 2 * x.shape[1] + _OUTLYING**2
        return not has_outlier and bool(x.shape[1] < _MOST_VARIANCE * information.sum() * len(eta))
    expected = gram(x, information)
    upward = gram(x, problem.weights * np.maximum(-family.curvature(problem.y, eta, solution.extras), 0))
    return newton.is_positive(_MOST_UPWARD * expected - upward)


def in_folds(
    problem: Problem, family: SingleFamily, maximum: Maximum, membership: Membership, folds: slice
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each fold's coefficients and extras, and whether they are surely those of its own fit."""
    whole = maximum.solution
    if family.extra_names:
        coefficients, extras, sound = turns.climb_in_folds(problem, family, whole, maximum.ends, membership, folds)
    else:
        inverses, stable = newton.fold_inverses(problem, whole, membership, folds)
        start, extras = np.tile(whole.coefficients, (len(stable), 1)), np.empty((len(stable), 0))
        coefficients, sound = newton.refine(problem, start, extras, inverses, membership.training(folds), stable)
    if family.side or not family.is_concave:
        # A change of 1 takes a held-out mean out of its range, which the refit reports.
        sound &= _largest_change(problem, family, whole.coefficients, coefficients) < (1 if family.is_concave else _FAR)
    return coefficients, extras, sound


def _largest_change(problem: Problem, family: SingleFamily, start: np.ndarray, coefficients: np.ndarray) -> np.ndarray:
    """For each fold, in any row's linear predictor: as a share of it, unless the link is like a logarithm."""
    largest = np.zeros(len(coefficients))
    for rows in chunks(len(problem.y), len(coefficients), least=256):
        x = problem.x[rows]
        eta = (x @ start + problem.offset[rows])[:, None]
        if family.has_units or family.side:
            x = x / eta
        elif family.kind.is_binary:
            x = x / np.hypot(4, eta)
        largest = np.maximum(largest, np.abs((coefficients - start) @ x.T).max(axis=1))
    return largest
