"""Formulas on their way out of a saved file. What may be evaluated is settled here, whatever the file says."""

import ast
from collections.abc import Mapping
from copy import copy
from typing import Any

import numpy as np

from modsel.formula.design import Design
from modsel.formula.factor import BUILT_IN, Factor, State
from modsel.formula.levels import Levels
from modsel.formula.permitted import NUMPY, unlisted
from modsel.formula.program import is_column, parsed
from modsel.formula.response import Response
from modsel.formula.syntax import Formula
from modsel.formula.transforms import CallersTransform, Labelled, Transform
from modsel.formula.variable import Variable
from modsel.saved.entry import Entry

TRANSFORMS = {
    own.kind: own for own in (*BUILT_IN.values(), Labelled) if isinstance(own, type) and issubclass(own, Transform)
}
_MOST_CHARACTERS = 10**6  # of an expression


class _Unquoting(ast.NodeTransformer):
    def __init__(self, columns: tuple[str, ...]) -> None:
        self.columns = columns

    def visit_Call(self, node: ast.Call) -> ast.AST:
        match node:
            case ast.Call(ast.Name("Q"), [ast.Constant(name)]):
                return ast.Name(f"_c{self.columns.index(name)}")
        return self.generic_visit(node)


def _unquoted(expression: Entry, columns: tuple[str, ...]) -> str:
    expression.require(len(expression.text()) <= _MOST_CHARACTERS, "shorter")
    tree = ast.parse(expression.text(), mode="eval")
    expression.require(not any(map(is_column, ast.walk(tree))), "written with Q('column')")
    return ast.unparse(_Unquoting(columns).visit(tree))


class Loader:
    def __init__(self, factors: Entry, response: Entry, using: Mapping[str, Any]) -> None:
        self.using = using
        self.formulas: list[Formula] = []  # all that have been read
        self._factors: dict[str, tuple[Factor, State]] = {}
        self._variables: dict[str, Variable] = {}
        for entry in factors:
            name = entry["name"].text()
            self._factors[name] = factor, state = self._factor(entry)
            if entry["width"] or entry["levels"]:
                self._variables[name] = _variable(entry, factor, state)
        self.response = Response.restored(response, *self.learned(response["factor"]))

    def named(self, name: Entry) -> Any:
        return name.among(self.using)

    def learned(self, name: Entry) -> tuple[Factor, State]:
        return name.among(self._factors)

    def factor(self, name: Entry) -> Factor:
        return self.learned(name)[0]

    def variable(self, name: Entry) -> Variable:
        return name.among(self._variables)

    def formula(self, state: Entry) -> Formula:
        terms = tuple(tuple(map(self.factor, term)) for term in state["terms"])
        offsets = tuple(map(self.factor, state["offsets"]))
        self.formulas.append(Formula(self.response.factor, terms, state["intercept"].flag(), offsets))
        return self.formulas[-1]

    def design(self, state: Entry) -> Design:
        names = [*(name for term in state["terms"] for name in term), *state["offsets"]]
        variables = {self.factor(name): self.variable(name) for name in names}
        for average in state["averages"]:
            variables[self.factor(average["factor"])] = own = copy(self.variable(average["factor"]))
            own.shares = average["shares"].array(own.count)
            if average["known"]:
                own.is_known = np.isin(np.arange(own.count), average["known"].positions(own.count))
        return Design(self.formula(state), variables)

    def _factor(self, entry: Entry) -> tuple[Factor, State]:
        columns, state, values = tuple(entry["columns"].texts()), State(None), dict[str, Any]()
        for part in entry["given"]:
            text = _unquoted(part["of"], columns)
            if "summary" in part.value:
                values[text] = state.summaries[text] = part["summary"].constant()
            elif part["numpy"]:
                values[text] = part["numpy"].among({name: getattr(np, name) for name in NUMPY})
            else:
                values[text] = self.named(part["using"]) if part["using"] else part["constant"].constant()
        source = _unquoted(entry["expression"], columns)
        for node in unlisted(parsed(source), values):
            entry["expression"].require(ast.unparse(node) in values, f"free of {ast.unparse(node):.60}")
        scope = {text: value for text, value in values.items() if text.isidentifier()}
        given = {text: value for text, value in values.items() if text not in scope}
        factor = Factor(entry["label"].text(), source, columns, scope, columns, given)
        for own in entry["transforms"]:
            slot = _unquoted(own["of"], columns)
            state.transforms[slot] = _transform(own, slot, values)
        return factor.taking_gaps() if entry["takes_gaps"].flag() else factor, state


def _transform(state: Entry, slot: str, values: Mapping[str, Any]) -> Transform:
    if state["kind"].text() != "caller's":
        return state["kind"].among(TRANSFORMS).restored(state)
    function = values[ast.unparse(parsed(slot).func)]
    return CallersTransform.having(
        own_class=function.__patsy_stateful_transform__, attributes=state["attributes"].constant()
    )


def _variable(entry: Entry, factor: Factor, state: State) -> Variable:
    if not entry["levels"]:
        return Variable(factor, state, entry["width"].whole(), None, np.empty(0))
    labels = entry["levels"].constant()
    levels = Levels(np.arange(0), labels, "saved" if entry["contrasts"] else None)
    variable = Variable(factor, state, len(labels), levels, np.ones(len(labels)))
    variable.shares = entry["shares"].array(len(labels))
    for contrast in entry["contrasts"]:
        suffixes = contrast["suffixes"].texts()
        variable.codings[contrast["is_full"].flag()] = contrast["table"].array(len(suffixes), len(labels)), suffixes
    return variable
