"""Reports as Word documents: real tables, with a journal's three rules, that take the styles of where they are put."""

import io
from collections.abc import Sequence
from dataclasses import replace
from importlib.util import find_spec
from typing import Any

lazy from docx import Document
lazy from docx.enum.section import WD_ORIENT
lazy from docx.enum.text import WD_ALIGN_PARAGRAPH
lazy from docx.oxml import parse_xml
lazy from docx.oxml.ns import nsdecls
lazy from docx.shared import Pt

from modsel.errors import ModselError
from modsel.report.cells import ColumnText, Grid
from modsel.report.tex import ems

SIZE, NOTES = 10, 9  # of type; these and the following are in points
UPRIGHT, SIDEWAYS, MARGIN = 451, 648, 72  # the width of the text, within both A4 and US letter
PADDING = 12
PROSE = 130  # a column of text may wrap here
_IN_NUMBERS = str.maketrans({"-": "\N{MINUS SIGN}", " ": "\N{NO-BREAK SPACE}"})


def render(title: str, grids: Sequence[Grid], notes: Sequence[str], caption: str) -> bytes:
    if find_spec("docx") is None:
        raise ModselError('to_docx() needs python-docx. Install the extra: pip install ".[docx]".')
    document = Document()
    document.core_properties.author = document.core_properties.comments = ""
    document.styles["Normal"].font.name = "Times New Roman"  # which is narrower than the widths that `ems` gives
    section, room = document.sections[0], UPRIGHT
    section.left_margin = section.right_margin = Pt(MARGIN)
    if any(sum(map(_least_width, grid.every_column)) > UPRIGHT for grid in grids):
        section.orientation, room = WD_ORIENT.LANDSCAPE, SIDEWAYS
        section.page_width, section.page_height = section.page_height, section.page_width

    caption, notes = (caption, [title, *notes]) if caption else (title, notes)
    _paragraph(document.add_paragraph(), caption, SIZE + 1, is_bold=True).space_after = Pt(6)
    for grid in grids:
        for block in _blocks(grid, room):
            if block.heading:
                _paragraph(document.add_paragraph(), block.heading, SIZE, is_bold=True)
            _table(document, block, room)
            _paragraph(document.add_paragraph(), "", 4)  # or Word would join two tables
    for note in notes:
        _paragraph(document.add_paragraph(), note, NOTES).keep_with_next = False
    document.save(file := io.BytesIO())
    return file.getvalue()


def _blocks(grid: Grid, room: float) -> list[Grid]:
    return grid.blocks(lambda columns: sum(map(_least_width, replace(grid, columns=columns).every_column)) <= room)


def _paragraph(paragraph: Any, text: str, size: int, is_bold: bool = False) -> Any:
    """Fills it, and gives its format."""
    run, form = paragraph.add_run(text), paragraph.paragraph_format
    run.font.size, run.bold = Pt(size), is_bold or None
    form.space_before, form.space_after, form.line_spacing, form.keep_with_next = Pt(1), Pt(1), Pt(size + 2), True
    return form


def _points(texts: Sequence[str]) -> float:
    return PADDING + SIZE * max(map(ems, texts), default=0)


def _least_width(column: ColumnText) -> float:
    """Headers and long text may wrap."""
    cells = _points(column.texts)
    return max(cells if column.numeric else min(cells, PROSE), min(_points(column.header.split(" ")), PROSE))


def _table(document: Any, grid: Grid, room: float) -> None:
    columns, count = grid.every_column, len(grid.names.texts)
    widths = list(map(_least_width, columns))
    for number, column in enumerate(columns):  # any room that is left goes to the names first
        widths[number] += max(0, min(_points([column.header, *column.texts]) - widths[number], room - sum(widths)))
    table = document.add_table(0, len(columns))
    table.autofit = False
    for own, width in zip(table.columns, widths, strict=True):
        own.width = Pt(width)
    for number in range(-1, count):
        row = table.add_row()
        flags = ["cantSplit", "tblHeader"] if number < 0 else ["cantSplit"]
        for flag in flags:
            row._tr.get_or_add_trPr().append(parse_xml(f"<w:{flag} {nsdecls('w')}/>"))
        top = _rule_above(number, grid)
        for cell, column in zip(row.cells, columns, strict=True):
            text = column.header if number < 0 else column.texts[number]
            text = text.translate(_IN_NUMBERS) if column.numeric and number >= 0 else text
            form = _paragraph(cell.paragraphs[0], text, SIZE, number == grid.bold)
            form.alignment = WD_ALIGN_PARAGRAPH.RIGHT if column.numeric else WD_ALIGN_PARAGRAPH.LEFT
            form.keep_with_next = count < 40  # a longer table has to break somewhere
            _rule(cell, {"top": top, "bottom": 8 if number == count - 1 else 0})


def _rule_above(row: int, grid: Grid) -> int:
    """In eighths of a point. The header is row -1."""
    if row < 0:
        return 8
    return 4 if row == 0 or row in grid.rules else 0


def _rule(cell: Any, eighths: dict[str, int]) -> None:
    """python-docx has no public way to set borders, or to repeat a header, so those go in as XML."""
    if sides := "".join(f'<w:{side} w:val="single" w:sz="{size}"/>' for side, size in eighths.items() if size):
        cell._tc.get_or_add_tcPr().append(parse_xml(f"<w:tcBorders {nsdecls('w')}>{sides}</w:tcBorders>"))
