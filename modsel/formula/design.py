"""A Design is a formula as learned from some training rows. It turns any rows into the same columns."""

import math
from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property, reduce
from itertools import product
from typing import Any

import numpy as np
from patsy import Term as PatsyTerm
from patsy.redundancy import pick_contrasts_for_term

from modsel.errors import ModselError
from modsel.formula.factor import Factor
from modsel.formula.syntax import Formula, Term, term_name
from modsel.formula.variable import Variable
from modsel.sample.rows import Sample

MOST_LEVELS = 2000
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


class Design:
    def __init__(self, formula: Formula, sample: Sample) -> None:
        self.formula = formula
        self.variables = {factor: Variable.of(factor, sample) for factor in formula.factors}
        self.with_levels = frozenset(f for f, variable in self.variables.items() if variable.levels is not None)
        self.layout = layout(formula, self.with_levels)

    @classmethod
    def of(cls, formula: Formula, sample: Sample) -> "Design":
        return sample.memo(("design", formula), lambda: cls(formula, sample))

    def check(self, sample: Sample) -> None:
        """Refuse what is past the limits, before any memory is taken."""
        for factor in self.with_levels:
            count = self.variables[factor].count
            guessed = factor.is_column and factor.columns[0] not in sample.declared
            if count > MOST_LEVELS or (guessed and count > max(20, 0.9 * len(sample))):
                raise ModselError(
                    f"{factor.label} has {count:,} levels in {len(sample):,} rows, so it looks like an identifier. "
                    f"Leave it out, or hold out whole groups with cv=KFold(groups=...). "
                    f"C() allows {MOST_LEVELS:,} levels."
                )
        for factor in self.formula.offsets:
            if self.variables[factor].count != 1:
                raise ModselError(f"{factor.label} must be one column of numbers.")
        self.check_dense(sample)

    def check_dense(self, sample: Sample, why: str = "") -> None:
        width = sum(self.widths)
        if width > MOST_COLUMNS or width * len(sample) > MOST_CELLS:
            widest = term_name(self.formula.terms[int(np.argmax(self.widths))])
            raise ModselError(
                f"Its design has {width:,} columns and {len(sample):,} rows; the limits are {MOST_COLUMNS:,} columns "
                f"and {MOST_CELLS:,} values. The widest term is {widest}. Use fewer terms, levels or rows."
            )

    @cached_property
    def widths(self) -> list[int]:
        """The number of columns of each term."""
        return [
            sum(
                math.prod(len(self.variables[factor].suffixes(full)) for factor, full in crossing)
                for crossing in crossings
            )
            for crossings in self.layout
        ]

    @cached_property
    def parts(self) -> list[tuple[str, ...]]:
        """Each column's name, as its factors' names. The intercept is included."""
        parts: list[tuple[str, ...]] = [("Intercept",)] if self.formula.intercept else []
        for crossing in (crossing for crossings in self.layout for crossing in crossings):
            names = [[f.label + suffix for suffix in self.variables[f].suffixes(full)] for f, full in crossing]
            parts += [combination[::-1] or ("Intercept",) for combination in product(*names[::-1])]
        return parts

    @property
    def names(self) -> list[str]:
        return [":".join(parts) for parts in self.parts]

    def matrix(self, sample: Sample) -> Matrix:
        columns = [
            column for crossings in self.layout for crossing in crossings for column in self._columns(crossing, sample)
        ]
        offsets = [self.variables[factor].columns(sample, False)[0] for factor in self.formula.offsets]
        return Matrix(columns, reduce(np.add, offsets) if offsets else None)

    def left_out_matrix(self, sample: Sample, rows: np.ndarray) -> Matrix:
        """Some rows of the training sample, each coded as a fit to all the others would code it."""
        part = sample.take(rows)
        for factor in self.with_levels:
            self.variables[factor].leave_out(part)
        return self.matrix(part)

    def _columns(self, crossing: Crossing, sample: Sample) -> tuple[np.ndarray, ...]:
        sides = [self.variables[factor].columns(sample, full) for factor, full in crossing]
        if len(sides) == 1:
            return sides[0]

        def products() -> tuple[np.ndarray, ...]:
            return tuple(reduce(np.multiply, some) if some else np.ones(len(sample)) for some in product(*sides[::-1]))

        return sample.memo(("crossing", *((self.variables[factor], full) for factor, full in crossing)), products)

    def unseen(self, sample: Sample) -> dict[str, np.ndarray]:
        """The rows whose level the training rows lacked."""
        factors = (factor for factor in self.variables if factor in self.with_levels)
        found = {factor.label: np.flatnonzero(self.variables[factor].positions(sample) < 0) for factor in factors}
        return {label: rows for label, rows in found.items() if len(rows)}

    @property
    def learned(self) -> list[Factor]:
        return [factor for factor, variable in self.variables.items() if variable.state.lessons]

    @cached_property
    def has_fixed_span(self) -> bool:
        """Whether any training rows that keep the design's rank would give the same span of columns.

        A shifted or orthogonalised factor differs between folds only by multiples of the term without it.
        """
        if any(variable.levels is not None and variable.levels.has_own_matrix for variable in self.variables.values()):
            return False
        terms = {frozenset(term) for term in self.formula.terms + ((),) * self.formula.intercept}
        return all(
            factor.program.affine
            and factor.function is not None
            and self.variables[factor].state.lessons == 1
            and next(reversed(self.variables[factor].state.transforms.values())).learned
            and all(term - {factor} in terms for term in terms if factor in term)
            for factor in self.learned
        )
