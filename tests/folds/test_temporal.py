from collections import Counter

import numpy as np
import pandas as pd
import pytest

from modsel import CombinatorialPurged, ModselError, WalkForward, compare
from tests.selection.cases import line_predictions, pairs, rmse, simulated

DATA = simulated()


def labelled(seed):
    """Shuffled rows with shared times, gaps in time, and labels of uneven length."""
    rng = np.random.default_rng(seed)
    t = rng.integers(0, 100, 150)
    return pd.DataFrame({"t": t, "end": t + rng.integers(0, 6, 150)})


def dated(frame, zone=None):
    first = pd.Timestamp("2024-01-01", tz=zone)
    return frame.assign(**{name: first + pd.to_timedelta(frame[name], "D") for name in ("t", "end")})


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize(("gap", "window"), [(None, None), (3, None), (2, 15)])
def test_walking_forward_trains_on_just_the_finished_past(seed, gap, window):
    frame, tested = labelled(seed), []
    for train, test in WalkForward("t", 4, ends="end", gap=gap, window=window).split(frame):
        close = frame.t[test].min() - (gap or 0)
        assert set(train) == set(frame.index[(frame.end < close) & (frame.t >= close - (window or np.inf))])
        assert set(test) == set(frame.index[frame.t.between(frame.t[test].min(), frame.t[test].max())])
        tested += sorted(frame.t[test])
    assert tested == sorted(frame.t[frame.t >= tested[0]])


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("embargo", [0, 4, 0.05])
def test_no_label_or_embargo_crosses_a_combinatorial_split(seed, embargo):
    frame = labelled(seed)
    start, end = frame.to_numpy().T
    reach = embargo * np.ptp(start) if embargo < 1 else embargo
    folds = list(CombinatorialPurged("t", 6, 2, ends="end", embargo=embargo).split(frame))
    for train, test in folds:
        assert not ((end[train, None] >= start[test]) & (start[train, None] <= end[test] + reach)).any()
        far = np.abs(start[:, None] - start[test]).min(axis=1) > 5 + reach
        assert set(np.flatnonzero(far)) <= set(train)
    assert len(folds) == 15
    assert Counter(row for _, test in folds for row in test) == dict.fromkeys(range(150), 5)


@pytest.mark.parametrize("zone", [None, "Asia/Tokyo"])
@pytest.mark.parametrize(
    ("numbers", "dates"),
    [
        (WalkForward("t", ends="end", gap=2, window=20), WalkForward("t", ends="end", gap="48h", window="20D")),
        (WalkForward("t", gap=2), WalkForward("t", gap=2)),
        (CombinatorialPurged("t", embargo=3), CombinatorialPurged("t", embargo=pd.Timedelta(days=3))),
    ],
)
def test_dates_split_as_their_day_numbers_do(numbers, dates, zone):
    assert pairs(dates.split(dated(labelled(0), zone))) == pairs(numbers.split(labelled(0)))


@pytest.mark.parametrize("min_train", [50, "50D"])
def test_min_train_sets_where_testing_starts(min_train):
    train, test = next(WalkForward("t", 3, min_train=min_train).split(dated(DATA)))
    assert len(train) == DATA.t[test].min() == 50


def test_rows_that_no_fold_predicts_are_counted_and_left_out():
    result = compare("y ~ x", DATA, cv=WalkForward("t", 3, ends="end", window=25))
    y = np.concatenate([DATA.y[test] for _, test in result.folds])
    predicted = np.concatenate([line_predictions(DATA.iloc[train], DATA.iloc[test]) for train, test in result.folds])
    assert result.table.cv_rmse.item() == pytest.approx(rmse(y, predicted))
    assert len(result.predictions) == 90
    assert any("30 rows" in note for note in result.notes)


