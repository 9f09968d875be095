"""A regression solved on one set of rows, in the coordinates of a pool. A lone fit is a pool of one.

The linear predictor is `pool.rows @ span.basis @ coordinates + level + offset`.
"""

from abc import ABC, abstractmethod
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from modsel.algebra import newton
from modsel.algebra.grams import gram
from modsel.algebra.pool import Pool
from modsel.formula.design import Design
from modsel.models.families.continuous import gaussian_loglik
from modsel.models.families.single import single
from modsel.models.families.weights import FRACTIONAL
from modsel.models.findings import Evidence
from modsel.models.regression.levels import LevelDirections
from modsel.models.regression.maxima import highest
from modsel.models.regression.member import Member, Place
from modsel.models.regression.spanned import Spanned
from modsel.notes import Note, separation


class Solved(Spanned, ABC):
    coordinates: np.ndarray
    deviance: float  # for each unit of weight
    extras = np.empty(0)
    iterations = 1
    status = newton.Status.CONVERGED

    def __init__(self, member: Member, pool: Pool, place: Place) -> None:
        super().__init__(member, pool, place)
        self.family = single(member.family)

    @cached_property
    def direction(self) -> np.ndarray:
        """The fit, in the pool's coordinates."""
        return self.span.basis @ self.coordinates

    @cached_property
    def weights(self) -> np.ndarray:
        return np.broadcast_to(1.0, len(self.member.y)) if self.member.weights is None else self.member.weights

    @cached_property
    def total_weight(self) -> float:
        return len(self.member.y) if self.member.weights is None else self.member.weights.sum()

    def coefficients(self) -> np.ndarray:
        coefficients = self.to_coefficients @ self.coordinates
        coefficients[:1] += self.level
        return coefficients

    @property
    def rest(self) -> Any:
        """The part of the linear predictor that is not in the pool."""
        return self.level if self.member.offset is None else self.level + self.member.offset

    def eta(self) -> np.ndarray:
        """The pool must have its rows."""
        return self.pool.rows @ self.direction + self.rest

    def own_leverages(self, rows: slice) -> Any:
        """For each unit of the pool's weights, beyond those in the pool."""
        return 0.0

    @property
    def k(self) -> int:
        return self.rank + self.family.k

    @property
    def freedom(self) -> float:
        """The residual degrees of freedom: NaN if there are none."""
        return self.member.sample.n - self.rank or np.nan

    def evidence(self) -> Evidence:
        member, evidence = self.member, self.own_evidence()
        if member.family.kind.is_continuous and self.rank >= member.sample.n:
            evidence = _without_loglik(evidence, "as many coefficients as rows, so no criteria")
        return evidence if member.response.transform is None else on_table_scale(evidence, member)

    @property
    def is_regular(self) -> bool:
        return self.status is newton.Status.CONVERGED

    @abstractmethod
    def own_evidence(self) -> Evidence:
        """On the scale of its own response."""

    @abstractmethod
    def unscaled_covariance(self) -> np.ndarray:
        """The model's own, of the coordinates, for a dispersion of 1."""

    @abstractmethod
    def pearson_dispersion(self) -> float:
        """What scales that covariance, as in R's summary."""

    @abstractmethod
    def dispersion(self) -> float:
        """What its predictions take."""


def on_table_scale(evidence: Evidence, member: Member) -> Evidence:
    """Of a transformed response, by the Jacobian. What it explains is on another scale, so is left out."""
    assert member.response.transform is not None
    jacobian = member.likelihood_weights.copies @ member.response.transform.log_slope(member.y)
    evidence = Evidence(evidence.k, evidence.loglik + jacobian, problems=evidence.problems)
    if np.isinf(evidence.loglik):
        return _without_loglik(evidence, "the root of a zero response has no density, so no criteria")
    return evidence


def explained(evidence: Evidence, member: Member, deviance: float, rank: float) -> Evidence:
    """With the R² of least squares, from the deviance for each unit of weight."""

    def variance() -> float:
        return np.average((member.y - np.average(member.y, weights=member.weights)) ** 2, weights=member.weights)

    n, r2 = member.sample.n, 1 - deviance / member.sample.memo(("variance", member.response.factor), variance)
    return replace(evidence, r2=r2, adj_r2=1 - (1 - r2) * (n - 1) / (n - rank) if n > rank else np.nan)


def _without_loglik(evidence: Evidence, why: str) -> Evidence:
    return replace(evidence, loglik=np.nan, problems=[*evidence.problems, Note(why)])


