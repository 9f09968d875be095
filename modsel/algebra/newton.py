"""Maximum likelihood for generalised linear models: one fit, or every fold's together.

With u the derivative of a row's log-likelihood in its linear predictor, and c minus the second derivative, Newton's
step is H^-1 g, where g = X'Wu and H = X'WCX. X is orthonormal under weights that sum to 1, so a step's length is the
root mean square change in the linear predictor, and the tolerances below hold whatever the data's units.

`maximise` is the plain fit. It halves any step that raises the deviance. Under separation the deviance levels off
while the steps keep their length, which is how separation is recognised.

Under the identity and square root links, a count's likelihood can be highest where some zeros get a mean of exactly
zero. Newton's method stalls against that edge. Giving each zero a small count e adds e log(mu) to the likelihood,
which is an interior-point method's barrier, so the edge is reached by fits with ever smaller e. The binomial's log link
has the same edge at a probability of 1.

`refine` starts each fold at the fit to all rows, with that fit's H less the held-out rows' part. Keeping H fixed
changes the path but not its end, where the fold's own g is zero, and leaves only two matrix products an iteration
for all folds at once. A fold whose gain g'H^-1 g grows takes half its step back; a slow one gets a fresh H; one that
still does not converge is left for the caller to refit.
"""

from dataclasses import dataclass, replace
from enum import Enum
from typing import Any, Protocol

import numpy as np

from modsel.algebra.chunks import CACHE, chunks
from modsel.algebra.grams import gram, grams_under
from modsel.algebra.least_squares import solve_where_stable
from modsel.algebra.membership import Membership
from modsel.threads import in_threads

Extras = Any  # a family's further parameters, along the first axis: each a number, or shaped (folds, 1)

_TOLERANCE = 1e-9
_FLAT = 1e-12
_HALVINGS = [0.5**times for times in range(40)]
_BARRIERS = (1e-1, 1e-3, 1e-5, 1e-7, 1e-9, 1e-11)  # e, as a share of the mean response's distance from the edge
_SLOW = 0.25  # a step this long, against the one before, calls for a fresh H
_SLOW_IF_SMALL, _SMALL = 0.02, 2**20  # in so few products, a fresh H costs less than the steps that it saves


class Likelihood(Protocol):
    @property
    def has_units(self) -> bool:
        """Whether the linear predictor takes its scale from the response."""

    @property
    def can_separate(self) -> bool: ...

    @property
    def edge(self) -> float | None:
        """The end of the means' range, if it has a finite linear predictor and a finite likelihood."""

    def score(self, y: np.ndarray, eta: np.ndarray, extras: Extras) -> np.ndarray: ...

    def information(self, eta: np.ndarray, extras: Extras) -> np.ndarray: ...

    def curvature(self, y: np.ndarray, eta: np.ndarray, extras: Extras) -> np.ndarray: ...

    def deviance(self, y: np.ndarray, eta: np.ndarray, extras: Extras) -> np.ndarray: ...

    def mean(self, eta: np.ndarray) -> np.ndarray: ...


@dataclass(frozen=True)
class Problem:
    x: np.ndarray
    y: np.ndarray
    weights: np.ndarray
    offset: np.ndarray
    likelihood: Likelihood

    def eta(self, coefficients: np.ndarray) -> np.ndarray:
        return self.move(coefficients) + self.offset

    def move(self, step: np.ndarray) -> np.ndarray:
        """X step."""
        return step @ self.x.T

    def projected(self, values: np.ndarray) -> np.ndarray:
        """X'values."""
        return values @ self.x

    def solved(self, curvatures: np.ndarray, right: np.ndarray) -> np.ndarray:
        """(X'CX)^-1 right."""
        return solve_or_shortest(gram(self.x, curvatures), right)

    def is_concave(self, curvatures: np.ndarray) -> bool:
        return is_positive(gram(self.x, curvatures))

    def deviance(self, eta: np.ndarray, extras: Extras) -> float:
        """Not finite where a mean is outside the family's range."""
        return float(self.weights @ self.likelihood.deviance(self.y, eta, extras))

    def unit(self, eta: np.ndarray) -> float:
        return float(np.sqrt(self.weights @ eta**2)) if self.likelihood.has_units else 1.0


class Status(Enum):
    CONVERGED = 0
    SEPARATED = 1
    UNFINISHED = 2
    ON_EDGE = 3


@dataclass(frozen=True)
class Solution:
    coefficients: np.ndarray
    deviance: float  # for each unit of weight
    status: Status
    extras: Extras
    iterations: int


