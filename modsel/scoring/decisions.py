"""Net benefit (Vickers and Elkin 2006).

To act from the probability t up is to hold that a false alarm costs t / (1 - t) of what a true one gains. The net
benefit is the share of true alarms, less that of false ones at this price.
"""

import numpy as np

from modsel.scoring.tiles import Tile
from modsel.scoring.truth import Truth


def net_benefit(threshold: float, tile: Tile) -> np.ndarray:
    """Each row's."""
    return _benefits(tile.y, tile.means, threshold)


def net_benefits(truth: Truth, means: np.ndarray, thresholds: np.ndarray) -> np.ndarray:
    """That of all rows, at each threshold."""
    return np.array([truth.shares @ _benefits(truth.y, means, threshold) for threshold in thresholds])


def _benefits(y: np.ndarray, means: np.ndarray, threshold: float) -> np.ndarray:
    return (means >= threshold) * (y - (1 - y) * threshold / (1 - threshold)) + 0 * means  # NaN stays NaN
