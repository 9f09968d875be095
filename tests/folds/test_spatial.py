import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import cdist

from modsel import ModselError, SpatialBlocks, compare
from tests.selection.cases import simulated


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("buffer", [0, 1, 1.7])
def test_blocks_stay_whole_and_just_the_buffer_is_kept_out(seed, buffer):
    points = np.random.default_rng(seed).integers(-15, 15, (150, 2))  # whole numbers fall on every boundary
    blocks, tested = [tuple(block) for block in points // 6], []
    scheme = SpatialBlocks("east", "north", 6, k=4, buffer=buffer, seed=seed)
    for train, test in scheme.split(pd.DataFrame(points, columns=["east", "north"])):
        assert set(train) == set(np.flatnonzero(cdist(points, points[test]).min(axis=1) > buffer))
        assert not {blocks[row] for row in train} & {blocks[row] for row in test}
        tested += test.tolist()
    assert sorted(tested) == list(range(150))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("east", "north", 5), "5 folds.*4 blocks of size 5"),
        (("east", "north", 2, 5, 20), "Fold 0.* 0 of 120 rows.*buffer"),
        (("east", "north", 0), "size.*not 0"),
        (("east", "level", 2), "'level'.*text"),
        ((None, "north", 2), "column"),
    ],
)
def test_refusals(arguments, message):
    with pytest.raises(ModselError, match=message):
        compare("y ~ x", simulated(), cv=SpatialBlocks(*arguments))
