"""Residual sums of squares for many subsets of terms, from one triangle.

Let T be the triangular factor of the columns still to be decided, with the response last, after projecting out those
already chosen. To choose the first column, drop T's first row and column. To pass it over, drop its column, and
restore the triangle with Givens rotations. When no column is left, the last entry is the root of the residual sum.
All subsets that have decided the same terms form one stack, so each step is a few array operations on ever more, and
ever smaller, triangles. Only rotations are used, so collinear terms lose no more accuracy than in one plain fit.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from modsel.algebra.chunks import BATCH, chunks
from modsel.algebra.lattice import Lattice
from modsel.algebra.pool import Pool, triangle_of


def residual_sums(
    triangle: np.ndarray, floor: np.ndarray, terms: Sequence[np.ndarray], lattice: Lattice
) -> tuple[np.ndarray, ...]:
    """Every allowed subset, its rank and its residual sum.

    `triangle` holds vectors with the response last, `terms` the columns of each term, and `floor` the size below
    which what is left of each column is aliased.
    """
    # Wide terms go first, while the stack is still small.
    order = sorted(range(len(terms)), key=lambda term: (not lattice.forced[term], -len(terms[term])))
    columns = np.concatenate([*(terms[term] for term in order), [-1]]).astype(int)
    square = np.zeros((len(columns), len(columns)))
    factor = triangle_of(triangle[:, columns])
    square[: len(factor)] = factor

    def descend(stack: np.ndarray, subsets: np.ndarray, ranks: np.ndarray, depth: int) -> Iterator[tuple]:
        if depth == len(order):
            yield subsets, ranks, stack[0, 0] ** 2
            return
        if lattice.most < len(terms) and (full := subsets.sum(axis=0) == lattice.most).any():
            yield subsets[:, full], ranks[full], (stack[:, -1, full] ** 2).sum(axis=0)
            stack, subsets, ranks = stack[..., ~full], subsets[:, ~full], ranks[~full]
        term = order[depth]
        may_choose, may_pass = lattice.options(subsets, term, order[:depth])
        chosen, passed = stack.compress(may_choose, axis=2), stack.compress(may_pass, axis=2)
        gained, grown = ranks[may_choose], subsets.compress(may_choose, axis=1)
        grown[term] = True
        for column in terms[term]:
            aliased = np.abs(chosen[0, 0]) <= floor[column]
            if aliased.any():
                chosen[1:, 1:, aliased] = _pass_over(chosen[..., aliased])
            chosen, passed, gained = chosen[1:, 1:], _pass_over(passed), gained + ~aliased
        stack, ranks = np.concatenate([chosen, passed], axis=2), np.append(gained, ranks[may_pass])
        subsets = np.hstack([grown, subsets.compress(may_pass, axis=1)])
        for some in chunks(len(ranks), len(stack) ** 2, BATCH // 8):
            yield from descend(stack[..., some], subsets[:, some], ranks[some], depth + 1)

    leaves = descend(square[..., None], np.zeros((len(terms), 1), bool), np.zeros(1, np.int16), 0)
    subsets, ranks, sums = (np.concatenate(part, axis=-1) for part in zip(*leaves, strict=True))
    allowed = lattice.allows(subsets)
    return subsets.compress(allowed, axis=1), ranks[allowed], sums[allowed]


def _pass_over(stack: np.ndarray) -> np.ndarray:
    """The triangles without their first column."""
    out = np.zeros_like(stack[1:, 1:])
    if not stack.size:
        return out
    loose = stack[0, 1:]
    for row in range(len(out)):
        fixed = stack[row + 1, row + 1 :]
        size = np.sqrt(fixed[0] ** 2 + loose[0] ** 2)
        empty = size == 0
        cosine, sine = (fixed[0] + empty) / (size + empty), loose[0] / (size + empty)
        out[row, row:] = cosine * fixed + sine * loose
        loose = cosine * loose[1:] - sine * fixed[1:]
    return out


def subset_fits(
    pool: Pool, columns: np.ndarray, response: np.ndarray, used: np.ndarray, has_intercept: bool
) -> Iterator[tuple[np.ndarray, ...]]:
    """Fit the given subsets of the pool's `columns`, a batch of one rank at a time. `used` is (subsets, columns).

    Yields the subsets, their kept columns, the inverses of their triangles, their coordinates and residual sums.
    """
    vectors = np.vstack([pool.vectors(columns, has_intercept).T, response])
    floor = pool.joint_floor(columns, has_intercept)
    widths = used.sum(axis=1)
    for width in np.unique(widths):
        alike = np.flatnonzero(widths == width)
        for chunk in chunks(len(alike), (width + 1) * len(response), BATCH // 4):
            some = alike[chunk]
            kept = np.nonzero(used[some])[1].reshape(len(some), width)
            sound = np.zeros(len(some), bool)
            if width < len(response):
                stack = vectors[np.column_stack([kept, np.full(len(some), -1)])].transpose(0, 2, 1)
                triangles = triangle_of(stack)
                sound = (np.abs(triangles.diagonal(axis1=1, axis2=2)[:, :-1]) > floor[kept]).all(axis=1)
                triangles = triangles[sound]
                inverses = np.linalg.inv(triangles[:, :-1, :-1])
                yield some[sound], kept[sound], inverses, triangles[:, :-1, -1], triangles[:, -1, -1] ** 2
            for subset, own in zip(some[~sound], kept[~sound], strict=True):
                span = pool.span(columns[own], has_intercept)
                along = response @ span.basis
                left = ((response - span.basis @ along) ** 2).sum()
                yield np.array([subset]), own[span.kept][None], span.inverse[None], along[None], np.array([left])


def neighbour_sums(
    pool: Pool, columns: np.ndarray, response: np.ndarray, used: np.ndarray, within: np.ndarray, has_intercept: bool
) -> tuple[np.ndarray, np.ndarray]:
    """The residual sums and ranks of subsets that add some columns to those `within`, or drop some, from that one fit.

    Added columns count by what is left of them. Dropped ones give back the response's part along their rows of the
    inverse triangle, which are orthogonal to every other column. A sum is NaN for a subset that does both, and where
    aliasing makes this unsound.
    """
    span = pool.span(columns[within], has_intercept)
    along = response @ span.basis
    residual, vectors = response - span.basis @ along, pool.vectors(columns, has_intercept)
    left, floor = vectors - span.basis @ (span.basis.T @ vectors), 1e4 * pool.floor(columns)
    kept = np.flatnonzero(within)[span.kept]
    # Dropping a column that an aliased one leans on would let that one in.
    leaning = np.abs(span.inverse @ span.basis.T @ np.delete(vectors[:, within], span.kept, axis=1))
    leaning *= np.linalg.norm(vectors[:, kept], axis=0)[:, None]
    needed = (leaning > 1e-7 * np.delete(pool.spread[columns[within]], span.kept)).any(axis=1)
    sums, ranks = np.full(len(used), np.nan), np.full(len(used), span.rank)
    added, dropped = used & ~within, ~used[:, kept]
    grows = added.any(axis=1)
    only_grows = grows & ~(within & ~used).any(axis=1)
    for some, new in _by_width(added, only_grows & (span.rank + added.sum(axis=1) < len(response))):
        bases, triangles = np.linalg.qr(left.T[new].transpose(0, 2, 1))
        sound = (np.abs(triangles.diagonal(axis1=1, axis2=2)) > floor[new]).all(axis=1)
        explained = np.einsum("srw,sw->sr", bases, residual @ bases)
        sums[some] = np.where(sound, ((residual - explained) ** 2).sum(axis=1), np.nan)
        ranks[some] += new.shape[1]
    for some, gone in _by_width(dropped, ~grows & ~dropped[:, needed].any(axis=1)):
        given_back = along @ np.linalg.qr(span.inverse[gone].transpose(0, 2, 1))[0]
        sums[some] = residual @ residual + (given_back**2).sum(axis=1)
        ranks[some] -= gone.shape[1]
    return sums, ranks


def _by_width(marked: np.ndarray, wanted: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """The `wanted` subsets that mark equally many columns, and those columns, shaped (subsets, width)."""
    widths = marked.sum(axis=1)
    for width in np.unique(widths[wanted]):
        some = np.flatnonzero(wanted & (widths == width))
        yield some, np.nonzero(marked[some])[1].reshape(len(some), width)
