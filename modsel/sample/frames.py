"""Take in the caller's table, and say why a column is not in it."""

import re
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from modsel.errors import ModselError, suggestion
from modsel.notes import Note

UNNAMED = re.compile(r"Unnamed: \d+$")  # what pd.read_csv calls a column with an empty header


def as_frame(data: Any, argument: str = "data") -> pd.DataFrame:
    """A pandas frame whose column names are text. The caller's own is never altered."""
    if type(data).__module__.startswith("polars") and hasattr(data, "get_columns"):
        data = {column.name: _from_polars(column) for column in data.get_columns()}
    if isinstance(data, Mapping):
        try:
            # Rows are positions, so the index of a Series must not realign it.
            data = pd.DataFrame({name: getattr(values, "array", values) for name, values in data.items()})
        except (TypeError, ValueError) as error:
            raise ModselError(
                f"Each entry of data must be one column, all of one length ({error}). For one row, give lists."
            ) from None
    if not isinstance(data, pd.DataFrame):
        raise ModselError(
            f"{argument} must be a pandas or polars DataFrame, or a dict of columns, not {type(data).__name__}. "
            "Read files first, as with pd.read_csv; collect a lazy frame; take one row with df.iloc[[i]]; "
            "give an array's columns names."
        )
    if isinstance(data.columns, pd.MultiIndex):
        raise ModselError("The columns have several levels of names. Flatten them to one name a column.")
    if not all(isinstance(name, str) for name in data.columns.tolist()):
        data = data.set_axis([str(name) for name in data.columns], axis=1)
    return data


def _from_polars(column: Any) -> Any:
    # Column by column, because to_pandas() needs pyarrow.
    if "128" in column.dtype.base_type().__name__:
        return np.array(column.to_list(), object)
    if column.dtype.is_integer() and column.null_count():  # as floats, long identifiers would merge
        return pd.arrays.IntegerArray(column.fill_null(0).to_numpy(), column.is_null().to_numpy())
    values = column.to_numpy()
    if column.dtype.base_type().__name__ == "Enum":
        return pd.Categorical(values, column.dtype.categories.to_list())
    if column.dtype.base_type().__name__ == "Categorical":
        return pd.Categorical(values)
    if zone := getattr(column.dtype, "time_zone", None):
        return pd.to_datetime(values, utc=True).tz_convert(zone)
    return values if values.ndim == 1 else list(values)


def shift_notes(frame: pd.DataFrame) -> list[Note]:
    """A comma at the end of each line makes pd.read_csv put every column's values under its neighbour's name.

    The first column then becomes the index, and the last is empty. That is refused, unless the index could just as
    well have come from filtering, shuffling or joining rows.
    """
    index = frame.index
    if index.name is not None or index.nlevels > 1 or frame.empty or index.equals(pd.RangeIndex(len(frame))):
        return []
    if UNNAMED.match(frame.columns[-1]) or not frame.iloc[:, -1].isna().all() or index.dtype.kind == "M":
        return []
    note = Note(
        f"The last column, {frame.columns[-1]!r}, is empty and the index may be data, as when each line of a CSV file "
        "ends in a comma and the columns shift",
        "use index_col=False to read it, or drop that column",
    )
    if index.dtype.kind != "i" or index.equals(pd.RangeIndex(1, len(frame) + 1)):
        raise ModselError(note.for_screen())
    if np.mean(np.diff(index) > 0) < 0.7 and index.nunique() <= len(index) / 2:
        raise ModselError(note.for_screen())
    return [note]


def require(frame: pd.DataFrame, names: Iterable[str], user: str) -> None:
    """Refuse unless each name is exactly one column. `user` says what asked for them."""
    for name in names:
        if name not in frame.columns:
            hint = missing_column_hint(name, frame.columns.tolist(), may_have_title=len(frame) > 1)
            raise ModselError(f"{user} uses {name!r}, which is not a column of the data. {hint}")
        if not frame.columns.is_unique and (copies := int((frame.columns == name).sum())) > 1:
            raise ModselError(f"The data has {copies} columns named {name!r}. Rename or drop all but one.")


def missing_column_hint(name: str, columns: list[str], may_have_title: bool = True) -> str:
    """The likeliest reason that `name` is not among `columns`, with its remedy."""
    for column in columns:
        if column.strip() == name:
            return f"There is {column!r}: remove the spaces with df.rename(columns=str.strip)."
    for separator, word in ((";", "semicolons"), ("\t", "tabs"), ("|", "bars"), (",", "commas")):
        if len(columns) <= 2 and columns and separator in columns[0]:
            decimal = ", and decimal=',' for decimal commas" if separator == ";" else ""
            return (
                f"The header {columns[0][:60]!r} holds {word}, so the file's separator was probably missed. "
                f"Read it with sep={separator!r}{decimal}."
            )
    unnamed = sum(bool(UNNAMED.match(column)) for column in columns)
    if may_have_title and columns and (unnamed > len(columns) / 2 or unnamed == len(columns) - 1):
        return (
            f"The header is {columns[0][:60]!r} and little else: a title row may stand above the real one. "
            "Read the file with skiprows=, and check its separator."
        )
    if columns and all(re.fullmatch(r"[-+\d.]+", column) for column in columns):
        return "The column names are numbers: the file may lack a header. Name the columns."
    hint = suggestion(name, columns) if columns else "The data has no columns."
    if any(not column.replace(".", "_").isidentifier() and name in column for column in columns):
        hint += " Put a name with spaces or signs in backticks."
    if hint.startswith("Choose"):
        hint += " If it is the index, use reset_index()."
    return hint
