import numpy as np
import pytest
from pytest import approx

from modsel import CombinatorialPurged, KFold, LeaveOneOut, ModselError, WalkForward, compare, glm, subsets
from modsel.models.regression.candidate import Regression
from tests.models.examples import design, held_out, least_squares, simulated
from tests.models.refitting import counting_fits

DATA = simulated()
CANDIDATES = {
    "size": [
        "size ~ x + g",
        "log(size) ~ x",
        "sqrt(size) ~ ns(x, 2)",
        glm("size ~ x", "gamma", "log"),
        subsets("size ~ x + z + u"),
    ],
    "event": ["event ~ x + g", glm("event ~ x", "binomial", "probit")],
    "count": [glm("count ~ x", "poisson"), glm("count ~ x + g", "negbin")],
}


@pytest.mark.parametrize("response", CANDIDATES)
@pytest.mark.parametrize("cv", ["fold", LeaveOneOut(), WalkForward("t", splits=2, min_train=20)], ids=str)
def test_held_out_responses_cannot_move_their_own_predictions(response, cv):
    data = DATA.head(32)
    before = compare(CANDIDATES[response], data, cv=cv)
    _, test = next(iter(before.folds))
    changed = data.copy()
    changed.loc[test, response] = 1 - data[response] if response == "event" else 3 * data[response] + 5
    after = compare(CANDIDATES[response], changed, cv=before.folds)
    inside = before.predictions.index.get_level_values("row").isin(test)
    np.testing.assert_allclose(after.predictions[inside], before.predictions[inside], rtol=1e-7)
    assert not np.allclose(after.predictions[~inside], before.predictions[~inside])


def test_each_fold_is_a_fit_to_its_training_rows():
    result = compare("y ~ x + z", DATA, cv=WalkForward("t", splits=3, gap=2, window=15), weights="w")
    x, y, w = design(DATA, "x", "z"), DATA["y"].to_numpy(), DATA["w"].to_numpy()
    predictions = result.predictions[result.best].droplevel("repeat")
    for train, test in result.folds:
        assert list(predictions[test]) == approx(x[test] @ least_squares(x[train], y[train], w[train]))


def test_only_the_fold_that_loses_a_level_is_refitted():
    data = DATA.assign(g=DATA["g"].mask(DATA["t"] == 0, "rare"))
    result, fits = counting_fits(["y ~ x + g", "y ~ x"], data, cv="fold")
    assert fits <= 2  # the other is for that row's leave-one-out error
    training = data[data["fold"] != data["fold"][0]]
    at_each_level = compare("y ~ x + g", training, cv=None).predict(training.assign(x=data["x"][0]))
    assert held_out(result, "y ~ x + g")[0, 0] == approx(at_each_level.mean())
    assert "unseen in training for 1 row" in result.table.loc["y ~ x + g", "note"]


def test_a_candidate_that_fails_one_fold_is_unranked():
    data = DATA.assign(x=DATA["x"].mask(DATA["t"] == 0, 100))
    fragile = glm("size ~ x", "inverse_gaussian")
    table = compare({"fragile": fragile, "plain": "size ~ z"}, data, cv="fold").table
    assert list(table.index) == ["plain", "fragile"]
    assert table.loc["fragile", ["cv_rmse", "diff", "weight"]].isna().all()
    assert not table.loc["fragile", "tied"]
    assert "failed: in fold" in table.loc["fragile", "note"]
    with pytest.raises(ModselError, match="in fold"):
        compare(fragile, data, cv="fold")


@pytest.mark.parametrize("cv", [KFold(3, repeats=3), CombinatorialPurged("t", blocks=4)], ids=["repeats", "paths"])
@pytest.mark.parametrize("response", CANDIDATES)
def test_predictions_too_many_to_keep_are_recomputed(response, cv, monkeypatch):
    data = simulated(120).assign(g=lambda d: d["g"].mask(d["t"] == 0, "rare"))
    kept = compare(CANDIDATES[response], data, cv=cv, weights="times", weights_type="precision")
    for budget in ("_KEPT", "CACHE"):
        monkeypatch.setattr(f"modsel.scoring.tiles.{budget}", 1)
    lazy = compare(CANDIDATES[response], data, cv=cv, weights="times", weights_type="precision")
    assert lazy._standings.scores.out_of_fold._kept is None
    np.testing.assert_allclose(lazy.predictions, kept.predictions, rtol=1e-10)
    np.testing.assert_allclose(lazy.by_fold, kept.by_fold, rtol=1e-10)
    np.testing.assert_allclose(lazy.table.select_dtypes("number"), kept.table.select_dtypes("number"), atol=1e-10)


@pytest.mark.parametrize("weights", [None, "times"])
@pytest.mark.parametrize(
    ("terms", "refits"),
    [
        ("x + g", 0),
        ("0 + g + x", 0),
        ("C(g, Sum) + h + offset(z)", 0),
        ("x:g", 0),
        ("x * g", 3),
        ("x + I(1 * (t == 5))", 1),
    ],
)
def test_levels_of_one_row_are_left_out_as_a_refit_would(terms, refits, weights, monkeypatch):
    data = simulated(80).assign(
        g=lambda d: d["g"].mask(d["t"] < 3, "0" + d["t"].astype(str)),
        h=lambda d: np.where(d["t"] == 9, "lone", np.where(d["t"] % 2, "odd", "even")),
    )
    expected = compare(f"y ~ {terms}", data, cv=LeaveOneOut(), weights=weights).table["cv_mse"].iloc[0]
    fits, fit = [], Regression.fit
    monkeypatch.setattr(Regression, "fit", lambda *arguments: fits.append(1) or fit(*arguments))
    assert compare(f"y ~ {terms}", data, cv=None, weights=weights).table["loo_mse"].iloc[0] == pytest.approx(expected)
    assert len(fits) == refits
