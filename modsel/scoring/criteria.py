"""Information criteria, for k parameters and n observations.

    AIC = -2 loglik + 2k      AICc = AIC + 2k (k + 1) / (n - k - 1)      BIC = -2 loglik + k log n

Under sampling weights a useless term gains the design effect times what it would in a simple random sample, so the
log-likelihood is divided by that. QAIC and QAICc divide it by the overdispersion c instead, which they count in k.
A model's Akaike weight is proportional to exp(-criterion / 2).
"""

from dataclasses import dataclass

import numpy as np

PLAIN = {"aic": "AIC", "aicc": "AICc", "bic": "BIC"}
QUASI = {"qaic": "QAIC", "qaicc": "QAICc"}
CRITERIA = PLAIN | QUASI
IN_SAMPLE = {**CRITERIA, "adj_r2": "adj R²", "loo_mse": "LOO MSE"}  # what can rank without folds


@dataclass(frozen=True)
class Criteria:
    """What the criteria of one table share."""

    n: int
    design_effect: float = 1.0
    overdispersion: float = np.nan  # c, where QAIC is wanted

    def __call__(self, name: str, loglik: np.ndarray, k: np.ndarray) -> np.ndarray:
        if name in QUASI:
            return Criteria(self.n, self.overdispersion)(name.removeprefix("q"), loglik, k + 1)
        misfit = loglik * (-2 / self.design_effect)
        if name == "bic":
            return misfit + k * np.log(self.n)
        if name == "aicc":
            return misfit + 2 * k * (self.n / np.where(self.n > k + 1, self.n - k - 1, np.nan))
        return misfit + 2 * k


def lowest(values: np.ndarray) -> float:
    """NaN where all are."""
    return float(np.fmin.reduce(values, initial=np.nan))


def akaike_weights(values: np.ndarray) -> np.ndarray:
    relative = np.exp((lowest(values) - values) / 2)
    return relative / (np.nansum(relative) or np.nan)
