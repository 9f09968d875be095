"""The best subsets of least squares among too many to list, by branch and bound.

A node has some columns in, some out, and the rest undecided. It keeps the residual sum with all that are not out, and
for the undecided ones their coefficients b and their block V of the inverse Gram matrix. Its next column is the one
that matters most. To take that in changes nothing. To leave it out adds d = b^2 / V_jj to the sum, and changes b and V
by rank one. Nodes of one depth are a stack, and the most promising are followed first.

To leave out a set S costs b_S' V_SS^-1 b_S. That is at least the largest d in S. It is also at least the sum of
b_j^2 / (e R_jj), where R is the first node's V and e the largest eigenvalue of its correlations, since V never exceeds
R. The second bound is far the tighter unless the columns are very collinear. Together they give each node a least sum
for each number of columns, and so a least loss.

Constraints act on whole terms, which are bits: deciding one decides all that it needs, bars or is needed by.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from modsel.algebra.lattice import Lattice

MOST_TERMS = 50
WORST_CONDITION = 1e11  # of the standardised columns' Gram matrix

_STACK = 2**18  # values
_FIRST_NODES = 64  # in a stack, until some subsets are known
_ONE = np.uint64(1)


class OutOfBudget(Exception):
    """The search would take more work than it was allowed."""


@dataclass(frozen=True)
class Goal:
    """A subset's loss is slope * log(its residual sum) + penalties[its number of columns]."""

    slope: float
    penalties: np.ndarray
    top: int | None  # how many are wanted; None for all that are `within`
    within: float = np.inf  # of the least loss
    size: int | None = None  # the number of terms, if only one will do


@dataclass(frozen=True, eq=False)
class _Nodes:
    """Arrays have the nodes on their first axis, and any undecided columns after."""

    inverses: np.ndarray
    coefficients: np.ndarray
    columns: np.ndarray
    sums: np.ndarray
    counts: np.ndarray  # of the columns that are not out
    taken: np.ndarray  # terms, as bits
    barred: np.ndarray
    shares: np.ndarray  # of the whole search

    def __getitem__(self, index: np.ndarray) -> _Nodes:
        return _Nodes(*(own[index] for own in vars(self).values()))


def _as_bits(masks: np.ndarray) -> np.ndarray:
    return (masks * (_ONE << np.arange(masks.shape[-1], dtype=np.uint64))).sum(axis=-1, dtype=np.uint64)


