import pickle

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from pytest import approx

from modsel import ModselError, compare, glm
from tests.models.examples import R_DATA, R, design, simulated, weighted

DATA = simulated()
RAW_QUARTIC = "y ~ I(t + 1990) + I((t + 1990)^2) + I((t + 1990)^3) + I((t + 1990)^4)"


@pytest.mark.parametrize(
    "case", R["fits"], ids=lambda c: f"{c['family']}, {c['link']}, {c['formula']}, {c.get('weights')}"
)
def test_matches_the_comparison(case):
    result = compare(
        glm(case["formula"], case["family"], case["link"]), R_DATA, cv=None, **weighted(case.get("weights"))
    )
    model = result.model()
    np.testing.assert_allclose(np.column_stack([model.params, model.bse]), result.coefficients.iloc[:, :2], rtol=1e-9)
    tests = np.column_stack([model.conf_int(), model.pvalues])
    np.testing.assert_allclose(tests, result.coefficients[["low", "high", "p"]], rtol=1e-7)
    np.testing.assert_allclose(model.fittedvalues, result.predict(R_DATA), rtol=1e-9)
    if case["formula"].startswith(("count", "event", "cbind")):
        assert model.llf == approx(case["loglik"])


@pytest.mark.parametrize("weights", [None, "w"])
def test_least_squares_is_what_statsmodels_fits(weights):
    model = compare("y ~ x + z", DATA, cv=None, weights=weights).model()
    own = sm.WLS(DATA["y"], design(DATA, "x", "z"), 1.0 if weights is None else DATA[weights]).fit()
    for name in ("params", "pvalues", "HC3_se", "llf", "rsquared_adj", "fvalue", "df_resid"):
        np.testing.assert_allclose(getattr(model, name), getattr(own, name), rtol=1e-8)
    assert "Intercept" in str(model.summary())


def test_a_glm_is_what_statsmodels_fits():
    model = compare(glm("count ~ x + offset(o)", "poisson"), DATA, cv=None).model()
    own = sm.GLM(DATA["count"], design(DATA, "x"), sm.families.Poisson(), offset=DATA["o"]).fit(tol=1e-13)
    for name in ("params", "bse", "deviance", "null_deviance", "pearson_chi2", "aic"):
        np.testing.assert_allclose(getattr(model, name), getattr(own, name), rtol=1e-6)
    assert "Poisson" in str(model.summary())


@pytest.mark.parametrize("formula", [RAW_QUARTIC, "y ~ I(t + 1.7e9)", "y ~ x + z + I(x + z)"])
def test_keeps_the_rank_of_the_table(formula):
    result = compare(formula, DATA, cv=None)
    model, row = result.model(), result.table.iloc[0]
    assert model.df_resid == len(DATA) - (row["k"] - 1)
    assert (model.llf, model.rsquared) == approx((row["loglik"], row["r2"]))
    assert model.get_influence().hat_matrix_diag.sum() == approx(row["k"] - 1, rel=1e-4)


def test_is_labelled_by_the_rows_used():
    data = DATA.assign(x=DATA["x"].mask(DATA["t"] == 2)).set_axis([f"row {t}" for t in DATA["t"]])
    model = compare(["y ~ x", "y ~ z"], data, cv=None).model("y ~ z")
    assert list(model.params.index) == ["Intercept", "z"]
    assert list(model.fittedvalues.index) == list(data.index.drop("row 2"))


@pytest.mark.parametrize("candidate", ["y ~ ns(x, 3) + g", glm("count ~ poly(x, 2) + g + offset(z / 4)", "poisson")])
def test_it_predicts_from_a_frame_of_data(candidate):
    result, new = compare(candidate, simulated(100), cv=None), simulated(100)[:20].set_axis([7] * 20)
    new["x"] = new["x"].mask(np.arange(20) == 3)
    model = pickle.loads(pickle.dumps(result.model()))
    assert model.predict(new).index.equals(new.index)
    np.testing.assert_allclose(model.predict(new), result.predict(new))
    np.testing.assert_allclose(model.get_prediction(new).predicted_mean, result.predict(new))
    np.testing.assert_allclose(model.predict(), model.fittedvalues)
    with pytest.raises(ModselError, match="'x'"):
        model.predict(new.drop(columns="x"))


def test_what_statsmodels_derives_predicts_from_a_frame_too():
    frame = simulated(100)
    result = compare("y ~ log(size) + g * x + ns(z, 2)", frame, cv=None)
    model, new = pickle.loads(pickle.dumps(result.model())), frame[:4].assign(z=[0, np.nan, 1, 2])
    for derived in (model.get_robustcov_results("HC3"), model.model.fit(cov_type="HC1"), model.model.fit_regularized()):
        np.testing.assert_allclose(derived.predict(new), result.predict(new), atol=0.02)


def test_a_derived_result_never_drops_an_offset():
    frame = simulated(100)
    result = compare(glm("count ~ x + offset(z / 4)", "poisson"), frame, cv=None)
    derived = result.model().model.fit(cov_type="HC0")
    np.testing.assert_allclose(derived.predict(frame, offset=frame["z"] / 4), result.predict(frame))
    with pytest.raises(ModselError, match="offset="):
        derived.predict(frame)


@pytest.mark.parametrize("formula", ["y ~ C(g, Sum) + x + h:x", "y ~ 0 + g + h + x"])
def test_it_knows_its_terms_as_statsmodels_formulas_do(formula):
    frame = simulated(100).astype({"g": object, "h": object})
    model, own = compare(formula, frame, cv=None).model(), sm.OLS.from_formula(formula, frame).fit()
    terms = model.wald_test_terms(scalar=True).table
    np.testing.assert_allclose(terms["statistic"], own.wald_test_terms(scalar=True).table["statistic"])
    name = terms.index[terms.index.str.contains("g")][0]
    pd.testing.assert_frame_equal(model.t_test_pairwise(name).result_frame, own.t_test_pairwise(name).result_frame)
    np.testing.assert_allclose(sm.stats.anova_lm(model, typ=2)["F"], sm.stats.anova_lm(own, typ=2)["F"])
