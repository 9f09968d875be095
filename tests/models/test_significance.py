import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.stats import f

from modsel import KFold, ModselError, compare, glm, lasso
from modsel.models.findings import Detail
from tests.models.examples import R_TESTS, TESTED

FIGURES, BY_SITE = ["df", "statistic", "p"], KFold(2, groups="site")
PAIRS = {
    "weighted": (["y ~ x", "y ~ x * f"], {"weights": "w"}),
    "poisson": (["count ~ x", "count ~ x + f"], {"family": "poisson"}),
    "quasi": (["count ~ x", "count ~ x + f"], {"family": "quasipoisson"}),
    "theta": ([glm("count ~ x", "poisson"), glm("count ~ x", "negbin")], {}),
    "variance": (["y ~ x", "y ~ x + (1 | site)"], {}),
    "slope": (["y ~ z + (1 | site)", "y ~ z + (z | site)"], {}),
    "mixed": ([glm(f"y ~ {fixed} + (1 | site)", "gaussian", reml=True) for fixed in ("x", "x + f")], {}),
}


@pytest.mark.parametrize("name", PAIRS)
def test_pairs_agree_with_r(name):
    candidates, options = PAIRS[name]
    assert_allclose(compare(candidates, TESTED, cv=None, **options).tests[FIGURES], [R_TESTS["pairs"][name]], rtol=1e-4)


@pytest.mark.parametrize(("name", "formula"), [("line", "y ~ x * f + poly(z, 2)"), ("logit", "event ~ x * f + z")])
def test_terms_agree_with_cars_type_two_tests(name, formula):
    fit = pickle.loads(pickle.dumps(compare(formula, TESTED, cv=None).chosen))
    assert_allclose(
        fit.term_tests.loc[list(R_TESTS["terms"][name]), FIGURES], list(R_TESTS["terms"][name].values()), rtol=1e-5
    )


def test_a_smooth_is_tested_much_as_in_mgcv():
    df, statistic, p = compare("y ~ s(z) + x", TESTED, cv=None).term_tests.loc["s(z)", FIGURES]
    _, freedom, theirs, their_p = R_TESTS["smooth"]
    assert df == np.ceil(freedom - 0.05) and df * statistic == pytest.approx(freedom * theirs, rel=0.1)
    assert abs(np.log10(p / their_p)) < 0.5


def test_under_the_jackknife_it_is_hotellings():
    result = compare(["y ~ x", "y ~ x + f"], TESTED, cv=BY_SITE)
    statistic = R_TESTS["jackknife"] * 18 / (2 * 19)
    expected = [2, statistic, f.sf(statistic, 2, 18)]
    assert_allclose(result.tests[FIGURES], [expected])
    assert_allclose(result["y ~ x + f"].term_tests.loc["f", FIGURES].astype(float), expected)


def test_more_coefficients_than_units_have_no_test():
    result = compare(["y ~ x", "y ~ x + poly(z, 4)"], TESTED.assign(site=TESTED["site"] % 4), cv=BY_SITE)
    assert result.tests["p"].isna().all() and "too few independent units" in result.to_markdown(table="tests")


ORDERED = TESTED.assign(rank=pd.Categorical(TESTED["grade"], ordered=True))


@pytest.mark.parametrize("options", [{"cv": BY_SITE}, {"cv": None, "weights": "w", "weights_type": "sampling"}])
@pytest.mark.parametrize(
    ("smaller", "larger", "term"),
    [
        ("y ~ z + x", "y ~ z + x + I(x^2)", "I(x^2)"),
        ("rank ~ x", "rank ~ x + f", "f"),
        ("grade ~ x", "grade ~ x + f", "f"),
        (glm("count ~ x", "poisson", hurdle="~ 1"), glm("count ~ x", "poisson", hurdle="~ z"), "hurdle: z"),
        ("y ~ x", glm("y ~ x", "gaussian", dispersion="~ f"), "dispersion: f"),
    ],
)
def test_walds_test_of_a_pair_is_that_of_the_term_that_it_adds(smaller, larger, term, options):
    result = compare({"small": smaller, "large": larger}, ORDERED, **options)
    assert_allclose(result.tests[FIGURES], result["large"].term_tests.loc[[term], FIGURES], rtol=1e-6)


