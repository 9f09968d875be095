"""Exponential families, which follow from their variance V(mu).

A row's score is (y - mu) h' / V, and its information is h'^2 / V. Under a canonical link h' = V, so the score is just
y - mu, and the information is also the observed curvature.
"""

from abc import abstractmethod
from typing import Any, ClassVar

import numpy as np

from modsel.algebra.newton import Extras
from modsel.models.families.single import SingleFamily
from modsel.models.families.weights import Weights
from modsel.notes import Note


class ExponentialFamily(SingleFamily):
    canonical: ClassVar[str] = ""
    takes_precisions = True

    @abstractmethod
    def variance(self, mean: np.ndarray, extras: Extras) -> Any: ...

    def score(self, y: np.ndarray, eta: np.ndarray, extras: Extras) -> np.ndarray:
        mean = self.valid_mean(eta)
        if self.link == self.canonical:
            return np.subtract(y, mean, out=None if mean is eta else mean)
        return (y - mean) * (self.function.slope(eta, mean) / self.variance(mean, extras))

    def information(self, eta: np.ndarray, extras: Extras) -> np.ndarray:
        mean = self.valid_mean(eta)
        slope = self.function.slope(eta, mean)
        return slope if self.link == self.canonical else slope * (slope / self.variance(mean, extras))

    def curvature(self, y: np.ndarray, eta: np.ndarray, extras: Extras) -> np.ndarray:
        return self.information(eta, extras) if self.link == self.canonical else super().curvature(y, eta, extras)

    def derivatives(self, y: np.ndarray, eta: np.ndarray, extras: Extras) -> tuple[np.ndarray, np.ndarray]:
        if self.link != self.canonical:
            return super().derivatives(y, eta, extras)
        mean = self.valid_mean(eta)
        return y - mean, self.function.slope(eta, mean)

    def pearson(self, y: np.ndarray, eta: np.ndarray, extras: Extras) -> np.ndarray:
        mean = self.mean(eta)
        return (y - mean) ** 2 / self.variance(mean, extras)


class FixedVariance(ExponentialFamily):
    """One whose mean fixes its variance, so that data can be overdispersed."""

    has_fixed_variance = True
    title: ClassVar[str]
    if_overdispersed: ClassVar[str]  # what to do then

    @abstractmethod
    def excess_variance(self, y: np.ndarray, mean: np.ndarray, precisions: np.ndarray) -> tuple[Any, Any]:
        """Each row's score for variance beyond the family's, and that score's own variance."""

    def problems(self, y: np.ndarray, eta: np.ndarray, weights: Weights, extras: Extras, rank: int) -> list[Note]:
        """Overdispersion is noted only where it is both large and clear."""
        freedom = weights.n - rank
        if self.is_quasi or freedom <= 0 or not (ratio := weights.each @ self.pearson(y, eta, extras) / freedom) > 1.2:
            return []
        scores, variances = self.excess_variance(y, self.mean(eta), weights.precisions)
        squares = weights.copies**2 if weights.are_sampled else weights.copies
        if not weights.copies @ scores > 3.1 * np.sqrt(squares @ variances):
            return []
        before, figure, after = "overdispersed, ", float(f"{ratio:.3g}"), f" times the {self.title} variance"
        fact = f"{before}{figure:,g}{after}"
        return [Note(fact, self.if_overdispersed, "overdispersion", figure=(before, figure, after))]
