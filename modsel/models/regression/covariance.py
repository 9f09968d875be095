"""The covariance of a regression's coefficients: the model's own, the sandwich, or the jackknife over units.

Let s be the sum of some rows' weighted scores, and H the curvature of the log-likelihood. Work in coordinates where H
is the identity. The sandwich is then the sum of s s' over rows, and the mean of its diagonal, over the dispersion, is
the mean design effect tr(I^-1 J) / p.

If a unit's rows hold the part A of H, one Newton step without them moves the coefficients by -(I - A)^-1 s. That is
exact for least squares. With A = V D V', it is -(s + V D / (1 - D) V's), so the work is as small as the unit. A
direction with D = 1 is one that the unit alone determines: no coefficient that leans on it has an error. Over G units
the jackknife is (G - 1) / G times the sum of the moves' squares.
"""

from dataclasses import dataclass, replace

import numpy as np

from modsel.algebra.membership import Membership, gram
from modsel.algebra.newton import Status, maximise
from modsel.models.regression.pooled import Generalised, Solved

_LOST = 1e-9  # a direction with less than this share of the information has none


@dataclass(frozen=True)
class Covariance:
    matrix: np.ndarray  # of the kept columns' coefficients; NaN for any that has no error
    method: str  # "model", "sandwich" or "jackknife"
    freedom: float | None = None  # of its t distribution, if that is not the model's own


def is_robust(weights_type: str, units: np.ndarray | None) -> bool:
    """Whether errors come from the rows' scores, and not from the model."""
    return units is not None or weights_type == "sampling"


def covariance(solved: Solved, units: np.ndarray | None) -> Covariance:
    """`units` numbers each row's independent unit from 0, if rows are not independent."""
    if not solved.span.rank or not is_robust(solved.member.sample.weights_type, units):
        return Covariance(solved.unscaled_covariance() * solved.dispersion(), "model")
    if units is None:
        whitened, n = _Whitened(solved, _expected(solved)), len(solved.weights)
        middle = gram(whitened.x, whitened.scores**2) * n / max(n - 1, 1)
        return Covariance(whitened.of_coefficients(middle), "sandwich", n - solved.span.rank)
    count = int(units.max()) + 1
    if isinstance(solved, Generalised) and solved.status is Status.ON_EDGE:
        return Covariance(_jackknife_by_refits(solved, units, count), "jackknife", count - 1)
    whitened = _Whitened(solved, _observed(solved))
    return Covariance(whitened.of_coefficients(*_jackknife(whitened, units, count)), "jackknife", count - 1)


def _expected(solved: Solved) -> np.ndarray:
    return solved.member.family.information(solved.eta(), solved.alpha)


def _observed(solved: Solved) -> np.ndarray:
    """Or the expected curvature, if some row's is truly negative."""
    curvature = solved.member.family.curvature(solved.member.y, solved.eta(), solved.alpha)
    return curvature.clip(0) if curvature.min() >= -1e-6 * curvature.mean() else _expected(solved)


def _jackknife_by_refits(solved: Generalised, units: np.ndarray, count: int) -> np.ndarray:
    """A Newton step knows nothing of the edge that a fit lies on."""
    whitened = _Whitened(solved, np.ones(len(units)))  # for the directions that a unit alone determines
    whole, moves = solved.problem(), np.empty((count, solved.span.rank))
    inside = 0.9 * solved.coordinates + 0.1 * (whole.weights @ whole.y) * (whole.weights @ whole.x)
    inside = inside if np.isfinite(whole.deviance(whole.eta(inside), solved.alpha)) else solved.coordinates
    for unit in range(count):
        kept = units != unit
        rest = replace(whole, x=whole.x[kept], y=whole.y[kept], weights=whole.weights[kept], offset=whole.offset[kept])
        moves[unit] = maximise(rest, inside, solved.alpha).coefficients - solved.coordinates
    moves = moves @ np.linalg.inv(whitened.root).T
    return whitened.of_coefficients(moves.T @ moves * (count - 1) / count, _jackknife(whitened, units, count)[1])


def design_effect(solved: Solved) -> float:
    """For sampling weights whose mean is 1."""
    whitened = _Whitened(solved, _expected(solved))
    dispersion = solved.deviance * solved.weights.mean() if solved.member.family.kind == "continuous" else 1.0
    return float((whitened.scores**2 @ (whitened.x**2).sum(axis=1)) / whitened.x.shape[1] / dispersion)


class _Whitened:
    """A fit's rows, in coordinates where its curvature is the identity."""

    def __init__(self, solved: Solved, curvature: np.ndarray) -> None:
        family, y, eta = solved.member.family, solved.member.y, solved.eta()
        self.curvature, self.scores = solved.weights * curvature, solved.weights * family.score(y, eta, solved.alpha)
        x = solved.pool.rows @ solved.span.basis
        sizes, directions = np.linalg.eigh(gram(x, self.curvature))
        # Separated rows have no scores, which would pass for certainty.
        informed = sizes > (_LOST * solved.weights.sum() if solved.status is Status.SEPARATED else 0)
        self.root = root = directions[:, informed] / np.sqrt(sizes[informed])
        self.x, self.mapping = x @ root, solved.mapping @ root
        self.uninformed = _leans_on(solved.mapping, directions[:, ~informed].T)

    def of_coefficients(self, middle: np.ndarray, lost: np.ndarray | None = None) -> np.ndarray:
        matrix = self.mapping @ middle @ self.mapping.T
        without_error = self.uninformed if lost is None else self.uninformed | _leans_on(self.mapping, lost)
        matrix[without_error] = matrix[:, without_error] = np.nan
        return matrix


def _leans_on(mapping: np.ndarray, directions: np.ndarray) -> np.ndarray:
    """Which coefficients change along any of some unit directions, shaped (directions, coordinates)."""
    return (np.abs(mapping @ directions.T) > 1e-6 * np.linalg.norm(mapping, axis=1)[:, None]).any(axis=1)


def _jackknife(whitened: _Whitened, units: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """The covariance in whitened coordinates, and the directions that some unit alone determines."""
    width = whitened.x.shape[1]
    total, lost = np.zeros((width, width)), [np.empty((0, width))]
    for _, rows in Membership.of(units[None], count).cells.panels(width, whole=True):
        x = whitened.x[rows]  # (units, rows, coordinates)
        scores = np.einsum("ur,urc->uc", whitened.scores[rows], x)
        _, roots, directions = np.linalg.svd(x * np.sqrt(whitened.curvature[rows])[..., None], full_matrices=False)
        held = roots**2
        alone = held > 1 - _LOST
        along = np.einsum("udc,uc->ud", directions, scores) * np.where(alone, -1, held / (1 - held))
        moves = scores + np.einsum("ud,udc->uc", along, directions)
        total += moves.T @ moves
        lost.append(directions[alone])
    return total * (count - 1) / count, np.vstack(lost)
