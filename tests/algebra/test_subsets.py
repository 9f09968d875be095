from itertools import product

import numpy as np
import pytest

from modsel.algebra.lattice import Lattice
from modsel.algebra.subsets import residual_sums

TERMS = [np.array(columns) for columns in ([0], [1, 2], [3], [4, 5, 6], [7])]


def lattice_of(forced, most):
    needs = np.zeros((5, 5), bool)
    needs[3, [0, 1]] = True
    return Lattice(needs, np.zeros_like(needs), np.isin(range(5), forced), most)


def allowed(forced, most):
    return {
        subset
        for subset in product([False, True], repeat=5)
        if sum(subset) <= most and all(subset[term] for term in forced) and subset[3] <= (subset[0] and subset[1])
    }


@pytest.mark.parametrize(("forced", "most"), [((), 5), ((), 3), ((), 0), ((2,), 5), ((0, 4), 3)])
@pytest.mark.parametrize("rows", [5, 30])
def test_every_residual_sum_equals_its_own_fit(forced, most, rows):
    matrix = np.random.default_rng(0).normal(size=(rows, 9))
    matrix[:, 7] = matrix[:, 0] - matrix[:, 2]
    subsets, ranks, sums = residual_sums(matrix, np.full(8, 1e-9), TERMS, lattice_of(forced, most))
    assert sorted(map(tuple, subsets.T)) == sorted(allowed(forced, most))
    assert sorted(map(tuple, lattice_of(forced, most).every(32).T)) == sorted(allowed(forced, most))
    for subset, rank, total in zip(subsets.T, ranks, sums, strict=True):
        x = matrix[:, [column for term in np.flatnonzero(subset) for column in TERMS[term]]]
        coefficients, _, own_rank, _ = np.linalg.lstsq(x, matrix[:, -1], rcond=1e-10)
        assert (rank, total) == pytest.approx((own_rank, ((matrix[:, -1] - x @ coefficients) ** 2).sum()))


def test_listing_stops_at_its_limit():
    count = len(allowed((), 5))
    assert lattice_of((), 5).every(count).shape == (5, count)
    assert lattice_of((), 5).every(count - 1) is None
