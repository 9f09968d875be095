"""A family's distribution for a row of a new group: integrated over a normal effect in the linear predictor.

Given the effect, a large count is nearly certain, so the integrands can be far sharper than the normal, and fixed nodes
would miss them. The effect z, in standard deviations, is written as c + w sinh(t), where c and w are the mode and the
width of the integrand for the response in question. The trapezoid rule in t then resolves both scales.

Effects that would take the mean out of its range are left out, and the rest are given their probability. Under an
inverse link, so are those that take the linear predictor below a tenth of its value, or the mean would be infinite.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from modsel.distributions.base import Distribution
from modsel.models.families.base import Family

_NODES = np.linspace(-1, 1, 57)
_REACH = 6.5  # standard deviations


def _nodes(
    family: Family, eta: np.ndarray, sd: np.ndarray, centre: Any, width: Any
) -> Iterator[tuple[np.ndarray, ...]]:
    """Each node's linear predictor, and the log of its weight, up to a constant."""
    span = np.arcsinh((np.abs(centre) + _REACH) / width)
    for node in _NODES:
        z = centre + width * np.sinh(span * node)
        moved, weight = eta + sd * z, np.log(np.cosh(span * node)) - z**2 / 2
        if family.must_keep_sign:
            is_inside = moved / eta > (0 if family.function.rises else 0.1)
            moved, weight = np.where(is_inside, moved, eta), np.where(is_inside, weight, -np.inf)
        yield moved, weight


def _averaged(nodes: Iterator[tuple[np.ndarray, ...]], value_at: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
    total = mass = np.zeros(())
    for moved, log_weight in nodes:
        values = value_at(moved)
        weight = np.exp(log_weight).reshape(-1, *[1] * (values.ndim - 1))
        total, mass = total + np.where(weight > 0, weight * values, 0), mass + weight
    return np.divide(total, mass)


def integrated_mean(family: Family, eta: np.ndarray, variance: np.ndarray, extras: Sequence[Any]) -> np.ndarray:
    if family.is_proportional:
        return family.expected(eta + variance / 2, extras)
    mean, new = np.array(family.expected(eta, extras)), np.flatnonzero(variance > 0)
    if len(new) and (family.must_keep_sign or family.link != "identity"):
        eta, sd, extras = eta[new], np.sqrt(variance[new]), [own[new] if np.ndim(own) else own for own in extras]
        # Between 0 and 1, a mean is steepest where its linear predictor is near zero.
        centre, width = (0.0, 1.0) if family.has_units else (np.clip(-eta / sd, -3, 3), np.minimum(1 / sd, 1))
        mean[new] = _averaged(_nodes(family, eta, sd, centre, width), lambda moved: family.expected(moved, extras))
    return mean


@dataclass(frozen=True, eq=False)
class Integrated(Distribution):
    family: Family
    eta: np.ndarray
    sd: np.ndarray  # of the effect: 0 for a known group
    precision: Any
    extras: tuple[Any, ...]

    def _given(self, eta: np.ndarray) -> Distribution:
        return self.family.at(eta, self.precision, self.extras)

    @property
    def step(self) -> Any:
        return self._given(self.eta).step

    @property
    def lack(self) -> str:
        return self._given(self.eta).lack

    def _nodes(self, y: np.ndarray) -> Iterator[tuple[np.ndarray, ...]]:
        family, centre = self.family, np.zeros(len(y))
        if family.kind.is_binary:
            y = y.clip(0, 1)
        elif family.is_positive:
            y = np.maximum(y, 0)
        usual_step = np.inf if family.has_units else 1.5
        for _ in range(60):
            eta = self.eta + self.sd * centre
            scores, curvatures = family.pull(y, eta, self.precision, self.extras)
            sharpness = 1 + self.sd**2 * curvatures
            longest = np.abs(eta) / 2 if family.must_keep_sign else usual_step
            step = np.nan_to_num((self.sd * scores - centre) / sharpness)
            centre += np.clip(step, -longest / self.sd, longest / self.sd)
            if not (step**2 * sharpness > 0.01).any():
                break
        return _nodes(family, self.eta, self.sd, np.clip(centre, -30, 30), np.nan_to_num(sharpness, nan=1) ** -0.5)

    def _by_rows(
        self, y: np.ndarray, of_known: Callable[[Distribution], Any], of_new: Callable[..., Any]
    ) -> np.ndarray:
        values, new = np.array(of_known(self._given(self.eta))), np.flatnonzero(self.sd > 0)
        if len(new):
            values[new] = of_new(self.take(new), y[new])
        return values

    def _log_density(self, y: np.ndarray) -> np.ndarray:
        total, mass = np.full(len(y), -np.inf), np.full(len(y), -np.inf)
        for moved, weight in self._nodes(y):
            total, mass = np.logaddexp(total, weight + self._given(moved).log_density(y)), np.logaddexp(mass, weight)
        return total - mass

    def log_density(self, y: np.ndarray) -> np.ndarray:
        return self._by_rows(y, lambda given: given.log_density(y), Integrated._log_density)

    def _cdf(self, y: np.ndarray) -> np.ndarray:
        return _averaged(self._nodes(y), lambda moved: self._given(moved).cdf(y))

    def cdf(self, y: np.ndarray) -> np.ndarray:
        return self._by_rows(y, lambda given: given.cdf(y), Integrated._cdf)

    def below(self, y: np.ndarray) -> np.ndarray:
        return super().below(y) * (y > 0) if self.family.basis != "density" else super().below(y)
