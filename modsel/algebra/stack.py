"""Regressions whose columns differ from one fit to the next, and their maxima under a diagonal penalty.

Each fit weights the same rows, by zero where it leaves them out. The maximum is by Newton's method, with any long step
halved until it is an improvement. A Hessian is kept for as long as it gives quick progress, and is fresh at the end.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from modsel.algebra.chunks import CACHE, chunks
from modsel.algebra.grams import weighted
from modsel.algebra.mixed.laplace import RowLikelihood

_TOLERANCE = 1e-6  # of the last step in the linear predictor, in its unit; what is left is about its square
_LONG = 0.15  # a root mean square step, past which the objective is checked
_SLOW = 0.1
_MOST_STEPS = 100


def some_of(which: np.ndarray) -> Any:
    """As a slice, where that saves a copy."""
    return slice(which[0], which[-1] + 1) if len(which) and (which[1:] - which[:-1] == 1).all() else which


@dataclass(frozen=True, eq=False)
class Stack:
    """`which` numbers some fits, and other arguments have just those on their first axis."""

    x: np.ndarray  # (fits, columns, rows)
    copies: np.ndarray  # (fits, rows)
    offset: np.ndarray | None

    def _chunks(self, which: np.ndarray) -> Iterator[tuple[slice, np.ndarray]]:
        return ((some, self.x[some_of(which[some])]) for some in chunks(len(which), self.x[0].size, 2 * CACHE))

    def moves(self, steps: np.ndarray, which: np.ndarray) -> np.ndarray:
        """X step."""
        return np.concatenate([(steps[some, None] @ x)[:, 0] for some, x in self._chunks(which)])

    def etas(self, coefficients: np.ndarray, which: np.ndarray) -> np.ndarray:
        moves = self.moves(coefficients, which)
        return moves if self.offset is None else moves + self.offset

    def projected(self, values: np.ndarray, which: np.ndarray) -> np.ndarray:
        """X'values."""
        return np.concatenate([(x @ values[some, :, None])[..., 0] for some, x in self._chunks(which)])

    def grams(self, weights: np.ndarray, which: np.ndarray) -> np.ndarray:
        """X'WX."""
        width = self.x.shape[1]
        grams = np.zeros((len(which), width, width))
        is_halved = width >= 16 and weights.min() >= 0  # BLAS halves the work when it sees a matrix times itself
        weights = (np.sqrt(weights) if is_halved else weights)[:, None]
        for some, x in self._chunks(which):
            for rows in chunks(x.shape[2], x.shape[1], 2 * CACHE, least=512):
                part = x[..., rows] * weights[some, :, rows]
                grams[some] += part @ (part if is_halved else x[..., rows]).swapaxes(1, 2)
        return grams

    def variances(self, inverses: np.ndarray, which: np.ndarray) -> np.ndarray:
        """Each row's x'Vx."""
        return np.concatenate([np.einsum("fcr,fcr->fr", inverses[some] @ x, x) for some, x in self._chunks(which)])


