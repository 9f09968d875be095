"""The fast path: regressions that share a pool, solved for all rows and then for all folds at once.

It gives the same predictions as refitting. Any fold where it cannot be sure of that is declined, and is refitted.
"""

from collections.abc import Iterator, Mapping

import numpy as np

from modsel.algebra import least_squares
from modsel.algebra.membership import BATCH, Membership, chunks
from modsel.algebra.pool import Pool
from modsel.errors import ModselError
from modsel.formula.response import smearing
from modsel.models.regression.candidate import Regression
from modsel.models.regression.maxima import can_start_folds, in_folds
from modsel.models.regression.pooled import Columns, Generalised, LeastSquares, Member, Solved
from modsel.sample.rows import Sample
from modsel.scoring.predictions import Forecast, Which

_POOL_WIDTH = 64  # past this, and twice its widest member, sharing costs more than it saves


def batches(regressions: Mapping[int, Regression], sample: Sample, failures: dict[int, str]) -> Iterator["Batch"]:
    """Candidates that cannot be fitted go into `failures`."""
    pools: list[tuple[Columns, dict[int, Member]]] = []
    filling: dict[tuple[bool, bool], tuple[Columns, dict[int, Member]]] = {}
    for number, regression in regressions.items():
        try:
            member = regression.member(sample)
        except ModselError as error:
            failures[number] = f"on all rows, {error}"
            continue
        kind, own = (regression.family.is_least_squares, regression.response.rescaling is None), member.matrix.columns
        columns = filling[kind][0] if kind in filling else None
        new = 0 if columns is None else columns.count_new(own)
        if columns is None or (new and len(columns.distinct) + new > max(_POOL_WIDTH, 2 * len(own))):
            filling[kind] = Columns(), {}
            pools.append(filling[kind])
        member.enter(filling[kind][0])
        filling[kind][1][number] = member

    for columns, members in pools:
        pool, solved = Pool(columns.distinct, next(iter(members.values())).weights, with_rows=True), {}
        for number, member in members.items():
            try:
                solved[number] = member.solve(pool)
            except ModselError as error:
                failures[number] = f"on all rows, {error}"
        if solved:
            yield Batch(pool, solved)


