"""What a saved fit knows of the data's columns: how each is read, and its range or its levels.

Of numbers and times it keeps the extremes and the quartiles, and any others only where they are levels, or few and all
shared. Of plain text it keeps only levels that have a coefficient or an effect, or that several rows share.
"""

from collections.abc import Collection, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from modsel.formula.variable import Variable
from modsel.results.typical import POINTS, WITHHELD, Typical
from modsel.sample.columns import Values, as_numbers, kind_of
from modsel.sample.rows import Sample
from modsel.saved.constants import encoded
from modsel.saved.entry import Entry
from modsel.selection.contest import Target

_DTYPES = {"numbers": "float64", "booleans": "bool", "dates": "M8[us]", "durations": "m8[us]"}


def columns_state(
    template: Sample, typical: Mapping[str, Typical], variables: Collection[Variable], target: Target
) -> list[dict[str, Any]]:
    # A later class or period may be one that no training row had, and needs its place in the order.
    classes, ongoing = (
        target.response.classes or (),
        {*target.response.factor.columns, *getattr(target.structure, "columns", ())},
    )
    found = []
    for name, values in template.columns.items():
        own, dtype = typical.get(name), template.dtypes[name]
        coded = [one.labels for one in variables if one.factor.columns == (name,)]
        state: dict[str, Any] = {"name": name, "kind": kind_of(values), "zone": _zone(values)}
        levels = None
        if isinstance(values, pd.Categorical):
            levels = values.categories.tolist()
            if name not in template.declared and values.categories.inferred_type == "string":
                named = {
                    *classes,
                    *(() if own is None else own.common),
                    *(label for labels in coded for label in labels),
                }
                levels = [level for level in levels if level in named]
            order = dtype.categories.tolist() if values.ordered and name in ongoing else levels
            state |= {"levels": encoded(levels), "order": encoded(order) if values.ordered else None}
        if period := template.period_length(name):
            state["period"] = pd.PeriodDtype(period).name
        has_effects = own is not None and own.count in map(len, coded)
        found.append(state | {"typical": own and _typical_state(own, levels, has_effects)})
    return found


def _zone(values: Values) -> str | None:
    return None if getattr(values, "tz", None) is None else str(values.tz)


def _typical_state(typical: Typical, levels: Sequence[Any] | None, has_effects: bool) -> dict[str, Any]:
    state = {"count": typical.count, "unseen": None if isinstance(typical.unseen, str) else encoded(typical.unseen)}
    if typical.are_levels:
        values = typical.grid if levels is None else typical.grid[typical.grid.isin(levels)]
        values = values.tolist() or [WITHHELD]
        commonest = typical.value if typical.value in values else values[0]
        return state | {"levels": encoded(values), "commonest": encoded(commonest)}
    state["quartiles"] = encoded(typical.quartiles.tolist())
    if has_effects or len(typical.common) == typical.count:
        return state | {"values": encoded(typical.grid.tolist())}
    are_whole = not (as_numbers(typical.grid) % 1).any()  # of times, in days
    return state | {"extremes": encoded(typical.grid[[0, -1]].tolist()), "are_whole": are_whole}


def restored_template(columns: Entry, declared: Entry, weights_type: Any) -> Sample:
    values, dtypes = {}, dict[str, Any]()
    for column in columns:
        name, order = column["name"].text(), column["order"]
        if column["kind"].text() == "levels":
            levels = column["levels"].constant()
            values[name] = pd.Categorical([], pd.Index(levels, None if levels else "str"), ordered=bool(order))
        else:
            values[name] = np.empty(0, column["kind"].among(_DTYPES))
        if column["kind"].text() in ("dates", "durations"):
            values[name] = pd.array(values[name])
        if column["zone"]:
            values[name] = values[name].tz_localize(column["zone"].text())
        dtypes[name] = pd.CategoricalDtype(order.constant(), ordered=True) if order else None
        if column["period"]:
            dtypes[name] = pd.PeriodDtype(column["period"].text())
    return Sample(values, np.arange(0), 0, None, weights_type, frozenset(declared.texts()), dtypes=dtypes)


def restored_typical(state: Entry) -> Typical:
    count, unseen = state["count"].whole(), state["unseen"].constant() if state["unseen"] else WITHHELD
    if state["levels"]:
        levels = pd.Index(state["levels"].constant())
        return Typical(state["commonest"].constant(), levels, levels, count, True, unseen, levels)
    quartiles = pd.Index(state["quartiles"].constant())
    if state["values"]:
        return Typical(quartiles[1], pd.Index(state["values"].constant()), quartiles, count, False, unseen)
    low, high = state["extremes"].constant()
    shares = np.linspace(0, 1, POINTS)
    if quartiles.dtype.kind in "Mm":
        steps = pd.TimedeltaIndex((high - low) * shares)
        grid = (low + (steps.round("D") if state["are_whole"].flag() else steps)).unique().as_unit(quartiles.unit)
    else:
        grid = pd.Index(np.linspace(low, high, POINTS))
        grid = grid.round().unique().astype(quartiles.dtype) if state["are_whole"].flag() else grid
    return Typical(quartiles[1], grid, quartiles, count, False, unseen)
