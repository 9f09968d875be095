"""An estimator's own cross-validation follows the call's groups and time, and its weights reach every part."""

import numpy as np
import pandas as pd
import pytest
import sklearn
from sklearn import ensemble
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import TransformedTargetRegressor
from sklearn.feature_selection import RFECV
from sklearn.linear_model import LassoCV, LinearRegression, LogisticRegression, Ridge, RidgeCV, SGDClassifier
from sklearn.model_selection import GridSearchCV, GroupKFold, KFold
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import modsel
from modsel import ModselError, compare, estimator
from tests.models.examples import simulated

DATA = simulated(120).assign(site=lambda d: d["t"] % 12)
BY_SITE, IN_TIME = modsel.KFold(3, groups="site"), modsel.WalkForward("t", 2, gap=3)


def scaled(model):
    return make_pipeline(StandardScaler(), model)


def search(**options):
    return GridSearchCV(Ridge(), {"alpha": [1, 10]}, **options)


TUNED = {
    "default": (search(), lambda model: model, 5),
    "number": (search(cv=3), lambda model: model, 3),
    "leave-one-out by default": (RidgeCV(), lambda model: model, 5),
    "in a pipeline": (scaled(LassoCV(cv=4)), lambda model: model[-1], 4),
    "in a wrapper": (TransformedTargetRegressor(search()), lambda model: model.regressor_, 5),
}


def test_neighbours_are_not_rewarded_for_memorising_groups():
    rng = np.random.default_rng(0)
    site = rng.permutation(300) // 10
    frame = pd.DataFrame(rng.normal(size=(30, 2))[site] + rng.normal(0, 0.01, (300, 2)), columns=["a", "b"])
    frame = frame.assign(site=site, y=rng.normal(size=30)[site] + rng.normal(0, 0.1, 300))
    tuned = GridSearchCV(KNeighborsRegressor(), {"n_neighbors": [3, 150]}, scoring="neg_mean_squared_error")
    assert compare(estimator(tuned, "y ~ a + b"), frame, cv=BY_SITE).model().best_params_ == {"n_neighbors": 150}


@pytest.mark.parametrize("name", TUNED)
def test_a_count_inherits_groups_and_time(name):
    model, part, count = TUNED[name]
    grouped, timed = (part(compare(estimator(model, "y ~ x + z"), DATA, cv=cv).model()).cv for cv in (BY_SITE, IN_TIME))
    assert len(grouped) == len(timed) == count
    assert not any(set(DATA["site"][train]) & set(DATA["site"][test]) for train, test in grouped)
    assert all(train.max() + 3 < test.min() for train, test in timed)


def test_a_group_splitter_gets_the_groups_and_any_other_is_kept():
    pairs = compare(estimator(search(cv=GroupKFold(2)), "y ~ x"), DATA, cv=BY_SITE).model().cv
    assert [DATA["site"][test].nunique() for _, test in pairs] == [6, 6]
    assert isinstance(compare(estimator(search(cv=KFold(2)), "y ~ x"), DATA, cv=BY_SITE).model().cv, KFold)
    assert compare(estimator(search(), "y ~ x"), DATA, cv=3).model().cv is None
    with pytest.raises(ModselError, match="GroupKFold needs groups"):
        compare(estimator(search(cv=GroupKFold(2)), "y ~ x"), DATA, cv=3)


def test_fewer_groups_than_folds_lower_the_count():
    assert len(compare(estimator(search(), "y ~ x"), DATA, cv=modsel.LeaveOneOut(groups="g")).model().cv) == 3


@pytest.mark.parametrize("cv", [BY_SITE, IN_TIME], ids=["groups", "time"])
def test_a_stack_predicts_every_row_once(cv):
    result = compare(estimator(ensemble.StackingRegressor([("ridge", Ridge())]), "y ~ x"), DATA, cv=cv)
    assert sorted(np.concatenate([test for _, test in result.model().cv])) == list(range(120))


def test_binomial_counts_keep_their_groups():
    tuned = estimator(GridSearchCV(LogisticRegression(), {"alpha": [1]}), "cbind(hits, trials - hits) ~ x")
    assert compare(tuned, DATA, cv=BY_SITE).table["cv_log_loss"].item() < 0.7


