import numpy as np
import pandas as pd
from pytest import approx

from modsel import compare

UNSEEN = -np.log(0.025)
TRAINING = pd.DataFrame({"y": [1] * 4 + [0] * 196})
QUIET = pd.DataFrame({"y": [0] * 100})


def test_rows_without_an_event_allow_for_the_events_that_they_may_lack():
    table = compare("y ~ 1", TRAINING, costs={"fn": 5, "fp": 1}).evaluate(QUIET).table
    rate = UNSEEN / 100
    assert table.loc["cost", ["estimate", "high"]].tolist() == approx([0, 5 * rate])
    assert table.loc["brier", "high"] == approx(rate * 0.98**2 + (1 - rate) * 0.02**2)
    assert table.loc["log_loss", "high"] == approx(-rate * np.log(0.02) - (1 - rate) * np.log(0.98))


def test_counts_that_are_all_zero_do_too():
    table = compare("y ~ 1", TRAINING, family="poisson").evaluate(QUIET).table
    rate = UNSEEN / 100
    assert table.loc["log_loss", "high"] == approx(0.02 - rate * np.log(0.02))
    assert table.loc["rmse", "high"] == approx(np.sqrt(rate * 0.98**2 + (1 - rate) * 0.02**2))


def test_a_table_of_frequencies_gives_what_its_rows_give():
    table = pd.DataFrame({"y": [1, 0], "n": [4, 196]})
    result = compare("y ~ 1", table, weights="n", weights_type="frequency")
    high = result.evaluate(pd.DataFrame({"y": [0, 0], "n": [30, 70]})).table["high"]
    assert high["brier"] == approx(compare("y ~ 1", TRAINING).evaluate(QUIET).table.loc["brier", "high"])


def test_an_interval_stays_among_possible_scores():
    table = compare("y ~ 1", TRAINING, costs={"fn": 5, "fp": 1}).evaluate(pd.DataFrame({"y": [0, 1, 0]})).table
    assert table.loc[["brier", "cost"], "high"].tolist() == [1, 5]
