"""Plots of predictions against what was observed."""

from collections.abc import Mapping, Sequence
from itertools import cycle
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
lazy from matplotlib.axes import Axes
lazy from matplotlib.colors import LinearSegmentedColormap
lazy from matplotlib.dates import ConciseDateFormatter

from modsel.errors import counted
from modsel.report.axes import (
    BLUE,
    COLOURS,
    CROWD,
    FONT,
    GREY,
    LIGHT,
    LITERAL,
    PALE,
    RED,
    floats,
    label_axes,
    legend,
    prepare,
    shorten,
)


def reliability(
    curves: Mapping[str, tuple[ArrayLike, ArrayLike]],
    weights: ArrayLike | None,
    trials: ArrayLike | None,
    ax: Axes | None = None,
) -> Axes:
    """The observed rate against the probability, in up to ten bins of about equal weight, with Wilson's intervals.

    Beneath is a histogram of the last curve's probabilities.
    """
    bins = {name: _binned(probability, y, weights, trials, 10) for name, (y, probability) in curves.items()}
    ax = _curves(ax, {name: (own[0], own[1]) for name, own in bins.items()}, "o")
    top = max((own[:2].max(initial=0) for own in bins.values()), default=1)
    for (x, rate, count), colour in zip(bins.values(), COLOURS, strict=False):
        pull = 1.96**2 / count
        half = np.sqrt(pull * rate * (1 - rate) + pull**2 / 4)
        low, high = (rate + pull / 2 - half) / (1 + pull), (rate + pull / 2 + half) / (1 + pull)
        ax.vlines(x, low, high, color=colour, linewidth=0.9, alpha=0.6)
        top = max(top, min(high.max(initial=0), 1.5 * top))
    top = min(1, 1.1 * top) or 1  # with a rare event, every point lies near zero
    chances = np.asarray(list(curves.values())[-1][1], float)
    heights, edges = np.histogram(chances.clip(max=top), 50, (0, top), weights=weights)
    ax.stairs(top * (0.11 * heights / heights.max() - 0.14), edges, baseline=-0.14 * top, fill=True, color="#A0A0A0")
    ax.set(xlim=(-0.02 * top, 1.02 * top), ylim=(-0.14 * top, 1.02 * top))
    ax.set_yticks([tick for tick in ax.get_yticks() if 0 <= tick <= 1.02 * top])
    label_axes(ax, "predicted probability", "observed rate, with 95% interval")
    return ax


def roc(curves: Mapping[str, tuple[ArrayLike, ArrayLike]], ax: Axes | None = None) -> Axes:
    """True against false positive rates."""
    ax = _curves(ax, curves, "")
    ax.set(xlim=(-0.02, 1.02), ylim=(-0.02, 1.02))
    label_axes(ax, "false positive rate", "true positive rate")
    return ax


def decision(
    thresholds: np.ndarray, curves: Mapping[str, np.ndarray], of_all: np.ndarray, ax: Axes | None = None
) -> Axes:
    """The net benefit of acting from each threshold up, beside that of acting for everyone or for no one."""
    ax, handles = prepare(ax), {}
    for name, benefit, colour, dashes in zip(
        shorten(curves), curves.values(), COLOURS, cycle(["-", "--", "-."]), strict=False
    ):
        (handles[name],) = ax.plot(thresholds, benefit, color=colour, linestyle=dashes, linewidth=1.4)
    (handles["treat all"],) = ax.plot(thresholds, of_all, color=GREY, linewidth=1)
    handles["treat none"] = ax.axhline(0, color="black", linewidth=0.8, linestyle=":")
    top = of_all[0] or 1
    ax.set(xlim=(0, thresholds[-1]), ylim=(-0.2 * top, 1.1 * top))
    legend(ax, handles, loc="upper right")
    label_axes(ax, "threshold probability", "net benefit")
    return ax


