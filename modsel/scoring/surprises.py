"""How bad a loss could be, given the events that a sample may lack.

Rows that hold no rare event show no variance from one. With 97.5% confidence, rows like them still hold fewer than
-log(0.025) = 3.69 on average. A surprise is a trial of another class, or one more count, and it falls on a row with
the probability that the model gives it there. The interval of a mean loss reaches at least the score that so many
more surprises would give.
"""

from dataclasses import replace

import numpy as np

from modsel.scoring.metrics import BuiltIn
from modsel.scoring.tiles import Tile

_UNSEEN = -np.log(0.025)
_PLENTY = 100  # expected surprises, whose own variance is then far wider
_LEAST_CHANCE = 1e-9


def score_with_surprises(metric: BuiltIn, tile: Tile, score: float) -> float:
    """`tile` holds one candidate and one repeat."""
    truth, predicted = tile.truth, tile.membership.ids[0] >= 0

    def losses(y: np.ndarray) -> np.ndarray:
        return metric.losses(replace(tile, truth=replace(truth, y=y)))[0, 0]

    if truth.kind.is_binary:
        chance = tile.means[0, 0].clip(_LEAST_CHANCE, 1 - _LEAST_CHANCE)
        expected = (truth.trials * (tile.y * (1 - chance) + (1 - tile.y) * chance)) @ predicted
        if expected > _PLENTY:
            return score
        gains = (chance - tile.y) * (losses(np.ones_like(tile.y)) - losses(np.zeros_like(tile.y)))
    elif truth.kind.has_classes:
        chances = np.maximum(tile.means[0, 0], _LEAST_CHANCE) * (1 - truth.indicators)
        expected = (truth.observations * chances.sum(axis=1)) @ predicted
        if expected > _PLENTY:
            return score
        own = losses(tile.y)
        gains = sum(chance * (losses(np.full_like(tile.y, other)) - own) for other, chance in enumerate(chances.T))
    elif truth.kind.has_counts:
        exposure = 1 if truth.exposure is None else truth.exposure
        counts = np.maximum(tile.means[0, 0] * exposure, _LEAST_CHANCE)
        expected = (truth.observations * counts) @ predicted
        if expected > _PLENTY:
            return score
        gains = counts * (losses(tile.y + 1 / exposure) - losses(tile.y))
    else:
        return score
    added = _UNSEEN * max(np.sum(tile.shares * gains) / expected, 0)
    return float(np.sqrt(score**2 + added) if metric.root else score + added)
