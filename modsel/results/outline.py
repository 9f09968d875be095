"""What results need to know of a Choice, which unlike it holds no candidates."""

from collections.abc import Sequence
from dataclasses import dataclass

from modsel.formula.factor import Factor
from modsel.formula.reader import factors_of
from modsel.formula.syntax import Formula
from modsel.results import phrases
from modsel.selection.choice import Choice, Decisions


@dataclass(frozen=True, eq=False)
class Outline:
    name: str
    description: str
    is_mixture: bool
    is_selected: bool
    shrinks: bool  # whether any member does
    bases: frozenset[str]  # of the members' likelihoods
    unseen_as: str
    reference: Sequence[str]  # a sentence on the class that others are compared with, if there is one
    factors: Sequence[Factor]  # all that a prediction reads
    groupings: Sequence[Factor]  # those that only name groups
    formulas: Sequence[Formula]  # of all the linear predictors
    decisions: Decisions | None

    @classmethod
    def of(cls, choice: Choice) -> Outline:
        formulas = choice.formulas
        return cls(
            choice.name,
            choice.description,
            choice.is_mixture,
            choice.is_selected,
            any(member.shrinks for member in choice.members),
            frozenset(member.basis for member in choice.members if member.basis is not None),
            choice.unseen_as,
            phrases.reference(choice),
            factors_of(formulas),
            list(dict.fromkeys(factor for one in formulas for term in one.random for factor in term.grouping)),
            [own for one in formulas for own in (one, *one.further.values())],
            choice.decisions,
        )
