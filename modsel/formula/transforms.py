"""Functions that learn from training rows: the constructor learns, and a call applies what was learned.

`poly` builds R's orthonormal polynomials by their three-term recurrence,

    b[j+1] p[j+1] = (x - a[j]) p[j] - b[j] p[j-1],    a[j] = sum(x p[j]^2),

with b[j+1] making the new column's length 1. New rows reuse a and b, so the basis extrapolates.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd

from modsel.algebra.piecewise import Pieces, Sorted
from modsel.errors import ModselError, counted
from modsel.formula.functions import numeric, whole
from modsel.formula.levels import LEVELS, Levels
from modsel.formula.notation import Notation, exact
from modsel.sample.columns import as_level
from modsel.saved.constants import encoded
from modsel.saved.entry import Entry


class Transform:
    kind: ClassVar[str]  # its name in a saved file
    learned = True  # False where the arguments settle everything
    is_piecewise = False  # whether it has `in_folds`

    @classmethod
    def of_part(cls, *args: Any, **keywords: Any) -> Self:
        """As the constructor, for some of the rows, once all of them have been accepted."""
        return cls(*args, **keywords)

    def __call__(self, x: Any) -> Any:
        raise NotImplementedError

    def applied(self, *args: Any, **keywords: Any) -> Any:
        """Given the constructor's arguments, but for other rows."""
        return self(args[0] if args else keywords["x"])

    def in_folds(self, x: Sequence[Sorted], by: Any, training: np.ndarray) -> InFolds | None:
        """What several masks of training rows would learn, where there is a way to find that for all at once."""
        return None

    def state(self) -> dict[str, Any]:
        """All that `restored` needs, under names that are part of the saved format."""
        raise NotImplementedError

    @classmethod
    def restored(cls, state: Entry) -> Self:
        raise NotImplementedError

    @classmethod
    def having(cls, **attributes: Any) -> Self:
        """One that has learned these already."""
        transform = object.__new__(cls)
        vars(transform).update(attributes)
        return transform

    def definition(self, name: str, x: str, notation: Notation) -> Iterator[str]:
        """Lines that give all that it learned. `name` is the whole call, and `x` its first argument."""
        return iter(())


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

    kind = "scale"

    def __init__(self, x: Any, center: Any = True, rescale: Any = True, ddof: int = 0, scale: Any = None) -> None:
        x, scale = floats(x), rescale if scale is None else scale
        self.center = np.nanmean(x, axis=0) if center is True else floats(center)
        self.scale = np.nanstd(x, axis=0, ddof=ddof) if scale is True else floats(scale or 1)
        self.scale = np.where(self.scale == 0, 1, self.scale)

    def __call__(self, x: Any) -> np.ndarray:
        return (floats(x) - self.center) / self.scale

    def state(self) -> dict[str, Any]:
        return {"center": np.ravel(self.center), "scale": np.ravel(self.scale)}

    @classmethod
    def restored(cls, state: Entry) -> Self:
        return cls.having(center=state["center"].array(None), scale=state["scale"].array(None))

    def definition(self, name: str, x: str, notation: Notation) -> Iterator[str]:
        center, scale = (notation.array(np.squeeze(own)) for own in (self.center, self.scale))
        yield f"{name} = ({x} - {center}) / {scale}".replace(" - -", " + ").removesuffix(" / 1")


class Center(Scale):
    def __init__(self, x: Any) -> None:
        super().__init__(x, rescale=False)


class Poly(Transform):
    kind = "poly"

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

    def state(self) -> dict[str, Any]:
        if not self.learned:
            return {"raw_degree": self.degree}
        return {"center": self.center, "scale": self.scale, "constant": self.first, "recurrence": self.steps}

    @classmethod
    def restored(cls, state: Entry) -> Self:
        if state["raw_degree"]:
            return cls(None, state["raw_degree"].whole(), raw=True)
        center, scale, first = (state[name].number() for name in ("center", "scale", "constant"))
        steps = state["recurrence"].array(None, 2).tolist()
        return cls.having(degree=len(steps), center=center, scale=scale, first=first, steps=steps)

    def definition(self, name: str, x: str, notation: Notation) -> Iterator[str]:
        columns = [f"{name}[{j}]" for j in range(self.degree)] if self.degree > 1 else [name]
        if not self.learned:
            yield from (f"{column} = ({x})^{j}" for j, column in enumerate(columns, 1))
            return
        below, size = [notation.number(self.first), *columns], 0.0
        for j, (shift, next_size) in enumerate(self.steps):
            recurrence = f"({x} {notation.signed(-self.center - shift * self.scale)}) * {below[j]}"
            if j:
                recurrence += f" - {notation.number(size * self.scale)} * {below[j - 1]}"
            yield f"{columns[j]} = ({recurrence}) / {notation.number(next_size * self.scale)}"
            size = next_size


