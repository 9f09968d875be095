"""Every result reaches the screen and the page through one Report."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from modsel.errors import ModselError, one_of
from modsel.notes import Note
from modsel.report.document import Report
from modsel.report.files import Destination
from modsel.results.view import Reports, View


class Printable(ABC):
    @abstractmethod
    def _notes(self) -> list[Note]: ...

    @property
    def notes(self) -> list[str]:
        """Sentences about anything that a reader must know."""
        return [note.for_screen() for note in self._notes()]

    @abstractmethod
    def _reports(self) -> Reports: ...

    def report(
        self,
        table: str | None = None,
        *,
        columns: Sequence[str] | str | None = None,
        digits: int | None = None,
        notes: bool = True,
        exponentiate: bool = False,
        labels: Mapping[str, str] | None = None,
        omit: Sequence[str] | str | None = (),
        **unknown: Any,
    ) -> Report:
        """One of the result's tables, ready to print or to export.

        table         Which, such as "coefficients". The first is the default, and a wrong name lists them all.
        columns       Names of the table's columns, in order, or "all".
        digits        The decimals of all but whole numbers.
        notes         False leaves out the legend and notes.
        exponentiate  Shows coefficients as odds or rate ratios.
        labels        Readable names, by column, term, coefficient or candidate.
        omit          Terms or coefficients to leave out. A factor of many levels takes one row, unless this is None.
        """
        for name in unknown:
            if name == "label":
                raise ModselError("label= is for to_latex() alone. Leave it out, or for readable names write labels=.")
            one_of("option", name, ("table", "columns", "digits", "notes", "exponentiate", "labels", "omit", "caption"))
        reports, view = self._reports(), View.of(columns, digits, exponentiate, labels, omit)
        one_of("table", table or next(iter(reports)), reports)
        report = reports[table or next(iter(reports))](view)
        response, *others = report.title.split(" · ")
        title = " · ".join([view.label(response), *others])
        return replace(report, title=title, digits=digits, notes=report.notes if notes else ())

    def _on_screen(self) -> Report:
        return self.report()

    def __repr__(self) -> str:
        return repr(self._on_screen())

    def _repr_html_(self) -> str:
        return self._on_screen()._repr_html_()

    def to_markdown(self, path: Destination = None, *, caption: str | None = None, **options: Any) -> str:
        """A table as Markdown, also written to `path` if given.

        `caption` replaces the title. The `options` are table, columns, digits, notes, exponentiate, labels and omit, as
        in `report`.
        """
        return self.report(**options).to_markdown(path, caption=caption)

    def to_html(self, path: Destination = None, *, caption: str | None = None, **options: Any) -> str:
        """A table as HTML, also written to `path` if given.

        `caption` replaces the title. The `options` are table, columns, digits, notes, exponentiate, labels and omit, as
        in `report`.
        """
        return self.report(**options).to_html(path, caption=caption)

    def to_latex(
        self, path: Destination = None, *, caption: str | None = None, label: str | None = None, **options: Any
    ) -> str:
        """A LaTeX table that needs only booktabs, also written to `path` if given. `label` is for references to it.

        `caption` replaces the title. The `options` are table, columns, digits, notes, exponentiate, labels and omit, as
        in `report`.
        """
        return self.report(**options).to_latex(path, caption=caption, label=label)

    def to_docx(self, path: Destination, *, caption: str | None = None, **options: Any) -> None:
        """Write a Word document to `path`, with a real table. It needs the `docx` extra.

        `caption` replaces the title. The `options` are table, columns, digits, notes, exponentiate, labels and omit, as
        in `report`.
        """
        self.report(**options).to_docx(path, caption=caption)
