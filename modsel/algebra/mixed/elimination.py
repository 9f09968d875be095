"""The effects' conditional covariance V = (Psi^-1 + Z'WZ)^-1, for many fits at once, without inverting Psi.

Write each grouping's Psi as B B. A level of the first grouping has its own products A, and links C to the other
effects. Given those others, its covariance is K = B (I + BAB)^-1 B. Eliminating the first grouping leaves the others
the products S = T - sum(C'KC), and so the covariance L = B (I + BSB)^-1 B. Then

    log det(I + Psi Z'WZ) = sum(log det(I + BAB)) + log det(I + BSB),
    V11 = K + K U K, where U = C L C';    V12 = -K C L;    V22 = L.

The derivative of that log determinant in a grouping's Psi is the sum over its levels of the blocks of
Z'WZ - Z'WZ V Z'WZ. With J = I - AK, those are JA - J U J' for the first grouping, and S - S L S for the others.

All of it holds where Psi is singular. Small matrices are shaped (fits, q, q, levels), and sets of vectors
(fits, vectors, q, levels), so their algebra is a few operations on long arrays.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
lazy from scipy.linalg import lapack
lazy from scipy.sparse import coo_array

from modsel.algebra.chunks import chunks
from modsel.algebra.mixed.layout import Layout, Panel, Rows

_SMALL = 12  # effects, for which a call to LAPACK for each fit would cost more than the arithmetic


def _times(matrices: np.ndarray, vectors: np.ndarray) -> np.ndarray:
    """Each level's matrix times its vectors. A matrix with a last axis of 1 serves all levels."""
    return matrices * vectors if matrices.shape[1] == 1 else np.einsum("fijg,fvjg->fvig", matrices, vectors)


def _sandwich(outer: np.ndarray, inner: np.ndarray) -> np.ndarray:
    """outer inner outer', for a symmetric inner."""
    return _times(outer, _times(outer, inner).swapaxes(1, 2))


