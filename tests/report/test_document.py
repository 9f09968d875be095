import re
import shutil
import subprocess
from html import unescape

import numpy as np
import pytest
from markdown_it import MarkdownIt

from modsel.errors import ModselError
from modsel.report.document import Report
from modsel.report.lines import display_width
from modsel.report.table import Column, Table
from modsel.report.tex import escape, number

FORMULA = "mpg ~ horsepower + weight + displacement + C(origin) + acceleration + I(year^2)"
AWKWARD = [
    "a|b_1 & 5%",
    "007",
    "[a](b) ~x~ ^ <b> \" `c` !` '' \\",
    "*b* _c_ $x$ -- a\\|b {#} &amp;",
    "1. first",
    "- item",
    "# top",
    "> quote",
    "αβΩ é ≤ µ x̄ ά m³ CO₂ € 😀",
]


def report(names, *, scale=1.0, more=(), marked=True):
    score = scale * (4.348 + 0.287 * np.arange(len(names)))
    diff = np.where(score > score[0], score - score[0], np.nan)
    columns = [
        Column("k", range(3, 3 + len(names)), 0),
        Column("CV RMSE", score, ranks=True),
        Column("diff (SE)", diff, signed=True, errors=diff / 2, like="CV RMSE"),
        Column("MAE", 0.7 * score),
        Column("ΔAICc", 97.7 * np.arange(len(names)), 1),
        Column("ΔBIC", 85.0 * np.arange(len(names)), 1),
        Column("adj R²", np.linspace(0.7, -0.1, len(names)), 3),
        *(Column(header, score) for header in more),
    ]
    marks = ["*"] + [""] * (len(names) - 1) if marked else ()
    return Report("mpg · 10-fold CV × 10", [Table("model", names, columns, marks, 0)], names[:9])


HARD = [
    report(["line", "curve"]),
    report(AWKWARD),
    report(AWKWARD, marked=False),
    report(["[a]", "*b", "[c]"], marked=False),
    report(["mpg ~ poly(horsepower, 2)", "mpg ~ wt"]),
    report([f"{FORMULA} + x{i}" for i in range(30)]),
    report([f"m{i}" for i in range(90)]),
    report(["W" * 300, "m_" * 90], more=["a long name for a metric " * 3, "M" * 80, *"abcdefghijkl"]),
    report(["tiny", FORMULA], scale=1e-90),
    report(["huge", "huger"], scale=1e12),
    Report("t", [Table("fold", ["1"], [Column("chosen", [FORMULA * 2]), Column("note", ["no " * 40])], heading="h")]),
    Report("t", [Table("term", [], [Column("weight", [], 3)]), Table("term", [FORMULA * 3], [])]),
]


def test_text():
    assert repr(report(["line", "curve"])).splitlines() == [
        "mpg · 10-fold CV × 10",
        "",
        "  model  k  CV RMSE       diff (SE)    MAE  ΔAICc  ΔBIC  adj R²",
        "* line   3    4.348                  3.044    0.0   0.0   0.700",
        "  curve  4    4.635  +0.287 (0.143)  3.244   97.7  85.0  -0.100",
        "",
        "line",
        "curve",
    ]


@pytest.mark.parametrize("hard", [*HARD, report(["模型" * 70, "a\nb\x1b"])])
def test_text_fits_and_no_format_says_nan(hard):
    assert max(map(display_width, repr(hard).splitlines())) <= 100
    for output in repr(hard), hard.to_markdown(), hard.to_html(), hard.to_latex():
        assert not re.search(r"\bnan\b|\x1b", output)


def test_wide_characters_take_two_columns():
    assert display_width("模型x̄") == 5


def test_wrapping_loses_nothing():
    name = FORMULA * 3 + "z" * 150
    text = repr(Report("", [Table("", [name], [Column("", [1])])]))
    assert "".join(text.replace(" 1\n", "").split()) == "".join(name.split())


@pytest.mark.parametrize("output", ["markdown", "html"])
def test_users_text_stays_text(output):
    page = getattr(report([*AWKWARD, "two\nlines"], marked=False), f"to_{output}")(caption="*50%* <i>")
    if output == "markdown":
        assert sum(line.startswith("|") for line in page.splitlines()) == len(AWKWARD) + 3
        page = re.sub("</?strong>", "", MarkdownIt("js-default", {"html": True}).render(page))
    names = re.findall(r"<tr[^>]*>\s*<td[^>]*>([^<]*)</td>", page)
    assert list(map(unescape, names)) == [*AWKWARD, "two lines"]
    paragraphs = re.findall(r"<p[^>]*>([^<]*)</p>", page)
    assert list(map(unescape, paragraphs)) == ["*50%* <i>", "mpg · 10-fold CV × 10", *AWKWARD]


