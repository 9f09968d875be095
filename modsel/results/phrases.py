"""Wording that titles, legends and the methods paragraph share."""

from modsel.errors import counted
from modsel.folds.given import Validation
from modsel.notes import Note
from modsel.results.predictor import Predictor
from modsel.sample.rows import Sample
from modsel.scoring.criteria import IN_SAMPLE
from modsel.selection.procedure import Selection
from modsel.selection.rules import RULES


def response(selection: Selection) -> str:
    label, classes = selection.response.factor.label, selection.response.classes
    weighted = f", weighted by {selection.options.weights}" if selection.options.weights else ""
    return (label if classes is None else f"{label} = {classes[1]}") + weighted


def rows(sample: Sample, noun: str = "row") -> str:
    observations = "" if sample.counts is None else f" of {counted(sample.n, 'observation')}"
    return counted(len(sample), noun) + observations


def errors(predictor: Predictor) -> list[str]:
    """How the coefficients' standard errors were found, unless they are the model's own."""
    dependence = predictor.dependence
    if (units := dependence.units()) is not None:
        one, many = dependence.unit_names()
        return [
            f"They are the jackknife over {units.max() + 1:,} independent {many if units.any() else one}. "
            f"A coefficient that one {one} alone determines has none."
        ]
    return ["They are the sandwich, for sampling weights."] if predictor.sample.weights_type == "sampling" else []


def families(selection: Selection) -> str:
    return ", ".join(map(str, selection.families)) or {"binary": "binomial"}.get(selection.kind, selection.kind)


def scored_on(selection: Selection) -> str:
    return "validation" if isinstance(selection.scheme, Validation) else "CV"


def ranking(selection: Selection) -> str:
    metric = selection.metrics.get(selection.by)
    return IN_SAMPLE[selection.by] if metric is None else f"{scored_on(selection)} {metric.title}"


def reason(selection: Selection) -> str:
    metric = selection.metrics.get(selection.by)
    highest = selection.by == "adj_r2" if metric is None else metric.greater_is_better
    return RULES[selection.options.rule].reason.format(
        best=f"{'highest' if highest else 'lowest'} {ranking(selection)}"
    )


def decisions(predictor: Predictor) -> list[Note]:
    options, notes = predictor.selection.options, []
    source = "validation" if scored_on(predictor.selection) == "validation" else "out-of-fold"
    if options.calibrate is not None:
        method = {"isotonic": "isotonic regression", "platt": "Platt scaling"}[options.calibrate]
        notes.append(Note(f"Probabilities are calibrated by {method}, learned from {source} predictions"))
    if options.costs is not None:
        extreme = (
            " (every row is flagged)" if not predictor.threshold else " (no row is flagged)" * (predictor.threshold > 1)
        )
        notes.append(
            Note(
                f"The threshold, {predictor.threshold:.3g}{extreme}, minimises the {source} cost, at "
                f"{options.costs['fn']:,.10g} for "
                f"a missed event and {options.costs['fp']:,.10g} for a false alarm"
            )
        )
    return notes
