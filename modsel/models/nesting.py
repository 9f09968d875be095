"""Which candidates are special cases of which, judged by what they fit and not by how they are written."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import compress
from typing import NamedTuple

import numpy as np

from modsel.folds.base import is_nested
from modsel.formula.design import Design
from modsel.formula.factor import Factor
from modsel.formula.groupings import varying_in
from modsel.formula.syntax import Formula
from modsel.models.base import Candidate, Setting
from modsel.models.spans import Span
from modsel.sample.rows import Sample

UNNAMED = ""


class Pair(NamedTuple):
    smaller: int
    larger: int
    edges: int  # of the larger's parameters, how many the smaller holds at the end of their range


def is_testable(candidate: Candidate) -> bool:
    """A penalty or a choice leaves a likelihood without its usual distribution."""
    is_penalised = candidate.shrinks or candidate.setting.formula.smooths
    return candidate.has_likelihood and not (is_penalised or candidate.chooses)


def formulas_of(setting: Setting) -> dict[str, Formula]:
    """By their argument of `glm`. A dispersion without one is a constant."""
    main = setting.formula
    return {UNNAMED: main, "dispersion": Formula(main.response, (), True, ()), **main.further}


@dataclass(frozen=True, eq=False)
class _Effects:
    """One block of correlated random effects."""

    codes: np.ndarray
    span: Span

    def holds(self, other: _Effects) -> bool:
        is_same_grouping = is_nested(self.codes, other.codes) and is_nested(other.codes, self.codes)
        return is_same_grouping and bool(self.span.holds(other.span.probe()[:, None])[0])


def _effects(formula: Formula, sample: Sample) -> list[_Effects]:
    return [
        _Effects(one.grouping.codes(sample), Span(one.columns(sample)[:, block]))
        for one in varying_in(formula, sample)
        for block in one.blocks
    ]


def _edges_of_family(smaller: Setting, larger: Setting) -> int | None:
    """None unless the smaller family is a regular case of the larger, or lies where single parameters end."""
    small, large = smaller.family, larger.family
    added = large.formulas.keys() - small.formulas.keys()
    if small.link != large.link or smaller.response.transform != larger.response.transform or "hurdle" in added:
        return None
    if small.formulas.keys() - large.formulas.keys() - {"dispersion"} or large.given not in ({}, small.given):
        return None
    # Where a part vanishes, the slopes of its own formula mean nothing, and the usual theory fails.
    vanishing = [*added & {"zero"}, *(["dispersion"] if small.name != large.name else [])]
    if small.name not in (large.name, large.limit) or any(formulas_of(larger)[part].terms for part in vanishing):
        return None
    return len(vanishing)


def _terms_of(formula: Formula) -> frozenset[frozenset[Factor]]:
    return frozenset(map(frozenset, [(), *formula.terms] if formula.intercept else formula.terms))


class Nesting:
    def __init__(self, candidates: Mapping[int, Candidate], sample: Sample) -> None:
        self.settings, self.sample = {number: one.setting for number, one in candidates.items()}, sample
        self.effects = {number: _effects(own.formula, sample) for number, own in self.settings.items()}
        self.formulas = {number: formulas_of(own) for number, own in self.settings.items()}
        self._terms = {one: _terms_of(one) for own in self.formulas.values() for one in own.values()}
        self._held: dict[Formula, set[Formula]] = {}

    def _span(self, formula: Formula) -> Span:
        """It is not kept, since it is as large as the design."""
        return Span.of(Design.of(formula, self.sample), self.sample)

    @cached_property
    def _probes(self) -> np.ndarray:
        return np.array([self._span(formula).probe() for formula in self._terms]).T

    def _holds(self, larger: Formula, smaller: Formula) -> bool:
        if self._terms[smaller] <= self._terms[larger]:
            return True
        if larger not in self._held:
            self._held[larger] = set(compress(self._terms, self._span(larger).holds(self._probes)))
        return smaller in self._held[larger]

    def _have_one_offset(self, one: Formula, other: Formula) -> bool:
        if one.offsets == other.offsets:
            return True
        offsets = [Design.of(formula, self.sample).offset(self.sample) for formula in (one, other)]
        return np.allclose(*(0 if own is None else own for own in offsets), rtol=1e-10, atol=1e-12)

    def _edges(self, smaller: int, larger: int) -> int | None:
        if not self._holds(self.formulas[larger][UNNAMED], self.formulas[smaller][UNNAMED]):
            return None
        if (edges := _edges_of_family(self.settings[smaller], self.settings[larger])) is None:
            return None
        for part, small in self.formulas[smaller].items():
            if not (self._holds(large := self.formulas[larger][part], small) and self._have_one_offset(small, large)):
                return None
        fewer, more = self.effects[smaller], self.effects[larger]
        if not all(any(one.holds(other) for one in more) for other in fewer):
            return None
        return edges + sum(one.span.rank for one in more) - sum(one.span.rank for one in fewer)

    def pairs(self, k: np.ndarray) -> Iterator[Pair]:
        """Each candidate with the largest ones that are nested in it. `k` is by their numbers."""
        below = {
            larger: {
                n: edges for n in self.settings if k[n] < k[larger] and (edges := self._edges(n, larger)) is not None
            }
            for larger in self.settings
        }
        for larger, own in below.items():
            covered = {number for middle in own for number in below[middle]}
            yield from (Pair(smaller, larger, edges) for smaller, edges in own.items() if smaller not in covered)
