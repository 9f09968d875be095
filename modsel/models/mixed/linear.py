"""A linear mixed model, as a Problem.

The response is taken as the scaled residuals of least squares, and weights are scaled to a mean of 1. That changes no
estimate, and keeps the sums from cancelling.

A coefficient with the variance v has Satterthwaite's 2 / var(log v) degrees of freedom. With the residual variance
profiled out of the restricted deviance, var(log v) = 2 / (n - p) + 2 g' H^-1 g, where g is the gradient of log v and
H the deviance's Hessian.
"""

from collections import defaultdict
from collections.abc import Iterable
from functools import cached_property

import numpy as np

from modsel.algebra.chunks import CACHE, chunks
from modsel.algebra.membership import Membership
from modsel.algebra.mixed.layout import Layout, Rows
from modsel.algebra.mixed.objective import Deviance
from modsel.algebra.mixed.profiled import Profiled, ProfiledModes, Sums
from modsel.algebra.quasi_newton import ONLY, hessians, lowest, positive_inverses
from modsel.models.base import Setting
from modsel.models.families.continuous import gaussian_loglik
from modsel.models.mixed.errors import Errors
from modsel.models.mixed.problem import Estimates, Problem
from modsel.models.mixed.single import SingleProblem
from modsel.sample.rows import Sample

_NARROW = 32  # columns


