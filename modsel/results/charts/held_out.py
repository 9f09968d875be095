"""The plots of predictions for rows that the model did not see."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from modsel.errors import ModselError, one_of
from modsel.folds.base import Folds
from modsel.report import plots
from modsel.results.charts.kinds import MOST_NAMES, Charts
from modsel.results.residuals import QuantileResiduals
from modsel.scoring.auc import roc_curve
from modsel.scoring.decisions import net_benefits
from modsel.scoring.truth import Truth
from modsel.selection.contest import Target


def of_predictions(
    target: Target,
    source: Callable[[], tuple[Truth, Mapping[str, np.ndarray]]],
    classed: Callable[[], tuple[Truth, np.ndarray]],
) -> Charts:
    """`source()` gives the truth and some curves, of which the last is the chosen model's.

    `classed()` gives the truth and the number of the class that each row was given.
    """
    labels = [str(label) for label in target.response.classes or ("non-event", "event")]

    def against_the_rest() -> tuple[Truth, dict[str, tuple[np.ndarray, np.ndarray]]]:
        """By curve, the events and their probabilities."""
        truth, curves = source()
        if not target.kind.has_classes:
            return truth, {name: (truth.y, means) for name, means in curves.items()}
        (means,) = curves.values()
        return truth, dict(zip(labels, zip(truth.indicators.T, means.T, strict=True), strict=True))

    def reliability(ax: Any) -> Any:
        truth, curves = against_the_rest()
        return plots.reliability(curves, truth.weights, truth.counts, ax)

    def roc(ax: Any) -> Any:
        truth, curves = against_the_rest()
        drawn = {
            name: roc_curve(y, means, truth.shares) for name, (y, means) in curves.items() if y.any() and (y < 1).any()
        }
        if not drawn:
            raise ModselError("An ROC curve needs both classes, and these rows hold one. Score more rows.")
        return plots.roc(drawn, ax)

    def decision(ax: Any) -> Any:
        truth, curves = source()
        reach = np.quantile(list(curves.values())[-1], 0.99)  # beyond which hardly anyone is treated
        thresholds = np.linspace(0, np.clip(max(reach, 2 * truth.shares @ truth.y), 0.01, 0.95), 101)
        benefits = {name: net_benefits(truth, means, thresholds) for name, means in curves.items()}
        return plots.decision(thresholds, benefits, net_benefits(truth, np.ones(len(truth.y)), thresholds), ax)

    def confusion(ax: Any) -> Any:
        truth, given = classed()
        seen = truth.indicators if target.kind.has_classes else np.column_stack([1 - truth.y, truth.y])
        counts = np.array([np.bincount(given, truth.shares * own, len(labels)) for own in seen.T])
        return plots.confusion(counts, labels, target.response.factor.label, ax)

    def residuals(ax: Any) -> Any:
        truth, curves = source()
        means = list(curves.values())[-1]
        return plots.residuals(means, truth.y - means, target.response.factor.label, ax)

    if target.kind.has_classes:
        return {"confusion": confusion, "reliability": reliability, "roc": roc}
    of_classes: Charts = {"reliability": reliability, "roc": roc, "confusion": confusion, "decision": decision}
    return (of_classes if target.kind.is_binary else {}) | {"residuals": residuals}


def of_residuals(source: Callable[[], QuantileResiduals]) -> Charts:
    return {"uniformity": lambda ax: source().plot(ax)}


def of_groups(source: Callable[[], pd.DataFrame], target: Target, pooled: Callable[[str], float]) -> Charts:
    def groups(ax: Any, metric: str | None = None) -> Any:
        one_of("metric", name := metric or next(iter(target.metrics)), target.metrics)
        table = source().xs(name, level=1)
        if len(table) > MOST_NAMES:
            raise ModselError(
                f"This plot takes at most {MOST_NAMES} groups, not {len(table):,}. Read .by_group instead."
            )
        label = f"{target.metrics[name].title}, with 95% interval; the line is for all rows"
        return plots.intervals(
            table.set_axis(table.index.astype(str)).sort_values("estimate"), label, pooled(name), False, ax
        )

    return {"groups": groups}


def of_forecasts(target: Target, source: Callable[[], QuantileResiduals], folds: Folds | None) -> Charts:
    """Rows of one period are averaged, and then have no prediction interval."""
    time = getattr(target.structure, "time", None)

    @np.errstate(all="ignore")
    def forecasts(ax: Any) -> Any:
        assert time is not None
        sample, predicted = (held := source()).sample, held.predicted
        truth, codes, periods = target.truth(sample), sample.codes(time), sample.names(time)
        totals = np.bincount(codes, truth.shares)
        frame = pd.DataFrame(np.nan, periods, ["low", "high"])
        for name, values in (("observed", truth.y), ("predicted", predicted.mean)):
            frame[name] = np.bincount(codes, truth.shares * values) / totals
        label = target.response.factor.label
        if len(periods) == len(sample) and not target.kind.is_binary:
            limits = [predicted.for_intervals().quantile(level) for level in (0.025, 0.975)]
            frame[["low", "high"]] = np.transpose(limits)[np.argsort(codes)]
        elif len(periods) < len(sample):
            label = f"mean {label}"
        starts = []
        if folds is not None and folds.dependence.time is not None and folds.membership.repeats == 1:
            starts = [
                codes[np.isin(sample.rows, folds.rows[folds.membership.test(fold)])].min()
                for fold in range(min(len(folds), 31))
            ]
        return plots.forecasts(frame, periods[starts], label, ax)

    return {} if time is None or target.kind.has_classes else {"forecasts": forecasts}
