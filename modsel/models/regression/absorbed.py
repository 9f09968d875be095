"""A regression whose widest block of indicators is absorbed. The pool holds its other columns, centred within cells.

Columns are dropped from the right, as ever. Where that drops an indicator, its rows join those in no cell, and the
regression is solved again.
"""

from collections.abc import Hashable, Sequence
from functools import cached_property

import numpy as np

from modsel.algebra import newton
from modsel.algebra.absorption import AbsorbedProblem, Partition, last_of_each_alias
from modsel.algebra.pool import Pool
from modsel.formula.design import Design, Matrix
from modsel.formula.indicators import Indicators
from modsel.models.base import Setting
from modsel.models.regression.member import Member, Place, pool_of_one
from modsel.models.regression.solved import Generalised, LeastSquares, Solved, solve
from modsel.models.regression.spanned import without_noise
from modsel.sample.rows import Sample

# Indicators, from which absorbing is the faster. Other families also lose the batching of their folds.
_FROM_IN_LEAST_SQUARES, _FROM = 100, 300


class AbsorbedMember(Member):
    """Its intercept is an ordinary column. `dropped` are among all the design's columns."""

    def __init__(self, setting: Setting, sample: Sample, indicators: Indicators, dropped: Sequence[int] = ()) -> None:
        super().__init__(setting, sample, absorbed=indicators)
        self.indicators, self.has_intercept, self.dropped = indicators, False, dropped
        self.key = setting.formula.intercept, *zip(indicators.variables, indicators.are_full, strict=True)
        self.cells = self._cells() if dropped else sample.memo(("cells", self.key), self._cells)
        self.ones = sample.memo("ones", lambda: np.ones(len(sample), bool))
        columns = [self.ones, *self.matrix.columns] if setting.formula.intercept else self.matrix.columns
        self.numbers = np.arange(len(columns))  # of those, among all the design's columns
        self.numbers[indicators.start :] += indicators.width

        parts = [self._centred(column) for column in (*columns, self.target)]
        centred = [
            np.zeros(len(sample)) if n in dropped else part[0] for n, part in zip(self.numbers, parts, strict=False)
        ]
        self.matrix, self.target = Matrix(centred, self.offset), parts[-1][0]
        self.means = [part[1] for part in parts]  # by cell, of each shifted column and then the target
        self.shifts, self.sizes = np.array([part[2:] for part in parts]).T

    @property
    def way(self) -> Hashable:
        return super().way, self.key

    @property
    def column_sizes(self) -> np.ndarray:
        """Of the dense columns, allowing for the rounding of their shifts."""
        return self.sizes[:-1] + 1e-8 * np.abs(self.shifts[:-1])

    def _cells(self) -> Partition:
        codes, width = self.indicators.codes(self.sample), self.indicators.width
        codes[np.isin(codes, np.array(self.dropped, int) - self.indicators.start)] = width
        weights = np.ones(len(codes)) if self.weights is None else self.weights
        return Partition(codes, width, weights / weights.sum())

    def _centred(self, column: np.ndarray) -> tuple[np.ndarray, np.ndarray, float, float]:
        """The column once centred; its means; its shift; and its size, once shifted."""

        def centre() -> tuple[np.ndarray, tuple[np.ndarray, np.ndarray, float, float]]:
            can_shift = self.setting.formula.intercept and column.dtype != bool
            shift = float(column.mean()) if can_shift else 0.0
            shifted = column - shift
            means, size = self.cells.means(shifted), float(np.sqrt(shifted @ shifted / len(column)))
            shifted -= means[self.cells.codes]
            is_rounding = np.sqrt(shifted @ shifted / len(column)) <= 1e-9 * size + 1e-14 * abs(shift)
            # Holding the column keeps its id its own.
            return column, (np.zeros(len(column)) if is_rounding else shifted, means, shift, size)

        return (centre() if self.dropped else self.sample.memo(("centred", self.key, id(column)), centre))[1]


def member_of(setting: Setting, sample: Sample) -> Member:
    indicators = Design.of(setting.formula, sample).widest_indicators
    if indicators is None or indicators.width < (_FROM_IN_LEAST_SQUARES if setting.family.is_least_squares else _FROM):
        return Member(setting, sample)
    return AbsorbedMember(setting, sample, indicators)


