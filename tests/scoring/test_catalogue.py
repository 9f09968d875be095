import numpy as np
import pytest
from pytest import approx
from scipy import stats
from sklearn import metrics as sk

from modsel import KFold, ModselError, WalkForward, binary_metrics, compare, glm, quantile_loss, sharpe
from tests.models.examples import held_out, simulated

DATA = simulated(80).assign(side=lambda d: np.sign(d["u"]))


def cost(y, p, sample_weight):
    return np.average(np.where(p >= 0.25, 1 - y, 3 * y), weights=sample_weight)


def at_threshold(score, **options):
    return lambda y, p, sample_weight: score(y, (p >= 0.4) * 1, sample_weight=sample_weight, **options)


def poisson_log_loss(y, p, sample_weight):
    return -np.average(stats.poisson.logpmf(y, p), weights=sample_weight)


@pytest.mark.parametrize("weights", [None, "w"])
@pytest.mark.parametrize(
    ("response", "metric", "score"),
    [
        ("y", "rmse", sk.root_mean_squared_error),
        ("y", "mse", sk.mean_squared_error),
        ("y", "mae", sk.mean_absolute_error),
        ("size", "mape", sk.mean_absolute_percentage_error),
        ("size", "gamma_deviance", sk.mean_gamma_deviance),
        ("event", "pr_auc", sk.average_precision_score),
        ("event", "crps", sk.brier_score_loss),
        ("event", "log_loss", sk.log_loss),
        ("event", "brier", sk.brier_score_loss),
        ("event", "accuracy", at_threshold(sk.accuracy_score)),
        ("event", "sensitivity", at_threshold(sk.recall_score)),
        ("event", "specificity", at_threshold(sk.recall_score, pos_label=0)),
        ("event", "cost", cost),
        ("count", "log_loss", poisson_log_loss),
        ("count", "poisson_deviance", sk.mean_poisson_deviance),
    ],
)
def test_a_metric_by_repeat_by_fold_and_in_sample(response, metric, score, weights):
    options = {"event": {"threshold": 0.4}, "count": {"family": "poisson"}}.get(response, {})
    options = {"costs": {"fn": 3, "fp": 1}} if metric == "cost" else options
    result = compare(f"{response} ~ x", DATA, cv=KFold(3, repeats=2), by=metric, weights=weights, **options)
    y, w = DATA[response].to_numpy(), np.ones(len(DATA)) if weights is None else DATA[weights].to_numpy()
    means, name = held_out(result), getattr(metric, "name", metric)
    repeats = [score(y, own, sample_weight=w) for own in means]
    folds = [score(y[t], means[fold // 3, t], sample_weight=w[t]) for fold, (_, t) in enumerate(result.folds)]
    assert list(result.by_repeat[result.best]) == approx(repeats)
    assert list(result.by_fold[result.best]) == approx(folds)
    assert result.table[f"cv_{name}"].item() == approx(np.mean(repeats))
    assert result.table[f"train_{name}"].item() == approx(score(y, result.predict(DATA).to_numpy(), sample_weight=w))


def test_poisson_deviance_of_a_wild_prediction():
    data = DATA.assign(x=DATA["x"].mask(DATA["t"] == 0, 200))
    result = compare(glm("count ~ x", "poisson"), data, cv="fold")
    assert held_out(result).max() > 1e20
    expected = sk.mean_poisson_deviance(data["count"], held_out(result)[0])
    assert result.table["cv_poisson_deviance"].item() == approx(expected)


def test_count_log_loss_uses_the_theta_of_each_fold():
    candidate = glm("count ~ x", "negbin")
    result, total = compare(candidate, DATA, cv="fold"), 0
    for train, test in result.folds:
        theta = 1 / compare(candidate, DATA.iloc[train], cv=None).model().family.alpha
        total -= stats.nbinom.logpmf(DATA["count"][test], theta, theta / (theta + held_out(result)[0, test])).sum()
    assert result.table["cv_log_loss"].item() == approx(total / len(DATA))


@pytest.mark.parametrize(
    ("formula", "side", "position"),
    [
        ("z ~ y", None, lambda p, rows: np.sign(p)),
        ("event ~ x", None, lambda p, rows: np.where(p >= 0.5, 1, -1)),
        ("event ~ x", "side", lambda p, rows: rows["side"] * (p >= 0.5)),
    ],
)
def test_sharpe_of_the_rows_predicted(formula, side, position):
    result = compare(formula, DATA, cv=WalkForward("t", splits=2, min_train=30), by=sharpe("z", side, periods=252))
    rows = DATA.iloc[result.predictions.index.get_level_values("row")]
    returns = position(held_out(result)[0], rows) * rows["z"]
    assert result.table["cv_sharpe"].item() == approx(np.sqrt(252) * returns.mean() / returns.std())
    folds = [np.sqrt(252) * returns[test].mean() / returns[test].std() for _, test in result.folds]
    assert list(result.by_fold[result.best]) == approx(folds)


def test_binary_metrics_agree_with_scikit_learn():
    y, p = DATA["event"], np.round(0.5 + 0.4 * DATA["x"], 1)
    flagged = (p >= 0.3) * 1
    assert binary_metrics(y, p, threshold=0.3).to_dict() == approx(
        {
            "log_loss": sk.log_loss(y, p),
            "brier": sk.brier_score_loss(y, p),
            "auc": sk.roc_auc_score(y, p),
            "accuracy": sk.accuracy_score(y, flagged),
            "sensitivity": sk.recall_score(y, flagged),
            "specificity": sk.recall_score(y, flagged, pos_label=0),
        }
    )


def test_binary_metrics_at_the_edges():
    assert binary_metrics([1, 0], [0, 1])["log_loss"] == approx(-np.log(np.finfo(float).eps))
    assert binary_metrics([True, True], [0.2, 0.9])[["auc", "specificity"]].isna().all()


@pytest.mark.parametrize(
    ("call", "word"),
    [
        (lambda: binary_metrics([0, 2], [0.1, 0.2]), "0 or 1"),
        (lambda: binary_metrics([0, 1], [0.1, np.nan]), "from 0 to 1"),
        (lambda: binary_metrics([0, 1], [0.1]), "2 outcomes"),
        (lambda: binary_metrics(["No", "Yes"], [0.1, 0.2]), "labels"),
        (lambda: binary_metrics([0, 1], [0.1, 0.2], threshold=2), "threshold"),
        (lambda: quantile_loss(1), "between 0 and 1"),
        (lambda: sharpe("z", periods=0), "periods"),
        (lambda: compare("y ~ x", DATA, by="auc"), "binary"),
        (lambda: compare("event ~ x", DATA, by="cost"), "costs="),
        (lambda: compare("y ~ x", DATA, metrics=[sk.r2_score]), "Metric"),
    ],
)
def test_refusals(call, word):
    with pytest.raises(ModselError, match=word):
        call()
