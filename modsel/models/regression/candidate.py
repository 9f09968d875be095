"""Linear and generalised linear models: the plain fit, which is the specification of every faster path."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from modsel.errors import ModselError
from modsel.formula.design import Design
from modsel.models.base import Candidate, Engines, Fitted, Setting
from modsel.models.families.catalogue import family_named
from modsel.models.findings import Detail
from modsel.models.regression.batch import batches
from modsel.models.regression.covariance import design_effect, is_robust
from modsel.models.regression.fitted import FittedRegression, units_of
from modsel.models.regression.member import Member, pool_of_one
from modsel.models.regression.solved import Solved, solve
from modsel.notes import Note
from modsel.sample.rows import Sample


def check_transform(setting: Setting) -> None:
    if setting.response.transform is not None and not setting.family.is_least_squares:
        raise ModselError(
            f"A {setting.family} model of {setting.response.factor.label} cannot be brought to the column's own scale. "
            "Model the column itself with a link, or use least squares."
        )


@dataclass(frozen=True, eq=False)
class Regression(Candidate):
    has_likelihood = takes_weights = takes_transforms = True

    def __post_init__(self) -> None:
        check_transform(self.setting)

    @property
    def engines(self) -> Engines:
        return batches

    def _solved(self, sample: Sample, with_rows: bool) -> Solved:
        member = Member(self.setting, sample)
        return solve(member, *pool_of_one(member, with_rows or not member.family.is_least_squares))

    @np.errstate(all="ignore")
    def fit(self, sample: Sample, detail: Detail) -> FittedRegression:
        needs_scores = detail is Detail.INFERENCE and is_robust(sample.weights_type, units_of(self.setting, sample))
        return FittedRegression.of(self._solved(sample, with_rows=needs_scores), detail)

    def doubts(self, sample: Sample) -> list[Note]:
        has_exposure = any("log(" in offset.label for offset in self.setting.formula.offsets)
        if not (has_exposure and self.setting.family.is_least_squares):
            return []
        if family_named("poisson").outside(self.setting.response.y(sample))[0].any():
            return []
        return [Note("Counts with a log offset are fitted as gaussian here", "try family='poisson' or 'negbin'")]

    def description(self, name: str) -> str:
        return f"{self.setting.formula} ({self.setting.family}{'' if '~' in name else f', named {name}'})"

    def learned(self, sample: Sample) -> list[str]:
        return [*super().learned(sample), *self.setting.family.learned]

    def most_parameters(self, sample: Sample) -> int:
        return len(Design.of(self.setting.formula, sample).parts) + self.setting.family.k

    def design_effect(self, sample: Sample) -> tuple[float, float] | None:
        try:
            solved = self._solved(sample, with_rows=True)
        except ModselError:
            return None
        loglik = solved.evidence().loglik
        # With hardly more rows than coefficients, the residuals say nothing of the weights' effect.
        if not np.isfinite(loglik) or not 0 < solved.span.rank <= len(sample) / 2:
            return None
        return loglik, design_effect(solved)

    @np.errstate(all="ignore")
    def library_model(self, fitted: Callable[[], Fitted], sample: Sample, index: pd.Index) -> Any:
        from modsel.models.regression.statsmodels_result import statsmodels_result  # statsmodels is slow to import

        return statsmodels_result(self._solved(sample, with_rows=True), index, units_of(self.setting, sample))
