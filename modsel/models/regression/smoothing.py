"""Add the wiggles to a stack of regressions without them, each with the smoothness that REML chooses.

A survey's weights are scaled to sum to Kish's effective number of rows, or their noise would be taken for wiggles.
"""

from dataclasses import dataclass

import numpy as np

from modsel.algebra.smoothness.approximated import ApproximatedReml
from modsel.algebra.smoothness.restricted import Penalties, Restricted
from modsel.algebra.stack import Stack
from modsel.models.families.weights import Weights
from modsel.models.regression.likelihoods import FamilyRows, QuasiRows, SingleRows
from modsel.models.regression.solved import Solved

_UNDER_SEPARATION = 1e-8  # a ridge, which gives every coefficient an end


@dataclass(frozen=True, eq=False)
class Smoothing:
    """Each array has the fits on its first axis."""

    deviance: Restricted | ApproximatedReml
    points: np.ndarray  # rho, and then any other parameters
    coefficients: np.ndarray
    converged: np.ndarray
    are_separated: np.ndarray

    @property
    def size(self) -> int:
        """Of rho."""
        return self.deviance.penalties.shapes.shape[1]

    @property
    def penalties(self) -> np.ndarray:
        return self.deviance.penalties.at(self.points[:, : self.size], np.arange(len(self.points)))


def copies_of(weights: Weights, training: np.ndarray) -> np.ndarray:
    """For masks shaped (fits, rows)."""
    copies = training * weights.copies
    return copies * (copies.sum(axis=1) / (copies**2).sum(axis=1))[:, None] if weights.are_sampled else copies


def by_least_squares(sums: np.ndarray, shapes: np.ndarray, n: np.ndarray) -> Smoothing:
    """`sums` are the products of the columns, the wiggles and then the response."""
    grams, every = sums[:, :-1, :-1], np.arange(len(sums))
    freedom = np.maximum(n - (grams.shape[1] - shapes.shape[2]), 1e-3)
    deviance = Restricted(Penalties.of(shapes, grams), grams, sums[:, :-1, -1], sums[:, -1, -1], freedom)
    points = deviance.lowest(np.zeros(shapes.shape[:2]), every) if shapes.shape[1] else np.zeros(shapes.shape[:2])
    values, terms, _ = deviance.solved(points, every)
    return Smoothing(deviance, points, terms.coefficients, np.isfinite(values), np.zeros(len(sums), bool))


def by_laplace(
    stack: Stack, rows: FamilyRows, shapes: np.ndarray, lines: np.ndarray, parameters: np.ndarray, is_separated: bool
) -> Smoothing:
    """From the coefficients of the `lines`, and the other `parameters` that go with them."""
    start = np.hstack([lines, np.zeros((len(lines), shapes.shape[2]))])
    ridge = _UNDER_SEPARATION if is_separated else 0.0
    deviance = ApproximatedReml(stack, rows, shapes, start, parameters, ridge, rows.has_classes)
    return Smoothing(deviance, *deviance.lowest())


def rows_of(fixed: Solved) -> SingleRows:
    if fixed.family.is_quasi:
        return QuasiRows(fixed, max(fixed.deviance * fixed.total_weight / fixed.member.sample.n, 1e-28))
    return SingleRows(fixed, fixed.dispersion())
