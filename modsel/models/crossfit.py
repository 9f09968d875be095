"""The one loop over folds. Candidates go to their engines first; what those decline, and all else, is refitted."""

import math
from collections import defaultdict
from collections.abc import Container, Iterator, Sequence
from contextlib import closing

import numpy as np

from modsel.algebra.membership import Membership
from modsel.distributions.base import Distribution
from modsel.errors import ModselError, counted
from modsel.models.base import Procedure
from modsel.models.engine import Engine, FoldFits
from modsel.models.findings import Detail
from modsel.models.refit import Refit, refit, told_once
from modsel.models.whole import WholeFits
from modsel.models.work import Work
from modsel.notes import Note
from modsel.sample.rows import Sample
from modsel.scoring.forecast import EVERY, Forecast, ForecastBuilder
from modsel.scoring.tiles import Which, are_few
from modsel.threads import in_threads

MOST_FITS = 10**7  # candidates × folds
MOST_HELD = 10**9  # predictions that cannot be computed again when needed


class CrossFit:
    """Candidates fitted in each fold of a sample."""

    def __init__(self, whole: WholeFits, membership: Membership, work: Work, watched: Container[int] = ()) -> None:
        """Refits in the `watched` folds keep their fits."""
        self.whole, self.membership = whole, membership
        self.failures = whole.try_fits(whole.failures, work)
        self.refits: dict[int, dict[int, Refit]] = defaultdict(dict)  # by candidate, then by fold
        self._fold_fits: dict[Engine, FoldFits] = {}
        self._is_fast = np.zeros(len(whole.candidates), bool)  # whether an engine serves any of its folds

        declined = np.ones((len(whole.candidates), membership.count), bool)
        crossed = in_threads(lambda engine: engine.cross(membership, whole.detail), whole.engines)
        for engine, fits in zip(whole.engines, crossed, strict=True):
            if fits is not None:
                self._fold_fits[engine] = fits
                declined[engine.numbers], self._is_fast[engine.numbers] = ~fits.sound, fits.sound.any(axis=1)
                work.part(fits.sound.sum() / declined.size).done()
        declined[list(self.failures)] = False
        if declined.any():
            self._refit(declined, work, watched)

    def _refit(self, declined: np.ndarray, work: Work, watched: Container[int]) -> None:
        membership, whole = self.membership, self.whole
        keep = are_few(len(whole.candidates) * math.prod(whole.shape), membership)
        one_a_task = work.n_jobs != 1 and any(candidate.is_slow for candidate in whole.candidates)
        plan: list[tuple[int, list[int]]] = []  # for each task, its fold and its candidates
        for fold in np.flatnonzero(declined.any(axis=0)).tolist():
            numbers = np.flatnonzero(declined[:, fold]).tolist()
            plan += [(fold, [number]) for number in numbers] if one_a_task else [(fold, numbers)]

        def tasks() -> Iterator[tuple]:
            for fold, numbers in plan:
                alive = {number: whole.candidates[number] for number in numbers if number not in self.failures}
                train, test = membership.train(fold), membership.test(fold)
                yield alive, whole.sample, train, test, whole.detail, keep, fold in watched

        with closing(work.map(refit, tasks())) as results:
            for (fold, numbers), done in zip(plan, results, strict=True):
                for number, one in done.items():
                    self.refits[number][fold] = one
                    if one.failure is not None:
                        self.failures.setdefault(number, f"in fold {fold}, {one.failure}")
                work.part(len(numbers) / declined.size).done()

    def problems(self, number: int, known: Sequence[Note] = ()) -> list[Note]:
        """What went wrong in the candidate's folds, apart from what is already `known`."""
        fits = list(self.refits.get(number, {}).values())
        if self._is_fast[number]:
            engine, member = self.whole.places[number]
            own = self._fold_fits[engine]
            fits = [*(Refit(unseen=rows) for rows in own.unseen(member)), *fits]
            fits += [Refit(problems=problems) for problems in own.problems(member)]
        return told_once(fits, known, self.membership.count, self.whole.candidates[number].unseen_as) if fits else []

    @np.errstate(all="ignore")
    def held_out(self, which: Which, repeats: slice) -> Forecast:
        membership = self.membership.within(repeats)
        builder = ForecastBuilder(
            len(which), membership.repeats, membership.n, self.whole.shape, self.whole.detail > Detail.MEANS
        )
        is_alive = ~np.isin(which, list(self.failures)) if self.failures else np.ones(len(which), bool)
        fast = np.flatnonzero(is_alive & self._is_fast[which])
        for engine, positions, members in self.whole.by_engine(which[fast]):
            distributions = self._fold_fits[engine].held_out(members, membership, repeats)
            for position, distribution in zip(fast[positions].tolist(), distributions, strict=True):
                builder.put(position, EVERY, distribution)
        for position in np.flatnonzero(is_alive).tolist():
            for cells, distribution in self._refitted(int(which[position]), repeats):
                builder.put(position, cells, distribution)
        return builder.forecast(None if membership.is_complete else np.flatnonzero(membership.ids < 0))

    def _refitted(self, number: int, repeats: slice) -> Iterator[tuple[np.ndarray, Distribution]]:
        """Each refit's cells within some repeats, numbered from the first of those, and its predictions there."""
        n = self.membership.n
        first, last = repeats.start * n, repeats.stop * n
        for fold, one in self.refits.get(number, {}).items():
            cells = self.membership.cells.of(fold)
            if cells[-1] < first or cells[0] >= last:
                continue
            inside = slice(*np.searchsorted(cells, [first, last]))
            if one.predicted is None:
                assert one.fit is not None
                yield cells[inside] - first, one.fit.predict(self.whole.sample.take(cells[inside] % n))
            else:
                is_all = inside.stop - inside.start == len(cells)
                yield cells[inside] - first, one.predicted if is_all else one.predicted.take(inside)


def cross_fitted(
    candidates: Sequence[Procedure],
    sample: Sample,
    membership: Membership,
    detail: Detail,
    work: Work,
    watched: Container[int] = (),
) -> CrossFit:
    _check_size(candidates, membership)
    return CrossFit(WholeFits(candidates, sample, detail), membership, work, watched)


def _check_size(candidates: Sequence[Procedure], membership: Membership) -> None:
    if membership.leaves_one_out:  # least squares then keeps only its residuals
        held = len(candidates) * membership.n
    elif len(candidates) * membership.count > MOST_FITS:
        raise ModselError(
            f"{counted(len(candidates), 'candidate')} in {membership.count:,} folds pass the limit of {MOST_FITS:,} "
            "fits. Use fewer candidates, folds or repeats."
        )
    else:
        keeping = sum(candidate.engines is None or candidate.keeps_predictions for candidate in candidates)
        held = keeping * membership.ids.size
    if (held := held * math.prod(candidates[0].shape)) > MOST_HELD:
        raise ModselError(
            f"The candidates would make {held:,} held-out predictions, past the limit of {MOST_HELD:,} that can be "
            "kept. Use fewer candidates or repeats."
        )
