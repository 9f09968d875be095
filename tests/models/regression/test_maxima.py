"""Fits reach the highest maximum, on the edge of their range too, and a fold reaches that of its own refit."""

import numpy as np
import pandas as pd
import pytest
from scipy import optimize, stats

import modsel
from modsel import ModselError, compare, glm
from tests.models.examples import design, simulated
from tests.models.refitting import check_against_refits


def skewed(seed, counts):
    """A lognormal predictor, whose largest values the fit must follow closely."""
    rng = np.random.default_rng(seed)
    n = int(rng.choice([15, 25, 40, 80, 200]))
    x, z = rng.lognormal(0, rng.choice([0.3, 0.8]), n), rng.normal(size=n)
    mean = np.exp(np.minimum(rng.choice([0, 1, 2]) + rng.choice([0.1, 0.6]) * x, 10))
    shape = rng.choice([0.7, 2, 10, 100])
    y = mean * rng.gamma(shape, 1 / shape, n)
    return pd.DataFrame({"x": x, "z": z, "y": rng.poisson(y) if counts else y})


def row(candidate, frame):
    return compare(candidate, frame, cv=None).table.iloc[0]


def negbin_loglik(y, mean, theta):
    return stats.nbinom.logpmf(y, theta, theta / (theta + mean)).sum()


def test_one_closely_fitted_count_leaves_theta_finite():
    frame = simulated(150).assign(lone=0)
    with_lone = pd.concat([frame, frame[:1].assign(count=50_000, lone=1)])
    fit = compare("count ~ x + lone", with_lone, family="negbin", cv=None)
    means = fit.predict(with_lone).to_numpy()
    best = max(negbin_loglik(with_lone["count"], means, theta) for theta in np.geomspace(0.1, 1e7, 400))
    assert fit.table["loglik"].iloc[0] == pytest.approx(best, abs=0.05) and fit.notes == []


@pytest.mark.parametrize("seed", range(25))
def test_no_fixed_theta_is_more_likely(seed):
    import statsmodels.api as sm

    rng = np.random.default_rng(seed)
    x = rng.lognormal(0, 0.8, 60)
    y = rng.poisson(np.exp(np.minimum(0.3 + 0.6 * x, 12)) * rng.gamma(2, 0.5, 60))
    fixed = [sm.GLM(y, sm.add_constant(x), sm.families.NegativeBinomial(alpha=alpha)).fit().llf for alpha in (0.2, 0.7)]
    assert row(glm("y ~ x", "negbin"), {"x": x, "y": y})["loglik"] >= max(fixed) - 1e-6


@pytest.mark.parametrize(
    ("family", "link", "seeds"),
    [
        ("gamma", "identity", [37, 316, 388, 410, 723]),
        ("inverse_gaussian", "identity", [30, 83, 239, 299, 355]),
        ("inverse_gaussian", "log", [112, 295]),
        ("negbin", "sqrt", [30]),
        ("negbin", "log", range(20)),
        ("poisson", "identity", range(5)),
    ],
)
def test_held_out_rows_never_choose_a_folds_maximum(family, link, seeds):
    for seed in seeds:
        frame = skewed(seed, family in ("negbin", "poisson"))
        check_against_refits(glm("y ~ x + z", family, link), frame, cv=5, by="mse", fast=False)


@pytest.mark.parametrize("seed", range(8))
def test_a_maximum_on_the_edge_of_the_identity_link(seed):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame({"x": rng.uniform(0, 1, 40), "z": rng.normal(size=40)})
    frame["y"] = rng.poisson(np.maximum(8 * frame["x"] - 3, 0))
    x, y = design(frame, "x", "z"), frame["y"].to_numpy()
    constrained = optimize.minimize(
        lambda b: -stats.poisson.logpmf(y, np.maximum(x @ b, 1e-12)).sum(),
        [y.mean(), 0, 0],
        method="SLSQP",
        constraints=optimize.LinearConstraint(x, 0),
        tol=1e-12,
    )
    result = compare(glm("y ~ x + z", "poisson", "identity"), frame, cv=None)
    loglik = result.table["loglik"].iloc[0]
    assert loglik == pytest.approx(stats.poisson.logpmf(y, result.predict(frame)).sum())
    assert loglik > -constrained.fun - 1e-7  # which can stop a little short
    assert "edge" in result.notes[0] and result.predict(frame).min() >= 0
    np.testing.assert_allclose(result.model().params, constrained.x, atol=0.05)


