"""The errors of a regression with absorbed indicators.

Centre the dense columns within cells, under the curvature's weights. The errors of their coordinates c then follow as
in any regression. An indicator's coefficient is u - L c, where u is its cell's mean working response and L its mean of
the dense columns. So any row or coefficient has an error of l'c plus that of its cell's u, with the variance

    l' cov(c) l + 2 l' cov(c, u) + var(u).

Under the model, u and c are uncorrelated, and var(u) is the dispersion over the cell's curvature H. Under the sandwich
a row moves u by its score over H. Under the jackknife, let a unit's rows in a cell have the score s, the curvature h,
and the weighted sum m of the centred columns. Leaving them out re-centres the cell, which is like leaving out one more
row, m, of curvature 1 / (H - h). If c then moves by d, u moves by (s + m'd) / (H - h).
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from modsel.algebra.absorption import Partition, summed
from modsel.algebra.newton import Status
from modsel.formula.indicators import Indicators
from modsel.formula.loader import Loader
from modsel.formula.saver import Saver
from modsel.models.regression.absorbed import Absorbed
from modsel.models.regression.covariance import (
    LOST,
    Covariance,
    Mapped,
    Whitened,
    expected,
    is_robust,
    jackknife,
    observed,
)
from modsel.models.regression.line import LinearPredictor
from modsel.sample.rows import Sample
from modsel.saved.entry import Entry


@dataclass(frozen=True, eq=False)
class AbsorbedCovariance:
    """Arrays have an entry for each indicator."""

    of_coordinates: Covariance
    to_slopes: np.ndarray
    leanings: np.ndarray  # L
    of_cells: np.ndarray  # var(u): NaN for a cell that has no error
    with_cells: np.ndarray | None = None  # cov(c, u)
    lost: Any = ()  # (directions, coordinates) that some unit alone determines
    lost_cells: Any = None  # (indicators, directions): how u moves along each

    @property
    def freedom(self) -> float:
        return self.of_coordinates.freedom

    def _variances(self, net: np.ndarray, times: Callable[..., np.ndarray]) -> np.ndarray:
        """`times(values, power)` applies the indicators' part of each combination, and `net` is its l."""
        shared = 0 if self.with_cells is None else 2 * np.einsum("rc,rc->r", net, times(self.with_cells, 1))
        variances = np.maximum(self.of_coordinates.variances(net) + shared + times(self.of_cells, 2), 0)
        if len(self.lost):
            sizes = np.linalg.norm(net @ self.of_coordinates.root, axis=1)[:, None]
            variances[(np.abs(net @ self.lost.T + times(self.lost_cells, 1)) > 1e-6 * sizes).any(axis=1)] = np.nan
        return variances

    def of_dense(self, mapping: np.ndarray) -> np.ndarray:
        return self._variances(mapping, lambda values, _: np.zeros((len(mapping), *values.shape[1:])))

    def of_indicators(self) -> np.ndarray:
        return self._variances(-self.leanings, lambda values, _: values)

    def of_rows(self, net: np.ndarray, indicators: Indicators, sample: Sample) -> np.ndarray:
        """`net` holds the rows' shifted dense columns, in coordinates."""
        net = net - indicators.times(self.leanings, sample)
        return self._variances(net, lambda values, power: indicators.times(values, sample, power))

    def state(self) -> dict[str, Any]:
        has_lost = bool(len(self.lost))
        return {
            "of_coordinates": self.of_coordinates.state(),
            "to_slopes": self.to_slopes,
            "leanings": self.leanings,
            "of_cells": self.of_cells,
            "with_cells": self.with_cells,
            "lost": self.lost if has_lost else None,
            "lost_cells": self.lost_cells if has_lost else None,
        }

    @classmethod
    def restored(cls, state: Entry, size: int, cells: int) -> AbsorbedCovariance:
        lost = state["lost"].array(None, size) if state["lost"] else ()
        return cls(
            Covariance.restored(state["of_coordinates"], size),
            state["to_slopes"].array(size, size),
            state["leanings"].array(cells, size),
            state["of_cells"].array(cells),
            state["with_cells"].optional_array(cells, size),
            lost,
            state["lost_cells"].optional_array(cells, len(lost)),
        )


