"""From probabilities to better probabilities, and then to decisions. Both are learned from out-of-fold predictions."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit, logit
lazy from scipy.optimize import isotonic_regression

from modsel.algebra import newton
from modsel.models.families.catalogue import plainest
from modsel.models.families.single import single
from modsel.scoring.truth import BINARY

FEW_FOR_ISOTONIC = 1000


def _pooled(probability: np.ndarray, y: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, ...]:
    """The distinct probabilities in order, with the weight of events, and of all rows, at each."""
    distinct, which = np.unique(probability, return_inverse=True)
    return distinct, np.bincount(which, weights * y), np.bincount(which, weights)


@dataclass(frozen=True, eq=False)
class Isotonic:
    steps: np.ndarray
    rates: np.ndarray

    @classmethod
    def learn(cls, probability: np.ndarray, y: np.ndarray, weights: np.ndarray, count: float) -> Isotonic:
        """`count` is the number of trials."""
        distinct, events, totals = _pooled(probability, y, weights)
        fitted = isotonic_regression(events / totals, weights=totals)
        steps, trials = fitted.x[fitted.blocks[:-1]], count * fitted.weights / totals.sum()
        # An end step may be pure by chance, and a rate of 0 or 1 would make one surprise infinite. It is given half
        # a surprise, and the steps are then put back in order.
        steps = np.where(steps * (1 - steps) < 1e-12, (steps * trials + 0.5) / (trials + 1), steps)
        steps = isotonic_regression(steps, weights=trials).x
        return cls(distinct, steps.repeat(np.diff(fitted.blocks)))

    def __call__(self, probability: np.ndarray) -> np.ndarray:
        return np.interp(probability, self.steps, self.rates)


@dataclass(frozen=True)
class Platt:
    """A logistic regression on the log odds, with Platt's targets, which stay inside 0 and 1."""

    intercept: float
    slope: float
    edge: float

    @classmethod
    def learn(cls, probability: np.ndarray, y: np.ndarray, weights: np.ndarray, count: float) -> Platt:
        shares, edge = weights / weights.sum(), min(1e-6, 0.5 / count)
        events = count * (shares @ y)
        targets = y * (events + 1) / (events + 2) + (1 - y) / (count - events + 2)
        odds, level = logit(probability.clip(edge, 1 - edge)), logit(shares @ targets)
        center = shares @ odds
        spread = np.sqrt(shares @ (odds - center) ** 2)
        if spread > 1e-9:
            x = np.column_stack([np.ones(len(y)), (odds - center) / spread])
            problem = newton.Problem(x, targets, shares, np.zeros(len(y)), single(plainest(BINARY)))
            intercept, slope = newton.maximise(problem, np.array([level, 0])).coefficients
            if slope > 0:
                return cls(intercept - slope * center / spread, slope / spread, edge)
        return cls(level, 0, edge)  # calibration must never reverse a ranking

    def __call__(self, probability: np.ndarray) -> np.ndarray:
        return expit(self.intercept + self.slope * logit(probability.clip(self.edge, 1 - self.edge)))


Calibration = Isotonic | Platt
CALIBRATIONS: dict[str, type[Calibration]] = {"isotonic": Isotonic, "platt": Platt}


def cheapest_threshold(
    probability: np.ndarray, y: np.ndarray, weights: np.ndarray, miss: float, false_alarm: float
) -> float:
    """Midway between the probabilities where cost is least. Of equals, the nearest to what theory gives."""
    distinct, events, totals = _pooled(probability, y, weights)
    costs = np.append(0, np.cumsum(miss * events - false_alarm * (totals - events)))  # above that of flagging all
    thresholds = np.concatenate([[0], (distinct[1:] + distinct[:-1]) / 2, [np.nextafter(1, 2)]])
    cheapest = thresholds[costs <= costs.min() + 1e-12 * totals.sum() * (miss + false_alarm)]
    return float(cheapest[np.abs(cheapest - false_alarm / (miss + false_alarm)).argmin()])
