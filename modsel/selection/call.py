"""From a user's arguments to a Selection and its Sample. Every mistake in the call is refused here, before any fit."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from modsel.errors import listing
from modsel.folds.given import Validation
from modsel.formula.reader import Reader, factors_of, needers_among
from modsel.formula.response import on_one_scale
from modsel.formula.syntax import Parser
from modsel.notes import Note, on_screen
from modsel.sample.frames import as_frame, require, shift_notes
from modsel.sample.rows import Sample, require_rows
from modsel.scoring.criteria import IN_SAMPLE
from modsel.scoring.metrics import Metric
from modsel.selection.assembly import assemble, parse_all, specs_of
from modsel.selection.compatibility import why_incomparable
from modsel.selection.options import Options
from modsel.selection.procedure import Selection
from modsel.selection.schemes import Schemes
from modsel.selection.split import Split

_SPREAD_IS_UNSCORED = Note("Scores for each trial judge the means alone", "to judge the spread too, pass by='aicc'")


@dataclass(frozen=True, eq=False)
class Call:
    selection: Selection
    sample: Sample
    index: pd.Index  # of the caller's frame
    reader: Reader
    split: Split | None
    schemes: Schemes
    notes: Sequence[Note]


def prepare(candidates: Any, data: Any, options: Options, outer: Any = None) -> Call:
    specs = specs_of(candidates)
    split = data if isinstance(data, Split) else None
    frame = as_frame(data if split is None else split.train)
    notes = shift_notes(frame)
    schemes = Schemes.of(options.cv, outer, split, len(frame))
    is_lone_search = len(specs) == 1 and next(iter(specs.values())).ranks_itself
    # Calibration and costs learn from out-of-fold predictions, so for them even a lone search is run in each fold.
    if is_lone_search and not (options.calibrate or options.costs):
        schemes = replace(schemes, inner=None)
        if outer is None and options.cv is not None and not (isinstance(options.cv, str) and options.cv == "auto"):
            notes.append(
                on_screen("A search alone ranks by its criterion, so cv= was not used", "use nested() for its error")
            )
    if isinstance(schemes.inner, Validation) and split is not None:
        frame = as_frame(split.joined())
    notes += schemes.mismatches(split)

    by_metric = options.by is not None and not (isinstance(options.by, str) and options.by in IN_SAMPLE)
    asked = [*options.metrics, options.by] if by_metric else list(options.metrics)
    others = _other_columns(frame, schemes, asked, options.weights)
    formulas = parse_all(specs, Parser(frame.columns.tolist(), others))
    if others and any(formula.has_dot for formula in formulas.values()):
        notes.append(on_screen(f"The formulas' dot leaves out {listing(others)}, used for weights, folds or metrics"))

    responses = list(dict.fromkeys(formula.response for formula in formulas.values()))
    factors, needers = [*responses, *factors_of(formulas.values())], needers_among(formulas, others)
    reader = Reader(factors, others, options.weights, options.weights_type or "precision", needers)
    uncovered = [rows for scheme in schemes.all if (rows := scheme.uncovered(len(frame))) is not None]
    excluded = {"outside the given folds": np.logical_or.reduce(uncovered)} if uncovered else {}
    sample = require_rows(reader.read(frame, "A candidate", excluded=excluded))
    response, own = on_one_scale(responses, sample)
    sample = require_rows(reader.without_empty_trials(frame, sample, response, excluded=excluded))

    selection, sample = assemble(specs, formulas, response, own, sample, schemes, asked, options)
    reader = replace(reader, weights_type=sample.weights_type)
    if split is not None and split.structure is None and sample.n > len(sample):
        notes.append(Note("The split keeps each row whole, so it holds out cells of the table and not observations"))
    contest, families = selection.contest, selection.target.families
    if not contest.has_one_basis:
        notes.append(Note(f"The criteria are empty: {why_incomparable(contest)}"))
    elif (
        contest.is_ranked_by_metric
        and len(families) > 1
        and selection.target.kind.is_binary
        and not all(family.has_fixed_variance for family in families)
    ):
        notes.append(_SPREAD_IS_UNSCORED)
    if options.family is None:
        notes += dict.fromkeys(note for one in selection.contest.candidates.values() for note in one.doubts(sample))
    return Call(selection, sample, frame.index, reader, split, schemes, [*sample.drop_note(), *notes])


def _other_columns(frame: pd.DataFrame, schemes: Schemes, metrics: list[Any], weights: str | None) -> list[str]:
    """Those that the call uses outside its formulas."""
    users = {
        "The scheme": [name for scheme in schemes.all for name in scheme.columns],
        "A metric": [name for metric in metrics if isinstance(metric, Metric) for name in metric.columns],
        "weights=": [] if weights is None else [weights],
    }
    for user, names in users.items():
        require(frame, names, user)
    return list(dict.fromkeys(name for names in users.values() for name in names))
