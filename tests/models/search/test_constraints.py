import pytest

from modsel import ModselError, compare, subsets
from tests.models.search.examples import CONSTRAINTS, DATA, terms

FORMULA = "~ x1 + I(x1^2) + x3 + x4"


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        (CONSTRAINTS | {"max_terms": 2}, ["", "x1", "x3", "x4", "x1 I(x1^2)", "x1 x3", "x1 x4"]),
        (CONSTRAINTS | {"keep": ["I(x1 ** 2)", "x4"]}, ["x1 I(x1^2) x4"]),
        ({"needs": {"x3": "x4", "x4": "x3"}, "apart": ("x1", "I(x1^2)", "x3")}, ["", "x1", "I(x1^2)", "x3 x4"]),
    ],
)
@pytest.mark.parametrize("response", ["y", "event"])
def test_only_allowed_subsets_are_searched_and_weighed(response, options, expected):
    result = compare(subsets(response + FORMULA, **options), DATA)
    assert set(map(terms, result.table.index)) == {frozenset(names.split()) for names in expected}
    assert result.table["weight"].sum() == pytest.approx(1)
    stepwise = compare(subsets(response + FORMULA, method="stepwise", **options), DATA)
    assert set(stepwise.table.index) <= set(result.table.index) and stepwise.best == result.best


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"needs": {"I(x1^3)": "x1"}}, r"needs= names 'I\(x1\^3\)'"),
        ({"needs": {"x3": "x9"}}, "needs= names 'x9'"),
        ({"needs": ["x3", "x4"]}, "takes a dict"),
        ({"apart": [("x3", "x9")]}, "apart= names 'x9'"),
        ({"apart": "x3"}, "two or more"),
        ({"apart": {"x3": "x4"}}, "two or more"),
        ({"apart": [("x3", "x4")], "keep": ["x3", "x4"]}, "No subset meets"),
        ({"apart": [("x3", "x4")], "needs": {"x3": "x4"}}, "No subset can have x3"),
        ({"needs": {"x3": "x4"}, "keep": "x3", "max_terms": 1}, "max_terms=1"),
        ({"within": -1}, "distance"),
    ],
)
def test_refusals(options, words):
    with pytest.raises(ModselError, match=words):
        compare(subsets("y" + FORMULA, **options), DATA)


def test_the_methods_paragraph_states_them():
    text = compare(subsets("y" + FORMULA, within=2, **CONSTRAINTS), DATA).methods()
    assert "I(x1^2) only beside x1" in text and "at most one of x3 and x4" in text and "within 2" in text
