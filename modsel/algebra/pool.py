"""Factor the columns of many models once.

Let Z hold a constant and then every column, shifted to about its mean. With weights W that sum to 1,

    Z = X R,    X'WX = I,    R upper triangular.

Each column of Z is then a short vector, its column of R, and so is any response among them. A model is a few such
vectors: their own small QR gives U, an orthonormal basis of the model's span, and all later work is on U.

Shifting is what keeps huge means harmless. R comes from a Cholesky factor only where the shifted columns prove
well conditioned, so that nothing is lost by it, and from Householder reflections otherwise.

A column is aliased if what is left of it, after those before it, is within the rounding error of the combination
that explains it, or below 1e-9 of its spread. The first test keeps high raw powers, which R's fixed tolerance drops.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from modsel.algebra.chunks import CACHE, chunks
from modsel.threads import for_each, in_threads

_LEAST_LEFT = 1e-9
_WORST_CHOLESKY = 1e4  # the squared norm of R's inverse, which times epsilon is X's loss of orthogonality


def triangle_of(matrix: np.ndarray) -> Any:
    """R of a QR factorisation, or of each in a stack."""
    return np.linalg.qr(matrix, mode="r")


@dataclass(frozen=True)
class Span:
    kept: np.ndarray  # which of the model's columns are not aliased
    basis: np.ndarray  # U
    inverse: np.ndarray  # from coordinates in U to coefficients of the kept columns of Z

    @property
    def rank(self) -> int:
        return len(self.kept)


class Pool:
    """Column 0 is the constant, and column j + 1 is `columns[j]`. X is formed only `with_rows`."""

    def __init__(self, columns: Sequence[np.ndarray], weights: np.ndarray | None, with_rows: bool) -> None:
        n = len(columns[0])
        self.weights = np.full(n, 1 / n) if weights is None else weights / weights.sum()
        # Any shift near the data will do, so a spread of rows is enough.
        some = np.array([column[:: n // 256 + 1] for column in columns], np.float64)
        scale = np.abs(some).max(axis=1)
        scale[(scale == 0) | ((scale > 1e-50) & (scale < 1e50))] = 1  # scale matters only where squares could overflow
        self._rescaled = (scale != 1).any()
        self.shift = np.append(0, (some / scale[:, None]).mean(axis=1) * scale)
        self.scale = np.append(1, scale)
        self.rows = np.empty((n, min(n, len(columns) + 1)) if with_rows else (0, 0))
        roots = None if weights is None else np.sqrt(self.weights * n)
        triangle = self._cholesky(columns, roots)
        self.triangle: np.ndarray = self._householder(columns, roots) if triangle is None else triangle
        if with_rows and roots is not None:
            self.rows /= roots[:, None]
        self.spread = np.sqrt((self.triangle[1:] ** 2).sum(axis=0))
        self.noise = 1e-14 * np.abs(self.shift / self.scale + self.triangle[0] / self.triangle[0, 0])
        self.noise += 1e-13 * self.spread

    def _chunks(self, columns: Sequence[np.ndarray]) -> Iterator[slice]:
        return chunks(len(self.weights), len(columns), 2 * CACHE, least=4 * len(columns) + 4)

    def _shifted(self, columns: Sequence[np.ndarray], roots: np.ndarray | None, rows: slice) -> np.ndarray:
        """Some rows of Z, transposed."""
        chunk = np.empty((len(columns) + 1, rows.stop - rows.start))
        chunk[0] = 1
        for own, column, shift in zip(chunk[1:], columns, self.shift[1:], strict=True):
            np.subtract(column[rows], shift, out=own)
        if self._rescaled:
            chunk /= self.scale[:, None]
        if roots is not None:
            chunk *= roots[rows]
        return chunk

    def _cholesky(self, columns: Sequence[np.ndarray], roots: np.ndarray | None) -> np.ndarray | None:
        """R, with `rows` filled in; or None where this way would lose accuracy."""
        n = len(self.weights)
        if n <= len(columns):
            return None

        def products_of(rows: slice) -> np.ndarray:
            chunk = self._shifted(columns, roots, rows)
            return chunk @ chunk.T

        def fill(rows: slice) -> None:
            np.matmul(self._shifted(columns, roots, rows).T, inverse, out=self.rows[rows])

        products = sum(in_threads(products_of, self._chunks(columns))) / n
        try:
            triangle = np.linalg.cholesky(products).T
        except np.linalg.LinAlgError:
            return None
        inverse = np.linalg.inv(triangle)
        if not np.diag(products) @ (inverse**2).sum(axis=1) < _WORST_CHOLESKY + 4 * len(columns):
            return None
        if self.rows.size:
            for_each(fill, self._chunks(columns))
        return triangle

    def _householder(self, columns: Sequence[np.ndarray], roots: np.ndarray | None) -> np.ndarray:
        """R, with `rows` filled in. It factors each chunk of rows, and then the stack of their triangles."""
        parts = []
        for rows in self._chunks(columns):
            chunk = self._shifted(columns, roots, rows)
            if self.rows.size:
                basis, triangle = np.linalg.qr(chunk.T)
                self.rows[rows, : len(triangle)] = basis
            else:
                triangle = triangle_of(chunk.T)
            parts.append((rows, triangle))
        turn, triangle = np.linalg.qr(np.vstack([triangle for _, triangle in parts]))
        root = np.sqrt(len(self.weights))
        if self.rows.size:
            for rows, part in parts:
                self.rows[rows] = self.rows[rows, : len(part)] @ (root * turn[: len(part)])
                turn = turn[len(part) :]
        return triangle / root

    def vectors(self, columns: Sequence[int] | np.ndarray, has_intercept: bool) -> np.ndarray:
        """Columns in X's coordinates. Only a model with a constant may use them shifted."""
        vectors = self.triangle[:, columns]
        if not has_intercept:
            vectors[0] += self.triangle[0, 0] * self.shift[columns] / self.scale[columns]
        return vectors

    def floor(self, columns: Sequence[int] | np.ndarray) -> np.ndarray:
        """A column with less than this left is aliased, whatever explains it."""
        return np.maximum(_LEAST_LEFT * self.spread[columns], self.noise[columns])

    def joint_floor(self, columns: np.ndarray, has_intercept: bool) -> np.ndarray:
        """Floors that also catch, in any order, each alias that holds only to within other columns' rounding."""
        floor, span = self.floor(columns), self.span(columns, has_intercept)
        for column in np.delete(np.arange(len(columns)), span.kept):
            combination = np.abs(span.inverse @ (self.vectors(columns[[column]], has_intercept)[:, 0] @ span.basis))
            noise = self.noise[columns[column]] + self.noise[columns[span.kept]] @ combination
            involved = combination * self.spread[columns[span.kept]] > 100 * noise
            floor[column] = max(floor[column], noise)
            floor[span.kept[involved]] = np.maximum(floor[span.kept[involved]], noise / combination[involved])
        return floor

    def span(self, columns: Sequence[int] | np.ndarray, has_intercept: bool) -> Span:
        """The span of some columns, dropping aliased ones from the right."""
        vectors, floor, noise = self.vectors(columns, has_intercept), self.floor(columns), self.noise[columns]
        if 0 < len(columns) <= len(vectors):
            leading = has_intercept and np.array_equal(columns, np.arange(len(columns)))  # already a triangle
            basis, triangle = (np.eye(*vectors.shape), vectors[: len(columns)]) if leading else np.linalg.qr(vectors)
            if (np.abs(triangle.diagonal()) > floor).all():
                inverse = np.linalg.inv(triangle)
                if (noise @ np.abs(inverse) < 1).all():
                    return Span(np.arange(len(columns)), basis, inverse)
        return _span_by_columns(vectors, floor, noise)


def _span_by_columns(vectors: np.ndarray, floor: np.ndarray, noise: np.ndarray) -> Span:
    most = min(vectors.shape)
    basis, inverse, kept = np.zeros((most, len(vectors))), np.zeros((most, most)), np.zeros(most, int)
    rank = 0
    for column, left in enumerate(vectors.T):
        along = np.zeros(rank)
        for _ in range(2):  # a second projection restores the orthogonality that rounding takes from the first
            step = basis[:rank] @ left
            left, along = left - step @ basis[:rank], along + step
        size, combination = np.sqrt(left @ left), inverse[:rank, :rank] @ along
        if rank < most and size > max(floor[column], noise[column] + noise[kept[:rank]] @ np.abs(combination)):
            basis[rank], kept[rank] = left / size, column
            inverse[:rank, rank], inverse[rank, rank] = -combination / size, 1 / size
            rank += 1
    return Span(kept[:rank], basis[:rank].T, inverse[:rank, :rank])
