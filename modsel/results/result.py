"""What a Comparison and an Assessment both do with the models that they hold."""

from abc import abstractmethod
from dataclasses import replace
from functools import partial
from typing import Any

import pandas as pd

from modsel.errors import ModselError, counted, one_of
from modsel.models.work import working
from modsel.notes import Note
from modsel.report.document import Report
from modsel.results import phrases
from modsel.results.evaluation import Evaluation
from modsel.results.fit import Fit
from modsel.results.predicting import Predicting
from modsel.results.predictor import Trained
from modsel.results.view import Reports, View
from modsel.sample.frames import as_frame
from modsel.sample.rows import require_rows
from modsel.selection import remarks
from modsel.selection.calibration import FEW_FOR_ISOTONIC
from modsel.selection.call import Call
from modsel.selection.choice import Choice, KnownFits
from modsel.selection.procedure import as_choice
from modsel.selection.rules import Shares
from modsel.selection.standings import Standings


class Result(Predicting):
    best: str

    def __init__(self, call: Call, standings: Standings) -> None:
        self._call, self._standings = call, standings
        self._by_name: dict[str, Trained] = {}

    @property
    @abstractmethod
    def _predictor(self) -> Trained:
        """Of what was chosen."""

    def _trained(self, choice: Choice, known: KnownFits, has_won: bool = True) -> Trained:
        standings = self._standings
        number = standings.names.index(choice.name) if choice.name in standings.names else None
        was_searched = number is None or standings.was_searched(number)
        choice = replace(choice, is_selected=was_searched or (has_won and len(standings.names) > 1))
        return Trained(self._call, self._call.selection.target, choice, known, standings.sample, self._call.index)

    def _number(self, name: str) -> int:
        one_of("candidate", name, self._standings.names)
        return self._standings.names.index(name)

    def _candidate(self, name: str) -> Trained:
        number = self._number(name)
        if name not in self._by_name:
            with working(1, False):
                choice, known = as_choice(self._standings, Shares.only(self._standings, number))
                self._by_name[name] = self._trained(choice, known, name == self.best)
        return self._by_name[name]

    def __getitem__(self, name: str) -> Fit:
        """That candidate, fitted to all rows."""
        return Fit(self._candidate(name))

    def __contains__(self, name: object) -> bool:
        return name in self._standings.names

    __iter__ = None  # or Python would try the names 0, 1, ...

    @property
    def chosen(self) -> Fit:
        """What the rule chose, fitted to all rows, with any averaging, calibration and threshold."""
        return Fit(self._predictor)

    @property
    def n(self) -> int:
        """The number of rows fitted."""
        return len(self._standings.sample)

    @property
    def coefficients(self) -> pd.DataFrame:
        """The estimates of `chosen`, by term, with standard errors, 95% limits and p values."""
        return self.chosen.coefficients

    @property
    def term_tests(self) -> pd.DataFrame:
        """A Wald test of each whole term of `chosen`, given all others but the interactions that hold it."""
        return self.chosen.term_tests

    def _rival(self, against: Fit | str | None) -> Fit | None:
        if not isinstance(against, Fit | str | None):
            raise ModselError(f"against= takes a candidate's name, or a Fit such as other.chosen, not {against!r:.60}.")
        return self[against] if isinstance(against, str) else against

    def evaluate(self, frame: Any, against: Fit | str | None = None, metrics: Any = ()) -> Evaluation[Fit]:
        """The scores of `chosen` on `frame`, in the table's metrics and any further `metrics`, with 95% intervals.

        `against` is a candidate's name, or another Fit. Both are scored on the same rows, and the table gains `rival`,
        and the paired `gain`, `gain_low` and `gain_high`: positive where the chosen model is better.
        """
        return self.chosen.evaluate(frame, self._rival(against), metrics)

    def model(self, name: str | None = None) -> Any:
        """A candidate fitted to all rows, the chosen one by default: a statsmodels result, or the estimator.

        An average or a stack is not one model, so there the name is needed.
        """
        return (self._predictor if name is None else self._candidate(name)).library_model()

    def final_test(self, against: Fit | str | None = None, metrics: Any = ()) -> Evaluation[Fit]:
        """Refit the chosen model to the training and validation rows, and score it on the test rows, once.

        `against` and `metrics` are as in `evaluate`. A rival from this result is refitted too, and any other is not.
        """
        call, split = self._call, self._call.split
        if split is None:
            raise ModselError(
                "There are no sealed test rows. Pass modsel.holdout(data) as the data, or use evaluate(frame)."
            )
        split.require_sealed()
        predictor, fit = self._predictor, self._rival(against)
        rival = fit and fit._predictor
        if len(split.validation):
            frame = as_frame(split.joined())
            sample = require_rows(call.reader.read(frame, "A candidate"))
            sample = call.reader.without_empty_trials(frame, sample, call.selection.target.response)
            predictor = predictor.refitted(sample, frame.index)
            if isinstance(rival, Trained) and rival.call is call:
                rival = rival.refitted(sample, frame.index)
        return split._spend(lambda test: Evaluation(Fit, predictor, test, "final test", rival, metrics))

    def _general_notes(self) -> list[Note]:
        selection, cv = self._call.selection, self._standings.cv
        notes = [*self._call.notes, *remarks.general_notes(self._standings)]
        if selection.decides:
            notes += phrases.decisions(selection, self.threshold)
        if selection.options.calibrate == "isotonic" and cv is not None:
            rows = int((cv.folds.membership.ids >= 0).any(axis=0) @ cv.scores.out_of_fold.truth.observations)
            if rows < FEW_FOR_ISOTONIC:
                fact = f"Isotonic calibration on only {counted(rows, 'row')} may overfit"
                notes.append(Note(fact, "try calibrate='platt'"))
        return notes

    def _reports(self) -> Reports:
        return {name: partial(self._of_chosen, name) for name in ("coefficients", "conditional", "term_tests")}

    def _of_chosen(self, table: str, view: View) -> Report:
        return self.chosen._reports()[table](view)
