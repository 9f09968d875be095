"""A formula's columns on some rows, as orthonormal coordinates in a pool, and the way back to its coefficients."""

from functools import cached_property

import numpy as np

from modsel.algebra.pool import Pool
from modsel.formula.design import Design
from modsel.models.regression.member import Member, Place
from modsel.notes import Note


def without_noise(aliases: np.ndarray, sizes: np.ndarray, aliased: np.ndarray) -> np.ndarray:
    """`sizes` are the columns', and `aliased` gives each row's own."""
    cleaned = np.where(np.abs(aliases) * sizes > 1e-6 * sizes[aliased, None], aliases, 0)
    cleaned[np.arange(len(aliased)), aliased] = 1
    return cleaned


class Spanned:
    level = 0.0  # what every row's linear predictor has, beside the coordinates' part

    def __init__(self, member: Member, pool: Pool, place: Place) -> None:
        self.member, self.pool, self.place = member, pool, place
        self.span = pool.span(place.columns, member.has_intercept)

    @cached_property
    def x(self) -> np.ndarray:
        """The rows, in coordinates."""
        if self.pool.rows.size:
            return self.pool.rows @ self.span.basis
        n, columns = len(self.member.y), self.member.matrix.columns
        columns = [np.ones(n), *columns] if self.member.has_intercept else columns
        kept = np.array([columns[number] for number in self.span.kept], np.float64).reshape(self.span.rank, n)
        return (kept.T - self.shifts) @ self.to_slopes

    @property
    def shifts(self) -> np.ndarray:
        """Those of the kept columns."""
        return self.all_shifts[self.span.kept]

    @property
    def all_shifts(self) -> np.ndarray:
        """What is taken from each column before it is multiplied. Only an intercept can make up for that."""
        shifts = self.pool.shift[self.place.columns]
        return shifts if self.member.has_intercept else np.zeros_like(shifts)

    @property
    def to_slopes(self) -> np.ndarray:
        """From coordinates to the coefficients of the kept columns, less their `shifts`."""
        return self.span.inverse / self.pool.scale[self.place.columns[self.span.kept], None]

    @property
    def to_coefficients(self) -> np.ndarray:
        """From coordinates to the coefficients of the kept columns as they are."""
        mapping = self.to_slopes
        mapping[:1] -= self.shifts @ mapping
        return mapping

    def aliases(self) -> np.ndarray:
        """Shaped (aliased columns, all columns): combinations of the shifted columns that are zero in every row."""
        columns, kept = self.place.columns, self.span.kept
        aliased = np.delete(np.arange(len(columns)), kept)
        vectors = self.pool.vectors(columns[aliased], self.member.has_intercept) * self.pool.scale[columns[aliased]]
        combinations = np.eye(len(columns))[aliased]
        combinations[:, kept] = -(self.to_slopes @ self.span.basis.T @ vectors).T
        return combinations

    @property
    def column_sizes(self) -> np.ndarray:
        """Their spreads, allowing for rounding."""
        pool, columns = self.pool, self.place.columns
        return (pool.spread + 1e6 * pool.noise)[columns] * pool.scale[columns]

    def overlaps(self) -> np.ndarray:
        """The `aliases` of all the design's columns, with exact zeros for those that play no part."""
        columns = self.place.columns
        if self.span.rank == len(columns):
            return np.empty((0, len(columns)))
        return without_noise(self.aliases(), self.column_sizes, self.dropped())

    @property
    def rank(self) -> int:
        return self.span.rank

    def dropped(self) -> np.ndarray:
        """The aliased columns, among all the design's."""
        return np.delete(np.arange(len(self.place.columns)), self.span.kept)

    def design_to_predict(self) -> Design:
        return self.member.design

    def problems(self) -> list[Note]:
        design, found = self.member.design, []
        # A smooth loses nothing if another has its line.
        if self.rank < design.width and len(dropped := np.setdiff1d(self.dropped(), design.lines_of_smooths)):
            names = ", ".join(":".join(design.parts[column]) for column in dropped[:3])
            more = f" and {len(dropped) - 3:,} more" if len(dropped) > 3 else ""
            found.append(Note(f"aliased and dropped: {names}{more}", topic="aliasing"))
        lone = [factor.label for factor in design.with_levels if design.variables[factor].count == 1]
        return found + [Note(f"{label} has one level") for label in sorted(lone)]
