"""A Design is a formula as learned from some training rows. It turns any rows into the same columns."""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from copy import copy
from dataclasses import dataclass
from functools import cached_property, reduce
from itertools import product, takewhile
from typing import Any

import numpy as np
from patsy import Term as PatsyTerm
from patsy.redundancy import pick_contrasts_for_term

from modsel.errors import ModselError
from modsel.formula.factor import Factor
from modsel.formula.indicators import Indicators
from modsel.formula.smooths import MOST_WIGGLES, Tensor, joined_penalties
from modsel.formula.syntax import Formula, Term, term_name
from modsel.formula.variable import Variable
from modsel.sample.rows import Sample

MOST_LEVELS = 2000  # of a factor whose columns are formed
MOST_ABSORBED = 10**6
MOST_COLUMNS = 5000
MOST_CELLS = 10**9
_MOST_CROSSED = 8

Crossing = tuple[tuple[Factor, bool], ...]  # factors whose columns are multiplied, and whether each is fully coded


@dataclass(frozen=True)
class Matrix:
    columns: list[np.ndarray]  # without the intercept
    offset: np.ndarray | None

    def stacked(self, n: int) -> np.ndarray:
        return np.array(self.columns, np.float64).reshape(len(self.columns), n).T


def layout(formula: Formula, with_levels: frozenset[Factor]) -> list[list[Crossing]]:
    """Each term's crossings, as patsy codes them: a factor is fully coded only where no earlier term spans its mean."""
    if with_levels not in formula.layouts:
        numeric = set(formula.factors) - with_levels
        crossed = {factor for term in formula.terms if not with_levels.isdisjoint(term) for factor in term}
        spanned: dict[frozenset[Factor], set[Any]] = defaultdict(set)  # by the term's numeric factors

        def crossings(term: Term) -> list[Crossing]:
            if len(with_levels.intersection(term)) > _MOST_CROSSED:
                raise ModselError(f"{term_name(term)} crosses more than {_MOST_CROSSED} sets of levels. Cross fewer.")
            own = frozenset(numeric.intersection(term))
            if len(own) == len(term) and own.isdisjoint(crossed) and term:  # nothing to code
                return [tuple((factor, False) for factor in term)]
            codings = pick_contrasts_for_term(PatsyTerm(term), numeric, spanned[own])
            return [tuple((f, coding.get(f, False)) for f in term if f in own or f in coding) for coding in codings]

        if formula.intercept:
            crossings(())
        formula.layouts[with_levels] = [crossings(term) for term in formula.terms]
    return formula.layouts[with_levels]


def products(sides: Sequence[Sequence[np.ndarray]], n: int) -> tuple[np.ndarray, ...]:
    """Of one column from each side, of which the first varies fastest."""
    return tuple(reduce(np.multiply, some) if some else np.ones(n) for some in product(*sides[::-1]))


