"""A report: a title, tables and notes, in any of five formats."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace

from modsel.errors import ModselError, whole_number
from modsel.notes import Note
from modsel.report import html, latex, markdown, text, word
from modsel.report.cells import Grid, grid
from modsel.report.files import Destination, write, written
from modsel.report.lines import flatten
from modsel.report.table import Table

MOST_DIGITS = 15


def check_digits(digits: int | None) -> None:
    if digits is not None:
        whole_number("digits", digits, 0)
        if digits > MOST_DIGITS:
            raise ModselError(f"digits={digits} is more than a float holds. Use at most {MOST_DIGITS}.")


@dataclass(frozen=True, repr=False)
class Report:
    """Tables with a title and notes, ready to print or to export. A result's `report()` makes one.

    Every string is plain text, which each format escapes. `digits` sets the decimals of all but whole numbers.

    The advice of a note is shown on the screen, and left out of exports. Those also take any `short_names`.
    """

    title: str
    tables: Sequence[Table]
    notes: Sequence[Note | str] = ()
    digits: int | None = None
    short_names: Mapping[str, str] = frozendict()

    def __post_init__(self) -> None:
        check_digits(self.digits)

    def __repr__(self) -> str:
        return text.render(*self._content(Note.for_screen))

    def _repr_html_(self) -> str:
        return html.render(*self._content(Note.for_screen), caption="")

    def to_markdown(self, path: Destination = None, *, caption: str | None = None) -> str:
        """Markdown with pipe tables, also written to `path` if one is given.

        `caption` replaces the title.
        """
        return written(markdown.render(*self._for_paper(), flatten(caption or "")), path)

    def to_html(self, path: Destination = None, *, caption: str | None = None) -> str:
        """HTML that opens alone or sits within a page, also written to `path` if one is given.

        `caption` replaces the title.
        """
        return written('<meta charset="utf-8">\n' + html.render(*self._for_paper(), flatten(caption or "")), path)

    def to_latex(self, path: Destination = None, *, caption: str | None = None, label: str | None = None) -> str:
        """A LaTeX float that needs only booktabs, also written to `path` if one is given.

        `caption` replaces the title, and `label` is for references to it.
        """
        if label is not None and not (isinstance(label, str) and re.fullmatch(r"[\w:./+-]+", label, re.ASCII)):
            raise ModselError(
                f"The label {label!r} is unsafe in LaTeX. Use ASCII letters, digits and : . / + - _, as in 'tab:cars'."
            )
        return written(latex.render(*self._for_paper(), flatten(caption or ""), label), path)

    def to_docx(self, path: Destination, *, caption: str | None = None) -> None:
        """Write a Word document to `path`, with `caption` in place of the title. It needs the `docx` extra."""
        write(word.render(*self._for_paper(), flatten(caption or "")), path)

    def renamed(self, names: Mapping[str, str]) -> Report:
        """With other names for some of its rows."""
        tables = [replace(table, names=[names.get(name, name) for name in table.names]) for table in self.tables]
        notes = [note.renamed(names) if isinstance(note, Note) else note for note in self.notes]
        return replace(self, tables=tables, notes=notes)

    def _for_paper(self) -> tuple[str, list[Grid], list[str]]:
        return self.renamed(self.short_names)._content(Note.for_paper)

    def _content(self, worded: Callable[[Note], str]) -> tuple[str, list[Grid], list[str]]:
        notes = (flatten(worded(note) if isinstance(note, Note) else note) for note in self.notes)
        return flatten(self.title), [grid(table, self.digits) for table in self.tables], list(filter(None, notes))
