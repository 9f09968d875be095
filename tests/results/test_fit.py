import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.ensemble import GradientBoostingRegressor
from sklearn.linear_model import LogisticRegression, QuantileRegressor, Ridge

from modsel import Fit, KFold, ModselError, compare, estimator, glm, holdout, nested, quantile_loss, subsets
from tests.models.examples import simulated

DATA = simulated(120).assign(site=lambda d: d["t"] // 10)
MODELS = {
    "line": "y ~ x",
    "more": "y ~ x + z + g",
    "ridge": estimator(Ridge(), "y ~ x"),
    "search": subsets("y ~ x + u"),
}
RESULT = compare(MODELS, DATA, cv=3, metrics=["crps", "coverage"])


@pytest.mark.parametrize("name", ["line", "more", "ridge"])
def test_any_candidate_is_what_it_would_be_alone(name):
    alone, fit = compare(MODELS[name], DATA, cv=3, metrics=["crps", "coverage"]), RESULT[name]
    assert isinstance(fit, Fit) and fit.name == name and name in RESULT
    pd.testing.assert_series_equal(fit.predict(DATA), alone.predict(DATA))
    pd.testing.assert_frame_equal(fit.evaluate(simulated(seed=1)).table, alone.evaluate(simulated(seed=1)).table)


def test_a_search_is_its_winner():
    pd.testing.assert_frame_equal(RESULT["search"].coefficients, RESULT["line"].coefficients)
    assert "coefficients of y ~ x " in repr(RESULT["search"])


def test_every_result_has_its_chosen():
    study = nested(MODELS, holdout(DATA, validation=0.2), outer=2, cv=2)
    test = study.final_test()
    pd.testing.assert_series_equal(study.chosen.predict(DATA), study.comparison[study.best].predict(DATA))
    pd.testing.assert_series_equal(test.chosen.predict(DATA), test.predict(DATA))
    assert not np.allclose(test.chosen.predict(DATA), study.chosen.predict(DATA))  # it also had the validation rows
    assert study["line"].parameters.index.tolist() == ["sigma"]


def test_only_the_chosen_is_calibrated():
    result = compare(["event ~ x", "event ~ 1"], DATA, cv=3, calibrate="platt", costs={"fn": 3, "fp": 1})
    assert_allclose(result[result.best].predict(DATA), result.predict(DATA, calibrated=False))
    assert not np.allclose(result[result.best].predict(DATA), result.predict(DATA))
    assert result[result.best].threshold == 0.25
    with pytest.raises(ModselError, match="calibrated=False"):
        result.predict(DATA, "confidence")
    assert_allclose(
        result.predict(DATA, "confidence", calibrated=False), result[result.best].predict(DATA, "confidence")
    )


def test_parameters_are_named():
    models = {"negbin": glm("count ~ x", "negbin"), "poisson": glm("count ~ x", "poisson")}
    result = compare(models, DATA, cv=None)
    assert result["negbin"].parameters["theta"] == pytest.approx(1 / result.model("negbin").family.alpha)
    assert result["poisson"].parameters.empty
    gamma = compare(glm("size ~ x", "gamma"), DATA, cv=None)
    assert gamma.chosen.parameters["dispersion"] == pytest.approx(gamma.model().deviance / len(DATA))
    assert "theta = " in repr(result["negbin"])


@pytest.mark.parametrize("record", [{"x": 0.5}, [{"x": 0.5}], pd.Series({"x": 0.5, "g": "a"}), {"x": [0.5]}])
def test_a_record_is_enough(record):
    assert RESULT["line"].predict(record).tolist() == RESULT["line"].predict(pd.DataFrame({"x": [0.5]})).tolist()


@pytest.mark.parametrize("interval", ["prediction", "confidence"])
def test_intervals_keep_the_frames_index_and_gaps(interval):
    frame = pd.DataFrame({"x": [0, np.nan, 1]}, index=["a", "a", "b"])
    found = RESULT["line"].predict(frame, interval)
    assert list(found.index) == list(frame.index) and list(found.isna().all(axis=1)) == [False, True, False]
    assert RESULT["line"].predict(frame[:0], interval).empty


def test_many_rows_are_predicted_in_parts():
    frame = pd.concat([DATA] * 300, ignore_index=True)
    assert_allclose(RESULT["more"].predict(frame, "prediction")[-120:], RESULT["more"].predict(DATA, "prediction"))


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda: RESULT["lines"], "Did you mean 'line'"),
        (lambda: RESULT.predict(DATA, "predict"), "Did you mean 'prediction'"),
        (lambda: RESULT.predict(DATA, "prediction", 95), "such as 0.95"),
        (lambda: RESULT["ridge"].predict(DATA, "prediction"), "only a mean"),
        (lambda: RESULT["ridge"].predict(DATA, "confidence"), "no standard error"),
        (lambda: RESULT["ridge"].coefficients, "no coefficients"),
        (lambda: compare("y ~ x", DATA, weights="w", cv=None).predict({"x": 0}, "prediction"), "weight.*'w'"),
        (lambda: compare("cbind(hits, times) ~ x", DATA, cv=None).predict({"x": 0}, "prediction"), "trials.*'hits'"),
        (lambda: compare("o ~ x", DATA, family="binomial", cv=3).predict(DATA, "prediction"), "number of trials"),
        (lambda: compare("y ~ x", DATA[:2], cv=None, by="loo_mse").predict(DATA, "prediction"), "rank|freedom"),
        (lambda: compare("y ~ C(site)", DATA, cv=KFold(3, groups="site")).predict(DATA, "confidence"), "single group"),
        (lambda: compare(["y ~ x", "y ~ z"], DATA, cv=None, rule="average").chosen.parameters, "mixture"),
    ],
)
def test_refusals(call, words):
    with pytest.raises(ModselError, match=words):
        call()


