"""Arithmetic, logic and the functions that learn nothing."""

import numpy as np
import pytest

from modsel import ModselError
from tests.formula.fitting import assert_close, columns, fit, least_squares, refitted

MEANINGS = {
    "I(i^2)": lambda d: d.i * d.i,
    "I((i * 1000)**6)": lambda d: d.i**6 * 1e18,
    "I(i^-1)": lambda d: 1 / d.i,
    "I(-x^2)": lambda d: -(d.x**2),
    "I(x^2^0.5)": lambda d: d.x ** np.sqrt(2),
    "I(x * i %% 3)": lambda d: d.x * (d.i % 3),
    "I((2 * i) %% 3)": lambda d: 2 * d.i % 3,
    "I(-i %/% 2L)": lambda d: -d.i // 2,
    "I(b + (x > 3))": lambda d: 1 * d.b + 1 * (d.x > 3),
    "I(x > 3 & z < 0 | b)": lambda d: (d.x > 3) & (d.z < 0) | d.b,
    "I(!x > 3 & TRUE)": lambda d: d.x <= 3,
    "(x > 3)": lambda d: d.x > 3,
    "I(!g %in% c('a', 'c'))": lambda d: d.g == "b",
    "I(factor(g) %in% c('a', 'c'))": lambda d: d.g != "b",
    "I(i %in% c(1:2, 7))": lambda d: d.i.isin([1, 2, 7]),
    "I(i %in% -1:2)": lambda d: d.i <= 2,
    "I(i %in% (1:2 * 2))": lambda d: d.i.isin([2, 4]),
    "I(i %in% (c(1, 2) + c(2, 5)))": lambda d: d.i.isin([3, 7]),
    "I(i %in% seq(from=1, to=7, length.out=3))": lambda d: d.i.isin([1, 4, 7]),
    "I(2 < x < 5)": lambda d: d.x.between(2, 5),
    "base::log(x)": lambda d: np.log(d.x),
    "I(x / IQR(x))": lambda d: d.x / (d.x.quantile(0.75) - d.x.quantile(0.25)),
    "log(x, base=3)": lambda d: np.log(d.x) / np.log(3),
    "I(log2(x) + log10(w) + log1p(i))": lambda d: np.log2(d.x) + np.log10(d.w) + np.log1p(d.i),
    "sqrt(abs(z) + exp(w))": lambda d: np.sqrt(d.z.abs() + np.exp(d.w)),
    "sin(2 * pi * x / 12)": lambda d: np.sin(np.pi * d.x / 6),
    "pmin(x, 5)": lambda d: d.x.clip(upper=5),
    "pmax(z, w, 2)": lambda d: d[["z", "w"]].max(axis=1).clip(lower=2),
    "ifelse(z > 0, log(z), 0)": lambda d: np.log(d.z.where(d.z > 0, 1)),
    "ifelse(x > 4, 'high', 'low')": lambda d: d.x <= 4,
    "cbind(x, z)": lambda d: d[["x", "z"]],
    "I((x - mean(x)) / sd(x))": lambda d: (d.x - d.x.mean()) / d.x.std(ddof=1),
    "I(x - median(x[g == 'a']))": lambda d: d.x - d.x[d.g == "a"].median(),
    "cut(x, quantile(x, 0:2 / 2), include.lowest=TRUE)": lambda d: d.x > d.x.median(),
}


@pytest.mark.parametrize("term", MEANINGS)
def test_an_expression_means_what_it_does_in_r(term, data):
    assert_close(columns(fit(f"y ~ {term}", data)), MEANINGS[term](data))


NEVER_MISREAD = {
    "I(i == '2')": lambda d: d.i == 2,
    "I(factor(i) == '2')": lambda d: d.i == 2,
    "I(i %in% c('2', '3'))": lambda d: d.i.isin([2, 3]),
    "I((x > 3) ^ (z < 0))": lambda d: (d.x > 3) != (d.z < 0),
    "as.numeric(factor(i))": lambda d: d.i.clip(upper=5),
    "ifelse(text, x, z)": lambda d: d.x.where(d.b, d.z),
    "I(text & x > 3)": lambda d: d.b & (d.x > 3),
}


@pytest.mark.parametrize("term", NEVER_MISREAD)
def test_mixed_kinds_are_understood_or_refused(term, data):
    data["text"] = data.b.map({True: "TRUE", False: "FALSE"})
    try:
        result = fit(f"y ~ {term}", data)
    except ModselError:
        return
    assert_close(result.predict(data), least_squares(NEVER_MISREAD[term](data), data.y))


@pytest.mark.parametrize("term", ["log(v)", "np.log(v)", "sqrt(v - 1)", "I(log(v - 1) > 0)", "ns(log(v), 2)"])
def test_an_undefined_value_is_refused_with_its_count(term, data):
    data["v"] = np.r_[0, 0, 0, data.x[3:] + 1]
    with pytest.raises(ModselError, match=r"\bv\b.* 3 rows"):
        fit(["y ~ x", f"y ~ {term}"], data)


@pytest.mark.parametrize("term", ["log(g)", "I(g * 2)", "offset(g)"])
def test_text_is_not_a_number(term, data):
    with pytest.raises(ModselError, match="Text"):
        fit(f"y ~ {term}", data)


def test_offsets_are_carried_into_folds_and_predictions(data):
    def predict(train, test):
        return least_squares(train.x, train.y - train.z - np.log(train.w), test.x) + test.z + np.log(test.w)

    result, new = fit("y ~ x + offset(z) + offset(log(w))", data, cv=4), data.assign(z=data.z + 10)
    assert result.table.k.item() == 3
    assert_close(result.predictions, refitted(result, data, predict))
    assert_close(result.predict(new), predict(data, new))
    assert_close(result.evaluate(new).predictions, predict(data, new))
    assert_close(result.model().fittedvalues, predict(data, data))


def test_labels_name_the_sorted_levels_whichever_rows_come(data):
    data["am"] = np.arange(len(data)) % 2
    result = fit("y ~ factor(am, labels=c('auto', 'manual'))", data)
    assert result.coefficients.index[1].endswith("[T.manual]")
    np.testing.assert_allclose(result.predict(data[data["am"] == 1]), data["y"][data["am"] == 1].mean())


@pytest.mark.parametrize(("ref", "others"), [("2", "[T.0]"), ("'2'", "[T.0]"), ("1", "[T.1]")])
def test_a_number_as_reference_is_a_position(ref, others, data):
    data["n"] = np.arange(len(data)) % 3
    names = fit(f"y ~ relevel(factor(n), ref={ref})", data).coefficients.index
    assert [name[-5:] for name in names[1:]] == [others, "[T.1]" if "'" in ref else "[T.2]"]


def test_knots_that_all_tie_on_the_boundary_add_nothing(data):
    data["zn"] = data["x"].where(data["x"] > data["x"].quantile(0.8), 0)
    np.testing.assert_allclose(*(fit(f"y ~ {term}", data).predict(data) for term in ("bs(zn, df=4)", "poly(zn, 3)")))
