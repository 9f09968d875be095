"""The fast path is taken, and gives what refitting gives."""

import numpy as np
import pytest

from modsel import CombinatorialPurged, KFold, LeaveOneOut, SpatialBlocks, WalkForward, glm
from tests.models.examples import simulated
from tests.models.refitting import check_against_refits

SCHEMES = {
    "repeated": KFold(4, repeats=2),
    "one out": LeaveOneOut(),
    "one out, twice": KFold(36, repeats=2, strata=None),
    "groups": KFold(3, groups="trials"),
    "forward": WalkForward("t", splits=2, gap=1, min_train=24),
    "purged": CombinatorialPurged("t", blocks=5, test_blocks=2, embargo=0.03),
    "spatial": SpatialBlocks("z", "u", size=0.5, k=4, buffer=0.1),
}
LINEAR = [
    "y ~ 1",
    "y ~ x + z",
    "y ~ 0 + x + offset(z)",
    "y ~ g + poly(x, 3)",
    "y ~ center(x) * z",
    "y ~ x + z + I(x + z)",
    "y ~ I(x + 1e9) + I(z * 1e-12) + I(u * 1e100)",
]
GENERALISED = [
    ("size", "gaussian", ("log", "inverse")),
    ("size", "gamma", ("inverse", "log", "identity")),
    ("size", "inverse_gaussian", ("1/mu^2", "inverse", "log", "identity")),
    ("event", "binomial", ("logit", "probit", "cloglog")),
    ("cbind(hits, trials - hits)", "binomial", ("logit", "probit", "cloglog")),
    ("count", "poisson", ("log", "identity", "sqrt")),
    ("count", "negbin", ("log", "identity", "sqrt")),
]


@pytest.mark.parametrize("weights", [None, "w"])
@pytest.mark.parametrize("scheme", SCHEMES)
def test_least_squares(scheme, weights):
    check_against_refits(LINEAR, simulated(36), cv=SCHEMES[scheme], weights=weights)


@pytest.mark.parametrize("scheme", ["repeated", "one out", "purged"])
def test_transformed_responses(scheme):
    candidates = ["size ~ x", "log(size) ~ x + z", "sqrt(size) ~ x + offset(o)", "log1p(size) ~ x"]
    check_against_refits(candidates, simulated(36), cv=SCHEMES[scheme], weights="w")


@pytest.mark.parametrize("scheme", ["repeated", "one out", "purged"])
@pytest.mark.parametrize(("response", "family", "links"), GENERALISED)
def test_generalised(response, family, links, scheme):
    one_out = scheme == "one out"
    candidates = [glm(f"{response} ~ x + h + offset(o)", family, link) for link in links[: 1 if one_out else None]]
    frame, options = (
        simulated(40 if one_out else 120),
        {"cv": SCHEMES[scheme], "weights": "times", "weights_type": "precision"},
    )
    for candidate in candidates:  # where there may be two maxima, a fold that moves far is refitted
        check_against_refits(candidate, frame, fast=candidate.family.is_concave, **options)


@pytest.mark.parametrize("unit", [1e-6, 1e9])
@pytest.mark.parametrize(("response", "family", "links"), GENERALISED[:3])
def test_generalised_in_any_units(response, family, links, unit):
    data = simulated().assign(size=lambda d: d["size"] * unit)
    check_against_refits([glm(f"{response} ~ x", family, link) for link in links], data, cv=3)


@pytest.mark.parametrize("seed", range(12))
def test_random_designs(seed):
    rng = np.random.default_rng(seed)
    data = simulated(int(rng.integers(15, 80)), seed)
    data[["x", "z", "u"]] *= 10.0 ** rng.integers(-8, 9, 3)
    terms = ["x", "z", "u", "g", "h", "x:g", "g:h", "x:z", "I(x^2)", "poly(u, 2)", "center(z)", "ns(u, 3)"]
    candidates = {
        str(number): f"y ~ {rng.integers(2)} + " + " + ".join(rng.choice(terms, rng.integers(1, 5), replace=False))
        for number in range(4)
    }
    options = {"cv": KFold(int(rng.integers(2, 7))), "weights": "w" if seed % 2 else None, "seed": seed}
    check_against_refits(candidates, data, fast=False, **options)


@pytest.mark.parametrize("scheme", ["repeated", "one out", "purged"])
@pytest.mark.parametrize(
    ("column", "value"), [("g", "rare"), ("x", 1e8), ("y", 1e12), ("w", 1e10), ("flat", 1.0)], ids=str
)
def test_one_row_that_dominates(column, value, scheme):
    data = simulated(30).assign(flat=0.0)
    data.loc[7, column] = value
    check_against_refits("y ~ x + g + flat", data, fast=False, cv=SCHEMES[scheme], weights="w")


@pytest.mark.parametrize("formula", ["y ~ ns(x, 3)", "y ~ 0 + poly(x, 2)", "y ~ center(x):z", "y ~ I(x > median(x))"])
def test_terms_whose_span_is_learned(formula):
    check_against_refits([formula, "y ~ x"], simulated(), fast=False, cv=4)


def test_a_fold_that_separates():
    data = simulated(40).assign(event=lambda d: (d["x"] > 0) * 1)
    data.loc[data["x"].idxmax(), "event"] = 0
    result = check_against_refits("event ~ x", data, fast=False, cv="fold")
    assert result.table["note"].item() == "complete separation in 1 of 4 folds"


def test_a_negative_binomial_at_the_edge_of_poisson():
    data = simulated(80).assign(count=np.random.default_rng(7).poisson(5, 80))
    check_against_refits(glm("count ~ x", "negbin"), data, cv=KFold(4, repeats=3))


def test_more_columns_than_one_pool_shares():
    rng = np.random.default_rng(0)
    data = simulated(50).assign(**{f"v{number}": rng.normal(size=50) for number in range(90)})
    candidates = [f"y ~ x + v{number} + v{number + 1} + v{number + 2}" for number in range(0, 90, 3)]
    check_against_refits(candidates, data, cv=2)


def test_more_rows_than_one_block_holds():
    candidates = ["size ~ x + g", "size ~ x + I(x + 1e-5 * z)", "log(size) ~ x", glm("size ~ x + g", "gamma", "log")]
    check_against_refits(candidates, simulated(30_000), cv=2, weights="w")
