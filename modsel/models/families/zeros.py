"""Zeros with a model of their own. Its linear predictor is the logit of a probability p, as in glmmTMB.

Let f be the family's own probabilities, and s its own scores.

- Inflation adds zeros: a zero has the probability p + (1 - p) f(0), and any other value (1 - p) f(y). With r the chance
  that a row came from the family, which is 1 above zero, its scores are r s, and that of the logit is 1 - r - p.
- A hurdle decides all the zeros: they have the probability p, and any other value (1 - p) f(y) / (1 - f(0)).

An inflated likelihood can have several maxima, since either part can explain a zero. So it is climbed from three
starts, in which the family explains nearly all the zeros, some of them, or none.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from scipy.special import logit

from modsel.distributions.base import Distribution
from modsel.distributions.deviances import EPSILON
from modsel.distributions.zeros import WithZeros
from modsel.models.families.links import LINKS
from modsel.models.families.parts import Part, Terms, Training

_SURE = -np.log(EPSILON)  # a predicted probability is clipped as a binary one is

OwnTerms = Callable[[np.ndarray], Terms]  # from the responses
OwnStarts = Callable[[Training], list[list[Any]]]


def _log_chance(logits: np.ndarray) -> np.ndarray:
    """Several times faster than scipy's log_expit."""
    return np.minimum(logits, 0) - np.log1p(np.exp(-np.abs(logits)))


def _logit_of_zeros(rows: Training) -> np.ndarray:
    return logit(rows.mean(rows.y == 0).clip(1e-3, 1 - 1e-3))


@dataclass(frozen=True)
class Zeros(ABC):
    formula: str

    argument: ClassVar[str]  # of `glm`
    title: ClassVar[str]
    part: ClassVar[Part]

    @abstractmethod
    def terms(self, own: OwnTerms, y: np.ndarray, logits: np.ndarray) -> Terms: ...

    @abstractmethod
    def around(self, own: Distribution, logits: np.ndarray) -> Distribution: ...

    @abstractmethod
    def starts(self, own: OwnStarts, rows: Training) -> list[list[Any]]: ...

    @abstractmethod
    def informing(self, y: np.ndarray) -> np.ndarray | None:
        """The rows that say anything of the family's own parts, unless all do."""


class Inflation(Zeros):
    argument, title = "zero", "zero-inflated"
    part = Part("zero", "zero", low="the inflation vanishes", high="zeros are certain", ratio="odds ratio")

    def terms(self, own: OwnTerms, y: np.ndarray, logits: np.ndarray) -> Terms:
        terms = own(y)
        score, log_density = next(terms), next(terms)
        odds = log_density - logits + np.where(y == 0, 0, np.inf)  # that the row came from the family, as a logit
        from_family = LINKS["logit"].inverse(odds)
        yield from_family * score
        yield log_density + _log_chance(-logits) - _log_chance(odds)
        yield from (from_family * score for score in terms)
        yield LINKS["logit"].inverse(-odds) - LINKS["logit"].inverse(logits)

    def around(self, own: Distribution, logits: np.ndarray) -> Distribution:
        logits = np.minimum(logits, _SURE)
        log_kept, own_zero = _log_chance(-logits), own.log_density(np.zeros(len(own.mean)))
        return WithZeros.of(own, np.logaddexp(_log_chance(logits), log_kept + own_zero), log_kept)

    def starts(self, own: OwnStarts, rows: Training) -> list[list[Any]]:
        of_all, of_positive = own(rows)[0], own(rows.only(rows.y > 0))[0]
        by_row = _logit_of_zeros(rows) + 4 * ((rows.y == 0) - rows.mean(rows.y == 0))
        return [[*of_all, by_row - 1], [*of_all, -3.0], [*of_positive, by_row]]

    def informing(self, y: np.ndarray) -> None:
        return None


class Hurdle(Zeros):
    """For a family that gives no zeros of its own."""

    argument, title = "hurdle", "hurdle"
    part = Part("hurdle", "hurdle", low="zeros are ruled out", high="zeros are certain", ratio="odds ratio")

    def _above_zero(self, own: OwnTerms, y: np.ndarray) -> Terms:
        return own(np.where(y > 0, y, 0.5))  # any value in the family's range will do for the zeros

    def _log_above_zero(self, own: Distribution) -> Any:
        """Of the family's own probability."""
        return 0.0

    def terms(self, own: OwnTerms, y: np.ndarray, logits: np.ndarray) -> Terms:
        terms, is_zero = self._above_zero(own, y), y == 0
        yield np.where(is_zero, 0, next(terms))
        yield np.where(is_zero, logits, next(terms)) + _log_chance(-logits)
        yield from (np.where(is_zero, 0, score) for score in terms)
        yield is_zero - LINKS["logit"].inverse(logits)

    def around(self, own: Distribution, logits: np.ndarray) -> Distribution:
        logits = np.clip(logits, -_SURE, _SURE)
        return WithZeros.of(own, _log_chance(logits), _log_chance(-logits) - self._log_above_zero(own))

    def starts(self, own: OwnStarts, rows: Training) -> list[list[Any]]:
        return [[*start, _logit_of_zeros(rows)] for start in own(rows.only(rows.y > 0))]

    def informing(self, y: np.ndarray) -> np.ndarray:
        return y > 0


class CountHurdle(Hurdle):
    """The family's own zeros are cut off."""

    def _above_zero(self, own: OwnTerms, y: np.ndarray) -> Terms:
        at_y, at_zero = own(y), own(np.zeros(1))
        score, log_zero = next(at_zero), next(at_zero)
        odds = 1 / np.expm1(-log_zero)
        yield next(at_y) + odds * score
        yield next(at_y) + np.log1p(odds)
        yield from (one + odds * other for one, other in zip(at_y, at_zero, strict=True))

    def _log_above_zero(self, own: Distribution) -> Any:
        return np.log(-np.expm1(own.log_density(np.zeros(len(own.mean)))))
