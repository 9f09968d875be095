"""A search over a formula's terms, under marginality, by an information criterion."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from modsel.algebra.subsets import Lattice
from modsel.errors import FitError, ModselError, counted
from modsel.models.base import Candidate, Fitted, Shortlist
from modsel.models.criteria import criteria_for
from modsel.models.findings import Detail
from modsel.models.search.fitters import fitter_for
from modsel.models.search.stepwise import Stepwise
from modsel.models.search.triangle import subset_of
from modsel.notes import Note
from modsel.sample.rows import Sample
from modsel.scoring.criteria import CRITERIA, IN_SAMPLE, QUASI, Criteria

MOST_SHOWN = 2**14


@dataclass(frozen=True, eq=False)
class Search(Candidate):
    """In a fold, it searches the rows that it is given, and fits the winner."""

    whole: Candidate
    lattice: Lattice
    criterion: str
    method: str
    top: int | None

    chooses = is_search = True

    def _every(self, limit: int, what: str) -> np.ndarray:
        terms = len(self.setting.formula.terms)
        limit = min(limit, 2**28 // max(terms, 1))
        if (subsets := self.lattice.every(limit)) is None:
            raise ModselError(
                f"Its {terms} terms make more than {limit:,} subsets, the limit {what}. "
                "Use method='stepwise', or narrow the search with max_terms or keep."
            )
        return subsets

    def every_subset(self) -> list[Candidate]:
        return [subset_of(self.whole, terms) for terms in self._every(MOST_SHOWN, "for top=None").T]

    def check(self, sample: Sample) -> None:
        self.whole.check(sample)
        if self.method == "exhaustive":
            self._every(*fitter_for(self.setting, self.lattice, sample).limit)

    def check_criterion(self, by: str) -> None:
        if by == "loo_mse":
            raise ModselError(f"A search cannot rank by {by!r}, which needs the leverages of every subset. Use 'aicc'.")
        if by == "adj_r2" and (not self.setting.family.is_least_squares or self.setting.response.transform):
            raise ModselError(
                "Adjusted R² is for least squares on the table's own response. Rank the search by 'aicc'."
            )

    def shortlist(self, sample: Sample, by: str, criteria: Criteria) -> Shortlist:
        fitter = fitter_for(self.setting, self.lattice, sample)(self.whole, sample)
        if self.method == "stepwise":
            subsets, k, loglik = Stepwise(fitter, self.lattice, partial(_loss, by, criteria)).search()
        else:
            subsets, k, loglik = fitter.fit_every(self.lattice)
        losses, notes = _loss(by, criteria, loglik, k), []
        shown = {number: subset_of(self.whole, subsets[:, number]) for number in _best(losses, subsets, self.top)}
        if not shown:
            raise FitError(f"No subset has a finite {IN_SAMPLE[by]}. Check for few rows or fractional weights.")
        if count := np.count_nonzero(np.isnan(losses)):
            left_out = f"{count:,} of {counted(len(k), 'subset')} have no {IN_SAMPLE[by]} and are left out"
            notes.append(Note(f"{left_out}, through complete separation, non-convergence or too few rows"))
        return Shortlist(shown, k, loglik, self.setting.formula.terms, subsets, partial(fitter.members, subsets), notes)

    def fit(self, sample: Sample, detail: Detail) -> Fitted:
        shortlist = replace(self, top=1).shortlist(
            sample, self.criterion, criteria_for([self], sample, self.criterion in QUASI)
        )
        winner: Any = next(iter(shortlist.shown.values()))
        return replace(winner.fit(sample, detail), chosen=(str(winner.setting.formula), winner))

    def description(self, name: str) -> str:
        whole = self.whole.description(str(self.setting.formula))
        return f"{self.method} search by {CRITERIA[self.criterion]} over {whole}"

    def learned(self, sample: Sample) -> list[str]:
        return [*self.whole.learned(sample), "the search"]

    def method_of_fitting(self) -> list[str]:
        return self.whole.method_of_fitting()

    def most_parameters(self, sample: Sample) -> int:
        return self.whole.most_parameters(sample)

    def design_effect(self, sample: Sample) -> tuple[float, float] | None:
        return self.whole.design_effect(sample)

    def overdispersion(self, sample: Sample) -> tuple[float, float] | None:
        return self.whole.overdispersion(sample)


def _loss(by: str, criteria: Criteria, loglik: np.ndarray, k: np.ndarray) -> np.ndarray:
    """What a search minimises. Adjusted R² falls as the residual sum over its degrees of freedom rises."""
    if by == "adj_r2":
        return -2 * loglik - criteria.n * np.log(criteria.n - (k - 1))
    return criteria(by, loglik, k)


def _best(losses: np.ndarray, subsets: np.ndarray, top: int | None) -> list[int]:
    losses = np.nan_to_num(losses, nan=np.inf, posinf=np.inf)
    count = min(top or MOST_SHOWN, MOST_SHOWN, int(np.isfinite(losses).sum()))
    if not count:
        return []
    # Aliased terms tie, give or take rounding, and then the fewest terms win.
    near = np.flatnonzero(losses <= np.partition(losses, count - 1)[count - 1] + 1e-6)
    return near[np.lexsort((subsets[:, near].sum(axis=0), losses[near].round(6)))][:count].tolist()
