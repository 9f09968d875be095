"""R² from any predictions: 1 - E / V, for their mean squared error E and the variance V of the rows that they score.

With u and v a row's influences on E and V, its influence on R² is (v E / V - u) / V. A fold's score also takes V from
all the scored rows, since a small fold may have no variance of its own.
"""

from dataclasses import dataclass

import numpy as np

from modsel.scoring.metrics import BuiltIn
from modsel.scoring.tiles import Tile


def _squares(y: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """Each row's share of the variance. `shares` are shaped (rows,) or (repeats, rows)."""
    deviations = y - (shares @ y)[..., None]
    return shares * deviations**2


def _variance(y: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """NaN where there is only rounding."""
    variance = _squares(y, shares).sum(axis=-1)
    return np.where(variance > (1e-14 * (shares @ y)) ** 2, variance, np.nan)


@dataclass(frozen=True)
class Explained(BuiltIn):
    def scores(self, tile: Tile) -> np.ndarray:
        return 1 - super().scores(tile) / _variance(tile.y, tile.shares)

    def fold_scores(self, tile: Tile) -> np.ndarray:
        return 1 - super().fold_scores(tile) / _variance(tile.y, np.atleast_2d(tile.shares).mean(axis=0))

    def influence(self, tile: Tile, units: np.ndarray | None) -> np.ndarray:
        variance = _variance(tile.y, tile.shares)[..., None]
        on_variance = _squares(tile.y, tile.shares) - tile.shares * variance
        return (on_variance * (1 - self.scores(tile))[..., None] - super().influence(tile, units)) / variance