class Design:
    def __init__(self, formula: Formula, variables: dict[Factor, Variable]) -> None:
        self.formula, self.variables = formula, variables
        self.with_levels = frozenset(f for f, variable in self.variables.items() if variable.levels is not None)
        self.layout = layout(formula, self.with_levels)

    @classmethod
    def of(cls, formula: Formula, sample: Sample) -> Design:
        def learned() -> Design:
            return cls(formula, {factor: Variable.of(factor, sample) for factor in formula.factors})

        return sample.memo(("design", formula), learned)

    def check_terms(self, sample: Sample) -> None:
        for factor in self.with_levels:
            count = self.variables[factor].count
            if factor.is_column and factor.columns[0] not in sample.declared and count > max(20, 0.9 * len(sample)):
                raise ModselError(
                    f"{factor.label} has {count:,} levels in {len(sample):,} rows, so it looks like an identifier. "
                    "Leave it out, or hold out whole groups with cv=KFold(groups=...). If it is a term, write "
                    f"C({factor.label})."
                )
        for factor in self.formula.offsets:
            if self.variables[factor].count != 1:
                raise ModselError(f"{factor.label} must be one column of numbers.")

    def check(self, sample: Sample, can_absorb: bool) -> None:
        """Also refuse what is past the limits, before any memory is taken."""
        self.check_terms(sample)
        if (count := self.wiggle_count) > MOST_WIGGLES or count * len(sample) > MOST_CELLS:
            raise ModselError(
                f"Its smooths have {count:,} penalised columns and {len(sample):,} rows; the limits are "
                f"{MOST_WIGGLES:,} columns and {MOST_CELLS:,} values. Lower k, or use fewer smooths or rows."
            )
        if excess := self.excess(len(sample), can_absorb):
            raise ModselError(excess)

    def excess(self, n: int, can_absorb: bool) -> str:
        """Why the design is too large, if it is."""
        absorbed = self.widest_indicators if can_absorb else None
        if absorbed is not None and absorbed.width > MOST_ABSORBED:
            name = ":".join(variable.factor.label for variable in absorbed.variables)
            return f"{name} has {absorbed.width:,} columns; the limit is {MOST_ABSORBED:,}. Write (1 | {name}) instead."
        dense = self._dense(absorbed is not None)
        only_one = (
            "Only a regression without random effects absorbs a factor: its largest, under the default contrasts."
        )
        for factor in (factor for crossing in dense for factor, _ in crossing if factor in self.with_levels):
            if (count := self.variables[factor].count) > MOST_LEVELS:
                return (
                    f"{factor.label} has {count:,} levels, past the limit of {MOST_LEVELS:,} for dense columns. "
                    f"{only_one} Leave it out if it is an identifier, or make it the grouping of a random effect."
                )
        widths = list(map(self.width_of, dense))
        if sum(widths) <= MOST_COLUMNS and sum(widths) * n <= MOST_CELLS:
            return ""
        widest = ":".join(factor.label for factor, _ in dense[int(np.argmax(widths))])
        return (
            f"Its design has {sum(widths):,} dense columns and {n:,} rows; the limits are {MOST_COLUMNS:,} columns and "
            f"{MOST_CELLS:,} values. The widest such term is {widest}. Use fewer terms, levels or rows."
        )

    @cached_property
    def crossings(self) -> list[Crossing]:
        return [crossing for crossings in self.layout for crossing in crossings]

    @property
    def crossings_with_intercept(self) -> list[Crossing]:
        """Any intercept comes first, as the crossing of no factors."""
        return [(), *self.crossings] if self.formula.intercept else self.crossings

    def width_of(self, crossing: Crossing) -> int:
        return math.prod(self.variables[factor].width(full) for factor, full in crossing)

    @cached_property
    def widths(self) -> list[int]:
        """The number of columns of each term."""
        return [sum(map(self.width_of, crossings)) for crossings in self.layout]

    @property
    def width(self) -> int:
        """The number of columns, with the intercept."""
        return sum(self.widths) + int(self.formula.intercept)

    def are_indicators(self, crossing: Crossing) -> bool:
        return bool(crossing) and all(self.variables[factor].has_indicators for factor, _ in crossing)

    @cached_property
    def _widest(self) -> Crossing | None:
        return max(filter(self.are_indicators, self.crossings), key=self.width_of, default=None)

    @cached_property
    def widest_indicators(self) -> Indicators | None:
        """The block of columns that a regression may absorb."""
        if not self.with_levels or self._widest is None:
            return None
        before = takewhile(lambda crossing: crossing is not self._widest, self.crossings)
        start = int(self.formula.intercept) + sum(map(self.width_of, before))
        return Indicators(
            [self.variables[factor] for factor, _ in self._widest], [full for _, full in self._widest], start
        )

    def parts_of(self, crossing: Crossing) -> list[tuple[str, ...]]:
        names = [[f.label + suffix for suffix in self.variables[f].suffixes(full)] for f, full in crossing]
        return [combination[::-1] or ("Intercept",) for combination in product(*names[::-1])]

    @cached_property
    def parts(self) -> list[tuple[str, ...]]:
        """Each column's name, as its factors' names. The intercept is included."""
        return self.dense_parts(is_absorbing=False)

    @property
    def names(self) -> list[str]:
        return [":".join(parts) for parts in self.parts]

    def _dense(self, is_absorbing: bool) -> list[Crossing]:
        return [crossing for crossing in self.crossings if not (is_absorbing and crossing is self._widest)]

    def dense_parts(self, is_absorbing: bool) -> list[tuple[str, ...]]:
        """Those of the intercept and of the `matrix`."""
        crossings = [(), *self._dense(is_absorbing)] if self.formula.intercept else self._dense(is_absorbing)
        return [part for crossing in crossings for part in self.parts_of(crossing)]

    def matrix(self, sample: Sample, is_absorbing: bool = False) -> Matrix:
        """If `is_absorbing`, without the widest indicators."""
        dense = self._dense(is_absorbing)
        return Matrix(
            [column for crossing in dense for column in self.columns_of(crossing, sample)], self.offset(sample)
        )

    @cached_property
    def smooths(self) -> dict[Factor, Tensor]:
        return {factor: smooth for factor, own in self.variables.items() if (smooth := own.smooth) is not None}

    @property
    def lines_of_smooths(self) -> np.ndarray:
        """Their places among the columns."""
        return int(self.formula.intercept) + np.arange(sum(smooth.lines for smooth in self.smooths.values()))

    @property
    def wiggle_count(self) -> int:
        return sum(self.variables[factor].wiggle_count for factor in self.smooths)

    @property
    def penalties(self) -> np.ndarray:
        """Of the wiggles, shaped (smoothness parameters, wiggles)."""
        return joined_penalties([smooth.penalties for smooth in self.smooths.values()])[0]

    def wiggles(self, sample: Sample) -> list[np.ndarray]:
        """The smooths' penalised columns, which the `matrix` leaves out."""
        return [column for factor in self.smooths for column in self.variables[factor].wiggles(sample)]

    def offset(self, sample: Sample) -> np.ndarray | None:
        offsets = [self.variables[factor].columns(sample, False)[0] for factor in self.formula.offsets]
        return reduce(np.add, offsets) if offsets else None

    def left_out_matrix(self, sample: Sample, rows: np.ndarray) -> Matrix:
        """Some rows of the training sample, each coded as a fit to all the others would code it."""
        part = sample.take(rows)
        for factor in self.with_levels:
            self.variables[factor].leave_out(part)
        return self.matrix(part)

    def columns_of(self, crossing: Crossing, sample: Sample) -> tuple[np.ndarray, ...]:
        sides = [self.variables[factor].columns(sample, full) for factor, full in crossing]
        if len(sides) == 1:
            return sides[0]

        return sample.memo(
            ("crossing", *((self.variables[factor], full) for factor, full in crossing)),
            lambda: products(sides, len(sample)),
        )

    def averaging_informed(self, information: np.ndarray, sample: Sample) -> Design:
        """The same, except that levels whose training rows hold no information are not averaged for an unseen one."""
        other = copy(self)
        other.variables = dict(self.variables)
        vars(other).pop("widest_indicators", None)
        for factor in self.with_levels:
            variable = self.variables[factor]
            totals = np.bincount(variable.positions(sample), information, variable.count)
            other.variables[factor] = variable.averaging_only(totals >= 1e-6 * information.mean())
        return other

    def levels_outside(self, rows: np.ndarray, sample: Sample) -> dict[Factor, np.ndarray]:
        """For each factor that has any, a mask of the levels that none of these training rows has."""
        variables = {factor: own for factor, own in self.variables.items() if factor in self.with_levels}
        found = {f: np.bincount(own.positions(sample)[rows], minlength=own.count) == 0 for f, own in variables.items()}
        return {factor: levels for factor, levels in found.items() if levels.any()}

    def without(self, levels: Mapping[Factor, np.ndarray]) -> Design:
        """The same columns, with those levels coded as the average of the others, which depends on the rows."""
        other = copy(self)
        other.variables = self.variables | {f: self.variables[f].knowing_only(~own) for f, own in levels.items()}
        vars(other).pop("widest_indicators", None)
        other.has_fixed_span = False
        return other

    def unseen(self, sample: Sample) -> dict[str, np.ndarray]:
        """The rows whose level the training rows lacked."""
        found = {factor.label: variable.unseen(sample) for factor, variable in self.variables.items()}
        return {label: rows for label, rows in found.items() if len(rows)}

    @property
    def learned(self) -> list[Factor]:
        return [factor for factor, variable in self.variables.items() if variable.state.learned_count]

    @property
    def are_learned(self) -> np.ndarray:
        """By column, the intercept included."""
        by_term = [not set(self.learned).isdisjoint(term) for term in self.formula.terms]
        return np.repeat([False, *by_term], [int(self.formula.intercept), *self.widths])

    @property
    def has_own_contrasts(self) -> bool:
        return any(own.levels is not None and own.levels.has_own_matrix for own in self.variables.values())

    @cached_property
    def has_fixed_span(self) -> bool:
        """Whether any training rows that keep the design's rank would give the same span of columns.

        A shifted or orthogonalised factor differs between folds only by multiples of the term without it.
        """
        if self.has_own_contrasts:
            return False
        terms = {frozenset(term) for term in self.formula.terms}
        if self.formula.intercept:
            terms.add(frozenset())
        return all(
            factor.program.affine
            and factor.function is not None
            and self.variables[factor].state.learned_count == 1
            and getattr(self.variables[factor].state.transforms.get(factor.program.canonical), "learned", False)
            and all(term - {factor} in terms for term in terms if factor in term)
            for factor in self.learned
        )
