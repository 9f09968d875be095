"""The methods paragraph: what a referee needs in order to judge a comparison and to repeat it."""

import sys
from collections.abc import Iterator, Sequence
from importlib.metadata import PackageNotFoundError, version

from modsel.errors import counted
from modsel.folds.base import Folds
from modsel.folds.given import Validation
from modsel.models.findings import Detail
from modsel.notes import Note
from modsel.results import phrases
from modsel.selection.call import Call
from modsel.selection.choice import Choice
from modsel.selection.split import Split
from modsel.selection.standings import Standings

_ERRORS = {
    "stable": "allow for the training set and for skewness (modsel's own 'stable' estimator)",
    "pointwise": "are pointwise (Bayle et al. 2020)",
    "corrected_t": "are those of the corrected resampled t test (Nadeau and Bengio 2003)",
}
_MOST_LISTED = 12


def _series(items: Sequence[str], separator: str = ", ") -> str:
    more = f"{separator}and {len(items) - _MOST_LISTED:,} more" if len(items) > _MOST_LISTED else ""
    return separator.join(items[:_MOST_LISTED]) + more


def _versions(call: Call) -> str:
    found = [f"modsel {sys.modules['modsel'].__version__}", f"Python {sys.version.split()[0]}"]
    others = dict.fromkeys(name for one in call.selection.contest.candidates.values() for name in one.libraries)
    for name in ("numpy", "scipy", "pandas", "patsy", *others):
        try:
            found.append(f"{name} {version(name)}")
        except PackageNotFoundError:
            continue
    return f"Computations used {', '.join(found)}."


def _models(standings: Standings) -> Iterator[str]:
    target, candidates, sample = standings.contest.target, standings.contest.candidates, standings.sample
    response, classes = target.response.factor.label, target.response.classes
    event = "" if classes is None else f", with {classes[1]} as the event,"
    if classes is not None and target.response.shape:
        event = f", with the classes {_series(list(map(str, classes)), ' < ' if target.response.is_ordered else ', ')},"
    weighted = f", with {target.weights} as {sample.weights_type} weights" if target.weights else ""
    yield f"We modelled {response}{event} on {phrases.rows(sample, 'complete row')}{weighted}."
    described = [candidate.description(name) for name, candidate in candidates.items()]
    many = f"The {len(described):,} candidates, all fitted to the same rows, were"
    yield f"{many if len(described) > 1 else 'We used'} {_series(described, '; ')}."
    yield from dict.fromkeys(said for candidate in candidates.values() for said in candidate.method_of_fitting())
    for shortlist, _ in standings.searches:
        how = (
            "found the best subsets by branch and bound"
            if shortlist.tried is None
            else f"fitted {counted(shortlist.tried, 'subset')}"
        )
        yield f"The search {how}, under marginality."
    if any(candidate.setting.response.transform for candidate in candidates.values()):
        yield (
            f"Transformed responses were brought to the scale of {response}: likelihoods by the Jacobian, and means by "
            "Duan's smearing within each fit."
        )
    if target.detail > Detail.MEANS and target.kind.is_continuous:
        yield ("Predictive distributions were Student's t for least squares, and otherwise plug-in estimates.")


def _scoring(call: Call, standings: Standings, folds: Folds) -> Iterator[str]:
    contest = standings.contest
    if isinstance(contest.scheme, Validation):
        yield f"Models were scored on {folds.description}, which none was fitted to."
    else:
        pooled = f"within each {folds.repeat_name}" if folds.membership.repeats > 1 else "over the folds"
        yield f"Models were scored on shared folds ({folds.description}), with rows pooled {pooled}."
        if question := phrases.question(contest.target, folds, call.sample):
            yield f"The folds ask about {question}."
        if learned := dict.fromkeys(item for one in contest.candidates.values() for item in one.learned(call.sample)):
            yield f"These were learned again from each fold's training rows: {_series(list(learned))}."
    if len(standings.names) > 1:
        units = standings.scores.units.names[1] if standings.scores.units.copies is None else "observations"
        yield (
            f"Standard errors of paired differences in {contest.metric.title} {_ERRORS[contest.se]}, "
            f"with {units} as the independent units; ties form a 95% confidence set for the best candidate."
        )


def _testing(split: Split | None) -> str:
    if split is None:
        return "No test set was held out."
    use = (
        "have not been opened"
        if split.result is None
        else f"were opened once, to score the model named {split.result.best}"
    )
    return f"The data were split into {split.describe()}. The test rows {use}."


def paragraph(
    call: Call, standings: Standings, choice: Choice, notes: Sequence[Note], assessed: Sequence[str] = ()
) -> str:
    sentences = [*_models(standings), *(_scoring(call, standings, standings.cv.folds) if standings.cv else ())]
    if len(standings.names) > 1:
        sentences.append(phrases.worded(call.selection.rule.method, standings.contest))
        sentences.append(f"The final model is {choice.description}.")
    facts = filter(None, map(Note.for_paper, notes))
    return " ".join([*sentences, *assessed, *facts, _testing(call.split), _versions(call)])
