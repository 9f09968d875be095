"""poly, ns, bs and cut, against values that bases.R froze."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from modsel import ModselError
from tests.formula.fitting import assert_close, columns, fit, least_squares, names

R = json.loads(Path(__file__).with_name("bases.json").read_text())
TRAIN, NEW = pd.DataFrame(R["train"]), pd.DataFrame(R["new"])


@pytest.mark.parametrize("term", R["bases"])
def test_a_basis_has_rs_columns_and_extrapolates_as_r_does(term):
    result = fit(f"y ~ 0 + {term}", TRAIN)
    assert_close(columns(result), R["bases"][term]["columns"])
    assert_close(result.predict(NEW), R["bases"][term]["predictions"], 1e-7)


@pytest.mark.parametrize("term", R["cuts"])
def test_cut_makes_rs_bins(term):
    assert_close(columns(fit(f"y ~ 0 + {term}", TRAIN)), pd.get_dummies(R["cuts"][term]))


def test_bins_are_named_by_their_edges_or_labels(data):
    assert names(fit("y ~ cut(x, c(0, 4.5, 10))", data))[1].endswith("[T.(4.5,10]]")
    assert names(fit("y ~ cut(x, c(0, 4.5, 10), labels=c('low', 'high'))", data))[1].endswith("[T.high]")


def test_a_value_beyond_learned_breaks_joins_the_outer_bin(data):
    result = fit("y ~ cut(x, 3)", data)
    assert_close(result.predict({"x": [-50, 50]}), result.predict({"x": [data.x.min(), data.x.max()]}))


def test_a_value_beyond_stated_breaks_is_refused(data):
    with pytest.raises(ModselError, match="x is 11"):
        fit("y ~ cut(x, c(0, 5, 10))", data).predict({"x": [11]})


@pytest.mark.parametrize("term", ["poly(x, 3)", "ns(x, 4)", "bs(x, 5)"])
def test_a_basis_ignores_origin_and_units(term, data):
    moved = data.assign(x=1.7e9 + 1e3 * data.x)
    assert_close(fit(f"y ~ {term}", moved).predict(moved), fit(f"y ~ {term}", data).predict(data), 1e-6)


def test_raw_powers_of_a_timestamp_keep_their_rank(data):
    seconds = data.assign(x=1.7e9 + 3e7 * data.x)
    result = fit("y ~ x + I(x^2) + I(x^3)", seconds)
    expected = least_squares(np.vander(data.x, 4)[:, :3], data.y)
    assert result.table.k.item() == 5
    assert_close(result.predict(seconds), expected, 1e-6)
    assert_close(result.model().fittedvalues, expected, 1e-6)
    assert_close(result.model().llf, result.table.loglik, 1e-6)


@pytest.mark.parametrize(
    ("term", "message"),
    [
        ("poly(i, 5)", "5 distinct values"),
        ("poly(x, 2.5)", "whole number.*2.5"),
        ("poly(g, 2)", "Text"),
        ("ns(x, 0)", "df must be"),
        ("ns(x, knots=20)", "boundary"),
        ("ns(x, knots=seq(2, 8, by=0.001))", "1,000"),
        ("cr(x, df=6000)", "1,000"),
        ("bs(x, df=2)", "df must be"),
        ("ns(x * 0, 3)", "varies"),
        ("cut(x, 1)", "number of bins"),
        ("cut(x, c(0, 5, 5, 10))", "not distinct"),
        ("cut(x, 3, labels=c('a', 'b'))", "3 bins"),
    ],
)
def test_an_impossible_basis_is_refused(term, message, data):
    with pytest.raises(ModselError, match=message):
        fit(f"y ~ {term}", data)
