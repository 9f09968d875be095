"""Smooths in a single family.

The coefficients' covariance is Wood's Bayesian one, (G + S)^-1 times the dispersion, which allows for the bias of
smoothing. It is the sum of a part from the noise and a part from the penalty, and the sandwich or the jackknife
replaces just the first.
"""

from dataclasses import replace
from functools import cached_property

import numpy as np

from modsel.algebra.grams import gram
from modsel.algebra.newton import Status
from modsel.algebra.quasi_newton import ONLY
from modsel.errors import FitError
from modsel.models.base import Setting
from modsel.models.families.weights import FRACTIONAL
from modsel.models.findings import Detail, Evidence
from modsel.models.regression import smoothing
from modsel.models.regression.covariance import Covariance, Mapped, is_robust, jackknife
from modsel.models.regression.fitted import (
    FittedRegression,
    Inference,
    coefficients_of,
    errors_of_moments,
    moments_of,
    units_of,
)
from modsel.models.regression.line import Aliases, LinearPredictor
from modsel.models.regression.member import Member, pool_of_one
from modsel.models.regression.scatter import Scatter
from modsel.models.regression.solved import LeastSquares, explained, on_table_scale, solve
from modsel.models.smooth.smoothed import Smoothed
from modsel.notes import Note
from modsel.sample.rows import Sample


