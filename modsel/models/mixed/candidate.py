"""A regression with random effects, by maximum likelihood: exactly if it is linear, and else by Laplace's method."""

from contextlib import suppress
from dataclasses import dataclass
from weakref import WeakValueDictionary

import numpy as np

from modsel.algebra.mixed.roots import Roots
from modsel.errors import ModselError
from modsel.formula.design import Design
from modsel.formula.groupings import varying_in
from modsel.models.base import Engines, Fitted
from modsel.models.families.joint import JointFamily
from modsel.models.findings import Detail
from modsel.models.joint.solved import check_parts
from modsel.models.likelihood import OfFamily
from modsel.models.mixed import findings
from modsel.models.mixed.checks import check_effects
from modsel.models.mixed.engine import engines
from modsel.models.mixed.fitted_joint import fitted
from modsel.models.mixed.generalised import GeneralisedProblem
from modsel.models.mixed.joint import JointMixedProblem
from modsel.models.mixed.linear import LinearProblem
from modsel.models.mixed.problem import Problem
from modsel.models.mixed.quasi import QuasiProblem
from modsel.models.unanimous import Unanimous
from modsel.sample.rows import Sample


@dataclass(frozen=True, eq=False)
class Mixed(OfFamily):
    reml: bool = False

    takes_smooths = keeps_predictions = True

    @property
    def engines(self) -> Engines:
        return engines

    def check(self, sample: Sample) -> None:
        super().check(sample)
        check_effects(self.setting, sample)
        if isinstance(self.setting.family, JointFamily):
            check_parts(self.setting, sample)

    def problem(self, sample: Sample) -> Problem:
        if self.setting.family.is_least_squares:
            return LinearProblem(self.setting, sample, self.reml)
        # While an engine holds one, a result's Fit need not solve it again.
        held: WeakValueDictionary[Mixed, Problem] = sample.memo("mixed problems", WeakValueDictionary)
        if (problem := held.get(self)) is None:
            problem = held[self] = self._approximated(sample)
        return problem

    def _approximated(self, sample: Sample) -> Problem:
        if isinstance(self.setting.family, JointFamily):
            return JointMixedProblem(self.setting, sample)
        return (QuasiProblem if self.setting.family.is_quasi else GeneralisedProblem)(self.setting, sample)

    @np.errstate(all="ignore")
    def fit(self, sample: Sample, detail: Detail) -> Fitted:
        return Unanimous.of(self.setting, sample) or fitted(self.problem(sample), detail)

    @property
    def manner(self) -> str:
        return f"{super().manner}, by REML" if self.reml else super().manner

    def learned(self, sample: Sample) -> list[str]:
        slopes = [Design.of(term.columns, sample).learned for term in self.setting.formula.random]
        own = [*(factor.label for factors in slopes for factor in factors), "the variances of the random effects"]
        return [*super().learned(sample), *own]

    def most_parameters(self, sample: Sample) -> int:
        formula = self.setting.formula
        design = Design.of(formula, sample)
        return design.width + design.wiggle_count + Roots([one.blocks for one in varying_in(formula, sample)]).size

    def overdispersion(self, sample: Sample) -> tuple[float, float] | None:
        with suppress(ModselError):
            problem = self.problem(sample)
            if isinstance(problem, GeneralisedProblem) and np.isfinite(loglik := findings.evidence(problem).loglik):
                return loglik, problem.overdispersion()
        return None

    def method_of_fitting(self) -> list[str]:
        if self.setting.family.is_quasi:
            how = "Quasi-likelihood mixed models were fitted by Laplace's approximation, at their Pearson dispersion."
        elif not self.setting.family.is_least_squares:
            how = "Generalised mixed models were fitted by maximum likelihood with Laplace's approximation."
        elif self.reml:
            how = "Models fitted by REML took their criteria from the maximum of the full likelihood."
        else:
            how = "Linear mixed models were fitted by maximum likelihood, except where REML is stated."
        sentences = [how]
        if self.setting.formula.smooths:
            sentences.append(
                "Beside random effects, smooths were cubic regression splines taken as further effects, as in gamm."
            )
        sentences.append(
            "Known groups were predicted at their conditional modes, and new ones by integrating over the effects."
        )
        return sentences
