"""Columns that are indicators of levels, or of their combinations, kept as one number for each row.

A row is in at most one column's cell. Rows at a reference level are in none, and get the number `width`.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from modsel.formula.variable import Variable
from modsel.sample.rows import Sample


@dataclass(frozen=True, eq=False)
class Indicators:
    variables: Sequence[Variable]  # the first varies fastest among the columns
    are_full: Sequence[bool]  # whether each has a column for its first level
    start: int  # among the design's columns, intercept included

    @property
    def shape(self) -> list[int]:
        return [variable.width(is_full) for variable, is_full in zip(self.variables, self.are_full, strict=True)]

    @property
    def width(self) -> int:
        return math.prod(self.shape)

    def _slots(self, sample: Sample) -> list[np.ndarray]:
        """By factor, each row's column; or the width for the reference level, and one more for an unseen level."""
        slots = []
        for variable, is_full, width in zip(self.variables, self.are_full, self.shape, strict=True):
            table = np.append(np.arange(width) if is_full else np.roll(np.arange(width + 1), 1), width + 1)
            slots.append(table[variable.positions(sample)])
        return slots

    def codes(self, sample: Sample) -> np.ndarray:
        """Of rows whose levels are all known."""
        slots = self._slots(sample)
        has_none = np.any([own >= width for own, width in zip(slots, self.shape, strict=True)], axis=0)
        return np.where(has_none, self.width, np.ravel_multi_index(tuple(slots), self.shape, "clip", "F"))

    def times(self, values: np.ndarray, sample: Sample, power: int = 1) -> np.ndarray:
        """The columns, to a power, times values shaped (width, ...). An unseen level is the average of the others."""
        grid = values.reshape(*self.shape[::-1], *values.shape[1:])
        for axis, (variable, width) in enumerate(zip(self.variables[::-1], self.shape[::-1], strict=True)):
            average = np.expand_dims(
                np.tensordot(variable.shares[variable.count - width :] ** power, grid, (0, axis)), axis
            )
            grid = np.concatenate([grid, np.zeros_like(average), average], axis)
        return grid[tuple(self._slots(sample)[::-1])]
