"""Detect a factor that reads other rows.

With its summaries frozen, an honest factor gives a row the same value in any company. So it is evaluated again on two
shuffled halves, and on single rows: those with extreme inputs or outputs, which clipping and ranking move first.
"""

from typing import Any

import numpy as np

from modsel.errors import ModselError
from modsel.formula.factor import Factor, State, Value, is_vector, outside_vector, reads_other_rows
from modsel.formula.levels import Levels
from modsel.sample.rows import Sample


def refuse_outside_vectors(factor: Factor, sample: Sample) -> None:
    for name, value in factor.scope.items():
        if is_vector(value) and len(value) in (sample.size, len(sample)):
            raise outside_vector(factor.label, name)


def refuse_leaks(factor: Factor, sample: Sample, value: Value, state: State) -> None:
    if factor.is_trusted:
        return
    order = np.random.default_rng(0).permutation(len(sample))
    columns: list[Any] = [value.codes] if isinstance(value, Levels) else list(value[:2])
    columns += [getattr(sample[name], "codes", sample[name]) for name in factor.columns[:3]]
    extremes = {int(row) for column in columns for row in (column.argmin(), column.argmax())}
    for index in [*np.array_split(order, 2), *(np.array([row]) for row in {*extremes, *order[:3]})]:
        try:
            same = not len(index) or _agree(factor.evaluate(sample.take(index), state), value, index)
        except ModselError:
            same = False
        if not same:
            raise reads_other_rows(factor.label)


def _agree(part: Value, whole: Value, index: np.ndarray) -> bool:
    if isinstance(part, Levels) or isinstance(whole, Levels):
        both = isinstance(part, Levels) and isinstance(whole, Levels)
        return both and np.array_equal(part.positions_in(whole.labels), whole.codes[index])  # type: ignore[union-attr]
    return len(part) == len(whole) and all(
        np.allclose(
            again, first[index], rtol=1e-12, atol=1e-10 * np.nan_to_num(first, posinf=0, neginf=0).std(), equal_nan=True
        )
        for again, first in zip(part, whole, strict=True)
    )