@dataclass(frozen=True, eq=False)
class AbsorbedCovariances:
    """Those between coefficients. Under the jackknife, those between two indicators are not known."""

    errors: AbsorbedCovariance
    dense: Mapped
    cells: np.ndarray  # each coefficient's indicator, or -1

    @property
    def method(self) -> str:
        return self.dense.method

    def take(self, places: np.ndarray) -> AbsorbedCovariances:
        return AbsorbedCovariances(self.errors, self.dense.take(places), self.cells[places])

    def matrix(self) -> np.ndarray:
        errors, has_cell = self.errors, self.cells >= 0
        net, cells = np.zeros((len(self.cells), errors.leanings.shape[1])), self.cells[has_cell]
        net[~has_cell], net[has_cell] = self.dense.mapping[self.dense.rows[~has_cell]], -errors.leanings[cells]
        matrix, shared = errors.of_coordinates.mapped(net).matrix(), np.zeros((len(net), len(net)))
        if errors.with_cells is not None:
            shared[:, has_cell] = net @ errors.with_cells[cells].T
        matrix[has_cell, has_cell] += (
            np.nan if self.method == "jackknife" and len(cells) > 1 else errors.of_cells[cells]
        )
        return matrix + shared + shared.T


@dataclass(frozen=True, eq=False)
class AbsorbedPredictor(LinearPredictor):
    values: Any = None  # of the indicators' coefficients

    @classmethod
    def of(cls, solved: Absorbed) -> AbsorbedPredictor:
        design, slopes = solved.design_to_predict(), solved.to_slopes @ solved.coordinates
        own = design.widest_indicators, solved.indicator_coefficients
        return cls(design, solved.span.kept, solved.shifts, slopes, solved.shift, *own)

    def eta(self, sample: Sample) -> np.ndarray:
        assert self.absorbed is not None
        return super().eta(sample) + self.absorbed.times(self.values, sample)

    def variances(self, sample: Sample, of_slopes: AbsorbedCovariance) -> np.ndarray:  # type: ignore[override]
        assert self.absorbed is not None
        net = np.zeros((len(sample), of_slopes.to_slopes.shape[1]))
        for rows, chunk in self.chunks(sample):
            net[rows] = chunk.T @ of_slopes.to_slopes
        return of_slopes.of_rows(net, self.absorbed, sample)

    def coefficients(self) -> Iterator[tuple[tuple[str, ...], float]]:
        assert self.absorbed is not None
        yield from super().coefficients()
        yield from zip(self.design.parts[self.absorbed.start :], self.values.tolist(), strict=False)

    def state(self, saver: Saver) -> dict[str, Any]:
        return super().state(saver) | {"absorbed": self.values}

    @classmethod
    def restored(cls, state: Entry, loader: Loader) -> Self:
        line = super().restored(state, loader)
        indicators = line.design.widest_indicators
        assert indicators is not None
        return replace(line, absorbed=indicators, values=state["absorbed"].array(indicators.width))


def unscaled_covariance(solved: Absorbed) -> AbsorbedCovariance:
    """Of least squares, for errors of variance 1."""
    of_coordinates = Covariance(np.eye(solved.span.rank) / np.sqrt(solved.total_weight))
    of_cells = solved.member.cells.inverses[:-1] / solved.total_weight
    return AbsorbedCovariance(of_coordinates, solved.to_slopes, solved.cell_means[:-1], of_cells)


def _whitened(solved: Absorbed, curvature: np.ndarray) -> tuple[Whitened, Partition, np.ndarray]:
    """With the cells under the curvature's weights, and each one's L."""
    cells = solved.member.cells.reweighted(solved.weights * curvature)
    centred, means = cells.centred(solved.pool.rows @ solved.span.basis)
    return Whitened(solved, curvature, centred), cells, (solved.cell_means + means)[:-1]


def covariance(solved: Absorbed, units: np.ndarray | None) -> AbsorbedCovariance:
    is_model = not is_robust(solved.member.sample.weights_type, units)
    whitened, cells, leanings = _whitened(solved, expected(solved) if units is None else observed(solved))
    if is_model:
        dispersion = solved.pearson_dispersion()
        freedom = solved.freedom if solved.family.scales_errors else np.inf
        of_coordinates = Covariance(whitened.model_root * np.sqrt(dispersion), None, freedom)
        return AbsorbedCovariance(of_coordinates, solved.to_slopes, leanings, dispersion * cells.inverses[:-1])

    lost, lost_cells = np.empty((0, whitened.x.shape[1])), np.empty((cells.width + 1, 0))
    if units is None:
        count, codes, moves = len(cells.codes), cells.codes, whitened.x * whitened.scores[:, None]
        shifts, scale = whitened.scores * cells.inverses[codes], count / max(count - 1, 1)
        of_coordinates = whitened.covariance(scale * moves.T @ moves, count - solved.rank, "sandwich")
    else:
        count = int(units.max()) + 1
        by_unit, lost, lost_cells, codes, moves, shifts = _jackknife(whitened, cells, units, count)
        scale = (count - 1) / count
        of_coordinates = whitened.covariance(scale * by_unit.T @ by_unit, count - 1, "jackknife")
    of_cells = scale * np.bincount(codes, shifts**2, cells.width + 1)
    if solved.status is Status.SEPARATED:  # such rows have no scores, which would pass for certainty
        of_cells[cells.is_present & (cells.totals < LOST * solved.weights.sum() * solved.member.cells.totals)] = np.nan
    with_cells = scale * summed(codes, cells.width + 1, np.nan_to_num(shifts), moves) @ whitened.root.T
    return AbsorbedCovariance(
        of_coordinates,
        solved.to_slopes,
        leanings,
        of_cells[:-1],
        with_cells[:-1],
        lost @ whitened.root.T,
        lost_cells[:-1],
    )


