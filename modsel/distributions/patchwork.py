"""One Distribution from several that each serve some rows, as the fits of different folds do."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from modsel.distributions.base import Distribution, Index


@dataclass(frozen=True, eq=False)
class Patchwork(Distribution):
    patches: Sequence[Distribution]
    owners: np.ndarray  # each row's patch, or -1 if it has none
    places: np.ndarray  # each row's place in its patch

    @classmethod
    def of(cls, mean: np.ndarray, patches: Sequence[tuple[Index, Distribution]]) -> Patchwork:
        """From each patch with the rows that it serves. A later patch covers an earlier one."""
        owners = np.full(len(mean), -1, np.min_scalar_type(-len(patches) - 1))
        places = np.zeros(len(mean), np.int32)
        for number, (rows, patch) in enumerate(patches):
            owners[rows], places[rows] = number, np.arange(len(patch.mean))
        return cls(mean, [patch for _, patch in patches], owners, places)

    def take(self, index: Index) -> Patchwork:
        return replace(self, mean=self.mean[index], owners=self.owners[index], places=self.places[index])

    def _rows_by_owner(self) -> Iterator[np.ndarray]:
        order = np.argsort(self.owners, kind="stable")
        for rows in np.split(order, np.flatnonzero(np.diff(self.owners[order])) + 1):
            if len(rows) and self.owners[rows[0]] >= 0:
                yield rows

    @cached_property
    def _parts(self) -> list[tuple[np.ndarray, Distribution]]:
        return [(rows, self.patches[self.owners[rows[0]]].take(self.places[rows])) for rows in self._rows_by_owner()]

    def _joined(self, values_of: Callable[[Distribution, np.ndarray], Any], blank: Any = np.nan) -> np.ndarray:
        joined = np.full(len(self.mean), blank)
        for rows, part in self._parts:
            joined[rows] = values_of(part, rows)
        return joined

    @property
    def step(self) -> np.ndarray:
        return self._joined(lambda part, _: part.step)

    @property
    def lack(self) -> str:
        return next((part.lack for _, part in self._parts if part.lack), "")

    def log_density(self, y: np.ndarray) -> np.ndarray:
        return self._joined(lambda part, rows: part.log_density(y[rows]))

    def cdf(self, y: np.ndarray) -> np.ndarray:
        return self._joined(lambda part, rows: part.cdf(y[rows]))

    def below(self, y: np.ndarray) -> np.ndarray:
        return self._joined(lambda part, rows: part.below(y[rows]))

    def quantile(self, level: float) -> np.ndarray:
        return self._joined(lambda part, _: part.quantile(level))

    def crps(self, y: np.ndarray) -> np.ndarray:
        return self._joined(lambda part, rows: part.crps(y[rows]))

    def for_intervals(self) -> Distribution:
        return replace(self, patches=[patch.for_intervals() for patch in self.patches])

    def flagged(self, threshold: float) -> np.ndarray:
        return self._joined(lambda part, _: part.flagged(threshold), blank=False)

    def uncalibrated(self) -> Distribution:
        raw = [patch.uncalibrated() for patch in self.patches]
        if all(one is patch for one, patch in zip(raw, self.patches, strict=True)):
            return self
        means = self._joined(lambda part, _: part.uncalibrated().mean)
        return replace(self, mean=np.where(self.owners < 0, self.mean, means), patches=raw)
