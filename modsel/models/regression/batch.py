"""The engine of regressions: those that share a pool are solved for all rows, and then for all folds at once."""

from collections import defaultdict
from collections.abc import Hashable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np

from modsel.algebra import least_squares
from modsel.algebra.membership import Membership
from modsel.algebra.pool import Pool
from modsel.distributions.base import Distribution
from modsel.distributions.transformed import smearing
from modsel.errors import ModselError
from modsel.models.base import Candidate, Fitted
from modsel.models.engine import Engine, FoldFits
from modsel.models.families.weights import precisions_of
from modsel.models.findings import Detail, Evidence
from modsel.models.refit import refit
from modsel.models.regression.absorbed import Absorbed, member_of, solve_any
from modsel.models.regression.absorbed_folds import ByAbsorption
from modsel.models.regression.fitted import FittedRegression
from modsel.models.regression.folds import ByMoves, ByNewton
from modsel.models.regression.leverage import ByLeverage, left_out
from modsel.models.regression.member import Member, Place, SharedColumns
from modsel.models.regression.scatter import Scatter, predicted
from modsel.models.regression.solved import LeastSquares, Solved
from modsel.models.regression.stacked import ByStacks
from modsel.sample.rows import Sample
from modsel.threads import in_threads

_POOL_WIDTH = 64  # past this, and twice its widest member, sharing costs more than it saves

Entrants = dict[int, tuple[Member, Place]]  # of one pool, by the candidate's number


def batches(candidates: Mapping[int, Candidate], sample: Sample, failures: dict[int, str]) -> Iterator[Batch]:
    """Candidates that cannot be fitted go into `failures`."""
    members = {}
    for number, candidate in candidates.items():
        try:
            members[number] = member_of(candidate.setting, sample)
        except ModselError as error:
            failures[number] = str(error)
    for columns, entrants in _pooled(members):
        first, _ = next(iter(entrants.values()))
        pool = Pool(columns.distinct, first.weights, with_rows=True)
        alike: dict[tuple[Pool, bool], dict[int, Solved]] = defaultdict(dict)
        for number, solved in zip(
            entrants, in_threads(partial(_solved_or_reason, pool), entrants.values()), strict=True
        ):
            if isinstance(solved, str):
                failures[number] = solved
            else:
                alike[solved.pool, solved.member.design.has_fixed_span][number] = solved
        yield from (Batch(own, some, [candidates[number] for number in some]) for (own, _), some in alike.items())


def _solved_or_reason(pool: Pool, entrant: tuple[Member, Place]) -> Solved | str:
    try:
        return solve_any(entrant[0], pool, entrant[1])
    except ModselError as error:
        return str(error)


def _pooled(members: Mapping[int, Member]) -> list[tuple[SharedColumns, Entrants]]:
    pools: list[tuple[SharedColumns, Entrants]] = []
    filling: dict[Hashable, tuple[SharedColumns, Entrants]] = {}
    for number, member in members.items():
        way = member.way
        if way not in filling or not _has_room(filling[way][0], member):
            filling[way] = SharedColumns(), {}
            pools.append(filling[way])
        columns, entrants = filling[way]
        entrants[number] = member, columns.add(member)
    return pools


def _has_room(columns: SharedColumns, member: Member) -> bool:
    new = columns.count_new(member)
    return not new or len(columns.distinct) + new <= max(_POOL_WIDTH, 2 * len(member.matrix.columns))


class Batch(Engine):
    def __init__(self, pool: Pool, solved: Mapping[int, Solved], candidates: Sequence[Candidate]) -> None:
        self.pool, self.numbers, self.solved, self.candidates = pool, list(solved), list(solved.values()), candidates
        first = self.solved[0].member
        self.sample, self.is_least_squares = first.sample, first.family.is_least_squares
        self.has_leverages = self.is_least_squares and first.response.transform is None

    def k(self, member: int) -> float:
        return self.solved[member].k

    def evidence(self, member: int) -> Evidence:
        return self.solved[member].evidence()

    def fitted(self, member: int, detail: Detail) -> Fitted:
        return FittedRegression.of(self.solved[member], detail)

    def cross(self, membership: Membership, detail: Detail) -> FoldFits | None:
        if not self.solved[0].member.design.has_fixed_span:
            return ByStacks(self.solved, membership, detail)
        which = np.arange(len(self.solved))
        if self.has_leverages and membership.leaves_one_out:
            return ByLeverage(self.solved, which, membership, detail)
        if isinstance(self.solved[0], Absorbed):
            absorbed: Any = self.solved
            return ByAbsorption(absorbed, which, membership, detail) if self.is_least_squares else None
        return (ByMoves if self.is_least_squares else ByNewton)(self.solved, which, membership, detail)

    def in_sample(self, members: np.ndarray, detail: Detail) -> Iterator[Distribution]:
        some = [self.solved[member] for member in members]
        for solved, eta in zip(some, np.array([one.direction for one in some]) @ self.pool.rows.T, strict=True):
            member, moments = solved.member, []
            eta += solved.rest
            if member.response.transform is not None:
                moments = smearing(member.response.transform, member.y - eta, self.sample.copies)
            if detail is Detail.MEANS:
                yield predicted(member.setting, eta, Scatter(moments), None, None)
                continue
            scatter = Scatter(moments, list(solved.extras), solved.dispersion(), solved.freedom)
            precisions = precisions_of(member.response, member.family.kind, self.sample)
            yield predicted(member.setting, eta, scatter, precisions, self._variances(solved))

    def _variances(self, solved: Solved) -> np.ndarray | None:
        if not self.is_least_squares:
            return None
        per_weight = np.broadcast_to(1 / solved.total_weight, len(self.sample))
        parts = least_squares.leverages(self.pool.rows, per_weight, [solved.span.basis])
        return np.concatenate([part[0] + solved.own_leverages(rows) / solved.total_weight for rows, part in parts])

    def loo_mse(self) -> np.ndarray:
        values = np.full(len(self.solved), np.nan)
        if not self.has_leverages:
            return values
        which = np.flatnonzero([solved.rank < self.sample.n for solved in self.solved])
        values[which] = 0
        for members, rows, residuals, _ in left_out(self.solved, which, self.sample.counts):
            for place in np.flatnonzero(np.isnan(residuals.sum(axis=1))):
                unsound = np.flatnonzero(np.isnan(residuals[place]))
                residuals[place, unsound] = self._residuals_by_refits(members[place], rows.start + unsound)
            values[members] += np.square(residuals, out=residuals) @ self.pool.weights[rows]
        return values

    def _residuals_by_refits(self, member: int, rows: np.ndarray) -> np.ndarray:
        """Of rows whose leverage is 1."""
        solved, only = self.solved[member], {0: self.candidates[member]}
        assert isinstance(solved, LeastSquares)
        residuals = solved.residuals_of_lone_rows(rows)
        for place in np.flatnonzero(np.isnan(residuals)):
            rest = np.delete(np.arange(len(self.sample)), rows[place])
            if (point := refit(only, self.sample, rest, rows[[place]], Detail.MEANS)[0].predicted) is not None:
                residuals[place] = solved.member.y[rows[place]] - point.mean[0]
        return residuals
