"""Absorb indicator columns, of which each row has at most one, without ever forming them.

Under any weights, the rows of one indicator's cell give it the coefficient that centres them. So the other columns'
coefficients are those of a fit to columns centred within cells (Frisch, Waugh and Lovell), and a row's leverage gains
its share of its cell's weight. Rows in no cell are not centred.

Centring finds the aliases among all the columns, but always blames a dense one. To drop columns from the right instead,
write each alias as a combination that is zero in every row, and eliminate from the last column backwards.

Leaving out some rows changes each cell's mean. If the rows that remain in a cell have the weight H, and t is their
weighted sum of the centred columns, the centred Gram matrix loses t t' / H as well as the rows themselves.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
lazy from scipy.sparse import csc_array

from modsel.algebra.grams import gram
from modsel.algebra.newton import Problem, is_positive, solve_or_shortest

_BLOCK = 256  # columns


class Partition:
    """Each row's cell, from 0 to `width`, which stands for none."""

    def __init__(self, codes: np.ndarray, width: int, weights: np.ndarray) -> None:
        self.codes, self.width, self.weights = codes, width, weights
        self.totals = np.bincount(codes, weights, width + 1)
        self.is_present = np.append(self.totals[:width] > 0, False)
        self.inverses = np.divide(1, self.totals, out=np.zeros(width + 1), where=self.is_present)

    def means(self, column: np.ndarray) -> np.ndarray:
        """Zero for the rows in no cell."""
        return np.bincount(self.codes, self.weights * column, self.width + 1) * self.inverses

    def reweighted(self, weights: np.ndarray) -> Partition:
        return Partition(self.codes, self.width, weights)

    def centred(self, x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """x less its means by cell, and those means."""
        means = summed(self.codes, self.width + 1, self.weights, x) * self.inverses[:, None]
        return x - means[self.codes], means


def summed(codes: np.ndarray, count: int, weights: np.ndarray, x: np.ndarray) -> np.ndarray:
    """The weighted sums of rows of x with each code."""
    return csc_array((weights, codes, np.arange(len(codes) + 1)), (count, len(codes))) @ x


def last_of_each_alias(combinations: np.ndarray) -> list[int]:
    """The columns to drop, given combinations shaped (aliases, columns) of columns that are scaled alike."""
    combinations = combinations / np.abs(combinations).max(axis=1, keepdims=True)
    mixing, dropped = np.eye(len(combinations)), []  # the eliminations so far, which reach each block only in its turn
    for start in reversed(range(0, combinations.shape[1], _BLOCK)):
        block = mixing @ combinations[:, start : start + _BLOCK]
        while len(left := np.flatnonzero((np.abs(block) > 1e-7).any(axis=0))):
            column = int(left[-1])
            pivot = int(np.abs(block[:, column]).argmax())
            factors = block[:, [column]] / block[pivot, column]
            block, mixing = (np.delete(own - factors * own[pivot], pivot, 0) for own in (block[:, :column], mixing))
            dropped.append(start + column)
    return dropped + last_of_each_alias(mixing @ combinations) if len(mixing) else dropped


@dataclass(frozen=True)
class AbsorbedProblem(Problem):
    """`x` is centred. After its coefficients comes one for each cell, scaled to keep the columns orthonormal."""

    cells: Any = None

    def levels(self, coefficients: np.ndarray) -> np.ndarray:
        """What each cell adds to the linear predictor."""
        return coefficients[..., self.x.shape[1] :] * np.sqrt(self.cells.inverses)

    def move(self, step: np.ndarray) -> np.ndarray:
        return step[..., : self.x.shape[1]] @ self.x.T + self.levels(step)[..., self.cells.codes]

    def projected(self, values: np.ndarray) -> np.ndarray:
        by_cell = np.bincount(self.cells.codes, values, self.cells.width + 1) * np.sqrt(self.cells.inverses)
        return np.append(values @ self.x, by_cell)

    def is_concave(self, curvatures: np.ndarray) -> bool:
        cells = self.cells.reweighted(curvatures)
        keeps_every_cell = bool((cells.is_present == self.cells.is_present).all())
        return keeps_every_cell and is_positive(gram(cells.centred(self.x)[0], curvatures))

    def solved(self, curvatures: np.ndarray, right: np.ndarray) -> np.ndarray:
        cells = self.cells.reweighted(curvatures)
        dense, by_cell = np.split(right, [self.x.shape[1]])
        centred, means = cells.centred(self.x)
        roots = np.sqrt(self.cells.totals) * self.cells.is_present
        step = solve_or_shortest(gram(centred, curvatures), dense - (by_cell * roots) @ means)
        return np.append(step, (by_cell * roots * cells.inverses - means @ step) * roots)
