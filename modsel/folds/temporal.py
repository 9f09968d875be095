"""Folds for rows in time. Time is a column's values, never the order of the rows."""

import math
from contextlib import suppress
from dataclasses import dataclass
from datetime import date
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd

from modsel.algebra.membership import Membership
from modsel.errors import ModselError, counted, whole_number
from modsel.folds.base import Dependence, Folds, Scheme, check_repeats, packed
from modsel.folds.durations import Duration, Length, is_number, read_duration
from modsel.folds.timeline import Timeline, is_date, read_date, spelled_date
from modsel.sample.rows import Sample

MOST_COMBINATIONS = 5000


class _Temporal(Scheme):
    time: str
    ends: str | None
    column_fields = ("time", "ends")

    def _length(self, name: str) -> Length:
        """A setting's length of time: 0 if it was not given."""
        return 0 if getattr(self, name) is None else read_duration(name, getattr(self, name))

    def _details(self, line: Timeline, *settings: str) -> str:
        given = "".join(f", {name} {line.spelled(self._length(name))}" for name in settings if getattr(self, name))
        return f" by {self.time}" + (f", purged by {self.ends}" if self.ends else "") + given

    def dependence(self, sample: Sample) -> Dependence:
        line = Timeline.of(sample, self.time, self.ends)
        period = np.searchsorted(line.periods, line.start)
        overlap = np.searchsorted(line.periods, line.end, side="right") - 1 - period
        return Dependence(time=period, reach=int(np.quantile(overlap, 0.9)))


@dataclass(frozen=True)
class WalkForward(_Temporal):
    """Train on the past and test on the next stretch of time, `splits` times.

    A training row must end (at `ends`, or else at `time`) more than `gap` before the test rows start. With `window`,
    only so long a past is used. `min_train`, rows, a duration or a date, sets where testing starts.
    """

    time: str
    splits: int = 5
    ends: str | None = None
    gap: Duration | None = None
    window: Duration | None = None
    min_train: Duration | date | None = None

    def __post_init__(self) -> None:
        whole_number("splits", self.splits, 1)
        self.check_names()
        for name in ("gap", "window"):
            self._length(name)
        if self._first_day is None and is_number(self._length("min_train")) and self.min_train is not None:
            whole_number("min_train, as a number of rows,", self.min_train, 1)

    @property
    def _first_day(self) -> pd.Timestamp | None:
        return read_date("min_train", self.min_train) if is_date(self.min_train) else None

    def get_n_splits(self, X: Any = None, y: Any = None, groups: Any = None) -> int:
        return self.splits

    def resized(self, count: int | None) -> Scheme:
        scheme = WalkForward(self.time, count or WalkForward.splits, self.ends, self.gap, self.window)
        return scheme.lowered() if count is None else scheme

    def lowered(self, spare_periods: int = 1) -> Scheme:
        return _DefaultWalkForward(self.time, self.splits, self.ends, self.gap, self.window, None, spare_periods)

    def build(self, sample: Sample, seed: int, classes: np.ndarray | None) -> Folds:
        line = Timeline.of(sample, self.time, self.ends)
        closes = line.before(line.periods, self._length("gap"), "gap")  # of training, for a test from each period
        first = self._first_period(line, closes)
        if len(line.periods) - first < self.splits:
            raise ModselError(
                f"WalkForward needs {counted(self.splits, 'period')} to test after the {first:,} that start its "
                f"training, but {self.time!r} has {len(line.periods):,} in all. Lower splits or min_train."
            )
        ids = line.blocks(self.splits, first)

        closes = closes[line.edges(self.splits, first)]
        opens = line.before(closes, self._length("window"), "window")
        training = (
            line.end < close if self.window is None else (line.end < close) & (line.start >= opening)
            for opening, close in zip(opens, closes, strict=True)
        )
        kept = packed(training, self.splits, "WalkForward", "Shorten the gap, lengthen the window, or raise min_train.")
        description = f"{self.splits}-step {'expanding' if self.window is None else 'rolling'} walk-forward"
        description += self._details(line, "gap", "window")
        if self._first_day is not None:
            description += f", testing from {spelled_date(self._first_day)}"
        elif least := self._length("min_train"):
            description += f", minimum training {counted(least, 'row') if is_number(least) else line.spelled(least)}"
        membership = Membership.of(ids[None], self.splits, kept)
        return Folds(membership, sample.rows, sample.size, description, self.dependence(sample))

    def _first_period(self, line: Timeline, closes: np.ndarray) -> int:
        periods = len(line.periods)
        if self.min_train is None:
            return max(1, periods - self.splits * (periods // (self.splits + 1)) if periods > self.splits else 1)
        if self._first_day is not None:
            return line.period_from(self._first_day, "min_train")
        line.refuse_year(least := self._length("min_train"), "min_train")
        if not is_number(least):
            return int(np.searchsorted(line.before(closes, least, "min_train"), line.periods[0]))
        ends = np.sort(line.end)[least - 1 :]
        return int(np.searchsorted(closes, ends[0], side="right")) if len(ends) else periods


@dataclass(frozen=True)
class _DefaultWalkForward(WalkForward):
    """Nobody asked for this many splits, so a short series is no mistake."""

    spare_periods: int = 1

    def build(self, sample: Sample, seed: int, classes: np.ndarray | None) -> Folds:
        periods = len(Timeline.of(sample, self.time, self.ends).periods)
        if periods <= self.spare_periods:
            raise ModselError(
                f"{self.time!r} has only {counted(periods, 'period')} to train on, and folds in time need "
                f"{self.spare_periods + 1} here. Keep more periods for training, or pass a scheme such as KFold()."
            )
        for splits in range(min(self.splits, periods - self.spare_periods), 1, -1):
            with suppress(ModselError):  # the gap or the labels leave its first fold nothing to train on
                return self.resized(splits).build(sample, seed, classes)
        return self.resized(1).build(sample, seed, classes)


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
        self._length("embargo")
        if self.blocks > MOST_COMBINATIONS:
            raise ModselError(f"blocks={self.blocks:,} is past the limit of {MOST_COMBINATIONS:,} folds. Use fewer.")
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
        embargo = self._length("embargo")
        if is_number(embargo) and 0 < embargo < 1:
            # Clock times stay whole numbers, which floats could not hold.
            cleared = line.start - np.asarray(embargo * np.ptp(line.periods)).astype(line.start.dtype)
            details = f"{self._details(line)}, embargo {embargo:g} of the span"
        else:
            cleared = line.before(line.periods, embargo, "embargo")[np.searchsorted(line.periods, line.start)]
            details = self._details(line, "embargo")
        check_repeats(math.comb(self.blocks - 1, self.test_blocks - 1), len(sample))
        block = line.blocks(self.blocks)
        touching = np.array(
            [
                (line.end >= line.start[rows].min()) & (cleared <= line.end[rows].max())
                for rows in block == np.arange(self.blocks)[:, None]
            ]
        )
        choices = np.array(list(combinations(range(self.blocks), self.test_blocks)))
        training = (~touching[choice].any(axis=0) for choice in choices)
        kept = packed(
            training, len(choices), "CombinatorialPurged", "Use more blocks, fewer test_blocks or a shorter embargo."
        )
        # Path p takes each block from the p-th fold that tests it.
        paths = np.array([np.flatnonzero((choices == number).any(axis=1)) for number in range(self.blocks)]).T
        description = f"combinatorial CV on {self.test_blocks} of {self.blocks} blocks{details}"
        membership = Membership.of(paths[:, block], len(choices), kept)
        return Folds(membership, sample.rows, sample.size, description, self.dependence(sample), "path")
