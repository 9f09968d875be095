"""Plots that set candidates, or their terms, side by side."""

from typing import Any

import numpy as np
import pandas as pd
lazy from matplotlib.axes import Axes

from modsel.errors import counted
from modsel.report.axes import (
    BLUE,
    FONT,
    GREY,
    LITERAL,
    PALE,
    RED,
    flag_undrawn,
    floats,
    label_axes,
    legend,
    named_rows,
    off_scale,
    prepare,
    shorten,
)


def differences(frame: pd.DataFrame, label: str, ax: Axes | None = None) -> Axes:
    """Each candidate's paired distance from the best, with its interval."""
    ax, places = named_rows(ax, frame.index)
    diff, low, high = floats(frame[["diff", "low", "high"]]).T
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
    scores = floats(frame)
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
    delta, weight = floats(frame[["delta", "weight"]]).T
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
    k, score, se = floats(frame[["k", "score", "se"]]).T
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
    ax.plot(*floats(frame[["penalty", "score"]]).T, color=BLUE, linewidth=0.8, zorder=1, scaley=False)
    marked = frame.iloc[np.unique(np.linspace(0, len(frame) - 1, 10).round().astype(int))]
    top = ax.secondary_xaxis("top")
    top.set_xticks(marked["penalty"], [f"{k:.3g}" if k < 100 else f"{k:.0f}" for k in marked["k"]], fontsize=FONT - 1)
    top.minorticks_off()
    top.set_xlabel("k", fontsize=FONT)
    label_axes(ax, "penalty", label)
    return ax


def choices(counts: pd.Series, ax: Axes | None = None) -> Axes:
    """How many outer folds chose each candidate."""
    ax, places = named_rows(ax, counts.index)
    ax.barh(places, counts.to_numpy(float), height=1, color=BLUE)
    ax.locator_params(axis="x", integer=True)
    label_axes(ax, "outer folds won")
    return ax
