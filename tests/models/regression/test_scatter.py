"""What regressions predict, held against R, against refits, and against the truth."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats

from modsel import CombinatorialPurged, KFold, LeaveOneOut, WalkForward, compare, glm, quantile_loss
from tests.models.examples import R_DATA, R_DISTRIBUTIONS, simulated
from tests.models.refitting import check_against_refits

DATA = simulated()
WHOLE = ["log_loss", "crps", "coverage", quantile_loss(0.8)]
each_case = pytest.mark.parametrize("case", R_DISTRIBUTIONS["cases"], ids=lambda c: f"{c['family']} {c['link']}")


def compared(case):
    candidate = glm(case["formula"], case["family"], case["link"])
    return compare(candidate, R_DATA, cv=R_DATA["fold"].to_numpy(), weights=case["weights"], metrics=WHOLE)


@each_case
def test_scores_of_the_whole_distribution_are_rs(case):
    row = compared(case).table.iloc[0]
    assert {name: row[f"cv_{name}"] for name in case["scores"]} == pytest.approx(case["scores"], rel=1e-6)


@each_case
def test_intervals_are_rs(case):
    result = compared(case)
    assert_allclose(result.predict(R_DATA[:4], "prediction", 0.9)[["low", "high"]], case["limits"], rtol=1e-6)
    confidence = result.predict(R_DATA[:4], "confidence")
    assert_allclose(confidence["se"], case["se"], rtol=1e-6)
    freedom = np.inf if case["formula"].startswith("count") else len(R_DATA) - len(result.coefficients)
    eta = np.add(case["eta"], np.outer([-1, 1], case["link_se"]) * stats.t.ppf(0.975, freedom)).T
    limits = {"identity": eta, "log": np.exp(eta), "inverse": 1 / eta[:, ::-1]}[case["link"]]
    assert_allclose(confidence[["low", "high"]], limits, rtol=1e-6)


def test_least_squares_is_predict_lm():
    fit = compare("y ~ x + z + g", R_DATA, weights="w", cv=None).chosen
    assert_allclose(fit.predict(R_DATA[:4], "prediction"), R_DISTRIBUTIONS["prediction"], rtol=1e-8)
    assert_allclose(fit.predict(R_DATA[:4], "confidence", 0.8).iloc[:, :3], R_DISTRIBUTIONS["confidence"], rtol=1e-8)
    assert fit.parameters.to_dict() == pytest.approx({"sigma": R_DISTRIBUTIONS["sigma"]})


SCHEMES = {
    "repeats": KFold(4, repeats=2),
    "small folds": KFold(30, repeats=1),
    "one out": LeaveOneOut(),
    "forward": WalkForward("t", splits=3, min_train=30, gap=2),
    "paths": CombinatorialPurged("t", blocks=5),
}


@pytest.mark.parametrize("cv", SCHEMES.values(), ids=SCHEMES)
@pytest.mark.parametrize("weights_type", [None, "precision", "frequency", "sampling"])
def test_the_engine_predicts_the_distributions_of_refits(cv, weights_type):
    candidates = ["size ~ x + z + g + offset(o)", "size ~ 0 + x", "log(size) ~ x", glm("size ~ x + z", "gamma", "log")]
    weights = {"weights": "times", "weights_type": weights_type} if weights_type else {}
    result = check_against_refits(candidates, DATA, cv=cv, metrics=WHOLE, fast=False, **weights)
    assert result.table.filter(regex="^cv_").notna().all(axis=None)


@pytest.mark.parametrize("candidate", ["size ~ x + g", "sqrt(size) ~ x", glm("size ~ x", "gamma", "log")])
def test_training_scores_are_those_of_the_fit_on_its_rows(candidate):
    result = compare({"own": candidate, "other": "size ~ 1"}, DATA, cv=None, metrics=WHOLE, weights="w")
    scores = result["own"].evaluate(DATA).scores
    assert list(result.table.loc["own", "train_" + scores.index]) == pytest.approx(list(scores))


def test_a_declined_fold_is_patched_in():
    data = DATA.assign(g=DATA["g"].mask(DATA["t"] == 0, "rare"))
    for cv in ("fold", LeaveOneOut()):
        check_against_refits(["y ~ x + g", "y ~ ns(x, 2)"], data, cv=cv, metrics=WHOLE, fast=False)


def test_frequencies_give_the_intervals_of_repeated_rows():
    repeated = DATA.loc[DATA.index.repeat(DATA["times"])]
    models = {"line": "size ~ x", "logged": "log(size) ~ x", "gamma": glm("size ~ x", "gamma")}
    short = compare(models, DATA, cv=LeaveOneOut(), weights="times", weights_type="frequency", metrics=WHOLE)
    long = compare(models, repeated, cv=LeaveOneOut(), metrics=WHOLE)
    assert_allclose(short.table.filter(regex="^cv_"), long.table.filter(regex="^cv_"), rtol=1e-6)
    for name in models:
        for interval in ("prediction", "confidence"):
            pd.testing.assert_frame_equal(*(one[name].predict(DATA[["x"]], interval) for one in (short, long)))


def test_the_scale_of_precisions_changes_no_interval():
    one, other = (compare("y ~ x", data, weights="w", cv=3, by="crps") for data in (DATA, DATA.assign(w=DATA.w * 1e3)))
    assert one.table["cv_crps"].iloc[0] == pytest.approx(other.table["cv_crps"].iloc[0])
    assert_allclose(one.predict(DATA, "prediction"), other.predict(DATA.assign(w=DATA.w * 1e3), "prediction"))


def test_a_huge_mean_and_raw_powers_keep_their_intervals():
    data = DATA.assign(year=2000 + DATA["t"])
    raw, plain = (compare(f"y ~ {terms}", data, cv=None) for terms in ("poly(year, 4, raw=TRUE)", "poly(year, 4)"))
    assert_allclose(raw.predict(data, "confidence"), plain.predict(data, "confidence"), rtol=1e-5)


def test_shares_and_rates_have_the_intervals_of_their_counts():
    data = DATA.assign(share=DATA["hits"] / DATA["trials"], rate=DATA["count"] / DATA["w"])
    for result in (
        compare("cbind(hits, trials - hits) ~ x", data, cv=None),
        compare("share ~ x", data, family="binomial", weights="trials", cv=None),
    ):
        found = result.predict(data, "prediction", 0.8)
        assert_allclose(found["high"] * data["trials"], stats.binom.ppf(0.9, data["trials"], found["prediction"]))
    found = compare("rate ~ x", data, family="poisson", weights="w", cv=None).predict(data, "prediction", 0.8)
    assert_allclose(found["low"] * data["w"], stats.poisson.ppf(0.1, found["prediction"] * data["w"]))


@pytest.mark.parametrize(("response", "power"), [("log(y)", 0), ("sqrt(y)", 2)])
def test_the_interval_of_a_smeared_mean_covers(response, power):
    rng, x, covered = np.random.default_rng(0), np.linspace(-1, 1, 400), []
    mean = 26.0 if power else np.exp(5.5)
    for _ in range(200):
        z = 5 + 0.3 * x + rng.normal(size=400).clip(-4, 4)
        fit = compare([f"{response} ~ x", "y ~ 1"], {"x": x, "y": z**2 if power else np.exp(z)}, cv=None)
        low, high = fit[f"{response} ~ x"].predict({"x": 0}, "confidence").loc[0, ["low", "high"]]
        covered.append(low < mean < high)
    assert 0.91 < np.mean(covered) < 0.99  # without the error of smearing, the logarithm's is 0.87


def test_limits_of_a_mean_stay_in_its_range():
    data = pd.DataFrame({"x": range(8), "y": [1, 3, 1, 2, 4, 2, 9, 5]})
    assert compare(glm("y ~ x", "poisson", "identity"), data, cv=None).predict({"x": -1}, "confidence")["low"][0] == 0
    assert compare(glm("y ~ x", "gamma"), data, cv=None).predict({"x": 8}, "confidence")["high"][0] == np.inf


def test_under_groups_a_mean_has_the_jackknifes_error():
    data = DATA.assign(site=DATA["t"] // 6)
    result = compare("y ~ x + z", data, cv=KFold(3, groups="site"))
    theirs = result.model().get_prediction(data[:3]).summary_frame()
    ours = result.predict(data[:3], "confidence")
    assert_allclose(ours[["se", "low", "high"]], theirs[["mean_se", "mean_ci_lower", "mean_ci_upper"]], rtol=1e-7)
