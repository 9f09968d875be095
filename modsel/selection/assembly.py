"""From what the user wrote as candidates to a Selection."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from itertools import compress
from typing import Any

import numpy as np
import pandas as pd

from modsel.errors import ModselError, counted, listing, one_of
from modsel.formula.classes import with_classes
from modsel.formula.design import Design
from modsel.formula.factor import Factor
from modsel.formula.levels import Levels
from modsel.formula.response import Response
from modsel.formula.scope import Scope, caller_names, capture
from modsel.formula.syntax import Formula, Parser
from modsel.formula.variable import learned_value
from modsel.models.base import Candidate, Setting
from modsel.models.criteria import criterion_for
from modsel.models.families.base import Family
from modsel.models.families.catalogue import family_named, plainest
from modsel.models.families.weights import precisions_of
from modsel.models.formulas import FormulaSpec
from modsel.models.spec import Spec
from modsel.sample.rows import Sample
from modsel.scoring.catalogue import MADE_BY_CALLS, NAMES, metrics_for
from modsel.scoring.criteria import IN_SAMPLE
from modsel.scoring.truth import BINARY, CLASSES, CONTINUOUS, ORDERED, Kind
from modsel.selection.compatibility import check_decisions, check_metrics, check_ranking
from modsel.selection.contest import Contest, Target
from modsel.selection.options import Options
from modsel.selection.procedure import Selection
from modsel.selection.schemes import Schemes
from modsel.selection.weights import type_of_weights

MOST_CANDIDATES = 20_000

_LARGEST_LOGARITHM = 30  # of any real exposure


@contextmanager
def _naming(name: str) -> Iterator[None]:
    try:
        yield
    except ModselError as error:
        raise ModselError(f"Candidate {name!r:.100}: {error}") from error.__cause__


def specs_of(candidates: Any, remembered: Scope | None = None) -> dict[str, Spec]:
    """Formulas see the caller's names, and above those any that were `remembered` from where they were written."""
    if isinstance(candidates, str | Spec) or not np.iterable(candidates) or hasattr(candidates, "fit"):
        candidates = [candidates]
    if isinstance(candidates, pd.DataFrame):
        raise ModselError("The candidates come first and the data second: compare(formulas, data).")
    visible = caller_names() | (remembered or {})
    specs: dict[str, Spec] = {}
    given = candidates.items() if isinstance(candidates, Mapping) else ((None, one) for one in candidates)
    for name, spec in given:
        if isinstance(spec, str):
            spec = FormulaSpec(spec, capture(spec, visible), None)
        if not isinstance(spec, Spec):
            raise ModselError(
                f"{spec!r:.60} is not a candidate. Give a formula as text, or modsel.glm(...), modsel.lasso(...), "
                "modsel.subsets(...) or modsel.estimator(model, formula)."
            )
        _add(specs, {spec.name if name is None else str(name): spec})
    if not specs:
        raise ModselError("There are no candidates. Give at least one formula, such as 'y ~ x'.")
    return specs


def _add(named: dict[str, Any], more: Mapping[str, Any]) -> None:
    if twice := [name for name in more if name in named]:
        raise ModselError(f"Two candidates are named {listing(twice)}. Remove the duplicate, or name them in a dict.")
    named.update(more)
    if len(named) > MOST_CANDIDATES:
        raise ModselError(
            f"There are more than {MOST_CANDIDATES:,} candidates, the limit. For every subset of some terms, use "
            "subsets(); otherwise compare fewer at once."
        )


def parse_all(specs: Mapping[str, Spec], parser: Parser) -> dict[str, Formula]:
    formulas = {}
    for name, spec in specs.items():
        with _naming(name):
            formula = spec.adapted(parser.parse(spec.formula, spec.scope))
            formulas[name] = parser.with_further(formula, spec.family.formulas if spec.family else {}, spec.scope)
            if formula.random and not spec.takes_random_terms:
                raise ModselError(
                    f"It cannot take the random term {formula.random[0]}. Make the grouping a term, as C(g)."
                )
    return formulas


