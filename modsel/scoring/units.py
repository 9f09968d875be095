"""The independent units behind a score: rows, groups, spatial blocks, or runs of consecutive periods."""

from typing import Any

import numpy as np

from modsel.algebra.membership import Membership
from modsel.folds.base import Dependence
from modsel.notes import Note
from modsel.scoring.truth import Truth

FEW_UNITS = 5


class Units:
    """Those among the rows that have predictions.

    Under frequency weights a row is as many like units as its count. Arrays then hold one of them for each row.
    With fewer periods than `fewest_periods`, the rows are the units, and the periods are taken as given.
    """

    def __init__(self, membership: Membership, dependence: Dependence, truth: Truth, fewest_periods: int) -> None:
        self.rows = slice(None) if membership.is_complete else np.flatnonzero((membership.ids >= 0).any(axis=0))
        periods = 0 if dependence.time is None else len(np.unique(dependence.time[self.rows]))
        self.given_periods = periods if dependence.groups is None and periods < fewest_periods else 0
        dependence = Dependence().joined(dependence.crossed) if self.given_periods else dependence
        self.found_in = dependence.found_in
        self.names = dependence.unit_names(self.rows)
        self.are_in_time = dependence.groups is None and dependence.time is not None

        self.codes = None  # each row's unit, unless it is its own
        if (codes := dependence.units(self.rows)) is not None:
            self.codes = np.zeros(membership.n, np.intp)
            self.codes[self.rows] = codes
        self.copies = None if codes is not None or truth.counts is None else truth.counts[self.rows]
        self.count = round(truth.observations[self.rows].sum()) if codes is None else int(codes.max()) + 1

        shares = truth.shares if membership.is_complete else truth.shares * (membership.ids >= 0).sum(axis=0)
        self.shares = self.sums(shares / shares.sum())  # of the weight
        self.effective = 1 / self.total(self.shares**2)  # as many equal units
        self.freedom = max(self.effective - 1, 1)
        # Each crossed grouping, and its cells within the units.
        own = np.arange(membership.n) if self.codes is None else self.codes
        self.crossed = [
            (one, np.unique(own * (one.max() + 1) + one, return_inverse=True)[1]) for one in dependence.crossed
        ]

    def variance_across(self, influence: np.ndarray) -> Any:
        """What crossed groupings add, from influences shaped (..., rows): the covariance of rows in different units."""

        def squares(codes: np.ndarray) -> np.ndarray:
            sums = [np.bincount(codes, row) for row in influence.reshape(-1, influence.shape[-1])]
            return np.square(sums).sum(axis=-1).reshape(influence.shape[:-1])

        levels = [max(len(np.unique(one[self.rows])), 2) for one, _ in self.crossed]
        pairs = zip(self.crossed, levels, strict=True)
        return sum(np.maximum(squares(one) * count / (count - 1) - squares(cells), 0) for (one, cells), count in pairs)

    def sums(self, values: np.ndarray) -> np.ndarray:
        """Each unit's, over the last axis, which must be zero in rows without predictions."""
        if self.codes is None:
            return values[..., self.rows] if self.copies is None else values[..., self.rows] / self.copies
        sums = [np.bincount(self.codes, row) for row in values.reshape(-1, values.shape[-1])]
        return np.reshape(sums, (*values.shape[:-1], -1))

    def total(self, values: np.ndarray) -> Any:
        """Over all units, of values that have one entry for each along the last axis."""
        return values.sum(axis=-1) if self.copies is None else values @ self.copies

    def total_power(self, values: np.ndarray, power: int) -> Any:
        last = values if self.copies is None else values * self.copies
        return np.einsum(f"{','.join(['...u'] * power)}->...", *[values] * (power - 1), last)

    def largest(self, values: np.ndarray, skipped: int) -> np.ndarray:
        """Of values shaped (any, units): the largest, once so many are skipped."""
        if self.copies is None:
            return np.partition(values, -1 - skipped, axis=-1)[:, [-1 - skipped]]
        order = np.argsort(-values, axis=-1)
        place = (self.copies[order].cumsum(axis=-1) > skipped).argmax(axis=-1)[:, None]
        return np.take_along_axis(values, np.take_along_axis(order, place, -1), -1)

    def notes(self, what: str) -> list[Note]:
        """`what` rests on these units, as "intervals" do."""
        if self.found_in is None:
            return self._shortage(what)
        fact = f"The {what} take each value of {self.found_in} as a group, since the response differs between them"
        return [Note(fact), *self._shortage(what)]

    def _shortage(self, what: str) -> list[Note]:
        if self.given_periods:
            these = "this one period" if self.given_periods == 1 else f"these {self.given_periods} periods"
            return [Note(f"The {what} are for new rows of {these}, and do not allow for change between periods")]
        if self.codes is None or round(self.effective) >= FEW_UNITS:
            return []
        if self.count == 1:
            return [Note(f"The {what} are empty, because these rows are a single {self.names[0]}")]
        if self.count >= FEW_UNITS:
            uneven = f"{self.count:,} {self.names[1]} so unequal in size that they count as {self.effective:.1f}"
            return [Note(f"The {what} rest on {uneven}, so they are wide")]
        return [Note(f"The {what} rest on only {self.count} independent {self.names[1]}, so they are wide")]
