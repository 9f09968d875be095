"""From what a user passes as `cv=` or `outer=` to a Scheme."""

from collections.abc import Iterator
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd

from modsel.errors import ModselError, whole_number
from modsel.folds.base import Folds, Scheme
from modsel.folds.given import FoldColumn, FoldIds, Reused, Splitter, from_pairs
from modsel.folds.random import random_scheme


def is_count(cv: Any) -> bool:
    """Whether `cv` says only how many folds there are, and so inherits their structure."""
    return isinstance(cv, Integral) or (isinstance(cv, str) and cv == "auto")


def as_scheme(cv: Any, size: int, *structures: Scheme | None) -> Scheme:
    """`structures` are the schemes that a count may take groups, time or space from: the first that has any."""
    if is_count(cv):
        count = None if isinstance(cv, str) else cv
        if count is not None:
            whole_number("The number of folds", count, 2)
        inherited = (structure.resized(count) for structure in structures if structure is not None)
        return next((scheme for scheme in inherited if scheme is not None), None) or random_scheme(count)
    if isinstance(cv, Scheme):
        return cv
    if isinstance(cv, type):
        raise ModselError(f"{cv.__name__} is a class. Call it, as in {cv.__name__}().")
    if isinstance(cv, Folds):
        return Reused(cv)
    if isinstance(cv, str):
        return FoldColumn(cv)
    if hasattr(cv, "test_fold"):  # scikit-learn's PredefinedSplit is aligned with the data as given
        FoldIds(cv.test_fold[:, None]).uncovered(size)
        return from_pairs(list(cv.split()), size)
    if hasattr(cv, "split"):
        groups = next(filter(None, (getattr(structure, "groups", None) for structure in structures)), None)
        return Splitter(cv, groups if "Group" in type(cv).__name__ else None)
    if isinstance(cv, Iterator):
        cv = list(cv)
    if isinstance(cv, list | tuple) and cv and isinstance(cv[0], list | tuple) and cv[0] and np.ndim(cv[0][0]) == 1:
        return from_pairs(list(cv), size)
    try:
        ids = pd.DataFrame(cv if hasattr(cv, "iloc") else np.array(cv)).to_numpy(copy=True)
    except TypeError, ValueError:
        ids = np.empty((0, 0))
    if not ids.size:
        raise ModselError(
            f"Folds cannot be made from {cv!r:.60}. Give a whole number of folds, a scheme such as KFold(10), "
            "a column's name, an array of fold ids, or another result's .folds."
        )
    return FoldIds(ids)
