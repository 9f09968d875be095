import numpy as np
import pandas as pd
import pytest
from lightgbm import LGBMClassifier, LGBMRegressor
from pytest import approx
from sklearn.base import BaseEstimator, RegressorMixin, clone
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LinearRegression, Ridge
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder
from xgboost import XGBClassifier, XGBRegressor

from modsel import ModselError, compare, estimator, nested
from tests.results.keeping.cases import DATA

GAPS = DATA.assign(g=DATA["g"].mask(DATA.index % 17 == 0), flag=DATA["flag"].astype("boolean").mask(DATA.index == 3))


class Spy(RegressorMixin, BaseEstimator):
    def fit(self, x, y):
        self.x_ = x
        return self

    def predict(self, x):
        self.new_ = x
        return np.zeros(len(x))


def test_a_bare_estimator_gets_names_categories_and_gaps():
    data = GAPS.rename(columns={"x": "floor area"})
    formula = "y ~ `floor area` * g + gappy + log(gappy + 9) + C(site) + flag + grade + day + poly(gappy, 2)"
    result = compare(estimator(Spy(), formula, raw=True), data, cv=2)
    x = result.model().x_
    assert list(x) == [
        *("floor area", "g", "gappy", "log(gappy + 9)", "site", "flag", "grade", "day"),
        *("poly(gappy, 2)[0]", "poly(gappy, 2)[1]"),
    ]
    assert result.n == len(x) == len(data)
    assert list(x.select_dtypes("category")) == ["g", "site", "grade"] and x["grade"].cat.ordered
    assert x["g"].astype(object).equals(data["g"].astype(object)) and list(x["site"]) == list(data["site"])
    np.testing.assert_allclose(x["log(gappy + 9)"], np.log(data["gappy"] + 9))
    np.testing.assert_array_equal(x["flag"], data["flag"].astype(float))
    assert x["poly(gappy, 2)[1]"].isna().equals(data["gappy"].isna())


def test_a_pipeline_gets_the_dtypes_of_the_data():
    spec = estimator(make_pipeline(FunctionTransformer(), Spy()), "y ~ g + site + day + grade + h + C(hour)", raw=True)
    result = compare(spec, GAPS, cv=2)
    x = result.model()[-1].x_
    pd.testing.assert_frame_equal(x.drop(columns="hour"), GAPS[["g", "site", "day", "grade", "h"]])
    assert x["hour"].dtype == "category"
    result.predict(GAPS[:1].assign(g="new"))
    assert list(result.model()[-1].new_["g"]) == ["new"]


def test_a_new_level_is_refused_or_missing():
    data = DATA.assign(g=DATA["g"].mask(DATA.index == 0, "rare"))
    result = compare(estimator(Spy(), "y ~ g + gappy", raw=True), data, cv=2)
    assert "unseen in training for 1 row, scored as missing" in result.table["note"].item()
    with pytest.raises(ModselError, match="to score it as missing"):
        result.predict({"g": "new", "gappy": 1})
    result.predict([{"g": "new", "gappy": None}, {"g": "b", "gappy": None}], unseen="average")
    new = result.model().new_
    assert list(new["g"].cat.categories) == ["a", "b", "c", "rare"] and list(new["g"].cat.codes) == [-1, 1]
    assert result.predict({"g": None, "gappy": None}).item() == 0


def by_hand(model, columns, response, result, data, method="predict"):
    x, found = data[columns], np.zeros(len(data), object)
    for train, test in result.folds:
        found[test] = list(getattr(clone(model).fit(x.iloc[train], response[train]), method)(x.iloc[test]))
    return np.array(found.tolist())


BY_DTYPE = make_column_transformer(
    (OneHotEncoder(), make_column_selector(dtype_include="str")),
    (SimpleImputer(), make_column_selector(dtype_include="number")),
)
QUICK = {"n_estimators": 8, "n_jobs": 1, "random_state": 0}


@pytest.mark.parametrize(
    "model",
    [
        HistGradientBoostingRegressor(max_iter=8, categorical_features=["g"]),
        LGBMRegressor(verbose=-1, min_data_per_group=5, **QUICK),
        XGBRegressor(enable_categorical=True, **QUICK),
        make_pipeline(BY_DTYPE, Ridge()),
    ],
    ids=lambda model: type(model).__name__,
)
def test_folds_equal_refits_on_the_frame(model):
    result = compare(estimator(model, "y ~ x + gappy + g", raw=True), GAPS, cv=3)
    data = GAPS if hasattr(model, "steps") else GAPS.astype({"g": "category"})
    expected = by_hand(model, ["x", "gappy", "g"], data["y"].to_numpy(), result, data)
    assert result.predictions.iloc[:, 0].to_numpy() == approx(expected, rel=1e-6)
    assert not result.table["note"].item()


