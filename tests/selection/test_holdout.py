import pickle

import numpy as np
import pandas as pd
import pytest

from modsel import HoldoutSpentError, ModselError, WalkForward, compare, holdout, nested
from tests.selection.cases import COSTS, LINES, LOGITS, line_predictions, rmse, simulated

DATA = simulated()


def zones(frame, **options):
    split = holdout(frame, **options)
    return split.train, split.validation, frame.loc[compare("y ~ x", split, cv=None).final_test().predictions.index]


@pytest.mark.parametrize("options", [{}, {"strata": "b"}, {"groups": "g"}, {"time": "t"}], ids=str)
@pytest.mark.parametrize("size", [0.2, 24])
def test_zones_share_out_the_rows(size, options):
    parts = zones(DATA, test=size, validation=size, **options)
    assert [len(part) for part in parts] == [72, 24, 24]
    pd.testing.assert_frame_equal(pd.concat(parts).sort_index(), DATA)


@pytest.mark.parametrize("seed", range(5))
def test_no_group_or_label_crosses_a_zone(seed):
    frame = simulated(seed=seed)
    frame = frame.assign(g=frame.g**2 // 9, t=frame.t // 2, end=frame.end // 2 + 1)
    grouped = zones(frame, validation=0.2, groups="g", strata="b", seed=seed)
    assert sum(part.g.nunique() for part in grouped) == frame.g.nunique()
    train, validation, test = zones(frame, validation=0.2, time="t", ends="end")
    assert set(train.id) == set(frame.id[frame.end < validation.t.min()])
    assert set(validation.id) == set(frame.id[(frame.t >= validation.t.min()) & (frame.end < test.t.min())])
    assert set(test.id) == set(frame.id[frame.t >= test.t.min()])


@pytest.mark.parametrize("seed", range(5))
def test_a_rare_stratum_reaches_every_zone(seed):
    parts = zones(DATA.assign(rare=DATA.id < 10), validation=0.2, strata="rare", seed=seed)
    assert [part.rare.sum() for part in parts] == [6, 2, 2]


def test_the_seed_decides_a_random_split():
    assert holdout(DATA, seed=1).train.equals(holdout(DATA, seed=1).train)
    assert not holdout(DATA, seed=1).train.equals(holdout(DATA, seed=2).train)


def test_late_rows_with_open_labels_stay_out_of_training():
    split = holdout(DATA.assign(end=DATA.end.where(DATA.t < 115)), time="t", ends="end")
    assert split.train.t.max() < 100


def test_a_ready_test_frame_is_copied_and_purges_the_labels_that_reach_it():
    early, late = DATA[DATA.t < 90], DATA[DATA.t >= 90].copy()
    split = holdout(early, test=late, time="t", ends="end")
    expected = rmse(late.y, line_predictions(early[early.end < 90], late))
    late["y"] = 0.0
    assert split.validation.empty
    assert compare("y ~ x", split, cv=2).final_test().scores["rmse"] == pytest.approx(expected)


def test_the_final_test_refits_the_choice_on_training_and_validation_rows():
    split = holdout(DATA, validation=0.2)
    result = compare({"flat": "y ~ 1", "line": "y ~ x"}, split, cv=3)
    before, final = result.predict(DATA), result.final_test()
    known, test = pd.concat([split.train, split.validation]), DATA.loc[final.predictions.index]
    assert final.scores["rmse"] == pytest.approx(rmse(test.y, line_predictions(known, test)))
    np.testing.assert_allclose(final.predict(DATA), line_predictions(known, DATA))
    assert result.predict(DATA).equals(before)


def test_the_final_test_freezes_the_calibration_and_threshold():
    result = compare(LOGITS, holdout(DATA, validation=0.2), cv=3, calibrate="platt", costs=COSTS)
    final = result.final_test()

    def curve(model):
        raw, calibrated = model.predict(DATA, calibrated=False), model.predict(DATA)
        return np.polyfit(np.log(raw / (1 - raw)), np.log(calibrated / (1 - calibrated)), 1)

    assert final.threshold == result.threshold
    assert not np.allclose(final.predict(DATA), result.predict(DATA))
    np.testing.assert_allclose(curve(final), curve(result))


def test_the_seal_belongs_to_the_split():
    split = holdout(DATA)
    first, second = compare(LINES, split, cv=3), nested(LINES, split, outer=2, cv=2)
    assert split.result is None and "sealed" in repr(split)
    answer = first.final_test()
    for result in (first, second, compare("y ~ z", split, cv=None), pickle.loads(pickle.dumps(first))):
        with pytest.raises(HoldoutSpentError, match="split.result"):
            result.final_test()
    assert split.result is answer and "spent" in repr(split)


def test_a_call_that_fails_does_not_spend_the_test_rows():
    split = holdout(DATA[:80], test=DATA[80:].drop(columns="z"))
    with pytest.raises(ModselError, match="'z'"):
        compare("y ~ z", split, cv=None).final_test()
    assert compare("y ~ x", split, cv=None).final_test().n == 40


def test_nothing_else_opens_the_test_rows():
    split = holdout(DATA)
    frames = {
        name for name in dir(split) if not name.startswith("_") and isinstance(getattr(split, name), pd.DataFrame)
    }
    assert frames == {"train", "validation"}
    result = compare(LINES, split, cv=3)
    for method in (result.predict, result.evaluate):
        with pytest.raises(ModselError, match="final_test"):
            method(split)
    with pytest.raises(ModselError, match="holdout"):
        compare(LINES, DATA, cv=3).final_test()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"test": 0}, "0%"),
        ({"test": 1.5}, "test.*1.5"),
        ({"test": None}, r"\btest\b"),
        ({"test": 0.6, "validation": 0.5}, "50% and 60%"),
        ({"time": "t", "groups": "g"}, "time.*groups"),
        ({"ends": "end"}, "time="),
        ({"strata": "levle"}, "'levle'.*'level'"),
        ({"strata": "auto"}, "'auto'"),
        ({"groups": "b", "validation": 0.2}, "0 training"),
        ({"groups": "g", "test": DATA[DATA.g < 2]}, "2 groups"),
        ({"time": "t", "test": DATA[DATA.t >= 100]}, "19 rows"),
    ],
)
def test_refusals(options, message):
    with pytest.raises(ModselError, match=message):
        holdout(DATA, **options)


