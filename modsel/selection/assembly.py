"""From what the user wrote as candidates to a Selection."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from modsel.errors import ModselError, counted, listing, one_of
from modsel.formula.design import Design
from modsel.formula.response import Response, with_classes
from modsel.formula.scope import Scope, caller_names, capture
from modsel.formula.syntax import Formula, Parser
from modsel.models.base import Candidate, Setting, Spec
from modsel.models.estimator.candidate import EstimatorSpec
from modsel.models.families.base import Family, family_named
from modsel.models.regression.candidate import RegressionSpec
from modsel.models.search.candidate import Search, SubsetsSpec
from modsel.sample.rows import Sample
from modsel.scoring.catalogue import METRICS, metrics_for
from modsel.scoring.criteria import IN_SAMPLE
from modsel.selection.compatibility import check_decisions, check_ranking
from modsel.selection.options import Options
from modsel.selection.procedure import Selection
from modsel.selection.schemes import Schemes
from modsel.selection.weights import type_of_weights

MOST_CANDIDATES = 20_000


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
    if len(named) > MOST_CANDIDATES:
        raise ModselError(
            f"There are more than {MOST_CANDIDATES:,} candidates, the limit. For every subset of some terms, use "
            "subsets(); otherwise compare fewer at once."
        )


def is_expanded(spec: Spec) -> bool:
    return isinstance(spec, SubsetsSpec) and spec.top is None and spec.method == "exhaustive"


def parse_all(specs: Mapping[str, Spec], parser: Parser) -> dict[str, Formula]:
    formulas = {}
    for name, spec in specs.items():
        with _naming(name):
            formulas[name] = parser.parse(spec.formula, spec.scope)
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
    scheme = schemes.inner
    stated = {spec.family.name if spec.family else options.family for spec in specs.values()}
    if len(own) == 1 or not any(one.rescaling for one in own.values()):
        response = with_classes(response, sample, options.event, "binomial" in stated)
        own = dict.fromkeys(own, response)
    else:
        with_classes(response, sample, options.event, False)  # for its refusals alone
    default = family_named(options.family or ("binomial" if response.classes or response.has_trials else "gaussian"))
    families = {name: spec.family or default for name, spec in specs.items() if not isinstance(spec, EstimatorSpec)}
    kinds = {family.kind for family in families.values()} or {default.kind}
    if options.weights is not None:
        weights_type = type_of_weights(
            options.weights, options.weights_type, sample, response, list(families.values()) or [default]
        )
        if weights_type != sample.weights_type:
            sample = replace(sample, weights_type=weights_type)
    kind = kinds.pop() if len(kinds) == 1 else "continuous"
    if kind != "binary" and response.classes == (0, 1):
        response = replace(response, admits_other_numbers=True)
        own = dict.fromkeys(own, response)
    for_estimators = family_named({"binary": "binomial", "count": "poisson", "continuous": "gaussian"}[kind])

    candidates: dict[str, Candidate] = {}
    for name, spec in specs.items():
        formula, family = formulas[name], families.get(name, for_estimators)
        with _naming(name):
            _check_response(own[formula.response], family, sample)
            Design.of(formula, sample).check(sample)
            made = spec.candidates(
                name, Setting(formula, own[formula.response], family, schemes.structure, options.seed)
            )
            if is_expanded(spec) and scheme is not None and isinstance(search := made[name], Search):
                made = {f"{name}: " * (len(specs) > 1) + str(one.formula): one for one in search.all_candidates()}
            for candidate in made.values():
                candidate.check(sample)
        _add(candidates, made)

    for metric in asked:
        if isinstance(metric, str) and metric is options.by:
            one_of("by", metric, [*METRICS, "cost", *IN_SAMPLE])
    if options.costs is not None or options.calibrate is not None:
        check_decisions(kind, scheme)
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
        schemes.structure,
    )
    check_ranking(selection)
    return selection, sample


def _check_response(response: Response, family: Family, sample: Sample) -> None:
    def check() -> None:
        label, y = response.factor.label, response.y(sample)
        if response.has_trials and family.kind != "binary":
            raise ModselError(f"{label} is for the binomial family, not {family.name}. Leave family= out.")
        if response.has_trials and (not y.any() or (y == 1).all()):
            raise ModselError(f"{label} has a single class in all {counted(len(y), 'row')}. Check its two columns.")
        family.check(y, label, sample)

    sample.memo(("checked", response.factor, family.name), check)
