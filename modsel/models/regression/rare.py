"""Folds that lack some level of a factor, or in which one is separated. See `levels.py`."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from modsel.algebra import least_squares, newton
from modsel.algebra.grams import gram
from modsel.algebra.membership import Membership
from modsel.models.regression.levels import LevelDirections
from modsel.models.regression.solved import Generalised, LeastSquares, Solved
from modsel.notes import Note, separation

_LEAST_CURVATURE = 1e-6  # of any direction, against the mean


@dataclass(frozen=True, eq=False)
class RareLevels:
    """Arrays are shaped (folds, levels)."""

    levels: LevelDirections
    membership: Membership
    are_lacking: np.ndarray
    sides: np.ndarray

    @classmethod
    def of(cls, solved: Solved, membership: Membership) -> RareLevels | None:
        """Of the factor that troubles the most folds. Folds that another troubles are refitted."""
        each = [
            cls(own, membership, own.are_lacking(membership), own.sides(membership))
            for own in LevelDirections.each(solved)
        ]
        return max(
            (own for own in each if own.are_free.any()), key=lambda own: own.are_free.any(axis=1).sum(), default=None
        )

    @property
    def are_free(self) -> np.ndarray:
        return self.are_lacking | (self.sides != 0)

    def _placed(self, coordinates: np.ndarray, folds: slice) -> tuple[np.ndarray, np.ndarray]:
        """With whether enough levels are left for the refit to have nothing else to report."""
        levels, are_lacking, are_free = self.levels, self.are_lacking[folds], self.are_free[folds]
        weights = levels.member.sample.weights
        if weights is None:
            shares = levels.totals(self.membership, "rows", np.ones(len(levels.codes)))
        else:
            shares = levels.totals(self.membership, "weight", weights)
        are_sound = ((~are_lacking).sum(axis=1) > 1) & ~are_free.all(axis=1)
        return levels.at_average(coordinates, are_lacking, shares[folds] * ~are_free), are_sound

    def by_least_squares(self, solved: LeastSquares) -> tuple[np.ndarray, np.ndarray]:
        """Each fold's coordinates, and whether they are sound."""
        pool, basis = solved.pool, solved.span.basis

        def pins(folds: slice) -> np.ndarray:
            return basis @ self.levels.pins(self.are_lacking[folds]) @ basis.T

        moves, _, sound = least_squares.fold_moves(
            pool.rows, pool.weights, [basis], solved.residual[None], self.membership, pins
        )
        coordinates, are_sound = self._placed(solved.coordinates + moves[..., 0] @ basis, slice(None))
        return coordinates, sound[0] & are_sound

    def can_start(self, solved: Generalised, problem: newton.Problem) -> bool:
        """Whether the fit to all rows is regular, but for this factor's separated levels."""
        family = solved.family
        if not family.is_concave or family.side or family.extra_names or solved.is_completely_separated:
            return False
        if solved.status is not newton.Status.SEPARATED:
            return solved.is_regular
        curvatures = problem.weights * family.curvature(problem.y, problem.eta(solved.coordinates), ())
        shares = gram(problem.x, curvatures / curvatures.sum()) + self.levels.pins(self.levels.sides(None) != 0)[0]
        return bool(np.linalg.eigvalsh(shares)[0] > _LEAST_CURVATURE)

    def by_newton(self, solved: Generalised, problem: newton.Problem, folds: slice) -> tuple[np.ndarray, np.ndarray]:
        """As `by_least_squares`, for some folds."""
        whole, sides, training = solved.maximum.solution, self.sides[folds], self.membership.training(folds)
        curvature = problem.weights @ solved.family.information(problem.eta(whole.coefficients), ())
        pins = curvature * self.levels.pins(self.are_free[folds])
        inverses, stable = newton.fold_inverses(problem, whole, self.membership, folds, pins)
        start, informing = np.tile(whole.coefficients, (len(pins), 1)), training & (sides == 0)[:, self.levels.codes]
        found, sound = newton.refine(problem, start, np.empty((len(pins), 0)), inverses, informing, stable, pins=pins)
        coordinates, are_sound = self._placed(self.levels.at_limits(found, sides, training), folds)
        return coordinates, sound & are_sound

    def unseen(self, sound: np.ndarray) -> Iterator[dict[str, np.ndarray]]:
        for fold in np.flatnonzero(sound & self.are_lacking.any(axis=1)).tolist():
            rows = self.membership.test(fold)
            if len(rows := rows[self.are_lacking[fold, self.levels.codes[rows]]]):
                yield {self.levels.factor.label: rows}

    def problems(self, sound: np.ndarray) -> Iterator[list[Note]]:
        return ([separation(is_complete=False)] for _ in np.flatnonzero(sound & self.sides.any(axis=1)))
