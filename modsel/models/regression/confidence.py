"""How well a regression knows a mean.

The linear predictor's interval is Wald's, and the link carries its limits to the mean.

A smeared mean m also has the error of the residuals' moments M. Write the error of the linear predictor as the mean of
the true errors, e, plus a part that is uncorrelated with any mean over rows. The fit takes e out of the residuals, so
it cancels, and what is left is

    var(m) = (dm / d eta)^2 (var(eta) - var(e)) + (dm / dM)' cov(M) (dm / dM).

That interval is Wald's on the logarithm of m, measured from the least value that the response can have.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from modsel.distributions.base import Distribution
from modsel.distributions.continuous import Student
from modsel.distributions.transformed import Logarithm, ResponseTransform, Transformed
from modsel.errors import ModselError, counted
from modsel.models.families.base import Family
from modsel.models.families.links import Link
from modsel.models.findings import Confidence
from modsel.sample.rows import Sample


@dataclass(frozen=True, eq=False)
class _ThroughLink(Distribution):
    eta: Distribution
    link: Link
    side: Any  # the sign that eta must keep, where the mean leaves its range or jumps at zero; or else 0

    def log_density(self, y: np.ndarray) -> np.ndarray:
        return np.full(len(y), np.nan)  # limits need none

    def cdf(self, y: np.ndarray) -> np.ndarray:
        link = self.link
        eta = link.forward(y)
        chance = self.eta.cdf(eta) if link.rises else 1 - self.eta.cdf(eta)
        is_outside = np.isnan(eta) | (eta * self.side < 0) | (y * self.side < 0)
        return np.where(is_outside, y > self.mean, chance)

    def quantile(self, level: float) -> np.ndarray:
        link = self.link
        eta = self.eta.quantile(level if link.rises else 1 - level)
        return link.inverse(np.where(eta * self.side < 0, 0.0 * self.side, eta))


def through_link(family: Family, eta: np.ndarray, variances: np.ndarray, freedom: float) -> Confidence:
    link, mean, errors = family.function, family.mean(eta), np.sqrt(variances)
    if family.is_positive and (count := np.count_nonzero(mean < 0)):
        raise ModselError(
            f"The {family} model gives an impossible, negative mean in {counted(count, 'row')}. Leave those rows "
            "out, or use the log link."
        )
    side: Any = 1.0
    if not (family.is_positive and link.has_units):
        side = 0.0 if link.rises else np.sign(eta)
    distribution = _ThroughLink(mean, Student(eta, errors, freedom), link, side)
    return Confidence(distribution, np.abs(link.slope(eta, mean)) * errors)


def of_smeared(
    transform: ResponseTransform,
    eta: np.ndarray,
    variances: np.ndarray,
    freedom: float,
    moments: Sequence[Any],
    covariance: np.ndarray,
) -> Confidence:
    """`covariance` is that of the mean residual and then the moments."""
    mean, gradient = transform.smeared(eta, moments), np.array(transform.gradient(eta, moments))
    from_fit = gradient[0] ** 2 * np.maximum(variances - covariance[0, 0], 0)
    se = np.sqrt(from_fit + (gradient[1:] * (covariance[1:, 1:] @ gradient[1:])).sum(axis=0))
    return on_log_scale(mean, se, transform.least, freedom)


def on_log_scale(mean: np.ndarray, se: np.ndarray, least: float, freedom: float) -> Confidence:
    logged = Student(np.log(mean - least), se / (mean - least), freedom)
    return Confidence(Transformed(mean, logged, Logarithm(shift=-least)), se)


def covariance_of_moments(
    transform: ResponseTransform, residuals: np.ndarray, sample: Sample, units: np.ndarray | None, freedom: float
) -> np.ndarray:
    """Of the mean residual and then the moments, from each independent unit's part in them."""
    parts = np.array([residuals, *transform.moments(residuals)])
    copies = np.ones(len(sample)) if sample.copies is None else sample.copies
    influences = (parts - np.average(parts, axis=1, weights=copies)[:, None]) * (copies / copies.sum())
    if units is not None:
        influences = np.array([np.bincount(units, own) for own in influences])
    elif sample.counts is not None:  # each of a row's observations is a unit
        influences /= np.sqrt(sample.counts)
    count = sample.n if units is None else influences.shape[1]
    return influences @ influences.T * (count / freedom)
