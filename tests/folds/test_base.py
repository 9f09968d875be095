"""Every scheme serves as `cv=` in scikit-learn."""

import numpy as np
import pytest
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline

from modsel import CombinatorialPurged, KFold, LeaveOneOut, ModselError, SpatialBlocks, WalkForward, compare
from tests.selection.cases import pairs, simulated

DATA = simulated()


@pytest.mark.parametrize(
    "scheme",
    [
        KFold(3, repeats=2),
        KFold(3, groups="g"),
        LeaveOneOut("level"),
        WalkForward("t", 3, ends="end", gap=2),
        CombinatorialPurged("t", 4, ends="end", embargo=0.02),
        SpatialBlocks("east", "north", 3, k=3, buffer=0.5),
    ],
    ids=repr,
)
def test_scikit_learn_gets_the_same_fold_scores(scheme):
    model = make_pipeline(make_column_transformer(("passthrough", ["x"])), LinearRegression())
    theirs = -cross_val_score(model, DATA, DATA.y, cv=scheme, scoring="neg_root_mean_squared_error")
    np.testing.assert_allclose(compare("y ~ x", DATA, cv=scheme).by_fold["y ~ x"], theirs)
    assert scheme.get_n_splits(DATA) == len(theirs)


@pytest.mark.parametrize("scheme", [KFold(3), KFold(3, groups="g"), LeaveOneOut()], ids=repr)
def test_groups_may_be_passed_beside_an_array(scheme):
    for train, test in scheme.split(DATA[["x"]].to_numpy(), groups=DATA.g):
        assert not set(DATA.g[train]) & set(DATA.g[test])


def test_a_binary_y_stratifies_as_it_does_in_compare():
    assert pairs(KFold(4).split(DATA, DATA.answer)) == pairs(compare("answer ~ x", DATA, cv=4).folds)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: LeaveOneOut().get_n_splits(), "Pass X"),
        (lambda: list(WalkForward("t").split(DATA[["x", "z"]])), "'t'"),
        (lambda: list(KFold(3).split(DATA, DATA.b[:5])), "5"),
        (lambda: list(KFold(3).split(DATA, groups=DATA.g[:5])), "5"),
    ],
)
def test_refusals(call, message):
    with pytest.raises(ModselError, match=message):
        call()
