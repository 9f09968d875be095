"""Fit the subsets of a GLM, a mixed model or a joint one as a batch, in the coordinates of the whole model.

That model must be regular, and then no subset is separated or aliased. Any subset in doubt is fitted on its own.
"""

from abc import abstractmethod
from contextlib import suppress
from typing import Any

import numpy as np

from modsel.algebra import subspaces
from modsel.algebra.chunks import BATCH, CACHE, chunks
from modsel.algebra.joint import JointDeviance
from modsel.algebra.newton import curvatures
from modsel.algebra.quasi_newton import ONLY, hessians
from modsel.algebra.turns import are_close
from modsel.errors import ModselError
from modsel.models.base import Candidate
from modsel.models.joint.solved import Joint
from modsel.models.mixed import findings
from modsel.models.mixed.approximated import Approximated
from modsel.models.mixed.candidate import Mixed
from modsel.models.mixed.engine import from_the_whole
from modsel.models.mixed.linear import LinearProblem
from modsel.models.regression.member import Member, pool_of_one
from modsel.models.regression.solved import Generalised
from modsel.models.regression.spanned import Spanned
from modsel.models.search.fitters import SubsetFitter
from modsel.models.search.triangle import columns_of
from modsel.models.work import Work
from modsel.sample.rows import Sample
from modsel.threads import in_threads

WIDEST = 64  # columns

_STRONG = 15  # a column's Wald statistic, past which the Hessian depends on whether it is in
_FAR = 25  # a fall in deviance from the start, past which a likelihood that is not concave may have other maxima


