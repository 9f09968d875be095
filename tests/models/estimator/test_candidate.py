import pickle
import warnings

import numpy as np
import pytest
from sklearn import model_selection as sk
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.ensemble import RandomForestRegressor, VotingRegressor
from sklearn.feature_selection import SelectKBest, f_regression
from sklearn.linear_model import LinearRegression, LogisticRegression, Ridge, RidgeCV
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler

from modsel import ModselError, compare, estimator, nested
from tests.models.examples import weighted
from tests.selection.cases import LINES, Fragile, simulated

DATA = simulated()


class Unruly(RegressorMixin, BaseEstimator):
    def __init__(self, habit):
        self.habit = habit

    def fit(self, X, y):
        if self.habit == "warns":
            warnings.warn("slow going", RuntimeWarning, stacklevel=1)
        if self.habit == "scribbles":
            X[:], y[:] = 0, 0
        return self

    def predict(self, X):
        if self.habit == "raises":
            raise KeyError("lost")
        return np.full(len(X) + (self.habit == "miscounts"), np.nan if self.habit == "blanks" else 6.0)


class Unbounded(ClassifierMixin, BaseEstimator):
    def fit(self, X, y):
        self.classes_ = np.array([0, 1])
        return self

    def predict_proba(self, X):
        return np.column_stack([1 - X[:, 0], X[:, 0]])


@pytest.mark.parametrize("weights", [None, "w"])
@pytest.mark.parametrize(
    ("model", "formula"),
    [
        (LinearRegression(), "y ~ ns(x, 3) + level"),
        (make_pipeline(StandardScaler(), LinearRegression()), "log(y) ~ x + impute(patchy)"),
        (LogisticRegression(alpha=0, tol=1e-10), "answer ~ x + z"),
        (LogisticRegression(alpha=0, tol=1e-10), "cbind(w * b, w - b) ~ x"),
    ],
)
def test_an_unpenalised_estimator_predicts_as_its_formula_does(model, formula, weights):
    result = compare({"ours": formula, "theirs": estimator(model, formula)}, DATA, cv=3, **weighted(weights))
    np.testing.assert_allclose(result.predictions.theirs, result.predictions.ours, atol=1e-5)
    assert result.table.loc["theirs", ["loglik", "aic", "bic", "weight"]].isna().all()


def test_a_pipeline_grid_scores_as_in_a_grid_search():
    model = make_pipeline(StandardScaler(), SelectKBest(f_regression), Ridge())
    grid = {"selectkbest__k": [1, 2], "ridge__alpha": [0.5, 30]}
    result = compare({"ridge": estimator(model, "y ~ x + z + east", grid)}, DATA, cv=3, by="mse")
    search = sk.GridSearchCV(model, grid, cv=list(result.folds), scoring="neg_mean_squared_error")
    search.fit(DATA[["x", "z", "east"]].to_numpy(), DATA.y)
    assert list(result.by_fold) == [f"ridge (alpha={alpha}, k={k})" for alpha in (0.5, 30) for k in (1, 2)]
    np.testing.assert_allclose(result.by_fold.mean(), -search.cv_results_["mean_test_score"])
    np.testing.assert_allclose(result.model()[-1].coef_, search.best_estimator_[-1].coef_)
    assert not hasattr(model[-1], "coef_")


def test_close_grid_points_get_different_names():
    assert len(compare(estimator(Ridge(), "y ~ x", {"alpha": [1.00001, 1.00002]}), DATA, cv=2).table) == 2


def test_weights_reach_an_ensemble():
    vote = estimator(VotingRegressor([("only", LinearRegression())]), "y ~ x")
    result = compare({"line": "y ~ x", "vote": vote}, DATA, cv=3, weights="w")
    np.testing.assert_allclose(result.predictions.vote, result.predictions.line)


@pytest.mark.parametrize(("own", "same"), [(None, False), (7, True)])
def test_an_estimator_takes_the_seed_unless_it_has_its_own(own, same):
    forest = estimator(make_pipeline(RandomForestRegressor(2, random_state=own)), "y ~ x")
    first, again, other = (compare(forest, DATA, cv="level", seed=seed).predictions for seed in (1, 1, 2))
    assert first.equals(again) and first.equals(other) == same


