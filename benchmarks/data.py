"""The simulated data that every speed benchmark uses."""

import numpy as np
import pandas as pd


def simulate(n, predictors=20, seed=0):
    """Correlated x1, x2, ...; g, text with six levels; y, linear in x1..x8, x1:x2 and g; z, its logistic twin."""
    rng = np.random.default_rng(seed)
    shared = 0.4 * rng.normal(size=n)
    columns = {f"x{j + 1}": rng.normal(size=n) + shared for j in range(predictors)}
    level = rng.integers(6, size=n)
    signal = sum(columns[f"x{j}"] * (-1) ** j / j for j in range(1, 9))
    signal += 0.3 * columns["x1"] * columns["x2"] + 0.2 * (level - 2.5)
    columns["g"] = pd.Series(list("abcdef")).take(level).array
    columns["y"] = signal + rng.normal(size=n)
    columns["z"] = (rng.random(n) < 1 / (1 + np.exp(-signal))).astype(int)
    return pd.DataFrame(columns)


def formula(columns, response="y"):
    return f"{response} ~ g + " + " + ".join(f"x{j}" for j in columns)


def sized(sizes, response="y"):
    return [formula(range(1, size + 1), response) for size in sizes]


def random_subsets(count, seed=0):
    rng, found = np.random.default_rng(seed), {}
    while len(found) < count:
        found[formula(np.sort(rng.choice(20, rng.integers(4, 19), replace=False)) + 1)] = None
    return list(found)


def fold_ids(n, repeats, k, seed=0):
    rng = np.random.default_rng(seed)
    return np.column_stack([rng.permutation(n) % k for _ in range(repeats)])


def pairs(ids):
    return [(np.flatnonzero(ids != fold), np.flatnonzero(ids == fold)) for fold in np.unique(ids)]
