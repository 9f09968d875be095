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
from typing import Any

import numpy as np

from modsel.algebra.grams import gram
from modsel.algebra.membership import Membership
from modsel.algebra.newton import Status, maximise
from modsel.models.regression.solved import Generalised, Solved
from modsel.saved.entry import Entry

LOST = 1e-9  # a direction with less than this share of the information has none


@dataclass(frozen=True, eq=False)
class Covariance:
    """`root @ middle @ root.T`. Keeping the factors apart keeps collinear columns from cancelling."""

    root: np.ndarray
    middle: np.ndarray | None = None  # None for the identity
    freedom: float = np.inf  # of Student's t
    method: str = "model"  # or "sandwich" or "jackknife"
    blind: tuple[tuple[np.ndarray, np.ndarray], ...] = ()  # pairs: a map to coordinates, and directions with no error

    def mapped(self, mapping: np.ndarray) -> Covariance:
        """That of `mapping @` these values."""
        blind = tuple((mapping @ root, directions) for root, directions in self.blind)
        return replace(self, root=mapping @ self.root, blind=blind)

    def _lack_errors(self) -> np.ndarray:
        lacking = np.zeros(len(self.root), bool)
        for root, directions in self.blind:
            lacking |= (np.abs(root @ directions.T) > 1e-6 * np.linalg.norm(root, axis=1)[:, None]).any(axis=1)
        return lacking

    def variances(self, mapping: np.ndarray) -> np.ndarray:
        """Of `mapping @` these values: NaN for any that has no error."""
        own = self.mapped(mapping)
        variances = np.einsum("vc,vc->v", own.root, own.root if own.middle is None else own.root @ own.middle)
        return np.where(own._lack_errors(), np.nan, variances.clip(0))

    def matrix(self) -> np.ndarray:
        matrix = (self.root if self.middle is None else self.root @ self.middle) @ self.root.T
        lacking = self._lack_errors()
        matrix[lacking] = matrix[:, lacking] = np.nan
        return matrix

    def state(self) -> dict[str, Any]:
        blind = [{"map": root, "directions": directions} for root, directions in self.blind]
        return {"root": self.root, "middle": self.middle, "freedom": self.freedom, "without_errors": blind or None}

    @classmethod
    def restored(cls, state: Entry, size: int) -> Covariance:
        root, blind = state["root"].array(size, None), []
        for own in state["without_errors"]:
            mapping = own["map"].array(size, None)
            blind.append((mapping, own["directions"].array(None, mapping.shape[1])))
        middle = state["middle"].optional_array(root.shape[1], root.shape[1])
        return cls(root, middle, state["freedom"].number(), blind=tuple(blind))


@dataclass(frozen=True, eq=False)
class Mapped:
    """The Covariances of coefficients that are each a row of `mapping`, times some values."""

    of_values: Covariance
    mapping: np.ndarray
    rows: np.ndarray  # -1 for one that is aliased

    @classmethod
    def of(cls, of_values: Covariance, mapping: np.ndarray, kept: np.ndarray, count: int) -> Mapped:
        """`mapping` gives the `kept` ones among so many."""
        rows = np.full(count, -1)
        rows[kept] = np.arange(len(kept))
        return cls(of_values, mapping, rows)

    @property
    def method(self) -> str:
        return self.of_values.method

    def take(self, places: np.ndarray) -> Mapped:
        return replace(self, rows=self.rows[places])

    def matrix(self) -> np.ndarray:
        return self.of_values.mapped(self.mapping[self.rows]).matrix()


def is_robust(weights_type: str, units: np.ndarray | None) -> bool:
    """Whether errors come from the rows' scores, and not from the model."""
    return units is not None or weights_type == "sampling"


def covariance(solved: Solved, units: np.ndarray | None) -> Covariance:
    """Of the coordinates. `units` numbers each row's independent unit from 0, if rows are not independent."""
    if not solved.span.rank or not is_robust(solved.member.sample.weights_type, units):
        middle = solved.unscaled_covariance() * solved.pearson_dispersion()
        return Covariance(np.eye(len(middle)), middle, solved.freedom if solved.family.scales_errors else np.inf)
    if units is None:
        whitened, n = Whitened(solved, expected(solved)), len(solved.weights)
        middle = gram(whitened.x, whitened.scores**2) * n / max(n - 1, 1)
        return whitened.covariance(middle, n - solved.span.rank, "sandwich")
    count = int(units.max()) + 1
    if isinstance(solved, Generalised) and solved.status is Status.ON_EDGE:
        return _jackknife_by_refits(solved, units, count)
    whitened = Whitened(solved, observed(solved))
    moves, lost, _ = jackknife(whitened.x, whitened.curvature, whitened.scores, units, count)
    return whitened.covariance(moves.T @ moves * (count - 1) / count, count - 1, "jackknife", lost)


