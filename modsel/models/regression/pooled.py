"""Regressions solved on one set of rows, in the coordinates of their shared pool. A lone fit is a pool of one."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from modsel.algebra import newton
from modsel.algebra.membership import gram
from modsel.algebra.pool import Pool
from modsel.formula.design import Design
from modsel.formula.response import Response
from modsel.formula.syntax import Formula
from modsel.models.base import Evidence
from modsel.models.families.base import Family, gaussian_loglik
from modsel.models.families.weights import Weights, are_whole
from modsel.models.regression.maxima import highest
from modsel.notes import Note
from modsel.sample.rows import Sample


class Columns:
    """Distinct columns, numbered as a Pool numbers them."""

    def __init__(self) -> None:
        self.distinct: list[np.ndarray] = []
        self._by_identity: dict[int, tuple[int, np.ndarray]] = {}  # holding each array keeps its id its own
        self._by_sample: dict[bytes, list[int]] = {}

    def count_new(self, columns: Sequence[np.ndarray]) -> int:
        return sum(id(column) not in self._by_identity for column in columns)

    def number(self, column: np.ndarray) -> int:
        if id(column) not in self._by_identity:
            glimpse = np.packbits(column) if column.dtype == bool else column[:: len(column) // 64 + 1]
            alike = self._by_sample.setdefault(glimpse.tobytes(), [])
            number = next((n for n in alike if np.array_equal(self.distinct[n - 1], column)), 0)
            if not number:
                self.distinct.append(column)
                alike.append(number := len(self.distinct))
            self._by_identity[id(column)] = number, column
        return self._by_identity[id(column)][0]


class Member:
    """One regression on its way into a pool."""

    def __init__(self, formula: Formula, response: Response, family: Family, sample: Sample) -> None:
        self.response, self.family, self.sample = response, family, sample
        self.design = Design.of(formula, sample)
        self.matrix = self.design.matrix(sample)
        self.y, self.offset, self.shifted = response.y(sample), self.matrix.offset, formula.intercept
        self.weights = response.weights(sample)
        self.target = self.y - self.offset if self.offset is not None and family.is_least_squares else self.y

    @property
    def likelihood_weights(self) -> Weights:
        return Weights.of(self.response, self.family.kind, self.sample)

    def enter(self, columns: Columns) -> None:
        self.columns = np.array([0] * self.shifted + [columns.number(c) for c in self.matrix.columns], np.intp)
        self.target_column = columns.number(self.target)

    def solve(self, pool: Pool) -> "Solved":
        return (LeastSquares if self.family.is_least_squares else Generalised)(self, pool)


def pool_of_one(member: Member, with_rows: bool) -> Pool:
    columns = [*member.matrix.columns, member.target]
    member.columns, member.target_column = np.arange(1 - member.shifted, len(columns)), len(columns)
    return Pool(columns, member.weights, with_rows)


class Solved:
    """The linear predictor is `pool.rows @ span.basis @ coordinates + level + offset`."""

    coordinates: np.ndarray
    residual: np.ndarray  # in the pool's coordinates, under least squares
    deviance: float  # for each unit of weight
    level = 0.0
    alpha = 0.0
    iterations = 1
    status = newton.Status.CONVERGED

    def __init__(self, member: Member, pool: Pool) -> None:
        self.member, self.pool = member, pool
        self.span = pool.span(member.columns, member.shifted)
        self.kept = member.columns[self.span.kept]

    @cached_property
    def direction(self) -> np.ndarray:
        return self.span.basis @ self.coordinates

    @cached_property
    def weights(self) -> np.ndarray:
        return np.broadcast_to(1.0, len(self.member.y)) if self.member.weights is None else self.member.weights

    @property
    def slopes(self) -> np.ndarray:
        """From coordinates to coefficients of the kept columns, less their `shifts`."""
        return self.span.inverse / self.pool.scale[self.kept, None]

    @property
    def mapping(self) -> np.ndarray:
        """From coordinates to coefficients of the kept columns as they are."""
        mapping = self.slopes
        mapping[:1] -= self.shifts @ mapping
        return mapping

    @property
    def shifts(self) -> np.ndarray:
        return self.pool.shift[self.kept] * self.member.shifted

    def coefficients(self) -> np.ndarray:
        """Of the kept columns as they are."""
        coefficients = self.mapping @ self.coordinates
        coefficients[:1] += self.level
        return coefficients

    def eta(self) -> np.ndarray:
        """The linear predictor. The pool must have its rows."""
        return self.pool.rows @ self.direction + self.level + (0 if self.member.offset is None else self.member.offset)

    @property
    def freedom(self) -> float:
        """The residual degrees of freedom: NaN if there are none."""
        return self.member.sample.n - self.span.rank or np.nan

    def problems(self) -> list[Note]:
        design, found = self.member.design, []
        if self.span.rank < len(self.member.columns):
            dropped = np.delete(np.array(design.names, object), self.span.kept).tolist()
            more = f" and {len(dropped) - 3:,} more" if len(dropped) > 3 else ""
            found.append(Note(f"aliased and dropped: {', '.join(dropped[:3])}{more}", topic="aliasing"))
        lone = [factor.label for factor in design.with_levels if design.variables[factor].count == 1]
        return found + [Note(f"{label} has one level") for label in sorted(lone)]

    def evidence(self) -> Evidence:
        evidence = Evidence(self.span.rank + self.member.family.extra, problems=self.problems())
        self._add_likelihood(evidence)
        rescaling, y = self.member.response.rescaling, self.member.y
        if self.member.family.kind == "continuous" and self.span.rank >= self.member.sample.n:
            evidence.loglik = np.nan
            evidence.problems.append(Note("as many coefficients as rows, so no criteria"))
        if rescaling is not None:
            evidence.loglik += self.member.likelihood_weights.copies @ rescaling.log_slope(y)
            evidence.r2 = evidence.adj_r2 = np.nan
            if np.isinf(evidence.loglik):
                evidence.loglik = np.nan
                evidence.problems.append(Note("the root of a zero response has no density, so no criteria"))
        return evidence

    def _add_likelihood(self, evidence: Evidence) -> None:
        raise NotImplementedError

    def unscaled_covariance(self) -> np.ndarray:
        """The model's own, of the coefficients, for a dispersion of 1."""
        raise NotImplementedError

    def dispersion(self) -> float:
        raise NotImplementedError


