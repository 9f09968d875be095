"""A fitted mixed model: what is left of its Problem once the rows are gone."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from modsel.algebra.least_squares import LEAST_KEPT
from modsel.algebra.mixed.layout import Rows, rows_of
from modsel.distributions.base import Distribution
from modsel.distributions.continuous import Normal
from modsel.distributions.transformed import restored
from modsel.formula.design import Design
from modsel.formula.groupings import Varying
from modsel.formula.loader import Loader
from modsel.formula.notation import Notation
from modsel.formula.saver import Saver
from modsel.models.base import Fitted, Procedure, Setting, written_parameters
from modsel.models.families.weights import precisions_of
from modsel.models.findings import Coefficients, Confidence, Detail, Evidence
from modsel.models.mixed import findings, written
from modsel.models.mixed.errors import Errors, Freedom
from modsel.models.mixed.predicted import Unknowns, means, of_new_groups, predicted, residual_moments
from modsel.models.mixed.problem import wiggles_of, with_wiggles
from modsel.models.mixed.single import SingleProblem
from modsel.models.regression import confidence
from modsel.models.regression.line import Aliases, LinearPredictor, require_determined
from modsel.models.regression.scatter import Scatter
from modsel.notes import Note
from modsel.sample.rows import Sample
from modsel.saved.entry import Entry


@dataclass(frozen=True, eq=False)
class FittedMixed(Fitted):
    setting: Setting
    line: LinearPredictor
    to_slopes: np.ndarray  # from coordinates
    varying: Sequence[Varying]
    effects: np.ndarray
    covariances: Sequence[np.ndarray]
    scatter: Scatter
    errors: Errors | None
    freedom: Freedom | None
    problems: Sequence[Note] = ()
    known_coefficients: Coefficients | None = None
    aliases: Aliases | None = None
    own_parameters: dict[str, float] = field(default_factory=dict)  # the family's, and the smooths'
    evidence: Evidence = Evidence()
    chosen: tuple[str, Procedure] | None = None

    kind = "mixed"

    @classmethod
    def of(cls, problem: SingleProblem, detail: Detail) -> FittedMixed:
        setting, fixed, estimates = problem.setting, problem.fixed, problem.whole.estimates
        transform, is_linear = setting.response.transform, setting.family.is_least_squares
        slopes = fixed.to_slopes @ estimates.coordinates[0]
        line = LinearPredictor(fixed.design_to_predict(), fixed.span.kept, fixed.shifts, slopes, fixed.level)
        needs_errors = detail is Detail.INFERENCE or transform is not None or (is_linear and detail > Detail.MEANS)
        errors = problem.errors(estimates, 0) if needs_errors else None
        moments = []
        if transform is not None:
            residuals = problem.member.y - line.eta(problem.sample) - problem.layout.spread(estimates.effects)[0]
            weights = problem.member.likelihood_weights
            expected = estimates.dispersion[0] * np.average(1 / weights.precisions, weights=weights.copies)
            moments = residual_moments(transform, residuals, weights.copies, expected)
        scatter = Scatter(
            moments, list(estimates.extras[0]), estimates.dispersion[0] if detail > Detail.MEANS else None
        )
        covariances = [covariance[0] for covariance in estimates.covariances]
        fit = cls(
            setting,
            line,
            fixed.to_slopes,
            problem.varying,
            estimates.effects[0],
            covariances,
            scatter,
            errors,
            problem.freedom(problem.sample.n, problem.levels) if needs_errors else None,
            findings.problems(problem),
        )
        if detail < Detail.INFERENCE or errors is None:
            return fit
        coefficients = findings.coefficients(problem, errors)
        return replace(
            fit,
            known_coefficients=coefficients,
            aliases=Aliases.of(fixed),
            own_parameters=findings.curve_parameters(problem, errors)
            | problem.family.parameters(problem.dispersion(), estimates.extras[0]),
            evidence=findings.evidence(problem),
        )

    @property
    def designs(self) -> list[Design]:
        return [self.line.design, *(design for one in self.varying for design in one.designs)]

    @property
    def is_positive(self) -> bool:
        return self.setting.family.is_positive

    def scatter_of(self, sample: Sample) -> Scatter:
        return self.scatter

    def placed(self, sample: Sample) -> tuple[np.ndarray, Rows, list[np.ndarray], np.ndarray]:
        """Each row's linear predictor; its effects; by grouping, whether it is new; and the variance from those."""
        codes = [one.grouping.codes(sample) for one in self.varying]
        columns = [one.columns(sample) for one in self.varying]
        levels = [one.grouping.count for one in self.varying]
        rows = rows_of(*with_wiggles(codes, columns, levels, wiggles_of(self.line.design, sample)))
        eta = self.line.eta(sample) + np.einsum("re,re->r", self.effects[rows.places], rows.values)
        are_new = [own < 0 for own in codes]
        return eta, rows, are_new, of_new_groups(columns, self.covariances, are_new)

    def _located(self, sample: Sample, with_errors: bool) -> tuple[np.ndarray, Unknowns]:
        """Each row's linear predictor, and what is unknown about it."""
        eta, rows, are_new, of_new = self.placed(sample)
        if not with_errors and self.setting.response.transform is None:
            return eta, Unknowns(of_new)
        assert self.errors is not None and self.freedom is not None
        of_known, of_coefficients = self.errors.from_effects(rows), self._from_coefficients(sample, rows, self.errors)
        return eta, Unknowns(of_new, of_known, of_coefficients, self.freedom.of_rows(are_new))

    def _from_coefficients(self, sample: Sample, rows: Rows, errors: Errors) -> np.ndarray:
        variances = np.zeros(len(sample))
        for some, chunk in self.line.chunks(sample):
            variances[some] = errors.from_coefficients(chunk.T @ self.to_slopes, rows.take(some))
        return variances

    def _precisions(self, sample: Sample) -> np.ndarray:
        return precisions_of(self.setting.response, self.setting.family.kind, sample)

    def means(self, sample: Sample) -> np.ndarray:
        eta, unknowns = self._located(sample, with_errors=False)
        return means(self.setting, eta, self.scatter_of(sample), unknowns)

    def predict(self, sample: Sample) -> Distribution:
        is_whole = self.scatter.dispersion is not None
        eta, unknowns = self._located(sample, with_errors=is_whole and self.setting.family.is_least_squares)
        return predicted(
            self.setting, eta, self.scatter_of(sample), unknowns, self._precisions(sample) if is_whole else None
        )

    def of_own_rows(self, sample: Sample) -> Distribution:
        """A linear model predicts each observation as if it were left out, at the same variances."""
        if not self.setting.family.is_least_squares:
            return self.predict(sample)
        eta, unknowns = self._located(sample, with_errors=True)
        y, variances = self.setting.response.y(sample), self.scatter.dispersion / self._precisions(sample)
        kept = 1 - (unknowns.of_known + unknowns.of_coefficients) / variances
        kept[kept < LEAST_KEPT] = np.nan
        left_out = Normal(y - (y - eta) / kept, np.sqrt(variances / kept))
        return restored(left_out, self.setting.response.transform, self.scatter.moments)

    def parameters(self) -> dict[str, float]:
        found: dict[str, float] = {}
        for varying, covariance in zip(self.varying, self.covariances, strict=True):
            found |= findings.variance_parameters(varying, covariance)
        return found | self.own_parameters

    def random_effects(self) -> dict[str, pd.DataFrame]:
        frames, parts = {}, np.split(self.effects, np.cumsum([one.size for one in self.varying]))[:-1]
        for one, effects in zip(self.varying, parts, strict=True):
            values = (one.whitening @ effects.reshape(len(one.names), -1)).T
            frames[one.grouping.name] = pd.DataFrame(values, one.grouping.labels(), list(one.names))
        return frames

    def coefficients(self) -> Coefficients:
        assert self.known_coefficients is not None
        return self.known_coefficients

    def confidence(self, sample: Sample) -> Confidence:
        """A new group's mean is the population's, so it has the error of the effects' variance, not of an effect."""
        require_determined(self.aliases, sample)
        eta, unknowns = self._located(sample, with_errors=True)
        assert self.freedom is not None
        # Even a known group's mean is shrunk by a variance that only the groups can inform.
        setting, freedom = self.setting, np.minimum(unknowns.freedom, max(self.freedom.between))

        def mean_at(eta: np.ndarray, stretch: float = 1.0) -> np.ndarray:
            return means(setting, eta, self.scatter, replace(unknowns, of_new=stretch * unknowns.of_new))

        nudge = 1e-3 * np.sqrt(unknowns.of_known + unknowns.of_coefficients)
        from_eta = (mean_at(eta + nudge) - mean_at(eta - nudge)) / 2e-3
        from_variance = (mean_at(eta, 1.001) - mean_at(eta, 0.999)) / 2e-3 * np.sqrt(2 / freedom)
        mean, se = mean_at(eta), np.hypot(from_eta, from_variance)
        if (transform := setting.response.transform) is not None:
            # The residuals' variance is smeared in too, and has an error of its own.
            error = (self.scatter.dispersion or 0) * np.sqrt(2 / self.freedom.within)
            from_noise = means(setting, eta, self.scatter, replace(unknowns, of_new=unknowns.of_new + error)) - mean
            return confidence.on_log_scale(mean, np.hypot(se, from_noise), transform.least, freedom)
        centre = setting.family.linked(mean) if unknowns.of_new.any() else eta
        return confidence.through_link(
            setting.family, centre, (se / setting.family.function.slope(centre, mean)) ** 2, freedom
        )

    def equation(self, name: str, prefix: str, notation: Notation) -> Iterator[str]:
        yield from self._written_fixed(name, prefix, notation, written.terms(self.varying, prefix))
        yield from written.effects(self.varying, self.random_effects(), prefix, notation)
        yield from written_parameters(self, prefix, notation)

    @property
    def line_with_wiggles(self) -> LinearPredictor:
        return self.line.and_wiggles(self.effects[sum(one.size for one in self.varying) :])

    def _written_fixed(self, name: str, prefix: str, notation: Notation, effects: Sequence[str]) -> Iterator[str]:
        if (transform := self.setting.response.transform) is None:
            yield from self.setting.family.equation(name, f"{prefix}eta", prefix)
        else:
            yield f"{name} = {transform.written(f'{prefix}eta', self.scatter.moments, notation.number, f'{prefix}v')}"
            yield f"{prefix}v is the variance of the row's effects, given the training rows. A saved fit holds it"
        yield from self.line_with_wiggles.equation(f"{prefix}eta", prefix, notation, effects)

    def effects_state(self, saver: Saver) -> dict[str, Any]:
        """All but the fixed part."""
        assert self.errors is not None and self.freedom is not None
        groupings = zip(self.varying, self.covariances, self.freedom.between, strict=True)
        return self.setting.state(saver) | {
            "groupings": [one.state(saver) | {"covariance": own, "freedom": left} for one, own, left in groupings],
            "whitened_effects": self.effects,
            "errors": self.errors.state(),
            "freedom_within": self.freedom.within,
            "scatter": self.scatter.state(),
            "parameters": list(self.own_parameters.items()),
        }

    @classmethod
    def around(cls, line: LinearPredictor, to_slopes: np.ndarray, size: int, state: Entry, loader: Loader) -> Self:
        """From that state, and a fixed part with so many coordinates."""
        groupings = list(state["groupings"])
        varying = [Varying.restored(own, loader) for own in groupings]
        effects = state["whitened_effects"].array(sum(one.size for one in varying) + line.design.wiggle_count)
        return cls(
            Setting.restored(state, loader, line.design.formula),
            line,
            to_slopes,
            varying,
            effects,
            [own["covariance"].array(*one.whitening.shape) for own, one in zip(groupings, varying, strict=True)],
            Scatter.restored(state["scatter"]),
            Errors.restored(state["errors"], size, len(effects)),
            Freedom(state["freedom_within"].number(), [own["freedom"].number() for own in groupings]),
            own_parameters=state["parameters"].named_numbers(),
        )

    def state(self, saver: Saver) -> dict[str, Any]:
        fixed = {"line": self.line.state(saver), "to_slopes": self.to_slopes}
        return fixed | self.effects_state(saver) | {"aliases": self.aliases and self.aliases.state(saver)}

    @classmethod
    def restored(cls, state: Entry, loader: Loader, members: Callable[[Entry], Fitted]) -> FittedMixed:
        line = LinearPredictor.restored(state["line"], loader)
        fit = cls.around(line, state["to_slopes"].array(len(line.kept), len(line.kept)), len(line.kept), state, loader)
        return replace(fit, aliases=Aliases.restored(state["aliases"], loader) if state["aliases"] else None)
