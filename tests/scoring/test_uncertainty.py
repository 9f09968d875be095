import numpy as np
import pandas as pd
import pytest
from pytest import approx
from scipy import stats
from sklearn.tree import DecisionTreeRegressor

from modsel import CombinatorialPurged, KFold, LeaveOneOut, ModselError, WalkForward, compare, estimator, holdout
from tests.models.examples import held_out, simulated

DATA = simulated(80)
N, Y = len(DATA), DATA["y"].to_numpy()
PAIR = ["y ~ x + z", "y ~ x + u"]
CV = KFold(5, repeats=3)


def losses(result):
    """Squared errors of the best candidate and of the other, shaped (2, repeats, rows)."""
    return np.array([(Y - held_out(result, name)) ** 2 for name in result.table.index])


def diff_se(result):
    return result.table["diff_se"].iloc[1]


def margin(parts):
    """Half a 95% t interval with Satterthwaite's degrees of freedom, from each unit's part of the variance."""
    return stats.t.ppf(0.975, min(2 * parts.sum() ** 2 / (parts**2).sum(), len(parts) - 1)) * np.sqrt(parts.sum())


def skew_allowance(influence, parts):
    skew = (influence**3).sum() / parts.sum() ** 1.5
    return max(abs(skew) - np.sqrt(6) / len(parts), 0) * (2 * stats.norm.ppf(0.975) ** 2 + 1) / 3 * np.sqrt(parts.sum())


def test_pointwise():
    result = compare(PAIR, DATA, cv=CV, by="mse", se="pointwise")
    best, other = losses(result)
    assert diff_se(result) == approx(stats.sem((other - best).mean(axis=0)))


def test_pointwise_for_a_weighted_root():
    result = compare(PAIR, DATA, cv=CV, se="pointwise", weights="w")
    shares = DATA["w"].to_numpy() / DATA["w"].sum()
    mse = (losses(result) @ shares)[..., None]
    best, other = (shares * (losses(result) - mse) / (2 * np.sqrt(mse))).mean(axis=1)
    assert diff_se(result) == approx(np.sqrt(N * (other - best).var(ddof=1)))


