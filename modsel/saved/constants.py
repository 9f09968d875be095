"""Labels and other plain data as JSON. A value that JSON has no type for becomes an object with its `type`."""

import math
from collections.abc import Callable
from datetime import date, datetime, timedelta
from decimal import Decimal
from typing import Any

import numpy as np
import pandas as pd

_DTYPES = {"f": "float64", "i": "int64", "u": "uint64", "b": "bool", "U": "str", "O": "object"}


class NotPlainError(TypeError):
    """A value is more than data, as a function is."""


def _typed(name: str, *parts: Any) -> dict[str, Any]:
    return {"type": name, "parts": list(map(encoded, parts))}


def encoded(value: Any) -> Any:
    """Subclasses are not plain, since they may behave in any way."""
    kind = type(value)
    if value is None or kind in (str, bool):
        return value
    if kind is int:  # most readers of JSON would round a long one
        return value if abs(value) < 2**53 else _typed("integer", str(value))
    if kind is float:
        return value if math.isfinite(value) else _typed("float", str(value))
    if kind is list:
        return list(map(encoded, value))
    if kind in (tuple, set, frozenset):
        return _typed("tuple", *value) if kind is tuple else _typed("set", *sorted(value, key=repr))
    if kind is dict:
        return _typed("dict", list(value), list(value.values()))
    if kind is range:
        return _typed("range", value.start, value.stop, value.step)
    if kind is Decimal:
        return _typed("decimal", str(value))
    return _of_libraries(value)


def _of_libraries(value: Any) -> Any:
    kind = type(value)
    if value is pd.NaT or value is pd.NA:
        return _typed("missing time" if value is pd.NaT else "missing")
    if kind in (pd.Timestamp, datetime, np.datetime64):
        time = pd.Timestamp(value)
        return _typed("time", time.isoformat(), time.tz and str(time.tz))
    if kind in (pd.Timedelta, timedelta, np.timedelta64):
        return _typed("duration", pd.Timedelta(value).isoformat())
    if kind is date:
        return _typed("date", value.isoformat())
    if kind is pd.Period:
        return _typed("period", value.start_time, value.freqstr)
    if kind is pd.Interval:
        return _typed("interval", value.left, value.right, value.closed)
    if isinstance(value, np.generic) and value.dtype.kind in _DTYPES and not isinstance(value.item(), np.generic):
        return encoded(value.item())
    if kind is np.ndarray and value.dtype.kind in _DTYPES:
        return _typed("array", value.tolist(), _DTYPES[value.dtype.kind])
    if kind is pd.Series:
        return _typed("series", value.tolist(), value.index.tolist())
    if isinstance(value, pd.Index | pd.api.extensions.ExtensionArray):
        return _typed("index", value.tolist())
    raise NotPlainError(kind.__name__)


def _time(text: str, zone: str | None) -> pd.Timestamp:
    return pd.Timestamp(text) if zone is None else pd.Timestamp(text).tz_convert(zone)


_TYPES: dict[str, Callable[..., Any]] = {
    "integer": int,
    "float": float,
    "decimal": Decimal,
    "tuple": lambda *parts: parts,
    "set": lambda *parts: set(parts),
    "dict": lambda keys, values: dict(zip(keys, values, strict=True)),
    "range": range,
    "missing": lambda: pd.NA,
    "missing time": lambda: pd.NaT,
    "time": _time,
    "duration": pd.Timedelta,
    "date": date.fromisoformat,
    "period": pd.Period,
    "interval": pd.Interval,
    "array": lambda values, dtype: np.array(values, {name: name for name in _DTYPES.values()}[dtype]),
    "series": lambda values, index: pd.Series(values, pd.Index(index)),
    "index": pd.Index,
}


def decoded(value: Any) -> Any:
    if isinstance(value, list):
        return list(map(decoded, value))
    return _TYPES[value["type"]](*map(decoded, value["parts"])) if isinstance(value, dict) else value
