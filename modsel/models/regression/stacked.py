"""Regressions in every fold, where each fold learns some columns of its own: splines, smooths, and the like.

Many folds are solved as one stack. Their columns are only centred, and not orthogonal, so a fold that is nearly
collinear is declined. No fold's smoothness starts from that of all rows.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from modsel.algebra.chunks import BATCH, chunks
from modsel.algebra.grams import weighted
from modsel.algebra.membership import Membership
from modsel.algebra.stack import Stack, inverted, modes, some_of
from modsel.distributions.base import Distribution
from modsel.formula.relearned import Relearned
from modsel.models.engine import FoldFits
from modsel.models.findings import Detail
from modsel.models.regression import smoothing
from modsel.models.regression.absorbed import Absorbed
from modsel.models.regression.fold_columns import FoldColumns, Formed, Summed, kind_for
from modsel.models.regression.folds import TrainingSizes, precisions_by_cell
from modsel.models.regression.scatter import Scatter, predicted
from modsel.models.regression.solved import Solved
from modsel.threads import for_each

_LEAST_SHARE = 1e-7  # of any direction among the standardised columns, and of the response in the residuals
_MOST_HELD = 2**27  # predictions
_MOST_STEPS = 25


def can_stack(solved: Solved) -> bool:
    """A likelihood with several maxima is left to refits, whose climbs start from their own rows."""
    design, family = solved.member.design, solved.family
    if isinstance(solved, Absorbed) or not solved.is_regular or not 0 < solved.rank == design.width:
        return False
    if design.has_own_contrasts:  # then a lost level does not show as a lost direction
        return False
    is_offset_learned = any(factor in design.formula.offsets for factor in design.learned)
    return family.is_concave and not family.extra_names and not is_offset_learned


class ByStacks(FoldFits):
    """`solved` are the members' fits to all rows, without any wiggles."""

    def __init__(self, solved: Sequence[Solved], membership: Membership, detail: Detail) -> None:
        self.solved, self.sound = solved, np.zeros((len(solved), membership.count), bool)
        which = np.flatnonzero([can_stack(one) for one in solved])[: _MOST_HELD // membership.ids.size].tolist()
        self.members = {number: _Member(solved[number], membership, detail) for number in which}
        if not which:
            return
        formed = [own for own in self.members.values() if own.kind is not Summed]
        designs = [own.member.design for own in formed]
        learned = sum({factor: own.variables[factor].size for own in designs for factor in own.learned}.values())
        width = learned + max((own.width for own in formed), default=0) + 8

        def solve(folds: slice) -> None:
            relearned = Relearned(solved[0].member.sample, membership.training(folds))
            for number, member in self.members.items():
                self.sound[number, member.solve(folds.start, relearned)] = True

        for_each(solve, chunks(membership.count, width * membership.n, 2 * BATCH))

    def held_out(self, members: np.ndarray, membership: Membership, repeats: slice) -> Iterator[Distribution]:
        return (self.members[number].held_out(membership, repeats) for number in members.tolist())


class _Member:
    def __init__(self, solved: Solved, membership: Membership, detail: Detail) -> None:
        self.solved, self.member, self.membership, self.detail = solved, solved.member, membership, detail
        self.transform, self.is_linear = self.member.response.transform, solved.family.is_least_squares
        self.sizes = None if detail is Detail.MEANS else TrainingSizes.of(solved, membership)
        self.eta = np.ones(membership.ids.size)  # by cell
        self.variances = np.zeros(membership.ids.size) if self.sizes is not None and self.is_linear else None
        self.deviances, self.ranks = np.ones((2, membership.count))
        self.moments = np.ones((len(self.transform.moments(np.zeros(1))) if self.transform else 0, membership.count))
        self.kind = kind_for(solved)
        self.rows = None if self.is_linear else smoothing.rows_of(solved)

    @property
    def width(self) -> int:
        """Of the columns that are formed in each fold."""
        design = self.member.design
        return design.width + design.wiggle_count if self.kind is Formed else int(design.are_learned.sum())

    def _are_stable(self, grams: np.ndarray) -> np.ndarray:
        pool, columns, width = self.solved.pool, self.solved.place.columns, self.solved.rank
        sizes = np.linalg.norm(pool.vectors(columns, self.member.has_intercept), axis=0) * pool.scale[columns]
        sizes = np.maximum(sizes, np.sqrt(np.einsum("fii->fi", grams[:, :width, :width])))
        lines = np.nan_to_num(grams[:, :width, :width] / sizes[:, None] / sizes[..., None], posinf=0, neginf=0)
        shares = np.linalg.eigvalsh(lines)
        return (shares[:, 0] > _LEAST_SHARE * np.maximum(shares[:, -1], 1)) & np.isfinite(grams).all(axis=(1, 2))

    def solve(self, first: int, relearned: Relearned) -> np.ndarray:
        """The folds from the `first` on. Gives those that are sound."""
        solved, columns = self.solved, self.kind.of(self.solved, relearned)
        if not len(columns.folds):
            return columns.folds
        folds, training = first + columns.folds, relearned.training[columns.folds]
        grams = columns.grams(weights := training * solved.pool.weights)
        if not len(live := np.flatnonzero(self._are_stable(grams))):
            return live
        coefficients = np.zeros((len(folds), solved.rank + columns.shapes.shape[2]))
        is_sound = np.zeros(len(folds), bool)
        copies, inverses = smoothing.copies_of(self.member.likelihood_weights, training[live]), None
        if self.is_linear:
            found = self._least_squares(folds[live], grams[live], columns.shapes[live], copies.sum(axis=1))
            coefficients[live], inverses, is_sound[live] = found
        else:
            assert isinstance(columns, Formed)
            stack = Stack(columns.x[some_of(live)], copies, self.member.offset)
            coefficients[live], is_sound[live] = self._generalised(
                stack, columns.shapes[live], grams[live], weights[live]
            )
        self._predict(folds, live, columns, coefficients, inverses)
        if isinstance(columns, Formed) and (self.transform is not None or not self.is_linear):
            etas = (coefficients[:, None] @ columns.x)[:, 0] + solved.rest
            is_sound &= np.isfinite(solved.family.valid_mean(etas)).all(axis=1)
            self._measure(folds, training, etas)
        return folds[is_sound]

    def _least_squares(self, folds: np.ndarray, sums: np.ndarray, shapes: np.ndarray, n: np.ndarray) -> tuple:
        found, grams = smoothing.by_least_squares(sums, shapes, n), sums[:, :-1, :-1]
        both = np.hstack([found.coefficients, np.full((len(folds), 1), -1)])
        self.deviances[folds], inverses = np.einsum("fc,fc->f", (both[:, None] @ sums)[:, 0], both), None
        if self.variances is not None:
            inverses = inverted(grams, found.penalties)[0]
            self.ranks[folds] = np.einsum("fij,fij->f", inverses, grams) if shapes.size else self.solved.rank
        return found.coefficients, inverses, found.converged & (self.deviances[folds] > _LEAST_SHARE * sums[:, -1, -1])

    def _generalised(
        self, stack: Stack, shapes: np.ndarray, grams: np.ndarray, weights: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        solved, rows, every = self.solved, self.rows, np.arange(len(stack.x))
        assert rows is not None
        parameters = np.zeros((len(every), int(solved.family.scales_errors)))
        lines = replace(stack, x=stack.x[:, : solved.rank])
        nearest = lines.projected(weights * (solved.eta() - solved.rest), every)  # to the fit to all rows
        start = np.linalg.solve(grams, nearest[..., None])[..., 0]
        found = modes(lines, rows, every, parameters, np.zeros_like(start), start, most_steps=_MOST_STEPS)
        coefficients = np.hstack([found.coefficients, np.zeros((len(every), shapes.shape[2]))])
        is_sound = np.isfinite(found.logdets)
        if not shapes.size or not is_sound.any():
            return coefficients, is_sound
        if parameters.size:
            each = stack.copies * self.member.likelihood_weights.precisions
            deviances = weighted(solved.family.deviance(self.member.y, found.etas, ()), each).sum(axis=1)
            parameters[:, 0] = np.log(deviances / stack.copies.sum(axis=1) / rows.first_dispersion)
        live = slice(None) if is_sound.all() else np.flatnonzero(is_sound)
        stack = replace(stack, x=stack.x[live], copies=stack.copies[live])
        smoothed = smoothing.by_laplace(stack, rows, shapes[live], found.coefficients[live], parameters[live], False)
        coefficients[live], is_sound[live] = smoothed.coefficients, smoothed.converged & ~smoothed.are_separated
        return coefficients, is_sound

    def _predict(
        self, folds: np.ndarray, live: np.ndarray, columns: FoldColumns, coefficients: np.ndarray, inverses: Any
    ) -> None:
        """`inverses` are those of the `live` ones among the folds."""
        each = [self.membership.cells.of(fold) for fold in folds[live].tolist()]
        cells, rest = np.concatenate(each), self.solved.rest
        rows = self.membership.rows_of(cells)
        etas = columns.etas(coefficients, live.repeat(list(map(len, each))), rows)
        self.eta[cells] = etas + (rest[rows] if np.ndim(rest) else rest)
        if self.variances is not None and self.sizes is not None:
            for number, own, inverse in zip(live, each, inverses, strict=True):
                held = columns.at(np.full(len(own), number), self.membership.rows_of(own))
                self.variances[own] = np.einsum("rc,rc->r", held @ inverse, held) / self.sizes.per_share[folds[number]]

    def _measure(self, folds: np.ndarray, training: np.ndarray, etas: np.ndarray) -> None:
        """What needs the training rows' residuals."""
        member, family = self.member, self.solved.family
        if self.transform is not None:
            copies = training * member.likelihood_weights.copies if member.sample.copies is not None else training
            sums = [weighted(part, copies).sum(axis=1) for part in self.transform.moments(member.y - etas)]
            self.moments[:, folds] = np.array(sums) / copies.sum(axis=1)
        if self.sizes is not None and family.has_dispersion and not self.is_linear:
            self.deviances[folds] = weighted(family.deviance(member.y, etas, ()), training) @ self.solved.pool.weights

    def _scatter(self) -> Scatter:
        sizes, moments = self.sizes, list(self.moments)
        if sizes is None:
            return Scatter(moments)
        if self.is_linear:
            return sizes.scatter(self.solved, self.deviances, self.ranks, moments)  # type: ignore[arg-type]
        weight = sizes.share * sizes.per_share
        return Scatter((), (), self.solved.family.dispersion(self.deviances * sizes.per_share, sizes.n, weight))

    def held_out(self, membership: Membership, repeats: slice) -> Distribution:
        cells = slice(repeats.start * membership.n, repeats.stop * membership.n)
        precisions = None if self.sizes is None else precisions_by_cell(self.member, membership)
        variances = None if self.variances is None else self.variances[cells]
        scatter = self._scatter().by_cell(membership.ids.ravel())
        return predicted(self.member.setting, self.eta[cells], scatter, precisions, variances)
