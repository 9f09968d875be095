"""The area under the ROC curve, from pairs within folds.

Sort a fold's rows by probability. An event is then concordant with the weight of non-events below it, plus half of
those tied with it, and AUC is all concordant weight over all pairs' weight. A row's influence is its concordant weight
less AUC times its pairs' weight, over the total: DeLong's placement value.

Pairs across folds are left out because each fold has its own intercept, which moves against the held-out rows' mean.

By chance alone, AUC has the variance v = (1 / events + 1 / non-events) / 12, and about 4 AUC (1 - AUC) times that
elsewhere. A weak model with a chi-squared of x has an AUC of 1/2 + sqrt(v x), so a unit of x is worth v / (2 AUC - 1).
That grows towards 1/2, where the sign of a slope turns every ranking over at once; x is taken to be at least 4.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from modsel.scoring.metrics import BuiltIn
from modsel.scoring.predictions import Tile, Truth


def _ranked(tile: Tile) -> Iterator[tuple[np.ndarray, ...]]:
    """By panel: its folds; its cells in order of probability; their event and non-event weights; and ties' starts."""
    means = tile.means.reshape(len(tile.means), -1)
    repeats = tile.membership.repeats
    events, others = np.tile(tile.truth.shares * tile.y, repeats), np.tile(tile.truth.shares * (1 - tile.y), repeats)
    for folds, cells in tile.membership.cells.panels(len(means), whole=True):
        values = means.take(cells, axis=1)
        order = values.argsort(axis=-1) + np.arange(0, cells.size, cells.shape[1])[:, None]
        cells = cells.take(order)
        values.sort(axis=-1)
        starts = np.ones(values.shape, bool)
        # Probabilities that differ by no more than a solver's error are tied.
        lower = values[..., :-1]
        starts[..., 1:] = values[..., 1:] - lower > lower * ((1 + 1e-6) - lower) * 1e-9
        yield folds, cells, events.take(cells), others.take(cells), starts


def _below(weights: np.ndarray, starts: np.ndarray) -> np.ndarray:
    """The weight ranked below each row, with half of that tied to it."""
    after = weights.cumsum(axis=-1)
    if starts.all():
        return after - weights / 2
    first = np.flatnonzero(starts)
    lengths = np.diff(first, append=starts.size)
    middle = ((after - weights).take(first) + after.take(first + lengths - 1)) / 2
    return middle.repeat(lengths).reshape(weights.shape)


@dataclass(frozen=True)
class Auc(BuiltIn):
    def least_worth(self, truth: Truth, rows: slice | np.ndarray, score: float) -> float:
        shares, y, trials = truth.shares[rows], truth.y[rows], truth.trials[rows]
        by_chance = sum(side @ (shares**2 / trials) / (side @ shares) ** 2 for side in (y, 1 - y)) / 12
        return by_chance * 4 * score * (1 - score) / (2 * max(abs(score - 0.5), 2 * np.sqrt(by_chance)))

    def _pairs(self, tile: Tile) -> tuple[np.ndarray, np.ndarray]:
        """Each fold's concordant weight, by candidate, and its weight of all pairs."""
        concordant, pairs = np.zeros((len(tile.means), tile.membership.count)), np.zeros(tile.membership.count)
        if not tile.membership.holds_single_rows:
            for folds, _, events, others, starts in _ranked(tile):
                concordant[:, folds] = np.einsum("cfm,cfm->cf", events, _below(others, starts))
                pairs[folds] = events[0].sum(axis=-1) * others[0].sum(axis=-1)
        concordant[np.isnan(tile.means.sum(axis=(1, 2)))] = np.nan
        return concordant, pairs

    def scores(self, tile: Tile) -> np.ndarray:
        tile = _by_path(tile)
        concordant, pairs = self._pairs(tile)
        firsts = np.append(0, tile.membership.ids.max(axis=1)[:-1].astype(int) + 1)
        return np.add.reduceat(concordant, firsts, axis=1) / np.add.reduceat(pairs, firsts)

    def fold_scores(self, tile: Tile) -> np.ndarray:
        return np.divide(*self._pairs(tile))

    def influence(self, tile: Tile, units: np.ndarray | None) -> np.ndarray:
        tile = _by_path(tile)
        concordant, pairs = np.zeros((2, len(tile.means), tile.membership.ids.size))
        for _, cells, events, others, starts in _ranked(tile):
            all_events, all_others = events.sum(axis=-1, keepdims=True), others.sum(axis=-1, keepdims=True)
            index = np.arange(len(cells))[:, None, None], cells
            concordant[index] = events * _below(others, starts) + others * (all_events - _below(events, starts))
            pairs[index] = events * all_others + others * all_events
        concordant, pairs = concordant.reshape(tile.means.shape), pairs.reshape(tile.means.shape)
        total = pairs.sum(axis=-1, keepdims=True)  # each pair, twice
        return (concordant - pairs * concordant.sum(axis=-1, keepdims=True) / total) / (total / 2)


def _by_path(tile: Tile) -> Tile:
    """A fold that serves several paths counts as one fold in each."""
    return Tile(tile.truth, tile.forecast, tile.membership.apart)


def roc_curve(y: np.ndarray, probability: np.ndarray, shares: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """False and true positive rates, as the threshold falls."""
    step = np.unique(-probability, return_inverse=True)[1]
    false, true = (np.append(0, np.bincount(step, shares * side).cumsum()) for side in (1 - y, y))
    return false / false[-1], true / true[-1]
