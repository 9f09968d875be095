"""Each row's loss under the built-in metrics, in the shape of a tile.

A share of trials is that many events and the rest non-events, each with a loss of its own.
"""

from collections.abc import Callable

import numpy as np

from modsel.distributions import deviances
from modsel.distributions.base import Distribution
from modsel.distributions.discrete import Binomial, likeliest
from modsel.scoring.tiles import Tile

_TAIL = 0.025  # on each side of the interval whose coverage is scored


def _of_errors(loss: Callable[[np.ndarray], np.ndarray], tile: Tile, predictions: np.ndarray) -> np.ndarray:
    if not tile.truth.has_shares:
        return loss(tile.errors if predictions is tile.means else tile.y - predictions)
    return tile.y * loss(1 - predictions) + (1 - tile.y) * loss(-predictions)


def squared(tile: Tile) -> np.ndarray:
    return _of_errors(np.square, tile, tile.means)


def absolute(tile: Tile) -> np.ndarray:
    return _of_errors(np.abs, tile, tile.means)


def relative(tile: Tile) -> np.ndarray:
    return np.abs(tile.errors / tile.y)


def poisson_deviance(tile: Tile) -> np.ndarray:
    return deviances.count_deviance(tile.y, tile.means)


def gamma_deviance(tile: Tile) -> np.ndarray:
    return deviances.gamma_deviance(tile.y, tile.means)


def tweedie_deviance(power: float, tile: Tile) -> np.ndarray:
    return deviances.tweedie_deviance(tile.y, deviances.floored(tile.means), power)


def log_chance(tile: Tile) -> np.ndarray:
    return -deviances.log_bernoulli(tile.y, tile.means)


def log_density(tile: Tile) -> np.ndarray:
    """A rate's is for each unit of its exposure, which is also its weight."""
    losses = -tile.of_distributions(lambda distribution, y: distribution.log_density(y))
    return losses if tile.truth.exposure is None else losses / tile.truth.exposure


def crps(tile: Tile) -> np.ndarray:
    return tile.of_distributions(lambda distribution, y: distribution.crps(y))


def pinball(level: float, tile: Tile) -> np.ndarray:
    if tile.truth.kind.is_binary:  # of one trial
        quantiles = Binomial(tile.means.ravel()).quantile(level).reshape(tile.means.shape)
    else:
        quantiles = tile.of_distributions(lambda distribution, _: distribution.quantile(level))
    return _of_errors(lambda errors: errors * (level - (errors < 0)), tile, quantiles)


def covered(tile: Tile) -> np.ndarray:
    """Whether the response is within the 95% prediction interval, which the cdf shows without finding its ends."""

    def is_within(distribution: Distribution, y: np.ndarray) -> np.ndarray:
        wide = distribution.for_intervals()
        return np.heaviside(wide.cdf(y) - _TAIL, 1) * (wide.below(y) < 1 - _TAIL)

    return tile.of_distributions(is_within)


def flagged(tile: Tile) -> np.ndarray:
    return np.where(np.isnan(tile.means), np.nan, tile.flagged)


def unflagged(tile: Tile) -> np.ndarray:
    return 1 - flagged(tile)


def correct(tile: Tile) -> np.ndarray:
    return 1 - cost(1, 1, tile)


def cost(miss: float, false_alarm: float, tile: Tile) -> np.ndarray:
    return miss * tile.y + flagged(tile) * (false_alarm * (1 - tile.y) - miss * tile.y)


def _of_seen(values: np.ndarray, tile: Tile) -> np.ndarray:
    """From a value for each class, that of each row's own."""
    places = np.arange(len(tile.y)) * tile.truth.width + tile.y.astype(np.intp)
    return values.reshape(*values.shape[:2], -1).take(places, axis=-1)


def log_chance_of_class(tile: Tile) -> np.ndarray:
    return -np.log(np.maximum(_of_seen(tile.means, tile), deviances.EPSILON))


def brier_of_classes(tile: Tile) -> np.ndarray:
    errors = tile.means - tile.truth.indicators
    return np.einsum("crnk,crnk->crn", errors, errors)


def ranked_probability(tile: Tile) -> np.ndarray:
    cuts = tile.truth.width - 1
    errors = (tile.means - tile.truth.indicators) @ np.tri(cuts, cuts + 1).T
    return np.einsum("crnk,crnk->crn", errors, errors) / cuts


def correct_class(tile: Tile) -> np.ndarray:
    return (likeliest(tile.means) == tile.y) + 0 * tile.means[..., 0]  # NaN stays NaN
