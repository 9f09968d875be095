"""Folds that learn columns of their own, solved together, equal their refits."""

import numpy as np
import pytest

import modsel
from tests.models.examples import CURVED, simulated
from tests.models.refitting import check_against_refits

DATA = simulated(150).assign(patchy=lambda d: d.z.where(d.t % 7 > 0), skewed=lambda d: np.exp(2 * d.u))
TERMS = [
    "ns(x, 1)",
    "g + ns(x, 4) + z",
    "bs(x, 3)",
    "bs(x, 6) + offset(o)",
    "0 + ns(x, 3)",
    "0 + bs(x, 5, intercept=True)",
    "ns(x, 3, Boundary.knots=c(-0.5, 0.5))",
    "ns(x, knots=c(-0.3, 0.2))",
    "bs(x, 4, degree=2)",
    "ns(x, 2) * h",
    "ns(x, 2):z",
    "ns(x, 2) + bs(w, 4)",
    "rcs(x, 4)",
    "cr(x, 4) - 1",
    "impute(patchy) + winsorize(u)",
    "ns(impute(patchy), 2)",
    "cut(x, 3) * z",
    "I(x > median(x))",
]
SCHEMES = [modsel.KFold(3, repeats=2), modsel.LeaveOneOut(groups="fold"), modsel.WalkForward("t", 3, min_train=90)]


@pytest.mark.parametrize("cv", SCHEMES)
@pytest.mark.parametrize("terms", TERMS)
def test_least_squares(terms, cv):
    check_against_refits(f"y ~ {terms}", DATA, cv=cv, weights="w", metrics=["log_loss"])


@pytest.mark.parametrize("terms", TERMS[1::3])
@pytest.mark.parametrize(
    ("response", "family", "link"),
    [("event", "binomial", "logit"), ("cbind(hits, trials - hits)", "binomial", "probit"), ("size", "gamma", "log")],
)
def test_other_families(response, family, link, terms):
    check_against_refits(modsel.glm(f"{response} ~ {terms}", family, link), DATA, cv=3, metrics=["log_loss"])


@pytest.mark.parametrize("weights_type", ["frequency", "sampling"])
def test_copies_and_transformed_responses(weights_type):
    candidates = ["size ~ ns(x, 3)", "log(size) ~ ns(x, 3)", "sqrt(size) ~ s(x, k=5)"]
    options = {"weights": "times", "weights_type": weights_type, "metrics": ["log_loss"]}
    check_against_refits(candidates, DATA, cv=3, tolerance=1e-6, **options)


@pytest.mark.parametrize("terms", ["ns(skewed, 6)", "bs(skewed, 7)", "ns(t, 4)", "bs(times, 5)", "x + ns(x, 3)"])
@pytest.mark.parametrize("cv", [5, modsel.WalkForward("t", 6)])
def test_awkward_columns_are_declined_or_right(terms, cv):
    check_against_refits(f"y ~ {terms}", DATA, cv=cv, fast=False, tolerance=1e-6)


def test_a_fold_that_lacks_a_level_is_refitted():
    data = DATA.assign(g=np.where(DATA.t == 3, "rare", DATA.g))
    check_against_refits(["y ~ g + ns(x, 3)", "y ~ s(x, by=g, k=4)"], data, cv=3, fast=False, tolerance=1e-6)


@pytest.mark.parametrize(
    ("formula", "family"),
    [
        ("y ~ s(x) + s(z) + ns(u, 2)", "gaussian"),
        ("y ~ f + s(x, by=f, k=5) + s(month, bs='cc', k=5)", "gaussian"),
        ("y ~ te(x, z, k=4) + s(center(u), k=4)", "gaussian"),
        ("event ~ s(x) + s(z, k=5)", "binomial"),
        ("count ~ s(x) + offset(o)", "poisson"),
        ("count ~ s(x)", "quasipoisson"),
        ("size ~ s(x, k=6)", "gamma"),
    ],
)
def test_smooths(formula, family):
    metrics = [] if family.startswith("quasi") else ["log_loss"]
    check_against_refits(formula, CURVED, cv=4, family=family, metrics=metrics, tolerance=1e-4)