def test_an_estimators_own_shuffled_folds_leave_the_global_generator_alone():
    before = pickle.dumps(np.random.get_state())
    compare(estimator(RidgeCV([1, 2], cv=sk.KFold(2, shuffle=True)), "y ~ x"), DATA, cv=2)
    assert pickle.dumps(np.random.get_state()) == before


@pytest.mark.parametrize(
    ("model", "reason"),
    [
        (Fragile(), "RuntimeError: out of room"),
        (Fragile(most=102), "fold 1.*out of room"),
        (Unruly("raises"), "KeyError"),
        (Unruly("blanks"), "undefined in 18 rows"),
        (Unruly("miscounts"), "failed"),
    ],
    ids=repr,
)
def test_a_failure_loses_nothing_else(model, reason):
    others = {**LINES, "ridge": estimator(Ridge(), "y ~ x")}
    result = compare({"bad": estimator(model, "y ~ x"), **others}, DATA, cv=7)
    expected = compare(others, DATA, cv=7).table
    assert result.table.drop("bad").equals(expected)
    assert result.table.index[-1] == "bad" and result.table.note.str.contains(reason)["bad"]
    assert np.isnan(result.table.cv_rmse["bad"]) and result.predictions.bad.isna().all()


@pytest.mark.parametrize("most", [0, 60, 100], ids=["in inner folds", "in outer folds", "on all rows"])
def test_a_failure_inside_nested_leaves_a_model_to_ship(most):
    study = nested({"bad": estimator(Fragile(most), "y ~ x"), "poor": "y ~ z"}, DATA, outer=3, cv=2)
    assert study.best == "poor" and study.predict(DATA).notna().all() and study.scores.notna().all()
    assert any("out of room" in note for note in study.notes)


def test_a_candidate_that_cannot_be_fitted_to_all_rows_is_not_chosen():
    assert compare({"bad": estimator(Fragile(100), "y ~ x"), "poor": "y ~ z"}, DATA, cv=3).best == "poor"


def test_probabilities_outside_0_and_1_fail_the_candidate():
    result = compare({"bad": estimator(Unbounded(), "b ~ x"), "line": "b ~ x"}, DATA, cv=3)
    assert result.best == "line" and np.isnan(result.table.cv_log_loss["bad"])


def test_a_warning_becomes_one_note():
    result = compare(estimator(Unruly("warns"), "y ~ x"), DATA, cv=3)
    assert " ".join(result.notes).count("RuntimeWarning") == 1


def test_an_estimator_that_overwrites_its_input_harms_no_other():
    others = {"ridge": estimator(Ridge(), "y ~ x"), "line": "y ~ x"}
    result = compare({"bad": estimator(Unruly("scribbles"), "y ~ x"), **others}, DATA, cv=3)
    assert result.predictions[list(others)].equals(compare(others, DATA, cv=3).predictions)


def test_a_pipeline_with_a_lambda_pickles():
    result = compare(estimator(make_pipeline(FunctionTransformer(lambda x: x**3), Ridge()), "y ~ x"), DATA, cv=2)
    assert pickle.loads(pickle.dumps(result)).predict(DATA).equals(result.predict(DATA))


@pytest.mark.parametrize(
    ("arguments", "options", "message"),
    [
        ((Ridge, "y ~ x"), {}, "fit and predict"),
        ((Ridge(), "y ~ x", {"alhpa": [1]}), {}, "'alhpa'.*'alpha'"),
        ((Ridge(), "y ~ x", {"alpha": 1}), {}, "list"),
        ((Ridge(), "y ~ x", {"alpha": [1]}, lambda point: point["depth"]), {}, "complexity.*'depth'"),
        ((Ridge(), "y ~ x", None, lambda point: "few"), {}, "complexity.*'few'"),
        ((Ridge(), "y ~ 1"), {}, "at least one term"),
        ((Ridge(), "b ~ x"), {}, "predict_proba"),
        ((LogisticRegression(), "y ~ x"), {}, "classifier"),
        ((KNeighborsRegressor(), "y ~ x"), {"weights": "w"}, "KNeighborsRegressor.*weights"),
        ((Ridge(), "y ~ x"), {"by": "aic"}, "likelihoods"),
        ((Fragile(), "y ~ x"), {}, "out of room"),
    ],
)
def test_refusals(arguments, options, message):
    with pytest.raises(ModselError, match=message):
        compare(estimator(*arguments), DATA, cv=3, **options)
