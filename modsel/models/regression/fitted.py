"""A fitted regression: what is left of a solution once its rows are gone."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, cast

import numpy as np

from modsel.algebra.least_squares import LEAST_KEPT
from modsel.distributions.base import Distribution
from modsel.distributions.transformed import smearing
from modsel.folds.base import dependence_of
from modsel.formula.design import Design
from modsel.formula.identity import Identities
from modsel.formula.loader import Loader
from modsel.formula.notation import Notation
from modsel.formula.saver import Saver
from modsel.models.base import Fitted, Procedure, Setting, written_parameters
from modsel.models.families.weights import precisions_of
from modsel.models.findings import Coefficients, Confidence, Covariances, Detail, Evidence, roles_in
from modsel.models.regression import absorbed_errors, confidence
from modsel.models.regression.absorbed import Absorbed
from modsel.models.regression.absorbed_errors import AbsorbedAliases, AbsorbedCovariance, AbsorbedPredictor
from modsel.models.regression.covariance import Covariance, Mapped, covariance
from modsel.models.regression.curves import parametric
from modsel.models.regression.line import Aliases, LinearPredictor, require_determined
from modsel.models.regression.member import Member
from modsel.models.regression.scatter import Scatter, means, predicted, written_mean
from modsel.models.regression.solved import Solved
from modsel.models.regression.spanned import Spanned
from modsel.notes import Note
from modsel.sample.rows import Sample
from modsel.saved.entry import Entry


@dataclass(frozen=True, eq=False)
class Inference:
    coefficients: Coefficients | None  # a saved file holds only those of the whole choice
    of_slopes: Any  # what the linear predictor takes for its variances
    of_moments: np.ndarray | None = None  # for a transformed response
    aliases: Any = None
    parameters: dict[str, float] = field(default_factory=dict)


@dataclass(frozen=True, eq=False)
class FittedRegression(Fitted):
    setting: Setting
    line: LinearPredictor
    scatter: Scatter
    problems: Sequence[Note] = ()
    unscaled: Any = None  # (X'WX)^-1, for the distribution of least squares
    inference: Inference | None = None
    evidence: Evidence = Evidence()
    chosen: tuple[str, Procedure] | None = None

    kind = "regression"

    @classmethod
    def of(cls, solved: Solved, detail: Detail) -> FittedRegression:
        member, line = solved.member, _line(solved)
        moments = moments_of(member, line)
        if detail is Detail.MEANS:
            return cls(member.setting, line, Scatter(moments), solved.problems())

        scatter = Scatter(moments, list(solved.extras), solved.dispersion(), solved.freedom)
        unscaled = _unscaled(solved) if member.family.is_least_squares else None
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
        assert self.inference is not None
        return self.inference.parameters

    def coefficients(self) -> Coefficients:
        assert self.inference is not None and self.inference.coefficients is not None
        return self.inference.coefficients

    def confidence(self, sample: Sample) -> Confidence:
        assert self.inference is not None
        of_slopes, of_moments = self.inference.of_slopes, self.inference.of_moments
        eta, variances = self.line.eta(sample), self.line.variances(sample, of_slopes)
        require_determined(self.inference.aliases, sample)
        if (transform := self.setting.response.transform) is None:
            return confidence.through_link(self.setting.family, eta, variances, of_slopes.freedom)
        assert of_moments is not None
        return confidence.of_smeared(transform, eta, variances, of_slopes.freedom, self.scatter.moments, of_moments)

    def equation(self, name: str, prefix: str, notation: Notation) -> Iterator[str]:
        yield from written_mean(self.setting, name, prefix, self.scatter, notation)
        yield from self.line.equation(f"{prefix}eta", prefix, notation)
        yield from written_parameters(self, prefix, notation)

    def state(self, saver: Saver) -> dict[str, Any]:
        inference = self.inference
        assert inference is not None
        return self.setting.state(saver) | {
            "line": self.line.state(saver),
            "scatter": self.scatter.state(),
            "parameters": list(inference.parameters.items()),
            "unscaled_covariance": self.unscaled and self.unscaled.state(),
            "covariance": inference.of_slopes.state(),
            "covariance_of_moments": inference.of_moments,
            "aliases": inference.aliases and inference.aliases.state(saver),
        }

    @classmethod
    def restored(cls, state: Entry, loader: Loader, members: Callable[[Entry], Fitted]) -> FittedRegression:
        line: Any
        if state["line"]["absorbed"]:
            line, aliases = AbsorbedPredictor.restored(state["line"], loader), AbsorbedAliases.restored
            errors: Any = partial(AbsorbedCovariance.restored, size=len(line.kept), cells=len(line.values))
        else:
            line, aliases = LinearPredictor.restored(state["line"], loader), cast(Any, Aliases.restored)
            errors = partial(Covariance.restored, size=len(line.kept))
        scatter = Scatter.restored(state["scatter"])
        inference = Inference(
            None,
            errors(state["covariance"]),
            state["covariance_of_moments"].optional_array(len(scatter.moments) + 1, len(scatter.moments) + 1),
            aliases(state["aliases"], loader) if state["aliases"] else None,
            state["parameters"].named_numbers(),
        )
        unscaled = errors(state["unscaled_covariance"]) if state["unscaled_covariance"] else None
        return cls(Setting.restored(state, loader, line.design.formula), line, scatter, (), unscaled, inference)


def _line(solved: Solved) -> LinearPredictor:
    if isinstance(solved, Absorbed):
        return AbsorbedPredictor.of(solved)
    slopes = solved.to_slopes @ solved.coordinates
    return LinearPredictor(solved.design_to_predict(), solved.span.kept, solved.shifts, slopes, solved.level)


def _unscaled(solved: Solved) -> Any:
    if isinstance(solved, Absorbed):
        return absorbed_errors.unscaled_covariance(solved)
    return Covariance(solved.to_slopes / np.sqrt(solved.total_weight))


def moments_of(member: Member, line: LinearPredictor) -> Sequence[Any]:
    """Of the residuals, for a transformed response."""
    transform = member.response.transform
    return () if transform is None else smearing(transform, member.y - line.eta(member.sample), member.sample.copies)


def units_of(setting: Setting, sample: Sample) -> np.ndarray | None:
    """Each row's independent unit, if rows are not independent."""
    return sample.memo("units", lambda: dependence_of(setting.structure, sample).units())


