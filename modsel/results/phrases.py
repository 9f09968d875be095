"""Wording that titles, legends and the methods paragraph share."""

from collections import defaultdict

import numpy as np

from modsel.errors import counted
from modsel.folds.base import Dependence, Folds
from modsel.folds.given import Validation
from modsel.formula.groupings import Grouping
from modsel.formula.syntax import term_name
from modsel.notes import Note
from modsel.sample.rows import Sample
from modsel.scoring.criteria import CRITERIA, IN_SAMPLE
from modsel.scoring.truth import CLASSES
from modsel.selection.choice import Choice
from modsel.selection.contest import Contest, Target
from modsel.selection.procedure import Selection

_FOLDS_INSPECTED = 20


def response(target: Target) -> str:
    label, classes = target.response.factor.label, target.response.classes
    weighted = f", weighted by {target.weights}" if target.weights else ""
    return (label if classes is None or target.response.shape else f"{label} = {classes[1]}") + weighted


def rows(sample: Sample, noun: str = "row") -> str:
    observations = "" if sample.counts is None else f" of {counted(sample.n, 'observation')}"
    return counted(len(sample), noun) + observations


def question(target: Target, folds: Folds, sample: Sample) -> str:
    """Whether held-out rows belong to groups that the training rows hold, for any random effects."""
    membership, asked = folds.membership, defaultdict(list)
    for term in target.groupings:
        codes = Grouping.of(term, sample).codes(folds.to_score(sample))
        some = np.unique(np.linspace(0, membership.count - 1, _FOLDS_INSPECTED).round().astype(int))
        known = np.concatenate([np.isin(codes[membership.test(fold)], codes[membership.train(fold)]) for fold in some])
        share = known.mean()
        kind = "new rows of known groups" if share > 0.8 else "new groups" if share < 0.2 else "known and new groups"
        asked[kind].append(term_name(term))
    return " and ".join(f"{kind} ({', '.join(names)})" for kind, names in asked.items())


def errors(dependence: Dependence, sample: Sample) -> list[str]:
    """How the coefficients' standard errors were found, unless they are the model's own."""
    if (units := dependence.units()) is not None:
        one, many = dependence.unit_names()
        return [
            f"The standard errors are the jackknife over {units.max() + 1:,} independent "
            f"{many if units.any() else one}. A coefficient that one {one} alone determines has none."
        ]
    return ["The standard errors are the sandwich, for sampling weights."] if sample.weights_type == "sampling" else []


def families(target: Target) -> str:
    return ", ".join(dict.fromkeys(map(str, target.families))) or (
        "binomial" if target.kind.is_binary else target.kind.name
    )


def scored_on(contest: Contest) -> str:
    return "validation" if isinstance(contest.scheme, Validation) else "CV"


def ranking(contest: Contest) -> str:
    return f"{scored_on(contest)} {contest.metric.title}" if contest.is_ranked_by_metric else IN_SAMPLE[contest.by]


def worded(template: str, contest: Contest) -> str:
    """Some of a Rule's wording, filled in."""
    is_highest = contest.metric.greater_is_better if contest.is_ranked_by_metric else contest.by == "adj_r2"
    best = f"{'highest' if is_highest else 'lowest'} {ranking(contest)}"
    return template.format(best=best, criterion=CRITERIA[contest.weighing])


def reason(selection: Selection) -> str:
    return worded(selection.rule.reason, selection.contest)


def decisions(selection: Selection, threshold: float) -> list[Note]:
    options, notes = selection.options, []
    source = "validation" if isinstance(selection.contest.scheme, Validation) else "out-of-fold"
    if options.calibrate is not None:
        method = {"isotonic": "isotonic regression", "platt": "Platt scaling"}[options.calibrate]
        notes.append(Note(f"Probabilities are calibrated by {method}, learned from {source} predictions"))
    if options.costs is not None:
        extreme = " (every row is flagged)" if not threshold else " (no row is flagged)" if threshold > 1 else ""
        prices = f"{options.costs['fn']:,.10g} for a missed event and {options.costs['fp']:,.10g} for a false alarm"
        notes.append(Note(f"The threshold, {threshold:.3g}{extreme}, minimises the {source} cost, at {prices}"))
    return notes


def reference(choice: Choice) -> list[str]:
    """The class that the others' coefficients are relative to, if there is one."""
    member = next(iter(choice.members))
    response = member.setting.response
    if member.setting.family.kind != CLASSES or not member.has_likelihood or member.shrinks or not response.classes:
        return []
    return [f"Each class is compared with {response.classes[0]}."]
