from collections import Counter

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LinearRegression, Ridge

from modsel import KFold, ModselError, SpatialBlocks, WalkForward, compare, estimator, holdout, nested, subsets
from tests.selection.cases import COSTS, LINES, LOGITS, Recorder, line_predictions, rmse, simulated

DATA = simulated()
NOISE = ["y ~ z", "y ~ east", "y ~ north", "y ~ w", "y ~ g"]


def test_nested_equals_a_double_loop_of_plain_fits():
    columns = {"line": ["x"], "north": ["x", "north"], "east": ["x", "east"]}
    outer, inner = KFold(6, seed=1), KFold(4, seed=2)
    study = nested({name: "y ~ " + " + ".join(terms) for name, terms in columns.items()}, DATA, outer=outer, cv=inner)

    def error(rows, terms):
        folds = [(rows.iloc[train], rows.iloc[test]) for train, test in inner.split(rows)]
        return sum(((test.y - line_predictions(train, test, terms)) ** 2).sum() for train, test in folds)

    chosen, predicted = [], np.empty(120)
    for fold, (train, test) in enumerate(outer.split(DATA)):
        errors = {name: error(DATA.iloc[train], terms) for name, terms in columns.items()}
        chosen.append(min(errors, key=errors.get))
        predicted[test] = line_predictions(DATA.iloc[train], DATA.iloc[test], columns[chosen[-1]])
        assert study.by_fold.rmse[fold] == pytest.approx(rmse(DATA.y[test], predicted[test]))
    assert study.by_fold.chosen.tolist() == chosen and len(set(chosen)) > 1
    assert study.choices.to_dict() == Counter(chosen)
    assert study.scores["rmse"] == pytest.approx(rmse(DATA.y, predicted))
    assert (study.table.low < study.table.estimate).all() and (study.table.estimate < study.table.high).all()


@pytest.mark.parametrize(
    ("candidates", "options"),
    [
        (LINES, {"rule": "1se", "weights": "w"}),
        (LINES, {"rule": "average", "cv": None}),
        (["log(y) ~ ns(x, 3)", "y ~ impute(patchy)"], {"cv": KFold(3, groups="g")}),
        (subsets("y ~ x + z + east + level"), {}),
        ([subsets("y ~ x + z"), estimator(Ridge(), "y ~ x", {"alpha": [1, 9]})], {}),
        (LOGITS, {"calibrate": "isotonic", "costs": COSTS}),
        (LOGITS, {"calibrate": "platt", "costs": COSTS, "weights": "w", "weights_type": "sampling"}),
    ],
)
def test_each_outer_fold_is_compare_on_its_training_rows(candidates, options):
    options = {"cv": 3, "seed": 4, **options}
    study = nested(candidates, DATA, outer=3, **options)
    for fold, (train, test) in enumerate(study.folds):
        inside = compare(candidates, DATA.iloc[train], **options)
        outside = inside.evaluate(DATA.iloc[test])
        assert study.by_fold.chosen[fold] == inside.best
        np.testing.assert_allclose(study.predictions.prediction.iloc[test], outside.predictions)
        np.testing.assert_allclose(study.by_fold[outside.scores.index].loc[fold], outside.scores)
        if "calibrate" in options:
            np.testing.assert_allclose(study.predictions.raw.iloc[test], outside.raw_predictions)
    pd.testing.assert_frame_equal(study.comparison.table, compare(candidates, DATA, **options).table)


@pytest.mark.parametrize(
    ("structure", "outer", "inner"),
    [
        ({}, 3, KFold(2)),
        ({"groups": "g"}, 3, KFold(2, groups="g")),
        ({"time": "t", "ends": "end"}, WalkForward("t", 2, ends="end", min_train=45), WalkForward("t", 2, "end")),
        ({}, SpatialBlocks("east", "north", 2.5, 3, 0.3), SpatialBlocks("east", "north", 2.5, 2, 0.3)),
    ],
    ids=["random", "groups", "time", "space"],
)
def test_no_outer_validation_or_test_row_reaches_an_inner_step(structure, outer, inner, monkeypatch):
    monkeypatch.setattr(Recorder, "uses", uses := [])
    split = holdout(simulated(200), validation=0.2, **structure)
    study = nested(estimator(Recorder(), "b ~ id + x"), split, outer=outer, cv=2, calibrate="platt", costs=COSTS)

    def ids(rows, folds):
        return [tuple(frozenset(rows.id.iloc[part]) for part in fold) for fold in folds]

    expected = set(ids(split.train, study.comparison.folds))
    for train, _ in study.folds:
        rows = split.train.iloc[train]
        expected |= set(ids(rows, inner.split(rows, rows.b)))
    expected |= set(ids(split.train, study.folds))
    # On even folds, the intervals of the rates ask each finished outer model for all the training rows.
    if study.folds.membership.kept is None and np.ptp([len(train) for train, _ in study.folds]) <= 1:
        expected |= {(fitted, frozenset(split.train.id)) for fitted, _ in ids(split.train, study.folds)}
    assert {(fitted, predicted) for fitted, predicted in uses if predicted - fitted} == expected
    assert {fitted for fitted, _ in uses} == {fitted for fitted, _ in expected} | {frozenset(split.train.id)}

    uses.clear()
    test, known = frozenset(study.final_test().predictions.index), frozenset([*split.train.id, *split.validation.id])
    assert uses == [(known, frozenset()), (known, test)] and not known & test


