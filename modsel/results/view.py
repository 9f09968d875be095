"""How a user wants a table shown: which columns, under what names, and on what scale."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from modsel.errors import ModselError, one_of
from modsel.report.document import Report, check_digits

ColumnNames = Sequence[str] | str | None

_AS_LEVELS = re.compile(r"(?:C|(?:as\.)?factor)\((`[^`]+`|[\w.]+)(?:,.*)?\)")
_WORD = re.compile(r"""`[^`]+`|"[^"]*"|'[^']*'|[^\W\d][\w.]*(?![\w.]|\()""")  # but not a function's name


@dataclass(frozen=True)
class View:
    columns: ColumnNames = None
    digits: int | None = None
    exponentiate: bool = False
    labels: Mapping[str, str] = frozendict()
    omit: Sequence[str] | None = ()  # None shows even the levels of a wide factor
    is_on_screen: bool = False

    @classmethod
    def of(cls, columns: Any, digits: Any, exponentiate: Any, labels: Any, omit: Any) -> View:
        check_digits(digits)
        one_of("exponentiate", exponentiate, (True, False))
        labels = {} if labels is None else labels
        if not isinstance(labels, Mapping) or not all(isinstance(text, str) for text in labels.values()):
            raise ModselError(
                f"labels takes a dict of names, such as {{'bmi': 'Body mass index'}}, not {labels!r:.60}."
            )
        labels = {str(name): text for name, text in labels.items()}  # a group may be a number
        return cls(columns, digits, exponentiate, labels, None if omit is None else _listed(omit))

    def label(self, name: str) -> str:
        """That of a factor or a candidate. A column's label also serves inside a call, as in log(column)."""
        if name in self.labels or not self.labels or "~" in name:
            return self.labels.get(name, name)
        if (plain := _AS_LEVELS.fullmatch(name)) and plain[1].strip("`") in self.labels:
            return self.labels[plain[1].strip("`")]
        return _WORD.sub(lambda word: self.labels.get(word[0].strip("`"), word[0]), name)

    def term(self, factors: Sequence[str]) -> str:
        if (name := ":".join(factors)) in self.labels:
            return self.labels[name]
        labels = list(map(self.label, factors))
        return name if labels == list(factors) else " × ".join(labels)

    def only_names(self) -> ColumnNames:
        """Its columns, for a table that has no coefficients."""
        if self.exponentiate or self.omit:
            raise ModselError("exponentiate= and omit= are for coefficients. Ask for table='coefficients' or 'models'.")
        return self.columns


Reports = Mapping[str, Callable[[View], Report]]  # by the name of the table, the default first


def _listed(names: Any) -> list[Any]:
    return [names] if isinstance(names, str) or not hasattr(names, "__iter__") else list(names)


def picked(columns: ColumnNames, available: Sequence[str], default: Sequence[str] | None = None) -> list[str]:
    if columns is None:
        return list(available if default is None else default)
    if (names := _listed(columns)) == ["all"]:
        return list(available)
    for name in names:
        one_of("column", name, available)
    return names
