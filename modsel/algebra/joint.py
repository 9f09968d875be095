"""Maximum likelihood with several linear predictors, for many sets of training rows at once.

Each part has eta = X b + offset, for an X that is orthonormal under weights that sum to 1. A point joins the parts' b.
With s a row's scores in the parts, and C minus their derivatives, the deviance has the gradient -2 X_p'W s_p in part p,
and the Hessian 2 X_p'W C_pq X_q. Most families leave C to differences of s.

The descent is `quasi_newton.descend`, steered by that Hessian wherever it is slow. The likelihood need not be concave,
so eigenvalues are made positive. It can also be flat far from its maximum, so no step moves a linear predictor far.

Some maxima are limits, as when an inflation vanishes. The deviance then levels off while eta keeps falling, and the
descent stops once there is nothing left to gain. Such an eta is known by its standard error, which is then in the
hundreds or more.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any, Protocol

import numpy as np

from modsel.algebra.chunks import BATCH, CACHE, chunks
from modsel.algebra.grams import gram, weighted
from modsel.algebra.membership import Membership
from modsel.algebra.quasi_newton import Minima, descend

_NUDGE = 1e-4
_FLATTEST = 1e-12  # curvature
_LONGEST = 2.0  # step along any one direction, from near zero
_DAMPING = 1e-4
_LEAP = 3.0


class JointLikelihood(Protocol):
    @property
    def is_concave(self) -> bool:
        """In the parts that have the first one's columns."""

    def terms(self, y: np.ndarray, eta: np.ndarray, precision: Any, extras: Any) -> Iterator[np.ndarray]:
        """The score in eta, the log density, and the score in each of the extras."""

    def nudge(self, eta: np.ndarray, unit: float) -> Any: ...

    def curvatures(self, etas: Sequence[np.ndarray]) -> Iterator[tuple[int, int, np.ndarray]] | None:
        """Where it has a formula for them."""


def nearest(x: np.ndarray, weights: np.ndarray, target: Any) -> np.ndarray:
    """Least squares for each row of `weights`. A direction that they leave out stays at zero."""
    products = np.array([gram(x, own) for own in weights])
    ridge = 1e-12 * weights.sum(axis=1)[:, None, None] * np.eye(x.shape[1])
    return np.linalg.solve(products + ridge, (weighted(target, weights) @ x)[..., None])[..., 0]


