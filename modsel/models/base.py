"""What a user writes (a Spec), what it becomes once the data is known (Candidates), and what those give (a Fit)."""

from abc import ABC, abstractmethod
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from modsel.errors import ModselError
from modsel.folds.base import Scheme
from modsel.formula.response import Response
from modsel.formula.scope import Scope, caller_names, capture
from modsel.formula.syntax import Formula
from modsel.models.families.base import Family
from modsel.notes import Note
from modsel.portable import Portable
from modsel.sample.rows import Sample
from modsel.scoring.predictions import Forecast


class Fit(ABC):
    problems: Sequence[Note] = ()  # the same in every fold that has the problem
    chosen: "tuple[str, Candidate] | None" = None  # what a search or a selection settled on

    @abstractmethod
    def predict(self, sample: Sample) -> Forecast: ...

    @property
    @abstractmethod
    def formulas(self) -> list[Formula]:
        """Those whose columns a prediction needs."""


@dataclass(frozen=True)
class Estimates:
    """Coefficients, NaN where aliased."""

    parts: list[tuple[str, ...]]  # of each name: one for each factor
    identities: list[Hashable]  # equal for the same column, however it was spelled
    values: np.ndarray
    variances: np.ndarray
    scale: str  # coefficients on different scales cannot be averaged
    codings: Mapping[Hashable, tuple[str, Hashable]]  # nor can those of one term under different contrasts


class Candidate(ABC):
    complexity: float = np.nan  # stands in for k
    is_costly = False  # worth a worker for each fit

    @abstractmethod
    def fit(self, sample: Sample) -> Fit: ...

    def check(self, sample: Sample) -> None:  # noqa: B027
        """Refuse a mistake in the call, before anything is fitted."""

    def estimates(self, sample: Sample, units: np.ndarray | None) -> Estimates:
        """`units` numbers each row's independent unit, if rows are not independent."""
        raise ModselError("The chosen candidate has no coefficients. Use .model() for the fitted estimator.")


@dataclass
class Evidence:
    """What the fit to all rows says."""

    k: float = np.nan
    loglik: float = np.nan
    r2: float = np.nan
    adj_r2: float = np.nan
    loo_mse: float = np.nan
    problems: list[Note] = field(default_factory=list)


@dataclass(frozen=True)
class Setting:
    """What the call and the data settle about a Spec."""

    formula: Formula
    response: Response
    family: Family
    structure: Scheme | None  # whatever names groups, time or space
    seed: int


@dataclass(frozen=True, eq=False)
class Spec(Portable, ABC):
    formula: str
    scope: Scope = field(repr=False)
    family: Family | None

    @property
    def name(self) -> str:
        return self.formula

    @abstractmethod
    def candidates(self, name: str, setting: Setting) -> dict[str, Candidate]: ...


def scope_of(formula: Any) -> Scope:
    if not isinstance(formula, str):
        raise ModselError(f"A formula is text, such as 'y ~ x', not {type(formula).__name__}.")
    return capture(formula, caller_names())
