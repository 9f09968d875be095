"""One regression's columns and response on some rows, and their place in a pool that others may share."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass

import numpy as np

from modsel.algebra.pool import Pool
from modsel.formula.design import Design
from modsel.formula.indicators import Indicators
from modsel.models.base import Setting
from modsel.models.families.weights import Weights
from modsel.sample.rows import Sample


class Member:
    def __init__(self, setting: Setting, sample: Sample, absorbed: Indicators | None = None) -> None:
        self.setting, self.sample = setting, sample
        self.response, self.family, self.has_intercept = setting.response, setting.family, setting.formula.intercept
        self.design = Design.of(setting.formula, sample)
        self.matrix = self.design.matrix(sample, is_absorbing=absorbed is not None)
        self.y, self.offset, self.weights = self.response.y(sample), self.matrix.offset, self.response.weights(sample)
        self.target = self.y - self.offset if self.offset is not None and self.family.is_least_squares else self.y

    @property
    def way(self) -> Hashable:
        """Members that are solved in one way can share a pool."""
        return self.family.is_least_squares, self.response.transform is None

    @property
    def likelihood_weights(self) -> Weights:
        return Weights.of(self.response, self.family.kind, self.sample)


@dataclass(frozen=True, eq=False)
class Place:
    """Numbers among a pool's columns, where 0 is the constant."""

    columns: np.ndarray
    target: int

    @classmethod
    def of(cls, member: Member, numbers: Sequence[int], target: int) -> Place:
        return cls(np.array([0, *numbers] if member.has_intercept else numbers, np.intp), target)


def pool_of_one(member: Member, with_rows: bool) -> tuple[Pool, Place]:
    columns = [*member.matrix.columns, member.target]
    return Pool(columns, member.weights, with_rows), Place.of(member, range(1, len(columns)), len(columns))


class SharedColumns:
    """The distinct columns of several members, numbered as a Pool numbers them."""

    def __init__(self) -> None:
        self.distinct: list[np.ndarray] = []
        self._by_identity: dict[int, tuple[int, np.ndarray]] = {}  # holding each array keeps its id its own
        self._by_glimpse: dict[bytes, list[int]] = {}

    def count_new(self, member: Member) -> int:
        return sum(id(column) not in self._by_identity for column in member.matrix.columns)

    def add(self, member: Member) -> Place:
        numbers = [self._number(column) for column in member.matrix.columns]
        return Place.of(member, numbers, self._number(member.target))

    def _number(self, column: np.ndarray) -> int:
        if id(column) not in self._by_identity:
            glimpse = np.packbits(column) if column.dtype == bool else column[:: len(column) // 64 + 1]
            alike = self._by_glimpse.setdefault(glimpse.tobytes(), [])
            number = next((number for number in alike if np.array_equal(self.distinct[number - 1], column)), None)
            if number is None:
                self.distinct.append(column)
                alike.append(number := len(self.distinct))
            self._by_identity[id(column)] = number, column
        return self._by_identity[id(column)][0]
