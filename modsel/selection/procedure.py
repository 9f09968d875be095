"""A Selection is the whole procedure of choosing, so it can itself be cross-validated."""

from dataclasses import dataclass, replace

import numpy as np

from modsel.errors import FitError
from modsel.models.average import heaviest
from modsel.models.base import Candidate, Fitted, Procedure
from modsel.models.findings import Detail
from modsel.models.work import Work
from modsel.sample.rows import Sample
from modsel.selection.calibration import CALIBRATIONS, cheapest_threshold
from modsel.selection.choice import Choice, Decisions, FittedChoice, KnownFits
from modsel.selection.contest import Contest, Target, detail_for
from modsel.selection.options import Options
from modsel.selection.remarks import reasons
from modsel.selection.rules import RULES, Rule, Shares
from modsel.selection.standings import Standings


@dataclass(frozen=True, eq=False)
class Selection(Procedure):
    contest: Contest
    options: Options
    work: Work = Work()

    @property
    def target(self) -> Target:
        return self.contest.target

    @property
    def shape(self) -> tuple[int, ...]:
        return self.target.response.shape

    @property
    def rule(self) -> Rule:
        return RULES[self.options.rule]

    @property
    def decides(self) -> bool:
        """Whether it learns a calibration or a threshold."""
        return bool(self.options.calibrate or self.options.costs)

    def fit(self, sample: Sample, detail: Detail) -> FittedChoice:
        standings = Standings.of(self.contest, sample, detail_for(self.contest.metric), self.work)
        standings, shares = self.share_out(standings)
        choice, known = self.choose(standings, shares)
        return choice.fit(standings.sample, detail, {**standings.whole.at_hand(choice.members, detail), **known})

    def share_out(self, standings: Standings) -> tuple[Standings, Shares]:
        """By the rule. One that leads or gets a share, but cannot be fitted to all rows, leaves the standings."""
        while True:
            if np.isnan(standings.losses).all():
                by = self.contest.by
                raise FitError(
                    f"No candidate can be ranked by {by}. {reasons(standings)} Mend them, or rank by another."
                )
            shares = self.rule.shares(standings)
            deciding = np.union1d(standings.order[:1], np.flatnonzero(shares.by_row))
            if (fitted := standings.without_unfit(deciding, Work())) is standings:
                return standings, shares
            standings = fitted

    def choose(self, standings: Standings, shares: Shares) -> tuple[Choice, KnownFits]:
        choice, known = as_choice(standings, shares, self.rule.mixture)
        return replace(choice, decisions=self._decisions(standings, shares) if self.decides else None), known

    def _decisions(self, standings: Standings, shares: Shares) -> Decisions:
        assert standings.cv is not None
        out_of_fold, which, response = standings.scores.out_of_fold, heaviest(shares.by_row), self.target.response
        rows, probability = out_of_fold.row_means(which, shares.by_row[which])
        y, weights = out_of_fold.truth.y[rows], out_of_fold.truth.shares[rows]
        calibration, threshold = None, None
        if self.options.calibrate is not None:
            trials = response.trials(standings.cv.fits.whole.sample) if response.has_trials else 1
            count = (trials * out_of_fold.truth.observations)[rows].sum()
            calibration = CALIBRATIONS[self.options.calibrate].learn(probability, y, weights, count)
            probability = calibration(probability)
        if (costs := self.options.costs) is not None:
            threshold = cheapest_threshold(probability, y, weights, costs["fn"], costs["fp"])
        return Decisions(response, calibration, threshold)


def as_choice(standings: Standings, shares: Shares, mixture: str = "") -> tuple[Choice, KnownFits]:
    """A search stands for its winner. The fits that the standings have made to all rows come too."""
    fits = {standings.candidates[row]: standings.whole.plain_fit(row) for row in np.flatnonzero(shares.by_row).tolist()}
    members: dict[Candidate, float] = {}
    known: dict[Candidate, Fitted] = {}
    name = description = shares.leader(standings)
    for member, share in shares.members.items():
        if (fit := fits.get(member)) is not None:
            if fit.chosen is not None:
                description, member = fit.chosen  # type: ignore[assignment]
            known[member] = fit
        members[member] = share
    if mixture:
        return Choice(name, f"the {mixture}, led by {name}", members, is_mixture=True), known
    return Choice(name, description, members), known
