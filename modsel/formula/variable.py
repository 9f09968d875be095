"""A Variable is a factor as learned from some training rows. All candidates fitted to those rows share it."""

from copy import copy
from functools import cached_property
from typing import cast

import numpy as np
import pandas as pd

from modsel.errors import ModselError, counted, listing
from modsel.formula.factor import Factor, State, Value
from modsel.formula.leakage import refuse_leaks, refuse_outside_vectors
from modsel.formula.levels import Levels
from modsel.formula.smooths import Tensor
from modsel.sample.rows import Sample
from modsel.sample.text import check_text


def learned_value(factor: Factor, sample: Sample) -> tuple[Value, State]:
    """The whole sample is where a factor is checked. One that learns nothing is evaluated only there."""

    def check_and_learn() -> tuple[Value, State]:
        vet_text(factor, sample)
        refuse_outside_vectors(factor, sample)
        value, state = _learn(factor, sample)
        refuse_leaks(factor, sample, value, state)
        _require_defined(factor, sample, value)
        try:
            return (value.present() if isinstance(value, Levels) else value), state
        except ModselError as error:
            raise ModselError(f"{factor.label} cannot be coded. {error}") from None

    def relearn() -> tuple[Value, State]:
        value, state = learned_value(factor, sample.whole)
        if not state.learned_count:
            return _part(value, sample), state
        value, state = _learn(factor, sample, state)
        return _require_defined(factor, sample, value), state

    return sample.memo(("learned", factor), check_and_learn if sample.parent is None else relearn)


def _learn(factor: Factor, sample: Sample, like: State | None = None) -> tuple[Value, State]:
    """Knots, means and the like are those of the observations, which under frequency weights are not the rows."""
    value, state = factor.learn(sample, like)
    if not state.learned_count or sample.n == len(sample):
        return value, state
    state = factor.learn(sample.memo("repeated", sample.repeated), state)[1]
    return factor.evaluate(sample, state), state


def applied_value(factor: Factor, sample: Sample, state: State) -> Value:
    if not state.learned_count and (known := sample.whole.memos.get(("learned", factor))):
        return _part(known[0], sample)
    if sample.parent is None:
        vet_text(factor, sample)
    return _require_defined(factor, sample, factor.evaluate(sample, state))


def _part(value: Value, sample: Sample) -> Value:
    return sample.part(value) if isinstance(value, Levels) else tuple(map(sample.part, value))


def vet_text(factor: Factor, sample: Sample) -> None:
    for number in factor.program.vetted:
        name = factor.columns[number]
        if isinstance(values := sample.columns[name], pd.Categorical) and name not in sample.declared:
            sample.memo(("vetted", name), lambda: check_text(name, values))  # noqa: B023


def _require_defined(factor: Factor, sample: Sample, value: Value) -> Value:
    if factor.is_column or (not isinstance(value, Levels) and all(np.isfinite(column).all() for column in value)):
        return value
    bad = value.codes < 0 if isinstance(value, Levels) else ~np.isfinite(sum(column * 0 for column in value))
    if factor.takes_gaps:
        bad = bad & ~factor.gaps(sample)
    if np.any(bad):
        first = np.flatnonzero(bad)[:1]
        where = ", ".join(f"{name} is {listing(sample[name][first])}" for name in factor.columns[:3])
        problem = "outside its levels" if isinstance(value, Levels) else "undefined or infinite"
        raise ModselError(
            f"{factor.label} is {problem} in {counted(int(np.sum(bad)), 'row')}, as where {where}. "
            "Drop those rows from the data, or change the term to cover them."
        )
    return value


