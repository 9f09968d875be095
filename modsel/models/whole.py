"""Candidates fitted to all rows of a sample: by their engines at once, and the others when first needed."""

from collections import defaultdict
from collections.abc import Container, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from modsel.distributions.base import Distribution
from modsel.errors import FitError, ModselError
from modsel.models.base import Engines, Fitted, Procedure
from modsel.models.engine import Engine
from modsel.models.findings import Detail, Evidence
from modsel.models.work import Work
from modsel.notes import Note
from modsel.sample.rows import Sample
from modsel.scoring.forecast import EVERY, Forecast, ForecastBuilder
from modsel.scoring.tiles import Which


class WholeFits:
    def __init__(self, candidates: Sequence[Procedure], sample: Sample, detail: Detail) -> None:
        self.candidates, self.sample, self.detail = candidates, sample, detail
        self.shape = candidates[0].shape  # of one mean
        self.failures: dict[int, str] = {}  # of those that have an engine
        self._fits: dict[int, Fitted | str] = {}  # of the others; or the reason that there is none

        by_maker: dict[Engines, dict[int, Procedure]] = defaultdict(dict)
        for number, candidate in enumerate(candidates):
            if candidate.engines is not None:
                by_maker[candidate.engines][number] = candidate
        self.engines = [engine for make, some in by_maker.items() for engine in make(some, sample, self.failures)]
        self.places = {n: (engine, member) for engine in self.engines for member, n in enumerate(engine.numbers)}

    def by_engine(self, which: Which) -> Iterator[tuple[Engine, list[int], np.ndarray]]:
        """Each engine that serves some of these candidates, with their positions in `which` and their members."""
        served: dict[Engine, dict[int, int]] = defaultdict(dict)
        for position, number in enumerate(which.tolist()):
            if number in self.places:
                engine, member = self.places[number]
                served[engine][position] = member
        for engine, members in served.items():
            yield engine, list(members), np.array(list(members.values()))

    def try_fits(self, numbers: Iterable[int], work: Work) -> dict[int, str]:
        """Fit these candidates, and give the reason for any that cannot be."""
        numbers = [number for number in numbers if number not in self.places]
        if new := [number for number in numbers if number not in self._fits and number not in self.failures]:
            fits = work.map(_fit_or_reason, ((self.candidates[number], self.sample) for number in new))
            self._fits |= dict(zip(new, fits, strict=True))
        found = {number: self.failures.get(number) or self._fits[number] for number in numbers}
        return {number: f"on all rows, {reason}" for number, reason in found.items() if isinstance(reason, str)}

    def plain_fit(self, number: int) -> Fitted | None:
        """In full detail. None for a candidate that an engine has fitted."""
        if failure := self.try_fits([number], Work()):
            raise FitError(f"The candidate failed {failure[number]}")
        fit = self._fits.get(number)
        assert not isinstance(fit, str)
        return fit

    def at_hand(self, wanted: Container[Procedure], detail: Detail) -> dict[Any, Fitted]:
        """Fits of those candidates that their engines need not solve again."""
        places = {self.candidates[n]: place for n, place in self.places.items() if self.candidates[n] in wanted}
        fits = {candidate: engine.fitted(member, detail) for candidate, (engine, member) in places.items()}
        return {candidate: fit for candidate, fit in fits.items() if fit is not None}

    def k(self, number: int) -> float:
        if number not in self.places:
            return self.evidence(number).k
        engine, member = self.places[number]
        return engine.k(member)

    @np.errstate(all="ignore")
    def evidence(self, number: int) -> Evidence:
        if number in self.places:
            engine, member = self.places[number]
            return engine.evidence(member)
        with suppress(FitError):
            fit = self.plain_fit(number)
            assert fit is not None
            if fit.chosen is not None:  # the likelihood of a winner says nothing of the search that found it
                note = Note(f"searched again in each fold; on all rows, {fit.chosen[0]}")
                return Evidence(fit.evidence.k, problems=[note])
            return replace(fit.evidence, problems=list(dict.fromkeys([*fit.problems, *fit.evidence.problems])))
        return Evidence()

    @cached_property
    def loo_mse(self) -> np.ndarray:
        values = np.full(len(self.candidates), np.nan)
        for engine in self.engines:
            values[engine.numbers] = engine.loo_mse()
        return values

    @np.errstate(all="ignore")
    def in_sample(self, which: Which, skipped: Container[int] = ()) -> Forecast:
        """Those that are `skipped`, or fail, get NaN."""
        predicted: dict[int, Distribution] = {}
        for engine, positions, members in self.by_engine(which):
            predicted.update(zip(positions, engine.in_sample(members, self.detail), strict=True))
        for position, number in enumerate(which.tolist()):
            with suppress(ModselError):
                if number not in skipped and (fit := self.plain_fit(number)) is not None:
                    predicted[position] = fit.predict(self.sample)
        if len(which) == len(predicted) == 1:  # nothing to copy
            return Forecast.of(predicted[0])
        builder = ForecastBuilder(len(which), 1, len(self.sample), self.shape, self.detail > Detail.MEANS)
        for position, distribution in predicted.items():
            builder.put(position, EVERY, distribution)
        return builder.forecast()


def _fit_or_reason(candidate: Procedure, sample: Sample) -> Fitted | str:
    try:
        return candidate.fit(sample, Detail.INFERENCE)
    except ModselError as error:
        return str(error)
