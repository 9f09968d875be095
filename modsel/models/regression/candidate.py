"""Linear and generalised linear models: the plain fit, which is the specification of every faster path."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from modsel.algebra.membership import chunks
from modsel.errors import ModselError
from modsel.formula.design import Design
from modsel.formula.identity import Identities
from modsel.formula.response import Response, smearing
from modsel.formula.syntax import Formula
from modsel.models.base import Candidate, Estimates, Fit, Setting, Spec, scope_of
from modsel.models.families.base import Family, family_named
from modsel.models.regression.covariance import covariance, is_robust
from modsel.models.regression.pooled import Member, Solved, pool_of_one
from modsel.notes import Note
from modsel.sample.rows import Sample
from modsel.scoring.predictions import Forecast


@dataclass(frozen=True, eq=False)
class RegressionSpec(Spec):
    @property
    def name(self) -> str:
        return self.formula if self.family is None else f"{self.formula} [{self.family}]"

    def candidates(self, name: str, setting: Setting) -> dict[str, Candidate]:
        return {name: Regression(setting.formula, setting.response, setting.family)}


def glm(formula: str, family: str, link: str | None = None) -> Spec:
    """A candidate with its own family: gaussian, binomial, poisson, negbin, gamma or inverse_gaussian."""
    return RegressionSpec(formula, scope_of(formula), family_named(family, link))


@dataclass(frozen=True, eq=False)
class Regression(Candidate):
    formula: Formula
    response: Response
    family: Family

    def __post_init__(self) -> None:
        if self.response.rescaling is not None and not self.family.is_least_squares:
            raise ModselError(
                f"A {self.family} model of {self.response.factor.label} cannot be brought to the column's own scale. "
                "Model the column itself with a link, or use least squares."
            )

    def member(self, sample: Sample) -> Member:
        return Member(self.formula, self.response, self.family, sample)

    def solve(self, sample: Sample, with_rows: bool = False) -> Solved:
        member = self.member(sample)
        return member.solve(pool_of_one(member, with_rows or not self.family.is_least_squares))

    @np.errstate(all="ignore")
    def fit(self, sample: Sample) -> "RegressionFit":
        solved = self.solve(sample)
        slopes = solved.slopes @ solved.coordinates
        fit = RegressionFit(self, solved.member.design, solved.span.kept, solved.shifts, slopes, solved.level)
        fit = replace(fit, alpha=solved.alpha, problems=solved.problems())
        if self.response.rescaling is None:
            return fit
        residuals = solved.member.y - fit.eta(sample)
        return replace(fit, moments=smearing(self.response.rescaling, residuals, sample))

    @np.errstate(all="ignore")
    def estimates(self, sample: Sample, units: np.ndarray | None) -> Estimates:
        solved = self.solve(sample, with_rows=is_robust(sample.weights_type, units))
        design, kept = solved.member.design, solved.span.kept
        values, variances = np.full((2, len(solved.member.columns)), np.nan)
        values[kept], variances[kept] = solved.coefficients(), covariance(solved, units).matrix.diagonal()
        known = Identities.of(sample)
        return Estimates(design.parts, known.of_columns(design), values, variances, self.scale, known.codings(design))

    @property
    def scale(self) -> str:
        response = self.response.factor.label if self.response.rescaling else "the response"
        return f"the {self.family.link} link of {response}"


@dataclass(frozen=True, eq=False)
class RegressionFit(Fit):
    regression: Regression
    design: Design
    kept: np.ndarray  # among the design's columns, intercept first
    shifts: np.ndarray  # columns are shifted before they are multiplied, or huge means would cancel
    slopes: np.ndarray
    level: float
    alpha: float = 0.0
    moments: Sequence[np.ndarray] = ()  # of the residuals, for smearing
    problems: Sequence[Note] = ()

    @property
    def formulas(self) -> list[Formula]:
        return [self.design.formula]

    def eta(self, sample: Sample) -> np.ndarray:
        matrix, first = self.design.matrix(sample), int(self.design.formula.intercept)
        columns = [matrix.columns[number - first] for number in self.kept[first:]]
        eta = np.full(len(sample), self.slopes[:first].sum())
        for rows in chunks(len(sample) if columns else 0, len(columns), least=1024):
            chunk = np.array([column[rows] for column in columns], np.float64)
            eta[rows] += self.slopes[first:] @ np.subtract(chunk, self.shifts[first:, None], out=chunk)
        return eta + self.level + (0 if matrix.offset is None else matrix.offset)

    @np.errstate(all="ignore")
    def predict(self, sample: Sample) -> Forecast:
        family, rescaling, eta = self.regression.family, self.regression.response.rescaling, self.eta(sample)
        means = family.mean(eta) if rescaling is None else rescaling.mean(eta, self.moments)
        impossible = np.count_nonzero(means < 0) if family.positive else 0
        return Forecast(means, self.alpha or None, unseen=self.design.unseen(sample), impossible=int(impossible))