class SingleSmoothed(Smoothed):
    def __init__(self, setting: Setting, sample: Sample) -> None:
        member = Member(setting, sample)
        self.fixed = fixed = solve(member, *pool_of_one(member, with_rows=True))
        super().__init__(fixed)
        self.family, self.extras = fixed.family, fixed.extras
        self.scale = 1.0  # what takes the curvature at a dispersion of 1 to the penalty's scale
        if sample.n <= self.rank:
            raise FitError("its rows are too few to tell how smooth it should be")
        self.found = self._least_squares() if self.family.is_least_squares else self._generalised()

    @property
    def _is_exact(self) -> bool:
        """Whether the lines leave only rounding."""
        return isinstance(self.fixed, LeastSquares) and self.fixed.deviance == self.fixed.least_deviance

    def _least_squares(self) -> smoothing.Smoothing:
        """Of the lines' residuals, so that the sums cannot cancel."""
        fixed, lines = self.fixed, np.append(self.fixed.coordinates, np.zeros(self.shapes.shape[2]))
        residuals = self.member.target - fixed.level - lines @ self.x
        both = np.vstack([self.x, np.zeros_like(residuals) if self._is_exact else residuals])
        sums = replace(self.stack, x=both[None]).grams(fixed.weights[None], ONLY)
        found = smoothing.by_least_squares(sums, self.shapes, self.stack.copies.sum(axis=1))
        return replace(found, coefficients=found.coefficients + lines)

    def _generalised(self) -> smoothing.Smoothing:
        fixed, family, rows = self.fixed, self.family, smoothing.rows_of(self.fixed)
        parameters = np.append(family.free_start(fixed.extras), np.zeros(int(family.scales_errors)))[None]
        is_separated = fixed.status is Status.SEPARATED
        start = fixed.coordinates * (min(1, 10 / np.abs(fixed.eta()).max()) if is_separated else 1)
        found = smoothing.by_laplace(self.stack, rows, self.shapes, start[None], parameters, is_separated)
        others = found.points[:, found.size :]
        extras, dispersion = rows.unpacked(np.where(np.abs(others) < 1e-4, 0, others))
        self.extras, self.scale = extras[0], self.effective / dispersion[0]
        return found

    @cached_property
    def curvatures(self) -> np.ndarray:
        return self.fixed.weights * self.family.information(self.eta, self.extras)

    @cached_property
    def gram(self) -> np.ndarray:
        return self.scale * self.stack.grams(self.curvatures[None], ONLY)[0]

    @property
    def other_parameters(self) -> int:
        return self.family.k

    def problems_of_lines(self) -> list[Note]:
        return [*self.fixed.problems(), *([Note("fits exactly")] if self._is_exact else [])]

    @cached_property
    def deviance(self) -> float:
        if self._is_exact:
            return self.fixed.deviance * self.fixed.total_weight
        return self.fixed.weights @ self.family.deviance(self.member.y, self.eta, self.extras)

    @property
    def left(self) -> float:
        """The residual degrees of freedom."""
        return self.member.sample.n - self.freedom.sum()

    def pearson_ratio(self) -> float:
        if self.family.is_least_squares:
            return self.deviance / self.left
        return self.fixed.weights @ self.family.pearson(self.member.y, self.eta, self.extras) / self.left

    def own_evidence(self) -> Evidence:
        member, family, weights = self.member, self.family, self.member.likelihood_weights
        if not (family.is_quasi or weights.give_a_distribution(family.kind, member.sample)):
            return Evidence(problems=[FRACTIONAL])
        loglik = family.loglik(member.y, family.mean(self.eta), weights, self.deviance, self.extras)
        found = Evidence(
            loglik=loglik, problems=family.problems(member.y, self.eta, weights, self.extras, round(self.k))
        )
        if member.response.transform is not None:
            return on_table_scale(found, member)
        if not family.is_least_squares:
            return found
        return explained(found, member, self.deviance / self.fixed.total_weight, self.freedom.sum())

    @cached_property
    def root(self) -> np.ndarray:
        """Of (G + S)^-1, at a dispersion of 1."""
        matrix = (self.gram + np.diag(self.found.penalties[0])) / self.scale
        scales = matrix.diagonal() ** -0.5
        sizes, directions = np.linalg.eigh(np.nan_to_num(matrix * np.outer(scales, scales)))
        return scales[:, None] * directions / np.sqrt(sizes.clip(1e-16))

    def _whitened(self) -> tuple[np.ndarray, np.ndarray]:
        """The rows, and their scores."""
        return self.x.T @ self.root, self.fixed.weights * self.family.score(self.member.y, self.eta, self.extras)

    def design_effect(self) -> float:
        x, scores = self._whitened()
        dispersion = self.family.dispersion(self.deviance, self.member.sample.n, self.fixed.total_weight)
        return float(scores**2 @ (x**2).sum(axis=1) / self.freedom.sum() / dispersion)

    def _covariance(self) -> Covariance:
        sample, units = self.member.sample, units_of(self.member.setting, self.member.sample)
        dispersion = self.pearson_ratio() if self.family.scales_errors else 1.0
        if not is_robust(sample.weights_type, units):
            return Covariance(self.root * np.sqrt(dispersion), None, self.left if self.family.scales_errors else np.inf)
        x, scores = self._whitened()
        bias = gram(self.root, self.found.penalties[0] / self.scale) * dispersion / self.effective
        if units is None:
            scores /= (1 - self.curvatures * (x**2).sum(axis=1)).clip(0.01)  # a curve bends to its heavy rows
            return Covariance(self.root, gram(x, scores**2) + bias, self.left, "sandwich")
        count = int(units.max()) + 1
        moves, lost, _ = jackknife(x, self.curvatures, scores, units, count)
        blind = ((self.root, lost),) if len(lost) else ()
        return Covariance(self.root, moves.T @ moves * (count - 1) / count + bias, count - 1, "jackknife", blind)

    def _of_slopes(self, covariance: Covariance) -> Covariance:
        mapping = np.eye(len(self.x))
        mapping[: self.rank, : self.rank] = self.fixed.to_slopes
        return covariance.mapped(mapping)

    def fitted(self, detail: Detail, evidence: Evidence) -> FittedRegression:
        fixed, member, family = self.fixed, self.member, self.family
        slopes = fixed.to_slopes @ self.coefficients[: self.rank]
        line = LinearPredictor(fixed.design_to_predict(), fixed.span.kept, fixed.shifts, slopes, fixed.level)
        line = line.and_wiggles(self.coefficients[self.rank :])
        moments = moments_of(member, line)
        if detail is Detail.MEANS:
            return FittedRegression(member.setting, line, Scatter(moments, list(self.extras)), self.problems())

        dispersion = family.dispersion(self.deviance, member.sample.n, fixed.total_weight)
        if family.is_least_squares:
            dispersion = self.pearson_ratio()
        scatter = Scatter(moments, list(self.extras), dispersion, self.left)
        unscaled = self._of_slopes(Covariance(self.root)) if family.is_least_squares else None
        fit = FittedRegression(member.setting, line, scatter, self.problems(), unscaled)
        if detail is Detail.DISTRIBUTION:
            return fit

        covariance, kept = self._covariance(), fixed.span.kept
        mapping = np.hstack([fixed.to_coefficients, np.zeros((self.rank, self.shapes.shape[2]))])
        values, variances = np.full((2, self.design.width), np.nan)
        values[kept], variances[kept] = mapping @ self.coefficients, covariance.variances(mapping)
        values[kept[:1]] += fixed.level
        own = family.parameters(self.pearson_ratio() if family.is_quasi else dispersion, self.extras)
        found = coefficients_of(
            fixed, values, variances, covariance.freedom, Mapped.of(covariance, mapping, kept, len(values))
        )
        inference = Inference(
            replace(found, of_smooths=self.statistics(line, self._of_slopes(covariance))),
            self._of_slopes(covariance),
            errors_of_moments(member, line, covariance.freedom),
            Aliases.of(fixed),
            self.curve_parameters() | own,
        )
        return replace(fit, inference=inference, evidence=evidence)
