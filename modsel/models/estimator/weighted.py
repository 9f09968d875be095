"""Take weights to an estimator, through any pipelines and wrappers around it. Importing this imports scikit-learn."""

import inspect
from typing import Any

from sklearn import get_config
from sklearn.pipeline import Pipeline

from modsel.errors import ModselError

_RESAMPLE = ("Bagging", "AdaBoost")  # these draw rows by their weights, for an estimator that takes none
_NEED_ROUTING = ("RFECV", "OneVs", "OutputCode", "TunedThreshold", "FixedThreshold", "SelfTraining")


class WeightedPipeline(Pipeline):
    """One that a wrapper can hand plain `sample_weight`, as it would any other estimator."""

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None, **params: Any) -> WeightedPipeline:
        weights = {} if sample_weight is None else {_keyword(self): sample_weight}
        return super().fit(X, y, **params, **weights)


def prepare_for_weights(model: Any, what: str = "weights") -> str:
    """The keyword that its `fit` takes them by. Pipelines inside it are changed to pass them on."""
    if get_config()["enable_metadata_routing"]:  # the user has said where they go
        return "sample_weight"
    _prepare(model, what, is_wrapped=False)
    return _keyword(model)


def _keyword(model: Any) -> str:
    return f"{model.steps[-1][0]}__{_keyword(model.steps[-1][1])}" if hasattr(model, "steps") else "sample_weight"


def _prepare(model: Any, what: str, is_wrapped: bool) -> None:
    name = type(model).__name__
    if not hasattr(model, "fit"):  # a placeholder, such as "drop", or one that a search will fill
        return
    if hasattr(model, "steps"):
        if is_wrapped and type(model) is Pipeline:
            model.__class__ = WeightedPipeline
        _prepare(model.steps[-1][1], what, is_wrapped=False)
        return
    if name.startswith(_NEED_ROUTING):
        raise ModselError(
            f"{name} passes weights on only through scikit-learn's metadata routing. Enable that with set_config, and "
            "call set_fit_request(sample_weight=True) on its estimator."
        )
    slots = [slot for slot in ("estimator", "regressor", "final_estimator", "estimators") if hasattr(model, slot)]
    parameters = inspect.signature(model.fit).parameters
    passes_on = slots and any(one.kind is one.VAR_KEYWORD for one in parameters.values())
    if "sample_weight" not in parameters and not passes_on:
        raise ModselError(
            f"{name}.fit takes no sample_weight, so the {what} would be lost. Use an estimator that does, or "
            f"leave the {what} out for every candidate."
        )
    if name.startswith(_RESAMPLE):
        return
    for slot in slots:
        held = getattr(model, slot)
        for inner in [pair[-1] for pair in held] if isinstance(held, list) else [held]:
            _prepare(inner, what, is_wrapped=True)
