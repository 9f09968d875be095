"""Reports as LaTeX floats that need only booktabs.

With no package to scale or break a table, the layout is settled here from estimated sizes. A table that is too wide
gives up, in turn: type size, one-line headers, one-line names, and having all its columns side by side. One that is
too tall continues in another float, and the notes stay with its last rows.
"""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import zip_longest
from typing import NamedTuple

from modsel.report.cells import ColumnText, Grid
from modsel.report.lines import pieces, wrap
from modsel.report.tex import BOLD, ems, escape, number, number_ems


class Size(NamedTuple):
    """A type size, with the least room that the article class gives it at 10, 11 or 12 points."""

    command: str
    width: float  # of the page, in ems of this size
    leading: float  # in lines of normal size


NORMAL, SMALL, FOOTNOTE = Size("normalsize", 32.8, 1), Size("small", 35.5, 0.94), Size("footnotesize", 38.8, 0.83)
HEIGHT = 37  # of the page, in lines of normal size
WAITING = 10  # floats, before they are flushed: LaTeX stops when too many wait for a page
LINES = 4  # that a name may take, before columns move to a block below
GAP = 0.8  # between columns; this and the following are in ems
MARKS = 1.2
NAMES = 7  # the narrowest column for names that wrap
PROSE = 14  # a column of text wraps here
HEADER = 6  # and a header here at the latest, unless its cells are wider


class Box(NamedTuple):
    source: str
    height: float


@dataclass(frozen=True)
class Layout:
    grid: Grid
    size: Size
    stacked: bool  # headers take several lines

    def cells_width(self, column: ColumnText) -> float:
        measure = number_ems if column.numeric else ems
        widths = (measure(text) * (BOLD if row == self.grid.bold else 1) for row, text in enumerate(column.texts))
        return max(widths, default=0)

    def header(self, column: ColumnText) -> list[str]:
        if not self.stacked:
            return [column.header]
        least = max(ems(column.header) / 2, *map(ems, column.header.split(" ")))
        return wrap(column.header, max(min(self.cells_width(column), PROSE), min(least, HEADER)), ems)

    def width(self, column: ColumnText) -> float:
        cells = self.cells_width(column)
        return max(cells if column.numeric else min(cells, PROSE), *map(ems, self.header(column)))

    def taken(self, columns: Iterable[ColumnText]) -> float:
        """The width that is not left for the names."""
        marks = MARKS if self.grid.marks else 0
        return marks + sum(GAP + self.width(column) for column in columns)

    @cached_property
    def room(self) -> float:
        return self.size.width - self.taken(self.grid.columns)

    @cached_property
    def longest(self) -> float:
        return max(self.cells_width(self.grid.names), ems(self.grid.names.header))


def render(title: str, grids: Sequence[Grid], notes: Sequence[str], caption: str, label: str | None) -> str:
    # A label needs a caption to refer to, so the title stands in for one; otherwise it opens the notes.
    caption, notes = (caption, [title, *notes]) if caption else (title, notes)
    top = rf"\caption{{{_prose(caption)}}}" + (f"\n\\label{{{label}}}" if label else "")
    height = HEIGHT - 1 - len(wrap(caption, NORMAL.width - 4, ems))
    footnotes, later = [_paragraph(note, FOOTNOTE) for note in notes if note], list[Box]()
    while footnotes and _stacked(footnotes).height > height / 2:  # too many to keep with the table
        later.insert(0, footnotes.pop())
    layouts = [layout for grid in grids for layout in _layouts(grid, height - _stacked(footnotes).height)]
    boxes = [box for layout in layouts[:-1] for box in _tabulars(layout, height, [])]
    boxes += _tabulars(layouts[-1], height, footnotes) if layouts else footnotes
    pages = _pages([*boxes, *later], height)
    first, *others = ([box.source for box in page] for page in pages)
    floats = [[top, *first], *([r"\emph{(continued)}\par", *page] for page in others)]
    sources = ["\n".join([r"\begin{table}[htbp]", r"\centering", *body, "\\end{table}\n"]) for body in floats]
    batches = (sources[start : start + WAITING] for start in range(0, len(sources), WAITING))
    return "\\clearpage\n".join("\n".join(batch) for batch in batches)


def _layouts(grid: Grid, height: float) -> list[Layout]:
    """The type is made smaller where that lets the table fit the width of a page, or its `height` too."""
    layouts = [Layout(grid, size, stacked=False) for size in (NORMAL, SMALL, FOOTNOTE)]
    if layouts := [one for one in layouts if one.longest <= one.room]:
        lines = len(grid.names.texts) + 3 + len(grid.rules) / 2
        return [next((one for one in layouts if lines * one.size.leading <= height), layouts[0])]
    tight = Layout(grid, FOOTNOTE, stacked=True)
    least = min(tight.longest, max(NAMES, tight.longest / LINES), FOOTNOTE.width * 0.7)
    blocks = grid.blocks(lambda columns: tight.taken(columns) + least <= FOOTNOTE.width)
    return [Layout(block, FOOTNOTE, stacked=True) for block in blocks]