class LeastSquares(Solved):
    def __init__(self, member: Member, pool: Pool, place: Place) -> None:
        super().__init__(member, pool, place)
        self.target = pool.scale[place.target] * pool.vectors([place.target], member.has_intercept)[:, 0]
        self.level = pool.shift[place.target] if member.has_intercept else 0.0
        self.coordinates = self.target @ self.span.basis
        self.residual = self.target - self.direction
        # An exact fit leaves only rounding, which must not rank the candidates.
        self.least_deviance = (pool.scale[place.target] * pool.noise[place.target]) ** 2
        self.deviance = max(self.residual @ self.residual, self.least_deviance)

    def own_evidence(self) -> Evidence:
        loglik = gaussian_loglik(self.deviance * self.total_weight, self.member.likelihood_weights)
        is_exact = self.deviance == self.least_deviance and self.rank < self.member.sample.n
        found = Evidence(self.k, loglik, problems=[*self.problems(), *([Note("fits exactly")] if is_exact else [])])
        return explained(found, self.member, self.deviance, self.rank)

    def residuals_of_lone_rows(self, rows: np.ndarray) -> np.ndarray:
        """Leave-one-out residuals of rows whose level has no other row; NaN for any other row.

        Such a row is fitted exactly, so the fit to all rows also fits the rest best. Its prediction at the average
        level is then the refit's, provided that it does not depend on the row's own response.
        """
        member = self.member
        if self.span.rank < len(self.place.columns) or not member.design.with_levels:
            return np.full(len(rows), np.nan)
        coded = member.design.left_out_matrix(member.sample, rows).stacked(len(rows))
        if member.has_intercept:
            coded = np.column_stack([np.ones(len(rows)), coded])
        averaged, own = (coded - self.shifts) @ self.to_slopes, self.pool.rows[rows] @ self.span.basis
        leverage, dependence = ((own * side).sum(axis=1) * self.pool.weights[rows] for side in (own, averaged))
        residuals = member.target[rows] - self.level - averaged @ self.coordinates
        return np.where((leverage > 1 - 1e-9) & (np.abs(dependence) < 1e-9), residuals, np.nan)

    def unscaled_covariance(self) -> np.ndarray:
        return np.eye(self.span.rank) / self.total_weight

    def pearson_dispersion(self) -> float:
        return self.deviance * self.total_weight / self.freedom

    def dispersion(self) -> float:
        return self.pearson_dispersion()


class Generalised(Solved):
    def __init__(self, member: Member, pool: Pool, place: Place) -> None:
        super().__init__(member, pool, place)
        self.maximum = highest(self.problem(), self.family)
        solution = self.maximum.solution
        self.coordinates = solution.coefficients[: self.span.rank]
        self.extras, self.deviance = solution.extras, solution.deviance
        self.iterations = solution.iterations
        self.is_completely_separated = self._separates_completely(solution.status)
        self.status = newton.Status.SEPARATED if self.is_completely_separated else solution.status
        if self.status is newton.Status.SEPARATED and not self.is_completely_separated:
            every = np.ones((1, len(member.y)), bool)
            for levels in LevelDirections.each(self):  # so that where they stop does not depend on the start
                self.coordinates = levels.at_limits(self.coordinates[None], levels.sides(None), every)[0]

    def problem(self) -> newton.Problem:
        member = self.member
        offset = np.broadcast_to(0.0, len(member.y)) if member.offset is None else member.offset
        x = (self.span.basis.T @ self.pool.rows.T).T  # by columns, in which a few of them multiply fastest
        return newton.Problem(x, member.y, self.pool.weights, offset, self.family)

    def design_to_predict(self) -> Design:
        """A separated level's effect is infinite, and would make the average level's so."""
        member = self.member
        if self.status is not newton.Status.SEPARATED or self.is_completely_separated:
            return member.design
        information = self.pool.weights * self.family.information(self.eta(), self.extras)
        return member.design.averaging_informed(np.nan_to_num(information), member.sample)

    def _separates_completely(self, status: newton.Status) -> bool:
        """Every row is strictly on its own side, so stretching the coefficients improves the fit without end."""
        y = self.member.y
        if not self.family.kind.is_binary or (status is newton.Status.CONVERGED and self.deviance > 1e-6):
            return False
        if self.family.side:  # an event cannot be made certain by stretching
            return False
        sides = self.problem().move(self.maximum.solution.coefficients)
        return bool(np.isin(y, (0, 1)).all() and ((2 * y - 1) * sides > 0).all())

    def problems(self) -> list[Note]:
        found = super().problems()
        if self.status is newton.Status.SEPARATED:
            found.append(separation(self.is_completely_separated))
        if self.status is newton.Status.ON_EDGE:
            value, link = ("one", "logit") if self.family.edge else ("zero", "log")
            found.append(
                Note(f"some fitted means are {value}, on the edge of the link's range", f"try the {link} link")
            )
        if self.status is newton.Status.UNFINISHED:
            found.append(Note("did not converge"))
        return found

    def own_evidence(self) -> Evidence:
        if self.status is newton.Status.UNFINISHED or self.is_completely_separated:
            return Evidence(self.k, problems=self.problems())
        member, family, weights, eta = self.member, self.family, self.member.likelihood_weights, self.eta()
        loglik = np.nan
        if family.is_quasi or weights.give_a_distribution(family.kind, member.sample):
            loglik = family.loglik(member.y, family.mean(eta), weights, self.deviance * self.total_weight, self.extras)
        if np.isnan(loglik) and not family.kind.is_continuous:
            own = [FRACTIONAL]
        else:
            own = family.problems(member.y, eta, weights, self.extras, self.rank)
        return Evidence(self.k, loglik, problems=[*self.problems(), *own])

    def unscaled_covariance(self) -> np.ndarray:
        information = gram(self.problem().x, self.weights * self.family.information(self.eta(), self.extras))
        return np.linalg.pinv(information, 1e-300, hermitian=True)

    def pearson_dispersion(self) -> float:
        return self.pearson_ratio() if self.family.scales_errors else 1.0

    def pearson_ratio(self) -> float:
        return self.weights @ self.family.pearson(self.member.y, self.eta(), self.extras) / self.freedom

    def dispersion(self) -> float:
        return self.family.dispersion(self.deviance * self.total_weight, self.member.sample.n, self.total_weight)


def solve(member: Member, pool: Pool, place: Place) -> Solved:
    return (LeastSquares if member.family.is_least_squares else Generalised)(member, pool, place)
