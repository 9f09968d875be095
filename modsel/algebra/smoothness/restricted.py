"""The restricted deviance of penalised least squares, from its sums, and its lowest minimum.

The penalty is diagonal: S = sum(U_m), where U_m = exp(rho_m) D_m. With V = (G + S)^-1, the coefficients are b = V r and
the penalised residual sum is Q = t - r'b. Up to a constant, the deviance is

    log det(G + S) - log det S + Q,

with S taken on the wiggles alone; or, where the scale is profiled out, with nu log Q in place of Q. Writing c for 1 or
nu / Q, its derivatives in rho are

    g_m  = tr(U_m (V - S^-1)) + c b'U_m b,
    H_mn = [m = n] g_m - tr(U_m V U_n V) + tr(U_m U_n S^-2) - 2 c b'U_m V U_n b - [profiled] c b'U_m b b'U_n b / Q.

A smooth is a line where its rho is infinite, which Newton's method nears by steps of only 1. Close to there the
deviance is a parabola in exp(-rho), so if that has its minimum at or below zero, rho leaps to its bound.

There is often a second minimum. Changing one exp(rho_m) by d changes G + S by low rank: with e and z from the
eigenvalues of D^1/2 V D^1/2, the log determinant gains sum(log(1 + d e)), and Q gains sum(d z^2 / (1 + d e)). So the
whole profile of each rho is nearly free, and any other dip in it is a rival to descend from.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from modsel.algebra.quasi_newton import positive_inverses
from modsel.algebra.stack import inverted, some_of

LOWEST = -25.0  # rho

_STRAIGHT = 1e-7  # at the bound, the most degrees of freedom that a wiggle has
_LEAST_GAIN = 1e-9
_LONGEST = 3.0
_PROFILE = np.linspace(0, 1, 40)
_MARGIN = 2.0  # how much higher a rival may be, before the other parameters have moved

# From points and the numbers of their fits, to the minima that they lead to, and the values there.
Descend = Callable[[np.ndarray, np.ndarray], tuple[np.ndarray, np.ndarray]]


@dataclass(frozen=True, eq=False)
class Penalties:
    """Each array has the fits on its first axis. A rho of zero leaves a smooth about half of its wiggles."""

    shapes: np.ndarray  # D, shaped (fits, parameters, columns)
    ridges: np.ndarray  # a fixed part, which is all but nothing
    highest: np.ndarray  # rho

    @classmethod
    def of(cls, shapes: np.ndarray, grams: np.ndarray, ridge: float = 0.0) -> Penalties:
        """`shapes` covers only the wiggles, which are the last columns."""
        sizes = np.einsum("fii->fi", grams).clip(1e-300)
        shapes = np.concatenate([np.zeros((*shapes.shape[:2], sizes.shape[1] - shapes.shape[2])), shapes], axis=2)
        is_felt = shapes > 0
        ratios = np.log(sizes[:, None] / np.where(is_felt, shapes, 1))
        top = np.where(is_felt, ratios, -np.inf).max(axis=2)
        middle = (np.maximum(ratios, top[..., None] - 20) * is_felt).sum(axis=2) / is_felt.sum(axis=2)
        ridges = ridge * sizes.max(axis=1, keepdims=True) * ~is_felt.any(axis=1) + 1e-14 * sizes * is_felt.any(axis=1)
        return cls(shapes * np.exp(middle)[..., None], ridges, top - middle - np.log(_STRAIGHT))

    def each(self, points: np.ndarray, which: np.ndarray) -> np.ndarray:
        """Every U."""
        return self.shapes[some_of(which)] * np.exp(points)[..., None]

    def at(self, points: np.ndarray, which: np.ndarray) -> np.ndarray:
        return self.each(points, which).sum(axis=1) + self.ridges[which]

    def bounded(self, points: np.ndarray, which: np.ndarray) -> np.ndarray:
        return np.minimum(np.maximum(points, LOWEST), self.highest[which])


@dataclass(frozen=True, eq=False)
class Terms:
    """The parts of the deviance that depend on rho directly, for some coefficients and their V."""

    each: np.ndarray
    coefficients: np.ndarray
    inverses: np.ndarray

    @property
    def variances(self) -> np.ndarray:
        """S^-1 on the wiggles, and zero elsewhere."""
        totals = self.each.sum(axis=1)
        return (totals > 0) / np.where(totals > 0, totals, 1)

    @property
    def logdets(self) -> np.ndarray:
        totals = self.each.sum(axis=1)
        return np.log(np.where(totals > 0, totals, 1)).sum(axis=1)

    @property
    def pulls(self) -> np.ndarray:
        """Minus the derivatives of the coefficients, shaped (fits, parameters, columns)."""
        return (self.each * self.coefficients[:, None]) @ self.inverses

    @property
    def freedom(self) -> np.ndarray:
        """The degrees of freedom that each rho governs."""
        return (self.each @ (self.variances - np.einsum("fii->fi", self.inverses))[..., None])[..., 0]

    def derivatives(self, scales: np.ndarray, sums: np.ndarray | None) -> tuple[np.ndarray, np.ndarray]:
        """`scales` are c, and `sums` Q if the scale is profiled out."""
        each, pushes, shares = self.each, self.each * self.coefficients[:, None], self.each * self.variances[:, None]
        sizes = (pushes @ self.coefficients[..., None])[..., 0]
        gradients = scales[:, None] * sizes - self.freedom
        bends = 2 * self.pulls @ pushes.swapaxes(1, 2)
        if sums is not None:
            bends += sizes[:, None] * sizes[:, :, None] / sums[:, None, None]
        hessians = shares @ shares.swapaxes(1, 2) - each @ np.square(self.inverses) @ each.swapaxes(1, 2)
        return gradients, hessians - scales[:, None, None] * bends + gradients[:, None] * np.eye(each.shape[1])


@dataclass(frozen=True, eq=False)
class Restricted:
    """Each array has the fits on its first axis."""

    penalties: Penalties
    grams: np.ndarray
    right: np.ndarray
    totals: np.ndarray
    freedom: np.ndarray | None  # nu, unless the scale is known

    def solved(self, points: np.ndarray, which: np.ndarray) -> tuple[np.ndarray, Terms, np.ndarray]:
        """The deviances, their terms, and Q."""
        at, each = some_of(which), self.penalties.each(points, which)
        inverses, logdets = inverted(self.grams[at], each.sum(axis=1) + self.penalties.ridges[at])
        terms = Terms(each, (inverses @ self.right[at, :, None])[..., 0], inverses)
        sums = self.totals[at] - (terms.coefficients * self.right[at]).sum(axis=1)
        if self.freedom is not None:
            sums = np.maximum(sums, 0) + 1e-13 * self.totals[at] + 1e-300
        values = logdets - terms.logdets + (sums if self.freedom is None else self.freedom[at] * np.log(sums))
        return np.where(np.isnan(values), np.inf, values), terms, sums

    def derivatives(self, terms: Terms, sums: np.ndarray, which: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        if self.freedom is None:
            return terms.derivatives(np.ones(len(which)), None)
        return terms.derivatives(self.freedom[which] / sums, sums)

    def descend(
        self, start: np.ndarray, which: np.ndarray, least_gain: float = _LEAST_GAIN
    ) -> tuple[np.ndarray, np.ndarray]:
        points, trials, values = start.copy(), start.copy(), np.full(len(start), np.inf)
        active = np.arange(len(start) if start.shape[1] else 0)
        for _ in range(200):
            if not len(active):
                break
            fits = which[active]
            found, terms, sums = self.solved(trials[active], fits)
            is_better = found < values[active] + 1e-9
            points[active[is_better]], values[active[is_better]] = trials[active[is_better]], found[is_better]
            steps, gains = self._steps(trials[active], terms, sums, fits)
            # After a rise, the step shrinks, and a leap becomes an ordinary one.
            steps = np.where(is_better[:, None], steps, (trials - points)[active].clip(-_LONGEST, _LONGEST) / 3)
            trials[active] = self.penalties.bounded(points[active] + steps, fits)
            is_done = np.where(is_better, gains < least_gain, np.abs(steps).max(axis=1) < 1e-6)
            points[active[is_done & is_better]] = trials[active[is_done & is_better]]
            active = active[~is_done]
        return points, values

    def _steps(self, points: np.ndarray, terms: Terms, sums: np.ndarray, which: np.ndarray) -> tuple[np.ndarray, ...]:
        """With the gains that they promise."""
        gradients, hessians = map(np.nan_to_num, self.derivatives(terms, sums, which))
        room = self.penalties.highest[which] - points
        is_held = (room <= 0) | ((points <= LOWEST) & (gradients > 0))
        leaps = ~is_held & (terms.freedom < 0.3) & (np.einsum("fii->fi", hessians) < -1.8 * gradients) & (gradients < 0)
        is_free = ~(is_held | leaps)
        hessians = np.where(is_free[:, None] & is_free[:, :, None], hessians, np.eye(points.shape[1]))
        steps = -(positive_inverses(hessians, 1e-8) @ (gradients * is_free)[..., None])[..., 0]
        gains = -(steps * gradients).sum(axis=1) + leaps.any(axis=1)
        steps /= np.maximum(np.abs(steps).max(axis=1, keepdims=True) / _LONGEST, 1)
        return np.where(leaps, room, steps), gains

    def rivals(self, points: np.ndarray, which: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For each rho, its place at the lowest other dip in its profile, and how much higher that is."""
        _, terms, sums = self.solved(points, which)
        places, rises, totals = np.zeros(points.shape), np.zeros(points.shape), terms.each.sum(axis=1)
        for number, shapes in enumerate(self.penalties.shapes[which].swapaxes(0, 1)):
            felt = np.flatnonzero(shapes[0])
            roots, own, highest = np.sqrt(shapes[:, felt]), points[:, [number]], self.penalties.highest[which, number]
            block = np.nan_to_num(terms.inverses[:, felt[:, None], felt]) * roots[:, None] * roots[:, :, None]
            sizes, directions = np.linalg.eigh(block)
            along = (terms.coefficients[:, None, felt] * roots[:, None]) @ directions
            grid = -12 + (highest[:, None] + 12) * _PROFILE
            changes = (np.exp(grid) - np.exp(own))[..., None]
            factors = np.where((factors := 1 + changes * sizes[:, None]) > 1e-14, factors, np.nan)
            others = np.maximum(totals - terms.each[:, number], 0)[:, None, felt]
            priors = (others + np.exp(grid)[..., None] * shapes[:, None, felt]) / totals[:, None, felt]
            gained = (changes * along**2 / factors).sum(axis=2)
            if self.freedom is not None:
                gained = self.freedom[which, None] * np.log1p(gained / sums[:, None])
            profile = np.nan_to_num(np.log(factors / priors).sum(axis=2) + gained, nan=np.inf)
            places[:, number], rises[:, number] = _other_dip(grid, profile, own)
        return places, rises

    def lowest(self, start: np.ndarray, which: np.ndarray) -> np.ndarray:
        return lowest(self.descend, self.rivals, start, which)[0]


