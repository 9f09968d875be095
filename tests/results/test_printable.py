import pickle
import re

import pytest

from modsel import ModselError, compare
from tests.results.examples import DATA, EXAMPLES, example
from tests.selection.cases import LINES

FORMATS = ["to_markdown", "to_latex", "to_html"]


def row(report, name):
    return next(line for line in repr(report).splitlines() if name in line.split()[:2])


@pytest.mark.parametrize("name", EXAMPLES)
def test_every_result_reads_cleanly_in_every_format(name):
    result = example(name)
    texts = [repr(result), result._repr_html_(), result.methods()]
    texts += [getattr(result, method)(columns=columns) for method in FORMATS for columns in (None, "all")]
    assert max(map(len, repr(result).splitlines())) <= 100
    assert not re.search(r"\b(nan|NaN|inf|None)\b|np\.", " ".join(texts))
    assert result.to_latex().isascii()


@pytest.mark.parametrize("name", EXAMPLES)
def test_every_result_pickles(name):
    result = example(name)
    copy = pickle.loads(pickle.dumps(result))
    assert repr(copy) == repr(result) and copy.methods() == result.methods()
    assert copy.table.equals(result.table) and copy.predict(DATA).equals(result.predict(DATA))


def test_the_summary_marks_the_choice_and_its_ties():
    result = example("plain")
    assert repr(result).startswith("y · gaussian · 120 rows · 3-fold CV, seed 0")
    for name in LINES:
        assert row(result, name)[0] == ("*" if name == result.best else "=" if result.table.tied[name] else " ")
    assert "nested()" in repr(result)


def test_columns_and_digits_are_the_users():
    result = example("plain")
    for name, own in result.table.iterrows():
        cells = row(result.report(columns=["bic", "k", "cv_mae"], digits=5), name).split()
        assert cells[-3:] == [f"{own.bic:.5f}", f"{own.k}", f"{own.cv_mae:.5f}"]


@pytest.mark.parametrize(
    ("name", "table", "label", "value"),
    [
        ("plain", "coefficients", "x", lambda result: result.coefficients.estimate["x"]),
        ("averaged", "importance", "z", lambda result: result.importance["z"]),
        ("nested", "folds", "1", lambda result: result.by_fold.rmse[1]),
        ("nested decided", "scores", "Brier", lambda result: result.table.raw["brier"]),
        ("final", "scores", "cost", lambda result: result.table.high["cost"]),
    ],
)
def test_other_tables_show_their_figures(name, table, label, value):
    result = example(name)
    figure = f"{value(result):.6f}"
    assert figure in row(result.report(table, digits=6), label)
    assert all(figure in getattr(result, method)(table=table, digits=6) for method in FORMATS)


@pytest.mark.parametrize("method", FORMATS)
def test_text_is_returned_and_written_with_its_caption_and_notes(method, tmp_path):
    export = getattr(example("failed"), method)
    text = export(tmp_path / "table", caption="Three lines")
    assert (tmp_path / "table").read_text(encoding="utf-8") == text
    assert "Three lines" in text and "out of room" in text and "out of room" not in export(notes=False)


def test_a_long_table_is_cut_on_screen_and_whole_on_export():
    result = compare({f"m{number}": f"y ~ I(x + {number} * z)" for number in range(45)}, DATA, cv=None)
    assert "5 more" in repr(result)
    assert len(set(re.findall(r"\bm\d+\b", result.to_markdown()))) == 45


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"table": "coefs"}, "'coefs'.*'coefficients'"),
        ({"columns": ["cv_rmes"]}, "'cv_rmes'.*'cv_rmse'"),
        ({"digits": -1}, "digits.*-1"),
        ({"digit": 2}, "'digit'.*'digits'"),
    ],
)
def test_refusals(options, message):
    with pytest.raises(ModselError, match=message):
        example("plain").to_markdown(**options)
