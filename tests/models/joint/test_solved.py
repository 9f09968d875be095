"""Maxima that are limits, and likelihoods with several."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from pytest import approx
from scipy import optimize, stats
from scipy.special import expit

from modsel import compare, glm
from tests.models.joint.examples import DATA, model

RNG = np.random.default_rng(0)
EVEN = DATA.assign(
    count=RNG.binomial(8, expit(DATA["x"] / 3 - 1)), hits=RNG.permutation(np.resize([4, 5, 4, 3], len(DATA)))
)


@pytest.mark.parametrize(
    ("candidate", "limit", "more", "notes"),
    [
        (glm("count ~ x", "poisson", zero="~ 1"), glm("count ~ x", "poisson"), 1, "the inflation vanishes"),
        (
            glm("count ~ x", "negbin", zero="~ 1"),
            glm("count ~ x", "poisson"),
            2,
            "reduces to Poisson .*; the inflation vanishes",
        ),
        (glm("count ~ x", "negbin", hurdle="~ z"), glm("count ~ x", "poisson", hurdle="~ z"), 1, "reduces to Poisson"),
        (
            glm("count ~ x + (1 | g)", "poisson", zero="~ 1"),
            glm("count ~ x + (1 | g)", "poisson"),
            1,
            "the inflation vanishes",
        ),
        (model("betabinomial"), "cbind(hits, 9 - hits) ~ x", 1, "reduces to binomial"),
    ],
    ids=lambda one: getattr(one, "name", ""),
)
def test_a_limit_is_the_simpler_model(candidate, limit, more, notes):
    ours, simpler = (compare(one, EVEN, cv=None) for one in (candidate, limit))
    assert ours.table["k"].item() == simpler.table["k"].item() + more
    assert ours.table["loglik"].item() == approx(simpler.table["loglik"].item(), abs=1e-5)
    assert ours.table["note"].str.contains(notes).item() and "separation" not in ours.table["note"].item()
    assert_allclose(ours.coefficients.iloc[:2, :2], simpler.coefficients.iloc[:2, :2], rtol=2e-3)
    assert_allclose(ours.predict(EVEN[:5], "confidence"), simpler.predict(EVEN[:5], "confidence"), rtol=2e-3)
    assert_allclose(ours.predict(EVEN[:5], "prediction"), simpler.predict(EVEN[:5], "prediction"), rtol=1e-4)
    assert ours.chosen.parameters.get("theta", np.inf) == ours.chosen.parameters.get("phi", np.inf) == np.inf


def test_a_power_at_two_is_the_gamma():
    frame = DATA.assign(size=np.exp(DATA["x"] / 3 + DATA["z"]))
    ours, gamma = (
        compare(one, frame, cv=None)
        for one in (glm("size ~ x", "tweedie"), glm("size ~ x", "gamma", "log", dispersion="~ 1"))
    )
    assert ours.table["loglik"].item() == approx(gamma.table["loglik"].item(), abs=1e-4)
    assert "reduces to gamma" in ours.table["note"].item() and ours.chosen.parameters["power"] == approx(2)
    assert_allclose(ours.predict(frame[:5], "prediction"), gamma.predict(frame[:5], "prediction"), rtol=1e-4)


def test_a_given_power_is_not_counted():
    free = compare(model("tweedie"), DATA, cv=None)
    fixed = compare(glm("cost ~ x", "tweedie", power=free.chosen.parameters["power"]), DATA, cv=None)
    assert fixed.table["aic"].item() == approx(free.table["aic"].item() - 2)
    assert_allclose(fixed.chosen.parameters, free.chosen.parameters, rtol=1e-6)


def test_without_zeros_a_hurdle_is_the_truncated_family():
    positive = DATA[DATA["count"] > 0]
    found = compare(glm("count ~ 1", "poisson", hurdle="~ 1"), positive, cv=None)
    mean = np.exp(found.coefficients["estimate"].iloc[0])
    assert (
        mean / -np.expm1(-mean) == approx(positive["count"].mean())
        and found.table["note"].item() == "zeros are ruled out"
    )


@pytest.mark.parametrize("option", ["zero", "hurdle"])
def test_a_level_of_nothing_but_zeros(option):
    frame = DATA.assign(count=DATA["count"] * (DATA["f"] != "c"))
    candidate = glm("count ~ x + f", "poisson", **{option: "~ f"})
    found, without = compare(candidate, frame, cv=3), compare(candidate, frame[frame["f"] != "c"], cv=None)
    assert found.table["loglik"].item() == approx(without.table["loglik"].item(), abs=1e-5)
    assert found.predict(frame)[frame["f"] == "c"].max() < 1e-6 and found.table["note"].item()
    assert found.predict({"x": 1, "f": "new"}, unseen="average").item() > 1


def test_a_separated_class_leaves_the_others_as_they_are():
    frame = DATA.assign(choice=DATA["choice"].mask(DATA["z"] > 1, "walk"))
    found, without = compare("choice ~ x + z", frame, cv=3), compare("choice ~ x + z", frame[frame["z"] <= 1], cv=None)
    assert found.table["loglik"].item() == approx(without.table["loglik"].item(), abs=1e-5)
    assert found.table["note"].item() == "quasi-separation"
    assert_allclose(found.coefficients.iloc[:6, :2], without.coefficients.iloc[:, :2], rtol=1e-4)
    limits = found.predict({"x": 0, "z": -2}, "confidence")
    assert limits["high", "walk"].item() > 0.99 and limits["high", "bus"].item() < 0.9


@pytest.mark.parametrize("family", ["multinomial", "ordinal"])
def test_complete_separation_has_no_criteria(family):
    frame = DATA.assign(band=np.digitize(DATA["z"], [-0.5, 0.5]))
    row = compare("band ~ z", frame, family=family, cv=3).table.iloc[0]
    assert np.isnan(row["aic"]) and row["note"].startswith("complete separation") and row["cv_accuracy"] > 0.97


def test_a_wild_predictor_is_not_separation():
    frame = DATA.assign(x=DATA["x"].mask(DATA["t"] == DATA["rank"].idxmax(), 9999))
    assert compare(model("ordinal"), frame, cv=None).table["note"].item() == ""


@pytest.mark.parametrize("seed", range(4))
def test_no_other_start_finds_a_higher_inflated_maximum(seed):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=150)
    y = rng.poisson(np.exp(0.3 + x) * rng.gamma(1, 1, 150)) * (rng.random(150) > expit(x - 1))

    def misfit(p):
        own, zero = stats.nbinom.pmf(y, np.exp(p[2]), 1 / (1 + np.exp(p[0] + p[1] * x - p[2]))), expit(p[3] + p[4] * x)
        return -np.log(zero * (y == 0) + (1 - zero) * own + 1e-300).sum()

    best = min(optimize.minimize(misfit, rng.normal(size=5), bounds=[(-6, 6)] * 5).fun for _ in range(4))
    found = compare(glm("y ~ x", "negbin", zero="~ x"), pd.DataFrame({"x": x, "y": y}), cv=None)
    assert found.table["loglik"].item() > -best - 1e-5


def test_a_singular_laplace_approximation_is_steadied():
    """A group of nothing but zeros has two modes: its rows are all inflated, or its effect is far down."""
    rng = np.random.default_rng(11)
    g = np.arange(12).repeat(7)
    y = rng.poisson(np.exp(2.5 + rng.normal(0, 0.9, 12)[g]) * rng.gamma(4, 0.25, 84)) * (rng.random(84) > 0.72)
    found = compare(glm("y ~ (1 | g)", "negbin", zero="~ 1"), pd.DataFrame({"y": y, "g": g}), cv=None)
    assert "was singular" in found.table["note"].item()
    (level, logit), (sd, theta) = found.coefficients["estimate"], found.chosen.parameters
    z, weights = np.polynomial.hermite_e.hermegauss(200)
    chances = expit(logit) * (y == 0)[:, None] + expit(-logit) * stats.nbinom.pmf(
        y[:, None], theta, expit(np.log(theta) - level - sd * z)
    )
    exact = np.log(chances.reshape(12, 7, -1).prod(axis=1) @ weights / weights.sum()).sum()
    assert found.table["loglik"].item() == approx(exact, abs=1)


@pytest.mark.parametrize("order", ["abc", "cab", "bca"])
def test_above_zero_a_level_of_zeros_is_the_average_in_any_order(order):
    frame = DATA.assign(amount=DATA["amount"] * DATA["f"].map({"a": 10, "b": 1000, "c": 0}))
    frame["f"] = pd.Categorical(frame["f"], list(order))
    result = compare(glm("amount ~ f", "gamma", "log", hurdle="~ 1"), frame, cv=3)
    a, b, c = result.predict({"f": list("abc")})
    assert np.log(c) == approx(np.average(np.log([a, b]), weights=DATA["f"].value_counts()[["a", "b"]]))
    assert result.table["note"].item() == "f has only zeros at 'c', which above zero is taken as the average"


@pytest.mark.parametrize(("response", "family"), [("cost", "tweedie"), ("count", "negbin")])
@pytest.mark.parametrize("effects", ["", " + (1 | g)"])
def test_a_level_of_zeros_in_both_the_mean_and_the_spread(response, family, effects):
    frame, candidate = (
        DATA.assign(**{response: DATA[response] * (DATA["f"] != "c")}),
        glm(f"{response} ~ x + f{effects}", family, dispersion="~ f"),
    )
    found, without = compare(candidate, frame, cv=2), compare(candidate, frame[frame["f"] != "c"], cv=None)
    assert found.table["loglik"].item() == approx(without.table["loglik"].item(), abs=1e-4)
    assert found.predict(frame)[frame["f"] == "c"].max() < 1e-6 and "separation" in found.table["note"].item()


@pytest.mark.parametrize("effects", ["", " + (1 | g)"])
def test_a_hurdle_at_a_theta_of_zero_is_the_logarithmic_series(effects):
    rng = np.random.default_rng(1)
    frame = pd.DataFrame({"g": np.arange(300) % 20, "y": rng.logseries(0.9, 300) * (rng.random(300) < 0.3)})
    found = compare(glm(f"y ~ 1{effects}", "negbin", hurdle="~ 1"), frame, cv=None)
    assert "theta is zero" in found.table["note"].item() and found.coefficients.iloc[0, 1] > 30
    assert found.predict(frame).mean() == approx(frame["y"].mean(), rel=1e-4)


def test_many_classes_near_separation_converge():
    from sklearn.datasets import load_iris

    iris = load_iris(as_frame=True).frame.set_axis([*"abcd", "y"], axis=1)
    whole, overlapping = compare("C(y) ~ .", iris, cv=10), compare("I(y == 2) ~ .", iris[50:], cv=None)
    assert (
        whole.table["loglik"].item() == approx(overlapping.table["loglik"].item())
        and "converge" not in whole.table["note"].item()
    )
