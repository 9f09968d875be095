"""Search over a formula's terms, under marginality, by an information criterion."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from modsel.algebra.subsets import Lattice
from modsel.errors import FitError, ModselError, one_of, suggestion, whole_number
from modsel.formula.syntax import Formula, term_name
from modsel.models.base import Candidate, Estimates, Fit, Setting, Spec, scope_of
from modsel.models.design_effect import criteria_for
from modsel.models.regression.candidate import Regression, RegressionSpec
from modsel.models.search.fitters import Subset, SubsetFitter, fitter_for
from modsel.models.search.stepwise import Stepwise
from modsel.notes import Note
from modsel.sample.rows import Sample
from modsel.scoring.criteria import CRITERIA, IN_SAMPLE, Criteria
from modsel.scoring.predictions import Forecast

MOST_SHOWN = 2**14


@dataclass(frozen=True, eq=False)
class SubsetsSpec(Spec):
    criterion: str
    top: int | None
    keep: Sequence[str]
    max_terms: int | None
    method: str

    @property
    def name(self) -> str:
        return f"subsets of {self.formula}"

    def candidates(self, name: str, setting: Setting) -> dict[str, Candidate]:
        whole = Regression(setting.formula, setting.response, setting.family)
        return {name: Search(whole, self._lattice(setting.formula), self)}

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
    base = formula if isinstance(formula, RegressionSpec) else RegressionSpec(formula, scope_of(formula), None)  # type: ignore[arg-type]
    one_of("criterion", criterion, CRITERIA)
    one_of("method", method, ("exhaustive", "stepwise"))
    whole_number("top", 1 if top is None else top, 1)
    whole_number("max_terms", 0 if max_terms is None else max_terms, 0)
    names: Any = (keep,) if isinstance(keep, str) else keep
    if not np.iterable(names) or not all(isinstance(name, str) for name in names):
        raise ModselError(f"keep takes the names of terms, such as ['x', 'a:b'], not {keep!r}.")
    return SubsetsSpec(base.formula, base.scope, base.family, criterion, top, tuple(names), max_terms, method)


@dataclass(frozen=True, eq=False)
class Search(Candidate):
    """As a candidate, it searches the rows it is given and fits the winner."""

    whole: Regression
    lattice: Lattice
    spec: SubsetsSpec

    @property
    def formula(self) -> Formula:
        return self.whole.formula

    def every(self, limit: int, what: str) -> np.ndarray:
        terms = len(self.formula.terms)
        limit = min(limit, 2**28 // max(terms, 1))
        if (subsets := self.lattice.every(limit)) is None:
            raise ModselError(
                f"Its {terms} terms make more than {limit:,} subsets, the limit {what}. "
                "Use method='stepwise', or narrow the search with max_terms or keep."
            )
        return subsets

    def check(self, sample: Sample) -> None:
        if self.spec.method == "exhaustive":
            self.every(*fitter_for(self.whole, self.lattice, sample).limit)

    def all_candidates(self) -> list[Regression]:
        return [Subset.of(self.whole, terms) for terms in self.every(MOST_SHOWN, "for top=None").T]

    def run(self, sample: Sample, by: str, criteria: Criteria) -> "Searched":
        fitter = fitter_for(self.whole, self.lattice, sample)(self.whole, sample)
        if self.spec.method == "stepwise":
            found = Stepwise(fitter, self.lattice, partial(loss, by, criteria)).search()
        else:
            found = fitter.fit_every(self.lattice)
        return Searched(fitter, by, criteria, *found)

    def _winner(self, sample: Sample) -> Subset:
        return self.run(sample, self.spec.criterion, criteria_for([self.whole], sample)).shortlist(1)[0]

    def fit(self, sample: Sample) -> Fit:
        winner = self._winner(sample)
        return SearchFit(winner.fit(sample), (str(winner.formula), winner))

    def estimates(self, sample: Sample, units: np.ndarray | None) -> Estimates:
        return self._winner(sample).estimates(sample, units)


def loss(by: str, criteria: Criteria, loglik: np.ndarray, k: np.ndarray) -> np.ndarray:
    """What a search minimises. Adjusted R² falls as the residual sum over its degrees of freedom rises."""
    if by == "adj_r2":
        return -2 * loglik - criteria.n * np.log(criteria.n - (k - 1))
    return criteria(by, loglik, k)


@dataclass(frozen=True, eq=False)
class SearchFit(Fit):
    fit: Fit
    chosen: tuple[str, Candidate]

    @property
    def formulas(self) -> list[Formula]:
        return self.fit.formulas

    @property
    def problems(self) -> Sequence[Note]:  # type: ignore[override]
        return self.fit.problems

    def predict(self, sample: Sample) -> Forecast:
        return self.fit.predict(sample)


@dataclass(frozen=True, eq=False)
class Searched:
    """Every subset that a search fitted, as arrays."""

    fitter: SubsetFitter
    by: str
    criteria: Criteria
    subsets: np.ndarray  # (terms, subsets)
    k: np.ndarray
    loglik: np.ndarray

    @cached_property
    def values(self) -> np.ndarray:
        return loss(self.by, self.criteria, self.loglik, self.k)

    def criterion(self, name: str) -> np.ndarray:
        return self.values if name == self.by else self.criteria(name, self.loglik, self.k)

    def best(self, top: int | None) -> np.ndarray:
        values = np.nan_to_num(self.values, nan=np.inf, posinf=np.inf)
        count = min(top or MOST_SHOWN, MOST_SHOWN, int(np.isfinite(values).sum()))
        if not count:
            raise FitError(f"No subset has a finite {IN_SAMPLE[self.by]}. Check for few rows or fractional weights.")
        # Aliased terms tie, give or take rounding, and then the fewest terms win.
        near = np.flatnonzero(values <= np.partition(values, count - 1)[count - 1] + 1e-6)
        return near[np.lexsort((self.subsets[:, near].sum(axis=0), values[near].round(6)))][:count]

    def shortlist(self, top: int | None) -> list[Subset]:
        whole = self.fitter.whole
        return [replace(Subset.of(whole, self.subsets[:, one]), complexity=self.k[one]) for one in self.best(top)]
