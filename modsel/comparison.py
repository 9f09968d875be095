"""`compare`: one Selection, fitted."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from modsel.algebra.chunks import BATCH, chunks
from modsel.errors import ModselError, one_of
from modsel.folds.base import Folds
from modsel.folds.given import Validation
from modsel.models.findings import Detail
from modsel.models.work import Work, working
from modsel.notes import Note
from modsel.report.document import Report
from modsel.results import charts, phrases, terms
from modsel.results.classes import class_index, classes_of
from modsel.results.groups import Groups, group_report
from modsel.results.importance import importance, importance_report
from modsel.results.methods import paragraph
from modsel.results.predictor import Trained
from modsel.results.residuals import QuantileResiduals
from modsel.results.result import Result
from modsel.results.side_by_side import side_by_side
from modsel.results.significance import nested_tests, tests_report
from modsel.results.sizes import by_size, size_report
from modsel.results.summary import candidate_notes, summary, title
from modsel.results.table import full_table
from modsel.results.view import Reports, View
from modsel.scoring.backtest import overfitting
from modsel.scoring.forecast import Forecast
from modsel.scoring.metrics import Metric
from modsel.scoring.tiles import Tile
from modsel.scoring.truth import Truth
from modsel.selection.call import Call, prepare
from modsel.selection.mixing import first_held_out, mixed_held_out, scores_by_repeat
from modsel.selection.options import Options
from modsel.selection.rules import Shares
from modsel.selection.standings import CrossValidation, Standings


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
) -> Comparison:
    """Fit the candidates on shared rows and folds, rank them, and choose one.

    candidates  A formula, `glm`, `lasso`, `ridge`, `estimator` or `subsets`; a list of them; or a dict of them by name.
    data        A pandas or polars frame, a dict of columns, or a `Split`, whose training rows are used.
    cv          "auto" (10 folds, 10 repeats); a number of folds; a scheme; fold ids, or their column's name; another
                result's `.folds`; a scikit-learn splitter; "validation"; or None, for criteria alone.
    by          What ranks: a metric, "aic", "aicc", "bic", "qaic", "qaicc", "adj_r2" or "loo_mse".
    rule        "min", "1se", "1se_classic", "average" or "stack".
    family      Of plain formulas. Binomial, multinomial and ordinal are inferred from classes; counts never are.
    event       The class whose probability is modelled: by default 1, True or the second level.
    weights     A column's name. They weight both the fits and the scores.
    weights_type
                "precision", "frequency" or "sampling". Needed only for whole numbers on classes or counts.
    metrics     Further metrics, by name or as `Metric`.
    threshold   For classing a row as the event. `costs={"fn": 8, "fp": 1}` learns it instead.
    calibrate   "isotonic" or "platt", learned from the chosen candidate's out-of-fold predictions.
    se          The standard error of a difference: "stable", "pointwise" or "corrected_t".
    seed        Drives every random choice.
    n_jobs      Cores: threads for regressions, and joblib workers for whatever must be refitted.
    progress    Whether to show a bar. By default, after two seconds on a terminal or in a notebook.
    """
    given = {name: value for name, value in locals().items() if name not in ("candidates", "data", "unknown")}
    options = Options.of(given | unknown)
    with working(n_jobs, progress) as work:
        call = prepare(candidates, data, options)
        selection = call.selection
        return Comparison(call, Standings.of(selection.contest, call.sample, selection.target.detail, work), work)


class Comparison(Result):
    """Candidates ranked on shared rows and folds.

    `table` holds every figure at full precision, best first. `best` names the candidate that the rule chose, or the one
    with the largest share. `chosen` is what it chose, as a Fit, and `result[name]` is any candidate's.
    """

    def __init__(self, call: Call, standings: Standings, work: Work) -> None:
        standings = standings.without_unfit(range(len(standings.names)), work)
        if standings.cv is not None:
            standings.scores.by_repeat(*call.selection.target.metrics.values())  # in one pass over the predictions
        standings, self._shares = call.selection.share_out(standings)
        super().__init__(call, standings)
        self.table = full_table(standings, self._shares.by_row)
        self.best = self._shares.leader(standings)

    @cached_property
    def _predictor(self) -> Trained:
        with working(1, False):
            return self._trained(*self._call.selection.choose(self._standings, self._shares))

    @cached_property
    def _chosen_scores(self) -> dict[str, float]:
        """The cross-validated scores of the chosen candidate or mixture, before any calibration."""
        metrics, out_of_fold = self._call.selection.target.metrics, self._crossed().scores.out_of_fold
        if not self._call.selection.rule.mixture:
            return {name: self.table.loc[self.best, f"cv_{name}"] for name in metrics}
        with working(1, False):
            mixture = mixed_held_out(out_of_fold, self._shares.by_row)
            return {name: scores_by_repeat(out_of_fold, metric, mixture).mean() for name, metric in metrics.items()}

    def _notes(self) -> list[Note]:
        selection, standings = self._call.selection, self._standings
        notes = self._general_notes()
        if selection.decides:
            at = f" at a threshold of {selection.target.threshold:.3g}" if selection.options.costs else ""
            notes.append(
                Note(f"The table scores uncalibrated probabilities{at}", "use nested() or evaluate() to score the rest")
            )
        if "share" in selection.rule.columns:
            score = self._chosen_scores[selection.contest.metric.name]
            notes.insert(0, Note(f"The {selection.rule.mixture}'s {phrases.ranking(selection.contest)} is {score:.5g}"))
        if standings.cv is not None and len(standings.names) > 1:
            notes += standings.scores.units.notes("standard errors")
        if standings.cv is not None and not isinstance(selection.contest.scheme, Validation):
            notes += standings.cv.folds.notes(standings.sample)
        return notes + candidate_notes(standings)

    @property
    def folds(self) -> Folds | None:
        """Iterate for (train, test) positions in the data, or pass as `cv=`. None without cross-validation."""
        return None if self._standings.cv is None else self._standings.cv.folds

    def _crossed(self) -> CrossValidation:
        if self._standings.cv is None:
            raise ModselError("This result was not cross-validated. Give cv=, or use nested() for a search.")
        return self._standings.cv

    def _frame(self, values: np.ndarray, index: pd.Index) -> pd.DataFrame:
        """`values` has a row for each candidate, in the order given."""
        return pd.DataFrame(values.T, index, pd.Index(self._standings.names, name="model"))

    @cached_property
    def predictions(self) -> pd.DataFrame:
        """Out-of-fold means, a column for each candidate, indexed by repeat and by position in the data.

        For several classes, each candidate has a column for each.
        """
        cv, numbers = self._crossed(), np.arange(len(self._standings.names))
        means, response = cv.scores.out_of_fold.tile(numbers).means, self._call.selection.target.response
        if not response.shape:
            index, means = cv.folds.by_row(means)
            return self._frame(means, index)
        index, means = cv.folds.by_row(np.moveaxis(means, -1, 1))
        columns = pd.MultiIndex.from_product([pd.Index(self._standings.names, name="model"), class_index(response)])
        return pd.DataFrame(means.reshape(len(columns), -1).T, index, columns)

    def scores(self, metric: str | None = None, per: str = "repeat") -> pd.DataFrame:
        """Each candidate's score `per` "repeat", "fold" or "group", in any `metric` of the table."""
        cv, contest = self._crossed(), self._standings.contest
        one_of("per", per, ("repeat", "fold", "group"))
        one_of("metric", metric or contest.metric.name, contest.target.metrics)
        own = contest.target.metrics[metric or contest.metric.name]
        if per == "repeat":
            index = pd.RangeIndex(cv.folds.membership.repeats, name=cv.folds.repeat_name)
            return self._frame(cv.scores.by_repeat(own)[0].copy(), index)
        numbers = np.arange(len(self._standings.names))
        if per == "fold":
            return self._frame(cv.scores.by_fold(own, numbers), cv.folds.index)
        groups = Groups.of(cv.folds.scheme, cv.folds.to_score(self._call.sample))
        parts = chunks(len(numbers), cv.folds.membership.ids.size, BATCH)
        return self._frame(
            np.vstack([groups.scores(cv.scores.out_of_fold.tile(numbers[some]), own) for some in parts]), groups.names
        )

    @cached_property
    def by_group(self) -> pd.DataFrame:
        """Under grouped folds, the chosen model's held-out scores within each group, with 95% intervals."""
        cv, target = self._crossed(), self._call.selection.target
        groups, out_of_fold = Groups.of(cv.folds.scheme, cv.folds.to_score(self._call.sample)), cv.scores.out_of_fold
        with working(1, False):
            forecast = Forecast.of(mixed_held_out(out_of_fold, self._shares.by_row), cv.folds.membership.repeats)
            return groups.table(
                Tile(out_of_fold.truth, forecast, cv.folds.membership, target.threshold), target.metrics.values()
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
        return overfitting(self._crossed().scores, self._standings.contest.metric, blocks)

    def _residuals(self, name: str | None = None) -> QuantileResiduals:
        standings, target = self._standings, self._call.selection.target
        predictor = self._predictor if name is None else self._candidate(name)
        with working(1, False):
            if standings.cv is None:
                predicted = predictor.fitted(Detail.DISTRIBUTION).model.of_own_rows(standings.sample)
                return QuantileResiduals(target, standings.sample, predicted, "in-sample")
            shares = self._shares if name is None else Shares.only(standings, self._number(name))
            rows, predicted = first_held_out(standings, shares.by_row)
            sample = standings.cv.folds.to_score(self._call.sample).take(rows)
            if (decisions := predictor.choice.decisions) is not None:
                predicted = decisions.distribution(predicted.mean, sample)
            return QuantileResiduals(target, sample, predicted, "held-out")

    def quantile_residuals(self, name: str | None = None) -> pd.Series:
        """Randomised quantile residuals of `chosen`, or of the candidate `name`: standard normal if it is right.

        They are aligned with the data. With folds, each row's is from the first fold that holds it out.
        """
        return self._residuals(name).aligned(self._call.index)

    @cached_property
    def importance(self) -> pd.Series:
        """For each term, the summed Akaike weight of the models that hold it, among all that were searched."""
        return importance(self._standings)

    @cached_property
    def by_size(self) -> pd.DataFrame:
        """A search's best subset for each number of terms, with Mallows' `cp` for least squares."""
        with working(1, self._call.selection.options.progress) as work:
            return by_size(self._standings, work)

    @cached_property
    def tests(self) -> pd.DataFrame:
        """Each candidate against the largest ones nested in it: `smaller`, `larger`, `df`, `statistic` and `p`."""
        with working(1, False):
            return nested_tests(self._standings)

    def _summary(self, view: View) -> Report:
        return summary(self._call, self._standings, self.table, self.best, self._notes(), view)

    def _terms(self, view: View) -> Report:
        return terms.term_report(self._call, self._standings, self.table, self.best, self._notes(), view)

    def _models(self, view: View) -> Report:
        with working(1, False):
            return side_by_side(self._call, self._standings, self.table, self._candidate, view)

    def _on_screen(self) -> Report:
        return next(iter(self._reports().values()))(View(is_on_screen=True))

    def _reports(self) -> Reports:
        call, standings = self._call, self._standings
        own: Reports = {
            "candidates": self._summary,
            "models": self._models,
            "terms": self._terms,
            "importance": lambda view: importance_report(standings, self.importance, self.best, view),
            "sizes": lambda view: size_report(call, standings, self.by_size, view),
            "tests": lambda view: tests_report(standings, self.tests, view),
            "groups": lambda view: group_report(
                title(call, standings), self.by_group, standings.contest.target.metrics, view
            ),
        }
        return {**({"terms": self._terms} if terms.is_lone_search(standings) else {}), **own, **super()._reports()}

    def methods(self) -> str:
        """A paragraph for a paper's methods section, as plain text."""
        return paragraph(self._call, self._standings, self._predictor.choice, self._notes())

    def _out_of_fold(self) -> tuple[Truth, dict[str, np.ndarray]]:
        out_of_fold, shares = self._standings.scores.out_of_fold, self._shares.by_row
        rows, means = out_of_fold.row_means(np.flatnonzero(shares), shares[shares > 0])
        truth, decisions = out_of_fold.truth.to_plot(rows), self._predictor.choice.decisions
        if decisions is None or decisions.calibration is None:
            return truth, {"out of fold": means}
        return truth, {"raw": means, "calibrated, on these rows": decisions.calibrated(means)}

    def _classes(self) -> tuple[Truth, np.ndarray]:
        """In each row's first fold, since to average over repeats would class them better than any one fit does."""
        out_of_fold, decisions = self._standings.scores.out_of_fold, self._predictor.choice.decisions
        rows, cells = out_of_fold.membership.first_cells()
        means = mixed_held_out(out_of_fold, self._shares.by_row).mean[cells]
        means = means if decisions is None else decisions.calibrated(means)
        return out_of_fold.truth.to_plot(rows), classes_of(means, self.threshold)

    def _charts(self) -> charts.Charts:
        own = charts.of_standings(self._standings, self.table, self.best) | charts.of_residuals(self._residuals)
        own |= charts.of_terms(self._standings, self.table, lambda: self.importance)
        own |= charts.of_fit(lambda: self._predictor)
        if self.folds is None:
            return own
        target = self._call.selection.target
        own |= charts.of_groups(lambda: self.by_group, target, lambda name: self._chosen_scores[name])
        own |= charts.of_forecasts(target, self._residuals, self.folds)
        return own | charts.of_predictions(target, self._out_of_fold, self._classes)

    def plot(self, kind: str | None = None, ax: Any = None, **options: Any) -> Any:
        """Draw on `ax`, or on new axes, and return them.

        `kind` is, of the candidates: "differences" (the default), "repeats", "criteria", "complexity", "importance",
        "terms" (a search's default) or "folds". Of held-out predictions: "reliability", "roc", "decision", "confusion",
        "residuals", "uniformity", "groups" or "forecasts". Of `chosen`: "coefficients" or "effects", with the `options`
        of `Fit.plot`.
        """
        default = "criteria" if self.folds is None else "differences"
        default = "terms" if terms.is_lone_search(self._standings) else default
        return charts.draw(self._charts(), kind or default, ax, options)
