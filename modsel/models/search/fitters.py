"""Fit many subsets of one regression's terms: as ordinary candidates, or for least squares as bare arrays."""

import numpy as np

from modsel.algebra.chunks import chunks
from modsel.algebra.lattice import Lattice
from modsel.algebra.subsets import neighbour_sums, residual_sums
from modsel.models.average import heaviest
from modsel.models.base import Candidate
from modsel.models.families.continuous import gaussian_loglik
from modsel.models.findings import Detail
from modsel.models.search.averaged import AveragedSubsets
from modsel.models.search.triangle import Triangle, subset_of
from modsel.models.whole import WholeFits
from modsel.models.work import Work
from modsel.sample.rows import Sample


class SubsetFitter:
    """Each subset is a regression of its own. Subsets are columns of a boolean array shaped (terms, subsets)."""

    limit = 2**15, "where each is fitted on its own"
    most_to_drop = 100  # terms, for a stepwise search to start from all of them too

    def __init__(self, whole: Candidate, sample: Sample) -> None:
        self.whole, self.sample = whole, sample

    def fit(self, subsets: np.ndarray, work: Work | None = None) -> tuple[np.ndarray, np.ndarray]:
        """Each subset's k and log-likelihood."""
        k, loglik = np.full((2, subsets.shape[1]), np.nan)
        for some in chunks(len(k), 1, 64):
            sample = self.sample.take(np.arange(len(self.sample)))  # so that its memos go with this chunk
            whole = WholeFits([subset_of(self.whole, terms) for terms in subsets.T[some]], sample, Detail.MEANS)
            for number in whole.places:
                evidence = whole.evidence(number)
                k[some.start + number], loglik[some.start + number] = evidence.k, evidence.loglik
            (work or Work()).part((some.stop - some.start) / len(k)).done()
        return k, loglik

    def fit_near(self, subsets: np.ndarray, neighbour: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """As `fit`, for subsets that are a step away from a `neighbour`."""
        return self.fit(subsets)

    def fit_every(self, lattice: Lattice, work: Work) -> tuple[np.ndarray, ...]:
        subsets = lattice.every(self.limit[0])
        assert subsets is not None
        return subsets, *self.fit(subsets, work)

    def members(self, subsets: np.ndarray, weights: np.ndarray) -> dict[Candidate, float]:
        """The candidates whose weighted sum is that of the subsets."""
        return {subset_of(self.whole, subsets[:, number]): weights[number] for number in heaviest(weights)}


class LeastSquaresFitter(SubsetFitter):
    """A subset is some of the whole design's columns, and all are fitted from the one triangle."""

    limit = 2**22, "for least squares"
    most_to_drop = 500

    def __init__(self, whole: Candidate, sample: Sample) -> None:
        super().__init__(whole, sample)
        self.triangle = Triangle(whole.setting, sample)

    def evidence(self, ranks: np.ndarray, sums: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        solved = self.triangle.solved
        deviances = np.maximum(sums, solved.least_deviance) * solved.total_weight
        loglik = gaussian_loglik(deviances, solved.member.likelihood_weights)
        loglik[ranks >= self.sample.n] = np.nan
        return ranks + 1.0, loglik

    def fit(self, subsets: np.ndarray, work: Work | None = None) -> tuple[np.ndarray, np.ndarray]:
        ranks, sums = np.zeros((2, subsets.shape[1]))
        for some, kept, _, _, left in self.triangle.fits(subsets):
            ranks[some], sums[some] = kept.shape[1], left
        return self.evidence(ranks, sums)

    def fit_near(self, subsets: np.ndarray, neighbour: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        solved, used, within = self.triangle.solved, self.triangle.used(subsets), self.triangle.used(neighbour[:, None])
        sums, ranks = neighbour_sums(
            solved.pool, solved.place.columns, solved.target, used, within[0], solved.member.has_intercept
        )
        k, loglik = self.evidence(ranks, sums)
        if (unsound := np.isnan(sums)).any():
            k[unsound], loglik[unsound] = self.fit(subsets[:, unsound])
        return k, loglik

    def vectors(self) -> np.ndarray:
        """The columns and then the response, with any constant projected away."""
        solved, has_intercept = self.triangle.solved, self.whole.setting.formula.intercept
        first = int(has_intercept)  # the constant is the pool's first coordinate
        columns = solved.pool.vectors(solved.place.columns[first:], has_intercept)
        return np.column_stack([columns, solved.target])[first:]

    def fit_every(self, lattice: Lattice, work: Work) -> tuple[np.ndarray, ...]:
        solved, first = self.triangle.solved, int(self.whole.setting.formula.intercept)
        floor = solved.pool.joint_floor(solved.place.columns, bool(first))[first:]
        terms = [np.flatnonzero(self.triangle.owners == term) for term in range(len(lattice.forced))]
        subsets, ranks, sums = residual_sums(self.vectors(), floor, terms, lattice)
        return subsets, *self.evidence(ranks + first, sums)

    def members(self, subsets: np.ndarray, weights: np.ndarray) -> dict[Candidate, float]:
        some = heaviest(weights)
        total, is_used = weights[some].sum(), subsets[:, some].any(axis=1)
        setting = subset_of(self.whole, is_used).setting  # so that new rows need no other columns
        return {AveragedSubsets(setting, subsets[is_used][:, some], weights[some] / total): total}
