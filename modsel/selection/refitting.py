"""How much an outer score varies with the rows that trained its models.

A score that the fit optimises is flat near the fit, so held-out rows show all of its variance. Others, such as
sensitivity, move with the coefficients and the threshold, and the folds share most of that error.

Score fold k's model on all the rows: call that g_k. To first order g_k is a mean over its m_k training rows, so
cov(g_j, g_k) is proportional to C_jk = (rows in both) / (m_j m_k). The mean over folds then has the variance
var(g) mean(C) / (mean of C's diagonal - mean of the rest). For K folds, that is the jackknife.

Folds in time, or with buffers, would ask a model about rows far from any that it serves. They are scored on the rows
that all of them train on, and get no such term where those are few.

An estimator scores too well on its training rows, so its g_k is compared only with those of the same estimator. Where
folds differ in size, so would the share of those rows: it is scored on its training rows alone, and in time, where
sizes differ most, not at all.

A learned threshold sits in one of many dips in a rough curve of cost, and a few folds often all find the same dip.
So it is also learned again from held-out predictions whose units are weighted at random. Half of that variance stands
for the folds' mean threshold, a figure set by simulation, and the larger of the two estimates is taken.
"""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import replace

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from modsel.algebra.membership import Membership
from modsel.errors import ModselError
from modsel.sample.rows import Sample
from modsel.scoring.forecast import Forecast
from modsel.scoring.metrics import Metric
from modsel.scoring.scores import Scores
from modsel.scoring.tiles import Tile
from modsel.scoring.uncertainty import Z
from modsel.selection.calibration import cheapest_threshold
from modsel.selection.choice import FittedChoice
from modsel.selection.contest import Target
from modsel.selection.procedure import Selection

_MOST_WATCHED = 20
_DRAWS = 20


def watched_folds(metrics: Iterable[Metric], membership: Membership) -> set[int]:
    """Those whose models are needed."""
    if all(metric.is_flat for metric in metrics):
        return set()
    return set(np.linspace(0, membership.count - 1, _MOST_WATCHED).round().astype(int).tolist())


@np.errstate(all="ignore")
def training_variances(
    target: Target, sample: Sample, membership: Membership, fits: Mapping[int, FittedChoice]
) -> dict[str, float]:
    """By metric, widened by Student's allowance for the few folds that they rest on."""
    if len(fits) < 2:
        return {}
    metrics = [metric for metric in target.metrics.values() if not metric.is_flat]
    masks = np.vstack([membership.training(slice(fold, fold + 1)) for fold in fits])
    sizes, common = masks.sum(axis=1), masks.all(axis=0)
    if membership.kept is not None and 2 * common.sum() < sizes.min():
        return {}
    shared = sample if membership.kept is None else sample.take(np.flatnonzero(common))
    scores, kinds = np.full((len(fits), len(metrics)), np.nan), []
    for own, fit, mask in zip(scores, fits.values(), masks, strict=True):
        assert fit.chosen
        name, choice = fit.chosen
        kinds.append(name if choice.can_memorise else "")
        if not choice.can_memorise:
            own[:] = _scores(target, metrics, fit, shared)
        elif membership.kept is None:
            own[:] = _scores(target, metrics, fit, shared if np.ptp(sizes) <= 1 else sample.take(mask.nonzero()[0]))

    alike = pd.DataFrame(scores).groupby(np.array(kinds))
    freedom = (alike.count() - 1).clip(lower=0).sum()
    spread = (alike.var(ddof=0) * alike.count()).sum() / freedom
    counts = np.ones(len(sample)) if sample.counts is None else sample.counts
    shares = masks / (masks @ counts)[:, None]
    overlap = (shares * counts) @ shares.T
    apart = (overlap.diagonal().mean() - overlap.mean()) * len(fits) / (len(fits) - 1)
    variances = spread * overlap.mean() / apart * (stdtrit(freedom, 0.975) / Z) ** 2
    return {metric.name: one for metric, one in zip(metrics, variances, strict=True) if np.isfinite(one)}


@np.errstate(all="ignore")
def threshold_variances(selection: Selection, scores: Scores) -> dict[str, float]:
    """By metric, from a Bayesian bootstrap of the threshold."""
    if (costs := selection.options.costs) is None:
        return {}
    metrics = [metric for metric in selection.target.metrics.values() if metric.decides and not metric.is_flat]
    tile, units = scores.out_of_fold.tile(np.zeros(1, int), slice(0, 1)), scores.units
    rows, generator = tile.membership.ids[0] >= 0, np.random.default_rng(0)
    drawn = []
    for _ in range(_DRAWS):
        if units.codes is None:
            weights = generator.gamma(tile.truth.observations) / tile.truth.observations
        else:
            weights = generator.exponential(size=units.count)[units.codes]
        shares = (tile.truth.shares * weights)[rows]
        threshold = cheapest_threshold(tile.means[0, 0, rows], tile.y[rows], shares, costs["fn"], costs["fp"])
        redrawn = replace(tile, forecast=Forecast(tile.means), threshold=threshold)
        drawn.append([metric.scores(redrawn)[0, 0] for metric in metrics])
    return dict(zip((metric.name for metric in metrics), np.nan_to_num(np.var(drawn, axis=0, ddof=1)) / 2, strict=True))


def _scores(target: Target, metrics: list[Metric], fit: FittedChoice, sample: Sample) -> np.ndarray:
    truth, scores = target.truth(sample), np.full(len(metrics), np.nan)
    with suppress(ModselError):  # a model or a metric may be undefined on rows that it was never meant for
        tile = Tile(truth, Forecast.of(fit.predict(sample)), truth.one_fold, target.threshold)
        for number, metric in enumerate(metrics):
            scores[number] = metric.scores(tile)[0, 0]
    return scores