def scale_of(setting: Setting) -> str:
    response = setting.response.factor.label if setting.response.transform else "the response"
    return f"the {setting.family.link} link of {response}"


def ratio_of(setting: Setting) -> str:
    """What the exponentials of its main coefficients are."""
    is_logged = setting.family.link == "identity" and setting.response.factor.function in ("log", "np.log")
    return "ratio of geometric means" if is_logged else setting.family.ratio


def coefficients_of(
    solved: Spanned, values: np.ndarray, variances: np.ndarray, freedom: Any, covariances: Covariances
) -> Coefficients:
    """From those of all the design's columns."""
    member = solved.member
    design, known, scale = member.design, Identities.of(member.sample), scale_of(member.setting)
    identities, codings = known.of_columns(design), known.codings(design)
    found = Coefficients(known.parts(design), values, variances, freedom, scale, identities, codings)
    roles = roles_in(design, ratio_of(member.setting))
    return parametric(replace(found, roles=roles, covariances=covariances, overlaps=solved.overlaps()), design)


def errors_of_moments(member: Member, line: LinearPredictor, freedom: float) -> np.ndarray | None:
    if (transform := member.response.transform) is None:
        return None
    units = units_of(member.setting, member.sample)
    return confidence.covariance_of_moments(
        transform, member.y - line.eta(member.sample), member.sample, units, freedom
    )


def _inference(solved: Solved, line: LinearPredictor) -> Inference:
    units = units_of(solved.member.setting, solved.member.sample)
    values, variances = np.full((2, solved.member.design.width), np.nan)
    errors: Any
    if isinstance(solved, Absorbed):
        errors, kept = absorbed_errors.covariance(solved, units), solved.member.numbers[line.kept]
        aliases: Any = AbsorbedAliases.of(solved)
        present = np.flatnonzero(solved.member.cells.is_present)
        columns = solved.member.indicators.start + present
        variances[kept] = errors.of_dense(solved.to_coefficients)
        values[columns], variances[columns] = solved.indicator_coefficients[present], errors.of_indicators()[present]
        dense = Mapped.of(errors.of_coordinates, solved.to_coefficients, kept, len(values))
        cells = np.full(len(values), -1)
        cells[columns] = present
        covariances: Covariances = absorbed_errors.AbsorbedCovariances(errors, dense, cells)
    else:
        of_coordinates, kept, aliases = covariance(solved, units), line.kept, Aliases.of(solved)
        errors = of_coordinates.mapped(solved.to_slopes)
        variances[kept] = of_coordinates.variances(solved.to_coefficients)
        covariances = Mapped.of(of_coordinates, solved.to_coefficients, kept, len(values))
    values[kept] = solved.to_coefficients @ solved.coordinates
    values[kept[:1]] += line.level
    coefficients = coefficients_of(solved, values, variances, errors.freedom, covariances)
    dispersion = solved.pearson_dispersion() if solved.family.is_quasi else solved.dispersion()
    parameters = solved.family.parameters(dispersion, solved.extras)
    return Inference(coefficients, errors, errors_of_moments(solved.member, line, errors.freedom), aliases, parameters)
