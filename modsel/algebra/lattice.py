"""Which subsets of terms are allowed. Subsets are columns of a boolean array shaped (terms, subsets)."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np


def closed(needs: np.ndarray) -> np.ndarray:
    """With all that is needed in turn."""
    needs = needs.copy()
    for middle in np.flatnonzero(needs.any(axis=0) & needs.any(axis=1)):
        needs[needs[:, middle]] |= needs[middle]
    np.fill_diagonal(needs, False)
    return needs


@dataclass(frozen=True, eq=False)
class Lattice:
    needs: np.ndarray  # needs[a, b]: a subset with term a must have term b. It is `closed`
    apart: np.ndarray  # apart[a, b]: no subset has both
    forced: np.ndarray  # with all that they need
    most: int

    @cached_property
    def brings(self) -> np.ndarray:
        """Each term, with those that it needs."""
        return self.needs | np.eye(len(self.forced), dtype=bool)

    @cached_property
    def bars(self) -> np.ndarray:
        """bars[a, b]: with all that they need, the two cannot both be in. A term may bar itself."""
        if not self.apart.any():
            return self.apart
        brings = self.brings.astype(np.float32)
        return brings @ self.apart.astype(np.float32) @ brings.T > 0

    @cached_property
    def impossible(self) -> np.ndarray:
        """The terms that no subset has."""
        is_too_large = (self.brings | self.forced).sum(axis=1) > self.most
        return self.bars.diagonal() | self.bars[self.forced].any(axis=0) | is_too_large

    def options(self, subsets: np.ndarray, term: int, decided: Sequence[int]) -> tuple[Any, Any]:
        """Which subsets may go on with the term, and which without."""
        margins, dependants, rivals = (
            [other for other in decided if own[other]]
            for own in (self.needs[term], self.needs[:, term], self.bars[term])
        )
        may_choose = subsets[margins].all(axis=0) & ~subsets[rivals].any(axis=0) & ~self.impossible[term]
        return may_choose, ~subsets[dependants].any(axis=0) & ~self.forced[term]

    def allows(self, subsets: np.ndarray) -> np.ndarray:
        allowed = subsets[self.forced].all(axis=0)
        if self.most < len(self.forced):
            allowed &= subsets.sum(axis=0) <= self.most
        for term, margin in np.argwhere(self.needs):
            allowed &= subsets[margin] >= subsets[term]
        for one, other in np.argwhere(np.triu(self.apart)):
            allowed &= ~(subsets[one] & subsets[other])
        return allowed

    def exceeds(self, limit: int) -> bool:
        """Whether more than so many subsets are allowed. They are listed only if counting free terms cannot tell."""

        def count(terms: np.ndarray) -> int:
            return sum(math.comb(int(terms.sum()), size) for size in range(min(self.most - self.forced.sum(), 64) + 1))

        may_enter = ~self.forced & ~self.impossible
        is_free = may_enter & ~self.needs[:, ~self.forced].any(axis=1) & ~self.bars[:, may_enter].any(axis=1)
        return count(may_enter) > limit and (count(is_free) > limit or self.every(limit) is None)

    def every(self, limit: int) -> np.ndarray | None:
        """All allowed subsets, or None as soon as they prove more than `limit`."""
        subsets, sizes = self.forced[:, None].copy(), np.array([self.forced.sum()], np.int16)
        for term in np.flatnonzero(~self.forced & ~self.impossible):
            later = term + np.flatnonzero(self.brings[term, term:])  # which it brings in with it
            grown_sizes = sizes + (~subsets[later]).sum(axis=0, dtype=np.int16)
            growing = subsets[:term][self.needs[term, :term]].all(axis=0) & ~subsets[term] & (grown_sizes <= self.most)
            growing &= ~subsets[self.bars[term]].any(axis=0)
            if len(sizes) + np.count_nonzero(growing) > limit:
                return None
            grown = subsets.compress(growing, axis=1)
            grown[later] = True
            subsets, sizes = np.hstack([subsets, grown]), np.append(sizes, grown_sizes[growing])
        return subsets

    def neighbours(self, subset: np.ndarray) -> np.ndarray:
        """The allowed ones that are a step away. Terms that need each other move together, and rivals trade places."""
        together = self.brings & self.brings.T
        around = (subset[:, None] ^ together) & ~(self.bars & ~subset)
        is_first = ~np.triu(together, 1).any(axis=0)  # of those that move together
        return around[:, is_first & ~self.impossible & self.allows(around)]

    def filled(self, subset: np.ndarray) -> np.ndarray:
        """With each further term in turn that is not barred."""
        subset = subset.copy()
        for term in np.flatnonzero(~subset & ~self.bars.diagonal()):
            if not (self.bars[term] & subset).any():
                subset |= self.brings[term]
        return subset
