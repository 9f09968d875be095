import numpy as np
import pytest
from numpy.testing import assert_allclose

from modsel import ModselError, compare, nested
from tests.models.examples import R_TESTS, TESTED

OLD, NEW, R = TESTED[:120], TESTED[120:], R_TESTS["validation"]
BOTH = ["calibration_intercept", "calibration_slope"]


@pytest.mark.parametrize(("response", "family"), [("event", "binomial"), ("count", "poisson")])
def test_agrees_with_r(response, family):
    result = compare(f"{response} ~ x + z", OLD, family=family, metrics=BOTH, cv=3)
    assert_allclose(result.evaluate(NEW).scores[BOTH], R[family], rtol=1e-7)
    assert_allclose(result.table[[f"train_{name}" for name in BOTH]], [[0, 1]], atol=1e-7)
    assert result.scores("calibration_slope", "fold").notna().all(axis=None)


def test_for_a_continuous_response_they_are_those_of_least_squares():
    found = compare("y ~ x", OLD.assign(y=1e6 * OLD["y"]), cv=None).evaluate(NEW.assign(y=1e6 * NEW["y"]), metrics=BOTH)
    y, predicted = 1e6 * NEW["y"], found.predictions
    assert_allclose(found.scores[BOTH], [(y - predicted).mean(), np.polyfit(predicted, y, 1)[0]])


def test_the_slopes_interval_is_near_the_sandwichs():
    table = compare("event ~ x + z", OLD, cv=None).evaluate(NEW, metrics=BOTH).table
    assert 1 <= np.ptp(table.loc["calibration_slope", ["low", "high"]]) / (3.92 * R["slope_se"]) < 1.2


def test_a_constant_prediction_or_a_single_class_has_no_slope():
    assert np.isnan(compare("event ~ 1", OLD, cv=None).evaluate(NEW, metrics=BOTH).scores["calibration_slope"])
    assert compare("event ~ x", OLD, cv=None).evaluate(NEW[NEW["event"] == 0], metrics=BOTH).scores[BOTH].isna().all()


def test_they_cannot_rank_but_nested_scores_them():
    with pytest.raises(ModselError, match="cannot rank"):
        compare("event ~ x", OLD, by="calibration_slope")
    table = nested(["event ~ x", "event ~ x + z"], TESTED, cv=3, metrics=[*BOTH, "net_benefit"]).table
    assert ((table["low"] < table["estimate"]) & (table["estimate"] < table["high"])).all()


def test_net_benefit_prices_a_false_alarm_at_the_thresholds_odds():
    found = compare("event ~ x", OLD, cv=None, threshold=0.2).evaluate(NEW, metrics="net_benefit")
    treated = NEW["event"][found.predictions >= 0.2]
    assert found.scores["net_benefit"] == pytest.approx((treated.sum() - (1 - treated).sum() / 4) / len(NEW))


def test_an_exposure_is_no_part_of_the_slope():
    frame = TESTED.assign(rate=TESTED["count"] / TESTED["w"])
    counts = compare("count ~ x + offset(log(w))", frame[:120], family="poisson", metrics=BOTH)
    rates = compare("rate ~ x", frame[:120], family="poisson", weights="w", metrics=BOTH)
    assert counts.table["train_calibration_slope"].iloc[0] == pytest.approx(1)
    assert_allclose(*(one.evaluate(frame[120:]).scores[BOTH] for one in (counts, rates)), rtol=1e-6)


def test_a_constant_has_no_cross_validated_slope():
    slopes = compare(["event ~ 1", "event ~ x"], OLD, metrics=BOTH).table["cv_calibration_slope"]
    assert np.isnan(slopes["event ~ 1"])
    assert 0.8 < slopes["event ~ x"] < 1
