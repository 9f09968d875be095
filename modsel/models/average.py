"""A weighted average of candidates.

Predictions are averaged on the response scale. Coefficients get the full average, in which a model without a
coefficient counts as estimating zero, with Burnham and Anderson's revised unconditional variance:

    sum(w (variance + (coefficient - average)^2)).
"""

from collections import Counter
from collections.abc import Hashable, Sequence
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

    def estimates(self, sample: Sample, units: np.ndarray | None) -> Estimates:
        each = [member.estimates(sample, units) for member in self.members]
        if len(scales := dict.fromkeys(one.scale for one in each)) > 1:
            raise ModselError(f"Coefficients on {listing(scales)} cannot be averaged. Read each from .model(name).")
        codings: dict[Hashable, tuple[str, Hashable]] = {}
        for term, (name, coding) in (pair for one in each for pair in one.codings.items()):
            if codings.setdefault(term, (name, coding))[1] != coding:
                raise ModselError(
                    f"The candidates code {name} in different ways, so its coefficients mean different things and "
                    "cannot be averaged. Give each the same contrasts, intercept and margins, or read .model(name)."
                )
        names = _names(each)
        position = {identity: number for number, identity in enumerate(names)}
        values, variances = np.zeros((2, len(each), len(names)))
        for number, one in enumerate(each):
            kept = np.flatnonzero(~np.isnan(one.values))
            columns = [position[one.identities[column]] for column in kept]
            values[number, columns], variances[number, columns] = one.values[kept], one.variances[kept]
        weights = self.weights / self.weights.sum()
        mean = weights @ values
        unconditional = weights @ (variances + (values - mean) ** 2)
        return Estimates(list(names.values()), list(names), mean, unconditional, each[0].scale, codings)


def _names(each: Sequence[Estimates]) -> dict[Hashable, tuple[str, ...]]:
    """Every coefficient under its first spelling, by order of interaction. Unlike ones of one name are numbered."""
    spellings = [pair for one in each for pair in zip(one.identities, one.parts, strict=True)]
    spellings.sort(key=lambda pair: (pair[1] != ("Intercept",), len(pair[1])))
    names: dict[Hashable, tuple[str, ...]] = {}
    uses: Counter[tuple[str, ...]] = Counter()
    for identity, parts in spellings:
        if identity not in names:
            uses[parts] += 1
            names[identity] = parts if uses[parts] == 1 else (*parts[:-1], f"{parts[-1]} #{uses[parts]}")
    return names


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
