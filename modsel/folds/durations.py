"""Read a length of time as people write it. Months, quarters and years are the calendar's, and vary in length."""

import re
from datetime import timedelta
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from modsel.errors import ModselError, counted
from modsel.process import listening

Duration = float | str | timedelta | np.timedelta64 | pd.DateOffset
Length = Any  # a duration once read: a bare number, a Timedelta or one of pandas' offsets

_MONTHS = {1: r"M[SE]?|(?i:mo|mons?|months?)", 3: r"Q[SE]?|(?i:q|quarters?)", 12: r"[YA][SE]?|(?i:y|yrs?|years?)"}
_PART = re.compile(rf"(?<![\d.])(\d+) *(?:{'|'.join(f'({units})' for units in _MONTHS.values())})(?![A-Za-z])")
_ANCHORED = {"Month": 1, "Quarter": 3, "Year": 12}  # MonthEnd(3) is taken for its length, not for its day
_UNITS = ("years", "months", "weeks", "days", "hours", "minutes", "seconds")
_MOST_MONTHS = 3000


def is_number(value: object) -> bool:
    return isinstance(value, Real) and not isinstance(value, np.timedelta64 | bool)


def read_duration(name: str, duration: Any) -> Length:
    if isinstance(duration, str) and re.fullmatch(r"\s*[\d.]+\s*m\s*", duration):
        count = duration.strip(" m")
        raise ModselError(f"{name}={duration!r} could be minutes or months. Write '{count}min' or '{count} months'.")
    try:
        with listening():  # pandas is retiring spellings such as "3H", whose meaning is plain
            length = _read(duration)
        origin = pd.Timestamp("2000-01-03")
        is_valid = 0 <= length < np.inf if is_number(length) else origin + length >= origin
    except TypeError, ValueError, OverflowError:
        is_valid = False
    if not is_valid:
        raise ModselError(
            f"{name} must be a number, or a duration with its unit such as '7D' or '3 months', not negative and at "
            f"most 250 years; got {duration!r}."
        )
    return length


def _read(duration: Any) -> Length:
    if is_number(duration):
        return duration
    if isinstance(duration, np.timedelta64) and np.datetime_data(duration)[0] in "YM":
        return _months(int(duration.astype("m8[M]").astype(int)))
    if isinstance(duration, str):
        return _read_text(duration.strip())
    if isinstance(duration, timedelta | np.timedelta64 | pd.offsets.Tick) and not isinstance(duration, pd.offsets.Hour):
        return pd.Timedelta(duration)
    if not isinstance(duration, pd.offsets.BaseOffset):
        raise TypeError(duration)
    if anchored := re.fullmatch(r"(?:B|Business)?(Month|Quarter|Year)(?:Begin|End)", type(duration).__name__):
        return _months(duration.n * _ANCHORED[anchored[1]])
    if type(duration) is pd.DateOffset and not all(unit.endswith("s") for unit in duration.kwds):
        raise ValueError(duration)  # month=3 means March
    return duration


def _read_text(text: str) -> Length:
    if not re.search("[A-Za-z:]", text):  # pandas would read nanoseconds
        raise ValueError(text)
    if hours := re.fullmatch(r"(\d+) *(?:h|hr|hours?)", text, re.IGNORECASE):  # 48 of them are not always two days
        return pd.offsets.Hour(int(hours[1]))
    if re.fullmatch(r"\d+B", text):
        return pd.tseries.frequencies.to_offset(text)
    # In ISO 8601, M is months before the T and minutes after it.
    calendar, separator, clock = text.partition("T") if text.startswith("P") else (text, "", "")
    months = sum(
        int(part[1]) * list(_MONTHS)[part.lastindex - 2] for part in _PART.finditer(calendar) if part.lastindex
    )
    rest = re.sub(r"(?i)weeks?", "W", _PART.sub("", calendar)).strip() + separator + clock
    fixed = pd.Timedelta(0) if rest in ("", "P") else pd.Timedelta(rest)
    return _months(months, fixed) if months else fixed


def _months(months: int, fixed: timedelta = timedelta(0)) -> pd.DateOffset:
    if months > _MOST_MONTHS:
        raise ValueError(months)
    parts = {"months": months, "days": fixed.days, "seconds": fixed.seconds}
    return pd.DateOffset(**{unit: count for unit, count in parts.items() if count or unit == "months"})


def _rank(unit: str) -> int:
    return _UNITS.index(unit) if unit in _UNITS else len(_UNITS)


def spelled(length: Length) -> str:
    """With its unit in words."""
    if isinstance(length, pd.Timedelta):
        parts = {unit: count for unit, count in length.components._asdict().items() if count}
    elif type(length) is pd.DateOffset:
        parts = {unit: length.kwds[unit] * length.n for unit in sorted(length.kwds, key=_rank)} or {"days": length.n}
    else:
        parts = {re.sub(r"(?<=.)(?=[A-Z])", " ", type(length).__name__).lower(): length.n}
    return " ".join(counted(count, unit.removesuffix("s")) for unit, count in parts.items()) or "0"