class Variable:
    def __init__(self, factor: Factor, state: State, size: int, levels: Levels | None, totals: np.ndarray) -> None:
        """`size` counts its columns, with any wiggles, or its levels. `totals` holds each label's weight."""
        self.factor, self.state, self.size, self.levels = factor, state, size, levels
        self.present = np.flatnonzero(totals)
        self.shares = totals[self.present] / totals.sum()
        self.counts = totals[self.present]  # of observations
        self.is_known: np.ndarray | None = None  # by level, unless all are
        self.codings: dict[bool, tuple[np.ndarray, list[str]]] = {}
        self.smooth = cast(Tensor, state.transforms[factor.program.canonical]) if factor.is_smooth else None
        self.count = size if self.smooth is None else self.smooth.lines
        self.wiggle_count = size - self.count

    @classmethod
    def of(cls, factor: Factor, sample: Sample) -> Variable:
        return sample.memo(("variable", factor), lambda: cls._learned(factor, sample))

    @classmethod
    def _learned(cls, factor: Factor, sample: Sample) -> Variable:
        value, state = learned_value(factor, sample)
        if isinstance(value, Levels):
            totals = value.totals(sample.weights)
            variable = cls(factor, state, int(np.count_nonzero(totals)), value[np.arange(0)], totals)
            if sample.weights is not sample.counts:
                variable.counts = value.totals()[variable.present]
        else:
            variable = cls(factor, state, len(value), None, np.empty(0))
        sample.memos["value", variable] = value
        return variable

    @cached_property
    def labels(self) -> list[object]:
        return [] if self.levels is None else [self.levels.labels[code] for code in self.present]

    @property
    def has_indicators(self) -> bool:
        """Whether its columns are plain indicators of its levels."""
        return self.levels is not None and self.levels.contrast is None

    def width(self, full: bool) -> int:
        if not self.has_indicators:
            return len(self.suffixes(full))
        return self.count if full else self.count - 1

    def suffixes(self, full: bool) -> list[str]:
        if self.levels is None:
            return [f"[{number}]" for number in range(self.count)] if self.count > 1 else [""] * self.count
        if not self.has_indicators:
            return self.coding(full)[1]
        # As patsy names them, without its square matrix.
        names = (label if isinstance(label, str) else repr(label) for label in self.labels)
        return [f"[{name}]" for name in names] if full else [f"[T.{name}]" for name in names][1:]

    def coding(self, full: bool) -> tuple[np.ndarray, list[str]]:
        """A table shaped (columns, levels), and each column's suffix."""
        assert self.levels is not None
        if full not in self.codings:
            try:
                matrix, suffixes = self.levels.coding(self.present, full)
            except ModselError as error:
                raise ModselError(f"{self.factor.label} cannot be coded. {error}") from None
            # Indicators are an eighth of the size as booleans.
            self.codings[full] = (matrix == 1).T if (matrix == (matrix == 1)).all() else matrix.T, suffixes
        return self.codings[full]

    def value(self, sample: Sample) -> Value:
        return sample.memo(("value", self), lambda: applied_value(self.factor, sample, self.state))

    def positions(self, sample: Sample) -> np.ndarray:
        """Each row's level among the training rows' levels, or -1."""
        value = self.value(sample)
        if not isinstance(value, Levels):
            raise ModselError(f"{self.factor.label} had levels when fitted, but gives numbers here. Convert it.")
        if value.labels == self.labels:
            return value.codes
        return sample.memo(("positions", self), lambda: value.positions_in(self.labels))

    def columns(self, sample: Sample, full: bool) -> tuple[np.ndarray, ...]:
        if self.levels is None:
            value = self.value(sample)
            if isinstance(value, Levels) or len(value) != self.size:
                raise ModselError(f"{self.factor.label} gave numbers when fitted, but not the same here. Convert it.")
            return value[: self.count]
        return sample.memo(("columns", self, full), lambda: self._coded(self.positions(sample), full))

    def wiggles(self, sample: Sample) -> tuple[np.ndarray, ...]:
        """A smooth's penalised columns. Its lines are its `columns`."""
        return cast(tuple[np.ndarray, ...], self.value(sample))[self.count :]

    def unseen(self, sample: Sample) -> np.ndarray:
        """The rows whose level the training rows lacked."""
        if self.smooth is not None and self.smooth.labels:
            return np.flatnonzero(self.smooth.positions(self.factor.arguments(sample, self.state)[1]["by"]) < 0)
        if self.levels is None:
            return np.arange(0)
        is_unseen = self.positions(sample) < 0
        return np.flatnonzero(is_unseen & ~self.factor.gaps(sample) if self.factor.takes_gaps else is_unseen)

    def averaging_only(self, levels: np.ndarray) -> Variable:
        """The same, except that an unseen level is the average of just the levels in this mask."""
        other = copy(self)
        other.shares = self.shares * levels / (self.shares @ levels)
        return other

    def knowing_only(self, levels: np.ndarray) -> Variable:
        """The same, except that a level outside this mask is coded as an unseen one is."""
        other = self.averaging_only(levels)
        other.is_known = levels
        return other

    def leave_out(self, rows: Sample) -> None:
        """Code some training `rows` as if each were held out alone, which makes a level of one row unseen."""
        positions = self.positions(rows)
        lone, share = self.counts[positions] == 1, self.shares[positions]
        for full, (table, _) in self.codings.items():
            own = table.take(positions, axis=1)
            others = ((table @ self.shares)[:, None] - own * share) / (1 - share)
            rows.memos["columns", self, full] = tuple(np.where(lone, others, own))

    def _coded(self, positions: np.ndarray, full: bool) -> tuple[np.ndarray, ...]:
        table = self.coding(full)[0]
        if self.is_known is not None:
            positions = np.where(self.is_known[positions], positions, -1)
        if (positions < 0).any():
            table = np.column_stack([table, table @ self.shares])  # an unseen level is the average of the others
        return tuple(table.take(positions, axis=1))
