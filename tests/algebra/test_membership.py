import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose

from modsel.algebra.membership import Membership

N = 300
RNG = np.random.default_rng(0)
X, WEIGHTS = RNG.normal(size=(N, 3)), RNG.uniform(1, 2, N)


def example(kind):
    """A membership, and each fold's training rows as a mask."""
    k = {"many": 128, "single": N}.get(kind, 7)
    rng = np.random.default_rng(1)
    ids = np.array([rng.permutation(N) % k + k * repeat for repeat in range(1 if kind == "single" else 2)])
    if kind == "partial":
        ids[:, :40] = -1
    training = np.array([(ids != fold).all(axis=0) for fold in range(ids.max() + 1)])
    if kind == "purged":
        training &= rng.random(training.shape) < 0.8
    return Membership.of(ids, len(training), np.packbits(training, axis=1) if kind == "purged" else None), training


pytestmark = pytest.mark.parametrize("kind", ["plain", "many", "single", "partial", "purged"])


def test_rows_of_each_fold(kind):
    membership, training = example(kind)
    membership = pickle.loads(pickle.dumps(membership))
    for fold, mask in enumerate(training):
        assert list(membership.train(fold)) == list(np.flatnonzero(mask))
        assert list(membership.test(fold)) == list(np.nonzero(membership.ids == fold)[1])
    assert membership.training_ratio == pytest.approx(training.sum() / (membership.ids >= 0).sum())
    assert membership.leaves_one_out == (kind == "single")


def test_training_grams(kind):
    membership, training = example(kind)
    grams = membership.grams(X, WEIGHTS, (X.T * WEIGHTS) @ X, slice(2, 9))
    assert_allclose(grams, np.einsum("fn,ni,nj->fij", training[2:9] * WEIGHTS, X, X), atol=1e-10)


def test_each_row_is_predicted_by_its_own_fold(kind):
    membership, _ = example(kind)
    coefficients = np.random.default_rng(2).normal(size=(membership.count, 3, 2))
    expected, predicted = np.einsum("ni,rnim->mrn", X, coefficients[membership.ids]), membership.ids >= 0
    assert_allclose(membership.predict(X, coefficients)[:, predicted], expected[:, predicted], atol=1e-12)
