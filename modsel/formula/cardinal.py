"""patsy's `cr` and `cc`, and its `te` of bases. They are written here so that their knots can be read and saved.

Function j of a cardinal spline is 1 at knot j, and 0 at the others. Knots sit at quantiles of the distinct values.
Constraints C on the coefficients are absorbed by keeping the last columns of the complete Q factor of C'.
"""

from collections.abc import Iterator, Sequence
from functools import reduce
from typing import Any, Self

import numpy as np

from modsel.algebra.piecewise import Ends, Sorted, splines
from modsel.errors import ModselError
from modsel.formula.functions import whole
from modsel.formula.margins import wrapped
from modsel.formula.notation import Notation
from modsel.formula.splines import Knotted, SplinesInFolds, knots_in_folds
from modsel.formula.transforms import InFolds, Transform, finite_column, floats, quantiles
from modsel.saved.entry import Entry


def _is_centring(constraints: Any) -> bool:
    return isinstance(constraints, str) and constraints == "center"


def _constraints(given: Any, basis: np.ndarray) -> np.ndarray:
    """Shaped (constraints, functions)."""
    if given is None:
        return np.empty((0, basis.shape[1]))
    matrix = basis.mean(axis=0, keepdims=True) if _is_centring(given) else np.atleast_2d(floats(given))
    if matrix.shape[1:] != basis.shape[1:]:
        raise ModselError(f"constraints= takes 'center', or a matrix with {basis.shape[1]} columns.")
    return matrix


def _absorbed(basis: np.ndarray, constraints: np.ndarray) -> np.ndarray:
    return basis @ np.linalg.qr(constraints.T, "complete")[0][:, len(constraints) :] if len(constraints) else basis


def _knots(x: np.ndarray, count: int | None, knots: Any, lower_bound: Any, upper_bound: Any) -> np.ndarray:
    """From sorted values, with the boundary's. `count` is of the inner ones."""
    low = x[0] if lower_bound is None else floats(lower_bound)
    high = x[-1] if upper_bound is None else floats(upper_bound)
    if knots is not None:
        inner = np.unique(floats(knots))
    elif count is not None:
        distinct = x[np.append(True, x[1:] > x[:-1]) & (x >= low) & (x <= high)]
        inner = quantiles(distinct, np.arange(1, count + 1), count + 1)
    else:
        raise ModselError("It needs df= or knots=.")
    if count not in (None, whole(len(inner), "The number of knots", 0)):
        raise ModselError(f"Its df takes {count} knots, and {len(inner)} are given. Give only one of the two.")
    if not (np.diff(every := np.array([low, *inner, high])) > 0).all():
        raise ModselError(f"Its knots must be distinct, and inside {low:g} to {high:g}. Lower df, or move them.")
    return every


class Cardinal(Knotted):
    kind = "cr"
    ends: Ends = "natural"

    def __init__(
        self,
        x: Any,
        df: Any = None,
        knots: Any = None,
        lower_bound: Any = None,
        upper_bound: Any = None,
        constraints: Any = None,
    ) -> None:
        x = finite_column(x)
        count = None if df is None else self._inner_count(df, constraints)
        self.asked, self.is_centred = (count, knots, lower_bound, upper_bound), _is_centring(constraints)
        self.is_piecewise = self.ends == "natural" and (constraints is None or self.is_centred)
        self.knots = _knots(np.sort(x), *self.asked)
        self.constraints = _constraints(constraints, self._free(x if self.is_centred else x[:1]))

    def in_folds(self, x: Sequence[Sorted], by: Any, training: np.ndarray) -> InFolds:
        folds, knots = knots_in_folds(lambda values: _knots(values, *self.asked), len(self.knots), x[0], training)
        pieces = splines(knots, self.ends)[0]
        if self.is_centred and len(folds):
            sums = np.array([pieces.on(x[0], fit) @ training[fold] for fit, fold in enumerate(folds)])
            pieces = pieces.mapped(np.linalg.qr(sums[..., None], "complete")[0][..., 1:].swapaxes(1, 2))
        return SplinesInFolds(folds, x[0], pieces)

    def _inner_count(self, df: Any, constraints: Any) -> int:
        if constraints is None:
            taken = 0
        elif _is_centring(constraints):
            taken = 1
        else:
            taken = len(np.atleast_2d(constraints))
        without_knots = (1 if self.ends == "cyclic" else 2) - taken
        return whole(df, "df", max(without_knots, 1)) - without_knots

    def _free(self, x: np.ndarray) -> np.ndarray:
        x = wrapped(x, self.knots[0], self.knots[-1]) if self.ends == "cyclic" else x
        return splines(self.knots[None], self.ends)[0].on(Sorted(x), 0).T

    def __call__(self, x: Any) -> np.ndarray:
        return _absorbed(self._free(finite_column(x)), self.constraints)

    def state(self) -> dict[str, Any]:
        return {"knots": self.knots, "constraints": self.constraints}

    @classmethod
    def restored(cls, state: Entry) -> Self:
        knots, constraints = state["knots"].array(None), state["constraints"].array(None, None)
        return cls(knots, knots=knots[1:-1], constraints=constraints if len(constraints) else None)

    def definition(self, name: str, x: str, notation: Notation) -> Iterator[str]:
        low, *inner, high = map(notation.number, self.knots)
        arguments = f"knots=[{', '.join(inner)}], lower_bound={low}, upper_bound={high}"
        if len(self.constraints):
            arguments += f", constraints={notation.array(self.constraints)}"
        yield f"{name} = patsy's {self.kind}({x}, {arguments})"


class CyclicCardinal(Cardinal):
    kind, ends = "cc", "cyclic"


class Product(Transform):
    """Each function of one basis times each of the next, of which the last varies fastest."""

    kind = "te of bases"

    def __init__(self, *bases: Any, constraints: Any = None) -> None:
        if all(np.ndim(basis) == 1 for basis in bases):
            raise ModselError("For a smooth of what your own function gives, compute that as a column first.")
        self.constraints = _constraints(constraints, self._free(bases))

    @staticmethod
    def _free(bases: tuple[Any, ...]) -> np.ndarray:
        def crossed(left: np.ndarray, right: np.ndarray) -> np.ndarray:
            return (left[:, :, None] * right[:, None]).reshape(len(left), left.shape[1] * right.shape[1])

        return reduce(crossed, (np.column_stack([floats(basis)]) for basis in bases))

    def applied(self, *args: Any, **keywords: Any) -> np.ndarray:
        return _absorbed(self._free(args), self.constraints)

    def state(self) -> dict[str, Any]:
        return {"constraints": self.constraints}

    @classmethod
    def restored(cls, state: Entry) -> Self:
        return cls.having(constraints=state["constraints"].array(None, None))

    def definition(self, name: str, x: str, notation: Notation) -> Iterator[str]:
        constraints = f", with constraints={notation.array(self.constraints)}" if len(self.constraints) else ""
        yield f"{name} is patsy's product of those bases{constraints}"
