"""Minimise b'Hb / 2 - c'b + lambda sum(t |b|) exactly, for a stack of problems.

A variable's threshold t is 1, or 0 if it is free. With r = c - Hb, the minimum has an active set A, on which
r = lambda t sign(b); elsewhere b = 0 and |r| <= lambda t. Call b on A, and r elsewhere, the values. While A holds, they
are linear in c and lambda, through H swept on A:

    T = [ -H_AA^-1        H_AA^-1 H_AI
          H_IA H_AA^-1    H_II - H_IA H_AA^-1 H_AI ].

So from a solved problem, the values head straight for their end in another, until one meets its bound. That variable
then enters or leaves, which moves the end along its column u of T, and changes T by rank one: with s = 1 to enter and
-1 to leave, and u_j lowered by s, T falls by uu' / T_jj, and T_jj by 2s more. These changes are kept as factors, and
multiplied out only now and then, so a step costs far less than a pass over T.
"""

from collections.abc import Iterator

import numpy as np

BARRED = 1e30  # the threshold of a variable that must stay at zero

_MOST_FACTORS = 32
_EXPLAINED = 100  # times the ridge: a pivot of a variable that the active ones explain
_TIE = 1e-4


class Tableau:
    """Arrays have the problems on their first axis. Within it, each H is scaled to a largest entry of 1."""

    def __init__(self, count: int, width: int, ridge: float) -> None:
        """The `ridge` lets a variable that the active ones explain trade places with one of them."""
        self.ridge = ridge
        self.base, self.scales = np.zeros((count, width, width)), np.ones((count, 1))
        self.thresholds, self.signs = np.full((count, width), BARRED), np.zeros((count, width))
        self.is_active = np.zeros((count, width), bool)
        self.is_worn = np.zeros(count, bool)  # whether such a trade has cost it digits
        self._factors = np.zeros((count, min(width // 4 + 1, _MOST_FACTORS), width))
        self._divisors, self._used = np.ones(self._factors.shape[:2]), 0

    def reset(self, which: np.ndarray, hessians: np.ndarray, thresholds: np.ndarray, coefficients: np.ndarray) -> None:
        """Give some problems a new H. The active variables are those that are free, or not zero."""
        is_active, every = (thresholds == 0) | (coefficients != 0), np.arange(len(which))[:, None]
        scales = np.maximum(np.einsum("fii->fi", hessians).max(axis=1, keepdims=True), 1e-100)
        swept = hessians / scales[..., None]
        np.einsum("fii->fi", swept)[:] += self.ridge
        swept[~np.isfinite(scales[:, 0])] = np.eye(hessians.shape[1])
        if most := is_active.sum(axis=1).max():
            places = np.argsort(~is_active, axis=1, kind="stable")[:, :most]  # the active ones, and any to fill up
            is_real = is_active[every, places]
            links = swept[every, places] * is_real[..., None]
            inner = np.take_along_axis(links, places[:, None], axis=2)
            inner = np.where(is_real[:, None] & is_real[..., None], inner, np.eye(most))
            links *= ~is_active[:, None]
            links[every, np.arange(most), places] -= is_real
            swept *= ~(is_active[:, None] | is_active[..., None])
            swept -= links.swapaxes(1, 2) @ np.linalg.solve(inner, links)
        self.base[which], self.scales[which], self._factors[which] = swept, scales, 0
        self.thresholds[which], self.is_active[which], self.is_worn[which] = thresholds, is_active, False
        self.signs[which] = np.sign(coefficients) * (thresholds > 0)

    def ends(self, coefficients: np.ndarray, slopes: np.ndarray, penalties: np.ndarray) -> np.ndarray:
        """The values if A held, given r at some coefficients. `penalties` is shaped (problems, 1)."""
        excess = ((slopes - penalties * self.thresholds * self.signs) * self.is_active / self.scales)[..., None]
        factors, divisors = self._factors[:, : self._used], self._divisors[:, : self._used, None]
        moves = self.base @ excess - factors.swapaxes(1, 2) @ (factors @ excess / divisors)
        return np.where(self.is_active, coefficients, slopes / self.scales) - moves[..., 0]

    def follow(
        self, values: np.ndarray, ends: np.ndarray, first: np.ndarray, last: np.ndarray, tolerances: np.ndarray
    ) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """From the `values` at one penalty to their `ends` at another, which are corrected in place.

        It gives the penalties and the values at each turn, before A changes. Values past a bound by less than the
        tolerance are left, so that of two equal columns only one enters.
        """
        every, penalties, last = np.arange(len(values)), first / self.scales, last / self.scales
        bounds = self.thresholds * ~self.is_active
        tolerances = tolerances / self.scales + 10 * self.ridge * np.abs(ends - values).max(axis=1, keepdims=True)
        for _ in range(20 * values.shape[1] + 100):
            sides = np.sign(ends) * ~self.is_active - self.signs
            excess, room = sides * ends - last * bounds, np.maximum(penalties * bounds - sides * values, 1e-200)
            speeds = excess * (excess > tolerances) / room
            turning = speeds.argmax(axis=1)
            share = 1 / (1 + speeds[every, turning, None])
            values, penalties = values + share * (ends - values), penalties + share * (last - penalties)
            yield penalties * self.scales, values
            if not len(which := (speeds[every, turning] > 0).nonzero()[0]):
                return

            at, column = (which, turning[which]), self._columns(which, turning[which])
            pivots = column[np.arange(len(which)), at[1]]
            if (is_explained := ~self.is_active[at] & (pivots < _EXPLAINED * self.ridge)).any():
                is_tie = is_explained & (excess[at] < _TIE * last[which, 0])  # which only rounding would break
                bounds[which[is_tie], at[1][is_tie]], self.is_worn[which[is_explained & ~is_tie]] = BARRED, True
                pivots[is_explained] = pivots[is_explained].clip(self.ridge)
                which, column, pivots = which[~is_tie], column[~is_tie], pivots[~is_tie]
                at = which, turning[which]
            is_leaving = self.is_active[at]
            ways = 1.0 - 2 * is_leaving
            signs = ways * sides[at]
            bound = signs * last[which, 0]
            move = (ends[at] - ~is_leaving * bound) / pivots
            ends[which] -= column * move[:, None]
            ends[at], values[at] = np.where(is_leaving, bound - move, move), is_leaving * signs * penalties[which, 0]
            self.is_active[at], self.signs[at], bounds[at] = ~is_leaving, ~is_leaving * signs, is_leaving
            self._sweep(at, column, pivots, ways)

    def _columns(self, which: np.ndarray, places: np.ndarray) -> np.ndarray:
        multiples = self._factors[which, : self._used, places] / self._divisors[which, : self._used]
        factors = self._factors[which if len(which) < len(self.base) else slice(None), : self._used]
        return self.base[which, places] - (multiples[:, None] @ factors)[:, 0]

    def _sweep(
        self, at: tuple[np.ndarray, np.ndarray], column: np.ndarray, pivots: np.ndarray, ways: np.ndarray
    ) -> None:
        which, places = at
        self._factors[which, self._used], self._divisors[which, self._used] = column, pivots
        self._factors[which, self._used, places] -= ways
        self.base[which, places, places] -= 2 * ways
        self._used += 1
        if self._used == self._factors.shape[1]:
            self.base -= self._factors.swapaxes(1, 2) @ (self._factors / self._divisors[..., None])
            self._factors[:], self._used = 0, 0
