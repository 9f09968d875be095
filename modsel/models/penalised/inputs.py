"""A formula's columns on one sample, as the solver of penalties takes them."""

from dataclasses import dataclass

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
        self.shifts = np.median(x[:, :: n // 64 + 1], axis=1) if member.has_intercept else np.zeros(len(x))
        self.shifts[0] = 0
        x -= self.shifts[:, None]
        classes = len(setting.response.classes or ()) if setting.family.kind.has_classes else 1
        self.rows = Rows(
            np.ascontiguousarray(x.T), member.y, member.offset, member.has_intercept, setting.family, classes
        )
        self.weights = np.ones(n) if member.weights is None else member.weights

    @classmethod
    def of(cls, setting: Setting, sample: Sample) -> Inputs:
        return sample.memo(("penalised inputs", setting.formula, setting.family), lambda: cls(setting, sample))

    def solve(self, problems: Problems, l1_ratio: float, penalties: np.ndarray | None) -> tuple[Loss, paths.Paths]:
        shares, counts = problems.shares, self.sample.counts
        is_wide = (shares.sum(axis=1) if counts is None else shares @ counts) < problems.allowed[:, 1:].sum(axis=1)
        loss = paths.loss_of(self.rows, shares * self.weights, problems.allowed, l1_ratio)
        return loss, paths.solve(loss, l1_ratio, penalties, problems.leaders, is_wide, problems.with_freedom)


@dataclass(frozen=True, eq=False)
class Problems:
    """Fits to be solved together. Arrays have those on their first axis."""

    shares: np.ndarray  # of each row's weight
    allowed: np.ndarray  # a mask of the columns
    leaders: np.ndarray  # whose grid of penalties each takes, if none are given
    with_freedom: np.ndarray