class BatchFitter(SubsetFitter):
    main: Spanned
    k: float  # of the whole model
    loglik: float
    copies = 1  # of each column among the parameters

    def __init__(self, whole: Candidate, sample: Sample) -> None:
        super().__init__(whole, sample)
        self.is_regular = False
        with suppress(ModselError):
            self.is_regular = (
                self._fit_whole() and np.isfinite(self.loglik) and self.main.rank == self.main.member.design.width
            )

    @abstractmethod
    def _fit_whole(self) -> bool:
        """Whether subsets can start from it."""

    @abstractmethod
    def _logliks(self, bases: np.ndarray, used: np.ndarray) -> np.ndarray:
        """NaN for any in doubt."""

    def _bases(self, used: np.ndarray) -> np.ndarray:
        return subspaces.bases_of(np.linalg.inv(self.main.to_slopes), used)

    def fit(self, subsets: np.ndarray, work: Work | None = None) -> tuple[np.ndarray, np.ndarray]:
        if not self.is_regular:
            return super().fit(subsets, work)
        used = columns_of(self.main.member.design, subsets)
        k, loglik = self.k - self.copies * (~used).sum(axis=1), np.empty(len(used))
        parts = list(chunks(len(used), max(int(self.k) ** 2, len(self.sample) // 4), BATCH // 2))
        found = in_threads(lambda some: self._logliks(self._bases(used[some]), used[some]), parts)
        for some, own in zip(parts, found, strict=True):
            loglik[some] = own
            (work or Work()).part(len(own) / len(used)).done()
        if (is_left := np.isnan(loglik)).any():
            loglik[is_left] = super().fit(subsets[:, is_left])[1]
        return k.astype(float), loglik

    def _among(self, bases: np.ndarray, size: int, places: list[slice]) -> np.ndarray:
        """Bases for a whole point, of which those `places` are coordinates of the columns."""
        every = np.tile(np.eye(size), (len(bases), 1, 1))
        for place in places:
            every[:, place, place] = bases
        return every


class GeneralisedFitter(BatchFitter):
    limit = 2**18, "for a GLM"
    main: Generalised

    def _fit_whole(self) -> bool:
        member = Member(self.whole.setting, self.sample)
        self.main = whole = Generalised(member, *pool_of_one(member, with_rows=True))
        self.k, self.loglik, self.problem = whole.k, whole.evidence().loglik, whole.problem()
        return whole.is_regular and whole.maximum.is_alone and whole.family.is_concave and whole.rank > 0

    def _logliks(self, bases: np.ndarray, used: np.ndarray) -> np.ndarray:
        """Each starts from the fit with just its own strong columns, and all of the weak ones."""
        whole, problem = self.main, self.problem
        point, extras = whole.coordinates[None], whole.extras[None]
        hessian = curvatures(problem, point, extras)
        variances = np.einsum("ci,ij,cj->c", whole.to_slopes, np.linalg.inv(hessian[0]), whole.to_slopes)
        is_weak = (whole.to_slopes @ whole.coordinates) ** 2 / variances * self._size < _STRONG
        patterns, parents = np.unique(used | is_weak, axis=0, return_inverse=True)
        if 4 * len(patterns) > len(used):
            return self._logliks_of(self._fits(bases, point, extras.repeat(len(bases), axis=0), hessian))
        first = self._fits(self._bases(patterns), point, extras.repeat(len(patterns), axis=0), hessian)
        points = np.where(first.converged[:, None], first.coefficients, point)
        extras = np.where(first.converged[:, None], first.extras, extras)
        parents = parents.ravel()
        return self._logliks_of(
            self._fits(bases, points[parents], extras[parents], curvatures(problem, points, extras)[parents])
        )

    @property
    def _size(self) -> float:
        return self.main.total_weight / (self.main.pearson_ratio() if self.main.family.scales_errors else 1)

    def _fits(self, bases: np.ndarray, points: np.ndarray, extras: np.ndarray, hessians: np.ndarray) -> subspaces.Fits:
        problem, family = self.problem, self.main.family
        found = subspaces.maximised(
            problem, bases, subspaces.nearest(bases, points, hessians), extras.copy(), hessians, self._size
        )
        active = np.flatnonzero(found.converged) if family.extra_names else np.arange(0)
        for _ in range(20):
            if not len(active):
                break
            before = found.extras[active]
            found.extras[active] = self._best_extras(found.coefficients[active], before)
            if len(active := active[~are_close(problem, family, found.extras[active], before, 1e-6)]):
                own = found.coefficients[active], found.extras[active]
                again = subspaces.maximised(problem, bases[active], *own, curvatures(problem, *own), self._size)
                found.coefficients[active], found.converged[active] = again.coefficients, again.converged
                active = active[again.converged]
        found.converged[active] = False
        for start in family.extra_starts[1:]:  # which may lead to another maximum
            reached = self._best_extras(found.coefficients, np.tile(start, (len(bases), 1)))
            found.converged[~are_close(problem, family, reached, found.extras, 0.01)] = False
        return found

    def _best_extras(self, coefficients: np.ndarray, start: np.ndarray) -> np.ndarray:
        problem, parts = self.problem, []
        for some in chunks(len(start), len(problem.y)):
            weights = np.tile(problem.weights, (some.stop - some.start, 1))
            parts.append(self.main.family.best_extras(problem, coefficients[some], weights, start[some], 1e-6))
        return np.concatenate(parts)

    def _logliks_of(self, fits: subspaces.Fits) -> np.ndarray:
        whole, problem, family = self.main, self.problem, self.main.family
        loglik, weights = np.empty(len(fits.extras)), whole.member.likelihood_weights
        for some in chunks(len(loglik), len(problem.y), CACHE // 2):
            eta, extras = problem.eta(fits.coefficients[some]), fits.extras[some]
            if not family.k:  # only the deviance then depends on the fit
                deviances = family.deviance(problem.y, eta, ()) @ whole.weights
                loglik[some] = self.loglik - (deviances - whole.deviance * whole.total_weight) / 2
                continue
            for number, (line, own) in enumerate(zip(eta, extras, strict=True), some.start):
                deviance = family.deviance(problem.y, line, own) @ whole.weights
                loglik[number] = family.loglik(problem.y, family.mean(line), weights, deviance, own)
        return np.where(fits.converged, loglik, np.nan)


class JointFitter(BatchFitter):
    def _fit_whole(self) -> bool:
        self.joint = joint = Joint(self.whole.setting, self.sample)
        self.main, self.k, self.loglik = joint.main, joint.k, joint.evidence().loglik
        self.places = [
            place for place, span in zip(joint.problem.places, joint.spans, strict=True) if span is joint.main
        ]
        self.copies = len(self.places)
        return joint.is_alone and not joint.limits.exist and not getattr(joint.main, "absent", None)

    def _logliks(self, bases: np.ndarray, used: np.ndarray) -> np.ndarray:
        joint, every = self.joint, self._among(bases, self.joint.k, self.places)
        found = subspaces.minimised(JointDeviance(joint.problem), every, joint.point, joint.hessian)
        is_sure = found.converged & (joint.family.is_concave | (found.falls < _FAR))
        if joint.family.zeros is not None:  # a poorer mean can give the zeros another maximum
            is_sure &= found.values < joint.deviance + _FAR + joint.k
        return np.where(is_sure, self.loglik - (found.values - joint.deviance) / 2, np.nan)


class MixedFitter(BatchFitter):
    problem: Any

    def _fit_whole(self) -> bool:
        self.problem = problem = Mixed(self.whole.setting).problem(self.sample)  # criteria never take REML
        self.main, self.k, self.loglik = problem.main, problem.k, findings.evidence(problem).loglik
        if isinstance(problem, Approximated):
            point = problem.whole.minimum.points
            self.hessian = hessians(problem.deviance(), ONLY, point)[0]
            return problem.can_serve_folds and problem.whole.is_alone and problem.rows.is_concave
        return problem.can_serve_folds

    def _logliks(self, bases: np.ndarray, used: np.ndarray) -> np.ndarray:
        problem, whole, every = self.problem, self.problem.whole.minimum, np.arange(len(bases))
        if isinstance(problem, LinearProblem):
            found = from_the_whole(problem, problem.within(bases), every, np.full(len(bases), problem.fewest_levels))
        else:
            among = self._among(bases, whole.points.shape[1], [slice(self.main.rank)])
            found = subspaces.minimised(
                problem.deviance(), among, whole.points[0], self.hessian, problem.are_on_boundary
            )
        return np.where(found.converged, self.loglik - (found.values - whole.values[0]) / 2, np.nan)
