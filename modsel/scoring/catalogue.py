"""The built-in metrics, and which of them a response gets."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from modsel.errors import ModselError, counted, listing, one_of
from modsel.scoring import losses
from modsel.scoring.auc import Auc, Gini
from modsel.scoring.decisions import net_benefit
from modsel.scoring.explained import Explained
from modsel.scoring.forecast import Forecast
from modsel.scoring.metrics import BuiltIn, Metric
from modsel.scoring.precision import AveragePrecision
from modsel.scoring.recalibration import Recalibration
from modsel.scoring.tiles import Tile
from modsel.scoring.truth import BINARY, CLASSES, CONTINUOUS, COUNT, ORDERED, Kind, Truth

Traits = dict[str, Any]


def _half(_: float) -> float:
    """What a unit of z squared gains in log-likelihood."""
    return 0.5


_BINARY: Traits = {"kinds": (BINARY,)}
_CLASSES: Traits = {"kinds": (CLASSES, ORDERED)}
_NUMBERS: Traits = {"kinds": (CONTINUOUS, COUNT)}
_SQUARES: Traits = {"in_shares": "quadratic"}
_LOG_LOSS: Traits = {"label": "log loss", "in_shares": "smooth", "worth": _half}
_DENSITY: Traits = {"needs_distribution": True, "needs_one_basis": True, **_LOG_LOSS}
_DEVIANCE: Traits = {"in_shares": "smooth", **_NUMBERS}
_NEGATIVE: Traits = {"undefined": "predicts a negative count, which has no probability"}
_UP_TO_ONE: Traits = {"greater_is_better": True, "most": 1}
_RATE: Traits = {"bounds": "share", **_UP_TO_ONE, **_BINARY}
_CALIBRATION: Traits = {"bounds": "none", "can_rank": False, "is_flat": False}
_DECIDED: Traits = {"decides": True, "is_flat": False, **_RATE}

# A name can have one entry for each kind of response.
METRICS = (
    BuiltIn("rmse", losses.squared, label="RMSE", root=True, **_SQUARES),
    BuiltIn("mse", losses.squared, label="MSE", **_SQUARES),
    BuiltIn("mae", losses.absolute, label="MAE"),
    BuiltIn("mape", losses.relative, label="MAPE", needs_y="other than zero", is_flat=False, **_NUMBERS),
    Explained("r2", losses.squared, label="R²", bounds="none", **_UP_TO_ONE, **_SQUARES, **_NUMBERS),
    BuiltIn("log_loss", losses.log_chance, **_LOG_LOSS, **_BINARY),
    BuiltIn("log_loss", losses.log_chance_of_class, **_LOG_LOSS, **_CLASSES),
    BuiltIn("log_loss", losses.log_density, kinds=(COUNT,), **_DENSITY, **_NEGATIVE),
    BuiltIn("log_loss", losses.log_density, kinds=(CONTINUOUS,), bounds="none", **_DENSITY),
    BuiltIn("crps", losses.crps, label="CRPS", needs_distribution=True, **_SQUARES, **_NUMBERS),
    BuiltIn("crps", losses.squared, label="CRPS", most=1, worth=float, **_SQUARES, **_BINARY),  # Brier's score
    BuiltIn(
        "coverage",
        losses.covered,
        kinds=(CONTINUOUS, BINARY, COUNT, ORDERED),
        needs_distribution=True,
        can_rank=False,
        bounds="share",
        is_flat=False,
    ),
    BuiltIn(
        "poisson_deviance",
        losses.poisson_deviance,
        label="deviance",
        needs_y="of zero or more",
        **_DEVIANCE,
        **_NEGATIVE,
    ),
    BuiltIn(
        "gamma_deviance",
        losses.gamma_deviance,
        label="gamma deviance",
        needs_y="above zero",
        undefined="predicts a mean of zero or less",
        **_DEVIANCE,
    ),
    BuiltIn("brier", losses.squared, label="Brier", most=1, worth=float, **_SQUARES, **_BINARY),
    BuiltIn("brier", losses.brier_of_classes, label="Brier", most=2, worth=float, **_SQUARES, **_CLASSES),
    BuiltIn("rps", losses.ranked_probability, label="RPS", kinds=(ORDERED,), most=1, worth=float, **_SQUARES),
    Auc("auc", losses.flagged, label="AUC", pairs=True, **_RATE),
    AveragePrecision("pr_auc", losses.flagged, label="PR AUC", among=1, **_RATE),
    Gini("gini", losses.flagged, label="Gini", pairs=True, bounds="correlation", **_UP_TO_ONE),
    BuiltIn("accuracy", losses.correct, **_DECIDED),
    BuiltIn("accuracy", losses.correct_class, **_DECIDED | _CLASSES),
    BuiltIn("sensitivity", losses.flagged, among=1, **_DECIDED),
    BuiltIn("specificity", losses.unflagged, among=0, **_DECIDED),
    Recalibration("calibration_intercept", losses.squared, label="calibration intercept", **_CALIBRATION),
    Recalibration("calibration_slope", losses.squared, label="calibration slope", is_slope=True, **_CALIBRATION),
)
NAMES = [*dict.fromkeys(metric.name for metric in METRICS), "cost", "net_benefit"]
MADE_BY_CALLS = ("tweedie_deviance", "quantile_loss")
_DECISIONS = ("accuracy", "sensitivity", "specificity")


def metrics_for(
    kind: Kind, asked: Sequence[Any], costs: Mapping[str, float] | None, threshold: float, has_only_means: bool = False
) -> dict[str, Metric]:
    """The response's own metrics, its default first, and then those asked for."""
    own = [name for name in kind.metrics if not (has_only_means and metric_named(name, kind).needs_distribution)]
    priced = [*_DECISIONS, cost_metric(costs)] if costs else []
    return with_further({}, [*own, *priced, *asked], kind, threshold)