DAILY = pd.DataFrame({"y": np.arange(100.0), "day": pd.date_range("2020-01-01", periods=100)})


@pytest.mark.parametrize("day", ["2020-03-01", "2020-03", pd.Timestamp("2020-03-01").date(), pd.Period("2020-03")])
@pytest.mark.parametrize(
    "as_saved", [lambda days: days, lambda days: days.dt.tz_localize("Asia/Tokyo"), lambda days: days.dt.to_period("D")]
)
def test_a_date_starts_the_test_rows_or_the_walk(day, as_saved):
    frame = DAILY.assign(day=as_saved(DAILY["day"]))
    assert len(holdout(frame, day, time="day").train) == 60
    assert next(WalkForward("day", min_train=day).split(frame))[1][0] == 60


@pytest.mark.parametrize(("validation", "size"), [("2020-02-01", 29), (0.1, 10), (7, 7)])
def test_validation_comes_before_a_date(validation, size):
    split = holdout(DAILY, "2020-03-01", validation=validation, time="day")
    assert (len(split.train), len(split.validation)) == (60 - size, size)


@pytest.mark.parametrize(
    ("day", "time", "words"),
    [
        ("01/03/2020", "day", "year first"),
        ("2021-01-01", "day", "runs from 2020-01-01 to 2020-04-09"),
        ("2020-03-01", None, "needs time="),
        ("2020-03-01", "y", "holds numbers"),
        ("2020-03-01T00:00Z", "day", "time zone"),
    ],
)
def test_dates_that_are_refused(day, time, words):
    with pytest.raises(ModselError, match=words):
        holdout(DAILY, day, time=time)


def test_a_year_is_text_and_never_taken_for_a_number_of_rows():
    frame = pd.DataFrame({"y": 1.0, "year": np.arange(1970, 1990).repeat(200)})
    assert holdout(frame, "1983", time="year").train["year"].max() == 1982
    assert next(WalkForward("year", min_train="1983").split(frame))[1][0] == 2600
    for call in lambda: holdout(frame, 1983, time="year"), lambda: WalkForward("year", min_train=1983).split(frame):
        with pytest.raises(ModselError, match="='1983'"):
            call()
