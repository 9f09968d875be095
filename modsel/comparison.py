"""`compare`: one Selection, fitted."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import cached_property, partial
from typing import Any

import numpy as np
import pandas as pd

from modsel.errors import ModselError, counted, one_of
from modsel.folds.base import Folds
from modsel.folds.given import Validation
from modsel.models.work import Work, working
from modsel.notes import Note
from modsel.report.document import Report
from modsel.report.table import Column, Table
from modsel.results import charts, phrases
from modsel.results.methods import paragraph
from modsel.results.predictor import Predictor, library_model
from modsel.results.printable import ColumnNames, picked
from modsel.results.shipped import Shipped
from modsel.results.summary import candidate_notes, summary
from modsel.results.table import full_table, importance
from modsel.scoring.backtest import overfitting
from modsel.scoring.criteria import CRITERIA
from modsel.scoring.metrics import Metric
from modsel.scoring.predictions import Truth
from modsel.selection.calibration import FEW_FOR_ISOTONIC
from modsel.selection.call import Call, prepare
from modsel.selection.options import Options
from modsel.selection.standings import Standings

_ROWS_ON_SCREEN = 40


def compare(
    candidates: Any,
    data: Any,
    *,
    cv: Any = "auto",
    by: str | Metric | None = None,
    rule: str = "min",
    family: str | None = None,
    event: Any = None,
    weights: str | None = None,
    weights_type: str | None = None,
    metrics: Any = (),
    threshold: float = 0.5,
    costs: Mapping[str, float] | None = None,
    calibrate: str | None = None,
    se: str = "stable",
    seed: int = 0,
    n_jobs: int = 1,
    progress: bool | None = None,
    **unknown: Any,
) -> "Comparison":
    """Fit the candidates on shared rows and folds, rank them, and choose one.

    candidates  A formula, `glm`, `estimator` or `subsets`; a list of them; or a dict of them by name.
    data        A pandas or polars frame, a dict of columns, or a `Split`, whose training rows are used.
    cv          "auto" (10 folds, 10 repeats); a number of folds; a scheme; fold ids, or their column's name; another
                result's `.folds`; a scikit-learn splitter; "validation"; or None, for criteria alone.
    by          What ranks: a metric, "aic", "aicc", "bic", "adj_r2" or "loo_mse".
    rule        "min", "1se", "1se_classic" or "average".
    family      Of plain formulas. Binomial is inferred from a two-class response; counts are never inferred.
    event       The class whose probability is modelled: by default 1, True or the second level.
    weights     A column's name. They weight both the fits and the scores.
    weights_type
                "precision", "frequency" or "sampling". Needed only for whole numbers on classes or counts.
    metrics     Further metrics, by name or as `Metric`.
    threshold   For classing a row as the event. `costs={"fn": 8, "fp": 1}` learns it instead.
    calibrate   "isotonic" or "platt", learned from the chosen candidate's out-of-fold predictions.
    se          The standard error of a difference: "stable", "pointwise" or "corrected_t".
    seed        Drives every random choice.
    n_jobs      joblib workers, for whatever must be refitted.
    progress    Whether to show a bar. By default, after two seconds on a terminal or in a notebook.
    """
    given = {name: value for name, value in locals().items() if name not in ("candidates", "data", "unknown")}
    options = Options.of(given | unknown)
    with working(n_jobs, progress) as work:
        result = Comparison(prepare(candidates, data, options), work)
        result._finish(work)
    return result


class Comparison(Shipped):
    """Candidates ranked on shared rows and folds. `table` holds every figure; `best` names the one chosen."""

    def __init__(self, call: Call, work: Work) -> None:
        self._call, self._standings = call, Standings(call.selection, call.sample, work)
        self.n = len(self._standings.sample)

    def _finish(self, work: Work) -> pd.DataFrame:
        """`nested` leaves this until it is asked for, since it fits every estimator once more."""
        self._standings.can_fit(range(len(self._standings.names)), work)
        self.table = full_table(self._standings)
        self._weighed = self._call.selection.weigh(self._standings)
        return self.table

    @cached_property
    def table(self) -> pd.DataFrame:
        """Every figure at full precision, a row for each candidate, best first."""
        with working(1, False) as work:
            return self._finish(work)

    @cached_property
    def _weighed(self) -> tuple[int, np.ndarray]:
        with working(1, False):
            return self._call.selection.weigh(self._standings)

    @property
    def best(self) -> str:  # type: ignore[override]
        """The name of the candidate that the rule chose: the heaviest, under "average"."""
        return self._standings.names[self._weighed[0]]

    @cached_property
    def _predictor(self) -> Predictor:
        with working(1, False):
            choice = self._call.selection.choose(self._standings)
        return Predictor(
            self._call.selection, choice, self._standings.sample, self._call.index, self._call.schemes.structure
        )

    def _overdispersion(self) -> list[Note]:
        return self._standings.overdispersion(self._weighed[0])

    def _general_notes(self, predictor: Callable[[], Predictor]) -> list[Note]:
        options, folds, notes = (
            self._call.selection.options,
            self._standings.folds,
            [*self._call.notes, *self._standings.notes()],
        )
        if options.calibrate or options.costs:
            notes += phrases.decisions(predictor())
        if options.calibrate == "isotonic" and folds is not None:
            rows = int((folds.membership.ids >= 0).any(axis=0) @ self._standings.cv.out_of_fold.truth.observations)
            if rows < FEW_FOR_ISOTONIC:
                notes.append(
                    Note(f"Isotonic calibration on only {counted(rows, 'row')} may overfit", "try calibrate='platt'")
                )
        return notes

    def _notes(self) -> list[Note]:
        options, folds = self._call.selection.options, self._standings.folds
        notes = self._general_notes(lambda: self._predictor)
        if options.calibrate or options.costs:
            at = f" at a threshold of {options.fixed_threshold:.3g}" if options.costs else ""
            notes.append(
                Note(f"The table scores uncalibrated probabilities{at}", "use nested() or evaluate() to score the rest")
            )
        if folds is not None and len(self._standings.names) > 1:
            notes += self._standings.cv.units.notes("standard errors")
        if isinstance(self._call.selection.scheme, Validation):
            folds = None
        return [*notes, *([] if folds is None else folds.notes(self._standings.sample)), *self._candidate_notes()]

    def _candidate_notes(self) -> list[Note]:
        self._standings.can_fit(range(len(self._standings.names)), Work())
        return candidate_notes(self._standings)

    @property
    def folds(self) -> Folds | None:
        """Iterate for (train, test) positions in the data, or pass as `cv=`. None without cross-validation."""
        return self._standings.folds

    def _crossed(self) -> Folds:
        if self._standings.folds is None:
            raise ModselError("This result was not cross-validated. Give cv=, or use nested() for a search.")
        return self._standings.folds

    def _frame(self, values: np.ndarray, index: pd.Index) -> pd.DataFrame:
        """`values` has a row for each candidate, in the order given."""
        return pd.DataFrame(values.T, index, pd.Index(self._standings.names, name="model"))

    @cached_property
    def predictions(self) -> pd.DataFrame:
        """Out-of-fold means, a column for each candidate, indexed by repeat and by position in the data."""
        folds, numbers = self._crossed(), np.arange(len(self._standings.names))
        index, means = folds.by_row(self._standings.cv.out_of_fold.tile(numbers).means)
        return self._frame(means, index)

    def scores(self, metric: str | None = None, per: str = "repeat") -> pd.DataFrame:
        """Each candidate's score `per` "repeat" or "fold", in any of the table's metrics."""
        folds, standings, metrics = self._crossed(), self._standings, self._call.selection.metrics
        one_of("per", per, ("repeat", "fold"))
        one_of("metric", metric or standings.metric.name, metrics)
        own = metrics[metric or standings.metric.name]
        if per == "repeat":
            return self._frame(
                standings.cv.by_repeat(own)[0].copy(), pd.RangeIndex(folds.membership.repeats, name=folds.repeat_name)
            )
        return self._frame(
            standings.cv.by_fold(own, np.arange(len(standings.names))), pd.RangeIndex(len(folds), name="fold")
        )

    @property
    def by_fold(self) -> pd.DataFrame:
        """Each candidate's score in each fold, in the metric of `diff`."""
        return self.scores(per="fold")

    @property
    def by_repeat(self) -> pd.DataFrame:
        """Each candidate's score in each repeat or path, in the metric of `diff`."""
        return self.scores(per="repeat")

    def overfitting(self, blocks: int = 8) -> float:
        """The probability of backtest overfitting.

        Time is cut into `blocks`. Over every choice of half of them, this is how often the candidate that wins on that
        half is worse than the median on the rest.
        """
        self._crossed()
        return overfitting(self._standings.cv, self._standings.metric, blocks)

    def model(self, name: str | None = None) -> Any:
        """A candidate fitted to all rows, the chosen one by default: a statsmodels result, or the estimator.

        An average is not one model, so under rule="average" the name is needed.
        """
        if name is None:
            return self._predictor.model()
        standings, call = self._standings, self._call
        one_of("candidate", name, standings.names)
        number = standings.names.index(name)
        fitted = partial(standings.fitted.fit, number)
        return library_model(standings.candidates[number], fitted, standings.sample, call.index, call.schemes.structure)

    @cached_property
    def importance(self) -> pd.Series:
        """For each term, the summed Akaike weight of the models that hold it, among all that were searched."""
        return importance(self._standings)

    def _summary(self, columns: ColumnNames, most: int | None = None) -> Report:
        return summary(self._standings, self.table, self.best, self._notes(), columns, most)

    def _on_screen(self) -> Report:
        return self._summary(None, _ROWS_ON_SCREEN)

    def _importance_report(self, columns: ColumnNames) -> Report:
        cells = [Column(name, self.importance.tolist(), 3) for name in picked(columns, ["importance"])]
        note = f"Importance is the summed {CRITERIA[self._standings.weighing]} weight of the models that hold the term."
        title = (
            f"{phrases.response(self._call.selection)} · importance of terms · {phrases.rows(self._standings.sample)}"
        )
        return Report(title, [Table("term", self.importance.index.tolist(), cells)], [note, *self._overdispersion()])

    def _reports(self) -> Mapping[str, Callable[[ColumnNames], Report]]:
        return {"candidates": self._summary, **super()._reports(), "importance": self._importance_report}

    def methods(self) -> str:
        """A paragraph for a paper's methods section, as plain text."""
        return paragraph(self._call, self._standings, self._predictor, self._notes())

    def _out_of_fold(self) -> tuple[Truth, dict[str, np.ndarray]]:
        out_of_fold, weights = self._standings.cv.out_of_fold, self._weighed[1]
        rows, means = out_of_fold.row_means(np.flatnonzero(weights), weights[weights > 0])
        truth, calibration = out_of_fold.truth, self._predictor.choice.calibration
        truth = replace(truth, y=truth.y[rows], weights=None if truth.weights is None else truth.weights[rows])
        return truth, {"out of fold": means} if calibration is None else {
            "raw": means,
            "calibrated, on these rows": calibration(means),
        }

    def _charts(self) -> charts.Charts:
        own = charts.of_standings(self._standings, self.table, self.best)
        return own if self.folds is None else own | charts.of_predictions(self._call.selection, self._out_of_fold)

    def plot(self, kind: str | None = None, ax: Any = None) -> Any:
        """Draw on `ax`, or on new axes, and return them.

        `kind` is "differences" (the default), "repeats", "criteria", "complexity", "reliability", "roc", "residuals"
        or "folds".
        """
        return charts.draw(self._charts(), kind or ("criteria" if self.folds is None else "differences"), ax)
