"""Maximum likelihood in a family with further parameters, its extras: by turns between them and the coefficients.

That takes only a few rounds where the two are orthogonal, as a mean and a shape usually are. The likelihood need not
be concave in the extras, so a family may name several places to climb from. A fold that starts at the fit to all rows
is kept only if each of its own climbs would end there too.

Unless a family has a better way, extras are found by Newton's method on finite differences. They must then be free to
take any value, as a logarithm is.
"""

from collections.abc import Callable
from dataclasses import replace
from itertools import combinations_with_replacement
from typing import Protocol

import numpy as np

from modsel.algebra.membership import Membership
from modsel.algebra.newton import Problem, Solution, Status, by_fold, fold_inverses, maximise, refine

_ROUNDS = 50
_ROUGH = 1e-3  # the tolerance of a fit that only shows which maximum a climb is bound for
_NUDGE = 1e-4
_FURTHEST = 15  # an extra that runs off to infinity stops here


class WithExtras(Protocol):
    def best_extras(
        self, problem: Problem, coefficients: np.ndarray, weights: np.ndarray, start: np.ndarray, tolerance: float
    ) -> np.ndarray:
        """For each fit, the maximum that is uphill from its `start`. All arrays have the fits on their first axis."""

    def extras_unit(self, extras: np.ndarray, size: float) -> np.ndarray:
        """About how much each extra must change to double the variance of a response of this size."""


def climb(problem: Problem, family: WithExtras, solution: Solution) -> Solution:
    """From a fit with fixed extras to the nearest maximum in both those and the coefficients."""
    for _ in range(_ROUNDS):
        if solution.status is Status.UNFINISHED:
            return solution
        before = solution.extras[None]
        extras = family.best_extras(problem, solution.coefficients[None], problem.weights[None], before, 1e-6)
        if _are_settled(problem, family, extras, before)[0]:
            return solution
        separated = solution.status is Status.SEPARATED
        # Each fit takes a separated coefficient further out, so it first comes back to where it can be solved for.
        start = _within_reach(problem, solution.coefficients) if separated else solution.coefficients
        solution = maximise(problem, start, extras[0])
    return replace(solution, status=Status.UNFINISHED)


def _within_reach(problem: Problem, coefficients: np.ndarray) -> np.ndarray:
    """Coefficients that give nearly the same means, but none that are vanishingly small."""
    eta = problem.eta(coefficients)
    return problem.projected(problem.weights * (np.maximum(eta, eta[problem.y > 0].min() - 5) - problem.offset))


def climb_in_folds(
    problem: Problem, family: WithExtras, whole: Solution, ends: list[Solution], membership: Membership, folds: slice
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each fold's coefficients and extras, and whether all of its own climbs would end there.

    `whole` is the fit to all rows, and `ends` are those with the extras fixed where each climb starts.
    """
    training = membership.training(folds)
    count = len(training)
    inverses, stable = fold_inverses(problem, whole, membership, folds)
    start, extras = np.tile(whole.coefficients, (count, 1)), np.tile(whole.extras, (count, 1))
    coefficients, sound = _take_turns(problem, family, start, extras, inverses, training, stable)
    for end in ends:
        own_inverses, stable = fold_inverses(problem, end, membership, folds)
        start, reached = np.tile(end.coefficients, (count, 1)), np.tile(end.extras, (count, 1))
        start, sound = refine(problem, start, reached, own_inverses, training, sound & stable, _ROUGH)
        weights = training[sound] * problem.weights
        reached[sound] = family.best_extras(problem, start[sound], weights, reached[sound], 0.1)
        if (astray := sound & ~are_close(problem, family, reached, extras, 0.25)).any():
            arrived = _take_turns(problem, family, start, reached, inverses, training, astray)[1]
            sound &= ~astray | (arrived & are_close(problem, family, reached, extras, 0.25))
    return coefficients, extras, sound


def are_close(problem: Problem, family: WithExtras, extras: np.ndarray, other: np.ndarray, share: float) -> np.ndarray:
    """Whether two sets of extras give every row the same variance, to within about this share."""
    return (np.abs(extras - other) <= share * family.extras_unit(other, problem.y.max())).all(axis=-1)


def _are_settled(problem: Problem, family: WithExtras, extras: np.ndarray, before: np.ndarray) -> np.ndarray:
    return (np.abs(extras - before) <= 1e-9 * family.extras_unit(extras, problem.weights @ problem.y)).all(axis=-1)


def _take_turns(
    problem: Problem,
    family: WithExtras,
    start: np.ndarray,
    extras: np.ndarray,
    inverses: np.ndarray,
    training: np.ndarray,
    live: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """As `refine`, with each fold's `extras` replaced by its own."""
    coefficients, converged = start, np.zeros(len(start), bool)
    for _ in range(_ROUNDS):
        coefficients, live = refine(problem, coefficients, extras, inverses, training, live)
        active = np.flatnonzero(live)
        if not len(active):
            break
        before, weights = extras[active], training[active] * problem.weights
        extras[active] = family.best_extras(problem, coefficients[active], weights, before, 1e-6)
        converged[active] = _are_settled(problem, family, extras[active], before)
        live = live & ~converged
    return coefficients, converged


def extras_by_differences(
    problem: Problem, coefficients: np.ndarray, weights: np.ndarray, start: np.ndarray, tolerance: float
) -> np.ndarray:
    """`best_extras` for any family whose deviance is minus twice its log density."""
    eta, extras = problem.eta(coefficients), start.copy()
    if not len(extras):
        return extras

    def deviances(values: np.ndarray) -> np.ndarray:
        return np.einsum("fr,fr->f", weights, problem.likelihood.deviance(problem.y, eta, by_fold(values)))

    for _ in range(100):
        gradients, hessians = _differences(deviances, extras)
        sizes, directions = np.linalg.eigh(np.nan_to_num(hessians))
        # Downhill even where the deviance is not convex, and never far.
        along = np.einsum("fe,fed->fd", gradients, directions) / np.maximum(np.abs(sizes), 1e-12)
        steps = -np.einsum("fd,fed->fe", along, directions)
        steps /= np.maximum(np.abs(steps).max(axis=1, keepdims=True), 1)
        before, extras = extras, np.clip(extras + steps, -_FURTHEST, _FURTHEST)
        if not (np.abs(extras - before) > tolerance).any():
            break
    return extras


def _differences(function: Callable[[np.ndarray], np.ndarray], at: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Central first and second differences, at points shaped (fits, extras)."""
    nudges = _NUDGE * np.eye(at.shape[1])
    gradients = np.column_stack([function(at + nudge) - function(at - nudge) for nudge in nudges]) / (2 * _NUDGE)
    hessians = np.empty((*at.shape, at.shape[1]))
    for i, j in combinations_with_replacement(range(at.shape[1]), 2):
        along, across = nudges[i] + nudges[j], nudges[i] - nudges[j]
        bend = function(at + along) + function(at - along) - function(at + across) - function(at - across)
        hessians[:, i, j] = hessians[:, j, i] = bend / (2 * _NUDGE) ** 2
    return gradients, hessians
