"""mgcv's cubic regression spline of one column, natural ("cr") or cyclic ("cc"), in the basis that suits its penalty.

Its coefficients b are its values at the knots. Its second derivative is linear between knots, with the values g there.
For the slope to be continuous, B g = D b, where B holds the integrals of products of those hat functions, and D b the
changes in slope between neighbouring chords. The integral of the squared second derivative is then

    g'B g = |L^-1 D b|^2,    for B = L L'.

The right singular vectors of L^-1 D make that penalty diagonal. It does not feel a constant or, unless the spline is
cyclic, a line. A natural spline has g = 0 at both ends, and continues along its tangents.
"""

from typing import Any

import numpy as np

from modsel.algebra.piecewise import Pieces, Sorted
from modsel.errors import ModselError
from modsel.formula.transforms import floats


def _knots(x: np.ndarray, k: int, given: Any, is_cyclic: bool) -> tuple[np.ndarray, bool]:
    """And whether more could be had. Two given knots of a cyclic spline are the ends of its period."""
    if given is not None:
        given = np.unique(floats(given))
        if not np.isfinite(given).all() or len(given) < (2 if is_cyclic else 3):
            raise ModselError("knots= takes three or more places; or, with bs='cc', the two ends of the cycle.")
        if len(given) > 2:
            return given, True
        x = np.append(given, _wrapped(x, *given))
    x = np.sort(x)
    distinct = x[np.append(True, x[1:] > x[:-1])]
    if len(distinct) < (3 if is_cyclic else 2):
        raise ModselError(f"It needs a column with at least {'three' if is_cyclic else 'two'} values. Leave it out.")
    places = np.arange(count := min(k, len(distinct))) * ((len(distinct) - 1) / (count - 1))
    below = np.minimum(places.astype(int), len(distinct) - 2)
    knots = distinct[below] + (places - below) * (distinct[below + 1] - distinct[below])
    knots[-1] = distinct[-1]
    return knots, k < len(distinct)


def _wrapped(x: np.ndarray, low: float, high: float) -> np.ndarray:
    return np.where((x < low) | (x > high), low + (x - low) % (high - low), x)


class Margin:
    """Its functions are a constant, any line, and then the wiggles. Their values at the knots are orthonormal."""

    def __init__(self, x: np.ndarray, k: int, is_cyclic: bool, knots: Any = None) -> None:
        self.is_cyclic = is_cyclic
        self.knots, self.can_grow = _knots(x, k, knots, is_cyclic)
        self.joins_whole_numbers = is_cyclic and knots is None and not (x % 1).any()  # as December and January
        k, span = len(self.knots), self.knots[-1] - self.knots[0]
        places, identity = (self.knots - self.knots[0]) / span, np.eye(k)
        gaps = (places[1:] - places[:-1])[:, None]
        # Each takes its free coefficients to its values at all the knots.
        values = np.vstack([identity[:-1, :-1], identity[:1, :-1]]) if is_cyclic else identity
        bends = values if is_cyclic else identity[:, 1:-1]

        left, right, chords = bends[:-1], bends[1:], (values[1:] - values[:-1]) / gaps
        products = (left.T @ (gaps * (2 * left + right)) + right.T @ (gaps * (left + 2 * right))) / 6
        inverse = np.linalg.inv(np.linalg.cholesky(products))
        root = inverse @ ((left - right).T @ chords)
        _, sizes, directions = np.linalg.svd(root, full_matrices=False)
        lines = np.ones((1 if is_cyclic else 2, values.shape[1]))
        lines[1:] = (places - places.sum() / k)[: values.shape[1]]
        basis = np.vstack([lines / np.sqrt((lines**2).sum(axis=1, keepdims=True)), directions[: k - 2]]).T
        self.penalty = np.append(np.zeros(len(lines)), sizes[: k - 2] ** 2)

        second = bends @ (inverse.T @ (root @ basis)) * (self.penalty > 0)
        self.pieces = self._pieces(values @ basis, second / span**2, gaps * span)

    def _pieces(self, values: np.ndarray, second: np.ndarray, gaps: np.ndarray) -> Pieces:
        """From the functions' values and second derivatives at the knots."""
        chords = (values[1:] - values[:-1]) / gaps
        coefficients = np.zeros((len(values) + 1, values.shape[1], 4))
        coefficients[1:, :, 0] = values
        coefficients[1:-1, :, 1] = chords - gaps * (2 * second[:-1] + second[1:]) / 6
        coefficients[1:-1, :, 2] = second[:-1] / 2
        coefficients[1:-1, :, 3] = (second[1:] - second[:-1]) / (6 * gaps)
        coefficients[0, :, :2] = coefficients[1, :, :2]
        coefficients[-1, :, 1] = chords[-1] + gaps[-1] * (second[-2] + 2 * second[-1]) / 6
        return Pieces(np.append(self.knots[0], self.knots), self.knots, coefficients)

    def __call__(self, x: Sorted) -> np.ndarray:
        """Shaped (functions, rows)."""
        low, high = self.knots[0], self.knots[-1]
        is_beyond = self.is_cyclic and len(x.values) and (x.values[0] < low or x.values[-1] > high)
        return self.pieces(Sorted(_wrapped(x.given, low, high)) if is_beyond else x)
