import numpy as np
import pytest
from matplotlib.figure import Figure

from modsel import LeaveOneOut, ModselError, WalkForward, compare
from tests.models.examples import TESTED
from tests.results.examples import DATA, example

RANKED = ["differences", "repeats", "complexity", "criteria"]
KINDS = {
    "failed": [*RANKED, "residuals", "folds"],
    "lone": [*RANKED, "residuals", "folds", "groups", "coefficients"],
    "averaged": [None],
    "searched": ["complexity", "criteria"],
    "grid": [None, "complexity"],
    "trials": ["reliability", "roc", "decision"],
    "decided": ["reliability", "roc", "residuals"],
    "paths": [*RANKED, "folds", "forecasts"],
    "validated": ["differences", "repeats", "complexity", "residuals", "folds", "forecasts"],
    "nested": ["choices", "forecasts", "differences", "residuals", "folds"],
    "nested search": ["choices", "criteria"],
    "nested decided": ["reliability", "roc", "decision"],
    "evaluated": [None],
    "final": [None, "roc", "residuals", "decision", "coefficients"],
}


def drawn(name, kind):
    ax = Figure().subplots()
    assert example(name).plot(kind, ax) is ax
    return ax


def points(ax):
    parts = [line.get_xydata() for line in ax.lines] + [dots.get_offsets() for dots in ax.collections]
    return np.vstack([np.asarray(part, float) for part in parts])


def holds(values, wanted):
    return np.isclose(np.asarray(wanted)[:, None], values).any(axis=1).all()


@pytest.mark.parametrize(("name", "kind"), [(name, kind) for name, kinds in KINDS.items() for kind in kinds])
def test_each_plot_draws_on_the_given_axes(name, kind):
    ax = drawn(name, kind)
    ax.figure.draw_without_rendering()
    assert ax.has_data() and ax.get_xlabel()


def test_the_default_shows_each_difference_best_first():
    ax, table = drawn("plain", None), example("plain").table
    assert [label.get_text() for label in ax.get_yticklabels()] == table.index.tolist()
    assert holds(points(ax)[:, 0], table["diff"]) and "CV RMSE" in ax.get_xlabel()


def test_scores_are_drawn_for_each_path():
    assert holds(points(drawn("paths", "repeats"))[:, 0], example("paths").by_repeat.to_numpy().ravel())


def test_residuals_are_out_of_fold():
    result = example("plain")
    residuals = DATA.y.to_numpy() - result.predictions[result.best].to_numpy()
    assert holds(points(drawn("plain", "residuals"))[:, 1], residuals)


@pytest.mark.parametrize(
    ("name", "kind", "words"),
    [("nested decided", "reliability", ["raw", "calibrated"]), ("paths", "folds", ["train", "test", "purged"])],
)
def test_legends_name_what_is_drawn(name, kind, words):
    legend = " ".join(text.get_text() for text in drawn(name, kind).get_legend().get_texts())
    assert all(word in legend for word in words)


@pytest.mark.parametrize(
    ("name", "kind", "message"),
    [
        ("plain", "residual", "'residuals'"),
        ("plain", "roc", "'roc'.*'differences'"),
        ("plain", "choices", "nested"),
        ("criteria", "differences", "'criteria'"),
        ("grid", "criteria", "'criteria'"),
    ],
)
def test_refusals(name, kind, message):
    with pytest.raises(ModselError, match=message):
        drawn(name, kind)


def test_an_roc_curve_needs_both_classes():
    with pytest.raises(ModselError, match="class"):
        example("decided").evaluate(DATA[DATA.b == 1]).plot("roc", Figure().subplots())


def test_the_decision_curve_passes_through_the_net_benefit():
    result = compare("event ~ x", TESTED[:120], cv=None)
    threshold, benefit = result.evaluate(TESTED[120:]).plot("decision", Figure().subplots()).lines[0].get_xydata()[40]
    at = compare("event ~ x", TESTED[:120], cv=None, threshold=threshold)
    assert benefit == pytest.approx(at.evaluate(TESTED[120:], metrics="net_benefit").scores["net_benefit"])


def test_forecasts_are_the_held_out_predictions_in_the_order_of_time():
    frame = TESTED.assign(day=np.arange(len(TESTED))[::-1])
    result = compare("y ~ x", frame, cv=WalkForward("day"))
    observed, predicted = (line.get_ydata() for line in result.plot("forecasts", Figure().subplots()).lines)
    held_out = result.predictions.loc[0, "y ~ x"][::-1]
    np.testing.assert_allclose([observed, predicted], [frame["y"][held_out.index], held_out])


def test_coefficients_and_groups_are_drawn_with_their_limits():
    result = compare("event ~ x + f", TESTED, cv=LeaveOneOut("site"))
    ratios = result.plot("coefficients", Figure().subplots(), exponentiate=True).collections[0].get_segments()
    np.testing.assert_allclose(np.array(ratios)[..., 0], np.exp(result.coefficients[["low", "high"]][1:]))
    groups = result.plot("groups", Figure().subplots(), metric="brier").collections[0].get_segments()
    expected = result.by_group.xs("brier", level="metric").sort_values("estimate")
    np.testing.assert_allclose(np.array(groups)[..., 0], expected[["low", "high"]])


def test_an_option_of_another_plot_is_refused():
    with pytest.raises(ModselError, match="takes no term="):
        example("plain").plot("differences", term="x")
