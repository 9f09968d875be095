import numpy as np
import pytest
from numpy.testing import assert_allclose
from pytest import approx

from modsel import compare, subsets
from modsel.models.search import averaged
from tests.models.search.examples import CONSTRAINTS, DATA, R


@pytest.mark.parametrize("case", R["searches"], ids=lambda case: f"{case['formula']}, {case['family']}")
def test_constraints_weights_and_both_averages_agree_with_mumin(case):
    table = compare(subsets(case["formula"], **CONSTRAINTS), DATA, family=case["family"]).table
    assert_allclose(table[["aicc", "cumulative_weight"]].T, [case["aicc"], case["cumulative"]], rtol=1e-6)
    assert table["in_95_set"].sum() == np.searchsorted(case["cumulative"], 0.95) + 1

    result = compare(subsets(case["formula"], within=4, **CONSTRAINTS), DATA, family=case["family"], rule="average")
    assert result.importance[result.importance > 0].to_dict() == approx(case["importance"], rel=1e-5)
    found = result.coefficients.rename({"Intercept": "(Intercept)"})
    columns = {"full": "estimate", "full_se": "se_unconditional"}
    for name, column in (
        columns | {"conditional": "estimate_where_present", "conditional_se": "se_where_present"}
    ).items():
        assert found[column].to_dict() == approx(case[name], rel=1e-4)


@pytest.mark.parametrize("response", ["y", "event"])
def test_a_conditional_average_is_the_average_of_the_models_with_the_term(response):
    formula = f"{response} ~ x1 + x2 + x3"
    found, kept = (compare(subsets(formula, keep=keep), DATA, rule="average").coefficients for keep in ((), "x3"))
    expected = kept.loc["x3", ["estimate", "se_unconditional", "low", "high"]]
    assert_allclose(found.filter(like="where_present").loc["x3"], expected, rtol=1e-8)


def test_a_rare_term_keeps_its_sandwich_error_where_few_subsets_stand_for_all(monkeypatch):
    def errors():
        search = subsets("y ~ x1 + x2 + x3 + x4 + poly(x5, 6)", "bic")
        options = {"weights": "w", "weights_type": "sampling", "rule": "average"}
        return compare(search, DATA.assign(w=1 + DATA["x9"] ** 2), **options).coefficients["se_where_present"]

    exact = errors()
    monkeypatch.setattr(averaged, "MOST_ROBUST", 4)
    assert_allclose(errors(), exact, rtol=0.1)


def test_the_report_says_which_average_it_shows():
    result = compare(subsets("y ~ x1 + x3"), DATA, rule="average")
    assert "the full average" in result.to_markdown(table="coefficients")
    assert "the conditional average" in result.to_markdown(table="conditional")
    assert "estimate where present" in result.to_markdown(table="coefficients", columns="all")
