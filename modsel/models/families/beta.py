"""The beta family, for shares inside 0 and 1, and the beta-binomial, for events among trials that are not independent.

Both rest on a beta distribution with the shapes a = mu phi and b = (1 - mu) phi.
"""

from typing import Any

import numpy as np
from scipy.special import digamma, gammaln

from modsel.algebra.newton import Extras
from modsel.distributions import continuous, discrete
from modsel.distributions.base import Distribution
from modsel.distributions.gammas import rising_slope
from modsel.errors import ModselError
from modsel.models.families.binomial import Binomial
from modsel.models.families.joint import MEAN, JointFamily
from modsel.models.families.parts import Part, Terms, Training, bounded_exp
from modsel.models.families.weights import are_whole
from modsel.scoring.truth import BINARY, CONTINUOUS

_LINKS = ("logit", "probit", "cloglog", "cauchit")


class Beta(JointFamily):
    """A row's precision multiplies its phi."""

    name, kind, links = "beta", CONTINUOUS, _LINKS
    takes_precisions, takes_zeros, own_parts = True, ("hurdle",), (MEAN, Part.spread("phi"))

    def own_terms(self, y: np.ndarray, eta: np.ndarray, precision: Any, extras: Extras) -> Terms:
        mean, phi = self.mean(eta), precision * np.exp(extras[0])
        a, b, log_y, log_rest = mean * phi, (1 - mean) * phi, np.log(y), np.log1p(-y)
        in_a, in_b = log_y - digamma(a), log_rest - digamma(b)
        yield phi * self.function.slope(eta, mean) * (in_a - in_b)
        yield gammaln(phi) - gammaln(a) - gammaln(b) + a * log_y + b * log_rest
        yield phi * digamma(phi) + a * in_a + b * in_b

    def own_distribution(self, eta: np.ndarray, precision: Any, extras: Extras) -> Distribution:
        return continuous.Beta(self.mean(eta), precision * np.exp(extras[0]))

    def own_starts(self, rows: Training) -> list[list[Any]]:
        eta = rows.nearest(self.linked(rows.y.clip(0.01 * rows.mean(rows.y), 1 - 0.01 * rows.mean(1 - rows.y))))
        mean = self.mean(eta)
        phi = rows.mean(mean * (1 - mean)) / rows.mean(rows.precision * (rows.y - mean) ** 2)
        return [[eta, np.log(phi)]]

    def outside(self, y: np.ndarray, exposure: np.ndarray | None = None) -> tuple[np.ndarray, str]:
        return (y <= 0) | (y >= 1), "shares strictly between 0 and 1"


class BetaBinomial(JointFamily):
    """A row's precision is its trials."""

    name, kind, links = "betabinomial", BINARY, _LINKS
    limit = "binomial"
    takes_precisions = True
    own_parts = MEAN, Part.spread("phi", high="reduces to binomial (phi is infinite)")

    def own_terms(self, y: np.ndarray, eta: np.ndarray, precision: Any, extras: Extras) -> Terms:
        mean, phi, events = self.mean(eta).clip(1e-300, 1 - 1e-16), bounded_exp(extras[0]), (y * precision).round()
        others = precision - events
        in_a, in_b = rising_slope(mean * phi, events), rising_slope((1 - mean) * phi, others)
        yield self.function.slope(eta, mean) * ((in_a + events) / mean - (in_b + others) / (1 - mean))
        yield events * np.log(mean) + others * np.log1p(-mean) + discrete.beyond_binomial(events, precision, mean, phi)
        yield in_a + in_b - rising_slope(phi, precision)

    def own_distribution(self, eta: np.ndarray, precision: Any, extras: Extras) -> Distribution:
        return discrete.BetaBinomial(self.mean(eta), precision, bounded_exp(extras[0]))

    def from_mean(self, mean: np.ndarray, precision: Any) -> Distribution:
        return discrete.Binomial(mean, precision)

    def own_starts(self, rows: Training) -> list[list[Any]]:
        eta = rows.nearest(self.linked((rows.y * rows.precision + 0.5) / (rows.precision + 1)))
        return [[eta, np.log(3)], [eta, np.log(10 * rows.mean(rows.precision))]]

    def outside(self, y: np.ndarray, exposure: np.ndarray | None = None) -> tuple[np.ndarray, str]:
        return Binomial(self.link).outside(y)

    def check_to_fit(self, y: np.ndarray, precisions: Any, label: str) -> None:
        if not np.any(precisions > 1) or not are_whole(y * precisions, discrete.ROUNDED):
            raise ModselError(
                f"The betabinomial family needs the whole number of events among several trials, which {label} does "
                "not give. Write cbind(successes, failures), or pass the trials as weights=. Without trials, use "
                "binomial for classes and beta for shares."
            )
