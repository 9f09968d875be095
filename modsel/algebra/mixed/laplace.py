"""The deviance of a generalised mixed model, by Laplace's approximation.

Let s, h and h' be each row's weighted score in its linear predictor, its observed curvature, and the derivative of
that. The effects' modes satisfy b = Psi c, where c = Z's, and are found by Newton's method. Then the deviance is

    -2 sum(log density) + b'c + log det(I + Psi Z'HZ).

Only the last term feels a change in the modes. It rises by t = h' z'Vz for each row's linear predictor, and a change ds
in the scores moves those by Z V Z' ds. So with e = Z V Z't, the derivatives are

    in the coefficients:        X'(t - h e - 2 s),
    in Psi:                     that of the log determinant, plus the sum over levels of c (Z'(t - h e) - c)',
    in any other parameter:     the sum over rows of d(-2 log density) + z'Vz dh + e ds, by finite differences.

A point holds the coefficients, the covariances' roots, and then those other parameters. The first two are in a `unit`
that suits the linear predictor. Arrays over rows are shaped (fits, rows), with the fits together in memory.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np

from modsel.algebra.mixed.elimination import Elimination
from modsel.algebra.mixed.layout import Layout
from modsel.algebra.mixed.objective import Deviance, Modes
from modsel.algebra.mixed.roots import Roots

Others = list[np.ndarray]

_TOLERANCE = 1e-7  # of a step in the linear predictor, in its unit
_MOST_STEPS = 80
_NUDGE = 1e-4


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
    ) -> None:
        """`copies` is shaped (rows, problems). Every slot's search for its modes starts from these `effects`."""
        super().__init__(layout, roots, copies.shape[1], max(layout.entries, 3 * len(x)))
        self.x, self.offset, self.likelihood, self.copies = x, offset, likelihood, copies
        self._first = _Start(np.inf, effects)
        self._last: dict[int, _Start] = {}  # by slot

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
        random = layout.spread(effects)
        for _ in range(_MOST_STEPS):
            eta = fixed + random
            scores, curvatures = likelihood.derivatives(eta, others)
            scores *= copies
            curvatures *= copies
            steering = curvatures if likelihood.is_concave else np.maximum(curvatures, 0)
            elimination = Elimination(layout, layout.weighted(steering), roots)
            right = layout.gathered(steering * random + scores)[:, None]
            solved = elimination.solve(right)
            step = layout.spread(solved[:, 0] - effects)
            size = np.fmax(np.fmax.reduce(step, axis=None), -np.fmin.reduce(step, axis=None))  # ignoring NaN
            if not size > _TOLERANCE * unit:
                break
            shares = likelihood.safe_shares(eta, step, size)[:, None]
            if (shares < 1).any():
                step *= shares
            effects += shares * (solved[:, 0] - effects)
            random += step

        effects, remainders = solved[:, 0], elimination.remainder(right, solved)[:, 0]
        eta += step
        scores -= steering * step
        if not likelihood.is_concave:
            elimination = Elimination(layout, layout.weighted(curvatures), roots)
        deviance = _totals(likelihood.misfit(eta, others), copies) + (effects * remainders).sum(axis=1)
        deviance += elimination.logdet
        if size > _TOLERANCE * unit:
            deviance[np.abs(step).max(axis=1) > _TOLERANCE * unit] = np.nan
        return LaplaceModes(deviance, unit * coordinates, effects, elimination, eta, scores, curvatures, remainders)

    def _evaluate(self, points: np.ndarray, slots: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        layout, likelihood, copies, modes = self.layout, self.likelihood, self._copies(slots), self.modes(points, slots)
        elimination, others = modes.elimination, likelihood.others(self.split(points)[2])
        variances = elimination.variances()
        rises = likelihood.bend(modes.eta, others) * copies * variances  # t
        echoes = layout.spread(elimination.solve(layout.gathered(rises)[:, None])[:, 0])  # e
        rises -= modes.curvatures * echoes

        remainders = modes.remainders[:, None]
        through_modes = self.summed_products(remainders, layout.gathered(rises)[:, None] - remainders)
        slopes = [own + more for own, more in zip(elimination.logdet_slopes(), through_modes, strict=True)]
        rises -= 2 * modes.scores
        gradients = [
            likelihood.unit * (rises @ self.x),
            likelihood.unit * self.roots.gradients(elimination.roots, slopes),
        ]

        def nudged(number: int, nudge: float) -> np.ndarray:
            values = [*others[:number], others[number] + nudge, *others[number + 1 :]]
            scores, curvatures = likelihood.derivatives(modes.eta, values)
            return likelihood.misfit(modes.eta, values) + variances * curvatures + echoes * scores

        by_row = [copies * (nudged(one, _NUDGE) - nudged(one, -_NUDGE)) / (2 * _NUDGE) for one in range(len(others))]
        return modes.deviance, np.hstack([*gradients, *likelihood.gathered(by_row)])


def _totals(values: np.ndarray, copies: np.ndarray) -> np.ndarray:
    return np.einsum("fr,fr->f", values, np.broadcast_to(copies, values.shape))
