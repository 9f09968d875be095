"""Make an estimator's own cross-validation follow the groups, time or space of the call.

Tuned on random rows, an estimator is rewarded for memorising groups or for interpolating in time. So its `cv` is
replaced by folds of the rows that it is being fitted to, which can be done only for a part that gets all of them.
"""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial
from numbers import Integral
from typing import Any

import numpy as np

from modsel.errors import FitError, ModselError
from modsel.folds.base import Scheme, dependence_of
from modsel.notes import Note
from modsel.sample.rows import Sample

Pairs = list[tuple[np.ndarray, np.ndarray]]

_DEFAULT_FOLDS = 5  # scikit-learn's
_MOST_FOLDS = 100
_FEWEST_ROWS = 3  # on fewer, scores such as R² are undefined or wild
_RESAMPLE = ("Bagging", "AdaBoost", "RANSAC")  # like anything with a cv, these fit their parts to other rows
_PREDICT_EVERY_ROW = ("Stacking", "Calibrated", "TargetEncoder")  # so their folds must hold out each row once


def inherit_folds(
    model: Any, structure: Scheme | None, sample: Sample, origins: np.ndarray, y: np.ndarray, seed: int
) -> list[Note]:
    """Set every `cv` within a model. Its rows have the response `y`, and come from the sample's rows `origins`."""
    problems = []
    for part, sees_all_rows in _with_cv(model):
        name, is_count = type(part).__name__, part.cv is None or isinstance(part.cv, Integral)
        wants_groups = "Group" in type(part.cv).__name__
        has_columns = isinstance(part.cv, Scheme) and bool(part.cv.columns)
        if not (wants_groups or has_columns or (is_count and structure is not None)):
            continue
        if not is_count and not sees_all_rows:
            raise FitError(f"{name} is fitted to part of the rows, so its cv cannot be given groups. Give it a number")
        if wants_groups:
            pairs: Pairs | None = _by_groups(part.cv, structure, sample, origins, y)
        else:
            made_by = partial(_pairs, sample, origins, y, seed, name.startswith(_PREDICT_EVERY_ROW))
            if has_columns:
                pairs = made_by(part.cv)
            else:
                pairs = _inherited(structure, part.cv, made_by) if sees_all_rows else None
        if pairs is None:
            problems.append(
                Note(f"its {name} tunes on random rows, which its cv cannot avoid there", "tune it by grid=")
            )
            continue
        if name == "RidgeCV" and part.cv is None:  # given folds, it would change from squared error to R²
            part.scoring, part.store_cv_results = part.scoring or "neg_mean_squared_error", False
        part.cv = pairs
    return list(dict.fromkeys(problems))


def _with_cv(model: Any) -> Iterator[tuple[Any, bool]]:
    """Each part that has a `cv`, and whether it is fitted to all of the model's rows."""
    parameters = model.get_params() if hasattr(model, "get_params") else {}
    parts = {"": model} | {f"{key}__": part for key, part in parameters.items() if hasattr(part, "get_params")}
    with_cv = [prefix for prefix in parts if f"{prefix}cv" in parameters]
    resampling = [
        prefix for prefix, part in parts.items() if prefix in with_cv or type(part).__name__.startswith(_RESAMPLE)
    ]
    for prefix in with_cv:
        above = [other for other in resampling if other != prefix and prefix.startswith(other)]
        # A stack's last estimator gets a prediction for every row.
        yield parts[prefix], all(prefix.startswith(f"{other}final_estimator__") for other in above)


def _inherited(structure: Any, count: int | None, made_by: Callable[[Scheme], Pairs]) -> Pairs | None:
    """As many folds as were asked for, or the most that leave enough rows on both sides. None if there are none."""
    for fewer in range(min(count or _DEFAULT_FOLDS, _MOST_FOLDS), 0, -1):
        with suppress(ModselError):
            pairs = made_by(structure.resized(fewer))
            if min(len(rows) for pair in pairs for rows in pair) >= _FEWEST_ROWS:
                return pairs
    return None


def _by_groups(splitter: Any, structure: Scheme | None, sample: Sample, origins: np.ndarray, y: np.ndarray) -> Pairs:
    groups = dependence_of(structure, sample).groups
    if groups is None:
        raise FitError(f"its {type(splitter).__name__} needs groups. Name them, as in cv=modsel.KFold(groups='id')")
    return list(splitter.split(origins, y, groups[origins]))


def _pairs(sample: Sample, origins: np.ndarray, y: np.ndarray, seed: int, every_row: bool, scheme: Scheme) -> Pairs:
    if missing := [name for name in scheme.columns if name not in sample.columns]:
        raise ModselError(f"its cv needs the column {missing[0]!r}. Name that in the call's own cv= too")
    rows = replace(sample.take(origins), weights=None)  # so that no row is divided
    folds = scheme.folds(rows, seed, y if y.dtype.kind == "i" else None)
    membership, time = folds.membership, folds.dependence.time
    if every_row and time is not None:  # nothing is before the first rows, so whole stretches are held out in turn
        blocks = time * max(2, membership.count) // (time.max() + 1)
        return [(np.flatnonzero(blocks != block), np.flatnonzero(blocks == block)) for block in np.unique(blocks)]
    return [(membership.train(fold), np.sort(membership.test(fold))) for fold in range(membership.count)]
