"""patsy's `cr` and `cc`, and its `te` of bases. They are written here so that their knots can be read and saved.

Function j of a cardinal spline is 1 at knot j, and 0 at the others. Knots sit at quantiles of the distinct values.
Constraints C on the coefficients are absorbed by keeping the last columns of the complete Q factor of C'.
"""

from collections.abc import Iterator
from functools import reduce
from typing import Any, Self

import numpy as np

from modsel.algebra.piecewise import Ends, Sorted, splines
from modsel.errors import ModselError
from modsel.formula.functions import whole
from modsel.formula.margins import wrapped
from modsel.formula.notation import Notation
from modsel.formula.transforms import Transform, finite_column, floats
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


class Cardinal(Transform):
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
        low, high = (
            end if given is None else floats(given) for end, given in ((x.min(), lower_bound), (x.max(), upper_bound))
        )
        count = None if df is None else self._inner_count(df, constraints)
        if knots is not None:
            inner = np.unique(floats(knots))
        elif count is not None:
            inner = np.quantile(np.unique(x[(x >= low) & (x <= high)]), np.linspace(0, 1, count + 2)[1:-1])
        else:
            raise ModselError("It needs df= or knots=.")
        if count not in (None, len(inner)):
            raise ModselError(f"df={df} takes {count} knots, and {len(inner)} are given. Give only one of the two.")
        self.knots = np.array([low, *inner, high])
        if not (np.diff(self.knots) > 0).all():
            raise ModselError(f"Its knots must be distinct, and inside {low:g} to {high:g}. Lower df, or move them.")
        whole(len(inner), "The number of knots", 0)
        self.constraints = _constraints(constraints, self._free(x if _is_centring(constraints) else x[:1]))

    def _inner_count(self, df: Any, constraints: Any) -> int:
        taken = 0 if constraints is None else 1 if _is_centring(constraints) else len(np.atleast_2d(constraints))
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
