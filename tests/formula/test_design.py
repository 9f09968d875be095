"""Levels, aliased columns, and the limits on a design's size."""

import numpy as np
import pandas as pd
import pytest

from modsel import ModselError
from tests.formula.fitting import assert_close, columns, fit, least_squares, names, refitted


@pytest.mark.parametrize(
    ("term", "levels"),
    [
        ("g", "b c"),
        ("b", "True"),
        ("factor(i)", "2 3 4 7"),
        ("as.factor(i / 2)", "1 1.5 2 3.5"),
        ("relevel(factor(g), ref='b')", "a c"),
        ("relevel(factor(i), ref='3')", "1 2 4 7"),
        ("factor(g, levels=c('c', 'b', 'a'))", "b a"),
        ("factor(h, levels=c('v', 'u'), labels=c('off', 'on'))", "on"),
        ("C(w.round())", "2 3"),
        ("g.str.upper()", "B C"),
    ],
)
def test_levels_and_their_reference(term, levels, data):
    assert names(fit(f"y ~ {term}", data))[1:] == [f"{term}[T.{level}]" for level in levels.split()]


@pytest.mark.parametrize("term", ["relevel(g, 'q')", "C(g, Treatment('q'))", "C(g, [[1], [2]])", "C(g, levels=['a'])"])
def test_a_coding_that_does_not_fit_the_levels_is_refused(term, data):
    with pytest.raises(ModselError, match="level"):
        fit(f"y ~ {term}", data)


@pytest.mark.parametrize("term", ["g", "C(g, Sum)", "relevel(g, 'rare')", "C(g, Treatment('rare'))", "0 + g"])
def test_a_level_unseen_in_a_fold_is_scored_at_the_average(term, data):
    def predict(train, test):
        return test.g.map(train.y.groupby(train.g).mean()).fillna(train.y.mean())

    data.loc[0, "g"] = "rare"
    result = fit(f"y ~ {term}", data, cv=4)
    assert_close(result.predictions, refitted(result, data, predict))
    assert "unseen" in result.table.note.item()


def test_predict_refuses_an_unseen_level_unless_asked_to_average(data):
    data = data.head(50)
    result, new, shares = fit("y ~ g * x", data), {"g": ["new"], "x": [4]}, data.g.value_counts(normalize=True)
    with pytest.raises(ModselError, match="'new'.*unseen='average'"):
        result.predict(new)
    each = result.predict({"g": shares.index, "x": [4] * 3})
    assert_close(result.predict(new, unseen="average"), each.to_numpy() @ shares.to_numpy())


def test_aliased_columns_go_from_the_right_in_rs_order(data):
    result = fit("y ~ is_v + h + x + z + total", data.assign(is_v=1.0 * (data.h == "v"), total=data.x + data.z))
    assert columns(result).columns.tolist() == ["is_v", "x", "z"]
    assert result.table.k.item() == 5
    assert "h[T.v], total" in result.table.note.item()


def test_an_empty_cell_costs_no_parameter(data):
    data = data[(data.g != "a") | (data.h != "u")]
    result = fit("y ~ g * h", data)
    assert result.table.k.item() == 6
    assert_close(result.predict(data), data.groupby(["g", "h"]).y.transform("mean"))


def test_candidates_that_share_a_term_code_it_each_in_its_own_way(data):
    formulas = ["y ~ x:g", "y ~ x + x:g", "y ~ g + x:g", "y ~ 0 + g"]
    together = fit(formulas, data, cv=3)
    slopes = pd.get_dummies(data.g).mul(data.x, axis=0)
    assert_close(together.model(formulas[0]).fittedvalues, least_squares(slopes, data.y))
    for formula in formulas:
        assert_close(together.predictions[formula], fit(formula, data, cv=together.folds).predictions.squeeze())


@pytest.mark.parametrize(
    ("terms", "message"),
    [
        ("id", "identifier"),
        ("C(x, Sum)", "limit of 2,000"),
        ("y2:C(a):C(b)", "5,000 columns"),
        ("poly(x, 80):poly(y2, 80)", "5,000 columns"),
        (":".join(f"I(a > {cut})" for cut in range(9)), "more than 8"),
    ],
    ids=["identifier", "levels", "crossed levels", "crossed bases", "depth"],
)
def test_a_design_past_the_limits_is_refused(terms, message):
    rows = np.arange(2500)
    wide = {"y": np.sin(rows), "x": rows, "y2": rows**0.5, "a": rows % 101, "b": rows % 103}
    with pytest.raises(ModselError, match=message):
        fit(f"y ~ {terms}", wide | {"id": [f"row{row}" for row in rows]})
