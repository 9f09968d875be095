"""The scores that are not means over rows, and each row's influence on them."""

import numpy as np
import pytest
from pytest import approx
from sklearn.metrics import r2_score

from modsel import KFold, LeaveOneOut, ModselError, WalkForward, compare, glm
from modsel.scoring.catalogue import metrics_for
from modsel.scoring.forecast import Forecast
from modsel.scoring.tiles import Tile
from modsel.scoring.truth import BINARY, CONTINUOUS, Truth
from tests.models.examples import simulated

DATA = simulated(80)


@pytest.mark.parametrize(
    ("name", "kind", "column"),
    [("r2", CONTINUOUS, "y"), ("gini", CONTINUOUS, "count"), ("gini", BINARY, "event"), ("pr_auc", BINARY, "event")],
)
def test_influence_is_the_derivative_in_a_rows_weight(name, kind, column):
    metric, weights = metrics_for(kind, [name], None, 0.5)[name], DATA["w"].to_numpy()
    means = (0.5 + 0.4 * DATA["x"]).round(1).to_numpy()  # with ties

    def tile(weights):
        truth = Truth(DATA[column].to_numpy(float), weights, kind)
        return Tile(truth, Forecast(means[None, None]), truth.one_fold)

    moved = np.array([metric.scores(tile(weights * (1 + 1e-6 * own)))[0, 0] for own in np.eye(len(DATA))])
    expected = (moved - metric.scores(tile(weights))[0, 0]) / 1e-6
    assert metric.influence(tile(weights), None)[0, 0] == approx(expected, abs=1e-8)


@pytest.mark.parametrize("cv", [KFold(4, repeats=1), LeaveOneOut(), WalkForward("t", splits=3)], ids=str)
def test_r2_pools_the_held_out_rows(cv):
    result = compare(["y ~ x", "y ~ u"], DATA, cv=cv, by="r2", weights="w")
    means = result.predictions["y ~ x"].droplevel("repeat")
    expected = r2_score(DATA["y"][means.index], means, sample_weight=DATA["w"][means.index])
    assert result.table["cv_r2"].iloc[0] == approx(expected) and result.best == "y ~ x"
    assert list(result.table["train_r2"]) == approx(list(result.table["r2"])) and result.by_fold.notna().all(axis=None)
    assert "CV R²" in repr(result)


def test_gini_is_twice_auc_less_one():
    result = compare("event ~ x", DATA, cv=4, metrics=["gini"])
    assert result.table["cv_gini"].iloc[0] == approx(2 * result.table["cv_auc"].iloc[0] - 1)
    table = result.evaluate(simulated(seed=1)).table
    assert list(table.loc["gini"]) == approx(list(2 * table.loc["auc"] - 1))


@pytest.mark.parametrize("shift", [0, 1e9])
def test_the_gini_of_numbers_is_the_lorenz_curves(shift):
    result = compare("y ~ x", DATA.assign(y=DATA["size"] + shift), cv=None, metrics=["gini"])

    def area(by):
        lorenz = DATA["size"].to_numpy()[np.argsort(by)].cumsum() / DATA["size"].sum()
        return (len(DATA) + 1) / 2 - lorenz.sum()

    assert result.table["train_gini"].iloc[0] == approx(area(DATA["x"]) / area(DATA["size"]), rel=1e-6)
    assert compare("size ~ 1", DATA, cv=4, metrics=["gini"]).table["cv_gini"].iloc[0] == 0


@pytest.mark.parametrize(
    ("candidates", "options", "words"),
    [
        ("hits ~ x", {"by": "mape"}, "other than zero"),
        ("y ~ x", {"metrics": ["gamma_deviance"]}, "above zero"),
        ("y ~ x", {"metrics": ["poisson_deviance"]}, "zero or more"),
        ("y ~ x", {"by": "coverage"}, "cannot rank"),
        ("y ~ x", {"metrics": ["pr_auc"]}, "binary"),
        (["count ~ x", glm("count ~ x", "poisson")], {"by": "log_loss"}, "densities and others probabilities"),
    ],
)
def test_a_metric_that_has_no_meaning_is_refused(candidates, options, words):
    with pytest.raises(ModselError, match=words):
        compare(candidates, DATA, **options)


def test_the_crps_can_weigh_a_density_against_a_probability():
    table = compare(["count ~ x", glm("count ~ x", "negbin")], DATA, cv=4, by="crps").table
    assert table["cv_crps"].iloc[0] == approx(table["cv_crps"].iloc[1], rel=0.05)


def test_new_rows_that_a_metric_cannot_score_leave_it_empty():
    evaluation = compare("size ~ x", DATA, cv=None, metrics=["mape"]).evaluate(DATA.assign(size=DATA["hits"]))
    assert evaluation.table.loc["mape"].isna().all() and "other than zero" in " ".join(evaluation.notes)


def test_a_log_loss_of_densities_moves_with_the_units_and_its_interval_with_it():
    one, other = (
        compare("y ~ x", data, cv=None, metrics=["log_loss"]).evaluate(data[:40]).table.loc["log_loss"]
        for data in (DATA, DATA.assign(y=DATA["y"] / 100))
    )
    assert list(one - other) == approx([np.log(100)] * 3)