class LeastSquares(Solved):
    def __init__(self, member: Member, pool: Pool) -> None:
        super().__init__(member, pool)
        column = member.target_column
        self.target = pool.scale[column] * pool.vectors([column], member.shifted)[:, 0]
        self.level = pool.shift[column] * member.shifted
        self.coordinates = self.target @ self.span.basis
        self.residual = self.target - self.direction
        # An exact fit leaves only rounding, which must not rank the candidates.
        self.least = (pool.scale[column] * pool.noise[column]) ** 2
        self.deviance = max(self.residual @ self.residual, self.least)

    def _add_likelihood(self, evidence: Evidence) -> None:
        y, shares, n, rank = self.member.y, self.pool.weights, self.member.sample.n, self.span.rank
        evidence.loglik = gaussian_loglik(self.deviance * self.weights.sum(), self.member.likelihood_weights)
        total = self.member.sample.memo(
            ("variance", self.member.response.factor), lambda: shares @ (y - shares @ y) ** 2
        )
        evidence.r2 = 1 - self.deviance / total
        if n > rank:
            evidence.adj_r2 = 1 - (1 - evidence.r2) * (n - 1) / (n - rank)
            if self.deviance == self.least:
                evidence.problems.append(Note("fits exactly"))

    def residuals_of_lone_rows(self, rows: np.ndarray) -> np.ndarray:
        """Leave-one-out residuals of rows whose level has no other row; NaN for any other row.

        Such a row is fitted exactly, so the fit to all rows also fits the rest best. Its prediction at the average
        level is then the refit's, provided that it does not depend on the row's own response.
        """
        member = self.member
        if self.span.rank < len(member.columns) or not member.design.with_levels:
            return np.full(len(rows), np.nan)
        matrix = member.design.left_out_matrix(member.sample, rows)
        coded = np.column_stack([*[np.ones(len(rows))] * member.shifted, matrix.stacked(len(rows))])
        averaged, own = (coded - self.shifts) @ self.slopes, self.pool.rows[rows] @ self.span.basis
        leverage, dependence = ((own * side).sum(axis=1) * self.pool.weights[rows] for side in (own, averaged))
        residuals = member.target[rows] - self.level - averaged @ self.coordinates
        return np.where((leverage > 1 - 1e-9) & (np.abs(dependence) < 1e-9), residuals, np.nan)

    def unscaled_covariance(self) -> np.ndarray:
        return self.mapping @ self.mapping.T / self.weights.sum()

    def dispersion(self) -> float:
        return self.deviance * self.weights.sum() / self.freedom


