"""`nested`: the whole Selection, cross-validated."""

from collections import Counter
from dataclasses import replace
from functools import cached_property, partial
from typing import Any

import numpy as np
import pandas as pd

from modsel.comparison import Comparison
from modsel.distributions.discrete import likeliest
from modsel.errors import ModselError, counted, one_of
from modsel.models.work import Work, working
from modsel.notes import Note
from modsel.report.document import Report
from modsel.report.table import Column, Table
from modsel.results import charts, phrases
from modsel.results.classes import class_index
from modsel.results.evaluation import Evaluation
from modsel.results.fit import Fit
from modsel.results.groups import Groups, group_report
from modsel.results.methods import paragraph
from modsel.results.predictor import Trained
from modsel.results.residuals import QuantileResiduals
from modsel.results.result import Result
from modsel.results.score_tables import empty_score_notes, score_table, shown
from modsel.results.short_names import short_names
from modsel.results.summary import candidate_notes
from modsel.results.view import Reports, View, picked
from modsel.scoring.truth import Truth
from modsel.selection.call import Call, prepare
from modsel.selection.choice import Choice, KnownFits
from modsel.selection.options import Options
from modsel.selection.outer import OuterFolds
from modsel.selection.rules import RULES, Shares
from modsel.selection.schemes import DEFAULT_OUTER
from modsel.selection.standings import Standings

_INTERVALS = "The intervals are for the expected score of the whole procedure, at the outer folds' training size."
_GAP = (
    "The flat score is the one that the model was selected by. Its gap from the nested one holds both that optimism "
    "and the cost of the outer folds' smaller training sets."
)


def nested(
    candidates: Any, data: Any, *, outer: Any = DEFAULT_OUTER, final: str = "reselect", **options: Any
) -> Assessment:
    """The honest error of choosing: the whole selection is run again inside each `outer` fold, and scored outside it.

    `outer` takes what `cv` takes. A number, as either, inherits the groups, time or space of the other, or of the
    split. `final` says which model is kept: "reselect", the choice on all rows, or "vote", the commonest outer choice.
    `candidates`, `data` and the other `options` are those of `compare`.
    """
    settings = Options.of(options)
    one_of("final", final, ("reselect", "vote"))
    if outer is None:
        raise ModselError("nested() needs outer folds. Give a number or a scheme, or use compare().")
    if final == "vote" and RULES[settings.rule].mixture:
        raise ModselError("An average or a stack has no single choice to vote on. Use final='reselect'.")
    with working(settings.n_jobs, settings.progress) as work:
        return Assessment(prepare(candidates, data, settings, outer), final, work)


