"""Spellings whose meaning in R is easy to miss. The expected values are R 4.5's."""

import pickle

import numpy as np
import pandas as pd
import pytest

from modsel import ModselError
from tests.formula.fitting import assert_close, columns, fit, names


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        ("x %in% (z + w)", "x:z:w"),
        ("(x + i) %in% (z + w)", "x:z:w + i:z:w"),
        ("x:z %in% w * i", "i + x:z:w + x:z:w:i"),
        ("x + z %in% x", "x + z:x"),
    ],
)
def test_nesting(data, written, meant):
    assert names(fit(f"y ~ {written}", data)) == names(fit(f"y ~ {meant}", data))


@pytest.mark.parametrize(
    ("written", "values"),
    [
        ("c(2^0:2)", [1, 2]),
        ("c(1:2^2)", [1, 2, 3, 4]),
        ("c(-2^0:2)", [1, 2]),
        ("(2 * 1:3)", [2, 4]),
        ("(5 %% 2:3)", [1, 2]),
        ("c(2^(0:2))", [1, 2, 4]),
        ("c(1 + 2:3)", [3, 4]),
        ("c((1 + 2):4)", [3, 4]),
        ("c(3:-1)", [1, 2, 3]),
        ("2:3", [2, 3]),
    ],
)
def test_ranges_bind_as_in_r(data, written, values):
    assert_close(columns(fit(f"y ~ I(i %in% {written})", data)), data["i"].isin(values))


def test_pythons_colons_stay_pythons(data):
    expected = columns(fit("y ~ I(2 * x)", data))
    for term in ("x.map(lambda v: 2 * v)", "I(x * [1, 2][1:][0])", "I(x * {'a': 2}['a'])"):
        assert_close(columns(fit(f"y ~ {term}", data)), expected)


@pytest.mark.parametrize(
    ("contrast", "matrix"),
    [
        ("contr.treatment(3)", [[0, 0], [1, 0], [0, 1]]),
        ("contr.treatment", [[0, 0], [1, 0], [0, 1]]),
        ("contr.treatment(3, base=2)", [[1, 0], [0, 0], [0, 1]]),
        ("contr.sum(3)", [[1, 0], [0, 1], [-1, -1]]),
        ("contr.helmert(3)", [[-1, -1], [1, -1], [0, 2]]),
        ("contr.poly(3)", [[-0.70710678, 0.40824829], [0, -0.81649658], [0.70710678, 0.40824829]]),
    ],
)
@pytest.mark.parametrize("labels", [[1, 2, 3], [0, 3, 5], ["a", "b", "c"]], ids=str)
def test_a_contrasts_number_counts_its_levels(data, contrast, matrix, labels):
    codes = np.arange(60) % 3
    result = fit(f"y ~ C(f, {contrast})", data.assign(f=np.array(labels)[codes]))
    assert_close(columns(pickle.loads(pickle.dumps(result))), np.array(matrix)[codes])


def test_the_first_factor_of_an_interaction_varies_fastest(data):
    frame = data.assign(g=pd.Categorical(data["g"], ["c", "a", "b"]))
    assert [name.partition("[")[2] for name in names(fit("y ~ 0 + interaction(g, h)", frame))] == [
        f"{label}]" for label in ("c.u", "a.u", "b.u", "c.v", "a.v", "b.v")
    ]
    assert names(fit("y ~ 0 + interaction(g, h, sep='_', lex.order=TRUE)", frame))[1].endswith("[c_v]")


@pytest.mark.parametrize(
    ("digits", "values", "rounded"),
    [
        (1, [0.15, 0.25, 0.35, 0.45, 0.55, 0.65], [0.1, 0.2, 0.3, 0.4, 0.6, 0.7]),
        (0, [0.5, 1.5, 2.5, -2.5, 3.2, 3.7], [0, 2, 2, -2, 3, 4]),
        (-1, [125, 135, 126, -15, 4, 1000], [120, 140, 130, -20, 0, 1000]),
    ],
)
def test_rounding(data, digits, values, rounded):
    assert_close(columns(fit(f"y ~ round(v, {digits})", data.assign(v=np.resize(values, 60)))), np.resize(rounded, 60))


@pytest.mark.parametrize(
    "term",
    [
        "I(g == 'b{}')",
        "I('b{}' != g)",
        "I(g %in% c('b{}', 'c'))",
        "I(factor(g) %in% c('b{}', 'c'))",
        "g.isin(['b{}'])",
        "g.isin(values=['b{}'])",
        "np.isin(g, ['b{}'])",
        "ifelse(x > 3, g, 'b{}')",
        "g.map({{'a': 1, 'b{}': 5, 'c': 2}})",
        "relevel(g, 'b{}')",
        "C(g, Treatment('b{}'))",
        "C(g, levels=['c', 'b{}', 'a'])",
    ],
)
def test_text_in_a_formula_is_cleaned_as_the_datas_is(data, term):
    padded = data.assign(g=data["g"].replace("b", "b "))
    assert_close(columns(fit(f"y ~ {term.format(' ')}", padded)), columns(fit(f"y ~ {term.format('')}", data)))


def test_booleans_have_rs_labels(data):
    assert_close(columns(fit("y ~ I(factor(b) == 'TRUE')", data)), data["b"])
    assert_close(columns(fit("y ~ relevel(factor(b), ref='TRUE')", data)), ~data["b"])


def test_so_is_the_event(data):
    padded = data.assign(h=data["h"].replace("u", "u "))
    assert_close(fit("h ~ x", padded, event="u ").coefficients, fit("h ~ x", data, event="u").coefficients)


@pytest.mark.parametrize("zone", [None, "Asia/Tokyo"])
@pytest.mark.parametrize("term", ["I(t %in% c('2024-01-02', '2024-01-05'))", "t.isin(['2024-01-02', '2024-01-05'])"])
def test_typed_dates_are_in_the_columns_zone(data, term, zone):
    frame = data.assign(t=pd.date_range("2024-01-01", periods=60, tz=zone))
    assert_close(columns(fit(f"y ~ {term}", frame)), np.isin(np.arange(60), [1, 4]))


@pytest.mark.parametrize(
    ("terms", "message"),
    [
        ("x - offset(z)", r"offset\(-x\)"),
        ("C(g, contr.sum(4))", "for 4 levels, and there are 3"),
        ("C(g, contr.treatment('b'))", "relevel"),
        ("I(x > quantile(x)[2])", "from 1 and Python from 0"),
        ("I(g:h)", "interaction"),
    ],
)
def test_refusals(data, terms, message):
    with pytest.raises(ModselError, match=message):
        fit(f"y ~ {terms}", data)
