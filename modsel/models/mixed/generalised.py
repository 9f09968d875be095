"""A mixed model in any single family but least squares, as a Problem. It knows the family only by its interface."""

import numpy as np

from modsel.algebra.membership import Membership
from modsel.algebra.mixed.laplace import LaplaceModes
from modsel.algebra.newton import fold_inverses, refine
from modsel.models.base import Setting
from modsel.models.mixed.approximated import Approximated
from modsel.models.mixed.errors import Errors
from modsel.models.mixed.problem import Estimates
from modsel.models.mixed.single import SingleProblem
from modsel.models.regression.likelihoods import SingleRows
from modsel.models.regression.solved import Generalised
from modsel.sample.rows import Sample


class GeneralisedProblem(SingleProblem, Approximated):
    def __init__(self, setting: Setting, sample: Sample) -> None:
        super().__init__(setting, sample)
        self.rows = SingleRows(self.fixed, self.fixed.dispersion())

    def starts(self) -> np.ndarray:
        others = np.append(self.family.free_start(self.fixed.extras), np.zeros(int(self.family.has_dispersion)))
        return self.starts_from(self.fixed.coordinates, others)

    def keep_their_maximum(self, membership: Membership, folds: slice) -> np.ndarray:
        """They are separated just where they are without effects."""
        fixed = self.fixed
        assert isinstance(fixed, Generalised)
        if not self.family.can_separate or not self.x.shape[1]:
            return super().keep_their_maximum(membership, folds)
        plain, solution, count = fixed.problem(), fixed.maximum.solution, folds.stop - folds.start
        inverses, stable = fold_inverses(plain, solution, membership, folds)
        start, extras = np.tile(solution.coefficients, (count, 1)), np.tile(solution.extras, (count, 1))
        return refine(plain, start, extras, inverses, membership.training(folds), stable, 1e-4)[1]

    def _free_extras(self, points: np.ndarray) -> np.ndarray:
        return points[:, self.of_roots.stop :][:, : len(self.family.extra_names)]

    def are_on_boundary(self, points: np.ndarray) -> np.ndarray:
        return super().are_on_boundary(points) | (np.abs(self._free_extras(points)) < 0.01).any(axis=1)

    def snapped(self, points: np.ndarray) -> np.ndarray:
        points = super().snapped(points)
        extras = self._free_extras(points)
        extras[np.abs(extras) < 1e-5] = 0
        return points

    def errors(self, estimates: Estimates, fit: int) -> Errors:
        """Of the fit to all rows."""
        modes, width = estimates.modes, self.x.shape[1]
        assert isinstance(modes, LaplaceModes)
        pulls = modes.elimination.solve(self.layout.gathered(self.x.T * modes.curvatures[fit])[None])[0]
        covariance = self.rows.unit**2 * self.covariance()[:width, :width]
        return Errors(modes.elimination.conditional(fit), 1.0, pulls, covariance)

    def loglik(self) -> float:
        """The misfit of a family with no other parameters lacks a constant, which the fit without effects supplies."""
        plain, deviance = self.fixed.own_evidence().loglik, self.whole.estimates.modes.deviance[0]
        if self.family.k:
            return -deviance / 2 if np.isfinite(plain) or self.family.kind.is_continuous else np.nan
        return plain + (self.fixed.deviance * self.fixed.total_weight - self.dispersion() * deviance) / 2

    def overdispersion(self) -> float:
        """As QAIC takes it."""
        return max(self.pearson_ratio(), self.member.likelihood_weights.least_overdispersion(self.member.y))
