"""Any scikit-learn-style estimator or pipeline, on a formula's columns."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from numbers import Real
from typing import Any

import numpy as np

from modsel.errors import FitError, ModselError, counted, suggestion
from modsel.formula.design import Design
from modsel.formula.response import Response, smearing
from modsel.formula.syntax import Formula
from modsel.models.base import Candidate, Fit, Setting, Spec, scope_of
from modsel.models.estimator.guard import guarded
from modsel.models.estimator.tuning import inherit_folds
from modsel.notes import Note
from modsel.portable import Portable
from modsel.sample.rows import Sample
from modsel.scoring.predictions import Forecast

Point = dict[str, Any]

MOST_POINTS = 10_000
_PREDICTIONS = ("predict", "predict_proba")
_NO_PROBABILITIES = (
    "The response is binary, but the estimator has no predict_proba. Use a classifier that gives probabilities, or "
    "pass family='gaussian' to score it as a regression."
)


@dataclass(frozen=True, eq=False)
class EstimatorSpec(Spec):
    model: Any
    points: Sequence[Point]
    complexities: Sequence[float]

    @property
    def name(self) -> str:
        swapped = hasattr(self.model, "steps") and any(self.model.steps[-1][0] in point for point in self.points)
        return f"{type(self.model if swapped else _last_step(self.model)).__name__}: {self.formula}"

    def candidates(self, name: str, setting: Setting) -> dict[str, Candidate]:
        if setting.formula.offsets or not setting.formula.terms:
            raise ModselError("An estimator needs at least one term, and takes no offset. Make the offset a term.")
        names = [f"{name} ({label})" if label else name for label in _labels(self.points)]
        return {
            name: Estimator(_configured(self.model, point, setting.seed), setting, complexity)
            for name, point, complexity in zip(names, self.points, self.complexities, strict=True)
        }


def estimator(
    model: Any,
    formula: str,
    grid: Mapping[str, Sequence[Any]] | Sequence[Mapping[str, Sequence[Any]]] | None = None,
    complexity: Callable[[Point], float] | float | None = None,
) -> Spec:
    """One candidate for each point of `grid`, fitted to the formula's columns without the intercept.

    `complexity` maps a grid point, a dict of parameters, to a number that stands in for k. The 1-SE rules need it.
    """
    scope = scope_of(formula)
    _base()
    from sklearn.base import clone
    from sklearn.model_selection import ParameterGrid

    if isinstance(model, type) or not hasattr(model, "fit") or not any(map(partial(_may_have, model), _PREDICTIONS)):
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


def _may_have(model: Any, method: str) -> bool:
    """A wrapper's methods follow those of its parts, which a grid or a fit may yet supply."""
    return hasattr(model, method) or hasattr(type(model), method)


def _base() -> type:
    try:
        from sklearn.base import BaseEstimator
    except ImportError:
        raise ModselError('estimator() needs scikit-learn. Install the extra: pip install ".[sklearn]".') from None
    return BaseEstimator


def _complexity(complexity: Any, point: Point) -> float:
    if complexity is None:
        return np.nan
    try:
        size = complexity(dict(point)) if callable(complexity) else complexity
    except Exception as error:  # the function is the user's code
        raise ModselError(f"complexity raised {error!r} at the grid point {point}. It is given that dict.") from error
    if not isinstance(size, Real) or np.isnan(float(size)):
        raise ModselError(f"complexity must give a number for each grid point, but gave {size!r} for {point}.")
    return float(size)


def _labels(points: Sequence[Point]) -> list[str]:
    """The shortest spelling that tells the points apart."""

    def spell(point: Point, brief: bool) -> str:
        values = (f"{v:.4g}" if brief and isinstance(v, float) else " ".join(str(v).split()) for v in point.values())
        keys = (key.rpartition("__")[2] if brief else key for key in point)
        return ", ".join(f"{key}={value}" for key, value in zip(keys, values, strict=True))

    for brief in (True, False):
        if len(set(labels := [spell(point, brief) for point in points])) == len(points):
            return labels
    return [f"{label}, #{number}" for number, label in enumerate(labels, 1)]


def _configured(model: Any, point: Point, seed: int) -> Any:
    from sklearn.base import clone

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


def _observations(sample: Sample) -> Sample:
    """Settings such as min_samples_leaf count rows whatever their weights, so frequencies become repeated rows."""
    return sample if sample.n == len(sample) else sample.memo("repeated", sample.repeated)


