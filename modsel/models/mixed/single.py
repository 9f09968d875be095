"""What the Problems of single families share: each rests on the regression without effects."""

from abc import ABC

import numpy as np

from modsel.algebra.newton import Status
from modsel.models.base import Setting
from modsel.models.mixed.problem import Estimates, Problem
from modsel.models.regression.member import Member, pool_of_one
from modsel.models.regression.solved import solve
from modsel.notes import Note
from modsel.sample.rows import Sample


class SingleProblem(Problem, ABC):
    def __init__(self, setting: Setting, sample: Sample) -> None:
        member = Member(setting, sample)
        self.fixed = solve(member, *pool_of_one(member, with_rows=True))
        self.family = self.fixed.family
        super().__init__(self.fixed)

    @property
    def k(self) -> int:
        return self.fixed.k + self.roots.size

    @property
    def is_regular(self) -> bool:
        return self.fixed.is_regular

    def problems(self) -> list[Note]:
        return [] if self.fixed.status is Status.UNFINISHED else self.fixed.problems()

    def remarks(self) -> list[Note]:
        weights, extras = self.member.likelihood_weights, self.whole.estimates.extras[0]
        return [*super().remarks(), *self.family.problems(self.member.y, self.eta(), weights, extras, self.x.shape[1])]

    def pearson_ratio(self) -> float:
        """At the effects' modes."""
        squares = self.family.pearson(self.member.y, self.eta(), self.whole.estimates.extras[0])
        return self.member.likelihood_weights.each @ squares / max(self.sample.n - self.k, 1)

    def dispersion(self) -> float:
        return self.whole.estimates.dispersion[0]

    def noise(self) -> float:
        """Without trials, by the delta method at the mean response."""
        family, weights = self.family, self.member.likelihood_weights
        if family.kind.is_binary and (not family.is_quasi or weights.least_overdispersion(self.member.y)):
            return super().noise()
        dispersion = self.dispersion() * np.average(1 / weights.precisions, weights=weights.copies)
        if family.kind.has_counts:  # a rate's weights are exposures, and must act as an offset would
            dispersion = self.dispersion() / np.average(weights.precisions, weights=weights.copies)
        centre = family.linked(np.average(self.member.y, weights=weights.each, keepdims=True))
        noise = dispersion / family.information(centre, self.whole.estimates.extras[0])[0]
        return np.log1p(noise) if family.link == "log" else noise

    def extras_of(self, estimates: Estimates, fits: np.ndarray, rows: np.ndarray) -> list[np.ndarray]:
        return list(estimates.extras.T.take(fits, axis=1))
