"""A small frame, and ways to see through the public interface what a formula meant."""

import numpy as np
import pandas as pd

import modsel


def simulated(n=60):
    random = np.random.default_rng(0)
    data = pd.DataFrame(
        {
            "x": random.uniform(1, 9, n),
            "z": random.normal(size=n),
            "w": random.uniform(1, 3, n),
            "i": random.permutation(np.resize([1, 2, 3, 4, 7], n)),
            "g": random.permutation(np.resize(["a", "b", "c"], n)),
            "h": random.permutation(np.resize(["u", "v"], n)),
            "b": random.random(n) < 0.5,
        }
    )
    return data.assign(y=np.exp(1 + 0.2 * data.x + 0.2 * data.z + random.normal(0, 0.2, n)))


def fit(formula, data, **options):
    return modsel.compare(formula, data, **{"cv": None, **options})


def columns(result):
    """The chosen model's design, without its intercept."""
    model = result.model().model
    return pd.DataFrame(model.exog, columns=model.exog_names).drop(columns="Intercept", errors="ignore")


def names(result):
    return result.coefficients.index.tolist()


def assert_close(actual, expected, tolerance=1e-8):
    actual, expected = (np.squeeze(np.asarray(values, float)) for values in (actual, expected))
    np.testing.assert_allclose(actual, expected, rtol=tolerance, atol=tolerance)


def least_squares(x, y, new=None, weights=None):
    """Predictions of a plain fit with an intercept, for `new` or else for `x`."""
    x, new = (np.column_stack([np.ones(len(part)), np.asarray(part, float)]) for part in (x, x if new is None else new))
    root = np.ones(len(x)) if weights is None else np.sqrt(np.asarray(weights))
    return new @ np.linalg.lstsq(x * root[:, None], np.asarray(y) * root, rcond=None)[0]


def refitted(result, data, predict):
    """What `predict(train, test)` gives for each row, over one repeat of the result's folds."""
    predictions = np.full(len(data), np.nan)
    for train, test in result.folds:
        predictions[test] = predict(data.iloc[train], data.iloc[test])
    return predictions
