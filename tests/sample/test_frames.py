"""Kinds of table, indexes, and files as plain pd.read_csv reads them."""

from io import StringIO

import numpy as np
import pandas as pd
import pytest

from modsel import ModselError
from tests.formula.fitting import assert_close, fit, names
from tests.sample.same import assert_same_result

FORMULA = "y ~ x + g + b + i"


@pytest.mark.parametrize(
    "index",
    [
        [0, 1] * 30,
        range(60, 0, -1),
        [f"row {number}" for number in range(60)],
        pd.date_range("2020", periods=60),
        pd.MultiIndex.from_product([range(30), ["a", "b"]]),
    ],
    ids=["repeated", "reversed", "text", "dates", "two levels"],
)
def test_rows_are_positions_whatever_the_index(index, data):
    data.loc[3, "x"] = np.nan
    odd = data.set_axis(index)
    assert_same_result("y ~ x.clip(2, 8) + g", odd, data)
    assert fit(FORMULA, odd).predict(odd).index.equals(odd.index)


def test_stacked_frames_with_a_blank_response_can_be_predicted(data):
    result, new = fit(FORMULA, data), pd.concat([data, data]).assign(y=np.nan)
    assert_close(result.predict(new), np.tile(result.predict(data), 2))


def test_a_dict_of_columns_is_not_realigned(data):
    given = {"y": data.y, "x": data.x.set_axis(data.index[::-1]), "g": list(data.g), "b": data.b.values, "i": data.i}
    assert_same_result(FORMULA, given, data)


def test_polars(data):
    pl = pytest.importorskip("polars")
    frame = pl.DataFrame(data.to_dict("list")).with_columns(
        pl.col("g").cast(pl.Enum(["a", "b", "c", "unused"])),
        pl.col("h").cast(pl.Categorical),
        pl.col("i").replace(7, None),
        day=pl.col("i").cast(pl.Date),
        listed=pl.concat_list("x", "z"),
        wide=pl.col("i").cast(pl.Int128),
    )
    plain = data.assign(i=data.i.mask(data.i == 7), day=pd.to_datetime(data.i, unit="D"))
    assert_same_result(f"{FORMULA} + h + day:z", frame, plain)


def test_names_need_not_be_text(data):
    assert names(fit("y ~ `2020`", data.rename(columns={"x": 2020}))) == ["Intercept", "`2020`"]


def test_the_callers_frame_is_neither_altered_nor_kept(data):
    data["g"] = data.g + " "
    before = data.copy()
    result = fit(FORMULA, data, cv=3)
    pd.testing.assert_frame_equal(data, before)
    data.loc[:, "y"] = 0.0
    assert_close(result.model().fittedvalues, fit(FORMULA, before).predict(before))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda d: "data.csv", "read_csv"),
        (lambda d: d.to_numpy(), "ndarray"),
        (lambda d: {"y": [1, 2], "x": [1]}, "one length"),
        (lambda d: d.head(0), "no rows"),
        (lambda d: pd.concat([d, d.x], axis=1), "2 columns named 'x'"),
        (lambda d: pd.concat({"top": d}, axis=1), "Flatten"),
        (lambda d: d.set_index("x"), "reset_index"),
    ],
    ids=["path", "array", "ragged", "empty", "twin columns", "two headers", "in the index"],
)
def test_an_unusable_table_is_refused(change, message, data):
    with pytest.raises(ModselError, match=message):
        fit("y ~ x", change(data))


def saved(data, **options):
    return data.to_csv(**{"index": False, "lineterminator": "\n", **options})


@pytest.mark.parametrize(
    "save",
    [
        lambda d: "\N{ZERO WIDTH NO-BREAK SPACE}" + saved(d, lineterminator="\r\n"),
        lambda d: saved(d, index=True, quoting=1),
        lambda d: saved(d) + ",,,,,,,\n" * 3,
        lambda d: saved(d).replace("\n", ",,\n"),
        lambda d: saved(d).replace("True", "TRUE").replace("False", "FALSE"),
        lambda d: saved(d.head(0)) + saved(d, header=False).replace(",", ", "),
    ],
    ids=["windows", "row names", "empty rows", "empty columns", "R's booleans", "padded cells"],
)
def test_a_harmless_csv_gives_the_clean_result(save, data):
    result = fit(FORMULA, pd.read_csv(StringIO(save(data))), cv=3)
    pd.testing.assert_frame_equal(result.table, fit(FORMULA, data, cv=3).table)


@pytest.mark.parametrize(
    ("save", "message"),
    [
        (lambda d: saved(d, sep=";"), "sep=';'"),
        (lambda d: saved(d, sep=";", decimal=","), "sep=';'.*decimal"),
        (lambda d: saved(d, sep="\t"), "tabs"),
        (lambda d: saved(d, decimal=","), "decimal"),
        (lambda d: "Survey,,,,,,,\n" + saved(d), "title row"),
        (lambda d: "Survey\n" + saved(d), "title row"),
        (lambda d: saved(d).replace(",", ", "), "spaces"),
        (lambda d: saved(d[["y", "x"]], header=False), "lack a header"),
        (lambda d: saved(d) + saved(d), "header seems to be repeated"),
        (lambda d: saved(d.head(0)) + saved(d, header=False).replace("\n", ",\n"), "index_col=False"),
        (lambda d: saved(d.assign(x=d.x.mask(d.i == 7)), na_rep="?"), "na_values"),
        (lambda d: saved(d.assign(x=d.x.mask(d.i == 7)), na_rep="."), "na_values"),
        (lambda d: saved(d, index=True), "row names"),
    ],
)
def test_a_misread_csv_is_refused_with_the_likely_cause(save, message, data):
    with pytest.raises(ModselError, match=message):
        fit("y ~ x + .", pd.read_csv(StringIO(save(data))))


@pytest.mark.parametrize("first", [range(1, 61), [f"row {number}" for number in range(60)]], ids=["ids", "names"])
def test_columns_shifted_by_trailing_commas_never_pass_in_silence(first, data):
    data.insert(0, "id", first)
    shifted = pd.read_csv(StringIO(saved(data.head(0)) + saved(data, header=False).replace("\n", ",\n")))
    try:
        said = " ".join(fit("x ~ z", shifted).notes)
    except ModselError as error:
        said = str(error)
    assert "index_col=False" in said
