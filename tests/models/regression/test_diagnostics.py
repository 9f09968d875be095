import numpy as np
import pandas as pd
import pytest
from pytest import approx
from scipy import optimize, stats

from modsel import compare, glm
from tests.models.examples import design, simulated
from tests.models.refitting import check_against_refits

DATA = simulated(90)
LINKS = ["logit", "probit", "cloglog"]


def row(formula, family, data, link=None):
    """Beside a candidate that can always be ranked."""
    candidates = {
        "own": glm(formula, family, link),
        "mean": glm(f"{formula.split('~')[0]} ~ 1", family, "log" if family == "inverse_gaussian" else None),
    }
    return compare(candidates, data, cv=None).table.loc["own"]


def separable_rows(x, y):
    """How many rows a direction can put strictly on their own side, with none on the wrong one."""
    n, p = x.shape
    constraints = np.hstack([-x * (2 * y - 1)[:, None], np.eye(n)])
    bounds = [(None, None)] * p + [(0, 1)] * n
    return round(-optimize.linprog([0] * p + [-1] * n, constraints, np.zeros(n), bounds=bounds).fun)


@pytest.mark.parametrize("link", LINKS)
def test_separation_agrees_with_a_linear_programme(link):
    found, expected = [], []
    for seed in range(40):
        data = simulated(20, seed).assign(x=lambda d: np.exp(2 * d["z"]), rare=lambda d: (d["t"] < 3) * 1.0)
        data["event"] = (data["x"] + data["rare"] + 0.5 * data["y"] > 2) * 1
        count = separable_rows(design(data, "x", "rare", "u"), data["event"].to_numpy())
        expected.append({0: "", len(data): "complete separation"}.get(count, "quasi-separation"))
        found.append(row("event ~ x + rare + u", "binomial", data, link)["note"].split(";")[0])
    assert len(set(expected)) == 3
    assert found == expected


@pytest.mark.parametrize("link", LINKS)
def test_complete_separation_has_no_criteria_and_is_noted_once(link):
    data = DATA.assign(event=(DATA["x"] > 0) * 1)
    own = compare(glm("event ~ x", "binomial", link), data, cv="fold").table.iloc[0]
    assert own["note"] == "complete separation"
    assert own[["loglik", "aic", "aicc", "bic"]].isna().all()
    assert own["cv_auc"] > 0.99


@pytest.mark.parametrize(("response", "family"), [("event", "binomial"), ("count", "poisson"), ("count", "negbin")])
def test_quasi_separation_has_the_likelihood_of_the_other_rows(response, family):
    data = DATA.assign(**{response: DATA[response] * (DATA["g"] != "c")})
    own, others = (row(f"{response} ~ x + g", family, rows) for rows in (data, data[data["g"] != "c"]))
    assert "quasi-separation" in own["note"]
    assert own["loglik"] == approx(others["loglik"])


def test_one_separated_row_among_many_is_found():
    data = simulated(20_000).assign(own=lambda d: (d["t"] == 0) * 1.0)
    assert row("event ~ x + own", "binomial", data)["note"] == "quasi-separation"


@pytest.mark.parametrize("link", LINKS)
def test_extreme_probabilities_alone_are_not_separation(link):
    data = DATA.assign(x=DATA["x"].mask(DATA["t"] == 0, 100), event=DATA["event"].mask(DATA["t"] == 0, 1))
    assert row("event ~ x", "binomial", data, link)["note"] == ""


def test_a_continuous_response_cannot_separate():
    data = DATA.assign(size=np.random.default_rng(0).gamma(0.05, np.exp(DATA["z"])))
    assert "separation" not in row("size ~ z", "inverse_gaussian", data, "log")["note"]


def test_overdispersion_is_noted_under_poisson_only_where_it_exists():
    assert "overdispersed" in row("count ~ x", "poisson", DATA)["note"]
    assert row("count ~ x", "negbin", DATA)["note"] == ""
    assert row("count ~ x", "poisson", DATA.assign(count=np.random.default_rng(0).poisson(9, len(DATA))))["note"] == ""


def test_sparse_poisson_counts_are_not_called_overdispersed():
    rng, alarms = np.random.default_rng(0), 0
    for x in rng.normal(size=(60, 500)):
        data = pd.DataFrame({"x": x, "count": rng.poisson(np.exp(1.5 * x - 3))})
        alarms += "overdispersed" in row("count ~ x", "poisson", data)["note"]
    assert alarms <= 1


def test_a_negative_binomial_without_extra_variance_is_a_poisson():
    negbin, poisson = row("trials ~ x", "negbin", DATA), row("trials ~ x", "poisson", DATA)
    assert "reduces to Poisson" in negbin["note"]
    assert (negbin["k"], negbin["loglik"]) == approx((poisson["k"] + 1, poisson["loglik"]))


@pytest.mark.parametrize(("theta", "mean"), [(0.1, 5), (2, 1), (300, 1e3), (5e3, 1e5), (5, 1e9)])
def test_theta_is_the_maximum(theta, mean):
    rng = np.random.default_rng(2)
    y = rng.poisson(mean * rng.gamma(theta, 1 / theta, 200))

    def loss(log_theta):
        # scipy's logpmf loses digits on huge counts, and its pmf does not.
        return -np.log(stats.nbinom.pmf(y, np.exp(log_theta), 1 / (1 + y.mean() / np.exp(log_theta)))).sum()

    best = optimize.minimize_scalar(loss, bounds=(np.log(theta / 5), np.log(theta * 5)), method="bounded")
    assert row("count ~ 1", "negbin", pd.DataFrame({"count": y}))["loglik"] == approx(-best.fun, rel=1e-7)


@pytest.mark.parametrize("link", ["log", "sqrt"])
def test_huge_counts_converge(link):
    data = simulated(200).assign(count=lambda d: (d["size"] * 1e11).round())
    assert check_against_refits(glm("count ~ x", "negbin", link), data, cv="fold").table["note"].item() == ""
