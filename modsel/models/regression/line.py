"""A regression's linear predictor for any rows, its variance, and whether the training rows determine it."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from modsel.algebra.membership import chunks
from modsel.errors import UndeterminedError, counted
from modsel.formula.design import Design
from modsel.formula.indicators import Indicators
from modsel.models.regression.covariance import Covariance
from modsel.models.regression.spanned import Spanned
from modsel.sample.rows import Sample


@dataclass(frozen=True, eq=False)
class LinearPredictor:
    design: Design
    kept: np.ndarray  # among the design's columns, intercept first
    shifts: np.ndarray  # columns are shifted before they are multiplied, or huge means would cancel
    slopes: np.ndarray
    level: float
    absorbed: Indicators | None = None  # columns that are not among those
    with_wiggles: bool = field(default=False, kw_only=True)  # whether the smooths' follow the design's columns

    def chunks(self, sample: Sample) -> Iterator[tuple[slice, np.ndarray]]:
        """The kept columns less their shifts, shaped (columns, some rows)."""
        columns = self.design.matrix(sample, is_absorbing=self.absorbed is not None).columns
        columns = [*columns, *self.design.wiggles(sample)] if self.with_wiggles else columns
        if self.design.formula.intercept:
            columns = [np.broadcast_to(1.0, len(sample)), *columns]
        for rows in chunks(len(sample) if len(self.kept) else 0, len(self.kept), least=1024):
            chunk = np.array([columns[number][rows] for number in self.kept], np.float64)
            yield rows, np.subtract(chunk, self.shifts[:, None], out=chunk)

    def and_wiggles(self, slopes: np.ndarray) -> LinearPredictor:
        kept, shifts = self.design.width + np.arange(len(slopes)), np.append(self.shifts, np.zeros(len(slopes)))
        every = np.append(self.slopes, slopes)
        return replace(self, kept=np.append(self.kept, kept), shifts=shifts, slopes=every, with_wiggles=True)

    def eta(self, sample: Sample) -> np.ndarray:
        eta, offset = np.full(len(sample), self.level, np.float64), self.design.offset(sample)
        for rows, chunk in self.chunks(sample):
            eta[rows] += self.slopes @ chunk
        return eta if offset is None else eta + offset

    def variances(self, sample: Sample, of_slopes: Covariance) -> np.ndarray:
        """Of each row's eta."""
        variances = np.zeros(len(sample))
        for rows, chunk in self.chunks(sample):
            variances[rows] = of_slopes.variances(chunk.T)
        return variances


@dataclass(frozen=True, eq=False)
class Aliases:
    """A row's mean can be estimated only if its columns are aliased just as the training rows' were."""

    every: LinearPredictor  # with all the columns
    combinations: np.ndarray  # (aliased columns, all columns)
    noise: np.ndarray  # in each combination

    @classmethod
    def of(cls, solved: Spanned) -> Aliases | None:
        if solved.span.rank == len(columns := solved.place.columns):
            return None
        every = LinearPredictor(solved.member.design, np.arange(len(columns)), solved.all_shifts, np.empty(0), 0.0)
        sizes = (solved.pool.spread + 1e6 * solved.pool.noise)[columns] * solved.pool.scale[columns]
        return cls(every, solved.aliases(), 1e-6 * np.abs(solved.aliases()) @ sizes)

    def count_broken(self, sample: Sample) -> int:
        broken = 0
        for _, chunk in self.every.chunks(sample):
            allowed = self.noise[:, None] + 1e-6 * np.abs(self.combinations) @ np.abs(chunk)
            broken += int(np.count_nonzero((np.abs(self.combinations @ chunk) > allowed).any(axis=0)))
        return broken


def require_determined(aliases: Any, sample: Sample) -> None:
    if aliases is not None and (broken := aliases.count_broken(sample)):
        raise UndeterminedError(
            f"The training rows cannot determine the mean in {counted(broken, 'row')}, as for a combination of levels "
            "that none had, so it has no confidence interval. Leave those rows out, or simplify the model."
        )
