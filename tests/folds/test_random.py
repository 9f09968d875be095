import itertools

import numpy as np
import pandas as pd
import pytest

from modsel import KFold, LeaveOneOut, ModselError, compare
from tests.selection.cases import line_predictions, pairs, simulated

DATA = simulated()


@pytest.mark.parametrize(("n", "k"), [(2, 2), (7, 3), (50, 10), (131, 130)])
def test_each_repeat_cuts_the_rows_into_even_folds(n, k):
    folds = pairs(KFold(k, repeats=2).split(np.zeros((n, 1))))
    assert len(folds) == 2 * k
    for repeat in (folds[:k], folds[k:]):
        assert sorted(row for _, test in repeat for row in test) == list(range(n))
        assert np.ptp([len(test) for _, test in repeat]) <= 1
    assert all(sorted(train + test) == list(range(n)) for train, test in folds)


@pytest.mark.parametrize("seed", range(8))
@pytest.mark.parametrize(
    "scheme", [KFold(4, repeats=3, groups="g"), KFold(4, groups="g", strata="s"), LeaveOneOut("g")], ids=repr
)
def test_no_group_crosses_a_split(scheme, seed):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame({"g": [f"site {number}" for number in rng.geometric(0.15, 90)], "s": rng.integers(0, 3, 90)})
    folds = list(scheme.split(frame, rng.integers(0, 2, 90)))
    assert len(folds) == scheme.get_n_splits(frame)
    for train, test in folds:
        assert len(test) and len(train) + len(test) == 90
        assert not set(frame.g[train]) & set(frame.g[test])


@pytest.mark.parametrize(("formula", "strata", "column"), [("answer ~ x", "auto", "b"), ("y ~ x", "level", "level")])
def test_every_fold_keeps_the_mix_of_strata(formula, strata, column):
    folds = compare(formula, DATA, cv=KFold(7, repeats=3, strata=strata)).folds
    counts = pd.DataFrame([DATA[column][test].value_counts() for _, test in folds])
    assert (counts.max() - counts.min() <= 1).all()


def test_groups_and_strata_hold_together():
    frame = DATA.assign(b=(DATA.g < 5).astype(int))
    for _, test in compare("b ~ x", frame, cv=KFold(5, repeats=4, groups="g")).folds:
        assert frame.iloc[test].groupby("g").b.mean().sort_values().tolist() == [0, 0, 1]


def test_a_scheme_takes_the_seed_of_the_call_unless_it_has_its_own():
    def folds(scheme, seed):
        return pairs(compare("y ~ x", DATA, cv=scheme, seed=seed).folds)

    assert folds(KFold(3), 4) == folds(KFold(3, seed=4), 9) != folds(KFold(3), 9)
    assert folds(KFold(3), 0) == pairs(KFold(3).split(DATA))


def test_repeats_differ_even_where_all_groups_differ_in_size():
    frame = pd.DataFrame({"g": np.repeat(np.arange(12), np.arange(1, 13))})
    tests = {tuple(test) for _, test in KFold(3, repeats=5, groups="g").split(frame)}
    assert len(tests) > 10


@pytest.mark.parametrize("groups", [None, "g"])
def test_leaving_one_out_equals_refitting(groups):
    frame = DATA[:30]
    result = compare("y ~ x", frame, cv=LeaveOneOut(groups))
    assert len(result.folds) == frame[groups or "id"].nunique()
    for train, test in result.folds:
        expected = line_predictions(frame.iloc[train], frame.iloc[test])
        np.testing.assert_allclose(result.predictions.iloc[test, 0], expected)


@pytest.mark.parametrize(
    ("scheme", "message"),
    [
        (lambda: KFold(1), "at least 2, not 1"),
        (lambda: KFold(2.5), "not 2.5"),
        (lambda: KFold(repeats=0), "repeats.*not 0"),
        (lambda: KFold(seed=-1), "seed.*not -1"),
        (lambda: KFold(groups=DATA.g), "column's name"),
        (lambda: KFold(groups="levle"), "'levle'.*'level'"),
        (lambda: KFold(121), "121 folds.*120 rows"),
        (lambda: KFold(4, groups="level"), "4 folds.*3 groups in 'level'"),
        (lambda: LeaveOneOut("same"), "only 1 group in 'same'"),
    ],
)
def test_refusals(scheme, message):
    with pytest.raises(ModselError, match=message):
        compare("y ~ x", DATA.assign(same=1), cv=scheme())


@pytest.mark.parametrize("count", [40, 1000])
@pytest.mark.parametrize("seed", range(5))
def test_unequal_groups_make_even_folds_that_differ_between_repeats(count, seed):
    frame = {"g": np.repeat(range(count), np.random.default_rng(seed).geometric(0.02, count))}
    tests = [tuple(test) for _, test in KFold(5, 5, groups="g", seed=seed).split(frame)]
    assert max(map(len, tests)) < 1.3 * min(map(len, tests)) and len(set(tests)) == 25


def test_a_giant_group_gets_a_fold_to_itself():
    frame = {"g": np.append(np.zeros(3000), 1 + np.arange(7000) // 7)}
    assert sorted(len(test) for _, test in KFold(5, groups="g").split(frame)) == [1750, 1750, 1750, 1750, 3000]


@pytest.mark.parametrize("count", [50, 2000])
def test_grouped_folds_share_out_a_rare_class(count):
    groups = np.repeat(range(count), np.random.default_rng(0).integers(5, 15, count))
    y = groups % 10 == 0
    rates = [y[test].mean() for _, test in KFold(5, 3, groups="g").split({"g": groups}, y)]
    assert min(rates) > 0.4 * y.mean()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: KFold(10, repeats=10**12), "10,000 repeats"),
        (lambda: KFold(10, repeats=10**4).split(np.zeros((10**5, 1))), "repeats × rows"),
        (lambda: compare([f"y ~ I(x + {n})" for n in range(200)], DATA, cv=KFold(10, 10**4)), "10,000,000 fits"),
        (lambda: compare((f"y ~ I(x + {n})" for n in itertools.count()), {"y": [1], "x": [1]}), "20,000 candidates"),
    ],
)
def test_input_past_a_limit_is_refused(call, message):
    with pytest.raises(ModselError, match=message):
        call()
