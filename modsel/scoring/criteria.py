"""Information criteria, for k parameters and n rows.

    AIC = -2 loglik + 2k      AICc = AIC + 2k (k + 1) / (n - k - 1)      BIC = -2 loglik + k log n

A model's Akaike weight is proportional to exp(-criterion / 2).
"""

import numpy as np

CRITERIA = {"aic": "AIC", "aicc": "AICc", "bic": "BIC"}


def criterion(name: str, loglik: np.ndarray, k: np.ndarray, n: int) -> np.ndarray:
    if name == "bic":
        return k * np.log(n) - 2 * loglik
    return 2 * k * (n / np.where(n > k + 1, n - k - 1, np.nan) if name == "aicc" else 1) - 2 * loglik


def lowest(values: np.ndarray) -> float:
    """NaN where all are."""
    return float(np.fmin.reduce(values, initial=np.nan))


def akaike_weights(values: np.ndarray) -> np.ndarray:
    relative = np.exp((lowest(values) - values) / 2)
    return relative / (np.nansum(relative) or np.nan)