class Generalised(Solved):
    def __init__(self, member: Member, pool: Pool) -> None:
        super().__init__(member, pool)
        self.maximum = highest(self.problem(), member.family)
        self.solution = self.maximum.solution
        self.coordinates, self.deviance = self.solution.coefficients, self.solution.deviance
        self.status, self.alpha, self.iterations = self.solution.status, self.solution.alpha, self.solution.iterations
        self.is_completely_separated = self._separates_completely()
        if self.is_completely_separated:
            self.status = newton.Status.SEPARATED

    def problem(self) -> newton.Problem:
        member = self.member
        offset = np.broadcast_to(0.0, len(member.y)) if member.offset is None else member.offset
        x = (self.span.basis.T @ self.pool.rows.T).T  # by columns, in which a few of them multiply fastest
        return newton.Problem(x, member.y, self.pool.weights, offset, member.family)

    def _separates_completely(self) -> bool:
        """Every row is strictly on its own side, so stretching the coefficients improves the fit without end."""
        y = self.member.y
        if self.member.family.kind != "binary" or (self.status is newton.Status.CONVERGED and self.deviance > 1e-6):
            return False
        return bool(np.isin(y, (0, 1)).all() and ((2 * y - 1) * (self.pool.rows @ self.direction) > 0).all())

    def problems(self) -> list[Note]:
        found = super().problems()
        if self.status is newton.Status.SEPARATED:
            found.append(Note("complete separation" if self.is_completely_separated else "quasi-separation"))
        if self.status is newton.Status.ON_EDGE:
            found.append(Note("some fitted means are zero, on the edge of the link's range", "try the log link"))
        return found + [Note("did not converge")] * (self.status is newton.Status.UNFINISHED)

    def _pearson(self, means: np.ndarray) -> float:
        return float(self.weights @ ((self.member.y - means) ** 2 / self.member.family.variance(means, self.alpha)))

    def _add_likelihood(self, evidence: Evidence) -> None:
        if self.status is newton.Status.UNFINISHED or self.is_completely_separated:
            return
        family, weights, means = self.member.family, self.member.likelihood_weights, self.member.family.mean(self.eta())
        # Precisions that stand for no trials or exposure give a discrete response no distribution.
        if family.kind == "continuous" or self.member.sample.copies is not None or are_whole(weights.copies):
            evidence.loglik = family.loglik(
                self.member.y, means, weights, self.deviance * self.weights.sum(), self.alpha
            )
        if np.isnan(evidence.loglik) and family.kind != "continuous":
            evidence.problems.append(Note("fractional weights or counts, so no criteria"))
        elif family.has_alpha and not self.alpha:
            evidence.problems.append(Note("reduces to Poisson (theta is infinite)"))
        elif family.kind != "continuous":
            evidence.problems += self._overdispersion(means, weights)

    def _overdispersion(self, means: np.ndarray, weights: Weights) -> list[Note]:
        """Only where it is both large and clear."""
        family, freedom = self.member.family, weights.n - self.span.rank
        if freedom <= 0 or not (ratio := self._pearson(means) / freedom) > 1.2:
            return []
        scores, variances = family.excess_variance(self.member.y, means, weights.precisions)
        squares = weights.copies**2 if self.member.sample.weights_type == "sampling" else weights.copies
        if not weights.copies @ scores > 3.1 * np.sqrt(squares @ variances):
            return []
        name = "Poisson" if family.kind == "count" else family.name
        return [
            Note(f"overdispersed, {ratio:.3g} times the {name} variance", family.if_overdispersed, "overdispersion")
        ]

    def unscaled_covariance(self) -> np.ndarray:
        information = gram(self.problem().x, self.weights * self.member.family.information(self.eta(), self.alpha))
        return self.mapping @ np.linalg.pinv(information, 1e-300, hermitian=True) @ self.mapping.T

    def dispersion(self) -> float:
        family = self.member.family
        return self._pearson(family.mean(self.eta())) / self.freedom if family.kind == "continuous" else 1.0
