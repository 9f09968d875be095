"""Frequencies are repeated rows, sampling weights are not more rows, and neither is guessed."""

from itertools import product

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy.special import expit
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.tree import DecisionTreeClassifier

import modsel
from modsel import KFold, LeaveOneOut, ModselError, compare, glm, nested
from modsel.sample import rows
from tests.models.examples import design, simulated

TABLE = simulated(50)
ROWS = TABLE.loc[TABLE.index.repeat(TABLE["times"])].reset_index(drop=True)
FREQUENCY = {"weights": "times", "weights_type": "frequency"}
CANDIDATES = {
    "linear": ["y ~ x + g", "y ~ ns(x, 3) + scale(z)", "y ~ I(x > median(x)) + winsorize(z, 0.2)", "y ~ poly(x, 2)"],
    "rescaled": ["size ~ x", "log(size) ~ x", "sqrt(size) ~ ns(x, 2)", glm("size ~ x", "gamma", "log")],
    "skewed": [glm("size ~ x", "inverse_gaussian", "log"), glm("size ~ x + z", "gaussian", "log")],
    "binary": ["event ~ x", "event ~ x + z"],
    "trials": ["cbind(hits, trials - hits) ~ x", "cbind(hits, trials - hits) ~ 1"],
    "counts": [glm("count ~ x", "poisson"), glm("count ~ x + z", "negbin")],
}


def cells(scale=1):
    """A table of 24 cells, in which `a` has an effect and `b` and `c` have none."""
    grid = pd.MultiIndex.from_product([[0, 1], list("pqr"), list("st"), list("uv")], names=list("yabc")).to_frame(False)
    chance = np.where(grid["a"] == "p", 0.6, 0.4)
    return grid.assign(times=np.random.default_rng(0).poisson(150 * scale * np.where(grid["y"], chance, 1 - chance)))


def assert_tables_agree(one, other, without=()):
    numbers = [name for name in other.table.select_dtypes("number") if name not in without]
    pd.testing.assert_frame_equal(one.table[numbers], other.table[numbers], rtol=1e-6, atol=1e-9)


@pytest.mark.parametrize("cv", [None, KFold(4, 2), LeaveOneOut(), "fold", KFold(3, groups="g")], ids=str)
@pytest.mark.parametrize("kind", CANDIDATES)
def test_frequencies_give_the_answer_of_the_repeated_rows(kind, cv):
    weighted, repeated = compare(CANDIDATES[kind], TABLE, cv=cv, **FREQUENCY), compare(CANDIDATES[kind], ROWS, cv=cv)
    assert_tables_agree(weighted, repeated)
    pd.testing.assert_frame_equal(weighted.coefficients, repeated.coefficients, rtol=1e-5)
    np.testing.assert_allclose(weighted.predict(TABLE), repeated.predict(TABLE), rtol=1e-6)
    np.testing.assert_allclose(weighted.model().bse, repeated.model().bse, rtol=1e-5)
    pd.testing.assert_frame_equal(weighted.evaluate(TABLE).table, repeated.evaluate(ROWS).table, rtol=1e-6)
    if cv is not None:
        assert list(weighted.table["tied"]) == list(repeated.table["tied"])


@pytest.mark.parametrize(
    ("candidates", "options"),
    [
        (CANDIDATES["linear"], {"rule": "1se", "cv": LeaveOneOut()}),
        (CANDIDATES["linear"], {"se": "pointwise", "by": modsel.sharpe("z")}),
        (CANDIDATES["binary"], {"by": "auc", "calibrate": "platt", "costs": {"fn": 3, "fp": 1}}),
        (modsel.subsets("y ~ x + z + u + g", "bic"), {"rule": "average"}),
        (modsel.estimator(Ridge(5), "y ~ x + z"), {"cv": 3}),
    ],
)
def test_so_does_every_option(candidates, options):
    weighted, repeated = compare(candidates, TABLE, **options, **FREQUENCY), compare(candidates, ROWS, **options)
    assert_tables_agree(weighted, repeated)
    np.testing.assert_allclose(weighted.predict(TABLE), repeated.predict(TABLE), rtol=1e-6)
    assert (weighted.best, weighted.threshold) == (repeated.best, pytest.approx(repeated.threshold))


def test_so_does_nested():
    weighted, repeated = (
        nested(CANDIDATES["binary"], TABLE, cv=3, **FREQUENCY),
        nested(CANDIDATES["binary"], ROWS, cv=3),
    )
    pd.testing.assert_frame_equal(weighted.table, repeated.table, rtol=1e-6)
    pd.testing.assert_frame_equal(weighted.by_fold, repeated.by_fold, rtol=1e-6)
    assert len(weighted.predictions) == len(TABLE)


