"""A mixed model's effects, as its equation gives them."""

from collections.abc import Iterator, Mapping, Sequence

import pandas as pd

from modsel.formula import definitions
from modsel.formula.groupings import Varying
from modsel.formula.notation import Notation


def _names(varying: Varying, prefix: str) -> list[str]:
    return [f"{prefix}effect({name} | {varying.grouping.name})" for name in varying.names]


def terms(each: Sequence[Varying], prefix: str) -> list[str]:
    """What they add to the linear predictor."""
    found = []
    for varying in each:
        columns = [parts for design in varying.designs for parts in design.parts]
        for name, parts in zip(_names(varying, prefix), columns, strict=True):
            found.append(name if parts == ("Intercept",) else " * ".join([name, *parts]))
    return found


def effects(
    each: Sequence[Varying], modes: Mapping[str, pd.DataFrame], prefix: str, notation: Notation
) -> Iterator[str]:
    for varying in each:
        grouping, own = varying.grouping, modes[varying.grouping.name]
        for design in varying.designs:
            notation.define(definitions.of_design(design, notation))
        for variable in grouping.variables:
            notation.define(definitions.of_factor(variable.factor, variable.state, notation))
        title = f"[{', '.join(_names(varying, prefix))}], by {grouping.name}"
        yield notation.table(title, zip(own.index, own.to_numpy(), strict=True))
    notation.define(["A new group's effects are normal, with those sd and cor, and its mean is averaged over them"])
