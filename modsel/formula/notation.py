"""How an equation spells numbers and columns, and the definitions that go beneath it."""

import re
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import pandas as pd

_PLACEHOLDER = re.compile(r"""('(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*")|\b_c(\d+)\b|·""")


def quoted(column: str) -> str:
    """As a formula would spell it."""
    return column if re.fullmatch(r"[^\W\d][\w.]*", column) else f"`{column}`"


def with_names(expression: str, columns: Sequence[str]) -> str:
    """Part of a Program, as a reader would write it."""

    def spelled(found: re.Match[str]) -> str:
        return found[1] or ("." if found[2] is None else quoted(columns[int(found[2])]))

    return _PLACEHOLDER.sub(spelled, expression)


def exact(value: Any) -> str:
    """For a label, or for a number that rows are compared with, which rounding would move to their other side."""
    if isinstance(value, pd.Series | dict):
        return "{" + ", ".join(f"{exact(key)}: {exact(own)}" for key, own in value.items()) + "}"
    if pd.api.types.is_list_like(value):
        return f"[{', '.join(map(exact, value))}]"
    if isinstance(value, float | np.floating):
        return repr(float(value)).removesuffix(".0")
    return repr(str(value)) if isinstance(value, str) else str(value)


class Notation:
    def __init__(self, digits: int) -> None:
        self.digits = digits
        self.definitions: dict[str, None] = {}  # each once, in order

    def define(self, lines: Iterable[str]) -> None:
        self.definitions |= dict.fromkeys(lines)

    def number(self, value: Any) -> str:
        return f"{value + 0.0:.{self.digits}g}"

    def array(self, values: Any) -> str:
        return f"[{', '.join(map(self.array, values))}]" if np.ndim(values) else self.number(values)

    def vector(self, values: Iterable[float]) -> str:
        """In R's spelling."""
        return f"c({', '.join(map(self.number, values))})"

    def signed(self, value: float) -> str:
        return f"{'-' if value < 0 else '+'} {self.number(abs(value))}"

    def sum(self, name: str, terms: Sequence[str]) -> str:
        """A line for each term, all of which start with their signs."""
        first, *rest = terms or ["+ 0"]
        first = first.removeprefix("+ ") if first[0] == "+" else f"-{first[2:]}"
        return "\n    ".join([f"{name} = {first}", *rest])

    def table(self, title: str, rows: Iterable[tuple[Any, Any]]) -> str:
        """Of labels and their numbers."""
        return "\n    ".join([f"{title}:", *(f"{exact(label)}: {self.array(values)}" for label, values in rows)])
