"""Half the mean deviance, for several problems that weight the same rows differently.

Each problem standardises the columns by its own weights. Its variables are, for each class in turn, an intercept and a
coefficient for every standardised column; any family but the multinomial has one class. They are all zero at a
constant that is near the responses. The slopes are minus the loss's derivatives in them.

The multinomial gives every class its own coefficients, so that a penalty favours none. The penalty identifies those,
and one class's intercept is held still.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy.special import logsumexp

from modsel.algebra.chunks import BATCH, CACHE, chunks
from modsel.algebra.grams import grams_under, weighted
from modsel.algebra.penalties.tableau import BARRED

_CONSTANT = 1e-13  # a variance, as a share of the mean square
_FEW = 32  # columns, past which those without a coefficient are worth leaving out
_NEVER = -800.0  # the intercept of a class that no row has


@dataclass(frozen=True, eq=False)
class Rows:
    x: np.ndarray  # a constant, and then columns that are shifted to near their middle
    y: np.ndarray
    offset: np.ndarray | None
    has_intercept: bool
    family: Any  # a likelihood, with its link
    classes: int = 1
    are_scaled: bool = False  # whether the columns are to be penalised as they are

    @cached_property
    def by_columns(self) -> np.ndarray:
        return np.ascontiguousarray(self.x.T)

    def eta(self, coefficients: np.ndarray, rows: Any = slice(None)) -> np.ndarray:
        """From coefficients of x that are shaped (fits, classes, columns), to the shape (fits, classes, rows)."""
        flat = coefficients.reshape(-1, self.x.shape[1])
        if (
            isinstance(rows, slice)
            and flat.shape[1] > _FEW
            and 2 * len(used := np.flatnonzero(flat.any(axis=0))) < flat.shape[1]
        ):
            eta = flat[:, used] @ self.by_columns[used, rows]
        else:
            eta = flat @ self.x[rows].T
        if self.offset is not None:
            eta += self.offset[rows]
        return eta.reshape(len(coefficients), self.classes, -1)


class Loss:
    """Of a family with one linear predictor. `which` numbers some problems, and other arguments are for just those."""

    def __init__(self, rows: Rows, weights: np.ndarray, allowed: np.ndarray | bool = True) -> None:
        """`weights` is shaped (problems, rows), and the mask of `allowed` columns (problems, columns)."""
        self.rows, self.weights = rows, weights / weights.sum(axis=1, keepdims=True)
        self.count, self.size = len(weights), rows.classes * rows.x.shape[1]
        self.means, squares = self._moments()
        is_used = allowed & ((squares - self.means**2 > _CONSTANT * squares) | rows.are_scaled)
        is_used[:, 0] = False
        self.spreads = np.sqrt(np.where(is_used & (not rows.are_scaled), squares - self.means**2, 1))
        self.means *= rows.has_intercept * (np.arange(rows.x.shape[1]) > 0)
        self.levels, are_free, are_live = self._levels()  # each by problem and class
        thresholds = np.where(is_used[:, None] & are_live[..., None], 1.0, BARRED)
        thresholds[..., 0] = np.where(are_free & rows.has_intercept, 0, BARRED)
        self.thresholds = thresholds.reshape(self.count, self.size)

    def _moments(self) -> tuple[np.ndarray, np.ndarray]:
        return self.weights @ self.rows.x, self.weights @ np.square(self.rows.x)

    def _levels(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The constant; whether it may move; and whether the columns may. Responses all of one kind leave no doubt."""
        rows, mean = self.rows, self.weights @ self.rows.y[:, None]
        inside = np.isfinite(rows.family.linked(mean.round(14))) | (not rows.has_intercept)
        levels = rows.family.linked(np.where(inside, mean, mean.clip(1e-12, 1 - 1e-12)))
        levels -= 0 if rows.offset is None else self.weights @ rows.offset[:, None]
        return levels * rows.has_intercept, inside, inside

    @cached_property
    def units(self) -> np.ndarray:
        """Of the linear predictor, shaped (problems, 1)."""
        if not self.rows.family.is_least_squares:
            return np.ones((self.count, 1))
        target = self.rows.y if self.rows.offset is None else self.rows.y - self.rows.offset
        spreads = np.sqrt(np.einsum("fr,fr->f", self.weights, (target - self.weights @ target[:, None]) ** 2))
        return np.where(spreads > 0, spreads, 1)[:, None]

    def coefficients(self, variables: np.ndarray, which: Any = slice(None)) -> np.ndarray:
        """Of x, shaped (problems, steps, classes, columns), from variables shaped (problems, steps, variables)."""
        found = variables.reshape(*variables.shape[:2], self.rows.classes, -1) / self.spreads[which, None, None]
        found[..., 0] += self.levels[which, None] - np.einsum("fskc,fc->fsk", found, self.means[which])
        return found

    def _etas(self, variables: np.ndarray, which: np.ndarray, rows: slice = slice(None)) -> np.ndarray:
        return self.rows.eta(self.coefficients(variables[:, None], which)[:, 0], rows)

    def _by_chunks(self, of: Callable[..., np.ndarray], variables: np.ndarray, which: np.ndarray) -> np.ndarray:
        """The sum over rows of what `of` gives, from some rows' linear predictors and weights, and those rows."""
        coefficients, n, parts = self.coefficients(variables[:, None], which)[:, 0], len(self.rows.y), []
        for some in chunks(len(which), n * self.rows.classes, least=16):
            weights, pieces = self.weights[which[some]], chunks(n, (some.stop - some.start) * self.rows.classes)
            parts.append(sum(of(self.rows.eta(coefficients[some], own), weights[:, own], own) for own in pieces))
        return np.concatenate(parts)

    def _scores(self, y: np.ndarray, eta: np.ndarray) -> np.ndarray:
        return self.rows.family.score(y, eta, ())

    def _deviances(self, y: np.ndarray, eta: np.ndarray) -> np.ndarray:
        return self.rows.family.deviance(y, eta[:, 0], ())

    def slopes(self, variables: np.ndarray, which: np.ndarray) -> np.ndarray:
        def of(eta: np.ndarray, weights: np.ndarray, rows: slice) -> np.ndarray:
            scores = weighted(self._scores(self.rows.y[rows], eta), weights[:, None])
            return (scores.reshape(-1, eta.shape[2]) @ self.rows.x[rows]).reshape(*eta.shape[:2], -1)

        sums = self._by_chunks(of, variables, which)
        return ((sums - sums[..., :1] * self.means[which, None]) / self.spreads[which, None]).reshape(len(which), -1)

    def deviances(self, variables: np.ndarray, which: np.ndarray) -> np.ndarray:
        def of(eta: np.ndarray, weights: np.ndarray, rows: slice) -> np.ndarray:
            return weighted(self._deviances(self.rows.y[rows], eta), weights).sum(axis=1)

        return self._by_chunks(of, variables, which)

    def own_deviances(self, coefficients: np.ndarray, which: np.ndarray) -> np.ndarray:
        """Along some problems' paths."""
        return self.summed_deviances(coefficients, self.weights[which])

    def summed_deviances(self, coefficients: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """Shaped (problems, steps), under any weights."""
        sums = np.zeros(coefficients.shape[:2])
        for total, own, path in zip(sums, weights, coefficients, strict=True):
            used = np.flatnonzero(own)
            for some in chunks(len(used), path.shape[0] * path.shape[1], least=64):
                total += self._deviances(self.rows.y[used[some]], self.rows.eta(path, used[some])) @ own[used[some]]
        return sums

    def hessians(self, variables: np.ndarray, which: np.ndarray, places: np.ndarray) -> np.ndarray:
        """Among each problem's variables at some `places`."""
        (count, width), n = places.shape, len(self.rows.y)
        classes, columns = np.divmod(places, self.rows.x.shape[1])
        means, spreads = (own[which[:, None], columns] for own in (self.means, self.spreads))
        hessians = np.zeros((count, width, width))
        for rows in chunks(n, width, BATCH, least=256):
            for some in chunks(count, width * (rows.stop - rows.start), 4 * CACHE):
                x = self.rows.by_columns[columns[some], rows]
                x -= means[some, :, None]
                eta, weights = self._etas(variables[some], which[some], rows), self.weights[which[some], rows]
                hessians[some] += self._products(x, self.rows.y[rows], eta, weights[:, None], classes[some])
        return hessians / spreads[:, None] / spreads[:, :, None]

    def _products(self, x: np.ndarray, y: np.ndarray, eta: np.ndarray, weights: np.ndarray, _: Any) -> np.ndarray:
        x *= np.sqrt(weighted(self.rows.family.curvature(y, eta, ()), weights).clip(0))
        return x @ x.swapaxes(1, 2)


class ClassLoss(Loss):
    def _levels(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        shares = self.weights @ (self.rows.y[:, None] == np.arange(self.rows.classes))
        are_live = shares > 0
        levels = np.where(are_live, np.log(shares) * self.rows.has_intercept, _NEVER)
        return levels, are_live & (are_live.cumsum(axis=1) > 1), are_live

    def _scores(self, y: np.ndarray, eta: np.ndarray) -> np.ndarray:
        return (y == np.arange(self.rows.classes)[:, None]) - chances(eta)

    def _deviances(self, y: np.ndarray, eta: np.ndarray) -> np.ndarray:
        return 2 * (logsumexp(eta, axis=1) - eta[:, y.astype(np.intp), np.arange(len(y))])

    def _products(self, x: np.ndarray, y: np.ndarray, eta: np.ndarray, weights: np.ndarray, classes: Any) -> np.ndarray:
        own = np.sqrt(chances(eta))[np.arange(len(x))[:, None], classes]
        x *= own * np.sqrt(weights)
        own *= x
        return x @ x.swapaxes(1, 2) * (classes[:, None] == classes[:, :, None]) - own @ own.swapaxes(1, 2)


def chances(eta: np.ndarray) -> np.ndarray:
    """Of the classes, which are on the last axis but one."""
    odds = np.exp(eta - eta.max(axis=-2, keepdims=True))
    return np.divide(odds, odds.sum(axis=-2, keepdims=True), out=odds)


class Squares(Loss):
    """Least squares on few enough columns that their products can stand for the rows."""

    def __init__(self, rows: Rows, weights: np.ndarray, allowed: np.ndarray | bool = True) -> None:
        target = rows.y if rows.offset is None else rows.y - rows.offset
        self._shift = np.median(target[:: len(target) // 256 + 1]) * rows.has_intercept
        self._both = np.column_stack([rows.x, target - self._shift])
        self._sums = grams_under(self._both, weights)
        self._sums /= weights.sum(axis=1)[:, None, None]
        super().__init__(rows, weights, allowed)
        means = np.hstack([self.means, self.levels - self._shift])
        scales = np.hstack([self.spreads, np.ones_like(self.levels)])
        products = -means[:, None] * means[:, :, None]
        products += self._sums
        products *= (1 / scales)[:, None]
        products *= (1 / scales)[:, :, None]
        products[:, 0, 1:] = products[:, 1:, 0] = 0  # the columns are centred, or the constant is unused
        self.hessian, self.right, self.total = products[:, :-1, :-1], products[:, :-1, -1], products[:, -1, -1]

    def _moments(self) -> tuple[np.ndarray, np.ndarray]:
        return self._sums[:, 0, :-1].copy(), self._sums.diagonal(axis1=1, axis2=2)[:, :-1]

    def slopes(self, variables: np.ndarray, which: np.ndarray) -> np.ndarray:
        some: Any = slice(None) if len(which) == self.count else which
        return self.right[some] - (self.hessian[some] @ variables[..., None])[..., 0]

    def deviances(self, variables: np.ndarray, which: np.ndarray) -> np.ndarray:
        return self.total[which] - (variables * (self.right[which] + self.slopes(variables, which))).sum(axis=1)

    def own_deviances(self, coefficients: np.ndarray, which: np.ndarray) -> np.ndarray:
        return self._squares(coefficients, self._sums[which])

    def summed_deviances(self, coefficients: np.ndarray, weights: np.ndarray) -> np.ndarray:
        return self._squares(coefficients, grams_under(self._both, weights))

    def _squares(self, coefficients: np.ndarray, sums: np.ndarray) -> np.ndarray:
        lines = np.concatenate([coefficients[:, :, 0], np.full((*coefficients.shape[:2], 1), -1)], axis=2)
        lines[..., 0] -= self._shift
        return np.einsum("fsc,fsc->fs", lines @ sums, lines)

    def hessians(self, variables: np.ndarray, which: np.ndarray, places: np.ndarray) -> np.ndarray:
        return self.hessian[which[:, None, None], places[:, :, None], places[:, None]]
