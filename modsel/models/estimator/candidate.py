"""Any scikit-learn-style estimator or pipeline, on a formula's columns."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
lazy from sklearn.base import BaseEstimator, clone, is_classifier

from modsel.distributions.base import Distribution, Point
from modsel.distributions.transformed import restored, smearing
from modsel.errors import FitError, ModselError, counted
from modsel.formula.design import Design
from modsel.models.base import Candidate, Fitted, Setting
from modsel.models.estimator.guard import guarded
from modsel.models.estimator.tuning import inherit_folds
from modsel.models.families.classes import absent_classes
from modsel.models.families.weights import precisions_of
from modsel.models.findings import Detail
from modsel.notes import Note
from modsel.portable import Portable
from modsel.sample.rows import Sample
lazy from modsel.models.estimator.weighted import prepare_for_weights

_NO_PROBABILITIES = (
    "The response has classes, but the estimator has no predict_proba. Use a classifier that gives probabilities, "
    "as CalibratedClassifierCV makes of any; or, if the classes are numbers, pass family='gaussian' for a regression."
)


def last_step(model: Any) -> Any:
    return last_step(model.steps[-1][1]) if hasattr(model, "steps") else model


def _may_have(model: Any, method: str) -> bool:
    """A wrapper's methods follow those of its parts, which a grid or a fit may yet supply."""
    return hasattr(model, method) or hasattr(type(model), method)


def may_predict(model: Any) -> bool:
    return _may_have(model, "predict") or _may_have(model, "predict_proba")


def _observations(sample: Sample) -> Sample:
    """Settings such as min_samples_leaf count rows whatever their weights, so frequencies become repeated rows."""
    return sample if sample.n == len(sample) else sample.memo("repeated", sample.repeated)


def _quantile_level(model: Any) -> float | None:
    """Where the settings say that it predicts a quantile, in the spelling of scikit-learn, LightGBM or XGBoost."""
    model = last_step(getattr(last_step(model), "best_estimator_", model))
    settings = model.get_params(deep=False) if hasattr(model, "get_params") else {}
    aims = [type(model).__name__.lower(), *(str(settings.get(key)) for key in ("loss", "objective", "strategy"))]
    if not any("quantile" in aim for aim in aims):
        return None
    levels = (settings.get(key) for key in ("quantile", "quantile_alpha", "alpha"))
    return next((float(level) for level in levels if isinstance(level, Real)), None)


@dataclass(frozen=True, eq=False)
class Estimator(Portable, Candidate):
    model: Any
    complexity: float

    is_slow = can_memorise = takes_weights = takes_transforms = True
    libraries = ("scikit-learn",)

    @property
    def basis(self) -> None:
        return None

    @property
    def stated_k(self) -> float:
        return self.complexity

    @property
    def _classifies(self) -> bool:
        return self.setting.family.kind.is_binary or self.setting.family.kind.has_classes

    def check(self, sample: Sample) -> None:
        super().check(sample)
        last = last_step(self.model)
        if not hasattr(last, "fit") or not may_predict(last):
            raise ModselError(f"Its last step, {last!r:.60}, does not predict. End the pipeline with a model.")
        is_wrapper = hasattr(last, "estimator") or hasattr(last, "estimators")
        if self._classifies and not (_may_have if is_wrapper else hasattr)(last, "predict_proba"):
            raise ModselError(_NO_PROBABILITIES)
        if not self._classifies and isinstance(self.model, BaseEstimator) and is_classifier(self.model):
            kind = self.setting.family.kind
            raise ModselError(
                f"The estimator is a classifier, but the response is {kind}. Use a regressor; or, if its numbers are "
                "classes, pass family='multinomial' or 'ordinal'."
            )
        if self._weights(_observations(sample)) is not None or self._has_shares(self.setting.response.y(sample)):
            prepare_for_weights(clone(self.model, safe=False))

    def _weights(self, sample: Sample) -> np.ndarray | None:
        weights = self.setting.response.weights(sample)
        return None if weights is None or (sample.counts is not None and (weights == 1).all()) else weights

    def _has_shares(self, y: np.ndarray) -> bool:
        return self.setting.family.kind.is_binary and not np.isin(y, (0, 1)).all()

    def fit(self, sample: Sample, detail: Detail) -> FittedEstimator:
        setting, design = self.setting, Design.of(self.setting.formula, sample)
        sample = _observations(sample)
        x, y, weights = design.matrix(sample).stacked(len(sample)), setting.response.y(sample), self._weights(sample)
        origins = np.arange(len(y))
        if self._has_shares(y):  # a classifier needs a row of events and a row of non-events
            weights = np.append(y, 1 - y) * (1 if weights is None else np.tile(weights, 2))
            rows = np.flatnonzero(weights)
            origins = rows % len(y)
            x, y, weights = x[origins], rows < len(y), weights[rows]
        y = y.astype(int if self._classifies else np.float64)
        model, problems = clone(self.model, safe=False), list[Note]()
        with guarded(problems):
            problems += inherit_folds(model, setting.structure, sample, origins, y, setting.seed)
            model.fit(x, y, **({} if weights is None else {prepare_for_weights(model): weights.copy()}))
        if self._classifies and not hasattr(model, "predict_proba"):
            raise FitError(_NO_PROBABILITIES)
        if setting.family.kind.has_classes:
            problems += absent_classes(setting.response.classes or (), np.unique(y).tolist())
        fit = FittedEstimator(setting, design, model, problems)
        if setting.response.transform is None:
            return fit
        return replace(fit, moments=smearing(setting.response.transform, y - fit.own_scale(sample), sample.copies))

    def description(self, name: str) -> str:
        return name if "~" in name else f"{type(self.model).__name__} on {self.setting.formula} ({name})"

    def learned(self, sample: Sample) -> list[str]:
        return [*super().learned(sample), "every step of each estimator"]

    def library_model(self, fitted: Callable[[], Any], sample: Sample, index: pd.Index) -> Any:
        return fitted().model


@dataclass(frozen=True, eq=False)
class FittedEstimator(Portable, Fitted):
    setting: Setting
    design: Design
    model: Any
    problems: list[Note] = field()
    moments: Sequence[np.ndarray] = ()

    @property
    def designs(self) -> list[Design]:
        return [self.design]

    def own_scale(self, sample: Sample) -> np.ndarray:
        """What the estimator predicts, before any transform of the response is undone."""
        x = self.design.matrix(sample).stacked(len(sample))
        kind, shape = self.setting.family.kind, self.setting.response.shape
        with guarded(self.problems):
            if not (kind.is_binary or kind.has_classes):
                return np.asarray(self.model.predict(x), np.float64).reshape(len(x))
            every = np.eye(shape[0] if shape else 2)
            # A class that the training rows lacked has no column.
            chances = np.asarray(self.model.predict_proba(x), np.float64) @ every[getattr(self.model, "classes_", ...)]
        if outside := np.count_nonzero((np.abs(chances - 0.5) > 0.5 + 1e-6).any(axis=1)):
            raise FitError(f"its probabilities are outside 0 to 1 in {counted(outside, 'row')}")
        return (chances if shape else chances[:, 1]).clip(0, 1)

    def means(self, sample: Sample) -> np.ndarray:
        return restored(Point(self.own_scale(sample)), self.setting.response.transform, self.moments).mean

    def predict(self, sample: Sample) -> Distribution:
        family, response = self.setting.family, self.setting.response
        predicted = family.from_mean(self.own_scale(sample), precisions_of(response, family.kind, sample))
        if isinstance(predicted, Point):
            predicted = replace(predicted, level=_quantile_level(self.model))
        return restored(predicted, response.transform, self.moments)
