import numpy as np
import pytest
from pytest import approx

from modsel import compare
from tests.models.examples import simulated

FORMULAS = ["y ~ 1", "y ~ x", "y ~ x + z", "y ~ x + z + u + g"]


@pytest.mark.parametrize(("by", "criterion"), [("aic", "aic"), ("aicc", "aicc"), ("bic", "bic"), ("rmse", "aicc")])
def test_weights_follow_the_ranking_criterion(by, criterion):
    table = compare(FORMULAS, simulated(), cv="fold", by=by).table
    delta = table[criterion] - table[criterion].min()
    assert list(table[f"delta_{criterion}"]) == approx(list(delta))
    assert list(table["weight"]) == approx(list(np.exp(-delta / 2) / np.exp(-delta / 2).sum()))


@pytest.mark.parametrize(("n", "defined"), [(5, False), (6, True)])
def test_aicc_needs_two_more_rows_than_parameters(n, defined):
    table = compare(FORMULAS[:3], simulated(n), cv=None).table
    assert np.isfinite(table.loc["y ~ x + z", "aicc"]) == defined
    assert table["aic"].notna().all()
    assert table["weight"].sum() == approx(1)
