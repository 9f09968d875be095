"""One fold by plain refitting, and what such folds have to report."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from modsel.distributions.base import Distribution, count_undefined
from modsel.errors import FitError, ModselError, counted
from modsel.models.base import Fitted, Procedure
from modsel.models.findings import Detail
from modsel.notes import Note
from modsel.sample.rows import Sample

_IMPOSSIBLE = Note("predicted an impossible, negative mean", "try the log link")


@dataclass(frozen=True)
class Refit:
    predicted: Distribution | None = None  # None where predictions are too many to keep
    fit: Fitted | None = None  # kept in their place, or in a watched fold
    problems: Sequence[Note] = ()
    unseen: Mapping[str, np.ndarray] = field(default_factory=dict)  # rows of the sample, by factor
    chosen: tuple[str, Procedure] | None = None
    failure: str | None = None


def refit(
    candidates: Mapping[int, Procedure],
    sample: Sample,
    train: np.ndarray,
    test: np.ndarray,
    detail: Detail,
    keep: bool = True,
    is_watched: bool = False,
) -> dict[int, Refit]:
    """Fit to the `train` rows and predict the `test` rows. Unless `keep`, a small fit stands for its predictions."""
    training, testing, done = sample.take(train), sample.take(test), {}
    for number, candidate in candidates.items():
        try:
            fit = candidate.fit(training, detail)
            predicted = fit.predict(testing)
            if bad := count_undefined(predicted.mean):
                raise FitError(f"its prediction is undefined in {counted(bad, 'row')}")
        except ModselError as error:
            done[number] = Refit(failure=str(error))
            continue
        unseen = {label: test[rows] for label, rows in fit.unseen(testing).items()}
        problems = [*fit.problems, _IMPOSSIBLE] if fit.is_positive and predicted.mean.min() < 0 else fit.problems
        if keep or candidate.engines is None:
            done[number] = Refit(predicted, fit if is_watched else None, problems, unseen, fit.chosen)
        else:
            done[number] = Refit(None, fit, problems, unseen, fit.chosen)
    return done


def told_once(refits: Iterable[Refit], known: Sequence[Note], folds: int, unseen_as: str) -> list[Note]:
    """The problems of one candidate's refits, apart from those already `known`."""
    counts: Counter[Note] = Counter()
    unseen: dict[str, set[int]] = defaultdict(set)
    for one in refits:
        counts.update(problem for problem in one.problems if problem not in known)
        for label, rows in one.unseen.items():
            unseen[label].update(rows.tolist())
    if len(aliased := [problem for problem in counts if problem.topic == "aliasing"]) > 2:
        counts[Note("various columns aliased and dropped")] = sum(counts.pop(problem) for problem in aliased)

    told = []
    for label, lacking in sorted(unseen.items()):
        before, after = f"{label} had a level unseen in training for ", f", scored {unseen_as}"
        told.append(Note(before + counted(len(lacking), "row") + after, figure=(before, len(lacking), f" rows{after}")))
    for problem, count in counts.items():
        unjudged = ", so the folds cannot judge that term" if count == folds and problem.topic == "aliasing" else ""
        before, after = f"{problem.fact} in ", f" of {counted(folds, 'fold')}{unjudged}"
        told.append(replace(problem, fact=f"{before}{count:,}{after}", figure=(before, count, after)))
    return told
