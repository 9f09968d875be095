"""One regression's columns in several folds, each of which learns some of its own.

They are formed, on all rows. But least squares needs only their products, so the folds can share the columns that
learn nothing. And where the only learned term is a plain spline, its products follow from sums of powers.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from itertools import compress

import numpy as np

from modsel.algebra.grams import grams_under
from modsel.algebra.piecewise import Pieces, Sorted
from modsel.algebra.stack import Stack
from modsel.formula.relearned import Relearned, piecewise
from modsel.models.regression.solved import Solved


@dataclass(frozen=True, eq=False)
class FoldColumns(ABC):
    """Arrays have the `folds` on their first axis. `fits` and `rows` are pairs of places in those."""

    folds: np.ndarray  # among the masks of training rows
    shapes: np.ndarray  # the penalties of the wiggles

    @abstractmethod
    def grams(self, weights: np.ndarray) -> np.ndarray:
        """Under least squares, with the response last. Otherwise without the wiggles."""

    @abstractmethod
    def at(self, fits: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """Shaped (pairs, columns)."""

    @abstractmethod
    def etas(self, coefficients: np.ndarray, fits: np.ndarray, rows: np.ndarray) -> np.ndarray: ...


@dataclass(frozen=True, eq=False)
class Formed(FoldColumns):
    x: np.ndarray  # (folds, columns, rows)
    summed: np.ndarray  # a view of what `grams` takes

    @classmethod
    def of(cls, solved: Solved, relearned: Relearned) -> Formed:
        member, is_linear = solved.member, solved.family.is_least_squares
        folds, x, shapes = relearned.stacked(member.design, solved.shifts, spare=int(is_linear))
        if not is_linear:
            return cls(folds, shapes, x, x[:, : solved.rank])
        x[:, -1] = member.target - solved.level
        return cls(folds, shapes, x[:, :-1], x)

    def grams(self, weights: np.ndarray) -> np.ndarray:
        return Stack(self.summed, weights, None).grams(weights, np.arange(len(weights)))

    def at(self, fits: np.ndarray, rows: np.ndarray) -> np.ndarray:
        return self.x[fits, :, rows]

    def etas(self, coefficients: np.ndarray, fits: np.ndarray, rows: np.ndarray) -> np.ndarray:
        return (coefficients[:, None] @ self.x).take(fits * self.x.shape[2] + rows)


@dataclass(frozen=True, eq=False)
class _Shared(FoldColumns):
    others: np.ndarray  # (the fixed columns and the response, rows)
    is_learned: np.ndarray  # of the design's columns and the response

    @staticmethod
    def _others(solved: Solved) -> tuple[np.ndarray, np.ndarray]:
        member, is_learned = solved.member, np.append(solved.member.design.are_learned, False)
        constant = [np.ones(len(member.y))] if member.has_intercept else []
        every = compress([*constant, *member.matrix.columns, member.target], ~is_learned)
        return np.array(list(every), np.float64) - np.append(solved.shifts, solved.level)[~is_learned, None], is_learned

    @abstractmethod
    def _products(self, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Of the learned columns with themselves, and with the others."""

    @abstractmethod
    def _learned_at(self, fits: np.ndarray, rows: np.ndarray) -> np.ndarray: ...

    def _learned_etas(self, coefficients: np.ndarray, fits: np.ndarray, rows: np.ndarray) -> np.ndarray:
        return np.einsum("rc,rc->r", self._learned_at(fits, rows), coefficients[fits])

    def grams(self, weights: np.ndarray) -> np.ndarray:
        own, across = self._products(weights)
        joined = np.block([[grams_under(self.others.T, weights), across.swapaxes(1, 2)], [across, own]])
        places = np.argsort(np.argsort(self.is_learned, kind="stable"))
        return joined[:, places[:, None], places]

    def at(self, fits: np.ndarray, rows: np.ndarray) -> np.ndarray:
        found, is_learned = np.empty((len(rows), len(self.is_learned) - 1)), self.is_learned[:-1]
        found[:, is_learned], found[:, ~is_learned] = self._learned_at(fits, rows), self.others[:-1, rows].T
        return found

    def etas(self, coefficients: np.ndarray, fits: np.ndarray, rows: np.ndarray) -> np.ndarray:
        is_learned = self.is_learned[:-1]
        fixed = (coefficients[:, ~is_learned] @ self.others[:-1]).take(fits * self.others.shape[1] + rows)
        return fixed + self._learned_etas(coefficients[:, is_learned], fits, rows)


@dataclass(frozen=True, eq=False)
class PartlyFormed(_Shared):
    x: np.ndarray  # (folds, learned columns, rows)

    @classmethod
    def of(cls, solved: Solved, relearned: Relearned) -> PartlyFormed:
        folds, x, shapes = relearned.stacked(solved.member.design, solved.shifts, spare=0, only_learned=True)
        return cls(folds, shapes, *cls._others(solved), x)

    def _products(self, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        weighted = self.x * weights[:, None]
        across = weighted.reshape(-1, weights.shape[1]) @ self.others.T
        return weighted @ self.x.swapaxes(1, 2), across.reshape(*self.x.shape[:2], -1)

    def _learned_at(self, fits: np.ndarray, rows: np.ndarray) -> np.ndarray:
        return self.x[fits, :, rows]


@dataclass(frozen=True, eq=False)
class Summed(_Shared):
    pieces: Pieces
    x: Sorted

    @classmethod
    def of(cls, solved: Solved, relearned: Relearned) -> Summed:
        member, design = solved.member, solved.member.design
        variable = design.variables[design.learned[0]]
        part, found = relearned.of(variable, False), piecewise(variable, member.sample)
        assert part is not None and part.pieces is not None and found is not None
        return cls(part.folds, np.empty((len(part.folds), 0, 0)), *cls._others(solved), part.pieces, found[1][0])

    def _products(self, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return self.pieces.sums(self.x, weights, self.others)

    def _learned_at(self, fits: np.ndarray, rows: np.ndarray) -> np.ndarray:
        return self.pieces.at(self.x.given[rows], fits)

    def _learned_etas(self, coefficients: np.ndarray, fits: np.ndarray, rows: np.ndarray) -> np.ndarray:
        return self.pieces.mapped(coefficients[:, None]).at(self.x.given[rows], fits)[:, 0]


def kind_for(solved: Solved) -> type[Formed | PartlyFormed | Summed]:
    member, design = solved.member, solved.member.design
    if not solved.family.is_least_squares or member.response.transform or design.smooths or not design.learned:
        return Formed
    is_alone = [term for term in design.formula.terms if design.learned[0] in term] == [tuple(design.learned)]
    return Summed if is_alone and piecewise(design.variables[design.learned[0]], member.sample) else PartlyFormed
