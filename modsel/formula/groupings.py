"""A formula's random terms, as learned from some training rows: the groupings, and the columns that vary by each."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate, pairwise, starmap
from typing import Any

import numpy as np
import pandas as pd

from modsel.errors import ModselError
from modsel.formula.design import Design
from modsel.formula.loader import Loader
from modsel.formula.saver import Saver
from modsel.formula.syntax import Formula, RandomTerm, Term, term_name
from modsel.formula.variable import Variable
from modsel.sample.columns import has_lost_digits
from modsel.sample.rows import Sample
from modsel.saved.entry import Entry

_LOST = 1e-10  # of a column's size: less than this is left of one that is aliased


class Grouping:
    """The combinations of some factors' levels that the training rows hold."""

    def __init__(self, factors: Term, variables: Sequence[Variable]) -> None:
        self.factors, self.name, self.variables = factors, term_name(factors), variables
        self.columns = [one.columns[0] for one in factors if one.label.strip("`") == one.columns[0]]  # named plainly
        self._shape = [variable.count for variable in variables]
        self._cells: np.ndarray | None = None  # unless there is just one factor
        if math.prod(self._shape) >= 2**62:
            raise ModselError(f"{self.name} has too many combinations of levels. Make them one column first.")

    @classmethod
    def of(cls, factors: Term, sample: Sample) -> Grouping:
        def learned() -> Grouping:
            grouping = cls(factors, [Variable.of(factor, sample) for factor in factors])
            grouping._cells = np.unique(grouping._cells_of(sample)) if len(factors) > 1 else None
            return grouping

        return sample.memo(("grouping", factors), learned)

    @property
    def count(self) -> int:
        return self._shape[0] if self._cells is None else len(self._cells)

    def state(self, saver: Saver) -> dict[str, Any]:
        """A combination is the position of each factor's level."""
        combinations = None if self._cells is None else np.unravel_index(self._cells, self._shape)
        return {
            "factors": list(map(saver.variable, self.factors, self.variables, strict=True)),
            "combinations": combinations,
        }

    @classmethod
    def restored(cls, state: Entry, loader: Loader) -> Grouping:
        variables = list(map(loader.variable, state["factors"]))
        grouping = cls(tuple(variable.factor for variable in variables), variables)
        if len(variables) > 1:
            pairs = zip(state["combinations"], grouping._shape, strict=True)
            grouping._cells = np.ravel_multi_index([own.positions(count) for own, count in pairs], grouping._shape)
        return grouping

    def _cells_of(self, sample: Sample) -> np.ndarray:
        positions = np.array([variable.positions(sample) for variable in self.variables], np.intp)
        return np.where((positions < 0).any(axis=0), -1, np.ravel_multi_index(tuple(positions), self._shape, "clip"))

    def codes(self, sample: Sample) -> np.ndarray:
        """Each row's level, or -1 for a new one."""
        for name in self.columns:
            if sample.parent is None and has_lost_digits(sample[name]):
                sample.codes(name)  # for its refusal
        cells = self._cells_of(sample)
        return cells if self._cells is None else pd.Index(self._cells).get_indexer(cells)

    def labels(self) -> pd.Index:
        each = [pd.Index(variable.labels, name=variable.factor.label) for variable in self.variables]
        if self._cells is None:
            return each[0]
        positions = np.unravel_index(self._cells, self._shape)
        return pd.MultiIndex.from_arrays([labels[own] for labels, own in zip(each, positions, strict=True)])


def _own_columns(design: Design, sample: Sample) -> np.ndarray:
    columns = design.matrix(sample).stacked(len(sample))
    return np.column_stack([np.ones(len(sample)), columns]) if design.formula.intercept else columns


def _whitening(columns: np.ndarray, weights: np.ndarray | None) -> np.ndarray:
    """What makes the columns orthonormal, so that their units and origins cannot matter. An aliased one becomes 0."""
    roots = np.sqrt(np.full(len(columns), 1 / len(columns)) if weights is None else weights / weights.sum())
    whitening, done = np.zeros((columns.shape[1], columns.shape[1])), np.zeros_like(columns)
    for number, column in enumerate(columns.T * roots):
        left, combination = column, np.eye(len(whitening))[number]
        for _ in range(2):  # a second projection restores what rounding takes from the first
            along = left @ done
            left, combination = left - done @ along, combination - whitening @ along
        if (size := np.linalg.norm(left)) > _LOST * np.linalg.norm(column):
            done[:, number], whitening[:, number] = left / size, combination / size
    return whitening


@dataclass(frozen=True, eq=False)
class Varying:
    """All that varies by one grouping."""

    grouping: Grouping
    designs: Sequence[Design]  # one for each term
    names: Sequence[str]  # of the columns
    blocks: Sequence[slice]  # runs of columns whose effects may be correlated
    whitening: np.ndarray
    has_fixed_form: bool  # whether any training rows that keep its rank would allow the same covariances

    @classmethod
    def of(cls, terms: Sequence[RandomTerm], sample: Sample) -> Varying:
        designs, blocks, start = [Design.of(term.columns, sample) for term in terms], [], 0
        for term, design in zip(terms, designs, strict=True):
            stop = start + len(design.parts)
            blocks += [slice(start, stop)] if term.is_correlated else [slice(j, j + 1) for j in range(start, stop)]
            start = stop
        columns = np.hstack([_own_columns(design, sample) for design in designs])
        whitening = np.zeros((start, start))
        for block in blocks:
            whitening[block, block] = _whitening(columns[:, block], sample.weights)
        names = [name for design in designs for name in design.names]
        # To be uncorrelated is a property of the columns themselves, and not just of their span.
        has_fixed_form = all(
            design.has_fixed_span and (term.is_correlated or not design.learned)
            for term, design in zip(terms, designs, strict=True)
        )
        return cls(Grouping.of(terms[0].grouping, sample), designs, names, blocks, whitening, has_fixed_form)

    def state(self, saver: Saver) -> dict[str, Any]:
        return self.grouping.state(saver) | {
            "designs": list(map(saver.design, self.designs)),
            "correlated": [block.stop - block.start for block in self.blocks],
            "whitening": self.whitening,
        }

    @classmethod
    def restored(cls, state: Entry, loader: Loader) -> Varying:
        designs = list(map(loader.design, state["designs"]))
        names = [name for design in designs for name in design.names]
        ends = list(accumulate((size.whole() for size in state["correlated"]), initial=0))
        state["correlated"].require(ends[-1] == len(names), f"sizes that sum to {len(names)}")
        blocks, whitening = list(starmap(slice, pairwise(ends))), state["whitening"].array(len(names), len(names))
        return cls(Grouping.restored(state, loader), designs, names, blocks, whitening, has_fixed_form=False)

    @property
    def size(self) -> int:
        return len(self.names) * self.grouping.count

    def columns(self, sample: Sample) -> np.ndarray:
        """Whitened, and shaped (rows, columns)."""
        return sample.memo(
            self, lambda: np.hstack([_own_columns(one, sample) for one in self.designs]) @ self.whitening
        )


def varying_in(formula: Formula, sample: Sample) -> list[Varying]:
    """By grouping, the one with the most effects first."""

    def learned() -> list[Varying]:
        by_grouping: dict[frozenset, list[RandomTerm]] = {}
        for term in formula.random:
            by_grouping.setdefault(frozenset(term.grouping), []).append(term)
        return sorted((Varying.of(terms, sample) for terms in by_grouping.values()), key=lambda one: -one.size)

    return sample.memo(("varying", formula.random), learned)
