"""Searches over subsets. modsel goes from the frame to its table of the best 20.

Needs Rscript, with MuMIn, lme4 and leaps.
"""

from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from measure import HEADERS, gap, in_r, row, show, timed
from scipy.special import expit

import modsel

SCRIPT = Path(__file__).with_suffix(".R")


def simulate(n, predictors):
    rng = np.random.default_rng(0)
    x, g = rng.normal(size=(n, predictors)) + 0.4 * rng.normal(size=(n, 1)), rng.integers(30, size=n)
    eta, effects = x[:, :4] @ [0.8, -0.5, 0.3, 0.2], rng.normal(0, 0.8, 30)[g]
    others = {
        "y": eta + rng.normal(size=n),
        "z": rng.binomial(1, expit(eta)),
        "count": rng.poisson(np.exp(eta / 2) * rng.gamma(2, 1 / 2, n)),
        "grouped_y": eta + effects + rng.normal(size=n),
        "grouped_z": rng.binomial(1, expit(eta + effects)),
        "g": g,
    }
    frame = pd.DataFrame(x, columns=[f"x{j + 1}" for j in range(predictors)])
    return frame.assign(**others), " + ".join(frame)


def dredged(n, predictors, template, family, target):
    frame, terms = simulate(n, predictors)
    formula = template.format(terms)
    result, seconds = timed(lambda: modsel.compare(modsel.subsets(formula), frame, family=family))
    answer, theirs = in_r(SCRIPT, frame, "dredge", formula, family)
    yield "dredge", seconds, theirs, target, gap(result.table["aicc"], answer, 1e-4)


def wide():
    frame, terms = simulate(2000, 40)
    search = modsel.subsets(f"y ~ {terms}", "bic")
    answer, theirs = in_r(SCRIPT, frame, "leaps", f"y ~ {terms}", "gaussian")
    result, seconds = timed(lambda: modsel.compare(search, frame))
    yield "leaps", seconds, theirs, 2, gap(result.table["bic"].min(), min(answer), 1e-9)
    sizes, seconds = timed(lambda: modsel.compare(search, frame).by_size)
    yield "leaps, and modsel with by_size", seconds, theirs, 1, gap(sizes["bic"].iloc[1:], answer, 1e-9)


CASES = {
    "subsets logistic": partial(dredged, 2000, 10, "z ~ {}", "binomial", 50),
    "subsets negbin": partial(dredged, 2000, 8, "count ~ {}", "negbin", 10),
    "subsets mixed": partial(dredged, 400, 8, "grouped_y ~ {} + (1 | g)", "gaussian", 100),
    "subsets mixed logistic": partial(dredged, 400, 6, "grouped_z ~ {} + (1 | g)", "binomial", 10),
    "subsets wide": wide,
}


def run(wanted):
    if rows := [row(name, *found) for name in filter(wanted, CASES) for found in CASES[name]()]:
        show("Searches", HEADERS, rows)
