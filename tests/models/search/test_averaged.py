import numpy as np
import pytest
from numpy.testing import assert_allclose
from pytest import approx

from modsel import ModselError, compare, subsets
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


def test_a_subset_of_no_weight_does_not_widen_the_intervals():
    frame = DATA.assign(g=DATA["g"] % 3, y=DATA["y"] + 2 * DATA["x1"] + DATA["g"] % 3)
    result = compare(subsets("y ~ x1 + (1 | g)"), frame, rule="average")
    limits = [fit.coefficients.loc["x1", ["low", "high"]] for fit in (result.chosen, result[result.best])]
    assert_allclose(*limits, rtol=1e-6)


def test_an_average_needs_only_the_columns_of_its_members():
    result = compare(subsets("y ~ x1 + x9 + x10", within=0), DATA, rule="average")
    assert_allclose(result.predict(DATA[["x1"]]), result["y ~ x1"].predict(DATA))


@pytest.mark.parametrize("response", ["y", "event"])
def test_terms_that_alias_each_other_are_not_averaged(response):
    formula, frame = f"{response} ~ x1 + kilos + x2", DATA.assign(kilos=0.45 * DATA["x1"])
    result = compare(subsets(formula), frame, rule="average")
    assert result.predict(frame).notna().all()
    with pytest.raises(ModselError, match="'kilos'.*apart="):
        result.coefficients  # noqa: B018
    assert compare(subsets(formula, apart=("x1", "kilos")), frame, rule="average").coefficients.notna().all(axis=None)


def test_importance_is_refused_where_it_would_leave_out_a_search():
    with pytest.raises(ModselError, match="cv=None"):
        compare([subsets("y ~ x1 + x2"), "y ~ x3"], DATA, cv=2).importance  # noqa: B018


def test_notes_say_what_the_weights_count():
    assert "stepwise" in compare(subsets("y ~ x1 + x2", method="stepwise"), DATA).to_markdown(table="importance")
    assert "counts once" in " ".join(compare([subsets("y ~ x1 + x2"), "y ~ x1"], DATA, cv=None).notes)
