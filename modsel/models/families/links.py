"""Links, from a linear predictor eta to a mean mu = h(eta).

statsmodels has these too, but importing them takes longer than most comparisons do, and their clipping and copying
would dominate the batched solver.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import logit, ndtr, ndtri

Function = Callable[[Any], Any]


@dataclass(frozen=True)
class Link:
    written: str  # the inverse, of {}
    forward: Function
    inverse: Function
    slope: Callable[[Any, Any], Any]  # h', from eta and mu
    has_units: bool = False  # whether eta takes its scale from the response
    rises: bool = True


def _logistic(eta: np.ndarray) -> np.ndarray:
    # In place, and with numpy's vectorised exp: several times faster than scipy's expit.
    out = np.negative(eta)
    np.exp(out, out=out)
    out += 1
    return np.reciprocal(out, out=out)


LINKS = {
    "identity": Link("{}", lambda mu: mu, lambda eta: eta, lambda eta, mu: np.ones_like(eta), True),
    "inverse": Link("1 / {}", np.reciprocal, np.reciprocal, lambda eta, mu: -(mu**2), True, rises=False),
    "1/mu^2": Link(
        "1 / sqrt({})",
        lambda mu: mu**-2.0,
        lambda eta: 1 / np.sqrt(eta),
        lambda eta, mu: -(mu**2) * mu / 2,
        True,
        rises=False,
    ),
    "sqrt": Link("{}^2", np.sqrt, np.square, lambda eta, mu: 2 * eta, True),
    "log": Link("exp({})", np.log, np.exp, lambda eta, mu: mu),
    "logit": Link("1 / (1 + exp(-{}))", logit, _logistic, lambda eta, mu: mu * (1 - mu)),
    "probit": Link("pnorm({})", ndtri, ndtr, lambda eta, mu: np.exp(-(eta**2) / 2) / np.sqrt(2 * np.pi)),
    "cauchit": Link(
        "0.5 + atan({}) / pi",
        lambda mu: np.tan(np.pi * (mu - 0.5)),
        lambda eta: np.arctan2(1, -eta) / np.pi,
        lambda eta, mu: 1 / (np.pi * (1 + eta**2)),
    ),
    "cloglog": Link(
        "1 - exp(-exp({}))",
        lambda mu: np.log(-np.log1p(-mu)),
        lambda eta: -np.expm1(-np.exp(eta)),
        lambda eta, mu: np.exp(eta - np.exp(eta)),
    ),
}
# No probability passes 1.
LOG_RISK = Link("exp(pmin({}, 0))", np.log, lambda eta: np.exp(np.minimum(eta, 0)), lambda eta, mu: mu)