class Absorbed(Solved):
    member: AbsorbedMember
    levels: np.ndarray  # what each cell adds to the centred columns' part of the linear predictor
    shift: float  # what all rows add

    @property
    def rank(self) -> int:
        return self.span.rank + int(self.member.cells.is_present.sum())

    @property
    def all_shifts(self) -> np.ndarray:
        return self.member.shifts[:-1]

    @property
    def rest(self) -> np.ndarray:
        return self.levels[self.member.cells.codes] + self.shift + super().rest

    @cached_property
    def cell_means(self) -> np.ndarray:
        """Of the shifted columns, in coordinates: shaped (cells, coordinates)."""
        means = np.reshape([self.member.means[column] for column in self.span.kept], (self.span.rank, len(self.levels)))
        return means.T @ self.to_slopes

    @property
    def indicator_coefficients(self) -> np.ndarray:
        """Zero for any that is dropped."""
        return (self.levels - self.cell_means @ self.coordinates)[:-1]

    def dropped(self) -> np.ndarray:
        empty = np.flatnonzero(~self.member.cells.is_present[:-1]) + self.member.indicators.start
        return np.sort(np.append(np.delete(self.member.numbers, self.span.kept), empty))

    def with_no_indicator_dropped(self) -> AbsorbedLeastSquares:
        """The same columns, as they are first solved. Its dense columns show every alias."""
        member = AbsorbedMember(self.member.setting, self.member.sample, self.member.indicators)
        return AbsorbedLeastSquares(member, *pool_of_one(member, with_rows=False))

    def overlaps(self) -> np.ndarray:
        if self.span.rank == len(self.member.numbers) and not self.member.dropped:
            return np.empty((0, self.member.design.width))
        first = self.with_no_indicator_dropped()
        member, aliases = first.member, first.design_aliases()
        sizes = np.ones(member.design.width)
        sizes[member.numbers] = member.column_sizes
        dropped = np.array(self.member.dropped or np.delete(member.numbers, first.span.kept))
        return without_noise(np.linalg.solve(aliases[:, dropped], aliases), sizes, dropped)  # a row for each of those

    def design_aliases(self) -> np.ndarray:
        """As `aliases`, over all the design's columns, for the dense columns that centring leaves aliased."""
        member, dense = self.member, self.aliases()
        by_cell = -dense @ np.reshape(member.means[:-1], (len(member.numbers), -1))[:, :-1]
        return np.hstack([dense[:, : member.indicators.start], by_cell, dense[:, member.indicators.start :]])


class AbsorbedLeastSquares(Absorbed, LeastSquares):
    def __init__(self, member: AbsorbedMember, pool: Pool, place: Place) -> None:
        super().__init__(member, pool, place)
        self.levels, self.shift = member.means[-1], member.shifts[-1]
        self.least_deviance = (1e-14 * abs(self.shift) + 1e-13 * member.sizes[-1]) ** 2
        self.deviance = max(self.deviance, self.least_deviance)

    def own_leverages(self, rows: slice) -> np.ndarray:
        return self.member.cells.inverses[self.member.cells.codes[rows]]

    def residuals_of_lone_rows(self, rows: np.ndarray) -> np.ndarray:
        """A row alone in its cell is fitted by that indicator, and the fit to the others is the rest of this one."""
        member, indicators, codes = self.member, self.member.indicators, self.member.cells.codes[rows]
        own = np.append(self.indicator_coefficients, np.nan)[codes]
        is_alone = np.bincount(member.cells.codes, member.sample.counts)[codes] == 1
        is_main_effect, part = len(indicators.variables) == 1, member.sample.take(rows)
        for factor in member.design.with_levels:
            variable = member.design.variables[factor]
            if not is_main_effect or variable is not indicators.variables[0]:
                is_alone &= variable.counts[variable.positions(part)] > 1
            elif sum(factor in term for term in member.setting.formula.terms) > 1:
                return np.full(len(rows), np.nan)
        if is_main_effect:  # its level is then unseen, and the average of the others
            shares = indicators.variables[0].shares[-indicators.width :]
            own = (own - shares @ self.indicator_coefficients) / (1 - np.append(shares, 0)[codes])
        return np.where(is_alone, own, np.nan)


class AbsorbedGeneralised(Absorbed, Generalised):
    def __init__(self, member: AbsorbedMember, pool: Pool, place: Place) -> None:
        super().__init__(member, pool, place)
        self.levels, self.shift = self.problem().levels(self.maximum.solution.coefficients), 0.0

    def problem(self) -> AbsorbedProblem:
        plain: newton.Problem = super().problem()
        return AbsorbedProblem(plain.x, plain.y, plain.weights, plain.offset, plain.likelihood, self.member.cells)


def solve_any(member: Member, pool: Pool, place: Place) -> Solved:
    """The answer may have a pool of its own."""
    if not isinstance(member, AbsorbedMember):
        return solve(member, pool, place)
    linear = AbsorbedLeastSquares(member, pool, place)
    if linear.span.rank < len(place.columns) and not member.dropped:
        sizes = np.insert(member.sizes[:-1], member.indicators.start, np.sqrt(member.cells.totals[:-1]))
        dropped = last_of_each_alias(linear.design_aliases() * np.where(sizes > 0, sizes, 1))
        if set(dropped) != set(np.delete(member.numbers, linear.span.kept).tolist()):
            again = AbsorbedMember(member.setting, member.sample, member.indicators, dropped)
            return solve_any(again, *pool_of_one(again, with_rows=bool(pool.rows.size)))
    return linear if member.family.is_least_squares else AbsorbedGeneralised(member, pool, place)
