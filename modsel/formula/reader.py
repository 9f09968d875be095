"""How one call reads frames: the same checks for training rows, new rows and test rows."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from modsel.errors import listing
from modsel.formula.factor import Factor
from modsel.formula.response import Response
from modsel.formula.syntax import Formula
from modsel.sample.frames import require
from modsel.sample.rows import Sample, WeightsType, missing_reason, settle


@dataclass(frozen=True)
class Reader:
    """Reads the columns of some factors, and some `others` that may not be missing."""

    factors: Sequence[Factor]
    others: Sequence[str] = ()
    weights: str | None = None
    weights_type: WeightsType = "precision"
    needers: Mapping[str, Sequence[str]] = frozendict()  # by column, the candidates that alone cannot take its gaps

    def read(self, frame: pd.DataFrame, user: str, **options: Any) -> Sample:
        required = dict.fromkeys([*(name for factor in self.factors for name in factor.required), *self.others])
        optional = dict.fromkeys(name for factor in self.factors for name in factor.columns if name not in required)
        require(frame, [*required, *optional, *filter(None, [self.weights])], user)
        sample = settle(frame, required, optional, weights=self.weights, weights_type=self.weights_type, **options)
        blamed = {missing_reason(name): f" (needed by {listing(own, 3)})" for name, own in self.needers.items()}
        sample.dropped = {reason + blamed.get(reason, ""): count for reason, count in sample.dropped.items()}
        return sample

    def without_empty_trials(self, frame: pd.DataFrame, sample: Sample, response: Response, **options: Any) -> Sample:
        """A row of no trials has no weight."""
        if not response.has_trials or (trials := response.trials(sample)).all():
            return sample
        empty = np.isin(np.arange(len(frame)), sample.rows[trials == 0])
        return self.read(frame, "", **{**options, "excluded": {**options.get("excluded", {}), "with no trials": empty}})


def factors_of(formulas: Iterable[Any]) -> list[Factor]:
    return list(dict.fromkeys(factor for formula in formulas for factor in formula.all_factors))


def needers_among(formulas: Mapping[str, Formula], always: Iterable[str]) -> dict[str, list[str]]:
    """By column, the formulas that need it, once some formula takes gaps. The call needs some columns `always`."""
    factors = factors_of(formulas.values())
    if all(len(factor.required) == len(factor.columns) for factor in factors):
        return {}
    needers: dict[str, list[str]] = {}
    for name, formula in formulas.items():
        for column in dict.fromkeys(column for factor in formula.all_factors for column in factor.required):
            needers.setdefault(column, []).append(name)
    shared = {*always, *(column for formula in formulas.values() for column in formula.response.columns)}
    return {column: own for column, own in needers.items() if len(own) < len(formulas) and column not in shared}