def expected(solved: Solved) -> np.ndarray:
    return solved.family.information(solved.eta(), solved.extras)


def observed(solved: Solved) -> np.ndarray:
    """Or the expected curvature, if some row's is truly negative."""
    curvature = solved.family.curvature(solved.member.y, solved.eta(), solved.extras)
    return curvature.clip(0) if curvature.min() >= -1e-6 * curvature.mean() else expected(solved)


def _jackknife_by_refits(solved: Generalised, units: np.ndarray, count: int) -> Covariance:
    """A Newton step knows nothing of the edge that a fit lies on."""
    whitened = Whitened(solved, np.ones(len(units)))  # for the directions that a unit alone determines
    whole, moves = solved.problem(), np.empty((count, solved.span.rank))
    inside = 0.9 * solved.coordinates + 0.1 * (whole.weights @ whole.y) * (whole.weights @ whole.x)
    if not np.isfinite(whole.deviance(whole.eta(inside), solved.extras)):
        inside = solved.coordinates
    for unit in range(count):
        kept = units != unit
        rest = replace(whole, x=whole.x[kept], y=whole.y[kept], weights=whole.weights[kept], offset=whole.offset[kept])
        moves[unit] = maximise(rest, inside, solved.extras).coefficients - solved.coordinates
    moves = moves @ np.linalg.inv(whitened.root).T
    _, lost, _ = jackknife(whitened.x, whitened.curvature, whitened.scores, units, count)
    return whitened.covariance(moves.T @ moves * (count - 1) / count, count - 1, "jackknife", lost)


def design_effect(solved: Solved) -> float:
    """For sampling weights whose mean is 1."""
    whitened = Whitened(solved, expected(solved))
    dispersion = solved.deviance * solved.weights.mean() if solved.family.has_dispersion else 1.0
    return float((whitened.scores**2 @ (whitened.x**2).sum(axis=1)) / whitened.x.shape[1] / dispersion)


class Whitened:
    """A fit's rows, in coordinates where its curvature is the identity."""

    def __init__(self, solved: Solved, curvature: np.ndarray, x: np.ndarray | None = None) -> None:
        """`x` is in the fit's coordinates, and by default is its columns."""
        family, y, eta = solved.family, solved.member.y, solved.eta()
        self.curvature, self.scores = solved.weights * curvature, solved.weights * family.score(y, eta, solved.extras)
        x = solved.pool.rows @ solved.span.basis if x is None else x
        sizes, directions = np.linalg.eigh(gram(x, self.curvature))
        # Separated rows have no scores, which would pass for certainty.
        informed = sizes > (LOST * solved.weights.sum() if solved.status is Status.SEPARATED else 0)
        self.root, self.uninformed = directions[:, informed] / np.sqrt(sizes[informed]), directions[:, ~informed].T
        self.x, self.model_root = x @ self.root, directions / np.sqrt(np.abs(sizes))  # the second has every direction

    def covariance(self, middle: np.ndarray, freedom: int, method: str, lost: np.ndarray | None = None) -> Covariance:
        """From that in whitened coordinates, in which some directions may be `lost`."""
        blind = [(np.eye(len(self.root)), self.uninformed), (self.root, lost)]
        return Covariance(
            self.root, middle, freedom, method, tuple((a, b) for a, b in blind if b is not None and len(b))
        )


def jackknife(
    x: np.ndarray, curvature: np.ndarray, scores: np.ndarray, units: np.ndarray, count: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """In whitened coordinates: each unit's move; the directions that some unit alone determines; and those units."""
    moves, lost, owners = np.zeros((count, x.shape[1])), [np.empty((0, x.shape[1]))], [np.empty(0, int)]
    if x.shape[1]:
        for some, rows in Membership.of(units[None], count).cells.panels(x.shape[1], whole=True):
            own = x[rows]  # (units, rows, coordinates)
            sums = np.einsum("ur,urc->uc", scores[rows], own)
            _, roots, directions = np.linalg.svd(own * np.sqrt(curvature[rows])[..., None], full_matrices=False)
            held = roots**2
            is_alone = held > 1 - LOST
            along = np.einsum("udc,uc->ud", directions, sums) * np.where(is_alone, -1, held / (1 - held))
            moves[some] = sums + np.einsum("ud,udc->uc", along, directions)
            lost.append(directions[is_alone])
            owners.append(some[np.nonzero(is_alone)[0]])
    return moves, np.vstack(lost), np.concatenate(owners)
