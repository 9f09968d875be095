import numpy as np
import pandas as pd
import pytest

from modsel.report.cells import PAD, grid
from modsel.report.table import Column, Table


def texts(*columns, digits=None):
    table = Table("model", [str(row) for row in range(len(columns[0].values))], columns)
    return [[text.replace(PAD, " ") for text in cells.texts] for cells in grid(table, digits).columns]


@pytest.mark.parametrize(
    ("values", "options", "expected"),
    [
        ([4.34812, 4.39, np.nan], {}, ["4.348", "4.390", ""]),
        ([None, pd.NA, "nan"], {}, ["", "", "nan"]),
        ([True, np.False_], {}, ["yes", "no"]),
        (np.array([3, 12]), {}, ["3", "12"]),
        (pd.Series([3.0, np.nan], index=[7, 5]), {"decimals": 0}, ["3", ""]),
        ([0.01, 0.5], {"decimals": 0}, ["0.01000", "0.50000"]),
        ([-0.0, -0.01, 8.84], {"decimals": 1}, ["0.0", "0.0", "8.8"]),
        ([0.5, -0.5, 1e-9], {"decimals": 1, "signed": True}, ["+0.5", "-0.5", "0.0"]),
        ([4.3, 4.4, 3.2e17, np.inf], {}, ["4.300", "4.400", "3.200e+17", "inf"]),
        ([1.5e-9, 2e-9, 0.0], {}, ["1.500e-09", "2.000e-09", "0"]),
        ([2e-7, 1.0, 2.0], {}, ["2.0e-07", "1.000", "2.000"]),
        ([4.34811, 4.34814], {"ranks": True}, ["4.34811", "4.34814"]),
        ([4.348, 4.348 + 1e-13, 5.0], {"ranks": True}, ["4.348", "4.348", "5.000"]),
    ],
)
def test_a_column(values, options, expected):
    assert texts(Column("x", values, **options)) == [expected]


def test_a_difference_follows_its_score_and_lines_up():
    diff = Column("diff", [np.nan, 0.0002, 20.0], signed=True, errors=[0.0, 0.01, 12.0], like="score")
    score = Column("score", [4.348, 4.3482, 24.348], ranks=True)
    assert texts(diff, score)[0] == ["", "+0.0002  (0.0100)", "+20.0000 (12.0000)"]


def test_rows_of_different_scales_keep_their_digits():
    estimate, low = texts(Column("a", [154.42, 0.71234], each=True), Column("b", [140.0, 0.6], each=True))
    assert estimate == ["154.4   ", "0.7123"]
    assert low == ["140.0   ", "0.6000"]


def test_digits_override_all_but_whole_numbers():
    columns = Column("k", [3.0], 0), Column("n", [7]), Column("aic", [1.23456], 1), Column("b", [0.5], each=True)
    assert texts(*columns, digits=2) == [["3"], ["7"], ["1.23"], ["0.50"]]
