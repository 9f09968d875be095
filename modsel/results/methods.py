"""The methods paragraph: what a referee needs in order to judge a comparison and to repeat it."""

import sys
from collections.abc import Sequence
from importlib.metadata import PackageNotFoundError, version

from modsel.errors import counted
from modsel.formula.design import Design
from modsel.models.estimator import Estimator
from modsel.models.regression import Regression
from modsel.models.subsets import Search
from modsel.results import phrases
from modsel.results.predictor import Predictor
from modsel.selection.call import Call
from modsel.selection.standings import Standings

_ERRORS = {
    "stable": "add a term for the training set to the pointwise variance (modsel's own 'stable' estimator)",
    "pointwise": "are pointwise (Bayle et al. 2020)",
    "corrected_t": "are those of the corrected resampled t test (Nadeau and Bengio 2003)",
}
_MOST_LISTED = 12


def _series(items: Sequence[str], separator: str = ", ") -> str:
    more = f"{separator}and {len(items) - _MOST_LISTED:,} more" if len(items) > _MOST_LISTED else ""
    return separator.join(items[:_MOST_LISTED]) + more


def _described(name: str, candidate: object) -> str:
    if isinstance(candidate, Search):
        return f"{candidate.spec.method} search by {candidate.spec.criterion} over the terms of {candidate.formula}"
    assert isinstance(candidate, Regression | Estimator)
    kind = str(candidate.family) if isinstance(candidate, Regression) else type(candidate.model).__name__
    return (
        f"{candidate.formula} ({kind})"
        if "~" in name and isinstance(candidate, Regression)
        else f"{name}, {candidate.formula} ({kind})"
    )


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


def paragraph(
    call: Call, standings: Standings, predictor: Predictor, notes: Sequence[str], assessed: Sequence[str] = ()
) -> str:
    selection, folds, options = call.selection, standings.folds, call.selection.options
    response, classes = selection.response.factor.label, selection.response.classes
    event = "" if classes is None else f", with {classes[1]} as the event"
    weighted = f", weighted by {options.weights}" if options.weights else ""
    described = [_described(name, candidate) for name, candidate in selection.candidates.items()]
    sentences = [
        f"We modelled {response}{event}, on the same {counted(len(standings.sample), 'complete row')} for "
        f"every candidate{weighted}.",
        f"The {counted(len(described), 'candidate')} {'was' if len(described) == 1 else 'were'}: "
        f"{_series(described, '; ')}.",
    ]
    if any(getattr(getattr(one, "response", None), "rescaling", None) for one in selection.candidates.values()):
        sentences.append(
            f"Transformed responses were brought to the scale of {response}: likelihoods by the Jacobian, and means by "
            "Duan's smearing within each fit."
        )
    if folds is not None:
        sentences.append(
            f"All were scored on the same folds ({folds.description}), with rows pooled within each "
            f"{folds.repeat_name}."
        )
        if learned := _learned(call):
            sentences.append(f"These were learned again from each fold's training rows: {_series(learned)}.")
        dependence = folds.dependence
        unit = "groups" if dependence.groups is not None else "runs of time" if dependence.time is not None else "rows"
        sentences.append(
            f"Standard errors of paired differences in {standings.metric.title} {_ERRORS[options.se]}, with {unit} as "
            "the independent units; ties form a 95% confidence set for the best candidate."
        )
    sentences.append(
        f"We chose the candidate that was the {phrases.reason(selection)}."
        if options.rule != "min"
        else f"We chose the candidate with the {phrases.reason(selection)}."
    )
    sentences += [*assessed, f"The choice was {predictor.choice.name}.", *notes]
    if call.split is None:
        sentences.append("No test set was held out.")
    else:
        use = "have not been opened" if call.split.result is None else f"were opened once, for {call.split.result.best}"
        sentences.append(f"The data were split into {call.split.describe()}. The test rows {use}.")
    return " ".join([*sentences, _versions(call)])
