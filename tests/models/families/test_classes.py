"""Responses of several classes, from how they are read to how they are scored."""

import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot
from numpy.testing import assert_allclose
from pytest import approx
from sklearn import metrics
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import StratifiedKFold

from modsel import (
    KFold,
    LeaveOneOut,
    Metric,
    ModselError,
    WalkForward,
    compare,
    estimator,
    glm,
    holdout,
    nested,
    quantile_loss,
    sharpe,
    subsets,
)
from modsel.sklearn import NestedClassifier
from tests.models.joint import examples

GRADES = ["poor", "fair", "good", "best"]
DATA = examples.DATA.assign(grade=pd.Categorical.from_codes(examples.DATA["rank"], GRADES, ordered=True))
DATA["text"] = DATA["grade"].astype(str)
PLAIN = LogisticRegression(alpha=0, tol=1e-10, max_iter=1000)


@pytest.mark.parametrize(
    ("response", "options", "family", "classes"),
    [
        ("text", {}, "multinomial", sorted(GRADES)),
        ("grade", {}, "ordinal", GRADES),
        ("grade", {"family": "multinomial"}, "multinomial", GRADES),
        ("ordered(text, levels=['poor', 'fair', 'good', 'best'])", {}, "ordinal", GRADES),
        ("relevel(text, 'good')", {}, "multinomial", ["good", "best", "fair", "poor"]),
        ("C(rank)", {}, "multinomial", [0, 1, 2, 3]),
        ("I(3 * rank - 2)", {"family": "ordinal"}, "ordinal", [-2, 1, 4, 7]),
    ],
)
def test_the_family_and_the_order_are_inferred(response, options, family, classes):
    result = compare(f"{response} ~ x", DATA, cv=2, **options)
    assert f"· {family} ·" in repr(result) and list(result.predict(DATA).columns) == classes
    assert ("cv_rps" in result.table) == (family == "ordinal" or response == "grade")


@pytest.mark.parametrize(
    ("candidates", "options", "message"),
    [
        ("text ~ x", {"family": "ordinal"}, "order of the classes of text"),
        ("C(text) ~ x", {"family": "ordinal"}, "order"),
        ("ordered(text) ~ x", {}, r"ordered\(text, levels="),
        (estimator(PLAIN, "rank ~ x"), {}, "family='multinomial'"),
        ("y ~ x", {"family": "ordinal"}, "whole numbers"),
        ("grade ~ 0 + x", {}, "cuts are its intercepts"),
        ("text ~ x", {"family": "poisson"}, "4 classes.*multinomial"),
        (["rank ~ x", glm("rank ~ x", "ordinal")], {}, "would be gaussian"),
        ([glm("event ~ x", "binomial"), glm("event ~ x", "ordinal")], {}, "for every candidate"),
        ("text ~ x", {"event": "good"}, "one against the rest"),
        ("text ~ x", {"threshold": 0.3}, "binary"),
        ("text ~ x", {"calibrate": "platt"}, "binary"),
        ("text ~ x", {"metrics": "auc"}, "binary"),
        ("text ~ x", {"metrics": "rps"}, "ordered"),
        ("grade ~ x", {"metrics": quantile_loss(0.5)}, "not for"),
        ("grade ~ x", {"metrics": sharpe("y")}, "not for"),
        ("text ~ x", {"weights": "times"}, "whole numbers on classes"),
        ("C(t) ~ x", {}, "300 classes"),
    ],
)
def test_refusals(candidates, options, message):
    with pytest.raises(ModselError, match=message):
        compare(candidates, DATA, **options)


def test_scores_are_their_definitions():
    own = Metric("own", lambda y, chances: -np.log(chances[np.arange(len(y)), y.astype(int)]))
    f1 = Metric(
        "f1",
        score=lambda y, chances, sample_weight: metrics.f1_score(
            y, chances.argmax(axis=1), average="macro", sample_weight=sample_weight
        ),
    )
    result = compare({"a": "grade ~ x", "b": "grade ~ 1"}, DATA, cv=5, weights="w", metrics=[own, f1])
    chances, y, w = result.predictions["a"].to_numpy(), DATA["rank"], DATA["w"]
    errors = chances - np.eye(4)[y]
    expected = {
        "log_loss": metrics.log_loss(y, chances, sample_weight=w),
        "own": metrics.log_loss(y, chances, sample_weight=w),
        "brier": np.average((errors**2).sum(axis=1), weights=w),
        "rps": np.average((errors.cumsum(axis=1)[:, :3] ** 2).mean(axis=1), weights=w),
        "accuracy": metrics.accuracy_score(y, chances.argmax(axis=1), sample_weight=w),
        "f1": f1.score(y, chances, w),
    }
    assert {name: result.table.loc["a", f"cv_{name}"] for name in expected} == approx(expected)
    assert result.scores("f1", per="fold").notna().all(axis=None) and result.table["diff_se"].max() > 0


