import pickle

import numpy as np
import pytest
from pytest import approx
from sklearn import metrics as sk

from modsel import KFold, Metric, ModselError, WalkForward, compare
from tests.models.examples import held_out, simulated

DATA = simulated(30)
FORMULAS = ["y ~ x", "y ~ z", "y ~ x + u"]


@pytest.mark.parametrize("weights", [None, "w"])
@pytest.mark.parametrize("cv", [KFold(3, repeats=2), WalkForward("t", splits=2, min_train=12)], ids=["random", "time"])
@pytest.mark.parametrize("sign", [1, -1])
def test_a_loss_of_your_own_is_treated_as_a_built_in_one(sign, cv, weights):
    own = Metric("own", lambda y, p: sign * np.abs(y - p), greater_is_better=sign < 0)
    found, expected = (compare(FORMULAS, DATA, cv=cv, by=by, weights=weights).table for by in (own, "mae"))
    assert list(found.index) == list(expected.index)
    assert list(sign * found["cv_own"]) == approx(list(expected["cv_mae"]))
    for column in ("diff", "diff_se", "tied", "wins"):
        assert list(found[column]) == approx(list(expected[column]))


def test_the_jackknife_of_a_mean_is_its_standard_error():
    own = Metric("own", score=lambda y, p: np.abs(y - p).mean())
    found, expected = (compare(FORMULAS, DATA, cv="fold", by=by, se="pointwise").table for by in (own, "mae"))
    assert list(found["diff_se"]) == approx(list(expected["diff_se"]))


def test_the_jackknife_is_not_misled_by_alternating_rows():
    data = simulated(600).assign(y=lambda d: d["y"] + 3 * (d["t"] % 2) * d["z"])
    own = Metric("own", score=lambda y, p: ((y - p) ** 2).mean())
    found, expected = (compare(FORMULAS[:2], data, cv="fold", by=by, se="pointwise").table for by in (own, "mse"))
    assert found["diff_se"].iloc[1] == approx(expected["diff_se"].iloc[1], rel=0.35)


def test_a_score_is_given_the_weights():
    r2 = Metric("r2_score", score=sk.r2_score, greater_is_better=True)
    result = compare("y ~ x", DATA, cv="fold", metrics=[r2], weights="w")
    expected = sk.r2_score(DATA["y"], held_out(result)[0], sample_weight=DATA["w"])
    assert result.table["cv_r2_score"].item() == approx(expected)


def test_columns_reach_the_function_aligned_and_the_result_pickles():
    data = DATA.assign(x=DATA["x"].mask(DATA["t"] == 1))
    result = compare("y ~ x", data, cv="fold", by=Metric("scaled", lambda y, p, w: w * (y - p) ** 2, columns="w"))
    used = data.dropna()
    assert result.table["cv_scaled"].item() == approx((used["w"] * (used["y"] - held_out(result)[0]) ** 2).mean())
    assert pickle.loads(pickle.dumps(result)).evaluate(DATA).table.equals(result.evaluate(DATA).table)


@pytest.mark.parametrize(
    ("arguments", "word"),
    [
        ({}, "one function"),
        ({"loss": np.subtract, "score": sk.r2_score}, "one function"),
        ({"loss": lambda y, p: 1.0}, "one value a row"),
        ({"score": lambda y, p, sample_weight: y - p}, "one number"),
        ({"score": lambda y, p: 1.0}, "sample_weight"),
        ({"loss": lambda y, p: 1 / 0}, "ZeroDivisionError"),
        ({"name": "rmse", "loss": np.subtract}, "another name"),
    ],
)
def test_refusals(arguments, word):
    with pytest.raises(ModselError, match=word):
        compare("y ~ x", DATA, cv="fold", weights="w", metrics=[Metric(**{"name": "own", **arguments})])
