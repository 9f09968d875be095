"""Fit: one model as users hold it."""

import os
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

import pandas as pd

from modsel.errors import ModselError
from modsel.models.findings import Coefficients, Detail
from modsel.notes import Note
from modsel.report.document import Report
from modsel.report.table import Table
from modsel.results import charts, phrases
from modsel.results.coefficients import as_frame, coefficient_table
from modsel.results.effects import Effects
from modsel.results.evaluation import Evaluation
from modsel.results.keeping.loading import loaded
from modsel.results.predicting import Predicting
from modsel.results.predictor import Predictor
from modsel.results.significance import about, test_cells, test_frame
from modsel.results.view import Reports, View
from modsel.saved.document import read

_SELECTED = Note(
    "The standard errors ignore that the model was selected, so they are too small for inference",
    footnote="Standard errors, intervals and p values do not allow for the selection of the model",
)
_PENALISED = "A penalty shrinks the estimates, so they have no standard errors."
_UNCONDITIONAL = "The standard errors are unconditional: they include the spread between models."


class Fit(Predicting):
    """A model fitted to all the training rows: `result[name]` for any candidate, or `result.chosen`.

    It predicts, with intervals; is evaluated on new rows; has `coefficients`, `parameters` and `term_tests`;
    and draws its effects. `equation()` writes it out, and `save` keeps it.
    """

    def __init__(self, predictor: Predictor) -> None:
        self._given = predictor

    @property
    def _predictor(self) -> Predictor:
        return self._given

    def __reduce__(self) -> tuple[type, tuple[Predictor]]:
        return Fit, (self._predictor.detached(),)  # so that the training rows do not travel with it

    @property
    def name(self) -> str:
        """Its row in the table: of an average or a stack, the one with the largest share."""
        return self._predictor.outline.name

    def evaluate(self, frame: Any, against: Fit | None = None, metrics: Any = ()) -> Evaluation[Fit]:
        """Its scores on `frame`, in the table's metrics and any further `metrics`, with 95% intervals.

        `against` is another Fit, such as the model in use. Both are scored on the same rows, and the table gains
        `rival`, and the paired `gain`, `gain_low` and `gain_high`: positive where this fit is better.
        """
        if not isinstance(against, Fit | None):
            raise ModselError(
                f"against= takes another Fit, such as result[name] or result.chosen, not {against!r:.60}."
            )
        rival, is_validation = against and against._predictor, self._predictor.is_validation(frame)
        notes = self._predictor.validation_notes() if is_validation else []
        kind = "checkpoint" if is_validation else "evaluation"
        return Evaluation(Fit, self._predictor, frame, kind, rival, metrics, notes)

    @property
    def _coefficients(self) -> Coefficients:
        return self._predictor.coefficients()

    @property
    def coefficients(self) -> pd.DataFrame:
        """Estimates with standard errors, Wald's 95% limits and p values. Aliased ones are empty.

        Those of a mixture are its full average, and the columns that end in `_where_present` its conditional one.
        """
        return as_frame(self._coefficients, self._predictor.outline.is_mixture)

    @property
    def term_tests(self) -> pd.DataFrame:
        """A Wald test of each whole term, given all others but the interactions that hold it."""
        tests = self._predictor.term_tests()
        return test_frame(tests.values()).set_axis(pd.Index(list(tests), name="term"))

    @property
    def parameters(self) -> pd.Series:
        """All but the coefficients: the family's, such as `sigma` or `theta`, and those of any random effects."""
        found = self._predictor.fitted(Detail.INFERENCE).model.parameters()
        return pd.Series(found, name="estimate", dtype=float).rename_axis("parameter")

    @property
    def random_effects(self) -> dict[str, pd.DataFrame]:
        """For each grouping, the conditional modes of its effects: a row for each level. Empty if there are none."""
        return self._predictor.fitted(Detail.INFERENCE).model.random_effects()

    def _notes(self) -> list[Note]:
        return [*self._predictor.provenance.decisions, *self._problems()]

    def _problems(self) -> list[Note]:
        fitted = self._predictor.fitted(Detail.INFERENCE)
        problems = dict.fromkeys([*fitted.problems, *fitted.evidence.problems])
        if self._predictor.outline.is_mixture:
            return [replace(one, fact=f"Among its models: {one.fact}") for one in problems]
        return [replace(one, concerns=[self.name]) for one in problems]

    def _title(self, what: str, view: View) -> str:
        predictor = self._predictor
        model = view.labels.get(predictor.outline.description, predictor.outline.description)
        return f"{phrases.response(predictor.target)} · {what}{model} · {predictor.provenance.rows}"

    def _about_errors(self) -> list[Note | str]:
        outline = self._predictor.outline
        if outline.shrinks:
            return [_PENALISED]
        errors = self._predictor.provenance.errors
        if outline.is_mixture:
            return [_UNCONDITIONAL, *errors]
        return [_SELECTED, *errors] if outline.is_selected else [*errors]

    def _report(self, what: str, view: View, table: Table, notes: list[Note | str]) -> Report:
        names = {self.name: view.label(self.name)}
        notes = [*notes, *self._about_errors(), *(one.renamed(names) for one in self._problems())]
        notes += self._predictor.provenance.dropped
        return Report(self._title(what, view), [table], notes)

    def _coefficient_report(self, view: View, is_conditional: bool = False) -> Report:
        outline = self._predictor.outline
        if is_conditional and not outline.is_mixture:
            raise ModselError("One model has no conditional average. Compare with rule='average'.")
        has_errors = not outline.shrinks
        table, notes = coefficient_table(self._coefficients, view, outline.is_mixture, has_errors, is_conditional)
        notes += outline.reference
        if not outline.is_mixture and len(parameters := self.parameters):
            listed = ", ".join(f"{view.label(str(name))} = {value:.4g}" for name, value in parameters.items())
            notes.append(f"Also fitted: {listed}.")
        return self._report("coefficients of ", view, table, notes)

    def _test_report(self, view: View) -> Report:
        tests, found = self.term_tests, self._coefficients
        terms = {":".join(role.term): view.term(role.term) for role in dict.fromkeys(found.each_role)}
        names = [terms.get(name) or view.label(name) for name in tests.index]
        notes: list[Note | str] = ["Each term is tested given all others but the interactions that hold it."]
        if found.of_smooths:
            notes.append("The test of a smooth is approximate.")
        return self._report(
            "tests of the terms of ", view, Table("term", names, test_cells(tests, view)), notes + about(tests)
        )

    def _reports(self) -> Reports:
        conditional = partial(self._coefficient_report, is_conditional=True)
        return {"coefficients": self._coefficient_report, "conditional": conditional, "term_tests": self._test_report}

    def _on_screen(self) -> Report:
        with suppress(ModselError):  # not every model has coefficients
            return self._coefficient_report(View(is_on_screen=True))
        return Report(self._title("", View()), [], self._notes())

    def effects(self, term: str, by: str | None = None, at: Mapping[str, Any] | None = None) -> pd.DataFrame:
        """The mean over the range of one predictor, and for each level of `by`, with any 95% limits.

        `term` names a column or a term. The others are held at their medians or commonest levels, unless `at` gives
        values. Random effects are averaged over.
        """
        return Effects(self._predictor, term, by, at).frame

    def plot(self, kind: str | None = None, ax: Any = None, **options: Any) -> Any:
        """Draw on `ax`, or on new axes, and return them.

        `kind` is "coefficients", with the `options` exponentiate, labels and omit, as in `report`; or "effects", with
        term, by and at, as in `effects`, and labels.
        """
        default = "effects" if "term" in options else "coefficients"
        return charts.draw(charts.of_fit(lambda: self._predictor), kind or default, ax, options)


def load(path: str | os.PathLike[str], using: Mapping[str, Any] | None = None) -> Fit:
    """The Fit that `Fit.save` wrote to `path`. No code is run from the file.

    using  By name, your own functions and any fitted estimator that the file names: the dict that `save` returned.
    """
    if not isinstance(using, Mapping | None):
        raise ModselError(f"using= takes a dict by name, such as {{'bend': bend}}, not {using!r:.60}.")
    content = read(path)
    try:
        return Fit(loaded(content, using or {}))
    except ModselError as error:
        raise ModselError(f"{os.fspath(path)!r} cannot be loaded. {error}") from error.__cause__
