"""One fixed model's scores on rows that it has not seen."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from modsel.distributions.base import Distribution
from modsel.distributions.discrete import Classes
from modsel.errors import counted, listing
from modsel.folds.base import dependence_of
from modsel.formula.classes import with_new_classes
from modsel.formula.syntax import term_name
from modsel.models.findings import Detail
from modsel.notes import Note
from modsel.report.document import Report
from modsel.report.table import Column, Table
from modsel.results import charts, phrases
from modsel.results.classes import class_index, classes_of
from modsel.results.new_rows import NewRows, require_defined
from modsel.results.predictor import Predictor, digest_of
from modsel.results.printable import ColumnNames, Printable, picked
from modsel.results.residuals import QuantileResiduals
from modsel.scoring.forecast import Forecast
from modsel.scoring.metrics import Metric
from modsel.scoring.scores import Scores, single
from modsel.scoring.tiles import Tile
from modsel.scoring.truth import Truth
from modsel.selection.contest import with_groupings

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


def empty_score_notes(
    metrics: Iterable[Metric], table: pd.DataFrame, y: np.ndarray, forecast: Forecast, subject: str = "The model"
) -> list[Note]:
    notes, titles = [], defaultdict(list)
    for metric in metrics:
        if objection := metric.objection(y):
            notes.append(Note(objection))
        elif (metric.needs_distribution or metric.undefined) and np.isnan(table.loc[metric.name, "estimate"]):
            titles[metric.why_unscored(forecast.distribution(0))].append(metric.title)
    return notes + [Note(f"{subject} has no {' or '.join(own)}, since it {why}") for why, own in titles.items()]


def shown(table: pd.DataFrame, metrics: Mapping[str, Metric], columns: ColumnNames, **headers: str) -> Table:
    cells = [
        Column((_HEADERS | headers).get(name, name), table[name].tolist(), each=True)
        for name in picked(columns, list(table))
    ]
    return Table("metric", [metrics[name].title for name in table.index], cells)


class Evaluation[F](Printable):  # F is always Fit, which makes evaluations and so cannot be named here
    """Scores with 95% intervals in `table`; the `predictions` behind them; and `chosen`, the model that was scored."""

    @np.errstate(all="ignore")
    def __init__(
        self, as_fit: Callable[[Predictor], F], predictor: Predictor, frame: Any, kind: str, notes: Iterable[Note] = ()
    ) -> None:
        target, rows = predictor.target, NewRows(predictor, frame)
        self._as_fit, self._predictor, self._kind, self._cautions = as_fit, predictor, kind, list(notes)
        structure = target.structure
        if structure is not None and not set(structure.columns) <= set(rows.frame.columns):
            self._cautions.append(
                Note(f"Without {', '.join(structure.columns)}, the intervals take the rows as independent")
            )
            structure = None
        groupings, others = [], [] if structure is None else list(structure.columns)
        for grouping in target.groupings:
            if set(columns := [name for factor in grouping for name in factor.columns]) <= set(rows.frame.columns):
                groupings.append(grouping)
                others += columns
            else:
                self._cautions.append(Note(f"Without {term_name(grouping)}, the intervals do not allow for its groups"))
        self._sample = sample = rows.to_score(others)
        rows.response = with_new_classes(target.response, sample)
        self._target = target = replace(target, response=rows.response)
        self.best, self.n, self._truth = predictor.choice.name, len(sample), target.truth(sample)
        forecast = Forecast.of(self._predicted(target.detail))
        raw, dependence = forecast.uncalibrated(), with_groupings(dependence_of(structure, sample), groupings, sample)
        self._means, self._raw_means = require_defined(forecast.means[0, 0]), None if raw is None else raw.means[0, 0]
        self.predictions = rows.aligned(self._means, sample)
        self.raw_predictions = rows.aligned((raw or forecast).means[0, 0], sample)

        def scores(own: Forecast) -> Scores:
            return single(Tile(self._truth, own, self._truth.one_fold, self.threshold), dependence)

        own, metrics = scores(forecast), target.metrics.values()
        self.table = score_table(metrics, own, None if raw is None else scores(raw), {})
        self.table.loc[[metric.name for metric in metrics if metric.objection(self._truth.y)]] = np.nan
        self._cautions += self._about_rows()
        self._cautions += empty_score_notes(metrics, self.table, self._truth.y, forecast)
        self._cautions += own.units.notes("intervals")

    def _predicted(self, detail: Detail) -> Distribution:
        predicted, known = self._predictor.fitted(detail).predict(self._sample), self._predictor.target.response
        if known.shape == self._target.response.shape:
            return predicted
        places = class_index(self._target.response).get_indexer(class_index(known))
        return Classes(predicted.mean @ np.eye(self._truth.width)[places])

    def _notes(self) -> list[Note]:
        return self._cautions

    def _about_rows(self) -> Iterator[Note]:
        predictor, y = self._predictor, self._truth.y
        if len(y) == predictor.provenance.count and digest_of(y) == predictor.provenance.digest:
            yield Note("These seem to be the training rows, whose scores flatter the model")
        if predictor.target.kind.is_binary and (not y.any() or (y == 1).all()):
            yield Note("These rows hold a single class, so scores that need both are empty")
        known = predictor.target.response.classes or ()
        if new := [label for label in self._target.response.classes or () if label not in known]:
            yield Note(f"The model gives no probability to {listing(new)}, which the training rows lacked")
        yield from self._sample.drop_note()
        fitted = predictor.fitted(Detail.MEANS)
        if fitted.is_positive and (count := np.count_nonzero(self._means < 0)):
            yield Note(f"The model gives an impossible, negative mean in {counted(count, 'row')}", "try the log link")
        for label, rows in fitted.unseen(self._sample).items():
            yield Note(f"{label} has a level unseen in training in {counted(len(rows), 'row')}, scored at the average")

    @property
    def scores(self) -> pd.Series:
        """The estimates, by metric."""
        return self.table["estimate"].copy()

    @property
    def chosen(self) -> F:
        """The very model that was scored."""
        return self._as_fit(self._predictor)

    @property
    def threshold(self) -> float:
        """That model's."""
        return self._predictor.threshold

    def predict(self, frame: Any, interval: str | None = None, level: float = 0.95, **options: Any) -> Any:
        """That model's means and intervals: see `Fit.predict`."""
        chosen: Any = self.chosen
        return chosen.predict(frame, interval, level, **options)

    def classify(self, frame: Any, *, unseen: str = "error") -> pd.Series:
        """Its class labels, at its threshold."""
        chosen: Any = self.chosen
        return chosen.classify(frame, unseen=unseen)

    def model(self) -> Any:
        """That model as a statsmodels result, or the fitted estimator."""
        return self._predictor.library_model()

    @np.errstate(all="ignore")
    def _residuals(self) -> QuantileResiduals:
        return QuantileResiduals(self._target, self._sample, self._predicted(Detail.DISTRIBUTION), self._kind)

    def quantile_residuals(self) -> pd.Series:
        """Randomised quantile residuals, aligned with the frame: standard normal if the model is right."""
        return self._residuals().aligned(self.predictions.index)

    def _reports(self) -> Mapping[str, Callable[[ColumnNames], Report]]:
        return {"scores": self._report}

    def _fitted_to(self) -> str:
        return f"{self._predictor.choice.description}, fitted to {counted(self._predictor.provenance.count, 'row')}"

    def _report(self, columns: ColumnNames) -> Report:
        target = self._predictor.target
        title = f"{phrases.response(target)} · {self._kind} · {phrases.rows(self._sample)}"
        notes: list[Note | str] = [
            f"The model is {self._fitted_to()}. The intervals are for its score on new rows like these.",
            *self._predictor.provenance.decisions,
            *self._notes(),
        ]
        return Report(title, [shown(self.table, target.metrics, columns)], notes)

    def methods(self) -> str:
        """A sentence for a paper's methods, on this evaluation alone."""
        scored = (
            f"The model, {self._fitted_to()}, was scored on {phrases.rows(self._sample)} ({self._kind}), with 95% "
            "intervals for its score on new rows."
        )
        return " ".join([scored, *map(Note.for_paper, [*self._predictor.provenance.decisions, *self._notes()])])

    def _classes(self) -> tuple[Truth, np.ndarray]:
        return self._truth, classes_of(self._means, self.threshold)

    def plot(self, kind: str | None = None, ax: Any = None) -> Any:
        """Draw "reliability", "roc" or "confusion" for classes, "residuals" or "uniformity". Returns the axes."""
        raw = self._raw_means
        curves = {self._kind: self._means} if raw is None else {"raw": raw, "calibrated": self._means}
        plots = charts.of_predictions(self._target, lambda: (self._truth, curves), self._classes)
        plots |= charts.of_residuals(self._residuals)
        return charts.draw(plots, kind or next(iter(plots)), ax)
