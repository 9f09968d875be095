"""The plots. Each draws on the axes it is given, or on a new figure, and returns the axes."""

from collections.abc import Mapping, Sequence
from itertools import cycle
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
lazy from matplotlib.axes import Axes
lazy from matplotlib.colors import LinearSegmentedColormap, ListedColormap
lazy from matplotlib.patches import Patch

from modsel.errors import counted
from modsel.report.axes import (
    BLUE,
    COLOURS,
    FONT,
    GREY,
    LITERAL,
    PALE,
    RED,
    flag_undrawn,
    label_axes,
    legend,
    named_rows,
    off_scale,
    prepare,
    shorten,
)

ROLES = {"train": "#BBD7EA", "test": RED, "purged": "#333333", "unused": "#F2F2F2"}  # in the order of their codes
CROWD = 5000  # more points than this are drawn as a density


def differences(frame: pd.DataFrame, label: str, ax: Axes | None = None) -> Axes:
    """Each candidate's paired distance from the best, with its interval."""
    ax, places = named_rows(ax, frame.index)
    diff, low, high = _floats(frame[["diff", "low", "high"]]).T
    chosen, tied = frame[["chosen", "tied"]].astype("boolean").fillna(False).to_numpy(bool).T
    wild = off_scale(diff, high - low)
    ax.axvline(0, color=GREY, linewidth=0.8)
    handles = {}
    for name, rows, colour, marker, face in (
        ("chosen", chosen, RED, "D", RED),
        ("not clearly worse", tied & ~chosen, BLUE, "o", BLUE),
        ("worse", ~tied & ~chosen, GREY, "o", "white"),
    ):
        if (rows := rows & np.isfinite(diff) & ~wild).any():
            ax.hlines(places[rows], low[rows], high[rows], color=colour, linewidth=1.3)
            (handles[name],) = ax.plot(diff[rows], places[rows], marker, color=colour, mfc=face, markersize=5)
    flag_undrawn(ax, places, diff, wild)
    legend(ax, handles)
    label_axes(ax, f"{label}: distance from the best")
    return ax


def repeats(frame: pd.DataFrame, label: str, unit: str, ax: Axes | None = None) -> Axes:
    """Each candidate's score in each repeat or path. A line joins the scores that share their folds."""
    ax, places = named_rows(ax, frame.columns)
    scores = _floats(frame)
    means = scores.mean(axis=0)
    wild = off_scale(means, np.ptp(scores, axis=0))
    scores[:, wild] = np.nan
    lines = ax.plot(scores.T, places, "o-", color=BLUE, alpha=0.35, linewidth=0.5, markersize=3.5, markeredgewidth=0)
    (mean,) = ax.plot(means[~wild], places[~wild], "|", color=RED, markersize=10, markeredgewidth=2)
    flag_undrawn(ax, places, means, wild)
    legend(ax, {f"one {unit}": lines[0], f"mean of {counted(len(frame), unit)}": mean})
    label_axes(ax, label)
    return ax


def criteria(frame: pd.DataFrame, label: str, ax: Axes | None = None) -> Axes:
    """Each candidate's distance from the lowest criterion, with its weight in the margin."""
    ax, places = named_rows(ax, frame.index)
    delta, weight = _floats(frame[["delta", "weight"]]).T
    wild = off_scale(delta, 2)
    band = ax.axvspan(0, 2, color=PALE, alpha=0.5, linewidth=0)
    ax.hlines(places[~wild], 0, delta[~wild], color=BLUE, linewidth=1.3)
    ax.plot(delta[~wild], places[~wild], "o", color=BLUE, markersize=5)
    margin: dict[str, Any] = {"xytext": (36, 0), "textcoords": "offset points", "ha": "right"}
    ax.annotate("weight", (1, 1), xycoords="axes fraction", va="bottom", fontsize=FONT, **margin)
    for place, share, name in zip(places, weight, ax.get_yticklabels(), strict=True):
        if np.isfinite(share):
            size = name.get_fontsize()
            ax.annotate(
                f"{share:.3f}", (1, place), xycoords=("axes fraction", "data"), va="center", size=size, **margin
            )
    flag_undrawn(ax, places, delta, wild)
    legend(ax, {"within 2 of the lowest": band})
    label_axes(ax, f"Δ{label}")
    return ax


def importance(values: pd.Series, label: str, ax: Axes | None = None) -> Axes:
    """Each term's summed weight."""
    ax, places = named_rows(ax, values.index)
    ax.barh(places, values.to_numpy(float), height=1, color=BLUE)
    ax.set_xlim(0, 1)
    label_axes(ax, f"importance (summed {label} weight)")
    return ax


