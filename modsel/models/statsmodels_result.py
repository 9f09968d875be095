"""A regression as a statsmodels result.

The coefficients are modsel's own, because statsmodels solves by a pseudo-inverse that loses rank on raw polynomials
and huge means. Everything that the result derives from them is statsmodels'.
"""

import warnings
from typing import Any

import numpy as np
import pandas as pd

from modsel.algebra.newton import Status
from modsel.models.pooled import Solved
from modsel.models.regression import Regression, unshifted
from modsel.sample.rows import Sample

_LINKS = {"identity": "Identity", "inverse": "InversePower", "1/mu^2": "InverseSquared", "cloglog": "CLogLog"}
_FAMILIES = {"negbin": "NegativeBinomial", "inverse_gaussian": "InverseGaussian"}


def statsmodels_result(regression: Regression, sample: Sample, index: pd.Index) -> Any:
    with np.errstate(all="ignore"):
        solved = regression.solve(sample, with_rows=True)
        coefficients, covariance, dispersion = unshifted(solved)
    member, intercept = solved.member, regression.formula.intercept
    columns = [np.ones(len(sample))] * intercept + member.matrix.columns
    names = [member.design.names[number] for number in solved.span.kept]
    values = np.array([columns[number] for number in solved.span.kept], np.float64).reshape(len(names), len(sample))
    x = pd.DataFrame(values.T, index, names)
    y = pd.Series(member.y, index, name=regression.response.factor.label, copy=True)
    build = _linear if regression.family.is_least_squares and member.offset is None else _generalised
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # about links that can leave the family's range; the table has its own notes
        return build(solved, y, x, coefficients, covariance, dispersion)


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
