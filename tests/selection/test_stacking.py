import itertools

import numpy as np
import pytest
from scipy import optimize, stats
from sklearn.linear_model import LogisticRegression, QuantileRegressor
from sklearn.metrics import roc_auc_score
from sklearn.tree import DecisionTreeRegressor

from modsel import KFold, Metric, ModselError, compare, estimator, glm, holdout, nested, quantile_loss, subsets
from tests.models.examples import simulated
from tests.selection.cases import Fragile

DATA = simulated(200).assign(y=lambda d: d["y"] + 0.6 * d["z"] + 0.5 * d["u"], sign=lambda d: (d["y"] > 1) * 1)
TREE = estimator(DecisionTreeRegressor(max_depth=2), "y ~ x + z")
MODELS = {"x": "y ~ x", "z": "y ~ z", "u": "y ~ u", "tree": TREE, "none": "y ~ 1"}
GRID = [np.array([a, b, 40 - a - b]) / 40 for a, b in itertools.product(range(41), repeat=2) if a + b <= 40]


def stacked(models, **options):
    """The result, and its shares and out-of-fold means in the order given."""
    result = compare(models, DATA, rule="stack", **{"cv": "fold", **options})
    return result, result.table["share"][list(models)].to_numpy(), result.predictions.to_numpy()


@pytest.mark.parametrize("by", ["rmse", "mse", "r2"])
def test_squared_error_gives_constrained_least_squares(by):
    result, shares, means = stacked(MODELS, by=by, weights="w")
    roots = np.sqrt(DATA["w"].to_numpy())
    rows = np.vstack([(means - DATA[["y"]].to_numpy()) * roots[:, None], np.full(len(MODELS), 1e5)])
    assert shares == pytest.approx(optimize.nnls(rows, np.append(np.zeros(len(DATA)), 1e5))[0], abs=2e-5)
    assert shares[-1] == 0 and result.best == result.table["share"].idxmax()
    assert list(result.predict(DATA)) == pytest.approx(
        list(sum(s * result[n].predict(DATA) for n, s in zip(MODELS, shares, strict=True)))
    )


def test_log_loss_stacks_the_densities():
    models = {
        "poisson": glm("count ~ x", "poisson"),
        "negbin": glm("count ~ 1", "negbin"),
        "z": glm("count ~ z", "poisson"),
    }
    _, shares, means = stacked(models)
    theta = np.empty(len(DATA))
    for fold in range(4):
        theta[DATA["fold"] == fold] = compare(models["negbin"], DATA[DATA["fold"] != fold], cv=None).chosen.parameters[
            "theta"
        ]
    chances = stats.poisson.pmf(DATA[["count"]], means)
    chances[:, 1] = stats.nbinom.pmf(DATA["count"], theta, theta / (theta + means[:, 1]))
    expected = np.full(3, 1 / 3)
    for _ in range(5000):  # the EM algorithm
        expected *= (chances / (chances @ expected)[:, None]).mean(axis=0)
    assert shares == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize(
    ("response", "by", "loss"),
    [
        ("y", "mae", lambda y, p: np.abs(y - p).mean()),
        ("y", Metric("cubed", lambda y, p: np.abs(y - p) ** 3), lambda y, p: (np.abs(y - p) ** 3).mean()),
        ("sign", "log_loss", lambda y, p: -np.log(np.abs(1 - y - p)).mean()),
        ("sign", "brier", lambda y, p: ((y - p) ** 2).mean()),
    ],
)
def test_no_other_shares_score_better(response, by, loss):
    _, shares, means = stacked({term: f"{response} ~ {term}" for term in "xzu"}, by=by)
    y = DATA[response].to_numpy()
    assert loss(y, means @ shares) <= min(loss(y, means @ other) for other in GRID) + 1e-9


def test_a_metric_without_a_slope_is_searched():
    _, shares, means = stacked({term: f"sign ~ {term}" for term in "xzu"}, by="auc")
    folds = [(DATA["fold"] == fold).to_numpy() for fold in range(4)]
    pairs = [DATA["sign"][rows].sum() * (1 - DATA["sign"][rows]).sum() for rows in folds]

    def auc(own):
        return np.average([roc_auc_score(DATA["sign"][rows], means[rows] @ own) for rows in folds], weights=pairs)

    assert auc(shares) > max(map(auc, GRID[::7])) - 0.002 and auc(shares) > max(map(auc, np.eye(3))) + 0.03


