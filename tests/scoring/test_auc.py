import numpy as np
import pytest
from pytest import approx

from modsel import CombinatorialPurged, KFold, LeaveOneOut, binary_metrics, compare
from tests.models.examples import held_out, simulated

DATA = simulated(96)


def concordance(y, p):
    """For each event and each non-event: 1 if they are in order, and a half if tied."""
    return (np.sign(np.round(p[y == 1, None] - p[y == 0], 9)) + 1) / 2


@pytest.mark.parametrize("weights", [None, "w"])
@pytest.mark.parametrize("formula", ["event ~ x", "event ~ g + h"], ids=["distinct", "tied"])
def test_pairs_are_counted_within_folds(formula, weights):
    folds = np.column_stack([DATA["fold"], DATA["t"] // 40])
    result = compare(formula, DATA, cv=folds, by="auc", weights=weights)
    y, w = DATA["event"].to_numpy(), np.ones(len(DATA)) if weights is None else DATA[weights].to_numpy()
    expected = []
    for fold, p in zip(folds.T, held_out(result), strict=True):
        pairs = np.outer(w[y == 1], w[y == 0]) * (fold[y == 1, None] == fold[y == 0])
        expected.append(np.average(concordance(y, p), weights=pairs))
    assert list(result.by_repeat[result.best]) == approx(expected)


def test_a_path_pairs_the_rows_that_one_fit_predicted():
    result = compare("event ~ x + g", DATA, cv=CombinatorialPurged("t", blocks=4, test_blocks=2), by="auc")
    y, means, expected = DATA["event"].to_numpy(), held_out(result), []
    fits = [
        (test, compare("event ~ x + g", DATA.iloc[train], cv=None).predict(DATA).to_numpy())
        for train, test in result.folds
    ]
    for p in means:
        fold = np.full(len(DATA), -1)
        for number, (test, own) in enumerate(fits):
            fold[test[np.abs(own - p)[test] < 1e-7]] = number
        expected.append(concordance(y, p)[fold[y == 1, None] == fold[y == 0]].mean())
    assert len(expected) == 3
    assert list(result.by_repeat[result.best]) == approx(expected)


@pytest.mark.parametrize("formula", ["event ~ 1", "event ~ I(0 * x + 0.1)"])
def test_a_constant_model_scores_a_half(formula):
    table = compare([formula, "event ~ x + z"], DATA, cv=KFold(7, repeats=2)).table
    assert list(table.loc[formula, ["cv_auc", "train_auc"]]) == approx([0.5, 0.5], abs=1e-12)


def test_leave_one_out_has_no_pairs():
    assert np.isnan(compare("event ~ x", DATA, cv=LeaveOneOut()).table["cv_auc"].item())


@pytest.mark.parametrize(
    ("low", "high", "auc"), [(0.3, 0.1 + 0.2, 0.5), (0.3, 0.300001, 1), (1e-30, 1e-20, 1), (1 - 1e-10, 1 - 1e-12, 1)]
)
def test_only_rounding_noise_is_a_tie(low, high, auc):
    assert binary_metrics([0, 1], [low, high])["auc"] == auc


def test_the_pointwise_standard_error_is_delongs():
    result = compare(
        ["event ~ x", "event ~ z"], DATA, cv=[(np.arange(36), np.arange(36, 96))], by="auc", se="pointwise"
    )
    y = DATA["event"].to_numpy()[36:]
    gap = concordance(y, held_out(result, "event ~ x")[0]) - concordance(y, held_out(result, "event ~ z")[0])
    variance = sum(places.var() / len(places) for places in (gap.mean(axis=0), gap.mean(axis=1)))
    assert result.table["diff"].iloc[1] == approx(abs(gap.mean()))
    assert result.table["diff_se"].iloc[1] == approx(np.sqrt(variance * 60 / 59))
