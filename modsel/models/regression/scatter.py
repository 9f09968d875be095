"""From a regression's linear predictor to what it predicts, for the plain fit and the engine alike.

Least squares predicts Student's t about its mean, with the variance s^2 (1 / precision + x'(X'WX)^-1 x). Any other
family takes its estimates for the truth.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from modsel.distributions.base import Distribution, Point
from modsel.distributions.continuous import Student
from modsel.distributions.transformed import restored
from modsel.formula.notation import Notation
from modsel.models.base import Setting
from modsel.saved.entry import Entry


@dataclass(frozen=True, eq=False)
class Scatter:
    """What a regression estimates beside its coefficients: each a number, or an array by fold or by cell."""

    moments: Sequence[Any] = ()  # of the residuals, for a transformed response
    extras: Sequence[Any] = ()
    dispersion: Any = None  # None where only means are wanted
    freedom: Any = np.inf  # of the residuals

    def by_cell(self, folds: np.ndarray) -> Scatter:
        """From arrays by fold, given each cell's fold."""

        def spread(values: Any) -> Any:
            return values[folds] if np.ndim(values) else values

        moments, extras = list(map(spread, self.moments)), list(map(spread, self.extras))
        return Scatter(moments, extras, spread(self.dispersion), spread(self.freedom))

    def state(self) -> dict[str, Any]:
        listed = {"moments": list(self.moments) or None, "extras": list(self.extras) or None}
        return listed | {"dispersion": self.dispersion, "freedom": self.freedom}

    @classmethod
    def restored(cls, state: Entry) -> Scatter:
        moments, extras = ([own.number() for own in state[name]] for name in ("moments", "extras"))
        dispersion = state["dispersion"].number() if state["dispersion"] else None
        return cls(moments, extras, dispersion, state["freedom"].number())


def means(setting: Setting, eta: np.ndarray, scatter: Scatter) -> np.ndarray:
    if (transform := setting.response.transform) is None:
        return setting.family.expected(eta, scatter.extras)
    return transform.smeared(eta, scatter.moments)


def written_mean(setting: Setting, name: str, prefix: str, scatter: Scatter, notation: Notation) -> Iterator[str]:
    """From the linear predictor, eta."""
    if (transform := setting.response.transform) is None:
        yield from setting.family.equation(name, f"{prefix}eta", prefix)
    else:
        yield f"{name} = {transform.written(f'{prefix}eta', scatter.moments, notation.number)}"


def predicted(setting: Setting, eta: np.ndarray, scatter: Scatter, precisions: Any, of_mean: Any) -> Distribution:
    """`of_mean` is x'(X'WX)^-1 x, under least squares."""
    family = setting.family
    if scatter.dispersion is None:
        return Point(means(setting, eta, scatter))
    if not family.is_least_squares:
        return family.at(eta, precisions / scatter.dispersion, scatter.extras)
    scale = np.sqrt(scatter.dispersion * (1 / precisions + of_mean))
    return restored(Student(eta, scale, scatter.freedom), setting.response.transform, scatter.moments)
