"""`nested`: the whole Selection, cross-validated."""

from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from modsel.comparison import Comparison
from modsel.errors import ModselError, counted, one_of
from modsel.models.base import Candidate
from modsel.models.crossfit import CrossFit
from modsel.models.work import Work, working
from modsel.notes import Note
from modsel.report.document import Report
from modsel.report.table import Column, Table
from modsel.results import charts, phrases
from modsel.results.evaluation import Evaluation, score_table, shown
from modsel.results.methods import paragraph
from modsel.results.predictor import Predictor
from modsel.results.printable import ColumnNames, picked
from modsel.results.shipped import Shipped
from modsel.scoring.predictions import Forecast, OutOfFold, Truth
from modsel.scoring.scores import Scores
from modsel.selection.call import Call, prepare
from modsel.selection.options import Options
from modsel.selection.refitting import threshold_variances, training_variances, watched_folds
from modsel.selection.schemes import DEFAULT_OUTER

_INTERVALS = "The intervals are for the expected score of the whole procedure, at the outer folds' training size."
_GAP = (
    "The flat score made the choice. Its gap from the nested one holds both that optimism and the cost of the outer "
    "folds' smaller training sets."
)


def nested(
    candidates: Any, data: Any, *, outer: Any = DEFAULT_OUTER, final: str = "reselect", **options: Any
) -> "Assessment":
    """The honest error of choosing: the whole selection is run again inside each `outer` fold, and scored outside it.

    `outer` takes what `cv` takes. A number, as either, inherits the groups, time or space of the other, or of the
    split. `final` says what is shipped: "reselect", the choice on all rows, or "vote", the commonest outer choice.
    The other options are those of `compare`.
    """
    settings = Options.of(options)
    one_of("final", final, ("reselect", "vote"))
    if outer is None:
        raise ModselError("nested() needs outer folds. Give a number or a scheme, or use compare().")
    if final == "vote" and settings.rule == "average":
        raise ModselError("An average has no single choice to vote on. Use final='reselect'.")
    with working(settings.n_jobs, settings.progress) as work:
        return Assessment(prepare(candidates, data, settings, outer), final, work)


