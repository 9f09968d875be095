"""A mixed model in a quasi family, whose dispersion must be known before the effects' variance can be.

Without effects, a dispersion phi only scales the errors. With them, it also decides how much of the difference between
groups is noise, and the errors of what varies between groups owe little to it. So each row's precision is divided by
phi, and phi is Pearson's statistic over the rows less the fit's effective parameters, until the two agree.

QAIC takes the log-likelihood and the overdispersion of counts from the fit at a dispersion of 1, as is customary. For
amounts, that fit would depend on their units, so it takes phi, and phi times the log-likelihood at phi.
"""

from functools import cached_property

import numpy as np

from modsel.algebra.mixed.laplace import LaplaceModes
from modsel.algebra.quasi_newton import Minima
from modsel.models.mixed.generalised import GeneralisedProblem, SingleRows
from modsel.models.mixed.problem import Estimates

_MOST_ROUNDS = 30


class QuasiProblem(GeneralisedProblem):
    rows: SingleRows

    @cached_property
    def whole(self) -> tuple[Minima, bool, Estimates]:
        weights = self.member.likelihood_weights
        if self.family.kind.is_binary and (weights.precisions == 1).all() and np.isin(self.member.y, (0, 1)).all():
            return self._fit()  # the mean of a single trial fixes its variance
        dispersion = self.fixed.pearson_dispersion()
        for _ in range(_MOST_ROUNDS):
            self.rows = SingleRows(self.fixed, dispersion)
            found = self._fit()
            last, dispersion = dispersion, self._pearson_dispersion(found[2])
            if not abs(np.log(dispersion / last)) > 1e-4:
                break
        return found

    def _pearson_dispersion(self, estimates: Estimates) -> float:
        modes = estimates.modes
        assert isinstance(modes, LaplaceModes)
        of_effects = modes.curvatures[0] @ modes.elimination.conditional(0).variances(self.layout.rows)
        squares = self.member.likelihood_weights.each @ self.family.pearson(self.member.y, modes.eta[0], ())
        return squares / max(self.sample.n - self.x.shape[1] - of_effects, 1)

    @property
    def can_serve_folds(self) -> bool:
        return False  # each has a dispersion of its own

    @property
    def _is_of_counts(self) -> bool:
        return self.member.likelihood_weights.least_overdispersion(self.member.y) > 0

    @cached_property
    def _plain(self) -> GeneralisedProblem:
        return GeneralisedProblem(self.setting, self.sample)

    def loglik(self) -> float:
        return self._plain.loglik() if self._is_of_counts else super().loglik()

    def overdispersion(self) -> float:
        return self._plain.overdispersion() if self._is_of_counts else self.dispersion()
