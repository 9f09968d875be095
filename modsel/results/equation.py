"""A model as text, from which a reader can compute its predictions."""

from modsel.errors import ModselError, whole_number
from modsel.formula.notation import Notation, exact, quoted
from modsel.models.findings import Detail
from modsel.results.predictor import Predictor
from modsel.sample.columns import kind_of
from modsel.selection.contest import Target

_TIMES = {"dates": "days since 1970-01-01", "durations": "days"}


def _predicted(target: Target) -> str:
    label, classes = target.response.factor.label, target.response.classes
    if target.kind.has_classes:
        return "P"
    return f"P({label} == {exact(classes[1])})" if target.kind.is_binary and classes else f"E({label})"


def equation(predictor: Predictor, digits: int) -> str:
    whole_number("digits", digits, 1)
    if digits > 17:
        raise ModselError(f"A number holds at most 17 digits, not {digits}. Ask for fewer.")
    notation, target, decisions = Notation(digits), predictor.target, predictor.outline.decisions
    name, label = _predicted(target), target.response.factor.label
    lines = [f"P is the probability of each class of {label}"] if target.kind.has_classes else []
    if target.response.has_trials:
        name, lines = "P", [f"P is the probability of a success, in {label}"]
    if decisions is not None and decisions.threshold is not None:
        notation.define([f"a row is classed as the event if {name} >= {exact(decisions.threshold)}"])
    if decisions is not None and decisions.calibration is not None:
        lines.append(decisions.calibration.equation(name, "uncalibrated", notation))
        name = "uncalibrated"
    lines += predictor.fitted(Detail.INFERENCE).model.equation(name, "", notation)
    for column, values in predictor.provenance.template.columns.items():
        if kind_of(values) in _TIMES and column in predictor.typical:
            zone = " UTC" if getattr(values, "tz", None) else ""
            notation.define([f"{quoted(column)}, as a number, is in {_TIMES[kind_of(values)]}{zone}"])
    definitions = [f"  {line}" for definition in notation.definitions for line in definition.splitlines()]
    return "\n".join([*lines, *(["where", *definitions] if definitions else [])])