def confusion(weights: np.ndarray, labels: Sequence[str], label: str, ax: Axes | None = None) -> Axes:
    """How the rows of each class were classed. `weights` is shaped (observed, predicted)."""
    count, side = len(labels), min(3 + 0.3 * len(labels), 12)
    ax = prepare(ax, side + 0.8, side)
    totals = weights.sum(axis=1, keepdims=True)
    shares = np.divide(weights, totals, out=np.full(weights.shape, np.nan), where=totals > 0)
    image = ax.imshow(shares, "Blues", vmin=0, vmax=1)
    ax.figure.colorbar(image, ax=ax, label="share of the observed class", aspect=30)
    names, size = shorten(labels), min(FONT, 500 / count)
    slant: dict[str, Any] = {"rotation": 45, "ha": "right", "rotation_mode": "anchor"}
    ax.set_xticks(range(count), names, fontsize=size, **(slant if count * max(map(len, names)) > 30 else {}), **LITERAL)
    rows = [f"{name} ({share:.0%})" for name, share in zip(names, totals[:, 0] / totals.sum(), strict=True)]
    ax.set_yticks(range(count), rows, fontsize=size, **LITERAL)
    ax.tick_params(length=0)
    for row, column in np.argwhere(shares >= 0.005) if count <= 26 else ():
        share = shares[row, column]
        ax.text(column, row, f"{share:.0%}", ha="center", va="center", size=FONT - 1, c="w" if share > 0.6 else "k")
    label_axes(ax, f"predicted {label}", f"observed {label} (share of rows)")
    return ax


