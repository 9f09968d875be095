"""Subsets of a formula's terms. They are the columns of a boolean array shaped (terms, subsets)."""

from collections.abc import Iterator

import numpy as np

from modsel.algebra.subsets import subset_fits
from modsel.formula.design import Design
from modsel.models.base import Candidate, Setting
from modsel.models.regression.member import Member, pool_of_one
from modsel.models.regression.solved import LeastSquares
from modsel.sample.rows import Sample


def subset_of(whole: Candidate, chosen: np.ndarray) -> Candidate:
    return whole.keeping([whole.setting.formula.terms[number] for number in np.flatnonzero(chosen)])


def columns_of(design: Design, subsets: np.ndarray) -> np.ndarray:
    """Which of the whole design's columns each subset has, shaped (subsets, columns)."""
    used = subsets.repeat(design.widths, axis=0).T
    return np.column_stack([np.ones(len(used), bool), used]) if design.formula.intercept else used


class Triangle:
    """The whole design, factored once. Under least squares, any subset of its columns can be fitted from that."""

    def __init__(self, whole: Setting, sample: Sample) -> None:
        member = Member(whole, sample)
        self.solved = LeastSquares(member, *pool_of_one(member, with_rows=False))
        self.owners = np.repeat(np.arange(len(member.design.widths)), member.design.widths)  # each column's term
        self.shifts = self.solved.all_shifts

    def used(self, subsets: np.ndarray) -> np.ndarray:
        return columns_of(self.solved.member.design, subsets)

    def fits(self, subsets: np.ndarray) -> Iterator[tuple[np.ndarray, ...]]:
        """As `subset_fits` gives them."""
        solved, used = self.solved, self.used(subsets)
        return subset_fits(solved.pool, solved.place.columns, solved.target, used, solved.member.has_intercept)

    def slopes(self, subsets: np.ndarray, with_roots: bool) -> Iterator[tuple[np.ndarray, ...]]:
        """By batch: the subsets' numbers, their slopes on the shifted columns, and a root R of each covariance R R'.

        Slopes are shaped (subsets, columns) and roots (subsets, columns, rank), with zeros for absent columns.
        """
        scales, n = self.solved.pool.scale[self.solved.place.columns], self.solved.member.sample.n
        for some, kept, inverses, coordinates, sums in self.fits(subsets):
            mapping, place = inverses / scales[kept][..., None], (np.arange(len(some))[:, None], kept)
            slopes = np.zeros((len(some), len(scales)))
            slopes[place] = (mapping @ coordinates[..., None])[..., 0]
            roots = np.zeros((*slopes.shape, kept.shape[1] if with_roots else 0))
            if with_roots:
                roots[place] = mapping * np.sqrt(sums / (n - kept.shape[1]))[:, None, None]
            yield some, slopes, roots
