"""The deviance of a generalised mixed model, by Laplace's approximation.

Let s, h and h' be each row's weighted score in its linear predictor, its observed curvature, and the derivative of
that. The effects' modes satisfy b = Psi c, where c = Z's, and are found by Newton's method. Then the deviance is

    -2 sum(log density) + b'c + log det(I + Psi Z'HZ).

Only the last term feels a change in the modes. It rises by t = h' z'Vz for each row's linear predictor, and a change ds
in the scores moves those by Z V Z' ds. So with e = Z V Z't, the derivatives are

    in the coefficients:        X'(t - h e - 2 s),
    in Psi:                     that of the log determinant, plus the sum over levels of c (Z'(t - h e) - c)',
    in any other parameter:     the sum over rows of d(-2 log density) + z'Vz dh + e ds, by finite differences.

Where rows curve upwards, as inflated zeros can, the last term may fall without end as a mode flattens out. The
approximation then has no maximum, and a descent that is drawn there is given up. Its `floored` form takes only the
positive part of h in that term, and so in z'Vz.

A point holds the coefficients, the covariances' roots, and then those other parameters. The first two are in a `unit`
that suits the linear predictor. Arrays over rows are shaped (fits, rows), with the fits together in memory.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

import numpy as np

from modsel.algebra.grams import weighted
from modsel.algebra.mixed.elimination import Elimination
from modsel.algebra.mixed.layout import Layout
from modsel.algebra.mixed.objective import Deviance, Modes
from modsel.algebra.mixed.roots import Roots

Others = list[np.ndarray]

_TOLERANCE = 1e-7  # of a step in the linear predictor, in its unit
_MOST_STEPS = 80
_NUDGE = 1e-4
_NEAR = 0.2  # a step after which the curvature is trusted even where it is negative
_FLATTENED = 0.15  # the curvature at a mode, against that of the effects' own distribution
_ROUNDED = 0.01  # of the corner in the curvature's positive part


class RowLikelihood(Protocol):
    """Of one copy of each row. Its `others` are the values that it takes beside eta, and broadcast against that."""

    unit: float
    is_concave: bool

    def others(self, parameters: np.ndarray) -> Others:
        """From the other parameters, shaped (fits, parameters), in which they are linear."""

    def gathered(self, slopes: Others) -> list[np.ndarray]:
        """From each row's derivatives in the `others`, their sums in the parameters."""

    def misfit(self, eta: np.ndarray, others: Others) -> np.ndarray:
        """Minus twice the log density, give or take a constant."""

    def derivatives(self, eta: np.ndarray, others: Others) -> tuple[np.ndarray, np.ndarray]:
        """The score and the observed curvature, as new arrays."""

    def bend(self, eta: np.ndarray, others: Others) -> np.ndarray:
        """The derivative of the curvature."""

    def safe_shares(self, eta: np.ndarray, step: np.ndarray, size: float) -> np.ndarray:
        """For each fit, how much of a step to take, given the `size` of the largest part of any."""


@dataclass(frozen=True, eq=False)
class LaplaceModes(Modes):
    eta: np.ndarray
    scores: np.ndarray
    curvatures: np.ndarray
    remainders: np.ndarray  # c


class _Start(NamedTuple):
    deviance: float  # where these were the modes
    effects: np.ndarray


