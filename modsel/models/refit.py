"""One fold by plain refitting, and what such folds have to report."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from modsel.errors import FitError, ModselError, counted
from modsel.models.base import Candidate, Fit
from modsel.models.regression.candidate import Regression
from modsel.notes import Note
from modsel.sample.rows import Sample
from modsel.scoring.predictions import Forecast

_IMPOSSIBLE = Note("predicted an impossible, negative mean", "try the log link")


@dataclass(frozen=True)
class Refit:
    forecast: Forecast | Fit | None  # the fit itself, where predictions are too many to keep
    problems: Sequence[Note] = ()
    unseen: Mapping[str, np.ndarray] | None = None  # rows, by factor
    chosen: tuple[str, Candidate] | None = None
    failure: str | None = None
    fit: Fit | None = None  # in a watched fold


def refit(
    candidates: Mapping[int, Candidate],
    sample: Sample,
    train: np.ndarray,
    test: np.ndarray,
    keep: bool,
    watched: bool = False,
) -> dict[int, Refit]:
    """Fit to the `train` rows and predict the `test` rows. Unless `keep`, a regression's predictions are let go."""
    training, testing, done = sample.take(train), sample.take(test), {}
    for number, candidate in candidates.items():
        try:
            fit = candidate.fit(training)
            forecast = fit.predict(testing)
            if bad := np.count_nonzero(~np.isfinite(forecast.means)):
                raise FitError(f"its prediction is undefined in {counted(bad, 'row')}")
        except ModselError as error:
            done[number] = Refit(None, failure=str(error))
            continue
        unseen = {label: test[rows] for label, rows in forecast.unseen.items()}
        kept = forecast if keep or not isinstance(candidate, Regression) else fit
        problems = [*fit.problems, _IMPOSSIBLE] if forecast.impossible else fit.problems
        done[number] = Refit(kept, problems, unseen, fit.chosen, fit=fit if watched else None)
    return done


def told_once(refits: Iterable[Refit], known: Sequence[Note], folds: int) -> list[Note]:
    """The problems of one candidate's refits, apart from those already `known`."""
    counts: Counter[Note] = Counter()
    unseen: dict[str, set[int]] = defaultdict(set)
    for one in refits:
        counts.update(problem for problem in one.problems if problem not in known)
        for label, rows in (one.unseen or {}).items():
            unseen[label].update(rows.tolist())
    if len(aliased := [problem for problem in counts if problem.topic == "aliasing"]) > 2:
        counts[Note("various columns aliased and dropped")] = sum(counts.pop(problem) for problem in aliased)

    told = [
        Note(f"{label} had a level unseen in training for {counted(len(rows), 'row')}, scored at the average")
        for label, rows in unseen.items()
    ]
    for problem, count in counts.items():
        unjudged = ", so the folds cannot judge that term" if count == folds and problem.topic == "aliasing" else ""
        told.append(replace(problem, fact=f"{problem.fact} in {count:,} of {counted(folds, 'fold')}{unjudged}"))
    return told
