"""Plots of estimates with their intervals."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
lazy from matplotlib.axes import Axes
lazy from matplotlib.ticker import LogLocator, MaxNLocator

from modsel.report.axes import (
    BLUE,
    COLOURS,
    GREY,
    LITERAL,
    flag_undrawn,
    floats,
    label_axes,
    legend,
    named_rows,
    prepare,
    shorten,
)


def intervals(frame: pd.DataFrame, label: str, line: float, is_log: bool = False, ax: Axes | None = None) -> Axes:
    """Named estimates with their limits, beside a line to judge them by."""
    ax, places = named_rows(ax, frame.index)
    estimate, low, high = floats(frame[["estimate", "low", "high"]]).T
    ax.axvline(line, color=GREY, linewidth=0.8)
    ax.hlines(places, low, high, color=BLUE, linewidth=1.3)
    ax.plot(estimate, places, "o", color=BLUE, markersize=5)
    if is_log:
        ax.set_xscale("log")
        decades = np.ptp(np.log10(ax.get_xlim()))
        ax.xaxis.set_major_locator(
            MaxNLocator(6) if decades < 0.7 else LogLocator(subs=(1, 2, 5) if decades < 3 else (1,))
        )
        ax.xaxis.set_major_formatter("{x:g}")
        ax.minorticks_off()
    flag_undrawn(ax, places, estimate, np.zeros(len(places), bool))
    label_axes(ax, label)
    return ax


def effects(curves: Mapping[str, pd.DataFrame], is_discrete: bool, x: str, y: str, ax: Axes | None = None) -> Axes:
    """Each frame has `prediction`, `low` and `high`, by the same values of a predictor."""
    ax, handles = prepare(ax), {}
    for number, (name, frame) in enumerate(zip(shorten(curves), curves.values(), strict=True)):
        (mean, low, high), colour = floats(frame[["prediction", "low", "high"]]).T, COLOURS[number % len(COLOURS)]
        if is_discrete:
            places = np.arange(len(frame)) + 0.6 * ((number + 0.5) / len(curves) - 0.5)
            ax.vlines(places, low, high, color=colour, linewidth=1.3)
            (handles[name],) = ax.plot(places, mean, "osD^"[number // len(COLOURS) % 4], color=colour, markersize=5)
        else:
            ax.fill_between(frame.index, low, high, color=colour, alpha=0.18, linewidth=0)
            dashes = ("-", "--", "-.", ":")[number // len(COLOURS) % 4]
            (handles[name],) = ax.plot(frame.index, mean, color=colour, linestyle=dashes, linewidth=1.5)
    if is_discrete:
        names = shorten(frame.index)
        slant: dict[str, Any] = {"rotation": 45, "ha": "right", "rotation_mode": "anchor"}
        ax.set_xticks(range(len(names)), names, **(slant if len(names) * max(map(len, names)) > 50 else {}), **LITERAL)
        ax.set_xlim(-0.5, len(names) - 0.5)
    if len(curves) > 1:
        legend(ax, handles)
    label_axes(ax, x, y)
    return ax
