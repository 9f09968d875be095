import numpy as np
import pytest
from sklearn.linear_model import Ridge

from modsel import ModselError, compare, estimator, glm, lasso, subsets
from tests.models.examples import TESTED

DATA = TESTED.assign(
    region=lambda d: d["site"] // 5,
    year=lambda d: 2000 + np.arange(len(d)) % 20,
    size=lambda d: np.exp(d["y"] / 3),
    pair=lambda d: np.arange(len(d)) // 2,
    clinic=lambda d: "c" + d["site"].astype(str),
)


def pairs(*candidates):
    tests = compare({str(number): one for number, one in enumerate(candidates)}, DATA, cv=None).tests
    return {(int(row.smaller), int(row.larger)): row.df for row in tests.itertuples()}


@pytest.mark.parametrize(
    ("smaller", "larger", "df"),
    [
        ("y ~ x", "y ~ ns(x, 3)", 2),
        ("y ~ I(x + z)", "y ~ x + z", 1),
        ("y ~ 0 + f", "y ~ f + x", 1),
        ("y ~ 0 + x", "y ~ x", 1),
        ("y ~ C(region)", "y ~ C(site)", 15),
        ("y ~ C(pair // 3)", "y ~ C(pair) + x", 81),
        ("y ~ C(pair)", "y ~ C(pair) + x", 1),
        ("y ~ year + I(year^2)", "y ~ poly(year, 3)", 1),
        ("y ~ x + offset(z)", "y ~ x + f + offset(1 * z)", 2),
        ("y ~ x + (x || site)", "y ~ x + (x | clinic)", 1),
        ("y ~ (1 | site)", "y ~ (1 | site) + (1 | f)", 1),
        ("y ~ x", glm("y ~ x", "gaussian", dispersion="~ f"), 2),
        (glm("count ~ x", "poisson"), glm("count ~ x", "poisson", zero="~ 1"), 1),
        (glm("count ~ x", "poisson", hurdle="~ 1"), glm("count ~ x", "negbin", hurdle="~ x"), 2),
        (glm("size ~ x", "tweedie", power=1.5), glm("size ~ x + z", "tweedie", power=1.5), 1),
    ],
)
def test_nested(smaller, larger, df):
    assert pairs(larger, smaller) == {(1, 0): df}


@pytest.mark.parametrize(
    ("smaller", "larger"),
    [
        ("y ~ x", "y ~ z + f"),
        ("y ~ x", "y ~ I(2 * x)"),
        ("y ~ x", "y ~ 0 + x + z + w"),
        ("y ~ year + I(year^2) + I(year^3)", "y ~ poly(year, 2) + x + z"),
        ("y ~ ns(x, 3)", "y ~ ns(x, 4)"),
        ("y ~ C(site)", "y ~ C(pair)"),
        ("y ~ x", "y ~ x + f + offset(z)"),
        ("size ~ x", "log(size) ~ x + z"),
        (glm("event ~ x", "binomial", "probit"), "event ~ x + z"),
        (glm("size ~ x", "gamma", "log"), glm("size ~ x + z", "gaussian", "log")),
        ("y ~ x + (1 | f)", "y ~ x + z + (1 | site)"),
        ("y ~ x + (1 | site)", "y ~ x + C(site)"),
        (glm("count ~ x", "poisson"), glm("count ~ x", "poisson", zero="~ x")),
        (glm("count ~ x", "poisson"), glm("count ~ x", "poisson", hurdle="~ 1")),
        (glm("count ~ x", "negbin"), glm("count ~ x + z + f", "poisson")),
        ("y ~ x", "y ~ s(x) + z"),
        ("y ~ x", lasso("y ~ x + z", 0.001)),
        ("y ~ 1", subsets("y ~ x + z")),
    ],
)
def test_not_nested(smaller, larger):
    assert pairs(smaller, larger) == {}


def test_each_is_paired_with_only_the_largest_within_it():
    assert set(pairs("y ~ 1", "y ~ x", "y ~ z", "y ~ x + z")) == {(0, 1), (0, 2), (1, 3), (2, 3)}


def test_a_table_without_pairs_says_why():
    result = compare(["y ~ x", estimator(Ridge(), "y ~ x + z")], DATA, cv=2)
    assert list(result.tests.columns[:5]) == ["smaller", "larger", "df", "statistic", "p"] and result.tests.empty
    with pytest.raises(ModselError, match="No candidate is nested"):
        result.report("tests")
