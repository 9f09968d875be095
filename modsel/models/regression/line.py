"""A regression's linear predictor for any rows, its variance, and whether the training rows determine it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import compress
from typing import Any, Self

import numpy as np

from modsel.algebra.chunks import chunks
from modsel.errors import UndeterminedError, counted
from modsel.formula import definitions
from modsel.formula.design import Design
from modsel.formula.indicators import Indicators
from modsel.formula.loader import Loader
from modsel.formula.notation import Notation, exact
from modsel.formula.saver import Saver
from modsel.models.regression.covariance import Covariance
from modsel.models.regression.spanned import Spanned
from modsel.sample.rows import Sample
from modsel.saved.entry import Entry
from modsel.saved.names import distinct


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
        if self.with_wiggles:
            columns = [*columns, *self.design.wiggles(sample)]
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

    def state(self, saver: Saver) -> dict[str, Any]:
        names = _names(self.design, self.absorbed is not None)
        return {
            "design": saver.design(self.design),
            "columns": [names[number] for number in self.kept],
            "shifts": self.shifts,
            "slopes": self.slopes,
            "level": self.level,
        }

    @classmethod
    def restored(cls, state: Entry, loader: Loader) -> Self:
        design, is_absorbing = loader.design(state["design"]), bool(state["absorbed"])
        numbers = {name: number for number, name in enumerate(_names(design, is_absorbing))}
        kept = np.array([name.among(numbers) for name in state["columns"]], np.intp)
        shifts, slopes = state["shifts"].array(len(kept)), state["slopes"].array(len(kept))
        has_wiggles = bool((kept >= len(numbers) - design.wiggle_count).any())
        return cls(design, kept, shifts, slopes, state["level"].number(), with_wiggles=has_wiggles)

    @property
    def intercept(self) -> float:
        """For the columns as they are."""
        own = self.slopes[self.kept == 0].sum() if self.design.formula.intercept else 0.0
        return self.level + own - self.slopes @ self.shifts

    def coefficients(self) -> Iterator[tuple[tuple[str, ...], float]]:
        """Each column's parts and slope, but for the intercept and the smooths."""
        parts, first = self.design.dense_parts(self.absorbed is not None), int(self.design.formula.intercept)
        for number, slope in zip(self.kept.tolist(), self.slopes.tolist(), strict=True):
            if first + len(self.design.lines_of_smooths) <= number < len(parts):
                yield parts[number], slope

    def equation(
        self, name: str, prefix: str, notation: Notation, more: Sequence[str] = (), with_intercept: bool = True
    ) -> Iterator[str]:
        """`more` are the names of what else is added to it."""
        design = self.design
        notation.define(definitions.of_design(design, notation))
        terms = [notation.signed(self.intercept)] if with_intercept and self.intercept else []
        terms += [f"{notation.signed(slope)} * {' * '.join(parts)}" for parts, slope in self.coefficients()]
        curves = [
            prefix + factor.label + curve.suffix for factor, own in design.smooths.items() for curve in own.curves
        ]
        terms += [f"+ {term}" for term in (*curves, *(factor.label for factor in design.formula.offsets), *more)]
        yield notation.sum(name, terms)
        yield from self._written_curves(prefix, notation)
        for factor, own in design.variables.items():
            if own.is_known is not None:
                lacking = exact(list(compress(own.labels, ~own.is_known)))
                title = f"In {name}, where {factor.label} is one of {lacking}, it is this mixture of its levels"
                yield notation.table(title, zip(own.labels, own.shares, strict=True))

    def _written_curves(self, prefix: str, notation: Notation) -> Iterator[str]:
        design = self.design
        every = np.zeros(design.width + design.wiggle_count)
        every[self.kept] = self.slopes
        lines, wiggles = every[design.lines_of_smooths], every[design.width :]
        for factor, smooth in design.smooths.items():
            yield from smooth.written_curves(prefix + factor.label, lines, wiggles, notation)
            lines, wiggles = lines[smooth.lines :], wiggles[design.variables[factor].wiggle_count :]


def _names(design: Design, is_absorbing: bool) -> list[str]:
    """Of all the columns that a linear predictor may keep."""
    wiggles = [f"{one.label} wiggle {n}" for one in design.smooths for n in range(design.variables[one].wiggle_count)]
    return distinct([*map(":".join, design.dense_parts(is_absorbing)), *wiggles])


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
        aliases = solved.aliases()
        return cls(every, aliases, 1e-6 * np.abs(aliases) @ solved.column_sizes)

    def count_broken(self, sample: Sample) -> int:
        broken = 0
        for _, chunk in self.every.chunks(sample):
            allowed = self.noise[:, None] + 1e-6 * np.abs(self.combinations) @ np.abs(chunk)
            broken += int(np.count_nonzero((np.abs(self.combinations @ chunk) > allowed).any(axis=0)))
        return broken

    def state(self, saver: Saver) -> dict[str, Any]:
        every = replace(self.every, slopes=np.zeros(len(self.every.kept)))
        return {"line": every.state(saver), "combinations": self.combinations, "noise": self.noise}

    @classmethod
    def restored(cls, state: Entry, loader: Loader) -> Aliases:
        every, noise = LinearPredictor.restored(state["line"], loader), state["noise"].array(None)
        return cls(every, state["combinations"].array(len(noise), len(every.kept)), noise)


def require_determined(aliases: Any, sample: Sample) -> None:
    if aliases is not None and (broken := aliases.count_broken(sample)):
        raise UndeterminedError(
            f"The training rows cannot determine the mean in {counted(broken, 'row')}, as for a combination of levels "
            "that none had, so it has no confidence interval. Leave those rows out, or simplify the model."
        )
