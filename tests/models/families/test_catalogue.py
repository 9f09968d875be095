"""Names, options and refusals of the families; the binomial's further links."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from pytest import approx
from scipy import optimize

from modsel import ModselError, compare, glm
from tests.models.joint.examples import DATA, R
from tests.models.refitting import check_against_refits


@pytest.mark.parametrize(
    ("typed", "name"),
    [
        ("nbinom2", "negbin"),
        ("negative.binomial", "negbin"),
        ("Gamma", "gamma"),
        ("inverse.gaussian", "inverse_gaussian"),
        ("beta_family()", "beta"),
        ("Beta-Binomial", "betabinomial"),
        ("multinom", "multinomial"),
        ("quasi-Poisson", "quasipoisson"),
    ],
)
def test_other_names(typed, name):
    assert glm("y ~ x", typed).name == f"y ~ x [{name}]"


@pytest.mark.parametrize(
    ("family", "options", "message"),
    [
        ("nbinom1", {}, "'negbin' or 'quasipoisson'"),
        ("zinb", {}, "zero='~ 1'"),
        ("truncated_poisson", {}, "hurdle='~ 1'"),
        ("ziGamma", {}, "hurdle='~ 1'"),
        ("probit", {}, "is a link"),
        ("Gamma(link='log')", {}, "name alone"),
        ("tweedy", {}, "Did you mean 'tweedie'"),
        ("gamma", {"zero": "~ 1"}, "Use hurdle="),
        ("binomial", {"dispersion": "~ x"}, "'betabinomial'"),
        ("poisson", {"dispersion": "~ x"}, "'negbin'"),
        ("poisson", {"zero": "~ 1", "hurdle": "~ 1"}, "Give one"),
        ("poisson", {"zero": True}, "one-sided"),
        ("poisson", {"zero": "y ~ x"}, "one-sided"),
        ("gamma", {"power": 1.5}, "'tweedie'"),
        ("tweedie", {"power": 2}, "for 2 gamma"),
        ("gaussian", {"dispersion": "~ x", "reml": True}, "REML"),
    ],
)
def test_refused_calls(family, options, message):
    with pytest.raises(ModselError, match=message):
        glm("y ~ x", family, **options)


@pytest.mark.parametrize(
    ("column", "family", "count", "instead"),
    [
        ("cover", "beta", (DATA["cover"] == 0).sum(), "'beta', hurdle="),
        ("cost", "gamma", (DATA["cost"] == 0).sum(), "tweedie"),
        ("size", "poisson", len(DATA), "gamma"),
        ("y", "tweedie", (DATA["y"] < 0).sum(), "gaussian"),
        ("count", "binomial", (DATA["count"] > 1).sum(), "poisson or negbin"),
        ("I(hits / 9)", "beta", DATA["hits"].isin([0, 9]).sum(), "quasibinomial"),
    ],
)
def test_a_response_outside_the_range_is_told_what_would_serve(column, family, count, instead):
    with pytest.raises(ModselError) as refusal:
        compare(f"{column} ~ x", DATA, family=family)
    assert all(part in str(refusal.value) for part in (f"response {column} is", f"in {count} rows", instead))


def test_a_betabinomial_needs_trials():
    for response in ("event", "share"):
        with pytest.raises(ModselError, match="among several trials"):
            compare(f"{response} ~ x", DATA, family="betabinomial")
    by_weights = compare("I(hits / 9) ~ x", DATA.assign(n=9), family="betabinomial", weights="n", cv=None)
    assert by_weights.table["aic"].item() == approx(
        compare("cbind(hits, 9 - hits) ~ x", DATA, family="betabinomial", cv=None).table["aic"].item()
    )


def test_a_mass_at_zero_is_ranked_only_against_another():
    both = [glm("cost ~ x", "tweedie"), glm("cost ~ x", "gamma", "log", hurdle="~ x")]
    one, other = (compare(both, DATA.assign(cost=unit * DATA["cost"]), cv=None).table["delta_aic"] for unit in (1, 100))
    assert_allclose(one, other, atol=1e-5)
    with pytest.raises(ModselError, match="give zero a probability"):
        compare([*both, "cost ~ x"], DATA, cv=None)


@pytest.mark.parametrize("case", R["links"], ids=lambda case: case["spec"]["link"])
def test_the_binomials_links_agree_with_r(case):
    result = compare(glm(**case["spec"]), DATA, cv=DATA["fold"].to_numpy())
    assert result.table["loglik"].item() == approx(case["loglik"])
    assert_allclose(result.predictions.squeeze()[:20], case["held_out"], rtol=1e-5)
    assert_allclose(result.coefficients.iloc[:, :2].T, [case["estimates"], case["se"]], rtol=1e-5)
    assert_allclose(result.model().predict(DATA), result.predict(DATA))
    check_against_refits(glm(**case["spec"]), DATA, cv=5, fast=False)


def test_a_risk_stops_at_one():
    frame = DATA.assign(event=1 * (DATA["y"] + DATA["x"] > 0.5))
    result, x, y = (
        compare(glm("event ~ x", "binomial", "log"), frame, cv=3),
        frame["x"].to_numpy(),
        frame["event"].to_numpy(),
    )

    def misfit(slope):  # on the edge, the largest x has a risk of 1
        eta = slope * (x - x.max())
        return -eta[y == 1].sum() - np.log(-np.expm1(eta[y == 0])).sum()

    assert result.table["loglik"].item() == approx(-optimize.minimize_scalar(misfit, bounds=(0.01, 3)).fun, abs=1e-6)
    assert "means are one" in result.table["note"].item() and result.predictions.max().item() <= 1
    assert result.predict({"x": 9}, "confidence")[["prediction", "high"]].to_numpy().tolist() == [[1, 1]]