def test_a_divided_row_is_in_each_fold_that_holds_part_of_it_and_gets_their_mean():
    weighted, repeated = compare("y ~ x", TABLE, cv=3, **FREQUENCY), compare("y ~ x", ROWS, cv=3)
    origin = np.repeat(np.arange(50), TABLE["times"])
    for (train, test), (own_train, own_test) in zip(weighted.folds, repeated.folds, strict=True):
        assert (list(train), list(test)) == (sorted(set(origin[own_train])), sorted(set(origin[own_test])))
    np.testing.assert_allclose(weighted.predictions, repeated.predictions.groupby(origin).mean())
    assert "50 rows" in repr(weighted.folds) and weighted.notes == []


@pytest.mark.parametrize("scale", [1, 10**7])
def test_large_counts_show_the_optimism_of_useless_terms(scale):
    """Nine more coefficients cost about 9 / 0.9 units of log-likelihood held out, against their in-sample fit."""
    table, frame = compare(["y ~ a", "y ~ a * b * c"], cells(scale), **FREQUENCY).table, cells(scale)
    optimism = (table["cv_log_loss"] - table["train_log_loss"]) * frame["times"].sum()
    assert optimism["y ~ a * b * c"] - optimism["y ~ a"] == pytest.approx(9.5, rel=0.25)


def test_a_score_of_all_rows_gets_the_error_of_its_loss():
    score = modsel.Metric("own", score=lambda y, p, sample_weight: np.average((y - p) ** 2, weights=sample_weight))
    errors = [
        compare(["y ~ a", "y ~ 1"], cells(), by=by, **FREQUENCY).table["diff_se"].iloc[1] for by in (score, "mse")
    ]
    assert errors[0] == pytest.approx(errors[1], rel=0.4)


def test_divided_folds_are_reused_only_with_their_frequencies():
    first = compare("y ~ x", TABLE, cv=KFold(3, 2), **FREQUENCY)
    assert_tables_agree(compare("y ~ x", TABLE, cv=first.folds, **FREQUENCY), first)
    fewer = compare("y ~ x", TABLE.assign(x=TABLE["x"].mask(TABLE.index < 5)), cv=first.folds, **FREQUENCY)
    assert set(fewer.predictions.index.get_level_values("row")) == set(range(5, 50))
    with pytest.raises(ModselError, match="other frequency weights"):
        compare("y ~ x", TABLE, cv=first.folds)


def test_whole_cells_held_out_are_noted():
    assert "keep each row whole" in compare("y ~ x", TABLE, cv="fold", **FREQUENCY).notes[0]
    assert "keeps each row whole" in compare("y ~ x", modsel.holdout(TABLE), **FREQUENCY).notes[0]


@pytest.mark.parametrize("kind", CANDIDATES)
def test_the_scale_of_sampling_weights_changes_nothing(kind):
    one, other = (
        compare(CANDIDATES[kind], TABLE.assign(w=TABLE["w"] * scale), cv=3, weights="w", weights_type="sampling")
        for scale in (1, 730)
    )
    assert_tables_agree(one, other)
    pd.testing.assert_frame_equal(one.coefficients, other.coefficients)


@pytest.mark.parametrize(("response", "family"), [("event", sm.families.Binomial()), ("y", sm.families.Gaussian())])
def test_sampling_criteria_and_errors_follow_from_the_sandwich(response, family):
    frame = simulated(200)
    weights, x, y = frame["w"] / frame["w"].mean(), design(frame, "x", "z"), frame[response]
    robust = sm.GLM(y, x, family, var_weights=weights).fit(cov_type="HC0", tol=1e-12)
    variance = np.average((y - robust.mu) ** 2, weights=weights) if response == "y" else 1
    information = (x.T * (weights * family.weights(robust.mu)).to_numpy()) @ x / variance
    effect = np.trace(information @ robust.cov_params()) / 3
    largest = f"{response} ~ x + z"
    result = compare([f"{response} ~ x", largest], frame, cv=None, weights="w", weights_type="sampling")
    table = result.table
    assert table["loglik"][largest] == pytest.approx(weights @ family.loglike_obs(y, robust.mu, scale=variance))
    np.testing.assert_allclose(table["bic"], -2 * table["loglik"] / effect + table["k"] * np.log(200))
    np.testing.assert_allclose(result.model(largest).bse, robust.bse * np.sqrt(200 / 199))
    assert f"{effect:.3g}" in result.notes[0] and "sandwich" in result.to_markdown(table="coefficients")
    search = compare(modsel.subsets(largest, "bic"), frame, weights="w", weights_type="sampling")
    np.testing.assert_allclose(search.table["bic"][table.index], table["bic"])


def test_sampling_weights_keep_noise_out_as_often_as_a_plain_sample_does():
    kept = 0
    for seed in range(30):
        rng = np.random.default_rng(seed)
        frame = pd.DataFrame(rng.normal(size=(6000, 4)), columns=list("xabc"))
        frame["y"] = rng.random(6000) < expit(frame["x"] - 3.5)
        frame = frame.assign(w=np.where(frame["y"], 1, 10))[frame["y"] | (rng.random(6000) < 0.1)]
        search = modsel.subsets("y ~ x + a + b + c", "bic", keep="x")
        kept += compare(search, frame, weights="w", weights_type="sampling").best != "y ~ x"
    assert kept <= 3


