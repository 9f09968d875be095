"""The continuous ranked probability score from a cdf F, for all rows at once.

The CRPS is the area under F^2 to the left of y, plus that under (1 - F)^2 to its right. Each height falls steadily
with the distance from y, so an interval that is halved until its estimate settles can miss nothing. A side ends where
1 in 10,000 of a continuous probability is left, not counting any mass at y, since the exponential of Student's t has an
infinite area far beyond that. On very few degrees of freedom, even that end would decide the score, which is then NaN.

On an interval, the trapezoid sums with strides h are a polynomial in h^2, by Euler and Maclaurin. Romberg's method
follows four of them to h = 0, for the integral. On a lattice the area is a sum over its points, so the same polynomial
is followed to h = step instead, which is exact once the finest stride is the step. Otherwise a row's
score has about five correct digits.
"""

from itertools import pairwise
from typing import Any

import numpy as np

from modsel.algebra.chunks import chunks

_LAST_HEIGHT = 1e-8
_TOLERANCE = 3e-6  # for one interval, against the whole score
_MOST_LENGTHENINGS = 40
_MOST_HALVINGS = 100
_PARTS = (1, 2, 4, 8)  # of an interval, in each trapezoid sum
_POINTS = np.linspace(0, 1, _PARTS[-1] + 1)


def integrated_crps(distribution: Any, y: np.ndarray) -> np.ndarray:
    scores = np.empty(len(y))
    for rows in chunks(len(y), 8):
        scores[rows] = _crps(distribution.take(rows), y[rows])
    return scores


def _crps(distribution: Any, y: np.ndarray) -> np.ndarray:
    step = np.broadcast_to(distribution.step, y.shape)
    start = np.where(step > 0, np.floor(y / np.where(step > 0, step, 1)) * step, y)
    at_start = distribution.cdf(start)
    # Trapezoids count half of each side's first point. Between two points of a lattice, the score is a line.
    scores = step * ((1 - at_start) ** 2 + distribution.cdf(start - step) ** 2) / 2 + (y - start) * (2 * at_start - 1)

    elsewhere = 1 - at_start + distribution.below(start)
    last = np.where(step > 0, _LAST_HEIGHT**2, _LAST_HEIGHT * np.maximum(elsewhere, 1e-7) ** 2)  # height of a side

    guess = np.abs(distribution.mean - y) + 1e-6 * np.abs(y)
    length = np.where(step > 0, _PARTS[-1] * step, np.where(guess > 0, guess, 1))
    defined = np.flatnonzero(np.isfinite(scores + length))
    rows = np.tile(defined, 2)  # the row of each interval: first those to the right of y, then those to its left
    origins = np.append(start[defined], (start - step)[defined])
    lengths = _lengthened(distribution.take(rows), origins, np.append(length[defined], -length[defined]), last[rows])
    scores[~np.isfinite(length)] = np.nan
    at_ends = last * np.bincount(rows, np.abs(lengths), len(y)) * (step == 0)

    heights = np.empty((len(_POINTS), len(rows)))
    heights[::2] = _heights_at(distribution.take(rows), _POINTS[::2], origins, lengths, last[rows])
    for _ in range(_MOST_HALVINGS):
        if not len(rows):
            break
        heights[1::2] = _heights_at(distribution.take(rows), _POINTS[1::2], origins, lengths, last[rows])
        areas, errors = _areas(heights, lengths, step[rows])
        estimates = scores + np.bincount(rows, areas, len(y))
        is_open = (errors > _TOLERANCE * np.abs(estimates[rows])) & (np.abs(lengths) > 1.5 * _PARTS[-1] * step[rows])
        scores += np.bincount(rows[~is_open], areas[~is_open], len(y))

        rows, origins, halves = np.tile(rows[is_open], 2), origins[is_open], lengths[is_open] / 2
        origins, lengths = np.append(origins, origins + halves), np.tile(halves, 2)
        known, middle = heights[:, is_open], len(_POINTS) // 2  # each half already has every other height
        heights = np.empty((len(_POINTS), len(rows)))
        heights[::2] = np.hstack([known[: middle + 1], known[middle:]])
    return np.where(at_ends > 0.01 * scores, np.nan, scores)


def _heights_at(
    distribution: Any, points: np.ndarray, origins: np.ndarray, lengths: np.ndarray, last: np.ndarray
) -> np.ndarray:
    return np.array([_heights(distribution, origins + point * lengths, lengths, last) for point in points])


def _heights(distribution: Any, values: np.ndarray, lengths: np.ndarray, last: np.ndarray) -> np.ndarray:
    """An interval with a positive length is to the right of y."""
    heights = ((lengths > 0) - distribution.cdf(values)) ** 2
    return np.where(heights < last, 0, heights)


def _lengthened(distribution: Any, origins: np.ndarray, lengths: np.ndarray, last: np.ndarray) -> np.ndarray:
    """Until each side ends. One that never does is NaN."""
    short = np.arange(len(lengths))
    for _ in range(_MOST_LENGTHENINGS):
        heights = _heights(distribution.take(short), origins[short] + lengths[short], lengths[short], last[short])
        short = short[heights > 0]
        if not len(short):
            break
        lengths[short] *= 4
    lengths[short] = np.nan
    return lengths


def _areas(heights: np.ndarray, lengths: np.ndarray, step: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each interval's area, and a guess at its error. `heights` is shaped (points, intervals)."""
    ends = (heights[0] + heights[-1]) / 2
    sums = [(heights[:: _PARTS[-1] // parts].sum(axis=0) - ends) / parts for parts in _PARTS]

    squares, target = [parts**-2.0 for parts in _PARTS], (step / lengths) ** 2
    levels = [sums]
    for order in range(1, len(_PARTS)):  # Neville's scheme
        weights = [(fine - target) / (coarse - fine) for coarse, fine in zip(squares, squares[order:], strict=False)]
        pairs = zip(pairwise(levels[-1]), weights, strict=True)
        levels.append([fine + (fine - coarse) * weight for (coarse, fine), weight in pairs])
    # Either of two lesser estimates may agree with the best by chance, at a jump or a kink.
    best = levels[-1][0]
    errors = np.maximum(np.abs(best - levels[-2][0]), np.abs(best - levels[-3][-1]))
    return best * np.abs(lengths), errors * np.abs(lengths)
