import json

import numpy as np
import pandas as pd

from tests.models.examples import FROZEN

R = json.loads((FROZEN / "r_searches.json").read_text())
DATA = pd.DataFrame(R["data"])
CONSTRAINTS = {"needs": {"I(x1^2)": "x1"}, "apart": [("x3", "x4")]}


def terms(name):
    return frozenset(name.split(" ~ ")[1].split(" + ")) - {"1"}


def wide(columns, n=80):
    rng = np.random.default_rng(0)
    data = pd.DataFrame(rng.normal(size=(n, columns))).add_prefix("v")
    return data.assign(y=3 * (data["v1"] - data["v5"]) + rng.normal(size=n))
