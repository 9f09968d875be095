"""Least squares with each row left out in turn, from its leverage h.

The row's residual grows from e to r = e / (1 - h), the residual sum loses w r^2 (1 - h), and the variance of the row's
prediction is h / (w (1 - h)), for its weight w and errors of variance 1.
"""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from modsel.algebra import least_squares
from modsel.algebra.chunks import chunks
from modsel.algebra.membership import Membership
from modsel.distributions.base import Distribution, Point
from modsel.models.engine import FoldFits
from modsel.models.findings import Detail
from modsel.models.regression.folds import TrainingSizes, precisions_by_cell
from modsel.models.regression.scatter import predicted
from modsel.models.regression.solved import Solved


def left_out(
    solved: Sequence[Solved], which: np.ndarray, counts: np.ndarray | None = None
) -> Iterator[tuple[np.ndarray, slice, np.ndarray, np.ndarray]]:
    """Some members, some rows, and their r and 1 - h, shaped (members, rows): NaN where h is too near 1.

    With `counts`, just one of a row's observations is left out.
    """
    pool = solved[0].pool
    weights = pool.weights if counts is None else pool.weights / counts
    for part in chunks(len(which), pool.rows.shape[1], 512):
        some = [solved[member] for member in which[part]]
        directions, levels = np.array([one.direction for one in some]), np.array([[one.level] for one in some])
        for rows, leverages in least_squares.leverages(pool.rows, weights, [one.span.basis for one in some]):
            kept = np.subtract(1 - some[0].own_leverages(rows) * weights[rows], leverages, out=leverages)
            kept[kept < least_squares.LEAST_KEPT] = np.nan
            residuals = np.array([one.member.target[rows] for one in some]) - levels
            residuals -= directions @ pool.rows[rows].T
            yield which[part], rows, np.divide(residuals, kept, out=residuals), kept


class ByLeverage(FoldFits):
    def __init__(self, solved: Sequence[Solved], which: np.ndarray, membership: Membership, detail: Detail) -> None:
        self.solved = solved
        self.sizes = None if detail is Detail.MEANS else TrainingSizes.of(solved[0], membership)
        self.rows = membership.rows_of(membership.cells.order)  # that each fold leaves out
        self.residuals = np.zeros((len(solved), membership.n))
        self.kept = None if self.sizes is None else np.ones_like(self.residuals)
        for members, rows, residuals, kept in left_out(solved, which):
            self.residuals[members, rows] = residuals
            if self.kept is not None:
                self.kept[members, rows] = kept
        self.repeats = membership.repeats
        self.lone = {member: self._solve_lone_rows(member) for member in which.tolist() if self.sizes is None}
        self.sound = np.zeros((len(solved), membership.count), bool)
        self.sound[which] = True
        for member, row in np.argwhere(np.isnan(self.residuals)):
            self.sound[member, membership.ids[:, row]] = False

    def _solve_lone_rows(self, member: int) -> list[dict[str, np.ndarray]]:
        """Fill in the residuals of rows that are alone in a level, and give each one's unseen factors."""
        solved: Any = self.solved[member]
        design, rows = solved.member.design, np.flatnonzero(np.isnan(self.residuals[member]))
        if not len(rows) or not design.with_levels:
            return []
        variables = {f.label: own for f, own in design.variables.items() if f in design.with_levels}
        are_lone = {label: own.counts[own.positions(solved.member.sample)] == 1 for label, own in variables.items()}
        rows = rows[np.sum(list(are_lone.values()), axis=0)[rows] == 1]
        if len(rows):
            self.residuals[member, rows] = solved.residuals_of_lone_rows(rows)
        rows = rows[~np.isnan(self.residuals[member, rows])]
        return [{label: row} for label, is_lone in are_lone.items() for row in rows[is_lone[rows], None]]

    def unseen(self, member: int) -> Iterator[dict[str, np.ndarray]]:
        return iter(self.lone.get(member, []) * self.repeats)

    def held_out(self, members: np.ndarray, membership: Membership, repeats: slice) -> Iterator[Distribution]:
        folds = membership.ids.ravel()
        for member in members:
            solved: Any = self.solved[member]
            means = np.tile(solved.member.y - self.residuals[member], membership.repeats)
            if self.sizes is None or self.kept is None:
                yield Point(means)
                continue
            weights, kept = solved.pool.weights[self.rows], self.kept[member, self.rows]
            sums = solved.deviance - weights * kept * self.residuals[member, self.rows] ** 2
            scatter = self.sizes.scatter(solved, sums, solved.rank).by_cell(folds)
            variances = (1 / kept - 1) / (weights * self.sizes.per_share)
            precisions = precisions_by_cell(solved.member, membership)
            yield predicted(solved.member.setting, means, scatter, precisions, variances[folds])
