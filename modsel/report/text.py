"""Reports as plain text, for a terminal."""

from collections.abc import Sequence
from itertools import zip_longest

from modsel.report.cells import PAD, ColumnText, Grid
from modsel.report.lines import display_width, wrap

WIDTH = 100
NAMES = 28  # long names keep at least this width: further columns move to a block below
PROSE = 36  # a column of text wraps here
HEADER = 22  # and a header here, unless its cells are wider
GAP = "  "


def render(title: str, grids: Sequence[Grid], notes: Sequence[str]) -> str:
    sections = [wrap(title, WIDTH, indent=GAP)] if title else []
    for grid in grids:
        sections += _blocks(grid)
    sections.append([line for note in notes for line in wrap(note, WIDTH, indent=GAP)])
    return "\n\n".join("\n".join(lines) for lines in sections if lines)


def _blocks(grid: Grid) -> list[list[str]]:
    longest = max(map(display_width, [grid.names.header, *grid.names.texts]))

    def room(columns: list[ColumnText]) -> int:
        return WIDTH - (2 if grid.marks else 0) - sum(len(GAP) + _width(column) for column in columns)

    blocks = grid.blocks(lambda columns: room(columns) >= min(longest, NAMES))
    return [_lines(block, min(longest, room(block.columns))) for block in blocks]


def _width(column: ColumnText) -> int:
    cells = max(map(display_width, column.texts), default=0)
    return max(cells if column.numeric else min(cells, PROSE), min(display_width(column.header), HEADER))


def _lines(grid: Grid, names_width: int) -> list[str]:
    columns = [grid.names, *grid.columns]
    widths = [names_width, *map(_width, grid.columns)]
    rows = zip(*([column.header, *column.texts] for column in columns), strict=True)
    lines = wrap(grid.heading, WIDTH) if grid.heading else []
    for number, (mark, row) in enumerate(zip_longest(["", *grid.marks], rows, fillvalue=""), -1):
        if number in grid.rules:
            lines.append("")
        cells = [_cell(*cell) for cell in zip(row, widths, columns, strict=True)]
        for depth, parts in enumerate(zip_longest(*cells, fillvalue="")):
            margin = f"{'' if depth else mark:2}" if grid.marks else ""
            line = GAP.join(part or " " * width for part, width in zip(parts, widths, strict=True))
            lines.append((margin + line).replace(PAD, " ").rstrip())
    return lines


def _cell(text: str, width: int, column: ColumnText) -> list[str]:
    lines = [text] if display_width(text) <= width else wrap(text, width, indent="" if column.numeric else GAP)
    spaces = [" " * (width - display_width(line)) for line in lines]
    return [space + line if column.numeric else line + space for line, space in zip(lines, spaces, strict=True)]
