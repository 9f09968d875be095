"""A Selection, run inside each outer fold and scored outside it."""

from dataclasses import replace
from typing import Any

import numpy as np

from modsel.distributions.base import Distribution
from modsel.errors import ModselError
from modsel.folds.base import Folds
from modsel.models.crossfit import cross_fitted
from modsel.models.findings import Detail
from modsel.models.work import Work
from modsel.sample.rows import Sample
from modsel.scoring.forecast import Forecast, ForecastBuilder
from modsel.scoring.scores import Scores
from modsel.scoring.tiles import OutOfFold
from modsel.selection.choice import Choice
from modsel.selection.procedure import Selection
from modsel.selection.refitting import threshold_variances, training_variances, watched_folds


class OuterFolds:
    def __init__(self, selection: Selection, sample: Sample, folds: Folds, each: Work) -> None:
        """`each` is one fold's share of the work."""
        target, membership = selection.target, folds.membership
        self._sample, self._membership, self._threshold = folds.to_fit(sample), membership, target.threshold
        self._detail = Detail.DISTRIBUTION if selection.decides else target.detail
        if any(one.is_slow for one in selection.contest.candidates.values()):  # more, and more even, tasks are inside
            inner, work = replace(selection, work=each), Work()
        else:
            inner, work = selection, each.part(membership.count)
        watched = watched_folds(target.metrics.values(), membership)
        crossed = cross_fitted([inner], self._sample, membership, self._detail, work, watched)
        if crossed.failures:
            raise ModselError(
                f"The inner selection (cv=) failed {crossed.failures[0].replace('in fold', 'in outer fold', 1)}"
            )
        refits: Any = crossed.refits[0]
        self.choices: list[Choice] = [refit.chosen[1] for refit in refits.values()]  # by fold
        self.problems = crossed.problems(0)

        self.truth, self._dependence = target.truth(folds.to_score(sample)), target.dependence(folds, sample)
        self.forecast = crossed.held_out(np.array([0]), slice(0, membership.repeats))
        self.raw = self.forecast.uncalibrated()
        self.scores = self._scored(self.forecast)
        self.raw_scores = None if self.raw is None else self._scored(self.raw)

        # By metric, the variance that held-out rows cannot show.
        self.from_training = training_variances(
            target, self._sample, membership, {f: refits[f].fit for f in sorted(watched)}
        )
        for name, variance in threshold_variances(selection, self.scores).items():
            self.from_training[name] = max(self.from_training.get(name, 0), variance)

    def _scored(self, forecast: Forecast) -> Scores:
        return Scores(OutOfFold(self.truth, self._membership, 1, forecast.part, self._threshold), self._dependence)

    def first_held_out(self) -> tuple[np.ndarray, Distribution]:
        """The rows that the folds score, and the whole distribution for each in the first fold that does."""
        membership, forecast = self._membership, self.forecast
        rows, cells = membership.first_cells()
        if self._detail is Detail.MEANS and not self.choices[0].shape:
            # The folds kept too little, but they need not choose again.
            builder = ForecastBuilder(1, membership.repeats, membership.n, (), with_distributions=True)
            for fold in np.unique(membership.ids.ravel()[cells]).tolist():
                fit = self.choices[fold].fit(self._sample.take(membership.train(fold)), Detail.DISTRIBUTION)
                builder.put(0, membership.cells.of(fold), fit.predict(self._sample.take(membership.test(fold))))
            forecast = builder.forecast()
        return rows, forecast.distribution(0).take(cells)
