"""The contract of a family with several linear predictors, its parts, which are all fitted together.

The first part is eta, and the others are its extras. Each follows the main formula, a formula of its own, or none, and
may take any value. By default, second derivatives come from differences of the scores.

A subclass lists its `own_parts`, and gives `own_terms`, `own_distribution` and `own_starts`. `zero=` and `hurdle=` then
add one more part to those (`zeros.py`).

`own_terms` is a generator, so that a caller who needs only the first score pays for no more. Its log density may leave
out a function of y and the precision, provided that this is 0 where y is.
"""

from abc import abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from modsel.algebra.newton import Extras
from modsel.distributions.base import Basis, Distribution
from modsel.errors import ModselError
from modsel.models.families.base import Family
from modsel.models.families.parts import MAIN, Part, Terms, Training
from modsel.models.families.zeros import CountHurdle, Zeros
from modsel.notes import Note
from modsel.sample.rows import Sample

MEAN = Part(formula=MAIN)

_NUDGE = 1e-4
_FAR = 20


@dataclass(frozen=True)
class JointFamily(Family):
    dispersion: str | None = None  # a one-sided formula
    zeros: Zeros | None = None

    takes_zeros: ClassVar[tuple[str, ...]] = ()  # which of "zero" and "hurdle"

    @property
    @abstractmethod
    def own_parts(self) -> Sequence[Part]: ...

    @abstractmethod
    def own_terms(self, y: np.ndarray, eta: np.ndarray, precision: Any, extras: Extras) -> Terms: ...

    @abstractmethod
    def own_distribution(self, eta: np.ndarray, precision: Any, extras: Extras) -> Distribution: ...

    @abstractmethod
    def own_starts(self, rows: Training) -> list[list[Any]]:
        """For each climb, what each part should start near. The likeliest to succeed comes first."""

    # The same, with any part for zeros.

    @property
    def parts(self) -> list[Part]:
        return [*self.own_parts, *([self.zeros.part] if self.zeros else [])]

    def terms(self, y: np.ndarray, eta: np.ndarray, precision: Any, extras: Extras) -> Terms:
        if self.zeros is None:
            return self.own_terms(y, eta, precision, extras)
        return self.zeros.terms(lambda y: self.own_terms(y, eta, precision, extras[:-1]), y, extras[-1])

    def at(self, eta: np.ndarray, precision: Any, extras: Extras) -> Distribution:
        if self.zeros is None:
            return self.own_distribution(eta, precision, extras)
        return self.zeros.around(self.own_distribution(eta, precision, extras[:-1]), extras[-1])

    def starts(self, rows: Training) -> list[list[Any]]:
        return self.own_starts(rows) if self.zeros is None else self.zeros.starts(self.own_starts, rows)

    def informing(self, y: np.ndarray, part: Part) -> np.ndarray | None:
        """The rows that say anything of a part, unless all do."""
        return None if self.zeros is None or part == self.zeros.part else self.zeros.informing(y)

    def expected(self, eta: np.ndarray, extras: Extras) -> np.ndarray:
        return self.at(eta, 1.0, extras).mean

    # Derivatives in eta, by differences.

    def nudge(self, eta: np.ndarray, unit: float = 1.0) -> Any:
        """A small change that rounding leaves exact. `unit` is the size of the noise, if eta has units."""
        if not self.has_units:
            return _NUDGE
        return (eta + _NUDGE * (np.abs(eta) if self.must_keep_sign else unit + 1e-8 * np.abs(eta))) - eta

    def derivatives(self, y: np.ndarray, eta: np.ndarray, precision: Any, extras: Extras) -> tuple[np.ndarray, ...]:
        """The score, the curvature, and the derivative of that."""
        nudge = self.nudge(eta, (np.abs(y).max() or 1.0) if self.has_units else 1.0)
        below, score, above = (next(self.terms(y, own, precision, extras)) for own in (eta - nudge, eta, eta + nudge))
        return score, (below - above) / (2 * nudge), (2 * score - below - above) / nudge**2

    def pull(self, y: np.ndarray, eta: np.ndarray, precision: Any, extras: Extras) -> tuple[np.ndarray, np.ndarray]:
        score, curvature, _ = self.derivatives(y, eta, precision, extras)
        return score, np.fmax(curvature, 0)

    def curvatures(self, etas: Sequence[np.ndarray]) -> Iterator[tuple[int, int, np.ndarray]] | None:
        """Minus the second derivatives in each part and in every later one, if it has a formula for them."""
        return None

    def first_eta(self, rows: Training) -> np.ndarray:
        """From means that are near the data, and inside the link's range."""
        level = rows.mean(rows.y)
        if self.must_keep_sign:
            return rows.nearest(self.linked(level))
        eta = rows.nearest(self.linked(rows.y if self.has_units else np.maximum((rows.y + level) / 2, level / 10)))
        # A level of zeros is fitted as well by an endless spread as by a mean of zero, and only that predicts it.
        return eta + _FAR * rows.toward_zeros() if self.dispersion and self.link == "log" else eta

    # What the family is.

    def __str__(self) -> str:
        name = f"{self.zeros.title} {super().__str__()}" if self.zeros else super().__str__()
        return f"{name} with varying dispersion" if self.dispersion else name

    @property
    def in_full(self) -> str:
        return ", ".join([super().__str__(), *(f"{name} {text}" for name, text in self.formulas.items())])

    @property
    def formulas(self) -> dict[str, str]:
        given = {self.zeros.argument: self.zeros.formula} if self.zeros else {}
        return given | ({"dispersion": self.dispersion} if self.dispersion else {})

    @property
    def basis(self) -> Basis:
        return "density with a mass at zero" if self.zeros and self.kind.is_continuous else super().basis

    @property
    def is_proportional(self) -> bool:
        return super().is_proportional and not isinstance(self.zeros, CountHurdle)

    @property
    def is_concave(self) -> bool:
        return self.zeros is None and super().is_concave

    @property
    def learned(self) -> list[str]:
        constants = (part for part in self.parts if part.parameter and part.formula not in self.formulas)
        return [f"the {self.name} family's {part.parameter}" for part in constants]

    def check(self, y: np.ndarray, label: str, sample: Sample) -> None:
        if (
            self.zeros
            and sample.weights is not None
            and sample.copies is None
            and (self.kind.is_continuous or sample.exposure is not None)
        ):
            raise ModselError(
                f"{self.zeros.argument}= cannot take weights as precisions or an exposure, which would not say how "
                "they change the chance of a zero. Model the total, with offset(log(exposure)) and with log(exposure) "
                f"in {self.zeros.argument}=; or pass weights_type='frequency' or 'sampling', if they are those."
            )
        super().check(y[y != 0] if self.zeros else y, label, sample)

    def equation(self, name: str, eta: str, prefix: str) -> Iterator[str]:
        """Another part's linear predictor is eta[its prefix]."""
        if self.zeros is None:
            yield from super().equation(name, eta, prefix)
        else:
            mean = f"{prefix}mu / (1 + exp({eta}[{self.zeros.part.prefix}]))"
            is_cut_off = isinstance(self.zeros, CountHurdle)
            yield f"{name} = {mean} / (1 - {self.written_zero(prefix)})" if is_cut_off else f"{name} = {mean}"
            yield from super().equation(f"{prefix}mu", eta, prefix)
        for part in self.own_parts:
            if part.parameter and part.formula in self.formulas:
                yield f"{prefix}{part.parameter} = exp({eta}[{part.prefix}])"

    def written_zero(self, prefix: str) -> str:
        """A count's own probability of zero."""
        return f"Pr(0 | {prefix}mu)"

    # What depends on the training rows.

    @property
    def cuts(self) -> list[str]:
        """Names for the intercept and the constant parts, where together they cut the scale of eta into classes."""
        return []

    def trained_on(self, y: np.ndarray, classes: Sequence[Any] | None) -> JointFamily:
        """The family that these training responses allow."""
        return self

    def strata(self, y: np.ndarray) -> list[np.ndarray]:
        """Sets of rows, each of which a fold must train on if it is to have these very parts."""
        return [y == 0, y > 0] if self.zeros else []

    def problems(self) -> list[Note]:
        return []
