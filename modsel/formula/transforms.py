"""Functions that learn from training rows: the constructor learns, and a call applies what was learned.

`poly` builds R's orthonormal polynomials by their three-term recurrence,

    b[j+1] p[j+1] = (x - a[j]) p[j] - b[j] p[j-1],    a[j] = sum(x p[j]^2),

with b[j+1] making the new column's length 1. New rows reuse a and b, so the basis extrapolates.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from modsel.algebra.piecewise import Pieces, Sorted
from modsel.errors import ModselError, counted
from modsel.formula.functions import numeric, whole
from modsel.formula.levels import LEVELS, Levels
from modsel.sample.columns import as_level


class Transform:
    learned = True  # False where the arguments settle everything
    is_piecewise = False  # whether it has `in_folds`

    def __call__(self, x: Any) -> Any:
        raise NotImplementedError

    def applied(self, *args: Any, **keywords: Any) -> Any:
        """Given the constructor's arguments, but for other rows."""
        return self(args[0] if args else keywords["x"])

    def in_folds(self, x: Sequence[Sorted], by: Any, training: np.ndarray) -> InFolds | None:
        """What several masks of training rows would learn, where there is a way to find that for all at once."""
        return None


class InFolds(ABC):
    """Columns on all rows, which span what each fold's own transform would give."""

    folds: np.ndarray  # those that have as many columns as all rows give; other arrays are of just these
    pieces: Pieces | None = None  # where the columns are plain splines of the one column
    penalties: np.ndarray | None = None  # of any wiggles

    @abstractmethod
    def columns(self, number: int) -> np.ndarray:
        """Shaped (columns, rows)."""


def floats(x: Any) -> np.ndarray:
    return x if isinstance(x, np.ndarray) and x.dtype == np.float64 else np.asarray(numeric(x))


def finite_column(x: Any) -> np.ndarray:
    x = floats(x)
    if x.ndim != 1:
        raise ModselError("It takes one column. Give each column a term of its own.")
    if not (finite := np.isfinite(x)).all():
        rows = counted(np.count_nonzero(~finite), "row")
        raise ModselError(f"Part of it is undefined or infinite in {rows}. Drop those rows, or change the term.")
    return x


def quantiles(x: np.ndarray, parts: np.ndarray, whole: int) -> np.ndarray:
    """Of sorted values, as R has them by default."""
    below, left = np.divmod((len(x) - 1) * parts, whole)
    return x[below] + left / whole * (x[below + (left > 0)] - x[below])


class Scale(Transform):
    """patsy's `standardize`, which also takes R's arguments."""

    def __init__(self, x: Any, center: Any = True, rescale: Any = True, ddof: int = 0, scale: Any = None) -> None:
        x, scale = floats(x), rescale if scale is None else scale
        self.center = np.nanmean(x, axis=0) if center is True else floats(center)
        self.scale = np.nanstd(x, axis=0, ddof=ddof) if scale is True else floats(scale or 1)
        self.scale = np.where(self.scale == 0, 1, self.scale)

    def __call__(self, x: Any) -> np.ndarray:
        return (floats(x) - self.center) / self.scale


class Center(Scale):
    def __init__(self, x: Any) -> None:
        super().__init__(x, rescale=False)


class Poly(Transform):
    def __init__(self, x: Any, degree: Any = 1, raw: bool = False) -> None:
        self.degree, self.learned = whole(degree, "The degree", 1, 100), not raw
        if raw:
            return
        x = finite_column(x)
        if len(np.unique(x[:1000])) <= self.degree and (distinct := len(np.unique(x))) <= self.degree:
            raise ModselError(f"Degree {self.degree} needs more than {counted(distinct, 'distinct value')}. Lower it.")
        self.center, self.scale, self.first = x.mean(), np.ptp(x), len(x) ** -0.5
        self.steps: list[tuple[float, float]] = []
        self(x)

    def __call__(self, x: Any) -> np.ndarray:
        x = finite_column(x)
        if not self.learned:
            return (x ** np.arange(1.0, self.degree + 1)[:, None]).T
        x = (x - self.center) / self.scale
        basis = np.empty((self.degree + 2, len(x)))
        basis[0], basis[1], size = 0, self.first, 0.0
        for j in range(self.degree):
            new, learning = x * basis[j + 1], j == len(self.steps)
            shift = new @ basis[j + 1] if learning else self.steps[j][0]
            new -= shift * basis[j + 1] + size * basis[j]
            if learning:
                self.steps.append((shift, (new @ new) ** 0.5))
            size = self.steps[j][1]
            basis[j + 2] = new / size
        return basis[2:].T


