"""An average over least-squares subsets, which may be millions.

The mean of their predictions is one linear model, whose slopes are the weighted mean of theirs. With the unconditional
covariance, sum(weight (V + d d')) for each subset's own V and its distance d from that mean, the same model gives the
average's standard errors. Only the shape of its distribution needs the subsets themselves, and a few stand for all.
"""

from dataclasses import dataclass

import numpy as np

from modsel.formula.identity import Identities
from modsel.models.average import MOST_MIXED, Average, freedom_of, thinned
from modsel.models.base import Candidate, Fitted
from modsel.models.findings import Coefficients, Detail, roles_in
from modsel.models.regression.candidate import Regression
from modsel.models.regression.covariance import Covariance, is_robust
from modsel.models.regression.fitted import FittedRegression, Inference, ratio_of, scale_of, units_of
from modsel.models.regression.line import LinearPredictor
from modsel.models.regression.scatter import Scatter
from modsel.models.search.factored import Factored, FactoredAverage
from modsel.models.search.triangle import Triangle, subset_of
from modsel.sample.rows import Sample

MOST_ROBUST = 2**12  # subsets whose jackknife or sandwich is found, since each needs a pass over the rows


def _factored(triangle: Triangle) -> Factored | None:
    """None where a subset needs more than its sums of products: for aliases, or for errors that come from the rows."""
    solved, sample = triangle.solved, triangle.solved.member.sample
    columns, is_exact = solved.place.columns, solved.deviance == solved.least_deviance
    if (
        solved.rank < len(columns)
        or is_exact
        or is_robust(sample.weights_type, units_of(solved.member.setting, sample))
    ):
        return None
    vectors = solved.pool.vectors(columns, solved.member.has_intercept) * solved.pool.scale[columns]
    return Factored(np.linalg.qr(np.column_stack([vectors, solved.target]), "r"), sample.n, solved.total_weight)


@dataclass(frozen=True, eq=False)
class AveragedSubsets(Candidate):
    subsets: np.ndarray  # (terms, subsets)
    weights: np.ndarray

    def fit(self, sample: Sample, detail: Detail) -> Fitted:
        triangle = Triangle(self.setting, sample)
        batches = triangle.slopes(self.subsets, with_roots=False)
        slopes = sum((self.weights[some] @ own for some, own, _ in batches), np.zeros(len(triangle.shifts)))
        solved = triangle.solved
        line = LinearPredictor(solved.member.design, np.arange(len(slopes)), triangle.shifts, slopes, solved.level)
        if detail is Detail.MEANS:
            return FittedRegression(self.setting, line, Scatter())
        shares, factored = thinned(self.weights, MOST_MIXED), _factored(triangle)
        if factored is None:
            typical = [(self._fit(number, sample, detail), share) for number, share in shares.items()]
            freedom = min(fit.coefficients().freedom for fit, _ in typical) if detail is Detail.INFERENCE else np.inf
            return Average([(self._mean(triangle, line, freedom, detail), 1.0)], typical)
        columns = list(map(np.flatnonzero, triangle.used(self.subsets[:, list(shares)])))
        mean = self._mean(triangle, line, sample.n - max(map(len, columns)), detail)
        return FactoredAverage.of_columns(mean, factored, list(zip(columns, shares.values(), strict=True)))

    def _mean(self, triangle: Triangle, line: LinearPredictor, freedom: float, detail: Detail) -> FittedRegression:
        inference = self._inference(triangle, line, freedom) if detail is Detail.INFERENCE else None
        return FittedRegression(self.setting, line, Scatter(), inference=inference)

    def _fit(self, number: int, sample: Sample, detail: Detail) -> FittedRegression:
        return Regression(subset_of(self, self.subsets[:, number]).setting, is_dense=True).fit(sample, detail)

    def _inference(self, triangle: Triangle, line: LinearPredictor, freedom: float) -> Inference:
        sample, design, width = triangle.solved.member.sample, line.design, len(line.slopes)
        between, within = np.zeros((2, width, width))
        presence, aliased, doubt = np.zeros((3, width))
        for some, slopes, roots in triangle.slopes(self.subsets, with_roots=True):
            weights, is_kept = self.weights[some], roots.any(axis=2)
            presence += weights @ is_kept
            aliased += weights @ (triangle.used(self.subsets[:, some]) & ~is_kept)
            doubt += weights @ is_kept / max(sample.n - roots.shape[2], 1)
            root_weights = np.sqrt(self.weights[some])[:, None]
            distances = (slopes - line.slopes) * root_weights
            between += distances.T @ distances
            within += np.tensordot(roots * root_weights[..., None] ** 2, roots, axes=([0, 2], [0, 2]))
        to_coefficients = np.eye(width)
        to_coefficients[:1] -= line.shifts
        variances = Covariance(to_coefficients, within).matrix().diagonal()
        if is_robust(sample.weights_type, units := units_of(self.setting, sample)):
            within, variances = self._robust(triangle, presence)
        variances = variances + Covariance(to_coefficients, between).matrix().diagonal()
        values = to_coefficients @ line.slopes
        values[:1] += line.level

        used = np.flatnonzero(triangle.used(self.subsets.max(axis=1, keepdims=True))[0]).tolist()
        known = Identities.of(sample)
        every = known.of_columns(design)
        parts, identities = [design.parts[column] for column in used], [every[column] for column in used]
        each, roles = freedom_of(presence, doubt)[used], roles_in(design, ratio_of(self.setting))
        coefficients = Coefficients(
            parts,
            values[used],
            variances[used],
            each if units is None else freedom,
            scale_of(self.setting),
            identities,
            known.codings(design),
            presence=presence[used],
            aliased=aliased[used],
            roles=[roles[column] for column in used],
        )
        return Inference(coefficients, Covariance(np.eye(width), between + within, freedom))

    def _robust(self, triangle: Triangle, presence: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The weighted means of the subsets' covariances of slopes, and of the variances of their coefficients."""
        width = len(triangle.shifts)
        of_slopes, (variances, drawn) = np.zeros((width, width)), np.zeros((2, width))
        # A term of little weight may be in none of those drawn, and its conditional average still needs a variance.
        heaviest = [int((self.weights * holds).argmax()) for holds in self.subsets]
        shares = {number: self.weights[number] for number in heaviest} | thinned(self.weights, MOST_ROBUST)
        for number, weight in shares.items():
            fit = self._fit(number, triangle.solved.member.sample, Detail.INFERENCE)
            assert fit.inference is not None
            columns = np.flatnonzero(triangle.used(self.subsets[:, [number]])[0])[fit.line.kept]
            of_slopes[np.ix_(columns, columns)] += weight * fit.inference.of_slopes.matrix()
            variances[columns] += weight * fit.coefficients().variances[fit.line.kept]
            drawn[columns] += weight
        return of_slopes / sum(shares.values()), variances * presence / np.where(drawn > 0, drawn, 1)
