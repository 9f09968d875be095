"""Mixed models, held against lme4 and glmmTMB, and against what must not matter."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from pytest import approx
from sklearn.linear_model import Ridge

from modsel import KFold, ModselError, compare, estimator, glm, holdout, nested, subsets
from tests.extensions.logistic_errors import LogisticErrors
from tests.models.mixed.examples import DATA, R

SLOPES = "y ~ x + (x | g)"


@pytest.mark.parametrize("case", R["cases"], ids=lambda case: f"{case['link']} {case['formula']}")
def test_agrees_with_r(case):
    candidate = glm(case["formula"], case["family"], case["link"], reml=case["reml"])
    result = compare(candidate, DATA, cv=DATA["fold"].to_numpy(), weights=case["weights"], metrics=["mse"])
    row, fit = result.table.iloc[0], result.chosen
    assert (row["k"], row["loglik"]) == (case["k"], approx(case["loglik"], abs=1e-5))
    assert list(fit.coefficients["estimate"]) == approx(case["estimates"], rel=1e-4, abs=1e-5)
    assert list(fit.coefficients["se_ignoring_selection"]) == approx(case["se"], rel=1e-3)
    spreads = fit.parameters.filter(regex=r"^sd\(|sigma" if "mse" in case else r"^sd\(")
    assert sorted(spreads) == approx(sorted(case["sds"]), abs=2e-4)
    assert list(fit.predict(DATA[:10])) == approx(case["fitted"], rel=1e-4, abs=1e-4)
    assert row["cv_mse"] == approx(case.get("mse", row["cv_mse"]), rel=1e-4)


def test_modes_correlations_and_r2_are_rs():
    result = compare(SLOPES, DATA, cv=None)
    modes = result.chosen.random_effects["g"]
    assert list(modes.columns) == ["Intercept", "x"] and list(modes.index) == list(range(1, 19))
    assert_allclose(modes, R["modes"], atol=2e-4)
    assert result.chosen.parameters["cor(Intercept, x | g)"] == approx(R["correlation"], abs=1e-3)
    logit = compare("event ~ x + (1 | g)", DATA, cv=None)
    for one, expected in ((result, R["r2"]), (logit, R["r2_logit"])):
        assert list(one.table.iloc[0][["r2_marginal", "r2_conditional"]]) == approx(expected, abs=1e-3)


def test_nested_effects_are_labelled_by_both_levels():
    effects = compare("y ~ x + (1 | g/f)", DATA, cv=None).chosen.random_effects
    assert set(effects) == {"g", "g:f"} and effects["g:f"].index.names == ["g", "f"]
    assert len(effects["g:f"]) == len(DATA[["g", "f"]].drop_duplicates())


@pytest.mark.parametrize("response", ["y", "event"])
@pytest.mark.parametrize(("unit", "origin"), [(1e-6, 0), (1e6, 0), (1, 2020), (-3600, 1e9)])
def test_the_units_and_origin_of_a_slope_do_not_matter(response, unit, origin):
    one, other = (
        compare(f"{response} ~ x + (x | g)", data, cv=3) for data in (DATA, DATA.assign(x=unit * DATA["x"] + origin))
    )
    assert other.table["loglik"].iloc[0] == approx(one.table["loglik"].iloc[0], abs=1e-5)
    assert_allclose(other.predictions, one.predictions, atol=2e-5)


@pytest.mark.parametrize(
    "candidate", [SLOPES, glm("size ~ x + (1 | g)", "gamma"), glm("size ~ x + (1 | g)", "gaussian", "log")]
)
def test_the_units_of_the_response_do_not_matter(candidate):
    one, other = (
        compare(candidate, DATA.assign(y=DATA["y"] * unit, size=DATA["size"] * unit), cv=3) for unit in (1, 1e6)
    )
    assert other.table["loglik"].iloc[0] == approx(one.table["loglik"].iloc[0] - len(DATA) * np.log(1e6))
    assert_allclose(other.predictions / 1e6, one.predictions, rtol=1e-4, atol=1e-5)


@pytest.mark.parametrize(
    "candidate", [SLOPES, glm("count ~ x + (1 | g)", "negbin"), glm(SLOPES, "gaussian", reml=True)]
)
def test_frequencies_are_repeated_rows(candidate):
    short = compare(candidate, DATA, cv="fold", weights="times", weights_type="frequency", metrics=["log_loss"])
    long = compare(candidate, DATA.loc[DATA.index.repeat(DATA["times"])], cv="fold", metrics=["log_loss"])
    pd.testing.assert_frame_equal(short.table, long.table, rtol=1e-5)
    pd.testing.assert_frame_equal(short.coefficients, long.coefficients, rtol=1e-4)


def test_a_singular_fit_converges_and_says_so():
    rng = np.random.default_rng(0)
    data = pd.DataFrame(
        {"g": np.arange(120) // 10, "x": np.tile(np.linspace(-1, 1, 10), 12), "e": rng.normal(size=120)}
    )
    data["e"] -= data.groupby("g")["e"].transform("mean")
    data["e"] -= data["x"] * (data["e"] * data["x"]).groupby(data["g"]).transform("mean") / data["x"].var(ddof=0)
    none = compare({"mixed": "e ~ x + (1 | g)", "plain": "e ~ x"}, data, cv=None)
    assert none["mixed"].parameters.iloc[0] == 0 and "singular fit: no variance" in none.table["note"]["mixed"]
    assert none.table["loglik"]["mixed"] == approx(none.table["loglik"]["plain"])
    tied = compare(
        "y ~ x + (x | g)", data.assign(y=data["e"] + rng.normal(size=12)[data["g"]] * (2 - data["x"])), cv=None
    )
    assert tied.chosen.parameters.iloc[2] == approx(-1) and "correlation of ±1" in tied.table["note"].iloc[0]


def test_a_negative_binomial_can_reduce_to_a_poisson():
    table = compare([glm("hits ~ x + (1 | g) + (1 | h)", name) for name in ("poisson", "negbin")], DATA, cv=3).table
    assert table["loglik"].iloc[0] == approx(table["loglik"].iloc[1]) and "reduces to Poisson" in " ".join(
        table["note"]
    )


def test_a_family_from_outside_gets_random_effects():
    table = compare([glm(SLOPES, LogisticErrors), SLOPES], DATA, cv=3, metrics=["log_loss"]).table
    assert list(table["k"]) == [6, 6] and np.ptp(table["loglik"]) < 5 and np.ptp(table["cv_log_loss"]) < 0.03


def test_a_search_keeps_the_effects_and_is_averaged():
    result = compare(subsets("y ~ . + (1 | g)"), DATA[["y", "x", "f", "w", "g"]], rule="average")
    assert len(result.table) == 8 and all(name.endswith("(1 | g)") for name in result.table.index)
    assert result.table["aicc"].iloc[0] == approx(compare(result.best, DATA, cv=None).table["aicc"].iloc[0])
    assert set(result.importance.index) == {"x", "f", "w"} and result.predict(DATA, "confidence").notna().all(axis=None)


def test_nested_and_the_final_test():
    study = nested([SLOPES, "y ~ x"], holdout(DATA, groups="g"), outer=3, cv=3, metrics=["coverage"])
    assert "new groups (g)" in repr(study) and "maximum likelihood" in study.methods()
    test = study.final_test()
    assert test.table.notna().all(axis=None) and 0.8 < study.scores["coverage"] <= 1


def test_the_header_says_what_the_folds_ask():
    assert "new rows of known groups (g)" in compare(SLOPES, DATA, cv=3).to_markdown()
    both = compare("y ~ x + (1 | g) + (1 | h)", DATA, cv=KFold(3, groups="g", repeats=1))
    assert "new groups (g) and new rows of known groups (h)" in both.methods()


def test_a_pickled_fit_predicts_the_same():
    fit = compare("count ~ x + (x | g) + (1 | h)", DATA, family="poisson", cv=None).chosen
    rows = DATA[:6].assign(g=[1, 2, 3, 99, 99, 4], h=[1, 99, 2, 3, 99, 1])
    for interval in ("prediction", "confidence"):
        pd.testing.assert_frame_equal(
            pickle.loads(pickle.dumps(fit)).predict(rows, interval), fit.predict(rows, interval)
        )


@pytest.mark.parametrize(
    ("candidate", "options", "words"),
    [
        ("y ~ x + (1 | one)", {}, "one level"),
        ("y ~ x + (1 | t)", {}, "260 levels in 260 rows"),
        ("event ~ x + (1 | t)", {}, "260 levels in 260 rows"),
        ("y ~ x + (x | g) + (1 | g)", {}, "given twice"),
        ("y ~ x + (odd | g)", {}, "never varies within"),
        ("y ~ x + (one | g)", {}, "constant or aliased"),
        ("y ~ x + (1 | g/odd)", {}, "in the same way"),
        ("y ~ C(g) + (1 | g)", {}, "both a fixed term and a grouping"),
        ("y ~ x + (0 | g)", {}, "0 effects"),
        ("y ~ x + (C(g) | h)", {}, "18 effects"),
        ("y ~ x + (y | g)", {}, "holds the response"),
        ("y ~ x + (1 | site)", {}, "no column 'site'"),
        (SLOPES, {"weights": "w", "weights_type": "sampling"}, "survey"),
        (estimator(Ridge(), SLOPES), {}, r"random term \(x \| g\)"),
    ],
)
def test_what_cannot_be_identified_is_refused(candidate, options, words):
    with pytest.raises(ModselError, match=words):
        compare(candidate, DATA.assign(one=1, odd=DATA["g"] % 2), **options)


def test_other_refusals():
    with pytest.raises(ModselError, match="REML is for linear"):
        glm("count ~ (1 | g)", "poisson", reml=True)
    with pytest.raises(ModselError, match=r"result\[name\]"):
        compare(SLOPES, DATA, cv=None).model()
    rows = np.arange(24_000)
    with pytest.raises(ModselError, match="limit is 5,000"):
        compare("y ~ (1 | a) + (1 | b)", {"y": np.sin(rows), "a": rows // 3, "b": rows % 6000})


def test_counts_may_have_an_effect_for_each_row():
    table = compare(["count ~ x + (1 | g) + (1 | t)", "count ~ x + (1 | g)"], DATA, family="poisson", cv=3).table
    assert table.index[0].endswith("(1 | t)") and table["aic"].diff().iloc[1] > 50


@pytest.mark.parametrize("term", ["(scale(x) || g)", "(poly(x, 2) || g)"])
def test_uncorrelated_slopes_learn_their_columns_in_each_fold(term):
    data, formula = DATA.assign(fold=pd.qcut(DATA["x"], 3, labels=False)), f"y ~ x + {term}"
    parts = [(data[data["fold"] != fold], data[data["fold"] == fold]) for fold in range(3)]
    refits = pd.concat([compare(formula, train, cv=None).predict(test) for train, test in parts])
    assert compare(formula, data, cv="fold").table["cv_mse"].iloc[0] == approx(np.mean((refits - data["y"]) ** 2))


def test_slopes_that_already_give_another_groupings_effects_are_refused():
    with pytest.raises(ModselError, match="cannot be told apart"):
        compare("y ~ x + (half | g) + (1 | g:half)", DATA.assign(half=np.where(DATA["t"] % 2, "a", "b")), cv=None)


def test_methods_say_each_thing_once():
    text = compare(["y ~ (1 | g)", glm("y ~ x + (1 | g)", "gaussian", reml=True)], DATA, cv=None).methods()
    assert text.count("conditional modes") == 1 and "fitted by REML took their criteria" in text


def test_a_rate_has_the_r2_of_its_count_with_an_offset():
    rng = np.random.default_rng(0)
    data = DATA.assign(
        events=rng.poisson(DATA["times"] * np.exp(DATA["y"] / 4)), rate=lambda d: d["events"] / d["times"]
    )
    count = compare("events ~ x + offset(log(times)) + (1 | g)", data, family="poisson", cv=None)
    rate = compare("rate ~ x + (1 | g)", data, family="poisson", weights="times", cv=None)
    assert rate.table["r2_marginal"].iloc[0] == approx(count.table["r2_marginal"].iloc[0], rel=1e-4)


@pytest.mark.parametrize("power", [1 / 6, 1 / 4, 1 / 3])
def test_a_start_that_strays_out_of_the_links_range_does_not_lose_the_fit(power):
    models = ["y ~ x + (1 | g)", "y ~ x + I(g %% 2) + (1 | g)"]
    table = compare(models, DATA.assign(y=np.exp(power * DATA["y"])), family="gamma", cv=3).table.loc[models]
    assert table["loglik"].iloc[1] >= table["loglik"].iloc[0] and table["cv_rmse"].notna().all()


def test_a_mean_below_a_root_of_zero_still_has_an_error():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"x": (x := rng.random(200)), "y": rng.poisson(np.exp(6 * x - 3)), "g": np.arange(200) % 20})
    result = compare(["y ~ x", "sqrt(y) ~ x", "sqrt(y) ~ x + (1 | g)"], frame, cv=None)
    plain, mixed = (
        result[name].predict({"x": 0, "g": 0}, "confidence")["se"].item()
        for name in ("sqrt(y) ~ x", "sqrt(y) ~ x + (1 | g)")
    )
    assert mixed == approx(plain, rel=0.3)
