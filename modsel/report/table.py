"""What a table holds, before any format is chosen."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Column:
    header: str
    values: Sequence[Any]  # floats (NaN is an empty cell), ints, bools or text
    decimals: int | None = None  # the least number; 0 for counts; None for about four significant digits
    ranks: bool = False  # add digits until close values can be told apart
    signed: bool = False
    errors: Sequence[float] | None = None  # shown in parentheses after the values
    like: str | None = None  # take the decimals of the column with this header
    each: bool = False  # rows differ in scale, so a row's `each` columns choose their digits together
    is_p: bool = False  # p values
    is_set: bool = False  # numbers that are already text


@dataclass(frozen=True)
class Table:
    corner: str  # the header above the names
    names: Sequence[str]
    columns: Sequence[Column]
    marks: Sequence[str] = ()  # "*", "=" or "" for each row
    bold: int | None = None  # the chosen row
    heading: str = ""
    rules: Sequence[int] = ()  # the rows that have a line above them
