"""What a user says of which terms may go together, and the lattice that it gives on a formula."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from modsel.algebra.lattice import Lattice, closed
from modsel.errors import ModselError, counted, listing, suggestion, whole_number
from modsel.formula.syntax import Formula, term_name


def _names(given: Any, what: str) -> tuple[str, ...]:
    names = tuple(given) if np.iterable(given) and not isinstance(given, str) else (given,)
    if not all(isinstance(name, str) for name in names):
        raise ModselError(f"{what}, not {given!r:.60}.")
    return names


def _spelling(term: str) -> frozenset[str]:
    return frozenset("".join(term.replace("`", "").replace("**", "^").replace('"', "'").split()).split(":"))


@dataclass(frozen=True)
class Constraints:
    keep: Sequence[str]
    needs: Mapping[str, Sequence[str]]
    apart: Sequence[Sequence[str]]
    most: int | None

    @classmethod
    def of(cls, keep: Any, needs: Any, apart: Any, most: Any) -> Constraints:
        whole_number("max_terms", 0 if most is None else most, 0)
        keep = _names(keep, "keep takes the names of terms, such as ['x', 'a:b']")
        form = "needs takes a dict from a term to those that it needs, such as {'I(x^2)': 'x'}"
        if not isinstance(needs, Mapping | None):
            raise ModselError(f"{form}, not {needs!r:.60}.")
        needs = {_names([term], form)[0]: _names(needed, form) for term, needed in (needs or {}).items()}
        apart = () if apart is None else apart
        form = "apart takes groups of two or more terms, such as [('a', 'b')]"
        groups = list(apart) if isinstance(apart, Collection) and not isinstance(apart, str) else [apart]
        if len(groups) > 1 and all(isinstance(one, str) for one in groups):  # one group, without the list around it
            groups = [groups]
        groups = [_names(group, form) for group in groups]
        if isinstance(apart, Mapping) or any(len(set(map(_spelling, group))) < 2 for group in groups):
            raise ModselError(f"{form}, not {apart!r:.60}.")
        return cls(keep, needs, groups, most)

    def in_words(self) -> str:
        """To follow the description of a search."""
        said = [f"with {' and '.join(self.keep)} always in"] if self.keep else []
        said += [f"with {term} only beside {' and '.join(needed)}" for term, needed in self.needs.items() if needed]
        said += [f"with at most one of {' and '.join(group)}" for group in self.apart]
        if self.most is not None:
            said.append(f"with at most {counted(self.most, 'term')}")
        return "".join(f", {one}" for one in said)

    def lattice(self, formula: Formula) -> Lattice:
        names = [term_name(term) for term in formula.terms]
        spelled = {_spelling(name): number for number, name in enumerate(names)}
        always = {_spelling(text) for text in (*(one.label for one in formula.offsets), *map(str, formula.random))}

        def numbers(given: Sequence[str], argument: str) -> list[int]:
            for name in given:
                if _spelling(name) in always:
                    raise ModselError(f"{argument}= names {name!r}, which every subset holds anyway. Leave it out.")
                if _spelling(name) not in spelled:
                    raise ModselError(f"{argument}= names {name!r}, not one of its terms. {suggestion(name, names)}")
            return [spelled[_spelling(name)] for name in given]

        factors = {factor: number for number, factor in enumerate(formula.factors)}
        holds = np.zeros((len(names), len(factors)), np.float32)
        for row, term in zip(holds, formula.terms, strict=True):
            row[[factors[factor] for factor in term]] = 1
        needs = holds @ holds.T == holds.sum(axis=1)  # an interaction's margins
        np.fill_diagonal(needs, False)
        for name, needed in self.needs.items():
            needs[np.ix_(numbers([name], "needs"), numbers(needed, "needs"))] = True
        if self.needs:
            needs = closed(needs)
        apart = np.zeros_like(needs)
        for group in self.apart:
            apart[np.ix_(numbers(group, "apart"), numbers(group, "apart"))] = True
        np.fill_diagonal(apart, False)

        forced = np.zeros(len(names), bool)
        for kept in numbers(self.keep, "keep"):
            forced |= needs[kept]
            forced[kept] = True
        if len(clashes := np.argwhere(apart & np.outer(forced, forced))):
            raise ModselError(
                f"No subset meets the constraints: keep= brings in {listing(names[one] for one in clashes[0])}, which "
                "apart= keeps apart. Loosen one of them."
            )
        if self.most is not None and forced.sum() > self.most:
            raise ModselError(
                f"keep= holds {forced.sum()} terms with all that they need, more than max_terms={self.most}. Raise it."
            )
        lattice = Lattice(needs, apart, forced, len(names) if self.most is None else self.most)
        for name in self.needs:
            if lattice.bars.diagonal()[numbers([name], "needs")].any():
                raise ModselError(
                    f"No subset can have {name}: apart= keeps apart terms that it needs. Loosen needs= or apart=."
                )
        return lattice
