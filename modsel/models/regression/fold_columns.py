"""One regression's columns in several folds, each of which learns some of its own.

They are formed, on all rows. But least squares needs only their products, and where the only learned term is a plain
spline, those follow from sums of powers.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np

from modsel.algebra.membership import grams_under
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


def can_sum(solved: Solved) -> bool:
    member, design = solved.member, solved.member.design
    if not solved.family.is_least_squares or member.response.transform or design.smooths or len(design.learned) > 1:
        return False
    is_alone = [term for term in design.formula.terms if design.learned[0] in term] == [tuple(design.learned)]
    return is_alone and piecewise(design.variables[design.learned[0]], member.sample) is not None


@dataclass(frozen=True, eq=False)
class Summed(FoldColumns):
    pieces: Pieces
    x: Sorted
    others: np.ndarray  # (the fixed columns and the response, rows)
    is_spline: np.ndarray  # of the design's columns and the response

    @classmethod
    def of(cls, solved: Solved, relearned: Relearned) -> Summed:
        member, design = solved.member, solved.member.design
        variable = design.variables[design.learned[0]]
        part, found = relearned.of(variable, False), piecewise(variable, member.sample)
        assert part is not None and part.pieces is not None and found is not None
        first = [False] * member.has_intercept
        is_spline = np.array(
            [*first, *np.repeat([variable.factor in one for one in design.formula.terms], design.widths), False]
        )
        every = [*[np.ones(len(member.y))] * member.has_intercept, *member.matrix.columns, member.target]
        others = np.array([every[column] for column in np.flatnonzero(~is_spline)], np.float64)
        others -= np.append(solved.shifts, solved.level)[~is_spline, None]
        return cls(part.folds, np.empty((len(part.folds), 0, 0)), part.pieces, found[1][0], others, is_spline)

    def grams(self, weights: np.ndarray) -> np.ndarray:
        own, across = self.pieces.sums(self.x, weights, self.others)
        joined = np.block([[grams_under(self.others.T, weights), across.swapaxes(1, 2)], [across, own]])
        places = np.argsort(np.argsort(self.is_spline, kind="stable"))
        return joined[:, places[:, None], places]

    def at(self, fits: np.ndarray, rows: np.ndarray) -> np.ndarray:
        found, is_spline = np.empty((len(rows), len(self.is_spline) - 1)), self.is_spline[:-1]
        found[:, is_spline], found[:, ~is_spline] = self.pieces.at(self.x.given[rows], fits), self.others[:-1, rows].T
        return found

    def etas(self, coefficients: np.ndarray, fits: np.ndarray, rows: np.ndarray) -> np.ndarray:
        is_spline = self.is_spline[:-1]
        curves = self.pieces.mapped(coefficients[:, None, is_spline]).at(self.x.given[rows], fits)[:, 0]
        return curves + (coefficients[:, ~is_spline] @ self.others[:-1]).take(fits * len(self.x.given) + rows)
