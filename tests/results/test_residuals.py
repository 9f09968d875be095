import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from scipy.special import expit
from sklearn.linear_model import Ridge

from modsel import KFold, ModselError, WalkForward, compare, estimator, glm, nested
from tests.models.examples import R_DATA, R_DISTRIBUTIONS


def drawn(seed, n=1500):
    rng = np.random.default_rng(seed)
    x, size = rng.uniform(-1, 1, n), rng.integers(1, 9, n)
    mean = np.exp(0.5 + x)
    columns = {"event": rng.random(n) < expit(x), "hits": rng.binomial(size, expit(x)), "few": rng.poisson(mean)}
    columns |= {"lumpy": rng.negative_binomial(1, 1 / (1 + mean)), "rate": rng.poisson(mean * size) / size}
    columns |= {"gamma": rng.gamma(2, mean / 2), "wald": rng.wald(mean, 3), "logged": mean * rng.lognormal(size=n)}
    return pd.DataFrame({"x": x, "n": size, "t": np.arange(n), "mean": x + rng.normal(size=n) / size**0.5, **columns})


DATA = drawn(0)
RIGHT = {
    "event": ("event ~ x", {}),
    "trials": ("cbind(hits, n - hits) ~ x", {}),
    "poisson": (glm("few ~ x", "poisson"), {}),
    "rate": (glm("rate ~ x", "poisson"), {"weights": "n"}),
    "negbin": (glm("lumpy ~ x", "negbin"), {}),
    "gamma": (glm("gamma ~ x", "gamma", "log"), {}),
    "inverse gaussian": (glm("wald ~ x", "inverse_gaussian", "log"), {}),
    "weighted": ("mean ~ x", {"weights": "n"}),
    "logged": (["log(logged) ~ x", "logged ~ 1"], {"by": "aic"}),
    "average": ([glm("lumpy ~ x", "negbin"), glm("lumpy ~ x + t", "negbin")], {"rule": "average"}),
}


def distance_from_normal(residuals):
    return stats.kstest(residuals.dropna(), "norm").statistic * np.sqrt(residuals.count())


@pytest.mark.parametrize(("candidates", "options"), RIGHT.values(), ids=RIGHT)
def test_a_right_model_has_normal_residuals(candidates, options):
    result = compare(candidates, DATA, cv=KFold(3, repeats=2), **options)
    for residuals in (
        result.quantile_residuals(),
        compare(candidates, DATA, cv=None, **options).quantile_residuals(),
        result.evaluate(drawn(1)).quantile_residuals(),
        nested(candidates, DATA, outer=2, cv=2, **options).quantile_residuals(),
    ):
        assert residuals.count() == len(DATA) and distance_from_normal(residuals) < 1.8


def test_a_wrong_family_shows():
    result = compare({"poisson": glm("lumpy ~ x", "poisson"), "negbin": glm("lumpy ~ x", "negbin")}, DATA, cv=3)
    assert distance_from_normal(result.quantile_residuals("poisson")) > 4


def test_in_sample_residuals_are_rs():
    ours = compare("y ~ x + z + g", R_DATA, weights="w", cv=None).quantile_residuals()
    assert_allclose(ours, R_DISTRIBUTIONS["studentised"], rtol=1e-7)
    ours = compare(glm("size ~ x + g", "gamma", "log"), R_DATA, cv=None).quantile_residuals()
    assert_allclose(ours, R_DISTRIBUTIONS["gamma_residuals"], rtol=1e-5)


@pytest.mark.parametrize("run", [compare, lambda *given, cv, **options: nested(*given, outer=cv, cv=2, **options)])
def test_held_out_residuals_come_from_the_first_fold_that_holds_a_row(run):
    data = DATA[:90].set_axis(range(500, 410, -1)).assign(x=lambda d: d["x"].mask(d["t"] == 7))
    for cv in (KFold(3, repeats=2), WalkForward("t", splits=2)):
        result = run("mean ~ x", data, cv=cv)
        residuals = result.quantile_residuals()
        train, test = next(iter(result.folds))
        expected = compare("mean ~ x", data.iloc[train], cv=None).evaluate(data.iloc[test]).quantile_residuals()
        pd.testing.assert_series_equal(residuals[expected.index], expected)
        assert residuals.index.equals(data.index) and np.isnan(residuals.iloc[7])
        pd.testing.assert_series_equal(run("mean ~ x", data, cv=cv, metrics=["crps"]).quantile_residuals(), residuals)


def test_a_frequency_table_draws_for_each_observation():
    cells = DATA.assign(side=DATA["x"] > 0).groupby(["side", "event"]).size().reset_index(name="count")
    result = compare("event ~ side", cells, weights="count", weights_type="frequency", cv=None)
    expected, observed = result.plot("uniformity").lines[-1].get_data()
    assert len(observed) == len(DATA) and np.abs(observed - expected).max() < 0.04


def test_an_estimator_has_none():
    with pytest.raises(ModselError, match="only a mean"):
        compare(estimator(Ridge(), "mean ~ x"), DATA, cv=2).plot("uniformity")