def assemble(
    specs: Mapping[str, Spec],
    formulas: Mapping[str, Formula],
    response: Response,
    own: Mapping[Any, Response],
    sample: Sample,
    schemes: Schemes,
    asked: list[Any],
    options: Options,
) -> tuple[Selection, Sample]:
    """The Selection, and the sample once the type of its weights is known."""
    stated = {name: spec.family or options.stated_family for name, spec in specs.items()}
    response, own = _settle_classes(response, own, sample, options.event, {one.kind for one in stated.values() if one})
    default = options.stated_family or plainest(_inferred_kind(response))
    families = {name: stated[name] or default for name, spec in specs.items() if spec.has_family}
    kinds = {family.kind for family in families.values()} or {default.kind}
    if response.shape:
        kind = _inferred_kind(response)
        _check_classes(response, sample, [name for name in families if stated[name] is None], options)
    else:
        kind = kinds.pop() if len(kinds) == 1 else CONTINUOUS
    # An estimator takes the responses that the others take.
    for_estimators = next((one for one in families.values() if one.is_quasi and one.kind == kind), plainest(kind))
    if options.weights is not None:
        found = type_of_weights(
            options.weights, options.weights_type, sample, response, [*families.values()] or [default]
        )
        sample = sample if found == sample.weights_type else replace(sample, weights_type=found)
    if not kind.is_binary and not response.shape and response.classes == (0, 1):
        response = replace(response, admits_other_numbers=True)
        own = dict.fromkeys(own, response)

    groupings = tuple(dict.fromkeys(term.grouping for formula in formulas.values() for term in formula.random))
    exposures = _exposures(formulas, families, default)
    candidates: dict[str, Candidate] = {}
    for name, spec in specs.items():
        formula, family = formulas[name], families.get(name, for_estimators)
        setting = Setting(
            formula,
            own[formula.response],
            family,
            schemes.structure,
            options.seed,
            schemes.outer or schemes.inner,
            bool(groupings),
            exposures,
        )
        with _naming(name):
            _check_response(setting.response, family, sample)
            made = (
                spec.cross_validated(name, setting, len(specs) == 1)
                if schemes.inner
                else spec.candidates(name, setting)
            )
            for candidate in made.values():
                candidate.check(sample)
            if spec.has_family and stated[name] is None:
                _check_inferred(setting, sample)
        _add(candidates, made)

    if isinstance(options.by, str) and options.by not in MADE_BY_CALLS:
        one_of("by", options.by, [*NAMES, *IN_SAMPLE])
    if options.costs is not None or options.calibrate is not None:
        check_decisions(kind, schemes.inner)
    distinct = tuple(dict.fromkeys(families.values()))
    metrics = metrics_for(kind, asked, options.costs, options.fixed_threshold, any(one.is_quasi for one in distinct))
    target = Target(
        response,
        kind,
        distinct,
        metrics,
        options.weights,
        schemes.structure,
        groupings,
        options.fixed_threshold,
        options.seed,
        _offsets_of_target(candidates.values()),
    )
    criterion = next((spec.own_criterion for spec in specs.values() if spec.own_criterion), "aicc")
    by = getattr(options.by, "name", options.by) or (next(iter(metrics)) if schemes.inner else criterion)
    selection = Selection(
        Contest(target, candidates, schemes.inner, criterion_for(distinct, by), options.se), replace(options, cv=None)
    )
    check_metrics(selection.contest, response.y(sample))
    check_ranking(selection)
    return selection, sample


def _exposures(formulas: Mapping[str, Formula], families: Mapping[str, Family], default: Family) -> frozenset[Factor]:
    """The offsets on a log scale. A candidate without a family goes by the call's."""
    are_logs = (families[name].link == "log" if name in families else default.is_positive for name in formulas)
    return frozenset(one for formula in compress(formulas.values(), are_logs) for one in formula.offsets)


def _offsets_of_target(candidates: Iterable[Candidate]) -> tuple[Factor, ...]:
    """The offsets of the first that has any under a log link."""
    settings = (one.setting for one in candidates if one.setting.family.link == "log")
    return next((one.formula.offsets for one in settings if one.formula.offsets and not one.family.kind.is_binary), ())


def _settle_classes(
    response: Response, own: Mapping[Any, Response], sample: Sample, event: Any, stated: set[Kind]
) -> tuple[Response, Mapping[Any, Response]]:
    if len(own) > 1 and any(one.transform for one in own.values()):
        if any(kind.has_classes for kind in stated):
            raise ModselError("Classes cannot be scored beside a transformed response. Compare them in separate calls.")
        with_classes(response, sample, event)  # for its refusals alone
        return response, own
    says_classes = any(kind.has_classes for kind in stated)
    response = with_classes(response, sample, event, BINARY in stated, says_classes, ORDERED in stated)
    return response, dict.fromkeys(own, response)


def _inferred_kind(response: Response) -> Kind:
    if response.shape:
        return ORDERED if response.is_ordered else CLASSES
    return BINARY if response.classes or response.has_trials else CONTINUOUS


def _check_classes(response: Response, sample: Sample, unstated: list[str], options: Options) -> None:
    label = response.factor.label
    if options.threshold != 0.5:
        raise ModselError(
            f"threshold= is for a binary response, and {label} is classed by its likeliest. Leave it out."
        )
    if unstated and not isinstance(learned_value(response.factor, sample)[0], Levels):
        raise ModselError(
            f"{label} holds numbers, so {listing(unstated, 2)} would be gaussian, which cannot be scored beside "
            "classes. Pass family='ordinal' or 'multinomial', or compare them in separate calls."
        )


def _check_inferred(setting: Setting, sample: Sample) -> None:
    """Least squares would add the logarithm of an exposure to a count, which nobody means."""
    if not setting.formula.offsets or not setting.family.is_least_squares or setting.response.transform is not None:
        return
    if family_named("poisson").outside(setting.response.y(sample))[0].any():
        return
    offset = Design.of(setting.formula, sample).offset(sample)
    assert offset is not None
    if (offset % 1).any() and np.abs(offset).max() < _LARGEST_LOGARITHM:
        raise ModselError(
            f"{setting.response.factor.label} holds counts, and its offset may be the logarithm of an exposure, but no "
            "family is given. Pass family='poisson' or 'negbin'. For least squares, pass family='gaussian'."
        )


def _check_response(response: Response, family: Family, sample: Sample) -> None:
    def check() -> None:
        label, y = response.factor.label, response.y(sample)
        if response.has_trials and not family.kind.is_binary:
            raise ModselError(f"{label} is for the binomial family, not {family.name}. Leave family= out.")
        if response.has_trials and (not y.any() or (y == 1).all()):
            raise ModselError(f"{label} has a single class in all {counted(len(y), 'row')}. Check its two columns.")
        if response.shape and not family.kind.has_classes:
            raise ModselError(
                f"The response {label} is taken as {len(response.classes or ())} classes, "
                f"{listing(response.classes or ())}, which the {family.name} family cannot give. Use multinomial or "
                "ordinal for every candidate, or model one class against the rest, or a number in a separate call."
            )
        family.check(y, label, sample)
        family.check_to_fit(y, precisions_of(response, family.kind, sample), label)

    sample.memo(("checked", response.factor, family), check)
