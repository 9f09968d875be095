"""What a Fit does with new rows, and so does any result that holds a chosen model."""

from typing import Any

import numpy as np
import pandas as pd

from modsel.errors import ModselError
from modsel.results.classes import labelled, likeliest_of
from modsel.results.new_rows import NewRows
from modsel.results.predictor import Predictor
from modsel.results.printable import Printable


class Predicting(Printable):
    _predictor: Predictor

    @property
    def threshold(self) -> float:
        """The decision threshold: as given, or as learned from `costs`."""
        return self._predictor.threshold

    @np.errstate(all="ignore")
    def predict(
        self,
        frame: Any,
        interval: str | None = None,
        level: float = 0.95,
        *,
        unseen: str = "error",
        calibrated: bool = True,
    ) -> Any:
        """The model's means, as a Series aligned with `frame`, and NaN where a predictor is missing.

        The Series is named for the scale that it is on, which is the table's response, such as wage or log(wage). For
        several classes it is a frame, with a column of probabilities for each. A result predicts with its `chosen`.

        frame       A frame, a dict of columns, one record, or a list of records.
        interval    "prediction", for a new response, or "confidence", for its mean. The answer is then a frame of
                    `prediction`, `low` and `high`, and for the second also `se`.
        level       The share that the interval covers.
        unseen      A level that the training rows lacked is refused, unless this is "average".
        calibrated  False leaves out any calibration.
        """
        rows = NewRows(self._predictor, frame)
        if interval is None:
            return rows.means(rows.to_predict(), unseen, calibrated)
        return rows.intervals(interval, level, unseen, calibrated)

    def classify(self, frame: Any, *, unseen: str = "error") -> pd.Series:
        """Class labels: the likeliest or, for a binary response, the event wherever it reaches `threshold`.

        `frame` and `unseen` are as in `predict`. The answer is a Series aligned with the frame.
        """
        target = self._predictor.target
        if not (target.kind.is_binary or target.kind.has_classes):
            raise ModselError(f"A {target.kind} response has no classes. Use predict().")
        chances = self.predict(frame, unseen=unseen)
        if target.kind.has_classes:
            return labelled(target.response, likeliest_of(chances))
        return labelled(target.response, (chances >= self.threshold) + 0 * chances)  # NaN stays NaN
