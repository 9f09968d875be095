import numpy as np
import pytest
from numpy.testing import assert_allclose

from modsel import KFold, ModselError, compare, glm, holdout
from tests.models.examples import R_TESTS, TESTED

OLD, NEW, R = TESTED[:120], TESTED[120:], R_TESTS["validation"]
RISK = compare({"new": "event ~ x + z", "old": "event ~ z"}, OLD, cv=None)


def test_a_gain_in_auc_is_delongs():
    gain, low, high = RISK.evaluate(NEW, against="old").table.loc["auc", ["gain", "gain_low", "gain_high"]]
    assert gain == pytest.approx(R["auc_gain"][0])
    assert high - low == pytest.approx(R["auc_gain"][2] - R["auc_gain"][1], rel=0.05)


def test_gains_are_positive_where_the_model_is_better_and_turn_with_the_pair():
    one, other = (RISK[name].evaluate(NEW, RISK[rival]).table for name, rival in (("new", "old"), ("old", "new")))
    assert (one["gain"] > 0).all()
    assert_allclose(one[["rival", "gain", "gain_low"]], other[["estimate", "gain", "gain_high"]] * [1, -1, -1])


def test_both_are_scored_on_the_rows_that_both_can_take():
    patchy = NEW.assign(x=NEW["x"].mask(NEW["site"] == 3))
    found = RISK["old"].evaluate(patchy, RISK["new"])
    assert found.n == 114 and "6 that the rival cannot take" in " ".join(found.notes)
    assert_allclose(found.table["estimate"], RISK["old"].evaluate(patchy.dropna()).scores)


def test_a_gain_allows_for_groups():
    copies = TESTED.loc[TESTED.index.repeat(5)].assign(person=lambda d: d.index).reset_index(drop=True)
    result = compare({"new": "y ~ x + z", "old": "y ~ z"}, copies[:600], cv=KFold(2, groups="person"))
    grouped = result.evaluate(copies[600:], "old").table
    plain = compare({"new": "y ~ x + z", "old": "y ~ z"}, OLD, cv=None).evaluate(NEW, "old").table
    assert_allclose(grouped.filter(like="gain"), plain.filter(like="gain"), rtol=1e-6)


@pytest.mark.parametrize(
    ("model", "rival", "options"), [("w ~ x", "log(w) ~ x", {}), ("event ~ x", "event ~ z", {"event": 0})]
)
def test_a_rival_on_another_scale_is_refused(model, rival, options):
    with pytest.raises(ModselError, match="cannot be paired"):
        compare(model, OLD, cv=None).evaluate(NEW, compare(rival, OLD, cv=None, **options).chosen)


def test_a_density_is_not_set_against_a_probability():
    counts, line = (compare(one, OLD, cv=None).chosen for one in (glm("count ~ x", "poisson"), "count ~ x"))
    table = counts.evaluate(NEW, line).table
    assert np.isnan(table["gain"]["log_loss"]) and np.isfinite(table["gain"]["rmse"])


def test_the_final_test_refits_its_own_rival_and_keeps_its_seal_on_a_mistake():
    split = holdout(TESTED, NEW, validation=0.3)
    result = compare({"new": "y ~ x + z", "old": "y ~ z"}, split)
    for options in {"against": "older"}, {"metrics": "auc"}, {"against": 3}:
        with pytest.raises(ModselError):
            result.final_test(**options)
    final = result.final_test("old", "r2")
    assert_allclose(final.table["rival"], compare("y ~ z", TESTED, cv=None).evaluate(NEW, metrics="r2").scores)


def test_a_term_that_the_training_rows_lacked_is_noted():
    result = compare("y ~ x + law", OLD.assign(law=0), cv=None)
    assert "aliased and dropped: law" in result.evaluate(NEW.assign(law=1)).to_markdown()
