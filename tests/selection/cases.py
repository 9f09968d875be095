"""Simulated rows, and small estimators that reveal how they are used."""

import os

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.linear_model import LinearRegression, LogisticRegression
from threadpoolctl import threadpool_info

LINES = {"flat": "y ~ 1", "line": "y ~ x", "wide": "y ~ x + z"}
LOGITS = {"line": "b ~ x", "wide": "b ~ x + z"}
COSTS = {"fn": 3, "fp": 1}


def simulated(n=120, seed=0):
    """`y`, `b` and `answer` depend on `x`, and barely on `z`. Rows are in no order of time."""
    rng = np.random.default_rng(seed)
    x, z = rng.normal(size=(2, n))
    t = rng.permutation(n)
    b = (x + 0.2 * z + rng.normal(size=n) > 0.3).astype(int)
    return pd.DataFrame(
        {
            "id": np.arange(n),
            "x": x,
            "z": z,
            "y": 6 + x + 0.06 * z + rng.normal(0, 0.5, n),
            "b": b,
            "answer": np.where(b, "Yes", "No"),
            "w": rng.integers(1, 4, n),
            "level": rng.choice(list("abc"), n),
            "g": rng.permutation(n) % 15,
            "t": t,
            "end": t + rng.integers(0, 4, n),
            "east": rng.uniform(0, 10, n),
            "north": rng.uniform(0, 10, n),
            "gain": 0.3 * x + rng.normal(size=n),
            "patchy": np.where(np.arange(n) % 10 == 3, np.nan, x),
        }
    )


def pairs(folds):
    return [(sorted(train.tolist()), sorted(test.tolist())) for train, test in folds]


def rmse(y, prediction, weights=None):
    return np.sqrt(np.average((np.asarray(y) - np.asarray(prediction)) ** 2, weights=weights))


def line_predictions(train, test, columns=("x",)):
    return LinearRegression().fit(train[list(columns)], train.y).predict(test[list(columns)])


class Recorder(ClassifierMixin, BaseEstimator):
    """A logit whose first column is the row's id. `uses` gathers (ids fitted, ids predicted) from every clone."""

    uses = []

    def fit(self, X, y):
        self.ids_ = frozenset(X[:, 0].astype(int).tolist())
        self.model_ = LogisticRegression().fit(X[:, 1:], y)
        self.classes_ = self.model_.classes_
        self.uses.append((self.ids_, frozenset()))
        return self

    def predict_proba(self, X):
        self.uses.append((self.ids_, frozenset(X[:, 0].astype(int).tolist())))
        return self.model_.predict_proba(X[:, 1:])


class Fragile(RegressorMixin, BaseEstimator):
    """Least squares that raises on more than `most` rows."""

    def __init__(self, most=0):
        self.most = most

    def fit(self, X, y, sample_weight=None):
        if len(y) > self.most:
            raise RuntimeError("out of room")
        self.model_ = LinearRegression().fit(X, y, sample_weight)
        return self

    def predict(self, X):
        return self.model_.predict(X)


def blas_threads():
    return max((pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"), default=1)


class Witness(RegressorMixin, BaseEstimator):
    """Predicts the id of the process that fitted it, or the number of BLAS threads there."""

    def __init__(self, of="process"):
        self.of = of

    def fit(self, X, y):
        self.seen_ = os.getpid() if self.of == "process" else blas_threads()
        return self

    def predict(self, X):
        return np.full(len(X), self.seen_)
