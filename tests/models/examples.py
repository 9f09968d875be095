"""Simulated data, and the values that R gave for it."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import expit

FROZEN = Path(__file__).with_name("frozen")
R = json.loads((FROZEN / "r_values.json").read_text())
R_DATA = pd.DataFrame(R["data"])
R_DISTRIBUTIONS = json.loads((FROZEN / "r_distributions.json").read_text())
R_FLEXIBLE = json.loads((FROZEN / "r_flexible.json").read_text())
CURVED = pd.DataFrame(R_FLEXIBLE["data"])
R_TESTS = json.loads((FROZEN / "r_tests.json").read_text())
TESTED = pd.DataFrame(R_TESTS["data"])


def simulated(n=60, seed=0):
    """A response of each kind: `y`, positive `size`, overdispersed `count`, binary `event`, and `hits` of `trials`."""
    rng = np.random.default_rng(seed)
    x, z = rng.uniform(-1, 1, n), rng.normal(size=n)
    trials = rng.integers(2, 9, n)
    return pd.DataFrame(
        {
            "x": x,
            "z": z,
            "u": rng.normal(size=n),
            "g": rng.permutation(np.resize(list("abc"), n)),
            "h": rng.permutation(np.resize(list("de"), n)),
            "t": np.arange(n),
            "w": rng.uniform(0.3, 3, n),
            "times": rng.integers(1, 4, n),
            "o": rng.uniform(0, 0.01, n),
            "fold": rng.permutation(n) % 4,
            "y": 1 + 1.5 * x + 0.3 * z + rng.normal(size=n),
            "size": rng.gamma(15, np.exp(1 + 0.3 * x) / 15),
            "count": rng.negative_binomial(5, 5 / (5 + np.exp(2.8 + 0.4 * x))),
            "event": rng.binomial(1, expit(1.5 * x)),
            "trials": trials,
            "hits": rng.binomial(trials, expit(x)),
        }
    )


def design(frame, *columns):
    return np.column_stack([np.ones(len(frame)), *(frame[column] for column in columns)])


def least_squares(x, y, weights=None):
    roots = np.ones(len(y)) if weights is None else np.sqrt(np.asarray(weights))
    return np.linalg.lstsq(x * roots[:, None], np.asarray(y) * roots, rcond=None)[0]


def held_out(result, name=None):
    """A candidate's out-of-fold predictions, shaped (repeats, rows)."""
    return result.predictions[name or result.best].unstack("row").to_numpy()


def weighted(weights):
    """The options under which weights mean what they do to R's glm."""
    return {} if weights is None else {"weights": weights, "weights_type": "precision"}
