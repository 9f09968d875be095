"""Freeze a file of each case that has none, with its answers:  python -m tests.results.keeping.freeze

No frozen file is ever written again. They stand for what users have kept.
"""

import json
from pathlib import Path

import numpy as np
import pandas as pd

from tests.results.keeping.cases import CASES, fit_of, rows
from tests.results.keeping.same import answer, questions

FOLDER = Path(__file__).with_name("format_1")
ASKED = ("means", "uncalibrated", "prediction", "confidence", "scores", "coefficients", "parameters", "tests")


def new_rows():
    frame = pd.read_csv(FOLDER / "rows.csv", parse_dates=["day"])
    return frame.assign(grade=pd.Categorical(frame["grade"], list("dcba"), ordered=True))


def numbers(fit, frame):
    """By question; None where it is refused."""
    found = {name: answer(questions(frame)[name], fit) for name in ASKED}
    return {
        name: None if isinstance(own, str) else pd.DataFrame(own).select_dtypes("number").to_numpy(np.float64).tolist()
        for name, own in found.items()
    }


if __name__ == "__main__":
    FOLDER.mkdir(exist_ok=True)
    if not (FOLDER / "rows.csv").exists():
        rows(6, seed=3).assign(site=[0, 1, 2, 3, 4, 99]).to_csv(FOLDER / "rows.csv", index=False)
    for name in CASES:
        if not (path := FOLDER / f"{name.replace(' ', '_')}.json").exists():
            fit_of(name).save(path)
            path.with_suffix(".answers").write_text(json.dumps(numbers(fit_of(name), new_rows())) + "\n")
