"""Absorbing a factor changes no answer."""

import pickle
from contextlib import contextmanager
from unittest.mock import patch

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from pytest import approx
from sklearn.linear_model import Ridge

from modsel import KFold, LeaveOneOut, ModselError, WalkForward, compare, estimator, glm, subsets
from modsel.models.regression import absorbed
from tests.models.examples import simulated
from tests.models.refitting import counting_fits


def panel(n=150, firms=22, seed=0):
    """Firms of very different sizes, some of one row."""
    rng = np.random.default_rng(seed)
    firm = np.sort(np.append(np.arange(firms), (firms * 0.8 * rng.random(n - firms) ** 2).astype(int)))
    data = simulated(n, seed).assign(firm=rng.permutation(firm), year=lambda d: d["t"] // 25)
    effects = rng.normal(size=(2, firms))
    data = data.assign(y=data["y"] + effects[0, data["firm"]], fixed=effects[1, data["firm"]], far=data["x"] + 1e3)
    return data.assign(age=data["year"] + 3 * data["fixed"], cell=rng.integers(0, 12, n), big=data["firm"] % 6)


DATA = panel()
WHOLE = ["log_loss", "coverage"]
TERMS = [
    "x + C(firm) + C(year)",
    "C(firm)",
    "0 + C(firm) + far",
    "far + z + C(firm) + offset(o)",
    "fixed + x + C(firm)",
    "C(firm) + x + fixed + C(big)",
    "C(big) + age + C(year) + C(firm) + x:h",
    "x + C(cell) * C(year)",
    "C(cell):C(year) + z",
    "ns(x, 2) + C(firm) + scale(z)",
    "x * C(big)",
]
SCHEMES = {
    "repeats": KFold(4, repeats=2),
    "firms": KFold(4, groups="firm", repeats=1),
    "years": KFold(3, groups="year", repeats=1),
    "forward": WalkForward("t", splits=2, min_train=100),
    "one out": LeaveOneOut(),
}


@contextmanager
def absorbing(least):
    with patch.object(absorbed, "_FROM", least), patch.object(absorbed, "_FROM_IN_LEAST_SQUARES", least):
        yield


def answers(candidates, data, **options):
    result = compare(candidates, data, **options)
    fit, new = result[result.table.index.min()], data[:40].assign(firm=lambda d: d["firm"].mask(d["t"] < 3, -1))
    found = {"table": result.table.sort_index(), "coefficients": fit.coefficients, "parameters": fit.parameters}
    found["residuals"] = result.quantile_residuals(fit.name)
    for name, rows, interval in [
        ("new", new, "prediction"),
        ("known", data, "confidence"),
        ("odd", new.assign(year=0), "confidence"),
    ]:
        try:
            found[name] = fit.predict(rows, interval, unseen="average")
        except ModselError as error:
            found[name] = pd.Series([str(error)[:30]])
    return found


def check_same(candidates, data=DATA, skipped=(), **options):
    with absorbing(1):
        ours = answers(candidates, data, **options)
    with absorbing(np.inf):
        dense = answers(candidates, data, **options)
    for name in dense.keys() - set(skipped):
        pd.testing.assert_frame_equal(
            pd.DataFrame(ours[name]), pd.DataFrame(dense[name]), rtol=2e-6, atol=1e-7, obj=name
        )


@pytest.mark.parametrize("terms", TERMS)
@pytest.mark.parametrize("cv", SCHEMES)
def test_least_squares(terms, cv):
    check_same(f"y ~ {terms}", cv=SCHEMES[cv], metrics=WHOLE)


@pytest.mark.parametrize("terms", TERMS[:1] + TERMS[4:8])
@pytest.mark.parametrize("weights_type", ["precision", "frequency", "sampling"])
def test_weights(terms, weights_type):
    check_same(f"y ~ {terms}", cv=3, metrics=WHOLE, weights="times", weights_type=weights_type)


def test_a_transformed_response():
    check_same(["log(size) ~ x + C(firm)", "size ~ C(firm)", "sqrt(size) ~ z + C(firm)"], cv=4, metrics=WHOLE)


@pytest.mark.parametrize("cv", ["repeats", "years"])
@pytest.mark.parametrize("terms", ["x + C(firm) + offset(o)", "fixed + C(firm) + x"])
@pytest.mark.parametrize(
    ("response", "family", "link"),
    [
        ("count", "poisson", "log"),
        ("count", "negbin", "log"),
        ("size", "gamma", "inverse"),
        ("size", "gaussian", "log"),
    ],
)
def test_other_families(response, family, link, terms, cv):
    check_same(glm(f"{response} ~ {terms}", family, link), cv=SCHEMES[cv], metrics=WHOLE)


def test_separated_levels():
    with absorbing(1):
        ours = compare("event ~ x + C(firm)", DATA, cv=3, by="brier")
    dense = compare("event ~ x + C(firm)", DATA, cv=3, by="brier")
    assert (
        ours.table["note"].iloc[0] == dense.table["note"].iloc[0] and "quasi-separation" in dense.table["note"].iloc[0]
    )
    assert ours.table["loglik"].iloc[0] == pytest.approx(dense.table["loglik"].iloc[0])
    assert_allclose(ours.coefficients.loc["x"], dense.coefficients.loc["x"], rtol=1e-5)


def test_folds_that_lack_levels_are_not_refitted():
    with absorbing(1):
        result, fits = counting_fits("y ~ x + C(firm) + C(year)", DATA, cv=5)
    assert fits == 0 and "unseen in training" in result.table["note"].iloc[0]


def test_a_search_and_its_average():
    data = panel(1500, 600)
    search = compare(subsets("y ~ x + u + C(firm)", keep="C(firm)"), data, rule="average")
    with absorbing(np.inf):
        plain = compare([f"y ~ {terms} + C(firm)" for terms in ("1", "x", "u", "x + u")], data, cv=None, rule="average")
        pd.testing.assert_frame_equal(search.coefficients.sort_index(), plain.coefficients.sort_index(), rtol=1e-6)


def test_levels_past_the_dense_limit():
    data = panel(20_000, 6000)
    result = compare("y ~ x + C(firm)", data, cv=3)
    within = data[["x", "y"]] - data.groupby("firm")[["x", "y"]].transform("mean")
    assert result.coefficients["estimate"]["x"] == pytest.approx(
        within["x"] @ within["y"] / (within["x"] @ within["x"])
    )
    assert len(result.coefficients) == 6001 and np.isfinite(result.table["loo_mse"].iloc[0])
    assert_allclose(pickle.loads(pickle.dumps(result.chosen)).predict(data), result.predict(data))
    with pytest.raises(ModselError, match="too many"):
        result.model()


@pytest.mark.parametrize(
    ("candidate", "words"),
    [
        ("y ~ C(firm) + C(other)", "2,500 levels, past the limit of 2,000"),
        ("y ~ x * C(firm)", "3,000 levels"),
        ("y ~ C(firm, Sum)", "default contrasts"),
        ("y ~ C(firm) + (1 | year)", "without random effects"),
        (estimator(Ridge(), "y ~ C(firm)"), "Only a regression"),
        ("y ~ 0 + C(firm):C(other)", "7,500,000 columns; the limit is 1,000,000"),
    ],
)
def test_what_must_stay_dense_has_a_limit(candidate, words):
    with pytest.raises(ModselError, match=words):
        compare(candidate, panel(6000, 3000).assign(other=np.arange(6000) % 2500))


def firms(count, each=5):
    rng, firm = np.random.default_rng(0), np.arange(count * each) // each
    data = pd.DataFrame({"firm": firm, "x": rng.normal(size=len(firm))})
    return data.assign(y=rng.poisson(np.exp(0.3 * data["x"] + rng.normal(size=count)[firm] - 0.5)))


@pytest.mark.parametrize("count", [40, 400], ids=["dense", "absorbed"])
def test_separated_levels_are_left_out_of_an_unseen_levels_average(count):
    data, new = firms(count), {"x": [0, 1], "firm": [-1, -1]}
    data.loc[data["firm"] == 0, "y"] = 0
    informed = data[data.groupby("firm")["y"].transform("any")]
    every, some = (compare("y ~ x + C(firm)", rows, family="poisson", cv=None) for rows in (data, informed))
    assert list(every.predict(new, unseen="average")) == approx(list(some.predict(new, unseen="average")))


@pytest.mark.parametrize("count", [20, 150], ids=["dense", "absorbed"])
def test_leaving_out_a_firm_of_one_row_is_a_refit(count):
    data, formula = firms(count, 3).sample(frac=0.6, random_state=0), "y ~ x + C(firm)"
    quick, refitted = (compare(formula, data, cv=LeaveOneOut(), metrics=more) for more in ([], ["crps"]))
    assert quick.table["cv_mse"].iloc[0] == approx(refitted.table["cv_mse"].iloc[0])
    assert list(quick.table["note"]) == list(refitted.table["note"])


def test_many_levels_take_one_row_unless_asked_for():
    fit = compare("y ~ x + C(firm)", firms(400), cv=None).chosen
    assert len(repr(fit).splitlines()) < 15 and len(fit.to_markdown(omit=None).splitlines()) > 401