def test_the_chosen_row_is_bold():
    plain = report(["line", "curve"])
    assert "**line**" in plain.to_markdown() and "**curve**" not in plain.to_markdown()
    assert r"\textbf{line}" in plain.to_latex() and r"\textbf{curve}" not in plain.to_latex()
    assert re.search(r'<tr style="font-weight:bold">.*>line<', plain._repr_html_())


def test_latex_spelling():
    latex = report(AWKWARD).to_latex(caption="50% off", label="tab:my_cars")
    assert latex.replace("é", "").isascii()
    assert "\\caption{50\\% off}\n\\label{tab:my_cars}" in latex
    assert escape("a---b <|>") == r"a-{}-{}-b \textless{}\textbar{}\textgreater{}"
    assert number("-1.5e-09") == r"$-$1.5${\times}10^{-9}$"


def test_a_tall_table_continues_in_another_float():
    latex = report([f"m{i}" for i in range(90)]).to_latex(label="tab:tall")
    assert latex.count(r"\begin{table}") > 1
    assert latex.count(r"\label") == 1
    assert re.findall(r"\bm(\d+)\}? &", latex) == [str(i) for i in range(90)]


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
@pytest.mark.parametrize("points", [10, 11, 12])
def test_latex_compiles_and_fits_the_page(points, tmp_path):
    body = r"\clearpage".join(hard.to_latex(label=f"tab:a_{i}") for i, hard in enumerate(HARD))
    preamble = rf"\documentclass[{points}pt]{{article}}\usepackage{{booktabs}}"
    (tmp_path / "t.tex").write_text(rf"{preamble}\begin{{document}}{body}\end{{document}}", encoding="utf-8")
    command = ["pdflatex", "-interaction=nonstopmode", "-draftmode", "t.tex"]
    run = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, errors="replace")
    assert re.findall(r"(?m)^!.*|Overfull.*|Float too large.*", run.stdout) == []
    assert run.returncode == 0


@pytest.mark.parametrize("output", ["markdown", "html", "latex"])
def test_text_is_written_and_returned(output, tmp_path):
    write = getattr(report(AWKWARD), f"to_{output}")
    assert write(tmp_path / "t") == write() == (tmp_path / "t").read_text(encoding="utf-8")
    for path in tmp_path / "absent" / "t", tmp_path, 3:
        with pytest.raises(ModselError, match="file"):
            write(path)


@pytest.mark.parametrize("digits", [-1, 2.5, True, "3", 99])
def test_bad_digits(digits):
    with pytest.raises(ModselError, match="digits"):
        Report("", [], digits=digits)


@pytest.mark.parametrize("label", ["a}b", "50%", "é", "", 3])
def test_bad_label(label):
    with pytest.raises(ModselError, match="tab:cars"):
        report(["line"]).to_latex(label=label)


LATIN = [chr(code) for codes in (range(0xC0, 0x2B0), range(0x1E00, 0x1F00)) for code in codes]


def test_every_latin_letter_is_spelled_in_ascii():
    assert Report("", [], LATIN).to_latex().isascii()
    assert "U+" not in Report("", [], ["Łąka Þór Nguyễn Phương Hải Brașov Đorđe"]).to_latex()


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
def test_every_latin_letter_and_thousands_of_rows_compile(tmp_path):
    names = [f"a{letter}b" for letter in LATIN] * 3
    body = Report("ąÞễ", [Table("name", names, [Column("n", range(len(names)))])]).to_latex()
    (tmp_path / "t.tex").write_text(
        rf"\documentclass{{article}}\usepackage{{booktabs}}\begin{{document}}{body}\end{{document}}"
    )
    command = ["pdflatex", "-interaction=nonstopmode", "-draftmode", "t.tex"]
    run = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, errors="replace")
    assert re.findall(r"(?m)^!.*", run.stdout) == []


@pytest.mark.parametrize(("name", "escaped"), [("a:x:b", r"a\:x:b"), ("a:b", "a:b"), ("I(x--z)", r"I(x-\-z)")])
def test_markdown_makes_no_emoji_or_dashes_of_names(name, escaped):
    assert Report(name, []).to_markdown() == f"{escaped}\n"


@pytest.mark.parametrize("count", range(25, 80, 3))
def test_latex_keeps_the_notes_with_the_last_rows(count):
    table = Table("model", [f"m{number}" for number in range(count)], [Column("k", range(count))])
    last = Report("title", [table], ["a long note " * 12] * 3).to_latex().split(r"\begin{table}")[-1]
    assert f"m{count - 1} &" in last and last.count(r"\footnotesize\raggedright") == 3


def test_latex_wraps_a_long_name_in_its_own_column():
    columns = [Column(f"score {number}", [1.2345]) for number in range(6)]
    latex = Report("", [Table("model", ["a_term + " * 12 + "z"], columns)]).to_latex()
    assert r"p{\dimexpr" in latex and re.search(r"z & 1\.234", latex)
