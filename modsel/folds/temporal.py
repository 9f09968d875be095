"""Folds for rows in time. Time is a column's values, never the order of the rows."""

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import timedelta
from itertools import combinations
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from modsel.algebra.membership import Membership
from modsel.errors import ModselError, counted, whole_number
from modsel.folds.base import Dependence, Folds, Scheme, packed
from modsel.sample.columns import kind_of
from modsel.sample.rows import Sample

Duration = float | str | timedelta | np.timedelta64

MOST_COMBINATIONS = 5000
_SETTINGS = {"min_train": "minimum training"}
_DAY = 86_400_000_000  # in microseconds
_MOST_DAYS = 10**7  # more would overflow, and already spans any data


@dataclass(frozen=True)
class Timeline:
    """Each row's label interval. Clock times are whole microseconds, so that boundaries compare exactly."""

    start: np.ndarray
    end: np.ndarray
    periods: np.ndarray  # the distinct starts, in order
    clock: bool

    @classmethod
    def of(cls, sample: Sample, time: str, ends: str | None) -> "Timeline":
        start, end = _instants(sample, time), _instants(sample, ends or time)
        kind, end_kind = kind_of(sample[time]), kind_of(sample[ends or time])
        if kind != end_kind:
            raise ModselError(f"{time!r} holds {kind} but {ends!r} holds {end_kind}. Give both as the same kind.")
        if kind == "dates" and (sample[time].tz is None) != (sample[ends or time].tz is None):
            raise ModselError(f"Only one of {time!r} and {ends!r} has a time zone. Give both one, with dt.tz_localize.")
        if len(early := np.flatnonzero(end < start)):
            raise ModselError(
                f"{ends!r} is before {time!r} in {counted(len(early), 'row')}, first at position "
                f"{sample.rows[early[0]]}. A label must end at or after its start."
            )
        return cls(start, end, np.unique(start), kind in ("dates", "durations"))

    def length(self, duration: Duration, name: str) -> float:
        """A number is in the column's units, or in days where it holds dates."""
        if isinstance(duration, Real) and _is_number(duration):
            return round(min(float(duration), _MOST_DAYS) * _DAY) if self.clock else float(duration)
        if not self.clock:
            raise ModselError(f"{name}={duration!r} is a duration, but time is a plain number. Give a number.")
        return pd.Timedelta(duration) // pd.Timedelta(microseconds=1)

    def blocks(self, count: int, first: int = 0) -> np.ndarray:
        """Each row's block, of about equal numbers of periods from the `first` on; -1 before that."""
        edges = first + np.arange(count) * (len(self.periods) - first) // count
        return np.searchsorted(self.periods[edges], self.start, side="right") - 1


def _instants(sample: Sample, name: str) -> np.ndarray:
    values = sample[name]
    if isinstance(values, pd.Categorical) and values.ordered:
        return values.codes.astype(np.int64)
    if kind_of(values) in ("dates", "durations"):
        return values.as_unit("us").view("i8")
    return values if values.dtype.kind == "i" else sample.numbers(name, "time")


def _is_number(value: object) -> bool:
    return isinstance(value, Real) and not isinstance(value, np.timedelta64)


def _check_duration(name: str, duration: Any) -> None:
    if duration is None:
        return
    try:
        valid = 0 <= (duration if _is_number(duration) else pd.Timedelta(duration).value) < np.inf
    except (TypeError, ValueError):
        valid = False
    # pandas reads text without a unit as nanoseconds.
    if not valid or isinstance(duration, bool) or (isinstance(duration, str) and not re.search("[A-Za-z:]", duration)):
        raise ModselError(
            f"{name} must be a number, or a duration with its unit such as '7D', and not negative; got {duration!r}. "
            "Months and years vary in length, so give them in days."
        )


class _Temporal(Scheme):
    time: str
    ends: str | None
    column_fields = ("time", "ends")

    def _details(self, *settings: str) -> str:
        purged = f", purged by {self.ends}" if self.ends else ""
        return f" by {self.time}{purged}" + "".join(
            f", {_SETTINGS.get(name, name)} {value}" for name in settings if (value := getattr(self, name))
        )

    def dependence(self, sample: Sample) -> Dependence:
        line = Timeline.of(sample, self.time, self.ends)
        period = np.searchsorted(line.periods, line.start)
        overlap = np.searchsorted(line.periods, line.end, side="right") - 1 - period
        return Dependence(time=period, reach=int(np.quantile(overlap, 0.9)))


