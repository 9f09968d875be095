"""Every dtype gives the plain column's result."""

from decimal import Decimal

import numpy as np
import pandas as pd
import pytest

from modsel import ModselError
from tests.formula.fitting import assert_close, columns, fit, names
from tests.sample.same import assert_same_result


def converted(column, dtype):
    if "pyarrow" in dtype:
        pytest.importorskip("pyarrow")
    return column.astype(dtype)


@pytest.mark.parametrize("dtype", ["int8", "uint8", "uint64", "float32", "object", "Sparse[int]"])
def test_narrow_numbers_do_not_overflow(dtype, data):
    assert_same_result("y ~ I(i^4) + I(i - 3)", data.assign(i=data.i.astype(dtype)), data)


@pytest.mark.parametrize(
    ("name", "term", "dtype"),
    [
        *[("i", "I(i^2)", dtype) for dtype in ("Int64", "UInt8", "Float32", "int64[pyarrow]", "double[pyarrow]")],
        ("i", "C(i)", "Int64"),
        *[("g", "g", dtype) for dtype in ("object", "string", "string[pyarrow]", "category")],
        *[("b", "b + I(x * (!b))", dtype) for dtype in ("boolean", "bool[pyarrow]", "object")],
    ],
)
def test_nullable_columns(name, term, dtype, data):
    gaps = data.index % 10 == 0
    odd = data.assign(**{name: converted(data[name], dtype).mask(gaps)})
    result, plain = fit(f"y ~ {term}", odd, cv=3), fit(f"y ~ {term}", data[~gaps], cv=3)
    pd.testing.assert_frame_equal(result.table, plain.table)
    assert_close(result.predict(odd), plain.predict(data).mask(gaps))


@pytest.mark.parametrize(
    "box",
    [float, Decimal, lambda value: Decimal(value) if value > 2 else float(value)],
    ids=["float", "decimal", "mix"],
)
def test_numbers_held_as_objects(box, data):
    boxed = pd.Series([pd.NA, None, *map(box, data.i[2:])], dtype=object)
    assert_same_result("y ~ i", data.assign(i=boxed), data.assign(i=data.i.mask(data.index < 2)))


def test_large_identifiers_stay_distinct_as_levels(data):
    assert fit("y ~ C(i)", data.assign(i=data.i + 2**60)).table.k.item() == 6


def test_unused_categories_are_ignored_and_the_order_is_kept(data):
    data["g"] = pd.Categorical(data.g, ["none", "c", "a", "also none", "b"])
    result = fit("y ~ g", data)
    assert names(result) == ["Intercept", "g[T.a]", "g[T.b]"]
    assert result.table.note.item() == ""


@pytest.mark.parametrize(
    "form",
    [
        lambda t: t,
        lambda t: t.astype("datetime64[s]"),
        lambda t: t.dt.tz_localize("UTC").dt.tz_convert("Asia/Tokyo"),
        lambda t: t.dt.date,
        lambda t: t.dt.to_period("D"),
        lambda t: t - pd.Timestamp(0),
    ],
    ids=["plain", "seconds", "zoned", "date", "period", "duration"],
)
def test_times_are_days(form, data):
    days = 18_000 + (data.x * 50).round()
    times = form(pd.to_datetime(days.mask(data.index == 0), unit="D"))
    assert_close(columns(fit("y ~ t", data.assign(t=times))), days[1:])


def test_dates_keep_their_methods_and_arithmetic(data):
    data["t"] = pd.Timestamp("2020-12-28") + pd.to_timedelta(data.i, "D")
    assert_close(columns(fit("y ~ I(t - min(t)) + C(t.dt.year)", data)), np.c_[data.i - 1, data.i > 3])


@pytest.mark.parametrize(("cell", "message"), [([1], "lists"), (1j, "complex"), (b"a", "bytes"), (np.inf, "infinite")])
def test_a_column_that_cannot_be_read_matters_only_if_used(cell, message, data):
    data["odd"] = [cell] * len(data)
    assert fit("y ~ x", data).n == len(data)
    with pytest.raises(ModselError, match=f"'odd'.*{message}"):
        fit("y ~ odd", data)


@pytest.mark.parametrize(
    ("term", "change"),
    [
        ("g", lambda d: d.assign(g=" " + d.g)),
        ("g", lambda d: d.assign(g=pd.Categorical(d.g, ["c", "q", "b", "a"]))),
        ("C(i)", lambda d: d.assign(i=d.i * 1.0)),
        ("i", lambda d: d.assign(i=d.i.astype("category"))),
        ("b", lambda d: d.assign(b=d.b * 1)),
        ("relevel(g, 'b') + x", lambda d: d[d.g == "c"]),
        ("x + g", lambda d: d[["g", "x"]].head(1)),
        ("x + g", lambda d: d.head(0)),
    ],
    ids=["padded", "reordered", "floats", "category", "0 and 1", "one level", "one row", "no rows"],
)
def test_new_rows_may_come_in_another_form(term, change, data):
    result, new = fit(f"y ~ {term}", data), change(data)
    pd.testing.assert_series_equal(result.predict(new), result.predict(data)[new.index])


@pytest.mark.parametrize("method", ["predict", "evaluate"])
@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"x": "?"}, r"'x'.*'\?'"),
        ({"x": np.inf}, "'x' is infinite"),
        ({"x": -1}, r"log\(x\)"),
        ({"x": pd.Timestamp("2020")}, "'x' held numbers"),
        ({"g": 1}, "'g' held levels"),
        ({"g": "A"}, "case"),
    ],
)
def test_new_rows_are_checked_as_the_first_were(method, change, message, data):
    with pytest.raises(ModselError, match=message):
        getattr(fit("y ~ log(x) + g", data), method)(data.assign(**change))
