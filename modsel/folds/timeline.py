"""Where rows lie in time, and what lies a given length of time before them."""

import re
from dataclasses import dataclass
from datetime import date
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from modsel.errors import ModselError, counted
from modsel.folds.durations import Length, is_number, spelled
from modsel.sample.columns import as_level, kind_of
from modsel.sample.rows import Sample

_DAY = 86_400_000_000  # in microseconds
_MOST_DAYS = 10**5  # more could overflow, and already spans any data


@dataclass(frozen=True, eq=False)
class Timeline:
    """Each row's label interval. Clock times are whole microseconds, so that boundaries compare exactly."""

    start: np.ndarray
    end: np.ndarray
    periods: np.ndarray  # the distinct starts, in order
    sample: Sample
    time: str

    @classmethod
    def of(cls, sample: Sample, time: str, ends: str | None) -> Timeline:
        return sample.memo(("timeline", time, ends), lambda: cls._read(sample, time, ends))

    @classmethod
    def _read(cls, sample: Sample, time: str, ends: str | None) -> Timeline:
        start, end = _instants(sample, time), _instants(sample, ends or time)
        kind, end_kind = kind_of(sample[time]), kind_of(sample[ends or time])
        if kind != end_kind:
            raise ModselError(f"{time!r} holds {kind} but {ends!r} holds {end_kind}. Give both as the same kind.")
        if kind == "levels" and _declared(sample, time) != _declared(sample, ends or time):
            raise ModselError(f"{time!r} and {ends!r} have different categories. Give both the same, in one order.")
        if kind == "dates" and (sample[time].tz is None) != (sample[ends or time].tz is None):
            raise ModselError(f"Only one of {time!r} and {ends!r} has a time zone. Give both one, with dt.tz_localize.")
        if len(early := np.flatnonzero(end < start)):
            raise ModselError(
                f"{ends!r} is before {time!r} in {counted(len(early), 'row')}, first at position "
                f"{sample.rows[early[0]]}. A label must end at or after its start."
            )
        return cls(start, end, np.sort(pd.unique(start)), sample, time)

    def period_from(self, day: pd.Timestamp, name: str) -> int:
        """The first period that is not before a date. One without a zone is by the column's own clock."""
        if self._holds_years and day == pd.Timestamp(day.year, 1, 1):
            return self._inside(int(np.searchsorted(self.periods, day.year)), name, day.year, *self.periods[[0, -1]])
        if self._kind not in ("dates", "periods"):
            raise ModselError(
                f"{name} is a date, but {self.time!r} holds {self._kind}. Convert it with pd.to_datetime."
            )
        zone = self.sample.columns[self.time].tz
        if zone is None and day.tz is not None:
            raise ModselError(f"{name} has a time zone, and {self.time!r} has none. Give the date without one.")
        instant = day if day.tz else day.tz_localize(zone, ambiguous=True, nonexistent="shift_forward")
        period = int(np.searchsorted(self.periods, instant.as_unit("us").asm8.view("i8")))
        ends = (spelled_date(own.tz_localize("UTC").tz_convert(zone)) for own in _as_dates(self.periods[[0, -1]]))
        return self._inside(period, name, spelled_date(day), *ends)

    def _inside(self, period: int, name: str, given: object, *ends: object) -> int:
        if not 0 < period < len(self.periods):
            raise ModselError(
                f"{name} is {given}, but {self.time!r} runs from {ends[0]} to {ends[1]}. Give a date with rows both "
                "before it and from it on."
            )
        return period

    @property
    def _holds_years(self) -> bool:
        return self._kind == "numbers" and self.periods[0] >= 1700 and self.periods[-1] <= 2200

    def refuse_year(self, rows: Any, name: str) -> None:
        """A number of rows that is also one of the years could mean either."""
        if is_number(rows) and self._holds_years and self.periods[0] < rows <= self.periods[-1]:
            raise ModselError(
                f"{name}={rows!r} would count rows, but is also a year in {self.time!r}. For the year, write "
                f"{name}='{rows:g}'; for rows, give a number outside those years."
            )

    def edges(self, count: int, first: int = 0) -> np.ndarray:
        """The periods that start so many blocks, of about equal numbers of periods from the `first` on."""
        return first + np.arange(count) * (len(self.periods) - first) // count

    def blocks(self, count: int, first: int = 0) -> np.ndarray:
        """Each row's block; -1 before the first."""
        return np.searchsorted(self.periods[self.edges(count, first)], self.start, side="right") - 1

    @property
    def _kind(self) -> str:
        return "periods" if self.sample.period_length(self.time) else kind_of(self.sample.columns[self.time])

    def spelled(self, length: Length) -> str:
        if not is_number(length):
            return spelled(length)
        unit = {"periods": " period", "levels": " level", "dates": " day", "durations": " day"}.get(self._kind)
        return f"{length:g}" if unit is None else f"{length:g}{unit}{'' if length == 1 else 's'}"

    def before(self, instants: np.ndarray, length: Length, name: str) -> np.ndarray:
        """`name` is the setting that gave the length."""
        if is_number(length):
            if not length:
                return instants
            if self._kind in ("numbers", "booleans", "levels"):
                return self._snapped(instants - min(length, 2**62), 0.01 if instants.dtype.kind == "f" else 0)
            if self._kind == "periods":
                return self._periods_before(instants, length, name)
            length = self._days(length, name)
        is_fixed = isinstance(length, pd.offsets.Hour) or (
            isinstance(length, pd.Timedelta) and (self._kind == "durations" or bool(length % pd.Timedelta(days=1)))
        )
        if is_fixed and self._kind in ("dates", "periods", "durations"):
            return instants - pd.Timedelta(length) // pd.Timedelta(microseconds=1)
        if self._kind not in ("dates", "periods"):
            remedy = "Give it in days" if self._kind == "durations" else "Give a number"
            raise ModselError(
                f"{name} is {spelled(length)}, but {self.time!r} holds {self._kind}, not dates. {remedy}."
            )
        earlier = self._calendar_before(instants, length)
        # Monthly data may be dated by the last day of each month, or the last working day, or in another zone.
        is_monthly = type(length) is pd.DateOffset and self._spacing > 27 * _DAY
        return self._snapped(earlier, 5 * _DAY / self._spacing) if is_monthly else earlier

    @cached_property
    def _spacing(self) -> float:
        """The usual one between periods, in all the rows."""
        every = np.unique(_instants(self.sample.whole, self.time))
        return float(np.median(np.diff(every))) if len(every) > 1 else 0.0

    def _snapped(self, instants: np.ndarray, share: float) -> np.ndarray:
        """An instant within a share of the usual spacing of some period was meant to be that period."""
        if not share:
            return instants
        above = np.searchsorted(self.periods, instants).clip(max=len(self.periods) - 1)
        later, earlier = self.periods[above], self.periods[(above - 1).clip(0)]
        nearest = np.where(later - instants < instants - earlier, later, earlier)
        return np.where(np.abs(nearest - instants) <= share * self._spacing, nearest, instants)

    def _days(self, number: float, name: str) -> pd.Timedelta:
        if (spacing := self._spacing / _DAY) > 1.1:  # a day can have 25 hours
            raise ModselError(
                f"{name}={number!r} has no unit, and the times in {self.time!r} are about {spacing:.3g} days apart. "
                f"Give the unit, as in '{number:g} months', '{number:g} weeks' or '{number:g} days'."
            )
        return pd.Timedelta(days=float(min(number, _MOST_DAYS)))

    def _periods_before(self, instants: np.ndarray, number: float, name: str) -> np.ndarray:
        if number != int(number):
            raise ModselError(f"{name}={number!r} counts the periods of {self.time!r}. Give a whole number.")
        periods = _as_dates(instants).to_period(self.sample.period_length(self.time))
        first = _as_dates(self.periods[:1]).to_period(periods.freq)[0]
        # Anything before the first period is as good as any other, and cannot overflow.
        count = min(int(number), periods.asi8.max() - first.ordinal + 1)
        return (periods - count).to_timestamp().as_unit("us").asi8

    def _calendar_before(self, instants: np.ndarray, length: Length) -> np.ndarray:
        """By the clock on the wall, on which days and months start at midnight whatever the zone or the season."""
        zone = self.sample.columns[self.time].tz
        earlier = _as_dates(instants).tz_localize("UTC").tz_convert(zone).tz_localize(None) - length
        earlier = earlier.tz_localize(zone, ambiguous=np.ones(len(instants), bool), nonexistent="shift_forward")
        return earlier.as_unit("us").asi8