def terms(holds: pd.DataFrame, deltas: np.ndarray, weights: np.ndarray, label: str, ax: Axes | None = None) -> Axes:
    """Which terms each model holds. The nearer a row is to the lowest criterion, the darker."""
    rows, names = shorten(holds.index), shorten(holds.columns)
    longest, widest = (max((len(line) for one in own for line in one.split("\n")), default=0) for own in (names, rows))
    height = 0.9 + 0.055 * longest + 0.19 * sum(row.count("\n") + 1 for row in rows)
    ax = prepare(ax, max(4, 1.7 + 0.068 * widest + 0.27 * len(names)), height)
    shades = 0.35 + 0.55 * np.nan_to_num(np.exp(-deltas / 2))
    ax.pcolormesh(np.where(holds, shades[:, None], 0.03), cmap="Blues", vmin=0, vmax=1, edgecolors="white", linewidth=1)
    ax.set_xticks(
        np.arange(len(names)) + 0.5, names, rotation=45, ha="left", rotation_mode="anchor", size=FONT, **LITERAL
    )
    ax.set_yticks(np.arange(len(rows)) + 0.5, rows, size=FONT, **LITERAL)
    ax.set_ylim(len(rows), 0)
    ax.tick_params(length=0, labeltop=True, labelbottom=False)
    ax.spines[:].set_visible(False)
    for shift, header, values, form in ((36, f"Δ{label}", deltas, ".1f"), (74, "weight", weights, ".3f")):
        place: dict[str, Any] = {"xytext": (shift, 0), "textcoords": "offset points", "ha": "right", "size": FONT}
        if np.isfinite(values).any():
            ax.annotate(header, (1, 0), xycoords="axes fraction", va="top", **place)
        for row in np.flatnonzero(np.isfinite(values)):
            ax.annotate(
                f"{values[row]:{form}}", (1, row + 0.5), xycoords=("axes fraction", "data"), va="center", **place
            )
    label_axes(ax, "term", "model")
    ax.xaxis.set_label_position("top")
    return ax


def complexity(
    frame: pd.DataFrame, label: str, band: tuple[float, float], ax: Axes | None = None, **place: Any
) -> Axes:
    """Scores against complexity, with their standard errors and the band within one of the best."""
    ax = prepare(ax)
    k, score, se = _floats(frame[["k", "score", "se"]]).T
    chosen, names = frame["chosen"].to_numpy(bool), shorten(frame.index)
    wild = off_scale(score, se) & ~chosen
    score[wild] = np.nan
    known = k[np.isfinite(k)]
    if known.size and known.max() > 100 * known.min() > 0:
        ax.set_xscale("log")
    elif np.all(known % 1 == 0):
        ax.locator_params(axis="x", integer=True, min_n_ticks=1)
    handles: dict[str, Any] = {"within one SE of the best": ax.axhspan(*band, color=PALE, alpha=0.5, linewidth=0)}
    ax.vlines(k, score - se, score + se, color=np.where(chosen, RED, BLUE).tolist(), linewidth=1)
    ax.plot(k[~chosen], score[~chosen], "o", color=BLUE, markersize=4.5)
    if wild.any():
        top = np.full(wild.sum(), 0.98)
        (handles["off the scale"],) = ax.plot(k[wild], top, "^", color=GREY, transform=ax.get_xaxis_transform())
    for row in np.flatnonzero(chosen):
        (handles[f"chosen: {names[row]}"],) = ax.plot(k[row], score[row], "D", color=RED, markersize=6)
    # Names are written beside their points only where they cannot run into each other.
    if len(set(known)) == len(names) <= 10 and all(len(name) <= 12 for name in names):
        for name, point in zip(names, zip(k, score, strict=True), strict=True):
            ax.annotate(name, point, (4, 4), textcoords="offset points", rotation=45, size=FONT - 2, **LITERAL)
    legend(ax, handles, **place)
    label_axes(ax, "complexity (k)", label)
    return ax


def path(frame: pd.DataFrame, label: str, band: tuple[float, float], ax: Axes | None = None) -> Axes:
    """The same along a path of penalties, with k at the top."""
    frame = frame.sort_values("penalty")
    ax = complexity(frame.assign(k=frame["penalty"]), label, band, ax, loc="best")
    ax.set_xscale("log")
    ax.plot(*_floats(frame[["penalty", "score"]]).T, color=BLUE, linewidth=0.8, zorder=1, scaley=False)
    marked = frame.iloc[np.unique(np.linspace(0, len(frame) - 1, 10).round().astype(int))]
    top = ax.secondary_xaxis("top")
    top.set_xticks(marked["penalty"], [f"{k:.3g}" if k < 100 else f"{k:.0f}" for k in marked["k"]], fontsize=FONT - 1)
    top.minorticks_off()
    top.set_xlabel("k", fontsize=FONT)
    label_axes(ax, "penalty", label)
    return ax


