import numpy as np
import pytest
from pytest import approx

import modsel
from tests.models.examples import FROZEN

RENT = {
    "simple": "rent ~ area + distance",
    "main": "rent ~ area + distance + log(income) + new_building",
    "curved": "rent ~ area + distance + I(distance^2) + log(income) + new_building",
    "crowded": "rent ~ area * distance + I(distance^2) + log(income) + new_building + noise1 + noise2",
}
CREDIT = "default ~ debt_ratio + income_stability + late_payments"


@pytest.fixture(scope="module")
def rent():
    folds = np.genfromtxt(FROZEN / "rent_folds.txt", int, delimiter=1, skip_header=1)
    return modsel.compare(RENT, modsel.datasets.rent(), cv=folds.T)


@pytest.mark.parametrize(
    ("column", "expected", "tolerance"),
    [
        ("k", [4, 6, 7, 10], 0),
        ("aic", [1611.27, 1608.45, 1540.28, 1544.69], 5e-3),
        ("aicc", [1611.358097, 1608.642332, 1540.528805, 1545.186536], 1e-6),
        ("bic", [1627.705199, 1633.108202, 1569.040144, 1585.777873], 1e-6),
        ("adj_r2", [0.61462915, 0.61871585, 0.67303764, 0.67197449], 1e-8),
        ("loo_mse", [2.093, 2.081, 1.787, 1.805], 5e-4),
        ("cv_rmse", [1.44982299, 1.44722278, 1.34133995, 1.34888101], 1e-8),
        ("cv_mae", [1.15738223, 1.15106425, 1.07456367, 1.07810901], 1e-8),
        ("diff", [0.10848304, 0.10588283, 0, 0.00754106], 1e-8),
        ("partition_sd", [0.00552396, 0.00642708, 0.00579723, 0.00752112], 1e-8),
        ("diff_sd", [0.00598260, 0.00462521, 0, 0.00429428], 1e-8),
        ("wins", [0, 0, 30, 0], 0),
    ],
)
def test_rent_table(rent, column, expected, tolerance):
    assert list(rent.table.loc[list(RENT), column]) == approx(expected, abs=tolerance)


def test_rent_choice_and_test_error(rent):
    assert rent.best == "curved"
    assert not rent.table.loc[["simple", "main"], "tied"].any()
    assert rent.evaluate(modsel.datasets.rent(test=True)).scores["rmse"] == approx(1.544, abs=5e-4)


def test_credit_choice_and_test_scores():
    result, test = modsel.compare(["default ~ 1", CREDIT], modsel.datasets.credit()), modsel.datasets.credit(test=True)
    assert result.best == CREDIT
    for scores in (result.evaluate(test).scores, modsel.binary_metrics(test["default"], result.predict(test))):
        assert list(scores[["brier", "log_loss", "auc"]]) == approx([0.1133, 0.3655, 0.7636], abs=5e-5)
