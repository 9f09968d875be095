import numpy as np
import pytest
from matplotlib.figure import Figure

from modsel import ModselError
from tests.results.examples import DATA, example

RANKED = ["differences", "repeats", "complexity", "criteria"]
KINDS = {
    "failed": [*RANKED, "residuals", "folds"],
    "lone": [*RANKED, "residuals", "folds"],
    "averaged": [None],
    "searched": ["complexity", "criteria"],
    "grid": [None, "complexity"],
    "trials": ["reliability", "roc"],
    "decided": ["reliability", "roc", "residuals"],
    "paths": [*RANKED, "folds"],
    "validated": ["differences", "repeats", "complexity", "residuals", "folds"],
    "nested": ["choices", "differences", "residuals", "folds"],
    "nested search": ["choices", "criteria"],
    "nested decided": ["reliability", "roc"],
    "evaluated": [None],
    "final": [None, "roc", "residuals"],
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
