"""The fast path: regressions that share a pool, solved for all rows and then for all folds at once.

It gives the same predictions as refitting. Any fold where it cannot be sure of that is declined, and is refitted.
"""

from collections.abc import Iterator, Mapping

import numpy as np

from modsel.algebra import least_squares, newton
from modsel.algebra.membership import BATCH, Membership, blocks
from modsel.algebra.overdispersion import refine_with_alpha
from modsel.algebra.pool import Pool
from modsel.errors import ModselError
from modsel.models.pooled import Columns, Generalised, LeastSquares, Member, Solved
from modsel.models.regression import Regression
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
            failures[number] = str(error)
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
                failures[number] = str(error)
        if solved:
            yield Batch(pool, solved)


class Batch:
    def __init__(self, pool: Pool, solved: Mapping[int, Solved]) -> None:
        self.pool, self.numbers, self.solved = pool, list(solved), list(solved.values())
        self.directions = np.array([one.direction for one in self.solved])
        self.alphas: dict[int, np.ndarray] = {}  # by member, each fold's
        self.moments: dict[int, list[np.ndarray]] = {}
        self.by_leverage = False

    def _eta(self, which: Which) -> np.ndarray:
        """Of the fits to all rows, before levels and offsets."""
        return self.directions[which] @ self.pool.rows.T

    def leave_one_out(self, which: Which) -> Iterator[tuple[int, np.ndarray, np.ndarray]]:
        """For each least-squares member: its residuals as each row is left out, and the rows where that is unsound."""
        for some in blocks(len(which), len(self.pool.rows), BATCH, least=4):
            bases = [self.solved[member].span.basis for member in which[some]]
            leverages = least_squares.leverages(self.pool.rows, self.pool.weights, bases)
            for member, eta, leverage in zip(which[some], self._eta(which[some]), leverages, strict=True):
                solved, rest = self.solved[member], np.subtract(1, leverage, out=leverage)
                residuals = (solved.member.target - solved.level - eta) / rest
                unsound = np.flatnonzero(rest < least_squares.LEAST_KEPT)
                residuals[unsound] = 0
                yield member, residuals, unsound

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
            for member, residuals, unsound in self.leave_one_out(which):
                self.residuals[member], sound[member, membership.ids[0, unsound]] = residuals, False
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
        if solved.status is not newton.Status.CONVERGED:
            return
        problem, has_alpha = solved.problem(), solved.member.family.name == "negbin"
        alphas = np.full(membership.count, solved.alpha)
        # A mask takes a byte for each row of each fold, and alpha's search takes several floats.
        width = max(membership.n // (1 if has_alpha else 16), solved.span.rank**2, BATCH // 256)
        for folds in blocks(membership.count, width, BATCH):
            inverses, stable = newton.fold_inverses(problem, solved.solution, membership, folds)
            start, refine = (
                np.tile(solved.coordinates, (len(stable), 1)),
                refine_with_alpha if has_alpha else newton.refine,
            )
            coordinates, sound[folds] = refine(
                problem, start, alphas[folds], inverses, membership.training(folds), stable
            )
            self.coefficients[folds, :, member] = np.where(sound[folds, None], coordinates, 0) @ solved.span.basis.T
        if has_alpha:
            self.alphas[member] = alphas

    def _fold_moments(self, member: int, membership: Membership) -> list[np.ndarray]:
        solved, parts = self.solved[member], []
        rescaling, target = solved.member.response.rescaling, solved.member.target - solved.level
        assert rescaling is not None
        for folds in blocks(membership.count, membership.n, BATCH, least=4):
            training = membership.training(folds)
            residuals = target - self.coefficients[folds, :, member] @ self.pool.rows.T
            residuals *= training  # a wild held-out row must not overflow
            sums = [np.einsum("fn,fn->f", moment, training) for moment in rescaling.moments(residuals)]
            parts.append(sums / np.count_nonzero(training, axis=1))
        return list(np.hstack(parts))

    def _means(self, member: int, eta: np.ndarray, moments: list[np.ndarray]) -> np.ndarray:
        solved = self.solved[member]
        eta += solved.level
        if solved.member.offset is not None:
            eta += solved.member.offset
        rescaling = solved.member.response.rescaling
        return solved.member.family.mean(eta) if rescaling is None else rescaling.mean(eta, moments)

    def held_out(self, which: Which, membership: Membership) -> Iterator[Forecast]:
        """Each member's predictions, shaped (repeats, rows). Declined folds hold anything."""
        if self.by_leverage:
            yield from (Forecast(self.solved[member].member.y - self.residuals[member]) for member in which)
            return
        for member, eta in zip(which, membership.predict(self.pool.rows, self.coefficients[..., which]), strict=True):
            moments = [moment[membership.ids] for moment in self.moments.get(member, ())]
            alpha = self.alphas[member][membership.ids] if member in self.alphas else None
            yield Forecast(self._means(member, eta, moments), alpha)

    def in_sample(self, which: Which) -> Iterator[Forecast]:
        for member, eta in zip(which, self._eta(which), strict=True):
            solved, rescaling = self.solved[member], self.solved[member].member.response.rescaling
            moments = [] if rescaling is None else rescaling.moments(solved.member.target - solved.level - eta)
            yield Forecast(self._means(member, eta, [moment.mean() for moment in moments]), solved.alpha or None)
