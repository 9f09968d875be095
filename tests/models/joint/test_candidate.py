"""Joint families against R, against their own definitions, and through every call."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from pytest import approx
from scipy import integrate, stats

from modsel import KFold, ModselError, compare, glm, holdout, nested, subsets
from modsel.models.findings import Detail
from modsel.results.new_rows import NewRows
from tests.models.joint.examples import DATA, FAMILIES, R, model

each_family = pytest.mark.parametrize("name", FAMILIES)
SE = "se_ignoring_selection"


@pytest.mark.parametrize("case", R["joint"], ids=lambda case: glm(**case["spec"]).name)
def test_agrees_with_r(case):
    result = compare(glm(**case["spec"]), DATA, cv=DATA["fold"].to_numpy())
    assert list(result.table.iloc[0][["k", "loglik", "note"]]) == [case["k"], approx(case["loglik"], abs=2e-4), ""]
    if "held_out" in case:
        assert_allclose(result.predictions[:20].squeeze(axis=1), case["held_out"], rtol=5e-4, atol=1e-5)
    whole = compare(glm(**case["spec"]), DATA, cv=None)
    assert_allclose(whole.coefficients["estimate"], case["estimates"], atol=3e-4)
    assert_allclose(whole.coefficients[SE], case["se"], rtol=2e-3)
    if "means" in case:
        found = whole.predict(DATA[:5], "confidence")
        assert_allclose(found["prediction"], case["means"], rtol=3e-4)
        # glmmTMB adds the error of the effects' variance.
        assert_allclose(found["se"], case["se_of_means"], rtol=0.12 if "|" in case["spec"]["formula"] else 2e-3)
        assert (found["low"] < found["prediction"]).all(axis=None) and (found["prediction"] < found["high"]).all(
            axis=None
        )


def test_coefficients_are_named_by_their_part():
    def names(candidate):
        return list(compare(candidate, DATA, cv=None).coefficients.index)

    both = glm("count ~ x", "negbin", zero="~ .", dispersion="~ 1")
    assert names(both) == ["Intercept", "x", "log theta: Intercept", "zero: Intercept", "zero: x"]
    assert names(model("ordinal")) == ["x", "0|1", "1|2", "2|3"]
    assert names(model("multinomial")) == ["car: Intercept", "car: x", "train: Intercept", "train: x"]


@each_family
@pytest.mark.parametrize("terms", ["x + offset(o)", "x + (1 | g)"])
def test_frequencies_are_repeated_rows(name, terms):
    if name == "multinomial" and "|" in terms:
        with pytest.raises(ModselError, match="no random effects"):
            compare(model(name, terms), DATA)
        return
    weighted = compare(model(name, terms), DATA, cv=None, weights="times", weights_type="frequency")
    repeated = compare(model(name, terms), DATA.loc[DATA.index.repeat(DATA["times"])], cv=None)
    assert weighted.table["bic"].item() == approx(repeated.table["bic"].item())
    assert_allclose(weighted.coefficients, repeated.coefficients, rtol=1e-3, atol=1e-5)


def test_frequencies_agree_with_pscl_on_the_repeated_rows():
    table = compare(model("inflated"), DATA, cv=None, weights="times", weights_type="frequency").table
    assert table["loglik"].item() == approx(R["by_pscl"])


@pytest.mark.parametrize("name", ["dispersion", "tweedie", "beta"])
def test_the_scale_of_precisions_changes_nothing(name):
    one, other = (
        compare(model(name), DATA.assign(w=unit * DATA["w"]), cv=3, weights="w", metrics="log_loss") for unit in (1, 50)
    )
    assert_allclose(other.table[["loglik", "cv_log_loss"]], one.table[["loglik", "cv_log_loss"]], rtol=1e-6)


@pytest.mark.parametrize(
    "candidate", [model("gamma hurdle"), glm("I(count / w) ~ x", "poisson", zero="~ 1")], ids=["amounts", "rates"]
)
def test_an_exposure_cannot_say_how_likely_a_zero_is(candidate):
    with pytest.raises(ModselError, match=r"offset\(log\(exposure\)\)"):
        compare(candidate, DATA, weights="w")


def test_scores_for_each_trial_say_that_they_miss_the_spread():
    models = [model("betabinomial"), "cbind(hits, 9 - hits) ~ x"]
    assert "means alone" in compare(models, DATA, cv=2).notes[0] and "means alone" not in repr(
        compare(models, DATA, cv=None)
    )


def test_precisions_are_an_offset_in_the_dispersion():
    weighted = compare(glm("y ~ x", "gaussian", dispersion="~ 1"), DATA, cv=None, weights="w")
    offset = compare(glm("y ~ x", "gaussian", dispersion="~ offset(-log(w) / 2)"), DATA, cv=None)
    plain = compare("y ~ x", DATA, cv=None, weights="w")
    assert weighted.table["aic"].item() == approx(plain.table["aic"].item()) == offset.table["aic"].item()


@pytest.mark.parametrize(
    ("name", "unit", "shift"),
    [("dispersion", 1e-7, 0), ("dispersion", 1e3, 1e11), ("tweedie", 1e6, 0), ("gamma hurdle", 1e-5, 0)],
)
def test_units_change_nothing(name, unit, shift):
    column = FAMILIES[name][0]
    moved = DATA.assign(**{column: DATA[column] * unit + shift}, x=DATA["x"] * 1e4 + 1e8)
    one, other = (compare(model(name), frame, cv=3).table.iloc[0] for frame in (DATA, moved))
    assert other["loglik"] + np.count_nonzero(DATA[column]) * np.log(unit) == approx(one["loglik"], abs=1e-4)
    assert other["cv_rmse"] / unit == approx(one["cv_rmse"], rel=1e-5) and other["note"] == ""


def test_a_hurdle_is_two_models_with_their_own_errors():
    """Its parts share no parameter, so each is the single family's fit, under the sandwich and the jackknife too."""
    frame = DATA.assign(is_zero=DATA["count"] == 0)
    for options in ({"cv": None, "weights": "w"}, {"cv": KFold(3, groups="g")}):
        joint, single = (compare(one, frame, **options).coefficients for one in (model("count hurdle"), "is_zero ~ z"))
        assert_allclose(joint[["estimate", SE]][2:], single[["estimate", SE]], rtol=1e-5)


