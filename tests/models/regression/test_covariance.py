"""Where rows are not independent, coefficients' errors are the jackknife over the units that are."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from statsmodels.stats.anova import anova_lm

import modsel
from modsel import KFold, compare, glm
from modsel.models.search import averaged
from tests.models.examples import simulated

DATA = simulated(240).assign(site=lambda d: d["t"] // 12, small=lambda d: d["t"] // 2)
DATA["y"] += np.random.default_rng(1).normal(size=20)[DATA["site"]]
BY_SITE = KFold(4, groups="site")
SE = "se_ignoring_selection"


def refitted_errors(candidate, units, **options):
    def estimates(rows):
        return compare(candidate, rows, cv=None, **options).coefficients["estimate"]

    moves = pd.concat([estimates(DATA[units != unit]) - estimates(DATA) for unit in units.unique()], axis=1)
    return np.sqrt((moves**2).sum(axis=1) * (1 - 1 / units.nunique()))


@pytest.mark.parametrize("options", [{}, {"weights": "w"}, {"weights": "times", "weights_type": "frequency"}])
@pytest.mark.parametrize(
    ("candidate", "tolerance"),
    [("y ~ x + g + offset(z)", 1e-8), ("event ~ x + z", 0.05), (glm("size ~ x", "gamma", "log"), 0.01)],
)
def test_the_errors_are_those_of_leaving_out_each_group(candidate, tolerance, options):
    result = compare(candidate, DATA, cv=BY_SITE, **options)
    np.testing.assert_allclose(result.coefficients[SE], refitted_errors(candidate, DATA["site"], **options), tolerance)
    np.testing.assert_allclose(result.model().bse, result.coefficients[SE])
    assert "jackknife over 20 independent groups" in result.to_markdown(table="coefficients")


def test_groups_smaller_than_the_model():
    result = compare("y ~ x + z + u", DATA, cv=KFold(3, groups="small"))
    np.testing.assert_allclose(result.coefficients[SE], refitted_errors("y ~ x + z + u", DATA["small"]))


def test_time_and_a_splits_groups_reach_the_errors_too():
    in_time = compare("y ~ x", DATA, cv=modsel.WalkForward("t"))
    np.testing.assert_allclose(in_time.coefficients[SE], refitted_errors("y ~ x", DATA["t"] // 16))
    split = modsel.holdout(DATA, groups="site")
    expected = compare("y ~ x", split.train, cv=BY_SITE).coefficients
    for result in (compare("y ~ x", split, cv=None), modsel.nested("y ~ x", split, cv=2, outer=2)):
        pd.testing.assert_frame_equal(result.coefficients, expected)
    assert result.final_test().model().cov_type == "jackknife"


def test_a_coefficient_that_one_group_determines_has_no_error():
    frame = DATA.assign(treated=DATA["site"] == 3)
    errors = compare("y ~ x + treated", frame, cv=BY_SITE).coefficients[SE]
    assert list(errors.isna()) == [False, False, True]
    model = compare("y ~ x + C(site)", frame, cv=BY_SITE).model()
    assert list(model.bse.notna()) == [name == "x" for name in model.params.index]
    assert model.t_test("x = 0").tvalue.item() == pytest.approx(model.tvalues["x"])
    assert list(model.wald_test_terms(scalar=True).table["pvalue"].notna()) == [False, True, False]
    assert "jackknife" in str(model.summary())


def test_separation_does_not_pass_for_certainty():
    frame = DATA.assign(event=DATA["event"] * (DATA["g"] != "c"))
    errors = compare("event ~ x + g", frame, cv=BY_SITE).coefficients[SE]
    assert list(errors.isna()) == [name == "g[T.c]" for name in errors.index]


def test_tests_have_the_degrees_of_freedom_of_the_groups():
    model = compare("y ~ x + g", DATA, cv=BY_SITE).model()
    np.testing.assert_allclose(model.pvalues, 2 * stats.t.sf(np.abs(model.tvalues), 19))
    levels = ["g[T.b]", "g[T.c]"]
    wald = model.params[levels] @ np.linalg.solve(model.cov_params().loc[levels, levels], model.params[levels])
    assert model.wald_test_terms(scalar=True).table["pvalue"]["g"] == pytest.approx(stats.f.sf(wald * 18 / 38, 2, 18))


@pytest.mark.parametrize(("most", "tolerance"), [(4096, 1e-7), (12, 0.2)])
def test_an_average_of_subsets_averages_their_jackknives(most, tolerance, monkeypatch):
    monkeypatch.setattr(averaged, "MOST_ROBUST", most)
    search, every = (modsel.subsets("y ~ x + z + u + h", top=top) for top in (3, None))
    quick, plain = (compare(one, DATA, cv=BY_SITE, rule="average").coefficients for one in (search, every))
    pd.testing.assert_frame_equal(quick.iloc[:, :2], plain.loc[quick.index].iloc[:, :2], rtol=tolerance)


@pytest.mark.parametrize("candidate", [glm("count ~ x + z", "poisson"), "cbind(lumpy, 20 - lumpy) ~ x + z"])
@pytest.mark.parametrize("table", ["candidates", "coefficients", "importance"])
def test_overdispersion_is_noted_under_every_table_that_it_misleads(candidate, table):
    frame = DATA.assign(lumpy=stats.betabinom.rvs(20, 3, 3, size=240, random_state=0))
    assert "overdispersed" in compare(modsel.subsets(candidate), frame).to_markdown(table=table)


def test_plain_binomial_counts_are_not_called_overdispersed():
    assert not any(compare("cbind(hits, trials - hits) ~ x", simulated(40, seed), cv=None).notes for seed in range(40))


def test_what_statsmodels_derives_has_the_same_degrees_of_freedom():
    model = compare("y ~ x + g", DATA, cv=BY_SITE).model()
    assert anova_lm(model, typ=2)["PR(>F)"]["g"] == pytest.approx(
        model.wald_test_terms(scalar=True).table["pvalue"]["g"]
    )
    np.testing.assert_allclose(model.get_prediction({"x": [0], "g": ["a"]}).conf_int()[0], model.conf_int().iloc[0])
    assert model.df_resid == 236


@pytest.mark.parametrize("seed", range(4))
def test_a_fit_on_the_edge_is_jackknifed_by_refits(seed):
    frame = DATA.assign(hits=np.random.default_rng(seed).poisson(np.maximum(5 * DATA["x"] + 3, 0)))
    model = glm("hits ~ x", "poisson", "identity")
    result = compare(model, frame, cv=BY_SITE, by="aic")
    refits = [compare(model, frame[frame["site"] != site], cv=None).model().params for site in range(20)]
    assert "edge" in result.notes[0]
    np.testing.assert_allclose(
        result.coefficients[SE], np.sqrt(0.95 * ((refits - result.model().params.to_numpy()) ** 2).sum(axis=0)), 1e-4
    )
