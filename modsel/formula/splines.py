"""R's `bs` and `ns`, on scipy's B-splines.

Interior knots sit at equally spaced quantiles, and boundary knots at the extremes. Past the boundary, `bs` continues
its outermost polynomial pieces.

`ns` is the part of the cubic B-splines' span whose second derivative is zero at both boundary knots. With C holding
those two constraints as columns, it is spanned by all but the first two columns of C's complete Q factor. Past the
boundary it continues along its tangent.
"""

from typing import Any

import numpy as np

from modsel.errors import ModselError, counted
from modsel.formula.functions import whole
from modsel.formula.transforms import Transform, finite_column, floats


def _knots(x: Any, df: Any, knots: Any, boundary: list[Any], free: int, degree: int) -> np.ndarray:
    """All knots, with the boundary's repeated. `free` is the number of columns without interior knots."""
    x = np.sort(finite_column(x))
    low, high = (
        float(end if given is None else floats(given)) for end, given in zip(x[[0, -1]], boundary, strict=True)
    )
    if not low < high:
        raise ModselError("A spline needs a column that varies, and a lower boundary below the upper.")
    if knots is None:
        count = whole(free if df is None else df, "df", free) - free
        x = x[np.searchsorted(x, low) : np.searchsorted(x, high, side="right")]
        place = (len(x) - 1) * np.arange(1, count + 1) / (count + 1)
        below = place.astype(int)
        knots = _off_the_boundary(x[below] + (place - below) * (x[below + 1] - x[below]), low, high)
    else:
        knots = np.sort(np.atleast_1d(floats(knots)))
        within = knots[(knots > low) & (knots < high)]
        if len(within) and all(end is None for end in boundary):  # a fold may lack the rows beyond an outer knot
            knots = within
    whole(len(knots), "The number of knots", 0)
    if outside := np.count_nonzero((knots <= low) | (knots >= high)):
        raise ModselError(
            f"It has {counted(outside, 'knot')} at or beyond the boundary, {low:g} to {high:g}. "
            "Lower df, move the knots, or give Boundary.knots."
        )
    return np.concatenate([np.full(degree + 1, low), knots, np.full(degree + 1, high)])


def _off_the_boundary(knots: np.ndarray, low: float, high: float) -> np.ndarray:
    """Ties can put a quantile on the boundary. R moves it an eighth of the way to the next knot, if any."""
    for end in (low, high) if len(knots) and (knots[0] == low or knots[-1] == high) else ():
        if (tied := knots == end).all():
            return knots[:0]
        if tied.any():
            knots = np.where(tied, end + (knots[~tied][0 if end == low else -1] - end) / 8, knots)
    return knots


def _spline(knots: np.ndarray, columns: np.ndarray, degree: int) -> Any:
    from scipy.interpolate import BSpline

    return BSpline.construct_fast(knots, np.ascontiguousarray(columns), degree)


class BasisSpline(Transform):
    """Takes R's arguments and patsy's."""

    def __init__(
        self,
        x: Any,
        df: Any = None,
        knots: Any = None,
        degree: int = 3,
        intercept: bool = False,
        lower_bound: Any = None,
        upper_bound: Any = None,
        *,
        include_intercept: bool = False,
        Boundary_knots: Any = None,
    ) -> None:
        self.degree, intercept = whole(degree, "The degree", 0, 20), bool(intercept or include_intercept)
        boundary = [lower_bound, upper_bound] if Boundary_knots is None else sorted(Boundary_knots)
        self.knots = _knots(x, df, knots, boundary, self.degree + intercept, self.degree)
        self.columns = np.eye(len(self.knots) - self.degree - 1)[:, 1 - intercept :]
        self.learned = knots is None or any(end is None for end in boundary)

    def __call__(self, x: Any) -> np.ndarray:
        return _spline(self.knots, self.columns, self.degree)(finite_column(x))


class NaturalSpline(Transform):
    def __init__(
        self, x: Any, df: Any = None, knots: Any = None, intercept: bool = False, Boundary_knots: Any = None
    ) -> None:
        boundary = [None, None] if Boundary_knots is None else sorted(Boundary_knots)
        self.knots = _knots(x, df, knots, boundary, 1 + bool(intercept), 3)
        columns = np.eye(len(self.knots) - 4)[:, 1 - bool(intercept) :]
        bends = _spline(self.knots, columns, 3)(self.knots[[0, -1]], 2)
        self.columns = columns @ np.linalg.qr(bends.T, "complete")[0][:, 2:]
        self.learned = knots is None or Boundary_knots is None

    def __call__(self, x: Any) -> np.ndarray:
        x, spline = finite_column(x), _spline(self.knots, self.columns, 3)
        inside = x.clip(self.knots[0], self.knots[-1])
        basis = spline(inside)
        if len(beyond := np.flatnonzero(x != inside)):
            basis[beyond] += (x - inside)[beyond, None] * spline(inside[beyond], 1)
        return basis