def test_paths_hold_every_prediction_once():
    result = compare("y ~ x", DATA, cv=CombinatorialPurged("t", 5, 2, ends="end"))
    expected = [[] for _ in DATA.index]
    for train, test in result.folds:
        for row, value in zip(test, line_predictions(DATA.iloc[train], DATA.iloc[test]), strict=True):
            expected[row].append(value)
    paths = result.predictions["y ~ x"].unstack("repeat")
    np.testing.assert_allclose(np.sort(paths), np.sort(expected))
    np.testing.assert_allclose(result.by_repeat["y ~ x"], [rmse(DATA.y, paths[path]) for path in range(4)])
    assert result.by_repeat.index.name == "path"


@pytest.mark.parametrize(
    ("scheme", "words"),
    [(WalkForward("t", 3, gap=2, window=37), ["gap 2", "37"]), (CombinatorialPurged("t", embargo=7), ["embargo", "7"])],
)
def test_folds_describe_the_settings_that_shape_them(scheme, words):
    folds = repr(compare("y ~ x", DATA, cv=scheme).folds)
    assert all(word in folds for word in words)


@pytest.mark.parametrize(
    ("scheme", "message"),
    [
        (lambda: WalkForward("w", 5), "5 periods.*'w' has 3"),
        (lambda: WalkForward("t", min_train=118), "5 periods.*118.*120"),
        (lambda: WalkForward("t", gap=50), "Fold 0.* 0 of 120 rows"),
        (lambda: WalkForward("t", gap=-1), "gap.*-1"),
        (lambda: WalkForward("t", gap="7D"), "7 days.*number"),
        (lambda: WalkForward("day", gap="7"), "'7'"),
        (lambda: WalkForward("day", gap=1e12), "gap"),
        (lambda: WalkForward("day", ends="end"), "'day'.*'end'"),
        (lambda: WalkForward("t", ends="early"), "'early' is before 't' in 1 row.*position 5"),
        (lambda: WalkForward("level"), "'level'.*text"),
        (lambda: WalkForward(None), "time"),
        (lambda: CombinatorialPurged("w"), "6 blocks.*3 periods"),
        (lambda: CombinatorialPurged("t", 3, 3), "at least 4, not 3"),
        (lambda: CombinatorialPurged("t", 20, 10), "184,756 folds"),
        (lambda: CombinatorialPurged("t", embargo=0.9), "Fold 0.* 0 of 120 rows"),
    ],
)
def test_refusals(scheme, message):
    frame = DATA.assign(day=dated(DATA).t, early=DATA.t - (DATA.id == 5))
    with pytest.raises(ModselError, match=message):
        compare("y ~ x", frame, cv=scheme())


MONTHS = pd.period_range("2015-01", periods=72, freq="M")
CALENDARS = {
    "starts": MONTHS.to_timestamp(),
    "ends": MONTHS.to_timestamp(how="end").normalize(),
    "working days": pd.date_range("2015-01-01", periods=72, freq=pd.offsets.BMonthEnd()),
    "in UTC": MONTHS.to_timestamp().tz_localize("Europe/London").tz_convert("UTC"),
    "middles": MONTHS.to_timestamp() + pd.Timedelta(days=14),
    "east": MONTHS.to_timestamp().tz_localize("Asia/Tokyo"),
    "summer time": MONTHS.to_timestamp().tz_localize("America/New_York"),
    "periods": MONTHS,
}
NUMBERED = pd.DataFrame({"t": range(72)})


@pytest.mark.parametrize("calendar", CALENDARS)
@pytest.mark.parametrize("months", [1, 2, 3, 13])
def test_calendar_months_split_as_their_numbers_do(calendar, months):
    def schemes(unit):
        return [
            WalkForward(
                "t", 24, gap=unit(months), window=unit(months + 2), min_train=unit(20) if unit is not int else 20
            ),
            CombinatorialPurged("t", 12, 1, embargo=unit(months)),
        ]

    for dated_scheme, numbered in zip(schemes("{} months".format), schemes(int), strict=True):
        assert pairs(dated_scheme.split({"t": CALENDARS[calendar]})) == pairs(numbered.split(NUMBERED))