class Branching:
    def __init__(self, triangle: np.ndarray, owners: np.ndarray, lattice: Lattice, budget: float) -> None:
        """`triangle` is of the columns and then the response, and `owners` gives each column's term.

        The `budget` is of all its searches together, in entries of V, with a node counted as 400 at least.
        """
        inverse = np.linalg.inv(triangle[:-1, :-1] / np.linalg.norm(triangle[:-1, :-1], axis=0))
        self.lattice, self.owners, self.left = lattice, owners, budget
        self.inverse = inverse @ inverse.T
        self.coefficients = inverse @ triangle[:-1, -1]
        self.sum = triangle[-1, -1] ** 2
        errors = np.sqrt(self.inverse.diagonal())
        self.scales = 1 / (np.linalg.eigvalsh(self.inverse / np.outer(errors, errors))[-1] * errors**2)
        self.condition = np.linalg.cond(inverse) ** 2
        self.bits = _ONE << owners.astype(np.uint64)  # by column
        self.brings = _as_bits(lattice.brings)[owners]
        self.bars = _as_bits(lattice.bars)[owners]
        self.takes_along = _as_bits(lattice.brings.T)[owners]

    def best(self, goal: Goal, advance: Callable[[float], None] = lambda share: None) -> np.ndarray:
        """Subsets that include those wanted, as a boolean array shaped (terms, subsets)."""
        lattice, width = self.lattice, len(self.owners)
        slack = 1e-6 + goal.slope * self.condition * 1e-15  # for rounding, and so that ties are all found
        first = self.inverse, self.coefficients, np.arange(width), self.sum, width
        decided = _as_bits(lattice.forced), _as_bits(lattice.impossible)
        pending = [(np.full(1, -np.inf), _Nodes(*(np.array([own]) for own in (*first, *decided, 1.0))))]
        found, losses, limit = np.empty(0, np.uint64), np.empty(0), np.inf
        while pending:
            bounds, nodes = pending.pop()
            before = nodes.shares.sum()
            nodes = self._children(nodes if bounds[-1] <= limit else nodes[np.flatnonzero(bounds <= limit)])
            bounds, undecided = self._bounds(nodes, goal), nodes.columns.shape[1]
            kept = np.flatnonzero((bounds <= limit) & (bounds < np.inf))
            still_open = nodes.shares[kept].sum() if undecided else 0.0
            advance(before - still_open)
            self.left -= len(bounds) * (undecided**2 + 400)
            if self.left < 0 or len(found) > _STACK * 8:
                raise OutOfBudget
            if undecided:
                kept = kept[np.argsort(bounds[kept])]
                step = max(_STACK // undecided**2, 16) if np.isfinite(limit) else _FIRST_NODES
                pending += [
                    (bounds[own], nodes[own]) for own in np.split(kept, range(step, len(kept), step))[::-1] if len(own)
                ]
            elif len(kept):
                found, losses = np.append(found, nodes.taken[kept]), np.append(losses, bounds[kept])
                limit = losses.min() + goal.within + slack
                if goal.top is not None and len(losses) >= goal.top:
                    limit = min(limit, np.partition(losses, goal.top - 1)[goal.top - 1] + slack)
                found, losses = found[losses <= limit], losses[losses <= limit]
        return (found >> np.arange(len(lattice.forced), dtype=np.uint64)[:, None] & _ONE).astype(bool)

    def _children(self, nodes: _Nodes) -> _Nodes:
        """The nodes' own arrays are reordered, so that each one's next column is its last."""
        inverses, coefficients, columns = nodes.inverses, nodes.coefficients, nodes.columns
        every = np.arange(len(nodes.sums))
        bits = self.bits[columns]
        is_out, is_in = (bits & own[:, None] > 0 for own in (nodes.barred, nodes.taken))
        costs = coefficients**2 / np.einsum("fii->fi", inverses)
        chosen = np.where(is_out, np.inf, np.where(is_in, 1e300, costs)).argmax(axis=1)
        inside, outside = np.flatnonzero(~is_out[every, chosen]), np.flatnonzero(~is_in[every, chosen])
        for own in (coefficients, columns, inverses, inverses.swapaxes(1, 2)):
            own[every, chosen], own[:, -1] = own[:, -1].copy(), own[every, chosen]

        both = np.append(inside, outside)
        shares = nodes.shares / np.bincount(both, minlength=len(every))
        children = _Nodes(
            inverses[both, :-1, :-1],
            coefficients[both, :-1],
            columns[both, :-1],
            nodes.sums[both],
            nodes.counts[both],
            np.append(nodes.taken[inside] | self.brings[columns[inside, -1]], nodes.taken[outside]),
            np.append(
                nodes.barred[inside] | self.bars[columns[inside, -1]],
                nodes.barred[outside] | self.takes_along[columns[outside, -1]],
            ),
            shares[both],
        )
        left, links, lost = slice(len(inside), None), inverses[outside, -1], coefficients[outside, -1]
        pulls = links[:, :-1] / links[:, -1:]
        children.inverses[left] -= pulls[:, :, None] * links[:, None, :-1]
        children.coefficients[left] -= pulls * lost[:, None]
        children.sums[left] += lost**2 / links[:, -1]
        children.counts[left] -= 1
        return children

    def _bounds(self, nodes: _Nodes, goal: Goal) -> np.ndarray:
        """The least loss that each could lead to."""
        squares = nodes.coefficients**2
        squares[self.bits[nodes.columns] & nodes.taken[:, None] > 0] = np.inf
        sums = np.zeros((len(squares), squares.shape[1] + 1))  # by how many more columns are left out
        np.maximum(
            np.sort(squares / np.einsum("fii->fi", nodes.inverses)),
            np.sort(squares * self.scales[nodes.columns]).cumsum(axis=1),
            out=sums[:, 1:],
        )
        losses = goal.slope * np.log(sums + nodes.sums[:, None])
        losses += goal.penalties[nodes.counts[:, None] - np.arange(sums.shape[1])]
        terms, least = len(self.lattice.forced), goal.size or 0
        most = self.lattice.most if goal.size is None else goal.size
        if most < terms or least:
            losses[(np.bitwise_count(nodes.taken) > most) | (np.bitwise_count(nodes.barred) > terms - least)] = np.inf
        return np.fmin.reduce(losses, axis=1, initial=np.inf)
