"""From the content of a file to a Predictor."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, get_args

import numpy as np

from modsel.errors import ModselError, listing
from modsel.formula.loader import Loader
from modsel.models.catalogue import restored_fit
from modsel.models.findings import Coefficients, Evidence
from modsel.models.significance import Test
from modsel.notes import Note
from modsel.portable import Portable
from modsel.process import listening, one_thread
from modsel.results.keeping.columns import restored_template, restored_typical
from modsel.results.keeping.inference import Refusal, restored_coefficients, restored_tests, unless_refused
from modsel.results.keeping.made_up import largest_change
from modsel.results.outline import Outline
from modsel.results.predictor import Detached, Provenance
from modsel.sample.rows import WeightsType
from modsel.saved.document import opened
from modsel.saved.entry import Entry
from modsel.selection.calibration import CALIBRATIONS
from modsel.selection.choice import Decisions, FittedChoice
from modsel.selection.contest import Target


@dataclass(frozen=True, eq=False)
class Loaded(Portable, Detached):
    known_coefficients: Coefficients | Refusal
    known_tests: dict[str, Test] | Refusal
    lacking_metrics: Sequence[str]
    has_check: bool
    content: bytes  # so that saving it again loses nothing
    using: Mapping[str, Any]

    def coefficients(self) -> Coefficients:
        return unless_refused(self.known_coefficients)

    def term_tests(self) -> dict[str, Test]:
        return unless_refused(self.known_tests)

    def scoring_notes(self) -> list[Note]:
        fact = f"The scores leave out {listing(self.lacking_metrics)}, which the saved fit only names"
        return [Note(fact, "pass such a metric to load() in using=", footnote="")] if self.lacking_metrics else []


def loaded(content: bytes, using: Mapping[str, Any]) -> Loaded:
    """Its refusals follow a sentence that names the file."""
    file = opened(content)
    with one_thread(), np.errstate(all="ignore"), listening():
        try:
            needed, metrics = file["using"].texts(), _own_metrics(file)
            lacking = [name for name in needed if name not in using and name not in metrics]
            predictor = None if lacking else _predictor(file, content, {n: using[n] for n in needed if n in using})
        except Exception as error:  # a file may hold anything
            raise ModselError(
                f"It is damaged: {_said(error)}. Restore it from a copy, or save the fit again."
            ) from error
        if predictor is None:
            example = ", ".join(f"{name!r}: ..." for name in lacking[:3])
            raise ModselError(
                f"It needs {listing(lacking, 20)}, which it only names, since no code is run from a file. Pass the "
                f"dict that save() returned, or using={{{example}}}."
            )
        _check(predictor, file["check"], [name for name in needed if name not in metrics])
    return predictor


def _said(error: Exception) -> str:
    return f"{str(error).strip().rstrip('.') or type(error).__name__:.300}"


def _own_metrics(file: Entry) -> list[str]:
    return [own["using"].text() for own in file["scoring"]["metrics"] if own["using"]]


def _check(predictor: Loaded, check: Entry, given: Sequence[str]) -> None:
    remedy = (
        f"Pass the very {listing(given)} that it was saved with."
        if given
        else "Either it was edited, or a library has changed: load it with the versions that saved it."
    )
    try:
        change = largest_change(predictor, check)
    except Exception as error:  # from the file, or from the caller's code
        raise ModselError(f"It no longer predicts its made-up rows: {_said(error)}. {remedy}") from error
    if change is not None:
        raise ModselError(f"It predicted {change[0]:.7g} for a made-up row, and now predicts {change[1]:.7g}. {remedy}")


def _notes(entries: Entry) -> list[Note]:
    def restored(own: Entry) -> Note:
        topic: Any = own["topic"].optional_text()
        return Note(
            own["fact"].text(), own["advice"].optional_text() or "", topic, footnote=own["footnote"].optional_text()
        )

    return list(map(restored, entries))


def _predictor(file: Entry, content: bytes, using: Mapping[str, Any]) -> Loaded:
    loader, choice = Loader(file["factors"], file["response"], using), file["choice"]
    model, decisions = restored_fit(file["model"], loader), _decisions(file, loader)
    evidence = Evidence(problems=_notes(choice["remarks"]))
    return Loaded(
        Target.restored(file["scoring"], loader),
        _outline(file, loader, decisions),
        _provenance(file["training"], file["columns"]),
        {own["name"].text(): restored_typical(own["typical"]) for own in file["columns"] if own["typical"]},
        FittedChoice(model, decisions, _notes(choice["problems"]), evidence, None),
        restored_coefficients(file["coefficients"]),
        restored_tests(file["term_tests"]),
        [name for name in _own_metrics(file) if name not in using],
        bool(file["check"]["rows"].value),
        content,
        using,
    )


def _decisions(file: Entry, loader: Loader) -> Decisions | None:
    calibration, threshold = file["calibration"], file["threshold"]
    if not (calibration or threshold):
        return None
    return Decisions(
        loader.response,
        calibration["kind"].among(CALIBRATIONS).restored(calibration) if calibration else None,
        float(threshold.number()) if threshold else None,
    )


def _outline(file: Entry, loader: Loader, decisions: Decisions | None) -> Outline:
    choice = file["choice"]
    return Outline(
        file["name"].text(),
        choice["description"].text(),
        choice["is_mixture"].flag(),
        choice["is_selected"].flag(),
        choice["is_penalised"].flag(),
        frozenset(choice["bases"].texts()),
        choice["unseen_as"].text(),
        choice["reference"].texts(),
        list(map(loader.factor, choice["factors"])),
        list(map(loader.factor, choice["groupings"])),
        loader.formulas,
        decisions,
    )


def _provenance(training: Entry, columns: Entry) -> Provenance:
    weights_type = training["weights_type"].among({name: name for name in get_args(WeightsType)})
    return Provenance(
        restored_template(columns, training["declared"], weights_type),
        training["count"].whole(),
        training["rows"].text(),
        bytes.fromhex(training["digest"].text()),
        training["errors"].texts(),
        _notes(training["decisions"]),
        _notes(training["dropped"]),
    )
