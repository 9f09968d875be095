"""The rows are settled once, for every candidate."""

import numpy as np
import pandas as pd
import pytest

from modsel import KFold, ModselError
from tests.formula.fitting import assert_close, fit


def test_every_candidate_gets_the_rows_that_all_can_use(data):
    formulas, options = ["y ~ 1", "y ~ center(x)", "y ~ z"], {"weights": "w", "cv": KFold(3, groups="i")}
    for row, name in enumerate(["y", "x", "z", "w", "i", "g"]):
        data[name] = data[name].mask(data.index == row)
    data.loc[10, "w"] = 0
    kept = np.setdiff1d(np.arange(5, len(data)), [10])

    result = fit(formulas, data, **options)
    assert result.n == len(kept)
    pd.testing.assert_frame_equal(result.table, fit(formulas, data.iloc[kept], **options).table)
    assert result.predictions.index.get_level_values("row").tolist() == kept.tolist()
    assert all(sorted([*train, *test]) == kept.tolist() for train, test in result.folds)
    for reason in ["6 of 60 rows", "1 with zero weight", *(f"1 with {name} missing" for name in "yxzwi")]:
        assert reason in " ".join(result.notes)


def test_a_dropped_row_takes_its_level_and_its_bad_value_with_it(data):
    data.loc[0, ["y", "x", "z", "g"]] = [np.nan, -1, np.inf, "?"]
    formula = "y ~ log(x) + z + g"
    pd.testing.assert_frame_equal(fit(formula, data).table, fit(formula, data[1:]).table)


def test_a_column_is_optional_only_if_every_use_imputes_it(data):
    data.loc[:4, "x"] = np.nan
    assert fit(["y ~ impute(x)", "y ~ z"], data).n == 60
    assert fit(["y ~ impute(x)", "y ~ x"], data).n == 55


def test_predict_needs_only_the_chosen_models_columns(data):
    result = fit(["y ~ x", "y ~ g"], data)
    assert result.predict({"x": [1, None]}).isna().tolist() == [False, True]
    with pytest.raises(ModselError, match="'x'"):
        result.predict(data[["g"]])


def test_evaluate_scores_the_complete_rows(data):
    result, gappy = fit("y ~ x", data), data.assign(x=data.x.mask(data.i == 1), y=data.y.mask(data.i == 2))
    assert_close(result.evaluate(gappy).table.estimate, result.evaluate(gappy.dropna()).table.estimate)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"x": np.nan}, "No complete rows.*60 with x missing"),
        ({"w": 0}, "zero weight"),
        ({"w": [-2] + [1] * 59}, "'w' are negative in 1 row.*-2"),
        ({"w": "heavy"}, "'w'.*not numbers"),
        ({"x": [np.inf, -np.inf] + [1] * 58}, "'x' is infinite in 2 rows"),
    ],
)
def test_unusable_rows_are_refused(change, message, data):
    with pytest.raises(ModselError, match=message):
        fit("y ~ x", data.assign(**change), weights="w")


def test_changing_the_frame_afterwards_cannot_reach_a_result(data):
    result, before = fit("y ~ x", data), data.copy()
    data.loc[:, "x"] = 0.0
    data.iloc[:5, data.columns.get_loc("y")] = 1e6
    data["y"] *= 2
    np.testing.assert_array_equal(result.coefficients, fit("y ~ x", before).coefficients)
