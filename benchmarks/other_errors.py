"""Intervals that modsel does not offer, built on its public interface, for the coverage study to measure beside it.

Each takes a scenario's two candidates by mean squared error on one repeat of ten folds.
"""

from itertools import combinations

import numpy as np
from scipy import stats

import modsel

K, RESAMPLES = 10, 499


def loss_differences(scenario, frame, seed, cv):
    """The second candidate's squared errors less the first's, by repeat and row."""
    result = scenario.compare(frame, seed, cv=cv, by="mse")
    errors = result.predictions.sub(frame["y"], axis=0, level="row") ** 2
    return result, errors["1"] - errors["0"]


def intervals(scenario, frame, seed):
    """The difference, and each method's 95% interval for it."""
    result, differences = loss_differences(scenario, frame, seed, modsel.KFold(K))
    each, tests = differences.to_numpy(), [test for _, test in result.folds]
    rows, mean = np.arange(len(frame)), each.mean()
    pairs = [np.append(tests[a], tests[b]) for a, b in combinations(range(K), 2)]
    inner = loss_differences(scenario, frame, seed, [(np.delete(rows, pair), pair) for pair in pairs])[1]
    without = _without_each_fold(inner, pairs, tests)
    halves = {
        "stable": 1.96 * result.table["diff_se"].iloc[1],
        "Bates": 1.96 * _bates(each, tests, without),
        "fold jackknife": stats.t.ppf(0.975, K - 1) * np.sqrt((K - 1) * np.var(without)),
    }
    found = {name: (mean - half, mean + half) for name, half in halves.items()}
    return mean, found | {"studentised bootstrap": _studentised(each, np.random.default_rng(seed))}


def _without_each_fold(inner, pairs, tests):
    """The cross-validated difference on all rows but each fold's. modsel starts a repeat whenever a row comes again."""
    totals, repeat, used = np.zeros(K), 0, set()
    for (a, b), pair in zip(combinations(range(K), 2), pairs, strict=True):
        if used & {a, b}:
            repeat, used = repeat + 1, set()
        used |= {a, b}
        own = inner.loc[repeat].loc[pair].to_numpy()
        totals[b] += own[: len(tests[a])].sum()
        totals[a] += own[len(tests[a]) :].sum()
    sizes = np.array([len(test) for test in tests])
    return totals / (sizes.sum() - sizes)


def _bates(each, tests, without):
    """The nested estimator of Bates, Hastie and Tibshirani, kept between the naive error and √K times that."""
    gaps = [
        (inside - each[test].mean()) ** 2 - stats.sem(each[test]) ** 2
        for inside, test in zip(without, tests, strict=True)
    ]
    naive = stats.sem(each)
    return np.clip(np.sqrt(max(np.mean(gaps), 0) * (K - 1) / K), naive, np.sqrt(K) * naive)


def _studentised(each, rng):
    resamples = rng.choice(each, (RESAMPLES, len(each)))
    ratios = (resamples.mean(axis=1) - each.mean()) / stats.sem(resamples, axis=1)
    return tuple(each.mean() - np.quantile(ratios, [0.975, 0.025]) * stats.sem(each))
