"""Minimise a Loss plus the elastic net's penalty, at one penalty after another.

This is Newton's method, in which each quadratic is minimised exactly, with its absolute values (`tableau.py`). Keeping
an old Hessian changes the steps but not their end, so a problem gets a new one only when it is slow. Each penalty's
first step needs no rows: it continues the last penalty's move, both in the variables and in their slopes.

The Hessian covers only a working set: the active variables and those nearest to entering. Slopes cover them all, and a
variable outside that should enter calls for a new set.

A ridge has no absolute values, but its Hessian H + lambda P changes with every penalty. If W'(H + mu P) W = I and
W'P W = diag(e), its inverse is W diag(1 / (1 + (lambda - mu) e)) W', so one factorisation serves many penalties.
"""

import numpy as np

from modsel.algebra.penalties.losses import Loss, Squares
from modsel.algebra.penalties.tableau import BARRED, Tableau

_TOLERANCE = 1e-6  # of the standardised coefficients, in the linear predictor's unit
_LEFT_OUT = 1e-9  # how far a slope may pass its bound, as a share of the largest

_RIDGE = 1e-9
_MOST_STEPS = 100
_LONG = 0.25  # a step that is checked against the objective
_FURTHEST = 1e-4  # a ridge, as a share of that which it was factored at
_SPARE = 32  # variables in a working set


