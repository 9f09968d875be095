"""Standard errors, ties and intervals, from each unit's influence on a score when it is held out.

Let u be a unit's influence in one repeat, and s its share of the weight. The variance starts from

    P = sum over units of mean(u^2) / (1 - s),

the mean being over repeats. That is the pointwise variance, plus the variance of each unit's influence from one
training set to another. Repeats never count as evidence. Four allowances follow, whose sizes were set by simulation.

A floor. Let one extra parameter, with a z value of z, be worth z^2 w in the score. The difference
that it makes is about (z^2 - 2) w, and P is about (2 z w)^2. So P vanishes just when the data happen to hide the
effect, and the difference is furthest from its mean. The floor F = (5 w)^2 is joined to P as sqrt(P^2 + F^2). It is
the same for many parameters as for one, since P itself then grows. Predictions that hardly differ cannot hide an
effect: leaving out a fold shows 1 / r of their sampling variance, r being the training size over the test size, so F
is at most 2 r P.

Persistence, for G units in time. With their influences' lag-one autocorrelation a, the variance grows by
(1 + a) / (1 - a), up to 7 or (G - 1) / 2. The estimate of a runs low and is noisy, so (2 + 3 a) / G is added.

Crossed groupings. The units are the grouping with the fewest levels. Each other one adds the products of influences
that share its level but not their unit, as in Cameron, Gelbach and Miller's two-way variance, if their sum is positive.

Few effective units. A variance that a few units supply is uncertain, so it gets Satterthwaite's degrees of freedom.
A unit with much of the weight pulls the score to itself and hides its influence, so they are at most 1 / sum(s^2) - 1.

Skewness. With c = sum(u^3) / P^1.5, Edgeworth's expansion lengthens one side of the interval by c (2 z^2 + 1) / 6
standard errors. A sample that lacks its rare large values shows too little skewness, so that is doubled, after taking
off the sqrt(6) / G that normal influences would show.

The true best leaves the set of ties only by losing a one-sided test to one of its m rivals, so each test gets a level
of 0.05 / m. Four fifths of that go to a test with wild losses capped, and the rest to the plain test, which catches a
candidate that loses on rare rows alone.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy.special import stdtrit

from modsel.scoring.units import Units

Z = 1.959963984540054

_FLOOR = 5  # parameters' worth
_MOST_PERSISTENCE = 0.75
_SKEW = 2 * (2 * Z**2 + 1) / 6


@dataclass(frozen=True, eq=False)
class Uncertainty:
    """That of one score, or of several differences. Arrays are shaped (..., units)."""

    units: Units
    influence: np.ndarray  # the mean over repeats
    squares: np.ndarray  # the mean of its square
    worth: float = 0.0  # of a parameter
    training_ratio: float = 0.0
    from_training: float = 0.0  # a variance measured on the folds' models
    across: Any = 0.0  # a variance that crossed groupings add

    @cached_property
    def _parts(self) -> np.ndarray:
        shares = self.units.shares
        return self.squares / (1 - shares) if self.units.count > 1 else np.full_like(self.squares, np.nan)

    @cached_property
    def _plain(self) -> Any:
        return self.units.total(self._parts)

    @cached_property
    def _scale(self) -> Any:
        """What makes influences of the order of 1, so that their powers cannot overflow."""
        return np.where(self._plain > 0, self._plain, 1)[..., None]

    @cached_property
    def variance(self) -> Any:
        floor = np.minimum((_FLOOR * self.worth) ** 2, 2 * self.training_ratio * self._plain)
        held_out = np.hypot(self._plain, floor) * self._persistence() + self.across
        if not self.from_training:
            return held_out
        # The same rows train and test, so the two errors are taken to have a correlation of one half.
        return held_out + self.from_training + np.sqrt(held_out) * np.sqrt(self.from_training)

    def _persistence(self) -> Any:
        if not self.units.are_in_time:
            return 1.0
        scaled = self.influence / np.sqrt(self._scale)
        lagged = np.nan_to_num((scaled[..., 1:] * scaled[..., :-1]).sum(axis=-1) / (scaled**2).sum(axis=-1))
        correlation = np.clip(lagged + (2 + 3 * lagged) / self.units.count, 0, _MOST_PERSISTENCE)
        return np.minimum((1 + correlation) / (1 - correlation), max((self.units.count - 1) / 2, 1))

    @cached_property
    def _freedom(self) -> Any:
        concentration = self.units.total_power(self._parts / self._scale, 2)
        return 2 / np.fmax(concentration, 2 / self.units.freedom)

    def margin(self, tail: float = 0.025) -> Any:
        """The t quantile times the standard error."""
        return -stdtrit(self._freedom, tail) * np.sqrt(self.variance)

    def skew_allowance(self) -> Any:
        """What a 95% interval needs beyond the margin: above the estimate if positive, and below if negative."""
        skew = self.units.total_power(self.influence / np.sqrt(self._scale), 3)
        beyond_chance = np.sign(skew) * np.maximum(np.abs(skew) - np.sqrt(6) / self.units.count, 0)
        return _SKEW * beyond_chance * np.sqrt(self.variance)

    def standard_error(self) -> Any:
        """Widened, so that 1.96 of them reach the far end of the 95% interval."""
        return (self.margin() + np.abs(self.skew_allowance())) / Z

    def are_worse(self, differences: np.ndarray, level: float, rounding: float) -> np.ndarray:
        """Which differences are clearly above zero. Their influences must have the same sign as they do."""
        if self.units.count < 4:  # too few for any to be capped
            return differences > rounding + self.margin(level)
        worse = differences > rounding + self.margin(0.2 * level)
        rest = np.flatnonzero(~worse)
        capped, uncertainty = self._capped(rest, differences[rest])
        worse[rest] = capped > rounding + uncertainty.margin(0.8 * level)
        return worse

    def _capped(self, some: np.ndarray, differences: np.ndarray) -> tuple[np.ndarray, Uncertainty]:
        """Some differences, and their uncertainty, once each one's worst units are capped.

        One wild loss holds a t ratio near 1, however bad the candidate. Gains are never capped, so the mean can only
        fall, and the test stays valid for a candidate that wins through the tails.
        """
        units, influence = self.units, self.influence[some]
        parts = influence + differences[:, None] * units.shares  # these sum to the differences
        cap = units.largest(np.abs(parts), int(np.sqrt(units.count) / 2))
        kept = np.divide(cap, parts, out=np.ones_like(parts), where=parts > cap)
        # Through the mean, a wild loss also shakes every other unit from one repeat to the next.
        shaken = np.clip((self.squares[some] - influence**2) * kept**2, 0, cap**2)
        parts *= kept
        capped = units.total(parts)
        parts -= capped[:, None] * units.shares
        across = self.across[some] if np.ndim(self.across) else self.across
        return capped, Uncertainty(units, parts, parts**2 + shaken, self.worth, self.training_ratio, across=across)

    def interval(self, score: float, bounds: str, count: int) -> tuple[float, float]:
        """A 95% interval for one score. `count` is the number of units in its denominator."""
        if bounds == "share":
            return self._wilsons(score, self.variance, count)
        if bounds == "correlation":  # from -1 to 1
            low, high = self._wilsons((score + 1) / 2, self.variance / 4, count)
            return 2 * low - 1, 2 * high - 1
        allowance = self.skew_allowance()
        below, above = self.margin() + max(-allowance, 0), self.margin() + max(allowance, 0)
        if bounds == "positive" and score > 0:  # a loss is skewed to the right, and its logarithm less so
            stretch = np.exp(above / score) if above < score else np.e * above / score  # along the tangent from there
            return score * np.exp(-below / score), score * stretch
        return score - below, score + above

    def _wilsons(self, share: float, variance: float, count: int) -> tuple[float, float]:
        """Wilson's interval, at the sample size that the variance implies."""
        size = share * (1 - share) / variance if 0 < share < 1 and variance > 1e-20 else count
        z2 = stdtrit(min(count - 1, self.units.freedom), 0.975) ** 2 / size
        half = np.sqrt(z2 * max(share * (1 - share), 0) + z2**2 / 4)
        return max((share + z2 / 2 - half) / (1 + z2), 0), min((share + z2 / 2 + half) / (1 + z2), 1)
