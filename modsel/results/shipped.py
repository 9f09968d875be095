"""What a Comparison and an Assessment both do with the model that they ship."""

from abc import abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from modsel.errors import ModselError
from modsel.folds.given import Validation
from modsel.models.average import Average
from modsel.notes import Note
from modsel.process import one_thread
from modsel.report.document import Report
from modsel.report.table import Column, Table
from modsel.results import phrases
from modsel.results.evaluation import Evaluation
from modsel.results.predictor import Predictor
from modsel.results.printable import ColumnNames, Printable, picked
from modsel.sample.frames import as_frame
from modsel.sample.rows import require_rows
from modsel.selection.call import Call


class Shipped(Printable):
    _call: Call
    best: str
    n: int

    @property
    @abstractmethod
    def _predictor(self) -> Predictor: ...

    @abstractmethod
    def _overdispersion(self) -> list[Note]:
        """Of the chosen candidate, or the heaviest."""

    @property
    def threshold(self) -> float:
        """The decision threshold: as given, or as learned from `costs`."""
        return self._predictor.threshold

    def predict(self, frame: Any, *, unseen: str = "error", calibrated: bool = True) -> pd.Series:
        """The chosen model's means, aligned with `frame`, and NaN where a predictor is missing.

        A level that the training rows lacked is refused, unless `unseen="average"`.
        """
        return self._predictor.predict(frame, unseen, calibrated)

    def classify(self, frame: Any, *, unseen: str = "error") -> pd.Series:
        """Class labels: the event wherever its probability is at least `threshold`."""
        return self._predictor.classify(frame, unseen)

    def _is_validation(self, frame: Any) -> bool:
        """Whether these are the split's validation rows, or some of them."""
        if self._call.split is None or not isinstance(frame, pd.DataFrame):
            return False
        zone = self._call.split.validation
        if len(frame) == len(zone) or not zone.index.is_unique:
            return zone.equals(frame)
        return len(frame) > 0 and bool(frame.index.isin(zone.index).all()) and zone.loc[frame.index].equals(frame)

    def evaluate(self, frame: Any) -> Evaluation:
        """The chosen model's scores on `frame`, with 95% intervals."""
        notes = []
        is_validation = self._is_validation(frame)
        if is_validation and not len(frame):
            raise ModselError(
                "The frame is empty, and the split has no validation rows. Pass some rows, or make the split with "
                "holdout(data, validation=0.2)."
            )
        if is_validation and isinstance(self._call.schemes.inner, Validation):
            options = self._call.selection.options
            if options.calibrate or options.costs:
                raise ModselError(
                    "These rows set the calibration or threshold, so they cannot score it. Use final_test()."
                )
            notes.append(Note("These rows made the choice, so their scores flatter it"))
        return Evaluation(self._predictor, frame, "checkpoint" if is_validation else "evaluation", notes)

    def final_test(self) -> Evaluation:
        """Refit the chosen model to the training and validation rows, and score it on the test rows, once."""
        call, split = self._call, self._call.split
        if split is None:
            raise ModselError(
                "There are no sealed test rows. Pass modsel.holdout(data) as the data, or use evaluate(frame)."
            )
        split.require_sealed()
        predictor = self._predictor
        if len(split.validation):
            frame = as_frame(split.joined())
            sample = require_rows(call.reader.read(frame, "A candidate"))
            sample = call.reader.without_empty_trials(frame, sample, call.selection.response)
            with one_thread():
                predictor = replace(
                    predictor, choice=predictor.choice.refitted(sample), sample=sample, index=frame.index
                )
        return split._spend(lambda test: Evaluation(predictor, test, "final test"))

    @cached_property
    def coefficients(self) -> pd.DataFrame:
        """Those of the chosen model, or the full average. Aliased ones are empty."""
        predictor = self._predictor
        with one_thread(), np.errstate(all="ignore"):
            estimates = predictor.choice.candidate.estimates(predictor.sample, predictor.dependence.units())
        error = "se_unconditional" if isinstance(predictor.choice.candidate, Average) else "se_ignoring_selection"
        index = pd.Index([":".join(parts) for parts in estimates.parts], name="term")
        return pd.DataFrame({"estimate": estimates.values, error: np.sqrt(estimates.variances.clip(0))}, index)

    def _coefficient_report(self, columns: ColumnNames) -> Report:
        table, averaged = self.coefficients, "se_unconditional" in self.coefficients
        cells = [
            Column(name if name == "estimate" else "SE", table[name].tolist(), each=True)
            for name in picked(columns, list(table))
        ]
        note = "The standard errors ignore that the model was selected, so they are too small for inference."
        if averaged:
            note = (
                "A model without a term counts as zero. The standard errors are unconditional: they include "
                "the spread between models."
            )
        title = (
            f"{phrases.response(self._call.selection)} · coefficients of {self._predictor.choice.description} · "
            f"{phrases.rows(self._predictor.sample)}"
        )
        note = " ".join([note, *phrases.errors(self._predictor)])
        return Report(title, [Table("term", table.index.tolist(), cells)], [note, *self._overdispersion()])

    def _reports(self) -> Mapping[str, Callable[[ColumnNames], Report]]:
        return {"coefficients": self._coefficient_report}