def test_two_classes_are_the_binomial():
    options = {"cv": DATA["fold"].to_numpy(), "weights": "w"}
    expected = compare("event ~ x + f", DATA, **options).table[["k", "aic", "cv_log_loss"]]
    for family in ("multinomial", "ordinal"):
        assert_allclose(
            compare("event ~ x + f", DATA, family=family, **options).table[list(expected)], expected, rtol=1e-6
        )


def test_the_jackknife_is_near_that_of_refits():
    found = compare(model("ordinal"), DATA, cv=KFold(3, groups="g")).coefficients
    refits = [compare(model("ordinal"), DATA[DATA["g"] != g], cv=None).coefficients["estimate"] for g in range(1, 21)]
    assert_allclose(found[SE], np.sqrt(19 / 20 * ((refits - found["estimate"].to_numpy()) ** 2).sum(axis=0)), rtol=0.02)
    alone = compare(model("beta", "x + I(g == 1)"), DATA, cv=KFold(3, groups="g")).coefficients[SE]
    assert list(alone.isna()) == [False, False, True]


@each_family
@pytest.mark.parametrize("terms", ["x + f", "x + f + (1 | g)"])
def test_the_true_model_has_normal_residuals_on_new_groups(name, terms):
    if name != "multinomial" or "|" not in terms:
        residuals = compare(model(name, terms), DATA, cv=KFold(3, groups="g")).quantile_residuals()
        assert residuals.notna().all() and stats.kstest(residuals, "norm").pvalue > 0.003


@pytest.mark.parametrize("name", ["inflated", "count hurdle", "gamma hurdle", "tweedie", "betabinomial", "beta"])
@np.errstate(all="ignore")
def test_a_new_groups_mean_is_that_of_its_distribution(name):
    fit = compare(model(name, "x + (1 | g)"), DATA, cv=None).chosen
    new = DATA[:2].assign(g=99)
    predicted = fit._predictor.fitted(Detail.DISTRIBUTION).predict(NewRows(fit._predictor, new)._with_precisions())
    top = predicted.quantile(1 - 1e-7)
    for row, step in enumerate(np.broadcast_to(predicted.step, 2)):
        grid = np.arange(0, top[row] + step, step) if step else top[row] * np.linspace(0, 1, 400) ** 3
        above = 1 - predicted.take(np.full(len(grid), row)).cdf(grid)
        area = step * above.sum() if step else integrate.trapezoid(above, grid)
        assert area == approx(fit.predict(new).iloc[row], rel=1e-3)


