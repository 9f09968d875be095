"""The operators and functions of a formula that learn nothing, or that give one summary of a column."""

import operator
import re
from collections.abc import Callable
from contextlib import suppress
from datetime import date
from functools import reduce
from typing import Any

import numpy as np
import pandas as pd

from modsel.errors import ModselError, counted
from modsel.formula.levels import Levels
from modsel.sample.columns import as_level, as_numbers

_OPERATORS: dict[str, Callable[[Any, Any], Any]] = {
    "Add": operator.add,
    "Sub": operator.sub,
    "Mult": operator.mul,
    "Div": operator.truediv,
    "FloorDiv": operator.floordiv,
    "Mod": operator.mod,
    "Pow": operator.pow,
    "MatMult": operator.matmul,
}
_COMPARISONS: dict[str, Callable[[Any, Any], Any]] = {
    "Eq": operator.eq,
    "NotEq": operator.ne,
    "Lt": operator.lt,
    "LtE": operator.le,
    "Gt": operator.gt,
    "GtE": operator.ge,
}


def _kind(value: Any) -> str:
    if isinstance(value, pd.Timestamp | pd.Timedelta):
        return "M" if isinstance(value, pd.Timestamp) else "m"
    return (value.dtype if hasattr(value, "dtype") else np.asarray(value).dtype).kind


def _is_text(value: Any) -> bool:
    return _kind(value) in "OU" and any(isinstance(item, str) for item in np.ravel(np.asarray(value, object))[:100])


def numeric(value: Any) -> Any:
    """Floats, in which powers cannot overflow and TRUE + TRUE is 2. A Series stays one, for its methods."""
    if _is_text(value):
        is_typed_date = not isinstance(value, pd.Series) and re.match(r"\d{4}-\d\d-\d\d", str(np.ravel(value)[0]))
        remedy = (
            "For dates, write pd.to_datetime([...])" if is_typed_date else "Convert the column, or use it as levels"
        )
        raise ModselError(f"Text cannot be used as a number. {remedy}.")
    if isinstance(value, pd.Timestamp | pd.Timedelta):
        return as_numbers(pd.Series([value]))[0]
    numbers = as_numbers(value if hasattr(value, "dtype") else np.asarray(value))
    return pd.Series(numbers, value.index, copy=False) if isinstance(value, pd.Series) else numbers[()]


def arithmetic(name: str, left: Any, right: Any) -> Any:
    if name not in _OPERATORS:
        raise ModselError("Bitwise operators do not apply to columns. Compute the column beforehand.")
    kinds = {_kind(left), _kind(right)}
    if name == "Pow" and kinds == {"b"}:
        raise ModselError("^ is a power, which makes no sense between conditions. For exclusive or, use !=.")
    if (name in ("Add", "Sub") and kinds <= {"M", "m"}) or (name == "Add" and kinds <= {"O", "U"}):
        return _OPERATORS[name](left, right)
    return _OPERATORS[name](numeric(left), numeric(right))


def defined(value: Any) -> Any:
    if _kind(value) == "f" and (count := np.count_nonzero(np.isnan(value))):
        raise ModselError(f"Part of it is undefined in {counted(count, 'row')}. Drop those rows, or change the term.")
    return value


def whole(value: Any, what: str, least: int, most: int = 1000) -> int:
    """R's numbers are floats, so 3.0 will do."""
    if not (np.ndim(value) == 0 and _kind(value) in "iuf" and least <= value <= most and value == int(value)):
        shown = repr(value) if np.ndim(value) == 0 else "several values"
        raise ModselError(f"{what} must be one whole number from {least} to {most:,}, not {shown}.")
    return int(value)


def _require_alike(*sides: Any) -> None:
    """Unlike things, or a missing value, would just compare as False."""
    kinds = [_kind(side.dtype.categories if hasattr(side, "cat") else side) for side in sides]
    if any(map(_is_text, sides)) and any(kind in "fiub" for kind in kinds):
        raise ModselError("It compares text with numbers or booleans. Remove the quotes, or convert the column.")
    if missing := sum(np.count_nonzero(pd.isna(np.asarray(side))) for side in sides):
        raise ModselError(
            f"It compares a missing or undefined value in {counted(missing, 'row')}. "
            "Drop those rows, or fill the column first, as in impute(x) > 3."
        )


