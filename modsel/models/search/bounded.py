"""The best subsets of least squares, where there are too many to list."""

from collections.abc import Callable
from contextlib import suppress

import numpy as np

from modsel.algebra.branching import WORST_CONDITION, Branching, Goal, OutOfBudget
from modsel.algebra.lattice import Lattice
from modsel.algebra.pool import triangle_of
from modsel.errors import FitError
from modsel.models.search.fitters import LeastSquaresFitter
from modsel.models.search.stepwise import Loss
from modsel.models.work import Work

BUDGET = 10**10

_OTHER_WAYS = "Narrow it with max_terms or keep, or use method='stepwise' or lasso()"


class Bounded:
    def __init__(self, fitter: LeastSquaresFitter, lattice: Lattice, loss: Loss) -> None:
        self.fitter, self.lattice, solved = fitter, lattice, fitter.triangle.solved
        design, terms = solved.member.design, len(lattice.forced)
        if design.width + 1 >= fitter.sample.n:
            why = f"it has {design.width:,} columns and only {fitter.sample.n:,} rows"
        elif solved.rank < design.width:
            why = f"these are {solved.problems()[0].fact.replace(' and dropped', '')}"
        elif 0 in design.widths:
            why = solved.problems()[0].fact
        else:
            self.triangle = triangle_of(fitter.vectors())
            self.triangle[-1, -1] = max(abs(self.triangle[-1, -1]), np.sqrt(solved.least_deviance))
            why = "its columns are all but collinear" if self._branching().condition > WORST_CONDITION else ""
        if why:
            raise FitError(
                f"Its {terms} terms need branch and bound, which needs their full model, but {why}. {_OTHER_WAYS}."
            )

        # Every criterion is a line in the log of the residual sum.
        ranks = np.arange(len(self.triangle)) + int(design.formula.intercept)
        self.penalties, further = (
            loss(*fitter.evidence(ranks, np.full(len(ranks), own))[::-1]) for own in solved.deviance * np.exp([0, 1])
        )
        self.slope = float(np.nanmax(further - self.penalties))
        self.penalties = np.nan_to_num(self.penalties, nan=np.inf) - self.slope * np.log(solved.deviance)
        self.widths = np.sort(design.widths)

    def _branching(self) -> Branching:
        return Branching(self.triangle, self.fitter.triangle.owners, self.lattice, BUDGET)

    def _best(self, branching: Branching, goal: Goal, advance: Callable[[float], None], what: str) -> np.ndarray:
        with suppress(OutOfBudget):
            return branching.best(goal, advance)
        raise FitError(
            f"The search for {what} of {len(self.widths)} terms cannot finish within its budget, of some ten million "
            f"branches. {_OTHER_WAYS}; 'bic' is also quicker than 'aicc'."
        )

    def _penalties(self, least: int, most: int) -> np.ndarray:
        """Infinite for numbers of columns that so many terms cannot have."""
        columns = np.arange(len(self.penalties))
        is_possible = (columns >= self.widths[:least].sum()) & (columns <= self.widths[::-1][:most].sum())
        return np.where(is_possible, self.penalties, np.inf)

    def search(self, top: int | None, within: float | None, work: Work) -> tuple[np.ndarray, ...]:
        """With `within`, all of those, however many. Gives each one's k and log-likelihood too."""
        penalties = self._penalties(0, self.lattice.most)
        goal = Goal(self.slope, penalties, top) if within is None else Goal(self.slope, penalties, None, within)
        subsets = self._best(self._branching(), goal, lambda share: work.part(share).done(), "the best subsets")
        return subsets, *self.fitter.fit(subsets)

    def of_each_size(self, work: Work) -> tuple[np.ndarray, ...]:
        sizes = range(self.lattice.forced.sum(), min(self.lattice.most, len(self.widths)) + 1)
        branching, found = self._branching(), []
        for size in sizes:
            goal = Goal(self.slope, self._penalties(size, size), 1, size=size)
            found.append(
                self._best(branching, goal, lambda share: work.part(share / len(sizes)).done(), "the best of each size")
            )
        return np.hstack(found), *self.fitter.fit(np.hstack(found))