def first_guess(problem: Problem, eta: np.ndarray, level: float, extras: Extras) -> np.ndarray | None:
    """One scoring step from a predictor near the data; or, if that leaves the family's range, a constant."""
    weights = problem.weights
    information = problem.likelihood.information(eta, extras)
    working = information * (eta - problem.offset) + problem.likelihood.score(problem.y, eta, extras)
    guess = problem.solved(weights * information, problem.projected(weights * working))
    is_free = not problem.likelihood.has_units and problem.likelihood.edge is None  # so any predictor is in range
    if is_free and np.isfinite(guess).all():
        return guess
    offsets = problem.offset, problem.offset.min(), problem.offset.max()
    guesses = [guess, *(problem.projected(weights * (level - own)) for own in offsets)]
    return next((guess for guess in guesses if np.isfinite(problem.deviance(problem.eta(guess), extras))), None)


def maximise(problem: Problem, start: np.ndarray, extras: Extras = ()) -> Solution:
    if not len(start):  # an offset alone
        return Solution(start, problem.deviance(problem.offset, extras), Status.CONVERGED, extras, 0)
    solution = _newton(problem, start, extras)
    edge = problem.likelihood.edge
    if edge is None or not (problem.y == edge).any():
        return solution
    if solution.status is Status.CONVERGED and not _is_on_edge(problem, solution):
        return solution
    for share in _BARRIERS:
        y = np.where(problem.y == edge, edge + share * (problem.weights @ problem.y - edge), problem.y)
        solution = _newton(replace(problem, y=y), start, extras)
        start = solution.coefficients
    status = Status.ON_EDGE if _is_on_edge(problem, solution) else solution.status
    return replace(solution, deviance=problem.deviance(problem.eta(start), extras), status=status)


def _is_on_edge(problem: Problem, solution: Solution) -> bool:
    means, edge = problem.likelihood.mean(problem.eta(solution.coefficients)), problem.likelihood.edge
    return bool(np.abs(means[problem.y == edge] - edge).min() < 1e-5 * abs(problem.weights @ problem.y - edge))


def _newton(problem: Problem, coefficients: np.ndarray, extras: Extras) -> Solution:
    eta = problem.eta(coefficients)
    deviance, drift, gain = problem.deviance(eta, extras), np.inf, np.inf
    for iteration in range(1, 201):
        last_gain, last_drift = gain, drift
        step, gain = _newton_step(problem, eta, extras)
        length, move = np.sqrt(step @ step) / problem.unit(eta), problem.move(step)
        floor = _FLAT * (abs(deviance) + 1e-3) if problem.likelihood.can_separate else np.nan
        # On the way to separation each step gains 1 / e of the last, so many can be taken as one.
        leap = min(np.log(gain / floor), 10) if 0.3 < gain / last_gain < 0.45 and 10 * floor < gain < 1e9 * floor else 1
        stretches = [leap, *_HALVINGS] if leap > 1 else _HALVINGS
        for stretch in stretches:
            trial = problem.deviance(eta + stretch * move, extras)
            # Once the gain is lost in rounding, the deviance can no longer judge a step.
            enough = deviance - gain if stretch > 1 else deviance + 1e-14 * abs(deviance)
            if trial <= enough or (np.isfinite(trial) and stretch == 1 and length < 1e-6):
                break
        else:
            status = Status.SEPARATED if gain < floor else Status.UNFINISHED
            return Solution(coefficients, deviance, status, extras, iteration)
        coefficients, eta, deviance = coefficients + stretch * step, eta + stretch * move, trial
        if length < 1000 * _TOLERANCE and stretch == 1:  # Newton's next step would be about the square of this one
            return Solution(coefficients, deviance, Status.CONVERGED, extras, iteration)
        drift = stretch * np.abs(move).max() if gain < floor else np.inf
        if np.isfinite(drift) and drift > max(0.01, last_drift / 2):
            return Solution(coefficients, deviance, Status.SEPARATED, extras, iteration)
    return Solution(coefficients, deviance, Status.UNFINISHED, extras, iteration)


def _newton_step(problem: Problem, eta: np.ndarray, extras: Extras) -> tuple[np.ndarray, float]:
    """The step, and the fall in deviance that it promises. Where the likelihood is not concave, Fisher's step."""
    y, weights, likelihood = problem.y, problem.weights, problem.likelihood
    gradient = problem.projected(weights * likelihood.score(y, eta, extras))
    curvature = likelihood.curvature(y, eta, extras)
    if not curvature.min() >= 0 and not problem.is_concave(weights * curvature):
        curvature = likelihood.information(eta, extras)
    step = problem.solved(weights * curvature, gradient)
    return step, gradient @ step


def solve_or_shortest(hessian: np.ndarray, right: np.ndarray) -> np.ndarray:
    try:
        return np.linalg.solve(hessian, right)
    except np.linalg.LinAlgError:  # separation can take all the weight from a direction
        return np.linalg.pinv(np.nan_to_num(hessian), hermitian=True) @ right


def is_positive(hessian: np.ndarray) -> bool:
    return bool(np.isfinite(hessian).all() and (np.linalg.eigvalsh(hessian) > 0).all())