def test_a_rate_with_its_exposure_is_the_count_with_an_offset():
    frame = TABLE.assign(rate=(TABLE["count"] / TABLE["w"]).round(5))
    rates = compare(["rate ~ x", "rate ~ 1"], frame, family="poisson", weights="w", cv="fold")
    counts = compare([f"count ~ {terms} + offset(log(w))" for terms in "x1"], frame, family="poisson", cv="fold")
    np.testing.assert_allclose(rates.table[["loglik", "bic"]], counts.table[["loglik", "bic"]], rtol=1e-5)
    np.testing.assert_allclose(rates.table["cv_log_loss"] * frame["w"].mean(), counts.table["cv_log_loss"], rtol=1e-5)
    np.testing.assert_allclose(rates.coefficients, counts.coefficients, rtol=1e-5)
    assert list(rates.table["note"]) == list(counts.table["note"])


@pytest.mark.parametrize(
    ("formula", "weights", "expected"),
    [("y ~ x", "times", "precision"), ("event ~ x", "w", "sampling"), ("I(hits / trials) ~ x", "trials", "precision")],
)
def test_the_type_is_inferred_where_it_is_plain(formula, weights, expected):
    family = "gaussian" if formula.startswith("y") else "binomial"
    assert f"as {expected} weights" in compare(formula, TABLE, cv=None, family=family, weights=weights).methods()


@pytest.mark.parametrize(
    ("candidate", "options", "message"),
    [
        ("event ~ x", {"weights": "times"}, "whole numbers on classes.*'frequency'.*'sampling'"),
        (glm("count ~ x", "negbin"), {"weights": "times"}, "whole numbers on counts"),
        ("y ~ x", {"weights": "w", "weights_type": "frequency"}, "whole numbers.*'sampling'"),
        ("y ~ x", {"weights": "w", "weights_type": "survey"}, "Unknown weights_type"),
        ("y ~ x", {"weights_type": "sampling"}, "there are none"),
        (glm("size ~ x", "poisson"), {"weights": "w"}, "exposure, is a whole count"),
        (glm("I(count / w) ~ x", "negbin"), {"weights": "w"}, "offset"),
    ],
)
def test_refusals(candidate, options, message):
    with pytest.raises(ModselError, match=message):
        compare(candidate, TABLE, **options)


def test_an_estimator_that_counts_rows_is_fitted_to_the_observations():
    tree, frame = modsel.estimator(DecisionTreeClassifier(min_samples_leaf=40), "y ~ a + b"), cells()
    weighted, repeated = (
        compare(tree, frame, cv=2, **FREQUENCY),
        compare(tree, frame.loc[frame.index.repeat(frame["times"])], cv=2),
    )
    np.testing.assert_allclose(weighted.predict(frame), repeated.predict(frame))


def test_past_the_limit_repeated_rows_share_the_counts(monkeypatch):
    monkeypatch.setattr(rows, "MOST_REPEATED", 100)
    frame, models = cells(), ["y ~ a + b", modsel.estimator(LogisticRegression(alpha=0, tol=1e-10), "y ~ a + b")]
    losses = compare(models, frame, cv=2, **FREQUENCY).table["cv_log_loss"]
    assert losses.iloc[0] == pytest.approx(losses.iloc[1])


@pytest.mark.parametrize("weights_type", [None, "precision"])
def test_rates_that_happen_to_be_whole_are_still_rates(weights_type):
    frame = TABLE.assign(years=np.resize([1, 0.5, 0.25], 50)).assign(rate=lambda d: d["count"] / d["years"])
    rates = compare("rate ~ x", frame, family="poisson", weights="years", weights_type=weights_type, cv=None)
    counts = compare("count ~ x + offset(log(years))", frame, family="poisson", cv=None)
    assert rates.table["aic"].item() == pytest.approx(counts.table["aic"].item())
    whole_years = frame[frame["years"] == 1].assign(years=2, count=lambda d: 2 * d["rate"])
    assert 2 * rates.evaluate(whole_years).scores["log_loss"] == pytest.approx(
        counts.evaluate(whole_years).scores["log_loss"]
    )


def test_p_values_are_those_of_the_repeated_rows():
    weighted, repeated = compare("y ~ z", TABLE, cv=None, **FREQUENCY), compare("y ~ z", ROWS, cv=None)
    np.testing.assert_allclose(weighted.model().pvalues, repeated.model().pvalues)


def test_sites_are_found_among_the_observations_and_not_the_rows():
    rng = np.random.default_rng(0)
    cells = pd.DataFrame(product(range(6), (0, 1), (0, 1)), columns=["site", "x", "y"])
    cells["count"] = rng.integers(5, 9, len(cells)) * np.where(cells["y"] == cells["site"] % 2, 4, 1)
    short = compare(["y ~ x", "y ~ 1"], cells, cv="site", weights="count", weights_type="frequency")
    long = compare(["y ~ x", "y ~ 1"], cells.loc[cells.index.repeat(cells["count"])], cv="site")
    assert list(short.table["diff_se"]) == pytest.approx(list(long.table["diff_se"]))
