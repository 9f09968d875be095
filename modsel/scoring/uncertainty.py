"""Standard errors, ties and intervals, from each unit's influence on a score.

A unit is what can be taken as independent: a row, a group, a spatial block, or a run of consecutive times (batch
means, a HAC estimator). Influences are summed within units and averaged over repeats before any variance is taken, so
repeats and paths never count as evidence.

A cross-validated difference depends on a unit twice, and its variance has a part for each. For a unit with a
share s of the weight, which is 1 / G among G equal units:

    as a test case      u^2 / (1 - s)            u: the unit's influence on the difference
    as training data    min(2 r g^2, 3 |g| b)    g: its influence when held out, less that under the fit to all rows

Here r is the training size over the test size, and g^2 is averaged over repeats. Leaving out one fold of K moves a
fit by 1 / (K - 1) of its sampling variance, so r g^2 estimates what a new training set would do. The factor 2 covers
the worst case, one extra predictor with a z value of 2 to 3.

g also holds a unit's pull on its own prediction, which dominates under leave-one-out and for learners that
interpolate, and must not be multiplied by r. For q extra least-squares columns that pull sums to 2 q v / n, where
8 q v^2 / n^2 is wanted, v being the error variance. With b the root mean square influence on the best candidate's own
score, sqrt(2) v / n, the sum of 2 sqrt(2) |g| b is just that: hence the bound.

A variance that a few units supply is itself uncertain, so it gets Satterthwaite's degrees of freedom.

The true best leaves the set of ties only by losing a one-sided test to one of its m rivals, so each test gets a level
of 0.05 / m. Four fifths of that go to a test with wild losses capped, and the rest to the plain test, which catches a
candidate that loses on rare rows alone.
"""

from typing import Any

import numpy as np
from scipy.special import stdtrit

from modsel.algebra.membership import Membership
from modsel.folds.base import Dependence

Z = 1.959963984540054


class Units:
    """The independent units among the rows that have predictions.

    Under frequency weights a row is as many like units as its count. Arrays then hold one of them for each row.
    """

    def __init__(self, membership: Membership, dependence: Dependence, counts: np.ndarray | None) -> None:
        self.rows = slice(None) if membership.is_complete else np.flatnonzero((membership.ids >= 0).any(axis=0))
        self.codes, self.copies = None, None
        if (codes := dependence.units(self.rows)) is not None:
            self.codes = np.zeros(membership.n, np.intp)
            self.codes[self.rows] = codes
            self.count = int(codes.max()) + 1
        elif counts is not None:
            self.copies = counts[self.rows]
            self.count = round(self.copies.sum())
        else:
            self.count = membership.n if isinstance(self.rows, slice) else len(self.rows)

    def sums(self, values: np.ndarray) -> np.ndarray:
        """Each unit's, over the last axis, which must be zero in rows without predictions."""
        if self.codes is None:
            return values[..., self.rows] if self.copies is None else values[..., self.rows] / self.copies
        sums = [np.bincount(self.codes, row) for row in values.reshape(-1, values.shape[-1])]
        return np.reshape(sums, (*values.shape[:-1], -1))

    def total(self, values: np.ndarray) -> Any:
        """Over all units, of values that have one entry for each along the last axis."""
        return values.sum(axis=-1) if self.copies is None else values @ self.copies

    def total_square(self, values: np.ndarray) -> Any:
        return np.einsum("...u,...u->...", values, values if self.copies is None else values * self.copies)

    def largest(self, values: np.ndarray, skipped: int) -> np.ndarray:
        """Of values shaped (any, units): the largest, once so many are skipped."""
        if self.copies is None:
            return np.partition(values, -1 - skipped, axis=-1)[:, [-1 - skipped]]
        order = np.argsort(-values, axis=-1)
        place = (self.copies[order].cumsum(axis=-1) > skipped).argmax(axis=-1)[:, None]
        return np.take_along_axis(values, np.take_along_axis(order, place, -1), -1)


def testing_variances(influence: np.ndarray, shares: np.ndarray) -> np.ndarray:
    variances = influence**2
    variances /= np.where(shares < 1 - 1e-12, 1 - shares, np.nan)
    return variances


def training_variances(shifts: np.ndarray, scale: float, ratio: float) -> np.ndarray:
    """`shifts` is g^2, and `scale` is b."""
    bound = np.sqrt(shifts)
    bound *= 3 * scale
    return np.minimum(2 * ratio * shifts, bound, out=bound)


def margin(units: Units, variances: np.ndarray, tail: Any = 0.025) -> np.ndarray:
    """The t quantile times the standard error, from each unit's part of the variance."""
    total = units.total(variances)
    concentration = units.total_square(variances) / np.where(total > 0, total**2, 1)
    freedom = 2 / np.fmax(concentration, 2 / max(units.count - 1, 1))
    return -stdtrit(freedom, tail) * np.sqrt(total)


def capped_excess(
    units: Units, parts: np.ndarray, shifts: np.ndarray, shares: np.ndarray, scale: float, ratio: float, level: float
) -> np.ndarray:
    """How far each difference exceeds its one-sided margin, once the candidate's worst units are capped.

    One wild loss holds a t ratio near 1, however bad the candidate. Gains are never capped, so the mean can only fall,
    and the test stays valid for a candidate that wins through the tails. `parts` sum to the differences.
    """
    cap = units.largest(np.abs(parts), int(np.sqrt(units.count) / 2))
    kept = np.divide(cap, parts, out=np.ones_like(parts), where=parts > cap)
    # Through the mean, a wild loss also shifts every other unit.
    training = np.minimum(training_variances(shifts, scale, ratio) * kept**2, training_variances(cap**2, scale, ratio))
    capped = units.total(parts := parts * kept)
    return capped - margin(units, testing_variances(parts - capped[:, None] * shares, shares) + training, level)


def interval(units: Units, score: float, variances: np.ndarray, bounds: str, count: int) -> tuple[float, float]:
    """A 95% interval. `count` is the number of units in the score's denominator."""
    if bounds == "share":  # Wilson's, at the sample size that the variance implies
        variance = units.total(variances)
        size = score * (1 - score) / variance if 0 < score < 1 and variance > 1e-20 else count
        z2 = stdtrit(count - 1, 0.975) ** 2 / size
        half = np.sqrt(z2 * max(score * (1 - score), 0) + z2**2 / 4)
        return max((score + z2 / 2 - half) / (1 + z2), 0), min((score + z2 / 2 + half) / (1 + z2), 1)
    half = margin(units, variances)
    if bounds == "positive" and score > 0:  # a loss is skewed to the right, and its logarithm less so
        return score * np.exp(-half / score), score * np.exp(half / score)
    return score - half, score + half
