"""A regression with smooths, as a candidate, and its engine."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from modsel.algebra.membership import Membership
from modsel.distributions.base import Distribution
from modsel.errors import ModselError
from modsel.formula.design import Design
from modsel.formula.syntax import Term
from modsel.models.base import Candidate, Engines, Fitted, Setting
from modsel.models.engine import Engine, FoldFits
from modsel.models.families.joint import JointFamily
from modsel.models.findings import Detail, Evidence
from modsel.models.joint.candidate import JointRegression
from modsel.models.joint.solved import check_parts
from modsel.models.likelihood import OfFamily
from modsel.models.mixed import findings
from modsel.models.mixed.candidate import Mixed
from modsel.models.regression.candidate import Regression
from modsel.models.regression.stacked import ByStacks
from modsel.models.smooth.joint import JointSmoothed
from modsel.models.smooth.single import SingleSmoothed
from modsel.models.smooth.smoothed import Smoothed
from modsel.models.unanimous import Unanimous
from modsel.notes import Note
from modsel.sample.rows import Sample

_MARGINAL = Note("criteria take the smooths for random effects, as in the mixed models")


@dataclass(frozen=True, eq=False)
class Additive(OfFamily):
    takes_smooths = keeps_predictions = True

    @property
    def engines(self) -> Engines:
        return engines

    def check(self, sample: Sample) -> None:
        super().check(sample)
        if isinstance(self.setting.family, JointFamily):
            check_parts(self.setting, sample)

    def keeping(self, terms: Sequence[Term]) -> Candidate:
        return without_effects(super().keeping(terms).setting)

    def smoothed(self, sample: Sample) -> Smoothed:
        return (JointSmoothed if isinstance(self.setting.family, JointFamily) else SingleSmoothed)(self.setting, sample)

    def evidence(self, smoothed: Smoothed) -> Evidence:
        own = smoothed.own_evidence() if smoothed.has_likelihood else Evidence()
        found = replace(own, k=smoothed.k, problems=[*smoothed.problems(), *own.problems, *smoothed.remarks()])
        if not self.setting.is_marginal or np.isnan(found.loglik):
            return found
        try:
            marginal = findings.evidence(Mixed(self.setting).problem(smoothed.member.sample))
        except ModselError:
            marginal = Evidence()
        return replace(found, k=marginal.k, loglik=marginal.loglik, problems=[_MARGINAL, *found.problems])

    @np.errstate(all="ignore")
    def fit(self, sample: Sample, detail: Detail) -> Fitted:
        if (unanimous := Unanimous.of(self.setting, sample)) is not None:
            return unanimous
        smoothed = self.smoothed(sample)
        return smoothed.fitted(detail, self.evidence(smoothed) if detail is Detail.INFERENCE else Evidence())

    def learned(self, sample: Sample) -> list[str]:
        return [*super().learned(sample), "the smoothness"]

    def method_of_fitting(self) -> list[str]:
        how = "Smooths were cubic regression splines, whose smoothness was chosen by REML, as in mgcv."
        counted = "Their criteria counted effective degrees of freedom, corrected as by Wood, Pya and Säfken (2016)."
        return [how] if self.setting.is_marginal else [how, counted]

    def most_parameters(self, sample: Sample) -> int:
        design = Design.of(self.setting.formula, sample)
        return design.width + design.wiggle_count + int(self.setting.family.has_dispersion)

    def design_effect(self, sample: Sample) -> tuple[float, float] | None:
        with suppress(ModselError):
            smoothed = self.smoothed(sample)
            if np.isfinite(loglik := self.evidence(smoothed).loglik) and smoothed.k <= len(sample) / 2:
                return loglik, smoothed.design_effect()
        return None

    def overdispersion(self, sample: Sample) -> tuple[float, float] | None:
        if self.setting.is_marginal:
            return Mixed(self.setting).overdispersion(sample)
        with suppress(ModselError):
            smoothed = self.smoothed(sample)
            if isinstance(smoothed, SingleSmoothed) and np.isfinite(loglik := self.evidence(smoothed).loglik):
                least = smoothed.member.likelihood_weights.least_overdispersion(smoothed.member.y)
                return loglik, max(smoothed.pearson_ratio(), least)
        return None


def without_effects(setting: Setting) -> Candidate:
    if setting.formula.smooths:
        return Additive(setting)
    return JointRegression(setting) if isinstance(setting.family, JointFamily) else Regression(setting)


def engines(candidates: Mapping[int, Any], sample: Sample, failures: dict[int, str]) -> Iterator[AdditiveEngine]:
    for number, candidate in candidates.items():
        try:
            engine = AdditiveEngine(number, candidate, candidate.smoothed(sample))
        except ModselError as error:
            failures[number] = str(error)
        else:
            yield engine


class AdditiveEngine(Engine):
    """It has one member."""

    def __init__(self, number: int, candidate: Additive, smoothed: Smoothed) -> None:
        self.numbers, self.candidate, self.smoothed = [number], candidate, smoothed

    @cached_property
    def _evidence(self) -> Evidence:
        return self.candidate.evidence(self.smoothed)

    @np.errstate(all="ignore")
    def k(self, member: int) -> float:
        return self._evidence.k

    def evidence(self, member: int) -> Evidence:
        return self._evidence

    def in_sample(self, members: np.ndarray, detail: Detail) -> Iterator[Distribution]:
        yield self.smoothed.fitted(detail, Evidence()).predict(self.smoothed.member.sample)

    def cross(self, membership: Membership, detail: Detail) -> FoldFits | None:
        if not isinstance(self.smoothed, SingleSmoothed):
            return None
        return ByStacks([self.smoothed.fixed], membership, detail)