def _tabulars(layout: Layout, height: float, footnotes: list[Box]) -> list[Box]:
    grid, size = layout.grid, layout.size
    gap = 2 * GAP if layout.longest + GAP * len(grid.columns) <= layout.room else GAP
    # Read upwards, so that every header ends on the last line.
    upwards = (layout.header(column)[::-1] for column in [grid.names, *grid.columns])
    headers = list(zip_longest(*upwards, fillvalue=""))[::-1]
    above_marks = [""] if grid.marks else []
    top = [
        rf"\medskip{{\{size.command}\setlength{{\tabcolsep}}{{{gap / 2}em}}%",
        _beginning(layout),
        r"\toprule",
        *(_line([*above_marks, *map(escape, line)]) for line in headers),
        r"\midrule",
    ]
    frame = len(headers) + 2  # the lines that every page of it repeats
    if grid.heading:
        top.insert(0, rf"\medskip{{\{size.command}\itshape {_prose(grid.heading)}\par}}")
        frame += 2
    rows: list[Box] = []
    for place, name in enumerate(grid.names.texts):
        row = _row(layout, place)
        rows.append(_stacked([rows.pop(), row]) if rows and not name else row)  # an error stays with its estimate
    room = height / size.leading - frame
    pages, left = _pages(rows, room), room - _stacked(footnotes).height / size.leading
    if _stacked(last := pages[-1]).height > left and len(last) > 1:
        count = min(len(_pages(last[::-1], left)[0]), len(last) // 2)
        pages[-1:] = last[:-count], last[-count:]
    boxes = []
    for page in pages:
        lines = [*top, *(row.source for row in page), r"\bottomrule", r"\end{tabular}\par}\smallskip"]
        boxes.append(Box("\n".join(lines), (frame + _stacked(page).height) * size.leading))
    return [*boxes[:-1], _stacked([boxes[-1], *footnotes])]


def _stacked(boxes: list[Box]) -> Box:
    return Box("\n".join(box.source for box in boxes), sum(box.height for box in boxes))


def _beginning(layout: Layout) -> str:
    grid = layout.grid
    marks = "@{}c@{ }" if grid.marks else "@{}"
    names = "l" if layout.longest <= layout.room else f"p{_line_less(layout.taken(grid.columns))}"
    others = "".join(_alignment(layout, column) for column in grid.columns)
    return rf"\begin{{tabular}}{{{marks}{names}{others}@{{}}}}"


def _alignment(layout: Layout, column: ColumnText) -> str:
    if column.numeric:
        return "r"
    return "l" if layout.cells_width(column) <= PROSE else f"p{{{PROSE}em}}"


def _line_less(width: float) -> str:
    return rf"{{\dimexpr\linewidth-{width:.1f}em}}"


def _row(layout: Layout, row: int) -> Box:
    grid, bold = layout.grid, row == layout.grid.bold
    mark = [escape(grid.marks[row])] if grid.marks else []
    name = _text(grid.names.texts[row], layout.room, bold)
    cells = [
        Box(_bold(number(column.texts[row]), bold), 1) if column.numeric else _text(column.texts[row], PROSE, bold)
        for column in grid.columns
    ]
    sources, height = [cell.source for cell in cells], max((cell.height for cell in cells), default=1)
    line, height = _line([*mark, name.source, *sources]), max(name.height, height)
    return Box(f"\\midrule\n{line}", height + 0.5) if row in grid.rules else Box(line, height)


def _text(text: str, width: float, bold: bool) -> Box:
    scale = BOLD if bold else 1
    if ems(text) * scale <= width:
        return Box(_bold(escape(text), bold), 1)
    width = (width - 1) / scale
    return Box(rf"\raggedright\hangindent=1em {_bold(_prose(text, width), bold)}", len(wrap(text, width, ems)))


def _line(cells: list[str]) -> str:
    line = " & ".join(cells).lstrip()
    guard = "{}" if line.startswith(("[", "*")) else ""  # or the line above would take it as an argument
    return guard + line + (r" \tabularnewline" if cells[-1].startswith(r"\raggedright") else r" \\")


def _bold(source: str, bold: bool) -> str:
    return rf"\textbf{{{source}}}" if bold and source else source


def _paragraph(text: str, size: Size) -> Box:
    source = re.sub(" {3,}", r"\\quad{}", _prose(text))
    return Box(rf"{{\{size.command}\raggedright {source}\par}}", len(wrap(text, size.width, ems)) * size.leading)


def _prose(text: str, width: float = PROSE) -> str:
    """Escaped text, in which a word wider than `width` may break."""
    return " ".join(r"\allowbreak{}".join(map(escape, pieces(word, width, ems))) for word in text.split(" "))


def _pages(boxes: list[Box], height: float) -> list[list[Box]]:
    pages: list[list[Box]] = [[]]
    for box in boxes:
        if pages[-1] and sum(other.height for other in pages[-1]) + box.height > height:
            pages.append([])
        pages[-1].append(box)
    return pages