@pytest.mark.parametrize("cv", [KFold(5, repeats=2), StratifiedKFold(5)], ids=["own", "scikit-learn's"])
def test_folds_keep_the_mix_of_classes(cv):
    counts = [np.bincount(DATA["rank"][test]) for _, test in compare("text ~ x", DATA, cv=cv).folds]
    assert np.ptp(counts, axis=0).max() == 1


def test_a_scheme_alone_stratifies_on_classes():
    assert (
        np.ptp([np.bincount(DATA["rank"][test]) for _, test in KFold(5).split(DATA, DATA["text"])], axis=0).max() == 1
    )


def test_a_classifier_equals_the_multinomial_even_without_a_class():
    frame = DATA.assign(text=DATA["text"].mask(DATA["t"] == 0, "awful"))
    result = compare({"own": "text ~ x", "other": estimator(PLAIN, "text ~ x")}, frame, cv=5)
    assert_allclose(result.predictions["own"], result.predictions["other"], atol=1e-5)
    assert result.predictions["own", "awful"].iloc[0] == 0 and result.table["cv_log_loss"].max() < 1.6
    assert all(
        "gave no probability to 'awful', which the training rows lacked in 1 of 5" in note
        for note in result.table["note"]
    )


@pytest.mark.parametrize("absent", [0, 1, 3])
@pytest.mark.parametrize("terms", ["x", "x + (1 | g)"])
def test_an_ordered_class_that_a_fold_lacks_has_no_cut(absent, terms):
    is_held = (DATA["rank"] == absent) | (DATA["t"] < 30)
    found = compare(f"grade ~ {terms}", DATA, cv=[(np.flatnonzero(~is_held), np.flatnonzero(is_held))]).predictions
    expected = compare(f"grade ~ {terms}", DATA[~is_held], cv=None).predict(DATA[is_held])
    assert_allclose(found, expected.reindex(columns=GRADES, fill_value=0), atol=1e-6)


def test_training_rows_of_one_class_sink_nothing():
    frame = DATA.sort_values("rank").assign(t=range(len(DATA)))
    table = compare(
        ["grade ~ x", glm("grade ~ x", "multinomial")], frame, cv=WalkForward("t", splits=3, min_train=20)
    ).table
    assert table["cv_log_loss"].notna().all() and table["note"].str.contains("lacked").all()


def test_predictions_labels_and_intervals():
    fit, new = (
        compare("grade ~ x", DATA, cv=None).chosen,
        pd.DataFrame({"x": [-9, np.nan, 1, 12]}, list("abcd")).assign(note=""),
    )
    chances, labels, limits = fit.predict(new), fit.classify(new), fit.predict(new, "prediction", 0.6)
    assert_allclose(chances.sum(axis=1, skipna=False), [1, np.nan, 1, 1])
    assert labels.dtype == DATA["grade"].dtype and list(labels.dropna()) == list(chances.dropna().idxmax(axis=1))
    assert limits.loc["a"].tolist() == ["poor"] * 3 and limits.loc["c", ["low", "high"]].tolist() == ["poor", "good"]
    assert limits.loc["b"].isna().all() and fit.predict(new[1:2], "confidence").isna().all(axis=None)
    with pytest.raises(ModselError, match="without an order"):
        compare("text ~ x", DATA, cv=None).predict(new, "prediction")


def test_a_frequency_table_is_its_rows():
    cells = DATA.groupby(["text", "f"]).size().reset_index(name="n")
    one, other = (
        compare("text ~ f", cells, cv=LeaveOneOut(), weights="n", weights_type="frequency"),
        compare("text ~ f", DATA, cv=LeaveOneOut()),
    )
    assert_allclose(
        one.table[["bic", "cv_log_loss", "cv_brier"]], other.table[["bic", "cv_log_loss", "cv_brier"]], rtol=1e-6
    )
    assert_allclose(one.predictions.sum(axis=1), 1)


def test_a_perfect_test_still_allows_for_surprises():
    frame = DATA.assign(band=np.digitize(DATA["z"], [-0.5, 0.5]))
    test = compare("C(band) ~ z", frame, cv=2)
    scores = test.evaluate(frame[(frame["z"].abs() - 0.5).abs() > 0.1][:40]).table
    assert scores.loc["brier", "estimate"] < 1e-6 and scores.loc["brier", "high"] > 0.1


