"""Rules: standings in, and out the share of each candidate in what is chosen."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial

import numpy as np

from modsel.errors import FitError
from modsel.models.average import heaviest
from modsel.models.base import Candidate
from modsel.selection.remarks import reasons
from modsel.selection.stacking import stacked_shares
from modsel.selection.standings import Standings


@dataclass(frozen=True, eq=False)
class Shares:
    by_row: np.ndarray  # less than 1 in all, where a search has models that the table does not show
    members: Mapping[Candidate, float]  # what must be fitted

    @classmethod
    def of_rows(cls, standings: Standings, by_row: np.ndarray) -> Shares:
        return cls(by_row, {standings.candidates[row]: by_row[row] for row in heaviest(by_row)})

    @classmethod
    def only(cls, standings: Standings, row: int) -> Shares:
        return cls.of_rows(standings, (np.arange(len(standings.names)) == row).astype(float))

    def leader(self, standings: Standings) -> str:
        """The name with the largest share; of equals, the higher ranked."""
        return standings.names[standings.order[self.by_row[standings.order].argmax()]]


@dataclass(frozen=True)
class Rule:
    """In its wording, {best} is the like of "lowest CV RMSE", and {criterion} is the one behind the weights."""

    shares: Callable[[Standings], Shares]
    reason: str  # why the leader leads
    method: str  # for the methods paragraph
    mixture: str = ""  # what is chosen, unless that is one candidate
    columns: tuple[str, ...] = ()  # that the table then prints
    needs_metric: bool = False
    needs_k: bool = False
    needs_likelihoods: bool = False


def _top(standings: Standings) -> Shares:
    return Shares.only(standings, standings.order[0])


def _simplest_within_se(is_paired: bool, standings: Standings) -> Shares:
    order, losses = standings.order, standings.losses
    bound = np.full(len(order), standings.scores.fold_se(standings.contest.metric, order[:1])[0])
    if is_paired:
        bound = np.minimum(bound, standings.spread(order[0]).diff_se)
    within = [one for one in order if losses[one] - losses[order[0]] <= bound[one] or one == order[0]]
    return Shares.only(standings, min(within, key=standings.complexity.__getitem__))  # of equals, the better scorer


def _akaike(standings: Standings) -> Shares:
    weights = standings.akaike
    if not weights.are_known:
        raise FitError(
            "rule='average' needs every subset's weight, and branch and bound finds only the best. Give subsets() a "
            "within=, or use rule='min'."
        )
    if not weights.counted_once.any():
        raise FitError(
            f"rule='average' needs likelihoods, and no candidate has one. {reasons(standings)} Use rule='min'."
        )
    members = {standings.candidates[row]: weight for row, weight in weights.plain.items()}
    for shortlist, own in weights.searched:
        if own.any():
            members |= shortlist.members(own)
    pairs = list(members.items())
    return Shares(weights.counted_once, dict(pairs[place] for place in heaviest(np.array(list(members.values())))))


def _stack(standings: Standings) -> Shares:
    ranked = standings.order[np.isfinite(standings.losses[standings.order])]
    return Shares.of_rows(standings, stacked_shares(standings.scores.out_of_fold, standings.contest.metric, ranked))


def _one_se(is_paired: bool, reason: str) -> Rule:
    method = f"We chose the candidate that was the {reason}."
    return Rule(partial(_simplest_within_se, is_paired), reason, method, needs_metric=True, needs_k=True)


RULES = {
    "min": Rule(_top, "{best}", "We chose the candidate with the {best}."),
    "1se": _one_se(True, "simplest within both SEs of the {best}"),
    "1se_classic": _one_se(False, "simplest within one SE of the {best}"),
    "average": Rule(
        _akaike,
        "heaviest in an average by Akaike weights",
        "Predictions average the candidates by their {criterion} weights.",
        mixture="average by Akaike weights",
        columns=("delta_{criterion}", "weight"),
        needs_likelihoods=True,
    ),
    "stack": Rule(
        _stack,
        "largest share in the stack with the {best}",
        "Predictions stack the candidates, with the shares, non-negative and summing to 1, that gave the {best}.",
        mixture="stack",
        columns=("share",),
        needs_metric=True,
    ),
}
