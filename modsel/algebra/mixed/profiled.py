"""The deviance of a linear mixed model, with the coefficients and the residual variance profiled out.

Psi is relative to that variance. With R = Z'W[X y], generalised least squares needs only P = [X y]'W[X y] - R'VR. It
gives the coefficients beta and the residual sum RSS, and then the deviance, less a constant, is

    log det(I + Psi Z'WZ) + n log RSS.

The effects are b = V (Ry - Rx beta) = Psi c, and RSS falls by cc' for a rise in Psi. REML takes n - p for n, and adds
log det Pxx, which falls in the same way for each column of X once those are made orthonormal under Pxx.

No row appears, so a fold's problem is just its sums.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from modsel.algebra.mixed.elimination import Elimination
from modsel.algebra.mixed.layout import Layout
from modsel.algebra.mixed.objective import Deviance, Modes
from modsel.algebra.mixed.roots import Roots

_LEAST_RESIDUAL = 1e-13  # of the response's own sum of squares, where the effects fit it exactly


@dataclass(frozen=True, eq=False)
class Sums:
    """Over each problem's training rows."""

    entries: np.ndarray  # (problems, entries) of Z'WZ
    right: np.ndarray  # (problems, columns of [X y], effects)
    gram: np.ndarray  # (problems, columns, columns)
    n: np.ndarray

    @classmethod
    def joined(cls, each: Sequence[Sums]) -> Sums:
        """Of single problems. Narrower ones gain columns that are orthogonal to all else, which REML would count."""
        width = max(one.gram.shape[1] for one in each)
        right, gram = np.zeros((len(each), width, each[0].right.shape[2])), np.tile(np.eye(width), (len(each), 1, 1))
        for number, one in enumerate(each):
            last = slice(width - one.gram.shape[1], None)
            right[number, last], gram[number, last, last] = one.right[0], one.gram[0]
        return cls(np.vstack([one.entries for one in each]), right, gram, np.hstack([one.n for one in each]))


@dataclass(frozen=True, eq=False)
class ProfiledModes(Modes):
    variance: np.ndarray  # of the residuals
    unscaled: np.ndarray  # Pxx^-1
    pulls: np.ndarray  # V Rx, shaped (fits, columns of X, effects)


class Profiled(Deviance):
    def __init__(self, layout: Layout, roots: Roots, sums: Sums, is_restricted: bool) -> None:
        super().__init__(layout, roots, len(sums.n), max(layout.entries, sums.right[0].size))
        self.sums, self.is_restricted = sums, is_restricted

    def _problems(self, slots: np.ndarray) -> slice | np.ndarray:
        """As a slice where that saves copying their sums."""
        problems = slots % self.count
        return slice(problems[0], problems[-1] + 1) if (np.diff(problems) == 1).all() else problems

    def _freedom(self, problems: slice | np.ndarray) -> np.ndarray:
        return self.sums.n[problems] - (self.sums.gram.shape[1] - 1 if self.is_restricted else 0)

    def modes(self, points: np.ndarray, slots: np.ndarray) -> ProfiledModes:
        problems = self._problems(slots)
        elimination = Elimination(self.layout, self.sums.entries[problems], self.roots.matrices(points))
        right, gram, freedom = self.sums.right[problems], self.sums.gram[problems], self._freedom(problems)
        solved = elimination.solve(right)
        products = gram - right @ solved.swapaxes(1, 2)
        fixed = products[:, :-1, :-1] + 1e-14 * gram[:, :-1, :-1] * np.eye(gram.shape[1] - 1) + 1e-300
        unscaled = np.linalg.inv(fixed)
        coordinates = (unscaled @ products[:, :-1, -1:])[..., 0]
        rss = products[:, -1, -1] - (coordinates * products[:, :-1, -1]).sum(axis=1)
        rss = np.maximum(rss, 0) + _LEAST_RESIDUAL * gram[:, -1, -1]
        deviance = elimination.logdet + freedom * np.log(rss)
        if self.is_restricted:
            deviance += np.linalg.slogdet(fixed)[1]
        effects = solved[:, -1] - (coordinates[:, None] @ solved[:, :-1])[:, 0]
        return ProfiledModes(deviance, coordinates, effects, elimination, rss / freedom, unscaled, solved[:, :-1])

    def _evaluate(self, points: np.ndarray, slots: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        modes, right = self.modes(points, slots), self.sums.right[self._problems(slots)]
        elimination = modes.elimination
        unexplained = right[:, -1:] - modes.coordinates[:, None] @ right[:, :-1]
        remainders = elimination.remainder(unexplained, modes.effects[:, None])
        weighted = remainders / modes.variance[:, None, None]
        if self.is_restricted and right.shape[1] > 1:
            of_columns = elimination.remainder(right[:, :-1], modes.pulls)
            remainders = np.concatenate([remainders, of_columns], axis=1)
            weighted = np.concatenate([weighted, modes.unscaled @ of_columns], axis=1)
        falls = self.summed_products(remainders, weighted)
        slopes = [rise - fall for rise, fall in zip(elimination.logdet_slopes(), falls, strict=True)]
        return modes.deviance, self.roots.gradients(points, elimination.roots, slopes)
