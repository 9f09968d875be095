"""Turn a table's values into text, once, so that every format shows the same digits."""

import math
import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from statistics import median_low
from typing import Any

import numpy as np
import pandas as pd

from modsel.report.lines import flatten
from modsel.report.table import Column, Table

SIGNIFICANT = 4
EXTRA = 3  # the most digits added to tell close values apart
PAD = "\N{FIGURE SPACE}"  # as wide as a digit, so that decimal points line up in any font


@dataclass(frozen=True)
class ColumnText:
    """One column as text."""

    header: str
    texts: list[str]
    numeric: bool


@dataclass(frozen=True)
class Grid:
    """One table as text."""

    heading: str
    marks: list[str]  # empty when no row has one
    names: ColumnText
    columns: list[ColumnText]
    bold: int | None
    rules: Sequence[int]

    @property
    def every_column(self) -> list[ColumnText]:
        return [*([ColumnText("", self.marks, numeric=False)] if self.marks else []), self.names, *self.columns]

    def blocks(self, fits: Callable[[list[ColumnText]], bool]) -> list[Grid]:
        """The table cut between columns into blocks that fit a page, each with the names."""
        groups: list[list[ColumnText]] = [[]]
        for column in self.columns:
            if groups[-1] and not fits([*groups[-1], column]):
                groups.append([])
            groups[-1].append(column)
        return [replace(self, columns=group, heading="" if i else self.heading) for i, group in enumerate(groups)]


@dataclass(frozen=True)
class Precision:
    decimals: int
    scientific: bool = False
    rescue: bool = False  # write a value with an exponent sooner than round it to zero
    is_p: bool = False

    def write(self, value: float, signed: bool = False) -> str:
        if self.is_p and value < 10**-self.decimals:
            return f"<{10**-self.decimals:.{self.decimals}f}"
        sign = "+" if signed else ""
        if value == 0 and self.scientific:
            return "0"
        if self.scientific:
            return f"{value:{sign}.{self.decimals}e}"
        if abs(value) >= 10 ** max(6, 10 - self.decimals):
            return f"{value:{sign}.{SIGNIFICANT - 1}e}"
        text = f"{value:{sign}.{self.decimals}f}"
        if float(text) != 0:
            return text
        return f"{value:{sign}.1e}" if value and self.rescue else text.lstrip("+-")


def grid(table: Table, digits: int | None = None) -> Grid:
    def settled(precision: Precision) -> Precision:
        return precision if digits is None else Precision(digits, precision.scientific)

    rows = zip(*(column.values for column in table.columns if column.each), strict=True)
    by_row = [settled(_row_precision(row)) for row in rows]
    by_header = {column.header: column for column in table.columns}
    columns = []
    for column in table.columns:
        if column.each:
            precisions = by_row
        elif column.is_p:
            precisions = [Precision(max(digits or 0, 3), is_p=True)] * len(table.names)
        elif _holds_counts(column):
            precisions = [Precision(0)] * len(table.names)
        elif column.like in by_header:
            # A difference too small for the digits of its score is zero, for the reader.
            precisions = [settled(replace(_column_precision(by_header[column.like]), rescue=False))] * len(table.names)
        else:
            precisions = [settled(_column_precision(column))] * len(table.names)
        columns.append(_cells(column, precisions))
    names = ColumnText(flatten(table.corner), [flatten(name) for name in table.names], numeric=False)
    marks = list(table.marks) if any(table.marks) else []
    return Grid(flatten(table.heading), marks, names, columns, table.bold, table.rules)


def set_together(values: Sequence[float], digits: int | None, apart: Sequence[float] = ()) -> list[str]:
    """An estimate's figures in several models, to about three digits, or more until those in `apart` differ."""
    precision = _significant(median_low(_sizes(values)), SIGNIFICANT - 1)
    precision = _telling_apart(_finite(apart), precision) if digits is None else Precision(digits, precision.scientific)
    return [_text(value, precision) for value in values]


def set_alone(column: Column, digits: int | None) -> list[str]:
    """For a table that has it as a row."""
    return grid(Table("", [""] * len(column.values), [column]), digits).columns[0].texts


def lined_up(texts: Sequence[str]) -> list[str]:
    """Numbers, padded so that their decimal points fall in line."""
    tails = [len(re.sub(r"^\(?[-+]?\d*", "", text)) if re.search(r"\d", text) else 0 for text in texts]
    longest = max(tails, default=0)
    return [text and text + PAD * (longest - tail) for text, tail in zip(texts, tails, strict=True)]


def _is_number(value: Any) -> bool:
    return isinstance(value, int | float | np.number) and not isinstance(value, bool) and not math.isnan(value)


def _finite(values: Iterable[Any]) -> list[float]:
    return [float(value) for value in values if _is_number(value) and math.isfinite(value)]


def _holds_counts(column: Column) -> bool:
    return column.decimals == 0 and all(value.is_integer() for value in _finite(column.values))


def _column_precision(column: Column) -> Precision:
    values = _finite(column.values)
    # The median, because one wild candidate must not cost the others their digits.
    typical = median_low(_sizes(values))
    precision = Precision(column.decimals) if column.decimals else _significant(typical)
    return _telling_apart(values, precision) if column.ranks else precision


def _sizes(values: Iterable[Any]) -> list[float]:
    return [abs(value) for value in _finite(values) if value] or [1.0]


def _row_precision(row: Sequence[Any]) -> Precision:
    sizes = _sizes(row)
    # A limit that falls near zero must not lengthen its whole row.
    return _telling_apart(_finite(row), _significant(max(median_low(sizes), max(sizes) / 100)))


def _significant(size: float, digits: int = SIGNIFICANT) -> Precision:
    exponent = int(f"{size:.{digits - 1}e}".partition("e")[2])
    if -4 <= exponent < 8:
        return Precision(max(0, digits - 1 - exponent), rescue=True)
    return Precision(digits - 1, scientific=True)


def _telling_apart(values: list[float], least: Precision) -> Precision:
    """The fewest digits that tell the most values apart, so that a true tie adds none."""
    options = (replace(least, decimals=least.decimals + extra) for extra in range(EXTRA + 1))
    return max(options, key=lambda precision: len({precision.write(value) for value in values}))


def _cells(column: Column, precisions: list[Precision]) -> ColumnText:
    texts = [_text(value, precision, column.signed) for value, precision in zip(column.values, precisions, strict=True)]
    numeric = column.each or column.is_set
    numeric |= all(_is_number(value) for value, text in zip(column.values, texts, strict=True) if text)
    if column.each:
        texts = lined_up(texts)
    if column.errors is not None:
        errors = [_text(error, precision) for error, precision in zip(column.errors, precisions, strict=True)]
        errors = [text and error and f"({error})" for text, error in zip(texts, errors, strict=True)]
        if longest := max(map(len, errors), default=0):
            texts = [text and f"{text} {error.rjust(longest, PAD)}" for text, error in zip(texts, errors, strict=True)]
    return ColumnText(flatten(column.header), texts, numeric)


def _text(value: Any, precision: Precision, signed: bool = False) -> str:
    if isinstance(value, bool | np.bool_):
        return "yes" if value else "no"
    if not _is_number(value):
        return "" if pd.isna(value) is True else flatten(value)
    if isinstance(value, int | np.integer):
        precision = Precision(0)
    return precision.write(float(value), signed)
