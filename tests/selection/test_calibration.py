import numpy as np
import pytest
from scipy.special import expit, logit
from sklearn.isotonic import IsotonicRegression
from sklearn.linear_model import LogisticRegression
from sklearn.tree import DecisionTreeClassifier

from modsel import KFold, ModselError, compare, estimator, holdout
from tests.models.examples import weighted
from tests.selection.cases import COSTS, LOGITS, simulated

DATA, NEW = simulated(200), simulated(200, seed=1)


def out_of_fold(result):
    return result.predictions[result.best].groupby("row").mean().to_numpy()


@pytest.mark.parametrize("weights", [None, "w"])
def test_isotonic_calibration_is_learned_from_row_means_of_out_of_fold_predictions(weights):
    result = compare(LOGITS, DATA, cv=KFold(4, repeats=3), calibrate="isotonic", **weighted(weights))
    raw, w = out_of_fold(result), (DATA.w / DATA.w.mean()).to_numpy() if weights else np.ones(200)
    rates = IsotonicRegression().fit_transform(raw, DATA.b, sample_weight=w)
    for end in (0, 1):  # a pure end step gets half a surprise among its own rows
        pure = np.isclose(rates, end)
        rates[pure] = (end * w[pure].sum() + 0.5) / (w[pure].sum() + 1)
    curve = IsotonicRegression(out_of_bounds="clip").fit(raw, rates, w)
    expected = curve.predict(result.predict(NEW, calibrated=False))
    np.testing.assert_allclose(result.predict(NEW), expected)
    assert any("200 rows" in note and "platt" in note for note in result.notes)


@pytest.mark.parametrize("weights", [None, "w"])
def test_platt_scaling_is_a_logit_on_the_log_odds(weights):
    result = compare(LOGITS, DATA, cv=4, calibrate="platt", **weighted(weights))
    w = DATA.w / DATA.w.mean() if weights else np.ones(200)
    events = w @ DATA.b
    target = np.where(DATA.b, (events + 1) / (events + 2), 1 / (200 - events + 2))
    odds = np.tile(logit(out_of_fold(result)), 2)[:, None]
    curve = LogisticRegression(tol=1e-10).fit(odds, np.repeat([1, 0], 200), 1e12 * np.r_[w * target, w * (1 - target)])
    expected = expit(curve.intercept_[0] + curve.coef_[0, 0] * logit(result.predict(NEW, calibrated=False)))
    np.testing.assert_allclose(result.predict(NEW), expected, atol=1e-5)


@pytest.mark.parametrize("calibrate", ["isotonic", "platt"])
def test_calibration_mends_a_model_that_is_always_sure(calibrate):
    tree = estimator(DecisionTreeClassifier(), "b ~ x + z")
    loss = compare(tree, DATA, cv=4, calibrate=calibrate).evaluate(NEW).table.loc["log_loss"]
    assert loss.estimate < 0.75 and loss.raw > 5


@pytest.mark.parametrize("calibrate", ["isotonic", "platt"])
def test_a_constant_model_is_calibrated_to_the_base_rate(calibrate):
    result = compare("b ~ 1", DATA, cv=4, calibrate=calibrate)
    np.testing.assert_allclose(result.predict(NEW), DATA.b.mean(), atol=0.01)


@pytest.mark.parametrize("weights", [None, "w"])
@pytest.mark.parametrize("costs", [COSTS, {"fn": 1, "fp": 5}, {"fn": 1e6, "fp": 1}], ids=str)
def test_no_threshold_is_cheaper_out_of_fold(costs, weights):
    result = compare(LOGITS, DATA, cv=4, costs=costs, **weighted(weights))
    probability = out_of_fold(result)

    def cost(threshold):
        each = np.where(probability >= threshold, costs["fp"] * (1 - DATA.b), costs["fn"] * DATA.b)
        return np.average(each, weights=DATA.get(weights))

    assert cost(result.threshold) == pytest.approx(min(map(cost, [*probability, 2])))
    assert result.table.cv_cost[result.best] == pytest.approx(cost(costs["fp"] / sum(costs.values())))


def test_the_table_scores_raw_probabilities_and_says_so():
    plain, calibrated = (compare(LOGITS, DATA, cv=4, calibrate=method) for method in (None, "platt"))
    assert calibrated.table.equals(plain.table)
    assert any("uncalibrated" in note for note in calibrated.notes)


@pytest.mark.parametrize("copied", [False, True])
def test_validation_rows_cannot_score_what_they_taught(copied):
    split = holdout(DATA, validation=0.3)
    result = compare(LOGITS, split, cv="validation", calibrate="isotonic")
    with pytest.raises(ModselError, match="final_test"):
        result.evaluate(split.validation.copy() if copied else split.validation)


@pytest.mark.parametrize(
    ("formula", "options", "message"),
    [
        ("y ~ x", {"calibrate": "platt"}, "binary"),
        ("y ~ x", {"costs": COSTS}, "binary"),
        ("b ~ x", {"calibrate": "plat"}, "'platt'"),
        ("b ~ x", {"calibrate": "platt", "cv": None}, "out-of-fold"),
        ("b ~ x", {"costs": {"fn": 1}}, "'fp'"),
        ("b ~ x", {"costs": {"fn": 1, "fp": 0}}, "above zero"),
        ("b ~ x", {"costs": COSTS, "threshold": 0.3}, "threshold="),
        ("b ~ x", {"metrics": "cost"}, "costs="),
    ],
)
def test_refusals(formula, options, message):
    with pytest.raises(ModselError, match=message):
        compare(formula, DATA, **{"cv": 3, **options})
