from itertools import product

import numpy as np
import pytest

from modsel.algebra.lattice import Lattice, closed

EVERY = np.array(list(product([False, True], repeat=7))).T


def drawn(seed):
    """A lattice, and the subsets that meet its constraints as they were given."""
    rng = np.random.default_rng(seed)
    needs, apart = rng.random((2, 7, 7)) < 0.08
    np.fill_diagonal(apart, False)
    forced, most = closed(needs)[0] | (np.arange(7) == 0) if seed % 3 == 0 else np.zeros(7, bool), rng.integers(3, 8)
    allowed = {
        tuple(has)
        for has in EVERY.T
        if has[forced].all() and has.sum() <= most and not (needs[has] & ~has).any() and not apart[has][:, has].any()
    }
    return Lattice(closed(needs), apart | apart.T, forced, int(most)), allowed


CASES = [case for case in map(drawn, range(60)) if case[1]]


@pytest.mark.parametrize(("lattice", "allowed"), CASES)
def test_it_lists_counts_and_allows_the_same_subsets(lattice, allowed):
    assert sorted(map(tuple, lattice.every(128).T)) == sorted(allowed)
    assert set(map(tuple, EVERY.T[lattice.allows(EVERY)])) == allowed
    assert lattice.exceeds(len(allowed) - 1) or len(allowed) == 1
    assert not lattice.exceeds(len(allowed))
    assert (lattice.impossible == ~np.any(list(allowed), axis=0)).all()


@pytest.mark.parametrize(("lattice", "allowed"), CASES)
def test_steps_reach_every_allowed_subset_and_no_other(lattice, allowed):
    reached, new = set(), {tuple(lattice.forced)}
    while new:
        reached |= new
        steps = [list(map(tuple, lattice.neighbours(np.array(subset)).T)) for subset in new]
        assert all(len(set(own)) == len(own) for own in steps)
        new = {step for own in steps for step in own} - reached
    assert reached == allowed
