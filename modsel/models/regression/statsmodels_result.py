"""A regression as a statsmodels result.

The coefficients and their covariance are modsel's own, because statsmodels solves by a pseudo-inverse that loses rank
on raw polynomials and huge means. Everything that the result derives from them is statsmodels'.
"""

from typing import Any

import numpy as np
import pandas as pd
from statsmodels.genmod import families
from statsmodels.genmod.generalized_linear_model import GLMResultsWrapper
from statsmodels.regression.linear_model import RegressionResultsWrapper

from modsel.algebra.newton import Status
from modsel.errors import ModselError
from modsel.models.regression import statsmodels_classes as own
from modsel.models.regression.covariance import Covariance, covariance
from modsel.models.regression.solved import Solved
from modsel.process import listening

_LINKS = {
    "identity": "Identity",
    "inverse": "InversePower",
    "1/mu^2": "InverseSquared",
    "cloglog": "CLogLog",
    "cauchit": "Cauchy",
}
_DESCRIPTIONS = {
    "sandwich": "Standard errors are the sandwich, for sampling weights.",
    "jackknife": "Standard errors are the jackknife over independent units.",
}


def statsmodels_result(solved: Solved, index: pd.Index, units: np.ndarray | None) -> Any:
    if not solved.span.rank:
        raise ModselError("The model has no coefficients, and statsmodels needs one. Use predict().")
    member, sample = solved.member, solved.member.sample
    translator = own.Translator(member.design, solved.span.kept, sample)
    x = translator.columns(sample).set_axis(index)
    y = pd.Series(member.y, index, name=member.response.factor.label, copy=True)
    is_linear = member.family.is_least_squares and member.offset is None and sample.counts is None
    with listening():  # about links that can leave the family's range; the table has its own notes
        results = (_linear if is_linear else _generalised)(solved, y, x)
    results.model.describe(translator)
    _set_errors(results, covariance(solved, units).mapped(solved.to_coefficients))
    return RegressionResultsWrapper(results) if is_linear else GLMResultsWrapper(results)


def _set_errors(results: Any, errors: Covariance) -> None:
    """As statsmodels' own robust results hold theirs."""
    if errors.method != "model":
        results.cov_type, results.cov_params_default, results.use_t = errors.method, errors.matrix(), True
        results.cov_kwds, results.df_resid_inference = {"description": _DESCRIPTIONS[errors.method]}, errors.freedom


def _set_rank(model: Any, rank: int, n: float) -> None:
    model.rank, model.df_model, model.df_resid = rank, rank - model.k_constant, n - rank


def _unscaled_covariance(solved: Solved) -> np.ndarray:
    return Covariance(solved.to_coefficients, solved.unscaled_covariance()).matrix()


def _linear(solved: Solved, y: pd.Series, x: pd.DataFrame) -> Any:
    weights, options = solved.member.weights, {"hasconst": True} if solved.member.has_intercept else {}
    model = own.OLS(y, x, **options) if weights is None else own.WLS(y, x, weights.copy(), **options)
    _set_rank(model, solved.span.rank, len(y))
    whitened = (solved.pool.rows @ solved.span.basis).T * np.sqrt(solved.weights) / solved.weights.sum()
    model.normalized_cov_params, model.pinv_wexog = _unscaled_covariance(solved), solved.to_coefficients @ whitened
    kind = own.OLSResults if weights is None else own.RegressionResults
    return kind(model, solved.coefficients(), model.normalized_cov_params)


def _generalised(solved: Solved, y: Any, x: pd.DataFrame) -> Any:
    member, ours, weights = solved.member, solved.family, solved.member.likelihood_weights
    name, settings = ours.in_statsmodels(solved.extras)
    family = getattr(families, name)(getattr(families.links, _LINKS.get(ours.link, ours.link.title()))(), **settings)
    options = {"offset": member.offset, "freq_weights": weights.copies, "var_weights": weights.precisions}
    if member.response.has_trials:
        events = (y * options.pop("var_weights")).round()
        y = pd.DataFrame({"successes": events, "failures": weights.precisions - events})
    given = {
        key: np.array(values)
        for key, values in options.items()
        if values is not None and (key == "offset" or (values != 1).any())
    }
    model = own.GLM(y, x, family, **given)
    _set_rank(model, solved.span.rank, model.wnobs)
    model.scaletype, model.scale, model.mu = None, solved.pearson_dispersion(), model.predict(solved.coefficients())
    model.weights = model.iweights * model.n_trials * family.weights(model.mu)
    results = own.GLMResults(model, solved.coefficients(), _unscaled_covariance(solved), model.scale)
    results.use_t = ours.scales_errors  # as in R, where the dispersion is estimated
    results.method, results.fit_history = "Newton", {"iteration": solved.iterations}
    results.converged = solved.status is not Status.UNFINISHED
    return results