@pytest.mark.parametrize(
    ("gap", "months"),
    [
        *((gap, 3) for gap in ("3M", "3MS", "3ME", "P3M", "3 Months", "1Q", "1 quarter", np.timedelta64(3, "M"))),
        *((gap, 3) for gap in (pd.DateOffset(months=3), pd.offsets.MonthEnd(3), pd.offsets.QuarterBegin(), 3)),
        *((gap, 12) for gap in ("1Y", "1YS", "1 year", "P1Y", pd.DateOffset(years=1))),
        *((gap, 14) for gap in ("P1Y2M", "1 year 2 months")),
    ],
    ids=str,
)
def test_every_spelling_of_months(gap, months):
    scheme = WalkForward("t", 3, gap=gap)
    assert pairs(scheme.split({"t": MONTHS})) == pairs(WalkForward("t", 3, gap=months).split(NUMBERED))


@pytest.mark.parametrize(
    ("gap", "words"),
    [
        ("PT3M", "3 minutes"),
        ("3min", "3 minutes"),
        ("3ms", "3 milliseconds"),
        ("1h30m", "1 hour 30 minutes"),
        ("2 weeks", "14 days"),
        ("5B", "5 business days"),
        ("P1M2D", "1 month 2 days"),
        (2, "2 days"),
    ],
)
def test_the_unit_is_printed(gap, words):
    frame = DATA.assign(t=pd.date_range("2024-01-01", periods=len(DATA)))
    assert compare("y ~ x", frame, cv=WalkForward("t", 1, gap=gap)).folds.description.endswith(f"gap {words}")


def test_a_day_is_a_day_across_a_change_of_clocks():
    days = pd.date_range("2024-02-20", periods=300, tz="Europe/London")
    in_days, numbered = (
        WalkForward("t", 280, gap=gap, window=window, min_train=10) for gap, window in (("3D", "5D"), (3, 5))
    )
    assert pairs(in_days.split({"t": days})) == pairs(numbered.split({"t": range(300)}))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"gap": "3m"}, "minutes or months"),
        ({"gap": 3}, "no unit.*31 days apart.*'3 months'"),
        ({"window": 120}, "window=120 has no unit"),
        ({"gap": "1.5M"}, "'3 months'"),
        ({"gap": "-3M"}, "not negative"),
        ({"gap": pd.DateOffset(month=3)}, "its unit"),
    ],
    ids=str,
)
def test_an_unclear_duration_is_refused(options, message):
    with pytest.raises(ModselError, match=message):
        WalkForward("t", 3, **options).split({"t": CALENDARS["starts"]})


@pytest.mark.parametrize("times", [2000 + np.arange(72) / 12, np.round(2000 + np.arange(72) / 12, 4)])
def test_fractional_years_split_as_their_months_do(times):
    in_years, numbered = WalkForward("t", 30, gap=1 / 12, window=5 / 12), WalkForward("t", 30, gap=1, window=5)
    assert pairs(in_years.split({"t": times})) == pairs(numbered.split(NUMBERED))


def test_ordered_categories_split_as_their_positions_do():
    frame, scheme = labelled(0), WalkForward("t", ends="end", gap=2)
    ordered = frame.apply(lambda column: pd.Categorical(column, range(200), ordered=True))
    assert pairs(scheme.split(ordered)) == pairs(scheme.split(frame))
    with pytest.raises(ModselError, match="different categories"):
        scheme.split(frame.apply(lambda column: pd.Categorical(column, ordered=True)))


def test_hours_are_hours_across_a_change_of_clocks():
    hours = pd.date_range("2024-03-27", periods=200, freq="h", tz="Europe/London")
    in_hours, numbered = (WalkForward("t", 100, gap=gap, min_train=10) for gap in ("48h", 48))
    assert pairs(in_hours.split({"t": hours})) == pairs(numbered.split({"t": range(200)}))


def test_a_window_longer_than_any_data_takes_all_the_past():
    assert pairs(WalkForward("t", window=10**30).split(NUMBERED)) == pairs(WalkForward("t").split(NUMBERED))
