"""Read a column of any dtype as one of four kinds: numbers, booleans, times or levels."""

import unicodedata
from decimal import Decimal
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from pandas.io.stata import StataMissingValue

from modsel.errors import ModselError, listing

Values = Any  # an int64, uint64, float64 or bool array; a DatetimeArray or TimedeltaArray; a Categorical

_NUMBERS = {"integer", "floating", "mixed-integer-float", "decimal", "empty"}
_PADDED_MISSING = {"NA", "N/A", "NaN", "nan", "NULL", "null"}  # pd.read_csv misses these after ", "


def in_pandas_terms(column: pd.Series) -> pd.Series:
    """Periods and Arrow's categories under pandas' own dtypes, without which their length or order would be lost."""
    if column.dtype == object and pd.api.types.infer_dtype(column) == "period":
        return column.infer_objects()
    arrow = getattr(column.dtype, "pyarrow_dtype", None)
    if hasattr(arrow, "ordered") or getattr(arrow, "extension_name", None) == "pandas.period":
        return column.array.__arrow_array__().to_pandas()
    return column


def is_declared(column: pd.Series) -> bool:
    """Whether its dtype says that it is levels. Numbers among text say only that some values had labels."""
    if not isinstance(column.dtype, pd.CategoricalDtype):
        return False
    levels = column.dtype.categories
    return levels.dtype != object or len({isinstance(level, str) for level in levels}) < 2


def has_lost_digits(values: Values) -> bool:
    """Whether these are floats too large to tell neighbouring whole numbers apart."""
    return (
        values.dtype.kind == "f" and max(np.fmax.reduce(values, initial=0), -np.fmin.reduce(values, initial=0)) >= 2**53
    )


def read_column(column: pd.Series, name: str) -> Values:
    """Values that later changes to the caller's frame cannot reach, even through an array that it shares."""
    dtype = column.dtype
    if dtype.kind == "f" and getattr(dtype, "itemsize", 8) == 4:
        return _as_typed(column.to_numpy(np.float32, na_value=np.nan))
    if isinstance(dtype, np.dtype) and dtype.kind in "fib":
        plain = {"f": np.float64, "i": np.int64, "b": bool}[dtype.kind]
        return np.array(column.to_numpy(), plain)
    if isinstance(dtype, pd.CategoricalDtype):
        return _levels(column.cat.codes.to_numpy(), dtype.categories.tolist(), dtype)
    if isinstance(dtype, pd.PeriodDtype):
        return column.dt.to_timestamp().array
    if isinstance(column.array, pd.arrays.DatetimeArray | pd.arrays.TimedeltaArray):
        return column.array.copy()
    if dtype.kind in "fiu":
        return _numbers(column, dtype.kind != "f")
    return _read_objects(column, name)


@np.errstate(all="ignore")
def _as_typed(single: np.ndarray) -> np.ndarray:
    """Single precision holds 0.2 as 0.200000003. A column of such short decimals is read as those decimals."""
    wide = single.astype(np.float64)
    scale = 10.0 ** np.clip(5 - np.floor(np.log10(np.abs(wide))), 0, 22)  # to six digits, which it always keeps
    short = np.round(wide * scale) / scale
    return short if np.array_equal(short.astype(np.float32), single, equal_nan=True) else wide


def _numbers(column: pd.Series, whole: bool) -> np.ndarray:
    if whole and len(column) and not column.hasnans:
        low, high = int(column.min()), int(column.max())
        if low >= -(2**63) and high < (2**63 if low < 0 else 2**64):
            return column.to_numpy(np.int64 if high < 2**63 else np.uint64, copy=True)
    return np.array(column.to_numpy(np.float64, na_value=np.nan))


def _read_objects(column: pd.Series, name: str) -> Values:
    try:
        codes, distinct = pd.factorize(column.array)
    except TypeError, NotImplementedError:
        if (coded := column.map(lambda value: isinstance(value, StataMissingValue)).to_numpy(bool)).any():
            return _read_objects(column.mask(coded), name)
        raise ModselError(f"Column {name!r} holds lists or the like. Give each cell one value.") from None
    if isinstance(column.dtype, pd.StringDtype):
        return _levels(codes, distinct.tolist(), None)
    distinct = pd.Series(distinct.tolist(), dtype=object)
    kind = pd.api.types.infer_dtype(distinct)
    if kind in _NUMBERS or (kind.startswith("mixed") and all(isinstance(value, Real | Decimal) for value in distinct)):
        whole = kind == "integer" or (
            kind == "decimal" and all(value.is_finite() and value == int(value) for value in distinct)
        )
        numbers = _numbers(distinct, whole)
        # Only identifiers are so long.
        if whole and has_lost_digits(numbers) and len(np.unique(numbers)) < len(numbers):
            return _levels(codes, [int(value) for value in distinct], None)
        return pd.api.extensions.take(numbers, codes, allow_fill=True)
    if kind == "boolean":
        return pd.Categorical.from_codes(np.append(distinct.to_numpy(int), -1)[codes], [False, True])
    if kind in ("datetime", "datetime64", "date"):
        zones = {getattr(value, "tzinfo", None) for value in distinct}
        if None in zones and len(zones) > 1:
            raise ModselError(f"Only some of the times in {name!r} have a time zone. Give all one, with tz_localize.")
        return pd.to_datetime(distinct, utc=len(zones) > 1).array.take(codes, allow_fill=True)
    if kind in ("timedelta", "timedelta64"):
        return pd.to_timedelta(distinct).array.take(codes, allow_fill=True)
    if kind in ("complex", "bytes"):
        remedy = "Take .to_numpy().real" if kind == "complex" else "Convert it with .str.decode('utf-8')"
        raise ModselError(f"Column {name!r} holds {kind} values, such as {listing(distinct, 1)}. {remedy}.")
    return _levels(codes, [str(value) for value in distinct], None)


