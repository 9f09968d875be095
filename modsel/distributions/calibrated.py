"""Probabilities of an event, after whatever was learned about them from out-of-fold predictions."""

from dataclasses import dataclass

import numpy as np

from modsel.distributions.base import Distribution
from modsel.distributions.discrete import Binomial


@dataclass(frozen=True, eq=False)
class Calibrated(Binomial):
    raw: Distribution | None = None  # before calibration, if there was any
    threshold: float | None = None  # a learned one

    def flagged(self, threshold: float) -> np.ndarray:
        return self.mean >= (threshold if self.threshold is None else self.threshold)

    def uncalibrated(self) -> Distribution:
        return self if self.raw is None else self.raw