class Descent:
    """Arrays have the problems on their first axis. It starts at the fit of the free variables alone."""

    def __init__(self, loss: Loss, l1_ratio: float) -> None:
        self.loss, self.l1_ratio, self.every = loss, l1_ratio, np.arange(loss.count)
        self.is_penalised = loss.thresholds == 1
        self.variables = np.zeros((loss.count, loss.size))
        self.slopes = loss.slopes(self.variables, self.every)  # of the loss alone
        self.places, self.tableau = np.zeros((loss.count, 0), np.intp), Tableau(loss.count, 0, _RIDGE)
        self.is_stale = np.ones(loss.count, bool)
        self.tolerances = np.zeros((loss.count, 1))
        self.thresholds = np.where(self.is_penalised, BARRED, loss.thresholds)
        self.moves = self.turns = np.zeros_like(self.variables)  # of the variables and slopes, at the last penalty
        self.implied, self.absolute = self.slopes.copy(), np.ones((loss.count, 1))  # where the last step ended
        if loss.rows.offset is not None and not loss.rows.family.is_least_squares:
            self.settle(np.ones((loss.count, 1)), np.ones(loss.count, bool))
            self.slopes = loss.slopes(self.variables, self.every)
            self.moves = self.turns = np.zeros_like(self.variables)
        self.steepest = np.abs(self.slopes * self.is_penalised).max(axis=1, keepdims=True)
        self.implied, self.absolute = self.slopes.copy(), self.steepest
        self.tolerances, self.is_stale[:] = _LEFT_OUT * self.steepest, True
        self.thresholds = np.where(self.is_penalised & (l1_ratio == 0), 0, loss.thresholds)

    def settle(self, penalties: np.ndarray, is_live: np.ndarray, onward: np.ndarray | float = 0.0) -> np.ndarray:
        """Whether each converged. `onward` is the share of the last move that is likely to come again."""
        absolute = penalties * (self.l1_ratio or 1)  # under ridge, only barred variables have thresholds
        squared = self.is_penalised * penalties * (1 - self.l1_ratio) / self.loss.units
        before, slopes_before, is_open = self.variables.copy(), self.slopes.copy(), is_live.copy()
        guess = before + onward * self.moves * (before != 0)
        self.slopes += onward * self.turns
        lengths, converged = np.full(len(guess), np.nan), np.zeros(len(guess), bool)
        for number in range(_MOST_STEPS):
            if not len(which := np.flatnonzero(is_open)):
                break
            if number:
                guess = self.variables
                self.slopes[which] = self.loss.slopes(guess[which], which)
            self._cover(is_open, absolute, squared)
            found = self._step(guess, is_open, absolute, squared)
            last, lengths = lengths, np.linalg.norm(found - self.variables, axis=1) / self.loss.units[:, 0]
            rates = lengths / last
            if len(risky := np.flatnonzero(is_open & (~(lengths < _LONG) | (rates > 1)))):
                found[risky] = self._shortened(found[risky], risky, absolute[risky], squared[risky])
            self.variables = found
            # Steps shrink geometrically, so what is left is about the next step.
            left = lengths * np.fmin(1, 2 * rates if number > 1 else 1)
            converged |= is_open & (left < _TOLERANCE * np.fmax(1, np.abs(found).max(axis=1) / self.loss.units[:, 0]))
            converged &= number > 0
            is_open &= ~converged
            self.is_stale |= is_open & (np.isnan(lengths) | (rates > min(0.05 + self.places.shape[1] / 1000, 0.3)))
        self.moves, self.turns = self.variables - before, self.slopes - slopes_before
        return converged

    def _cover(self, is_open: np.ndarray, absolute: np.ndarray, squared: np.ndarray) -> None:
        """Renew the working sets and Hessians that need it."""
        loss, (count, width) = self.loss, self.places.shape
        if width == loss.size and not self.is_stale.any():
            return
        is_in = (self.variables != 0) | (self.thresholds == 0)
        excess = np.abs(self.slopes) - absolute * self.thresholds
        is_needed = is_in | ((excess > self.tolerances) & is_open[:, None])
        needed = is_needed.sum(axis=1)
        self.is_stale |= needed > is_needed[self.every[:, None], self.places].sum(axis=1)
        if not (self.is_stale & is_open).any():
            return
        if (wanted := min(needed.max() * 5 // 4 + _SPARE // 2, loss.size)) > width:
            width = min(wanted * 4 // 3 + _SPARE // 2, loss.size)
            self.places, self.tableau = np.tile(np.arange(width), (count, 1)), Tableau(count, width, _RIDGE)
            self.is_stale[:] = True
        which = np.flatnonzero(self.is_stale & is_open)
        if width < loss.size:
            self.places[which] = np.argpartition(np.where(is_in, -np.inf, -excess)[which], width)[:, :width]
        at = which[:, None], self.places[which]
        hessians = loss.hessians(self.variables[which], which, self.places[which])
        hessians[:, np.arange(width), np.arange(width)] += squared[at]
        self.tableau.reset(which, hessians, self.thresholds[at], self.variables[at])
        self.is_stale[which] = False

    def _step(self, guess: np.ndarray, is_open: np.ndarray, absolute: np.ndarray, squared: np.ndarray) -> np.ndarray:
        """The minimum of the quadratic about a guess. The slopes become those that it implies there."""
        tableau, at, is_open = self.tableau, (self.every[:, None], self.places), is_open[:, None]
        bounds = self.absolute * tableau.thresholds
        values = np.where(
            tableau.is_active, self.variables[at], self.implied[at].clip(-bounds, bounds) / tableau.scales
        )
        values *= is_open
        ends = tableau.ends(guess[at], (self.slopes - squared * guess)[at], absolute) * is_open
        for _ in tableau.follow(values, ends, self.absolute, absolute, self.tolerances):
            pass
        found = self.variables.copy()
        found[at] = np.where(is_open, ends * tableau.is_active, found[at])
        implied = np.where(tableau.is_active, absolute * tableau.signs + squared[at] * ends, ends * tableau.scales)
        self.slopes[at] = np.where(is_open, implied, self.slopes[at])
        self.implied, self.absolute = self.slopes.copy(), np.where(is_open, absolute, self.absolute)
        self.is_stale |= tableau.is_worn
        return found

    def _shortened(self, found: np.ndarray, which: np.ndarray, absolute: np.ndarray, squared: np.ndarray) -> np.ndarray:
        """Halve each step until the objective does not rise."""

        def objective(variables: np.ndarray) -> np.ndarray:
            sizes = absolute * (self.thresholds[which] == 1) * np.abs(variables) + squared * variables**2 / 2
            return self.loss.deviances(variables, which) / 2 + sizes.sum(axis=1)

        start = self.variables[which]
        found, enough = np.where(np.isfinite(found), found, start), objective(start)
        for _ in range(40):
            if not (is_worse := ~(objective(found) <= enough + 1e-13 * np.abs(enough))).any():
                break
            found[is_worse] = (found + start)[is_worse] / 2
            self.is_stale[which[is_worse]] = True
        return found


class RidgeDescent(Descent):
    def __init__(self, loss: Loss) -> None:
        self.directions = np.zeros((loss.count, loss.size, loss.size))  # W
        self.sizes, self.squared = np.zeros((loss.count, loss.size)), np.zeros((loss.count, 1))  # e and mu
        super().__init__(loss, 0)
        self.places = np.tile(np.arange(loss.size), (loss.count, 1))

    def _cover(self, is_open: np.ndarray, absolute: np.ndarray, squared: np.ndarray) -> None:
        self.is_stale |= squared.max(axis=1) < _FURTHEST * self.squared[:, 0]
        if not len(which := np.flatnonzero(self.is_stale & is_open)):
            return
        identity, is_used = np.eye(self.loss.size), self.thresholds[which] == 0
        hessians = self.loss.hessians(self.variables[which], which, np.indices(is_used.shape)[1])
        hessians += identity * (squared[which, None] + _RIDGE * hessians.max(axis=(1, 2), keepdims=True) + 1e-100)
        hessians = np.where(is_used[:, None] & is_used[..., None] & np.isfinite(hessians), hessians, identity)
        roots = np.linalg.inv(np.linalg.cholesky(hessians)) * is_used[:, None]
        self.sizes[which], directions = np.linalg.eigh((roots * self.is_penalised[which, None]) @ roots.swapaxes(1, 2))
        self.directions[which], self.is_stale[which] = roots.swapaxes(1, 2) @ directions, False
        self.squared[which, 0] = squared[which].max(axis=1)

    def _step(self, guess: np.ndarray, is_open: np.ndarray, absolute: np.ndarray, squared: np.ndarray) -> np.ndarray:
        scales = 1 + (squared.max(axis=1, keepdims=True) - self.squared) * self.sizes
        along = ((self.slopes - squared * guess)[:, None] @ self.directions)[:, 0] / scales
        found = np.where(is_open[:, None], guess + (self.directions @ along[..., None])[..., 0], self.variables)
        self.slopes[is_open] = (squared * found)[is_open]
        return found


def descent_of(loss: Loss, l1_ratio: float) -> Descent:
    return Descent(loss, l1_ratio) if l1_ratio or isinstance(loss, Squares) else RidgeDescent(loss)
