"""The held-out predictions of a mixture of candidates, and their scores."""

from typing import Any

import numpy as np

from modsel.distributions.base import Distribution, Point
from modsel.distributions.discrete import Classes
from modsel.distributions.mixture import mixed
from modsel.errors import FitError
from modsel.models.average import MOST_MIXED, heaviest, thinned
from modsel.models.crossfit import cross_fitted
from modsel.models.findings import Detail
from modsel.models.work import Work
from modsel.scoring.forecast import Forecast
from modsel.scoring.metrics import Metric
from modsel.scoring.tiles import OutOfFold, Tile
from modsel.selection.standings import Standings


def held_out(out_of_fold: OutOfFold, candidate: int) -> Distribution:
    return out_of_fold.tile(np.array([candidate])).forecast.distribution(0)


def mixed_held_out(out_of_fold: OutOfFold, shares: np.ndarray) -> Distribution:
    """Over all cells."""
    which = heaviest(shares)
    own = shares[which] / shares[which].sum()
    has_distributions = bool(out_of_fold.tile(which[:1]).forecast.distributions)
    if has_distributions and len(which) <= MOST_MIXED:
        return mixed([held_out(out_of_fold, number) for number in which], own)
    mean: Any = sum(share * held_out(out_of_fold, number).mean for number, share in zip(which, own, strict=True))
    if not has_distributions:
        return Classes(mean) if mean.ndim > 1 else Point(mean)
    few = thinned(own, MOST_MIXED)
    return mixed([held_out(out_of_fold, which[place]) for place in few], few.values(), mean)


def scores_by_repeat(out_of_fold: OutOfFold, metric: Metric, distribution: Distribution) -> np.ndarray:
    forecast = Forecast.of(distribution, out_of_fold.membership.repeats)
    return metric.scores(Tile(out_of_fold.truth, forecast, out_of_fold.membership, out_of_fold.threshold))[0]


def first_held_out(standings: Standings, shares: np.ndarray) -> tuple[np.ndarray, Distribution]:
    """The rows that the folds score, and the mixture's whole distribution for each in the first fold that does."""
    assert standings.cv is not None
    out_of_fold, which, whole = standings.scores.out_of_fold, heaviest(shares), standings.cv.fits.whole
    if which[0] in standings.failures:
        raise FitError(f"The candidate failed {standings.failures[which[0]]}")
    if whole.detail is Detail.MEANS and not whole.shape:  # then the folds kept too little
        membership, candidates = out_of_fold.membership.first_pass(), [whole.candidates[number] for number in which]
        fits = cross_fitted(candidates, whole.sample, membership, Detail.DISTRIBUTION, Work())
        out_of_fold = OutOfFold(out_of_fold.truth, membership, len(which), fits.held_out, out_of_fold.threshold)
        shares = shares[which]
    rows, cells = out_of_fold.membership.first_cells()
    return rows, mixed_held_out(out_of_fold, shares).take(cells)
