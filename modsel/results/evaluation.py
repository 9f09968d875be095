"""One fixed model's scores on rows that it has not seen."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from modsel.errors import counted
from modsel.folds.base import dependence_of
from modsel.formula.syntax import term_name
from modsel.models.findings import Detail
from modsel.notes import Note
from modsel.report.document import Report
from modsel.results import charts, phrases
from modsel.results.classes import classes_of
from modsel.results.groups import Groups, group_report
from modsel.results.new_rows import NewRows, require_defined
from modsel.results.predicting import Predicting
from modsel.results.predictor import Predictor
from modsel.results.residuals import QuantileResiduals
from modsel.results.score_tables import empty_score_notes, score_table, shown
from modsel.results.scored import Scored, gains, on_shared_rows
from modsel.results.view import Reports, View
from modsel.scoring.catalogue import as_sequence, with_further
from modsel.scoring.forecast import Forecast
from modsel.scoring.scores import Scores, single
from modsel.scoring.tiles import Tile
from modsel.scoring.truth import Truth
from modsel.selection.contest import Target, with_groupings


def _structure_in(frame: pd.DataFrame, target: Target) -> tuple[Target, list[Note]]:
    """The target, with only the structure and the groupings whose columns the frame has."""
    notes, structure, groupings = [], target.structure, []
    if structure is not None and not set(structure.columns) <= set(frame.columns):
        notes.append(Note(f"Without {', '.join(structure.columns)}, the intervals take the rows as independent"))
        structure = None
    for grouping in target.groupings:
        if {name for factor in grouping for name in factor.columns} <= set(frame.columns):
            groupings.append(grouping)
        else:
            notes.append(Note(f"Without {term_name(grouping)}, the intervals do not allow for its groups"))
    return replace(target, structure=structure, groupings=tuple(groupings)), notes


class Evaluation[F](Predicting):  # F is always Fit, which makes evaluations and so cannot be named here
    """Scores with 95% intervals in `table`; the `predictions` behind them; and `chosen`, the model that was scored."""

    @np.errstate(all="ignore")
    def __init__(
        self,
        as_fit: Callable[[Predictor], F],
        predictor: Predictor,
        frame: Any,
        kind: str,
        rival: Predictor | None = None,
        metrics: Any = (),
        notes: Iterable[Note] = (),
    ) -> None:
        rows = NewRows(predictor, frame)
        target, lacking = _structure_in(rows.frame, predictor.target)
        target = replace(
            target, metrics=with_further(target.metrics, as_sequence(metrics), target.kind, target.threshold)
        )
        others = [name for grouping in target.groupings for factor in grouping for name in factor.columns]
        others += [*(() if target.structure is None else target.structure.columns), *target.metric_columns]
        self._rival: Scored | None = None
        if rival is None:
            self._model = Scored.of(rows, rows.to_score(others))
        else:
            self._model, self._rival = on_shared_rows(rows, NewRows(rival, rows.frame), others)
        self._as_fit, self._given, self._kind, self._sample = as_fit, predictor, kind, self._model.sample
        rows.response = self._model.response
        self._target = target = replace(target, response=rows.response)
        self.best, self.n, self._truth = predictor.outline.name, len(self._sample), target.truth(self._sample)

        self._forecast = forecast = Forecast.of(self._model.predicted(target.detail))
        raw, every = forecast.uncalibrated(), list(target.metrics.values())
        self._means, self._raw_means = require_defined(forecast.means[0, 0]), None if raw is None else raw.means[0, 0]
        self.predictions = rows.aligned(self._means, self._sample)
        self.raw_predictions = rows.aligned((raw or forecast).means[0, 0], self._sample)
        own = self._scores(forecast, self.threshold)
        self.table = score_table(every, own, None if raw is None else self._scores(raw, self.threshold), {})
        self._cautions = [
            *notes,
            *predictor.scoring_notes(),
            *lacking,
            *self._about_rows(),
            *self._model.notes(self._means, "model"),
        ]
        self._rival_means = None
        if self._rival is not None:
            theirs = Forecast.of(self._rival.predicted(target.detail))
            self._rival_means = require_defined(theirs.means[0, 0])
            scores = self._scores(theirs, self._rival.predictor.threshold)
            self.table = self.table.join(gains(every, self._model, self._rival, own, scores))
            self._cautions += [
                one for one in self._rival.notes(self._rival_means, "rival") if one not in self._cautions
            ]
        self.table.loc[[metric.name for metric in every if metric.objection(self._truth.y)]] = np.nan
        self._cautions += empty_score_notes(every, self.table, self._truth.y, forecast)
        self._cautions += own.units.notes("intervals")

    @property
    def _predictor(self) -> Predictor:
        return self._given

    def _tile(self, forecast: Forecast, threshold: float) -> Tile:
        return Tile(self._truth, forecast, self._truth.one_fold, threshold)

    def _scores(self, forecast: Forecast, threshold: float) -> Scores:
        target, sample = self._target, self._sample
        dependence = with_groupings(dependence_of(target.structure, sample), target.groupings, sample)
        return single(self._tile(forecast, threshold), dependence)

    def _notes(self) -> list[Note]:
        return self._cautions

    def _about_rows(self) -> Iterator[Note]:
        y = self._truth.y
        if self._target.kind.is_binary and (not y.any() or (y == 1).all()):
            yield Note("These rows hold a single class, so scores that need both are empty")
        yield from self._sample.drop_note()

    @cached_property
    def by_group(self) -> pd.DataFrame:
        """Each metric within each group that the folds or the split name, with its 95% interval."""
        groups = Groups.of(self._target.structure, self._sample)
        return groups.table(self._tile(self._forecast, self.threshold), self._target.metrics.values())

    @property
    def scores(self) -> pd.Series:
        """The estimates, by metric."""
        return self.table["estimate"].copy()

    @property
    def chosen(self) -> F:
        """The very model that was scored."""
        return self._as_fit(self._predictor)

    def model(self) -> Any:
        """That model as a statsmodels result, or the fitted estimator."""
        return self._predictor.library_model()

    @np.errstate(all="ignore")
    def _residuals(self) -> QuantileResiduals:
        return QuantileResiduals(self._target, self._sample, self._model.predicted(Detail.DISTRIBUTION), self._kind)

    def quantile_residuals(self) -> pd.Series:
        """Randomised quantile residuals, aligned with the frame: standard normal if the model is right."""
        return self._residuals().aligned(self.predictions.index)

    def _reports(self) -> Reports:
        def groups(view: View) -> Report:
            return group_report(self._title(), self.by_group, self._target.metrics, view)

        return {"scores": self._report, "groups": groups}

    def _title(self) -> str:
        return f"{phrases.response(self._target)} · {self._kind} · {phrases.rows(self._sample)}"

    def _about_rival(self, view: View) -> list[str]:
        if self._rival is None:
            return []
        is_raw = self._raw_means is not None and self._rival.predictor.outline.decisions is None
        return [
            f"The rival is {_fitted_to(self._rival.predictor, view)}{', uncalibrated' if is_raw else ''}. "
            "A gain is paired, and positive where the model is better."
        ]

    def _report(self, view: View) -> Report:
        notes: list[Note | str] = [
            f"The model is {_fitted_to(self._predictor, view)}. "
            "The intervals are for its score on new rows like these.",
            *self._about_rival(view),
            *self._predictor.provenance.decisions,
            *self._notes(),
        ]
        return Report(self._title(), [shown(self.table, self._target.metrics, view)], notes)

    def methods(self) -> str:
        """A few sentences for a paper's methods, on this evaluation alone."""
        scored = (
            f"The model, {_fitted_to(self._predictor, View())}, was scored on {phrases.rows(self._sample)} "
            f"({self._kind}), with 95% intervals for its score on new rows."
        )
        notes = map(Note.for_paper, [*self._predictor.provenance.decisions, *self._notes()])
        return " ".join(filter(None, [scored, *self._about_rival(View()), *notes]))

    def _classes(self) -> tuple[Truth, np.ndarray]:
        return self._truth, classes_of(self._means, self.threshold)

    def _curves(self) -> tuple[Truth, dict[str, np.ndarray]]:
        curves = (
            {self._kind: self._means}
            if self._raw_means is None
            else {"raw": self._raw_means, "calibrated": self._means}
        )
        if self._rival is not None and self._rival_means is not None and not self._target.kind.has_classes:
            curves = {f"rival: {self._rival.predictor.outline.name}": self._rival_means, self.best: self._means}
        return self._truth.to_plot(np.arange(self.n)), curves

    def plot(self, kind: str | None = None, ax: Any = None, **options: Any) -> Any:
        """Draw on `ax`, or on new axes, and return them.

        `kind` is "reliability", "roc", "decision" or "confusion" for classes; "residuals" or "uniformity"; "groups" or
        "forecasts", where the rows have those; or the model's "coefficients" or "effects", with the `options` of
        `Fit.plot`.
        """
        plots = charts.of_predictions(self._target, self._curves, self._classes) | charts.of_residuals(self._residuals)
        plots |= charts.of_groups(lambda: self.by_group, self._target, lambda name: self.scores[name])
        plots |= charts.of_forecasts(self._target, self._residuals, None) | charts.of_fit(lambda: self._predictor)
        return charts.draw(plots, kind or next(iter(plots)), ax, options)


def _fitted_to(predictor: Predictor, view: View) -> str:
    name = predictor.outline.description
    return f"{view.labels.get(name, name)}, fitted to {counted(predictor.provenance.count, 'row')}"
