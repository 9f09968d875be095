"""mgcv's `s` and `te`: columns whose penalty is diagonal.

A tensor product multiplies each function of one margin by each of another, and has one penalty for each margin. The
columns that no penalty feels are its lines, and the rest its wiggles. The constant is left to the intercept, so the
others are centred on the training rows. With a numeric `by` they are not, and it stays.

Adding a line to a wiggle changes no fit by REML, but it does change a marginal likelihood. So as in `gamm`, the centred
wiggles' values at the knots are made orthogonal to the centred lines'. If centring takes the multiples a of the
constant, that takes a_wiggle a_line / (1 + |a_lines|^2) of each line.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import reduce
from itertools import product
from typing import Any, Self

import numpy as np

from modsel.algebra.piecewise import Sorted
from modsel.errors import ModselError
from modsel.formula.functions import whole
from modsel.formula.levels import Levels
from modsel.formula.margins import Basis, Margin
from modsel.formula.notation import Notation
from modsel.formula.transforms import InFolds, Transform, finite_column
from modsel.saved.constants import encoded
from modsel.saved.entry import Entry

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


def _margins(columns: Sequence[Any], k: Any, bs: Any, knots: Any) -> list[Margin]:
    count = len(columns)
    if not all(np.ndim(column) for column in columns):
        raise ModselError("It takes columns, and the rest by name, as in s(x, k=5).")
    if knots is not None and count > 1 and not (isinstance(knots, list | tuple) and len(knots) == count):
        raise ModselError("knots= takes an entry for each column, as in knots=[None, c(0, 24)].")
    sizes = [whole(own, "k", 3, MOST_K) for own in _by_margin("k", k, count)]
    cycles = map(_is_cyclic, _by_margin("bs", bs, count))
    given = [knots] * count if knots is None or count == 1 else knots
    return list(map(Margin.of, sizes, cycles, given, strict=True))


def _as_by(by: Any) -> Levels | np.ndarray | None:
    if by is None or isinstance(by, Levels):
        return by
    if np.ndim(by) != 1:
        raise ModselError("by= takes one column, without quotes.")
    return Levels.of(by) if by.dtype.kind in "bOUT" else finite_column(by)


class _Curves:
    """A smooth's functions, for several sets of knots."""

    def __init__(self, smooth: Tensor, bases: Sequence[Basis]) -> None:
        self.smooth, self.bases = smooth, bases
        places = np.indices([basis.penalties.shape[1] for basis in bases]).reshape(len(bases), -1)
        each = np.stack([basis.penalties[:, own] for basis, own in zip(self.bases, places, strict=True)], axis=1)
        is_felt = each.sum(axis=0) > 0
        self.lines = np.flatnonzero(~is_felt.any(axis=0))[int(smooth.is_centred) :]
        self.wiggles = np.flatnonzero(is_felt.any(axis=0))
        own = each[:, is_felt.any(axis=1)][..., self.wiggles]
        self.penalties = own if smooth.count == 1 else np.kron(np.eye(smooth.count), own)

    def products(self, x: Sequence[Sorted], fit: int) -> np.ndarray:
        each = [basis.on(column, fit) for basis, column in zip(self.bases, x, strict=True)]
        return reduce(lambda left, right: (left[:, None] * right).reshape(len(left) * len(right), -1), each)

    def mapping(self, sums: np.ndarray) -> np.ndarray:
        """From the products to one curve's columns, given their sums over the training rows."""
        mapping, lines, wiggles = np.eye(len(sums)), self.lines, self.wiggles
        if self.smooth.is_centred:
            mapping[:, 0] = -(shares := sums / sums[0])
            along = shares[lines] @ mapping[lines] / (1 + shares[lines] @ shares[lines])
            mapping[wiggles] -= shares[wiggles, None] * along
        return mapping[np.concatenate([lines, wiggles])]


@dataclass(frozen=True, eq=False)
class _Folds(InFolds):
    folds: np.ndarray
    curves: _Curves
    x: Sequence[Sorted]
    by: Any
    training: np.ndarray
    penalties: np.ndarray = field()

    def columns(self, number: int) -> np.ndarray:
        products = self.curves.products(self.x, number)
        return self.curves.smooth.spread(self.curves.mapping(products @ self.training[number]) @ products, self.by)


