"""Minimise many smooth functions of a few parameters at once, by BFGS.

Each function has a slot, by which the objective knows it. Every round evaluates one trial point for each slot that is
still open. Objectives are deviances, so the gain g'H^-1 g that a step promises is in squared standard errors, and one
tolerance serves all data.

A variance enters as a square, so zero is always a stationary point, and descent can stop there wrongly. `verified`
therefore takes the Hessian by differences, steps off any saddle, and descends again.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

# From points shaped (fits, parameters) and their slots, to values and gradients. A value is not finite out of range.
Objective = Callable[[np.ndarray, np.ndarray], tuple[np.ndarray, np.ndarray]]
# From points, their slots and their gradients, to fresh inverse Hessians.
Steer = Callable[[np.ndarray, np.ndarray, np.ndarray], np.ndarray]

ONLY = np.array([0])  # the slot of a lone function, such as the one on all rows

_SLOW = 0.02  # a gain this large, against the one before, calls for those
_LEAST_GAIN = 1e-9
_LEAST_SLOW_GAIN = 1e-7  # on the way to a limit, where gains shrink only by a constant factor
_FLAT = 1e-5  # a gain this small is enough where rounding hides any further fall
_MOST_ROUNDS = 300


@dataclass(frozen=True, eq=False)
class Minima:
    """Each array has the fits on its first axis."""

    points: np.ndarray
    values: np.ndarray
    converged: np.ndarray
    inverses: np.ndarray  # of the Hessians, roughly
    falls: np.ndarray  # from the start

    def take(self, fits: np.ndarray) -> Minima:
        return Minima(*(values[fits] for values in vars(self).values()))

    def put(self, fits: np.ndarray, others: Minima) -> None:
        for own, values in zip(vars(self).values(), vars(others).values(), strict=True):
            own[fits] = values


def descend(
    objective: Objective,
    slots: np.ndarray,
    start: np.ndarray,
    inverses: np.ndarray | None,
    steer: Steer | None = None,
    least_gain: float = _LEAST_GAIN,
) -> Minima:
    """Without `inverses`, the first come from `steer`."""
    points, last_gains = start.copy(), np.full(len(start), -np.inf if inverses is None else np.inf)
    inverses = np.zeros((*start.shape, start.shape[1])) if inverses is None else inverses.copy()
    values, gradients = objective(points, slots)
    first, lengths, converged = values.copy(), np.ones(len(points)), np.zeros(len(points), bool)
    active = np.flatnonzero(np.isfinite(values + gradients.sum(axis=1)))
    for number in range(_MOST_ROUNDS):
        steps, gains = _steps(inverses[active], gradients[active])
        is_slow = _are_slow(gains, last_gains[active]) & (steer is not None)
        if steer is not None and len(slow := active[is_slow]):
            inverses[slow] = steer(points[slow], slots[slow], gradients[slow])
            steps, gains = _steps(inverses[active], gradients[active])
        last_gains[active] = gains
        is_done, is_stuck = np.abs(gains) < np.where(is_slow, _LEAST_SLOW_GAIN, least_gain), lengths[active] < 1e-6
        points[active[is_done]] += steps[is_done]
        converged[active] = is_done | ((is_stuck | (number == _MOST_ROUNDS - 1)) & (gains < _FLAT))
        is_open = ~(is_done | is_stuck) & (gains > 0)
        active, steps = active[is_open], steps[is_open]
        if not len(active):
            break

        reach = (1 + np.abs(points[active]).max(axis=1)) / np.abs(steps).max(axis=1)
        steps *= (lengths[active] * np.minimum(reach, 1))[:, None]
        trials, slopes = objective(points[active] + steps, slots[active])
        promised = (steps * gradients[active]).sum(axis=1)
        rounding = 1e-8 + 1e-11 * np.abs(values[active])
        is_better = (trials <= values[active] + 1e-4 * promised + rounding) & np.isfinite(slopes).all(axis=1)

        parabola = promised / (2 * (promised + values[active] - trials))  # where its minimum is, as a share of the step
        lengths[active] = np.where(is_better, 1, lengths[active] * np.nan_to_num(parabola).clip(0.1, 0.5))
        moved = active[is_better]
        last_gains[active[~is_better]] = np.inf  # its point is the same, so its Hessian would be
        inverses[moved] = _updated(inverses[moved], steps[is_better], slopes[is_better] - gradients[moved])
        points[moved] += steps[is_better]
        values[moved], gradients[moved] = trials[is_better], slopes[is_better]
    return Minima(points, np.where(np.isfinite(values), values, np.inf), converged, inverses, first - values)


def _steps(inverses: np.ndarray, gradients: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """With the gains that they promise."""
    steps = -(inverses @ gradients[..., None])[..., 0]
    return steps, -(steps * gradients).sum(axis=1)


def _are_slow(gains: np.ndarray, last_gains: np.ndarray) -> np.ndarray:
    """Far from a minimum, the Hessian changes whatever the gains."""
    return (gains > _SLOW * last_gains) | ((gains > 10) & (last_gains < np.inf))


def _updated(inverses: np.ndarray, steps: np.ndarray, changes: np.ndarray) -> np.ndarray:
    """Where the function did not curve upwards along the step, the next step is just longer."""
    curve = (steps * changes).sum(axis=1)[:, None, None]
    step, mapped = steps[:, :, None], inverses @ changes[:, :, None]
    cross = step * mapped.swapaxes(1, 2)
    along = (1 + changes[:, None] @ mapped / curve) * step * step.swapaxes(1, 2)
    return np.where(curve > 0, inverses + (along - cross - cross.swapaxes(1, 2)) / curve, 3 * inverses)


def hessians(objective: Objective, slots: np.ndarray, points: np.ndarray, is_central: bool = False) -> np.ndarray:
    """By differences of the gradient."""
    count, size = points.shape
    nudges = 1e-4 * (0.1 + np.abs(points))[:, :, None] * np.eye(size)  # (fits, nudged parameter, parameters)
    moves = np.concatenate([nudges, -nudges if is_central else np.zeros((count, 1, size))], axis=1)
    gradients = objective((points[:, None] + moves).reshape(-1, size), slots.repeat(moves.shape[1]))[1]
    ahead, behind = np.split(gradients.reshape(count, -1, size), [size], axis=1)
    found = np.nan_to_num(
        (ahead - behind) / nudges.sum(axis=2, keepdims=True) / (2 if is_central else 1), posinf=0, neginf=0
    )
    return (found + found.swapaxes(1, 2)) / 2


def positive_inverses(matrices: np.ndarray, least: float = 1e-4) -> np.ndarray:
    """With every eigenvalue made positive, so that each step goes downhill."""
    sizes, directions = np.linalg.eigh(matrices)
    return (directions / np.maximum(np.abs(sizes), least)[:, None]) @ directions.swapaxes(1, 2)


def verified(objective: Objective, slots: np.ndarray, minima: Minima) -> Minima:
    minima, doubtful = minima.take(np.arange(len(slots))), np.flatnonzero(np.isfinite(minima.values))
    for _ in range(5):
        if not len(doubtful):
            break
        found = hessians(objective, slots[doubtful], minima.points[doubtful])
        sizes, directions = np.linalg.eigh(found)
        is_saddle = sizes[:, 0] < -1e-3 - 1e-7 * sizes[:, -1]
        start = minima.points[doubtful] + np.where(is_saddle[:, None], 0.03 * directions[:, :, 0], 0)
        again = descend(objective, slots[doubtful], start, positive_inverses(found))
        fall = minima.values[doubtful] - again.values
        minima.values[doubtful[np.isinf(again.values) & ~minima.converged[doubtful]]] = np.inf  # it was given up
        is_kept = fall > -1e-6
        again.falls[:] = minima.falls[doubtful] + fall
        minima.put(doubtful[is_kept], again.take(is_kept))
        doubtful = doubtful[fall > 1e-4]
    return minima


def lowest(objective: Objective, problems: np.ndarray, count: int, starts: np.ndarray) -> tuple[Minima, np.ndarray]:
    """For some of `count` problems: the lowest minimum from several starts, and whether every start led to it.

    The slot of a problem's start s is s * count + problem.
    """
    slots = (count * np.arange(len(starts))[:, None] + problems).ravel()
    points = starts.repeat(len(problems), axis=0)
    found = descend(objective, slots, points, positive_inverses(hessians(objective, slots, points)))
    values = found.values.reshape(len(starts), -1)
    # Starts that ended together need verifying only once.
    is_repeat = np.triu(np.abs(values[:, None] - values).transpose(2, 0, 1) < 1e-6, 1).any(axis=1).T
    distinct = np.flatnonzero(~is_repeat.ravel())
    found.put(distinct, verified(objective, slots[distinct], found.take(distinct)))
    values = np.where(is_repeat, np.inf, found.values.reshape(len(starts), -1))
    best = (values + 1e-6 * ~found.converged.reshape(values.shape)).argmin(axis=0)
    is_alone = (is_repeat | (values < values.min(axis=0) + 1e-4)).all(axis=0)
    return found.take(best * len(problems) + np.arange(len(problems))), is_alone