def _beside(side: Any, other: Any) -> Any:
    """Periods are compared with a date, or with a day written out, by their starts."""
    is_date = _kind(other) == "M" or (isinstance(other, str) and re.fullmatch(r"\d{4}-\d\d-\d\d.*", other))
    return side.dt.to_timestamp() if is_date and isinstance(getattr(side, "dtype", None), pd.PeriodDtype) else side


def _compare(name: str, left: Any, right: Any) -> Any:
    if isinstance(right, Levels) and not isinstance(left, Levels) and name in ("Eq", "NotEq"):
        left, right = right, left
    if isinstance(left, Levels) and name in ("Eq", "NotEq") and not np.ndim(right):
        return (left.matching([right]) == 0) == (name == "Eq")
    _require_alike(left, right)
    left, right = _beside(left, right), _beside(right, left)
    return _COMPARISONS[name](as_level(left), as_level(right))


def _is_in(x: Any, values: Any) -> np.ndarray:
    values = np.atleast_1d(list(values) if isinstance(values, set) else values)
    if isinstance(x, Levels):
        return x.matching(values.tolist()) >= 0
    _require_alike(x, values)
    return pd.Series(x).isin(_like(pd.Series(x), values.tolist() if _kind(values) == "U" else list(values))).to_numpy()


def _like(column: pd.Series, typed: Any) -> Any:
    """Values that were typed to be matched with a column's: text cleaned as it was, and times in its zone."""
    if isinstance(typed, dict):
        return {_like(column, key): value for key, value in typed.items()}
    if isinstance(typed, list | tuple | set | np.ndarray):
        return [_like(column, value) for value in typed]
    if isinstance(column.dtype, pd.PeriodDtype) and isinstance(typed, str | date):
        return pd.Period(typed, column.dt.freq)
    if column.dtype.kind != "M" or not isinstance(typed, str | date | np.datetime64):
        return as_level(typed)
    time = pd.Timestamp(typed)
    if time.tz is not None and column.dt.tz is None:
        raise ModselError(f"{typed!r} has a time zone, and the column has none. Give both one, or neither.")
    return time.tz_localize(column.dt.tz) if time.tz is None else time


def matching(function: Any, /, *args: Any, **keywords: Any) -> Any:
    """Call a function. If it matches values with a column's, they are first read like that column."""
    column = getattr(function, "__self__", None)
    if isinstance(column, pd.Series) and function.__name__ in ("isin", "map", "replace", "eq", "ne"):
        options = {name: _like(column, value) if name == "values" else value for name, value in keywords.items()}
        return function(*_like(column, args[:1]), *args[1:], **options)
    if function is np.isin and len(args) == 2 and isinstance(args[0], pd.Series):
        return _is_in(*args) != keywords.get("invert", False)
    return function(*args, **keywords)


def _truth(value: Any) -> Any:
    if _is_text(value):
        raise ModselError("Text is neither true nor false. Compare it, as in answer == 'yes'.")
    return value if _kind(value) == "b" else defined(numeric(value)) != 0


def _undefined_only_with(value: Any, *columns: Any) -> Any:
    """impute() fills what is missing, and must not hide the logarithm of a negative number."""
    defined(np.asarray(value)[~np.any([pd.isna(column) for column in columns], axis=0)])
    return value


def _index(value: Any) -> Any:
    if isinstance(value, tuple):
        return tuple(map(_index, value))
    are_whole = hasattr(value, "dtype") and _kind(value) == "f" and (value % 1 == 0).all()
    return value.astype(np.intp) if are_whole else value


def _log(x: Any, base: float | None = None) -> Any:
    return np.log(numeric(x)) if base is None else np.log(numeric(x)) / np.log(base)


def _round(x: Any, digits: int = 0) -> Any:
    """As R does: to whichever neighbour is nearer as a float, and only of equals to the even one."""
    x, scale = numeric(x), 10.0 ** int(digits)
    steps = np.floor(x * scale)
    down, up = steps / scale, np.ceil(x * scale) / scale
    if digits < 0:  # a tenth has no exact float, but ten has
        down, up = steps * 10.0 ** -int(digits), np.ceil(x * scale) * 10.0 ** -int(digits)
    return np.where((up - x < x - down) | ((up - x == x - down) & (steps % 2 == 1)), up, down)[()]


def _range(start: Any, to: Any) -> np.ndarray:
    if np.ndim(start) or np.ndim(to):
        raise ModselError("Inside a call, a:b counts from one number to another. To cross levels, use interaction().")
    return _seq(start, to)


