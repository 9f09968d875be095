import numpy as np
import pandas as pd
import pytest
from pytest import approx
from scipy import optimize, special, stats

from modsel import ModselError, compare, glm
from tests.models.examples import R_DATA, R, held_out, simulated, weighted

DATA = simulated()
CONTINUOUS = [
    *(("gaussian", link) for link in ("identity", "log", "inverse")),
    *(("gamma", link) for link in ("inverse", "log", "identity")),
    *(("inverse_gaussian", link) for link in ("1/mu^2", "inverse", "log", "identity")),
]
LOG_CHANCES = {
    "logit": lambda eta: (special.log_expit(eta), special.log_expit(-eta)),
    "probit": lambda eta: (special.log_ndtr(eta), special.log_ndtr(-eta)),
    "cloglog": lambda eta: (np.log(-np.expm1(-np.exp(eta))), -np.exp(eta)),
}


def row(candidate, data=DATA, **options):
    return compare(candidate, data, **{"cv": None, **options}).table.iloc[0]


@pytest.mark.parametrize(
    "case", R["fits"], ids=lambda c: f"{c['family']}, {c['link']}, {c['formula']}, {c.get('weights')}"
)
def test_agrees_with_r(case):
    candidate = glm(case["formula"], case["family"], case["link"])
    result = compare(candidate, R_DATA, cv="fold", **weighted(case.get("weights")))
    assert result.table["k"].item() == case["k"]
    assert result.table["loglik"].item() == approx(case["loglik"], rel=1e-9)
    assert list(result.coefficients["estimate"]) == approx(case["estimate"], rel=1e-6, abs=1e-7)
    assert list(result.coefficients["se_ignoring_selection"]) == approx(case["se"], rel=1e-6)
    assert held_out(result)[0] == approx(case["held_out"], rel=1e-6)


@pytest.mark.parametrize(("family", "link"), CONTINUOUS)
def test_units_of_the_response_and_of_the_weights_change_nothing(family, link):
    candidate, options = glm("size ~ x + g", family, link), {"cv": "fold", "weights": "w"}
    expected = row(candidate, **options)
    for unit in (1e-6, 1e9):
        found = row(candidate, DATA.assign(size=DATA["size"] * unit, w=DATA["w"] * unit), **options)
        assert found["loglik"] + len(DATA) * np.log(unit) == approx(expected["loglik"], rel=1e-8)
        assert found["cv_rmse"] / unit == approx(expected["cv_rmse"], rel=1e-7)
        assert found["note"] == ""


@pytest.mark.parametrize(("response", "family"), [("event", "binomial"), ("count", "poisson"), ("count", "negbin")])
def test_precisions_multiply_a_discrete_likelihood_as_in_r_and_only_whole_ones_give_criteria(response, family):
    candidate, columns = glm(f"{response} ~ x", family), ["loglik", "aic", "cv_log_loss"]
    copies = DATA.loc[DATA.index.repeat(DATA["times"])]
    whole = row(candidate, cv="fold", **weighted("times"))
    assert list(whole[columns]) == approx(list(row(candidate, copies, cv="fold")[columns]))
    fractional = row(candidate, DATA.assign(times=DATA["times"] / 7), cv="fold", **weighted("times"))
    assert fractional["cv_log_loss"] == approx(whole["cv_log_loss"])
    assert np.isnan(fractional["aic"])
    assert "fractional" in fractional["note"]


def test_binomial_counts_score_as_their_trials():
    trials = DATA.loc[DATA.index.repeat(DATA["trials"])]
    trials = trials.assign(event=(trials.groupby(level=0).cumcount().to_numpy() < trials["hits"].to_numpy()) * 1)
    options = {"cv": "fold", "metrics": ["accuracy", "sensitivity", "specificity"]}
    counts, singly = row("cbind(hits, trials - hits) ~ x", **options), row("event ~ x", trials, **options)
    assert list(counts.filter(regex="^cv_")) == approx(list(singly.filter(regex="^cv_")))
    assert counts["loglik"] == approx(singly["loglik"] + np.log(special.comb(DATA["trials"], DATA["hits"])).sum())


@pytest.mark.parametrize("link", LOG_CHANCES)
@pytest.mark.parametrize("far", [5, 30])
def test_a_confidently_wrong_row_keeps_its_pull(link, far):
    rng = np.random.default_rng(1)
    x = rng.normal(size=2000)
    y = rng.binomial(1, special.expit(3 * x))
    x[0], y[0] = far, 0

    def loss(b):
        return -np.where(y, *LOG_CHANCES[link](b[0] + b[1] * x)).sum()

    best = optimize.minimize(loss, [0, 0], method="Nelder-Mead", options={"xatol": 1e-7, "fatol": 1e-9})
    result = compare(glm("y ~ x", "binomial", link), pd.DataFrame({"x": x, "y": y}), cv=2)
    assert list(result.coefficients["estimate"]) == approx(best.x, abs=1e-5)
    assert result.table["loglik"].item() == approx(-best.fun)


@pytest.mark.parametrize("noise", [1e-4, 1e-7, 1e-9])
def test_a_tight_gamma_has_the_likelihood_of_a_lognormal(noise):
    errors = noise * DATA["z"]
    data = DATA.assign(size=np.exp(1 + DATA["x"] + errors))
    residuals = errors - np.polyval(np.polyfit(DATA["x"], errors, 1), DATA["x"])
    expected = stats.norm.logpdf(residuals, scale=residuals.std(ddof=0)).sum() - np.log(data["size"]).sum()
    assert row(glm("size ~ x", "gamma", "log"), data)["loglik"] == approx(expected, abs=0.01)


def test_criteria_never_rank_a_density_against_a_mass():
    table = compare([glm("count ~ x", "poisson"), glm("count ~ x", "gaussian")], DATA, cv="fold").table
    assert table[["aic", "bic", "weight"]].isna().all(axis=None)
    assert table["cv_rmse"].notna().all()


@pytest.mark.parametrize(
    ("family", "value"),
    [("gamma", 0), ("inverse_gaussian", -1), ("poisson", -1), ("poisson", 1.5), ("negbin", 0.5), ("binomial", 2)],
)
def test_a_response_outside_the_family_is_refused(family, value):
    column = "event" if family == "binomial" else "count"
    data = DATA.assign(bad=np.where(DATA["t"] == 0, value, DATA[column]))
    with pytest.raises(ModselError, match="bad"):
        compare(glm("bad ~ x", family), data)


@pytest.mark.parametrize(("arguments", "word"), [(("poison",), "poisson"), (("poisson", "logit"), "logit")])
def test_an_unknown_family_or_link_is_refused(arguments, word):
    with pytest.raises(ModselError, match=word):
        glm("count ~ x", *arguments)
