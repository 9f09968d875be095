"""The space that a design's columns span, and whether it holds another's, however either was written.

A space holds another just when it holds one random combination of the other's orthonormal basis, and it holds a vector
just when that is orthogonal to what the space leaves of some noise. A wide block of indicators is never formed: to
project it away is to centre each vector within its cells.
"""

from functools import cached_property

import numpy as np
from scipy.linalg import qr

from modsel.algebra.absorption import summed
from modsel.formula.design import Design
from modsel.sample.rows import Sample

_WIDE = 100  # indicators
_ALIASED = 1e-11  # of a column's spread
_DRAWS = 4
_OUTSIDE = 1e-5  # of a random combination's length


class Span:
    def __init__(self, columns: np.ndarray, has_constant: bool = False, cells: np.ndarray | None = None) -> None:
        """`columns` is shaped (rows, columns). `cells` gives each row's indicator from 1, or 0 if it has none."""
        self.columns, self.has_constant = columns, has_constant
        self.cells = np.zeros(len(columns), np.intp) if cells is None else cells
        self.sizes = np.bincount(self.cells)

    @classmethod
    def of(cls, design: Design, sample: Sample) -> Span:
        indicators, cells = design.widest_indicators, None
        if indicators is not None and indicators.width >= _WIDE:
            cells = (indicators.codes(sample) + 1) % (indicators.width + 1)
        return cls(design.matrix(sample, cells is not None).stacked(len(sample)), design.formula.intercept, cells)

    def _centred(self, vectors: np.ndarray) -> np.ndarray:
        if len(self.sizes) == 1:
            return vectors - vectors.mean(axis=0) if self.has_constant else vectors
        means = summed(self.cells, len(self.sizes), np.ones(len(vectors)), vectors) / self.sizes.clip(1)[:, None]
        means[0] *= self.has_constant
        return vectors - means[self.cells]

    @cached_property
    def _basis(self) -> np.ndarray:
        centred = self._centred(self.columns)
        lengths = np.linalg.norm(centred, axis=0)
        is_left = lengths > _ALIASED * np.linalg.norm(self.columns, axis=0)
        scaled = centred[:, is_left] / lengths[is_left]
        basis, triangle = qr(scaled, mode="economic", overwrite_a=True, check_finite=False)
        directions, sizes, _ = np.linalg.svd(triangle, full_matrices=False)
        return basis if (sizes > _ALIASED).all() else basis @ directions[:, sizes > _ALIASED]

    @property
    def rank(self) -> int:
        return self._basis.shape[1] + np.count_nonzero(self.sizes[0 if self.has_constant else 1 :])

    def probe(self) -> np.ndarray:
        """A random vector in it, of length 1 unless it holds only zero."""
        rng = np.random.default_rng(0)
        by_cell = rng.uniform(1, 2, len(self.sizes)) / np.sqrt(self.sizes.clip(1))
        by_cell[0] *= self.has_constant
        vector = self._basis @ (1 + rng.random(int(self._basis.shape[1]))) + by_cell[self.cells]
        return vector / (np.linalg.norm(vector) or 1)

    def left_of(self, vectors: np.ndarray) -> np.ndarray:
        """What is outside it, of each column."""
        centred = self._centred(vectors)
        return centred - self._basis @ (self._basis.T @ centred)

    def holds(self, probes: np.ndarray) -> np.ndarray:
        """`probes` is shaped (rows, spaces)."""
        noise = self.left_of(np.random.default_rng(1).standard_normal((len(probes), _DRAWS)))
        return np.abs(noise.T @ probes).max(axis=0) < _OUTSIDE
