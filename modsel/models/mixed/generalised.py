"""A mixed model in any family but least squares, as a Problem. It knows the family only by its interface."""

from typing import Any

import numpy as np

from modsel.algebra.membership import Membership
from modsel.algebra.mixed.laplace import Laplace, LaplaceModes
from modsel.algebra.mixed.objective import Deviance
from modsel.algebra.newton import by_fold, fold_inverses, refine
from modsel.algebra.quasi_newton import hessians, positive_inverses
from modsel.models.base import Setting
from modsel.models.mixed.problem import ONLY, Errors, Estimates, Problem
from modsel.models.regression.solved import Generalised, Solved
from modsel.sample.rows import Sample

_LONGEST_STEP = 1.5  # beyond which Newton's method can swing about a logistic curve for ever


class _Rows:
    """A family's RowLikelihood. The other parameters are its extras, set free, and the log of any dispersion."""

    def __init__(self, fixed: Solved) -> None:
        family = fixed.member.family
        self.family, self.y = family, fixed.member.y
        precisions = fixed.member.likelihood_weights.precisions
        self.precisions = 1.0 if (precisions == 1).all() else precisions
        self.is_concave, self.first_dispersion = family.is_concave, fixed.dispersion()
        eta = fixed.eta()
        noise = np.mean(family.information(eta, fixed.extras) * precisions / self.first_dispersion) ** -0.5
        self.unit = float(np.fmin(noise, np.abs(eta).mean() / 10) if family.has_units else np.fmin(noise, 1))

    def unpacked(self, others: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The extras, shaped (fits, extras), and the dispersions."""
        count = len(self.family.extra_names)
        dispersion = self.first_dispersion * np.exp(others[:, count:].sum(axis=1))
        return self.family.extras_from(others[:, :count]), dispersion

    def _arguments(self, others: np.ndarray) -> tuple[Any, Any]:
        """The extras and each row's precision, as the family takes them."""
        extras, dispersion = self.unpacked(others)
        return by_fold(extras), self.precisions / dispersion[:, None] if self.family.has_dispersion else self.precisions

    def misfit(self, eta: np.ndarray, others: np.ndarray) -> np.ndarray:
        extras, precision = self._arguments(others)
        if not self.family.k:
            return _scaled(self.family.deviance(self.y, eta, extras), precision)
        return -2 * self.family.distribution(self.family.valid_mean(eta), precision, extras).log_density(self.y)

    def derivatives(self, eta: np.ndarray, others: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        extras, precision = self._arguments(others)
        scores, curvatures = self.family.derivatives(self.y, eta, extras)
        return _scaled(scores, precision), _scaled(curvatures, precision)

    def bend(self, eta: np.ndarray, others: np.ndarray) -> np.ndarray:
        extras, precision = self._arguments(others)
        return _scaled(self.family.bend(self.y, eta, extras), precision)

    def safe_shares(self, eta: np.ndarray, step: np.ndarray, size: float) -> np.ndarray:
        if self.family.must_keep_sign:
            return 0.5 / np.maximum((-step / eta).max(axis=1), 0.5)
        if self.family.has_units or size <= _LONGEST_STEP:
            return np.ones(len(step))
        return np.minimum(_LONGEST_STEP / np.abs(step).max(axis=1), 1)


def _scaled(values: np.ndarray, precision: Any) -> np.ndarray:
    return values if np.ndim(precision) == 0 else values * precision


class GeneralisedProblem(Problem):
    def __init__(self, setting: Setting, sample: Sample) -> None:
        super().__init__(setting, sample)
        self.rows, self.copies = _Rows(self.fixed), self.member.likelihood_weights.copies
        self._of_roots = slice(self.x.shape[1], self.x.shape[1] + self.roots.size)

    def deviance(self, membership: Membership | None = None, folds: slice = slice(0, 1)) -> Laplace:
        copies, effects = np.array(self.copies[:, None]), np.zeros(self.layout.size)
        if membership is not None:
            copies = np.ascontiguousarray(membership.training(folds).T) * copies
            if not self.setting.family.must_keep_sign:  # there, they may not suit a start's coefficients
                effects = self.whole[2].effects[0]
        return Laplace(self.layout, self.roots, self.x, self.member.offset, self.rows, copies, effects)

    def starts(self) -> np.ndarray:
        family, roots = self.setting.family, self.roots.starts(min(self.levels))
        others = np.append(family.free_start(self.fixed.extras), np.zeros(int(family.has_dispersion)))
        fixed = self.fixed.coordinates / self.rows.unit
        return np.hstack([np.tile(fixed, (len(roots), 1)), roots, np.tile(others, (len(roots), 1))])

    def keep_their_maximum(self, membership: Membership, folds: slice) -> np.ndarray:
        """They are separated just where they are without effects."""
        fixed = self.fixed
        assert isinstance(fixed, Generalised)
        if not self.setting.family.can_separate or not self.x.shape[1]:
            return super().keep_their_maximum(membership, folds)
        plain, solution, count = fixed.problem(), fixed.maximum.solution, folds.stop - folds.start
        inverses, stable = fold_inverses(plain, solution, membership, folds)
        start, extras = np.tile(solution.coefficients, (count, 1)), np.tile(solution.extras, (count, 1))
        return refine(plain, start, extras, inverses, membership.training(folds), stable, 1e-4)[1]

    def _free_extras(self, points: np.ndarray) -> np.ndarray:
        return points[:, self._of_roots.stop :][:, : len(self.setting.family.extra_names)]

    def are_on_boundary(self, points: np.ndarray) -> np.ndarray:
        has_none = (np.abs(self._free_extras(points)) < 0.01).any(axis=1)
        return self.roots.are_singular(points[:, self._of_roots], 0.01) | has_none

    def snapped(self, points: np.ndarray) -> np.ndarray:
        points = points.copy()
        points[:, self._of_roots] = self.roots.snapped(points[:, self._of_roots])
        extras = self._free_extras(points)
        extras[np.abs(extras) < 1e-5] = 0
        return points

    def estimates(self, deviance: Deviance, points: np.ndarray, slots: np.ndarray) -> Estimates:
        modes, (extras, dispersion) = (
            deviance.modes(points, slots),
            self.rows.unpacked(points[:, self._of_roots.stop :]),
        )
        covariances = [root @ root for root in modes.elimination.roots]
        return Estimates(modes.coordinates, modes.effects, covariances, dispersion, extras, modes)

    def errors(self, estimates: Estimates, fit: int) -> Errors:
        """Of the fit to all rows. The coefficients' come from the Hessian in all parameters, as in lme4 and glmmTMB."""
        modes, width = estimates.modes, self.x.shape[1]
        assert isinstance(modes, LaplaceModes)
        pulls = modes.elimination.solve(self.layout.gathered(self.x.T * modes.curvatures[fit])[None])[0]
        hessian = hessians(self.deviance(), ONLY, self.whole[0].points, is_central=True)
        covariance = 2 * self.rows.unit**2 * positive_inverses(hessian, 1e-12)[0, :width, :width]
        return Errors(modes.elimination.conditional(fit), 1.0, pulls, covariance)

    def loglik(self) -> float:
        """The misfit of a family with no other parameters lacks a constant, which the fit without effects supplies."""
        plain, deviance = self.fixed.own_evidence().loglik, self.whole[2].modes.deviance[0]
        if self.setting.family.k:
            return -deviance / 2 if np.isfinite(plain) or self.setting.family.kind.is_continuous else np.nan
        return plain + (self.fixed.deviance * self.fixed.total_weight - deviance) / 2
