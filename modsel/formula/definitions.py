"""What an equation's columns mean, with every number that was learned for them."""

import ast
from collections.abc import Iterator

from modsel.formula.design import Design
from modsel.formula.factor import Factor, State
from modsel.formula.notation import Notation, exact, with_names
from modsel.formula.permitted import unlisted
from modsel.formula.program import columns_in, parsed
from modsel.formula.variable import Variable
from modsel.saved.constants import NotPlainError, encoded

_MOST_LISTED = 20  # levels, which the equation shows anyway


def of_design(design: Design, notation: Notation) -> Iterator[str]:
    for factor in design.formula.factors:
        yield from of_factor(factor, design.variables[factor].state, notation)
        if factor in design.with_levels:
            yield from _of_levels(factor.label, design.variables[factor], notation)


def of_factor(factor: Factor, state: State, notation: Notation) -> Iterator[str]:
    for node in unlisted(parsed(factor.source), {*state.summaries, *factor.given}, factor.scope):
        text = ast.unparse(node)
        if text in state.summaries:
            yield f"{with_names(text, factor.columns)} = {exact(state.summaries[text])}"
        elif not columns_in(node) and _is_plain(value := factor.value_of(text)):
            yield f"{text} = {exact(value)}"
    for slot, transform in state.transforms.items():
        call = parsed(slot)
        first = call.args[0] if call.args else next(one.value for one in call.keywords if one.arg in ("x", None))
        x = with_names(ast.unparse(first), factor.columns)
        name = factor.label if slot == factor.program.canonical else with_names(slot, factor.columns)
        yield from transform.definition(name, x if isinstance(first, ast.Name | ast.Call) else f"({x})", notation)


def _is_plain(value: object) -> bool:
    try:
        encoded(value)
    except NotPlainError:
        return False
    return True


def _of_levels(label: str, variable: Variable, notation: Notation) -> Iterator[str]:
    if variable.has_indicators:
        listed = f"is one of {exact(variable.labels)}"
        levels = listed if variable.count <= _MOST_LISTED else f"has {exact(variable.labels[0])} as its first level"
        yield f"{label} {levels}; with a level in brackets, it is 1 at that level and 0 at others"
        return
    for _, (table, suffixes) in sorted(variable.codings.items()):
        names = ", ".join(label + suffix for suffix in suffixes)
        yield notation.table(f"[{names}], by level", zip(variable.labels, 1.0 * table.T, strict=True))
