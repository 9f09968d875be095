"""Formulas on their way into a saved file. It lists each factor once, with all that was learned of it."""

import ast
from typing import Any

import numpy as np

from modsel.errors import ModselError
from modsel.formula.design import Design
from modsel.formula.factor import LIBRARIES, Factor, State
from modsel.formula.notation import with_names
from modsel.formula.permitted import NUMPY, unlisted
from modsel.formula.program import columns_in, is_column, parsed
from modsel.formula.syntax import Formula
from modsel.formula.transforms import CallersTransform, Transform
from modsel.formula.variable import Variable
from modsel.saved.constants import NotPlainError, encoded
from modsel.saved.names import Names


class _Quoting(ast.NodeTransformer):
    def __init__(self, columns: tuple[str, ...]) -> None:
        self.columns = columns

    def visit_Name(self, node: ast.Name) -> ast.expr:
        if not is_column(node):
            return node
        return ast.Call(ast.Name("Q"), [ast.Constant(self.columns[int(node.id[2:])])])


def _quoted(expression: str, factor: Factor) -> str:
    """With each column as Q('name')."""
    return ast.unparse(_Quoting(factor.columns).visit(ast.parse(expression, mode="eval")))


class Saver:
    def __init__(self) -> None:
        self.using: dict[str, Any] = {}  # what the file only names
        self.variables: dict[str, Variable] = {}
        self._factors: dict[str, Factor] = {}
        self._states: dict[str, State] = {}
        self._factor_names, self._object_names = Names(), Names()

    def named(self, name: str, value: Any) -> str:
        """The name under which the caller must give it again."""
        name = self._object_names.of(name, id(value))
        self.using[name] = value
        return name

    def factor(self, factor: Factor, state: State | None = None) -> str:
        """Its name in the file."""
        name = self._factor_names.of(factor.label, factor)
        self._factors[name] = factor
        if state is not None:
            self._states[name] = state
        return name

    def variable(self, factor: Factor, variable: Variable) -> str:
        self.variables.setdefault(name := self.factor(factor, variable.state), variable)
        return name

    def formula(self, formula: Formula) -> dict[str, Any]:
        return {
            "terms": [list(map(self.factor, term)) for term in formula.terms],
            "intercept": formula.intercept,
            "offsets": list(map(self.factor, formula.offsets)) or None,
        }

    def design(self, design: Design) -> dict[str, Any]:
        averages = []  # for an unseen level, where they are the design's own
        for factor in design.formula.factors:
            own = design.variables[factor]
            name = self.variable(factor, own)
            if own.is_known is not None or not np.array_equal(own.shares, self.variables[name].shares):
                known = None if own.is_known is None else np.flatnonzero(own.is_known)
                averages.append({"factor": name, "shares": own.shares, "known": known})
        return self.formula(design.formula) | {"averages": averages or None}

    def factors(self) -> list[dict[str, Any]]:
        """All that have been named so far."""
        return [self._entry(name, factor) for name, factor in self._factors.items()]

    def _entry(self, name: str, factor: Factor) -> dict[str, Any]:
        expression, state = _quoted(factor.program.canonical, factor), self._states.get(name, State(None))
        parts = {ast.unparse(one): one for one in unlisted(parsed(factor.source), state.summaries, factor.scope)}
        transforms = (
            {"of": _quoted(slot, factor), **self._transform(own, factor)} for slot, own in state.transforms.items()
        )
        return {
            "name": name,
            "label": factor.label,
            "expression": f"I({expression})" if factor.is_wrapped else expression,
            "columns": factor.columns,
            "takes_gaps": factor.takes_gaps or None,
            "given": [{"of": _quoted(text, factor), **self._part(one, factor, state)} for text, one in parts.items()]
            or None,
            "transforms": list(transforms) or None,
            **_columns_or_levels(self.variables.get(name)),
        }

    def _part(self, node: Any, factor: Factor, state: State) -> dict[str, Any]:
        """One that the file may not evaluate."""
        text = ast.unparse(node)
        name = with_names(text, factor.columns)
        if text in state.summaries:
            return {"summary": _learned(state.summaries[text], name)}
        if columns_in(node):
            return {"using": self.named(name, factor.function_of(text))}
        value = factor.value_of(text)
        try:
            return {"constant": encoded(value)}
        except NotPlainError:
            in_numpy = next((own for own in NUMPY if getattr(np, own) is value), None)
            return {"using": self.named(name, value)} if in_numpy is None else {"numpy": in_numpy}

    def _transform(self, transform: Transform, factor: Factor) -> dict[str, Any]:
        if not isinstance(transform, CallersTransform):
            return {"kind": transform.kind, **transform.state()}
        if (library := transform.own_class.__module__.partition(".")[0]) in LIBRARIES:
            raise ModselError(
                f"{factor.label} keeps what it learned inside {library}, where it cannot be saved. Use the formula's "
                "own function, such as bs(x, 4) without a module's name, and compare again."
            )
        return {"kind": "caller's", "attributes": _learned(transform.attributes, factor.label)}


def _learned(value: Any, name: str) -> Any:
    try:
        return encoded(value)
    except NotPlainError as error:
        raise ModselError(
            f"What {name} learned holds a {error}, which cannot be saved. Use a number, a list, a dict or a Series."
        ) from None


def _columns_or_levels(variable: Variable | None) -> dict[str, Any]:
    if variable is None:
        return {}
    if variable.levels is None:
        return {"width": variable.size}
    contrasts = [
        {"is_full": is_full, "suffixes": suffixes, "table": table.astype(np.float64)}
        for is_full, (table, suffixes) in sorted(variable.codings.items())
        if not variable.has_indicators
    ]
    return {"levels": encoded(variable.labels), "shares": variable.shares, "contrasts": contrasts or None}
