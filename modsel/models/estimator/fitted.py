"""A fitted estimator, with what brings its predictions to the table's scale."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from modsel.distributions.base import Distribution, Point
from modsel.distributions.transformed import restored
from modsel.errors import FitError, counted
from modsel.formula.design import Design
from modsel.formula.loader import Loader
from modsel.formula.notation import Notation
from modsel.formula.saver import Saver
from modsel.models.base import Fitted, Setting
from modsel.models.estimator.guard import guarded
from modsel.models.estimator.inputs import Inputs, restored_inputs
from modsel.models.estimator.traits import last_step, quantile_level
from modsel.models.families.weights import precisions_of
from modsel.notes import Note
from modsel.portable import Portable
from modsel.sample.rows import Sample
from modsel.saved.entry import Entry


@dataclass(frozen=True, eq=False)
class FittedEstimator(Portable, Fitted):
    setting: Setting
    inputs: Inputs
    name: str
    model: Any
    is_rate: bool  # whether the offset is the log of an exposure
    classes: np.ndarray | None  # the numbers of the model's classes, where it was given their ranks
    problems: list[Note] = field()
    moments: Sequence[np.ndarray] = ()

    kind = "estimator"

    @property
    def designs(self) -> list[Design]:
        return [self.inputs.design]

    def own_scale(self, sample: Sample) -> np.ndarray:
        """What it predicts, before any transform of the response is undone."""
        x, kind = self.inputs.of_rows(sample), self.setting.family.kind
        if kind.is_binary or kind.has_classes:
            return self._chances(x)
        with guarded(self.problems):
            predicted = np.asarray(self.model.predict(x), np.float64).reshape(len(x))
        if (offset := self.inputs.design.offset(sample)) is None:
            return predicted
        return predicted * np.exp(offset) if self.is_rate else predicted + offset

    def _chances(self, x: Any) -> np.ndarray:
        shape = self.setting.response.shape
        classes = getattr(self.model, "classes_", ...) if self.classes is None else self.classes
        with guarded(self.problems):  # a class that the training rows lacked has no column
            chances = np.asarray(self.model.predict_proba(x), np.float64) @ np.eye(shape[0] if shape else 2)[classes]
        if outside := np.count_nonzero((np.abs(chances - 0.5) > 0.5 + 1e-6).any(axis=1)):
            raise FitError(f"its probabilities are outside 0 to 1 in {counted(outside, 'row')}")
        return (chances if shape else chances[:, 1]).clip(0, 1)

    def means(self, sample: Sample) -> np.ndarray:
        return restored(Point(self.own_scale(sample)), self.setting.response.transform, self.moments).mean

    def predict(self, sample: Sample) -> Distribution:
        family, response = self.setting.family, self.setting.response
        predicted = family.from_mean(self.own_scale(sample), precisions_of(response, family.kind, sample))
        if isinstance(predicted, Point):
            predicted = replace(predicted, level=quantile_level(self.model))
        return restored(predicted, response.transform, self.moments)

    def equation(self, name: str, prefix: str, notation: Notation) -> Iterator[str]:
        notation.define(self.inputs.definitions(notation))
        own = f"{prefix}estimator({', '.join(self.inputs.names)})"
        if offsets := " + ".join(factor.label for factor in self.inputs.design.formula.offsets):
            own = f"{own} * exp({offsets})" if self.is_rate else f"({own} + {offsets})"
        transform = self.setting.response.transform
        yield f"{name} = {own if transform is None else transform.written(own, self.moments, notation.number)}"
        yield f"{prefix}estimator is the fitted {type(last_step(self.model)).__name__}, which keeps its own numbers"

    def state(self, saver: Saver) -> dict[str, Any]:
        own = {"using": saver.named(self.name, self.model), "is_rate": self.is_rate, "classes": self.classes}
        return own | self.setting.state(saver) | self.inputs.state(saver) | {"moments": list(self.moments) or None}

    @classmethod
    def restored(cls, state: Entry, loader: Loader, members: Callable[[Entry], Fitted]) -> FittedEstimator:
        inputs, model = restored_inputs(state, loader), loader.named(state["using"])
        classes = state["classes"].positions(len(loader.response.classes or ())) if state["classes"] else None
        setting = Setting.restored(state, loader, inputs.design.formula)
        moments = [one.array() for one in state["moments"]]
        return cls(setting, inputs, state["using"].text(), model, state["is_rate"].flag(), classes, [], moments)
