"""The parameters of the effects' covariances.

Each covariance is Psi = B B, for a symmetric B whose entries are free. So there are no bounds to respect: a variance of
zero, or a correlation of 1, is an ordinary minimum at which B is singular. Unlike a Cholesky factor, B favours no order
of the effects, and stays well determined there. If G is a derivative in Psi, that in B is G B + B G.

The wiggles of smooths are independent effects, with the variances v = 1 / sum(D / theta^2) over their penalties D. So a
line, where theta is zero, is an ordinary minimum too, and dv / dtheta = 2 v^2 D / theta^3.
"""

from collections.abc import Sequence

import numpy as np

SINGULAR = 1e-4  # an eigenvalue of B, for effects that are scaled to the noise

_SIZES = (1.0, 0.15, 5.0)
_FEW_LEVELS = 100


class Roots:
    def __init__(self, blocks: Sequence[Sequence[slice]]) -> None:
        """For each grouping, the runs of its effects that may be correlated."""
        self.blocks, self._free, self._parts, self.size = blocks, [], [], 0
        for runs in blocks:
            is_free = np.zeros((runs[-1].stop, runs[-1].stop), bool)
            for run in runs:
                is_free[run, run] = True
            rows, columns = np.nonzero(np.tril(is_free))
            self._free.append((rows, columns))
            self._parts.append(slice(self.size, self.size + len(rows)))
            self.size += len(rows)

    def matrices(self, points: np.ndarray) -> list[np.ndarray]:
        """Each grouping's B, shaped (fits, q, q), from points shaped (fits, parameters)."""
        roots = []
        for runs, (rows, columns), part in zip(self.blocks, self._free, self._parts, strict=True):
            roots.append(np.zeros((len(points), runs[-1].stop, runs[-1].stop)))
            roots[-1][:, rows, columns] = roots[-1][:, columns, rows] = points[:, part]
        return roots

    def points(self, roots: Sequence[np.ndarray]) -> np.ndarray:
        return np.hstack([root[:, rows, columns] for root, (rows, columns) in zip(roots, self._free, strict=True)])

    def gradients(self, points: np.ndarray, roots: Sequence[np.ndarray], slopes: Sequence[np.ndarray]) -> np.ndarray:
        """From the derivatives in each Psi. An entry off the diagonal stands for two."""
        halves = [(slope + slope.swapaxes(1, 2)) @ root for root, slope in zip(roots, slopes, strict=True)]
        return self.points([(half + half.swapaxes(1, 2)) * (1 - np.eye(half.shape[1]) / 2) for half in halves])

    def are_singular(self, points: np.ndarray, tolerance: float = SINGULAR) -> np.ndarray:
        least = [np.abs(np.linalg.eigvalsh(root)).min(axis=1) for root in self.matrices(np.nan_to_num(points))]
        return np.min(least, axis=0) < tolerance

    def snapped(self, points: np.ndarray) -> np.ndarray:
        """With what is nearly singular made exactly so."""
        roots = self.matrices(points)
        for root, runs in zip(roots, self.blocks, strict=True):
            for run in runs:
                sizes, directions = np.linalg.eigh(root[:, run, run])
                sizes[np.abs(sizes) < SINGULAR] = 0
                root[:, run, run] = (directions * sizes[:, None]) @ directions.swapaxes(1, 2)
        return self.points(roots)

    def starts(self, fewest_levels: int) -> np.ndarray:
        """Where to look for minima. With few levels there may be several, most often with some variance at zero."""
        sizes = np.array(_SIZES if fewest_levels < _FEW_LEVELS else _SIZES[:2])
        starts = [self.points([sizes[:, None, None] * np.eye(runs[-1].stop) for runs in self.blocks])]
        if self.size > 1 and fewest_levels < _FEW_LEVELS:
            generator, lopsided = np.random.default_rng(0), []
            for runs in self.blocks:  # nearly all the variance in one direction
                directions = generator.normal(size=(6, runs[-1].stop, 1))
                scales = generator.permutation([0.05, 0.1, 0.3, 1, 2, 5])[:, None, None]
                lopsided.append(scales * (directions * directions.swapaxes(1, 2) + 0.05 * np.eye(runs[-1].stop)))
            starts.append(self.points(lopsided))
        return np.vstack(starts)


class RootsWithWiggles(Roots):
    """The wiggles are a last grouping, and each theta follows the other parameters."""

    def __init__(self, blocks: Sequence[Sequence[slice]], shapes: np.ndarray) -> None:
        """`shapes` holds each D."""
        super().__init__(blocks)
        self.shapes, self.plain = shapes, Roots(blocks)
        self.size += len(shapes)

    def _squares(self, points: np.ndarray) -> np.ndarray:
        return points[:, self.plain.size :] ** 2 + 1e-30

    def matrices(self, points: np.ndarray) -> list[np.ndarray]:
        sizes = ((1 / self._squares(points)) @ self.shapes) ** -0.5
        return [*self.plain.matrices(points), sizes[:, None] * np.eye(sizes.shape[1])]

    def gradients(self, points: np.ndarray, roots: Sequence[np.ndarray], slopes: Sequence[np.ndarray]) -> np.ndarray:
        in_precisions = (np.einsum("fii->fi", slopes[-1]) * np.einsum("fii->fi", roots[-1]) ** 4) @ self.shapes.T
        own = 2 * in_precisions * points[:, self.plain.size :] / self._squares(points) ** 2
        return np.hstack([self.plain.gradients(points, roots[:-1], slopes[:-1]), own]) if self.blocks else own

    def are_singular(self, points: np.ndarray, tolerance: float = SINGULAR) -> np.ndarray:
        has_line = self._squares(points).min(axis=1) < tolerance**2
        return has_line | self.plain.are_singular(points, tolerance) if self.blocks else has_line

    def snapped(self, points: np.ndarray) -> np.ndarray:
        own = points[:, self.plain.size :] * (self._squares(points) > SINGULAR**2)
        return np.hstack([self.plain.snapped(points), own]) if self.blocks else own

    def starts(self, fewest_levels: int) -> np.ndarray:
        """A smooth's second minimum is most often near its line, so each also starts there alone."""
        plain, count = self.plain.starts(fewest_levels) if self.blocks else np.empty((1, 0)), len(self.shapes)
        own = np.vstack([np.outer([1, 0.05, 20], np.ones(count)), (1 - 0.99 * np.eye(count))[: 8 * (count > 1)]])
        numbers = np.arange(max(len(plain), len(own)))
        return np.hstack([plain[np.where(numbers < len(plain), numbers, 0)], own[numbers % len(own)]])