@pytest.mark.parametrize("seed", range(8))
def test_a_level_of_zeros_leaves_the_negbin_likelihood_of_the_other_rows(seed):
    frame = simulated(90, seed)
    frame.loc[frame["g"] == "c", "count"] = 0
    whole, rest = (row(glm("count ~ x + g", "negbin"), rows) for rows in (frame, frame[frame["g"] != "c"]))
    assert whole["loglik"] == pytest.approx(rest["loglik"], abs=1e-6) and whole["note"] == "quasi-separation"


@pytest.mark.parametrize(
    ("formula", "family", "k", "loglik"),
    [
        ("count ~ 0 + offset(log(size))", "poisson", 0, lambda d: stats.poisson.logpmf(d["count"], d["size"]).sum()),
        ("event ~ 0 + offset(x)", "binomial", 0, lambda d: -np.logaddexp(0, (1 - 2 * d["event"]) * d["x"]).sum()),
        (
            "count ~ 0 + offset(x + 3)",
            "negbin",
            1,
            lambda d: max(negbin_loglik(d["count"], np.exp(d["x"] + 3), theta) for theta in np.geomspace(1, 20, 900)),
        ),
        (
            "y ~ 0 + offset(x)",
            "gaussian",
            1,
            lambda d: stats.norm.logpdf(d["y"], d["x"], np.sqrt(np.mean((d["y"] - d["x"]) ** 2))).sum(),
        ),
    ],
)
def test_an_offset_alone(formula, family, k, loglik):
    frame = simulated()
    result = compare(formula, frame, family=family, cv=3)
    assert result.table["k"].iloc[0] == k and result.table["loglik"].iloc[0] == pytest.approx(loglik(frame), abs=1e-3)
    assert result.coefficients.empty and result.predict(frame).notna().all()
    with pytest.raises(ModselError, match="no coefficients"):
        result.model()


@pytest.mark.parametrize("link", ["identity", "inverse"])
def test_an_impossible_mean_is_noted_where_it_is_scored_and_never_predicted(link):
    frame = simulated(200)
    far = frame[:1].assign(x=-30.0 if link == "identity" else 30.0, fold=0)
    model = glm("size ~ x", "gamma", link)
    crossed = compare(model, pd.concat([frame, far]), cv="fold")
    assert "impossible, negative mean in 1 of 4 folds" in crossed.table["note"].iloc[0]
    for result in (
        compare(model, frame, cv=None),
        compare([model, glm("size ~ x + z", "gamma", link)], frame, rule="average"),
    ):
        assert any("impossible" in note for note in result.evaluate(pd.concat([frame, far])).notes)
        with pytest.raises(ModselError, match="negative mean in 1 row.*log link"):
            result.predict(far)


def test_binomial_counts_are_scored_as_their_trials():
    frame = simulated()
    trials = frame.loc[frame.index.repeat(frame["trials"])]
    trials = trials.assign(hit=trials.groupby(level=0).cumcount().to_numpy() < trials["hits"].to_numpy())
    options = {"cv": "fold", "metrics": ["rmse", "mae", "mse", modsel.quantile_loss(0.8)]}
    counted, single = compare("cbind(hits, trials - hits) ~ x", frame, **options), compare("hit ~ x", trials, **options)
    np.testing.assert_allclose(counted.table.filter(regex="^cv_|^train_"), single.table.filter(regex="^cv_|^train_"))
