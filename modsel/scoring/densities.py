"""Log probabilities of discrete responses, shared by likelihoods and by the log loss."""

from typing import Any

import numpy as np
from scipy.special import gammaln, xlogy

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
    shared = y * np.log(mean) - gammaln(y + 1)
    if alpha is None or not np.any(alpha):
        return shared - mean
    theta = 1 / np.where(alpha == 0, 1, alpha)
    rest = gammaln(y + theta) - gammaln(theta) - y * np.log(theta) - (y + theta) * np.log1p(mean / theta)
    return shared + np.where(alpha == 0, -mean, rest)


def count_deviance(y: np.ndarray, mean: np.ndarray, alpha: Any = 0.0) -> np.ndarray:
    mean = floored(mean)
    shared = xlogy(y, y) - y * np.log(mean)
    if not alpha:
        return 2 * (shared - y + mean)
    return 2 * (shared - (y + 1 / alpha) * np.log1p(alpha * (y - mean) / (1 + alpha * mean)))


def floored(mean: np.ndarray) -> np.ndarray:
    """A mean count of zero is clipped as a probability is. A negative one has no distribution."""
    return mean if mean.min() >= EPSILON else np.where(mean < 0, np.nan, np.maximum(mean, EPSILON))
