"""A new frame, read as a model's training rows were, and what the model predicts for it."""

import math
from collections.abc import Mapping, Sequence
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from modsel.algebra.chunks import chunks
from modsel.distributions.base import count_undefined
from modsel.errors import ModselError, counted, listing, one_of
from modsel.formula.reader import Reader
from modsel.models.base import Fitted
from modsel.models.families.weights import have_precisions
from modsel.models.findings import Detail
from modsel.results.classes import class_index, labelled, likeliest_of
from modsel.results.predictor import Predictor
from modsel.sample.frames import as_frame, shift_notes
from modsel.sample.rows import Sample, require_rows
from modsel.selection.split import Split


def _as_frame(data: Any) -> pd.DataFrame:
    """Also from one record, or a list of them."""
    if isinstance(data, Split):
        raise ModselError("Pass a frame, such as split.validation. The test rows open only through final_test().")
    if isinstance(data, pd.Series) or (
        isinstance(data, Mapping) and not any(map(pd.api.types.is_list_like, data.values()))
    ):
        data = [dict(data.items())]
    if isinstance(data, list) and data and all(isinstance(record, Mapping) for record in data):
        data = pd.DataFrame(data)
    return as_frame(data)


def require_defined(means: np.ndarray) -> np.ndarray:
    if bad := count_undefined(means):
        raise ModselError(f"The prediction is undefined in {counted(bad, 'row')}, far outside the data. Drop them.")
    return means


