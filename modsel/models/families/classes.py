"""Families for any number of classes. A class that the training rows lack has no parameters, and a probability of 0.

Multinomial: each class but the first has a linear predictor, which is its log odds against the first.

Ordinal: P(y <= j) = h(cut_j - eta). Here the first cut is 0, in whose place eta has an intercept, and each further
part is the log of the gap to the next cut, which keeps them in order.
"""

from abc import abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from itertools import combinations_with_replacement, pairwise
from typing import Any

import numpy as np

from modsel.algebra.newton import Extras
from modsel.distributions.base import Distribution
from modsel.distributions.discrete import Classes
from modsel.errors import listing
from modsel.models.families.joint import MEAN, JointFamily
from modsel.models.families.parts import MAIN, Part, Terms, Training
from modsel.notes import Note
from modsel.scoring.truth import CLASSES, ORDERED

_BEYOND = 1e30  # stands for the infinite cuts at the two ends


@dataclass(frozen=True)
class _OfClasses(JointFamily):
    classes: tuple[Any, ...] = ()
    present: tuple[int, ...] = ()  # the numbers of those in the training rows

    @abstractmethod
    def _chances(self, eta: np.ndarray, extras: Extras) -> list[np.ndarray]:
        """Of each class that is present."""

    def trained_on(self, y: np.ndarray, classes: Sequence[Any] | None) -> JointFamily:
        present = np.flatnonzero(np.bincount(y.astype(np.intp)))
        return replace(self, classes=tuple(classes or ()), present=tuple(present.tolist()))

    def state(self) -> dict[str, Any]:
        return super().state() | {"classes_present": self.present or None}

    def strata(self, y: np.ndarray) -> list[np.ndarray]:
        return [y == number for number in self.present]

    def problems(self) -> list[Note]:
        return absent_classes(self.classes, self.present)

    def own_distribution(self, eta: np.ndarray, precision: Any, extras: Extras) -> Distribution:
        chances = np.zeros((len(eta), len(self.classes)))
        for number, own in zip(self.present, self._chances(eta, extras), strict=True):
            chances[:, number] = own
        return Classes(chances)

    def from_mean(self, mean: np.ndarray, precision: Any) -> Distribution:
        return Classes(mean)

    def _shares(self, rows: Training) -> list[np.ndarray]:
        return [rows.mean(own) for own in self.strata(rows.y)]


def absent_classes(classes: Sequence[Any], present: Sequence[int]) -> list[Note]:
    absent = [label for number, label in enumerate(classes) if number not in present]
    return [Note(f"gave no probability to {listing(absent)}, which the training rows lacked")] if absent else []


class Multinomial(_OfClasses):
    name, kind, links, concave = "multinomial", CLASSES, ("logit",), ("logit",)
    takes_random_terms = False

    @property
    def own_parts(self) -> list[Part]:
        return [Part(str(self.classes[number]), MAIN) for number in self.present[1:]]

    def _softmax(self, etas: Sequence[np.ndarray]) -> tuple[list[np.ndarray], np.ndarray]:
        """The probabilities of all but the first class, and minus the log of the first's."""
        is_large = not all(eta.max(initial=0) < 600 for eta in etas)  # as under separation
        top = np.max(etas, axis=0).clip(0) if is_large else 0.0
        odds = [np.exp(eta - top if is_large else eta) for eta in etas]
        total = reduce(np.add, odds, np.exp(-top))
        return [np.divide(own, total, out=own) for own in odds], np.log(total) + top

    def _chances(self, eta: np.ndarray, extras: Extras) -> list[np.ndarray]:
        chances, log_total = self._softmax([eta, *extras])
        return [np.exp(-log_total), *chances]

    def own_terms(self, y: np.ndarray, eta: np.ndarray, precision: Any, extras: Extras) -> Terms:
        etas, seen = [eta, *extras], [own.astype(np.float64) for own in self.strata(y)[1:]]
        chances, log_total = self._softmax(etas)
        scores = [np.subtract(is_class, own, out=own) for is_class, own in zip(seen, chances, strict=True)]
        yield scores[0]
        yield reduce(np.add, map(np.multiply, seen, etas, strict=True)) - log_total
        yield from scores[1:]

    def equation(self, name: str, eta: str, prefix: str) -> Iterator[str]:
        first, *others = (self.classes[number] for number in self.present)
        yield f"{name}[{first}] = 1 / (1 + {' + '.join(f'exp({eta}[{label}])' for label in others)})"
        yield from (f"{name}[{label}] = exp({eta}[{label}]) * {name}[{first}]" for label in others)

    def curvatures(self, etas: Sequence[np.ndarray]) -> Iterator[tuple[int, int, np.ndarray]]:
        chances, _ = self._softmax(etas)
        pairs = combinations_with_replacement(enumerate(chances), 2)
        return ((p, q, one * ((p == q) - other)) for (p, one), (q, other) in pairs)

    def own_starts(self, rows: Training) -> list[list[Any]]:
        first, *others = self._shares(rows)
        return [[np.log(share / first) for share in others]]


