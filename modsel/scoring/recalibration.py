"""The calibration intercept and slope: what a regression of the response on the predictions would change.

Let x be a prediction on the scale of the response's canonical link: its logit, its logarithm, or itself. The slope is b
in the regression on a + b x, and the intercept is a with b held at 1. Perfect calibration gives 0 and 1. With the rows'
shares s, fitted means m, variances v and columns X, a row's influence on the coefficients is (X' s v X)^-1 x s (y - m).

An exposure would pass for a good prediction, so under a log offset the regression is of rates, weighted by it.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit, logit

from modsel.scoring.metrics import OfAllRows
from modsel.scoring.tiles import Tile
from modsel.scoring.truth import Kind

_EDGE = 1e-12


def _linked(kind: Kind, means: np.ndarray) -> np.ndarray:
    if kind.is_binary:
        return logit(means.clip(_EDGE, 1 - _EDGE))
    return np.log(np.where(means < 0, np.nan, means.clip(_EDGE))) if kind.has_counts else means


def _moments(kind: Kind, eta: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The mean, the variance, and the function whose derivatives those are."""
    if kind.is_binary:
        return expit(eta), expit(eta) * expit(-eta), np.logaddexp(0, eta)
    if kind.has_counts:
        mean = np.exp(eta)
        return mean, mean, mean
    return eta, np.ones(len(eta)), eta**2 / 2


@dataclass(frozen=True)
class Recalibration(OfAllRows):
    is_slope: bool = False

    needs_sizes = True

    def scores(self, tile: Tile) -> np.ndarray:
        """A prediction that differs only from fold to fold has no slope: it just moves against the held-out rows."""
        scores = super().scores(tile)
        if not self.is_slope or tile.membership.holds_single_rows:
            return scores
        sizes = 1 if tile.truth.sizes is None else tile.truth.sizes
        for candidate, repeat, rows in tile.series():
            rates = (tile.means[candidate, repeat] / sizes)[rows]
            _, firsts, folds = np.unique(tile.membership.ids[repeat, rows], return_index=True, return_inverse=True)
            if np.allclose(rates, rates[firsts][folds], rtol=1e-9, atol=0):
                scores[candidate, repeat] = np.nan
        return scores

    def score_and_influence(self, tile: Tile, means: np.ndarray, rows: np.ndarray) -> tuple[float, np.ndarray]:
        """The coefficient, and each row's influence on it. NaN where it has no finite estimate."""
        truth = tile.truth
        kind = truth.kind
        sizes = 1 if truth.sizes is None else truth.sizes[rows]
        y, shares, x = tile.y[rows] / sizes, truth.shares[rows] * sizes, _linked(kind, means / sizes)
        shares = shares / shares.sum()
        centred = x - shares @ x
        spread = np.sqrt(shares @ centred**2)
        if not np.isfinite(spread) or (self.is_slope and spread <= 1e-9 * np.abs(x).max()):
            return np.nan, np.full(len(rows), np.nan)
        columns = np.array([np.ones(len(y)), centred / spread]) if self.is_slope else np.ones((1, len(y)))
        offset = 0.0 if self.is_slope else x
        scale = spread if self.is_slope else 1
        coefficients = np.zeros(len(columns))
        coefficients[0] = _linked(kind, np.array([shares @ y]))[0] - np.mean(offset)

        def loglik(coefficients: np.ndarray) -> float:
            eta = offset + coefficients @ columns
            return shares @ (y * eta - _moments(kind, eta)[2])

        for _ in range(50):
            fitted, variances, _ = _moments(kind, offset + coefficients @ columns)
            if not shares @ variances > 1e-9:  # the rows are separated, or all alike
                break
            influence = np.linalg.pinv(columns * shares * variances @ columns.T, 0) @ columns * shares * (y - fitted)
            step = influence.sum(axis=1)
            if np.abs(step).max() <= 1e-9 * (1 + np.abs(coefficients).max()):
                return (coefficients + step)[-1] / scale, influence[-1] / scale
            start = loglik(coefficients)
            while np.abs(step).max() > 1e-3 and not loglik(coefficients + step) > start and not kind.is_continuous:
                step /= 2
            coefficients += step
        return np.nan, np.full(len(rows), np.nan)
