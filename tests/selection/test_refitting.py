import numpy as np
import pandas as pd
import pytest
from pytest import approx
from scipy import stats

from modsel import KFold, Metric, nested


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
