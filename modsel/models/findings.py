"""What a fit finds, beside its predictions."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from enum import IntEnum
from typing import Any

import numpy as np

from modsel.distributions.base import Distribution
from modsel.notes import Note


class Detail(IntEnum):
    """How much of a fit will be used. Each level includes those before it, and a fit may always give more."""

    MEANS = 0
    DISTRIBUTION = 1
    INFERENCE = 2  # evidence, parameters, coefficients and confidence


@dataclass(frozen=True)
class Evidence:
    """What criteria need of a fit. The log-likelihood is on the scale of the table's response, constants included."""

    k: float = np.nan
    loglik: float = np.nan
    r2: float = np.nan
    adj_r2: float = np.nan
    problems: Sequence[Note] = ()
    further: Mapping[str, float] = field(default_factory=dict)  # figures of its own kind, by their column's name


@dataclass(frozen=True)
class Coefficients:
    """NaN where aliased."""

    parts: Sequence[tuple[str, ...]]  # of each name: one for each factor
    values: np.ndarray
    variances: np.ndarray
    freedom: Any = np.inf  # of Student's t, for intervals: one for all, or one each
    # What an average needs to know:
    scale: str = "an unstated scale"  # coefficients on different scales cannot be averaged
    identities: Sequence[Hashable] = ()  # equal for the same column, however it was spelled; by default, the names
    codings: Mapping[Hashable, tuple[str, Hashable]] = field(default_factory=dict)  # by term, its name and contrasts
    groups: Sequence[int] = ()  # for each, the linear predictor that it belongs to, if there are several
    presence: Any = 1.0  # of an average: for each, the share of the models that have it


@dataclass(frozen=True)
class Confidence:
    """How well each row's mean is known. The distribution is of that mean, and its quantiles are the limits.

    For classes there is an entry for each class of the first row, then of the second, and so on.
    """

    distribution: Distribution
    se: np.ndarray
