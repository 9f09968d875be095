import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone, is_classifier, is_regressor
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LinearRegression, Ridge
from sklearn.model_selection import GridSearchCV, cross_val_predict, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

from modsel import KFold, ModselError, estimator, glm, nested, subsets
from modsel.sklearn import NestedClassifier, NestedRegressor
from tests.selection.cases import COSTS, LINES, LOGITS, simulated

DATA = simulated()
X = DATA[["x", "z"]]
QUICK = {"outer": 2, "cv": 3}


@pytest.mark.parametrize("weights", [None, "w"])
def test_the_regressor_is_nested(weights):
    model = NestedRegressor(LINES, rule="1se", **QUICK).fit(X.set_axis(DATA.t), DATA.y, DATA.get(weights))
    study = nested(LINES, DATA, rule="1se", weights=weights, **QUICK)
    assert is_regressor(model) and model.best_ == study.best
    assert model.n_features_in_ == 2 and model.feature_names_in_.tolist() == ["x", "z"]
    np.testing.assert_allclose(model.assessment_.table, study.table)
    np.testing.assert_allclose(model.predict(X), study.predict(X))


def test_the_classifier_gives_labels_at_the_learned_threshold():
    options = {"calibrate": "platt", "costs": COSTS, **QUICK}
    model, study = NestedClassifier(LOGITS, **options).fit(X, DATA.answer), nested(LOGITS, DATA, **options)
    assert is_classifier(model) and model.classes_.tolist() == ["No", "Yes"]
    np.testing.assert_allclose(model.predict_proba(X), np.column_stack([1 - study.predict(X), study.predict(X)]))
    assert model.predict(X).tolist() == np.where(study.classify(X), "Yes", "No").tolist()


def test_it_clones_and_pickles_with_every_kind_of_candidate():
    model = NestedRegressor(["y ~ x", subsets("y ~ x + z"), estimator(Ridge(), "y ~ x")], outer=2, cv=KFold(2))
    copy = clone(model.fit(X, DATA.y))
    assert copy.get_params()["cv"] == KFold(2)
    with pytest.raises(NotFittedError):
        copy.predict(X)
    for same in (copy.fit(X, DATA.y), pickle.loads(pickle.dumps(model))):
        np.testing.assert_array_equal(same.predict(X), model.predict(X))


def test_it_ends_a_pipeline_and_can_be_tuned():
    pipeline = make_pipeline(StandardScaler(), NestedRegressor(**QUICK))
    np.testing.assert_allclose(*(cross_val_score(model, X, DATA.y, cv=2) for model in (pipeline, LinearRegression())))
    search = GridSearchCV(pipeline, {"nestedregressor__candidates": ["y ~ x1", "y ~ x0"]}, cv=2).fit(X, DATA.y)
    assert search.best_estimator_[-1].best_ == "y ~ x0"


def test_fitting_again_forgets_the_earlier_columns():
    model = NestedRegressor(**QUICK).fit(X, DATA.y).fit(X[["x"]].to_numpy(), DATA.y)
    assert model.n_features_in_ == 1 and not hasattr(model, "feature_names_in_")


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: NestedRegressor(**QUICK).fit(X, DATA.y[:50]), "120 rows.*50"),
        (lambda: NestedRegressor(**QUICK).fit(DATA.x.to_numpy(), DATA.y), "2D array"),
        (lambda: NestedRegressor("log(y) ~ x", **QUICK).fit(X, DATA.y), "y itself"),
        (lambda: NestedRegressor(**QUICK).fit(X.assign(y=DATA.north), DATA.y), "y"),
        (lambda: NestedRegressor(**QUICK).fit(X, DATA.y).predict(np.ones((2, 3))), "3 features.*2"),
        (lambda: NestedClassifier(family="binomial", **QUICK).fit(X, DATA.level), "3 classes"),
        (lambda: NestedClassifier(**QUICK).fit(X, DATA.answer.where(DATA.id > 0)), "missing"),
        (lambda: NestedClassifier(family="gaussian", **QUICK).fit(X, DATA.b), "gaussian"),
        (lambda: NestedClassifier(**QUICK).fit(X, DATA.b).predict(X.assign(x=DATA.patchy)), "12 rows"),
    ],
)
def test_refusals(call, message):
    with pytest.raises(ModselError, match=message):
        call()


WHOLE_WEIGHTS = "whole-number weights on classes are refused until weights_type says what they are"
EXCEPTIONS = {
    "check_estimators_pickle": "a row with a missing predictor can be left out of a fit, but has no class",
    "check_sample_weights_list": WHOLE_WEIGHTS,
    "check_sample_weights_not_overwritten": WHOLE_WEIGHTS,
    "check_sample_weight_equivalence_on_dense_data": WHOLE_WEIGHTS,
    "check_sample_weight_equivalence_on_sparse_data": WHOLE_WEIGHTS,
}


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    ("adapter", "expected"),
    [
        (NestedRegressor(cv=2, outer=2), set()),
        (NestedClassifier(cv=2, outer=2), set(EXCEPTIONS)),
        (NestedClassifier(cv=2, outer=2, weights_type="frequency"), {"check_estimators_pickle"}),
    ],
    ids=["regressor", "classifier", "frequencies"],
)
def test_scikit_learns_own_checks(adapter, expected):
    results = check_estimator(adapter, on_fail=None, on_skip=None)
    assert {result["check_name"] for result in results if result["status"] == "failed"} == expected


@pytest.mark.parametrize("n_jobs", [1, 2])
def test_formulas_see_the_callers_functions_wherever_they_are_fitted(n_jobs):
    def log(values):
        return values**2

    x = np.linspace(1, 5, 40)[:, None]
    y, power = x[:, 0] ** 2, 1
    pipeline = make_pipeline(NestedRegressor("y ~ I(log(x0)^power)", cv=2, outer=2))
    np.testing.assert_allclose(cross_val_predict(pipeline, x, y, cv=2, n_jobs=n_jobs), y**power)
    grid = GridSearchCV(NestedRegressor(cv=2, outer=2), {"candidates": ["y ~ x0", "y ~ log(x0)"]}, cv=2, n_jobs=n_jobs)
    np.testing.assert_allclose(pickle.loads(pickle.dumps(grid.fit(x, y))).predict(x), y)


@pytest.mark.parametrize("options", [{"family": "ordinal"}, {"candidates": [glm("y ~ x0", "multinomial")]}])
def test_a_regressor_refuses_classes(options):
    with pytest.raises(ModselError, match="Use NestedClassifier"):
        NestedRegressor(**options).fit(np.arange(30.0)[:, None], np.arange(30) % 3)


def test_classes_may_be_intervals():
    x = np.random.default_rng(0).normal(size=(90, 2))
    y = pd.cut(pd.Series(x.sum(axis=1)), [-9, -1, 1, 9])
    fitted = NestedClassifier("y ~ x0", cv=2, outer=2).fit(x, y)
    assert np.mean(fitted.predict(x) == y.to_numpy()) > 0.5
