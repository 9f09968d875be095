"""A Spec is what a user writes for a candidate. It becomes one or more Candidates once the data is known."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from typing import Any, ClassVar

from modsel.errors import ModselError
from modsel.formula.scope import Scope, caller_names, capture
from modsel.formula.syntax import Formula
from modsel.models.base import Candidate, Setting
from modsel.models.families.base import Family
from modsel.portable import Portable


@dataclass(frozen=True, eq=False)
class Spec(Portable, ABC):
    formula: str
    scope: Scope = field(repr=False)
    family: Family | None  # None for the call's

    has_family: ClassVar[bool] = True  # if not, it takes the response to be whatever kind the others do
    takes_random_terms: ClassVar[bool] = False

    @property
    def name(self) -> str:
        return self.formula

    @property
    def own_criterion(self) -> str | None:
        """What ranks a table without folds, unless the call says."""
        return None

    @property
    def ranks_itself(self) -> bool:
        """Whether, as the only candidate, it is ranked by that criterion and uses no folds."""
        return False

    def adapted(self, formula: Formula) -> Formula:
        """Its formula as it will read rows, before any are read."""
        return formula

    @abstractmethod
    def candidates(self, name: str, setting: Setting) -> dict[str, Candidate]: ...

    def cross_validated(self, name: str, setting: Setting, is_alone: bool) -> dict[str, Candidate]:
        """Its candidates in a table with folds."""
        return self.candidates(name, setting)


def scope_of(formula: Any, *further: str) -> Scope:
    if not isinstance(formula, str):
        raise ModselError(f"A formula is text, such as 'y ~ x', not {type(formula).__name__}.")
    return capture(" ".join([formula, *further]), caller_names())