def _invert(matrices: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """In place, by Gauss and Jordan. Gives each fit's summed log determinants, or NaN, and its least pivot."""
    total, least = np.zeros(len(matrices)), np.ones(len(matrices))
    for j in range(matrices.shape[1]):
        pivots, column = matrices[:, j, j].copy(), matrices[:, :, j].copy()
        total, least = total + np.log(pivots).sum(axis=-1), np.minimum(least, pivots.min(axis=-1))
        matrices[:, :, j], column[:, j] = 0, 0
        matrices[:, j, j] = 1
        matrices[:, j] /= pivots[:, None]
        if matrices.shape[1] > 1:
            matrices -= column[:, :, None] * matrices[:, None, j]
    return total, least


def _invert_dense(matrices: np.ndarray) -> np.ndarray:
    """In place. Gives the log determinants: NaN, and the identity, for any that is not positive definite."""
    if matrices.shape[1] <= _SMALL:
        logdets = _invert(matrices[..., None])[0]
    else:
        logdets = np.array([_invert_by_cholesky(matrix) for matrix in matrices])
    is_sound = np.isfinite(logdets)
    matrices[~is_sound] = np.eye(matrices.shape[1])
    return np.where(is_sound, logdets, np.nan)


def _invert_by_cholesky(matrix: np.ndarray) -> float:
    root, failed = lapack.dpotrf(matrix)
    if failed:
        return np.nan
    inverse_root = lapack.dtrtri(root)[0]
    matrix[:] = inverse_root @ inverse_root.T
    return 2 * np.log(root.diagonal()).sum()


def _flat(vectors: np.ndarray) -> np.ndarray:
    return vectors.reshape(*vectors.shape[:2], vectors.shape[2] * vectors.shape[3])


def _square(panel: Panel) -> Any:
    """The index of a panel's part of a dense matrix."""
    return np.s_[:] if isinstance(panel.others, slice) else np.s_[:, panel.others[:, None], panel.others]


class Elimination:
    def __init__(self, layout: Layout, entries: np.ndarray, roots: Sequence[np.ndarray]) -> None:
        """`entries` are those of Z'WZ, shaped (fits, entries), and `roots` each grouping's B, (fits, q, q)."""
        self.layout, self.roots = layout, roots
        (q, levels), fits, root = layout.shapes[0], len(entries), roots[0][..., None]
        self.own = entries[:, : q * layout.first].reshape(fits, q, q, levels)  # A
        inner = _sandwich(root, self.own) + np.eye(q)[..., None]
        self.logdet, self.least_pivot = _invert(inner)  # that is under 1 only where rows curve upwards
        self.given = _sandwich(root, inner)  # K

        self.links = [entries[:, one.entries].reshape(fits, one.width, q, -1) for one in layout.panels]  # C
        self.pulls = [
            _times(self.given[..., one.levels], own) for one, own in zip(layout.panels, self.links, strict=True)
        ]
        self.left = (
            entries[:, layout.entries - layout.others**2 :].reshape(fits, layout.others, layout.others).copy()
        )  # S
        for panel, link, pull in zip(layout.panels, self.links, self.pulls, strict=True):
            self.left[_square(panel)] -= _flat(link) @ _flat(pull).swapaxes(1, 2)
        self.dense = self._dense_covariance() if layout.others else self.left  # L

    def _dense_covariance(self) -> np.ndarray:
        inner = self._between_roots(self.left) + np.eye(self.layout.others)
        self.logdet += _invert_dense(inner)
        return self._between_roots(inner)

    def _other_parts(self) -> list[tuple[slice, int]]:
        """Each other grouping's place among the other effects, and its q."""
        first, pairs = self.layout.first, zip(self.layout.parts[1:], self.layout.shapes[1:], strict=True)
        return [(slice(part.start - first, part.stop - first), q) for part, (q, _) in pairs]

    def _between_roots(self, matrices: np.ndarray) -> np.ndarray:
        """B M B, for symmetric matrices over the other effects."""
        fits, size = matrices.shape[:2]
        if all(root.shape[1] == 1 for root in self.roots[1:]):  # B is diagonal
            levels = [count for _, count in self.layout.shapes[1:]]
            diagonal = np.hstack([root[:, 0] for root in self.roots[1:]]).repeat(levels, axis=1)
            return diagonal[:, :, None] * matrices * diagonal[:, None]
        for _ in range(2):
            pairs = zip(self._other_parts(), self.roots[1:], strict=True)
            rows = [
                (root @ matrices[:, part].reshape(fits, q, -1)).reshape(fits, -1, size) for (part, q), root in pairs
            ]
            matrices = np.concatenate(rows, axis=1).swapaxes(1, 2)
        return matrices

    def _split(self, vectors: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        first = vectors[..., : self.layout.first]
        return first.reshape(*vectors.shape[:2], *self.layout.shapes[0]), vectors[..., self.layout.first :]

    def _less_pulls(self, first: np.ndarray, others: np.ndarray) -> np.ndarray:
        """The others' right sides, once the first grouping is eliminated."""
        others = others.copy()
        for panel, pull in zip(self.layout.panels, self.pulls, strict=True):
            others[..., panel.others] -= _flat(first[..., panel.levels]) @ _flat(pull).swapaxes(1, 2)
        return others

    def solve(self, right: np.ndarray) -> np.ndarray:
        """V times vectors shaped (fits, vectors, effects)."""
        first, others = self._split(right)
        solved = _times(self.given, first)
        if not self.layout.others:
            return _flat(solved)
        others = self._less_pulls(first, others) @ self.dense
        for panel, pull in zip(self.layout.panels, self.pulls, strict=True):
            pulled = others[..., panel.others] @ _flat(pull)
            solved[..., panel.levels] -= pulled.reshape(*first.shape[:3], pull.shape[3])
        return np.concatenate([_flat(solved), others], axis=-1)

    def remainder(self, right: np.ndarray, solved: np.ndarray) -> np.ndarray:
        """right - Z'WZ solved, where solved is V right. Psi times this is that solution."""
        (first, others), (own, theirs) = self._split(right), self._split(solved)
        remainder = first - _times(self.own, own)
        if not self.layout.others:
            return _flat(remainder)
        for panel, link in zip(self.layout.panels, self.links, strict=True):
            remainder[..., panel.levels] -= (theirs[..., panel.others] @ _flat(link)).reshape(*first.shape[:3], -1)
        return np.concatenate([_flat(remainder), self._less_pulls(first, others) - theirs @ self.left], axis=-1)

    @cached_property
    def _through_others(self) -> tuple[list[np.ndarray], np.ndarray]:
        """C L by panel, and U."""
        mapped, returned = [], np.zeros_like(self.own)
        for panel, link in zip(self.layout.panels, self.links, strict=True):
            mapped.append((self.dense[_square(panel)] @ _flat(link)).reshape(link.shape))
            returned[..., panel.levels] = np.einsum("fvig,fvjg->fijg", mapped[-1], link)
        return mapped, returned

    def logdet_slopes(self) -> list[np.ndarray]:
        """In each grouping's Psi, shaped (fits, q, q)."""
        kept = np.eye(self.own.shape[1])[..., None] - _times(self.own, self.given).swapaxes(1, 2)  # J
        first = np.einsum("fijg,fjkg->fik", kept, self.own)
        if not self.layout.others:
            return [first]
        slopes, mapped = [first - _sandwich(kept, self._through_others[1]).sum(axis=-1)], self.left @ self.dense
        for part, q in self._other_parts():
            own, through = (matrix[:, part].reshape(len(matrix), q, -1) for matrix in (self.left, mapped))
            blocks = self.left[:, part, part].reshape(len(own), q, -1, q, (part.stop - part.start) // q)
            slopes.append(np.einsum("figjg->fij", blocks) - through @ own.swapaxes(1, 2))
        return slopes

    def variances(self) -> np.ndarray:
        """z'Vz for each of the layout's rows, shaped (fits, rows)."""
        fits = len(self.own)
        if not self.layout.others:
            return self.layout.quadratic(self.given.reshape(fits, -1))
        mapped, returned = self._through_others
        links = [
            -2 * _times(self.given[..., one.levels], own) for one, own in zip(self.layout.panels, mapped, strict=True)
        ]
        parts = [self.given + _sandwich(self.given, returned), *links, self.dense]
        return self.layout.quadratic(np.hstack([part.reshape(fits, -1) for part in parts]))

    def conditional(self, fit: int) -> Conditional:
        if not self.layout.others:
            return Conditional(self.given[fit], None, self.dense[fit])
        places = np.arange(self.layout.first).reshape(self.layout.shapes[0])
        triples = []
        for panel, pull in zip(self.layout.panels, self.pulls, strict=True):
            other, own, level = np.nonzero(pull[fit])
            others = np.arange(self.layout.others)[panel.others]
            triples.append((pull[fit][other, own, level], places[:, panel.levels][own, level], others[other]))
        values, rows, columns = map(np.concatenate, zip(*triples, strict=True))
        pulls = coo_array((values, (rows, columns)), (self.layout.first, self.layout.others)).tocsr()
        return Conditional(self.given[fit], pulls, self.dense[fit])


@dataclass(frozen=True, eq=False)
class Conditional:
    """One fit's V, for any rows: z'Vz = z1'K z1 + d'Ld, where d = z2 - (KC)'z1."""

    given: np.ndarray  # K
    pulls: Any  # KC, sparse; None for one grouping
    dense: np.ndarray  # L

    def variances(self, rows: Rows) -> np.ndarray:
        q, _, levels = self.given.shape
        first = Rows(rows.places[:, :q], rows.values[:, :q])
        variances = np.einsum("ri,ijr,rj->r", first.values, self.given[..., first.places[:, 0]], first.values)
        if self.pulls is None:
            return variances
        others = Rows(rows.places[:, q:] - q * levels, rows.values[:, q:])
        rest = others.matrix(len(self.dense)) - first.matrix(q * levels) @ self.pulls
        for some in chunks(len(variances), len(self.dense), least=256):
            variances[some] += np.einsum("ro,ro->r", rest[some] @ self.dense, rest[some].toarray())
        return variances