class Tensor(Transform):
    """Its columns are every curve's lines, and then every curve's wiggles."""

    kind, is_piecewise = "smooth", True

    def __init__(self, *columns: Any, k: Any = 5, bs: Any = "cr", by: Any = None, knots: Any = None) -> None:
        self.margins, by = _margins(columns, k, bs, knots), _as_by(by)
        self.is_centred = not isinstance(by, np.ndarray)
        self.labels, self.shares, self.first = [], np.ones(1), 0  # of the levels of `by`
        if isinstance(by, Levels):
            by = by.present()
            self.labels, self.shares = by.labels, np.bincount(by.codes) / len(by)
            self.first = int(by.is_ordered)  # as in mgcv, which makes the others' curves differences from its own
        self.count = len(self.shares) - self.first
        if not 0 < self.count <= MOST_CURVES:
            raise ModselError(
                f"by= gives it {self.count:,} curves, and it can have from 1 to {MOST_CURVES}. For many levels, use "
                "random effects."
            )

        x = [Sorted(finite_column(column)) for column in columns]
        distinct = [margin.distinct(own.values) for margin, own in zip(self.margins, x, strict=True)]
        if any(len(own) < (3 if margin.is_cyclic else 2) for margin, own in zip(self.margins, distinct, strict=True)):
            raise ModselError("Its column has too few distinct values for a curve. Leave it out.")
        self.knots = [margin.knots(own) for margin, own in zip(self.margins, distinct, strict=True)]
        _check_size(max(map(len, self.knots)), MOST_K)
        _check_size(self.count * math.prod(map(len, self.knots)))
        self.can_grow = any(len(own) < len(every) for own, every in zip(self.knots, distinct, strict=True))
        self.joined = [  # ends that may be neighbours, as December and January are
            (own[0], own[-1])
            for margin, own in zip(self.margins, distinct, strict=True)
            if margin.is_cyclic and margin.given is None and not (own % 1).any()
        ]
        curves = self._curves_at([own[None] for own in self.knots])
        self._centre(curves, curves.products(x, 0).sum(axis=1))

    def _curves_at(self, knots: Sequence[np.ndarray]) -> _Curves:
        """`knots` are by margin, shaped (fits, knots)."""
        return _Curves(self, [Basis.of(own, one.is_cyclic) for own, one in zip(knots, self.margins, strict=True)])

    def _centre(self, curves: _Curves, sums: np.ndarray) -> None:
        self._curves, self._sums, self._mapping = curves, sums, curves.mapping(sums)
        self.lines, self.penalties = self.count * len(curves.lines), curves.penalties

    @property
    def curves(self) -> list[Curve]:
        suffixes = [f"[{label}]" for label in self.labels[self.first :]] if self.labels else [""]
        lines, wiggles = len(self._curves.lines), len(self._curves.wiggles)
        return [
            Curve(suffix, slice(n * lines, (n + 1) * lines), slice(n * wiggles, (n + 1) * wiggles))
            for n, suffix in enumerate(suffixes)
        ]

    def positions(self, by: Any) -> np.ndarray:
        """Each row's level among the training rows', or -1."""
        return Levels.of(by).positions_in(self.labels)

    def spread(self, own: np.ndarray, by: Levels | np.ndarray | None) -> np.ndarray:
        """From one curve's columns to all of them. An unseen level is the average of the others."""
        if isinstance(by, Levels) != bool(self.labels):
            raise ModselError("by= had levels when it was fitted and has numbers now, or the reverse. Convert it.")
        if not self.labels:
            return own if by is None else own * by
        table = np.column_stack([np.eye(len(self.shares)), self.shares])[self.first :]
        indicators = table.take(self.positions(by), axis=1)[:, None]
        parts = (indicators * part for part in np.split(own, [len(self._curves.lines)]))
        return np.vstack([part.reshape(self.count * part.shape[1], own.shape[1]) for part in parts])

    def applied(self, *args: Any, **keywords: Any) -> np.ndarray:
        products = self._curves.products([Sorted(finite_column(column)) for column in args], 0)
        return self.spread(self._mapping @ products, _as_by(keywords.get("by"))).T

    def in_folds(self, x: Sequence[Sorted], by: Any, training: np.ndarray) -> InFolds | None:
        by, is_alike, distinct = _as_by(by), np.ones(len(training), bool), []
        for margin, column, knots in zip(self.margins, x, self.knots, strict=True):
            distinct.append([margin.distinct(values) for values in column.within(training)])
            is_alike &= [margin.count(own) == len(knots) for own in distinct[-1]]
        if self.labels:
            positions = self.positions(by)
            is_alike &= [np.bincount(positions[rows], minlength=len(self.labels)).all() for rows in training]
        if not len(folds := np.flatnonzero(is_alike)):
            return None
        pairs = zip(self.margins, distinct, strict=True)
        curves = self._curves_at([np.array([margin.knots(own[fold]) for fold in folds]) for margin, own in pairs])
        return _Folds(folds, curves, x, by, training[folds], curves.penalties)

    def state(self) -> dict[str, Any]:
        by = {"levels": encoded(self.labels), "shares": self.shares, "is_ordered": bool(self.first)}
        margins = [basis.state() for basis in self._curves.bases]
        return {
            "margins": margins,
            "is_centred": self.is_centred,
            "sums": self._sums,
            "by": by if self.labels else None,
        }

    @classmethod
    def restored(cls, state: Entry) -> Self:
        bases = list(map(Basis.restored, state["margins"]))
        labels, shares, first = [], np.ones(1), 0
        if by := state["by"]:
            labels, first = by["levels"].constant(), int(by["is_ordered"].flag())
            shares = by["shares"].array(len(labels))
        knots, count = [basis.pieces.knots[0] for basis in bases], len(shares) - first
        _check_size(count * math.prod(map(len, knots)))
        is_centred = state["is_centred"].flag()
        smooth = cls.having(knots=knots, is_centred=is_centred, labels=labels, shares=shares, first=first, count=count)
        sums = state["sums"].array(math.prod(basis.values.shape[1] for basis in bases))
        smooth._centre(_Curves(smooth, bases), sums)
        return smooth

    def written_curves(self, name: str, lines: np.ndarray, wiggles: np.ndarray, notation: Notation) -> Iterator[str]:
        """Each curve by its values at the knots, given the coefficients of all the lines and wiggles."""
        grid = [Sorted(own.ravel()) for own in np.meshgrid(*self.knots, indexing="ij")]
        at_knots = self._mapping @ self._curves.products(grid, 0)
        kinds = " by ".join("cyclic" if basis.is_cyclic else "natural" for basis in self._curves.bases)
        knots = list(product(*self.knots)) if len(self.knots) > 1 else self.knots[0]
        for curve in self.curves:
            values = np.append(lines[curve.lines], wiggles[curve.wiggles]) @ at_knots
            where = " at that level of by=, and 0 at others," if self.labels else ""
            times = "" if self.is_centred else " by= times"
            title = f"{name}{curve.suffix} is{where}{times} the {kinds} cubic spline with these knots and values"
            yield notation.table(title, zip(knots, values, strict=True))


class Smooth(Tensor):
    def __init__(self, *columns: Any, k: Any = 10, bs: Any = "cr", by: Any = None, knots: Any = None) -> None:
        _is_cyclic(_by_margin("bs", bs, 1)[0])  # so that s(g, bs="re") is refused for its basis
        if sum(np.ndim(column) > 0 for column in columns) != 1:
            raise ModselError("s() takes one column. For a surface write te(x, z).")
        super().__init__(*columns, k=k, bs=bs, by=by, knots=knots)


def _check_size(count: int, most: int = MOST_WIGGLES) -> None:
    if count > most:
        raise ModselError(f"It has {count:,} coefficients, past the limit of {most:,}. Lower k.")


def joined_penalties(each: Sequence[np.ndarray]) -> np.ndarray:
    """Of several smooths together, shaped as each one's are: (fits, smoothness parameters, wiggles)."""
    joined = np.zeros((len(each[0]), sum(own.shape[1] for own in each), sum(own.shape[2] for own in each)))
    row = column = 0
    for own in each:
        joined[:, row : row + own.shape[1], column : column + own.shape[2]] = own
        row, column = row + own.shape[1], column + own.shape[2]
    return joined
