"""The one loop over folds. Regressions go to the fast path first; what that declines, and all else, is refitted."""

from collections import defaultdict
from collections.abc import Callable, Container, Iterable, Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import replace
from functools import cached_property

import numpy as np

from modsel.algebra.membership import Membership
from modsel.errors import FitError, ModselError, counted
from modsel.models.base import Candidate, Evidence, Fit
from modsel.models.refit import Refit, refit, told_once
from modsel.models.regression.batch import Batch, batches
from modsel.models.regression.candidate import Regression
from modsel.models.regression.pooled import LeastSquares
from modsel.models.work import Work
from modsel.notes import Note
from modsel.sample.rows import Sample
from modsel.scoring.predictions import HARMLESS, Forecast, ForecastBuilder, Which, are_few

MOST_FITS = 10**7  # candidates × folds
MOST_HELD = 10**9  # predictions that cannot be computed again when needed


class CrossFit:
    """Candidates fitted to all rows of a sample and, given a `membership`, in each of its folds."""

    def __init__(
        self,
        candidates: Sequence[Candidate],
        sample: Sample,
        membership: Membership | None,
        work: Work,
        watched: Container[int] = (),
    ) -> None:
        """Refits in the `watched` folds keep their fits."""
        if membership is not None:
            _check_size(candidates, membership)
        self.candidates, self.sample, self.membership = candidates, sample, membership
        self.failures: dict[int, str] = {}
        self.refits: dict[int, dict[int, Refit]] = defaultdict(dict)  # by candidate, then by fold
        self.places: dict[int, tuple[Batch, int]] = {}
        self.fast: set[int] = set()  # candidates with any fold from the fast path
        self._fits: dict[int, Fit | str] = {}  # or the reason that there is none
        self._forecasts: dict[int, Forecast] = {}

        regressions = {number: one for number, one in enumerate(candidates) if isinstance(one, Regression)}
        declined = np.ones((len(candidates), 0 if membership is None else membership.count), bool)
        for batch in batches(regressions, sample, self.failures):
            self.places |= {number: (batch, member) for member, number in enumerate(batch.numbers)}
            if membership is not None:
                sound = batch.cross(membership)
                declined[batch.numbers] = ~sound
                self.fast.update(np.array(batch.numbers)[sound.any(axis=1)].tolist())
                work.part(sound.sum() / declined.size).done()
        declined[list(self.failures)] = False
        if declined.any():
            self._refit(declined, work, watched)

    def _refit(self, declined: np.ndarray, work: Work, watched: Container[int]) -> None:
        membership = self.membership
        assert membership is not None
        keep = are_few(len(self.candidates), membership)
        apart = work.n_jobs != 1 and any(candidate.is_costly for candidate in self.candidates)
        plan = [
            (fold, numbers)
            for fold in np.flatnonzero(declined.any(axis=0)).tolist()
            for numbers in np.flatnonzero(declined[:, fold]).reshape((-1, 1) if apart else (1, -1)).tolist()
        ]

        def tasks() -> Iterator[tuple]:
            for fold, numbers in plan:
                alive = {number: self.candidates[number] for number in numbers if number not in self.failures}
                yield alive, self.sample, membership.train(fold), membership.test(fold), keep, fold in watched

        with closing(work.map(refit, tasks())) as results:
            for (fold, numbers), done in zip(plan, results, strict=True):
                for number, one in done.items():
                    self.refits[number][fold] = one
                    if one.failure is not None:
                        self.failures.setdefault(number, f"in fold {fold + 1} of {membership.count}, {one.failure}")
                work.part(len(numbers) / declined.size).done()

    def failures_on_all_rows(self, numbers: Iterable[int], work: Work) -> dict[int, str]:
        """Fit those of the candidates that the fast path has not, and give the reason for any that cannot be."""
        numbers = [number for number in numbers if number not in self.places and number not in self.failures]
        if new := [number for number in numbers if number not in self._fits]:
            fits = work.map(_fit_or_reason, ((self.candidates[number], self.sample) for number in new))
            self._fits |= dict(zip(new, fits, strict=True))
        return {number: f"on all rows, {fit}" for number in numbers if isinstance(fit := self._fits[number], str)}

    def _fit(self, number: int) -> Fit | str:
        if number not in self._fits:
            self._fits[number] = _fit_or_reason(self.candidates[number], self.sample)
        return self._fits[number]

    def fit(self, number: int) -> Fit:
        if isinstance(fit := self._fit(number), str):
            raise FitError(f"The candidate cannot be fitted to all rows: {fit}")
        return fit

    def complexity(self, number: int) -> float:
        if number in self.places:
            batch, member = self.places[number]
            return batch.solved[member].span.rank + batch.solved[member].member.family.extra
        candidate = self.candidates[number]
        return candidate.complexity if candidate.is_costly else self.evidence[number].k

    @cached_property
    def evidence(self) -> list[Evidence]:
        with np.errstate(all="ignore"):
            return [self._evidence(number) for number in range(len(self.candidates))]

    def _evidence(self, number: int) -> Evidence:
        if number in self.places:
            batch, member = self.places[number]
            return batch.solved[member].evidence()
        evidence = Evidence(self.candidates[number].complexity)
        if number in self.failures or isinstance(fit := self._fit(number), str):
            return evidence
        if fit.chosen is None:
            return replace(evidence, problems=list(fit.problems))
        return Evidence(
            fit.chosen[1].complexity, problems=[Note(f"searched again in each fold; on all rows, {fit.chosen[0]}")]
        )

    @cached_property
    def loo_mse(self) -> np.ndarray:
        """By leverage, for plain least squares, with rows of leverage 1 refitted."""
        out, n = np.full(len(self.candidates), np.nan), self.sample.n
        for batch in dict.fromkeys(batch for batch, _ in self.places.values()):
            first = batch.solved[0].member
            if not first.family.is_least_squares or first.response.rescaling is not None:
                continue
            which = np.flatnonzero([solved.span.rank < n for solved in batch.solved])
            numbers = np.array(batch.numbers)
            out[numbers[which]] = 0
            for members, rows, residuals in batch.leave_one_out(which, self.sample.counts):
                for place in np.flatnonzero(np.isnan(residuals.sum(axis=1))):
                    unsound = np.flatnonzero(np.isnan(residuals[place]))
                    residuals[place, unsound] = self._left_out(numbers[members[place]], rows.start + unsound)
                out[numbers[members]] += np.square(residuals, out=residuals) @ batch.pool.weights[rows]
        return out

    def _left_out(self, number: int, rows: np.ndarray) -> np.ndarray:
        batch, member = self.places[number]
        solved = batch.solved[member]
        assert isinstance(solved, LeastSquares)
        residuals = solved.residuals_of_lone_rows(rows)
        for place in np.flatnonzero(np.isnan(residuals)):
            rest = np.delete(np.arange(len(self.sample)), rows[place])
            forecast = refit({0: self.candidates[number]}, self.sample, rest, rows[[place]], True)[0].forecast
            if isinstance(forecast, Forecast):
                residuals[place] = solved.member.y[rows[place]] - forecast.means[0]
        return residuals

    def fold_problems(self, number: int, known: Sequence[Note] = ()) -> list[Note]:
        """What went wrong in the candidate's folds."""
        if number in self.failures:
            return [Note(f"failed: {self.failures[number]}")]
        folds = 0 if self.membership is None else self.membership.count
        return told_once(self.refits.get(number, {}).values(), known, folds)

    def _from_batches(self, which: Which, wanted: Callable[[int], bool]) -> Iterator[tuple[Batch, list[int], Which]]:
        """Each batch, with the positions in `which` and the members that it serves."""
        served: dict[Batch, list[tuple[int, int]]] = defaultdict(list)
        for position, number in enumerate(which.tolist()):
            if wanted(number):
                served[self.places[number][0]].append((position, self.places[number][1]))
        for batch, pairs in served.items():
            yield batch, [position for position, _ in pairs], np.array([member for _, member in pairs])

    @np.errstate(all="ignore")
    def held_out(self, which: Which, repeats: slice) -> Forecast:
        assert self.membership is not None
        membership, n = self.membership.within(repeats), self.membership.n
        out = ForecastBuilder(len(which), membership.repeats, n)
        for batch, positions, members in self._from_batches(which, lambda n: n in self.fast and n not in self.failures):
            for position, forecast in zip(positions, batch.held_out(members, membership), strict=True):
                out.put(position, slice(None), forecast)
        first, last = repeats.start * n, repeats.stop * n
        for position, number in enumerate(which.tolist()):
            for fold, one in () if number in self.failures else self.refits.get(number, {}).items():
                cells = self.membership.cells.of(fold)
                if cells[-1] < first or cells[0] >= last:
                    continue
                inside = slice(*np.searchsorted(cells, [first, last]))
                source = one.forecast
                assert source is not None
                part = (
                    source.predict(self.sample.take(cells[inside] % n)) if isinstance(source, Fit) else source[inside]
                )
                out.put(position, cells[inside] - first, part)
        if not membership.is_complete:
            out.put(slice(None), np.flatnonzero(membership.ids < 0), Forecast(np.array(HARMLESS)))
        out.put(
            [p for p, number in enumerate(which.tolist()) if number in self.failures],
            slice(None),
            Forecast(np.array(np.nan)),
        )
        return out.forecast()

    @np.errstate(all="ignore")
    def in_sample(self, which: Which) -> Forecast:
        if len(which) == 1 and which[0] in self.places:  # nothing to put together
            batch, member = self.places[which[0]]
            return next(batch.in_sample(np.array([member])))[None, None]
        out = ForecastBuilder(len(which), 1, len(self.sample))
        for batch, positions, members in self._from_batches(which, self.places.__contains__):
            for position, forecast in zip(positions, batch.in_sample(members), strict=True):
                out.put(position, slice(None), forecast)
        for position, number in enumerate(which.tolist()):
            if number not in self.places:
                out.put(position, slice(None), self._fitted(number))
        return out.forecast()

    def _fitted(self, number: int) -> Forecast:
        if number not in self._forecasts:
            self._forecasts[number] = Forecast(np.array(np.nan))
            if number not in self.failures:
                with suppress(ModselError):
                    self._forecasts[number] = self.fit(number).predict(self.sample)
        return self._forecasts[number]


def _check_size(candidates: Sequence[Candidate], membership: Membership) -> None:
    if membership.leaves_one_out:  # least squares then keeps only its residuals
        held = len(candidates) * membership.n
    elif len(candidates) * membership.count > MOST_FITS:
        raise ModselError(
            f"{counted(len(candidates), 'candidate')} in {membership.count:,} folds pass the limit of {MOST_FITS:,} "
            "fits. Use fewer candidates, folds or repeats."
        )
    else:
        held = sum(not isinstance(candidate, Regression) for candidate in candidates) * membership.ids.size
    if held > MOST_HELD:
        raise ModselError(
            f"The candidates would make {held:,} held-out predictions, past the limit of {MOST_HELD:,} that can be "
            "kept. Use fewer candidates or repeats."
        )


def _fit_or_reason(candidate: Candidate, sample: Sample) -> Fit | str:
    try:
        return candidate.fit(sample)
    except ModselError as error:
        return str(error)
