"""The algebra of terms, names, and mistakes in a formula's text."""

import numpy as np
import pytest

from modsel import KFold, ModselError
from tests.formula.fitting import assert_close, columns, fit, names


@pytest.mark.parametrize(
    ("formula", "expected"),
    [
        ("y ~ 1", "Intercept"),
        ("y ~ x - 1", "x"),
        ("y ~ 0 + x + x", "x"),
        ("y ~ x:z + w", "Intercept w x:z"),
        ("y ~ (x + z + w)^2 - x:w", "Intercept x z w x:z z:w"),
        ("y ~ (x + z)**2", "Intercept x z x:z"),
        ("y ~ h/x", "Intercept h[T.v] h[u]:x h[v]:x"),
        ("y ~ h + x %in% h", "Intercept h[T.v] x:h[u] x:h[v]"),
        ("y ~ x + x:h", "Intercept x x:h[T.v]"),
        ("y ~ .", "Intercept h[T.v] x z w"),
        ("y ~ . - h - w", "Intercept x z"),
        ("y ~ (. - h - w)^2", "Intercept x z x:z"),
        ("log(y/w) ~ . - h", "Intercept x z"),
        ("y ~ x +  # a comment\n z", "Intercept x z"),
        ("y ~ I(x^2) + I(x**2)", "Intercept I(x^2)"),
    ],
)
def test_terms_expand_in_rs_order(formula, expected, data):
    assert names(fit(formula, data[["y", "h", "x", "z", "w"]])) == expected.split()


def test_dot_leaves_out_the_weights_and_the_schemes_columns(data):
    result = fit("y ~ .", data[["y", "x", "w", "i"]], weights="w", cv=KFold(3, groups="i"))
    assert names(result) == ["Intercept", "x"]


@pytest.mark.parametrize("name", ["C", "I", "Q", "T", "log", "np", "class", "in", "None", "a.b", "x.1", "µg", "_c0"])
def test_a_column_may_share_its_name_with_a_function_or_keyword(name, data):
    result = fit(f"y ~ {name} + I({name}^2) + log({name}) + np.sqrt(w) + C(h)", data.rename(columns={"x": name}))
    assert names(result)[1:4] == [name, f"I({name}^2)", f"log({name})"]
    assert_close(columns(result), np.c_[data.x, data.x**2, np.log(data.x), np.sqrt(data.w), data.h == "v"])


@pytest.mark.parametrize("name", ["floor area", "a~b", "cost ($)", "it's #1", "2020", "1/0"])
def test_any_name_can_be_quoted_and_is_never_code(name, data):
    odd = data[["y", "x"]].rename(columns={"x": name})
    for term in (f"`{name}`", f"Q({name!r})", "."):
        assert_close(columns(fit(f"y ~ {term}", odd)), data.x)


def test_text_in_quotes_is_not_translated(data):
    data["g"] = data.g.replace({"a": "x^2 & !TRUE | `z` ~ #"})
    assert_close(columns(fit("y ~ I(g == 'x^2 & !TRUE | `z` ~ #')", data)), ~data.g.isin(["b", "c"]))


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("y ~ x^2", r"I\(x\^2\)"),
        ("y ~ z + x**2", r"I\(x\^2\)"),
        ("y ~ x | g", r"\(1 \| g\).*C\(g\).*zero="),
        ("y ~ x * (1 | g)", "stands alone"),
        ("y ~ x - (1 | g)", "stands alone"),
        ("y ~ (1 | g | x)", "one bar"),
        ("y ~ (| g)", "one bar"),
        ("y ~ (x | 1)", "grouping after it"),
        ("~ x", "no response"),
        ("x + z", "no response"),
        ("y ~", "y ~ 1"),
        ("y ~ x ~ z", "one ~"),
        ("y ~ X", "Did you mean 'x'"),
        ("y ~ lgo(x)", "Did you mean 'log'"),
        ("y ~ data$x", "without its frame"),
        ("y ~ floor area", "backticks"),
        ("y ~ 2020", "`2020`"),
        ("y ~ x + log(y)", "holds the response"),
        ("y ~ x:offset(z)", "term of its own"),
        ("y ~ mean(x)", "one value for each row"),
        ("y ~ I(x + _c1)", "_c1"),
    ],
)
def test_a_mistake_is_named(formula, message, data):
    with pytest.raises(ModselError, match=message):
        fit(formula, data.assign(**{"floor area": 1, "2020": 1}))


@pytest.mark.parametrize(
    ("formula", "place"),
    [("y ~ I(x^2) + z; w", ";"), ("y ~ `x` + z^3 + w", "z^3"), ("y ~ I(!b) + (x + z", "("), ("y ~ I(x^2 w)", None)],
)
def test_a_syntax_error_points_into_the_users_own_text(formula, place, data):
    with pytest.raises(ModselError) as caught:
        fit(formula, data)
    line, carets = str(caught.value).splitlines()[-2:]
    assert line.strip() == formula
    assert set(carets.strip()) == {"^"}
    assert place is None or line[carets.index("^") : len(carets)] == place


LETTERS = "abcdefghijklmnopqrstuvwxyz"
SUM = f"({' + '.join(LETTERS)})"


@pytest.mark.parametrize("terms", [f"{SUM}^12", f"({SUM}^2)^2", f"{SUM}^{10**20}"], ids=["power", "nested", "huge"])
def test_expansion_is_limited(terms):
    with pytest.raises(ModselError, match="5,000 terms"):
        fit(f"Y ~ {terms}", {name: [1.0, 2.0, 4.0] for name in LETTERS + "Y"})


def test_a_long_sum_is_read_and_deep_nesting_is_refused(data):
    assert names(fit("y ~ " + " + ".join(["x", "z"] * 1000), data)) == ["Intercept", "x", "z"]
    with pytest.raises(ModselError):
        fit("y ~ " + "abs(" * 500 + "x" + ")" * 500, data)