class Laplace(Deviance):
    def __init__(
        self,
        layout: Layout,
        roots: Roots,
        x: np.ndarray,
        offset: np.ndarray | None,
        likelihood: RowLikelihood,
        copies: np.ndarray,
        effects: np.ndarray,
        is_floored: bool = False,
    ) -> None:
        """`copies` is shaped (rows, problems). Every slot's search for its modes starts from these `effects`."""
        super().__init__(layout, roots, copies.shape[1], max(layout.entries, 3 * len(x)))
        self.x, self.offset, self.likelihood, self.copies = x, offset, likelihood, copies
        self.is_floored = is_floored
        self._first = _Start(np.inf, effects)
        self._last: dict[int, _Start] = {}  # by slot
        self._lowest: dict[int, float] = {}  # by slot, or NaN once it is given up

    def split(self, points: np.ndarray) -> list[np.ndarray]:
        """The coordinates, the roots' parameters and the others."""
        return np.split(points, np.cumsum([self.x.shape[1], self.roots.size]), axis=1)

    def _copies(self, slots: np.ndarray) -> np.ndarray:
        return self.copies.T if self.count == 1 else self.copies.take(slots % self.count, axis=1).T

    def modes(self, points: np.ndarray, slots: np.ndarray) -> LaplaceModes:
        """Each slot starts from its last modes. Those of a wild point can be out of range here, so it tries twice."""
        starts = [self._last.get(slot, self._first) for slot in slots.tolist()]
        modes = self._modes_from(np.array([start.effects for start in starts]), points, slots)
        if (is_lost := np.isnan(modes.deviance)).any():
            effects = modes.effects.copy()
            effects[is_lost] = [self._other_start(slot).effects for slot in slots[is_lost].tolist()]
            modes = self._modes_from(effects, points, slots)
        found = zip(slots.tolist(), modes.deviance.tolist(), modes.effects, strict=True)
        self._last.update((slot, _Start(value, own)) for slot, value, own in found if not math.isnan(value))
        return modes

    def __call__(self, points: np.ndarray, slots: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        is_open = np.array([not math.isnan(self._lowest.get(slot, 0)) for slot in slots.tolist()], bool)
        values, gradients = np.full(len(points), np.nan), np.zeros(points.shape)
        values[is_open], gradients[is_open] = super().__call__(points[is_open], slots[is_open])
        return values, gradients

    def _watch(self, modes: LaplaceModes, slots: np.ndarray) -> None:
        for slot, value, pivot in zip(slots.tolist(), modes.deviance, modes.elimination.least_pivot, strict=True):
            if value < self._lowest.get(slot, np.inf):
                self._lowest[slot] = value if pivot > _FLATTENED else np.nan

    def _other_start(self, slot: int) -> _Start:
        """The best of the same problem's other slots."""
        others = range(slot % self.count, max(self._last, default=0) + 1, self.count)
        starts = [self._last[other] for other in others if other != slot and other in self._last]
        return min(starts, key=lambda start: start.deviance, default=self._first)

    def _modes_from(self, effects: np.ndarray, points: np.ndarray, slots: np.ndarray) -> LaplaceModes:
        layout, likelihood, copies, unit = self.layout, self.likelihood, self._copies(slots), self.likelihood.unit
        coordinates, of_roots, parameters = self.split(points)
        others = likelihood.others(parameters)
        roots, fixed = self.roots.matrices(unit * of_roots), (self.x @ (unit * coordinates.T)).T
        if self.offset is not None:
            fixed += self.offset
        random, is_near = layout.spread(effects), np.full((len(effects), 1), likelihood.is_concave)
        for _ in range(_MOST_STEPS):
            eta = fixed + random
            scores, curvatures = likelihood.derivatives(eta, others)
            scores *= copies
            curvatures *= copies
            steering, elimination = self._steering(curvatures, roots, is_near)
            right = layout.gathered(steering * random + scores)[:, None]
            solved = elimination.solve(right)
            step = layout.spread(solved[:, 0] - effects)
            size = np.fmax(np.fmax.reduce(step, axis=None), -np.fmin.reduce(step, axis=None))  # ignoring NaN
            if not size > _TOLERANCE * unit:
                break
            if not likelihood.is_concave:
                is_near = np.abs(step).max(axis=1, keepdims=True) < _NEAR * unit
            shares = likelihood.safe_shares(eta, step, size)[:, None]
            if (shares < 1).any():
                step *= shares
            effects += shares * (solved[:, 0] - effects)
            random += step

        effects, remainders = solved[:, 0], elimination.remainder(right, solved)[:, 0]
        eta += step
        scores -= steering * step
        if self.is_floored:
            floored = copies * self._floored(likelihood.derivatives(eta, others)[1])
            elimination = Elimination(layout, layout.weighted(floored), roots)
        elif steering is not curvatures:
            elimination = Elimination(layout, layout.weighted(curvatures), roots)
        deviance = _totals(likelihood.misfit(eta, others), copies) + (effects * remainders).sum(axis=1)
        deviance += elimination.logdet
        if size > _TOLERANCE * unit:
            deviance[np.abs(step).max(axis=1) > _TOLERANCE * unit] = np.nan
        return LaplaceModes(deviance, unit * coordinates, effects, elimination, eta, scores, curvatures, remainders)

    def _steering(self, curvatures: np.ndarray, roots: Any, is_near: np.ndarray) -> tuple[np.ndarray, Elimination]:
        """Newton's own curvature wherever that is safe, and else its positive part."""
        steering = curvatures if is_near.all() else np.where(is_near, curvatures, np.maximum(curvatures, 0))
        elimination = Elimination(self.layout, self.layout.weighted(steering), roots)
        if self.likelihood.is_concave or not (is_unsafe := is_near & np.isnan(elimination.logdet)[:, None]).any():
            return steering, elimination
        return self._steering(curvatures, roots, is_near & ~is_unsafe)

    def _floored(self, curvatures: np.ndarray) -> np.ndarray:
        if not self.is_floored:
            return curvatures
        return (curvatures + np.hypot(curvatures, _ROUNDED / self.likelihood.unit**2)) / 2

    def _evaluate(self, points: np.ndarray, slots: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        layout, likelihood, copies, modes = self.layout, self.likelihood, self._copies(slots), self.modes(points, slots)
        elimination, others = modes.elimination, likelihood.others(self.split(points)[2])
        if not likelihood.is_concave:
            self._watch(modes, slots)
        variances = elimination.variances()
        rises = likelihood.bend(modes.eta, others) * copies * variances  # t
        of_modes = elimination
        if self.is_floored:
            own = likelihood.derivatives(modes.eta, others)[1]
            rises *= self._floored(own) / (2 * self._floored(own) - own)  # the slope of that function
            of_modes = Elimination(layout, layout.weighted(modes.curvatures), elimination.roots)
        echoes = layout.spread(of_modes.solve(layout.gathered(rises)[:, None])[:, 0])  # e
        rises -= modes.curvatures * echoes

        remainders = modes.remainders[:, None]
        through_modes = self.summed_products(remainders, layout.gathered(rises)[:, None] - remainders)
        slopes = [own + more for own, more in zip(elimination.logdet_slopes(), through_modes, strict=True)]
        rises -= 2 * modes.scores
        gradients = [
            likelihood.unit * (rises @ self.x),
            likelihood.unit * self.roots.gradients(likelihood.unit * self.split(points)[1], elimination.roots, slopes),
        ]

        in_others = slopes_in_others(likelihood, modes.eta, others, copies, variances, echoes, self._floored)
        return modes.deviance, np.hstack([*gradients, *in_others])


def slopes_in_others(
    likelihood: RowLikelihood,
    eta: np.ndarray,
    others: Others,
    copies: np.ndarray,
    variances: np.ndarray,
    echoes: np.ndarray,
    floored: Callable[[np.ndarray], np.ndarray] = np.asarray,
) -> list[np.ndarray]:
    """`variances` are each row's z'Vz, and `echoes` its e."""

    def nudged(number: int, nudge: float) -> np.ndarray:
        values = [*others[:number], others[number] + nudge, *others[number + 1 :]]
        scores, curvatures = likelihood.derivatives(eta, values)
        return likelihood.misfit(eta, values) + variances * floored(curvatures) + echoes * scores

    changes = (nudged(number, _NUDGE) - nudged(number, -_NUDGE) for number in range(len(others)))
    return likelihood.gathered([weighted(change, copies) / (2 * _NUDGE) for change in changes])


def _totals(values: np.ndarray, copies: np.ndarray) -> np.ndarray:
    return np.einsum("fr,fr->f", values, np.broadcast_to(copies, values.shape))
