import numpy as np
import pytest

import modsel
from modsel.datasets import credit, rent


@pytest.mark.parametrize(("load", "sizes"), [(rent, (450, 3000)), (credit, (1100, 500))])
def test_parts_are_complete_distinct_and_fresh(load, sizes):
    train, test = load(), load(test=True)
    assert (len(train), len(test)) == sizes
    assert train.dtypes.equals(test.dtypes)
    assert train.notna().all(axis=None) and test.notna().all(axis=None)
    assert train.merge(test).empty
    train.iloc[0, 0] = np.nan
    assert load().notna().all(axis=None)


@pytest.mark.parametrize(
    ("load", "formula", "documented"),
    [
        (
            rent,
            "rent ~ area + distance + I(distance^2) + log(income) + new_building + noise1 + noise2",
            [4, 0.075, -0.22, 0.009, 0.4, 0.7, 0, 0],
        ),
        (credit, "default ~ debt_ratio + income_stability + late_payments", [-2.7, 0.9, -0.6, 0.35]),
    ],
)
def test_the_documented_model_made_the_data(load, formula, documented):
    estimates, errors = modsel.compare(formula, load(test=True), cv=None).coefficients.to_numpy().T[:2]
    assert (np.abs(estimates - documented) < 3 * errors).all()