def _levels(codes: np.ndarray, raw: list[Any], declared: pd.CategoricalDtype | None) -> pd.Categorical:
    """Strip each level, merge those that then agree, and read blanks as missing."""
    clean = [_strip(level) if isinstance(level, str) else level for level in raw]
    levels = [level for level in dict.fromkeys(clean) if level is not None]
    if declared is None:
        levels.sort()
    position = {level: code for code, level in enumerate(levels)}
    recode = np.array([*(position.get(level, -1) for level in clean), -1], np.min_scalar_type(-len(levels) - 2))
    return pd.Categorical.from_codes(recode[codes], levels, ordered=bool(declared is not None and declared.ordered))


def as_level(value: Any) -> Any:
    """Text that is to be matched with the data's, cleaned as that was."""
    if not isinstance(value, str):
        return value
    return _strip(value) or ""


def _strip(text: str) -> str | None:
    stripped = (
        text.strip() if text.isascii() else unicodedata.normalize("NFC", text.strip().strip("\u200b\ufeff").strip())
    )
    return None if not stripped or (stripped != text and stripped in _PADDED_MISSING) else stripped


def without_unused(levels: pd.Categorical) -> pd.Categorical:
    """It counts the codes, which is quicker than the sort in pandas' own method."""
    used = np.bincount(levels.codes + np.intp(1), minlength=len(levels.categories) + 1)[1:] > 0
    return levels if used.all() else levels.set_categories(levels.categories[used])


def kind_of(values: Values) -> str:
    if isinstance(values, pd.Categorical):
        return "levels"
    return {"b": "booleans", "M": "dates", "m": "durations"}.get(values.dtype.kind, "numbers")


def as_numbers(values: Any) -> np.ndarray:
    """Floats. Dates are days since 1970, and durations are days."""
    if values.dtype.kind == "M":
        values = pd.DatetimeIndex(values)
        values = (values if values.tz is None else values.tz_convert(None)).to_numpy() - np.datetime64(0, "s")
    if values.dtype.kind == "m":
        return np.asarray(values) / np.timedelta64(1, "D")
    return np.asarray(values, np.float64)


def _in_zone(values: Values, zone: Any, name: str) -> Values:
    if zone is None and values.tz is not None:
        raise ModselError(
            f"Column {name!r} had no time zone when the models were fitted, but here has {values.tz}. Convert it to "
            "the zone of those times, and then drop the zone with dt.tz_localize(None)."
        )
    if zone is not None and values.tz is None:
        raise ModselError(
            f"Column {name!r} had the time zone {zone} when the models were fitted, but here has none. Say which zone "
            f"these times are in, as with dt.tz_localize('{zone}')."
        )
    return values if zone is None else values.tz_convert(zone)


def conform(values: Values, learned: Values, name: str) -> Values:
    """A new frame's column, as the kind that the models learned from."""
    kind, wanted = kind_of(values), kind_of(learned)
    if pd.isna(values).all():
        return np.full(len(values), np.nan) if wanted != "levels" else learned.take([-1] * len(values), allow_fill=True)
    if wanted == "levels":
        values = pd.Categorical(values)
        if learned.categories.inferred_type in ("interval", "mixed", "mixed-integer"):
            # A plain column of such labels is read as their text.
            codes = learned.categories.map(str).get_indexer_for(values.categories.map(str))
            if len(codes) == len(values.categories) and (codes >= 0).all():
                return pd.Categorical.from_codes(np.append(codes, -1)[values.codes], dtype=learned.dtype)
        if (values.categories.inferred_type == "string") == (learned.categories.inferred_type == "string"):
            known = learned.categories.tolist()
            levels = list(dict.fromkeys(known + without_unused(values).categories.tolist()))
            position = {level: code for code, level in enumerate(levels)}
            recode = np.array([*(position.get(level, -1) for level in values.categories.tolist()), -1])
            return pd.Categorical.from_codes(recode[values.codes], levels, ordered=learned.ordered)
    elif kind == wanted:
        return _in_zone(values, learned.tz, name) if kind == "dates" else values
    elif wanted in ("numbers", "booleans") and (values.categories if kind == "levels" else values).dtype.kind in "fib":
        numbers = np.asarray(values, np.float64)
        if wanted == "numbers":
            return numbers
        if np.isin(numbers[~np.isnan(numbers)], (0, 1)).all():
            return pd.Categorical.from_codes(np.nan_to_num(numbers, nan=-1).astype(int), [False, True])
    found = pd.Series(values).dropna().astype(object).drop_duplicates()
    odd = found[pd.to_numeric(found, errors="coerce").isna()] if wanted == "numbers" else found
    remedy = {"numbers": "pd.to_numeric", "dates": "pd.to_datetime", "durations": "pd.to_timedelta"}
    new_group = " If it names groups, give a new one an unused number." if wanted == "numbers" and len(odd) else ""
    raise ModselError(
        f"Column {name!r} held {wanted} when the models were fitted, but here holds other values: "
        f"{listing(odd if len(odd) else found, 4)}. Convert it with {remedy.get(wanted, 'astype or map')}.{new_group}"
    )
