"""The built-in metrics, and which of them a response gets."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from modsel.errors import ModselError, counted, listing, one_of
from modsel.scoring.auc import Auc
from modsel.scoring.densities import count_deviance, log_bernoulli, log_count
from modsel.scoring.metrics import BuiltIn, Metric
from modsel.scoring.predictions import Forecast, Kind, Tile, Truth


def _of_errors(loss: Callable[[np.ndarray], np.ndarray], tile: Tile) -> np.ndarray:
    """A share of trials is that many events and the rest non-events, each with an error of its own."""
    if not tile.truth.has_shares:
        return loss(tile.errors)
    return tile.y * loss(1 - tile.means) + (1 - tile.y) * loss(-tile.means)


def _squared(tile: Tile) -> np.ndarray:
    return _of_errors(np.square, tile)


def _absolute(tile: Tile) -> np.ndarray:
    return _of_errors(np.abs, tile)


def _log_loss(tile: Tile) -> np.ndarray:
    if tile.truth.kind == "binary":
        return -log_bernoulli(tile.y, tile.means)
    if (exposure := tile.truth.exposure) is None:
        return -log_count(tile.y, tile.means, tile.forecast.alpha)
    return -log_count((tile.y * exposure).round(), tile.means * exposure, None) / exposure  # for each unit of exposure


def _half(_: float) -> float:
    """What a unit of z squared gains in log-likelihood."""
    return 0.5


def _poisson_deviance(tile: Tile) -> np.ndarray:
    return count_deviance(tile.y, tile.means)


def _flagged(tile: Tile) -> np.ndarray:
    return np.where(np.isnan(tile.means), np.nan, tile.flagged)


def _unflagged(tile: Tile) -> np.ndarray:
    return 1 - _flagged(tile)


def _correct(tile: Tile) -> np.ndarray:
    return 1 - _cost(1, 1, tile)


def _cost(miss: float, false_alarm: float, tile: Tile) -> np.ndarray:
    return miss * tile.y + _flagged(tile) * (false_alarm * (1 - tile.y) - miss * tile.y)


def _pinball(level: float, tile: Tile) -> np.ndarray:
    return _of_errors(lambda errors: errors * (level - (errors < 0)), tile)


_RATE: dict[str, Any] = {"greater_is_better": True, "kinds": ("binary",), "bounds": "share"}
_DECIDED: dict[str, Any] = {"decides": True, "is_flat": False, **_RATE}
METRICS: dict[str, Metric] = {
    metric.name: metric
    for metric in (
        BuiltIn("rmse", _squared, label="RMSE", root=True),
        BuiltIn("mse", _squared, label="MSE"),
        BuiltIn("mae", _absolute, label="MAE"),
        BuiltIn("log_loss", _log_loss, label="log loss", kinds=("binary", "count"), worth=_half),
        BuiltIn("poisson_deviance", _poisson_deviance, label="deviance", kinds=("count", "continuous")),
        BuiltIn("brier", _squared, label="Brier", kinds=("binary",), most=1, worth=float),
        Auc("auc", _flagged, label="AUC", pairs=True, **_RATE),
        BuiltIn("accuracy", _correct, **_DECIDED),
        BuiltIn("sensitivity", _flagged, among=1, **_DECIDED),
        BuiltIn("specificity", _unflagged, among=0, **_DECIDED),
    )
}
_DEFAULTS = {
    "continuous": ("rmse", "mse", "mae"),
    "binary": ("log_loss", "brier", "auc"),
    "count": ("log_loss", "poisson_deviance", "rmse", "mse", "mae"),
}
_DECISIONS = ("accuracy", "sensitivity", "specificity")


def metrics_for(kind: Kind, asked: Sequence[Any], costs: Mapping[str, float] | None) -> dict[str, Metric]:
    """The response's own metrics, its default first, and then those asked for."""
    known, names = dict(METRICS), list(_DEFAULTS[kind])
    if costs is not None:
        loss = partial(_cost, costs["fn"], costs["fp"])
        known["cost"] = BuiltIn("cost", loss, kinds=("binary",), most=max(costs.values()), decides=True)
        names += [*_DECISIONS, "cost"]
    metrics: dict[str, Metric] = {}
    for metric in (*names, *asked):
        if isinstance(metric, str) and metric == "cost" and costs is None:
            raise ModselError("The metric 'cost' needs costs=, such as {'fn': 8, 'fp': 1}.")
        if callable(metric):
            raise ModselError("Give a function a name and a direction: modsel.Metric('name', score=function).")
        if not isinstance(metric, Metric):
            one_of("metric", metric, known)
            metric = known[metric]
        if isinstance(metric, BuiltIn) and kind not in metric.kinds:
            raise ModselError(
                f"The metric {metric.name!r} is for a {' or '.join(metric.kinds)} response, and these candidates treat "
                f"theirs as {kind}. Use {listing(_DEFAULTS[kind])}, or give them all one family."
            )
        if metrics.setdefault(metric.name, metric) != metric:
            raise ModselError(f"Two different metrics are named {metric.name!r}. Give yours another name.")
    return metrics


@dataclass(frozen=True)
class _Quantile(BuiltIn):
    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Quantile) and self.name == other.name


def quantile_loss(level: float) -> Metric:
    """The pinball loss, which is least where the prediction is that quantile of the response."""
    if not (isinstance(level, Real) and 0 < level < 1):
        raise ModselError(f"A quantile's level is between 0 and 1, not {level!r}.")
    return _Quantile(f"quantile_{level:g}", partial(_pinball, level), label=f"{level:g} quantile loss", is_flat=False)


def check_threshold(threshold: Any) -> None:
    if not (isinstance(threshold, Real) and 0 <= float(threshold) <= 1):
        raise ModselError(f"threshold is a probability from 0 to 1, not {threshold!r}.")


def binary_metrics(y: Any, probability: Any, threshold: float = 0.5) -> pd.Series:
    """Log loss, Brier score, AUC, accuracy, sensitivity and specificity. Rows are paired by position."""
    check_threshold(threshold)
    try:
        y, probability = (pd.Series(values).to_numpy(np.float64, na_value=np.nan) for values in (y, probability))
    except (TypeError, ValueError):
        raise ModselError(
            "y and probability must each be one column of numbers. For labels, pass y == 'Yes'."
        ) from None
    if len(y) != len(probability) or not len(y):
        raise ModselError(
            f"There are {len(y):,} outcomes and {len(probability):,} probabilities. Give one of each a row."
        )
    for bad, what, values in (
        (~np.isin(y, (0, 1)), "y must be 0 or 1", y),
        (~((probability >= 0) & (probability <= 1)), "probability must be from 0 to 1", probability),
    ):
        if bad.any():
            raise ModselError(
                f"{what}, but is {listing(values[bad], 3)} in {counted(bad.sum(), 'row')}. Mend or drop them."
            )
    truth = Truth(y, None, "binary")
    predictions = Tile(truth, Forecast(probability[None, None]), truth.one_fold, threshold)
    with np.errstate(all="ignore"):
        metrics = metrics_for("binary", _DECISIONS, None)
        return pd.Series({name: metric.scores(predictions)[0, 0] for name, metric in metrics.items()})