def test_walds_test_does_not_depend_on_the_spelling():
    plain, other = (
        compare(["y ~ x", one], TESTED, cv=BY_SITE) for one in ("y ~ x + I(x^2) + I(x^3)", "y ~ poly(x + 50, 3)")
    )
    assert_allclose(plain.tests[FIGURES], other.tests[FIGURES], rtol=1e-6)


@pytest.mark.parametrize("options", [{}, {"weights": "w", "weights_type": "sampling"}])
def test_an_absorbed_factor_is_tested_as_a_dense_one(options):
    frame = pd.concat([TESTED] * 3, ignore_index=True).assign(cell=lambda d: d.index % 113)
    by_default = compare(["y ~ x", "y ~ x + C(cell)", "y ~ x + C(cell) + z"], frame, cv=None, **options)
    dense = compare("y ~ x + C(cell, Sum)", frame, cv=None, **options)
    assert by_default["y ~ x + C(cell)"]._predictor.fitted(Detail.MEANS).model.line.absorbed is not None
    assert_allclose(by_default["y ~ x + C(cell)"].term_tests[FIGURES], dense.term_tests[FIGURES], rtol=1e-6)
    assert_allclose(by_default.tests[FIGURES].iloc[0], dense.term_tests[FIGURES].iloc[1], rtol=1e-6)
    assert_allclose(by_default.tests["p"].iloc[1], by_default["y ~ x + C(cell) + z"].coefficients["p"]["z"], rtol=1e-6)


@pytest.mark.parametrize("formula", ["y ~ x + z + (1 | site)", "event ~ x + z + (1 | site)", "y ~ s(z) + x"])
def test_a_term_of_one_column_has_its_coefficients_p(formula):
    fit = compare(formula, TESTED, cv=None).chosen
    assert fit.term_tests["p"]["x"] == pytest.approx(fit.coefficients["p"]["x"])


def test_an_average_and_a_lasso_have_no_tests():
    for result in compare(["y ~ x", "y ~ z"], TESTED, rule="average"), compare(lasso("y ~ x + z", 0.1), TESTED):
        with pytest.raises(ModselError, match="no tests"):
            result.term_tests  # noqa: B018


def test_a_separated_term_does_not_pass_for_no_effect():
    frame = TESTED.assign(event=TESTED["event"] * (TESTED["f"] != "c"))
    tests = compare("event ~ x + f", frame, cv=None).term_tests
    assert np.isnan(tests["p"]["f"]) and tests["p"]["x"] < 0.01


@pytest.mark.parametrize("count", [20, 120], ids=["dense", "absorbed"])
@pytest.mark.parametrize("right", ["C(region) + C(town) + income + x", "x + income + C(town) + C(region)"])
@pytest.mark.parametrize("response", ["y", "grade"])
def test_a_term_is_tested_for_only_what_others_cannot_make_up(response, right, count):
    frame = pd.concat([TESTED] * 2, ignore_index=True).assign(
        town=lambda d: d.index % (count if response == "y" else 8)
    )
    frame = frame.assign(region=frame["town"] % 4, income=5e4 + 1e3 * np.sin(frame["town"]))
    smaller, larger = f"{response} ~ x + C(region) + income", f"{response} ~ {right}"
    result = compare([smaller, larger], frame, cv=None, weights="w", weights_type="sampling")
    tests = result[larger].term_tests
    assert list(tests["df"][["C(region)", "income"]]) == [0, 0]
    assert_allclose(tests.loc[["C(town)"], FIGURES], result.tests[FIGURES], rtol=1e-6)
