"""Folds that are solved together are those of plain refits."""

from unittest.mock import patch

import numpy as np
import pytest

from modsel import KFold, LeaveOneOut, WalkForward, compare, glm
from modsel.models.joint.candidate import JointRegression
from modsel.models.joint.engine import JointEngine
from tests.models.joint.examples import DATA, FAMILIES, model
from tests.models.mixed import test_engine as mixed
from tests.models.refitting import assert_same

SCHEMES = {
    "rows": KFold(3, repeats=2),
    "groups": KFold(3, groups="g"),
    "forward": WalkForward("t", splits=2, min_train=150),
}


def check_against_refits(candidates, data, **options):
    """Gives the result, and how many folds were declined."""
    with patch.object(JointRegression, "fit", autospec=True, side_effect=JointRegression.fit) as fit:
        result = compare(candidates, data, metrics="log_loss", **options)
    with patch.object(JointEngine, "cross", return_value=None):
        assert_same(result, compare(candidates, data, metrics="log_loss", **options), 2e-5)
    return result, fit.call_count


@pytest.mark.parametrize("cv", SCHEMES)
@pytest.mark.parametrize("name", FAMILIES)
def test_folds_equal_refits(name, cv):
    assert check_against_refits(model(name, "poly(x, 2) + f + offset(o)"), DATA, cv=SCHEMES[cv])[1] == 0


@pytest.mark.parametrize("weights", [{"weights": "times", "weights_type": "frequency"}, {"weights": "w"}], ids=str)
@pytest.mark.parametrize("name", FAMILIES)
def test_weighted_folds_equal_refits(name, weights):
    if name == "gamma hurdle":  # which refuses precisions
        weights = {"weights_type": "sampling"} | weights
    assert check_against_refits(model(name), DATA, cv=3, **weights)[1] == 0


def test_one_row_out():
    check_against_refits(model("ordinal"), DATA[:40], cv=LeaveOneOut())


@pytest.mark.parametrize("name", [name for name in FAMILIES if name != "multinomial"])
def test_mixed_folds_equal_refits(name):
    mixed.check_against_refits(model(name, "x + (1 | g)"), DATA, cv=SCHEMES["groups"], metrics="log_loss")


@pytest.mark.parametrize("name", FAMILIES)
def test_held_out_responses_move_nothing(name):
    column, held = FAMILIES[name][0].removeprefix("cbind(").partition(",")[0], (DATA["fold"] == 1).to_numpy()
    changed = DATA.copy()
    changed.loc[held, column] = np.sort(DATA.loc[held, column])
    one, other = (
        compare(model(name, "x + f"), frame, cv=DATA["fold"].to_numpy()).predictions for frame in (DATA, changed)
    )
    np.testing.assert_allclose(one[held], other[held], rtol=1e-5, atol=3e-6)


def test_folds_at_a_limit_stay_fast_and_are_counted():
    rng = np.random.default_rng(4)
    counts = DATA.assign(count=rng.poisson(np.exp(DATA["x"] / 3)) * (rng.random(len(DATA)) > 0.04))
    result, declined = check_against_refits(glm("count ~ x", "poisson", zero="~ 1"), counts, cv=10)
    assert declined == 0 and result.table["note"].str.match(r"the inflation vanishes in \d of 10 folds").item()


def test_a_fold_that_loses_a_level_or_a_class_is_refitted():
    frame = DATA.assign(f=DATA["f"].mask(DATA["t"] == 0, "rare"), rank=DATA["rank"].mask(DATA["t"] == 1, 9))
    result, declined = check_against_refits(model("ordinal", "x + f"), frame, cv=LeaveOneOut("g"))
    assert declined == 2 and "unseen" in result.table["note"].item()


@pytest.mark.parametrize(("family", "part"), [("gaussian", "dispersion"), ("poisson", "zero")])
def test_a_part_may_be_an_offset_alone(family, part):
    assert check_against_refits(glm("count ~ x", family, **{part: "~ 0 + offset(o)"}), DATA, cv=3)[1] == 0
