"""Log probabilities and deviances of discrete responses."""

from typing import Any

import numpy as np
from scipy.special import betaln, gammaln

EPSILON = float(np.finfo(np.float64).eps)


def log_bernoulli(y: np.ndarray, mean: np.ndarray) -> np.ndarray:
    """For each trial, where `y` is the share of events. Probabilities are clipped at machine epsilon."""
    if ((y == 0) | (y == 1)).all():
        chance = np.abs((1 - y) - mean)
        return np.log(np.maximum(chance, EPSILON, out=chance), out=chance)
    return y * np.log(np.maximum(mean, EPSILON)) + (1 - y) * np.log(np.maximum(1 - mean, EPSILON))


def log_count(y: np.ndarray, mean: np.ndarray, alpha: Any) -> np.ndarray:
    """Negative binomial with variance mean + alpha mean^2, which is the Poisson where alpha is 0."""
    mean = floored(mean)
    poisson = y * np.log(mean) - gammaln(y + 1) - mean
    if alpha is None or not np.any(alpha):
        return poisson
    theta = 1 / np.where(alpha == 0, 1, alpha)
    spread = -betaln(y + 1, theta) - np.log(y + theta) - theta * np.log1p(mean / theta) - y * np.log1p(theta / mean)
    return np.where(alpha == 0, poisson, spread)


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
    return mean if mean.min() >= EPSILON else np.where(mean < 0, np.nan, np.maximum(mean, EPSILON))