def _ifelse(test: Any, yes: Any, no: Any) -> np.ndarray:
    return np.where(_truth(test), as_level(yes), as_level(no))


def _combine(*values: Any) -> np.ndarray:
    items = [item for value in values for item in (list(value) if np.ndim(value) else [value])]
    return np.array(items, object if any(isinstance(item, str) for item in items) else None)


def _seq(start: float, to: float, by: float = 1, length_out: int | None = None) -> np.ndarray:
    steps = np.floor(abs((to - start) / by) + 1e-10)
    count = whole(length_out or steps + 1, "The length of a sequence", 1, 10**6)
    return np.linspace(start, to, count) if length_out else start + np.arange(count) * abs(by) * np.sign(to - start)


def _as_numeric(x: Any) -> np.ndarray:
    if not (isinstance(x, Levels) or getattr(x, "ordered", False)):
        with suppress(ValueError):
            return numeric(x) if _kind(x) != "O" else pd.to_numeric(np.asarray(x, object)).astype(np.float64)
    raise ModselError("It holds levels, or text that is no number. Number each, as in g.map({'low': 1, 'high': 2}).")


def _on_numbers(function: Callable[..., Any]) -> Callable[..., Any]:
    return lambda x: function(numeric(x))


def _summary(method: str) -> Callable[..., Any]:
    """Missing values reach a summary only beside impute(), where skipping them is what is meant."""

    def summarise(*values: Any, na_rm: bool = True) -> Any:
        if len(values) > 1 and (method not in ("min", "max", "sum") or any(np.ndim(value) for value in values)):
            raise ModselError("A summary takes one column. To work row by row, use pmin, pmax or arithmetic.")
        return getattr(pd.Series(values[0] if len(values) == 1 else values), method)()

    return summarise


def _quantile(x: Any, probs: Any = (0, 0.25, 0.5, 0.75, 1), na_rm: bool = True) -> Any:
    return np.nanquantile(numeric(x), probs)


OPERATIONS: dict[str, Any] = {
    "_arithmetic": arithmetic,
    "_compare": _compare,
    "_in": _is_in,
    "_range": _range,
    "_index": _index,
    "_undefined_only_with": _undefined_only_with,
    "_mod": lambda left, right: arithmetic("Mod", left, right),
    "_div": lambda left, right: arithmetic("FloorDiv", left, right),
    "_not": lambda x: np.logical_not(_truth(x)),
    "_and": lambda *values: reduce(np.logical_and, map(_truth, values)),
    "_or": lambda *values: reduce(np.logical_or, map(_truth, values)),
}

FUNCTIONS: dict[str, Any] = {
    **{name: _on_numbers(getattr(np, name)) for name in ("log2", "log10", "log1p", "exp", "expm1", "sqrt", "abs")},
    **{name: _on_numbers(getattr(np, name)) for name in ("sin", "cos", "tan", "tanh", "floor", "sign", "trunc")},
    "atan": _on_numbers(np.arctan),
    "ceiling": _on_numbers(np.ceil),
    "round": _round,
    "log": _log,
    "I": lambda x: x,
    "offset": numeric,
    "cbind": lambda *columns: np.column_stack([numeric(column) for column in columns]),
    "ifelse": _ifelse,
    "pmin": lambda *values, na_rm=False: reduce(np.minimum, map(numeric, values)),
    "pmax": lambda *values, na_rm=False: reduce(np.maximum, map(numeric, values)),
    "c": _combine,
    "seq": _seq,
    "is·na": pd.isna,
    "as·numeric": _as_numeric,
    "as·integer": lambda x: np.trunc(_as_numeric(x)),
    "mean": _summary("mean"),
    "median": _summary("median"),
    "sd": _summary("std"),
    "var": _summary("var"),
    "sum": _summary("sum"),
    "min": _summary("min"),
    "max": _summary("max"),
    "length": len,
    "range": lambda x, *more, na_rm=True: _quantile(x, (0, 1)) if np.ndim(x) else range(x, *more),
    "IQR": lambda x, na_rm=True: np.ptp(_quantile(x, (0.25, 0.75))),
    "quantile": _quantile,
}

CONSTANTS: dict[str, Any] = {
    **{"TRUE": True, "T": True, "FALSE": False, "F": False, "NULL": None, "NA": np.nan, "Inf": np.inf, "pi": np.pi},
    **{"np": np, "pd": pd},
}
