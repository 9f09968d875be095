"""Quantiles from a cdf F, for all rows at once.

Each row keeps a bracket with F(low) < level <= F(high). Most cdfs are nearly straight on the normal scale, so the
bracket is cut where the secant on that scale meets the level. An end that keeps its place has its height halved (the
Illinois rule), and every fourth cut is in the middle, so a jump in F cannot stall the search. On a lattice the cuts
are rounded to it, and the search ends when the two ends are neighbours.
"""

from typing import Any

import numpy as np
from scipy.special import ndtri

_MOST_WIDENINGS = 60
_MOST_CUTS = 250
_CLOSE = 1e-11  # on the normal scale
_NARROW = 1e-14  # against the first bracket


def inverted(distribution: Any, level: float, low: np.ndarray, high: np.ndarray) -> np.ndarray:
    """`low` and `high` are guesses at a bracket. The answer is NaN where the cdf is."""
    step = np.broadcast_to(distribution.step, low.shape)
    low, high = _on_lattice(low, step), _on_lattice(high, step)
    quantiles = np.full(len(low), np.nan)
    is_at_low = (distribution.below(low) < level) & (level <= distribution.cdf(low))
    quantiles[is_at_low] = low[is_at_low]
    if not step.all():  # a search would only come near a mass at zero
        zeros = np.zeros(len(low))
        quantiles[(distribution.below(zeros) < level) & (level <= distribution.cdf(zeros))] = 0

    rows = np.flatnonzero(np.isnan(quantiles) & np.isfinite(low + high))
    open_rows, step = distribution.take(rows), step[rows]
    width = np.maximum(high[rows] - low[rows], step)
    width = np.where(width > 0, width, np.abs(low[rows]) / 4 + (low[rows] == 0))
    ends, heights = zip(
        _widened(open_rows, level, low[rows], -width), _widened(open_rows, level, high[rows], width), strict=True
    )
    quantiles[rows] = _narrowed(open_rows, level, np.array(ends), np.array(heights), step)
    return quantiles


def _on_lattice(values: np.ndarray, step: np.ndarray) -> np.ndarray:
    return np.where(step > 0, np.round(values / np.where(step > 0, step, 1)) * step + 0.0, values)  # never -0


def _heights(distribution: Any, level: float, values: np.ndarray) -> np.ndarray:
    """How far the cdf is above the level, on the normal scale."""
    return ndtri(distribution.cdf(values).clip(0, 1)) - ndtri(level)


def _widened(distribution: Any, level: float, end: np.ndarray, move: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """One end of the brackets, moved outwards until it is on its own side of the level, and its heights."""
    end, heights = end.copy(), _heights(distribution, level, end)
    for times in range(_MOST_WIDENINGS):
        short = np.flatnonzero(np.where(move > 0, heights < 0, heights >= 0))
        if not len(short):
            break
        end[short] += move[short] * 3.0**times
        heights[short] = _heights(distribution.take(short), level, end[short])
    return end, heights


def _narrowed(distribution: Any, level: float, ends: np.ndarray, heights: np.ndarray, step: np.ndarray) -> np.ndarray:
    """`ends` and `heights` are shaped (2, rows), the low end first."""
    found = np.where(heights[1] < 0, np.inf, np.where(heights[0] >= 0, -np.inf, np.nan))  # unless it is bracketed
    least_width = np.maximum(1.5 * step, _NARROW * np.abs(ends).max(axis=0, initial=0))
    last_moved = np.full(len(step), -1)
    rows = np.flatnonzero((heights[0] < 0) & (heights[1] >= 0))
    for cut in range(_MOST_CUTS):
        found[rows] = ends[1, rows]
        rows = rows[ends[1, rows] - ends[0, rows] > least_width[rows]]
        if not len(rows):
            break
        (low, high), (under, over), own_step = ends[:, rows], heights[:, rows], step[rows]
        share = np.where(np.isfinite(over - under) & (cut % 4 < 3), under / (under - over), 0.5)
        trial = np.clip(_on_lattice(low + share * (high - low), own_step), low + own_step, high - own_step)
        height = _heights(distribution.take(rows), level, trial)

        moved = (height >= 0).astype(int)
        heights[1 - moved, rows] *= np.where(moved == last_moved[rows], 0.5, 1)
        ends[moved, rows], heights[moved, rows], last_moved[rows] = trial, height, moved
        is_hit = (np.abs(height) < _CLOSE) & (own_step == 0)
        ends[:, rows[is_hit]] = trial[is_hit]
    return found
