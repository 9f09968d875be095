"""The engine of a joint regression: all folds descend together.

A fold starts at the fit to all rows, with that fit's Hessian less its held-out rows' part. Those rows helped to make
the start, so it is trusted only where it cannot have chosen the fold's maximum: every start agreed on all rows, no part
is at a limit or poorly known, and the fold has stayed close. Any other fold climbs from the starts of its own fit.

A limit is approached but never reached, so where it is stopped is arbitrary. A fold is declined if that could move the
score of a held-out row, or if a part has become a step, since there are then many maxima.
"""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from modsel.algebra.chunks import BATCH, chunks
from modsel.algebra.grams import gram
from modsel.algebra.joint import JointDeviance, covariance_roots
from modsel.algebra.least_squares import solve_where_stable
from modsel.algebra.membership import Membership
from modsel.algebra.quasi_newton import descend
from modsel.distributions.base import Distribution
from modsel.errors import ModselError
from modsel.models.engine import Engine, FoldFits
from modsel.models.families.weights import precisions_of
from modsel.models.findings import Detail, Evidence
from modsel.models.joint.solved import Joint
from modsel.models.regression.folds import precisions_by_cell
from modsel.notes import Note
from modsel.sample.rows import Sample

_FAR = 12  # a fall in deviance from the start, beyond one for each parameter
_LAST_GAIN = 1e-7  # from so near a start, the step that promises this leaves about 1e-5 standard errors to go
_VAGUE = 0.5  # the standard error of a part, as the root mean square over rows, past which there may be other maxima


def engines(candidates: Mapping[int, Any], sample: Sample, failures: dict[int, str]) -> Iterator[JointEngine]:
    for number, candidate in candidates.items():
        try:
            joint = Joint(candidate.setting, sample)
        except ModselError as error:
            failures[number] = str(error)
        else:
            yield JointEngine(number, joint)


class JointEngine(Engine):
    """It has one member."""

    def __init__(self, number: int, joint: Joint) -> None:
        self.numbers, self.joint = [number], joint

    def k(self, member: int) -> float:
        return self.joint.k

    def evidence(self, member: int) -> Evidence:
        return self.joint.evidence()

    def in_sample(self, members: np.ndarray, detail: Detail) -> Iterator[Distribution]:
        joint = self.joint
        eta, *extras = (np.broadcast_to(own[0], joint.y.shape) for own in joint.problem.etas(joint.point[None]))
        yield joint.family.at(eta, precisions_of(joint.setting.response, joint.family.kind, joint.sample), extras)

    def cross(self, membership: Membership, detail: Detail) -> FoldFits | None:
        return JointFolds(self.joint, membership) if can_start_folds(self.joint) else None


def can_start_folds(joint: Joint) -> bool:
    is_fixed = all(span.member.design.has_fixed_span for span in joint.spans if span)
    return is_fixed and joint.converged and not joint.limits.is_complete


