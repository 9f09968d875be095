"""statsmodels' models and results, made to know a modsel design. Importing this imports statsmodels, which is slow.

A model carries the design in patsy's form, so whatever statsmodels derives from it has the terms and predicts from a
frame. A result adds what statsmodels' own formulas lack: offsets, and coefficients that have no jackknife error.
"""

import copy
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from statsmodels.genmod import generalized_linear_model as generalised
from statsmodels.regression import linear_model as linear
from statsmodels.stats.contrast import ContrastResults

from modsel.errors import ModselError
from modsel.formula.design import Design
from modsel.formula.patsy_design import design_info
from modsel.formula.reader import Reader
from modsel.sample.frames import as_frame
from modsel.sample.rows import Sample, require_rows


@dataclass(frozen=True, eq=False)
class Translator:
    """From a frame of data to a model's columns."""

    design: Design
    kept: np.ndarray
    sample: Sample

    @property
    def names(self) -> list[str]:
        return np.array(self.design.names, object)[self.kept].tolist()

    def read(self, data: Any) -> Sample:
        sample = require_rows(Reader(self.design.formula.factors).read(as_frame(data), "The model", like=self.sample))
        if unseen := self.design.unseen(sample):
            raise ModselError(f"{next(iter(unseen))} has a level that the training rows lacked. Recode it.")
        return sample

    def columns(self, sample: Sample) -> pd.DataFrame:
        columns = self.design.matrix(sample).columns
        columns = [np.ones(len(sample)), *columns] if self.design.formula.intercept else columns
        return pd.DataFrame(np.array([columns[number] for number in self.kept], np.float64).T, sample.rows, self.names)

    def arguments(self, exog: Any, options: dict[str, Any]) -> dict[str, Any]:
        """The keywords of a prediction, with a frame of data turned into columns and an offset."""
        options = options | {"exog": exog, "transform": False}
        if not (isinstance(exog, dict) or hasattr(exog, "columns")):
            return options
        frame = as_frame(exog)
        if list(frame) == self.names and not self.design.formula.offsets:
            return options
        sample, every = self.read(frame), range(len(frame))
        if (offset := self.design.matrix(sample).offset) is not None:
            options.setdefault("offset", pd.Series(offset, sample.rows).reindex(every).to_numpy())
        return options | {"exog": self.columns(sample).reindex(every).set_axis(frame.index)}


class _Model:
    data: Any
    translator: Translator

    def describe(self, translator: Translator) -> None:
        self.translator, self.formula = translator, str(translator.design.formula)
        # statsmodels renamed this in 0.15.
        self.data.design_info = self.data.model_spec = design_info(translator.design, translator.kept, translator.read)

    def __getstate__(self) -> dict[str, Any]:
        data = object.__new__(type(self.data))
        vars(data).update({k: v for k, v in vars(self.data).items() if k not in ("design_info", "model_spec")})
        return vars(self) | {"data": data}  # patsy's objects cannot pickle

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        if "translator" in state:
            self.describe(self.translator)


class OLS(_Model, linear.OLS):
    pass


class WLS(_Model, linear.WLS):
    pass


class GLM(_Model, generalised.GLM):
    def predict(self, params: Any, exog: Any = None, exposure: Any = None, offset: Any = None, **options: Any) -> Any:
        is_new = exog is not None and exog is not self.exog and hasattr(self, "translator")
        if is_new and offset is None and exposure is None and self.translator.design.formula.offsets:
            raise ModselError("The model has an offset, which statsmodels would take for zero here. Pass offset=.")
        return super().predict(params, exog, exposure, offset, **options)


class _Results:
    model: Any
    params: np.ndarray
    cov_type: str
    cov_params_default: np.ndarray
    df_resid_inference: float
    df_resid: float
    scale: float

    def predict(self, exog: Any = None, **options: Any) -> Any:
        return super().predict(**self.model.translator.arguments(exog, options))  # type: ignore[misc]

    def get_prediction(self, exog: Any = None, **options: Any) -> Any:
        results = copy.copy(self)  # statsmodels' intervals for predictions overlook df_resid_inference
        results.scale, results.df_resid = self.scale, getattr(self, "df_resid_inference", self.df_resid)
        return super(_Results, results).get_prediction(**self.model.translator.arguments(exog, options))  # type: ignore[misc]

    def cov_params(
        self, r_matrix: Any = None, column: Any = None, scale: Any = None, cov_p: Any = None, other: Any = None
    ) -> Any:
        """A coefficient without an error spoils only the contrasts that hold it."""
        plain = super().cov_params  # type: ignore[misc]
        if r_matrix is None or cov_p is not None or other is not None:
            return plain(r_matrix, column, scale, cov_p, other)
        whole = plain(scale=scale)
        spoilt: Any = np.atleast_2d(r_matrix)[:, np.isnan(whole.diagonal())].any(axis=1)
        matrix = plain(r_matrix, cov_p=np.nan_to_num(whole))
        return np.where(spoilt | spoilt[:, None], np.nan, matrix) if spoilt.any() else matrix

    def wald_test(self, r_matrix: Any, cov_p: Any = None, invcov: Any = None, **options: Any) -> Any:
        """Under the jackknife, Hotelling's form of the test, since the covariance rests on few units."""
        is_own = invcov is None and (cov_p is None or np.array_equal(cov_p, self.cov_params(), equal_nan=True))
        if self.cov_type != "jackknife" or not is_own:
            return super().wald_test(r_matrix, cov_p=cov_p, invcov=invcov, **options)  # type: ignore[misc]
        constraint = self.model.data.design_info.linear_constraint(r_matrix)
        gaps, matrix = constraint.coefs @ self.params - constraint.constants[:, 0], self.cov_params(constraint.coefs)
        q, units, statistic = np.linalg.matrix_rank(constraint.coefs), self.df_resid_inference + 1, np.nan
        if q < units and np.isfinite(matrix).all():
            scaled = gaps / (errors := np.sqrt(matrix.diagonal()))
            wald = scaled @ np.linalg.pinv(matrix / np.outer(errors, errors), hermitian=True) @ scaled
            statistic = wald * (units - q) / (q * (units - 1))
        return ContrastResults(F=statistic, df_denom=max(units - q, 0), df_num=q)


class OLSResults(_Results, linear.OLSResults):
    pass


class RegressionResults(_Results, linear.RegressionResults):
    pass


class GLMResults(_Results, generalised.GLMResults):
    pass