class NewRows:
    def __init__(self, predictor: Predictor, data: Any) -> None:
        self.predictor, self.response, self.frame = predictor, predictor.target.response, _as_frame(data)
        self.factors, self.like = predictor.outline.factors, predictor.provenance.template
        if not set(self.frame.columns[-1:]) <= set(self.response.factor.columns):  # the response may be left blank
            shift_notes(self.frame)

    def aligned(self, values: np.ndarray, sample: Sample) -> Any:
        """With the frame, and NaN in the rows that the sample lacks. For classes, it has a column for each."""
        every = np.full((len(self.frame), *values.shape[1:]), np.nan)
        every[sample.rows] = values
        if values.ndim > 1:
            return pd.DataFrame(every, self.frame.index, class_index(self.response))
        return pd.Series(every, self.frame.index, name=self.response.factor.label)

    def _model(self, detail: Detail, calibrated: bool) -> Fitted:
        fitted = self.predictor.fitted(detail)
        return fitted if calibrated and fitted.decisions is not None else fitted.model

    def to_predict(self) -> Sample:
        return Reader(self.factors).read(self.frame, "The model", like=self.like)

    def to_score(self, others: Sequence[str], excluded: Mapping[str, np.ndarray] = frozendict()) -> Sample:
        """The rows that have the predictors, the response, and the `others` that scoring needs."""
        target, response = self.predictor.target, self.response
        reader = Reader([response.factor, *self.factors], others, target.weights, self.like.weights_type)
        sample = require_rows(reader.read(self.frame, "Scoring", like=self.like, excluded=excluded))
        sample = require_rows(
            reader.without_empty_trials(self.frame, sample, response, like=self.like, excluded=excluded)
        )
        if (target.kind.is_binary or target.kind.has_counts) and target.families:
            target.families[0].check(response.y(sample), response.factor.label, sample)
        return sample

    def _with_precisions(self) -> Sample:
        """A row's weight or trials say how widely its response can vary."""
        target, response, needed = self.predictor.target, self.response, []
        weights = target.weights if have_precisions(response, target.kind, self.like.weights_type) else None
        if response.has_trials:
            needed, what = list(response.factor.columns), "trials, the sum of the two columns of the response"
        elif weights is not None:
            needed, what = [weights], "weight, as the training rows' spread did"
        if missing := [name for name in needed if name not in self.frame.columns]:
            raise ModselError(
                f"A row's prediction interval depends on its {what}. Give the frame {listing(missing)}, or ask for "
                "interval='confidence'."
            )
        factors = [response.factor, *self.factors] if response.has_trials else self.factors
        reader = Reader(factors, (), weights, self.like.weights_type)
        sample = reader.read(self.frame, "The model", like=self.like)
        return reader.without_empty_trials(self.frame, sample, response, like=self.like) if len(sample) else sample

    def means(self, sample: Sample, unseen: str, calibrated: bool) -> Any:
        one_of("unseen", unseen, ("error", "average"))
        if not len(sample):
            return self.aligned(np.empty((0, *self.response.shape)), sample)
        model = self._model(Detail.MEANS, calibrated)
        means = require_defined(model.means(sample))
        if unseen == "error" and (found := model.unseen(sample)):
            raise self._unseen(sample, *next(iter(found.items())))
        if model.is_positive and (impossible := np.flatnonzero(means < 0)).size:
            raise ModselError(
                f"The model gives an impossible, negative mean in {counted(len(impossible), 'row')}, first at "
                f"position {sample.rows[impossible[0]]}, where its link leaves the family's range. "
                "Leave those rows out, or use the log link."
            )
        return self.aligned(means, sample)

    def _unseen(self, sample: Sample, label: str, rows: np.ndarray) -> ModselError:
        name = next(factor for factor in self.factors if factor.label == label).column_of_levels
        return ModselError(
            f"{label} has a level that the training rows lacked, in {counted(len(rows), 'row')}, where {name} is "
            f"{listing(pd.unique(sample[name][rows]))}. Recode it, or pass unseen='average' to score it "
            f"{self.predictor.outline.unseen_as}."
        )

    def intervals(self, interval: str, level: float, unseen: str, calibrated: bool) -> pd.DataFrame:
        one_of("interval", interval, ("prediction", "confidence"))
        if not (isinstance(level, Real) and 0 < float(level) < 1):
            raise ModselError(f"level is a share between 0 and 1, such as 0.95, not {level!r}.")
        decisions, is_of_mean = self.predictor.outline.decisions, interval == "confidence"
        if is_of_mean and calibrated and decisions is not None and decisions.calibration is not None:
            raise ModselError(
                "A calibrated probability has no confidence interval, since the calibration's own error is unknown. "
                "Pass calibrated=False for that of the model beneath it."
            )
        if self.response.shape and not is_of_mean and not self.response.is_ordered:
            raise ModselError(
                "Classes without an order have no prediction interval. Read their probabilities from predict(), or ask "
                "for interval='confidence'."
            )
        model = self._model(Detail.INFERENCE if is_of_mean else Detail.DISTRIBUTION, calibrated and not is_of_mean)
        sample = self.to_predict()
        means = self.means(sample, unseen, calibrated)
        sample = sample if is_of_mean else self._with_precisions()
        names, limits = (["low", "high", "se"], _of_mean) if is_of_mean else (["low", "high"], _of_response)
        shape = self.response.shape if is_of_mean else ()
        values = np.empty((len(names), len(sample), *shape))
        for rows in chunks(len(sample), 2 * math.prod(shape)):  # a mixture holds arrays for each of its members
            part = sample if len(sample) == rows.stop - rows.start else sample.take(np.arange(rows.start, rows.stop))
            values[:, rows] = np.reshape(limits(model, part, (1 - level) / 2), (len(names), -1, *shape))
        columns = {"prediction": means} | {
            name: self.aligned(own, sample) for name, own in zip(names, values, strict=True)
        }
        if shape:
            return pd.concat(columns, axis=1)
        if self.response.shape:
            columns["prediction"] = likeliest_of(means)
            columns = {name: labelled(self.response, own) for name, own in columns.items()}
        found = pd.DataFrame({name: own.array for name, own in columns.items()}, self.frame.index)
        return found.rename_axis(columns=self.response.factor.label)


def _of_response(model: Fitted, sample: Sample, tail: float) -> list[np.ndarray]:
    predicted = model.predict(sample).for_intervals()
    limits = [predicted.quantile(tail), predicted.quantile(1 - tail)]
    if np.isnan(limits).any():
        raise ModselError(
            f"The model has no prediction interval, since it {predicted.lack or 'gives some row no distribution'}. "
            "Leave interval= out, or take another candidate, as result[name]."
        )
    return limits


def _of_mean(model: Fitted, sample: Sample, tail: float) -> list[np.ndarray]:
    confidence = model.confidence(sample)
    limits = [confidence.distribution.quantile(tail), confidence.distribution.quantile(1 - tail), confidence.se]
    if bad := np.count_nonzero(np.isnan(limits).any(axis=0)):
        raise ModselError(
            f"The mean has no standard error in {counted(bad, 'row')}, since it rests on a coefficient that has none: "
            "one that a single group or period determines, a separated one, or one of as many as there are rows. "
            "Leave those rows or that term out. For errors that take rows as independent, compare with cv=None."
        )
    return limits
