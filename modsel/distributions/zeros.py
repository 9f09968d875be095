"""A distribution whose zeros have a model of their own."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from modsel.distributions.base import Distribution


@dataclass(frozen=True, eq=False)
class WithZeros(Distribution):
    """Above zero it is a multiple of the `inner` one. That is under 1 if zeros are added, and over 1 if removed."""

    inner: Distribution
    log_zero: Any  # of the whole probability of a zero
    log_multiple: Any

    @classmethod
    def of(cls, inner: Distribution, log_zero: Any, log_multiple: Any) -> WithZeros:
        return cls(inner.mean * np.exp(log_multiple), inner, log_zero, log_multiple)

    @property
    def step(self) -> Any:
        return self.inner.step

    @property
    def lack(self) -> str:
        return self.inner.lack

    def log_density(self, y: np.ndarray) -> np.ndarray:
        return np.where(y == 0, self.log_zero, self.log_multiple + self.inner.log_density(y))

    def cdf(self, y: np.ndarray) -> np.ndarray:
        return (y >= 0) * np.clip(1 - np.exp(self.log_multiple) * (1 - self.inner.cdf(y)), np.exp(self.log_zero), 1)

    def below(self, y: np.ndarray) -> np.ndarray:
        return super().below(y) * (y > 0)
