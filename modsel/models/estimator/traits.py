"""What can be told of an estimator before it is fitted."""

import re
from numbers import Real
from typing import Any

lazy from sklearn.utils import get_tags


def last_step(model: Any) -> Any:
    return last_step(model.steps[-1][1]) if hasattr(model, "steps") else model


def may_have(model: Any, method: str) -> bool:
    """A wrapper's methods follow those of its parts, which a grid or a fit may yet supply."""
    return hasattr(model, method) or hasattr(type(model), method)


def may_predict(model: Any) -> bool:
    return may_have(model, "predict") or may_have(model, "predict_proba")


def quantile_level(model: Any) -> float | None:
    """Where the settings say that it predicts a quantile, in the spelling of scikit-learn, LightGBM or XGBoost."""
    model = last_step(getattr(last_step(model), "best_estimator_", model))
    settings = model.get_params(deep=False) if hasattr(model, "get_params") else {}
    aims = [type(model).__name__.lower(), *(str(settings.get(key)) for key in ("loss", "objective", "strategy"))]
    if not any("quantile" in aim for aim in aims):
        return None
    levels = (settings.get(key) for key in ("quantile", "quantile_alpha", "alpha"))
    return next((float(level) for level in levels if isinstance(level, Real)), None)


def _parts(model: Any) -> list[Any]:
    """Itself, and every estimator within it."""
    settings = model.get_params() if hasattr(model, "get_params") else {}
    return [model, *(one for one in settings.values() if hasattr(one, "fit"))]


def has_steps(model: Any) -> bool:
    """Whether its columns go through a pipeline's steps before they reach a model."""
    return any(len(getattr(part, "steps", ())) > 1 for part in _parts(model))


def takes_gaps(model: Any) -> bool:
    """Only scikit-learn's own estimators, with no steps before them, can be relied on to say that they do not."""
    innermost = [part for part in _parts(model) if len(_parts(part)) == 1]
    own = [part for part in innermost if type(part).__module__.startswith("sklearn.")]
    return has_steps(model) or all(get_tags(part).input_tags.allow_nan for part in own)


def is_from(model: Any, *libraries: str) -> bool:
    return any(type(part).__module__.partition(".")[0] in libraries for part in _parts(model))


def has_log_link(model: Any) -> bool:
    """Whether it minimises a Poisson, gamma or Tweedie deviance, in the spelling of any of those libraries."""
    for part in _parts(model):
        settings = part.get_params(deep=False) if hasattr(part, "get_params") else {}
        aims = " ".join([type(part).__name__, *(str(settings.get(key)) for key in ("loss", "objective", "criterion"))])
        if re.search("poisson|gamma|tweedie", aims.lower()) and settings.get("power") != 0:
            return settings.get("link") != "identity"
    return False
