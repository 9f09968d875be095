"""Linear and generalised linear models: the plain fit, which is the specification of every faster path."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from modsel.errors import ModselError
from modsel.formula.design import Design
from modsel.models.base import Engines, Fitted
from modsel.models.families.single import single
from modsel.models.findings import Detail
from modsel.models.likelihood import OfFamily
from modsel.models.regression import absorbed_errors
from modsel.models.regression.absorbed import Absorbed, member_of, solve_any
from modsel.models.regression.batch import batches
from modsel.models.regression.covariance import design_effect
from modsel.models.regression.fitted import FittedRegression, units_of
from modsel.models.regression.member import Member, pool_of_one
from modsel.models.regression.solved import Generalised, Solved
from modsel.sample.rows import Sample
lazy from modsel.models.regression.statsmodels_result import statsmodels_result


@dataclass(frozen=True, eq=False)
class Regression(OfFamily):
    is_dense: bool = False  # whether every column is formed, however many

    can_absorb = True

    @property
    def engines(self) -> Engines:
        return batches

    def _solved(self, sample: Sample, with_rows: bool) -> Solved:
        member = (Member if self.is_dense else member_of)(self.setting, sample)
        return solve_any(member, *pool_of_one(member, with_rows or not member.family.is_least_squares))

    @np.errstate(all="ignore")
    def fit(self, sample: Sample, detail: Detail) -> FittedRegression:
        return FittedRegression.of(self._solved(sample, with_rows=detail is Detail.INFERENCE), detail)

    def most_parameters(self, sample: Sample) -> int:
        return Design.of(self.setting.formula, sample).width + single(self.setting.family).k

    def design_effect(self, sample: Sample) -> tuple[float, float] | None:
        try:
            solved = self._solved(sample, with_rows=True)
        except ModselError:
            return None
        loglik = solved.evidence().loglik
        # With hardly more rows than coefficients, the residuals say nothing of the weights' effect.
        if not np.isfinite(loglik) or not 0 < solved.rank <= len(sample) / 2:
            return None
        return loglik, absorbed_errors.design_effect(solved) if isinstance(solved, Absorbed) else design_effect(solved)

    def overdispersion(self, sample: Sample) -> tuple[float, float] | None:
        try:
            solved = self._solved(sample, with_rows=True)
        except ModselError:
            return None
        assert isinstance(solved, Generalised)
        least = solved.member.likelihood_weights.least_overdispersion(solved.member.y)
        found = solved.evidence().loglik, float(np.maximum(solved.pearson_ratio(), least))
        return found if np.isfinite(found).all() else None

    @np.errstate(all="ignore")
    def library_model(self, fitted: Callable[[], Fitted], sample: Sample, index: pd.Index) -> Any:
        if Design.of(self.setting.formula, sample).excess(len(sample), can_absorb=False):
            raise ModselError(
                "statsmodels needs every column, and this design has too many. Use .chosen, or result[name]."
            )
        solved = replace(self, is_dense=True)._solved(sample, with_rows=True)
        return statsmodels_result(solved, index, units_of(self.setting, sample))
