"""`estimator`: a scikit-learn-style model and a grid of its settings, as one candidate for each point."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from importlib.util import find_spec
from numbers import Real
from typing import Any

import numpy as np
lazy from sklearn.base import clone
lazy from sklearn.model_selection import ParameterGrid

from modsel.errors import ModselError, suggestion
from modsel.models.base import Candidate, Setting
from modsel.models.estimator.candidate import Estimator, last_step, may_predict
from modsel.models.spec import Spec, scope_of

GridPoint = dict[str, Any]

MOST_POINTS = 10_000


@dataclass(frozen=True, eq=False)
class EstimatorSpec(Spec):
    model: Any
    points: Sequence[GridPoint]
    complexities: Sequence[float]

    has_family = False

    @property
    def name(self) -> str:
        swapped = hasattr(self.model, "steps") and any(self.model.steps[-1][0] in point for point in self.points)
        return f"{type(self.model if swapped else last_step(self.model)).__name__}: {self.formula}"

    def candidates(self, name: str, setting: Setting) -> dict[str, Candidate]:
        if setting.formula.offsets or not setting.formula.terms:
            raise ModselError("An estimator needs at least one term, and takes no offset. Make the offset a term.")
        names = [f"{name} ({label})" if label else name for label in _labels(self.points)]
        return {
            name: Estimator(setting, _configured(self.model, point, setting.seed), complexity)
            for name, point, complexity in zip(names, self.points, self.complexities, strict=True)
        }


def estimator(
    model: Any,
    formula: str,
    grid: Mapping[str, Sequence[Any]] | Sequence[Mapping[str, Sequence[Any]]] | None = None,
    complexity: Callable[[GridPoint], float] | float | None = None,
) -> Spec:
    """One candidate for each point of `grid`, fitted to the formula's columns without the intercept.

    `complexity` maps a grid point, a dict of parameters, to a number that stands in for k. The 1-SE rules need it.
    """
    scope = scope_of(formula)
    if find_spec("sklearn") is None:
        raise ModselError('estimator() needs scikit-learn. Install the extra: pip install ".[sklearn]".')

    if isinstance(model, type) or not hasattr(model, "fit") or not may_predict(model):
        raise ModselError(f"estimator() takes an object with fit and predict, such as Ridge(), not {model!r:.60}.")
    try:
        points = ParameterGrid({} if grid is None else grid)
    except (TypeError, ValueError) as error:
        raise ModselError(f"grid must map each parameter to a list of values. {error}") from None
    count = sum(math.prod(map(len, part.values())) for part in points.param_grid)  # len() can overflow
    if not 0 < count <= MOST_POINTS:
        raise ModselError(f"The grid has {count:,} points; it needs from 1 to {MOST_POINTS:,}.")
    known = model.get_params() if hasattr(model, "get_params") else {}
    for point in points:
        for parameter in point:
            if parameter not in known and parameter.partition("__")[0] not in point:
                raise ModselError(f"The estimator has no parameter {parameter!r}. {suggestion(parameter, known)}")
    sizes = [_complexity(complexity, point) for point in points]
    return EstimatorSpec(formula, scope, None, clone(model, safe=False), list(points), sizes)


def _complexity(complexity: Any, point: GridPoint) -> float:
    if complexity is None:
        return np.nan
    try:
        size = complexity(dict(point)) if callable(complexity) else complexity
    except Exception as error:  # the function is the user's code
        raise ModselError(f"complexity raised {error!r} at the grid point {point}. It is given that dict.") from error
    if not isinstance(size, Real) or np.isnan(float(size)):
        raise ModselError(f"complexity must give a number for each grid point, but gave {size!r} for {point}.")
    return float(size)


def _labels(points: Sequence[GridPoint]) -> list[str]:
    """The shortest spelling that tells the points apart."""

    def spell(point: GridPoint, brief: bool) -> str:
        values = (f"{v:.4g}" if brief and isinstance(v, float) else " ".join(str(v).split()) for v in point.values())
        keys = (key.rpartition("__")[2] if brief else key for key in point)
        return ", ".join(f"{key}={value}" for key, value in zip(keys, values, strict=True))

    for brief in (True, False):
        if len(set(labels := [spell(point, brief) for point in points])) == len(points):
            return labels
    return [f"{label}, #{number}" for number, label in enumerate(labels, 1)]


def _configured(model: Any, point: GridPoint, seed: int) -> Any:
    model = clone(model, safe=False)
    if not hasattr(model, "set_params"):
        return model
    try:
        model.set_params(**clone(point, safe=False))
    except (TypeError, ValueError) as error:
        raise ModselError(f"The grid point {point} cannot be set: {error}") from None
    unseeded = [key for key, value in model.get_params().items() if key.endswith("random_state") and value is None]
    if unseeded:
        model.set_params(**dict.fromkeys(unseeded, seed))
    for splitter in model.get_params().values():
        if hasattr(splitter, "get_n_splits") and getattr(splitter, "random_state", 0) is None:
            splitter.random_state = seed
    return model
