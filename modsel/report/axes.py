"""What the plots share: axes, labels and legends in which users' text stays text."""

import re
from collections.abc import Iterable, Mapping
from importlib.util import find_spec
from itertools import groupby
from statistics import median_low
from typing import Any

import numpy as np
import pandas as pd
lazy from matplotlib import pyplot
lazy from matplotlib.axes import Axes

from modsel.errors import ModselError
from modsel.report.lines import display_width, flatten, wrap

# Okabe and Ito's colours, which colour-blind readers can tell apart.
BLUE, RED, GREY, PALE = "#0072B2", "#D55E00", "#707070", "#D0D0D0"
COLOURS = (BLUE, RED, "#009E73", "#CC79A7", "#E69F00", "#56B4E9")
LITERAL: dict[str, Any] = {"parse_math": False, "usetex": False}
NAME = 44  # characters in a line of a name
FONT = 9
LIGHT = "#BBD7EA"
CROWD = 5000  # more points than this are drawn as a density


def prepare(ax: Axes | None, width: float = 5.5, height: float = 3.6) -> Axes:
    """The caller's axes as they are, or new ones on a figure of this size in inches."""
    if find_spec("matplotlib") is None:
        raise ModselError(
            'Plots need matplotlib. Install the plot extra: pip install ".[plot]" in the folder of modsel\'s source.'
        )
    if ax is None:
        ax = pyplot.subplots(figsize=(width, height), layout="compressed")[1]
        ax.spines[["top", "right"]].set_visible(False)
        ax.tick_params(labelsize=FONT)
    elif not isinstance(ax, Axes):
        raise ModselError(f"ax must be one matplotlib Axes, not {type(ax).__name__}. Leave it out for a new figure.")
    return ax


def named_rows(ax: Axes | None, names: Iterable[object]) -> tuple[Axes, np.ndarray]:
    """Axes with the names down their side, first on top, and the place of each."""
    labels = shorten(names)
    heights = np.array([label.count("\n") + 1.5 for label in labels])  # in lines
    places, total = heights.cumsum() - heights / 2, heights.sum() + 1
    widest = max((display_width(line) for label in labels for line in label.split("\n")), default=0)
    is_new = ax is None
    ax = prepare(ax, max(5.5, 3.9 + 0.068 * widest), max(2, 0.9 + 0.15 * total))
    points = ax.bbox.height * 72 / ax.figure.dpi
    size = FONT if is_new else np.clip(points / total / 1.15, 4, FONT)  # the caller's figure cannot grow
    ax.set_yticks(places, labels, fontsize=size, **LITERAL)
    ax.set_ylim(total - 0.5, -0.5)
    ax.tick_params(axis="y", length=0)
    ax.grid(axis="y", color="#EEEEEE")
    ax.set_axisbelow(True)
    return ax, places


def shorten(names: Iterable[object]) -> list[str]:
    """Names wrapped for a plot. Long formulas lose only the terms that all of them share."""
    full = [flatten(name) for name in names]
    terms = {name: re.split(r"\s*\+\s*(?![^()]*\))", name) for name in full if display_width(name) > NAME}
    shared = set.intersection(*map(set, terms.values())) if len(terms) > 1 else set()

    def elided(first: str, *others: str) -> str:
        runs = groupby(others, shared.__contains__)
        return " + ".join([first, *("…" if common else " + ".join(run) for common, run in runs)])

    short = [elided(*terms[name]) if shared and name in terms else name for name in full]
    return ["\n".join(wrap(name, NAME)) for name in (short if len(set(short)) == len(full) else full)]


def label_axes(ax: Axes, x: str, y: str | None = None) -> None:
    ax.set_xlabel("\n".join(wrap(flatten(x), 52)), **LITERAL)
    if y is not None:
        ax.set_ylabel("\n".join(wrap(flatten(y), 36)), **LITERAL)


def legend(ax: Axes, handles: Mapping[str, Any], **place: Any) -> None:
    """A legend above the axes, where it hides no data, unless given another place."""
    columns = len(handles) if 0 < display_width("".join(handles)) < 60 else 1
    place = place or {"loc": "lower left", "bbox_to_anchor": (0, 1), "ncols": columns, "borderpad": 0}
    box = ax.legend(
        list(handles.values()), [""] * len(handles), frameon=False, fontsize=FONT - 1, columnspacing=1.2, **place
    )
    # Set afterwards, because matplotlib drops an entry that starts with an underscore.
    for text, label in zip(box.get_texts(), handles, strict=True):
        text.set(text=label, **LITERAL)


def off_scale(values: np.ndarray, noise: np.ndarray | float) -> np.ndarray:
    """The values so far above the rest, and so far beyond their noise, that drawing them would squash the plot."""
    distances = values - np.fmin.reduce(values, initial=np.inf)
    scales = (sorted(sizes[sizes > 0]) for sizes in (distances, np.atleast_1d(noise)))
    return distances > 100 * max(median_low(sizes or [0]) for sizes in scales)


def flag_undrawn(ax: Axes, places: np.ndarray, values: np.ndarray, wild: np.ndarray) -> None:
    """Say at the edge why a row has no point."""
    for row in np.flatnonzero(wild | np.isnan(values)):
        text = f"{values[row]:.3g} →" if wild[row] else "no value"
        ax.text(0.99, places[row], text, transform=ax.get_yaxis_transform(), ha="right", va="center", size=FONT - 2)


def floats(frame: pd.DataFrame) -> np.ndarray:
    """The frame's numbers, with NaN for all that cannot be drawn."""
    values = frame.astype("Float64").to_numpy(float, na_value=np.nan)
    return np.where(np.isfinite(values), values, np.nan)
