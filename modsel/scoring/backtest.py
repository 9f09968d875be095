"""Scores for backtests: the Sharpe ratio, and the probability that picking the best one overfits."""

import math
from dataclasses import dataclass, replace
from itertools import combinations
from numbers import Real
from typing import Any

import numpy as np

from modsel.algebra.membership import Membership
from modsel.errors import ModselError, counted, whole_number
from modsel.scoring.metrics import BuiltIn, Metric
from modsel.scoring.scores import Scores
from modsel.scoring.tiles import Tile

_MOST_BLOCKS = 16


def _returns(tile: Tile, returns: np.ndarray, side: np.ndarray | None = None) -> np.ndarray:
    signal = np.where(tile.flagged, 1, -1) if tile.truth.kind.is_binary else np.sign(tile.means)
    return np.where(np.isnan(tile.means), np.nan, returns * (signal if side is None else side * (signal > 0)))


@dataclass(frozen=True)
class _Sharpe(BuiltIn):
    """With z the standardised return, a row's influence on the ratio S is its share of z - S (z^2 - 1) / 2."""

    periods: float = 1.0

    def losses(self, tile: Tile) -> np.ndarray:
        return _returns(tile, *(tile.truth.columns[name] for name in self.columns))

    def _ratio(self, mean: np.ndarray, square: np.ndarray, count: np.ndarray) -> np.ndarray:
        variance = (square - mean**2) * count / (count - 1)
        return np.where(square == 0, 0, mean / np.sqrt(variance))  # never to trade earns nothing

    def _moments(self, tile: Tile) -> tuple[np.ndarray, ...]:
        returns = self.losses(tile)
        mean, square = ((values * tile.shares).sum(axis=-1, keepdims=True) for values in (returns, returns**2))
        count = ((tile.shares > 0) @ tile.truth.observations)[..., None]
        return returns, mean, square, self._ratio(mean, square, count)

    def scores(self, tile: Tile) -> np.ndarray:
        return math.sqrt(self.periods) * self._moments(tile)[-1][..., 0]

    def fold_scores(self, tile: Tile) -> np.ndarray:
        cells, returns = tile.membership.cells, self.losses(tile)
        mean, square, total = (cells.sums(returns**power * tile.truth.shares) for power in (1, 2, 0))
        count = cells.sums(np.broadcast_to(tile.truth.observations, (1, *tile.membership.ids.shape)))
        return math.sqrt(self.periods) * self._ratio(mean / total, square / total, count)

    def influence(self, tile: Tile, units: np.ndarray | None) -> np.ndarray:
        returns, mean, square, ratio = self._moments(tile)
        z = np.where(square == 0, 0, (returns - mean) / np.sqrt(square - mean**2))
        return math.sqrt(self.periods) * tile.shares * (z - ratio * (z**2 - 1) / 2)


def sharpe(returns: str, side: str | None = None, periods: float = 1) -> Metric:
    """The Sharpe ratio of trading on the predictions, from the column `returns`, times the root of `periods`.

    The position is long where the event, or a positive value, is predicted, and short elsewhere. With `side`, it is
    that column's value where the event is predicted, and flat elsewhere.
    """
    if not (isinstance(returns, str) and isinstance(side, str | None) and isinstance(periods, Real) and periods > 0):
        raise ModselError("sharpe() takes the names of its columns, and a positive number of periods.")
    columns = (returns,) if side is None else (returns, side)
    options: dict[str, Any] = {"greater_is_better": True, "label": "Sharpe", "bounds": "none", "decides": True}
    return _Sharpe(
        "sharpe", _returns, columns=columns, periods=periods, recipe=("sharpe", returns, side, periods), **options
    )


@np.errstate(all="ignore")
def overfitting(cv: Scores, metric: Metric, count: int) -> float:
    """How often the winner on half of `count` blocks of time is worse than the median on the other half."""
    whole_number("blocks", count, 2)
    ids, scored = cv.membership.ids, np.flatnonzero(np.isfinite(cv.mean(metric)))
    if cv.dependence.time is None:
        raise ModselError("Backtest overfitting needs folds in time. Use cv=CombinatorialPurged(time).")
    periods = np.unique(cv.dependence.time[cv.units.rows])
    if count % 2 or count > min(_MOST_BLOCKS, len(periods)) or len(scored) < 2:
        raise ModselError(
            f"There are {count} blocks, {counted(len(periods), 'period')} and {counted(len(scored), 'candidate')}. "
            f"Give an even number of blocks, at most {_MOST_BLOCKS} or the periods, and at least 2 candidates."
        )
    edges = periods[np.arange(count) * len(periods) // count]
    block = np.searchsorted(edges, cv.dependence.time, side="right") - 1
    halves = list(combinations(range(count), count // 2))
    scores = np.zeros((len(halves), cv.out_of_fold.count))
    for which in cv.out_of_fold.groups(scored):
        for some, repeats, tile in cv.out_of_fold.tiles(which):
            for number, half in enumerate(halves):
                part = Membership.of(np.where(np.isin(block, half), ids[repeats], -1), cv.membership.count)
                scores[number, which[some]] += metric.sign * metric.scores(replace(tile, membership=part)).sum(axis=1)
    first, second = scores[:, scored], scores[::-1, scored]  # in this order, halves mirror their complements
    if not np.isfinite(first).all():
        raise ModselError(f"{metric.title} is undefined on some half of the {count} blocks. Use fewer blocks.")
    winners = second[np.arange(len(halves)), first.argmin(axis=1)]
    return float(np.mean(winners > np.median(second, axis=1)))
