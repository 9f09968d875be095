"""Every dtype gives the plain column's result."""

import io
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest

import modsel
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


LONG = [10**17 + number // 2 for number in range(60)]


@pytest.mark.parametrize(
    "identifiers",
    [
        pd.array([None, *LONG[1:]], "Int64"),
        pd.array([None, *LONG[1:]], "int64[pyarrow]"),
        np.array([None, *LONG[1:]], object),
        np.array([None, *map(Decimal, LONG[1:])], object),
        pd.array([None, *(2**63 + number for number in LONG[1:])], "UInt64"),
        np.array([2**63 + number for number in LONG], np.uint64),
        np.array([None, *(10**25 + number for number in LONG[1:])], object),
    ],
    ids=lambda values: str(values.dtype),
)
def test_long_identifiers_stay_apart(data, identifiers):
    frame = data.assign(id=identifiers)
    assert len(fit("y ~ x", frame, cv=modsel.LeaveOneOut(groups="id")).folds) == 30
    result = fit("y ~ C(id)", frame)
    assert len(result.coefficients) == 30
    assert_close(result.predict(frame)[2:], frame["y"].groupby(np.arange(60) // 2).transform("mean")[2:])


def test_so_do_those_of_polars(data):
    polars = pytest.importorskip("polars")
    frame = polars.DataFrame({"y": data["y"].tolist(), "x": data["x"].tolist(), "id": [None, *LONG[1:]]})
    assert len(fit("y ~ x", frame, cv=modsel.LeaveOneOut(groups="id")).folds) == 30


def test_identifiers_that_floats_have_merged_are_refused(data):
    with pytest.raises(ModselError, match="lost their last digits.*Int64"):
        fit("y ~ x", data.assign(id=np.array(LONG, float)), cv=modsel.KFold(2, groups="id"))


def through_stata(frame, labels=None, **options):
    file = io.BytesIO()
    frame.to_stata(file, write_index=False, value_labels=labels)
    return pd.read_stata(io.BytesIO(file.getvalue()), **options)


def test_a_number_with_a_value_label_is_not_taken_for_levels(data):
    frame = through_stata(data[["y", "i"]], {"i": {7: "7 or more"}})
    with pytest.raises(ModselError, match="'i'.*'7 or more'.*convert_categoricals=False"):
        fit("y ~ i", frame)
    assert fit("y ~ C(i)", frame).table["k"].item() == 6
    labelled = through_stata(data[["y", "i"]], {"i": {number: f"level {number}" for number in (1, 2, 3, 4)}})
    assert fit("y ~ i", labelled).table["k"].item() == 6


def test_statas_missing_codes_are_missing(data):
    frame = data[["y", "x"]].assign(x=data["x"].mask(data.index < 4))
    assert_same_result("y ~ x", through_stata(frame, convert_missing=True), frame)


def test_arrow_periods_are_periods(data):
    frame, file = data.assign(month=pd.period_range("2020-01", periods=60, freq="M")), io.BytesIO()
    frame.loc[3, "month"] = pd.NaT
    frame.to_parquet(file)
    arrow = pd.read_parquet(file, dtype_backend="pyarrow")
    assert_same_result("y ~ month", arrow, frame)
    assert fit("y ~ x", arrow, cv=modsel.WalkForward("month", gap=2)).folds.description.endswith("gap 2 periods")


@pytest.mark.parametrize(("fitted", "given"), [("Asia/Tokyo", None), (None, "Asia/Tokyo")])
def test_a_time_zone_is_never_guessed(data, fitted, given):
    times = pd.date_range("2024-01-01", periods=60, freq="h")
    result = fit("y ~ t", data.assign(t=times.tz_localize(fitted)))
    for use in (result.predict, result.evaluate):
        with pytest.raises(ModselError, match="'t'.*zone.*tz_localize"):
            use(data.assign(t=times.tz_localize(given)))


def test_times_with_and_without_a_zone_are_not_mixed(data):
    times = [pd.Timestamp("2024-01-01", tz="Asia/Tokyo" if row else None) for row in range(60)]
    with pytest.raises(ModselError, match="Only some.*zone"):
        fit("y ~ t", data.assign(t=np.array(times, object)))


def test_editing_the_array_behind_a_frame_changes_no_result(data):
    values = np.asfortranarray(data[["y", "x", "w"]].to_numpy())
    result = fit("y ~ x", pd.DataFrame(values, columns=["y", "x", "w"], copy=False), weights="w")
    values[:] = values[::-1] ** 2
    assert_close(result.coefficients, fit("y ~ x", data, weights="w").coefficients)


def test_arrow_categories_keep_their_order(data):
    pyarrow = pytest.importorskip("pyarrow")
    frame = data[["x"]].assign(h=pd.Categorical(data["h"], ["v", "u"]), g=pd.Categorical(data["g"], list("cab"), True))
    arrow = pyarrow.Table.from_pandas(frame).to_pandas(types_mapper=pd.ArrowDtype)
    pd.testing.assert_frame_equal(*(fit("h ~ x + ordered(g)", one).coefficients for one in (arrow, frame)))


@pytest.mark.parametrize("dtype", ["float32", "Float32", "float[pyarrow]"])
@pytest.mark.parametrize("term", ["I(dose > 0.2)", "I(dose == 0.2)", "I(dose %in% c(0.1, 0.2))", "C(dose)"])
def test_single_precision_decimals_are_the_decimals_typed(data, term, dtype):
    plain = data.assign(dose=np.resize([0.1, 0.2, 0.3, 0, np.nan], 60))
    assert_same_result(f"y ~ {term}", plain.astype({"dose": dtype}), plain)


@pytest.mark.parametrize("dtype", ["period[Q-MAR]", object])
@pytest.mark.parametrize(
    ("term", "expected"),
    [
        ("I(q >= '2010Q1')", lambda q: q >= "2010Q1"),
        ("I(q == pd.Period('2003Q2', 'Q-MAR'))", lambda q: q == "2003Q2"),
        ("I(q %in% c('2003Q2', '2004Q1'))", lambda q: (q == "2003Q2") | (q == "2004Q1")),
        ("I(q > '2005-02-01')", lambda q: q.start_time > "2005-02-01"),
        ("q.dt.quarter", lambda q: q.quarter),
    ],
)
def test_fiscal_periods_keep_their_calendar_in_a_formula(data, term, expected, dtype):
    quarters = pd.period_range("2000Q1", periods=60, freq="Q-MAR")
    assert_close(columns(fit(f"y ~ {term}", data.assign(q=pd.Series(quarters).astype(dtype)))), expected(quarters))


@pytest.mark.parametrize("term", [f"I(id == {LONG[2]})", f"I(id %in% c({LONG[2]}))"])
def test_a_long_identifier_is_matched_exactly(data, term):
    assert_close(columns(fit(f"y ~ {term}", data.assign(id=LONG))), np.arange(60) // 2 == 1)
