"""Any scikit-learn-style estimator or pipeline, on a formula's columns."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
lazy from sklearn.base import BaseEstimator, clone, is_classifier

from modsel.distributions.transformed import smearing
from modsel.errors import FitError, ModselError
from modsel.formula.design import Design
from modsel.models.base import Candidate
from modsel.models.estimator.fitted import FittedEstimator
from modsel.models.estimator.guard import guarded
from modsel.models.estimator.inputs import Coded, Inputs, Raw
from modsel.models.estimator.offsets import has_exposure
from modsel.models.estimator.traits import has_steps, is_from, last_step, may_have, may_predict
from modsel.models.estimator.tuning import inherit_folds
from modsel.models.families.classes import absent_classes
from modsel.models.findings import Detail
from modsel.notes import Note, on_screen
from modsel.portable import Portable
from modsel.sample.rows import Sample
lazy from modsel.models.estimator.weighted import prepare_for_weights

_NO_PROBABILITIES = (
    "The response has classes, but the estimator has no predict_proba. Use a classifier that gives probabilities, "
    "as CalibratedClassifierCV makes of any; or, if the classes are numbers, pass family='gaussian' for a regression."
)


def _observations(sample: Sample) -> Sample:
    """Settings such as min_samples_leaf count rows whatever their weights, so frequencies become repeated rows."""
    return sample if sample.n == len(sample) else sample.memo("repeated", sample.repeated)


@dataclass(frozen=True, eq=False)
class Estimator(Portable, Candidate):
    model: Any
    complexity: float
    name: str
    is_raw: bool

    is_slow = can_memorise = takes_weights = takes_transforms = True
    libraries = ("scikit-learn",)

    @property
    def basis(self) -> None:
        return None

    @property
    def stated_k(self) -> float:
        return self.complexity

    @property
    def unseen_as(self) -> str:
        return "as missing" if self.is_raw else super().unseen_as

    @property
    def _is_rate(self) -> bool:
        return has_exposure(self.setting, self.model)

    @property
    def _classifies(self) -> bool:
        return self.setting.family.kind.is_binary or self.setting.family.kind.has_classes

    def check(self, sample: Sample) -> None:
        super().check(sample)
        last = last_step(self.model)
        if not hasattr(last, "fit") or not may_predict(last):
            raise ModselError(f"Its last step, {last!r:.60}, does not predict. End the pipeline with a model.")
        is_wrapper = hasattr(last, "estimator") or hasattr(last, "estimators")
        has_method = may_have if is_wrapper else hasattr
        if self._classifies and not has_method(last, "predict_proba"):
            raise ModselError(_NO_PROBABILITIES)
        if not self._classifies and isinstance(self.model, BaseEstimator) and is_classifier(self.model):
            kind = self.setting.family.kind
            raise ModselError(
                f"The estimator is a classifier, but the response is {kind}. Use a regressor; or, if its numbers are "
                "classes, pass family='multinomial' or 'ordinal'."
            )
        if self._is_rate:
            prepare_for_weights(clone(self.model, safe=False), "exposure")
        elif self._weights(_observations(sample)) is not None or self._has_shares(self.setting.response.y(sample)):
            prepare_for_weights(clone(self.model, safe=False))

    def design(self, sample: Sample) -> Design:
        return self._inputs(sample).design

    def _inputs(self, sample: Sample) -> Inputs:
        formula = self.setting.formula
        if not self.is_raw:
            return Coded(Design.of(formula, sample))
        is_pipeline = has_steps(self.model)
        return Raw.of(formula, sample, is_pipeline, not is_pipeline and is_from(self.model, "lightgbm", "xgboost"))

    def check_design(self, design: Design, sample: Sample) -> None:
        """No level of a raw variable becomes a column."""
        if self.is_raw:
            design.check_terms(sample)
        else:
            super().check_design(design, sample)

    def _weights(self, sample: Sample) -> np.ndarray | None:
        weights = self.setting.response.weights(sample)
        return None if weights is None or (sample.counts is not None and (weights == 1).all()) else weights

    def _has_shares(self, y: np.ndarray) -> bool:
        return self.setting.family.kind.is_binary and not np.isin(y, (0, 1)).all()

    def fit(self, sample: Sample, detail: Detail) -> FittedEstimator:
        setting, inputs, is_rate = self.setting, self._inputs(sample), self._is_rate
        sample = _observations(sample)
        x, y, weights = inputs.of_rows(sample), setting.response.y(sample), self._weights(sample)
        target, origins = y, np.arange(len(y))
        if (offset := inputs.design.offset(sample)) is not None:
            target = y / np.exp(offset) if is_rate else y - offset
            if is_rate:
                weights = np.exp(offset) * (1 if weights is None else weights)
        if self._has_shares(y):  # a classifier needs a row of events and a row of non-events
            weights = np.append(y, 1 - y) * (1 if weights is None else np.tile(weights, 2))
            rows = np.flatnonzero(weights)
            origins = rows % len(y)
            x, target, weights = x.take(origins, axis=0), rows < len(y), weights[rows]
        target = target.astype(int if self._classifies else np.float64)
        model, problems, classes = clone(self.model, safe=False), list[Note](), None
        if setting.family.kind.has_classes:
            present, ranks = np.unique(target, return_inverse=True)
            problems += absent_classes(setting.response.classes or (), present.tolist())
            if is_from(model, "xgboost"):  # which allows no gap among the classes
                classes, target = present, ranks
        with guarded(problems):
            problems += inherit_folds(model, setting.structure, sample, origins, target, setting.seed)
            model.fit(x, target, **({} if weights is None else {prepare_for_weights(model): weights.copy()}))
        if self._classifies and not hasattr(model, "predict_proba"):
            raise FitError(_NO_PROBABILITIES)
        fit = FittedEstimator(setting, inputs, self.name, model, is_rate, classes, problems)
        if setting.response.transform is None:
            return fit
        return replace(fit, moments=smearing(setting.response.transform, y - fit.own_scale(sample), sample.copies))

    def doubts(self, sample: Sample) -> list[Note]:
        if not self.setting.formula.offsets or self._is_rate or self.setting.response.factor.function is not None:
            return []
        fact = f"An estimator is fitted to the response less {self.setting.formula.offsets[0].label}"
        return [on_screen(fact, "for an exposure, write offset(log(exposure))")]

    def method_of_fitting(self) -> list[str]:
        if not self.setting.formula.offsets:
            return []
        if self._is_rate:
            return [
                "Estimators were fitted to the rate, with the exposure as its weight, and their rates multiplied by it."
            ]
        return ["Estimators were fitted to the response less the offset, which was added to their predictions."]

    def description(self, name: str) -> str:
        return name if "~" in name else f"{type(self.model).__name__} on {self.setting.formula} ({name})"

    def learned(self, sample: Sample) -> list[str]:
        return [*super().learned(sample), "every step of each estimator"]

    def library_model(self, fitted: Callable[[], Any], sample: Sample, index: pd.Index) -> Any:
        return fitted().model
