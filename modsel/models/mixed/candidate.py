"""A regression with random effects, by maximum likelihood: exactly if it is linear, and else by Laplace's method."""

from dataclasses import dataclass

import numpy as np

from modsel.formula.design import Design
from modsel.models.base import Candidate, Engines
from modsel.models.findings import Detail
from modsel.models.mixed.checks import check_effects
from modsel.models.mixed.engine import engines
from modsel.models.mixed.fitted import FittedMixed
from modsel.models.mixed.generalised import GeneralisedProblem
from modsel.models.mixed.linear import LinearProblem
from modsel.models.mixed.problem import Problem
from modsel.models.regression.candidate import check_transform
from modsel.sample.rows import Sample


@dataclass(frozen=True, eq=False)
class Mixed(Candidate):
    reml: bool = False

    has_likelihood = takes_weights = takes_transforms = keeps_predictions = True

    def __post_init__(self) -> None:
        check_transform(self.setting)

    @property
    def engines(self) -> Engines:
        return engines

    def check(self, sample: Sample) -> None:
        super().check(sample)
        check_effects(self.setting, sample)

    def problem(self, sample: Sample) -> Problem:
        if self.setting.family.is_least_squares:
            return LinearProblem(self.setting, sample, self.reml)
        return GeneralisedProblem(self.setting, sample)

    @np.errstate(all="ignore")
    def fit(self, sample: Sample, detail: Detail) -> FittedMixed:
        return FittedMixed.of(self.problem(sample), detail)

    def description(self, name: str) -> str:
        kind = f"{self.setting.family}, by REML" if self.reml else self.setting.family
        return f"{self.setting.formula} ({kind}{'' if '~' in name else f', named {name}'})"

    def learned(self, sample: Sample) -> list[str]:
        slopes = [Design.of(term.columns, sample).learned for term in self.setting.formula.random]
        own = [*(factor.label for factors in slopes for factor in factors), "the variances of the random effects"]
        return [*super().learned(sample), *own, *self.setting.family.learned]

    def method_of_fitting(self) -> list[str]:
        if not self.setting.family.is_least_squares:
            how = "Generalised mixed models were fitted by maximum likelihood with Laplace's approximation."
        elif self.reml:
            how = "Models fitted by REML took their criteria from the maximum of the full likelihood."
        else:
            how = "Linear mixed models were fitted by maximum likelihood, except where REML is stated."
        return [
            how,
            "Known groups were predicted at their conditional modes, and new ones by integrating over the effects.",
        ]