def test_a_cv_that_cannot_inherit_is_noted():
    result = compare(estimator(ensemble.BaggingRegressor(LassoCV(), 2), "y ~ x"), DATA, cv=BY_SITE)
    assert "LassoCV tunes on random rows" in result.notes[0]


@pytest.mark.parametrize(
    "model",
    [
        TransformedTargetRegressor(),
        TransformedTargetRegressor(scaled(LinearRegression())),
        ensemble.VotingRegressor([("a", LinearRegression()), ("b", scaled(LinearRegression())), ("c", "drop")]),
        GridSearchCV(scaled(scaled(LinearRegression())), {"standardscaler__with_std": [True]}),
    ],
    ids=lambda model: type(model).__name__,
)
def test_weights_reach_the_model_inside(model):
    predictions = compare(["y ~ x + z", estimator(model, "y ~ x + z")], DATA, cv=3, weights="w").predictions
    np.testing.assert_allclose(predictions.iloc[:, 1], predictions.iloc[:, 0])


@pytest.mark.parametrize(
    ("model", "response"),
    [
        (ensemble.StackingRegressor([("a", scaled(Ridge()))]), "y"),
        (ensemble.StackingClassifier([("a", LogisticRegression())]), "event"),
        (CalibratedClassifierCV(scaled(LogisticRegression())), "event"),
        (GridSearchCV(SGDClassifier(), {"loss": ["log_loss"]}), "event"),
    ],
    ids=lambda value: type(value).__name__,
)
def test_wrappers_whose_methods_come_with_a_fit(model, response):
    weighted, plain = (compare(estimator(model, f"{response} ~ x"), DATA, cv=2, weights=name) for name in ("w", None))
    assert not np.allclose(weighted.predictions, plain.predictions) and weighted.table["k"].isna().all()


def test_a_grid_may_supply_the_probabilities():
    assert (
        compare(estimator(SGDClassifier(), "event ~ x", {"loss": ["log_loss"]}), DATA, cv=2).table["cv_auc"].item()
        > 0.6
    )
    with pytest.raises(ModselError, match="predict_proba"):
        compare(estimator(SGDClassifier(), "event ~ x", {"loss": ["hinge"]}), DATA, cv=2)


def test_weights_that_would_be_lost_are_refused_and_routing_is_followed():
    with pytest.raises(ModselError, match="KNeighborsRegressor.fit takes no sample_weight"):
        compare(estimator(ensemble.StackingRegressor([("a", KNeighborsRegressor())]), "y ~ x"), DATA, weights="w")
    with pytest.raises(ModselError, match="metadata routing"):
        compare(estimator(RFECV(Ridge()), "y ~ x + z"), DATA, weights="w")
    with sklearn.config_context(enable_metadata_routing=True):
        routed = make_pipeline(LinearRegression().set_fit_request(sample_weight=True))
        predictions = compare(["y ~ x", estimator(routed, "y ~ x")], DATA, cv=2, weights="w", n_jobs=2).predictions
    np.testing.assert_allclose(predictions.iloc[:, 1], predictions.iloc[:, 0])


@pytest.mark.parametrize(
    "cv", [modsel.KFold(5, groups="few"), modsel.WalkForward("t", window=10)], ids=["groups", "time"]
)
def test_tiny_inner_folds_do_not_leave_the_first_penalty_chosen(cv):
    frame = DATA.assign(few=np.append(np.arange(118) % 3, [3, 4]))
    result = compare(estimator(RidgeCV(np.logspace(3, -3, 7), store_cv_results=True), "y ~ x"), frame, cv=cv)
    assert result.model().alpha_ < 100 and "Warning" not in result.table["note"].item()


def test_a_gap_that_leaves_no_room_for_five_inner_folds_gets_fewer():
    result = compare(estimator(LassoCV(), "y ~ x"), DATA, cv=modsel.WalkForward("t", 3, gap=7))
    assert np.isfinite(result.table["cv_rmse"].item()) and result.table["note"].item() == ""
