"""From a mixed model's linear predictor to what it predicts, for the plain fit and the engine alike.

A known group is at its conditional mode. A new one is integrated over, so its mean is the population's.

A linear model is scored as a normal, whose variance adds that of the effects to the residual one. Its intervals also
add the coefficients' error, and take Student's t.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from modsel.distributions.base import Distribution, Point
from modsel.distributions.continuous import Normal, Student
from modsel.distributions.transformed import ResponseTransform, restored, smearing
from modsel.models.base import Setting
from modsel.models.mixed.integrated import Integrated, integrated_mean
from modsel.models.regression.scatter import Scatter


@dataclass(frozen=True, eq=False)
class Unknowns:
    """Variances of each row's linear predictor, and how well they are known."""

    of_new: np.ndarray  # from the effects of its new groups
    of_known: Any = None  # from those of its known groups: in a linear model, where they are needed
    of_coefficients: Any = None
    freedom: Any = None


def of_new_groups(
    columns: Sequence[np.ndarray], covariances: Sequence[np.ndarray], are_new: Sequence[Any]
) -> np.ndarray:
    """Each argument is by grouping. Its covariance is one for all rows, or one for each."""
    variances = np.zeros(len(columns[0]))
    for z, covariance, is_new in zip(columns, covariances, are_new, strict=True):
        rows = np.flatnonzero(is_new)
        own = covariance[rows] if covariance.ndim == 3 else covariance[None]
        variances[rows] += ((z[rows, None] @ own)[:, 0] * z[rows]).sum(axis=1)
    return variances


def residual_moments(transform: ResponseTransform, residuals: np.ndarray, copies: Any, expected: Any) -> list[Any]:
    """Fitted effects shrink the residuals, so their moments are widened to the `expected` variance."""
    shortfall = expected - np.average(residuals**2, axis=-1, weights=copies)
    return transform.widened(smearing(transform, residuals, copies), shortfall)


@dataclass(frozen=True, eq=False)
class _WithWiderIntervals(Normal):
    wider: Distribution

    def for_intervals(self) -> Distribution:
        return self.wider


def means(setting: Setting, eta: np.ndarray, scatter: Scatter, unknowns: Unknowns) -> np.ndarray:
    if (transform := setting.response.transform) is None:
        return integrated_mean(setting.family, eta, unknowns.of_new, scatter.extras)
    return transform.smeared(eta, transform.widened(scatter.moments, unknowns.of_new + unknowns.of_known))


def predicted(setting: Setting, eta: np.ndarray, scatter: Scatter, unknowns: Unknowns, precisions: Any) -> Distribution:
    family, transform = setting.family, setting.response.transform
    if scatter.dispersion is None:
        return Point(means(setting, eta, scatter, unknowns))
    if not family.is_least_squares:
        precision, extras = precisions / scatter.dispersion, tuple(scatter.extras)
        if not unknowns.of_new.any():
            return family.at(eta, precision, extras)
        if family.kind.has_classes or family.is_quasi:  # the mean says all that there is
            return family.from_mean(means(setting, eta, scatter, unknowns), precision)
        return Integrated(
            means(setting, eta, scatter, unknowns), family, eta, np.sqrt(unknowns.of_new), precision, extras
        )
    of_effects = unknowns.of_new + unknowns.of_known
    variances = scatter.dispersion / precisions + of_effects
    wider = Student(eta, np.sqrt(variances + unknowns.of_coefficients), unknowns.freedom)
    moments = () if transform is None else transform.widened(scatter.moments, of_effects)
    return restored(_WithWiderIntervals(eta, np.sqrt(variances), wider), transform, moments)
