import numpy as np
import pandas as pd
import pytest
from pytest import approx
from scipy import stats
from sklearn.tree import DecisionTreeRegressor

from modsel import KFold, LeaveOneOut, Metric, WalkForward, estimator, nested


def binary(seed, n=600):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=n)
    return pd.DataFrame({"x": x, "y": 1 * (rng.random(n) < 1 / (1 + np.exp(1 - x)))})


@pytest.mark.parametrize("options", [{"costs": {"fn": 4, "fp": 1}}, {"metrics": ["sensitivity", "specificity"]}])
def test_intervals_for_rates_cover_their_mean(options):
    tables = [nested("y ~ x", binary(seed), cv=3, **options).table for seed in range(60)]
    mean = sum(table["estimate"] for table in tables) / len(tables)
    coverage = sum((table["low"] <= mean) & (mean <= table["high"]) for table in tables) / len(tables)
    assert coverage[["sensitivity", "specificity"]].min() >= 0.88


def test_the_variance_of_a_mean_prediction_is_the_jackknife_over_folds():
    data = pd.DataFrame({"y": np.random.default_rng(0).normal(size=1000)})
    level = Metric("level", lambda y, prediction: prediction)
    study = nested("y ~ 1", data, cv=2, outer=KFold(10), metrics=[level])
    means = np.array([data["y"].iloc[train].mean() for train, _ in study.folds])
    low, high = study.table.loc["level", ["low", "high"]]
    assert (high - low) / 2 == approx(stats.t.ppf(0.975, 9) * np.sqrt(9 * means.var()), rel=0.03)


@pytest.mark.parametrize(
    ("candidate", "outer"),
    [
        ("y ~ x + poly(t, 2)", WalkForward("t", 5)),
        (estimator(DecisionTreeRegressor(random_state=0), "y ~ x"), LeaveOneOut("g")),
    ],
)
def test_neither_extrapolation_nor_uneven_folds_pass_for_variance(candidate, outer):
    x, noise = np.random.default_rng(0).normal(size=(2, 200))
    data = pd.DataFrame({"x": x, "y": x + noise, "t": range(200), "g": np.repeat(range(6), [100, 50, 20, 10, 10, 10])})
    own = Metric("own", lambda y, prediction: np.abs(y - prediction))
    table = nested(candidate, data, outer=outer, metrics=[own]).table
    width = table["high"] - table["low"]
    assert width["own"] < 1.2 * width["mae"]
