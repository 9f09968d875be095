"""A chosen model in use: predictions, classes and scores for new frames."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from modsel.errors import ModselError, counted, listing, one_of
from modsel.folds.base import Dependence, Scheme, dependence_of
from modsel.formula.reader import Reader, factors_of
from modsel.models.average import Average
from modsel.models.base import Candidate, Fit
from modsel.models.estimator.candidate import EstimatorFit
from modsel.models.regression.candidate import Regression
from modsel.sample.frames import as_frame, shift_notes
from modsel.sample.rows import Sample, require_rows
from modsel.scoring.predictions import Forecast
from modsel.selection.procedure import Choice, Selection
from modsel.selection.split import Split


def new_frame(frame: Any, selection: Selection) -> pd.DataFrame:
    if isinstance(frame, Split):
        raise ModselError("Pass a frame, such as split.validation. The test rows open only through final_test().")
    frame = as_frame(frame)
    if not set(frame.columns[-1:]) <= set(selection.response.factor.columns):  # new rows may leave the response blank
        shift_notes(frame)
    return frame


@dataclass(frozen=True, eq=False)
class Predictor:
    selection: Selection
    choice: Choice
    sample: Sample  # that the model was fitted to
    index: pd.Index
    structure: Scheme | None  # whatever names groups, time or space

    @property
    def dependence(self) -> Dependence:
        return dependence_of(self.structure, self.sample)

    @property
    def threshold(self) -> float:
        return self.selection.options.threshold if self.choice.threshold is None else self.choice.threshold

    def forecast(self, sample: Sample) -> Forecast:
        forecast = self.choice.predict(sample)
        if bad := np.count_nonzero(~np.isfinite(forecast.means)):
            raise ModselError(f"The prediction is undefined in {counted(bad, 'row')}, far outside the data. Drop them.")
        return forecast

    def predict(self, frame: Any, unseen: str = "error", calibrated: bool = True) -> pd.Series:
        one_of("unseen", unseen, ("error", "average"))
        frame = new_frame(frame, self.selection)
        sample = Reader(factors_of(self.choice.formulas)).read(frame, "The chosen model", like=self.sample)
        forecast = self.forecast(sample) if len(sample) else Forecast(np.empty(0))
        if forecast.unseen and unseen == "error":
            raise self._unseen(sample, *next(iter(forecast.unseen.items())))
        if forecast.impossible:
            raise ModselError(
                f"The model gives an impossible, negative mean in {counted(forecast.impossible, 'row')}, first at "
                f"position {sample.rows[np.argmax(forecast.means < 0)]}, where its link leaves the family's range. "
                "Leave those rows out, or use the log link."
            )
        return self.aligned((forecast if calibrated else forecast.uncalibrated()).means, sample, frame)

    def aligned(self, means: np.ndarray, sample: Sample, frame: pd.DataFrame) -> pd.Series:
        values = np.full(len(frame), np.nan)
        values[sample.rows] = means
        return pd.Series(values, frame.index, name=self.selection.response.factor.label)

    def scorable(self, frame: pd.DataFrame, others: Sequence[str]) -> Sample:
        """The rows that have the predictors, the response, and whatever else scoring needs."""
        selection, response = self.selection, self.selection.response
        others = [*others, *(name for metric in selection.metrics.values() for name in metric.columns)]
        reader = Reader(
            [response.factor, *factors_of(self.choice.formulas)],
            others,
            selection.options.weights,
            self.sample.weights_type,
        )
        sample = require_rows(reader.read(frame, "Scoring", like=self.sample))
        sample = require_rows(reader.without_empty_trials(frame, sample, response, like=self.sample))
        if selection.kind != "continuous" and selection.families:
            selection.families[0].check(response.y(sample), response.factor.label, sample)
        return sample

    def _unseen(self, sample: Sample, label: str, rows: np.ndarray) -> ModselError:
        name = next(factor for factor in factors_of(self.choice.formulas) if factor.label == label).columns[0]
        return ModselError(
            f"{label} has a level that the training rows lacked, in {counted(len(rows), 'row')}, where {name} is "
            f"{listing(pd.unique(sample[name][rows]))}. Recode it, or pass unseen='average' to average the "
            "known levels."
        )

    def classify(self, frame: Any, unseen: str = "error") -> pd.Series:
        if self.selection.kind != "binary":
            raise ModselError(
                f"Only a binary response has classes, and this one is {self.selection.kind}. Use predict()."
            )
        probability = self.predict(frame, unseen)
        labels = pd.Series(self.selection.response.classes or (0, 1)).to_numpy()
        classes = pd.Series(
            labels[(probability.to_numpy() >= self.threshold).astype(int)], probability.index, name=probability.name
        )
        return classes.where(probability.notna().to_numpy())

    def model(self) -> Any:
        if isinstance(self.choice.candidate, Average):
            raise ModselError("An average is not one model. Use .coefficients, or a comparison's .model(name).")
        return library_model(self.choice.candidate, lambda: self.choice.fit, self.sample, self.index, self.structure)


def library_model(candidate: Candidate, fitted: Any, sample: Sample, index: pd.Index, structure: Scheme | None) -> Any:
    """A statsmodels result, or the fitted estimator. `fitted()` gives the candidate's fit."""
    if not isinstance(candidate, Regression):
        fit: Fit = fitted()
        if isinstance(fit, EstimatorFit):
            return fit.model
        assert fit.chosen is not None
        return library_model(fit.chosen[1], None, sample, index, structure)
    from modsel.models.regression.statsmodels_result import statsmodels_result  # statsmodels is slow to import

    return statsmodels_result(candidate, sample, index[sample.rows], dependence_of(structure, sample).units())
