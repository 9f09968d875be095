"""A Selection is the whole procedure of choosing. It is itself a Candidate, so it can be cross-validated."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from modsel.folds.base import Dependence, Folds, Scheme
from modsel.formula.response import Response
from modsel.formula.syntax import Formula
from modsel.models.average import Average, heaviest
from modsel.models.base import Candidate, Fit
from modsel.models.families.base import Family
from modsel.models.work import Work
from modsel.notes import Note
from modsel.sample.rows import Sample
from modsel.scoring.metrics import Metric
from modsel.scoring.predictions import Forecast, Kind, Truth
from modsel.selection.calibration import CALIBRATIONS, Calibration, cheapest_threshold
from modsel.selection.options import Options
from modsel.selection.rules import RULES
from modsel.selection.standings import Standings


@dataclass(frozen=True, eq=False)
class Choice(Fit):
    """The chosen model, with the calibration and threshold that go with it."""

    name: str
    candidate: Candidate
    fit: Fit
    calibration: Calibration | None = None
    threshold: float | None = None

    @property
    def chosen(self) -> tuple[str, Candidate]:  # type: ignore[override]
        return self.name, self.candidate

    @property
    def problems(self) -> list[Note]:  # type: ignore[override]
        return list(self.fit.problems)

    @property
    def formulas(self) -> list[Formula]:
        return self.fit.formulas

    @property
    def description(self) -> str:
        """What makes the predictions, which a name does not always say."""
        if isinstance(self.candidate, Average):
            return f"the average by Akaike weights, led by {self.name}"
        return self.name if self.fit.chosen is None else self.fit.chosen[0]

    def predict(self, sample: Sample) -> Forecast:
        forecast = replace(self.fit.predict(sample), threshold=self.threshold)
        if self.calibration is None:
            return forecast
        return replace(forecast, means=self.calibration(forecast.means), raw=forecast.means)

    def refitted(self, sample: Sample) -> "Choice":
        """Only the model is fitted again: what a search found, the calibration and the threshold stay."""
        name, candidate = self.fit.chosen or self.chosen
        return replace(self, name=name, candidate=candidate, fit=candidate.fit(sample))


@dataclass(frozen=True, eq=False)
class Selection(Candidate):
    candidates: Mapping[str, Candidate]
    response: Response  # the scale that every candidate is scored on
    families: tuple[Family, ...]  # of the candidates that have one
    kind: Kind
    scheme: Scheme | None
    by: str
    metrics: Mapping[str, Metric]
    options: Options
    structure: Scheme | None  # whichever scheme, or the split, names groups, time or space
    work: Work = Work()

    @property
    def has_criteria(self) -> bool:
        """A density cannot be ranked against a probability mass."""
        return len({family.kind == "continuous" for family in self.families}) < 2

    def truth(self, sample: Sample) -> Truth:
        names = {name for metric in self.metrics.values() for name in metric.columns}
        columns = {name: sample.numbers(name, "metric's") for name in names}
        return Truth(
            self.response.y(sample), self.response.weights(sample), self.kind, columns, sample.counts, sample.exposure
        )

    def classes(self, sample: Sample) -> np.ndarray | None:
        return None if self.response.classes is None else self.response.y(sample).astype(np.int8)

    def dependence(self, folds: Folds, sample: Sample) -> Dependence:
        """Among the rows that the folds score. Related rows stay so in folds that were made without regard to it."""
        if folds.dependence.groups is not None or folds.dependence.time is not None:
            return folds.dependence
        scored = folds.to_score(sample)
        if self.structure is not None:
            return self.structure.dependence(scored)
        assert folds.scheme is not None
        return folds.scheme.found_dependence(scored, self.response.y(scored))

    def fit(self, sample: Sample) -> Choice:
        return self.choose(Standings(self, sample, self.work))

    def weigh(self, standings: Standings) -> tuple[int, np.ndarray]:
        """The chosen candidate, or the heaviest, and the weight of each."""
        while True:
            order, weights = standings.order, RULES[self.options.rule].weigh(standings)
            if standings.can_fit([number := int(order[weights[order].argmax()])], Work()):
                return number, weights

    def choose(self, standings: Standings, voted: tuple[str, Candidate] | None = None) -> Choice:
        """What the rule chooses, unless a candidate was `voted` in."""
        if voted is not None and voted[0] not in standings.names:  # a subset outside this shortlist
            return Choice(*voted, voted[1].fit(standings.sample))
        number, weights = self.weigh(standings)
        if voted is not None:
            number = standings.names.index(voted[0])
            weights = (np.arange(len(weights)) == number).astype(float)
        if self.options.rule == "average":
            candidate = _average(standings)
            choice = Choice(standings.names[number], candidate, candidate.fit(standings.sample))
        else:
            choice = Choice(standings.names[number], standings.candidates[number], standings.fitted.fit(number))
        return (
            self._with_decisions(choice, standings, weights) if self.options.calibrate or self.options.costs else choice
        )

    def _with_decisions(self, choice: Choice, standings: Standings, weights: np.ndarray) -> Choice:
        out_of_fold, which, options = standings.cv.out_of_fold, heaviest(weights), self.options
        rows, probability = out_of_fold.row_means(which, weights[which])
        y, shares = out_of_fold.truth.y[rows], out_of_fold.truth.shares[rows]
        if options.calibrate is not None:
            trials = self.response.trials(standings.crossed.sample) if self.response.has_trials else 1
            count = (trials * out_of_fold.truth.observations)[rows].sum()
            calibration = CALIBRATIONS[options.calibrate].learn(probability, y, shares, count)
            choice, probability = replace(choice, calibration=calibration), calibration(probability)
        if options.costs is None:
            return choice
        return replace(
            choice, threshold=cheapest_threshold(probability, y, shares, options.costs["fn"], options.costs["fp"])
        )


def _average(standings: Standings) -> Average:
    plain, searches = standings.weighted_parts()
    members = [standings.candidates[number] for number in plain]
    members += [searched.fitter.average(searched.subsets, own) for searched, own in searches if own.any()]
    weights = np.array([*plain.values(), *(own.sum() for _, own in searches if own.any())])
    some = heaviest(weights)
    return Average([members[number] for number in some], weights[some])
