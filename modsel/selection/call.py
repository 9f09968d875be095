"""From a user's arguments to a Selection and its Sample. Every mistake in the call is refused here, before any fit."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from modsel.errors import ModselError, counted, listing, one_of
from modsel.folds.arguments import as_scheme, is_count
from modsel.folds.base import Scheme
from modsel.folds.given import Validation
from modsel.formula.design import Design
from modsel.formula.response import Response, on_one_scale, with_classes
from modsel.formula.scope import caller_names, capture
from modsel.formula.syntax import Formula, Parser
from modsel.models.base import Candidate, Spec
from modsel.models.estimator import EstimatorSpec
from modsel.models.families import Family, family_named
from modsel.models.regression import RegressionSpec
from modsel.models.subsets import Search, SubsetsSpec
from modsel.sample.frames import as_frame, require
from modsel.sample.rows import Sample, require_rows
from modsel.scoring.catalogue import METRICS, metrics_for
from modsel.scoring.criteria import CRITERIA
from modsel.scoring.metrics import Metric
from modsel.selection.holdout import Split
from modsel.selection.options import Options
from modsel.selection.procedure import Selection
from modsel.selection.reader import Reader, factors_of
from modsel.selection.rules import RULES
from modsel.selection.standings import IN_SAMPLE


@dataclass(frozen=True, eq=False)
class Call:
    selection: Selection
    sample: Sample
    index: pd.Index  # of the caller's frame
    reader: Reader
    split: Split | None
    outer: Scheme | None
    structure: Scheme | None  # the scheme that names groups, time or space, if any does
    notes: Sequence[str]


@contextmanager
def _naming(name: str) -> Iterator[None]:
    try:
        yield
    except ModselError as error:
        raise ModselError(f"Candidate {name!r:.100}: {error}") from error.__cause__


def specs_of(candidates: Any) -> dict[str, Spec]:
    if isinstance(candidates, str | Spec) or not np.iterable(candidates) or hasattr(candidates, "fit"):
        candidates = [candidates]
    if isinstance(candidates, pd.DataFrame):
        raise ModselError("The candidates come first and the data second: compare(formulas, data).")
    visible = caller_names()
    specs: dict[str, Spec] = {}
    for name, spec in candidates.items() if isinstance(candidates, Mapping) else ((None, one) for one in candidates):
        if isinstance(spec, str):
            spec = RegressionSpec(spec, capture(spec, visible), None)
        if not isinstance(spec, Spec):
            raise ModselError(
                f"{spec!r:.60} is not a candidate. Give a formula as text, or modsel.glm(...), modsel.subsets(...) "
                "or modsel.estimator(model, formula)."
            )
        _add(specs, {spec.name if name is None else str(name): spec})
    if not specs:
        raise ModselError("There are no candidates. Give at least one formula, such as 'y ~ x'.")
    return specs


def _add(named: dict[str, Any], more: Mapping[str, Any]) -> None:
    if twice := [name for name in more if name in named]:
        raise ModselError(f"Two candidates are named {listing(twice)}. Remove the duplicate, or name them in a dict.")
    named.update(more)


def prepare(candidates: Any, data: Any, options: Options, outer: Any = None) -> Call:
    specs, split = specs_of(candidates), data if isinstance(data, Split) else None
    frame, notes = as_frame(data if split is None else split.train), []
    only = next(iter(specs.values())) if len(specs) == 1 else None
    if isinstance(only, SubsetsSpec) and not _is_expanded(only) and options.cv is not None:
        if not (isinstance(options.cv, str) and options.cv == "auto") and outer is None:
            notes.append("A search alone is not cross-validated, since these rows chose its shortlist. Use nested().")
        scheme, outer_scheme, structure = None, *_schemes(options.cv, outer, split, len(frame))[1:]
    else:
        scheme, outer_scheme, structure = _schemes(options.cv, outer, split, len(frame))
    if isinstance(scheme, Validation) and split is not None:
        frame = as_frame(split.joined())
    schemes = [one for one in (scheme, outer_scheme, structure) if one is not None]
    notes += _mismatch_notes(scheme, outer_scheme, structure, split)

    asked = [*options.metrics, *([] if options.by is None or _is_in_sample(options.by) else [options.by])]
    for one in schemes:
        require(frame, one.columns, "cv=" if one.columns == (getattr(one, "column", None),) else "The scheme")
    others = [name for one in schemes for name in one.columns]
    others += [name for metric in asked if isinstance(metric, Metric) for name in metric.columns]
    require(frame, others, "A metric")
    require(frame, filter(None, [options.weights]), "weights=")
    reserved = dict.fromkeys([*others, *filter(None, [options.weights])])
    formulas = _parse(specs, Parser(frame.columns.tolist(), reserved))
    if reserved and any(formula.has_dot for formula in formulas.values()):
        notes.append(f"`.` leaves out {listing(reserved)}, which the call uses for weights, folds or metrics.")

    responses = list(dict.fromkeys(formula.response for formula in formulas.values()))
    reader = Reader([*responses, *factors_of(formulas.values())], others, options.weights)
    uncovered = [rows for one in schemes if (rows := one.uncovered(len(frame))) is not None]
    excluded = {"outside the given folds": np.logical_or.reduce(uncovered)} if uncovered else {}
    sample = require_rows(reader.read(frame, "A candidate", excluded=excluded))
    response, own = on_one_scale(responses, sample)
    sample = require_rows(reader.without_empty_trials(frame, sample, response, excluded=excluded))

    selection = _selection(specs, formulas, response, own, sample, scheme, asked, options)
    if not selection.has_criteria:
        notes.append("The criteria are empty: some candidates give densities and others probabilities.")
    return Call(selection, sample, frame.index, reader, split, outer_scheme, structure, [*sample.drop_note(), *notes])


def _is_expanded(spec: Spec) -> bool:
    return isinstance(spec, SubsetsSpec) and spec.top is None and spec.method == "exhaustive"


def _is_in_sample(by: Any) -> bool:
    return isinstance(by, str) and by in IN_SAMPLE


def _parse(specs: Mapping[str, Spec], parser: Parser) -> dict[str, Formula]:
    formulas = {}
    for name, spec in specs.items():
        with _naming(name):
            formulas[name] = parser.parse(spec.formula, spec.scope)
    return formulas


def _schemes(cv: Any, outer: Any, split: Split | None, size: int) -> tuple[Scheme | None, Scheme | None, Scheme | None]:
    """The inner scheme, the outer one, and whichever of those or the split's names a structure."""
    inherited = None if split is None else split.structure
    if any(isinstance(one, str) and one == "validation" for one in (cv, outer)):
        if outer is not None:
            raise ModselError("nested() makes its own held-out rows, so it cannot use 'validation'. Use compare().")
        if split is None or not len(split.validation):
            raise ModselError("cv='validation' needs a validation zone. Pass modsel.holdout(data, validation=0.2).")
        return Validation(size, inherited), None, inherited
    stated = [None if one is None or is_count(one) else as_scheme(one, size, inherited) for one in (cv, outer)]
    inner, outside = (
        own or (None if one is None else as_scheme(one, size, other, inherited))
        for one, own, other in zip((cv, outer), stated, stated[::-1], strict=True)
    )
    return inner, outside, next((one for one in (inherited, outside, inner) if _is_structured(one)), None)


