"""Differences of log-gamma functions, which would cancel where their arguments are large. All follow from Stirling's

log x! = (x + 1/2) log x - x + log(2 pi) / 2 + s(x),    s(x) = 1 / 12x - 1 / 360x^3 + 1 / 1260x^5 - ...
"""

from typing import Any

import numpy as np
from scipy.special import digamma, gammaln

_LARGE = 300
_LARGE_FOR_S = 40


def _series(x: Any) -> Any:
    inverse = 1 / (x * x)
    return (1 / 12 - (1 / 360 - inverse / 1260) * inverse) / x


def _series_slope(x: Any) -> Any:
    inverse = 1 / (x * x)
    return (-1 / 12 + (1 / 120 - inverse / 252) * inverse) * inverse


def stirling_error(x: np.ndarray) -> np.ndarray:
    """s(x)."""
    return np.where(x > _LARGE_FOR_S, _series(x), gammaln(x + 1) - (x + 0.5) * np.log(x) + x - np.log(2 * np.pi) / 2)


def stirling_slope(x: Any) -> np.ndarray:
    """The derivative of s(x) in log x."""
    return np.where(x > _LARGE_FOR_S, x * _series_slope(x), x * (digamma(x + 1) - np.log(x)) - 0.5)


def log_rising(a: Any, k: Any) -> np.ndarray:
    """The log of a (a + 1) ... (a + k - 1) / a^k, which tends to 0 as `a` grows."""
    plain = gammaln(a + k) - gammaln(a) - k * np.log(a)
    if not np.any(a > _LARGE):
        return plain
    return np.where(a > _LARGE, (a + k - 0.5) * np.log1p(k / a) - k + _series(a + k) - _series(a), plain)


def rising_slope(a: Any, k: Any) -> np.ndarray:
    """The derivative of `log_rising` in log a."""
    plain = a * (digamma(a + k) - digamma(a)) - k
    if not np.any(a > _LARGE):
        return plain
    series = a * (np.log1p(k / a) + _series_slope(a + k) - _series_slope(a)) - k + k / (2 * (a + k))
    return np.where(a > _LARGE, series, plain)
