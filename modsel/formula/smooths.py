"""mgcv's `s` and `te`: columns whose penalty is diagonal.

A tensor product multiplies each function of one margin by each of another, and has one penalty for each margin. The
columns that no penalty feels are its lines, and the rest its wiggles. The constant is left to the intercept, so the
others are centred on the training rows. With a numeric `by` they are not, and it stays.

Adding a line to a wiggle changes no fit by REML, but it does change a marginal likelihood. So as in `gamm`, the centred
wiggles' values at the knots are made orthogonal to the centred lines'. If centring takes the multiples a of the
constant, that takes a_wiggle a_line / (1 + |a_lines|^2) of each line.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Any

import numpy as np

from modsel.algebra.piecewise import Sorted
from modsel.errors import ModselError
from modsel.formula.functions import whole
from modsel.formula.levels import Levels
from modsel.formula.margins import Margin
from modsel.formula.transforms import Transform, finite_column

MOST_K = 200  # of one margin
MOST_WIGGLES = 1000  # of a smooth, and of all of a formula's
MOST_CURVES = 50

_OTHER_BASES = {
    "re": "For a random effect write (1 | g).",
    "fs": "For a curve in each level write s(x, by=g).",
    "sz": "For a curve in each level write s(x, by=g).",
    "cp": "For a cyclic smooth write bs='cc'.",
}


@dataclass(frozen=True)
class Curve:
    """One smooth function. Its places are among its smooth's lines and wiggles."""

    suffix: str
    lines: slice
    wiggles: slice


