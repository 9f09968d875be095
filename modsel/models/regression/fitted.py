"""A fitted regression: what is left of a solution once its rows are gone."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from modsel.algebra.least_squares import LEAST_KEPT
from modsel.algebra.membership import chunks
from modsel.distributions.base import Distribution
from modsel.distributions.transformed import smearing
from modsel.errors import ModselError, counted
from modsel.folds.base import dependence_of
from modsel.formula.design import Design, Matrix
from modsel.formula.identity import Identities
from modsel.models.base import Fitted, Procedure, Setting
from modsel.models.families.weights import precisions_of
from modsel.models.findings import Coefficients, Confidence, Detail, Evidence
from modsel.models.regression import confidence
from modsel.models.regression.covariance import Covariance, covariance
from modsel.models.regression.scatter import Scatter, means, predicted
from modsel.models.regression.solved import Solved
from modsel.notes import Note
from modsel.sample.rows import Sample


@dataclass(frozen=True, eq=False)
class LinearPredictor:
    design: Design
    kept: np.ndarray  # among the design's columns, intercept first
    shifts: np.ndarray  # columns are shifted before they are multiplied, or huge means would cancel
    slopes: np.ndarray
    level: float

    def chunks(self, matrix: Matrix, n: int) -> Iterator[tuple[slice, np.ndarray]]:
        """The kept columns less their shifts, shaped (columns, some rows)."""
        columns = [np.broadcast_to(1.0, n), *matrix.columns] if self.design.formula.intercept else matrix.columns
        for rows in chunks(n if len(self.kept) else 0, len(self.kept), least=1024):
            chunk = np.array([columns[number][rows] for number in self.kept], np.float64)
            yield rows, np.subtract(chunk, self.shifts[:, None], out=chunk)

    def eta(self, sample: Sample) -> np.ndarray:
        matrix, eta = self.design.matrix(sample), np.full(len(sample), self.level, np.float64)
        for rows, chunk in self.chunks(matrix, len(sample)):
            eta[rows] += self.slopes @ chunk
        return eta if matrix.offset is None else eta + matrix.offset

    def variances(self, sample: Sample, of_slopes: Covariance) -> np.ndarray:
        """Of each row's eta."""
        variances = np.zeros(len(sample))
        for rows, chunk in self.chunks(self.design.matrix(sample), len(sample)):
            variances[rows] = of_slopes.variances(chunk.T)
        return variances


@dataclass(frozen=True, eq=False)
class Aliases:
    """A row's mean can be estimated only if its columns are aliased just as the training rows' were."""

    every: LinearPredictor  # with all the columns
    combinations: np.ndarray  # (aliased columns, all columns)
    noise: np.ndarray  # in each combination

    @classmethod
    def of(cls, solved: Solved) -> "Aliases | None":
        if solved.span.rank == len(columns := solved.place.columns):
            return None
        every = LinearPredictor(solved.member.design, np.arange(len(columns)), solved.all_shifts, np.empty(0), 0.0)
        sizes = (solved.pool.spread + 1e6 * solved.pool.noise)[columns] * solved.pool.scale[columns]
        return cls(every, solved.aliases(), 1e-6 * np.abs(solved.aliases()) @ sizes)

    def require_kept(self, sample: Sample) -> None:
        broken = 0
        for _, chunk in self.every.chunks(self.every.design.matrix(sample), len(sample)):
            allowed = self.noise[:, None] + 1e-6 * np.abs(self.combinations) @ np.abs(chunk)
            broken += np.count_nonzero((np.abs(self.combinations @ chunk) > allowed).any(axis=0))
        if broken:
            raise ModselError(
                f"The training rows cannot determine the mean in {counted(broken, 'row')}, as for a combination of "
                "levels that none had, so it has no confidence interval. Leave those rows out, or simplify the model."
            )


@dataclass(frozen=True, eq=False)
class Inference:
    coefficients: Coefficients
    of_slopes: Covariance
    of_moments: np.ndarray | None = None  # for a transformed response
    aliases: Aliases | None = None


