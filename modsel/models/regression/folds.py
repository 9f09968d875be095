"""A pool's regressions in every fold, from their fits to all rows."""

from abc import abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from modsel.algebra import least_squares
from modsel.algebra.chunks import BATCH, chunks
from modsel.algebra.membership import Membership
from modsel.algebra.newton import by_fold
from modsel.distributions.base import Distribution
from modsel.models.engine import FoldFits
from modsel.models.families.weights import precisions_of
from modsel.models.findings import Detail
from modsel.models.regression.maxima import can_start_folds, in_folds
from modsel.models.regression.member import Member
from modsel.models.regression.rare import RareLevels
from modsel.models.regression.scatter import Scatter, predicted
from modsel.models.regression.solved import Generalised, LeastSquares, Solved
from modsel.notes import Note
from modsel.threads import in_threads


@dataclass(frozen=True)
class TrainingSizes:
    """Of each fold, as its own fit would count them."""

    n: np.ndarray
    per_share: np.ndarray  # the weight that a share of 1 in the pool's weights stands for
    share: np.ndarray  # of the pool's weights

    @classmethod
    def of(cls, solved: Solved, membership: Membership) -> TrainingSizes:
        sample = solved.member.sample
        n = membership.training_sums(np.ones(len(sample)) if sample.counts is None else sample.counts)
        share = membership.training_sums(solved.pool.weights)
        # Sampling weights are scaled to a mean of 1 within each fold.
        per_share = n / share if sample.weights_type == "sampling" else np.full(len(n), solved.total_weight)
        return cls(n, per_share, share)

    def scatter(self, solved: LeastSquares, sums: np.ndarray, ranks: Any, moments: Any = ()) -> Scatter:
        """Of least squares, from each fold's residual sum under the pool's weights."""
        freedom = np.where(self.n > ranks, self.n - ranks, np.nan)
        sums = np.maximum(sums, solved.least_deviance * self.share)
        return Scatter(moments, (), sums * self.per_share / freedom, freedom)


def precisions_by_cell(member: Member, membership: Membership) -> Any:
    precisions = precisions_of(member.response, member.family.kind, member.sample)
    return np.tile(precisions, membership.repeats) if np.ndim(precisions) else precisions


class _ByCoefficients(FoldFits):
    """Each fold's fit is kept as a direction in the pool. Only the members in `which` are fitted."""

    def __init__(self, solved: Sequence[Solved], which: np.ndarray, membership: Membership, detail: Detail) -> None:
        self.solved, self.membership, self.pool = solved, membership, solved[0].pool
        self.sizes = None if detail is Detail.MEANS else TrainingSizes.of(solved[0], membership)
        self.sound = np.zeros((len(solved), membership.count), bool)
        whole = np.array([one.direction for one in solved])
        self.directions = np.tile(whole.T, (membership.count, 1, 1))  # (folds, the pool's columns, members)
        self.rare: dict[int, RareLevels] = {}  # by member
        self.scatters = self._solve(which)

    @abstractmethod
    def _solve(self, which: np.ndarray) -> dict[int, Scatter]:
        """Fill in the `directions` and what is `sound`. Gives each member's scatter, by fold."""

    def unseen(self, member: int) -> Iterator[dict[str, np.ndarray]]:
        return self.rare[member].unseen(self.sound[member]) if member in self.rare else iter(())

    def problems(self, member: int) -> Iterator[Sequence[Note]]:
        return self.rare[member].problems(self.sound[member]) if member in self.rare else iter(())

    def _variances(self, members: np.ndarray, membership: Membership) -> Sequence[Any] | np.ndarray:
        return [None] * len(members)

    def _training_means(self, member: int, weights: np.ndarray | None, parts_of: Callable[..., list]) -> np.ndarray:
        """`parts_of(folds, eta)` gives arrays shaped (folds, rows). Their means are shaped (parts, folds)."""
        solved, means = self.solved[member], []
        for folds in chunks(self.membership.count, self.membership.n, BATCH, least=4):
            training = self.membership.training(folds)
            shares = training if weights is None else training * weights
            parts = parts_of(folds, self.directions[folds, :, member] @ self.pool.rows.T + solved.rest)
            # A wild held-out row may have overflowed.
            sums = [np.einsum("fr,fr->f", np.where(training, part, 0), shares) for part in parts]
            means.append(sums / shares.sum(axis=1))
        return np.hstack(means)

    def held_out(self, members: np.ndarray, membership: Membership, repeats: slice) -> Iterator[Distribution]:
        etas = membership.predict(self.pool.rows, self.directions[..., members])
        for number, eta, variances in zip(members, etas, self._variances(members, membership), strict=True):
            member = self.solved[number].member
            eta += self.solved[number].rest
            scatter = self.scatters[number].by_cell(membership.ids.ravel())
            precisions = None if self.sizes is None else precisions_by_cell(member, membership)
            yield predicted(member.setting, eta.ravel(), scatter, precisions, variances)


