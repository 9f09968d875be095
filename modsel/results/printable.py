"""Every result reaches the screen and the page through one Report."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from modsel.errors import ModselError, one_of
from modsel.notes import Note
from modsel.report.document import Report
from modsel.report.files import Destination

ColumnNames = Sequence[str] | str | None


class Printable(ABC):
    @abstractmethod
    def _notes(self) -> list[Note]: ...

    @property
    def notes(self) -> list[str]:
        """Sentences about anything that a reader must know."""
        return [note.for_screen() for note in self._notes()]

    @abstractmethod
    def _reports(self) -> Mapping[str, Callable[[ColumnNames], Report]]:
        """By the name of the table, the default first."""

    def report(
        self,
        table: str | None = None,
        *,
        columns: ColumnNames = None,
        digits: int | None = None,
        notes: bool = True,
        **unknown: Any,
    ) -> Report:
        """One of the result's tables, ready to print or to export, with your own `columns` and `digits`."""
        for name in unknown:
            if name == "label":
                raise ModselError("label= is for to_latex() alone. Leave it out.")
            one_of("option", name, ("table", "columns", "digits", "notes", "caption"))
        reports = self._reports()
        one_of("table", table or next(iter(reports)), reports)
        report = reports[table or next(iter(reports))](columns)
        return replace(report, digits=digits, notes=report.notes if notes else ())

    def _on_screen(self) -> Report:
        return self.report()

    def __repr__(self) -> str:
        return repr(self._on_screen())

    def _repr_html_(self) -> str:
        return self._on_screen()._repr_html_()

    def to_markdown(self, path: Destination = None, *, caption: str | None = None, **options: Any) -> str:
        """Markdown, also written to `path` if given. Takes the options of `report`."""
        return self.report(**options).to_markdown(path, caption=caption)

    def to_html(self, path: Destination = None, *, caption: str | None = None, **options: Any) -> str:
        """HTML, also written to `path` if given. Takes the options of `report`."""
        return self.report(**options).to_html(path, caption=caption)

    def to_latex(
        self, path: Destination = None, *, caption: str | None = None, label: str | None = None, **options: Any
    ) -> str:
        """A LaTeX table that needs only booktabs, also written to `path` if given. Takes the options of `report`."""
        return self.report(**options).to_latex(path, caption=caption, label=label)


def picked(columns: ColumnNames, available: Sequence[str], default: Sequence[str] | None = None) -> list[str]:
    if columns is None:
        return list(available if default is None else default)
    names: list[Any] = [columns] if isinstance(columns, str) or not hasattr(columns, "__iter__") else list(columns)
    if names == ["all"]:
        return list(available)
    for name in names:
        one_of("column", name, available)
    return names
