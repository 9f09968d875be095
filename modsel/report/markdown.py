"""Reports as Markdown, with pipe tables."""

import re
from collections.abc import Sequence

lazy from tabulate import tabulate

from modsel.report.cells import Grid


def render(title: str, grids: Sequence[Grid], notes: Sequence[str], caption: str) -> str:
    parts = [_bold(escape(caption)), _paragraph(title)]
    for grid in grids:
        parts += [_bold(escape(grid.heading)), _table(grid)]
    return "\n\n".join(filter(None, [*parts, *map(_paragraph, notes)])) + "\n"


def escape(text: str) -> str:
    """Beyond CommonMark's marks, this covers what GitHub and pandoc add: mathematics, citations, :emoji: and --."""
    return re.sub(r"[\\`*_\[\]<>|~^$&@]|:(?=[\w+-]+:)|(?<=-)-|(?<=\.\.)\.", r"\\\g<0>", text)


def _paragraph(text: str) -> str:
    # At the start of a line these would open a list, a heading or a definition.
    return re.sub(r"^(\d+(?=[.)](?: |$))|(?=[-+#:]))", r"\1\\", escape(text))


def _bold(text: str) -> str:
    return text and f"**{text}**"


def _table(grid: Grid) -> str:
    columns = grid.every_column
    rows = [[escape(" ".join(text.split())) for text in row] for row in zip(*(c.texts for c in columns), strict=True)]
    if grid.bold is not None:
        start = 1 if grid.marks else 0
        rows[grid.bold][start:] = map(_bold, rows[grid.bold][start:])
    table = tabulate(
        rows or [[""] * len(columns)],  # tabulate cannot align a table without rows
        [escape(column.header) for column in columns],
        tablefmt="pipe",
        colalign=["right" if column.numeric else "left" for column in columns],
        disable_numparse=True,
    )
    return "\n".join(table.split("\n")[: 2 + len(rows)])
