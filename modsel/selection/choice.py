"""What a selection settled on. It can be fitted again, to any rows, without choosing anything anew."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from modsel.distributions.base import Distribution
from modsel.distributions.calibrated import Calibrated
from modsel.distributions.discrete import Binomial
from modsel.formula.design import Design
from modsel.formula.response import Response
from modsel.formula.syntax import Formula
from modsel.models.average import Average
from modsel.models.base import Candidate, Fitted, Procedure
from modsel.models.families.weights import precisions_of
from modsel.models.findings import Detail, Evidence
from modsel.notes import Note
from modsel.sample.rows import Sample
from modsel.scoring.truth import BINARY
from modsel.selection.calibration import Calibration

_MOST_PROBLEMS = 5

KnownFits = Mapping[Candidate, Fitted]  # in full detail, and too costly to make again


@dataclass(frozen=True, eq=False)
class Decisions:
    """What was learned from out-of-fold probabilities."""

    response: Response
    calibration: Calibration | None
    threshold: float | None

    def calibrated(self, means: np.ndarray) -> np.ndarray:
        return means if self.calibration is None else self.calibration(means)

    def distribution(self, means: np.ndarray, sample: Sample) -> Distribution:
        trials = precisions_of(self.response, BINARY, sample)
        raw = None if self.calibration is None else Binomial(means, trials)
        return Calibrated(self.calibrated(means), trials, raw, self.threshold)


@dataclass(frozen=True, eq=False)
class Choice(Procedure):
    name: str  # of its row in the table, or of its leader's
    description: str  # of what makes the predictions, which a name does not always say
    members: Mapping[Candidate, float] = field(repr=False)  # with their shares
    is_mixture: bool = False
    decisions: Decisions | None = None
    is_selected: bool = True  # whether the rows chose it from among others

    @property
    def formulas(self) -> list[Formula]:
        return [member.setting.formula for member in self.members]

    @property
    def shape(self) -> tuple[int, ...]:
        return next(iter(self.members)).shape

    @property
    def penalty(self) -> float:
        """Of a path's step; of a mixture of steps, the heaviest's."""
        return max(self.members, key=self.members.__getitem__).penalty

    @property
    def unseen_as(self) -> str:
        return " or ".join(dict.fromkeys(member.unseen_as for member in self.members))

    @property
    def can_memorise(self) -> bool:
        return any(member.can_memorise for member in self.members)

    def fit(self, sample: Sample, detail: Detail, known: KnownFits | None = None) -> FittedChoice:
        fits = [(known or {}).get(member) or member.fit(sample, detail) for member in self.members]
        shares = np.array(list(self.members.values()))
        model = Average.of(fits, shares / shares.sum(), detail) if self.is_mixture else fits[0]
        by_share = [fits[number] for number in np.argsort(-shares, kind="stable").tolist()]
        problems = list(dict.fromkeys(problem for fit in by_share for problem in fit.problems))[:_MOST_PROBLEMS]
        return FittedChoice(model, self.decisions, problems, by_share[0].evidence, (self.name, self))


@dataclass(frozen=True, eq=False)
class FittedChoice(Fitted):
    model: Fitted  # before any calibration
    decisions: Decisions | None
    problems: Sequence[Note] = field()
    evidence: Evidence = field()  # of the member with the largest share
    chosen: tuple[str, Choice] | None = field()

    @property
    def designs(self) -> Sequence[Design]:
        return self.model.designs

    @property
    def is_positive(self) -> bool:
        return self.model.is_positive

    def means(self, sample: Sample) -> np.ndarray:
        means = self.model.means(sample)
        return means if self.decisions is None else self.decisions.calibrated(means)

    def predict(self, sample: Sample) -> Distribution:
        if self.decisions is None:
            return self.model.predict(sample)
        return self.decisions.distribution(self.model.means(sample), sample)