@pytest.mark.parametrize(
    "model", [LGBMClassifier(verbose=-1, **QUICK), XGBClassifier(enable_categorical=True, **QUICK)]
)
@pytest.mark.parametrize("response", ["event", "party", "cbind(hits, misses)"])
def test_boosters_classify_even_where_a_fold_lacks_a_class(model, response):
    data = GAPS.assign(party=GAPS["party"].mask(GAPS.index == 0, "cyan"))
    result = compare(estimator(model, f"{response} ~ x + gappy + g", raw=True), data, cv=3)
    assert result.n == len(data) and np.isfinite(result.table["cv_brier"].item())
    if response == "party":
        assert result.predictions.iloc[0].tolist()[1] == 0 and result.predictions.sum(axis=1).min() == approx(1)


def test_rows_are_dropped_only_for_a_candidate_that_is_named():
    trees = estimator(HistGradientBoostingRegressor(max_iter=2), "y ~ x + gappy + g", raw=True)
    models = {"trees": trees, "filled": "y ~ impute(gappy)"}
    assert compare(models, GAPS, cv=2).n == len(GAPS)
    result = compare(models | {"line": "y ~ g", "ridge": estimator(Ridge(), "y ~ gappy", raw=True)}, GAPS, cv=2)
    assert result.n == len(GAPS.dropna(subset=["g", "gappy"]))
    assert "with g missing (needed by 'line')" in result.notes[0]
    assert "with gappy missing (needed by 'ridge')" in result.notes[0]


def test_what_a_raw_variable_learns_stays_within_its_fold():
    spec = estimator(
        make_pipeline(SimpleImputer(strategy="constant"), LinearRegression()), "y ~ center(gappy)", raw=True
    )
    result = compare(spec, DATA, cv=3)
    expected = compare("y ~ impute(gappy)", DATA, cv=3).predictions
    assert result.predictions.to_numpy() == approx(expected.to_numpy())


def test_raw_estimators_are_reported_and_nested():
    trees = estimator(HistGradientBoostingRegressor(max_iter=2), "y ~ x + log(gappy + 9) + g", raw=True)
    models = {"trees": trees, "line": "y ~ x", "wider": "y ~ x + z"}
    result = compare(models, GAPS, cv=2, n_jobs=2)
    assert "log(gappy + 9)" in result.to_markdown(table="terms") and "HistGradient" in result.methods()
    assert len(result.tests) == 1 and len(result["trees"].effects("gappy")) == 100
    assert nested(models, GAPS, cv=2, outer=2).n == len(GAPS)


def test_an_undefined_term_is_no_gap():
    with pytest.raises(ModselError, match="undefined or infinite"):
        compare(estimator(Spy(), "y ~ log(gappy)", raw=True), DATA, cv=2)


@pytest.mark.parametrize(
    "model",
    [
        LGBMRegressor(verbose=-1, **QUICK),
        make_pipeline(LGBMRegressor(verbose=-1, **QUICK)),
        XGBRegressor(enable_categorical=True, **QUICK),
    ],
)
def test_boosters_take_any_term(model):
    data = DATA.assign(band=pd.cut(DATA["x"], [-9, 0, 9]), dose=DATA["times"] / 2)
    result = compare(
        estimator(model, "y ~ band + C(dose) + pmin(z, 1) + poly(u, 2) + cut(w, 3) + g", raw=True), data, cv=2
    )
    assert np.isfinite(result.table["cv_rmse"].item())


def test_gaps_that_a_wrapper_or_a_pipeline_cannot_take():
    search = GridSearchCV(Ridge(), {"alpha": [1, 2]}, cv=2)
    assert compare(estimator(search, "y ~ gappy", raw=True), DATA, cv=2).n == DATA["gappy"].count()
    with pytest.raises(ModselError, match="give it an imputer"):
        compare(estimator(make_pipeline(FunctionTransformer(), Ridge()), "y ~ gappy", raw=True), DATA, cv=2)