@dataclass(frozen=True, eq=False)
class FittedRegression(Fitted):
    setting: Setting
    line: LinearPredictor
    scatter: Scatter
    problems: Sequence[Note] = ()
    unscaled: Covariance | None = None  # (X'WX)^-1, for the distribution of least squares
    inference: Inference | None = None
    evidence: Evidence = Evidence()
    chosen: tuple[str, Procedure] | None = None

    @classmethod
    def of(cls, solved: Solved, detail: Detail) -> "FittedRegression":
        member, to_slopes, transform = solved.member, solved.to_slopes, solved.member.response.transform
        line = LinearPredictor(
            member.design, solved.span.kept, solved.shifts, to_slopes @ solved.coordinates, solved.level
        )
        moments = () if transform is None else smearing(transform, _residuals(solved, line), member.sample.copies)
        if detail is Detail.MEANS:
            return cls(member.setting, line, Scatter(moments), solved.problems())

        scatter = Scatter(moments, list(solved.extras), solved.dispersion(), solved.freedom)
        unscaled = Covariance(to_slopes / np.sqrt(solved.total_weight)) if member.family.is_least_squares else None
        fit = cls(member.setting, line, scatter, solved.problems(), unscaled)
        if detail is Detail.DISTRIBUTION:
            return fit
        return replace(fit, inference=_inference(solved, line), evidence=solved.evidence())

    @property
    def designs(self) -> list[Design]:
        return [self.line.design]

    @property
    def is_positive(self) -> bool:
        return self.setting.family.is_positive

    def means(self, sample: Sample) -> np.ndarray:
        return means(self.setting, self.line.eta(sample), self.scatter)

    def _precisions(self, sample: Sample) -> np.ndarray:
        return precisions_of(self.setting.response, self.setting.family.kind, sample)

    def predict(self, sample: Sample) -> Distribution:
        precisions = None if self.scatter.dispersion is None else self._precisions(sample)
        of_mean = None if self.unscaled is None else self.line.variances(sample, self.unscaled)
        return predicted(self.setting, self.line.eta(sample), self.scatter, precisions, of_mean)

    def of_own_rows(self, sample: Sample) -> Distribution:
        """Least squares predicts each observation as if it were left out, which makes its residual exactly a t."""
        if self.unscaled is None:
            return self.predict(sample)
        y, precisions = self.setting.response.y(sample), self._precisions(sample)
        weights = precisions * (sample.weights if sample.weights_type == "sampling" else 1)
        of_mean, freedom = self.line.variances(sample, self.unscaled), self.scatter.freedom
        kept = 1 - weights * of_mean
        residuals = (y - self.line.eta(sample)) / np.where(kept < LEAST_KEPT, np.nan, kept)
        left = np.maximum(self.scatter.dispersion * freedom - weights * kept * residuals**2, 0)
        scatter = replace(self.scatter, dispersion=left / (freedom - 1), freedom=freedom - 1)
        return predicted(self.setting, y - residuals, scatter, precisions, of_mean / kept)

    def parameters(self) -> dict[str, float]:
        return self.setting.family.parameters(self.scatter.dispersion, self.scatter.extras)

    def coefficients(self) -> Coefficients:
        assert self.inference is not None
        return self.inference.coefficients

    def confidence(self, sample: Sample) -> Confidence:
        assert self.inference is not None
        of_slopes, of_moments = self.inference.of_slopes, self.inference.of_moments
        eta, variances = self.line.eta(sample), self.line.variances(sample, of_slopes)
        if self.inference.aliases is not None:
            self.inference.aliases.require_kept(sample)
        if (transform := self.setting.response.transform) is None:
            return confidence.through_link(self.setting.family, eta, variances, of_slopes.freedom)
        assert of_moments is not None
        return confidence.of_smeared(transform, eta, variances, of_slopes.freedom, self.scatter.moments, of_moments)


def _residuals(solved: Solved, line: LinearPredictor) -> np.ndarray:
    return solved.member.y - line.eta(solved.member.sample)


def units_of(setting: Setting, sample: Sample) -> np.ndarray | None:
    """Each row's independent unit, if rows are not independent."""
    return sample.memo("units", lambda: dependence_of(setting.structure, sample).units())


def scale_of(setting: Setting) -> str:
    response = setting.response.factor.label if setting.response.transform else "the response"
    return f"the {setting.family.link} link of {response}"


def _inference(solved: Solved, line: LinearPredictor) -> Inference:
    setting, sample, design = solved.member.setting, solved.member.sample, solved.member.design
    units, known = units_of(setting, sample), Identities.of(sample)
    errors = covariance(solved, units)
    values, variances = np.full((2, len(solved.place.columns)), np.nan)
    values[line.kept], variances[line.kept] = solved.coefficients(), errors.variances(solved.to_coefficients)
    identities, codings = known.of_columns(design), known.codings(design)
    coefficients = Coefficients(design.parts, values, variances, errors.freedom, scale_of(setting), identities, codings)
    of_moments = None
    if (transform := setting.response.transform) is not None:
        of_moments = confidence.covariance_of_moments(
            transform, _residuals(solved, line), sample, units, errors.freedom
        )
    return Inference(coefficients, errors.mapped(solved.to_slopes), of_moments, Aliases.of(solved))
