"""How a Fit predicts and is kept, and so does any result that holds a chosen model."""

import os
import warnings
from abc import abstractmethod
from typing import Any

import numpy as np
import pandas as pd

from modsel.errors import ModselError, listing
from modsel.report.files import write
from modsel.results.classes import labelled, likeliest_of
from modsel.results.equation import equation
from modsel.results.keeping.saving import saved
from modsel.results.new_rows import NewRows
from modsel.results.predictor import Predictor
from modsel.results.printable import Printable


class Predicting(Printable):
    @property
    @abstractmethod
    def _predictor(self) -> Predictor: ...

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

    def equation(self, digits: int = 10) -> str:
        """The model as text, with every learned number, so that it can be published and computed by hand.

        digits  Significant digits. Numbers that rows are compared with, such as a median, are always exact.
        """
        return equation(self._predictor, digits)

    def save(self, path: str | os.PathLike[str]) -> dict[str, Any]:
        """Write the model to `path` as JSON, which `modsel.load` opens in this and every later version.

        The file holds level names, knots, group effects, and each predictor's extremes and quartiles, but no rows. Your
        own functions and any fitted estimator are only named. They are returned as a dict, with a warning: keep it,
        to pass to `load` as `using=`.
        """
        kept = saved(self._predictor)
        write(kept.content, path)
        if not kept.has_check:
            warnings.warn("No made-up row could be predicted, so load() cannot check this file.", stacklevel=2)
        using = dict(kept.using)
        if using:
            message = f"The file only names {listing(using, 20)}. Keep the dict that save() returns, for load(using=)."
            warnings.warn(message, stacklevel=2)
        return using
