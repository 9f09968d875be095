"""Know a column or a term by its values, since `I(x^2)`, `I(x*x)` and `poly(x, 2, raw=TRUE)[1]` are one thing.

Two columns are the same if they come from the same columns of the data, and agree on a fixed random projection.
"""

from collections import defaultdict
from collections.abc import Hashable
from functools import reduce
from operator import or_
from typing import NamedTuple

import numpy as np
import pandas as pd

from modsel.formula.design import Crossing, Design
from modsel.formula.factor import Factor
from modsel.formula.levels import Levels
from modsel.formula.syntax import Term, term_name
from modsel.formula.variable import learned_value
from modsel.sample.rows import Sample

_MANY = 100


class _Block(NamedTuple):
    """The columns of one crossing. There can be a million, so designs share them."""

    parts: list[tuple[str, ...]]
    keys: list[Hashable]
    key_set: frozenset[Hashable]


class Identities:
    """Keys that are equal for equal things, among the formulas of one sample."""

    def __init__(self, sample: Sample) -> None:
        self.sample = sample
        self._probe = np.random.default_rng(0).standard_normal(len(sample))
        self._seen: dict[frozenset[str], list[float]] = defaultdict(list)  # projections, by the data's columns
        self._blocks: dict[Hashable, _Block] = {}

    @classmethod
    def of(cls, sample: Sample) -> Identities:
        return sample.memo("identities", lambda: cls(sample))

    def _block(self, design: Design, term: Term, crossing: Crossing) -> _Block:
        if (known := self._blocks.get(key := (term, tuple(crossing)))) is not None:
            return known
        parts = design.parts_of(crossing)
        keys: list[Hashable]
        if design.are_indicators(crossing) and len(parts) >= _MANY:
            # These may be absorbed, and so never formed. They are known by their levels.
            sources, labels = tuple(f.columns for f, _ in crossing), [len(f.label) for f, _ in crossing]
            keys = [(sources, *(name[size:] for name, size in zip(one, labels, strict=True))) for one in parts]
        else:
            keys = [self._key(term, column) for column in design.columns_of(crossing, self.sample)]
        return self._blocks.setdefault(key, _Block(parts, keys, frozenset(keys)))

    def _by_term(self, design: Design) -> list[list[_Block]]:
        pairs = zip(design.formula.terms, design.layout, strict=True)
        return [[self._block(design, term, crossing) for crossing in crossings] for term, crossings in pairs]

    def parts(self, design: Design) -> list[tuple[str, ...]]:
        """The design's own, but shared with every other design that has the same columns."""
        parts = [part for blocks in self._by_term(design) for block in blocks for part in block.parts]
        return [("Intercept",), *parts] if design.formula.intercept else parts

    def of_columns(self, design: Design) -> list[Hashable]:
        """One for each column of a design, the intercept included."""
        keys = [key for blocks in self._by_term(design) for block in blocks for key in block.keys]
        return ["Intercept", *keys] if design.formula.intercept else keys

    def of_term(self, term: Term) -> Hashable:
        return self.sample.memo(("identity", frozenset(term)), lambda: self._of_term(term))

    def _of_term(self, term: Term) -> Hashable:
        """Single columns of numbers count by their product, and levels by which rows go together."""
        keys: list[Hashable] = []
        numbers: dict[Factor, np.ndarray] = {}
        for factor in term:
            value = learned_value(factor, self.sample)[0]
            if isinstance(value, Levels) or (len(value) == 1 and np.isin(value[0], (0, 1)).all()):
                codes = pd.factorize(value.codes if isinstance(value, Levels) else value[0])[0]
                keys.append(("levels", self._key((factor,), codes)))
            elif len(value) == 1:
                numbers[factor] = value[0]
            else:
                keys.append(tuple(self._key((factor,), column) for column in value))
        if numbers:
            keys.append(self._key(tuple(numbers), np.prod(list(numbers.values()), axis=0)))
        return frozenset(keys)

    def codings(self, design: Design) -> dict[Hashable, tuple[str, frozenset[Hashable]]]:
        """For each term with levels, its name and its columns. What a coefficient means depends on them all."""
        return {
            self.of_term(term): (term_name(term), reduce(or_, [block.key_set for block in blocks] or [frozenset()]))
            for term, blocks in zip(design.formula.terms, self._by_term(design), strict=True)
            if design.with_levels.intersection(term)
        }

    def _key(self, term: Term, column: np.ndarray) -> Hashable:
        sources = frozenset(name for factor in term for name in factor.columns)
        seen, projection = self._seen[sources], float(self._probe @ column)
        tolerance = 1e-11 * np.linalg.norm(column)
        number = next((n for n, other in enumerate(seen) if abs(other - projection) <= tolerance), len(seen))
        if number == len(seen):
            seen.append(projection)
        return sources, number
