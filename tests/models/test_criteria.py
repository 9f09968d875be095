"""Quasi-likelihood."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from pytest import approx
from sklearn.linear_model import PoissonRegressor

from modsel import ModselError, compare, estimator, glm, nested, subsets
from tests.models.joint.examples import DATA, R

FULL = "count ~ x + z + f"


@pytest.mark.parametrize(
    ("family", "criterion"), [("poisson", "qaicc"), ("quasipoisson", "aicc"), ("quasipoisson", "qaicc")]
)
def test_a_search_agrees_with_mumin(family, criterion):
    result = compare(subsets(FULL, criterion), DATA, family=family)
    assert_allclose(result.table["qaicc"], R["qaicc"])
    assert dict(result.importance) == approx(R["importance"])
    assert all(
        f"ĉ = {R['chat']:.4g}" in text
        for text in (result.to_markdown(), result.methods(), result.to_markdown(table="importance"))
    )
    assert_allclose(result.table["qaic"], -2 * result.table["loglik"] / R["chat"] + 2 * result.table["k"])
    assert result.table["aic"].isna().all() == (family == "quasipoisson")


@pytest.mark.parametrize("case", R["quasi"], ids=lambda case: case["spec"]["formula"])
def test_a_quasi_family_agrees_with_r(case):
    result = compare(glm(**case["spec"]), DATA, cv=DATA["fold"].to_numpy())
    assert_allclose(result.coefficients.iloc[:, [0, 1, 4]].T, [case["estimates"], case["se"], case["p"]], rtol=1e-5)
    assert_allclose(result.model().bse, case["se"], rtol=1e-6)
    assert result.chosen.parameters["dispersion"] == approx(case["dispersion"]) and np.isfinite(
        result.table["qaicc"].item()
    )
    assert_allclose(result.predictions.squeeze()[:20], case["held_out"], rtol=1e-6)
    with pytest.raises(ModselError, match="only a mean"):
        result.predict(DATA, "prediction")


def test_the_largest_candidate_gives_the_overdispersion_wherever_it_stands():
    table = compare(["count ~ x", FULL, "count ~ 1"], DATA, family="poisson", by="qaicc", cv=2).table
    assert all(np.isclose(R["qaicc"], value).any() for value in table["qaicc"])


def test_underdispersion_counts_as_one():
    result = compare(
        ["hits ~ x", "hits ~ 1"], DATA.assign(hits=DATA["hits"] + 20), family="poisson", by="qaic", cv=None
    )
    assert_allclose(result.table["qaic"], result.table["aic"] + 2)


def test_sampling_weights_bring_their_own_overdispersion():
    quasi, plain = (
        compare(["count ~ x", FULL], DATA, family=one, weights="w", by="aic", cv=None).table
        for one in ("quasipoisson", "poisson")
    )
    assert_allclose(quasi["qaic"], plain["aic"] + 2)


def test_a_mixed_poisson_takes_its_overdispersion_at_the_modes():
    plain = compare("count ~ x + (1 | g)", DATA, family="poisson", cv=None, by="qaic")
    means = plain.predict(DATA)
    ratio = ((DATA["count"] - means) ** 2 / means).sum() / (len(DATA) - 3)
    assert plain.table["qaic"].item() == approx(-2 * plain.table["loglik"].item() / ratio + 8)


def test_beside_others_it_is_ranked_by_its_means():
    models = [glm("count ~ x", "quasipoisson"), glm("count ~ x", "negbin"), estimator(PoissonRegressor(), "count ~ x")]
    result = compare(models, DATA, cv=3)
    assert "lowest CV deviance" in repr(result) and result.table[["aic", "weight"]].isna().all(axis=None)
    assert (
        compare(["amount ~ x", estimator(PoissonRegressor(), "amount ~ x")], DATA, family="quasipoisson", cv=2)
        .table["cv_rmse"]
        .notna()
        .all()
    )


def test_each_outer_fold_measures_its_own_overdispersion():
    folds = DATA["fold"].to_numpy()
    study = nested(subsets(FULL + " + o + w:z"), DATA, family="quasipoisson", outer=folds)
    assert list(study.by_fold["chosen"]) == [
        compare(subsets(FULL + " + o + w:z"), DATA[folds != fold], family="quasipoisson").best for fold in (1, 2, 3)
    ]


@pytest.mark.parametrize(
    ("candidates", "options", "message"),
    [
        (FULL, {"family": "negbin", "by": "qaic"}, "Poisson and binomial"),
        (subsets("y ~ x", "qaicc"), {}, "Poisson and binomial"),
        (FULL, {"family": "quasipoisson", "by": "bic"}, "no BIC"),
        ([glm(FULL, "quasipoisson"), glm(FULL, "negbin")], {"cv": None}, "quasi-likelihood"),
    ],
)
def test_refusals(candidates, options, message):
    with pytest.raises(ModselError, match=message):
        compare(candidates, DATA, **options)


def test_amounts_and_shares_have_no_least_overdispersion():
    one, other = (
        compare(subsets("amount ~ x + z + f"), DATA.assign(amount=unit * DATA["amount"]), family="quasipoisson")
        for unit in (1, 1e-3)
    )
    assert_allclose(one.table["delta_qaicc"], other.table["delta_qaicc"], atol=1e-6)
    assert compare(subsets("I(share / 50) ~ x"), DATA, family="quasibinomial").importance["x"] > 0.999
