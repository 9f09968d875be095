"""Reports as HTML. Styles are inline and name no text colour, so that they suit any notebook and theme."""

from collections.abc import Sequence
from html import escape

from modsel.report.cells import ColumnText, Grid

RULE = "solid currentColor"


def render(title: str, grids: Sequence[Grid], notes: Sequence[str], caption: str) -> str:
    parts = [_paragraph(caption, "font-weight:bold"), _paragraph(title)]
    for grid in grids:
        parts += [_paragraph(grid.heading, "font-weight:bold;margin-top:1em"), _table(grid)]
    parts += [_paragraph(note, "font-size:90%") for note in notes]
    # The classes stop MathJax 2 and 3 from reading the dollar signs of names as mathematics.
    return "\n".join(['<div class="modsel tex2jax_ignore mathjax_ignore">', *filter(None, parts), "</div>\n"])


def _paragraph(text: str, style: str = "") -> str:
    return text and f'<p style="margin:.3em 0;white-space:pre-wrap;overflow-wrap:anywhere;{style}">{escape(text)}</p>'


def _table(grid: Grid) -> str:
    columns = grid.every_column
    header = "".join(_cell("th", column.header, column) for column in columns)
    rows = [
        _opening(grid, row) + "".join(_cell("td", column.texts[row], column) for column in columns) + "</tr>"
        for row in range(len(grid.names.texts))
    ]
    style = f"border-collapse:collapse;border-top:2px {RULE};border-bottom:2px {RULE};table-layout:auto;margin:.5em 0"
    return "\n".join(
        [
            f'<div style="overflow-x:auto"><table style="{style};font-variant-numeric:tabular-nums">',
            f'<thead><tr style="border-bottom:1px {RULE}">{header}</tr></thead>',
            "<tbody>",
            *rows,
            "</tbody></table></div>",
        ]
    )


def _opening(grid: Grid, row: int) -> str:
    styles = {"font-weight:bold": row == grid.bold, f"border-top:1px {RULE}": row in grid.rules}
    style = ";".join(name for name, applies in styles.items() if applies)
    return f'<tr style="{style}">' if style else "<tr>"


def _cell(tag: str, text: str, column: ColumnText) -> str:
    if column.numeric and tag == "td":
        text = text.replace("-", "\N{MINUS SIGN}")
    flow = "white-space:nowrap" if len(text) <= 24 else "overflow-wrap:anywhere;min-width:12em;max-width:36em"
    align = "right" if column.numeric else "left"
    return f'<{tag} style="padding:.2em .5em;vertical-align:top;text-align:{align};{flow}">{escape(text)}</{tag}>'
