"""The methods paragraph: what a referee needs in order to judge a comparison and to repeat it."""

import sys
from collections.abc import Iterator, Sequence
from importlib.metadata import PackageNotFoundError, version

from modsel.errors import counted
from modsel.folds.base import Folds
from modsel.folds.given import Validation
from modsel.formula.design import Design
from modsel.models.estimator.candidate import Estimator
from modsel.models.regression.candidate import Regression
from modsel.models.search.candidate import Search
from modsel.notes import Note
from modsel.results import phrases
from modsel.results.predictor import Predictor
from modsel.scoring.criteria import CRITERIA
from modsel.selection.call import Call
from modsel.selection.procedure import Selection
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


def _described(name: str, candidate: object) -> str:
    if isinstance(candidate, Search):
        return f"{candidate.spec.method} search by {CRITERIA[candidate.spec.criterion]} over {candidate.formula}"
    assert isinstance(candidate, Regression | Estimator)
    if isinstance(candidate, Estimator):
        return name if "~" in name else f"{type(candidate.model).__name__} on {candidate.formula} ({name})"
    return f"{candidate.formula} ({candidate.family}{'' if '~' in name else f', named {name}'})"


def _learned(call: Call) -> list[str]:
    learned = []
    for candidate in call.selection.candidates.values():
        assert isinstance(candidate, Regression | Estimator | Search)
        learned += [factor.label for factor in Design.of(candidate.formula, call.sample).learned]
        learned += {Search: ["the search"], Estimator: ["every step of each estimator"]}.get(type(candidate), [])
        if isinstance(candidate, Regression) and candidate.family.name == "negbin":
            learned.append("the negative binomial's theta")
    return list(dict.fromkeys(learned))


def _versions(call: Call) -> str:
    found = [f"modsel {sys.modules['modsel'].__version__}", f"Python {sys.version.split()[0]}"]
    costly = any(candidate.is_costly for candidate in call.selection.candidates.values())
    for name in ("numpy", "scipy", "pandas", "patsy", *["scikit-learn"] * costly):
        try:
            found.append(f"{name} {version(name)}")
        except PackageNotFoundError:
            continue
    return f"Computations used {', '.join(found)}."


def _models(call: Call, standings: Standings) -> Iterator[str]:
    selection, weights = call.selection, call.selection.options.weights
    response, classes = selection.response.factor.label, selection.response.classes
    event = "" if classes is None else f", with {classes[1]} as the event,"
    weighted = f", with {weights} as {standings.sample.weights_type} weights" if weights else ""
    yield f"We modelled {response}{event} on {phrases.rows(standings.sample, 'complete row')}{weighted}."
    described = [_described(name, candidate) for name, candidate in selection.candidates.items()]
    many = f"The {len(described):,} candidates, all fitted to the same rows, were"
    yield f"{many if len(described) > 1 else 'We used'} {_series(described, '; ')}."
    if searched := sum(len(one.k) for one, _ in standings.searches):
        yield f"The search fitted {counted(searched, 'subset')}, under marginality."
    if any(getattr(getattr(one, "response", None), "rescaling", None) for one in selection.candidates.values()):
        yield (
            f"Transformed responses were brought to the scale of {response}: likelihoods by the Jacobian, and means by "
            "Duan's smearing within each fit."
        )


def _scoring(call: Call, standings: Standings, folds: Folds) -> Iterator[str]:
    if isinstance(call.selection.scheme, Validation):
        yield f"Models were scored on {folds.description}, which none was fitted to."
    else:
        pooled = f"within each {folds.repeat_name}" if folds.membership.repeats > 1 else "over the folds"
        yield f"Models were scored on shared folds ({folds.description}), with rows pooled {pooled}."
        if learned := _learned(call):
            yield f"These were learned again from each fold's training rows: {_series(learned)}."
    if len(standings.names) > 1:
        units = standings.cv.units.names[1] if standings.cv.units.copies is None else "observations"
        yield (
            f"Standard errors of paired differences in {standings.metric.title} {_ERRORS[call.selection.options.se]}, "
            f"with {units} as the independent units; ties form a 95% confidence set for the best candidate."
        )


def _choosing(selection: Selection) -> str:
    if selection.options.rule == "average":
        return f"Predictions average the candidates by their {CRITERIA.get(selection.by, 'AICc')} weights."
    link = "with" if selection.options.rule == "min" else "that was"
    return f"We chose the candidate {link} the {phrases.reason(selection)}."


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
    call: Call, standings: Standings, predictor: Predictor, notes: Sequence[Note], assessed: Sequence[str] = ()
) -> str:
    sentences = [*_models(call, standings), *(_scoring(call, standings, standings.folds) if standings.folds else ())]
    if len(standings.names) > 1:
        sentences += [_choosing(call.selection), f"The final model is {predictor.choice.description}."]
    facts = map(Note.for_paper, notes)
    return " ".join([*sentences, *assessed, *facts, _testing(call.split), _versions(call)])