class JointFolds(FoldFits):
    def __init__(self, joint: Joint, membership: Membership) -> None:
        self.joint, self.membership = joint, membership
        self.points = np.tile(joint.point, (membership.count, 1))
        self.sound = np.zeros((1, membership.count), bool)
        self.limits: dict[int, list[Note]] = {}  # by fold
        self.are_separated = np.zeros(membership.count, bool)
        is_alike = np.all([membership.training_sums(1.0 * own) > 0.5 for own in joint.family.strata(joint.y)], axis=0)
        for folds in chunks(membership.count, max(membership.n, 4 * joint.k**2), BATCH):
            is_live = self._keep_every_direction(folds) & np.broadcast_to(is_alike, membership.count)[folds]
            deviance = JointDeviance(joint.problem, membership.training(folds))
            if self._trusts_the_whole() and is_live.any():
                self._from_the_whole(deviance, folds, np.flatnonzero(is_live))
            rest = np.flatnonzero(is_live & ~self.sound[0, folds])
            for some in chunks(len(rest), membership.n, BATCH // 2):
                self._from_their_own_starts(deviance, folds.start, rest[some])

    def _keep_every_direction(self, folds: slice) -> np.ndarray:
        """A fold that loses a column, as when a level is absent, has a design of its own."""
        stable = np.ones(folds.stop - folds.start, bool)
        for span in dict.fromkeys(self.joint.spans):
            if span is not None and span.rank > int(span.member.has_intercept):
                x, weights = np.ascontiguousarray(span.x), span.pool.weights
                grams = self.membership.grams(x, weights, gram(x, weights), folds)
                stable &= solve_where_stable(grams, np.empty((1, span.rank, 0)))[1]
        return stable

    def _trusts_the_whole(self) -> bool:
        joint = self.joint
        errors = [float(np.linalg.norm(joint.root[place])) for place in joint.problem.places]
        return joint.is_alone and not joint.limits.exist and (joint.family.is_concave or max(errors) < _VAGUE)

    def _from_the_whole(self, deviance: JointDeviance, folds: slice, live: np.ndarray) -> None:
        joint = self.joint
        hessians = joint.problem.fold_hessians(joint.point, self.membership, folds, is_exact=False)[live]
        inverses, stable = solve_where_stable(joint.root.T @ hessians @ joint.root / 2, joint.root.T[None] / 2)
        live, hessians, inverses = live[stable], hessians[stable], joint.root @ inverses[stable]
        found = descend(deviance, live, self.points[folds][live], inverses, deviance.steer, _LAST_GAIN)
        is_flatter = np.einsum("fij,fij->f", found.inverses, hessians) > 2 * joint.k + 20  # as on the way to a limit
        is_near = joint.family.is_concave | (found.falls < _FAR + joint.k)
        self.points[folds.start + live] = found.points
        self.sound[0, folds.start + live] = found.converged & ~is_flatter & is_near

    def _from_their_own_starts(self, deviance: JointDeviance, first: int, live: np.ndarray) -> None:
        problem = self.joint.problem
        found, _ = deviance.lowest(live, self.joint.starts(deviance.weights(live)))
        live, found = live[found.converged], found.take(found.converged)
        roots = covariance_roots(deviance.hessians(found.points, live))
        for slot, point, value, root in zip(live.tolist(), found.points, found.values, roots, strict=True):
            fold = first + slot
            self.points[fold], self.sound[0, fold] = point, True
            if not (root**2).sum() > 1:  # too well known to be at any limit
                continue
            sides = [own[deviance.training[slot]] for own in problem.limits(point, root)]
            if (limits := self.joint.limits_of(sides, value)).exist:
                errors = np.linalg.norm(problem.scores(point, self.membership.test(fold)) @ root, axis=1)
                is_step = (
                    not self.joint.family.is_concave
                    and max(np.abs(own).max() for own in problem.etas(point[None])[1:]) > 100
                )
                self.sound[0, fold] = errors.max() < 10 and not is_step
                self.limits[fold], self.are_separated[fold] = limits.notes(), limits.separate

    def problems(self, member: int) -> Iterator[Sequence[Note]]:
        return (notes for fold, notes in self.limits.items() if self.sound[0, fold])

    def held_out(self, members: np.ndarray, membership: Membership, repeats: slice) -> Iterator[Distribution]:
        problem, etas = self.joint.problem, []
        for x, place, unit, offset, span in zip(
            problem.xs, problem.places, problem.units, problem.offsets, self.joint.spans, strict=True
        ):
            own = unit * self.points[:, place, None]
            eta = own[membership.ids, 0, 0] if span is None else membership.predict(np.ascontiguousarray(x), own)[0]
            etas.append((eta if offset is None else eta + offset).ravel())
        yield self.joint.family.at(etas[0], precisions_by_cell(self.joint.main.member, membership), etas[1:])
