"""Folds that the user brings."""

import numpy as np
import pytest
from sklearn import model_selection as sk

from modsel import KFold, ModselError, WalkForward, compare, holdout
from tests.selection.cases import LINES, line_predictions, pairs, rmse, simulated

DATA = simulated()
IDS = DATA.id.to_numpy() % 3
GIVEN = [(np.flatnonzero(fold != IDS), np.flatnonzero(fold == IDS)) for fold in range(3)]


def complete(folds):
    return pairs([rows[DATA.patchy.notna()[rows]] for rows in fold] for fold in folds)


@pytest.mark.parametrize(
    "cv",
    ["fold", IDS, IDS.tolist(), IDS[:, None], np.array(list("abc"))[IDS], GIVEN, sk.PredefinedSplit(IDS)],
    ids=["column", "array", "list", "matrix", "labels", "pairs", "predefined"],
)
def test_given_folds_follow_the_data_as_passed(cv):
    frame = DATA.assign(fold=IDS).set_axis(DATA.g)
    assert pairs(compare("y ~ patchy", frame, cv=cv).folds) == complete(GIVEN)


def test_each_column_of_ids_is_a_repeat():
    both = compare(LINES, DATA, cv=np.column_stack([IDS, DATA.g % 3]))
    np.testing.assert_allclose(both.by_repeat.loc[1], compare(LINES, DATA, cv=DATA.g % 3).by_repeat.loc[0])


@pytest.mark.parametrize("scheme", [KFold(3, repeats=2, groups="g"), WalkForward("t", 3, ends="end")], ids=repr)
def test_another_results_folds_are_reused_on_the_rows_that_both_have(scheme):
    first = compare(LINES, DATA, cv=scheme, seed=3)
    assert compare(LINES, DATA, cv=first.folds).table.equals(first.table)
    fewer = compare("y ~ patchy", DATA, cv=first.folds)
    assert pairs(fewer.folds) == complete(first.folds)
    assert compare("y ~ x", DATA, cv=fewer.folds).n == 108


def test_grouped_folds_are_refused_for_reordered_rows():
    folds = compare(LINES, DATA, cv=KFold(3, groups="g")).folds
    with pytest.raises(ModselError):
        compare(LINES, DATA.sample(frac=1, random_state=0), cv=folds)


@pytest.mark.parametrize(
    "splitter",
    [
        sk.KFold(3),
        sk.StratifiedKFold(3, shuffle=True, random_state=1),
        sk.RepeatedKFold(n_splits=3, n_repeats=2, random_state=1),
        sk.ShuffleSplit(4, test_size=0.2, train_size=0.5, random_state=1),
        sk.TimeSeriesSplit(3, gap=2),
    ],
    ids=lambda splitter: type(splitter).__name__,
)
def test_a_scikit_learn_splitter_gives_its_own_folds(splitter):
    assert pairs(compare("b ~ x", DATA, cv=splitter).folds) == pairs(splitter.split(DATA, DATA.b))


def test_an_unseeded_splitter_takes_the_seed_and_is_left_as_it_was():
    splitter = sk.KFold(3, shuffle=True)
    folds = compare("y ~ x", DATA, cv=splitter, seed=5).folds
    assert pairs(folds) == pairs(sk.KFold(3, shuffle=True, random_state=5).split(DATA))
    assert splitter.random_state is None


def test_a_group_splitter_gets_the_groups_of_the_split():
    split = holdout(DATA, groups="g")
    for train, test in compare("y ~ x", split, cv=sk.GroupKFold(3)).folds:
        assert not set(split.train.g.iloc[train]) & set(split.train.g.iloc[test])


def test_validation_rows_score_the_candidates_and_fit_none():
    split = holdout(DATA, validation=0.25)
    result = compare("y ~ x", split, cv="validation")
    expected = line_predictions(split.train, split.validation)
    assert result.n == len(split.train)
    assert result.table.cv_rmse.item() == pytest.approx(rmse(split.validation.y, expected))
    assert result.table.aic.item() == pytest.approx(compare("y ~ x", split.train, cv=None).table.aic.item())
    np.testing.assert_allclose(result.predict(split.validation), expected)


@pytest.mark.parametrize(
    ("cv", "message"),
    [
        (1, "at least 2, not 1"),
        (5.0, "5.0"),
        (KFold, r"KFold\(\)"),
        ("levle", "'levle'.*'level'"),
        ("validation", "validation"),
        (IDS[:50], "50 fold ids for 120 rows"),
        (np.array([IDS, IDS]), "Transpose"),
        (np.zeros(120), "only 1 fold"),
        (DATA.patchy.round(), "missing for 12 rows"),
        ([([0, 1, 2], [2, 3])], "Fold 1.*1 used twice"),
        ([([0, 1, 2], [120])], "0 to 119"),
        (sk.GroupKFold(3), "groups="),
    ],
)
def test_refusals(cv, message):
    with pytest.raises(ModselError, match=message):
        compare("y ~ x", DATA, cv=cv)


def test_folds_of_other_data_are_refused():
    with pytest.raises(ModselError, match="120 rows.*100"):
        compare("y ~ x", DATA[:100], cv=compare("y ~ x", DATA, cv=3).folds)
