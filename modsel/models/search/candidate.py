"""A search over a formula's terms, under marginality, by an information criterion."""

from dataclasses import dataclass, replace
from functools import partial
from itertools import compress
from typing import Any, cast

import numpy as np

from modsel.algebra.branching import MOST_TERMS
from modsel.algebra.lattice import Lattice
from modsel.errors import FitError, ModselError, counted, listing
from modsel.formula.syntax import term_name
from modsel.models.base import Candidate, Fitted, Shortlist
from modsel.models.criteria import criteria_for
from modsel.models.findings import Detail
from modsel.models.search.bounded import Bounded
from modsel.models.search.choosing import fitter_for
from modsel.models.search.fitters import LeastSquaresFitter
from modsel.models.search.stepwise import Loss, Stepwise
from modsel.models.search.triangle import subset_of
from modsel.models.work import Work
from modsel.notes import Note
from modsel.sample.rows import Sample
from modsel.scoring.criteria import CRITERIA, IN_SAMPLE, QUASI, Criteria, lowest

MOST_SHOWN = 2**14


@dataclass(frozen=True, eq=False)
class Search(Candidate):
    """In a fold, it searches the rows that it is given, and fits the winner."""

    whole: Candidate
    lattice: Lattice
    criterion: str
    method: str
    top: int | None
    within: float | None
    constraints: str  # in words

    chooses = is_search = True

    def _limit(self, limit: int) -> int:
        return min(limit, 2**28 // max(len(self.lattice.forced), 1))

    def _too_many(self, limit: int, what: str) -> ModselError:
        return ModselError(
            f"Its {len(self.lattice.forced)} terms make more than {self._limit(limit):,} subsets, the limit {what}. "
            "Use method='stepwise' or lasso(), or narrow the search with max_terms or keep."
        )

    def every_subset(self) -> list[Candidate]:
        if (subsets := self.lattice.every(self._limit(MOST_SHOWN))) is None:
            raise self._too_many(MOST_SHOWN, "for top=None")
        return [subset_of(self.whole, terms) for terms in subsets.T]

    def _is_bounded(self, sample: Sample) -> bool:
        """Whether it has too many subsets to list, and goes by branch and bound."""
        kind = fitter_for(self.setting, self.lattice, sample)
        if self.method == "stepwise" or not self.lattice.exceeds(self._limit(kind.limit[0])):
            return False
        if kind is not LeastSquaresFitter:
            raise self._too_many(*kind.limit)
        if len(self.lattice.forced) > MOST_TERMS:
            raise self._too_many(kind.limit[0], f"for listing them; and branch and bound takes {MOST_TERMS} terms")
        if self.top is None and self.within is None:
            raise self._too_many(kind.limit[0], "for top=None")
        return True

    def check(self, sample: Sample) -> None:
        self.whole.check(sample)
        self._is_bounded(sample)

    def check_criterion(self, by: str) -> None:
        if by == "loo_mse":
            raise ModselError(f"A search cannot rank by {by!r}, which needs the leverages of every subset. Use 'aicc'.")
        if by == "adj_r2" and self.within is not None:
            raise ModselError("within= is a distance in an information criterion. Leave it out, or rank by 'aicc'.")
        if by == "adj_r2" and (not self.setting.family.is_least_squares or self.setting.response.transform):
            raise ModselError(
                "Adjusted R² is for least squares on the table's own response. Rank the search by 'aicc'."
            )

    def shortlist(self, sample: Sample, by: str, criteria: Criteria, work: Work) -> Shortlist:
        fitter, loss = fitter_for(self.setting, self.lattice, sample)(self.whole, sample), partial(_loss, by, criteria)
        bounded = Bounded(cast(LeastSquaresFitter, fitter), self.lattice, loss) if self._is_bounded(sample) else None
        if bounded is not None:
            subsets, k, loglik = bounded.search(min(self.top or MOST_SHOWN, MOST_SHOWN), self.within, work)
        elif self.method == "stepwise":
            subsets, k, loglik = Stepwise(fitter, self.lattice, loss).search()
        else:
            subsets, k, loglik = fitter.fit_every(self.lattice, work)
        losses, tried = loss(loglik, k), len(k) if bounded is None else None
        if not np.isfinite(losses).any():
            raise FitError(f"No subset has a finite {IN_SAMPLE[by]}. Check for few rows or fractional weights.")
        of_each_size = partial(self._of_each_size, bounded, loss, subsets, losses)
        notes = self._notes(by, losses, bounded is not None)
        if self.within is not None:
            is_close = losses <= lowest(losses) + self.within
            subsets, k, loglik, losses = subsets[:, is_close], k[is_close], loglik[is_close], losses[is_close]
            close = f"{counted(len(k), 'subset')} within {self.within:g} of the lowest {IN_SAMPLE[by]}"
            notes.append(Note(f"Weights, importance and any average count only the {close}"))
        return Shortlist(
            self.whole,
            {number: subset_of(self.whole, subsets[:, number]) for number in _best(losses, subsets, self.top)},
            k,
            loglik,
            subsets,
            partial(fitter.members, subsets),
            of_each_size,
            tried,
            bounded is None or self.within is not None,
            notes,
        )

    def _notes(self, by: str, losses: np.ndarray, is_bounded: bool) -> list[Note]:
        notes, names = [], [term_name(term) for term in self.setting.formula.terms]
        if count := np.count_nonzero(np.isnan(losses)):
            left_out = f"{count:,} of {counted(len(losses), 'subset')} have no {IN_SAMPLE[by]} and are left out"
            notes.append(Note(f"{left_out}, through complete separation, non-convergence or too few rows"))
        if (never := self.lattice.impossible & (self.lattice.most > 0)).any():
            notes.append(Note(f"The constraints allow no subset with {listing(compress(names, never))}"))
        if self.method == "stepwise":
            notes.append(
                Note("The search was stepwise, so weights and importance count only the subsets that it visited")
            )
        if is_bounded and self.within is None:
            fact = "Weights and importance are empty: they need every subset, and branch and bound finds only the best"
            notes.append(Note(fact, "pass within= to weigh those that are close"))
        return notes

    def _of_each_size(
        self, bounded: Bounded | None, loss: Loss, subsets: np.ndarray, losses: np.ndarray, work: Work
    ) -> dict[int, Candidate]:
        if bounded is not None:
            subsets, k, loglik = bounded.of_each_size(work)
            losses = loss(loglik, k)
        sizes = np.where(np.isfinite(losses), subsets.sum(axis=0, dtype=np.int16), -1)
        best = {
            size: np.where(sizes == size, losses, np.inf).argmin()
            for size in np.flatnonzero(np.bincount(sizes + 1)[1:]).tolist()
        }
        return {size: subset_of(self.whole, subsets[:, number]) for size, number in best.items()}

    def fit(self, sample: Sample, detail: Detail) -> Fitted:
        criteria = criteria_for([self], sample, self.criterion in QUASI)
        shortlist = replace(self, top=1, within=None).shortlist(sample, self.criterion, criteria, Work())
        winner: Any = next(iter(shortlist.shown.values()))
        return replace(winner.fit(sample, detail), chosen=(str(winner.setting.formula), winner))

    def description(self, name: str) -> str:
        whole = self.whole.description(str(self.setting.formula))
        return f"{self.method} search by {CRITERIA[self.criterion]} over {whole}{self.constraints}"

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
