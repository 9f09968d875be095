"""The contract of a family with a single linear predictor.

The mean is mu = h(eta), for the linear predictor eta. Beside it, a family may have

- a dispersion, which scales the variance and moves no coefficient. It is the deviance over the observations;
- extras, such as a shape, which are fitted by turns with the coefficients (`algebra/turns.py`). Standard errors take
  them as known, so they should be orthogonal to the mean.

A subclass names itself, its kind and its links, and gives `distribution`, `score` and `information`. Everything else
has a default that follows from those. One that takes precisions also needs a `deviance`.

`extras` holds one entry for each name in `extra_names`.
"""

from abc import abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from modsel.algebra.newton import Extras, Problem
from modsel.algebra.turns import extras_by_differences
from modsel.distributions.base import Distribution
from modsel.errors import ModselError
from modsel.models.families.base import Family
from modsel.models.families.weights import Weights
from modsel.notes import Note


@dataclass(frozen=True)
class SingleFamily(Family):
    extra_names: ClassVar[tuple[str, ...]] = ()

    @abstractmethod
    def distribution(self, mean: np.ndarray, precision: Any, extras: Extras) -> Distribution:
        """`precision` is each row's own, over any dispersion."""

    @abstractmethod
    def score(self, y: np.ndarray, eta: np.ndarray, extras: Extras) -> np.ndarray:
        """The derivative of each row's log density in eta, at a precision of 1, as a new array."""

    @abstractmethod
    def information(self, eta: np.ndarray, extras: Extras) -> np.ndarray:
        """The variance of the score."""

    def at(self, eta: np.ndarray, precision: Any, extras: Extras) -> Distribution:
        return self.distribution(self.mean(eta), precision, extras)

    def pull(self, y: np.ndarray, eta: np.ndarray, precision: Any, extras: Extras) -> tuple[np.ndarray, np.ndarray]:
        scores, curvatures = self.derivatives(y, eta, extras)
        return precision * scores, precision * np.fmax(curvatures, self.information(eta, extras))

    # What the family is.

    @property
    def k(self) -> int:
        """Its parameters, beside the coefficients."""
        return len(self.extra_names) + int(self.has_dispersion)

    @property
    def learned(self) -> list[str]:
        return [f"the {self.name} family's {name}" for name in self.extra_names]

    def parameters(self, dispersion: float, extras: Extras) -> dict[str, float]:
        """As users know them."""
        named = dict(zip(self.extra_names, extras, strict=True))
        return {"dispersion": dispersion, **named} if self.scales_errors else named

    def in_statsmodels(self, extras: Extras) -> tuple[str, dict[str, float]]:
        """The name of its class there, and that class's options."""
        raise ModselError(f"statsmodels has no {self.name} family. Use .chosen, or result[name], for the fit.")

    # What the solver needs.

    @property
    def can_separate(self) -> bool:
        return not self.kind.is_continuous and not self.has_units

    @property
    def edge(self) -> float | None:
        return 0.0 if self.kind.has_counts and self.has_units else None

    def curvature(self, y: np.ndarray, eta: np.ndarray, extras: Extras) -> np.ndarray:
        """Minus the derivative of the score. A finite difference is good to ten digits."""
        step = 1e-6 * (np.abs(eta) if self.has_units else 1)
        return (self.score(y, eta - step, extras) - self.score(y, eta + step, extras)) / (2 * step)

    def derivatives(self, y: np.ndarray, eta: np.ndarray, extras: Extras) -> tuple[np.ndarray, np.ndarray]:
        """The score and the curvature, as new arrays."""
        return self.score(y, eta, extras), self.curvature(y, eta, extras)

    def bend(self, y: np.ndarray, eta: np.ndarray, extras: Extras) -> np.ndarray:
        """The derivative of the curvature."""
        step = 3e-4 * (np.abs(eta) if self.has_units else 1)
        around = self.score(y, eta - step, extras) + self.score(y, eta + step, extras)
        return (2 * self.score(y, eta, extras) - around) / step**2

    def deviance(self, y: np.ndarray, eta: np.ndarray, extras: Extras) -> np.ndarray:
        """Minus twice each row's log density. Under a dispersion, it must be measured from a perfect fit."""
        return -2 * self.distribution(self.valid_mean(eta), 1.0, extras).log_density(y)

    def starts(self, y: np.ndarray, level: float) -> list[np.ndarray]:
        """Means near the data, and inside the link's range: several sets, unless the likelihood is concave."""
        if level <= 0:
            return [np.full_like(y, level)]
        halfway = np.maximum((y + level) / 2, level / 10)
        return [halfway] if self.is_concave else [halfway, np.where(y > 0, y, level / 10), np.full_like(y, level)]

    @property
    def extra_starts(self) -> list[np.ndarray]:
        """The extras that each climb starts from."""
        return [np.zeros(len(self.extra_names))]

    def best_extras(
        self, problem: Problem, coefficients: np.ndarray, weights: np.ndarray, start: np.ndarray, tolerance: float
    ) -> np.ndarray:
        return extras_by_differences(problem, coefficients, weights, start, tolerance)

    def extras_from(self, free: np.ndarray) -> np.ndarray:
        """From values that may be anything, for a solver that respects no bounds."""
        return free

    def free_start(self, extras: np.ndarray) -> np.ndarray:
        """Such values to start from, given the extras of a fit without random effects."""
        return extras

    def extras_unit(self, extras: np.ndarray, size: float) -> np.ndarray:
        return np.ones_like(extras)

    # What a fit says.

    def loglik(self, y: np.ndarray, mean: np.ndarray, weights: Weights, deviance: float, extras: Extras) -> float:
        """NaN where the responses and weights have no distribution."""
        precision = weights.precisions / self.dispersion(deviance, weights.n, weights.each.sum())
        return float(weights.copies @ self.distribution(mean, precision, extras).log_density(y))

    def dispersion(self, deviance: Any, n: Any, weight: Any) -> Any:
        """From the deviance, observations and weight of one fit or of several. An exact fit leaves only rounding."""
        return np.maximum(deviance, 1e-28 * weight) / n if self.has_dispersion else 1.0

    def pearson(self, y: np.ndarray, eta: np.ndarray, extras: Extras) -> np.ndarray:
        """Each row's squared score over its variance."""
        return self.score(y, eta, extras) ** 2 / self.information(eta, extras)

    def problems(self, y: np.ndarray, eta: np.ndarray, weights: Weights, extras: Extras, rank: int) -> list[Note]:
        """What a reader should know of a fit that converged."""
        return []


def single(family: Family) -> SingleFamily:
    assert isinstance(family, SingleFamily)
    return family
