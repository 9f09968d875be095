"""Stacking: the shares of a mixture that minimise a metric on the candidates' held-out predictions.

Few candidates get any share. So the search starts at the best one, and lets in only those towards which the loss
falls; the shares of those let in are then found by sequential least squares. A convex loss ends at its minimum.

A squared error and the CRPS are quadratic in the shares s: the loss is s'Qs, where Q_ii is a candidate's own, and Q_ij
follows from the even mixture of i and j. So each pair is scored once, however long the search takes.

A rough metric, such as AUC, may have no slope to follow. Its search begins with ever smaller moves towards and away
from each candidate, and may end at a local minimum.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cache

import numpy as np
lazy from scipy.optimize import minimize

from modsel.distributions.base import Distribution
from modsel.distributions.mixture import Mixture, mixed
from modsel.process import listening
from modsel.scoring.metrics import Metric
from modsel.scoring.tiles import OutOfFold
from modsel.selection.mixing import held_out, scores_by_repeat

_NUDGE = 1e-6  # of a share, for slopes
_MOVES = (1 / 2, 1 / 4, 1 / 8, 1 / 16, 1 / 32, 1 / 64)
_MOST_ENTERING = 4  # in one round
_MOST_ROUNDS = 50
_MOST_KEPT = 2**24  # predictions


@dataclass(frozen=True, eq=False)
class _Remembering(Mixture):
    """A mixture that is only ever asked about one response, so its densities are worked out once."""

    _known: list[np.ndarray] = field(default_factory=list)

    def log_density(self, y: np.ndarray) -> np.ndarray:
        if not self._known:
            self._known.append(super().log_density(y))
        return self._known[0]


class _Loss:
    """Of a mixture, given a share for every candidate. It is infinite where the metric is undefined."""

    def __init__(self, out_of_fold: OutOfFold, metric: Metric) -> None:
        self.out_of_fold, self.metric = out_of_fold, metric
        self._members: dict[int, Distribution] = {}

    def __call__(self, shares: np.ndarray) -> float:
        loss = self.metric.sign * self._scores(shares).mean()
        return loss if np.isfinite(loss) else np.inf

    def towards(self, shares: np.ndarray, candidates: Sequence[int] | np.ndarray, move: float) -> np.ndarray:
        return np.array([self(_moved(shares, candidate, move)) for candidate in candidates])

    def _member(self, candidate: int) -> Distribution:
        if candidate not in self._members:
            if len(self._members) > max(16, _MOST_KEPT // self.out_of_fold.membership.ids.size):
                self._members.clear()
            own = held_out(self.out_of_fold, candidate)
            self._members[candidate] = _Remembering(own.mean, (own,), (1.0,))
        return self._members[candidate]

    def _scores(self, shares: np.ndarray) -> np.ndarray:
        which = np.flatnonzero(shares)
        mixture = mixed([self._member(candidate) for candidate in which.tolist()], shares[which])
        return scores_by_repeat(self.out_of_fold, self.metric, mixture)


class _QuadraticLoss(_Loss):
    def __init__(self, out_of_fold: OutOfFold, metric: Metric) -> None:
        super().__init__(out_of_fold, metric)
        self._power = 2 if metric.root else 1
        self._of_pair = cache(self._of_even_mixture)

    def _of_even_mixture(self, one: int, other: int) -> np.ndarray:
        """By repeat, before any root."""
        shares = np.bincount([one, other], minlength=self.out_of_fold.count) / 2
        return super()._scores(shares) ** self._power

    def _scores(self, shares: np.ndarray) -> np.ndarray:
        which = np.flatnonzero(shares).tolist()
        even = np.array([[self._of_pair(min(one, other), max(one, other)) for other in which] for one in which])
        # With Q_ij = 2 even_ij - (Q_ii + Q_jj) / 2, and shares that sum to 1.
        own = shares[which]
        return (2 * own @ (own @ even) - even.diagonal() @ own) ** (1 / self._power)


def _moved(shares: np.ndarray, candidate: int, move: float) -> np.ndarray:
    """Towards a candidate; or away from it, at most until it has no share."""
    moved = (1 - move) * shares
    moved[candidate] = max(moved[candidate] + move, 0)
    return moved / moved.sum()


def stacked_shares(out_of_fold: OutOfFold, metric: Metric, ranked: np.ndarray) -> np.ndarray:
    """For every candidate. Only those that are `ranked`, best first, can have one."""
    loss = (_QuadraticLoss if metric.in_shares == "quadratic" else _Loss)(out_of_fold, metric)
    shares = np.zeros(out_of_fold.count)
    shares[ranked[0]] = 1
    if metric.in_shares == "rough":
        shares = _by_moves(loss, shares, ranked)
    for _ in range(2 if metric.in_shares == "rough" else _MOST_ROUNDS):
        least = loss(shares)
        slopes = (loss.towards(shares, ranked, _NUDGE) - least) / _NUDGE
        steepest = np.argsort(slopes, kind="stable")[:_MOST_ENTERING]
        entering = ranked[steepest[slopes[steepest] < -1e-8 * abs(least)]]
        if not len(entering):
            break
        trial = _best_among(loss, shares, np.union1d(np.flatnonzero(shares), entering))
        if not loss(trial) < least - 1e-13 * abs(least):
            break
        shares = trial
    return shares


def _by_moves(loss: _Loss, shares: np.ndarray, ranked: np.ndarray) -> np.ndarray:
    least = loss(shares)
    for move in _MOVES:
        for _ in range(_MOST_ROUNDS):
            held = np.flatnonzero((shares > 0) & (shares < 1))
            options = [(one, move) for one in ranked] + [(one, -move) for one in held]
            losses = np.append(loss.towards(shares, ranked, move), loss.towards(shares, held, -move))
            if not losses.min() < least - 1e-12 * abs(least):
                break
            shares, least = _moved(shares, *options[losses.argmin()]), losses.min()
    return shares


def _best_among(loss: _Loss, start: np.ndarray, which: np.ndarray) -> np.ndarray:
    def spread(own: np.ndarray) -> np.ndarray:
        shares = np.zeros(len(start))
        shares[which] = np.where(own > 1e-9, own, 0)
        return shares / shares.sum()

    # The optimiser's first step is as long as the slope, so the loss is scaled to give slopes of about 1.
    level = loss(start)
    unit = min((level - loss.towards(start, which, _NUDGE).min()) / _NUDGE, 1 + abs(level))

    def value(own: np.ndarray) -> float:
        return min((loss(spread(own)) - level) / unit, 1e6)

    def gradient(own: np.ndarray) -> np.ndarray:
        """Up to a constant, which makes no difference among shares that sum to 1."""
        shares = spread(own)
        return np.nan_to_num((loss.towards(shares, which, _NUDGE) - loss(shares)) / (_NUDGE * unit)).clip(-1e6, 1e6)

    total = {"type": "eq", "fun": lambda own: own.sum() - 1, "jac": np.ones_like}
    options = {"ftol": 1e-12, "maxiter": 15 if loss.metric.in_shares == "rough" else 100}
    with listening():  # about steps that rounding takes just past a bound
        found = minimize(
            value,
            start[which],
            jac=gradient,
            method="SLSQP",
            bounds=[(0, 1)] * len(which),
            constraints=total,
            options=options,
        )
    return spread(found.x)
