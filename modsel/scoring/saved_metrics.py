"""Metrics in a saved file. The caller's own is only named, and no prediction needs it, so it may be left out."""

from collections.abc import Callable, Mapping
from typing import Any

from modsel.saved.constants import encoded
from modsel.saved.entry import Entry
from modsel.scoring.backtest import sharpe
from modsel.scoring.catalogue import cost_metric, metric_named, net_benefit_metric, quantile_loss, tweedie_deviance
from modsel.scoring.metrics import BuiltIn, Metric
from modsel.scoring.truth import Kind

_MAKERS: dict[str, Callable[..., Metric]] = {
    "cost": cost_metric,
    "net_benefit": net_benefit_metric,
    "quantile_loss": quantile_loss,
    "tweedie_deviance": tweedie_deviance,
    "sharpe": sharpe,
}


def metric_state(metric: Metric, named: Callable[[str, Any], str]) -> dict[str, Any]:
    if not isinstance(metric, BuiltIn):
        return {
            "name": metric.name,
            "using": named(metric.name, metric),
            "is_loss": metric.loss is not None,
            "greater_is_better": bool(metric.greater_is_better),
            "columns": list(metric.columns),
            "label": metric.label,
        }
    maker, *arguments = metric.recipe or [None]
    return {"name": metric.name, "made_by": maker, "arguments": encoded(arguments) or None}


def restored_metric(state: Entry, kind: Kind, using: Mapping[str, Any]) -> Metric | None:
    """The caller may give the Metric, or just its function."""
    name = state["name"].text()
    if state["made_by"]:
        return state["made_by"].among(_MAKERS)(*state["arguments"].constant())
    if not state["using"]:
        return metric_named(name, kind)
    if isinstance(given := using.get(state["using"].text()), Metric | None):
        return given
    return Metric(
        name,
        given if state["is_loss"].flag() else None,
        score=None if state["is_loss"].flag() else given,
        greater_is_better=state["greater_is_better"].flag(),
        columns=state["columns"].texts(),
        label=state["label"].optional_text(),
    )