def fold_inverses(
    problem: Problem, whole: Solution, membership: Membership, folds: slice, pins: Any = 0.0
) -> tuple[np.ndarray, np.ndarray]:
    """H^-1 for each fold at the fit to all rows, and whether the fold keeps every direction that is not pinned."""
    weights = problem.weights * problem.likelihood.curvature(problem.y, problem.eta(whole.coefficients), whole.extras)
    total = gram(problem.x, weights)
    inverse = solve_or_shortest(total + pins, np.eye(len(total)))
    grams = membership.grams(np.ascontiguousarray(problem.x), weights, total, folds)
    return solve_where_stable(inverse @ (grams + pins), inverse.reshape(-1, *total.shape))


def refine(
    problem: Problem,
    start: np.ndarray,
    extras: np.ndarray,
    inverses: np.ndarray,
    training: np.ndarray,
    live: np.ndarray,
    tolerance: float = _TOLERANCE,
    pins: np.ndarray | None = None,
) -> tuple[np.ndarray, np.ndarray]:
    """The coefficients of each `live` fold, and whether they converged.

    Every array has the folds on its first axis, `extras` too. Slow folds' `inverses` are replaced. `pins` are
    added to each H, to hold still the directions that its rows say nothing of.
    """
    coefficients, count = start.copy(), len(start)
    steps, gains, lengths = np.zeros_like(start), np.full(count, np.inf), np.zeros(count)
    refreshed, converged = np.zeros(count, int), np.zeros(count, bool)
    tolerance *= problem.unit(problem.eta(start[0]))
    active = np.flatnonzero(live)
    slowest = _SLOW_IF_SMALL if training.size * start.shape[1] ** 2 < _SMALL else _SLOW
    for _ in range(60):
        if not len(active):
            break
        gradient = _gradients(problem, coefficients[active], extras[active], training, active)
        step = (inverses[active] @ gradient[..., None])[..., 0]
        gain = (gradient * step).sum(axis=1)
        overshot = ~(np.abs(gain) <= gains[active])
        if len(slow := np.flatnonzero(~overshot & (gain > slowest**2 * gains[active]))):
            folds = active[slow]
            hessians = curvatures(problem, coefficients[folds], extras[folds], training[folds])
            inverses[folds] = solve_or_shortest(hessians + (0 if pins is None else pins[folds]), np.eye(step.shape[1]))
            step[slow] = (inverses[folds] @ gradient[slow, :, None])[..., 0]
            gain[slow] = (gradient * step)[slow].sum(axis=1)
            refreshed[folds] += 1
        back, ahead, step = active[overshot], active[~overshot], step[~overshot]
        steps[back] /= 2
        coefficients[back] -= steps[back]
        coefficients[ahead] += step
        length = np.sqrt((step**2).sum(axis=1))
        # Steps shrink geometrically, so what is left is about the next step.
        converged[ahead] = length * np.fmin(1, 3 * length / lengths[ahead]) <= tolerance
        steps[ahead], gains[ahead], lengths[ahead] = step, gain[~overshot], length
        active = active[~converged[active] & (refreshed[active] < 8) & (gains[active] >= 0) & (lengths[active] > 0)]
    return coefficients, converged


def curvatures(
    problem: Problem, coefficients: np.ndarray, extras: np.ndarray, training: np.ndarray | None = None
) -> np.ndarray:
    """Each fit's H, over all rows or its own."""
    found = []
    for some in chunks(len(coefficients), len(problem.y), 8 * CACHE):
        own = problem.likelihood.curvature(problem.y, problem.eta(coefficients[some]), by_fold(extras[some]))
        found.append(
            grams_under(problem.x, (own if training is None else np.where(training[some], own, 0)) * problem.weights)
        )
    return np.concatenate(found)


def by_fold(extras: np.ndarray) -> Extras:
    """From the shape (folds, extras) to what a likelihood takes."""
    return extras.T[..., None]


def _gradients(
    problem: Problem, coefficients: np.ndarray, extras: np.ndarray, training: np.ndarray, active: np.ndarray
) -> np.ndarray:
    has_offset = problem.offset.any()
    is_alike = (coefficients == coefficients[0]).all() and (extras == extras[0]).all()  # then one score serves all

    def of(rows: slice) -> np.ndarray:
        x = problem.x[rows]
        masks = training[:, rows] if len(active) == len(training) else training[active, rows]
        # In time, many folds have none of these rows.
        live = np.flatnonzero(masks.any(axis=1))
        fits = slice(1) if is_alike else live
        eta = coefficients[fits] @ x.T
        if has_offset:
            eta += problem.offset[rows]
        score = problem.likelihood.score(problem.y[rows], eta, by_fold(extras[fits]))
        score = np.multiply(score, masks if len(live) == len(masks) else masks[live], out=None if is_alike else score)
        gradients = np.zeros_like(coefficients)
        gradients[live] = score @ (x * problem.weights[rows, None])
        return gradients

    return sum(in_threads(of, chunks(len(problem.y), len(active), least=256)), np.zeros_like(coefficients))