def test_what_an_estimator_lacks_is_empty_with_the_reason():
    row = RESULT.table.loc["ridge"]
    assert row[["cv_crps", "train_crps", "cv_coverage"]].isna().all() and np.isfinite(row["cv_rmse"])
    assert row["note"] == "no CRPS or coverage, since it predicts only a mean"
    assert "only a mean" in " ".join(RESULT["ridge"].evaluate(DATA).notes) and "ridge" in repr(RESULT["ridge"])
    ranked = compare(MODELS, DATA, cv=3, by="log_loss").table
    assert ranked.index[-1] == "ridge" and ranked["note"].iloc[-1].startswith("unranked: it predicts only a mean")


def test_a_classifier_has_the_whole_distribution():
    result = compare(estimator(LogisticRegression(), "event ~ x"), DATA, cv=3, metrics=["coverage"])
    assert result.table["cv_coverage"].iloc[0] == pytest.approx(1)
    assert set(result.predict(DATA, "prediction", 0.5)["low"]) == {0, 1}


@pytest.mark.parametrize(
    "model", [QuantileRegressor(quantile=0.9, alpha=0), GradientBoostingRegressor(loss="quantile", n_estimators=5)]
)
def test_an_estimator_of_a_quantile_is_scored_at_its_own_level(model):
    models = {"own": estimator(model, "log(size) ~ x"), "line": "size ~ x"}
    result = compare(models, DATA, cv=3, metrics=[quantile_loss(0.9), quantile_loss(0.5)])
    errors = DATA["size"] - np.exp(result.model("own").predict(DATA[["x"]].to_numpy()))
    assert result.table["train_quantile_0.9"]["own"] == pytest.approx((errors * (0.9 - (errors < 0))).mean())
    assert np.isnan(result.table["cv_quantile_0.5"]["own"]) and "only its 0.9 quantile" in result.table["note"]["own"]