def _is_structured(scheme: Scheme | None) -> bool:
    return scheme is not None and scheme.resized(None) is not None


def _mismatch_notes(
    inner: Scheme | None, outer: Scheme | None, structure: Scheme | None, split: Split | None
) -> list[str]:
    """Where the user has spelled out random parts inside a structured design."""
    if structure is None or not structure.columns:
        return []
    parts = {"cv": inner, "outer": outer}
    loose = [
        f"{name}="
        for name, one in parts.items()
        if one and not one.columns and type(one).__name__ in ("KFold", "LeaveOneOut")
    ]
    loose += ["the split"] if split is not None and split.structure is None else []
    return (
        [f"{listing(structure.columns)} is ignored by {' and '.join(loose)}, so those scores may flatter."]
        if loose
        else []
    )


def _selection(
    specs: Mapping[str, Spec],
    formulas: Mapping[str, Formula],
    response: Response,
    own: Mapping[Any, Response],
    sample: Sample,
    scheme: Scheme | None,
    asked: list[Any],
    options: Options,
) -> Selection:
    stated = {spec.family.name if spec.family else options.family for spec in specs.values()}
    if len(own) == 1 or not any(one.rescaling for one in own.values()):
        response = with_classes(response, sample, options.event, "binomial" in stated)
        own = dict.fromkeys(own, response)
    else:
        with_classes(response, sample, options.event, False)  # for its refusals alone
    default = family_named(options.family or ("binomial" if response.classes or response.has_trials else "gaussian"))
    families = {name: spec.family or default for name, spec in specs.items() if not isinstance(spec, EstimatorSpec)}
    kinds = {family.kind for family in families.values()} or {default.kind}
    kind = kinds.pop() if len(kinds) == 1 else "continuous"
    for_estimators = family_named({"binary": "binomial", "count": "poisson", "continuous": "gaussian"}[kind])

    candidates: dict[str, Candidate] = {}
    for name, spec in specs.items():
        formula, family = formulas[name], families.get(name, for_estimators)
        with _naming(name):
            _check_response(own[formula.response], family, sample)
            Design.of(formula, sample).check(sample)
            made = spec.candidates(name, formula, own[formula.response], family, options.seed)
            if _is_expanded(spec) and scheme is not None and isinstance(search := made[name], Search):
                made = {f"{name}: " * (len(specs) > 1) + str(one.formula): one for one in search.all_candidates()}
            for candidate in made.values():
                candidate.check(sample)
        _add(candidates, made)

    for metric in asked:
        if isinstance(metric, str) and metric is options.by:
            one_of("by", metric, [*METRICS, "cost", *IN_SAMPLE])
    if options.costs is not None or options.calibrate is not None:
        _check_decisions(kind, scheme)
    metrics = metrics_for(kind, asked, options.costs)
    searches = [spec.criterion for spec in specs.values() if isinstance(spec, SubsetsSpec)]
    by = getattr(options.by, "name", options.by) or (next(iter(metrics)) if scheme else [*searches, "aicc"][0])
    selection = Selection(
        candidates,
        response,
        tuple(dict.fromkeys(families.values())),
        kind,
        scheme,
        by,
        metrics,
        replace(options, cv=None),
    )
    _check_ranking(selection)
    return selection


