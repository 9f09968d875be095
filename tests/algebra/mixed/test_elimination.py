"""Against the dense matrices, and each gradient against differences."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.linalg import block_diag

from modsel import compare, glm
from modsel.algebra.mixed.elimination import Elimination
from modsel.algebra.mixed.layout import Layout
from tests.models.mixed.examples import DATA

SHAPES = {"one": [(3, 9)], "narrow": [(2, 30), (2, 5), (1, 4)], "panels": [(2, 400), (1, 70), (2, 6)]}


@pytest.mark.parametrize("shapes", SHAPES.values(), ids=SHAPES)
@np.errstate(all="ignore")
def test_against_dense_algebra(shapes):
    rng, n = np.random.default_rng(0), 900
    codes = [rng.permutation(n) % levels for _, levels in shapes]
    layout = Layout(codes, [rng.normal(size=(n, q)) for q, _ in shapes], [levels for _, levels in shapes])
    halves = [rng.normal(size=(2, q, max(q - 1, 1))) for q, _ in shapes]  # so that some are singular
    roots, weights = [half @ half.swapaxes(1, 2) for half in halves], rng.uniform(0, 2, (2, n))
    right, z = rng.normal(size=(2, 3, layout.size)), layout.rows.matrix(layout.size).toarray()
    ours = Elimination(layout, layout.weighted(weights), roots)
    assert len(layout.panels) > 1 or layout.others <= 64
    for fit in range(2):
        psi = block_diag(
            *(np.kron(root[fit] @ root[fit], np.eye(levels)) for root, (_, levels) in zip(roots, shapes, strict=True))
        )
        products = z.T * weights[fit] @ z
        inner = np.eye(layout.size) + psi @ products
        covariance = np.linalg.solve(inner, psi)
        assert ours.logdet[fit] == pytest.approx(np.linalg.slogdet(inner)[1])
        assert_allclose(ours.solve(right)[fit], right[fit] @ covariance, atol=1e-8)
        assert_allclose(ours.remainder(right, ours.solve(right))[fit] @ psi, right[fit] @ covariance, atol=1e-7)
        assert_allclose(ours.variances()[fit], ((z @ covariance) * z).sum(axis=1), atol=1e-8)
        assert_allclose(ours.conditional(fit).variances(layout.rows), ours.variances()[fit], atol=1e-8)
        left = products - products @ covariance @ products
        for slope, part, shape in zip(ours.logdet_slopes(), layout.parts, shapes, strict=True):
            assert_allclose(slope[fit], np.einsum("igjg->ij", left[part, part].reshape(*shape, *shape)), atol=1e-6)


@pytest.mark.parametrize(
    "candidate",
    [
        glm("y ~ x + (x | g) + (1 | h)", "gaussian"),
        glm("y ~ x + (x || g) + (x | h)", "gaussian", reml=True),
        glm("count ~ x + (x | g) + (1 | h)", "negbin"),
        glm("size ~ x + (1 | g)", "inverse_gaussian", "log"),
        glm("event ~ x + (x | g)", "binomial", "probit"),
    ],
    ids=lambda candidate: candidate.name,
)
@np.errstate(all="ignore")
def test_gradients(candidate):
    problem = compare(candidate, DATA, cv=None)._standings.whole.engines[0].problem
    deviance, point = problem.deviance(), problem.whole[0].points + 0.05
    nudges, slots = 1e-4 * np.eye(point.size), np.zeros(point.size, int)
    expected = (deviance(point + nudges, slots)[0] - deviance(point - nudges, slots)[0]) / 2e-4
    assert_allclose(deviance(point, slots[:1])[1][0], expected, rtol=1e-3, atol=1e-3)
