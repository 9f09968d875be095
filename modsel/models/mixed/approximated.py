"""What the Problems share that take Laplace's approximation."""

from abc import ABC
from contextlib import suppress
from functools import cached_property

import numpy as np

from modsel.algebra.membership import Membership
from modsel.algebra.mixed.laplace import Laplace
from modsel.algebra.mixed.objective import Deviance
from modsel.algebra.quasi_newton import ONLY, hessians, positive_inverses
from modsel.errors import FitError
from modsel.models.mixed.problem import Estimates, Problem, Whole
from modsel.models.regression.likelihoods import FamilyRows
from modsel.notes import Note


class Approximated(Problem, ABC):
    rows: FamilyRows
    is_floored = False  # whether the plain approximation proved to have no maximum

    @property
    def of_roots(self) -> slice:
        """Their place in a point."""
        return slice(self.x.shape[1], self.x.shape[1] + self.roots.size)

    def deviance(self, membership: Membership | None = None, folds: slice = slice(0, 1)) -> Laplace:
        copies, effects = np.array(self.member.likelihood_weights.copies[:, None]), np.zeros(self.layout.size)
        if membership is not None:
            copies = np.ascontiguousarray(membership.training(folds).T) * copies
            if not self.setting.family.must_keep_sign:  # there, they may not suit a start's coefficients
                effects = self.whole.estimates.effects[0]
        return Laplace(self.layout, self.roots, self.x, self.member.offset, self.rows, copies, effects, self.is_floored)

    @cached_property
    def whole(self) -> Whole:
        if not self.rows.is_concave:
            with suppress(FitError):
                if (found := self._fit()).minimum.converged[0]:
                    return found
            self.is_floored = True
        return self._fit()

    @property
    def can_serve_folds(self) -> bool:
        return super().can_serve_folds and not self.is_floored  # a fold's own approximation may not need it

    def remarks(self) -> list[Note]:
        floored = Note("Laplace's approximation was singular, so it leaves out the rows' upward curvature")
        return [*super().remarks(), *([floored] if self.is_floored else [])]

    def starts_from(self, coordinates: np.ndarray, parameters: np.ndarray) -> np.ndarray:
        """With each start of the roots."""
        roots = self.roots.starts(self.fewest_levels)
        fixed, others = (np.tile(own, (len(roots), 1)) for own in (coordinates / self.rows.unit, parameters))
        return np.hstack([fixed, roots, others])

    def are_on_boundary(self, points: np.ndarray) -> np.ndarray:
        return self.roots.are_singular(points[:, self.of_roots], 0.01)

    def snapped(self, points: np.ndarray) -> np.ndarray:
        points = points.copy()
        points[:, self.of_roots] = self.roots.snapped(points[:, self.of_roots])
        return points

    def estimates(self, deviance: Deviance, points: np.ndarray, slots: np.ndarray) -> Estimates:
        modes = deviance.modes(points, slots)
        extras, dispersion = self.rows.unpacked(points[:, self.of_roots.stop :])
        covariances = [root @ root for root in modes.elimination.roots[: len(self.levels)]]
        return Estimates(modes.coordinates, modes.effects, covariances, dispersion, extras, modes)

    def covariance(self) -> np.ndarray:
        """Of the point of the fit to all rows, from the Hessian in all parameters, as in lme4 and glmmTMB."""
        hessian = hessians(self.deviance(), ONLY, self.whole.minimum.points, is_central=True)
        return 2 * positive_inverses(hessian, 1e-12)[0]