def _by_margin(name: str, given: Any, count: int) -> list[Any]:
    each = list(given) if np.ndim(given) else [given]
    if len(each) not in (1, count):
        raise ModselError(f"{name}= takes one value, or one for each column, not {len(each)}.")
    return each * (count // len(each))


def _is_cyclic(basis: Any) -> bool:
    if basis not in ("cr", "cc"):
        remedy = _OTHER_BASES.get(basis, "Leave bs= out: with the same k, the fits are much alike.")
        raise ModselError(f"The basis {str(basis)!r} is not offered, only mgcv's 'cr' and its cyclic 'cc'. {remedy}")
    return basis == "cc"


def _as_by(by: Any) -> Levels | np.ndarray | None:
    if by is None or isinstance(by, Levels):
        return by
    if np.ndim(by) != 1:
        raise ModselError("by= takes one column, without quotes.")
    return Levels.of(by) if by.dtype.kind in "bOUT" else finite_column(by)


class Tensor(Transform):
    """Its columns are every curve's lines, and then every curve's wiggles."""

    def __init__(self, *columns: Any, k: Any = 5, bs: Any = "cr", by: Any = None, knots: Any = None) -> None:
        if not all(np.ndim(column) for column in columns):
            raise ModselError("It takes columns, and the rest by name, as in s(x, k=5).")
        if (
            knots is not None
            and len(columns) > 1
            and not (isinstance(knots, list | tuple) and len(knots) == len(columns))
        ):
            raise ModselError("knots= takes an entry for each column, as in knots=[None, c(0, 24)].")
        sizes = [whole(own, "k", 3, MOST_K) for own in _by_margin("k", k, len(columns))]
        _check_size(math.prod(sizes))
        columns, by = tuple(map(finite_column, columns)), _as_by(by)
        cycles = map(_is_cyclic, _by_margin("bs", bs, len(columns)))
        each = zip(
            columns,
            sizes,
            cycles,
            knots if knots is not None and len(columns) > 1 else [knots] * len(columns),
            strict=True,
        )
        self.margins = [Margin(*arguments) for arguments in each]
        _check_size(max(len(margin.knots) for margin in self.margins), MOST_K)

        grids = np.meshgrid(*(margin.penalty for margin in self.margins), indexing="ij", copy=False)
        penalties = np.array(grids).reshape(len(columns), -1)
        is_wiggle, is_centred = penalties.sum(axis=0) > 0, not isinstance(by, np.ndarray)
        lines, wiggles = np.flatnonzero(~is_wiggle)[int(is_centred) :], np.flatnonzero(is_wiggle)
        self.mapping = np.eye(len(is_wiggle))  # from the products to one curve's columns
        if is_centred:
            sums = self._products([Sorted(column) for column in columns]).sum(axis=1)
            self.mapping[:, 0] = -(shares := sums / sums[0])
            along = np.outer(shares[wiggles], shares[lines]) / (1 + shares[lines] @ shares[lines])
            self.mapping[wiggles] -= along @ self.mapping[lines]
        self.mapping = self.mapping[np.append(lines, wiggles)]
        self.own_lines, self.own_penalties = len(lines), penalties[penalties.any(axis=1)][:, wiggles]

        self.labels, self.shares, self.first = [], np.ones(1), 0  # of the levels of `by`
        if isinstance(by, Levels):
            by = by.present()
            self.labels, self.shares = by.labels, np.bincount(by.codes) / len(by)
            self.first = int(by.is_ordered)  # as in mgcv, which makes the others' curves differences from its own
        self.count = len(self.shares) - self.first
        if self.count > MOST_CURVES:
            raise ModselError(
                f"by= has {self.count:,} levels; the limit is {MOST_CURVES}. Use random effects for them."
            )
        _check_size(self.count * len(wiggles))

    @property
    def lines(self) -> int:
        return self.count * self.own_lines

    @property
    def penalties(self) -> np.ndarray:
        """Shaped (smoothness parameters, wiggles)."""
        return self.own_penalties if self.count == 1 else np.kron(np.eye(self.count), self.own_penalties)

    @property
    def curves(self) -> list[Curve]:
        suffixes = [f"[{label}]" for label in self.labels[self.first :]] if self.labels else [""]
        lines, wiggles = self.own_lines, len(self.mapping) - self.own_lines
        return [
            Curve(suffix, slice(n * lines, (n + 1) * lines), slice(n * wiggles, (n + 1) * wiggles))
            for n, suffix in enumerate(suffixes)
        ]

    @classmethod
    def prepared(cls, args: Sequence[Any], keywords: dict[str, Any]) -> tuple[Sequence[Any], dict[str, Any]]:
        columns = [one if isinstance(one, Sorted) else Sorted(finite_column(one)) for one in args]
        return columns, {**keywords, "by": _as_by(keywords.get("by"))}

    def _products(self, columns: Sequence[Sorted]) -> np.ndarray:
        each = [margin(column) for margin, column in zip(self.margins, columns, strict=True)]
        return reduce(lambda left, right: (left[:, None] * right).reshape(len(left) * len(right), -1), each)

    def positions(self, by: Any) -> np.ndarray:
        """Each row's level among the training rows', or -1."""
        return Levels.of(by).positions_in(self.labels)

    def applied(self, *args: Any, **keywords: Any) -> np.ndarray:
        columns, keywords = self.prepared(args, keywords)
        own, by = self.mapping @ self._products(columns), keywords["by"]
        if isinstance(by, Levels) != bool(self.labels):
            raise ModselError("by= had levels when it was fitted and has numbers now, or the reverse. Convert it.")
        if not self.labels:
            return (own if by is None else own * by).T
        # An unseen level is the average of the others.
        table = np.column_stack([np.eye(len(self.shares)), self.shares])[self.first :]
        indicators = table.take(self.positions(by), axis=1)[:, None]
        parts = (indicators * part for part in np.split(own, [self.own_lines]))
        return np.vstack([part.reshape(self.count * part.shape[1], own.shape[1]) for part in parts]).T


class Smooth(Tensor):
    def __init__(self, *columns: Any, k: Any = 10, bs: Any = "cr", by: Any = None, knots: Any = None) -> None:
        _is_cyclic(_by_margin("bs", bs, 1)[0])  # so that s(g, bs="re") is refused for its basis
        if sum(np.ndim(column) > 0 for column in columns) != 1:
            raise ModselError("s() takes one column. For a surface write te(x, z).")
        super().__init__(*columns, k=k, bs=bs, by=by, knots=knots)


def _check_size(count: int, most: int = MOST_WIGGLES) -> None:
    if count > most:
        raise ModselError(f"It has {count:,} coefficients, past the limit of {most:,}. Lower k.")


def penalties_of(smooths: Sequence[Tensor]) -> np.ndarray:
    """Of several smooths together, shaped (smoothness parameters, wiggles)."""
    each = [smooth.penalties for smooth in smooths]
    joined, row, column = np.zeros((sum(map(len, each)), sum(own.shape[1] for own in each))), 0, 0
    for own in each:
        joined[row : row + len(own), column : column + own.shape[1]] = own
        row, column = row + len(own), column + own.shape[1]
    return joined
