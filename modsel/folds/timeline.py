"""Where rows lie in time, and what lies a given length of time before them."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from modsel.errors import ModselError, counted
from modsel.folds.durations import Length, is_number, spelled
from modsel.sample.columns import kind_of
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
        return cls(start, end, np.unique(start), sample, time)

    def edges(self, count: int, first: int = 0) -> np.ndarray:
        """The periods that start so many blocks, of about equal numbers of periods from the `first` on."""
        return first + np.arange(count) * (len(self.periods) - first) // count

    def blocks(self, count: int, first: int = 0) -> np.ndarray:
        """Each row's block; -1 before the first."""
        return np.searchsorted(self.periods[self.edges(count, first)], self.start, side="right") - 1

    @property
    def _kind(self) -> str:
        return "periods" if self.time in self.sample.period_lengths else kind_of(self.sample.columns[self.time])

    def spelled(self, length: Length) -> str:
        if not is_number(length):
            return spelled(length)
        unit = {"periods": " period", "levels": " level", "dates": " day", "durations": " day"}.get(self._kind)
        return f"{length:g}" if unit is None else f"{length:g}{unit}{'' if length == 1 else 's'}"

    def before(self, instants: np.ndarray, length: Length, name: str) -> np.ndarray:
        """`name` is the setting that gave the length."""
        if is_number(length):
            if not length or self._kind in ("numbers", "booleans", "levels"):
                return instants - length
            if self._kind == "periods":
                return self._periods_before(instants, length, name)
            length = self._days(length, name)
        if self._kind == "durations" and isinstance(length, pd.Timedelta):
            return instants - length // pd.Timedelta(microseconds=1)
        if self._kind not in ("dates", "periods"):
            remedy = "Give it in days" if self._kind == "durations" else "Give a number"
            raise ModselError(
                f"{name} is {spelled(length)}, but {self.time!r} holds {self._kind}, not dates. {remedy}."
            )
        if isinstance(length, pd.Timedelta) and length % pd.Timedelta(days=1):
            return instants - length // pd.Timedelta(microseconds=1)
        return self._calendar_before(instants, length)

    def _days(self, number: float, name: str) -> pd.Timedelta:
        every = np.unique(_instants(self.sample.whole, self.time))
        if len(every) > 1 and (spacing := np.median(np.diff(every)) / _DAY) > 1.1:  # a day can have 25 hours
            raise ModselError(
                f"{name}={number!r} has no unit, and the times in {self.time!r} are about {spacing:.3g} days apart. "
                f"Give the unit, as in '{number:g} months', '{number:g} weeks' or '{number:g} days'."
            )
        return pd.Timedelta(days=float(min(number, _MOST_DAYS)))

    def _periods_before(self, instants: np.ndarray, number: float, name: str) -> np.ndarray:
        if number != int(number):
            raise ModselError(f"{name}={number!r} counts the periods of {self.time!r}. Give a whole number.")
        periods = _as_dates(instants).to_period(self.sample.period_lengths[self.time])
        first = _as_dates(self.periods[:1]).to_period(periods.freq)[0]
        # Anything before the first period is as good as any other, and cannot overflow.
        count = min(int(number), periods.asi8.max() - first.ordinal + 1)
        return (periods - count).to_timestamp().as_unit("us").asi8

    def _calendar_before(self, instants: np.ndarray, length: Length) -> np.ndarray:
        """By the clock on the wall, on which days and months start at midnight whatever the zone or the season."""
        zone = self.sample.columns[self.time].tz

        def on_the_wall(instants: np.ndarray) -> pd.DatetimeIndex:
            return _as_dates(instants).tz_localize("UTC").tz_convert(zone).tz_localize(None)

        earlier = on_the_wall(instants) - length
        in_months = type(length) is pd.DateOffset and length.kwds and set(length.kwds) <= {"months", "years"}
        if in_months and on_the_wall(self.periods).is_month_end.all():  # a month before 30 April is then 31 March
            earlier += pd.offsets.MonthEnd(0)
        earlier = earlier.tz_localize(zone, ambiguous=np.ones(len(instants), bool), nonexistent="shift_forward")
        return earlier.as_unit("us").asi8


def _as_dates(instants: np.ndarray) -> pd.DatetimeIndex:
    return pd.DatetimeIndex(instants.view("M8[us]"))


def _instants(sample: Sample, name: str) -> np.ndarray:
    values = sample[name]
    if isinstance(values, pd.Categorical) and values.ordered:
        return values.codes.astype(np.int64)
    if kind_of(values) in ("dates", "durations"):
        return values.as_unit("us").view("i8")
    return values if values.dtype.kind == "i" else sample.numbers(name, "time")
