import numpy as np
import pytest
from numpy.testing import assert_allclose

from modsel import ModselError, compare, subsets
from tests.models.examples import simulated

DATA = simulated()


def cells(report):
    return {column.header: list(column.values) for column in report.tables[0].columns}


def test_a_search_prints_a_column_for_each_term():
    result = compare(subsets("y ~ x + z + g + offset(o)"), DATA)
    found = cells(result.report())
    assert list(found) == ["Intercept", "x", "z", "g", "k", "log lik", "AICc", "ΔAICc", "weight", "cumulative"]
    for row, name in enumerate(result.table.index):
        estimates = result[name].coefficients["estimate"]
        assert_allclose([found[term][row] for term in "xz"], estimates.reindex(list("xz")))
        assert (found["g"][row] == "+") == ("g[T.b]" in estimates)
    assert_allclose(found["cumulative"], result.table["weight"].cumsum())
    assert [bool(mark) for mark in result.report().tables[0].marks] == list(result.table["in_95_set"])
    assert "Every model also has offset(o)" in repr(result)


def test_plain_candidates_have_the_same_table():
    result = compare({"a": "y ~ x", "b": "y ~ x + I(z^2)", "c": "y ~ I(z * z)"}, DATA)
    found = cells(result.report("terms"))
    assert [name for name in found if "z" in name] == ["I(z^2)"]
    assert np.isfinite(found["I(z^2)"]).sum() == 2


@pytest.mark.parametrize("formula", ["y ~ x * z + g", "event ~ x * z + g", "y ~ x * z + g + (1 | fold)"])
def test_by_size_is_the_best_of_each_number_of_terms(formula):
    every = compare(subsets(formula, top=None), DATA, cv=None)
    sizes = compare(subsets(formula, top=1), DATA).by_size
    counts = [len({"x", "z", "g", "x:z"} & set(name.split())) for name in every.table.index]
    assert list(sizes.index) == [0, 1, 2, 3, 4]
    assert list(sizes["model"]) == list(every.table["aicc"].groupby(counts).idxmin())
    assert ("cp" in sizes) == (formula == "y ~ x * z + g")
    assert sizes.equals(every.by_size)


def test_cp_of_the_full_model_is_its_number_of_coefficients():
    result = compare(subsets("y ~ x + z + g"), DATA, weights="w")
    assert result.by_size["cp"].iloc[-1] == pytest.approx(5)
    assert cells(result.report("sizes"))["Cp"] == list(result.by_size["cp"])


def test_by_size_needs_subsets_of_one_formula():
    with pytest.raises(ModselError, match="subsets"):
        compare(["y ~ x", "y ~ z"], DATA).by_size  # noqa: B018


def test_the_plots_name_every_term_in_full():
    pyplot = pytest.importorskip("matplotlib.pyplot")
    result = compare(subsets("y ~ x + z + g"), DATA)
    grid, bars = result.plot(), result.plot("importance")
    assert [label.get_text() for label in grid.get_xticklabels()] == ["x", "z", "g"]
    is_dark = grid.collections[0].get_array() > 0.1
    assert is_dark.tolist() == [[term in name.split() for term in "xzg"] for name in result.table.index]
    assert_allclose([bar.get_width() for bar in bars.patches], result.importance)
    pyplot.close("all")