class Assessment(Result):
    """The error of a whole selection on rows that it never saw, and the final model.

    `table` has the pooled outer scores with 95% intervals; `by_fold`, each outer fold's choice and scores; `choices`,
    how often each candidate won; and `comparison`, the selection on all training rows.
    """

    def __init__(self, call: Call, final: str, work: Work) -> None:
        selection, target = call.selection, call.selection.target
        assert call.schemes.outer is not None
        self.folds = target.folds(call.schemes.outer, call.sample)
        each = work.part(1 / (len(self.folds) + 1))
        self._outer = outer = OuterFolds(selection, call.sample, self.folds, each)
        counts = Counter(choice.name for choice in outer.choices)
        self.choices = pd.Series(dict(counts.most_common()), name="folds").rename_axis("model")

        standings, shares = selection.share_out(Standings.of(selection.contest, call.sample, target.detail, each))
        super().__init__(call, standings)
        self._final = final
        self._final_model = self._trained(
            *(self._elected() if final == "vote" else selection.choose(standings, shares))
        )
        self.best = self._final_model.choice.name
        self.checkpoint: Evaluation[Fit] | None = None

        metrics, membership = target.metrics, self.folds.membership
        self.table = score_table(metrics.values(), outer.scores, outer.raw_scores, outer.from_training)
        sizes = membership.cells.sums(np.broadcast_to(outer.truth.observations, (1, *membership.ids.shape)))[0]
        by_fold: dict[str, Any] = {"chosen": [choice.name for choice in outer.choices], "n": sizes.astype(int)}
        by_fold |= {name: outer.scores.by_fold(metric, np.array([0]))[0] for name, metric in metrics.items()}
        self.by_fold = pd.DataFrame(by_fold, self.folds.index)
        by_repeat = {name: outer.scores.by_repeat(metric)[0][0] for name, metric in metrics.items()}
        self.by_repeat = pd.DataFrame(by_repeat, pd.RangeIndex(membership.repeats, name=self.folds.repeat_name))

    @property
    def _by_penalty(self) -> list[Choice]:
        return sorted(self._outer.choices, key=lambda choice: choice.penalty)

    def _elected(self) -> tuple[Choice, KnownFits]:
        """A tie goes to the candidate that ranks higher on all rows. On a path, the vote is for the median penalty."""
        standings = self._standings
        if standings.contest.path is not None:
            return self._by_penalty[len(self.folds) // 2], {}
        rank = {standings.names[number]: place for place, number in enumerate(standings.order)}
        elected = min(self._outer.choices, key=lambda one: (-self.choices[one.name], rank.get(one.name, len(rank))))
        if elected.name not in rank:  # a subset outside the shortlist of all rows
            return elected, {}
        return self._call.selection.choose(standings, Shares.only(standings, self._number(elected.name)))

    @cached_property
    def comparison(self) -> Comparison:
        """The selection on all training rows. It waits until it is asked for, since it fits every estimator again."""
        with working(1, False) as work:
            return Comparison(self._call, self._standings, work)

    @property
    def _predictor(self) -> Trained:
        return self._final_model

    @property
    def scores(self) -> pd.Series:
        """By metric, pooled over the outer folds."""
        return self.table["estimate"].copy()

    @property
    def predictions(self) -> pd.DataFrame:
        """Outer out-of-fold means, with `raw` ones under calibration, indexed by repeat and by position in the data.

        For several classes, there is a column for each.
        """
        forecast, raw = self._outer.forecast, self._outer.raw
        if (response := self._call.selection.target.response).shape:
            index, means = self.folds.by_row(np.moveaxis(forecast.means[0], -1, 0))
            return pd.DataFrame(means.T, index, class_index(response))
        columns = {"prediction": forecast.means} | ({} if raw is None else {"raw": raw.means})
        index, means = self.folds.by_row(np.concatenate(list(columns.values())))
        return pd.DataFrame(means.T, index, list(columns))

    def _residuals(self) -> QuantileResiduals:
        with working(1, False):
            rows, predicted = self._outer.first_held_out()
        sample = self.folds.to_score(self._call.sample).take(rows)
        return QuantileResiduals(self._call.selection.target, sample, predicted, "held-out")

    def quantile_residuals(self) -> pd.Series:
        """Randomised quantile residuals of the outer folds' choices, aligned with the data."""
        return self._residuals().aligned(self._call.index)

    @property
    def _is_by_count(self) -> bool:
        return self._final == "vote" and self._standings.contest.path is None

    def _notes(self) -> list[Note]:
        outer, metrics = self._outer, self._call.selection.target.metrics.values()
        notes = [*self._general_notes(), *self.folds.notes(self._call.sample), *outer.scores.units.notes("intervals")]
        if self._is_by_count and 2 * (won := self.choices[self.best]) <= len(self.folds):
            notes.append(Note(f"The vote has no majority: {self.best} won only {won} of {len(self.folds)} outer folds"))
        notes += empty_score_notes(metrics, self.table, outer.truth.y, outer.forecast, "Some outer fold's model")
        notes += [replace(one, fact=f"In the outer folds' chosen models: {one.fact}") for one in outer.problems]
        return notes + candidate_notes(self.comparison._standings)

    @cached_property
    def by_group(self) -> pd.DataFrame:
        """Under grouped outer folds, the scores within each group, with 95% intervals."""
        groups = Groups.of(self.folds.scheme, self.folds.to_score(self._call.sample))
        return groups.table(
            self._outer.scores.out_of_fold.tile(np.array([0])), self._call.selection.target.metrics.values()
        )

    def evaluate(self, frame: Any, against: Fit | str | None = None, metrics: Any = ()) -> Evaluation[Fit]:
        """The chosen model's scores on `frame`, in the table's metrics and any further `metrics`, with 95% intervals.

        `against` is a candidate's name, or another Fit, for a paired gain over it. Scores on `split.validation` are
        kept as the `checkpoint`.
        """
        evaluation = super().evaluate(frame, against, metrics)
        if self._final_model.is_validation(frame):
            self.checkpoint = evaluation
        return evaluation

    def _report(self, view: View) -> Report:
        selection, table = self._call.selection, self.table.copy()
        elected = "most often chosen" if self._is_by_count else "the outer folds' median"
        why = elected if self._final == "vote" else f"on all rows, the {phrases.reason(selection)}"
        final = f"Leads the final {selection.rule.mixture.split()[0]}" if selection.rule.mixture else "Final model"
        notes: list[Note | str] = [
            Note(f"* {final[0].lower()}{final[1:]} ({why})", footnote=f"* {final} ({why})", is_legend=True),
            _INTERVALS,
        ]
        if self.comparison.folds is not None:
            table["flat"] = pd.Series(self.comparison._chosen_scores)
            raw = " It is uncalibrated." if selection.options.calibrate else ""
            notes.append(f"Inner folds: {self.comparison.folds.description}. {_GAP}{raw}")
        if self.checkpoint is not None:
            table["checkpoint"] = self.checkpoint.table["estimate"]
        won = self.choices.reindex(list(dict.fromkeys([*self.choices.index, self.best])), fill_value=0)
        marks = ["*" if name == self.best else "" for name in won.index]
        choices = Table(
            "model", won.index.tolist(), [Column("outer folds won", won.tolist(), 0)], marks, marks.index("*")
        )
        if selection.contest.path is not None:  # whose folds have grids of their own, so that wins say nothing
            least, most = (self._by_penalty[place].penalty for place in (0, -1))
            choices = Table(
                "model", [self.best], [Column("least in outer folds", [least]), Column("most", [most])], ["*"], 0
            )
        tables = [shown(table, selection.target.metrics, view, estimate="nested"), choices]
        short, base = short_names(choices.names, view)
        return Report(self._title(), tables, [*base, *notes, *self._notes()], short_names=short).renamed(view.labels)

    def _title(self) -> str:
        target, sample = self._call.selection.target, self._call.sample
        parts = [phrases.response(target), phrases.families(target), phrases.rows(sample)]
        parts += [f"nested in {self.folds.description}", phrases.question(target, self.folds, sample)]
        return " · ".join(filter(None, parts))

    def _fold_report(self, view: View) -> Report:
        metrics, table = self._call.selection.target.metrics, self.by_fold
        names = picked(view.only_names(), list(table))
        cells = [
            Column(metrics[name].title if name in metrics else name, table[name].tolist(), 0 if name == "n" else None)
            for name in names
        ]
        return Report(
            self._title(), [Table(view.label(str(table.index.name)), table.index.astype(str).tolist(), cells)]
        )

    def _reports(self) -> Reports:
        def groups(view: View) -> Report:
            return group_report(self._title(), self.by_group, self._call.selection.target.metrics, view)

        of_all_rows = {name: partial(self._of_comparison, name) for name in ("models", "tests")}
        return {
            "scores": self._report,
            "folds": self._fold_report,
            "groups": groups,
            **of_all_rows,
            **super()._reports(),
        }

    def _of_comparison(self, table: str, view: View) -> Report:
        return self.comparison._reports()[table](view)

    def methods(self) -> str:
        """A paragraph for a paper's methods section, as plain text."""
        assessed = [
            "To estimate its error, the whole selection was repeated inside each outer fold "
            f"({self.folds.description}) and scored on that fold's held-out rows."
        ]
        if self._final == "vote":
            how = "is the one chosen most often in" if self._is_by_count else "has the median penalty of"
            assessed.append(f"The final model {how} those folds.")
        if self.checkpoint is not None:
            assessed.append(f"The final model was checked on {counted(self.checkpoint.n, 'validation row')}.")
        return paragraph(self._call, self.comparison._standings, self._final_model.choice, self._notes(), assessed)

    def _out_of_fold(self) -> tuple[Truth, dict[str, np.ndarray]]:
        forecast, raw = self._outer.forecast, self._outer.raw
        repeats, rows = np.nonzero(self.folds.membership.ids >= 0)
        curves = {"nested": forecast} if raw is None else {"raw": raw, "calibrated": forecast}
        return self._outer.truth.to_plot(rows), {name: one.means[0, repeats, rows] for name, one in curves.items()}

    def _classes(self) -> tuple[Truth, np.ndarray]:
        """Each outer fold's choice has its own threshold."""
        cells, target = np.flatnonzero(self.folds.membership.ids >= 0), self._call.selection.target
        predicted = self._outer.forecast.distribution(0)
        given = likeliest(predicted.mean) if target.kind.has_classes else predicted.flagged(target.threshold)
        return self._outer.truth.to_plot(self.folds.membership.rows_of(cells)), given[cells].astype(np.intp)

    def plot(self, kind: str | None = None, ax: Any = None, **options: Any) -> Any:
        """Draw on `ax`, or on new axes, and return them.

        `kind` is "choices", or any of `Comparison.plot`, with its `options`. Folds and held-out predictions are the
        outer ones.
        """
        target = self._call.selection.target
        own = charts.of_folds(self.folds) | charts.of_predictions(target, self._out_of_fold, self._classes)
        own |= (
            charts.of_residuals(self._residuals)
            | charts.of_choices(self.choices)
            | charts.of_fit(lambda: self._final_model)
        )
        own |= charts.of_groups(lambda: self.by_group, target, lambda name: self.scores[name])
        own |= charts.of_forecasts(target, self._residuals, self.folds)
        return charts.draw(self.comparison._charts() | own, kind or "choices", ax, options)
