"""The Tweedie family, for amounts that are often zero. Its density is derived in `distributions/tweedie.py`.

The power is kept above 1.01, below which the density breaks into spikes at the multiples of the dispersion.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import expit

from modsel.algebra.newton import Extras
from modsel.distributions import tweedie
from modsel.distributions.base import Basis, Distribution
from modsel.distributions.deviances import tweedie_deviance
from modsel.models.families.joint import MEAN, JointFamily
from modsel.models.families.parts import Part, Terms, Training
from modsel.scoring.truth import CONTINUOUS

LEAST_POWER, MOST_POWER = 1.01, 2 - 1e-7


def _power(eta: Any) -> Any:
    return LEAST_POWER + (MOST_POWER - LEAST_POWER) * expit(eta)


_POWER = Part(
    parameter="power",
    value=_power,
    low=f"the power is at its bound of {LEAST_POWER}, as for counts",
    high="reduces to gamma (the power is at its bound of 2)",
)


@dataclass(frozen=True)
class Tweedie(JointFamily):
    power: float | None = None  # None to estimate it

    name, kind, links, concave = "tweedie", CONTINUOUS, ("log",), ("log",)
    is_positive = takes_precisions = True

    @property
    def own_parts(self) -> list[Part]:
        return [MEAN, Part.spread("dispersion"), *([] if self.power else [_POWER])]

    @property
    def basis(self) -> Basis:
        return "density with a mass at zero"

    @property
    def in_full(self) -> str:
        return f"{super().in_full}, power {self.power:g}" if self.power else super().in_full

    @property
    def given(self) -> dict[str, float]:
        return {"power": self.power} if self.power else {}

    def own_terms(self, y: np.ndarray, eta: np.ndarray, precision: Any, extras: Extras) -> Terms:
        mean, dispersion, power = np.exp(eta), np.exp(extras[0]) / precision, self.power or _power(extras[1])
        low, high, is_positive = power - 1, 2 - power, y > 0
        yield (y - mean) * np.exp(-low * eta) / dispersion

        def on_positive(values: Any) -> Any:
            return values[..., is_positive] if np.shape(values)[-1:] == y.shape else values

        def on_all(values: np.ndarray) -> np.ndarray:
            every = np.zeros((*values.shape[:-1], len(y)))
            every[..., is_positive] = values
            return every

        series = tweedie.Series(y[is_positive], on_positive(dispersion), on_positive(power))
        misfit = tweedie_deviance(y, mean, power) / (2 * dispersion)
        yield on_all(series.value) - misfit
        in_rate = on_all(series.slope_in_rate())
        yield misfit - in_rate
        if not self.power:
            log_y = np.log(np.where(is_positive, y, 1))
            in_series = in_rate * (1 / high - log_y) - on_all(series.slope_in_shape()) / (low * high)
            in_misfit = _deviance_slope(y, eta, power) / (2 * dispersion)
            yield (in_series - in_misfit) * (power - LEAST_POWER) * expit(-extras[1])

    def own_distribution(self, eta: np.ndarray, precision: Any, extras: Extras) -> Distribution:
        return tweedie.Tweedie(np.exp(eta), np.exp(extras[0]) / precision, self.power or _power(extras[1]))

    def own_starts(self, rows: Training) -> list[list[Any]]:
        eta, power = self.first_eta(rows), self.power or _power(0)
        dispersion = rows.mean(rows.precision * tweedie_deviance(rows.y, np.exp(eta), power))
        return [[eta, np.log(dispersion), *([] if self.power else [0.0])]]

    def outside(self, y: np.ndarray, exposure: np.ndarray | None = None) -> tuple[np.ndarray, str]:
        return y < 0, "values of zero or more"


def _deviance_slope(y: np.ndarray, eta: np.ndarray, power: Any) -> np.ndarray:
    """In the power."""
    low, high = power - 1, 2 - power
    log_ratio = np.log(np.where(y > 0, y, 1)) - eta
    grown = np.expm1(high * log_ratio)
    misfit = (np.expm1(log_ratio) - grown / high) / low
    slope = ((log_ratio * (1 + grown) - grown / high) / high - misfit) / low
    return 2 * np.exp(high * eta) * np.where(y > 0, slope - eta * misfit, (1 / high - eta) / high)
