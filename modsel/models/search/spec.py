"""`subsets`: a search over a formula's terms, as the user writes it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from modsel.algebra.subsets import Lattice
from modsel.errors import ModselError, one_of, suggestion, whole_number
from modsel.formula.syntax import Formula, term_name
from modsel.models.base import Candidate, Setting
from modsel.models.criteria import criterion_for
from modsel.models.formulas import FormulaSpec, as_formula
from modsel.models.search.candidate import Search
from modsel.models.spec import Spec
from modsel.scoring.criteria import CRITERIA


@dataclass(frozen=True, eq=False)
class SubsetsSpec(Spec):
    whole: FormulaSpec
    criterion: str
    top: int | None
    keep: Sequence[str]
    max_terms: int | None
    method: str

    takes_random_terms = True

    @property
    def name(self) -> str:
        return f"subsets of {self.formula}"

    @property
    def own_criterion(self) -> str:
        return self.criterion

    @property
    def ranks_itself(self) -> bool:
        """Unless it shows every subset: those were not chosen by the rows, so they can be cross-validated."""
        return self.top is not None or self.method != "exhaustive"

    def _search(self, setting: Setting) -> Search:
        lattice = self._lattice(setting.formula)
        return Search(
            setting,
            self.whole.candidate(setting),
            lattice,
            criterion_for([setting.family], self.criterion),
            self.method,
            self.top,
        )

    def candidates(self, name: str, setting: Setting) -> dict[str, Candidate]:
        return {name: self._search(setting)}

    def cross_validated(self, name: str, setting: Setting, is_alone: bool) -> dict[str, Candidate]:
        if self.ranks_itself:
            return self.candidates(name, setting)
        prefix = "" if is_alone else f"{name}: "
        return {f"{prefix}{subset.setting.formula}": subset for subset in self._search(setting).every_subset()}

    def _lattice(self, formula: Formula) -> Lattice:
        factors = {factor: number for number, factor in enumerate(formula.factors)}
        holds = np.zeros((len(formula.terms), len(factors)), np.float32)
        for row, term in zip(holds, formula.terms, strict=True):
            row[[factors[factor] for factor in term]] = 1
        needs = holds @ holds.T == holds.sum(axis=1)
        spelled = {_spelling(term_name(term)): number for number, term in enumerate(formula.terms)}
        for name in self.keep:
            if _spelling(name) not in spelled:
                raise ModselError(
                    f"keep= names {name!r}, not one of its terms. {suggestion(name, map(term_name, formula.terms))}"
                )
        forced = needs[[spelled[_spelling(name)] for name in self.keep]].any(axis=0)
        most = len(forced) if self.max_terms is None else self.max_terms
        if forced.sum() > most:
            raise ModselError(
                f"keep= holds {forced.sum()} terms with their margins, more than max_terms={most}. Raise it."
            )
        np.fill_diagonal(needs, False)
        return Lattice(needs, forced, most)


def _spelling(term: str) -> frozenset[str]:
    return frozenset("".join(term.replace("`", "").split()).split(":"))


def subsets(
    formula: str | Spec,
    criterion: str = "aicc",
    top: int | None = 20,
    keep: str | Sequence[str] = (),
    max_terms: int | None = None,
    method: str = "exhaustive",
) -> Spec:
    """The best `top` subsets of the terms of a formula, or of a `glm`. An interaction never comes without its margins.

    `keep` names terms that are always in. `method="stepwise"` adds and drops one term at a time, for wide problems.
    """
    base = as_formula(formula)
    one_of("criterion", criterion, CRITERIA)
    one_of("method", method, ("exhaustive", "stepwise"))
    whole_number("top", 1 if top is None else top, 1)
    whole_number("max_terms", 0 if max_terms is None else max_terms, 0)
    names: Any = (keep,) if isinstance(keep, str) else keep
    if not np.iterable(names) or not all(isinstance(name, str) for name in names):
        raise ModselError(f"keep takes the names of terms, such as ['x', 'a:b'], not {keep!r}.")
    return SubsetsSpec(base.formula, base.scope, base.family, base, criterion, top, tuple(names), max_terms, method)