def residuals(predicted: ArrayLike, residual: ArrayLike, label: str, ax: Axes | None = None) -> Axes:
    """Held-out residuals against predictions, with their mean in bins."""
    ax = prepare(ax)
    pairs = np.array([predicted, residual], dtype=float)
    x, y = pairs[:, np.isfinite(pairs).all(axis=0)]
    if x.size <= CROWD:
        ax.scatter(x, y, s=10, color=BLUE, alpha=0.5 if x.size < 1000 else 0.25, linewidths=0)
    else:
        # The palest shade still shows a lone outlier.
        shades = LinearSegmentedColormap.from_list("rows", [LIGHT, BLUE, "#00304D"])
        density = ax.hexbin(x, y, gridsize=70, bins="log", mincnt=1, cmap=shades, linewidths=0.2)
        ax.figure.colorbar(density, ax=ax, label="rows", aspect=30)
    ax.axhline(0, color=GREY, linewidth=0.8)
    (trend,) = ax.plot(
        *_binned(x, y, None, None, int(np.clip(x.size // 30, 3, 30)))[:2], ".-", color=RED, linewidth=1.3
    )
    legend(ax, {"mean residual": trend})
    label_axes(ax, f"predicted {label}", "held-out residual")
    return ax


def uniformity(levels: ArrayLike, weights: ArrayLike | None, label: str, ax: Axes | None = None) -> Axes:
    """Quantile residuals on the uniform scale, against a uniform sample's, with Kolmogorov's 95% band."""
    ax = prepare(ax, 4, 4)
    pairs = np.array([levels, np.ones(np.shape(levels)) if weights is None else weights], dtype=float)
    pairs = pairs[:, np.isfinite(pairs[0])]
    observed, shares = pairs[:, pairs[0].argsort()] / [[1], [pairs[1].sum()]]
    expected, root_n = shares.cumsum() - shares / 2, (shares @ shares) ** -0.5
    margin, ends = 1.358 / (root_n + 0.12 + 0.11 / root_n), np.array([0, 1])  # Stephens's form, for any n
    band = ax.fill_between(ends, ends - margin, ends + margin, color=PALE, alpha=0.5, linewidth=0)
    ax.plot(ends, ends, color=GREY, linewidth=0.8, linestyle=":")
    shown = np.unique(np.linspace(0, len(observed) - 1, CROWD).round().astype(int))
    ax.plot(expected[shown], observed[shown], ".", color=BLUE, markersize=3 if len(shown) > 200 else 5)
    ax.set(xlim=(-0.02, 1.02), ylim=(-0.02, 1.02))
    ax.set_box_aspect(1)
    legend(ax, {"95% band, for independent rows": band}, loc="upper left")
    label_axes(ax, "uniform quantile", f"{label} residual, as a probability")
    return ax


def forecasts(frame: pd.DataFrame, starts: ArrayLike, label: str, ax: Axes | None = None) -> Axes:
    """What was observed and predicted, by time, with any limits. `starts` are the first times of the folds."""
    ax, time, handles = prepare(ax, 7, 3.4), frame.index, dict[str, Any]()
    low, high, observed, predicted = floats(frame[["low", "high", "observed", "predicted"]]).T
    if not pd.api.types.is_any_real_numeric_dtype(time) and time.dtype.kind != "M":
        marked = np.unique(np.linspace(0, len(time) - 1, 8).round().astype(int))
        ax.set_xticks(marked, shorten(time[marked]), **LITERAL)
        time, starts = np.arange(len(time)), time.get_indexer(starts)
    elif time.dtype.kind == "i":
        ax.locator_params(axis="x", integer=True)
    steps = np.diff(time.asi8 if time.dtype.kind == "M" else time)
    gaps = 1 + np.flatnonzero(steps > 10 * np.median(steps)) if len(steps) else []  # which no line should bridge
    time = pd.Index(time)[np.sort(np.append(np.arange(len(time)), gaps)).astype(int)]
    low, high, observed, predicted = (np.insert(own, gaps, np.nan) for own in (low, high, observed, predicted))
    (handles["observed"],) = ax.plot(time, observed, ".", color="#333333", markersize=4 if len(time) < 300 else 2)
    (handles["forecast"],) = ax.plot(time, predicted, color=BLUE, linewidth=1.2)
    if np.isfinite(low).any():
        handles["95% prediction interval"] = ax.fill_between(time, low, high, color=LIGHT, alpha=0.6, linewidth=0)
    if 1 < np.size(starts) <= 30:
        handles["refitted"] = ax.vlines(starts, 0, 1, PALE, linewidth=0.8, zorder=0, transform=ax.get_xaxis_transform())
    if frame.index.dtype.kind == "M":
        ax.xaxis.set_major_formatter(ConciseDateFormatter(ax.xaxis.get_major_locator(), frame.index.tz))
    legend(ax, handles)
    label_axes(ax, str(frame.index.name), label)
    return ax


def _binned(x: ArrayLike, y: ArrayLike, weights: ArrayLike | None, trials: ArrayLike | None, bins: int) -> np.ndarray:
    """In bins of x of about equal weight: the means of x and y, and the effective trials. Equal values share a bin."""
    rows = np.array([x, y, *(np.ones(np.shape(x)) if own is None else own for own in (weights, trials))], dtype=float)
    xs, ys, mass, counts = rows[:, np.isfinite(rows).all(axis=0) & (rows[2] > 0)]
    level = np.unique(xs, return_inverse=True)[1]
    heaps = np.bincount(level, mass)
    member = (bins * (heaps.cumsum() - heaps / 2) / heaps.sum()).astype(int)[level]
    sums = np.array([np.bincount(member, mass * values) for values in (1, xs, ys, mass / counts)])
    total, x_sum, y_sum, squares = sums[:, sums[0] > 0]
    return np.array([x_sum / total, y_sum / total, total**2 / squares])


def _curves(ax: Axes | None, curves: Mapping[str, tuple[ArrayLike, ArrayLike]], marker: str) -> Axes:
    """Curves in a square, about its diagonal. Only the first few have colours and names of their own."""
    names = shorten(list(curves))[: len(COLOURS)]
    beside = any(len(name) > 20 for name in names)
    ax = prepare(ax, 7.4 if beside else 4, 4)
    ax.plot([0, 1], [0, 1], color=GREY, linewidth=0.8, linestyle=":")
    points, handles = list(curves.values()), {}
    for name, pair, colour, dashes in zip(names, points, COLOURS, cycle(["-", "--", "-."]), strict=False):
        (handles[name],) = ax.plot(*pair, color=colour, linestyle=dashes, marker=marker, markersize=4, linewidth=1.3)
    for pair in points[len(names) :]:
        (handles[counted(len(points) - len(names), "other")],) = ax.plot(*pair, color=PALE, linewidth=0.6, zorder=1)
    ax.set_box_aspect(1)
    if beside:
        legend(ax, handles, loc="upper left", bbox_to_anchor=(1, 1))
    else:
        legend(ax, handles, loc="upper left" if marker else "lower right")
    return ax
