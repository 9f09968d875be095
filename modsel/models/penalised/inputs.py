"""A formula's columns on one sample, as the solver of penalties takes them."""

import numpy as np

from modsel.algebra.penalties import paths
from modsel.algebra.penalties.losses import Loss, Rows
from modsel.models.base import Setting
from modsel.models.regression.member import Member
from modsel.sample.rows import Sample


class Inputs:
    def __init__(self, setting: Setting, sample: Sample) -> None:
        self.setting, self.sample, self.member = setting, sample, Member(setting, sample)
        member, n = self.member, len(sample)
        x = np.empty((len(member.matrix.columns) + 1, n))
        x[0] = 1
        for own, column in zip(x[1:], member.matrix.columns, strict=True):
            own[:] = column
        # A median leaves an indicator exact, and no wild row can drag it far from the others.
        self.shifts = np.median(x[:, :: n // 64 + 1], axis=1) * member.has_intercept
        self.shifts[0] = 0
        x -= self.shifts[:, None]
        classes = len(setting.response.classes or ()) if setting.family.kind.has_classes else 1
        self.rows = Rows(
            np.ascontiguousarray(x.T), member.y, member.offset, member.has_intercept, setting.family, classes
        )
        self.weights = np.ones(n) if member.weights is None else member.weights

    @classmethod
    def of(cls, setting: Setting, sample: Sample) -> "Inputs":
        return sample.memo(("penalised inputs", setting.formula, setting.family), lambda: cls(setting, sample))

    def loss(self, shares: np.ndarray, allowed: np.ndarray, l1_ratio: float) -> Loss:
        """Each problem takes a share of each row's weight."""
        return paths.loss_of(self.rows, shares * self.weights, allowed, l1_ratio)

    def observations(self, shares: np.ndarray) -> np.ndarray:
        return shares.sum(axis=1) if self.sample.counts is None else shares @ self.sample.counts

    def solve(
        self, shares: np.ndarray, allowed: np.ndarray, l1_ratio: float, penalties: np.ndarray | None, with_freedom: bool
    ) -> paths.Paths:
        is_wide = self.observations(shares) < allowed[:, 1:].sum(axis=1)
        return paths.solve(self.loss(shares, allowed, l1_ratio), l1_ratio, penalties, is_wide, with_freedom)
