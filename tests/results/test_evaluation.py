import numpy as np
import pandas as pd
import pytest
from sklearn import metrics

from modsel import KFold, ModselError, compare, holdout, subsets
from tests.results.examples import DATA, example
from tests.selection.cases import LINES, line_predictions, rmse, simulated

NEW = simulated(seed=1).set_axis(np.arange(120)[::-1] // 2)


def test_weighted_binary_scores_are_those_of_the_shipped_probabilities_and_threshold():
    result = example("decided")
    evaluation, y, weights = result.evaluate(NEW), NEW.b.to_numpy(), {"sample_weight": NEW.w}
    probability = result.predict(NEW)
    flagged = (probability >= result.threshold).to_numpy().astype(int)
    assert evaluation.scores.to_dict() == pytest.approx(
        {
            "log_loss": metrics.log_loss(y, probability, **weights),
            "brier": metrics.brier_score_loss(y, probability, **weights),
            "auc": metrics.roc_auc_score(y, probability, **weights),
            "accuracy": metrics.accuracy_score(y, flagged, **weights),
            "sensitivity": metrics.recall_score(y, flagged, **weights),
            "specificity": metrics.recall_score(y, flagged, pos_label=0, **weights),
            "cost": np.average(3 * (y > flagged) + (y < flagged), weights=NEW.w),
        }
    )
    raw = result.predict(NEW, calibrated=False)
    assert evaluation.table.raw["log_loss"] == pytest.approx(metrics.log_loss(y, raw, **weights))
    assert evaluation.predictions.equals(probability) and evaluation.raw_predictions.equals(raw)
    assert (evaluation.table.low < evaluation.scores).all() and (evaluation.scores < evaluation.table.high).all()


def test_incomplete_rows_are_counted_and_keep_their_places():
    result = example("lone")
    evaluation, known = result.evaluate(NEW), NEW.dropna()
    assert evaluation.n == 108 and any("12 with patchy missing" in note for note in evaluation.notes)
    assert evaluation.scores["rmse"] == pytest.approx(rmse(known.y, line_predictions(DATA.dropna(), known)))
    for predictions in (evaluation.predictions, result.predict(NEW[["patchy"]])):
        assert predictions.isna().equals(NEW.patchy.isna())


def test_copies_within_a_group_do_not_narrow_the_interval():
    def width(cv):
        table = compare(LINES, DATA, cv=cv).evaluate(pd.concat([NEW] * 9)).table
        return table.high["mse"] - table.low["mse"]

    assert width(KFold(3, groups="id")) > 2.5 * width(3)


@pytest.mark.parametrize(("event", "other"), [("Yes", "No"), ("No", "Yes")])
def test_classes_are_the_responses_own_labels(event, other):
    result = compare("answer ~ patchy", DATA, cv=None, event=event, threshold=0.3)
    probability, labels = result.predict(NEW), result.classify(NEW)
    assert labels.isna().equals(NEW.patchy.isna())
    assert labels.dropna().tolist() == np.where(probability.dropna() >= 0.3, event, other).tolist()
    assert (probability[NEW.x > 1].mean() > 0.5) == (event == "Yes")


def test_an_unseen_level_is_refused_by_predict_and_noted_by_evaluate():
    result, frame = compare("y ~ level", DATA, cv=None), NEW.assign(level="new")
    with pytest.raises(ModselError, match="120 rows.*'new'.*unseen='average'"):
        result.predict(frame)
    np.testing.assert_allclose(result.predict(frame, unseen="average"), DATA.y.mean())
    assert any("unseen" in note and "120 rows" in note for note in result.evaluate(frame).notes)


def test_validation_rows_that_made_the_choice_are_said_to_be_optimistic():
    split = holdout(DATA, validation=0.2)
    for cv in (3, "validation"):
        notes = compare(LINES, split, cv=cv).evaluate(split.validation).notes
        assert any("optimistic" in note for note in notes) == (cv == "validation")


def test_the_final_test_of_a_search_names_the_subset():
    result = compare({"search": subsets("y ~ x + east"), "flat": "y ~ 1"}, holdout(DATA, validation=0.2), cv=3)
    assert "y ~ x" in repr(result.final_test())


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: example("plain").evaluate(NEW.drop(columns="y")), "'y'"),
        (lambda: example("plain").evaluate(NEW[:0]), "no rows"),
        (lambda: example("plain").predict(NEW.drop(columns="x")), "'x'"),
        (lambda: example("plain").classify(NEW), "no classes"),
        (lambda: example("decided").evaluate(NEW.assign(b=2)), r"\b2\b"),
        (lambda: example("evaluated").model(), "average"),
        (lambda: example("grid").coefficients, r"model\(\)"),
    ],
)
def test_refusals(call, message):
    with pytest.raises(ModselError, match=message):
        call()


@pytest.mark.parametrize("family", ["poisson", "gaussian"])
def test_a_number_that_was_only_ever_0_or_1_may_be_2_in_new_rows(family):
    result = compare("y ~ 1", pd.DataFrame({"y": [0] * 90 + [1] * 10}), family=family)
    assert result.evaluate(pd.DataFrame({"y": [0, 1, 2]})).scores["mae"] == pytest.approx(2.9 / 3)
