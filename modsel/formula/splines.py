"""R's `bs` and `ns`, on scipy's B-splines, and Harrell's `rcs`.

Interior knots sit at equally spaced quantiles, and boundary knots at the extremes. Past the boundary, `bs` continues
its outermost polynomial pieces.

`ns` is the part of the cubic B-splines' span whose second derivative is zero at both boundary knots. With C holding
those two constraints as columns, it is spanned by all but the first two columns of C's complete Q factor. Past the
boundary it continues along its tangent.

`rcs` is a natural spline too, whose outer knots lie inside the data. Its columns are x and, for each knot but the last
two, the cube of the distance past it, less those multiples of the last two knots' cubes that leave a line beyond them.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, Self, cast

import numpy as np
lazy from scipy.interpolate import BSpline

from modsel.algebra.piecewise import Ends, Pieces, Sorted, splines
from modsel.errors import ModselError, counted
from modsel.formula.functions import whole
from modsel.formula.notation import Notation
from modsel.formula.transforms import InFolds, Transform, finite_column, floats, quantiles
from modsel.saved.entry import Entry


def _knots(x: np.ndarray, df: Any, knots: Any, boundary: list[Any], free: int) -> np.ndarray:
    """From sorted values, with the boundary's. `free` is the number of columns without interior knots."""
    low, high = (
        float(end if given is None else floats(given)) for end, given in zip((x[0], x[-1]), boundary, strict=True)
    )
    if not low < high:
        raise ModselError("A spline needs a column that varies, and a lower boundary below the upper.")
    if knots is None:
        count = whole(free if df is None else df, "df", free) - free
        x = x[x.searchsorted(low) : x.searchsorted(high, side="right")]
        knots = _off_the_boundary(quantiles(x, np.arange(1, count + 1), count + 1), low, high)
    else:
        knots = np.sort(np.atleast_1d(floats(knots)))
        within = knots[(knots > low) & (knots < high)]
        if len(within) and all(end is None for end in boundary):  # a fold may lack the rows beyond an outer knot
            knots = within
        whole(len(knots), "The number of knots", 0)
    if len(knots) and not low < knots[0] <= knots[-1] < high:
        outside = int(np.count_nonzero(~((knots > low) & (knots < high))))
        raise ModselError(
            f"It has {counted(outside, 'knot')} at or beyond the boundary, {low:g} to {high:g}. "
            "Lower df, move the knots, or give Boundary.knots."
        )
    return np.array([low, *knots.tolist(), high])


def _off_the_boundary(knots: np.ndarray, low: float, high: float) -> np.ndarray:
    """Ties can put a quantile on the boundary. R moves it an eighth of the way to the next knot, if any."""
    if not len(knots) or (knots[0] != low and knots[-1] != high):
        return knots
    for end in (low, high):
        if (tied := knots == end).all():
            return knots[:0]
        if tied.any():
            knots = np.where(tied, end + (knots[~tied][0 if end == low else -1] - end) / 8, knots)
    return knots


def _spline(knots: np.ndarray, columns: np.ndarray, degree: int) -> Any:
    return BSpline.construct_fast(knots, np.ascontiguousarray(columns), degree)


@dataclass(frozen=True, eq=False)
class SplinesInFolds(InFolds):
    folds: np.ndarray
    x: Sorted
    pieces: Pieces = field()

    def columns(self, number: int) -> np.ndarray:
        return self.pieces.on(self.x, number)


