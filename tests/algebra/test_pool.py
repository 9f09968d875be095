import numpy as np
import pytest
from numpy.testing import assert_allclose

from modsel.algebra.pool import Pool


def columns_of(n, closeness):
    rng = np.random.default_rng(0)
    a, b, c = rng.normal(size=(3, n))
    return [1e6 + a, 1e-9 * b, a + closeness * c]


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("closeness", [1, 1e-7], ids=["apart", "collinear"])
@pytest.mark.parametrize("n", [3, 50, 40_000])
def test_rows_are_orthonormal_and_give_back_the_columns(n, closeness, weighted):
    columns = columns_of(n, closeness)
    pool = Pool(columns, np.linspace(1, 9, n) if weighted else None, with_rows=True)
    assert_allclose((pool.rows.T * pool.weights) @ pool.rows, np.eye(min(n, 4)), atol=1e-11)
    rebuilt = pool.rows @ pool.vectors([1, 2, 3], has_intercept=False) * pool.scale[1:]
    for found, column in zip(rebuilt.T, columns, strict=True):
        assert_allclose(found, column, rtol=0, atol=1e-12 * np.abs(column).max())


@pytest.mark.parametrize(
    ("make", "kept"),
    [
        (lambda a, b: [a, b, a - 3 * b], [0, 1, 2]),
        (lambda a, b: [a, 2 * a, b], [0, 1, 3]),
        (lambda a, b: [0 * a, 0 * a + 0.1, b], [0, 3]),
        (lambda a, b: [1e9 + a, 1e9 + b, a - b], [0, 1, 2]),
        (lambda a, b: [a, a + 1e-7 * b, 1e-200 * a * b], [0, 1, 2, 3]),
        (lambda a, b: [2000 + 20 * a, (2000 + 20 * a) ** 2, (2000 + 20 * a) ** 3], [0, 1, 2, 3]),
    ],
    ids=["sum", "multiple", "constants", "rounded difference", "nearly", "raw powers"],
)
def test_aliased_columns_go_from_the_right(make, kept):
    pool = Pool(make(*np.random.default_rng(0).normal(size=(2, 40))), None, with_rows=False)
    assert list(pool.span(np.arange(4), has_intercept=True).kept) == kept