@pytest.mark.parametrize("calibrate", ["isotonic", "platt"])
def test_an_outer_folds_responses_move_neither_its_probabilities_nor_its_decisions(calibrate):
    held = DATA.level == "a"
    first, flipped = (
        nested(LOGITS, DATA.assign(b=b), outer="level", cv=3, calibrate=calibrate, costs=COSTS)
        for b in (DATA.b, DATA.b ^ held)
    )
    np.testing.assert_allclose(first.predictions[held.to_numpy()], flipped.predictions[held.to_numpy()])
    assert first.by_fold.sensitivity[0] == pytest.approx(1 - flipped.by_fold.specificity[0])
    assert first.by_fold.specificity[0] == pytest.approx(1 - flipped.by_fold.sensitivity[0])


def test_a_vote_ships_the_commonest_choice_and_notes_a_weak_one():
    overruled = weak = 0
    for seed in range(8):
        frame = simulated(60, seed)
        study = nested(NOISE, frame, outer=4, cv=3, final="vote")
        leaders = study.choices.index[study.choices == study.choices.max()]
        assert study.best == study.comparison.table.cv_rmse[leaders].idxmin()
        np.testing.assert_allclose(study.predict(frame), line_predictions(frame, frame, [study.best[4:]]))
        np.testing.assert_allclose(study.model().fittedvalues, study.predict(frame))
        assert any("no majority" in note for note in study.notes) == (study.choices.max() <= 2)
        overruled += study.best != study.comparison.best
        weak += study.choices.max() <= 2
    assert overruled and 0 < weak < 8


def test_by_default_the_choice_on_all_rows_is_shipped():
    study = nested(NOISE, DATA, outer=3, cv=3)
    assert study.best == study.comparison.best and study.predict(DATA).equals(study.comparison.predict(DATA))


def test_the_checkpoint_is_shown_beside_the_nested_and_flat_scores():
    split = holdout(DATA, validation=0.2)
    study = nested(LINES, split, outer=3, cv=4)
    assert "checkpoint" not in repr(study)
    scores = study.scores["rmse"], study.comparison.table.cv_rmse.min(), study.evaluate(split.validation).scores["rmse"]
    line = next(line for line in repr(study.report(digits=6)).splitlines() if line.startswith("RMSE"))
    assert "checkpoint" in repr(study) and all(f"{score:.6f}" in line for score in scores)
    assert split.result is None


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"outer": None}, "outer"),
        ({"outer": 121}, "121 folds.*120 rows"),
        ({"outer": KFold(3, groups="level"), "cv": 3}, "3 folds.*2 groups"),
        ({"cv": "validation"}, "compare"),
        ({"final": "votes"}, "'vote'"),
        ({"final": "vote", "rule": "average"}, "vote"),
        ({"rules": "1se"}, "'rules'.*'rule'"),
    ],
)
def test_refusals(options, message):
    with pytest.raises(ModselError, match=message):
        nested(LINES, DATA, **options)


def test_intervals_from_few_independent_units_say_so():
    data = simulated().assign(year=lambda d: np.arange(len(d)) % 20, site=lambda d: np.arange(len(d)) % 4)
    final = nested("y ~ x", holdout(data, time="year"), outer=3, cv=3).final_test()
    assert "The intervals are for new rows of these 4 periods" in final.notes[0]
    study = nested("y ~ x", data, outer=KFold(4, groups="site"), cv=3)
    assert "The intervals rest on only 4 independent groups, so they are wide." in study.notes
    assert "The intervals are empty, because these rows are a single group." in study.evaluate(data[::4]).notes
    assert nested("y ~ x", data, cv=3).notes == []


class NotOnAllRows(LinearRegression):
    def fit(self, x, y):
        if len(x) == 90:
            raise ValueError("too many rows")
        return super().fit(x, y)


@pytest.mark.parametrize("seed", range(4))
def test_a_top_scorer_that_fails_on_all_rows_sets_no_bound(seed):
    x, e, a, b = np.random.default_rng(seed).normal(size=(4, 90))
    data = {"x": x, "y": x + e, "a": x + 0.3 * a, "b": x + 0.45 * b}
    models = {"x": estimator(NotOnAllRows(), "y ~ x", complexity=9)}
    models |= {name: estimator(LinearRegression(), f"y ~ {name}", complexity=k) for name, k in (("a", 5), ("b", 1))}
    study = nested(models, data, outer=2, cv=3, rule="1se_classic")
    assert study.best == study.comparison.best == compare(models, data, cv=3, rule="1se_classic").best
