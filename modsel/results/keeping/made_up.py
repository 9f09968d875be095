"""Made-up rows and their predictions, by which a file shows that it still means what it did.

Each column runs through its range or its levels in an order of its own, so no row is anyone's.
"""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from modsel.errors import ModselError
from modsel.results.new_rows import NewRows
from modsel.results.predictor import Predictor
from modsel.results.typical import Typical
from modsel.saved.constants import encoded
from modsel.saved.entry import Entry

_FEW = 8  # rows
_MANY, _MOST = 128, 2000  # where the caller's own function or table may change for any one value
_TOLERANCE = 1e-6  # boosters work in single precision

Row = Sequence[Any]


def _values(typical: Typical, count: int, may_be_missing: bool, generator: np.random.Generator) -> list[Any]:
    """The first is typical. A skewed column has few rows in most of its range, so its quartiles come too."""
    quartiles = [] if typical.are_levels else typical.quartiles[[0, -1]].tolist()
    gap = [None] if may_be_missing else []
    places = np.linspace(0, len(typical.grid) - 1, count - 1 - len(quartiles) - len(gap)).round().astype(int)
    values = [*typical.grid[places].tolist(), *quartiles, *gap]
    return [typical.value, *(values[place] for place in generator.permutation(len(values)))]


def _predictions(predictor: Predictor, names: Sequence[str], rows: Sequence[Row]) -> np.ndarray:
    """Shaped (rows, the means before any calibration and then after it)."""
    new = NewRows(predictor, pd.DataFrame(list(rows), range(len(rows)), list(names)))
    sample, has_calibration = new.to_predict(), predictor.outline.decisions is not None
    ways = (False, True) if has_calibration else (False,)
    return np.column_stack([new.means(sample, "average", calibrated) for calibrated in ways])


def _predictable(predictor: Predictor, names: Sequence[str], rows: Sequence[Row], halvings: int = 7) -> list[Row]:
    """Some may be outside what its terms or its link allow."""
    with suppress(ModselError):
        _predictions(predictor, names, rows)
        return list(rows)
    halves = (rows[: len(rows) // 2], rows[len(rows) // 2 :]) if len(rows) > 1 and halvings else ()
    return [row for half in halves for row in _predictable(predictor, names, half, halvings - 1)]


def _rows(predictor: Predictor, names: Sequence[str], typical: Mapping[str, Typical], count: int) -> list[Row]:
    required = {name for factor in predictor.outline.factors for name in factor.required}
    generator = np.random.default_rng(0)
    columns = [
        _values(typical[name], count, name not in required, generator) if name in typical else [None] * count
        for name in names
    ]
    return _predictable(predictor, names, [list(row) for row in zip(*columns, strict=True)] or [[]])


def check_state(
    predictor: Predictor, typical: Mapping[str, Typical], levels: Mapping[str, Sequence[Any]], is_thorough: bool
) -> dict[str, Any]:
    """`typical` and `levels` are what the file holds anyway."""
    names, count = list(dict.fromkeys(name for one in predictor.outline.factors for name in one.columns)), _FEW
    if is_thorough:
        typical = {name: replace(own, grid=pd.Index(levels.get(name, own.grid))) for name, own in typical.items()}
        count = int(np.clip(max((len(own.grid) for own in typical.values()), default=0) + 4, _MANY, _MOST))
    # Text that can take only certain values, however rare, is a set of levels.
    rows = _rows(predictor, names, typical, count) or _rows(predictor, names, predictor.typical, count)
    predictions = _predictions(predictor, names, rows) if rows else np.empty(0)
    return {"columns": names, "rows": encoded(rows), "predictions": predictions}


def largest_change(predictor: Predictor, state: Entry) -> tuple[float, float] | None:
    """A prediction then and now, unless all are as they were."""
    if not (rows := state["rows"].constant()):
        return None
    now = _predictions(predictor, state["columns"].texts(), rows)
    then = state["predictions"].array(*now.shape)
    allowed = _TOLERANCE * (np.abs(then) + np.median(np.abs(then)) / 100)
    excess = np.nan_to_num(np.abs(now - then) - allowed, nan=np.inf)
    return (then.flat[excess.argmax()], now.flat[excess.argmax()]) if excess.max() > 0 else None
