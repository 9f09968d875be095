"""A weighted average of candidates.

Predictions are averaged on the response scale. Coefficients get the full average, in which a model without a
coefficient counts as estimating zero, with Burnham and Anderson's revised unconditional variance:

    sum(w (variance + (coefficient - average)^2)).
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from modsel.errors import ModselError, listing
from modsel.formula.syntax import Formula
from modsel.models.base import Candidate, Estimates, Fit
from modsel.sample.rows import Sample
from modsel.scoring.predictions import Forecast

NEGLIGIBLE = 1e-12  # of the weight in all


def heaviest(weights: np.ndarray) -> np.ndarray:
    """All but those that together hold a negligible weight."""
    return np.flatnonzero(weights > NEGLIGIBLE / len(weights))


@dataclass(frozen=True, eq=False)
class Average(Candidate):
    members: Sequence[Candidate]
    weights: np.ndarray

    def fit(self, sample: Sample) -> Fit:
        return AverageFit([member.fit(sample) for member in self.members], self.weights / self.weights.sum())

    def estimates(self, sample: Sample) -> Estimates:
        each = [member.estimates(sample) for member in self.members]
        if len(scales := dict.fromkeys(one.scale for one in each)) > 1:
            raise ModselError(f"Coefficients on {listing(scales)} cannot be averaged. Read each from .model(name).")
        parts: dict[frozenset[str], tuple[str, ...]] = {}
        for own in sorted(
            (own for one in each for own in one.parts), key=lambda own: (own != ("Intercept",), len(own))
        ):
            parts.setdefault(frozenset(own), own)
        position = {key: number for number, key in enumerate(parts)}
        values, variances = np.zeros((2, len(each), len(parts)))
        for number, one in enumerate(each):
            columns = [position[frozenset(own)] for own in one.parts]
            values[number, columns], variances[number, columns] = np.nan_to_num([one.values, one.variances])
        weights = self.weights / self.weights.sum()
        mean = weights @ values
        return Estimates(list(parts.values()), mean, weights @ (variances + (values - mean) ** 2), each[0].scale)


@dataclass(frozen=True, eq=False)
class AverageFit(Fit):
    fits: Sequence[Fit]
    weights: np.ndarray

    @property
    def formulas(self) -> list[Formula]:
        return [formula for fit in self.fits for formula in fit.formulas]

    def predict(self, sample: Sample) -> Forecast:
        means, alpha, any_impossible = np.zeros(len(sample)), 0.0, False
        unseen: dict[str, np.ndarray] = {}
        for fit, weight in zip(self.fits, self.weights, strict=True):
            forecast = fit.predict(sample)
            means += weight * forecast.means
            alpha += weight * (forecast.alpha or 0)
            unseen.update(forecast.unseen)
            any_impossible |= forecast.impossible > 0
        impossible = np.count_nonzero(means < 0) if any_impossible else 0
        return Forecast(means, alpha or None, unseen=unseen, impossible=int(impossible))
