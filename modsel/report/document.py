"""A report: a title, tables and notes, in any of four formats."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from modsel.errors import ModselError, whole_number
from modsel.notes import Note
from modsel.report import html, latex, markdown, text
from modsel.report.cells import Grid, grid
from modsel.report.files import Destination, written
from modsel.report.lines import flatten
from modsel.report.table import Table

MOST_DIGITS = 15


@dataclass(frozen=True, repr=False)
class Report:
    """Every string is plain text, which each format escapes. `digits` sets the decimals of all but whole numbers.

    The advice of a note is shown on the screen, and left out of exports.
    """

    title: str
    tables: Sequence[Table]
    notes: Sequence[Note | str] = ()
    digits: int | None = None

    def __post_init__(self) -> None:
        if self.digits is not None:
            whole_number("digits", self.digits, 0)
            if self.digits > MOST_DIGITS:
                raise ModselError(f"digits={self.digits} is more than a float holds. Use at most {MOST_DIGITS}.")

    def __repr__(self) -> str:
        return text.render(*self._content(Note.for_screen))

    def _repr_html_(self) -> str:
        return html.render(*self._content(Note.for_screen), caption="")

    def to_markdown(self, path: Destination = None, *, caption: str | None = None) -> str:
        """Markdown with pipe tables, also written to `path` if one is given."""
        return written(markdown.render(*self._content(), flatten(caption or "")), path)

    def to_html(self, path: Destination = None, *, caption: str | None = None) -> str:
        """HTML that opens alone or sits within a page, also written to `path` if one is given."""
        return written('<meta charset="utf-8">\n' + html.render(*self._content(), flatten(caption or "")), path)

    def to_latex(self, path: Destination = None, *, caption: str | None = None, label: str | None = None) -> str:
        """A LaTeX float that needs only booktabs, also written to `path` if one is given."""
        if label is not None and not (isinstance(label, str) and re.fullmatch(r"[\w:./+-]+", label, re.ASCII)):
            raise ModselError(
                f"The label {label!r} is unsafe in LaTeX. Use ASCII letters, digits and : . / + - _, as in 'tab:cars'."
            )
        return written(latex.render(*self._content(), flatten(caption or ""), label), path)

    def _content(self, worded: Callable[[Note], str] = Note.for_paper) -> tuple[str, list[Grid], list[str]]:
        grids = [grid(table, self.digits) for table in self.tables]
        return (
            flatten(self.title),
            grids,
            [flatten(worded(note) if isinstance(note, Note) else note) for note in self.notes],
        )
