"""A design's columns on all of a sample's rows, as each of several sets of training rows would learn them.

Only the learned factors are made again. A spline or a smooth of fixed columns is learned for all the sets at once.
"""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from modsel.algebra.piecewise import Sorted
from modsel.errors import ModselError
from modsel.formula.design import Crossing, Design, products
from modsel.formula.factor import Factor
from modsel.formula.smooths import joined_penalties
from modsel.formula.transforms import InFolds, Transform, finite_column
from modsel.formula.variable import Variable
from modsel.sample.rows import Sample


def piecewise(variable: Variable, sample: Sample) -> tuple[Transform, list[Sorted], Any] | None:
    """Its transform, columns and `by`, if the factor is just one piecewise Transform of what learns nothing."""

    def found() -> tuple[Transform, list[Sorted], Any] | None:
        factor, state = variable.factor, variable.state
        transform: Any = state.transforms.get(factor.program.canonical)
        if state.learned_count > 1 or not getattr(transform, "is_piecewise", False) or not transform.learned:
            return None
        args, keywords = factor.arguments(sample, state)
        columns = args if factor.is_smooth else args[:1] or [keywords["x"]]
        return transform, [Sorted(finite_column(column)) for column in columns], keywords.get("by")

    return sample.memo(("piecewise", variable.factor), found) if sample.n == len(sample) else None


class _OneByOne(InFolds):
    def __init__(self, whole: Variable, full: bool, views: Sequence[tuple[Sample, Sample]]) -> None:
        found, smooths = {}, []
        for fold, (training, every) in enumerate(views):
            with suppress(ModselError):  # the refit will say why
                own = Variable.of(whole.factor, training)
                if own.size == whole.size and _curves(own) == _curves(whole) and not len(own.unseen(every)):
                    found[fold] = np.array([*own.columns(every, full), *(own.wiggles(every) if own.smooth else ())])
                    if own.smooth:
                        smooths.append(own.smooth.penalties)
        self.folds, self._columns = np.array(list(found), int), list(found.values())
        self.penalties = np.concatenate(smooths) if smooths else None

    def columns(self, number: int) -> np.ndarray:
        return self._columns[number]


def _curves(variable: Variable) -> Any:
    return variable.smooth and (variable.smooth.curves, list(map(len, variable.smooth.knots)))


class Relearned:
    """For masks of training rows, shaped (folds, rows). Designs share what they have in common."""

    def __init__(self, sample: Sample, training: np.ndarray) -> None:
        self.sample, self.training = sample, training
        self._views: list[tuple[Sample, Sample]] = []  # the training rows, and all rows with memos of their own
        self._found: dict[tuple[Factor, bool], InFolds | None] = {}

    def of(self, whole: Variable, full: bool) -> InFolds | None:
        if (key := (whole.factor, full)) not in self._found:
            if (together := piecewise(whole, self.sample)) is not None:
                self._found[key] = together[0].in_folds(*together[1:], self.training)
            else:
                take, every = self.sample.take, np.arange(len(self.sample))
                self._views = self._views or [(take(np.flatnonzero(rows)), take(every)) for rows in self.training]
                self._found[key] = _OneByOne(whole, full, self._views)
        return self._found[key]

    def stacked(
        self, design: Design, shifts: np.ndarray, spare: int, only_learned: bool = False
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The folds that give as many columns as all rows do; those columns; and the penalties of their wiggles.

        Columns are shaped (folds, columns, rows): the design's less their shifts, its wiggles, and some to `spare`.
        """
        learned, folds, n = design.learned, np.arange(len(self.training)), len(self.sample)
        sides = dict.fromkeys(side for crossing in design.crossings for side in crossing if side[0] in learned)
        parts = {(factor, full): self.of(design.variables[factor], full) for factor, full in sides}
        for part in parts.values():
            folds = folds[:0] if part is None else np.intersect1d(folds, part.folds)
        crossings = design.crossings_with_intercept
        if only_learned:
            terms = zip(design.formula.terms, design.layout, strict=True)
            crossings = [one for term, own in terms if not set(term).isdisjoint(learned) for one in own]
            shifts = shifts[design.are_learned]
        x = np.empty((len(folds), len(shifts) + design.wiggle_count + spare, n))
        if not len(folds):
            return folds, x, np.empty((0, 0, 0))
        found = {side: (own, own.folds.searchsorted(folds).tolist()) for side, own in parts.items() if own is not None}

        def columns(crossing: Crossing, number: int) -> Any:
            each = [
                found[side][0].columns(found[side][1][number])
                if side in found
                else design.variables[side[0]].columns(self.sample, side[1])
                for side in crossing
            ]
            return each[0] if len(each) == 1 else np.reshape(products(list(map(list, each)), n), (-1, n))

        place, wiggles = 0, len(shifts)
        for crossing in crossings:
            own = slice(place, place + design.width_of(crossing))
            place = own.stop
            if found.keys().isdisjoint(crossing):
                x[:, own] = np.reshape(design.columns_of(crossing, self.sample), (-1, n)) - shifts[own, None]
                continue
            rest = slice(wiggles, wiggles + design.variables[crossing[0][0]].wiggle_count)
            wiggles = rest.stop
            for number, out in enumerate(x):
                made = np.reshape(columns(crossing, number), (-1, n))
                np.subtract(made[: own.stop - own.start], shifts[own, None], out=out[own])
                out[rest] = made[own.stop - own.start :]
        penalties = [part.penalties[numbers] for part, numbers in found.values() if part.penalties is not None]
        return folds, x, joined_penalties(penalties) if penalties else np.empty((len(folds), 0, 0))