def test_pointwise_sums_within_groups():
    result = compare(PAIR, DATA.assign(pair=DATA["t"] // 4), cv=KFold(5, groups="pair"), by="mse", se="pointwise")
    best, other = losses(result)
    assert diff_se(result) == approx(stats.sem((other - best).reshape(-1, 4).mean(axis=1)))


def test_corrected_t():
    result = compare(PAIR, DATA, cv=CV, by="mse", se="corrected_t")
    folds = result.by_fold[PAIR[0]] - result.by_fold[PAIR[1]]
    assert diff_se(result) == approx(np.sqrt((1 / 15 + 1 / 4) * folds.var()))


@pytest.mark.parametrize(("cv", "ratio"), [(CV, 4), (KFold(10), 9), (LeaveOneOut(), N - 1)], ids=["5 x 3", "10", "n"])
def test_stable(cv, ratio):
    result = compare(PAIR, DATA, cv=cv, by="mse")
    best, other = (losses(result) - losses(result).mean(axis=-1, keepdims=True)) / N
    parts = ((other - best) ** 2).mean(axis=0) * N / (N - 1)
    floor = min((5 * np.abs(best.mean(axis=0)).mean()) ** 2, 2 * ratio * parts.sum())
    half = (margin(parts) + skew_allowance((other - best).mean(axis=0), parts)) * (
        1 + (floor / parts.sum()) ** 2
    ) ** 0.25
    assert diff_se(result) == approx(half / stats.norm.ppf(0.975))


@pytest.mark.parametrize("cv", [LeaveOneOut(groups="site"), KFold(4, 3, groups="site")], ids=["one out", "repeated"])
def test_errors_depend_only_on_held_out_predictions(cv):
    frame = DATA.assign(site=DATA["t"] // 5, dose=DATA["t"] % 5)  # balanced, so both predict a new site alike
    frame["y"] += frame["dose"] + np.sin(frame["site"])
    plain, with_levels = "y ~ dose", "y ~ dose + C(site)"
    assert diff_se(compare([plain, with_levels], frame, cv=cv)) < 1e-9
    one, other = (compare([best, "y ~ 1"], frame, cv=cv) for best in (plain, with_levels))
    assert diff_se(one) == approx(diff_se(other)) and not other.table["tied"]["y ~ 1"]


def test_a_learner_that_memorises_is_judged_by_its_held_out_predictions():
    frame = simulated(300)
    table = compare(["y ~ x + z", estimator(DecisionTreeRegressor(), "y ~ x + z")], frame, cv=KFold(5, 2)).table
    assert table["diff"].iloc[1] > 4 * table["diff_se"].iloc[1] and not table["tied"].iloc[1]


def test_one_outlying_response_does_not_raise_the_floor_over_a_real_difference():
    frame = simulated(400).assign(y=lambda d: (d["y"] + d["z"]).mask(d["t"] == 0, 40))
    stable, pointwise = (diff_se(compare(["y ~ x + z", "y ~ x"], frame, se=se)) for se in ("stable", "pointwise"))
    assert stable < 3.5 * pointwise


def yearly(years, seed=0, n=8000):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame({"x": rng.normal(size=n), "z": rng.normal(size=n), "year": rng.integers(years, size=n)})
    return frame.assign(y=0.4 * frame["x"] + rng.normal(size=n))


def test_a_few_long_periods_expose_a_useless_model_and_say_how_few_they_are():
    results = [compare(["y ~ x", "y ~ 1", "y ~ z"], yearly(4, seed), cv=WalkForward("year", 3)) for seed in range(10)]
    assert not any(result.table["tied"]["y ~ 1"] for result in results)
    assert "The standard errors rest on only 3 independent periods, so they are wide." in results[0].notes


def test_persistent_differences_widen_the_error():
    frame = yearly(13)
    slopes = np.linspace(0, 1, 13)

    def error(order):
        drifting = frame.assign(y=frame["y"] + slopes[order][frame["year"]] * frame["x"], guess=0.4 * frame["x"])
        return diff_se(compare(["y ~ 0 + offset(guess)", "y ~ 1"], drifting, cv=WalkForward("year", 12), by="mse"))

    assert error(np.arange(13)) > 1.5 * error(np.array([0, 12, 1, 11, 2, 10, 3, 9, 4, 8, 5, 7, 6]))


def test_one_held_out_period_gives_errors_for_its_rows():
    result = compare(["y ~ x", "y ~ 1"], yearly(2), cv=WalkForward("year", 1))
    assert 0 < diff_se(result) < 0.01 and "for new rows of this one period" in " ".join(result.notes)


@pytest.mark.parametrize("years", [1, 4])
def test_an_evaluation_on_few_periods_is_for_new_rows_of_those_periods(years):
    timed, plain = (compare("y ~ x", yearly(6), cv=cv) for cv in (WalkForward("year"), None))
    new = yearly(years, seed=1, n=200)
    pd.testing.assert_frame_equal(timed.evaluate(new).table, plain.evaluate(new).table)
    assert "do not allow for change between periods" in timed.evaluate(new).notes[0]
    assert timed.evaluate(yearly(5, seed=1)).notes == []


def test_astronomical_losses_do_not_overflow():
    plain, huge = (compare(PAIR, DATA.assign(y=Y * unit), cv=CV, by="mse") for unit in (1, 1e60))
    assert diff_se(huge) == approx(1e120 * diff_se(plain))


@pytest.mark.parametrize("cv", [LeaveOneOut(), WalkForward("t"), CombinatorialPurged("t")], ids=str)
def test_corrected_t_is_refused_without_random_folds(cv):
    with pytest.raises(ModselError, match="corrected_t"):
        compare(PAIR, DATA, cv=cv, se="corrected_t")


@pytest.mark.parametrize("se", ["stable", "pointwise"])
@pytest.mark.parametrize(("response", "by"), [("y", "rmse"), ("event", "log_loss"), ("event", "auc")])
def test_repeats_and_copies_are_not_evidence(response, by, se):
    formulas, folds = [f"{response} ~ x", f"{response} ~ z"], DATA[["fold"]].to_numpy()
    once, often = (compare(formulas, DATA, cv=np.tile(folds, times), by=by, se=se) for times in (1, 20))
    assert diff_se(often) == approx(diff_se(once))
    once, copied = (
        compare(formulas, pd.concat([DATA] * times), cv=LeaveOneOut(groups="trials"), by=by, se=se) for times in (1, 5)
    )
    assert diff_se(copied) == approx(diff_se(once))


def test_time_widens_the_error_of_autocorrelated_losses():
    data = simulated(400).assign(y=lambda d: d["x"] * np.sin(d["t"] / 10) + d["x"] / 3 + d["z"] / 10)
    result = compare(["y ~ x", "y ~ 1"], data, cv=WalkForward("t"), by="mse", se="pointwise")
    errors = result.predictions.droplevel("repeat").sub(data["y"], axis=0).dropna() ** 2
    assert diff_se(result) > 1.5 * stats.sem(errors["y ~ x"] - errors["y ~ 1"])


@pytest.mark.parametrize("unit", [1e-9, 1e9])
def test_units_change_neither_errors_nor_ties(unit):
    plain, scaled = (compare([*PAIR, "y ~ 1"], DATA.assign(y=Y * k), cv=CV).table for k in (1, unit))
    assert list(scaled["diff_se"] / unit) == approx(list(plain["diff_se"]))
    assert list(scaled["tied"]) == list(plain["tied"])


@pytest.mark.parametrize("se", ["stable", "pointwise", "corrected_t"])
def test_equal_and_close_candidates_tie_and_a_poor_one_does_not(se):
    candidates = {"true": "y ~ x + z", "same": "y ~ z + I(2 * x)", "close": "y ~ x + z + u", "poor": "y ~ 1"}
    table = compare(candidates, simulated(200), cv=CV, se=se).table
    assert table["tied"].to_dict() == {"true": True, "same": True, "close": True, "poor": False}


def test_one_wild_prediction_does_not_buy_a_tie():
    data = DATA.assign(x=np.exp(DATA["z"]).mask(DATA["t"] == 0, 500))
    data["y"] = 3 * np.log(data["x"]) + data["u"]
    poor = compare(["y ~ log(x)", "y ~ x"], data, cv=CV).table.loc["y ~ x"]
    assert poor["diff"] < 2.5 * poor["diff_se"]
    assert not poor["tied"]


@pytest.mark.parametrize("by", ["rmse", "mse", "mae"])
@pytest.mark.parametrize("wild", [3, 20, 300])
def test_a_poor_candidate_stays_out_however_wild_one_prediction_is(wild, by):
    data = simulated(100).assign(size=lambda d: np.exp(d["x"] + d["z"] / 2 + d["u"] / 10))
    data["v"] = data["x"].mask(data["t"] == 0, wild)
    candidates = {"true": "log(size) ~ x + z", "poor": "log(size) ~ v", "plain": "size ~ x + z"}
    assert not compare(candidates, data, cv="fold", by=by).table.loc["poor", "tied"]


def test_the_best_of_equals_is_seldom_dropped():
    rng, dropped = np.random.default_rng(0), 0
    for _ in range(60):
        data = pd.DataFrame(rng.normal(size=(60, 6)), columns=list("abcdey"))
        data["y"] += data[list("abcde")].sum(axis=1) / 2
        dropped += not compare([f"y ~ {name}" for name in "abcde"], data, cv=5).table.loc["y ~ a", "tied"]
    assert dropped <= 4


def test_the_interval_of_a_loss_is_for_its_logarithm_and_longer_on_its_skewed_side():
    test = simulated(150, seed=1)
    evaluation = compare("y ~ x", DATA, cv=None).evaluate(test)
    errors = (test["y"] - evaluation.predictions).to_numpy()
    for name, loss in (("mse", errors**2), ("mae", np.abs(errors))):
        influence = (loss - loss.mean()) / 150
        parts = influence**2 * 150 / 149
        sides = np.array([0, -margin(parts), margin(parts) + skew_allowance(influence, parts)])
        assert list(evaluation.table.loc[name]) == approx(loss.mean() * np.exp(sides / loss.mean()))
    assert list(evaluation.table.loc["rmse"]) == approx(list(np.sqrt(evaluation.table.loc["mse"])))


@pytest.mark.parametrize("perfect", [False, True])
def test_the_interval_of_a_share_is_near_wilsons(perfect):
    result, test = compare("event ~ x", DATA, cv=None, metrics=["accuracy", "sensitivity"]), simulated(300, seed=1)
    flagged = result.predict(test) >= 0.5
    test = test.assign(event=flagged * 1) if perfect else test
    table = result.evaluate(test).table
    for name, right in (("accuracy", flagged == test["event"]), ("sensitivity", flagged[test["event"] == 1])):
        wilson = stats.binomtest(int(right.sum()), len(right)).proportion_ci(method="wilson")
        assert list(table.loc[name]) == approx([right.mean(), *wilson], abs=2e-3)


def grouped(sizes):
    rng, group = np.random.default_rng(0), np.repeat(np.arange(len(sizes)), sizes)
    x = rng.normal(size=len(group))
    return pd.DataFrame(
        {"g": group, "x": x, "y": rng.normal(size=len(sizes))[group] * (1 + x) + rng.normal(size=len(x))}
    )


def test_given_folds_take_the_units_that_the_split_names():
    split = holdout(grouped([20] * 12), groups="g")
    errors = [diff_se(compare(["y ~ x", "y ~ 1"], split, cv=cv)) for cv in ("g", split.train["g"], LeaveOneOut("g"))]
    assert errors == approx([errors[2]] * 3)


def test_a_dominant_group_counts_as_few_units():
    result = compare("y ~ 1", grouped([20] * 20), cv=KFold(5, groups="g"))
    evaluation = result.evaluate(grouped([500] + [20] * 19))
    assert "20 groups so unequal in size that they count as 3.0" in evaluation.notes[0]


def test_a_useless_classifier_ties_with_chance_by_auc():
    tied = []
    for seed in range(100):
        rng = np.random.default_rng(seed)
        data = pd.DataFrame({"x": rng.normal(size=200), "y": rng.integers(2, size=200)})
        tied.append(compare(["y ~ x", "y ~ 1"], data, by="auc").table["tied"].all())
    assert np.mean(tied) >= 0.92


def test_a_column_of_sites_gives_groups_and_one_of_random_folds_does_not():
    data, pair = grouped([20] * 12).assign(fold=np.arange(240) % 5), ["y ~ x", "y ~ 1"]
    sites = compare(pair, data, cv="g")
    assert diff_se(sites) == approx(diff_se(compare(pair, data, cv=LeaveOneOut("g"))))
    assert diff_se(sites) == diff_se(compare(pair, data, cv=sites.folds))
    assert "take each value of g as a group" in sites.notes[0]
    assert diff_se(compare(pair, data, cv="fold")) == diff_se(compare(pair, data, cv=data["fold"]))


def crossed_rows():
    rng, rows = np.random.default_rng(0), np.arange(600)
    data = pd.DataFrame({"g": rows // 20, "h": rows % 20, "x": rng.normal(size=600), "pair": rows // 2})
    return data.assign(
        y=(0.5 + rng.normal(0, 0.4, 30)[data["g"]] + rng.normal(0, 0.4, 20)[data["h"]]) * data["x"]
        + rng.normal(size=600)
    )


@pytest.mark.parametrize(("effects", "ways"), [("(1 | g)", "g"), ("(1 | g/pair)", "g"), ("(1 | g) + (1 | h)", "hg")])
def test_groupings_are_the_units_of_every_candidate(effects, ways):
    data, ids = crossed_rows(), np.random.default_rng(1).permutation(600) % 5
    models = {"none": "y ~ 1", "slope": "y ~ x", "mixed": f"y ~ 1 + {effects}"}
    result = compare(models, data, cv=ids, by="mse", se="pointwise")
    losses = (result.predictions.to_numpy() - data[["y"]].to_numpy()) ** 2
    influence = pd.Series(losses[:, 0] - losses[:, 1]).pipe(lambda own: own - own.mean()) / 600
    sums = [influence.groupby(data[way]).sum() for way in ways]
    variance = sum((own**2).sum() * len(own) / (len(own) - 1) for own in sums) - (len(ways) - 1) * (influence**2).sum()
    assert result.table["diff_se"]["none"] == pytest.approx(np.sqrt(variance))


def test_an_evaluation_takes_the_groupings_as_units():
    data = crossed_rows().assign(y=lambda rows: rows["y"] + rows["h"] / 3)
    fit = compare(["y ~ 1", "y ~ 1 + (1 | h)"], data, cv=None)["y ~ 1"]
    grouped, plain = fit.evaluate(data), fit.evaluate(data.drop(columns="h"))
    assert np.ptp(grouped.table.loc["mse"]) > 1.3 * np.ptp(plain.table.loc["mse"]) and "Without h" in " ".join(
        plain.notes
    )