def knots_in_folds(
    knots_of: Callable[[np.ndarray], np.ndarray], count: int, x: Sorted, training: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The folds whose sorted values give so many distinct knots, and those knots."""
    found = {}
    for fold, values in enumerate(x.within(training)):
        with suppress(ModselError):
            if len(knots := knots_of(values)) == count and (np.diff(knots) > 0).all():
                found[fold] = knots
    return np.array(list(found), int), np.reshape(list(found.values()), (len(found), count))


class Knotted(Transform):
    """A basis whose knots are placed among its column's values."""

    @classmethod
    def of_part(cls, x: Any, *args: Any, **keywords: Any) -> Self:
        """A constant has no room for knots. Any others give constant columns, which are aliased as it would be."""
        try:
            return super().of_part(x, *args, **keywords)
        except ModselError:
            if np.ptp(x := finite_column(x)):
                raise
        return super().of_part(np.linspace(x[0], x[0] + abs(x[0]) + 1, 1000), *args, **keywords)


class _Spline(Knotted):
    ends: Ends
    degree = 3

    def _learn(self, x: Any, df: Any, knots: Any, boundary: list[Any], free: int, intercept: bool) -> None:
        self.asked, self.intercept = (df, knots, boundary, free + 1 if intercept else free), intercept
        self.places = _knots(np.sort(finite_column(x)), *self.asked)
        self.knots = self.places.repeat([self.degree + 1, *[1] * (len(self.places) - 2), self.degree + 1])
        self.is_piecewise = self.degree == 3 and bool((np.diff(self.places) > 0).all())

    @property
    def _first(self) -> int:
        """The first function that is kept."""
        return 0 if self.intercept else 1

    def in_folds(self, x: Sequence[Sorted], by: Any, training: np.ndarray) -> InFolds:
        """Without an intercept, the span is the splines that are zero at the first knot."""
        folds, knots = knots_in_folds(lambda values: _knots(values, *self.asked), len(self.places), x[0], training)
        pieces, _ = splines(knots, self.ends)
        kept = pieces.coefficients[:, :, self._first :]
        return SplinesInFolds(folds, x[0], Pieces(pieces.knots, np.ascontiguousarray(kept)))

    def state(self) -> dict[str, Any]:
        return {"knots": self.places, "degree": self.degree, "intercept": self.intercept}

    @classmethod
    def restored(cls, state: Entry) -> Self:
        knots, make = state["knots"].array(None), cast(Any, cls)
        degree = {"degree": state["degree"].whole()} if cls.ends == "free" else {}
        return make(
            knots, knots=knots[1:-1], Boundary_knots=knots[[0, -1]], intercept=state["intercept"].flag(), **degree
        )

    def definition(self, name: str, x: str, notation: Notation) -> Iterator[str]:
        knots = f"knots={notation.vector(self.places[1:-1])}, Boundary.knots={notation.vector(self.places[[0, -1]])}"
        degree = "" if self.degree == 3 else f", degree={self.degree}"
        yield f"{name} = R's {self.kind}({x}, {knots}{degree}{', intercept=TRUE' if self.intercept else ''})"


class BasisSpline(_Spline):
    """Takes R's arguments and patsy's."""

    kind, ends = "bs", "free"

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
        self._learn(x, df, knots, boundary, self.degree, intercept)
        self.columns = np.eye(len(self.knots) - self.degree - 1)[:, self._first :]
        self.learned = knots is None or any(end is None for end in boundary)

    def __call__(self, x: Any) -> np.ndarray:
        return _spline(self.knots, self.columns, self.degree)(finite_column(x))


class NaturalSpline(_Spline):
    kind, ends = "ns", "natural"

    def __init__(
        self, x: Any, df: Any = None, knots: Any = None, intercept: bool = False, Boundary_knots: Any = None
    ) -> None:
        boundary = [None, None] if Boundary_knots is None else sorted(Boundary_knots)
        self._learn(x, df, knots, boundary, 1, bool(intercept))
        columns = np.eye(len(self.knots) - 4)[:, self._first :]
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


class RestrictedSpline(Knotted):
    """`knots` is their number, or their places. `parms` is its name in rms."""

    kind = "rcs"

    def __init__(self, x: Any, knots: Any = 5, *, parms: Any = None) -> None:
        knots = knots if parms is None else parms
        self.learned = np.size(knots) == 1
        if self.learned:
            knots = _harrells_knots(np.sort(finite_column(x)), whole(np.ravel(knots)[0], "The number of knots", 3, 100))
        self.knots = np.unique(finite_column(knots))
        if whole(len(self.knots), "The number of knots", 0, 100) < 3:
            raise ModselError(
                "It needs three distinct knots, and has fewer, as when a column has many ties. Give the places of "
                "three or more, as in rcs(x, c(1, 3, 8)), or use the column as it is."
            )

    def __call__(self, x: Any) -> np.ndarray:
        x, knots = finite_column(x), self.knots
        past = np.maximum(np.minimum(x, knots[-1]) - knots[:, None], 0)
        beyond = np.maximum(x - knots[-1], 0)  # taken along the tangent, since cubes would cancel there
        cubes = past**2 * (past + 3 * beyond)
        bends = cubes[:-2] - ((knots[-1] - knots[:-2]) / (knots[-1] - knots[-2]))[:, None] * cubes[-2]
        return np.vstack([x, bends / (knots[-1] - knots[0]) ** 2]).T

    def state(self) -> dict[str, Any]:
        return {"knots": self.knots}

    @classmethod
    def restored(cls, state: Entry) -> Self:
        return cls(None, state["knots"].array(None))

    def definition(self, name: str, x: str, notation: Notation) -> Iterator[str]:
        *cubes, second_last, last = (f"pmax({x} {notation.signed(-knot)}, 0)^3" for knot in self.knots)
        shares = (self.knots[-1] - self.knots) / (self.knots[-1] - self.knots[-2])
        yield f"{name}[0] = {x}"
        for j, (cube, share) in enumerate(zip(cubes, shares, strict=False), 1):
            bend = f"{cube} - {notation.number(share)} * {second_last} + {notation.number(share - 1)} * {last}"
            yield f"{name}[{j}] = ({bend}) / {notation.number(np.ptp(self.knots) ** 2)}"


def _harrells_knots(x: np.ndarray, count: int) -> np.ndarray:
    """At evenly spaced quantiles, well inside the ends. A heap of ties at an end gets a knot just beside it."""
    distinct, ties = np.unique(x, return_counts=True)
    if len(distinct) <= count + 2:
        return distinct[1:-1]
    is_heap = ties >= 0.05 * len(x)
    low, high = (is_heap[[0, -1]] & ~is_heap[1:-1].any()).tolist()  # whether that end gets such a knot
    x = x[(x > (distinct[1] if low else -np.inf)) & (x < (distinct[-2] if high else np.inf))]
    tail = {3: 0.1, 4: 0.05, 5: 0.05, 6: 0.05}.get(count, 0.025)
    left = count - int(low) - int(high)
    knots = np.quantile(x, np.linspace(tail if left > 2 else 0.5, 1 - tail, left))
    if len(np.unique(knots)) < min(left, 3):
        knots = np.quantile(x, np.linspace(tail, 1 - tail, 2 * left))
    if 5 <= len(x) < 100 and left > 1:
        if not low:
            knots[0] = x[4]
        if not high:
            knots[left - 1] = x[-5]
    return np.append(knots, distinct[[1, -2]][[low, high]])