class Assessment(Shipped):
    """The error of a whole selection on rows that it never saw, and the model to ship.

    `table` has the pooled outer scores with 95% intervals; `by_fold`, each outer fold's choice and scores; `choices`,
    how often each candidate won; and `comparison`, the selection on all training rows.
    """

    def __init__(self, call: Call, final: str, work: Work) -> None:
        selection, sample = call.selection, call.sample
        assert call.schemes.outer is not None
        self._call, self._final, self.n = call, final, len(sample)
        self.folds = call.schemes.outer.folds(sample, selection.options.seed, selection.classes(sample))
        self.checkpoint: Evaluation | None = None
        membership, pieces = self.folds.membership, self.folds.to_fit(sample)

        each = work.part(1 / (membership.count + 1))
        watched = watched_folds(selection.metrics.values(), membership)
        if any(candidate.is_costly for candidate in selection.candidates.values()):  # more, and more even, tasks inside
            crossed = CrossFit([replace(selection, work=each)], pieces, membership, Work(), watched)
        else:
            crossed = CrossFit([selection], pieces, membership, each.part(membership.count), watched)
        if crossed.failures:
            raise ModselError(
                f"The inner selection (cv=) failed {crossed.failures[0].replace('in fold', 'in outer fold', 1)}"
            )
        chosen = [refit.chosen for refit in crossed.refits[0].values() if refit.chosen is not None]
        self._problems = crossed.fold_problems(0)

        self.comparison = Comparison(call, each)
        counts = Counter(name for name, _ in chosen)
        self.choices = pd.Series(dict(counts.most_common()), name="folds").rename_axis("model")
        standings = self.comparison._standings
        choice = selection.choose(standings, self._elected(chosen) if final == "vote" else None)
        self._shipped, self.best = Predictor(selection, choice, sample, call.index, call.schemes.structure), choice.name

        self._truth = selection.truth(self.folds.to_score(sample))
        self._held_out = crossed.held_out(np.zeros(1, int), slice(0, membership.repeats))
        fits = {fold: refit.fit for fold, refit in crossed.refits[0].items() if refit.fit is not None}
        self._score([name for name, _ in chosen], training_variances(selection, pieces, membership, fits))

    def _score(self, chosen: list[str], from_training: dict[str, float]) -> None:
        selection, membership = self._call.selection, self.folds.membership
        scores = self._scores(self._held_out)
        raw = None if self._held_out.raw is None else self._scores(self._held_out.uncalibrated())
        metrics = selection.metrics
        for name, variance in threshold_variances(selection, scores).items():
            from_training[name] = max(from_training.get(name, 0), variance)
        self.table = score_table(metrics.values(), scores, raw, from_training)
        self._interval_notes = scores.units.notes("intervals")
        by_fold = {name: scores.by_fold(metric, np.zeros(1, int))[0] for name, metric in metrics.items()}
        sizes = membership.cells.sums(np.broadcast_to(self._truth.observations, (1, *membership.ids.shape)))[0].astype(
            int
        )
        by_fold = {"chosen": chosen, "n": sizes, **by_fold}
        self.by_fold = pd.DataFrame(by_fold, pd.RangeIndex(membership.count, name="fold"))
        by_repeat = {name: scores.by_repeat(metric)[0][0] for name, metric in metrics.items()}
        self.by_repeat = pd.DataFrame(by_repeat, pd.RangeIndex(membership.repeats, name=self.folds.repeat_name))

    def _scores(self, held_out: Forecast) -> Scores:
        threshold = self._call.selection.options.threshold
        out_of_fold = OutOfFold(
            self._truth, self.folds.membership, 1, lambda _, repeats: held_out[:, repeats], threshold
        )
        return Scores(out_of_fold, self._call.selection.dependence(self.folds, self._call.sample))

    def _elected(self, chosen: list[tuple[str, Candidate]]) -> tuple[str, Candidate]:
        """A tie goes to the candidate that ranks higher on all rows."""
        standings = self.comparison._standings
        rank = {standings.names[number]: place for place, number in enumerate(standings.order)}
        return min(chosen, key=lambda pair: (-self.choices[pair[0]], rank.get(pair[0], len(rank))))

    @property
    def _predictor(self) -> Predictor:
        return self._shipped

    @property
    def scores(self) -> pd.Series:
        """By metric, pooled over the outer folds."""
        return self.table["estimate"].copy()

    @property
    def predictions(self) -> pd.DataFrame:
        """Outer out-of-fold means, with `raw` ones under calibration, indexed by repeat and by position in the data."""
        held_out = self._held_out
        columns = {"prediction": held_out.means} | ({} if held_out.raw is None else {"raw": held_out.raw})
        index, means = self.folds.by_row(np.concatenate(list(columns.values())))
        return pd.DataFrame(means.T, index, list(columns))

    def _overdispersion(self) -> list[Note]:
        standings = self.comparison._standings
        return standings.overdispersion(standings.names.index(self.best)) if self.best in standings.names else []

    def _notes(self) -> list[Note]:
        notes = self.comparison._general_notes(lambda: self._shipped) + self.folds.notes(self._call.sample)
        notes += self._interval_notes
        if self._final == "vote" and 2 * (won := self.choices[self.best]) <= len(self.folds):
            notes.append(Note(f"The vote has no majority: {self.best} won only {won} of {len(self.folds)} outer folds"))
        notes += [replace(one, fact=f"In the outer folds' chosen models: {one.fact}") for one in self._problems]
        return notes + self.comparison._candidate_notes()

    def evaluate(self, frame: Any) -> Evaluation:
        """The shipped model's scores on `frame`. Those on `split.validation` are kept as the `checkpoint`."""
        evaluation = super().evaluate(frame)
        if self._is_validation(frame):
            self.checkpoint = evaluation
        return evaluation

    def model(self) -> Any:
        """The shipped model as a statsmodels result, or the fitted estimator."""
        return self._shipped.model()

    def _report(self, columns: ColumnNames) -> Report:
        selection, table, flat = self._call.selection, self.table.copy(), self.comparison.table
        why = "most often chosen" if self._final == "vote" else f"on all rows, the {phrases.reason(selection)}"
        notes = [
            f"* {'leads the shipped average' if selection.options.rule == 'average' else 'shipped'} ({why})",
            _INTERVALS,
        ]
        if self.comparison.folds is not None:
            own = flat.loc[self.comparison.best]
            table["flat"] = [own[f"cv_{name}"] for name in table.index]
            raw = " Compare it with the uncalibrated column." if selection.options.calibrate else ""
            notes.append(f"Inner folds: {self.comparison.folds.description}. {_GAP}{raw}")
        if self.checkpoint is not None:
            table["checkpoint"] = self.checkpoint.table["estimate"]
        won = self.choices.reindex(list(dict.fromkeys([*self.choices.index, self.best])), fill_value=0)
        marks = ["*" if name == self.best else "" for name in won.index]
        choices = Table(
            "model", won.index.tolist(), [Column("outer folds won", won.tolist(), 0)], marks, marks.index("*")
        )
        return Report(
            self._title(),
            [shown(table, selection.metrics, columns, estimate="nested"), choices],
            [*notes, *self._notes()],
        )

    def _title(self) -> str:
        selection = self._call.selection
        return (
            f"{phrases.response(selection)} · {phrases.families(selection)} · {phrases.rows(self._call.sample)} · "
            f"nested in {self.folds.description}"
        )

    def _fold_report(self, columns: ColumnNames) -> Report:
        metrics, table = self._call.selection.metrics, self.by_fold
        names = picked(columns, list(table))
        cells = [
            Column(metrics[name].title if name in metrics else name, table[name].tolist(), 0 if name == "n" else None)
            for name in names
        ]
        return Report(self._title(), [Table("fold", [str(fold + 1) for fold in table.index], cells)])

    def _reports(self) -> Mapping[str, Callable[[ColumnNames], Report]]:
        return {"scores": self._report, "folds": self._fold_report, **super()._reports()}

    def methods(self) -> str:
        """A paragraph for a paper's methods section, as plain text."""
        assessed = [
            "To estimate its error, the whole selection was repeated inside each outer fold "
            f"({self.folds.description}) and scored on that fold's held-out rows."
        ]
        if self._final == "vote":
            assessed.append("The final model is the one chosen most often in those folds.")
        if self.checkpoint is not None:
            assessed.append(f"The final model was checked on {counted(self.checkpoint.n, 'validation row')}.")
        return paragraph(self._call, self.comparison._standings, self._shipped, self._notes(), assessed)

    def _out_of_fold(self) -> tuple[Truth, dict[str, np.ndarray]]:
        truth, held_out = self._truth, self._held_out
        repeats, rows = np.nonzero(self.folds.membership.ids >= 0)
        curves = (
            {"nested": held_out.means} if held_out.raw is None else {"raw": held_out.raw, "calibrated": held_out.means}
        )
        truth = replace(truth, y=truth.y[rows], weights=None if truth.weights is None else truth.weights[rows])
        return truth, {name: means[0, repeats, rows] for name, means in curves.items()}

    def plot(self, kind: str | None = None, ax: Any = None) -> Any:
        """Draw "choices", or the outer "folds", "reliability", "roc" or "residuals". Other kinds are `comparison`'s."""
        own = charts.of_folds(self.folds) | charts.of_predictions(self._call.selection, self._out_of_fold)
        return charts.draw(self.comparison._charts() | own | charts.of_choices(self.choices), kind or "choices", ax)
