"""Each row's misfit to its mean, as both the families and the metrics measure it."""

from typing import Any

import numpy as np

EPSILON = float(np.finfo(np.float64).eps)


def log_bernoulli(y: np.ndarray, mean: np.ndarray) -> np.ndarray:
    """For each trial, where `y` is the share of events. Probabilities are clipped at machine epsilon."""
    if ((y == 0) | (y == 1)).all():
        chance = np.abs((1 - y) - mean)
        return np.log(np.maximum(chance, EPSILON, out=chance), out=chance)
    return y * np.log(np.maximum(mean, EPSILON)) + (1 - y) * np.log(np.maximum(1 - mean, EPSILON))


def gamma_deviance(y: np.ndarray, mean: np.ndarray) -> np.ndarray:
    """Near the mean, by its series, or it would cancel."""
    gap = (y - mean) / mean
    return np.where(np.abs(gap) < 1e-5, gap**2 * (1 - 2 * gap / 3), 2 * (gap - np.log(y / mean)))


def count_deviance(y: np.ndarray, mean: np.ndarray, alpha: Any = 0.0) -> np.ndarray:
    """In this form, nothing as large as the counts cancels."""
    mean = floored(mean)
    gap, own = y - mean, 1 + alpha * y
    first = np.where(y > 0, y * _log_ratio(y * (1 + alpha * mean), mean * own, gap), 0)
    return 2 * (first - (_log_ratio(own, 1 + alpha * mean, alpha * gap) / alpha if alpha else gap))


def _log_ratio(top: np.ndarray, bottom: np.ndarray, gap: np.ndarray) -> np.ndarray:
    """`gap` is top less bottom, without the rounding of that subtraction."""
    return np.copysign(np.log1p(np.abs(gap) / np.minimum(top, bottom)), gap)


def floored(mean: np.ndarray) -> np.ndarray:
    """A mean count of zero is clipped as a probability is. A negative one has no distribution."""
    return mean if mean.min(initial=1) >= EPSILON else np.where(mean < 0, np.nan, np.maximum(mean, EPSILON))


def tweedie_deviance(y: np.ndarray, mean: np.ndarray, power: Any) -> np.ndarray:
    """For a power between 1 and 2, in a form that stays exact near 2."""
    log_ratio, low, high = np.log(np.where(y > 0, y, mean) / mean), power - 1, 2 - power
    positive = np.expm1(high * log_ratio) / high
    misfit = (np.expm1(log_ratio) - positive) / low
    return 2 * mean**high * np.where(y > 0, misfit, 1 / high)
