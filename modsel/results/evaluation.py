"""One fixed model's scores on rows that it has not seen."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd

from modsel.errors import counted
from modsel.folds.base import dependence_of
from modsel.notes import Note
from modsel.report.document import Report
from modsel.report.table import Column, Table
from modsel.results import charts, phrases
from modsel.results.predictor import Predictor, new_frame
from modsel.results.printable import ColumnNames, Printable, picked
from modsel.sample.rows import Sample
from modsel.scoring.metrics import Metric
from modsel.scoring.predictions import Forecast, Tile
from modsel.scoring.scores import Scores, single

_HEADERS = {"low": "95% low", "high": "95% high", "raw": "uncalibrated"}


def score_table(
    metrics: Iterable[Metric], scores: Scores, raw: Scores | None, from_training: Mapping[str, float]
) -> pd.DataFrame:
    metrics = list(metrics)
    scores.by_repeat(*metrics)
    rows = [(scores.mean(metric)[0], *scores.interval(metric, from_training.get(metric.name, 0))) for metric in metrics]
    table = pd.DataFrame(
        rows, pd.Index([metric.name for metric in metrics], name="metric"), ["estimate", "low", "high"]
    )
    if raw is not None:  # decisions are made once, on calibrated probabilities
        table["raw"] = [np.nan if metric.decides else raw.mean(metric)[0] for metric in metrics]
    return table


def shown(table: pd.DataFrame, metrics: Mapping[str, Metric], columns: ColumnNames, **headers: str) -> Table:
    cells = [
        Column((_HEADERS | headers).get(name, name), table[name].tolist(), each=True)
        for name in picked(columns, list(table))
    ]
    return Table("metric", [metrics[name].title for name in table.index], cells)


class Evaluation(Printable):
    """Scores with 95% intervals in `table`; the `predictions` behind them; and `predict`, the model that was scored."""

    def __init__(self, predictor: Predictor, frame: Any, kind: str, notes: Iterable[Note] = ()) -> None:
        selection, frame = predictor.selection, new_frame(frame, predictor.selection)
        self._predictor, self._kind, self.best, self._cautions = predictor, kind, predictor.choice.name, list(notes)
        structure = predictor.structure
        if structure is not None and not set(structure.columns) <= set(frame.columns):
            self._cautions.append(
                Note(f"Without {', '.join(structure.columns)}, the intervals take the rows as independent")
            )
            structure = None
        sample = predictor.scorable(frame, () if structure is None else structure.columns)
        self.n, self._truth, self._forecast = len(sample), selection.truth(sample), predictor.forecast(sample)
        self._rows = phrases.rows(sample)
        self._cautions += self._about_rows(sample)
        dependence = dependence_of(structure, sample)

        def scores(forecast: Forecast) -> Scores:
            return single(Tile(self._truth, forecast[None, None], self._truth.one_fold, self.threshold), dependence)

        own, raw = scores(self._forecast), self._forecast.uncalibrated()
        self.table = score_table(selection.metrics.values(), own, None if raw is self._forecast else scores(raw), {})
        self._cautions += own.units.notes("intervals")
        self.predictions = predictor.aligned(self._forecast.means, sample, frame)
        self.raw_predictions = predictor.aligned(raw.means, sample, frame)

    def _notes(self) -> list[Note]:
        return self._cautions

    def _about_rows(self, sample: Sample) -> Iterator[Note]:
        selection, y = self._predictor.selection, self._truth.y
        if np.array_equal(y, selection.response.y(self._predictor.sample)):
            yield Note("These seem to be the training rows, whose scores flatter the model")
        if selection.kind == "binary" and (not y.any() or (y == 1).all()):
            yield Note("These rows hold a single class, so scores that need both are empty")
        yield from sample.drop_note()
        if count := self._forecast.impossible:
            yield Note(f"The model gives an impossible, negative mean in {counted(count, 'row')}", "try the log link")
        for label, rows in self._forecast.unseen.items():
            yield Note(f"{label} has a level unseen in training in {counted(len(rows), 'row')}, scored at the average")

    @property
    def scores(self) -> pd.Series:
        return self.table["estimate"].copy()

    @property
    def threshold(self) -> float:
        return self._predictor.threshold

    def predict(self, frame: Any, *, unseen: str = "error", calibrated: bool = True) -> pd.Series:
        """The means of the very model that was scored."""
        return self._predictor.predict(frame, unseen, calibrated)

    def classify(self, frame: Any, *, unseen: str = "error") -> pd.Series:
        """Its class labels, at its threshold."""
        return self._predictor.classify(frame, unseen)

    def model(self) -> Any:
        """That model as a statsmodels result, or the fitted estimator."""
        return self._predictor.model()

    def _reports(self) -> Mapping[str, Callable[[ColumnNames], Report]]:
        return {"scores": self._report}

    def _report(self, columns: ColumnNames) -> Report:
        selection = self._predictor.selection
        title = f"{phrases.response(selection)} · {self._kind} · {self._rows}"
        lead = (
            f"The model is {self._predictor.choice.description}, fitted to "
            f"{counted(len(self._predictor.sample), 'row')}."
        )
        notes: list[Note | str] = [
            f"{lead} The intervals are for its score on new rows like these.",
            *phrases.decisions(self._predictor),
            *self._notes(),
        ]
        return Report(title, [shown(self.table, selection.metrics, columns)], notes)

    def methods(self) -> str:
        """A sentence for a paper's methods, on this evaluation alone."""
        scored = (
            f"The model, {self._predictor.choice.description}, fitted to "
            f"{counted(len(self._predictor.sample), 'row')}, was scored on "
            f"{self._rows} ({self._kind}), with 95% intervals for its score on new rows."
        )
        return " ".join([scored, *map(Note.for_paper, [*phrases.decisions(self._predictor), *self._notes()])])

    def plot(self, kind: str | None = None, ax: Any = None) -> Any:
        """Draw "reliability" or "roc" for a binary response, or "residuals". Returns the axes."""
        forecast = self._forecast
        curves = (
            {self._kind: forecast.means}
            if forecast.raw is None
            else {"raw": forecast.raw, "calibrated": forecast.means}
        )
        plots = charts.of_predictions(self._predictor.selection, lambda: (self._truth, curves))
        return charts.draw(plots, kind or next(iter(plots)), ax)
