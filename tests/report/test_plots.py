import sys

import numpy as np
import pandas as pd
import pytest
from scipy.stats import binomtest

from modsel.errors import ModselError
from modsel.report import plots
from modsel.report.axes import shorten

pytest.importorskip("matplotlib").use("agg")
pyplot = pytest.importorskip("matplotlib.pyplot")

BROKEN = r"_a $\nonsense{$"  # matplotlib raises if it reads this as mathematics
SHARED = "mpg ~ horsepower + weight + displacement + C(origin) + I(year + age)"


def draw(kind, names, ax=None):
    steps = np.linspace(0, 1, len(names))
    values = np.where(steps < 1, steps, np.nan)  # the last candidate failed
    frame = pd.DataFrame({"diff": values, "low": values - 0.1, "high": values + 0.1}, index=names)
    frame = frame.assign(tied=steps < 0.2, chosen=steps == 0, delta=values, weight=values)
    frame = frame.assign(k=range(len(names)), score=values, se=0.1)
    arguments = {
        "differences": (frame, BROKEN),
        "repeats": (frame[["low", "high"]].T, BROKEN, "path"),
        "criteria": (frame, BROKEN),
        "complexity": (frame, BROKEN, (0, 0.1)),
        "reliability": ({BROKEN: (steps > 0.5, steps)}, None, None),
        "confusion": (np.eye(len(names)), names, BROKEN),
        "roc": (dict.fromkeys(names, (steps, steps**0.5)),),
        "residuals": (steps, values, BROKEN),
        "folds": (np.array([[0, 2, 1, 3], [0, 0, 2, 1]]), BROKEN),
        "choices": (pd.Series(range(len(names)), names),),
    }
    return getattr(plots, kind)(*arguments[kind], ax)


KINDS = ["differences", "repeats", "criteria", "complexity", "reliability", "roc", "residuals", "folds", "choices"]
KINDS += ["confusion"]


@pytest.mark.parametrize("kind", KINDS)
def test_draws_on_the_given_axes_with_text_as_text(kind):
    figure, ax = pyplot.subplots()
    assert draw(kind, [BROKEN, "b", "c"], ax) is ax
    figure.canvas.draw()
    assert pyplot.get_fignums() == [figure.number]


@pytest.mark.parametrize("kind", ["differences", "repeats", "criteria", "complexity", "roc", "choices"])
def test_thirty_long_names_stay_inside_the_figure(kind):
    figure = draw(kind, [f"{SHARED} + {'a_long_term + ' * (i % 4)}x{i}" for i in range(29, -1, -1)]).figure
    figure.canvas.draw()
    drawn, page = figure.get_tightbbox(), figure.bbox_inches.padded(0.01)
    assert page.contains(*drawn.min) and page.contains(*drawn.max)


def test_long_names_lose_only_what_they_share():
    assert shorten([f"{SHARED} + a", f"{SHARED} + b:c", "null"]) == [
        "mpg ~ horsepower + … + a",
        "mpg ~ horsepower + … + b:c",
        "null",
    ]
    assert shorten([SHARED])[0].split() == SHARED.split()
    assert len(set(shorten([f"{SHARED} + a + b", f"{SHARED} + b + a"]))) == 2


def test_a_wild_candidate_is_written_at_the_edge():
    diff = np.array([0, 0.1, 0.3, 5e6])
    frame = pd.DataFrame({"diff": diff, "low": diff / 2, "high": diff * 2, "tied": False, "chosen": diff == 0})
    ax = plots.differences(frame, "CV RMSE")
    assert ax.get_xlim()[1] < 1
    assert [text.get_text() for text in ax.texts] == ["5e+06 →"]


def test_reliability_weighs_rows_and_keeps_ties_together():
    ax = plots.reliability({"raw": ([0, 1, 0, 1, 1], [0.2, 0.2, 0.8, 0.8, 0.5])}, np.array([3, 1, 1, 4, 0]), None)
    np.testing.assert_allclose(ax.lines[-1].get_xydata(), [[0.2, 0.25], [0.8, 0.8]])


def test_many_residuals_become_a_density():
    x, y = np.random.default_rng(0).normal(size=(2, 50_000))
    (density,) = plots.residuals(x, y, "y").collections
    assert len(density.get_array()) < 5000
    assert density.get_array().sum() == 50_000


def test_the_legend_of_folds_names_only_the_roles_present():
    ax = plots.folds(np.eye(3, dtype=int), "row")
    assert [text.get_text() for text in ax.get_legend().get_texts()] == ["train", "test"]


@pytest.mark.parametrize("kind", KINDS)
def test_missing_matplotlib_names_the_extra(kind, monkeypatch):
    for module in [name for name in sys.modules if name.startswith("matplotlib")]:
        monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(ModselError, match=r"\.\[plot\]"):
        draw(kind, ["a", "b"])


def test_bad_axes():
    with pytest.raises(ModselError, match="one matplotlib Axes"):
        draw("choices", ["a"], pyplot.subplots(2)[1])


def test_reliability_has_wilsons_intervals_and_the_spread_of_the_predictions():
    ax = plots.reliability({"raw": ([0.3, 0.8], [0.2, 0.7])}, np.array([20, 60]), np.array([20, 60]))
    expected = [binomtest(*counts).proportion_ci(method="wilson") for counts in ((6, 20), (48, 60))]
    np.testing.assert_allclose([line[:, 1] for line in ax.collections[0].get_segments()], expected, atol=1e-4)
    heights, _, baseline = ax.patches[0].get_data()
    assert sorted(heights - baseline)[-2] == pytest.approx((heights - baseline).max() / 3)