def _as_dates(instants: np.ndarray) -> pd.DatetimeIndex:
    return pd.DatetimeIndex(instants.view("M8[us]"))


def _declared(sample: Sample, name: str) -> list[object]:
    return [as_level(level) for level in getattr(sample.dtypes[name], "categories", ())]


def _instants(sample: Sample, name: str) -> np.ndarray:
    values = sample[name]
    if isinstance(values, pd.Categorical) and values.ordered:
        order = dict.fromkeys([*_declared(sample, name), *values.categories])  # unused levels are times too
        return pd.Index(list(order)).get_indexer(values.categories).astype(np.int64)[values.codes]
    if kind_of(values) in ("dates", "durations"):
        return values.as_unit("us").view("i8")
    return values if values.dtype.kind == "i" else sample.numbers(name, "time")


def spelled_date(day: pd.Timestamp) -> str:
    return f"{day:%Y-%m-%d %H:%M:%S}".removesuffix(" 00:00:00")


def is_date(value: object) -> bool:
    return isinstance(value, date | np.datetime64 | pd.Period) or (
        isinstance(value, str) and bool(re.match(r"\d{4}(-\d|$)", value))
    )


def read_date(name: str, value: Any) -> pd.Timestamp:
    """Text must be in ISO's order, since in any other the day and the month are in doubt."""
    try:
        found = value.start_time if isinstance(value, pd.Period) else pd.to_datetime(value, format="ISO8601")
    except ValueError:
        found = pd.NaT
    if found is pd.NaT:
        raise ModselError(f"{name}={value!r} is no date. Write the year first, as in '2021-03-01'.")
    return found