@dataclass(frozen=True)
class WalkForward(_Temporal):
    """Train on the past and test on the next stretch of time, `splits` times.

    A training row must end (at `ends`, or else at `time`) more than `gap` before the test rows start. With `window`,
    only so long a past is used. `min_train`, rows or a duration, sets where testing starts.
    """

    time: str
    splits: int = 5
    ends: str | None = None
    gap: Duration | None = None
    window: Duration | None = None
    min_train: Duration | None = None

    def __post_init__(self) -> None:
        whole_number("splits", self.splits, 1)
        self.check_names()
        for name in ("gap", "window", "min_train"):
            _check_duration(name, getattr(self, name))
        if _is_number(self.min_train):
            whole_number("min_train, as a number of rows,", self.min_train, 1)

    def get_n_splits(self, X: Any = None, y: Any = None, groups: Any = None) -> int:
        return self.splits

    def resized(self, count: int | None) -> Scheme:
        return replace(self, splits=count or WalkForward.splits, min_train=None)

    def build(self, sample: Sample, seed: int, classes: np.ndarray | None) -> Folds:
        line = Timeline.of(sample, self.time, self.ends)
        gap = line.length(self.gap or 0, "gap")
        first = self._first_period(line, gap)
        if len(line.periods) - first < self.splits:
            raise ModselError(
                f"WalkForward needs {counted(self.splits, 'period')} to test after the {first:,} that start its "
                f"training, but {self.time!r} has {len(line.periods):,} in all. Lower splits or min_train."
            )
        ids = line.blocks(self.splits, first)

        def training() -> Iterator[np.ndarray]:
            for fold in range(self.splits):
                close = line.start[ids == fold].min() - gap
                mask = line.end < close
                yield mask if self.window is None else mask & (line.start >= close - line.length(self.window, "window"))

        kept = packed(training(), "WalkForward", "Shorten the gap, lengthen the window, or raise min_train.")
        description = f"{self.splits}-step {'expanding' if self.window is None else 'rolling'} walk-forward"
        description += self._details("gap", "window", "min_train")
        membership = Membership.of(ids[None], self.splits, kept)
        return Folds(membership, sample.rows, sample.size, description, self.dependence(sample))

    def _first_period(self, line: Timeline, gap: float) -> int:
        periods = len(line.periods)
        if self.min_train is None:
            return max(1, periods - self.splits * (periods // (self.splits + 1)) if periods > self.splits else 1)
        if not _is_number(self.min_train):
            return int(np.searchsorted(line.periods, line.periods[0] + line.length(self.min_train, "min_train") + gap))
        ends = np.sort(line.end)[int(self.min_train) - 1 :]  # type: ignore[arg-type]
        return int(np.searchsorted(line.periods, ends[0] + gap, side="right")) if len(ends) else periods


@dataclass(frozen=True)
class CombinatorialPurged(_Temporal):
    """Cut time into `blocks`, and test on every choice of `test_blocks` of them.

    A training row goes if its label touches a test block's, or starts in the `embargo` after: a share of the whole
    span if below 1, or else a duration. Each block is predicted several times, which makes several whole paths.
    """

    time: str
    blocks: int = 6
    test_blocks: int = 2
    ends: str | None = None
    embargo: Duration = 0.0

    def __post_init__(self) -> None:
        whole_number("test_blocks", self.test_blocks, 1)
        whole_number("blocks, which must exceed test_blocks,", self.blocks, self.test_blocks + 1)
        self.check_names()
        _check_duration("embargo", self.embargo)
        if self.get_n_splits() > MOST_COMBINATIONS:
            raise ModselError(
                f"{self.test_blocks} of {self.blocks} blocks make {self.get_n_splits():,} folds, and the limit is "
                f"{MOST_COMBINATIONS:,}. Use fewer blocks or test_blocks."
            )

    def get_n_splits(self, X: Any = None, y: Any = None, groups: Any = None) -> int:
        return math.comb(self.blocks, self.test_blocks)

    def resized(self, count: int | None) -> Scheme:
        return WalkForward(self.time, ends=self.ends).resized(count)

    def build(self, sample: Sample, seed: int, classes: np.ndarray | None) -> Folds:
        line = Timeline.of(sample, self.time, self.ends)
        if len(line.periods) < self.blocks:
            raise ModselError(
                f"{self.blocks} blocks cannot be made from {counted(len(line.periods), 'period')} in {self.time!r}. "
                "Ask for fewer blocks."
            )
        share: Any = self.embargo or 0
        embargo = share * np.ptp(line.periods) if _is_number(share) and share < 1 else line.length(share, "embargo")
        block = line.blocks(self.blocks)
        touching = np.array(
            [
                (line.end >= line.start[rows].min()) & (line.start - line.end[rows].max() <= embargo)
                for rows in block == np.arange(self.blocks)[:, None]
            ]
        )
        choices = np.array(list(combinations(range(self.blocks), self.test_blocks)))
        training = (~touching[choice].any(axis=0) for choice in choices)
        kept = packed(training, "CombinatorialPurged", "Use more blocks, fewer test_blocks or a shorter embargo.")
        # Path p takes each block from the p-th fold that tests it.
        paths = np.array([np.flatnonzero((choices == number).any(axis=1)) for number in range(self.blocks)]).T
        description = f"combinatorial CV on {self.test_blocks} of {self.blocks} blocks{self._details('embargo')}"
        membership = Membership.of(paths[:, block], len(choices), kept)
        return Folds(membership, sample.rows, sample.size, description, self.dependence(sample), "path")
