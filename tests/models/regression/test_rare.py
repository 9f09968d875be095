"""Folds that lack a level, or separate one, stay on the fast path."""

import numpy as np
import pytest
from pytest import approx

from modsel import KFold, LeaveOneOut, WalkForward, compare, glm
from tests.models.refitting import check_against_refits
from tests.results.keeping.cases import rows

DATA = rows(400).assign(rare=np.random.default_rng(1).zipf(1.7, 400).clip(max=25))
DATA = DATA.assign(first=DATA["site"].mask(DATA.index == 0, -1))  # whose reference level has one row


@pytest.mark.parametrize(
    "candidate",
    [
        "y ~ x + C(rare) + g",
        "y ~ 0 + C(rare) + x",
        "y ~ x + C(first)",
        "event ~ x + C(rare) + h",
        "cbind(hits, misses) ~ x + C(rare)",
        glm("event ~ x + C(rare)", "binomial", "probit"),
        glm("count ~ x + C(rare) + offset(log(exposure))", "poisson"),
        glm("amount ~ x + C(rare)", "gamma", "log"),
    ],
    ids=lambda candidate: getattr(candidate, "name", candidate),
)
@pytest.mark.parametrize("weights", [{}, {"weights": "w", "weights_type": "sampling"}], ids=["plain", "weighted"])
def test_rare_levels_equal_refits(candidate, weights):
    result = check_against_refits(candidate, DATA, cv=KFold(5, 2), tolerance=1e-6, **weights)
    assert "unseen in training" in result.table["note"].item()


@pytest.mark.parametrize("cv", [KFold(4, groups="site"), LeaveOneOut("site"), WalkForward("site", 3)])
@pytest.mark.parametrize(
    "candidates", ["y ~ x + C(site)", "event ~ x + C(site)", ["log(amount) ~ C(site)", "amount ~ x"]]
)
def test_a_factor_that_the_folds_follow(candidates, cv):
    check_against_refits(candidates, DATA, cv=cv, fast=not isinstance(cv, WalkForward), tolerance=1e-6)


@pytest.mark.parametrize("formula", ["event ~ C(rare) + C(first):x", "y ~ C(rare) + C(firm % 80)", "y ~ C(rare, Sum)"])
def test_other_troubles_are_refitted(formula):
    check_against_refits(formula, DATA, cv=3, fast=False, tolerance=1e-5)


def test_a_separated_level_stops_at_a_set_distance_from_its_limit():
    data = DATA.assign(event=DATA["event"].mask(DATA["g"] == "a", "no"))
    assert compare("event ~ x + g", data, cv=None).predict(data[data["g"] == "a"]).max() == approx(1e-12, rel=1e-6)
