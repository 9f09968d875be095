"""Harrell's restricted cubic spline, and the two meanings of te."""

import numpy as np
import pandas as pd
import patsy
import pytest

import modsel
from modsel import compare
from tests.formula.fitting import assert_close, columns, fit, simulated
from tests.models.examples import R_FLEXIBLE
from tests.models.refitting import check_against_refits
from tests.results.keeping.cases import DATA, rows


@pytest.mark.parametrize("case", R_FLEXIBLE["splines"])
def test_rcs_has_the_columns_of_hmisc(case):
    data = pd.DataFrame({"x": case["column"]}).assign(y=lambda d: np.sin(d.index))
    assert_close(columns(fit(f"y ~ rcs(x, {case['knots']})", data))[:12], case["basis"])


def test_rcs_on_given_knots_is_the_natural_spline_on_them_however_far_out():
    data, new = simulated(), {"x": [-1e6, 3.0, 1e6]}
    natural = fit("y ~ ns(x, knots=c(4, 5), Boundary.knots=c(2, 8))", data)
    assert_close(fit("y ~ rcs(x, c(2, 4, 5, 8))", data).predict(new), natural.predict(new))
    assert columns(fit("y ~ rcs(x)", data)).shape[1] == 4


@pytest.mark.parametrize("term", ["rcs(x, 2)", "rcs(x, c(1, 2))", "rcs(I(1 * b), 3)"])
def test_rcs_needs_three_knots(term):
    with pytest.raises(modsel.ModselError, match="three distinct|from 3"):
        fit(f"y ~ {term}", simulated())


def test_te_of_bases_is_still_their_product():
    assert columns(fit("y ~ 0 + te(cr(x, 3), cr(z, 3))", simulated())).shape[1] == 9


def test_a_column_or_a_variable_called_s_hides_no_smooth():
    s, data = 2, simulated().rename(columns={"x": "s", "z": "k"})
    assert "edf(s(s, k=4))" in fit("y ~ s(s, k=4) + k", data).chosen.parameters
    assert_close(columns(modsel.compare("y ~ I(s * w)", simulated(), cv=None)), s * data.w)


@pytest.mark.parametrize(
    "term",
    [
        "cr(x, df=5)",
        "cr(x, df=3)",
        "cr(x, df=4, constraints='center')",
        "cr(x, knots=[-0.5, 0.4], lower_bound=-1, upper_bound=1)",
        "cc(x, df=4)",
        "cc(x, df=3, constraints='center', lower_bound=-1, upper_bound=1)",
        "te(cr(x, df=3), cc(z, df=3), constraints='center')",
    ],
)
def test_cardinal_splines_are_patsys(term):
    train, new = rows(100), rows(40, seed=1).assign(x=lambda d: 2 * d["x"])
    y, x = patsy.dmatrices(f"y ~ 0 + {term}", train)
    slopes, fit = np.linalg.lstsq(x, y[:, 0])[0], compare(f"y ~ 0 + {term}", train, cv=None).chosen
    np.testing.assert_allclose(fit.coefficients["estimate"], slopes, rtol=1e-8)
    np.testing.assert_allclose(fit.predict(new), patsy.dmatrix(x.design_info, new) @ slopes, rtol=1e-8)


@pytest.mark.parametrize(
    "terms", ["cr(x, df=4, constraints='center') * h", "0 + cr(x, df=4)", "impute(gappy) * g + cut(z, 2)"]
)
def test_learned_columns_beside_shared_ones_equal_refits(terms):
    check_against_refits(f"y ~ {terms} + u", DATA, cv=4, metrics="log_loss", weights="w")


@pytest.mark.parametrize(
    "term", ["ns(x, 3)", "bs(x, 4)", "cr(x, df=3)", "cr(x, df=3, constraints='center')", "rcs(x, 3)"]
)
@pytest.mark.parametrize("usual", [0.0, 2.5])
def test_a_spline_is_aliased_in_a_fold_where_its_column_is_constant(term, usual):
    rng, site = np.random.default_rng(0), np.arange(90) % 3
    x = np.where(site == 0, rng.uniform(0, 9, 90), usual)
    data = pd.DataFrame({"x": x, "z": rng.normal(size=90), "y": rng.normal(size=90), "site": site})
    result = compare([f"y ~ z + {term}", "y ~ z"], data, cv=modsel.KFold(3, groups="site"))
    held_out = result.predictions
    assert_close(held_out[f"y ~ z + {term}"][site == 0], held_out["y ~ z"][site == 0])