@pytest.mark.parametrize("response", ["text", "event"])
def test_the_confusion_plot_shows_held_out_classes(response):
    result = compare(f"{response} ~ x + f", DATA, cv=3, **({"threshold": 0.17} if response == "event" else {}))
    chances = result.predictions.droplevel(0, axis=1) if response == "text" else result.predictions.squeeze()
    given = chances.idxmax(axis=1) if response == "text" else 1 * (chances >= 0.17)
    assert_allclose(
        result.plot("confusion").images[0].get_array(),
        metrics.confusion_matrix(DATA[response], given, normalize="true"),
    )
    study = nested(f"{response} ~ x", DATA, outer=2, cv=2)
    assert all(
        one.plot(kind).has_data()
        for one in (study, study.evaluate(DATA))
        for kind in ("confusion", "roc", "reliability")
    )
    pyplot.close("all")


@pytest.mark.parametrize(
    ("y", "options", "family"),
    [("text", {}, "multinomial"), ("grade", {}, "ordinal"), ("rank", {"family": "ordinal"}, "ordinal")],
)
def test_the_classifier_takes_any_number_of_classes(y, options, family):
    adapter = NestedClassifier("y ~ x", outer=2, cv=2, **options).fit(DATA[["x"]], DATA[y])
    expected = compare(f"{y} ~ x", DATA, cv=None, family=family).predict(DATA)
    assert list(adapter.classes_) == sorted(set(DATA[y]))
    assert_allclose(adapter.predict_proba(DATA[["x"]]), expected[adapter.classes_])
    assert list(adapter.predict(DATA[["x"]])) == list(expected.idxmax(axis=1))


@pytest.mark.parametrize("y", ["rank", "text"])
@pytest.mark.parametrize("lost", [1, 2])
def test_the_classifier_keeps_a_column_for_a_class_with_no_complete_row(y, lost):
    is_lost = DATA["rank"] < lost
    adapter = NestedClassifier("y ~ x", outer=2, cv=2).fit(DATA[["x"]].mask(is_lost, axis=0), DATA[y])
    expected = compare(f"{y} ~ x", DATA[~is_lost], cv=None, family="multinomial")
    assert_allclose(
        adapter.predict_proba(DATA[["x"]]), expected.predict(DATA).reindex(columns=adapter.classes_, fill_value=0)
    )
    assert list(adapter.predict(DATA[["x"]])) == list(expected.classify(DATA))


@pytest.mark.parametrize(("response", "family"), [("text", "multinomial"), ("grade", "ordinal"), ("rank", "ordinal")])
def test_a_class_in_the_test_rows_alone_has_no_probability(response, family):
    is_test = (DATA["rank"] == 1) | (DATA["t"] < 40)
    test = compare(f"{response} ~ x", holdout(DATA[~is_test], test=DATA[is_test]), cv=None, family=family).final_test()
    pairs = [(np.flatnonzero(~is_test), np.flatnonzero(is_test))]
    expected = compare(f"{response} ~ x", DATA, cv=pairs, family=family).table.iloc[0]
    assert_allclose(test.scores, expected[[f"cv_{name}" for name in test.scores.index]].astype(float), rtol=1e-6)
    assert any("gives no probability" in note for note in test.notes) and test.predictions.shape[1] == 4
    assert test.plot().has_data() and test.quantile_residuals().notna().all()
    pyplot.close("all")


def test_a_far_row_is_sure_of_its_class():
    limits = compare("grade ~ x", DATA, cv=None).predict({"x": 90}, "confidence")
    assert limits["low", "best"].item() > 0.999 and limits["high", "poor"].item() < 0.001


@pytest.mark.parametrize("rule", ["min", "stack"])
@pytest.mark.parametrize("kind", ["ordinal", "search", "grid"])
def test_the_final_test_learns_a_class_from_the_validation_rows(kind, rule):
    from sklearn.neighbors import KNeighborsClassifier

    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"x": rng.normal(size=100), "t": range(100), "y": rng.choice([1, 2, 4], 100)})
    frame.loc[[70, 71, 95], "y"] = 3
    candidate = {
        "ordinal": "y ~ x",
        "search": subsets("y ~ x"),
        "grid": estimator(KNeighborsClassifier(), "y ~ x", grid={"n_neighbors": [30, 40]}),
    }[kind]
    split = holdout(frame, time="t", validation=0.2)
    test = compare([candidate, "y ~ t"], split, family="ordinal", cv=2, rule=rule).final_test()
    assert test.predictions.columns.tolist() == [1, 2, 3, 4] and test.predictions[3].max() > 0
