"""Randomised quantile residuals (Dunn and Smyth 1996).

If a response really has the distribution that was predicted for it, its cdf there is uniform. A discrete response
takes a random point of the jump that the cdf makes at it. The residual is that level's normal score.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import ndtri

from modsel.distributions.base import Distribution
from modsel.distributions.deviances import EPSILON
from modsel.errors import ModselError
from modsel.report import plots
from modsel.sample.rows import Sample
from modsel.selection.contest import Target

_MOST_DRAWN = 10**5
_STREAM = 0x5EED  # or the draws would be those that simulated the data, under the same seed


@dataclass(frozen=True, eq=False)
class QuantileResiduals:
    target: Target
    sample: Sample
    predicted: Distribution
    label: str  # such as "held-out"

    @np.errstate(all="ignore")
    def _levels(self, rows: np.ndarray) -> np.ndarray:
        y = self.target.response.y(self.sample)
        low, high = self.predicted.below(y), self.predicted.cdf(y)
        if np.isnan(high).all():
            raise ModselError(
                f"The model has no quantile residuals, since it {self.predicted.lack or 'gives no distribution'}. "
                "Use plot('residuals'), or take another candidate."
            )
        draws = np.random.default_rng([self.target.seed, _STREAM]).random(len(rows))
        return low[rows] + draws * (high - low)[rows]

    def aligned(self, index: pd.Index) -> pd.Series:
        """With the frame that has this index. A row that folds divided takes its first piece's."""
        positions, rows = np.unique(self.sample.rows, return_index=True)
        values = np.full(len(index), np.nan)
        values[positions] = ndtri(self._levels(rows).clip(EPSILON, 1 - EPSILON))
        return pd.Series(values, index, name="quantile_residual")

    def plot(self, ax: Any) -> Any:
        rows, counts, weights = np.arange(len(self.sample)), self.sample.counts, self.sample.copies
        if counts is not None:  # each observation has a draw of its own
            draws = np.ceil(counts * min(1, _MOST_DRAWN / counts.sum())).astype(np.intp)
            rows, weights = rows.repeat(draws), (counts / draws).repeat(draws)
        return plots.uniformity(self._levels(rows), weights, self.label, ax)
