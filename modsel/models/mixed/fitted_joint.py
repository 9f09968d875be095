"""A fitted mixed model in a joint family, whose extras differ from row to row."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from modsel.algebra.mixed.layout import Rows
from modsel.formula.design import Design
from modsel.formula.loader import Loader
from modsel.formula.notation import Notation
from modsel.formula.saver import Saver
from modsel.models.base import Fitted
from modsel.models.findings import Confidence, Detail
from modsel.models.joint import errors
from modsel.models.joint.fitted import Inference
from modsel.models.joint.lines import Lines
from modsel.models.mixed import findings
from modsel.models.mixed.fitted import FittedMixed
from modsel.models.mixed.integrated import integrated_mean
from modsel.models.mixed.joint import JointMixedProblem
from modsel.models.mixed.problem import Problem
from modsel.models.mixed.single import SingleProblem
from modsel.models.regression.covariance import Covariance
from modsel.models.regression.scatter import Scatter
from modsel.sample.rows import Sample
from modsel.saved.entry import Entry


@dataclass(frozen=True, eq=False)
class FittedJointMixed(FittedMixed):
    lines: Any = None
    inference: Inference | None = None

    kind = "joint mixed"

    @property
    def designs(self) -> list[Design]:
        return [*self.lines.designs, *super().designs]

    def scatter_of(self, sample: Sample) -> Scatter:
        return Scatter((), self.lines.etas(sample)[1:], 1.0)

    def confidence(self, sample: Sample) -> Confidence:
        """As for a single family, but through every part."""
        assert self.inference is not None and self.errors is not None and self.freedom is not None
        self.inference.require_determined(sample)
        family: Any = self.setting.family
        eta, rows, are_new, of_new = self.placed(sample)
        etas, xs = [eta, *self.lines.etas(sample)[1:]], self.lines.xs(sample)
        freedom = np.minimum(self.freedom.of_rows(are_new), max(self.freedom.between))

        def mean_at(etas: list[Any], stretch: float = 1.0) -> np.ndarray:
            return integrated_mean(family, etas[0], stretch * of_new, etas[1:])

        in_variance = (mean_at(etas, 1.001) - mean_at(etas, 0.999)).reshape(len(eta), -1) / 2e-3
        variances = in_variance**2 * (2 / freedom)[:, None]
        for entry, slopes in enumerate(errors.slopes_of_mean(family, mean_at, etas).transpose(2, 0, 1)):
            own = Rows(rows.places, rows.values * slopes[0, :, None])
            variances[:, entry] += self.errors.from_coefficients(errors.gradients_of_mean(xs, slopes), own)
            variances[:, entry] += self.errors.from_effects(own)
        return errors.confidence(family, mean_at(etas), variances, freedom, self.inference.is_separated)

    def _written_fixed(self, name: str, prefix: str, notation: Notation, effects: Sequence[str]) -> Iterator[str]:
        lines = replace(self.lines, lines=[self.line_with_wiggles, *self.lines.lines[1:]])
        return lines.equation(self.setting.family, name, prefix, notation, effects)

    def state(self, saver: Saver) -> dict[str, Any]:
        assert self.inference is not None
        return {"parts": self.lines.state(saver), **self.inference.state(saver), **self.effects_state(saver)}

    @classmethod
    def restored(cls, state: Entry, loader: Loader, members: Callable[[Entry], Fitted]) -> FittedJointMixed:
        lines: Any = Lines.restored(state["parts"], loader)
        fit = cls.around(lines.lines[0], lines.to_slopes[0], lines.size, state, loader)
        return replace(fit, lines=lines, inference=Inference.restored(state, loader, lines.size))


def fitted(problem: Problem, detail: Detail) -> FittedMixed:
    if isinstance(problem, SingleProblem):
        return FittedMixed.of(problem, detail)
    assert isinstance(problem, JointMixedProblem)
    estimates = problem.whole.estimates
    lines: Any = Lines.of(problem.fixed, problem.point, problem.limits)
    fit = FittedJointMixed(
        problem.setting,
        lines.lines[0],
        lines.to_slopes[0],
        problem.varying,
        estimates.effects[0],
        [covariance[0] for covariance in estimates.covariances],
        Scatter(dispersion=1.0),
        None,
        None,
        findings.problems(problem),
        lines=lines,
    )
    if detail < Detail.INFERENCE:
        return fit
    found = problem.errors(estimates, 0)
    covariance = Covariance(np.eye(len(problem.point)), found.of_coordinates)
    inference = Inference.of(problem.fixed, problem.point, problem.limits, covariance)
    return replace(
        fit,
        errors=found,
        freedom=problem.freedom(problem.sample.n, problem.levels),
        known_coefficients=inference.coefficients,
        own_parameters=findings.curve_parameters(problem, found) | inference.parameters,
        evidence=findings.evidence(problem),
        inference=inference,
    )