@pytest.mark.parametrize("rule", ["min", "average", "stack"])
def test_a_pickled_fit_is_whole_and_holds_no_rows(rule):
    def fit_to(data):
        split = holdout(data.assign(owner="a private name"), groups="site")
        return compare(
            ["log(size) ~ ns(x, 2) + g", "log(size) ~ z", "size ~ 1"][: 2 + (rule == "min")], split, rule=rule
        ).chosen

    fit = fit_to(pd.concat([DATA] * 100, ignore_index=True))
    stored = pickle.dumps(fit)
    assert len(stored) < 20_000 and b"private" not in stored
    loaded = pickle.loads(stored)
    for interval in ("prediction", "confidence"):
        pd.testing.assert_frame_equal(loaded.predict(DATA, interval), fit.predict(DATA, interval))
    pd.testing.assert_frame_equal(loaded.evaluate(DATA).table, fit.evaluate(DATA).table)
    assert repr(loaded) == repr(fit)


def test_asking_a_result_changes_nothing_in_it():
    result = compare(MODELS, DATA, cv=3)
    before = result.table.copy(), repr(result), result.best
    result["ridge"].predict(DATA), result.quantile_residuals("more"), result.methods(), result.coefficients
    pd.testing.assert_frame_equal(result.table, before[0])
    assert (repr(result), result.best) == before[1:]


def test_a_mean_does_not_rise_again_below_a_root_of_zero():
    means = compare(["sqrt(size) ~ x", "size ~ 1"], DATA, cv=None)["sqrt(size) ~ x"].predict({"x": [-3, -10, -50]})
    assert means[0] > means[1] == means[2]


def test_a_mean_that_the_rows_cannot_determine_has_no_confidence_interval():
    data = DATA[(DATA["g"] != "a") | (DATA["h"] != "d")].assign(twice=lambda d: 2 * d["x"] + 1e6)
    fit = compare("y ~ g * h + x + twice", data, cv=None).chosen
    assert fit.predict(data, "confidence").notna().all(axis=None)
    for row in (data[:1].assign(g="a", h="d"), data[:1].assign(twice=1e6 + 5)):
        with pytest.raises(ModselError, match="cannot determine the mean in 1 row"):
            fit.predict(row, "confidence")


@pytest.mark.parametrize("interval", ["prediction", "confidence"])
def test_an_average_refuses_intervals_where_a_member_is_impossible(interval):
    result = compare([glm("size ~ x", "gamma", link) for link in ("identity", "log")], DATA, cv=None, rule="average")
    far = {
        "x": -1.01
        * result.model("size ~ x [gamma (identity)]").params.iloc[0]
        / result.model("size ~ x [gamma (identity)]").params.iloc[1]
    }
    with pytest.raises(ModselError, match="impossible, negative mean"):
        result.predict(far, interval)


def test_a_printed_fit_tells_of_its_problems():
    assert "complete separation" in compare("side ~ x", DATA.assign(side=DATA["x"] > 0), cv=3).chosen.to_markdown()


def test_a_crps_that_its_far_tails_would_decide_is_empty():
    def crps(n):
        data = DATA[:n].assign(size=lambda d: np.exp(d["y"]))
        return compare(["log(size) ~ x", "size ~ x"], data, cv=None, by="aic", metrics=["crps"]).table

    assert crps(9)["train_crps"].max() < 2 * crps(9)["train_crps"].min()
    assert "infinite" in crps(4).loc["log(size) ~ x", "note"]


def test_a_record_that_lacks_a_column_is_not_taken_for_a_file():
    with pytest.raises(ModselError, match="uses 'z'") as caught:
        RESULT["more"].predict({"x": 1})
    assert "file" not in str(caught.value)


def test_the_estimator_of_a_final_test_is_never_fitted_again():
    final = compare(MODELS["ridge"], holdout(DATA, validation=0.2), cv=2).final_test()
    model = final.model()
    pickle.dumps(final.chosen)
    assert final.model() is model