class Ordinal(_OfClasses):
    name, kind = "ordinal", ORDERED
    links = concave = ("logit", "probit", "cloglog")

    @property
    def cuts(self) -> list[str]:
        return [f"{self.classes[below]}|{self.classes[above]}" for below, above in pairwise(self.present)]

    @property
    def own_parts(self) -> list[Part]:
        return [MEAN, *[Part()] * (len(self.present) - 2)]

    def equation(self, name: str, eta: str, prefix: str) -> Iterator[str]:
        below = [self.function.written.format(f"({prefix}cut[{cut}] - {eta})") for cut in self.cuts]
        yield f"{name}[{self.classes[self.present[0]]}] = {below[0]}"
        for number, lower, upper in zip(self.present[1:], below, [*below[1:], "1"], strict=True):
            yield f"{name}[{self.classes[number]}] = {upper} - ({lower})"

    def _cuts(self, extras: Extras) -> list[Any]:
        """With the two ends."""
        cuts = [-_BEYOND, 0.0]
        for log_gap in extras:
            cuts.append(cuts[-1] + np.exp(log_gap))
        return [*cuts, _BEYOND]

    def _between(self, lower: np.ndarray, upper: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The probability between two points, and the density at each. Near 1, it is taken from the other side."""
        if self.link == "cloglog":
            below, above = np.exp(np.minimum(lower, 700)), np.exp(np.minimum(upper, 700))
            return np.exp(-below) * -np.expm1(below - above), below * np.exp(-below), above * np.exp(-above)
        side = np.copysign(1, -(lower + upper))
        lower, upper = side * lower, side * upper
        below, above = self.mean(lower), self.mean(upper)
        return np.abs(above - below), self.function.slope(lower, below), self.function.slope(upper, above)

    def _chances(self, eta: np.ndarray, extras: Extras) -> list[np.ndarray]:
        return [self._between(lower - eta, upper - eta)[0] for lower, upper in pairwise(self._cuts(extras))]

    def own_terms(self, y: np.ndarray, eta: np.ndarray, precision: Any, extras: Extras) -> Terms:
        """Each of the extras is a number, or is shaped (fits, 1)."""
        ranks, cuts = np.searchsorted(self.present, y), np.hstack(np.broadcast_arrays(*self._cuts(extras)))
        chance, below, above = self._between(cuts.take(ranks, axis=-1) - eta, cuts.take(ranks + 1, axis=-1) - eta)
        below, above = below / chance, above / chance
        yield below - above
        yield np.log(chance)
        for rank, log_gap in enumerate(extras, 1):
            yield np.exp(log_gap) * (above * (ranks >= rank) - below * (ranks > rank))

    def own_starts(self, rows: Training) -> list[list[Any]]:
        cuts = self.linked(np.cumsum(self._shares(rows), axis=0)[:-1])
        return [[-cuts[0], *np.log(np.diff(cuts, axis=0))]]
