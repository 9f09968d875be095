"""From probabilities to better probabilities, and then to decisions. Both are learned from out-of-fold predictions."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import expit, logit
lazy from scipy.optimize import isotonic_regression

from modsel.algebra import newton
from modsel.formula.notation import Notation
from modsel.models.families.catalogue import plainest
from modsel.models.families.single import single
from modsel.saved.entry import Entry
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
        ends = np.unique([fitted.blocks[:-1], fitted.blocks[1:] - 1])  # between which each step is flat
        return cls(distinct[ends], steps.repeat(np.diff(fitted.blocks))[ends])

    def __call__(self, probability: np.ndarray) -> np.ndarray:
        return np.interp(probability, self.steps, self.rates)

    def equation(self, name: str, raw: str, notation: Notation) -> str:
        title = f"{name} is linear in {raw} between these points, and constant beyond them"
        return notation.table(title, zip(self.steps, self.rates, strict=True))

    def state(self) -> dict[str, Any]:
        return {"kind": "isotonic", "probabilities": self.steps, "calibrated": self.rates}

    @classmethod
    def restored(cls, state: Entry) -> Isotonic:
        steps = state["probabilities"].array(None)
        return cls(steps, state["calibrated"].array(len(steps)))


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

    def equation(self, name: str, raw: str, notation: Notation) -> str:
        edge, line = notation.number(self.edge), f"{notation.number(self.intercept)} {notation.signed(self.slope)}"
        return f"{name} = 1 / (1 + exp(-({line} * qlogis(pmin(pmax({raw}, {edge}), 1 - {edge})))))"

    def state(self) -> dict[str, Any]:
        return {"kind": "platt", "intercept": self.intercept, "slope": self.slope, "edge": self.edge}

    @classmethod
    def restored(cls, state: Entry) -> Platt:
        return cls(state["intercept"].number(), state["slope"].number(), state["edge"].number())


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