def _jackknife(whitened: Whitened, cells: Partition, units: np.ndarray, count: int) -> tuple[np.ndarray, ...]:
    """Each unit's d; the directions lost, and how each moves u; for each unit in a cell, the cell, d and u's move."""
    pairs, pair_of_row = np.unique(units * (cells.width + 1) + cells.codes, return_inverse=True)
    unit, code = np.divmod(pairs, cells.width + 1)
    sums = summed(pair_of_row, len(pairs), whitened.curvature, whitened.x)
    scores = np.bincount(pair_of_row, whitened.scores)
    rest = cells.totals[code] - np.bincount(pair_of_row, whitened.curvature)
    is_shared = cells.is_present[code] & (rest > LOST * cells.totals[code])
    inverses = np.divide(1, rest, out=np.zeros(len(rest)), where=is_shared)
    moves, lost, owners = jackknife(
        np.vstack([whitened.x, sums[is_shared]]),
        np.append(whitened.curvature, inverses[is_shared]),
        np.append(whitened.scores, (scores * inverses)[is_shared]),
        np.append(units, unit[is_shared]),
        count,
    )
    shifts = (scores + np.einsum("pc,pc->p", sums, moves[unit])) * inverses
    lost_cells = np.zeros((cells.width + 1, len(lost)))
    for number, (direction, owner) in enumerate(zip(lost, owners, strict=True)):
        own = slice(*np.searchsorted(unit, [owner, owner + 1]))
        lost_cells[code[own], number] = sums[own] @ direction * inverses[own]
    return moves, lost, lost_cells, code, moves[unit], np.where(is_shared | ~cells.is_present[code], shifts, np.nan)


def design_effect(solved: Absorbed) -> float:
    whitened, cells, _ = _whitened(solved, expected(solved))
    dispersion = solved.deviance * solved.weights.mean() if solved.family.has_dispersion else 1.0
    is_informed = (cells.totals >= LOST * solved.weights.sum() * solved.member.cells.totals) & cells.is_present
    sizes = (whitened.x**2).sum(axis=1) + (cells.inverses * is_informed)[cells.codes]
    return float(whitened.scores**2 @ sizes / (whitened.x.shape[1] + is_informed.sum()) / dispersion)


@dataclass(frozen=True, eq=False)
class AbsorbedAliases:
    """Linear predictors that are zero wherever the training rows determine the mean."""

    lines: list[AbsorbedPredictor]
    noise: list[float]

    @classmethod
    def of(cls, solved: Absorbed) -> AbsorbedAliases | None:
        if not len(solved.dropped()):
            return None
        first = solved.with_no_indicator_dropped()
        member = first.member
        indicators, sizes = member.indicators, member.column_sizes
        # One mixture of the aliases shows a breach of any, and so does one of the empty cells.
        mixture = np.random.default_rng(0).uniform(1, 2, len(first.aliases()))
        aliases = first.design_aliases()
        largest = np.maximum(np.abs(aliases[:, member.numbers]) @ sizes, 1e-300)
        combined = (mixture / np.where(largest > 1e-300, largest, 1)) @ aliases
        by_cell = combined[indicators.start : indicators.start + indicators.width]
        pairs = [(combined[member.numbers], by_cell), (np.zeros(len(sizes)), 1.0 * ~member.cells.is_present[:-1])]
        every = np.arange(len(sizes))
        lines = [
            AbsorbedPredictor(member.design, every, member.shifts[:-1], dense, 0.0, indicators, own)
            for dense, own in pairs
        ]
        return cls(lines, [1e-6 * max(len(aliases), 1), 0.5])

    def count_broken(self, sample: Sample) -> int:
        offset = self.lines[0].design.offset(sample)
        gaps = [np.abs(line.eta(sample) - (0 if offset is None else offset)) for line in self.lines]
        return int(np.count_nonzero(np.any([gap > noise for gap, noise in zip(gaps, self.noise, strict=True)], axis=0)))

    def state(self, saver: Saver) -> dict[str, Any]:
        return {"lines": [line.state(saver) for line in self.lines], "noise": self.noise}

    @classmethod
    def restored(cls, state: Entry, loader: Loader) -> AbsorbedAliases:
        lines = [AbsorbedPredictor.restored(line, loader) for line in state["lines"]]
        return cls(lines, state["noise"].array(len(lines)).tolist())