class Batch:
    def __init__(self, pool: Pool, solved: Mapping[int, Solved]) -> None:
        self.pool, self.numbers, self.solved = pool, list(solved), list(solved.values())
        self.directions = np.array([one.direction for one in self.solved])
        self.alphas: dict[int, np.ndarray] = {}  # by member, each fold's
        self.moments: dict[int, list[np.ndarray]] = {}
        self.by_leverage = False

    def leave_one_out(
        self, which: Which, counts: np.ndarray | None = None
    ) -> Iterator[tuple[Which, slice, np.ndarray]]:
        """Some least-squares members, some rows, and the residuals as each is left out: NaN where that is unsound.

        With `counts`, just one of a row's observations is left out.
        """
        weights = self.pool.weights if counts is None else self.pool.weights / counts
        for some in chunks(len(which), self.pool.rows.shape[1], 512):
            solved, directions = [self.solved[member] for member in which[some]], self.directions[which[some]]
            bases, levels = [one.span.basis for one in solved], np.array([[one.level] for one in solved])
            for rows, leverage in least_squares.leverages(self.pool.rows, weights, bases):
                rest = np.subtract(1, leverage, out=leverage)
                rest[rest < least_squares.LEAST_KEPT] = np.nan
                residuals = np.array([one.member.target[rows] for one in solved]) - levels
                residuals -= directions @ self.pool.rows[rows].T
                yield which[some], rows, np.divide(residuals, rest, out=residuals)

    def cross(self, membership: Membership) -> np.ndarray:
        """Solve the folds. Returns which are sound, shaped (members, folds)."""
        sound = np.zeros((len(self.solved), membership.count), bool)
        which = np.flatnonzero([solved.member.design.has_fixed_span for solved in self.solved])
        first = self.solved[0]
        if not len(which):
            return sound
        if isinstance(first, LeastSquares) and first.member.response.rescaling is None and membership.leaves_one_out:
            self.by_leverage, self.residuals = True, np.zeros((len(self.solved), membership.n))
            sound[which] = True
            for members, rows, residuals in self.leave_one_out(which):
                self.residuals[members, rows] = residuals
            for member, row in np.argwhere(np.isnan(self.residuals)):
                sound[member, membership.ids[:, row]] = False
            return sound

        self.coefficients = np.tile(self.directions.T, (membership.count, 1, 1))
        if isinstance(first, Generalised):
            for member in which.tolist():
                self._cross_generalised(member, membership, sound[member])
            return sound
        bases, residuals = (
            [self.solved[m].span.basis for m in which],
            np.array([self.solved[m].residual for m in which]),
        )
        moves, sound[which] = least_squares.fold_moves(self.pool.rows, self.pool.weights, bases, residuals, membership)
        self.coefficients[..., which] += moves
        if first.member.response.rescaling is not None:
            self.moments = {member: self._fold_moments(member, membership) for member in which.tolist()}
        return sound

    def _cross_generalised(self, member: int, membership: Membership, sound: np.ndarray) -> None:
        solved = self.solved[member]
        assert isinstance(solved, Generalised)
        family, problem, alphas = solved.member.family, solved.problem(), np.zeros(membership.count)
        if solved.is_completely_separated or not can_start_folds(problem, family, solved.maximum):
            return
        # A mask takes a byte for each row of each fold, and alpha's search takes several floats.
        width = max(membership.n // (1 if family.has_alpha else 16), solved.span.rank**2, BATCH // 256)
        for folds in chunks(membership.count, width, BATCH):
            coordinates, alphas[folds], sound[folds] = in_folds(problem, family, solved.maximum, membership, folds)
            self.coefficients[folds, :, member] = np.where(sound[folds, None], coordinates, 0) @ solved.span.basis.T
        if family.has_alpha:
            self.alphas[member] = alphas

    def _fold_moments(self, member: int, membership: Membership) -> list[np.ndarray]:
        solved, parts = self.solved[member], []
        rescaling, target = solved.member.response.rescaling, solved.member.target - solved.level
        assert rescaling is not None
        copies = solved.member.sample.copies
        for folds in chunks(membership.count, membership.n, BATCH, least=4):
            training = membership.training(folds)
            residuals = target - self.coefficients[folds, :, member] @ self.pool.rows.T
            residuals *= training  # a wild held-out row must not overflow
            weights = training if copies is None else training * copies
            sums = [np.einsum("fn,fn->f", moment, weights) for moment in rescaling.moments(residuals)]
            parts.append(sums / weights.sum(axis=1))
        return list(np.hstack(parts))

    def _means(self, member: int, eta: np.ndarray, moments: list[np.ndarray]) -> np.ndarray:
        solved = self.solved[member]
        eta = eta + solved.level
        if solved.member.offset is not None:
            eta += solved.member.offset
        rescaling = solved.member.response.rescaling
        return solved.member.family.mean(eta) if rescaling is None else rescaling.mean(eta, moments)

    def held_out(self, which: Which, membership: Membership) -> Iterator[Forecast]:
        """Each member's predictions, shaped (repeats, rows). Declined folds hold anything."""
        if self.by_leverage:
            for member in which:
                yield Forecast(
                    np.broadcast_to(self.solved[member].member.y - self.residuals[member], membership.ids.shape)
                )
            return
        for member, eta in zip(which, membership.predict(self.pool.rows, self.coefficients[..., which]), strict=True):
            moments = [moment[membership.ids] for moment in self.moments.get(member, ())]
            alpha = self.alphas[member][membership.ids] if member in self.alphas else None
            yield Forecast(self._means(member, eta, moments), alpha)

    def in_sample(self, which: Which) -> Iterator[Forecast]:
        for member, eta in zip(which, self.directions[which] @ self.pool.rows.T, strict=True):
            solved, rescaling = self.solved[member], self.solved[member].member.response.rescaling
            moments = []
            if rescaling is not None:
                moments = smearing(rescaling, solved.member.target - solved.level - eta, solved.member.sample)
            yield Forecast(self._means(member, eta, moments), solved.alpha or None)
