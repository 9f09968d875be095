"""A mixed model in a joint family, as a Problem. The effects are in its first part, and its extras are the others."""

from dataclasses import replace
from functools import cached_property
from itertools import islice

import numpy as np

from modsel.algebra.joint import JointDeviance, JointProblem, covariance_roots
from modsel.algebra.membership import Membership
from modsel.algebra.mixed.laplace import Others
from modsel.algebra.quasi_newton import ONLY, Minima, hessians, positive_inverses
from modsel.models.base import Setting
from modsel.models.joint.engine import JointFolds, can_start_folds
from modsel.models.joint.solved import Joint, Limits
from modsel.models.mixed.approximated import Approximated
from modsel.models.mixed.errors import Errors
from modsel.models.mixed.problem import Estimates
from modsel.models.regression.likelihoods import FamilyRows
from modsel.notes import Note
from modsel.sample.rows import Sample

_FLAT = 30  # the standard error along a direction that runs off to a limit, at least


class JointRows(FamilyRows):
    """The other parameters are the coordinates of the other parts."""

    def __init__(self, joint: Joint) -> None:
        self.family, self.problem = joint.family, joint.problem
        self.y, self.precision = joint.y, joint.problem.precision
        eta, *extras = joint.problem.etas(joint.point[None])
        super().__init__(self.family, self.y, eta, self.family.pull(self.y, eta, self.precision, extras)[1])

    def others(self, parameters: np.ndarray) -> Others:
        return self.problem.extras(parameters)

    def gathered(self, slopes: Others) -> list[np.ndarray]:
        return [own @ x for own, x in zip(slopes, self.problem.xs[1:], strict=True)]

    def unpacked(self, parameters: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return parameters, np.ones(len(parameters))

    def misfit(self, eta: np.ndarray, others: Others) -> np.ndarray:
        _, log_density = islice(self.family.terms(self.y, eta, self.precision, others), 2)
        return -2 * log_density

    def derivatives(self, eta: np.ndarray, others: Others) -> tuple[np.ndarray, np.ndarray]:
        scores, curvatures, _ = self.family.derivatives(self.y, eta, self.precision, others)
        return scores, curvatures

    def bend(self, eta: np.ndarray, others: Others) -> np.ndarray:
        return self.family.derivatives(self.y, eta, self.precision, others)[2]


class JointMixedProblem(Approximated):
    def __init__(self, setting: Setting, sample: Sample) -> None:
        self.fixed = Joint(setting, sample)
        super().__init__(self.fixed.main)
        self.rows, self._folds = JointRows(self.fixed), dict[Membership, JointFolds]()

    def starts(self) -> np.ndarray:
        """A limit is flat, so a descent would never leave it. Effects can also move a maximum far from where it was."""
        fixed, width = self.fixed, self.x.shape[1]
        is_doubtful = fixed.limits.exist or not fixed.converged or not fixed.family.is_concave
        points = [*fixed.starts(fixed.problem.copies[None])[:, 0]] if is_doubtful else []
        if fixed.converged and not any(sides.any() for sides in fixed.limits.sides[1:]):
            points.insert(0, fixed.point)
        first, *rest = (self.starts_from(fixed.problem.unit * point[:width], point[width:]) for point in points)
        return np.vstack([first, *(own[:1] for own in rest)])

    @property
    def k(self) -> int:
        return self.fixed.k + self.roots.size

    @property
    def is_regular(self) -> bool:
        return self.fixed.is_regular and can_start_folds(self.fixed)

    def keep_their_maximum(self, membership: Membership, folds: slice) -> np.ndarray:
        """They have the same parts, and are separated, just where they are without effects."""
        if membership not in self._folds:
            self._folds = {membership: JointFolds(self.fixed, membership)}
        return (self._folds[membership].sound[0] & ~self._folds[membership].are_separated)[folds]

    @cached_property
    def start_of_folds(self) -> tuple[Minima, float]:
        """A fold may not share a limit, and could never leave it. So each is brought back to where a fit starts."""
        whole, width = self.whole.minimum, self.x.shape[1]
        if not self.limits.exist:
            return whole, 0.0
        sizes = np.linalg.norm(self._root, axis=0)
        flat = self._root[:, sizes > _FLAT] / sizes[sizes > _FLAT]
        cold = self.fixed.starts(self.fixed.problem.copies[None])[0, 0]
        point = self.point + flat @ (flat.T @ (cold - self.point))
        main = point[:width] * self.fixed.problem.unit / self.rows.unit
        start, deviance = np.hstack([main, whole.points[0, self.of_roots], point[width:]])[None], self.deviance()
        inverses = positive_inverses(hessians(deviance, ONLY, start))
        return replace(whole, points=start, inverses=inverses), deviance(start, ONLY)[0][0] - whole.values[0]

    def extras_of(self, estimates: Estimates, fits: np.ndarray, rows: np.ndarray) -> list[np.ndarray]:
        problem, width, extras = self.fixed.problem, self.x.shape[1], []
        for x, place, offset in zip(problem.xs[1:], problem.places[1:], problem.offsets[1:], strict=True):
            own = np.einsum("rc,rc->r", x[rows], estimates.extras[fits, place.start - width : place.stop - width])
            extras.append(own if offset is None else own + offset[rows])
        return extras

    @cached_property
    def point(self) -> np.ndarray:
        """The fit to all rows, as one without effects would hold it."""
        estimates = self.whole.estimates
        return np.append(estimates.coordinates[0] / self.fixed.problem.unit, estimates.extras[0])

    @cached_property
    def _given_effects(self) -> JointProblem:
        problem = self.fixed.problem
        return replace(
            problem, offsets=[self.eta() - self.x @ self.whole.estimates.coordinates[0], *problem.offsets[1:]]
        )

    @cached_property
    def _root(self) -> np.ndarray:
        """Of the covariance of the `point`, were the effects known."""
        return covariance_roots(JointDeviance(self._given_effects).hessians(self.point[None], ONLY, is_exact=True))[0]

    @cached_property
    def limits(self) -> Limits:
        return self.fixed.limits_of(self._given_effects.limits(self.point, self._root), self.whole.minimum.values[0])

    def problems(self) -> list[Note]:
        return [*self.fixed.problems_of_design(), *self.fixed.limits.notes_of_separation()]

    def remarks(self) -> list[Note]:
        return [*super().remarks(), *self.limits.notes()]

    def noise(self) -> float:
        return super().noise() if self.fixed.family.cuts else np.nan

    def errors(self, estimates: Estimates, fit: int) -> Errors:
        """Of the fit to all rows, over all of its `point`."""
        problem, elimination = self._given_effects, estimates.modes.elimination
        with_first = islice(problem.curvatures(self.point[None], slice(None), is_exact=True), len(problem.xs))
        crossed = np.vstack([problem.xs[q].T * (problem.copies * own / problem.unit) for _, q, own in with_first])
        pulls = elimination.solve(self.layout.gathered(crossed)[None])[0]
        kept = np.delete(np.arange(self.k), self.of_roots)
        scales = np.where(kept < self.x.shape[1], self.rows.unit / problem.unit, 1)
        covariance = self.covariance()[np.ix_(kept, kept)] * np.outer(scales, scales)
        return Errors(elimination.conditional(fit), 1.0, pulls, covariance)

    def loglik(self) -> float:
        """The misfit lacks a constant, which the density at the modes supplies."""
        etas = self._given_effects.etas(self.point[None])
        misfit = self.rows.misfit(etas[0], etas[1:])[0] @ self.fixed.problem.copies
        found = self.fixed.loglik_of(etas) + (misfit - self.whole.estimates.modes.deviance[0]) / 2
        return np.nan if self.fixed.limits.is_complete else found
