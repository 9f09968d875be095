"""The kinds of plot, and how one is asked for."""

import inspect
from collections.abc import Callable, Mapping
from typing import Any

from modsel.errors import ModselError, listing, one_of

Charts = dict[str, Callable[..., Any]]  # each takes axes, and any options of its own

KINDS = (
    "differences",
    "repeats",
    "criteria",
    "complexity",
    "reliability",
    "roc",
    "confusion",
    "residuals",
    "uniformity",
    "folds",
    "choices",
    "importance",
    "terms",
    "coefficients",
    "effects",
    "groups",
    "decision",
    "forecasts",
)
MOST_NAMES = 50  # along one axis


def draw(charts: Charts, kind: str, ax: Any, options: Mapping[str, Any]) -> Any:
    one_of("plot", kind, KINDS)
    if kind not in charts:
        raise ModselError(
            f"This result has no {kind!r} plot, which needs other folds, another response or nested(). "
            f"Choose from {listing(charts, len(KINDS))}."
        )
    known = list(inspect.signature(charts[kind]).parameters)[1:]
    for name in options.keys() - known:
        raise ModselError(
            f"The {kind!r} plot takes no {name}=. " + (f"It takes {listing(known)}." if known else "Leave it out.")
        )
    return charts[kind](ax, **options)
