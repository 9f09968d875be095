"""Cubic splines for many sets of knots at once: their pieces, their values on many rows, and sums of their products.

A spline is known by its values b at the knots. Its second derivative is linear between knots, with the values g there.
For the slope to be continuous, B g = D b, where B holds the integrals of products of those hat functions, and D b the
changes in slope between neighbouring chords. The integral of the squared second derivative is then

    g'B g = |L^-1 D b|^2,    for B = L L'.

A natural spline has g = 0 at both ends, and continues along its tangents. A free one takes those two g as further
coefficients, and continues its outer cubics. A cyclic one joins its ends.

Once the rows are sorted, each piece is one small matrix product with the powers of their distance into it. Sums of
products need only sums of such powers. Where the sets of knots are alike, all can measure from one origin in each
piece, and one matrix product gives every set's sums.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np

from modsel.algebra.chunks import BATCH, chunks

Ends = Literal["natural", "cyclic", "free"]

_BINOMIALS = np.array([[1, 0, 0, 0], [1, 1, 0, 0], [1, 2, 1, 0], [1, 3, 3, 1]])
_POWERS = np.arange(4)
_FURTHEST = 2  # widths of a piece, from its start to the shared origin


class Sorted:
    """A column, with its order worked out once for all the functions of it."""

    def __init__(self, given: np.ndarray) -> None:
        self.given, self.order = given, np.argsort(given)
        self.values = given[self.order]

    @cached_property
    def ranks(self) -> np.ndarray:
        ranks = np.empty(len(self.order), np.intp)
        ranks[self.order] = np.arange(len(ranks))
        return ranks

    def within(self, masks: np.ndarray) -> list[np.ndarray]:
        """The sorted values that each mask keeps."""
        return [self.values[mask] for mask in masks.take(self.order, axis=1)]


@dataclass(frozen=True, eq=False)
class Pieces:
    """There is one before the first knot, and one after each."""

    knots: np.ndarray  # (fits, knots)
    coefficients: np.ndarray  # (fits, pieces, functions, powers of the distance from its start)

    @cached_property
    def starts(self) -> np.ndarray:
        return np.hstack([self.knots[:, :1], self.knots])

    def mapped(self, mappings: np.ndarray) -> Pieces:
        """Combinations of the functions, shaped (fits, combinations, functions)."""
        return Pieces(self.knots, mappings[:, None] @ self.coefficients)

    def on(self, x: Sorted, fit: int) -> np.ndarray:
        """Shaped (functions, rows)."""
        n = len(x.values)
        ends = [0, *x.values.searchsorted(self.knots[fit]).tolist(), n]
        powers, found = np.empty((4, n)), np.empty((self.coefficients.shape[2], n))
        rows = [slice(first, end) for first, end in zip(ends, ends[1:], strict=False)]
        powers[0] = 1
        np.subtract(x.values, self.starts[fit].repeat([own.stop - own.start for own in rows]), out=powers[1])
        np.multiply(powers[1], powers[1], out=powers[2])
        np.multiply(powers[1], powers[2], out=powers[3])
        for own, coefficients in zip(rows, self.coefficients[fit], strict=True):
            np.matmul(coefficients, powers[:, own], out=found[:, own])
        return found.take(x.ranks, axis=1, mode="clip")

    def at(self, x: np.ndarray, fits: np.ndarray) -> np.ndarray:
        """Each value under its own fit, shaped (values, functions)."""
        places = fits * self.starts.shape[1]
        for knots in self.knots.T:
            places += x >= knots.take(fits)
        distances = (x - self.starts.take(places))[:, None]
        own = self.coefficients.reshape(-1, *self.coefficients.shape[2:]).take(places, axis=0)
        values = own[..., 3]
        for power in (2, 1, 0):
            values = values * distances + own[..., power]
        return values

    def sums(self, x: Sorted, weights: np.ndarray, others: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Under each fit's weights, the functions' products with each other, and with `others`, shaped (columns, rows).

        They are NaN for a fit whose knots are too far from the rest's.
        """
        origins, (fits, n), width = np.median(self.starts, axis=0), weights.shape, 7 + 4 * len(others)
        ends = np.column_stack([np.zeros(fits, int), x.values.searchsorted(self.knots), np.full(fits, n)])
        weights, others = weights.take(x.order, axis=1), others.take(x.order, axis=1)
        sums = np.zeros((fits, len(origins), width))
        for piece, (origin, first, last) in enumerate(zip(origins, ends[:, :-1].T, ends[:, 1:].T, strict=True)):
            start, inner = first.min(), slice(first.max(), last.min())
            for some in chunks(last.max() - start, width + fits, BATCH // 8):
                rows = slice(start + some.start, start + some.stop)
                terms, own = _powers(x.values[rows] - origin, others[:, rows]), weights[:, rows].copy()
                # Only rows near a knot are in this piece for some fits and not for others.
                places = np.r_[rows.start : min(inner.start, rows.stop), max(inner.stop, rows.start) : rows.stop]
                own[:, places - rows.start] *= (places >= first[:, None]) & (places < last[:, None])
                sums[:, piece] += own @ terms.T

        gaps, shifts = np.diff(self.knots), origins - self.starts
        is_far = np.abs(shifts) > _FURTHEST * np.hstack([gaps[:, :1], gaps, gaps[:, -1:]])
        shifts = np.where(is_far, np.nan, shifts)[..., None, None]
        own = self.coefficients @ (_BINOMIALS * shifts ** (_POWERS[:, None] - _POWERS).clip(0))
        with_own = (own @ sums[..., _POWERS[:, None] + _POWERS] @ own.swapaxes(2, 3)).sum(axis=1)
        return with_own, (own @ sums[..., 7:].reshape(fits, len(origins), 4, -1)).sum(axis=1)


def _powers(distances: np.ndarray, others: np.ndarray) -> np.ndarray:
    """Those up to the sixth, and then those up to the third times each other column."""
    terms = np.empty((7 + 4 * len(others), len(distances)))
    terms[0] = 1
    for power in range(1, 7):
        np.multiply(terms[power - 1], distances, out=terms[power])
    np.multiply(terms[:4, None], others, out=terms[7:].reshape(4, len(others), -1))
    return terms


def splines(knots: np.ndarray, ends: Ends) -> tuple[Pieces, np.ndarray]:
    """For knots shaped (fits, knots): a function for each coefficient, and L^-1 D on a range of 1."""
    k, spans = knots.shape[1], (knots[:, -1] - knots[:, 0])[:, None, None]
    gaps, identity = np.diff(knots)[..., None] / spans, np.eye(k)
    # Each takes its free coefficients to its values at all the knots.
    values = np.vstack([identity[:-1, :-1], identity[:1, :-1]]) if ends == "cyclic" else identity
    bends = values if ends == "cyclic" else identity[:, 1:-1]
    left, right, given = bends[:-1], bends[1:], np.zeros((len(knots), *values.shape))
    if ends == "free":
        values, given = np.eye(k, k + 2), np.zeros((len(knots), k, k + 2))
        given[:, [0, -1], [-2, -1]] = 10 / gaps[:, [0, -1], 0] ** 2  # which makes those functions about as large

    def integrals(second: np.ndarray) -> np.ndarray:
        below, above = second[..., :-1, :], second[..., 1:, :]
        return (left.T @ (gaps * (2 * below + above)) + right.T @ (gaps * (below + 2 * above))) / 6

    chords = (values[1:] - values[:-1]) / gaps
    inverses = np.linalg.inv(np.linalg.cholesky(integrals(bends)))
    roots = inverses @ ((left - right).T @ chords - integrals(given))
    second = bends @ (inverses.swapaxes(1, 2) @ roots) + given

    found = np.zeros((len(knots), k + 1, values.shape[1], 4))
    found[:, 1:, :, 0], found[:, 1:, :, 2] = values, second / 2
    found[:, 1:-1, :, 1] = chords - gaps * (2 * second[:, :-1] + second[:, 1:]) / 6
    found[:, -1, :, 1] = chords[:, -1] + gaps[:, -1] * (second[:, -2] + 2 * second[:, -1]) / 6
    found[:, 1:-1, :, 3] = (second[:, 1:] - second[:, :-1]) / (6 * gaps)
    found[:, 0], found[:, -1, :, 3] = found[:, 1], found[:, -2, :, 3]
    if ends == "natural":
        found[:, [0, -1], :, 3] = 0
    return Pieces(knots, found / spans[..., None] ** _POWERS), roots
