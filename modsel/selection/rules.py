"""Rules: standings in, a weight for each candidate out."""

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from modsel.errors import FitError

if TYPE_CHECKING:
    from modsel.selection.standings import Standings


class Rule(NamedTuple):
    weigh: Callable[["Standings"], np.ndarray]
    reason: str  # {best} is the like of "lowest CV RMSE"
    needs_folds: bool = False


def _only(standings: "Standings", chosen: int) -> np.ndarray:
    return (np.arange(len(standings.names)) == chosen).astype(float)


def _top(standings: "Standings") -> np.ndarray:
    return _only(standings, standings.order[0])


def _simplest_within_se(paired: bool, standings: "Standings") -> np.ndarray:
    order, losses = standings.order, standings.losses
    bound = np.full(len(order), standings.cv.fold_se(standings.metric, order[:1])[0])
    if paired:
        bound = np.minimum(bound, standings.spread(order[0]).diff_se)
    within = [one for one in order if losses[one] - losses[order[0]] <= bound[one] or one == order[0]]
    return _only(standings, min(within, key=standings.complexity.__getitem__))  # of equals, the better scorer


def _akaike(standings: "Standings") -> np.ndarray:
    weights = np.nan_to_num(standings.akaike_weights)
    if not weights.any():
        raise FitError(
            f"rule='average' needs likelihoods, and no candidate has one. {standings.reasons()} Use rule='min'."
        )
    return weights


RULES = {
    "min": Rule(_top, "{best}"),
    "1se": Rule(partial(_simplest_within_se, True), "simplest within both SEs of the {best}", True),
    "1se_classic": Rule(partial(_simplest_within_se, False), "simplest within one SE of the {best}", True),
    "average": Rule(_akaike, "heaviest in an average by Akaike weights"),
}
