"""A design's columns on all of a sample's rows, as each of many sets of training rows would learn them.

Only the learned factors are made again. One that is a single Transform of fixed arguments skips its expression.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from modsel.algebra.piecewise import Sorted
from modsel.errors import FitError
from modsel.formula.design import Design, products
from modsel.formula.factor import Factor
from modsel.formula.levels import Levels
from modsel.formula.smooths import Tensor, penalties_of
from modsel.formula.transforms import Transform
from modsel.formula.variable import Variable
from modsel.sample.rows import Sample

Columns = Sequence[np.ndarray] | np.ndarray


@dataclass(frozen=True, eq=False)
class _Direct:
    kind: type[Transform]
    args: Sequence[Any]
    keywords: dict[str, Any]

    @classmethod
    def of(cls, variable: Variable, sample: Sample) -> "_Direct | None":
        factor, state = variable.factor, variable.state
        if state.lessons > 1 or not state.transforms or variable.levels is not None or sample.n > len(sample):
            return None
        slot, last = next(reversed(state.transforms.items()))
        if not (isinstance(last, Transform) and last.learned and slot == factor.program.outermost):
            return None
        return cls(type(last), *last.prepared(*factor.arguments(sample, state)))

    def learned(self, rows: np.ndarray, n: int) -> Transform:
        def taken(value: Any) -> Any:
            if isinstance(value, Sorted | Levels):
                return value[rows]
            return value.take(rows, axis=0) if hasattr(value, "take") and np.shape(value)[:1] == (n,) else value

        kind: Any = self.kind
        return kind(*map(taken, self.args), **{name: taken(value) for name, value in self.keywords.items()})


class Relearner:
    """What all folds and designs share."""

    def __init__(self, sample: Sample) -> None:
        self.sample = sample
        self._direct: dict[Factor, _Direct | None] = {}

    def direct(self, factor: Factor) -> _Direct | None:
        if factor not in self._direct:
            self._direct[factor] = _Direct.of(Variable.of(factor, self.sample), self.sample)
        return self._direct[factor]


class Relearned:
    """One set of training rows. It raises FitError where they would give other columns than all rows do."""

    def __init__(self, relearner: Relearner, rows: np.ndarray) -> None:
        self.relearner, self.sample, self.rows = relearner, relearner.sample, rows
        self._views: tuple[Sample, Sample] | None = None  # the training rows, and all rows with memos of their own
        self._found: dict[tuple[Factor, bool], tuple[Columns, Tensor | None]] = {}

    def _of(self, whole: Variable, full: bool) -> tuple[Columns, Tensor | None]:
        """The columns, with any wiggles last; and any smooth."""
        if not whole.state.lessons:
            return whole.columns(self.sample, full), None
        if (key := (whole.factor, full)) not in self._found:
            direct = self.relearner.direct(whole.factor)
            columns, smooth = self._by_expression(whole, full) if direct is None else self._by_transform(direct)
            if len(columns) != (whole.size if whole.levels is None else whole.width(full)):
                raise FitError("it has other columns")
            if smooth is not None and whole.smooth is not None and smooth.curves != whole.smooth.curves:
                raise FitError("it has other curves")
            self._found[key] = columns, smooth
        return self._found[key]

    def _by_transform(self, direct: _Direct) -> tuple[Columns, Tensor | None]:
        transform = direct.learned(self.rows, len(self.sample))
        columns = np.atleast_2d(transform.applied(*direct.args, **direct.keywords).T)
        return columns, transform if isinstance(transform, Tensor) else None

    def _by_expression(self, whole: Variable, full: bool) -> tuple[Columns, Tensor | None]:
        if self._views is None:
            self._views = self.sample.take(self.rows), self.sample.take(np.arange(len(self.sample)))
        own, every = Variable.of(whole.factor, self._views[0]), self._views[1]
        if own.levels is not None and (own.count != whole.count or len(own.unseen(every))):
            raise FitError("it has other levels")
        return [*own.columns(every, full), *(own.wiggles(every) if own.smooth else ())], own.smooth

    def fill(self, design: Design, shifts: np.ndarray, out: np.ndarray) -> np.ndarray:
        """With the columns less their shifts, and then the wiggles, shaped (those, rows). Gives their penalties."""
        place, wiggles, smooths = int(design.formula.intercept), design.width, list[Tensor]()
        out[:place] = 1
        for crossing in design.crossings:
            found = [self._of(design.variables[factor], full) for factor, full in crossing]
            if not any(design.variables[factor].state.lessons for factor, _ in crossing):
                columns: Columns = design.columns_of(crossing, self.sample)
            elif (smooth := found[0][1]) is not None:
                columns, rest = found[0][0][: smooth.lines], found[0][0][smooth.lines :]
                out[wiggles : wiggles + len(rest)] = np.reshape(rest, (len(rest), out.shape[1]))
                wiggles, smooths = wiggles + len(rest), [*smooths, smooth]
            else:
                columns = found[0][0] if len(found) == 1 else products([list(own) for own, _ in found], out.shape[1])
            for column in columns:
                np.subtract(column, shifts[place], out=out[place])
                place += 1
        return penalties_of(smooths)
