"""The operators and functions of a formula that learn nothing, or that give one summary of a column."""

import operator
from collections.abc import Callable
from functools import reduce
from typing import Any

import numpy as np
import pandas as pd

from modsel.errors import ModselError, counted
from modsel.sample.columns import as_numbers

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


def _kind(value: Any) -> str:
    if isinstance(value, pd.Timestamp | pd.Timedelta):
        return "M" if isinstance(value, pd.Timestamp) else "m"
    return (value.dtype if hasattr(value, "dtype") else np.asarray(value).dtype).kind


def numeric(value: Any) -> Any:
    """Floats, in which powers cannot overflow and TRUE + TRUE is 2. A Series stays one, for its methods."""
    if _kind(value) in "OU" and any(isinstance(item, str) for item in np.ravel(np.asarray(value, object))[:100]):
        raise ModselError("Text cannot be used as a number. Convert the column, or use it as levels.")
    if isinstance(value, pd.Timestamp | pd.Timedelta):
        return as_numbers(pd.Series([value]))[0]
    numbers = as_numbers(value if hasattr(value, "dtype") else np.asarray(value))
    return pd.Series(numbers, value.index, copy=False) if isinstance(value, pd.Series) else numbers[()]


def arithmetic(name: str, left: Any, right: Any) -> Any:
    if name not in _OPERATORS:
        raise ModselError("Bitwise operators do not apply to columns. Compute the column beforehand.")
    kinds = {_kind(left), _kind(right)}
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


def _is_in(x: Any, values: Any) -> np.ndarray:
    return pd.Series(defined(x)).isin(np.atleast_1d(np.asarray(values, object))).to_numpy()


def _log(x: Any, base: float | None = None) -> Any:
    return np.log(numeric(x)) if base is None else np.log(numeric(x)) / np.log(base)


def _ifelse(test: Any, yes: Any, no: Any) -> np.ndarray:
    return np.where(defined(test), yes, no)


def _combine(*values: Any) -> list[Any]:
    return [item for value in values for item in (list(value) if np.ndim(value) else [value])]


def _seq(start: float, to: float, by: float = 1) -> list[float]:
    count = whole(np.floor(abs((to - start) / by) + 1e-10) + 1, "The length of a sequence", 1, 10**6)
    return [start + step * abs(by) * (1 if to >= start else -1) for step in range(count)]


def _as_numeric(x: Any) -> np.ndarray:
    return numeric(x) if _kind(x) != "O" else pd.to_numeric(np.asarray(x, object)).astype(np.float64)


def _on_numbers(function: Callable[..., Any]) -> Callable[..., Any]:
    return lambda x: function(numeric(x))


def _summary(method: str, across: Callable[[Any, Any], Any] | None = None) -> Callable[..., Any]:
    """Missing values reach a summary only under impute(), where skipping them is what is meant."""

    def summarise(*values: Any, na_rm: bool = True) -> Any:
        if len(values) > 1 and (across is None or any(np.ndim(value) for value in values)):
            raise ModselError("A summary takes one column. To work row by row, use pmin, pmax or arithmetic.")
        return getattr(pd.Series(values[0]), method)() if len(values) == 1 else reduce(across, values)  # type: ignore[arg-type]

    return summarise


def _quantile(x: Any, probs: Any = (0, 0.25, 0.5, 0.75, 1), na_rm: bool = True) -> Any:
    return np.nanquantile(numeric(x), probs)


OPERATIONS: dict[str, Any] = {
    "_arithmetic": arithmetic,
    "_defined": defined,
    "_in": _is_in,
    "_mod": lambda left, right: arithmetic("Mod", left, right),
    "_div": lambda left, right: arithmetic("FloorDiv", left, right),
    "_not": lambda x: np.logical_not(defined(x)),
    "_and": lambda left, right: np.logical_and(defined(left), defined(right)),
    "_or": lambda left, right: np.logical_or(defined(left), defined(right)),
}

FUNCTIONS: dict[str, Any] = {
    **{name: _on_numbers(getattr(np, name)) for name in ("log2", "log10", "log1p", "exp", "expm1", "sqrt", "abs")},
    **{name: _on_numbers(getattr(np, name)) for name in ("sin", "cos", "tan", "tanh", "floor", "sign")},
    "ceiling": _on_numbers(np.ceil),
    "round": lambda x, digits=0: np.round(numeric(x), int(digits)),
    "log": _log,
    "I": lambda x: x,
    "offset": numeric,
    "cbind": lambda *columns: np.column_stack([numeric(column) for column in columns]),
    "ifelse": _ifelse,
    "pmin": lambda *values: reduce(np.minimum, map(numeric, values)),
    "pmax": lambda *values: reduce(np.maximum, map(numeric, values)),
    "c": _combine,
    "seq": _seq,
    "is·na": pd.isna,
    "as·numeric": _as_numeric,
    "mean": _summary("mean"),
    "median": _summary("median"),
    "sd": _summary("std"),
    "var": _summary("var"),
    "sum": _summary("sum", operator.add),
    "min": _summary("min", min),
    "max": _summary("max", max),
    "quantile": _quantile,
}

CONSTANTS: dict[str, Any] = {
    **{"TRUE": True, "T": True, "FALSE": False, "F": False, "NULL": None, "NA": np.nan, "Inf": np.inf, "pi": np.pi},
    **{"np": np, "pd": pd},
}