def _last_step(model: Any) -> Any:
    return _last_step(model.steps[-1][1]) if hasattr(model, "steps") else model


@dataclass(frozen=True, eq=False)
class Estimator(Portable, Candidate):
    model: Any
    setting: Setting
    complexity: float = np.nan
    is_costly = True

    @property
    def formula(self) -> Formula:
        return self.setting.formula

    @property
    def response(self) -> Response:
        return self.setting.response

    @property
    def binary(self) -> bool:
        return self.setting.family.kind == "binary"

    def check(self, sample: Sample) -> None:
        from sklearn.base import clone, is_classifier

        from modsel.models.estimator.weighted import prepare_for_weights

        last = _last_step(self.model)
        if not hasattr(last, "fit") or not any(map(partial(_may_have, last), _PREDICTIONS)):
            raise ModselError(f"Its last step, {last!r:.60}, does not predict. End the pipeline with a model.")
        is_wrapper = hasattr(last, "estimator") or hasattr(last, "estimators")
        if self.binary and not (_may_have if is_wrapper else hasattr)(last, "predict_proba"):
            raise ModselError(_NO_PROBABILITIES)
        if not self.binary and isinstance(self.model, _base()) and is_classifier(self.model):
            kind = self.setting.family.kind
            raise ModselError(f"The estimator is a classifier, but the response is {kind}. Use a regressor.")
        if self._weights(_observations(sample)) is not None or self._has_shares(self.response.y(sample)):
            prepare_for_weights(clone(self.model, safe=False))

    def _weights(self, sample: Sample) -> np.ndarray | None:
        weights = self.response.weights(sample)
        return None if weights is None or (sample.counts is not None and (weights == 1).all()) else weights

    def _has_shares(self, y: np.ndarray) -> bool:
        return self.binary and not np.isin(y, (0, 1)).all()

    def fit(self, sample: Sample) -> "EstimatorFit":
        from sklearn.base import clone

        from modsel.models.estimator.weighted import prepare_for_weights

        design = Design.of(self.formula, sample)
        sample = _observations(sample)
        x, y, weights = design.matrix(sample).stacked(len(sample)), self.response.y(sample), self._weights(sample)
        origins = np.arange(len(y))
        if self._has_shares(y):  # a classifier needs a row of events and a row of non-events
            weights = np.append(y, 1 - y) * (1 if weights is None else np.tile(weights, 2))
            rows = np.flatnonzero(weights)
            origins = rows % len(y)
            x, y, weights = x[origins], rows < len(y), weights[rows]
        y, model, problems = y.astype(int if self.binary else np.float64), clone(self.model, safe=False), list[Note]()
        with guarded(problems):
            problems += inherit_folds(model, self.setting.structure, sample, origins, y, self.setting.seed)
            model.fit(x, y, **({} if weights is None else {prepare_for_weights(model): weights.copy()}))
        if self.binary and not hasattr(model, "predict_proba"):
            raise FitError(_NO_PROBABILITIES)
        fit = EstimatorFit(self, design, model, problems)
        if self.response.rescaling is None:
            return fit
        residuals = y - fit.raw(sample)
        return replace(fit, moments=smearing(self.response.rescaling, residuals, sample))


@dataclass(frozen=True, eq=False)
class EstimatorFit(Portable, Fit):
    estimator: Estimator
    design: Design
    model: Any
    problems: list[Note]
    moments: Sequence[np.ndarray] = ()

    @property
    def formulas(self) -> list[Formula]:
        return [self.design.formula]

    def raw(self, sample: Sample) -> np.ndarray:
        x = self.design.matrix(sample).stacked(len(sample))
        with guarded(self.problems):
            if not self.estimator.binary:
                return np.asarray(self.model.predict(x), np.float64).reshape(len(x))
            chances, classes = (
                np.asarray(self.model.predict_proba(x), np.float64),
                getattr(self.model, "classes_", (0, 1)),
            )
            event = chances @ np.asarray(classes)  # a fold with one class gives one column
        if outside := np.count_nonzero(np.abs(event - 0.5) > 0.5 + 1e-6):
            raise FitError(f"its probabilities are outside 0 to 1 in {counted(outside, 'row')}")
        return event.clip(0, 1)

    def predict(self, sample: Sample) -> Forecast:
        means, rescaling = self.raw(sample), self.estimator.response.rescaling
        return Forecast(
            means if rescaling is None else rescaling.mean(means, self.moments), unseen=self.design.unseen(sample)
        )
