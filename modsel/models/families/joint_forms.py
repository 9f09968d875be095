"""The single families as they are fitted with `zero=`, `hurdle=` or `dispersion=`."""

from collections.abc import Callable
from typing import Any, ClassVar

import numpy as np

from modsel.algebra.newton import Extras
from modsel.distributions.base import Distribution
from modsel.distributions.discrete import Counts
from modsel.distributions.gammas import log_rising, rising_slope, stirling_error, stirling_slope
from modsel.models.families.continuous import Gamma, Gaussian, InverseGaussian
from modsel.models.families.exponential import ExponentialFamily
from modsel.models.families.joint import MEAN, JointFamily
from modsel.models.families.negbin import NegativeBinomial
from modsel.models.families.parts import Part, Terms, Training, bounded_exp
from modsel.models.families.poisson import Poisson

_LEAST_THETA = 1e-11  # under a hurdle the mean falls with theta, and must not reach rounding error


class _JointForm(JointFamily):
    form_of: ClassVar[type[ExponentialFamily]]

    def __init_subclass__(cls) -> None:
        if hasattr(cls, "form_of"):
            for name in ("name", "kind", "links", "is_positive", "limit"):
                setattr(cls, name, getattr(cls.form_of, name))

    @property
    def single(self) -> ExponentialFamily:
        return self.form_of(self.link)

    def outside(self, y: np.ndarray, exposure: np.ndarray | None = None) -> tuple[np.ndarray, str]:
        return self.single.outside(y, exposure)


class JointPoisson(_JointForm):
    form_of, takes_zeros, own_parts = Poisson, ("zero", "hurdle"), (MEAN,)

    def own_terms(self, y: np.ndarray, eta: np.ndarray, precision: Any, extras: Extras) -> Terms:
        mean = self.valid_mean(eta)
        yield self.in_eta(y - mean, eta, mean)
        yield y * self.log_mean(eta, mean) - mean

    def own_distribution(self, eta: np.ndarray, precision: Any, extras: Extras) -> Distribution:
        return Counts(self.mean(eta))

    def own_starts(self, rows: Training) -> list[list[Any]]:
        return [[self.first_eta(rows)]]

    def written_zero(self, prefix: str) -> str:
        return f"exp(-{prefix}mu)"

    def log_mean(self, eta: np.ndarray, mean: np.ndarray) -> np.ndarray:
        return eta if self.link == "log" else np.log(mean)

    def in_eta(self, score: np.ndarray, eta: np.ndarray, mean: np.ndarray) -> np.ndarray:
        """From a score in the log of the mean."""
        return score if self.link == "log" else score * self.function.slope(eta, mean) / mean


class JointNegativeBinomial(JointPoisson):
    form_of = NegativeBinomial  # type: ignore[assignment]
    own_parts = MEAN, Part.spread("theta", high="reduces to Poisson (theta is infinite)")  # type: ignore[assignment]

    def own_terms(self, y: np.ndarray, eta: np.ndarray, precision: Any, extras: Extras) -> Terms:
        mean, theta = self.valid_mean(eta), _LEAST_THETA + bounded_exp(extras[0])
        ratio = mean / theta
        score = (y - mean) / (1 + ratio)
        yield self.in_eta(score, eta, mean)
        widening = np.log1p(ratio)
        yield _by_count(log_rising, theta, y) + y * self.log_mean(eta, mean) - (y + theta) * widening
        yield (_by_count(rising_slope, theta, y) + y - score - theta * widening) * (1 - _LEAST_THETA / theta)

    def own_distribution(self, eta: np.ndarray, precision: Any, extras: Extras) -> Distribution:
        return Counts(self.mean(eta), 1 / (_LEAST_THETA + bounded_exp(extras[0])))

    def written_zero(self, prefix: str) -> str:
        return f"(1 + {prefix}mu / {prefix}theta)^-{prefix}theta"

    def own_starts(self, rows: Training) -> list[list[Any]]:
        """As without other parts, there can be a maximum near the Poisson beside one far from it."""
        eta = self.first_eta(rows)
        mean = self.mean(eta)
        alpha = rows.mean((rows.y - mean) ** 2 - mean) / rows.mean(mean**2)
        return [[eta, -np.log(alpha.clip(0.1, 10))], [eta, np.log(30 * rows.mean(rows.y) + 30)]]


def _by_count(function: Callable[[Any, Any], np.ndarray], theta: Any, y: np.ndarray) -> np.ndarray:
    """Gamma functions are slow, so where a fit has one theta they are taken once for each count."""
    if np.shape(theta)[-1:] != (1,):
        return function(theta, y)
    counts, which = np.unique(y, return_inverse=True)
    return function(theta, counts).take(which, axis=-1)


class _Dispersed(_JointForm):
    """A row's log density is -w deviance / 2, plus a function of its precision w over the dispersion."""

    takes_precisions = True
    own_parts = MEAN, Part.spread("dispersion")
    exponent: ClassVar[int] = 1  # of the second part's parameter, in the dispersion

    def own_terms(self, y: np.ndarray, eta: np.ndarray, precision: Any, extras: Extras) -> Terms:
        precision = precision * np.exp(-self.exponent * extras[0])
        yield precision * self.single.score(y, eta, ())
        misfit = precision * self.single.deviance(y, eta, ()) / 2
        yield self.constant(precision) - misfit
        yield self.exponent * (misfit - self.constant_slope(precision))

    def constant(self, precision: np.ndarray) -> np.ndarray:
        return np.log(precision) / 2

    def constant_slope(self, precision: np.ndarray) -> Any:
        """In the log of the precision."""
        return 0.5

    def own_distribution(self, eta: np.ndarray, precision: Any, extras: Extras) -> Distribution:
        return self.single.at(eta, precision * np.exp(-self.exponent * extras[0]), ())

    def own_starts(self, rows: Training) -> list[list[Any]]:
        eta = self.first_eta(rows)
        return [[eta, np.log(rows.mean(rows.precision * self.single.deviance(rows.y, eta, ()))) / self.exponent]]


class JointGaussian(_Dispersed):
    form_of, concave, exponent = Gaussian, Gaussian.concave, 2
    own_parts = MEAN, Part.spread("sigma")


class JointGamma(_Dispersed):
    form_of, concave, takes_zeros = Gamma, Gamma.concave, ("hurdle",)

    def constant(self, precision: np.ndarray) -> np.ndarray:
        return super().constant(precision) - stirling_error(precision)

    def constant_slope(self, precision: np.ndarray) -> Any:
        return 0.5 - stirling_slope(precision)


class JointInverseGaussian(_Dispersed):
    form_of, concave, takes_zeros = InverseGaussian, InverseGaussian.concave, ("hurdle",)


JOINT_FORMS: dict[type, type[JointFamily]] = {
    form.form_of: form
    for form in (JointPoisson, JointNegativeBinomial, JointGaussian, JointGamma, JointInverseGaussian)
}
