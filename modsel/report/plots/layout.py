"""The plot of which rows each fold uses."""

import numpy as np
lazy from matplotlib.axes import Axes
lazy from matplotlib.colors import ListedColormap
lazy from matplotlib.patches import Patch

from modsel.report.axes import (
    CROWD,
    GREY,
    LIGHT,
    RED,
    label_axes,
    legend,
    prepare,
)

ROLES = {"train": LIGHT, "test": RED, "purged": "#333333", "unused": "#F2F2F2"}  # in the order of their codes


def folds(roles: np.ndarray, label: str, ax: Axes | None = None, total: int | None = None) -> Axes:
    """The role of each row in each fold: 0 train, 1 test, 2 purged, 3 unused. Rows may be a spread of a `total`."""
    count, rows = roles.shape
    ax = prepare(ax, 6, min(5, 1.3 + 0.2 * count))
    shown = roles[:: 1 + count // CROWD, :: 1 + rows // CROWD]  # still finer than a printed page
    colours = ListedColormap(list(ROLES.values()))
    extent = (0.5, (total or rows) + 0.5, count - 0.5, -0.5)
    ax.imshow(shown, colours, vmin=-0.5, vmax=3.5, extent=extent, aspect="auto", interpolation="nearest")
    ax.locator_params(integer=True, min_n_ticks=1)
    ax.ticklabel_format(style="plain")
    if count <= 30:
        ax.set_yticks(range(count))
        ax.hlines(np.arange(0.5, count - 1), *extent[:2], color="white", linewidth=1.5)
    present = {role: colour for code, (role, colour) in enumerate(ROLES.items()) if (roles == code).any()}
    legend(ax, {role: Patch(facecolor=colour, edgecolor=GREY, linewidth=0.4) for role, colour in present.items()})
    label_axes(ax, label, "fold")
    return ax
