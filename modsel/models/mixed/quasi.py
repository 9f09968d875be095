"""A mixed model in a quasi family, whose dispersion must be known before the effects' variance can be.

Without effects, a dispersion phi only scales the errors. With them, it also decides how much of the difference between
groups is noise, and the errors of what varies between groups owe little to it. So each row's precision is divided by
phi, and phi is Pearson's statistic over the rows less the fit's effective parameters, until the two agree.

QAIC divides a log-likelihood by an overdispersion. That at a dispersion of 1 would not do: its effects soak up the
noise, and the evidence between groups, which owes little to phi, would be divided too. So QAIC is given phi, and phi
times the log-likelihood at phi. Only counts that vary less than chance makes them keep the plain model's.
"""

from functools import cached_property

import numpy as np

from modsel.algebra.membership import Membership
from modsel.algebra.mixed.laplace import Laplace, LaplaceModes
from modsel.algebra.mixed.objective import Deviance
from modsel.algebra.quasi_newton import ONLY, Minima, descend, verified
from modsel.errors import FitError
from modsel.models.base import Setting
from modsel.models.mixed.generalised import GeneralisedProblem
from modsel.models.mixed.problem import Whole
from modsel.models.regression.likelihoods import SingleRows
from modsel.sample.rows import Sample

_ROWS_FOR_AN_EFFECT = 10
_MOST_ROUNDS = 50
_SETTLED = 1e-5
_NO_NOISE = 1e-10  # a dispersion, over that without effects


class QuasiProblem(GeneralisedProblem):
    rows: SingleRows

    def __init__(self, setting: Setting, sample: Sample) -> None:
        super().__init__(setting, sample)
        is_single = (self.member.likelihood_weights.precisions == 1).all() and np.isin(self.member.y, (0, 1)).all()
        self.is_dispersed = not (self.family.kind.is_binary and is_single)  # a single trial's mean fixes its variance
        if self.is_dispersed:
            self.rows = SingleRows(self.fixed, self.fixed.pearson_dispersion())

    @cached_property
    def whole(self) -> Whole:
        """The rows then take its dispersion, so that every later deviance has it."""
        minimum, is_alone = self._minimum(deviance := self.deviance())
        minimum = self.settled(deviance, ONLY, minimum)
        ratio, unit = self.member.likelihood_weights.copies.sum() / deviance.copies.sum(), self.rows.unit
        if not ratio > _NO_NOISE:
            raise FitError("its effects fit every row exactly, which leaves no dispersion to estimate")
        self.rows = SingleRows(self.fixed, self.rows.first_dispersion * ratio)
        self.rows.unit = unit
        return Whole(minimum, is_alone, self.estimates(self.deviance(), self.snapped(minimum.points), ONLY))

    def keep_their_maximum(self, membership: Membership, folds: slice) -> np.ndarray:
        """With few rows for each effect, several dispersions can be settled, and held-out rows must not choose."""
        has_enough = membership.training(folds).sum(axis=1) >= _ROWS_FOR_AN_EFFECT * self.layout.size
        return super().keep_their_maximum(membership, folds) & (has_enough | (not self.is_dispersed))

    def settled(self, deviance: Deviance, slots: np.ndarray, minima: Minima) -> Minima:
        """Each problem's dispersion, over that of the rows, divides its copies."""
        assert isinstance(deviance, Laplace)
        copies, ratios = deviance.copies[:, slots], np.ones(len(slots))
        active = np.flatnonzero(minima.converged & self.is_dispersed)
        for _ in range(_MOST_ROUNDS):
            if not len(active):
                break
            last = ratios[active]
            ratios[active] = self._pearson_ratios(
                deviance.modes(minima.points[active], slots[active]), copies[:, active]
            )
            deviance.copies[:, slots[active]] = copies[:, active] / ratios[active]
            minima.put(active, descend(deviance, slots[active], minima.points[active], minima.inverses[active]))
            doubtful = active[self.are_on_boundary(minima.points[active])]
            minima.put(doubtful, verified(deviance, slots[doubtful], minima.take(doubtful)))
            active = active[minima.converged[active] & (np.abs(np.log(ratios[active] / last)) > _SETTLED)]
        minima.converged[active] = False
        return minima

    def _pearson_ratios(self, modes: LaplaceModes, copies: np.ndarray) -> np.ndarray:
        variances = [modes.elimination.conditional(fit).variances(self.layout.rows) for fit in range(len(modes.eta))]
        counts = (copies > 0).T @ (np.ones(len(copies)) if self.sample.counts is None else self.sample.counts)
        freedom = counts - self.x.shape[1] - (modes.curvatures * variances).sum(axis=1)
        squares = np.where(copies.T > 0, self.family.pearson(self.member.y, modes.eta, ()), 0) * self.rows.precisions
        return (copies.T * squares).sum(axis=1) / np.maximum(freedom, 1)

    @property
    def _is_below_chance(self) -> bool:
        return self.dispersion() < self.member.likelihood_weights.least_overdispersion(self.member.y)

    def loglik(self) -> float:
        return GeneralisedProblem(self.setting, self.sample).loglik() if self._is_below_chance else super().loglik()

    def overdispersion(self) -> float:
        return max(self.dispersion(), self.member.likelihood_weights.least_overdispersion(self.member.y))