class Impute(Transform):
    """Fill with "mean", "median", "mode" or a value. Levels get the commonest by default."""

    def __init__(self, x: Any, value: Any = None) -> None:
        x = self._series(x)
        self.numeric = x.dtype.kind == "f"
        self.learned = value is None or (isinstance(value, str) and value in ("mean", "median", "mode"))
        if np.ndim(value):
            raise ModselError("impute() fills with one value. To fill from another column, compute that beforehand.")
        if self.learned and x.isna().all():
            raise ModselError("It has no values to learn from. Leave the column out.")
        value = ("mean" if self.numeric else "mode") if value is None else value
        if self.learned:
            value = x.mode().iloc[0] if value == "mode" else getattr(numeric(x), value)()
        if self.numeric and isinstance(value, str):
            raise ModselError(f"Numbers cannot be filled with {value!r}. Use 'mean', 'median', 'mode' or a number.")
        self.value = numeric(value) if self.numeric else as_level(value)

    @staticmethod
    def _series(x: Any) -> pd.Series:
        x = pd.Series(pd.Categorical.from_codes(x.codes, x.labels) if isinstance(x, Levels) else x)
        return x if x.dtype.kind in "Ob" else numeric(x)

    def __call__(self, x: Any) -> Any:
        if self.numeric:
            x = floats(x)
            return np.where(np.isnan(x), self.value, x)
        levels = Levels.of(x)
        labels = levels.labels if self.value in levels.labels else [*levels.labels, self.value]
        return Levels(np.where(levels.codes < 0, labels.index(self.value), levels.codes), labels, levels.contrast)


class Winsorize(Transform):
    """Clip to the p and 1 - p quantiles."""

    def __init__(self, x: Any, p: float = 0.05) -> None:
        if not 0 <= p < 0.5:
            raise ModselError(f"p is the share clipped from each tail, from 0 to below 0.5, not {p!r}.")
        self.limits = np.nanquantile(floats(x), [p, 1 - p])

    def __call__(self, x: Any) -> np.ndarray:
        return floats(x).clip(*self.limits)


class Cut(Transform):
    """R's `cut`. Where the breaks were learned, a new value beyond them joins the outermost bin."""

    def __init__(
        self,
        x: Any,
        breaks: Any,
        labels: Any = None,
        include_lowest: bool = False,
        right: bool = True,
        learned: bool = False,
        dig_lab: int = 3,
        ordered_result: bool = False,
    ) -> None:
        self.learned, self.right, self.closed = learned or not np.ndim(breaks), right, include_lowest
        if not np.ndim(breaks):
            x = finite_column(x)
            breaks = np.linspace(x.min(), x.max(), whole(breaks, "The number of bins", 2) + 1)
            breaks[[0, -1]] += np.array([-1, 1]) * np.ptp(x) / 1000
        self.breaks = np.sort(floats(breaks))
        if len(self.breaks) < 2 or not (np.diff(self.breaks) > 0).all():
            raise ModselError("Its breaks are not distinct. Use fewer bins, or give the breaks.")
        edges = next(
            edges
            for digits in range(int(dig_lab), 18)
            if len(set(edges := [f"{edge:.{digits}g}" for edge in self.breaks])) == len(self.breaks)
        )
        bins = [f"({a},{b}]" if right else f"[{a},{b})" for a, b in zip(edges, edges[1:], strict=False)]
        if include_lowest:
            bins[0], bins[-1] = "[" + bins[0][1:], bins[-1][:-1] + "]"
        self.as_numbers, self.ordered = labels is False, bool(ordered_result)
        self.labels = bins if labels is None or self.as_numbers else np.asarray(labels, object).tolist()
        if len(set(self.labels)) != len(bins):
            raise ModselError(f"It has {counted(len(bins), 'bin')}. Give one distinct label for each.")

    def __call__(self, x: Any) -> Any:
        x = floats(x)
        codes = np.searchsorted(self.breaks[1:-1], x, side="left" if self.right else "right")
        inside = ~np.isnan(x)
        if not self.learned:
            open_end = np.nan if self.closed else self.breaks[0 if self.right else -1]
            inside = (x >= self.breaks[0]) & (x <= self.breaks[-1]) & (x != open_end)
        if self.as_numbers:
            return np.where(inside, codes + 1, np.nan)
        return LEVELS["factor"](Levels(np.where(inside, codes, -1), self.labels), ordered=self.ordered)


class Labelled(Transform):
    """factor(x, labels=) without levels=. Labels only name levels, so the whole sample's serve every fold."""

    learned = False

    def __init__(self, x: Any, **options: Any) -> None:
        self.options = options if "levels" in options else {"levels": Levels.of(x).present().labels, **options}

    def __call__(self, x: Any) -> Levels:
        return LEVELS["factor"](x, **self.options)


class PatsyTransform:
    """One of patsy's stateful transforms, or the caller's. patsy's cannot pickle, so its attributes are kept."""

    learned = True

    def __init__(self, kind: type, args: tuple[Any, ...], keywords: dict[str, Any]) -> None:
        whole(np.max(keywords.get("df") or 1), "df", 1)
        transform = kind()
        transform.memorize_chunk(*args, **keywords)
        transform.memorize_finish()
        self.kind, self.attributes = kind, vars(transform)

    def applied(self, *args: Any, **keywords: Any) -> Any:
        transform: Any = object.__new__(self.kind)
        vars(transform).update(self.attributes)
        return transform.transform(*args, **keywords)
