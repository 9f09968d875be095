import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression

from modsel import ModselError, compare, estimator, glm, lasso
from modsel.report.cells import PAD
from tests.models.examples import TESTED

MODELS = {
    "short": "event ~ x",
    "long": "event ~ f * x",
    "fixed": "event ~ x:f + x + f + C(site)",
    "mixed": "event ~ x + (1 | site)",
}
RESULT = compare(MODELS | {"learner": estimator(LogisticRegression(), "event ~ x")}, TESTED, cv=2)


def lines(report):
    (table,) = report.tables
    return [(name, [column.values[row].strip(PAD) for column in table.columns]) for row, name in enumerate(table.names)]


def test_each_estimate_has_its_error_beneath():
    found = lines(RESULT.report("models", digits=3))
    row = [name for name, _ in found].index("x")
    figures = [RESULT[name].coefficients.loc["x"] for name in MODELS]
    assert found[row][1] == [*(f"{one.iloc[0]:.3f}" for one in figures), ""]
    assert found[row + 1] == ("", [*(f"({one.iloc[1]:.3f})" for one in figures), ""])


def test_ratios_have_their_intervals_beneath():
    low, high = np.exp(RESULT["short"].coefficients.loc["x", ["low", "high"]])
    found = lines(RESULT.report("models", columns="short", exponentiate=True, omit="Intercept", digits=2))
    assert found[1] == ("", [f"[{low:.2f}, {high:.2f}]"])


def test_the_rows_beneath_sum_up_each_fit():
    found, table = dict(lines(RESULT.report("models", digits=2))), RESULT.table.loc[[*MODELS, "learner"]]
    assert found["C(site)"] == ["", "", "yes", "", ""] and found["n"] == ["240"] * 5
    assert found["AIC"] == [*(f"{value:.2f}" for value in table["aic"][:4]), ""]
    assert found["CV log loss"] == [f"{value:.2f}" for value in table["cv_log_loss"]]
    assert found["sd(Intercept | site)"][3] == f"{RESULT['mixed'].parameters.iloc[0]:.2f}"
    assert found["groups (site)"][3] == "20" and found["family"][4] == "estimator"
    assert sum(":" in name for name in found) == 2  # however the interaction was spelled


def test_formulas_are_numbered_and_what_else_differs_is_said():
    result = compare([glm("count ~ x", "negbin"), glm("count ~ x + offset(log(w))", "poisson")], TESTED, cv=None)
    report = result.report("models")
    assert [column.header for column in report.tables[0].columns] == ["(1)", "(2)"]
    assert dict(lines(report))["offset"] == ["", "offset(log(w))"] and dict(lines(report))["family"] == [
        "negbin",
        "poisson",
    ]
    assert "selection" not in report.to_markdown()


def test_other_tables_refuse_the_options_of_coefficients():
    with pytest.raises(ModselError, match="table='coefficients'"):
        RESULT.report(exponentiate=True)


def test_ratios_beside_differences_are_marked():
    result = compare(["w ~ x", "log(w) ~ x"], TESTED, cv=None)
    assert dict(lines(result.report("models", exponentiate=True)))["estimates"] == [
        "as fitted",
        "ratios of geometric means",
    ]


def test_a_ratio_near_one_keeps_its_digits():
    found = dict(lines(compare("event ~ I(1000 * x)", TESTED, cv=None).report("models", exponentiate=True)))
    assert float(found["I(1000 * x)"][0]) > 1


def test_a_penalty_is_shown_once():
    result = compare({"plain": "event ~ x + f", "lasso": lasso("event ~ x + f", 0.01)}, TESTED, cv=None)
    assert [name for name, _ in lines(result.report("models"))].count("penalty") == 1