def reliability(
    curves: Mapping[str, tuple[ArrayLike, ArrayLike]], weights: ArrayLike | None, ax: Axes | None = None
) -> Axes:
    """The observed rate against the predicted probability, in up to ten bins of about equal weight."""
    points = {name: _binned(probability, y, weights, 10) for name, (y, probability) in curves.items()}
    ax = _curves(ax, points, "o")
    # With a rare event every point lies near zero.
    top = min(1, 1.1 * max((np.max(pair, initial=0) for pair in points.values()), default=1)) or 1
    ax.set(xlim=(-0.02 * top, 1.02 * top), ylim=(-0.02 * top, 1.02 * top))
    label_axes(ax, "predicted probability", "observed rate")
    return ax


def roc(curves: Mapping[str, tuple[ArrayLike, ArrayLike]], ax: Axes | None = None) -> Axes:
    """True against false positive rates."""
    ax = _curves(ax, curves, "")
    ax.set(xlim=(-0.02, 1.02), ylim=(-0.02, 1.02))
    label_axes(ax, "false positive rate", "true positive rate")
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
        shades = LinearSegmentedColormap.from_list("rows", [ROLES["train"], BLUE, "#00304D"])
        density = ax.hexbin(x, y, gridsize=70, bins="log", mincnt=1, cmap=shades, linewidths=0.2)
        ax.figure.colorbar(density, ax=ax, label="rows", aspect=30)
    ax.axhline(0, color=GREY, linewidth=0.8)
    (trend,) = ax.plot(*_binned(x, y, None, int(np.clip(x.size // 30, 3, 30))), ".-", color=RED, linewidth=1.3)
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


def folds(roles: np.ndarray, label: str, ax: Axes | None = None, total: int | None = None) -> Axes:
    """The role of each row in each fold: 0 train, 1 test, 2 purged, 3 unused. Rows may be a spread of a `total`."""
    count, rows = roles.shape
    ax = prepare(ax, 6, min(5, 1.3 + 0.2 * count))
    shown = roles[:: 1 + count // CROWD, :: 1 + rows // CROWD]  # still finer than a printed page
    colours = ListedColormap(list(ROLES.values()))
    extent = (0.5, (total or rows) + 0.5, count + 0.5, 0.5)
    ax.imshow(shown, colours, vmin=-0.5, vmax=3.5, extent=extent, aspect="auto", interpolation="nearest")
    ax.locator_params(integer=True, min_n_ticks=1)
    ax.ticklabel_format(style="plain")
    if count <= 30:
        ax.set_yticks(range(1, count + 1))
        ax.hlines(np.arange(1.5, count), *extent[:2], color="white", linewidth=1.5)
    present = {role: colour for code, (role, colour) in enumerate(ROLES.items()) if (roles == code).any()}
    legend(ax, {role: Patch(facecolor=colour, edgecolor=GREY, linewidth=0.4) for role, colour in present.items()})
    label_axes(ax, label, "fold")
    return ax


def choices(counts: pd.Series, ax: Axes | None = None) -> Axes:
    """How many outer folds chose each candidate."""
    ax, places = named_rows(ax, counts.index)
    ax.barh(places, counts.to_numpy(float), height=1, color=BLUE)
    ax.locator_params(axis="x", integer=True)
    label_axes(ax, "outer folds won")
    return ax


def _floats(frame: pd.DataFrame) -> np.ndarray:
    """The frame's numbers, with NaN for all that cannot be drawn."""
    values = frame.astype("Float64").to_numpy(float, na_value=np.nan)
    return np.where(np.isfinite(values), values, np.nan)


def _binned(x: ArrayLike, y: ArrayLike, weights: ArrayLike | None, bins: int) -> tuple[np.ndarray, np.ndarray]:
    """Weighted means of x and y in bins of x that have about equal weight. Equal values share a bin."""
    rows = np.array([x, y, np.ones(np.shape(x)) if weights is None else weights], dtype=float)
    xs, ys, mass = rows[:, np.isfinite(rows).all(axis=0) & (rows[2] > 0)]
    level = np.unique(xs, return_inverse=True)[1]
    heaps = np.bincount(level, mass)
    member = (bins * (heaps.cumsum() - heaps / 2) / heaps.sum()).astype(int)[level]
    total, x_sum, y_sum = (np.bincount(member, mass * values) for values in (1, xs, ys))
    filled = total > 0
    return x_sum[filled] / total[filled], y_sum[filled] / total[filled]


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
        legend(ax, handles, loc="best" if marker else "lower right")  # searching long curves for a place is slow
    return ax
