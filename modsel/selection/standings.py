"""The candidates of a Selection, fitted to one sample and ranked. Nothing is worked out until it is asked for."""

from collections.abc import Iterable
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from modsel.errors import FitError, counted
from modsel.folds.base import Folds
from modsel.folds.given import Validation
from modsel.models.base import Candidate
from modsel.models.crossfit import CrossFit
from modsel.models.design_effect import criteria_for
from modsel.models.regression.candidate import Regression
from modsel.models.search.candidate import Search, Searched
from modsel.models.work import Work
from modsel.notes import Note
from modsel.sample.rows import Sample
from modsel.scoring.criteria import CRITERIA, IN_SAMPLE, Criteria, akaike_weights, lowest
from modsel.scoring.metrics import Metric
from modsel.scoring.predictions import OutOfFold
from modsel.scoring.scores import Scores, Spread, check_se

if TYPE_CHECKING:
    from modsel.selection.procedure import Selection

ROUNDING = 1e-11  # scores this close, relative to their size, are equal


class Standings:
    def __init__(self, selection: "Selection", sample: Sample, work: Work) -> None:
        self.selection, self.sample = selection, sample
        self.searches: list[tuple[Searched, range]] = []  # with the rows of each one's shortlist
        self.folds: Folds | None = None
        self._spreads: dict[int, Spread] = {}
        candidates = selection.candidates if selection.scheme is not None else self._with_shortlists()
        self.names, self.candidates = list(candidates), list(candidates.values())
        if selection.scheme is None:
            self.fitted = self.crossed = CrossFit(self.candidates, sample, None, work)
            return

        self.folds = folds = selection.scheme.folds(sample, selection.options.seed, selection.classes(sample))
        check_se(selection.options.se, folds.membership, folds.dependence)
        self.fitted = self.crossed = crossed = CrossFit(self.candidates, folds.to_fit(sample), folds.membership, work)
        truth, threshold = selection.truth(folds.to_score(sample)), selection.options.fixed_threshold
        out_of_fold = OutOfFold(truth, folds.membership, len(self.names), crossed.held_out, threshold)
        self.cv = Scores(out_of_fold, selection.dependence(folds, sample))
        if isinstance(selection.scheme, Validation):  # the validation rows score the models, and fit none of them
            self.sample = sample.take(folds.membership.train(0))
        if self.sample is not crossed.sample:
            self.fitted = CrossFit(self.candidates, self.sample, None, work)

    @cached_property
    def criteria(self) -> Criteria:
        largest = (one.whole if isinstance(one, Search) else one for one in self.selection.candidates.values())
        return criteria_for((one for one in largest if isinstance(one, Regression)), self.sample)

    def _with_shortlists(self) -> dict[str, Candidate]:
        candidates: dict[str, Candidate] = {}
        for name, candidate in self.selection.candidates.items():
            if not isinstance(candidate, Search):
                candidates[name] = candidate
                continue
            searched, first = candidate.run(self.sample, self.selection.by, self.criteria), len(candidates)
            prefix = f"{name}: " if len(self.selection.candidates) > 1 else ""
            candidates |= {f"{prefix}{subset.formula}": subset for subset in searched.shortlist(candidate.spec.top)}
            self.searches.append((searched, range(first, len(candidates))))
        return candidates

    def can_fit(self, numbers: Iterable[int], work: Work) -> bool:
        """Fit to all rows. A candidate that cannot be is taken out of the ranking."""
        failures = self.fitted.failures_on_all_rows(numbers, work)
        if new := {number: reason for number, reason in failures.items() if number not in self.crossed.failures}:
            self.crossed.failures |= new
            self.cv.void += new
            self._spreads.clear()
            for ranking in ("losses", "order"):
                self.__dict__.pop(ranking, None)
        return not failures

    @property
    def metric(self) -> Metric:
        """The one that differences are in."""
        metrics = self.selection.metrics
        return metrics.get(self.selection.by) or next(iter(metrics.values()))

    @cached_property
    def complexity(self) -> np.ndarray:
        return np.array([self.fitted.complexity(number) for number in range(len(self.names))], float)

    @cached_property
    def loglik(self) -> np.ndarray:
        loglik = np.array([evidence.loglik for evidence in self.fitted.evidence])
        return loglik if self.selection.has_criteria else np.full_like(loglik, np.nan)

    def in_sample(self, name: str) -> np.ndarray:
        if name in CRITERIA:
            return self.criteria(name, self.loglik, self.complexity)
        if name == "loo_mse":
            return self.fitted.loo_mse
        return np.array([getattr(evidence, name) for evidence in self.fitted.evidence])

    def deltas(self, name: str) -> np.ndarray:
        """From the lowest criterion of all models fitted, whether the table shows them or not."""
        values = self.in_sample(name)
        return values - lowest(np.array([lowest(values), *(lowest(one.criterion(name)) for one, _ in self.searches)]))

    def _unless_failed(self, values: np.ndarray) -> np.ndarray:
        values = values.copy()
        values[list(self.crossed.failures)] = np.nan
        return values

    @cached_property
    def losses(self) -> np.ndarray:
        """What ranks, smaller being better; NaN for a candidate that is unranked."""
        by = self.selection.by
        if by in self.selection.metrics:
            return self.metric.sign * self.cv.mean(self.metric)
        return self._unless_failed(self.in_sample(by) * (-1 if by == "adj_r2" else 1))

    @cached_property
    def order(self) -> np.ndarray:
        """Best first. Equals go by simplicity, then as given."""
        losses = self.losses
        if np.isnan(losses).all():
            raise FitError(
                f"No candidate can be ranked by {self.selection.by}. {self.reasons()} Mend them, or rank by another."
            )
        order = np.argsort(losses, kind="stable")
        steps = ~(np.diff(losses[order]) <= ROUNDING * np.abs(losses[order[1:]]))
        return (
            order if steps.all() else order[np.lexsort((order, self.complexity[order], np.append(0, steps.cumsum())))]
        )

    def spread(self, best: int) -> Spread:
        if best not in self._spreads:
            self._spreads[best] = self.cv.spread(self.metric, best, self.selection.options.se)
        return self._spreads[best]

    @property
    def weighing(self) -> str:
        return self.selection.by if self.selection.by in CRITERIA else "aicc"

    @cached_property
    def _twins(self) -> dict[int, tuple[int, int]]:
        """Candidates outside any search that are also one of its subsets: which search, and which subset."""
        twins, shown = {}, {row for _, rows in self.searches for row in rows}
        for search, (searched, _) in enumerate(self.searches):
            for number in set(range(len(self.names))) - shown:
                same = np.isclose(searched.loglik, self.loglik[number], 1e-11, 0) & (
                    searched.k == self.complexity[number]
                )
                if same.any():
                    twins[number] = search, int(same.argmax())
        return twins

    @cached_property
    def _weights(self) -> list[np.ndarray]:
        """Those of the candidates outside any search, and then of all the subsets of each search."""
        own = self._unless_failed(self.in_sample(self.weighing))
        own[[*self._twins, *(row for _, rows in self.searches for row in rows)]] = np.nan
        parts = [own, *(searched.criterion(self.weighing) for searched, _ in self.searches)]
        return np.split(akaike_weights(np.concatenate(parts)), np.cumsum([len(part) for part in parts[:-1]]))

    @cached_property
    def akaike_weights(self) -> np.ndarray:
        weights = self._weights[0].copy()
        for (searched, rows), own in zip(self.searches, self._weights[1:], strict=True):
            weights[rows] = own[searched.best(len(rows))]
        for number, (search, subset) in self._twins.items():
            weights[number] = self._weights[1 + search][subset]
        return weights

    def weighted_parts(self) -> tuple[dict[int, float], list[tuple[Searched, np.ndarray]]]:
        """Akaike weights that count every model once: ordinary candidates, and whole searches."""
        plain = {number: weight for number, weight in enumerate(self._weights[0].tolist()) if weight >= 0}
        return plain, [(s, np.nan_to_num(own)) for (s, _), own in zip(self.searches, self._weights[1:], strict=True)]

    def notes(self) -> list[Note]:
        if self.sample.weights_type != "sampling" or np.isnan(self.loglik).all():
            return self._search_notes()
        effect = self.criteria.design_effect
        fact = f"Criteria divide the log-likelihood by the design effect of the sampling weights, {effect:.3g}"
        return [*self._search_notes(), Note(fact)]

    def overdispersion(self, number: int) -> list[Note]:
        """It makes a model's standard errors too small, and its criteria favour too many terms."""
        problems = self.fitted.evidence[number].problems
        return [replace(one, concerns=[self.names[number]]) for one in problems if one.topic == "overdispersion"]

    def _search_notes(self) -> list[Note]:
        return [
            Note(
                f"{count:,} of {counted(len(searched.k), 'subset')} have no {IN_SAMPLE[searched.by]} and are left out, "
                "through complete separation, non-convergence or too few rows"
            )
            for searched, _ in self.searches
            if (count := np.count_nonzero(np.isnan(searched.values)))
        ]

    def problems(self, number: int) -> list[Note]:
        known = self.fitted.evidence[number].problems
        problems = [*known, *self.crossed.fold_problems(number, known)]
        if np.isnan(self.losses[number]) and number not in self.crossed.failures:
            problems.append(self._why_unranked(number))
        return problems

    def phrases(self, number: int) -> str:
        return "; ".join(problem.phrase() for problem in self.problems(number))

    def _why_unranked(self, number: int) -> Note:
        by = self.selection.by
        if by == "aicc" and np.isfinite(self.loglik[number]):
            needed = self.complexity[number] + 1
            return Note(f"unranked: AICc needs more than {needed:g} rows, and there are {self.sample.n}")
        if self.selection.kind == "count" and by in ("log_loss", "poisson_deviance"):
            return Note("unranked: it predicts a negative count, which has no probability", "try by='rmse'")
        if by == "auc":
            return Note("unranked: AUC needs both classes within a fold")
        if by in IN_SAMPLE:
            return Note(f"unranked: it has no {IN_SAMPLE[by]}")
        return Note(f"unranked: its {self.metric.title} is undefined in some fold")

    def reasons(self) -> str:
        shown = " ".join(f"{name}: {self.phrases(number).rstrip('.')}." for number, name in enumerate(self.names[:3]))
        more = f" So too for {counted(len(self.names) - 3, 'other')}." if len(self.names) > 3 else ""
        return f"{shown}{more}"
