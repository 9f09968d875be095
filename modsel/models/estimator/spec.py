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

from modsel.errors import ModselError, one_of, suggestion
from modsel.formula.syntax import Formula
from modsel.models.base import Candidate, Setting
from modsel.models.estimator.candidate import Estimator
from modsel.models.estimator.traits import last_step, may_predict, takes_gaps
from modsel.models.spec import Spec, scope_of

GridPoint = dict[str, Any]

MOST_POINTS = 10_000


@dataclass(frozen=True, eq=False)
class EstimatorSpec(Spec):
    model: Any
    points: Sequence[GridPoint]
    complexities: Sequence[float]
    is_raw: bool

    has_family = False

    @property
    def name(self) -> str:
        swapped = hasattr(self.model, "steps") and any(self.model.steps[-1][0] in point for point in self.points)
        return f"{type(self.model if swapped else last_step(self.model)).__name__}: {self.formula}"

    def adapted(self, formula: Formula) -> Formula:
        if not self.is_raw or not all(takes_gaps(_configured(self.model, point, 0)) for point in self.points):
            return formula
        terms = [tuple(factor.taking_gaps() for factor in term) for term in formula.terms]
        return formula.keeping(terms)

    def candidates(self, name: str, setting: Setting) -> dict[str, Candidate]:
        if not setting.formula.terms:
            raise ModselError("An estimator needs at least one term. For the mean alone, give the formula itself.")
        names = [f"{name} ({label})" if label else name for label in _labels(self.points)]
        return {
            name: Estimator(setting, _configured(self.model, point, setting.seed), complexity, name, self.is_raw)
            for name, point, complexity in zip(names, self.points, self.complexities, strict=True)
        }


def estimator(
    model: Any,
    formula: str,
    grid: Mapping[str, Sequence[Any]] | Sequence[Mapping[str, Sequence[Any]]] | None = None,
    complexity: Callable[[GridPoint], float] | float | None = None,
    raw: bool = False,
) -> Spec:
    """A scikit-learn estimator or pipeline, or one that works alike, as a candidate for each point of `grid`.

    model       It is cloned for each fit, so every step of a pipeline is learned within the fold.
    formula     The response and the columns. Under offset(log(exposure)), the estimator is fitted to the rate, with
                the exposure as its weight. So it is under any offset, for counts or under a Poisson, gamma or Tweedie
                loss or family. Otherwise it is fitted to the response less the offset.
    grid        A dict of lists of parameter values, or a list of such dicts.
    complexity  A number that stands in for k, or a function from a grid point to one. The 1-SE rules need it.
    raw         False passes an array of the formula's coded columns, without the intercept. True passes a DataFrame
                of its variables: named, uncoded, and with their gaps, unless another candidate needs those rows
                dropped. Text arrives as categories, or for a pipeline as it is.
    """
    one_of("raw", raw, (False, True))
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
    return EstimatorSpec(formula, scope, None, clone(model, safe=False), list(points), sizes, raw)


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