def as_sequence(metrics: Any) -> tuple[Any, ...]:
    """One metric may be given bare."""
    if np.iterable(metrics) and not isinstance(metrics, str):
        return tuple(metrics)
    return (metrics,) if metrics else ()


def with_further(known: Mapping[str, Metric], asked: Sequence[Any], kind: Kind, threshold: float) -> dict[str, Metric]:
    metrics = dict(known)
    for given in asked:
        if callable(given):
            raise ModselError("Give a function a name and a direction: modsel.Metric('name', score=function).")
        if isinstance(given, str) and given == "cost" and given in metrics:
            continue
        metric = given if isinstance(given, Metric) else metric_named(given, kind, threshold)
        if not metric.suits(kind):
            raise ModselError(f"The metric {metric.name!r} is not for a {kind} response. Use {listing(kind.metrics)}.")
        if metrics.setdefault(metric.name, metric) != metric:
            raise ModselError(f"Two different metrics are named {metric.name!r}. Give yours another name.")
    return metrics


def cost_metric(costs: Mapping[str, float]) -> Metric:
    loss = _Fixed(losses.cost, (costs["fn"], costs["fp"]))
    return BuiltIn("cost", loss, most=max(costs.values()), decides=True, recipe=("cost", costs), **_BINARY)


def net_benefit_metric(threshold: float) -> Metric:
    if threshold >= 1:
        raise ModselError("Net benefit needs a threshold below 1: the risk at which it is worth acting. Lower it.")
    loss, label = _Fixed(net_benefit, (threshold,)), f"net benefit at {threshold:.3g}"
    traits: Traits = {"bounds": "none", "is_flat": False, "recipe": ("net_benefit", threshold)}
    return BuiltIn("net_benefit", loss, label=label, **traits, **_UP_TO_ONE, **_BINARY)


def metric_named(name: Any, kind: Kind, threshold: float = 0.5) -> Metric:
    if isinstance(name, str) and name in MADE_BY_CALLS:
        raise ModselError(f"The metric {name!r} takes an argument. Pass it as modsel.{name}(...).")
    one_of("metric", name, NAMES)
    if name == "cost":
        raise ModselError("The metric 'cost' needs costs=, such as {'fn': 8, 'fp': 1}.")
    if name == "net_benefit":
        return net_benefit_metric(threshold)
    entries = [metric for metric in METRICS if metric.name == name]
    if suited := [metric for metric in entries if kind in metric.kinds]:
        return suited[0]
    kinds = " or ".join(other.name for metric in entries for other in metric.kinds)
    raise ModselError(
        f"The metric {name!r} is for a {kinds} response, and these candidates treat theirs as {kind}. "
        f"Use {listing(kind.metrics)}, or give them all one family."
    )


@dataclass(frozen=True)
class _Fixed:
    """A loss with its first arguments given. Unlike a `partial`, it equals another that is made alike."""

    loss: Callable[..., np.ndarray]
    arguments: tuple[float, ...]

    def __call__(self, tile: Tile) -> np.ndarray:
        return self.loss(*self.arguments, tile)


def quantile_loss(level: float) -> Metric:
    """The pinball loss of the quantile that each candidate predicts at this level."""
    if not (isinstance(level, Real) and 0 < level < 1):
        raise ModselError(f"A quantile's level is between 0 and 1, not {level!r}.")
    loss, label = _Fixed(losses.pinball, (float(level),)), f"{level:g} quantile loss"
    recipe = "quantile_loss", level
    return BuiltIn(f"quantile_{level:g}", loss, label=label, needs_distribution=True, is_flat=False, recipe=recipe)


def tweedie_deviance(power: float) -> Metric:
    """The mean deviance of the Tweedie family with this power, from 1 to 2. It needs only each candidate's mean."""
    if isinstance(power, bool) or not (isinstance(power, Real) and 1 <= float(power) <= 2):
        raise ModselError(f"A Tweedie deviance's power is from 1 to 2, not {power!r}. Claims often have about 1.5.")
    end: Any = metric_named("gamma_deviance" if power == 2 else "poisson_deviance", CONTINUOUS)
    loss = end.loss if power in (1, 2) else _Fixed(losses.tweedie_deviance, (float(power),))
    name, label = f"tweedie_{power:g}", f"Tweedie deviance ({power:g})"
    undefined, recipe = "predicts a mean of zero or less", ("tweedie_deviance", power)
    return replace(end, name=name, loss=loss, label=label, undefined=undefined, recipe=recipe)


def check_threshold(threshold: Any) -> None:
    if not (isinstance(threshold, Real) and 0 <= float(threshold) <= 1):
        raise ModselError(f"threshold is a probability from 0 to 1, not {threshold!r}.")


def binary_metrics(y: Any, probability: Any, threshold: float = 0.5) -> pd.Series:
    """Log loss, Brier score, AUC, accuracy, sensitivity and specificity.

    `y` is 0 or 1, and `probability` is that of a 1. They are paired by position. A row is classed as 1 from
    `threshold` up.
    """
    check_threshold(threshold)
    try:
        y, probability = (pd.Series(values).to_numpy(np.float64, na_value=np.nan) for values in (y, probability))
    except TypeError, ValueError:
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
    truth = Truth(y, None, BINARY)
    tile = Tile(truth, Forecast(probability[None, None]), truth.one_fold, threshold)
    with np.errstate(all="ignore"):
        metrics = metrics_for(BINARY, _DECISIONS, None, threshold)
        return pd.Series({name: metric.scores(tile)[0, 0] for name, metric in metrics.items()})
