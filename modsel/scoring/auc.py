"""The area under the ROC curve, from pairs within folds.

Sort a fold's rows by probability. An event is then concordant with the weight of non-events below it, plus half of
those tied with it, and AUC is all concordant weight over all pairs' weight. A row's influence is its concordant weight
less AUC times its pairs' weight, over the total: DeLong's placement value.

Pairs across folds are left out because each fold has its own intercept, which moves against the held-out rows' mean.

By chance alone, AUC has the variance v = (1 / events + 1 / non-events) / 12, and about 4 AUC (1 - AUC) times that
elsewhere. A weak model with a chi-squared of x has an AUC of 1/2 + sqrt(v x), so a unit of x is worth v / (2 AUC - 1).
That grows towards 1/2, where the sign of a slope turns every ranking over at once; x is taken to be at least 4.

Gini's coefficient is 2 AUC - 1. Twice the concordant weight less that of all pairs is also the sum over pairs of
(y_i - y_j) sign(p_i - p_j), which holds for any numbers y. So for those it is that sum, over what a perfect ranking
would give: the normalised Gini of the Lorenz curve.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from modsel.scoring.forecast import Forecast
from modsel.scoring.metrics import BuiltIn
from modsel.scoring.tiles import Tile
from modsel.scoring.truth import Truth

Pairs = Callable[[Tile], tuple[np.ndarray, np.ndarray]]


def starts_of_ties(values: np.ndarray, are_probabilities: bool) -> np.ndarray:
    """Where each run of ties starts, along the sorted last axis. Values within a solver's error are tied."""
    lower, starts = values[..., :-1], np.ones(values.shape, bool)
    error = lower * ((1 + 1e-6) - lower) * 1e-9 if are_probabilities else np.abs(lower) * 1e-13
    starts[..., 1:] = values[..., 1:] - lower > error
    return starts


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
        yield folds, cells, events.take(cells), others.take(cells), starts_of_ties(values, tile.truth.kind.is_binary)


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

    def scores(self, tile: Tile) -> np.ndarray:
        tile = _by_path(tile)
        firsts = np.append(0, tile.membership.ids.max(axis=1)[:-1].astype(int) + 1)  # each repeat's first fold
        top, bottom = self._ratio(_by_fold, tile)
        return np.add.reduceat(top, firsts, axis=-1) / np.add.reduceat(bottom, firsts, axis=-1)

    def fold_scores(self, tile: Tile) -> np.ndarray:
        return np.divide(*self._ratio(_by_fold, tile))

    def influence(self, tile: Tile, units: np.ndarray | None) -> np.ndarray:
        top, bottom = self._ratio(_by_row, _by_path(tile))
        total = bottom.sum(axis=-1, keepdims=True)  # each pair, twice
        return (top - bottom * top.sum(axis=-1, keepdims=True) / total) / (total / 2)

    def _ratio(self, pairs_of: Pairs, tile: Tile) -> tuple[np.ndarray, np.ndarray]:
        """The parts of the score's numerator and denominator."""
        return pairs_of(tile)


@dataclass(frozen=True)
class Gini(Auc):
    def least_worth(self, truth: Truth, rows: slice | np.ndarray, score: float) -> float:
        return 2 * super().least_worth(truth, rows, (score + 1) / 2) if truth.kind.is_binary else 0.0

    def _ratio(self, pairs_of: Pairs, tile: Tile) -> tuple[np.ndarray, np.ndarray]:
        if tile.truth.kind.is_binary:
            concordant, pairs = pairs_of(tile)
            return _beyond_chance(concordant, pairs), pairs
        y = (tile.y - tile.y.min()) / np.ptp(tile.y)  # which changes no ratio, and keeps large values from cancelling
        tile = replace(tile, truth=replace(tile.truth, y=y))
        concordant, pairs = pairs_of(tile)
        perfect = pairs_of(replace(tile, forecast=Forecast(np.tile(y, (1, tile.membership.repeats, 1)))))[0]
        return _beyond_chance(concordant, pairs), _beyond_chance(perfect, pairs)


def _beyond_chance(concordant: np.ndarray, pairs: np.ndarray) -> np.ndarray:
    """Exactly zero where all pairs are tied."""
    excess = 2 * concordant - pairs
    return np.where(np.abs(excess) < 1e-12 * pairs, 0, excess)


def _by_fold(tile: Tile) -> tuple[np.ndarray, np.ndarray]:
    """The concordant weight, shaped (candidates, folds), and each fold's weight of all pairs."""
    concordant, pairs = np.zeros((len(tile.means), tile.membership.count)), np.zeros(tile.membership.count)
    if not tile.membership.holds_single_rows:
        for folds, _, events, others, starts in _ranked(tile):
            concordant[:, folds] = np.einsum("cfm,cfm->cf", events, _below(others, starts))
            pairs[folds] = events[0].sum(axis=-1) * others[0].sum(axis=-1)
    concordant[np.isnan(tile.means.sum(axis=(1, 2)))] = np.nan
    return concordant, pairs


def _by_row(tile: Tile) -> tuple[np.ndarray, np.ndarray]:
    """The concordant weight, and that of all pairs, that each row has a part in: both shaped like the means."""
    concordant, pairs = np.zeros((2, len(tile.means), tile.membership.ids.size))
    for _, cells, events, others, starts in _ranked(tile):
        all_events, all_others = events.sum(axis=-1, keepdims=True), others.sum(axis=-1, keepdims=True)
        index = np.arange(len(cells))[:, None, None], cells
        concordant[index] = events * _below(others, starts) + others * (all_events - _below(events, starts))
        pairs[index] = events * all_others + others * all_events
    return concordant.reshape(tile.means.shape), pairs.reshape(tile.means.shape)


def _by_path(tile: Tile) -> Tile:
    """A fold that serves several paths counts as one fold in each."""
    return Tile(tile.truth, tile.forecast, tile.membership.apart)


def roc_curve(y: np.ndarray, probability: np.ndarray, shares: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """False and true positive rates, as the threshold falls."""
    step = np.unique(-probability, return_inverse=True)[1]
    false, true = (np.append(0, np.bincount(step, shares * side).cumsum()) for side in (1 - y, y))
    return false / false[-1], true / true[-1]
