"""A regression as a statsmodels result.

The coefficients are modsel's own, because statsmodels solves by a pseudo-inverse that loses rank on raw polynomials
and huge means. Everything that the result derives from them is statsmodels'.
"""

import warnings
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from modsel.algebra.newton import Status
from modsel.errors import ModselError
from modsel.formula.design import Design
from modsel.models.pooled import Solved
from modsel.models.regression import Regression, unshifted
from modsel.sample.frames import as_frame
from modsel.sample.rows import Sample, require_rows
from modsel.selection.reader import Reader

_LINKS = {"identity": "Identity", "inverse": "InversePower", "1/mu^2": "InverseSquared", "cloglog": "CLogLog"}
_FAMILIES = {"negbin": "NegativeBinomial", "inverse_gaussian": "InverseGaussian"}


def statsmodels_result(regression: Regression, sample: Sample, index: pd.Index) -> Any:
    with np.errstate(all="ignore"):
        solved = regression.solve(sample, with_rows=True)
        coefficients, covariance, dispersion = unshifted(solved)
    if not solved.span.rank:
        raise ModselError("The model has no coefficients, and statsmodels needs one. Use predict().")
    member = solved.member
    translator = _Translator(member.design, solved.span.kept, sample)
    x = translator.columns(sample).set_axis(index)
    y = pd.Series(member.y, index, name=regression.response.factor.label, copy=True)
    build = _linear if regression.family.is_least_squares and member.offset is None else _generalised
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # about links that can leave the family's range; the table has its own notes
        wrapper = build(solved, y, x, coefficients, covariance, dispersion)
    results = wrapper._results
    for name in ("predict", "get_prediction"):
        setattr(results, name, partial(translator.call, getattr(type(results), name), results))
    return wrapper


@dataclass(frozen=True, eq=False)
class _Translator:
    """Lets a result predict from a frame of data, as one from statsmodels' own formulas does."""

    design: Design
    kept: np.ndarray
    sample: Sample

    @property
    def names(self) -> list[str]:
        return np.array(self.design.names, object)[self.kept].tolist()

    def columns(self, sample: Sample) -> pd.DataFrame:
        columns = [np.ones(len(sample))] * self.design.formula.intercept + self.design.matrix(sample).columns
        values = np.array([columns[number] for number in self.kept], np.float64).reshape(len(self.kept), len(sample))
        return pd.DataFrame(values.T, sample.rows, self.names)

    def call(self, method: Callable[..., Any], results: Any, exog: Any = None, *args: Any, **options: Any) -> Any:
        if (isinstance(exog, dict) or hasattr(exog, "columns")) and list(as_frame(exog)) != self.names:
            frame = as_frame(exog)
            sample = require_rows(Reader(self.design.formula.factors).read(frame, "The model", like=self.sample))
            if unseen := self.design.unseen(sample):
                raise ModselError(f"{next(iter(unseen))} has a level that the training rows lacked. Recode it.")
            exog = self.columns(sample).reindex(range(len(frame))).set_axis(frame.index)
            if (offset := self.design.matrix(sample).offset) is not None:
                options.setdefault("offset", pd.Series(offset, sample.rows).reindex(range(len(frame))).to_numpy())
        return method(results, exog, *args, **options)


def _set_rank(model: Any, rank: int) -> None:
    model.rank, model.df_model = rank, rank - model.k_constant


def _linear(solved: Solved, y: Any, x: Any, coefficients: np.ndarray, covariance: np.ndarray, dispersion: float) -> Any:
    from statsmodels.regression import linear_model as linear

    weights, options = solved.member.weights, {"hasconst": True} if solved.member.shifted else {}
    model = linear.OLS(y, x, **options) if weights is None else linear.WLS(y, x, weights.copy(), **options)
    _set_rank(model, len(coefficients))
    model.df_resid = len(y) - len(coefficients)
    whitened = (solved.pool.rows @ solved.span.basis).T * np.sqrt(solved.weights) / solved.weights.sum()
    model.normalized_cov_params, model.pinv_wexog = covariance, solved.mapping @ whitened
    results = (linear.OLSResults if weights is None else linear.RegressionResults)(model, coefficients, covariance)
    return linear.RegressionResultsWrapper(results)


def _generalised(
    solved: Solved, y: Any, x: Any, coefficients: np.ndarray, covariance: np.ndarray, dispersion: float
) -> Any:
    from statsmodels.genmod import families
    from statsmodels.genmod import generalized_linear_model as generalised

    member, own = solved.member, solved.member.family
    link = getattr(families.links, _LINKS.get(own.link, own.link.title()))()
    name = "poisson" if own.name == "negbin" and not solved.alpha else own.name
    family = getattr(families, _FAMILIES.get(name, name.title()))(
        link, **({"alpha": solved.alpha} if solved.alpha else {})
    )
    weights = member.sample.weights
    as_frequencies = own.kind == "count" or (
        own.kind == "binary" and (member.response.has_trials or y.isin((0, 1)).all())
    )
    options = {"freq_weights" if as_frequencies else "var_weights": None if weights is None else weights.copy()}
    if member.response.has_trials:
        events = (y * member.response.trials(member.sample)).round()
        y = pd.DataFrame({"successes": events, "failures": member.response.trials(member.sample) - events})
    model = generalised.GLM(y, x, family, offset=None if member.offset is None else member.offset.copy(), **options)
    _set_rank(model, len(coefficients))
    model.df_resid = model.wnobs - len(coefficients)
    model.scaletype, model.scale, model.mu = None, dispersion, model.predict(coefficients)
    model.weights = model.iweights * model.n_trials * family.weights(model.mu)
    results = generalised.GLMResults(model, coefficients, covariance, dispersion)
    results.method, results.fit_history = "Newton", {"iteration": solved.iterations}
    results.converged = solved.status is not Status.UNFINISHED
    return generalised.GLMResultsWrapper(results)