@dataclass(frozen=True, eq=False)
class JointProblem:
    xs: Sequence[np.ndarray]  # by part, shaped (rows, coordinates)
    offsets: Sequence[np.ndarray | None]
    y: np.ndarray
    precision: Any
    copies: np.ndarray
    likelihood: JointLikelihood
    unit: float = 1.0  # of the first part's coordinates, which is about the size of the noise in its eta

    @cached_property
    def places(self) -> list[slice]:
        """Of each part's coordinates, in a point."""
        return [slice(*ends) for ends in pairwise(np.cumsum([0, *(x.shape[1] for x in self.xs)]).tolist())]

    @property
    def size(self) -> int:
        return self.places[-1].stop

    @cached_property
    def units(self) -> list[float]:
        return [self.unit, *[1.0] * (len(self.xs) - 1)]

    @cached_property
    def _are_constant(self) -> list[bool]:
        """The families take such a part as one number for each fit, which is far less work."""
        pairs = zip(self.xs[1:], self.offsets[1:], strict=True)
        return [
            False,
            *(x is not self.xs[0] and x.shape[1] == 1 and not np.ptp(x) and offset is None for x, offset in pairs),
        ]

    def moves(self, steps: np.ndarray, rows: Any = slice(None)) -> list[np.ndarray]:
        """Of each part's eta, shaped (fits, rows) or, for a constant, (fits, 1)."""
        parts = zip(self.xs, self.places, self.units, self._are_constant, strict=True)
        return [
            (unit * steps[:, place]) @ (x[:1] if is_constant else x[rows]).T for x, place, unit, is_constant in parts
        ]

    def etas(self, points: np.ndarray, rows: Any = slice(None)) -> list[np.ndarray]:
        pairs = zip(self.moves(points, rows), self.offsets, strict=True)
        return [move if offset is None else move + offset[rows] for move, offset in pairs]

    def extras(self, coordinates: np.ndarray) -> list[np.ndarray]:
        """The `etas` of all parts but the first, from their coordinates alone."""
        return self.etas(np.hstack([np.zeros((len(coordinates), self.places[0].stop)), coordinates]))[1:]

    def terms(self, etas: Sequence[np.ndarray], rows: Any = slice(None)) -> tuple[np.ndarray, list[np.ndarray]]:
        """The log density and each part's score, for one copy of each row."""
        precision = self.precision[rows] if np.ndim(self.precision) else self.precision
        first, log_density, *others = self.likelihood.terms(self.y[rows], etas[0], precision, etas[1:])
        return log_density, [first if self.unit == 1 else first * self.unit, *others]

    def curvatures(self, points: np.ndarray, rows: Any, is_exact: bool) -> Iterator[tuple[int, int, np.ndarray]]:
        """C_pq, for each p up to q. Unless `is_exact` it has five digits, which is enough to steer by."""
        etas = self.etas(points, rows)
        if (known := self.likelihood.curvatures(etas)) is not None:
            yield from known
            return
        at_point = None if is_exact else self.terms(etas, rows)[1]
        for p, eta in enumerate(etas):
            nudge = _NUDGE if p else self.likelihood.nudge(eta, self.unit)
            nudge = nudge if is_exact else (eta + nudge / 10) - eta
            above = self.terms([*etas[:p], eta + nudge, *etas[p + 1 :]], rows)[1]
            below = at_point or self.terms([*etas[:p], eta - nudge, *etas[p + 1 :]], rows)[1]
            scale = self.units[p] / (2 * nudge if is_exact else nudge)
            yield from ((p, q, (below[q] - above[q]) * scale) for q in range(p, len(etas)))

    def scores(self, point: np.ndarray, rows: Any = slice(None)) -> np.ndarray:
        """The gradient of each row's log density, shaped (rows, coordinates)."""
        scores = self.terms(self.etas(point[None], rows), rows)[1]
        return np.hstack([x[rows] * own.T for x, own in zip(self.xs, scores, strict=True)])

    def fold_hessians(self, point: np.ndarray, membership: Membership, folds: slice, is_exact: bool) -> np.ndarray:
        """Over each fold's training rows."""
        hessians = np.empty((folds.stop - folds.start, self.size, self.size))
        for p, q, curvature in self.curvatures(point[None], slice(None), is_exact):
            weights, one, other = 2 * self.copies * curvature[0], self.xs[p], self.xs[q]
            x = np.ascontiguousarray(one) if one is other else np.hstack([one, other])
            grams = membership.grams(x, weights, gram(x, weights), folds)
            block = grams[:, : one.shape[1], x.shape[1] - other.shape[1] :]
            hessians[:, self.places[p], self.places[q]] = block
            hessians[:, self.places[q], self.places[p]] = block.swapaxes(1, 2)
        return hessians

    def limits(self, point: np.ndarray, root: np.ndarray) -> list[np.ndarray]:
        """By part, for each row: -1 or 1 if its eta has no end that way, and else 0. `root` is of the covariance."""
        found = []
        for x, place, eta, unit in zip(self.xs, self.places, self.etas(point[None]), self.units, strict=True):
            errors = np.sqrt(np.einsum("rc,rc->r", x @ (root[place] @ root[place].T), x).clip(0))
            found.append((np.sign(eta[0]) * (errors > 100 + 10 * np.abs(eta[0]) / unit)).astype(np.int8))
        return found


def covariance_roots(hessians: np.ndarray) -> np.ndarray:
    """R, such that R R' is the covariance. The Hessians are of the deviance."""
    sizes, directions = np.linalg.eigh(np.nan_to_num(hessians))
    return directions * np.sqrt(2 / np.maximum(np.abs(sizes), _FLATTEST))[..., None, :]


