"""Average precision: the area under the curve of precision against recall.

Rank all of a repeat's rows by probability. Let E_i be the weight of events, and T_i that of all rows, ranked with row i
or above it. The score is the mean of the precisions P_i = E_i / T_i over the events, whose weight in all is E.

A row with the weight t, of which e is events, has its own term, and also a part in the precision of every row i at or
below it. So its influence is (e (P - score) + the sum of e_i (e - t P_i) / T_i over those rows) / E.
"""

from dataclasses import dataclass

import numpy as np

from modsel.scoring.auc import starts_of_ties
from modsel.scoring.metrics import OfAllRows
from modsel.scoring.tiles import Tile


def _score_and_influence(means: np.ndarray, y: np.ndarray, weights: np.ndarray) -> tuple[float, np.ndarray]:
    if np.isnan(means).any():
        return np.nan, np.full(len(y), np.nan)
    order, ranks = means.argsort(), np.empty(len(y), np.intp)
    ranks[order] = starts_of_ties(means[order], True).cumsum() - 1  # tied rows share one
    events, totals = np.bincount(ranks, weights * y), np.bincount(ranks, weights)
    at_or_above = totals[::-1].cumsum()[::-1]
    precision = events[::-1].cumsum()[::-1] / at_or_above
    score = events @ precision / events.sum()
    as_event = precision - score + (events / at_or_above).cumsum()
    as_row = (events * precision / at_or_above).cumsum()
    return score, weights * (y * as_event[ranks] - as_row[ranks]) / events.sum()


@dataclass(frozen=True)
class AveragePrecision(OfAllRows):
    def score_and_influence(self, tile: Tile, means: np.ndarray, rows: np.ndarray) -> tuple[float, np.ndarray]:
        return _score_and_influence(means, tile.y[rows], tile.truth.shares[rows])