@each_family
def test_a_search_is_its_subsets_and_averages_them(name):
    search = compare(subsets(model(name, "x + o"), top=None), DATA, cv=None, rule="average")
    members = [search[one] for one in search.table.index]
    each = compare([model(name, terms) for terms in ("1", "x", "o", "x + o")], DATA, cv=None)
    assert_allclose(search.table["aicc"], each.table["aicc"])
    mean = sum(weight * fit.predict(DATA[:4]) for weight, fit in zip(search.table["weight"], members, strict=True))
    assert_allclose(search.predict(DATA[:4], "confidence")["prediction"], mean)
    estimates = (
        pd.concat([fit.coefficients["estimate"] for fit in members], axis=1).fillna(0)
        @ search.table["weight"].to_numpy()
    )
    assert_allclose(search.coefficients["estimate"], estimates[search.coefficients.index])


def test_models_with_different_parts_are_not_averaged_as_one():
    result = compare([model("inflated"), glm("count ~ x", "negbin", hurdle="~ z")], DATA, cv=None, rule="average")
    assert result.predict(DATA[:2], "prediction").notna().all(axis=None)
    with pytest.raises(ModselError, match="cannot be averaged"):
        _ = result.coefficients


@each_family
def test_nested_reports_and_pickles(name):
    study = nested({"one": model(name), "two": model(name, "x + f")}, holdout(DATA), outer=2, cv=2, rule="stack")
    test = study.final_test()
    assert study.table.notna().all(axis=None) and test.table.notna().all(axis=None)
    assert FAMILIES[name][1]["family"] in study.methods() and "tabular" in study["two"].to_latex()
    assert_allclose(pickle.loads(pickle.dumps(study.chosen)).predict(DATA), study.predict(DATA))


def test_a_further_formula_shares_the_rows_and_the_checks():
    gappy = DATA.assign(z=DATA["z"].mask(DATA["t"] < 7))
    assert compare([glm("count ~ x", "negbin"), model("inflated")], gappy, cv=None).n == len(DATA) - 7
    for zero, message in [
        ("~ count", "holds the response"),
        ("~ I(z - z.shift(1))", "other rows"),
        ("~ (1 | g)", "fixed terms"),
        ("~ zz", "no column"),
    ]:
        with pytest.raises(ModselError, match=message):
            compare(glm("count ~ x", "poisson", zero=zero), DATA)
    limit = 0.5
    own = compare(glm("count ~ x", "poisson", zero="~ I(z > limit)"), DATA, cv=None).predict(DATA)
    assert_allclose(own, compare(glm("count ~ x", "poisson", zero=f"~ I(z > {limit})"), DATA, cv=None).predict(DATA))


def test_a_further_formula_is_learned_within_each_fold():
    candidate, held = glm("count ~ x", "poisson", hurdle="~ ns(z, 3)"), (DATA["fold"] == 1).to_numpy()
    result = compare(candidate, DATA, cv=DATA["fold"].to_numpy())
    assert_allclose(result.predictions.squeeze()[held], compare(candidate, DATA[~held], cv=None).predict(DATA[held]))
    assert "ns(z, 3)" in result.methods().partition("learned again")[2]


def test_too_many_parameters_are_refused():
    frame = pd.DataFrame({"y": np.arange(6000) % 50, "g": np.arange(6000) // 100})
    with pytest.raises(ModselError, match="2,940 parameters"):
        compare("y ~ C(g)", frame, family="multinomial")


def test_a_binomial_and_a_betabinomial_average_their_coefficients():
    formula = f"{FAMILIES['betabinomial'][0]} ~ x + f"
    result = compare([glm(formula, one) for one in ("binomial", "betabinomial")], DATA, cv=None, rule="average")
    expected = sum(share * result[name].coefficients["estimate"] for name, share in result.table["share"].items())
    assert result.coefficients["estimate"].to_dict() == approx(expected.to_dict())


@pytest.mark.parametrize("cv", [4, KFold(4, groups="g")], ids=["rows", "groups"])
def test_the_errors_of_log_loss_with_zeros_do_not_depend_on_units(cv):
    models = [glm("amount ~ x", "tweedie"), *(glm(f"amount ~ {one}", "gamma", "log", hurdle="~ 1") for one in "x1")]
    small, large = (
        compare(models, DATA.assign(amount=DATA["amount"] * unit), cv=cv, by="log_loss").table for unit in (1, 1e4)
    )
    assert small["diff_se"].tolist() == approx(large["diff_se"].tolist(), rel=1e-4)
