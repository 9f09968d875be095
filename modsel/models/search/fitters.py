"""Fit many subsets of one regression's terms: as ordinary candidates, or for least squares as bare arrays."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from modsel.algebra.membership import chunks
from modsel.algebra.subsets import Lattice, neighbour_sums, residual_sums, subset_fits
from modsel.formula.design import Design, layout
from modsel.formula.identity import Identities
from modsel.models.average import Average, heaviest
from modsel.models.base import Candidate, Estimates, Fit
from modsel.models.families.base import gaussian_loglik
from modsel.models.regression.batch import batches
from modsel.models.regression.candidate import Regression, RegressionFit
from modsel.models.regression.covariance import is_robust
from modsel.models.regression.pooled import LeastSquares, pool_of_one
from modsel.sample.rows import Sample

MOST_ROBUST = 2**12


@dataclass(frozen=True, eq=False)
class Subset(Regression):
    complexity: float = np.nan

    @classmethod
    def of(cls, whole: Regression, chosen: np.ndarray) -> "Subset":
        terms = [whole.formula.terms[number] for number in np.flatnonzero(chosen)]
        return cls(whole.formula.keeping(terms), whole.response, whole.family)


class SubsetFitter:
    """Each subset is a regression of its own. Subsets are columns of a boolean array shaped (terms, subsets)."""

    limit = 2**15, "where each is fitted on its own"
    most_to_drop = 100  # terms, for a stepwise search to start from all of them too

    def __init__(self, whole: Regression, sample: Sample) -> None:
        self.whole, self.sample = whole, sample

    def fit(self, subsets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each subset's k and log-likelihood."""
        k, loglik = np.full((2, subsets.shape[1]), np.nan)
        for some in chunks(len(k), 1, 1024):
            sample = self.sample.take(np.arange(len(self.sample)))  # so that its memos go with this chunk
            regressions = {number: Subset.of(self.whole, subsets[:, number]) for number in range(some.start, some.stop)}
            for batch in batches(regressions, sample, {}):
                for number, solved in zip(batch.numbers, batch.solved, strict=True):
                    evidence = solved.evidence()
                    k[number], loglik[number] = evidence.k, evidence.loglik
        return k, loglik

    def fit_near(self, subsets: np.ndarray, neighbour: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """As `fit`, for subsets that are at most one term away from a `neighbour`."""
        return self.fit(subsets)

    def fit_every(self, lattice: Lattice) -> tuple[np.ndarray, ...]:
        subsets = lattice.every(self.limit[0])
        assert subsets is not None
        return subsets, *self.fit(subsets)

    def average(self, subsets: np.ndarray, weights: np.ndarray) -> Candidate:
        some = heaviest(weights)
        return Average([Subset.of(self.whole, subsets[:, one]) for one in some], weights[some])


class LeastSquaresFitter(SubsetFitter):
    """A subset is some of the whole design's columns, and all are fitted from the one triangle."""

    limit = 2**22, "for least squares"
    most_to_drop = 500

    def __init__(self, whole: Regression, sample: Sample) -> None:
        super().__init__(whole, sample)
        self.member = member = whole.member(sample)
        self.solved = LeastSquares(member, pool := pool_of_one(member, with_rows=False))
        self.pool, self.shifts = pool, pool.shift[member.columns] * member.shifted
        self.owners = np.repeat(np.arange(len(member.design.widths)), member.design.widths)

    def used(self, subsets: np.ndarray) -> np.ndarray:
        """Which columns each subset has, shaped (subsets, columns)."""
        return np.vstack([np.ones((int(self.member.shifted), subsets.shape[1]), bool), subsets[self.owners]]).T

    def _fits(self, subsets: np.ndarray) -> Iterator[tuple[np.ndarray, ...]]:
        return subset_fits(self.pool, self.member.columns, self.solved.target, self.used(subsets), self.member.shifted)

    def _evidence(self, ranks: np.ndarray, sums: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        deviances = np.maximum(sums, self.solved.least) * self.solved.weights.sum()
        loglik = gaussian_loglik(deviances, self.member.likelihood_weights)
        loglik[ranks >= self.sample.n] = np.nan
        return ranks + 1.0, loglik

    def fit(self, subsets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        ranks, sums = np.zeros((2, subsets.shape[1]))
        for some, kept, _, _, left in self._fits(subsets):
            ranks[some], sums[some] = kept.shape[1], left
        return self._evidence(ranks, sums)

    def fit_near(self, subsets: np.ndarray, neighbour: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        used, within = self.used(subsets), self.used(neighbour[:, None])[0]
        sums, ranks = neighbour_sums(
            self.pool, self.member.columns, self.solved.target, used, within, self.member.shifted
        )
        k, loglik = self._evidence(ranks, sums)
        if (unsound := np.isnan(sums)).any():
            k[unsound], loglik[unsound] = self.fit(subsets[:, unsound])
        return k, loglik

    def fit_every(self, lattice: Lattice) -> tuple[np.ndarray, ...]:
        first = int(self.member.shifted)
        columns = self.member.columns[first:]
        # The constant is the pool's first coordinate, so leaving that out projects it away.
        vectors = np.column_stack([self.pool.vectors(columns, self.member.shifted), self.solved.target])[first:]
        floor = self.pool.joint_floor(self.member.columns, self.member.shifted)[first:]
        terms = [np.flatnonzero(self.owners == term) for term in range(len(lattice.forced))]
        subsets, ranks, sums = residual_sums(vectors, floor, terms, lattice)
        return subsets, *self._evidence(ranks + first, sums)

    def coefficients(self, subsets: np.ndarray) -> Iterator[tuple[np.ndarray, ...]]:
        """By batch: the subsets, their slopes on shifted columns, their coefficients, and the variances of those."""
        scales = self.pool.scale[self.member.columns]
        for some, kept, inverses, coordinates, sums in self._fits(subsets):
            slopes, values, variances = np.zeros((3, len(some), len(scales)))
            mapping, place = inverses / scales[kept][..., None], (np.arange(len(some))[:, None], kept)
            slopes[place] = (mapping @ coordinates[..., None])[..., 0]
            mapping[:, :1] -= self.shifts[kept][:, None] @ mapping
            values[place] = (mapping @ coordinates[..., None])[..., 0]
            variances[place] = (mapping**2).sum(axis=2) * (sums / (self.sample.n - kept.shape[1]))[:, None]
            yield some, slopes, values, variances

    def average(self, subsets: np.ndarray, weights: np.ndarray) -> Candidate:
        some = heaviest(weights)
        return AveragedSubsets(self.whole, subsets[:, some], weights[some] / weights[some].sum())


def fitter_for(whole: Regression, lattice: Lattice, sample: Sample) -> type[SubsetFitter]:
    """Columns can be shared only if each term is coded the same whatever else is in the model."""
    if not whole.family.is_least_squares or whole.response.rescaling is not None:
        return SubsetFitter
    design, terms = Design.of(whole.formula, sample), whole.formula.terms
    for number, term in enumerate(terms):
        if design.with_levels.intersection(term):
            alone = whole.formula.keeping([*(terms[margin] for margin in np.flatnonzero(lattice.needs[number])), term])
            if layout(alone, design.with_levels)[-1] != design.layout[number]:
                return SubsetFitter
    return LeastSquaresFitter


@dataclass(frozen=True, eq=False)
class AveragedSubsets(Candidate):
    """Under least squares, the average of the subsets' predictions is one linear model."""

    whole: Regression
    subsets: np.ndarray
    weights: np.ndarray

    def fit(self, sample: Sample) -> Fit:
        fitter = LeastSquaresFitter(self.whole, sample)
        slopes = np.zeros(len(fitter.shifts))
        for some, own, _, _ in fitter.coefficients(self.subsets):
            slopes += self.weights[some] @ own
        kept = np.arange(len(slopes))
        return RegressionFit(self.whole, fitter.member.design, kept, fitter.shifts, slopes, fitter.solved.level)

    def estimates(self, sample: Sample, units: np.ndarray | None) -> Estimates:
        fitter = LeastSquaresFitter(self.whole, sample)
        # Moments are taken about the heaviest subset, or large coefficients would cancel.
        heaviest_fits = fitter.coefficients(self.subsets[:, [self.weights.argmax()]])
        reference = np.vstack([values for _, _, values, _ in heaviest_fits])[0]
        first, second, within = np.zeros((3, len(reference)))
        for some, _, values, variances in fitter.coefficients(self.subsets):
            first += self.weights[some] @ (values - reference)
            second += self.weights[some] @ (values - reference) ** 2
            within += self.weights[some] @ variances
        if is_robust(sample.weights_type, units):
            within = self._robust_variances(fitter, units)
        reference[:1] += fitter.solved.level
        used = np.flatnonzero(fitter.used(np.atleast_2d(self.subsets.any(axis=1)).T)[0])
        parts, identities = fitter.member.design.parts, Identities.of(sample).of_columns(fitter.member.design)
        return Estimates(
            [parts[column] for column in used],
            [identities[column] for column in used],
            (reference + first)[used],
            (within + second - first**2)[used],
            self.whole.scale,
            Identities.of(sample).codings(fitter.member.design),
        )

    def _robust_variances(self, fitter: LeastSquaresFitter, units: np.ndarray | None) -> np.ndarray:
        """Their weighted mean. Each needs a pass over the rows, so very many subsets are sampled by their weights."""
        weights = self.weights
        if len(weights) > MOST_ROBUST:
            weights = np.diff(np.round(MOST_ROBUST * weights.cumsum()), prepend=0) / MOST_ROBUST
        total = np.zeros(len(fitter.shifts))
        for one in np.flatnonzero(weights):
            own = Subset.of(self.whole, self.subsets[:, one]).estimates(fitter.sample, units)
            total[fitter.used(self.subsets[:, [one]])[0]] += weights[one] * np.where(
                np.isnan(own.values), 0, own.variances
            )
        return total
