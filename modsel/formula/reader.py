"""How one call reads frames: the same checks for training rows, new rows and test rows."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from modsel.formula.factor import Factor
from modsel.formula.response import Response
from modsel.sample.frames import require
from modsel.sample.rows import Sample, WeightsType, settle


@dataclass(frozen=True)
class Reader:
    """Reads the columns of some factors, and some `others` that may not be missing."""

    factors: Sequence[Factor]
    others: Sequence[str] = ()
    weights: str | None = None
    weights_type: WeightsType = "precision"

    def read(self, frame: pd.DataFrame, user: str, **options: Any) -> Sample:
        required = dict.fromkeys([*(name for factor in self.factors for name in factor.required), *self.others])
        optional = dict.fromkeys(name for factor in self.factors for name in factor.columns if name not in required)
        require(frame, [*required, *optional, *filter(None, [self.weights])], user)
        return settle(frame, required, optional, weights=self.weights, weights_type=self.weights_type, **options)

    def without_empty_trials(self, frame: pd.DataFrame, sample: Sample, response: Response, **options: Any) -> Sample:
        """A row of no trials has no weight."""
        if not response.has_trials or (trials := response.trials(sample)).all():
            return sample
        empty = np.isin(np.arange(len(frame)), sample.rows[trials == 0])
        return self.read(frame, "", **{**options, "excluded": {**options.get("excluded", {}), "with no trials": empty}})


def factors_of(formulas: Iterable[Any]) -> list[Factor]:
    return list(dict.fromkeys(factor for formula in formulas for factor in formula.all_factors))