def inverted(grams: np.ndarray, penalties: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The inverses and log determinants of G + diag(penalties), which are NaN where that is not positive definite."""
    matrices, identity = grams.copy(), np.eye(grams.shape[1])
    diagonals = np.einsum("fii->fi", matrices)
    diagonals += penalties
    scales = 1 / np.sqrt(diagonals)
    outer = scales[:, None] * scales[:, :, None]
    matrices *= outer
    try:
        logdets = 2 * np.log(np.einsum("fii->fi", np.linalg.cholesky(matrices)) / scales).sum(axis=1)
        if np.isfinite(logdets).all():
            return np.linalg.inv(matrices) * outer, logdets
    except np.linalg.LinAlgError:
        pass
    if len(grams) == 1:
        return identity[None] * np.nan, np.full(1, np.nan)
    halves = [inverted(*own) for own in zip(np.array_split(grams, 2), np.array_split(penalties, 2), strict=True)]
    return np.concatenate([own[0] for own in halves]), np.concatenate([own[1] for own in halves])


@dataclass(frozen=True, eq=False)
class Modes:
    """Each array has the fits on its first axis. All but the coefficients are from before the last, tiny `steps`."""

    coefficients: np.ndarray
    steps: np.ndarray
    etas: np.ndarray
    grams: np.ndarray  # of the observed curvature
    inverses: np.ndarray  # with the penalty
    logdets: np.ndarray  # NaN where there is no maximum


def misfits(stack: Stack, likelihood: RowLikelihood, etas: np.ndarray, parameters: np.ndarray, which: Any) -> Any:
    return weighted(likelihood.misfit(etas, likelihood.others(parameters)), stack.copies[which]).sum(axis=1)


def modes(
    stack: Stack,
    likelihood: RowLikelihood,
    which: np.ndarray,
    parameters: np.ndarray,
    penalties: np.ndarray,
    start: np.ndarray,
    grams: np.ndarray | None = None,
    most_steps: int = _MOST_STEPS,
) -> Modes:
    """`parameters` are the likelihood's others, and `grams` any from near the `start`."""
    count, width = start.shape
    found = Modes(
        start.copy(),
        np.zeros_like(start),
        stack.etas(start, which),
        np.zeros((count, width, width)) if grams is None else grams.copy(),
        np.zeros((count, width, width)) if grams is None else inverted(grams, penalties)[0],
        np.full(count, np.nan),
    )
    active, is_stale = np.arange(count), np.isnan(found.inverses[:, 0, 0]) | (grams is None)
    lengths = np.full(count, np.inf)
    for _ in range(most_steps):
        fits, at = which[active], some_of(active)
        etas, copies = found.etas[at], stack.copies[some_of(fits)]
        scores, curvatures = likelihood.derivatives(etas, likelihood.others(parameters[at]))
        slopes = stack.projected(weighted(scores, copies), fits) - penalties[at] * found.coefficients[at]
        is_fresh, logdets = is_stale[active], np.full(len(active), np.nan)
        if len(new := active[is_fresh]):
            weights = weighted(np.broadcast_to(curvatures, etas.shape)[is_fresh], copies[is_fresh])
            found.grams[new] = stack.grams(weights, which[new])
            found.inverses[new], logdets[is_fresh] = inverted(found.grams[new], penalties[new])
            if (is_bent := np.isnan(logdets[is_fresh])).any():  # its positive part still leads uphill
                floored = stack.grams(np.abs(weights[is_bent]), which[new[is_bent]])
                found.inverses[new[is_bent]] = inverted(floored, penalties[new[is_bent]])[0]

        steps = (found.inverses[at] @ slopes[..., None])[..., 0]
        moves = stack.moves(steps, fits)
        trained = moves * (copies > 0)
        length = np.maximum(trained.max(axis=1), -trained.min(axis=1)) / likelihood.unit
        is_long = np.sqrt(np.einsum("fr,fr->f", trained, trained) / trained.shape[1]) > _LONG * likelihood.unit
        is_long |= likelihood.safe_shares(etas, trained, np.fmax.reduce(length) * likelihood.unit) < 1
        rates, is_done = length / lengths[active], is_fresh & (length < _TOLERANCE)
        if len(long := np.flatnonzero(is_long | ((rates > 1) & (length > 1e3 * _TOLERANCE)))):
            own = active[long]
            shares = _shares(
                stack,
                likelihood,
                which[own],
                parameters[own],
                penalties[own],
                found.coefficients[own],
                etas[long],
                steps[long],
                moves[long],
            )
            steps[long], moves[long] = shares * steps[long], shares * moves[long]
        found.coefficients[at] += steps
        found.steps[at], found.logdets[active[is_done]] = steps, logdets[is_done]
        moves[is_done] = 0
        found.etas[at] += moves
        is_near = length * np.where(is_fresh, length, np.where(rates > 0, rates, 1).clip(max=1)) < _TOLERANCE / 2
        is_stale[at], lengths[at] = is_near | (rates > _SLOW) | is_long, length
        if not len(active := active[~is_done & np.isfinite(length)]):
            break
    return found


def _shares(
    stack: Stack,
    likelihood: RowLikelihood,
    which: np.ndarray,
    parameters: np.ndarray,
    penalties: np.ndarray,
    coefficients: np.ndarray,
    etas: np.ndarray,
    steps: np.ndarray,
    moves: np.ndarray,
) -> np.ndarray:
    """Of each step, shaped (fits, 1)."""

    def objective(some: np.ndarray, share: float) -> np.ndarray:
        misfit = misfits(stack, likelihood, etas[some] + share * moves[some], parameters[some], which[some])
        return misfit + (penalties[some] * (coefficients[some] + share * steps[some]) ** 2).sum(axis=1)

    shares, worse = np.zeros((len(which), 1)), np.arange(len(which))
    before = objective(worse, 0)
    for share in 0.5 ** np.arange(50):
        is_better = objective(worse, share) <= before[worse] + 1e-12 * np.abs(before[worse])
        shares[worse[is_better]] = share
        if not len(worse := worse[~is_better]):
            break
    return shares