class LinearProblem(SingleProblem):
    def __init__(self, setting: Setting, sample: Sample, is_restricted: bool) -> None:
        super().__init__(setting, sample)
        self.is_restricted, self.unit = is_restricted, np.sqrt(self.fixed.deviance) or 1.0
        self.weights, self.mean_weight = self.fixed.pool.weights * sample.n, self.fixed.total_weight / sample.n
        residuals = self.member.target - self.fixed.level - self.x @ self.fixed.coordinates
        self.columns = np.column_stack([self.x, residuals / self.unit])

    @cached_property
    def totals(self) -> Sums:
        weighted = self.columns * self.weights[:, None]
        right, gram = self.layout.gathered(weighted.T), weighted.T @ self.columns
        return Sums(self.layout.weighted(self.weights[None]), right[None], gram[None], np.array([self.sample.n], float))

    def _sums(self, membership: Membership, folds: slice) -> Sums:
        """From the totals less the held-out rows; or, where others are left out too, from the training rows."""
        layout, totals, count = self.layout, self.totals, folds.stop - folds.start
        rows, owners = membership.held_or_kept(folds)
        weights, products, z = self.weights[rows, None], layout.products.take(rows), layout.rows.take(rows)
        places = products.places + layout.entries * owners[:, None]
        entries = np.bincount(places.ravel(), (products.values * weights).ravel(), count * layout.entries)
        by_fold = Rows(z.places + layout.size * owners[:, None], z.values * weights).matrix(count * layout.size)
        right = (by_fold.T @ self.columns.take(rows, axis=0)).reshape(count, layout.size, -1).swapaxes(1, 2)
        entries, right = entries.reshape(count, -1), np.ascontiguousarray(right)
        n = np.bincount(owners, None if self.sample.counts is None else self.sample.counts[rows], count).astype(float)
        if membership.kept is None:
            entries, right, n = totals.entries - entries, np.subtract(totals.right, right, out=right), totals.n - n
        return Sums(entries, right, membership.grams(self.columns, self.weights, totals.gram[0], folds), n)

    def deviance(self, membership: Membership | None = None, folds: slice = slice(0, 1)) -> Profiled:
        sums = self.totals if membership is None else self._sums(membership, folds)
        return Profiled(self.layout, self.roots, sums, self.is_restricted)

    def within(self, bases: np.ndarray) -> Profiled:
        """With a problem for each subspace of the coordinates. Their bases may be filled out with zeros."""
        totals, count, width = self.totals, len(bases), bases.shape[1]
        mappings = np.zeros((count, width + 1, width + 1))
        mappings[:, :-1, :-1], mappings[:, -1, -1] = bases, 1
        explained = (bases @ (self.fixed.coordinates @ bases)[..., None])[..., 0]
        mappings[:, :-1, -1] = (self.fixed.coordinates - explained) / self.unit  # what least squares there would leave
        filling = np.eye(width + 1) * ~mappings.any(axis=1, keepdims=True)
        grams = mappings.swapaxes(1, 2) @ totals.gram @ mappings + filling
        sums = Sums(
            totals.entries.repeat(count, axis=0), mappings.swapaxes(1, 2) @ totals.right, grams, totals.n.repeat(count)
        )
        return Profiled(self.layout, self.roots, sums, self.is_restricted)

    def starts(self) -> np.ndarray:
        return self.roots.starts(self.fewest_levels)

    def are_on_boundary(self, points: np.ndarray) -> np.ndarray:
        return self.roots.are_singular(points, 0.01)

    def snapped(self, points: np.ndarray) -> np.ndarray:
        return self.roots.snapped(points)

    def estimates(self, deviance: Deviance, points: np.ndarray, slots: np.ndarray) -> Estimates:
        modes = deviance.modes(points, slots)
        assert isinstance(modes, ProfiledModes)
        variance = modes.variance * self.unit**2  # of a row with the mean weight
        covariances = [variance[:, None, None] * (root @ root) for root in modes.elimination.roots[: len(self.levels)]]
        coordinates, extras = self.fixed.coordinates + self.unit * modes.coordinates, np.empty((len(points), 0))
        return Estimates(
            coordinates, self.unit * modes.effects, covariances, variance * self.mean_weight, extras, modes
        )

    def errors(self, estimates: Estimates, fit: int) -> Errors:
        modes, variance = estimates.modes, estimates.dispersion[fit] / self.mean_weight
        assert isinstance(modes, ProfiledModes)
        return Errors(modes.elimination.conditional(fit), variance, modes.pulls[fit], variance * modes.unscaled[fit])

    def freedom_of_coefficients(self, mapping: np.ndarray) -> np.ndarray:
        deviance = Profiled(self.layout, self.roots, self.totals, is_restricted=True)
        point = (self.whole.minimum if self.is_restricted else self._minimum(deviance)[0]).points

        def log_variances(points: np.ndarray) -> np.ndarray:
            modes = deviance.modes(points, ONLY)
            return np.log(modes.variance[0] * np.einsum("kc,kc->k", mapping @ modes.unscaled[0], mapping))

        steps = np.diag(1e-4 * np.maximum(np.abs(point[0]), 1))
        slopes = np.array([(log_variances(point + h) - log_variances(point - h)) / (2 * h.sum()) for h in steps])
        inverse = positive_inverses(hessians(deviance, ONLY, point, is_central=True), 1e-12)[0]
        doubt = 1 / max(self.sample.n - self.x.shape[1], 1) + np.einsum("ak,ak->k", inverse @ slopes, slopes)
        return np.fmax(1 / doubt, 1)

    def loglik(self) -> float:
        estimates = self.whole.estimates
        if self.is_restricted:  # whose own likelihood cannot compare different coefficients
            deviance = Profiled(self.layout, self.roots, self.totals, is_restricted=False)
            estimates = self.estimates(deviance, self._minimum(deviance)[0].points, ONLY)
        penalised_sum = estimates.dispersion[0] * self.sample.n
        return (
            gaussian_loglik(penalised_sum, self.member.likelihood_weights) - estimates.modes.elimination.logdet[0] / 2
        )


def minimise_together(problems: Iterable[Problem]) -> None:
    """Small models with the same effects cost little but overhead, so they take the same steps as one batch."""
    alike: dict[Layout, list[LinearProblem]] = defaultdict(list)
    for problem in problems:
        if isinstance(problem, LinearProblem) and not problem.is_restricted and problem.x.shape[1] <= _NARROW:
            alike[problem.layout].append(problem)
    for layout, group in alike.items():
        width = max(problem.columns.shape[1] for problem in group)
        for some in chunks(len(group), max(layout.entries, width * layout.size), CACHE):
            if len(batch := group[some]) > 1:
                deviance = Profiled(layout, batch[0].roots, Sums.joined([one.totals for one in batch]), False)
                minima, are_alone = lowest(deviance, np.arange(len(batch)), len(batch), batch[0].starts())
                for number in np.flatnonzero(np.isfinite(minima.values)):
                    batch[number].known_minimum = minima.take(np.array([number])), bool(are_alone[number])