class Impute(Transform):
    """Fill with "mean", "median", "mode" or a value. Levels get the commonest by default."""

    kind = "impute"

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

    def state(self) -> dict[str, Any]:
        return {"value": encoded(self.value), "is_numeric": self.numeric}

    @classmethod
    def restored(cls, state: Entry) -> Self:
        return cls.having(value=state["value"].constant(), numeric=state["is_numeric"].flag())

    def definition(self, name: str, x: str, notation: Notation) -> Iterator[str]:
        yield f"{name} = ifelse(is.na({x}), {exact(self.value)}, {x})"


class Winsorize(Transform):
    """Clip to the p and 1 - p quantiles."""

    kind = "winsorize"

    def __init__(self, x: Any, p: float = 0.05) -> None:
        if not 0 <= p < 0.5:
            raise ModselError(f"p is the share clipped from each tail, from 0 to below 0.5, not {p!r}.")
        self.limits = np.nanquantile(floats(x), [p, 1 - p])

    def __call__(self, x: Any) -> np.ndarray:
        return floats(x).clip(*self.limits)

    def state(self) -> dict[str, Any]:
        return {"limits": self.limits}

    @classmethod
    def restored(cls, state: Entry) -> Self:
        return cls.having(limits=state["limits"].array(2))

    def definition(self, name: str, x: str, notation: Notation) -> Iterator[str]:
        low, high = map(exact, self.limits)
        yield f"{name} = pmin(pmax({x}, {low}), {high})"


class Cut(Transform):
    """R's `cut`. Where the breaks were learned, a new value beyond them joins the outermost bin."""

    kind = "cut"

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

    def state(self) -> dict[str, Any]:
        return {
            "breaks": self.breaks,
            "labels": None if self.as_numbers else encoded(self.labels),
            "include_lowest": bool(self.closed),
            "right": bool(self.right),
            "has_open_ends": bool(self.learned),
            "is_ordered": self.ordered,
        }

    @classmethod
    def restored(cls, state: Entry) -> Self:
        return cls(
            None,
            state["breaks"].array(None),
            state["labels"].constant() if state["labels"] else False,
            include_lowest=state["include_lowest"].flag(),
            right=state["right"].flag(),
            learned=state["has_open_ends"].flag(),
            ordered_result=state["is_ordered"].flag(),
        )

    def definition(self, name: str, x: str, notation: Notation) -> Iterator[str]:
        breaks = ", ".join(map(exact, self.breaks[1:-1]))
        yield f"{name} cuts {x} at {breaks}; a value at a break joins the bin {'below' if self.right else 'above'}"


class Labelled(Transform):
    """factor(x, labels=) without levels=. Labels only name levels, so the whole sample's serve every fold."""

    kind, learned = "labelled", False

    def __init__(self, x: Any, **options: Any) -> None:
        self.options = options if "levels" in options else {"levels": Levels.of(x).present().labels, **options}

    def __call__(self, x: Any) -> Levels:
        return LEVELS["factor"](x, **self.options)

    def state(self) -> dict[str, Any]:
        listed = {name: encoded(list(self.options[name])) for name in ("levels", "labels")}
        return listed | {"is_ordered": bool(self.options.get("ordered"))}

    @classmethod
    def restored(cls, state: Entry) -> Self:
        levels, labels = state["levels"].constant(), state["labels"].constant()
        return cls(None, levels=levels, labels=labels, ordered=state["is_ordered"].flag())

    def definition(self, name: str, x: str, notation: Notation) -> Iterator[str]:
        yield f"{name} labels {x} as {exact(dict(zip(self.options['levels'], self.options['labels'], strict=True)))}"


class CallersTransform(Transform):
    """A stateful transform in patsy's protocol. patsy's own cannot pickle, so its attributes are kept."""

    def __init__(self, own_class: type, args: tuple[Any, ...], keywords: dict[str, Any]) -> None:
        whole(np.max(keywords.get("df") or 1), "df", 1)
        transform = own_class()
        transform.memorize_chunk(*args, **keywords)
        transform.memorize_finish()
        self.own_class, self.attributes = own_class, vars(transform)

    def applied(self, *args: Any, **keywords: Any) -> Any:
        transform: Any = object.__new__(self.own_class)
        vars(transform).update(self.attributes)
        return transform.transform(*args, **keywords)

    def definition(self, name: str, x: str, notation: Notation) -> Iterator[str]:
        yield f"{name} is a transform of your own, which learned {exact(self.attributes)}"
