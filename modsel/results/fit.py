"""Fit: one model as users hold it."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import stdtr, stdtrit

from modsel.errors import ModselError
from modsel.models.average import where_present
from modsel.models.findings import Coefficients, Detail
from modsel.notes import Note
from modsel.report.document import Report
from modsel.report.table import Column, Table
from modsel.results import phrases
from modsel.results.classes import labelled, likeliest_of
from modsel.results.evaluation import Evaluation
from modsel.results.new_rows import NewRows
from modsel.results.predictor import Predictor
from modsel.results.printable import ColumnNames, Printable, picked

_MOST_ON_SCREEN, _ENDS = 200, 15  # rows
_HEADERS = {"se": "SE", "se_ignoring_selection": "SE", "se_unconditional": "SE", "low": "95% low", "high": "95% high"}
_SELECTED = "The standard errors ignore that the model was selected, so they are too small for inference."
_PENALISED = "A penalty shrinks the estimates, so they have no standard errors."
_CONDITIONAL = [f"{name}_where_present" for name in ("estimate", "se", "low", "high")]
_FULL = "This is the full average, in which a model without a term counts as zero."
_PRESENT = "This is the conditional average, over the models that have the term."
_BOTH = "The full average counts a model without a term as zero; the conditional one, where present, leaves it out."
_UNCONDITIONAL = "The standard errors are unconditional: they include the spread between models."


def _header(name: str, has_both_averages: bool) -> str:
    plain = name.removesuffix("_where_present")
    header = _HEADERS.get(plain, plain)
    return f"{header} where present" if has_both_averages and plain != name else header


def _with_limits(found: Coefficients) -> list[np.ndarray]:
    errors = np.sqrt(found.variances.clip(0))
    margins = stdtrit(found.freedom, 0.975) * errors
    return [found.values, errors, found.values - margins, found.values + margins]


class Fit(Printable):
    """A model fitted to all the training rows: `result[name]` for any candidate, or `result.chosen`.

    It predicts, with intervals; is evaluated on new rows; and has `coefficients` and `parameters`.
    """

    def __init__(self, predictor: Predictor) -> None:
        self._predictor = predictor

    def __reduce__(self) -> tuple[type, tuple[Predictor]]:
        return Fit, (self._predictor.detached(),)  # so that the training rows do not travel with it

    @property
    def name(self) -> str:
        """Its row in the table: of an average or a stack, the one with the largest share."""
        return self._predictor.choice.name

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
        """The means, as a Series aligned with `frame`, and NaN where a predictor is missing.

        For several classes it is a frame, with a column of probabilities for each.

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
        """Class labels: the likeliest or, for a binary response, the event wherever it reaches `threshold`."""
        target = self._predictor.target
        if not (target.kind.is_binary or target.kind.has_classes):
            raise ModselError(f"A {target.kind} response has no classes. Use predict().")
        chances = self.predict(frame, unseen=unseen)
        if target.kind.has_classes:
            return labelled(target.response, likeliest_of(chances))
        return labelled(target.response, (chances >= self.threshold) + 0 * chances)  # NaN stays NaN

    def evaluate(self, frame: Any) -> Evaluation[Fit]:
        """Its scores on `frame`, in the table's metrics, with 95% intervals."""
        if self._predictor.is_validation(frame):
            return Evaluation(Fit, self._predictor, frame, "checkpoint", self._predictor.validation_notes())
        return Evaluation(Fit, self._predictor, frame, "evaluation")

    @property
    def coefficients(self) -> pd.DataFrame:
        """Estimates with standard errors, Wald's 95% limits and p values. Aliased ones are empty.

        Those of a mixture are its full average, and the columns that end in `_where_present` its conditional one.
        """
        found = self._predictor.fitted(Detail.INFERENCE).model.coefficients()
        is_mixture, (estimates, errors, low, high) = self._predictor.choice.is_mixture, _with_limits(found)
        with np.errstate(all="ignore"):
            p = 2 * stdtr(found.freedom, -np.abs(estimates / errors))
        columns = {"estimate": estimates, "se_unconditional" if is_mixture else "se_ignoring_selection": errors}
        columns |= {"low": low, "high": high, "p": p}
        if is_mixture:
            columns |= dict(zip(_CONDITIONAL, _with_limits(where_present(found)), strict=True))
        return pd.DataFrame(columns, pd.Index([":".join(parts) for parts in found.parts], name="term"))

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
        return [
            replace(one, concerns=[self.name]) for one in dict.fromkeys([*fitted.problems, *fitted.evidence.problems])
        ]

    def _title(self, what: str) -> str:
        predictor = self._predictor
        return (
            f"{phrases.response(predictor.target)} · {what}{predictor.choice.description} · {predictor.provenance.rows}"
        )

    def _coefficient_report(self, columns: ColumnNames, most: float = np.inf, is_conditional: bool = False) -> Report:
        table, provenance = self.coefficients, self._predictor.provenance
        notes: list[Note | str] = []
        has_errors = not any(member.shrinks for member in self._predictor.choice.members)
        if not has_errors and len(table) > _ENDS and (zeros := (table["estimate"] == 0).sum()) and most < np.inf:
            notes.append(f"{zeros:,} of the {len(table):,} coefficients are zero; .coefficients has them all.")
            table = table[table["estimate"] != 0]
        if len(table) > most:
            notes.append(f"These are the first and last of {len(table):,} coefficients; .coefficients has them all.")
            table = table.iloc[np.r_[:_ENDS, -_ENDS:0]]
        default = _CONDITIONAL if is_conditional else list(table)[:4]
        names = picked(columns, list(table), default if has_errors else default[:1])
        kinds = {name in _CONDITIONAL for name in names}
        cells = [Column(_header(name, len(kinds) > 1), table[name].tolist(), each=True) for name in names]
        if is_mixture := self._predictor.choice.is_mixture:
            notes.append(_BOTH if len(kinds) > 1 else _PRESENT if True in kinds else _FULL)
        elif len(parameters := self.parameters):
            notes.append(f"Also fitted: {', '.join(f'{name} = {value:.4g}' for name, value in parameters.items())}.")
        caveat = " ".join([_UNCONDITIONAL if is_mixture else _SELECTED, *provenance.errors])
        notes.append(caveat if has_errors else _PENALISED)
        return Report(
            self._title("coefficients of "),
            [Table("term", table.index.tolist(), cells)],
            [*notes, *self._problems()],
        )

    def _reports(self) -> Mapping[str, Callable[[ColumnNames], Report]]:
        conditional = {"conditional": partial(self._coefficient_report, is_conditional=True)}
        return {"coefficients": self._coefficient_report, **(conditional if self._predictor.choice.is_mixture else {})}

    def _on_screen(self) -> Report:
        with suppress(ModselError):  # not every model has coefficients
            return self._coefficient_report(None, _MOST_ON_SCREEN)
        return Report(self._title(""), [], self._notes())
