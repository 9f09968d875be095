"""Two simulated examples, each with a training and a test part."""

from pathlib import Path

import pandas as pd


def _read(name: str, test: bool) -> pd.DataFrame:
    return pd.read_csv(Path(__file__).with_name(f"{name}_{'test' if test else 'train'}.csv"))


def rent(*, test: bool = False) -> pd.DataFrame:
    """450 flats, or 3,000 more to test on. `noise1` and `noise2` have no effect. With normal noise of SD 1.5,

    rent = 4 + 0.075 area - 0.22 distance + 0.009 distance^2 + 0.4 log(income) + 0.7 new_building.
    """
    return _read("rent", test)


def credit(*, test: bool = False) -> pd.DataFrame:
    """1,100 borrowers, or 500 more to test on. The log odds of `default` are

    -2.7 + 0.9 debt_ratio - 0.6 income_stability + 0.35 late_payments.
    """
    return _read("credit", test)
