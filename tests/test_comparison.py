import pickle
import random
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import RandomForestClassifier

from modsel import (
    CombinatorialPurged,
    KFold,
    ModselError,
    WalkForward,
    compare,
    datasets,
    estimator,
    holdout,
    nested,
    sharpe,
)
from tests.selection.cases import COSTS, LINES, LOGITS, line_predictions, rmse, simulated

DATA = simulated()


@pytest.mark.parametrize("weights", [None, "w"])
def test_every_cross_validated_figure_follows_from_plain_refits(weights):
    result = compare(LINES, DATA, cv=KFold(4, repeats=3), weights=weights)
    w = DATA.w.to_numpy() if weights else np.ones(120)
    by_repeat = pd.DataFrame()
    for name, columns in {"flat": [], "line": ["x"], "wide": ["x", "z"]}.items():
        x, predicted = np.column_stack([np.ones(120), DATA[columns]]), np.empty((3, 120))
        for fold, (train, test) in enumerate(result.folds):
            root = np.sqrt(w[train])
            slopes = np.linalg.lstsq(x[train] * root[:, None], DATA.y[train] * root, rcond=None)[0]
            predicted[fold // 4, test] = x[test] @ slopes
            assert result.by_fold[name][fold] == pytest.approx(rmse(DATA.y[test], x[test] @ slopes, w[test]))
        np.testing.assert_allclose(result.predictions[name], predicted.ravel())
        by_repeat[name] = [rmse(DATA.y, repeat, w) for repeat in predicted]
    diffs = by_repeat.sub(by_repeat[result.best], axis=0)
    expected = {
        "cv_rmse": by_repeat.mean(),
        "partition_sd": by_repeat.std(),
        "diff": diffs.mean(),
        "diff_sd": diffs.std(),
        "wins": by_repeat.eq(by_repeat.min(axis=1), axis=0).sum(),
    }
    np.testing.assert_allclose(result.by_repeat, by_repeat)
    np.testing.assert_allclose(result.table[list(expected)], pd.DataFrame(expected).sort_values("cv_rmse"), atol=1e-12)
    assert result.table.tied.to_dict() == {"line": True, "wide": True, "flat": False}


@pytest.mark.parametrize(
    ("by", "column", "sign"),
    [("mae", "cv_mae", 1), ("aic", "aic", 1), ("bic", "bic", 1), ("loo_mse", "loo_mse", 1), ("adj_r2", "adj_r2", -1)],
)
def test_the_table_is_sorted_by_what_ranks(by, column, sign):
    result = compare(LINES, DATA, cv=3, by=by)
    assert (sign * result.table[column]).is_monotonic_increasing
    assert result.best == result.table.index[0] and result.table["diff"].iloc[0] == 0


def test_the_defaults_on_the_rent_example():
    curved = "rent ~ area + distance + I(distance^2) + log(income) + new_building"
    result = compare(["rent ~ area", curved], datasets.rent())
    assert result.best == curved and len(result.folds) == 100 and result.table.wins.tolist() == [10, 0]
    assert result.evaluate(datasets.rent(test=True)).scores["rmse"] == pytest.approx(1.544, abs=5e-4)


def test_all_candidates_share_the_complete_rows():
    result = compare(["y ~ z", "y ~ patchy"], DATA.set_axis(DATA.level), cv=3)
    assert result.n == 108 and any("12 with patchy missing" in note for note in result.notes)
    assert result.predictions.index.get_level_values("row").tolist() == DATA.dropna().id.tolist()
    assert result.table.equals(compare(["y ~ z", "y ~ patchy"], DATA.dropna(), cv=3).table)


def test_without_folds_there_are_only_criteria():
    result = compare(LINES, DATA, cv=None)
    assert result.folds is None and result.table.aicc.is_monotonic_increasing
    assert result.table.filter(like="cv_").empty
    for member in ("predictions", "by_fold", "by_repeat"):
        with pytest.raises(ModselError, match="cv="):
            getattr(result, member)


def test_any_candidates_model_can_be_had():
    result = compare(LINES, DATA, cv=3)
    np.testing.assert_allclose(result.model("wide").fittedvalues, line_predictions(DATA, DATA, ["x", "z"]))
    np.testing.assert_allclose(
        result.coefficients.iloc[:, :2], np.column_stack([result.model().params, result.model().bse])
    )
    with pytest.raises(ModselError, match="'wide'"):
        result.model("wider")


def test_the_callers_frame_and_the_global_generators_are_untouched():
    frame = DATA.assign(level=" " + DATA.level, g=DATA.g.astype("category")).set_axis(DATA.t // 2)
    original, states = frame.copy(deep=True), pickle.dumps((random.getstate(), np.random.get_state()))
    candidates = ["answer ~ impute(patchy) + level", estimator(RandomForestClassifier(2), "answer ~ x")]
    split = holdout(frame, validation=0.2, groups="g", strata="b")
    for run in (compare, nested):
        run(candidates, frame, cv=2, weights="w", weights_type="frequency", calibrate="platt", costs=COSTS).evaluate(
            frame[:50]
        ).classify(frame)
    compare(candidates, split, cv=2).final_test()
    split.train.loc[:, "x"] = 0.0
    pd.testing.assert_frame_equal(frame, original)
    assert pickle.dumps((random.getstate(), np.random.get_state())) == states


def test_a_result_does_not_follow_later_changes_to_the_frame():
    frame = DATA.copy()
    result, expected = compare(LINES, frame, cv=3), compare(LINES, DATA, cv=3)
    frame.loc[:, ["x", "y"]] = 1.0
    assert result.predictions.equals(expected.predictions) and result.coefficients.equals(expected.coefficients)


@pytest.mark.parametrize("side", [None, "z"])
def test_the_sharpe_ratio_of_each_path(side):
    result = compare(LOGITS, DATA, cv=CombinatorialPurged("t", 4), by=sharpe("gain", side, periods=252))
    long = result.predictions.wide.unstack("row").to_numpy() >= 0.5
    returns = DATA.gain.to_numpy() * (long * DATA.z.to_numpy() if side else 2 * long - 1)
    np.testing.assert_allclose(result.by_repeat.wide, np.sqrt(252) * returns.mean(axis=1) / returns.std(axis=1, ddof=1))
    assert result.best == result.table.cv_sharpe.idxmax()


def test_backtest_overfitting_is_how_often_a_winner_falls_behind():
    noise = ["y ~ z", "y ~ east", "y ~ north", "y ~ w", "y ~ g"]
    result = compare(noise, DATA, cv=CombinatorialPurged("t", 4), by="mse")
    rows = DATA.iloc[result.predictions.index.get_level_values("row")]
    blocks = (result.predictions.sub(rows.y.to_numpy(), axis=0) ** 2).groupby(rows.t.to_numpy() // 20).mean()
    behind = []
    for half in map(list, combinations(range(6), 3)):
        rest = blocks.drop(half).mean()
        behind.append(rest[blocks.loc[half].mean().idxmin()] > rest.median())
    assert 0 < result.overfitting(6) == pytest.approx(np.mean(behind))
    assert compare([*noise, "y ~ x"], DATA, cv=result.folds).overfitting() == 0
    with pytest.raises(ModselError, match="5 blocks.*even"):
        result.overfitting(5)
    with pytest.raises(ModselError, match="time"):
        compare(noise, DATA, cv=3).overfitting()


@pytest.mark.parametrize(
    ("candidates", "options", "message"),
    [
        ([], {}, "no candidates"),
        (DATA, {}, "candidates come first"),
        (["y ~ x", 3], {}, "3 is not a candidate"),
        (["y ~ x", "y ~ x"], {}, "Two candidates.*'y ~ x'"),
        ({"mine": "y ~ esat"}, {}, "'mine'.*'esat'.*'east'"),
        (LINES, {"metric": "mae"}, "'metric'.*'metrics'"),
        (LINES, {"groups": "g"}, "groups=.*scheme"),
        (LINES, {"by": "rmes"}, "'rmes'.*'rmse'"),
        (LINES, {"by": "auc"}, "'auc'.*binary"),
        (LINES, {"by": "rmse", "cv": None}, "'rmse'.*cv="),
        (LINES, {"se": "bootstrap"}, "'bootstrap'.*'stable'"),
        (LINES, {"se": "corrected_t", "cv": CombinatorialPurged("t")}, "corrected_t"),
        (LINES, {"weights": DATA.w}, "column's name"),
        (LINES, {"seed": 1.5}, "seed.*1.5"),
        (LINES, {"n_jobs": 0}, "n_jobs.*0"),
        (LOGITS, {"threshold": 30}, "threshold.*30"),
    ],
)
def test_refusals(candidates, options, message):
    with pytest.raises(ModselError, match=message):
        compare(candidates, DATA, **options)


def test_a_term_that_no_fold_can_judge_is_named():
    frame = pd.DataFrame({"t": np.arange(60), "y": np.sin(np.arange(60))}).assign(law=lambda d: 1 * (d.t > 55))
    note = compare("y ~ law", frame, cv=WalkForward("t")).table["note"].iloc[0]
    assert note == "aliased and dropped: law in 5 of 5 folds, so the folds cannot judge that term"


@pytest.mark.parametrize("terms", ["1", "s(x, k=4)", "(1 | g)"])
def test_counts_with_a_log_offset_are_not_taken_for_gaussian(terms):
    frame = pd.DataFrame({"claims": 1 + np.arange(30) % 7, "years": np.arange(1, 31), "g": np.arange(30) % 5})
    frame["x"], formula = np.sin(frame["years"]), f"claims ~ {terms} + offset(log(years))"
    with pytest.raises(ModselError, match="claims holds counts.*family='poisson'"):
        compare(formula, frame, cv=None)
    assert compare(formula, frame, cv=None, family="gaussian").n == 30
    assert compare([formula.replace("claims", "log(claims)"), "claims ~ x"], frame, cv=None).n == 30


def test_an_offset_is_known_for_a_logarithm_by_its_values():
    frame = pd.DataFrame({"score": np.arange(30) % 7 + 40, "before": np.arange(30) % 5})
    frame["exposure"], frame["forecast"] = np.log(np.arange(1, 31)), frame["before"] + 40.5
    with pytest.raises(ModselError, match="score holds counts"):
        compare("score ~ offset(exposure)", frame, cv=None)
    assert compare(["score ~ offset(before)", "score ~ offset(forecast)"], frame, cv=None).n == 30
