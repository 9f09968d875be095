"""What the plot of a predictor's effect must know of the training rows: each column's range, and a typical value."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from modsel.sample.rows import Sample

POINTS, _MOST_LEVELS = 100, 40
_FEWEST_ROWS = 5
WITHHELD = "(a new level)"  # stands for the values that a saved fit leaves out


@dataclass(frozen=True, eq=False)
class Typical:
    value: Any  # the median, or the commonest level
    grid: pd.Index
    quartiles: pd.Index
    count: int  # of distinct values
    are_levels: bool
    unseen: Any  # a value that no row has
    common: Any = ()  # of levels or a few values, those that too many rows share for them to be any one's

    @classmethod
    def of(cls, name: str, sample: Sample) -> Typical:
        values = sample[name]
        codes, found = pd.factorize(values, sort=True)
        distinct, is_known = pd.Index(np.asarray(found) if isinstance(found, pd.Categorical) else found), codes >= 0
        totals = np.bincount(codes[is_known], None if sample.copies is None else sample.copies[is_known])
        quartiles = distinct[np.searchsorted(totals.cumsum(), totals.sum() * np.array([0.25, 0.5, 0.75]))]
        unseen = distinct.max() + 1 if distinct.dtype.kind in "if" else max(map(str, distinct)) + "+"
        unseen = distinct.max() + pd.Timedelta(days=1) if distinct.dtype.kind in "Mm" else unseen
        common = distinct[np.bincount(codes[is_known]) >= _FEWEST_ROWS]
        if isinstance(values, pd.Categorical) or len(distinct) <= 2:
            commonest = np.sort(np.argsort(-totals, kind="stable")[:_MOST_LEVELS])
            return cls(distinct[totals.argmax()], distinct[commonest], quartiles, len(distinct), True, unseen, common)
        if distinct.dtype.kind == "f" and len(distinct) > _MOST_LEVELS and (distinct % 1).any():
            grid = pd.Index(np.linspace(distinct[0], distinct[-1], POINTS))
        else:  # values between these may mean nothing to the model
            grid = distinct[np.unique(np.linspace(0, len(distinct) - 1, POINTS).round().astype(int))]
        return cls(
            quartiles[1], grid, quartiles, len(distinct), False, unseen, common if len(distinct) <= POINTS else ()
        )
