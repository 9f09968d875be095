"""A saved fit's coefficients and tests. They are kept as found, so no member of a mixture needs its own."""

from collections.abc import Callable
from itertools import groupby
from typing import Any

import numpy as np

from modsel.errors import ModselError
from modsel.models.findings import Coefficients, Role
from modsel.models.significance import Test
from modsel.saved.entry import Entry

Refusal = str  # what the fit said when it was asked for them


def or_refusal[T](find: Callable[[], T], state: Callable[[T], dict[str, Any]]) -> dict[str, Any]:
    try:
        found = find()
    except ModselError as error:
        return {"refusal": str(error)}
    return state(found)


def unless_refused[T](found: T | Refusal) -> T:
    if isinstance(found, Refusal):
        raise ModselError(found)
    return found


def coefficients_state(found: Coefficients) -> dict[str, Any]:
    terms = []
    for role, run in groupby(range(len(found.parts)), found.each_role.__getitem__):
        names = [found.parts[place] for place in run]
        traits = {"ratio": role.ratio or None, "formula": role.formula or None, "prefix": role.prefix or None}
        terms.append({"factors": role.term, "has_levels": role.has_levels, **traits, "names": names})
    numbers = {"estimates": found.values, "variances": found.variances, "freedom": found.freedom}
    return {"terms": terms, **numbers, "presence": found.presence, "smooths": list(found.of_smooths)}


def restored_coefficients(state: Entry) -> Coefficients | Refusal:
    if state["refusal"]:
        return state["refusal"].text()
    parts, roles = [], []
    for term in state["terms"]:
        traits = (term[name].optional_text() or "" for name in ("ratio", "formula", "prefix"))
        role, names = Role(tuple(term["factors"].texts()), term["has_levels"].flag(), *traits), list(term["names"])
        parts += [tuple(name.texts()) for name in names]
        roles += [role] * len(names)

    def one_or_each(entry: Entry) -> Any:
        return entry.array(len(parts)) if isinstance(entry.value, list) else entry.number()

    return Coefficients(
        parts,
        state["estimates"].array(len(parts)),
        state["variances"].array(len(parts)),
        one_or_each(state["freedom"]),
        presence=one_or_each(state["presence"]),
        roles=roles,
        of_smooths=dict.fromkeys(state["smooths"].texts(), (np.nan, 0)),
    )


def tests_state(tests: dict[str, Test]) -> dict[str, Any]:
    def state(term: str, own: Test) -> dict[str, Any]:
        numbers = {"df": own.df, "statistic": own.statistic, "p": own.p, "df_residual": own.df_residual}
        return {"term": term, **numbers, "test": own.test}

    return {"terms": [state(term, own) for term, own in tests.items()]}


def restored_tests(state: Entry) -> dict[str, Test] | Refusal:
    if state["refusal"]:
        return state["refusal"].text()
    return {
        own["term"].text(): Test(
            own["df"].whole(),
            own["statistic"].number(),
            own["p"].number(),
            own["df_residual"].number(),
            own["test"].text(),
        )
        for own in state["terms"]
    }