def _other_dip(grid: np.ndarray, profile: np.ndarray, own: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A dip is another's if it is lower than the present place, or if a hump lies between them."""
    is_above, rounding = grid > own, 1e-6
    humps = np.where(
        is_above,
        np.maximum.accumulate(np.where(is_above, profile, -np.inf), axis=1),
        np.maximum.accumulate(np.where(is_above, -np.inf, profile)[:, ::-1], axis=1)[:, ::-1],
    )
    profile = np.where((profile < -rounding) | (profile < humps - 0.01), profile, np.inf)
    at = np.arange(len(grid)), profile.argmin(axis=1)
    return grid[at], profile[at]


def lowest(descend: Descend, rivals: Descend, start: np.ndarray, which: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The first entries of a point are rho. Each rival is tried once, the lowest first, until none is left."""
    points, values = descend(start, which)
    places, rises = rivals(points, which)
    for _ in range(3 * places.shape[1]):
        if not len(active := np.flatnonzero(rises.min(axis=1) < _MARGIN)):
            break
        moved, trials = rises[active].argmin(axis=1), points[active]
        trials[np.arange(len(active)), moved], rises[active, moved] = places[active, moved], np.inf
        trials, found = descend(trials, which[active])
        is_lower = found < values[active] - 1e-7
        if len(won := active[is_lower]):
            points[won], values[won] = trials[is_lower], found[is_lower]
            places[won], rises[won] = rivals(points[won], which[won])
    return points, values