class JointDeviance:
    """A slot is one descent, on the training rows that are its number modulo their count."""

    def __init__(self, problem: JointProblem, training: np.ndarray | None = None) -> None:
        self.problem = problem
        self.training = np.ones((1, len(problem.y)), bool) if training is None else training
        self._weights = self.training * problem.copies

    def weights(self, slots: np.ndarray, rows: slice = slice(None)) -> np.ndarray:
        return self._weights[slots % len(self._weights), rows]

    def _chunks(self, count: int, width: int = 1) -> Iterator[tuple[slice, slice]]:
        """Some fits and some rows."""
        n, budget = len(self.problem.y), min(CACHE // 4, BATCH // max(width, len(self.problem.xs)))
        return ((fits, rows) for rows in chunks(n, 1, budget) for fits in chunks(count, min(n, budget), budget))

    def __call__(self, points: np.ndarray, slots: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        problem, values, gradients = self.problem, np.zeros(len(points)), np.zeros(points.shape)
        ones = np.ones((len(problem.y), 1))
        is_shared, known = len(points) > 1 and bool((points == points[0]).all()), None  # as where folds start
        for fits, rows in self._chunks(len(points)):
            if not (is_shared and known and fits.start):
                known = problem.terms(problem.etas(points[:1] if is_shared else points[fits], rows), rows)
            (log_density, scores), weights = known, self.weights(slots[fits], rows)
            values[fits] += _summed(log_density, weights, ones[rows])[:, 0]
            for x, place, score in zip(problem.xs, problem.places, scores, strict=True):
                gradients[fits, place] += _summed(score, weights, x[rows])
        return -2 * values, -2 * gradients

    def hessians(self, points: np.ndarray, slots: np.ndarray, is_exact: bool = False) -> np.ndarray:
        problem = self.problem
        hessians = np.zeros((len(points), problem.size, problem.size))
        for fits, rows in self._chunks(len(points), max(x.shape[1] for x in problem.xs)):
            weights = 2 * self.weights(slots[fits], rows)
            for p, q, curvature in problem.curvatures(points[fits], rows, is_exact):
                block = (problem.xs[p][rows].T * weighted(curvature, weights)[:, None]) @ problem.xs[q][rows]
                hessians[fits, problem.places[p], problem.places[q]] += block
                if p != q:
                    hessians[fits, problem.places[q], problem.places[p]] += block.swapaxes(1, 2)
        return hessians

    def steer(self, points: np.ndarray, slots: np.ndarray, gradients: np.ndarray) -> np.ndarray:
        """Inverse Hessians, made to give steps that are downhill and safe."""
        steepness = np.linalg.norm(gradients, axis=1, keepdims=True)
        hessians = self.hessians(points, slots, is_exact=bool(steepness.min() < 0.1))  # a ridge needs every digit
        sizes, directions = np.linalg.eigh(np.nan_to_num(hessians, posinf=0, neginf=0))
        along = np.einsum("fc,fcd->fd", gradients, directions)
        longest = _LONGEST + np.abs(np.einsum("fc,fcd->fd", points, directions)) / 2
        # Levenberg's damping keeps rounding from driving it along a direction that is wholly flat.
        sizes = np.maximum(np.abs(sizes) + _DAMPING * steepness, np.maximum(np.abs(along) / longest, _FLATTEST))
        # On the way to a limit, each of Newton's steps gains only 1 / e of the last, so several are taken as one.
        is_levelling = (along**2 / sizes).sum(axis=1, keepdims=True) < 0.02
        sizes[is_levelling & (sizes < 0.05) & (np.abs(along) > 0.02 * sizes)] /= _LEAP
        steps = np.einsum("fd,fcd->fc", along / sizes, directions)
        return (directions / (sizes * self._excess(points, slots, steps)[:, None])[:, None]) @ directions.swapaxes(1, 2)

    def _excess(self, points: np.ndarray, slots: np.ndarray, steps: np.ndarray) -> np.ndarray:
        """How many times too long each step is, or 1."""
        problem, excess = self.problem, np.ones(len(points))
        is_free = [problem.likelihood.is_concave and x is problem.xs[0] for x in problem.xs]  # no plateau can trap it
        if all(is_free):
            return excess
        for fits, rows in self._chunks(len(points)):
            is_training = self.training[slots[fits] % len(self.training), rows]
            moves, etas = problem.moves(steps[fits], rows), problem.moves(points[fits], rows)
            for part in np.flatnonzero(np.logical_not(is_free)):
                shares = is_training * np.abs(moves[part]) / (3 * problem.units[part] + np.abs(etas[part]) / 2)
                excess[fits] = np.maximum(excess[fits], shares.max(axis=1))
        return excess

    def lowest(self, problems: np.ndarray, starts: np.ndarray) -> tuple[Minima, np.ndarray]:
        """Each one's lowest minimum, and whether all led to it. `starts` is shaped (starts, problems, coordinates)."""
        slots = np.tile(problems, len(starts))
        found = descend(self, slots, starts.reshape(len(slots), -1), None, self.steer)
        values = found.values.reshape(len(starts), -1)
        # Of those that end together, the first is taken.
        ranks = values + 1e-3 * ~found.converged.reshape(values.shape) + 1e-6 * np.arange(len(starts))[:, None]
        is_alone = (values < values.min(axis=0) + 1e-4).all(axis=0)
        return found.take(ranks.argmin(axis=0) * len(problems) + np.arange(len(problems))), is_alone


def _summed(values: np.ndarray, weights: np.ndarray, x: np.ndarray) -> np.ndarray:
    """X'W values, for each fit. The values may be one set for all."""
    sums = weights @ (values.T * x) if len(values) < len(weights) else (values * weights) @ x
    return weighted(values, weights) @ x if np.isnan(sums).any() else sums
