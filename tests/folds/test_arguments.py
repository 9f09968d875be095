"""A number of folds inherits groups, time or space."""

import pytest
from sklearn import model_selection as sk

from modsel import (
    CombinatorialPurged,
    KFold,
    LeaveOneOut,
    ModselError,
    SpatialBlocks,
    WalkForward,
    compare,
    holdout,
    nested,
)
from tests.selection.cases import pairs, simulated

DATA = simulated()


@pytest.mark.parametrize(("stated", "counted"), [("outer", "cv"), ("cv", "outer")])
@pytest.mark.parametrize(
    ("scheme", "inherited"),
    [
        (KFold(3, groups="g"), KFold(2, groups="g")),
        (LeaveOneOut("level"), KFold(2, groups="level")),
        (WalkForward("t", 3, ends="end", gap=1, window=50), WalkForward("t", 2, ends="end", gap=1, window=50)),
        (CombinatorialPurged("t", 4, 1, ends="end"), WalkForward("t", 2, ends="end")),
        (SpatialBlocks("east", "north", 2, 3, 0.3), SpatialBlocks("east", "north", 2, 2, 0.3)),
        (sk.TimeSeriesSplit(3), sk.TimeSeriesSplit(2)),
    ],
    ids=["groups", "one group", "walk", "paths", "space", "row order"],
)
def test_a_count_inherits_from_the_other_scheme(scheme, inherited, stated, counted):
    frame = DATA.assign(level=DATA.g % 4)
    study = nested("y ~ x", frame, **{stated: scheme, counted: 2})
    folds = study.folds if counted == "outer" else study.comparison.folds
    assert pairs(folds) == pairs(inherited.split(frame))


@pytest.mark.parametrize(
    ("structure", "three", "auto"),
    [
        ({}, KFold(3), KFold(10, repeats=10)),
        ({"groups": "g"}, KFold(3, groups="g"), KFold(10, repeats=10, groups="g")),
        ({"time": "t", "ends": "end"}, WalkForward("t", 3, ends="end"), WalkForward("t", ends="end")),
    ],
)
def test_a_count_inherits_from_the_split(structure, three, auto):
    split = holdout(DATA, **structure)
    study = nested("y ~ x", split, outer=3, cv=3)
    assert pairs(study.folds) == pairs(study.comparison.folds) == pairs(three.split(split.train))
    assert pairs(compare("y ~ x", split).folds) == pairs(auto.split(split.train))
    assert not any("optimistic" in note for note in study.notes)


def test_the_default_makes_do_with_few_groups():
    assert len(compare("y ~ x", holdout(DATA.assign(g=DATA.g % 5), groups="g")).folds) == 4 * 10


@pytest.mark.parametrize(
    ("structure", "cv"),
    [
        ({"groups": "g"}, KFold(3)),
        ({"groups": "g"}, sk.KFold(3, shuffle=True)),
        ({"time": "t"}, KFold(3, groups="g")),
        ({"time": "t", "ends": "end"}, WalkForward("t", 3)),
    ],
    ids=repr,
)
def test_folds_that_ignore_the_structure_of_the_split_are_noted(structure, cv):
    assert any("optimistic" in note for note in compare("y ~ x", holdout(DATA, **structure), cv=cv).notes)


@pytest.mark.parametrize(("years", "inner", "outer"), [(4, 2, 1), (5, 3, 2), (6, 4, 3), (7, 5, 4), (12, 5, 5)])
def test_the_default_folds_fit_a_short_series(years, inner, outer):
    split = holdout(DATA.assign(year=DATA.id % years), test=1 / years, time="year")
    assert (len(compare("y ~ x", split).folds), len(nested("y ~ x", split).folds)) == (inner, outer)


def test_and_labels_that_overlap():
    frame = DATA.assign(year=DATA.id % 7, end=DATA.id % 7 + 1)
    assert len(compare("y ~ x", holdout(frame, test=1 / 7, time="year", ends="end")).folds) == 3


def test_and_few_groups():
    assert len(nested("y ~ x", holdout(DATA.assign(site=DATA.id % 4), test=0.25, groups="site")).folds) == 3


def test_too_short_a_series_is_refused_for_that_and_a_count_that_was_asked_for_is_kept():
    with pytest.raises(ModselError, match="only 1 period to train on"):
        compare("y ~ x", holdout(DATA.assign(year=DATA.id % 2), test=0.5, time="year"))
    with pytest.raises(ModselError, match="4 periods to test"):
        compare("y ~ x", holdout(DATA.assign(year=DATA.id % 5), time="year"), cv=4)
