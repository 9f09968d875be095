"""Least squares with absorbed indicators in every fold, from the sums of the fit to all rows.

A fold's Gram matrix of the centred columns is re-centred on its own rows, as `algebra/absorption.py` shows. A level
that the fold lacks is the average of the others. Any other lack, of a dense direction or of one cell of an interaction,
changes which columns are aliased, so that fold is declined.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from modsel.algebra.absorption import summed
from modsel.algebra.chunks import BATCH, chunks
from modsel.algebra.grams import gram
from modsel.algebra.least_squares import LEAST_RESIDUAL, solve_where_stable
from modsel.algebra.membership import Membership
from modsel.distributions.base import Distribution
from modsel.distributions.transformed import smearing
from modsel.models.engine import FoldFits
from modsel.models.findings import Detail
from modsel.models.regression.absorbed import AbsorbedLeastSquares
from modsel.models.regression.folds import TrainingSizes, precisions_by_cell
from modsel.models.regression.scatter import Scatter, predicted


@dataclass(frozen=True, eq=False)
class _Fold:
    """Arrays by cell end with the rows that are in none."""

    number: int
    gram: np.ndarray
    means: np.ndarray  # (cells, the pool's columns), over its training rows
    inverses: np.ndarray  # of each cell's training weight, or 0
    shares: np.ndarray  # each cell's of the training weight
    test: np.ndarray
    x: np.ndarray  # the held-out rows, centred on the training rows
    is_unseen: np.ndarray  # for each of those


class ByAbsorption(FoldFits):
    """A fold's indicators can outnumber its rows, so what is kept is by cell of the membership."""

    def __init__(
        self, solved: Sequence[AbsorbedLeastSquares], which: np.ndarray, membership: Membership, detail: Detail
    ) -> None:
        self.solved, self.membership, self.pool, self.cells = solved, membership, solved[0].pool, solved[0].member.cells
        self.sizes = None if detail is Detail.MEANS else TrainingSizes.of(solved[0], membership)
        self.sound = np.zeros((len(solved), membership.count), bool)
        self.eta = np.zeros((len(solved), membership.ids.size))
        self.variances = np.zeros((len(solved), 0 if self.sizes is None else membership.ids.size))
        self.sums, self.moments = np.ones(self.sound.shape), np.ones((len(solved), 2, membership.count))
        self.ranks, self._unseen = np.zeros(self.sound.shape), dict[int, np.ndarray]()
        self._counts = np.bincount(self.cells.codes, minlength=self.cells.width + 1)
        self._rests = [one.rest for one in solved]
        width = self.pool.rows.shape[1]
        for folds in chunks(membership.count, width**2, BATCH):
            grams = membership.grams(self.pool.rows, self.pool.weights, np.eye(width), folds)
            for number, own in enumerate(grams, folds.start):
                if (fold := self._recentred(number, own)) is not None:
                    for member in which.tolist():
                        self._solve(member, fold)

    def _recentred(self, number: int, uncentred: np.ndarray) -> _Fold | None:
        cells, membership, size = self.cells, self.membership, self.cells.width + 1
        rows, test = membership.held_or_kept(slice(number, number + 1))[0], membership.test(number)
        x, codes, weights = self.pool.rows.take(rows, axis=0), cells.codes[rows], cells.weights[rows]
        counts = np.bincount(codes, minlength=size)
        totals = np.bincount(codes, weights, size)
        sums = summed(codes, size, weights, x)
        if membership.kept is None:
            counts, totals, sums = self._counts - counts, cells.totals - totals, -sums
        is_absent = cells.is_present & (counts == 0)
        if is_absent.any() and len(self.solved[0].member.indicators.variables) > 1:
            return None
        inverses = np.divide(1, totals, out=np.zeros(size), where=cells.is_present & ~is_absent)
        means, shares = sums * inverses[:, None], np.where(counts > 0, totals, 0) / totals.sum()
        held = x if membership.kept is None else self.pool.rows.take(test, axis=0)
        held = held - means.take(cells.codes[test], axis=0)
        is_unseen = is_absent[cells.codes[test]]
        self._unseen[number] = test[is_unseen]
        return _Fold(number, uncentred - gram(sums, inverses), means, inverses, shares, test, held, is_unseen)

    def _solve(self, member: int, fold: _Fold) -> None:
        solved, codes, number = self.solved[member], self.cells.codes[fold.test], fold.number
        basis, residual = solved.span.basis, solved.residual
        own, right = basis.T @ fold.gram @ basis, basis.T @ fold.gram @ residual
        moves, is_stable = solve_where_stable(own[None], right[None, :, None])
        move = moves[0, :, 0]
        self.sums[member, number] = left = residual @ fold.gram @ residual - move @ right
        self.sound[member, number] = is_stable[0] and left >= LEAST_RESIDUAL * (residual @ residual)
        if not self.sound[member, number]:
            return
        self.ranks[member, number] = solved.span.rank + np.count_nonzero(fold.inverses)
        coordinates, cells = solved.coordinates + move, self.membership.cells.of(number)
        eta = fold.x @ (basis @ coordinates) + (fold.means @ solved.target)[codes] + self._rests[member][fold.test]
        if (unseen := np.flatnonzero(fold.is_unseen)).size:
            indicators = (
                solved.levels + fold.means @ (solved.target - basis @ coordinates) - solved.cell_means @ coordinates
            )
            eta[unseen] += fold.shares @ indicators - indicators[codes[unseen]]
        self.eta[member, cells] = eta

        if self.sizes is not None:
            net, of_cells = fold.x @ basis, fold.inverses[codes]
            if unseen.size:
                net[unseen] += solved.cell_means[codes[unseen]] - fold.shares @ (solved.cell_means + fold.means @ basis)
                of_cells[unseen] = fold.shares**2 @ fold.inverses
            variances = np.einsum("rc,rc->r", net @ np.linalg.inv(own), net) + of_cells
            self.variances[member, cells] = variances / self.sizes.per_share[number]
        if (transform := solved.member.response.transform) is not None:
            train, copies = self.membership.train(number), solved.member.sample.copies
            rest = solved.target - basis @ coordinates
            residuals = (self.pool.rows @ rest - (fold.means @ rest)[self.cells.codes])[train]
            moments = smearing(transform, residuals, None if copies is None else copies[train])
            self.moments[member, : len(moments), number] = moments

    def unseen(self, member: int) -> Iterator[dict[str, np.ndarray]]:
        label = self.solved[member].member.indicators.variables[0].factor.label
        return ({label: rows} for fold, rows in self._unseen.items() if len(rows) and self.sound[member, fold])

    def held_out(self, members: np.ndarray, membership: Membership, repeats: slice) -> Iterator[Distribution]:
        cells = slice(repeats.start * membership.n, repeats.stop * membership.n)
        for number in members:
            solved, scatter, precisions = self.solved[number], Scatter(list(self.moments[number])), None
            if self.sizes is not None:
                scatter = self.sizes.scatter(solved, self.sums[number], self.ranks[number], scatter.moments)
                precisions = precisions_by_cell(solved.member, membership)
            eta, variances = self.eta[number, cells], self.variances[number, cells]
            yield predicted(solved.member.setting, eta, scatter.by_cell(membership.ids.ravel()), precisions, variances)
