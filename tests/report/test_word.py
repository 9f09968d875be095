import sys

import pytest

from modsel import ModselError, Report
from modsel.report.table import Column, Table

docx = pytest.importorskip("docx")

NAMES = ["<w:p> & co", "tab\tand\x00null\uffff", "日本語"]


def report(columns=1):
    cells = [Column(f"heading{number}", [1.5, -2.25, float("nan")], 2) for number in range(columns)]
    return Report("a · b", [Table("model", NAMES, cells, ["*", "", ""], 0)], ["A note."])


def test_it_is_a_real_table_in_which_text_stays_text(tmp_path):
    report().to_docx(tmp_path / "t.docx", caption="Risk & <reward>")
    document = docx.Document(tmp_path / "t.docx")
    (table,) = document.tables
    assert [[cell.text for cell in row.cells] for row in table.rows] == [
        ["", "model", "heading0"],
        ["*", "<w:p> & co", "1.50"],
        ["", "tab and null", "−2.25"],
        ["", "日本語", ""],
    ]
    assert [row.cells[1].paragraphs[0].runs[0].bold for row in table.rows] == [None, True, None, None]
    assert [one.text for one in document.paragraphs if one.text] == ["Risk & <reward>", "a · b", "A note."]


def test_a_wide_table_turns_the_page_and_then_splits(tmp_path):
    report(30).to_docx(tmp_path / "t.docx")
    document = docx.Document(tmp_path / "t.docx")
    page = document.sections[0]
    assert page.page_width > page.page_height and sum(len(table.columns) - 2 for table in document.tables) == 30
    room = page.page_width - page.left_margin - page.right_margin
    assert all(sum(column.width for column in table.columns) <= 1.001 * room for table in document.tables)


def test_refusals(tmp_path, monkeypatch):
    for path in None, tmp_path / "absent" / "t.docx":
        with pytest.raises(ModselError, match="file"):
            report().to_docx(path)
    monkeypatch.setitem(sys.modules, "docx", None)
    with pytest.raises(ModselError, match=r"\.\[docx\]"):
        report().to_docx(tmp_path / "t.docx")
