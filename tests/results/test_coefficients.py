import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from modsel import ModselError, compare, glm, subsets
from tests.models.examples import TESTED

LABELS = {"x": "Age", "f": "Region", "w": "Weight", "site": "Clinic"}


def cells(report):
    (table,) = report.tables
    return list(table.names), {column.header: list(column.values) for column in table.columns}


def fit(formula):
    return compare(formula, TESTED, cv=None).chosen


@pytest.mark.parametrize(
    ("formula", "header"),
    [
        ("event ~ x", "odds ratio"),
        (glm("count ~ x", "negbin"), "rate ratio"),
        (glm("event ~ x", "binomial", "cloglog"), "hazard ratio"),
        ("log(w) ~ x", "ratio of geometric means"),
    ],
)
def test_ratios(formula, header):
    model = fit(formula)
    found = cells(model.report(exponentiate=True))[1]
    assert list(found) == [header, "95% low", "95% high", "p"]
    expected = [*np.exp(model.coefficients[["estimate", "low", "high"]].T.to_numpy()), model.coefficients["p"]]
    assert_allclose(list(found.values()), expected)


def test_cuts_are_not_exponentiated_and_zeros_have_odds():
    ordinal = fit(glm("count ~ x", "ordinal"))
    assert_allclose(cells(ordinal.report(exponentiate=True))[1]["estimate"][1:], ordinal.coefficients["estimate"][1:])
    assert "rate ratios; odds ratios for hurdle" in fit(glm("count ~ x", "poisson", hurdle="~ z")).to_markdown(
        exponentiate=True
    )


@pytest.mark.parametrize("formula", ["y ~ x", glm("event ~ x", "binomial", "probit"), "log10(w) ~ x"])
def test_other_scales_have_no_ratios(formula):
    with pytest.raises(ModselError, match="not the logarithms of ratios"):
        fit(formula).report(exponentiate=True)


def test_labels_reach_levels_interactions_and_calls():
    names = cells(fit("y ~ x * f + log(w) + z").report(labels=LABELS | {"f[T.c]": "Coast"}))[0]
    assert names == ["Intercept", "Age", "Region: b", "Coast", "log(Weight)", "z", "Age × Region: b", "Age × Coast"]


def test_a_wide_factor_takes_one_row_unless_asked_for():
    model = fit("y ~ x + C(site)")
    names, found = cells(model.report(labels=LABELS))
    assert names == ["Intercept", "Age", "Clinic"] and found["estimate"][2] == "yes"
    assert cells(model.report(omit=None))[0] == list(model.coefficients.index)


@pytest.mark.parametrize(("omit", "left"), [("f", ["Intercept", "log(w)"]), (["Intercept", "f[T.b]", "w"], ["f[T.c]"])])
def test_omit(omit, left):
    report = fit("y ~ f + log(w)").report(omit=omit)
    assert cells(report)[0] == left and "not shown" in report.to_markdown()


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"omit": "xx"}, "omit= names 'xx'"),
        ({"labels": ["x"]}, "dict of names"),
        ({"exponentiate": "yes"}, "exponentiate"),
    ],
)
def test_refusals(options, words):
    with pytest.raises(ModselError, match=words):
        fit("event ~ x").report(**options)


def test_a_small_p_is_never_zero():
    model = fit("y ~ x")
    assert "<0.001" in repr(model) and "$<$0.001" in model.to_latex() and "&lt;0.001" in model.to_html()


def test_the_caveat_comes_only_after_a_selection():
    result, search = compare(["y ~ x", "y ~ 1"], TESTED, cv=None), compare(subsets("y ~ x + z"), TESTED)
    fits = [result.chosen, result[result.best], search["y ~ z"], result["y ~ 1"], fit("y ~ x")]
    assert ["selection" in one.to_markdown() for one in fits] == [True, True, True, False, False]


def test_the_screen_shows_only_the_ends_of_many_coefficients():
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(300, 211))).add_prefix("v")
    model = compare("v0 ~ .", frame, cv=None).chosen
    assert len(repr(model).splitlines()) < 45 and "first and last of 211" in repr(model)
    assert len(model.to_markdown().splitlines()) > 211
