"""The candidates of a Contest, fitted to one sample and ranked: a value whose figures are worked out when asked for."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from modsel.algebra.chunks import chunks
from modsel.folds.base import Folds
from modsel.folds.given import Validation
from modsel.models.base import Candidate
from modsel.models.criteria import criteria_for
from modsel.models.crossfit import CrossFit, cross_fitted
from modsel.models.findings import Detail, Evidence
from modsel.models.whole import WholeFits
from modsel.models.work import Work
from modsel.sample.rows import Sample
from modsel.scoring.criteria import CRITERIA, PLAIN, Criteria, lowest
from modsel.scoring.scores import Scores, Spread, check_se
from modsel.scoring.tiles import OutOfFold, Tile
from modsel.selection.akaike import AkaikeWeights, Searches
from modsel.selection.contest import Contest
from modsel.threads import in_threads

ROUNDING = 1e-11  # scores this close, relative to their size, are equal


@dataclass(frozen=True, eq=False)
class CrossValidation:
    folds: Folds
    fits: CrossFit
    scores: Scores


@dataclass(frozen=True, eq=False)
class Standings:
    """Arrays have an entry for each of the `names`, which are in the order given."""

    contest: Contest
    names: Sequence[str]
    candidates: Sequence[Candidate]
    whole: WholeFits
    failures: Mapping[int, str]  # of candidates that are out of the ranking
    cv: CrossValidation | None = None
    searches: Searches = ()

    @classmethod
    def of(cls, contest: Contest, sample: Sample, detail: Detail, work: Work) -> Standings:
        if contest.scheme is None:
            named, searches = _rows(contest, sample, work)
            whole = WholeFits(list(named.values()), sample, detail)
            failures = whole.try_fits(whole.failures, work)
            return cls(contest, list(named), list(named.values()), whole, failures, searches=searches)

        target = contest.target
        folds = target.folds(contest.scheme, sample)
        check_se(contest.se, folds.membership, folds.dependence)
        to_fit = folds.to_fit(sample)
        named = (
            dict(contest.candidates) if contest.path is None else contest.path.steps(to_fit, folds.membership, detail)
        )
        candidates = list(named.values())
        fits = cross_fitted(candidates, to_fit, folds.membership, detail, work)
        truth = target.truth(folds.to_score(sample))
        out_of_fold = OutOfFold(truth, folds.membership, len(candidates), fits.held_out, target.threshold)
        cv = CrossValidation(folds, fits, Scores(out_of_fold, target.dependence(folds, sample)))
        if isinstance(contest.scheme, Validation):  # the validation rows score the models, and fit none of them
            sample = sample.take(folds.membership.train(0))
        whole = fits.whole if sample is fits.whole.sample else WholeFits(candidates, sample, detail)
        return cls(contest, list(named), candidates, whole, fits.failures, cv)

    def without_unfit(self, numbers: Sequence[int] | np.ndarray, work: Work) -> Standings:
        """These standings, unless some of those candidates cannot be fitted to all rows, and so leave the ranking."""
        failures = self.whole.try_fits((number for number in numbers if number not in self.failures), work)
        if not failures:
            return self
        cv = self.cv and replace(self.cv, scores=self.cv.scores.without(list(failures)))
        return replace(self, failures={**self.failures, **failures}, cv=cv)

    @property
    def sample(self) -> Sample:
        return self.whole.sample

    @property
    def scores(self) -> Scores:
        assert self.cv is not None
        return self.cv.scores

    @cached_property
    def criteria(self) -> Criteria:
        return criteria_for(self.contest.candidates.values(), self.sample, self.contest.is_quasi)

    @cached_property
    def evidence(self) -> list[Evidence]:
        def of(number: int) -> Evidence:
            is_lost = number in self.failures and self.candidates[number].engines is None
            return Evidence() if is_lost else self.whole.evidence(number)

        return list(map(of, range(len(self.names))))

    @cached_property
    def k(self) -> np.ndarray:
        """A stated one saves a fit to all rows."""
        stated = [candidate.stated_k for candidate in self.candidates]
        return np.array([self.whole.k(number) if own is None else own for number, own in enumerate(stated)], float)

    @property
    def complexity(self) -> np.ndarray:
        """What "simpler" goes by: k, or on a path the order of the steps."""
        return self.k if self.contest.path is None else np.arange(len(self.names))

    @cached_property
    def loglik(self) -> np.ndarray:
        loglik = np.array([evidence.loglik for evidence in self.evidence])
        return loglik if self.contest.has_one_basis else np.full_like(loglik, np.nan)

    @property
    def criterion_names(self) -> list[str]:
        """Those that the table has columns for."""
        return list(CRITERIA if self.contest.is_quasi else PLAIN)

    def in_sample(self, name: str) -> np.ndarray:
        if name in PLAIN and any(family.is_quasi for family in self.contest.target.families):
            return np.full(len(self.names), np.nan)
        if name in CRITERIA:
            return self.criteria(name, self.loglik, self.k)
        if name == "loo_mse":
            return self.whole.loo_mse
        return np.array([getattr(evidence, name) for evidence in self.evidence])

    def deltas(self, name: str) -> np.ndarray:
        """From the lowest criterion of all models fitted, whether the table shows them or not."""
        values = self.in_sample(name)
        searched = (lowest(self.criteria(name, shortlist.loglik, shortlist.k)) for shortlist, _ in self.searches)
        return values - lowest(np.array([lowest(values), *searched]))

    @cached_property
    def training_scores(self) -> dict[str, np.ndarray]:
        """By metric, on the rows that were fitted."""
        target, numbers = self.contest.target, np.arange(len(self.names))
        truth = target.truth(self.sample)

        def scores_of(which: np.ndarray) -> Iterator[list[np.ndarray]]:
            forecast = self.whole.in_sample(which, self.failures)
            for some in chunks(len(which), len(truth.y) * truth.width):
                tile = Tile(truth, forecast.part(some), truth.one_fold, target.threshold)
                yield [metric.scores(tile)[:, 0] for metric in target.metrics.values()]

        groups = chunks(len(numbers), len(truth.y), least=4)  # several candidates share a pass over the design
        scores = np.hstack(list(in_threads(lambda group: np.hstack(list(scores_of(numbers[group]))), groups)))
        return dict(zip(target.metrics, np.where(np.isfinite(scores), scores, np.nan), strict=True))

    def _unless_failed(self, values: np.ndarray) -> np.ndarray:
        values = values.copy()
        values[list(self.failures)] = np.nan
        return values

    @cached_property
    def losses(self) -> np.ndarray:
        """What ranks, smaller being better; NaN for a candidate that is unranked."""
        by, metric = self.contest.by, self.contest.metric
        if self.contest.is_ranked_by_metric:
            return metric.sign * self.scores.mean(metric)
        return self._unless_failed(-self.in_sample(by) if by == "adj_r2" else self.in_sample(by))

    @cached_property
    def order(self) -> np.ndarray:
        """Best first. Equals go by simplicity, then as given."""
        order = np.argsort(self.losses, kind="stable")
        losses = self.losses[order]
        is_worse = ~(np.diff(losses) <= ROUNDING * np.abs(losses[1:]))  # than the one before
        if is_worse.all():
            return order
        return order[np.lexsort((order, self.complexity[order], np.append(0, is_worse.cumsum())))]

    def was_searched(self, number: int) -> bool:
        """Whether the rows chose this candidate's terms or penalty."""
        return self.candidates[number].chooses or any(number in rows for _, rows in self.searches)

    def spread(self, best: int) -> Spread:
        return self.scores.spread(self.contest.metric, best, self.contest.se)

    @cached_property
    def akaike(self) -> AkaikeWeights:
        return AkaikeWeights(
            self.contest.weighing, self.criteria, self._unless_failed(self.loglik), self.k, self.searches
        )


def _rows(contest: Contest, sample: Sample, work: Work) -> tuple[dict[str, Candidate], Searches]:
    """Of a table without folds, where a search gives way to its best few, and a path beside others to its best."""
    if contest.path is not None:
        return contest.path.steps(sample), ()
    if not any(candidate.is_search or candidate.has_steps for candidate in contest.candidates.values()):
        return dict(contest.candidates), ()
    named: dict[str, Candidate] = {}
    searches, criteria = [], criteria_for(contest.candidates.values(), sample, contest.is_quasi)
    each = work.part(1 / max(sum(candidate.is_search for candidate in contest.candidates.values()), 1))
    for name, candidate in contest.candidates.items():
        if not candidate.is_search:
            named[name] = candidate.best_step(sample, contest.by, criteria) if candidate.has_steps else candidate
            continue
        shortlist, first = candidate.shortlist(sample, contest.by, criteria, each), len(named)
        prefix = f"{name}: " if len(contest.candidates) > 1 else ""
        named |= {f"{prefix}{one.setting.formula}": one for one in shortlist.shown.values()}
        searches.append((shortlist, range(first, len(named))))
    return named, searches
