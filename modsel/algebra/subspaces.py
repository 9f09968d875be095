"""Maximum likelihood for many subsets of a model's columns at once.

In the whole model's orthonormal coordinates, a subset is a subspace, with a basis B. Where the deviance about a point p
is a quadratic with the Hessian H, its least in the subspace is at B (B'HB)^-1 B'H p. That is each subset's start, and
B (B'HB)^-1 B' steers it, so all subsets take their steps in the same coordinates, on the same rows.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from modsel.algebra.chunks import CACHE, chunks
from modsel.algebra.newton import Problem, by_fold, curvatures
from modsel.algebra.quasi_newton import Minima, Objective, descend, positive_inverses, verified

_LEAST_GAIN = 1e-6  # in the deviance; the step that promises this leaves far less
_SLOW = 0.01


def bases_of(vectors: np.ndarray, used: np.ndarray) -> np.ndarray:
    """For columns that are independent, and masks of them: an orthonormal basis each, with zeros to fill it out."""
    order = np.argsort(~used, axis=1, kind="stable")
    bases = np.linalg.qr((vectors / np.linalg.norm(vectors, axis=0)).T[order].swapaxes(1, 2))[0]
    return bases * np.take_along_axis(used, order, axis=1)[:, None]


def _within(bases: np.ndarray, hessians: np.ndarray) -> np.ndarray:
    """B'HB, with ones on the diagonal where B is filled out."""
    return bases.swapaxes(1, 2) @ hessians @ bases + np.eye(bases.shape[2]) * ~bases.any(axis=1, keepdims=True)


def _inverses(bases: np.ndarray, hessians: np.ndarray) -> np.ndarray:
    return bases @ np.linalg.solve(_within(bases, hessians) + 1e-300 * np.eye(bases.shape[2]), bases.swapaxes(1, 2))


@dataclass(frozen=True, eq=False)
class Fits:
    """Of a concave GLM. Arrays have the subsets on their first axis."""

    coefficients: np.ndarray
    extras: np.ndarray
    converged: np.ndarray


def nearest(bases: np.ndarray, points: np.ndarray, hessians: np.ndarray) -> np.ndarray:
    return (_inverses(bases, hessians) @ (hessians @ points[..., None]))[..., 0]


def maximised(
    problem: Problem, bases: np.ndarray, start: np.ndarray, extras: np.ndarray, hessians: np.ndarray, size: float
) -> Fits:
    """With the `extras` held still. A unit of the problem's deviance is `size` units of the likelihood's."""
    coefficients, inverses, weighted = start.copy(), _inverses(bases, hessians), problem.x * problem.weights[:, None]
    steps, gains = np.zeros_like(start), np.full(len(start), np.inf)
    active, converged = np.arange(len(start)), np.zeros(len(start), bool)
    for _ in range(40):
        slopes = np.empty((len(active), start.shape[1]))
        for some in chunks(len(active), len(problem.y), CACHE // 2):
            own = active[some]
            slopes[some] = (
                problem.likelihood.score(problem.y, problem.eta(coefficients[own]), by_fold(extras[own])) @ weighted
            )
        step = (inverses[active] @ slopes[..., None])[..., 0]
        gain = size * (step * slopes).sum(axis=1)
        overshot = ~(gain <= gains[active])
        if (is_slow := ~overshot & (gain > _LEAST_GAIN) & ((gain > _SLOW * gains[active]) | (gain > 20))).any():
            own = active[is_slow]
            inverses[own] = _inverses(bases[own], np.nan_to_num(curvatures(problem, coefficients[own], extras[own])))
            step[is_slow] = (inverses[own] @ slopes[is_slow, :, None])[..., 0]
            gain[is_slow] = size * (step * slopes)[is_slow].sum(axis=1)
        back, ahead = active[overshot], active[~overshot]
        steps[back] /= 2
        coefficients[back] -= steps[back]
        coefficients[ahead] += step[~overshot]
        steps[ahead], gains[ahead] = step[~overshot], gain[~overshot]
        converged[ahead] = np.abs(gain[~overshot]) < _LEAST_GAIN
        if not len(active := active[~converged[active] & np.isfinite(gains[active])]):
            break
    return Fits(coefficients, extras, converged)


def minimised(
    objective: Objective,
    bases: np.ndarray,
    point: np.ndarray,
    hessian: np.ndarray,
    are_doubtful: Callable[[np.ndarray], np.ndarray] | None = None,
) -> Minima:
    """For any deviance, from the whole model's minimum. Doubtful ends are checked for saddles."""

    def within(points: np.ndarray, slots: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        values, gradients = objective((bases[slots] @ points[..., None])[..., 0], slots)
        return values, (gradients[:, None] @ bases[slots])[:, 0]

    slots, inverses = np.arange(len(bases)), positive_inverses(_within(bases, hessian))
    start = (inverses @ ((hessian @ point) @ bases)[..., None])[..., 0]
    found = descend(within, slots, start, inverses, least_gain=1e-7)
    if are_doubtful is not None:
        doubtful = np.flatnonzero(are_doubtful((bases @ found.points[..., None])[..., 0]))
        found.put(doubtful, verified(within, doubtful, found.take(doubtful)))
    found.points[:] = (bases @ found.points[..., None])[..., 0]
    return found