class ByMoves(_ByCoefficients):
    """Least squares."""

    def _solve(self, which: np.ndarray) -> dict[int, Scatter]:
        some: Any = [self.solved[member] for member in which]
        bases, residuals = [one.span.basis for one in some], np.array([one.residual for one in some])
        moves, sums, self.sound[which] = least_squares.fold_moves(
            self.pool.rows, self.pool.weights, bases, residuals, self.membership
        )
        self.directions[..., which] += moves
        if self.sizes is None:
            for member in which[~self.sound[which].all(axis=1)].tolist():
                solved: Any = self.solved[member]
                if (rare := RareLevels.of(solved, self.membership)) is not None:
                    self.rare[member] = rare
                    coordinates, self.sound[member] = rare.by_least_squares(solved)
                    self.directions[..., member] = np.nan_to_num(coordinates) @ solved.span.basis.T
        return dict(zip(which.tolist(), map(self._scatter, which, some, sums, strict=True), strict=True))

    def _scatter(self, number: int, solved: LeastSquares, sums: np.ndarray) -> Scatter:
        member, moments = solved.member, []
        if (transform := member.response.transform) is not None:
            parts = self._training_means(number, member.sample.copies, lambda _, eta: transform.moments(member.y - eta))
            moments = list(parts)
        if self.sizes is None:
            return Scatter(moments)
        return self.sizes.scatter(solved, sums, solved.rank, moments)

    def _variances(self, members: np.ndarray, membership: Membership) -> Sequence[Any] | np.ndarray:
        if self.sizes is None:
            return super()._variances(members, membership)
        bases = [self.solved[member].span.basis for member in members]
        variances = least_squares.held_out_variances(self.pool.rows, self.pool.weights, bases, membership)
        return variances / self.sizes.per_share[membership.ids.ravel()]


class ByNewton(_ByCoefficients):
    """Any other family."""

    def _solve(self, which: np.ndarray) -> dict[int, Scatter]:
        return dict(zip(which.tolist(), in_threads(self._solve_one, which.tolist()), strict=True))

    def _solve_one(self, member: int) -> Scatter:
        solved, membership, sound = self.solved[member], self.membership, self.sound[member]
        assert isinstance(solved, Generalised)
        family, problem = solved.family, solved.problem()
        if (rare := RareLevels.of(solved, membership)) is not None and rare.can_start(solved, problem):
            self.rare[member] = rare
        elif solved.is_completely_separated or not can_start_folds(problem, family, solved.maximum):
            return Scatter()
        extras = np.zeros((membership.count, len(family.extra_names)))
        # A mask takes a byte for each row of each fold, and the search for extras takes several floats.
        width = max(membership.n // (1 if family.extra_names else 16), solved.span.rank**2, BATCH // 256)
        for folds in chunks(membership.count, width, BATCH):
            if member in self.rare:
                coordinates, sound[folds] = self.rare[member].by_newton(solved, problem, folds)
            else:
                coordinates, extras[folds], sound[folds] = in_folds(problem, family, solved.maximum, membership, folds)
            self.directions[folds, :, member] = np.where(sound[folds, None], coordinates, 0) @ solved.span.basis.T
        if self.sizes is None:
            return Scatter()
        if not family.has_dispersion:
            return Scatter((), list(extras.T), 1.0)

        def deviances(folds: slice, eta: np.ndarray) -> list[np.ndarray]:
            return [family.deviance(problem.y, eta, by_fold(extras[folds]))]

        weight = self.sizes.share * self.sizes.per_share
        deviance = self._training_means(member, solved.member.weights, deviances)[0] * weight
        return Scatter((), list(extras.T), family.dispersion(deviance, self.sizes.n, weight))