def _check_response(response: Response, family: Family, sample: Sample) -> None:
    def check() -> None:
        label, y = response.factor.label, response.y(sample)
        if response.has_trials and family.kind != "binary":
            raise ModselError(f"{label} is for the binomial family, not {family.name}. Leave family= out.")
        if response.has_trials and (not y.any() or (y == 1).all()):
            raise ModselError(f"{label} has a single class in all {counted(len(y), 'row')}. Check its two columns.")
        family.check(y, label)

    sample.memo(("checked", response.factor, family.name), check)


def _check_decisions(kind: str, scheme: Scheme | None) -> None:
    if kind != "binary":
        raise ModselError(f"calibrate= and costs= are for a binary response, and this one is {kind}. Leave them out.")
    if scheme is None:
        raise ModselError(
            "calibrate= and costs= learn from out-of-fold predictions, and nothing here is cross-validated. "
            "Give cv=, and set a search beside another candidate."
        )


def _check_ranking(selection: Selection) -> None:
    by, rule = selection.by, selection.options.rule
    searches = [name for name, one in selection.candidates.items() if isinstance(one, Search)]
    if selection.scheme is None and (by in selection.metrics or (searches and by not in CRITERIA)):
        remedy = (
            "A search ranks by a criterion; use nested() for its error." if searches else "Give cv=, or rank by 'aicc'."
        )
        raise ModselError(f"by={by!r} needs cross-validation, and nothing here is cross-validated. {remedy}")
    if (by in CRITERIA or rule == "average") and not selection.has_criteria:
        raise ModselError(
            f"The families {listing(map(str, selection.families))} mix densities with probabilities, whose "
            "likelihoods cannot be compared. Rank by a cross-validated metric such as 'rmse', with rule='min'."
        )
    if RULES[rule].needs_folds and by not in selection.metrics:
        raise ModselError(
            f"rule={rule!r} needs a cross-validated metric, but {by!r} ranks. Use rule='min', or a metric."
        )
    estimators = {name: one for name, one in selection.candidates.items() if one.is_costly}
    if RULES[rule].needs_folds and (vague := [name for name, one in estimators.items() if np.isnan(one.complexity)]):
        raise ModselError(f"rule={rule!r} must know how simple {listing(vague, 2)} is. Give estimator() a complexity=.")
    without = [*estimators, *(searches if selection.scheme is not None else [])]
    if without and (rule == "average" or by in IN_SAMPLE):
        what = "rule='average'" if rule == "average" else f"by={by!r}"
        raise ModselError(
            f"{what} needs likelihoods, and {listing(without, 2)} has none. Rank by a cross-validated metric with "
            f"another rule{'' if estimators else ', or pass cv=None'}."
        )