@pytest.mark.parametrize("by", ["crps", "log_loss", quantile_loss(0.9)])
def test_distributions_are_stacked_as_mixtures(by):
    result, shares, _ = stacked({"x": "y ~ x", "z": "y ~ z", "tree": TREE}, by=by)
    name = getattr(by, "name", by)
    assert shares[2] == 0 and 0.1 < shares[0] < 0.9
    assert result._chosen_scores[name] < result.table[f"cv_{name}"].min()
    limits, parts = result.predict(DATA[:5], "prediction"), [result[one] for one in "xz"]
    for row, high in enumerate(limits["high"]):
        own = [part.predict(DATA[row : row + 1], "prediction").iloc[0] for part in parts]
        z = [(high - one["prediction"]) / (one["high"] - one["prediction"]) * stats.t.ppf(0.975, 198) for one in own]
        assert shares[:2] @ stats.t.cdf(z, 198) == pytest.approx(0.975)


def test_every_rule_fills_the_shares():
    for rule in ("min", "1se", "average", "stack"):
        result = compare(["y ~ x + z", "y ~ x + z + h", "y ~ z"], DATA, cv=3, rule=rule)
        shares = result.table["share"]
        assert shares.sum() == pytest.approx(1) and shares.idxmax() == result.best
        assert list(result.predict(DATA)) == pytest.approx(
            list(sum(shares[n] * result[n].predict(DATA) for n in shares.index))
        )
    twin = compare({"own": "y ~ x + z", "all": subsets("y ~ x + z")}, DATA, cv=None, rule="average").table
    assert twin["share"].sum() == pytest.approx(1)


def test_nested_stacks_again_in_each_outer_fold():
    study = nested(MODELS, DATA, outer="fold", cv=KFold(3, repeats=1), rule="stack")
    for fold in range(4):
        held = (DATA["fold"] == fold).to_numpy()
        inner = compare(MODELS, DATA[~held], cv=KFold(3, repeats=1), rule="stack")
        assert list(study.predictions["prediction"][held]) == pytest.approx(list(inner.predict(DATA[held])))
    flat = study.comparison
    errors = DATA["y"] - flat.predictions.to_numpy() @ flat.table["share"][list(MODELS)]
    assert f"{np.sqrt((errors**2).mean()):.2f}" in repr(study) and "stack" in study.methods()


def test_a_search_and_a_calibration_can_join_a_stack():
    models = [subsets("sign ~ x + u"), estimator(LogisticRegression(), "sign ~ z")]
    result = compare(models, holdout(DATA, validation=0.2), cv=3, rule="stack", calibrate="platt")
    assert (result.table["share"] > 0.1).all() and result.final_test().scores["auc"] > 0.8


def test_a_candidate_that_fails_gets_no_share():
    table = compare({"x": "y ~ x", "z": "y ~ z", "bad": estimator(Fragile(), "y ~ u")}, DATA, cv=3, rule="stack").table
    assert table["share"]["bad"] == 0 and table["share"].sum() == pytest.approx(1)


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda: compare(["y ~ x", "y ~ z"], DATA, cv=None, rule="stack"), "cross-validated metric"),
        (lambda: compare(subsets("y ~ x + z"), DATA, rule="stack"), "top=None"),
        (lambda: nested(MODELS, DATA, rule="stack", final="vote"), "reselect"),
        (lambda: compare(MODELS, DATA, cv=3, rule="stack").model(), "not one model"),
        (lambda: compare(MODELS, DATA, cv=3, rule="average"), "rule='stack'"),
    ],
)
def test_refusals(call, words):
    with pytest.raises(ModselError, match=words):
        call()


def test_estimators_of_a_quantile_are_stacked_by_averaging_it():
    models = {term: estimator(QuantileRegressor(quantile=0.5, alpha=0), f"y ~ {term}") for term in "xz"}
    assert stacked(models, by=quantile_loss(0.5))[1] == pytest.approx(stacked(models, by="mae")[1], abs=1e-3)
