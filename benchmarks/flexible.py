"""Smooths and penalties. modsel goes from the frame to its whole table; a peer starts from its own inputs.

Needs Rscript, with mgcv and glmnet.
"""

from pathlib import Path

import numpy as np
import pandas as pd
from data import fold_ids
from measure import HEADERS, gap, in_r, row, show, timed
from scipy.special import expit

import modsel

SCRIPT = Path(__file__).with_suffix(".R")
THREE = "s(x1) + s(x2) + s(x3)"

# The formula, its family, and each peer's target.
SMOOTHS = {
    "smooths": (f"y ~ {THREE}", "gaussian", {"gam": 25, "bam": 10}),
    "smooths logistic": (f"z ~ {THREE}", "binomial", {"gam": 10}),
    "surface": ("y ~ te(x1, x2)", "gaussian", {"gam": 10}),
    "smooths negbin": (f"count ~ {THREE}", "negbin", {"gam": 3}),
    "smooths mixed": (f"y ~ {THREE} + (1 | g)", "gaussian", {"gamm4": 3}),
}
# Rows, columns, the response, l1_ratio, and the target.
PENALTIES = {
    "lasso": (2000, 200, "y", 1, 3),
    "ridge": (2000, 200, "y", 0, 8),
    "lasso logistic": (2000, 200, "z", 1, 2),
    "ridge logistic": (2000, 200, "z", 0, 1),
    "elastic net": (2000, 200, "y", 0.5, 1),
    "lasso wide": (200, 3000, "y", 1, 1),
}


def simulate(n, predictors, is_curved):
    rng = np.random.default_rng(0)
    x, g = rng.normal(size=(n, predictors)) + 0.4 * rng.normal(size=(n, 1)), rng.integers(100, size=n)
    eta = np.sin(1.5 * x[:, 0]) + 0.3 * x[:, 1] ** 2 + 0.5 * x[:, 2] if is_curved else x[:, :4] @ [0.8, -0.5, 0.3, 0.2]
    others = {
        "y": eta + rng.normal(size=n) + is_curved * rng.normal(0, 0.5, 100)[g],
        "z": rng.binomial(1, expit(eta)),
        "count": rng.poisson(np.exp(eta / 2) * rng.gamma(2, 1 / 2, n)),
        "g": g,
    }
    return pd.concat([pd.DataFrame(x, columns=[f"x{j + 1}" for j in range(predictors)]), pd.DataFrame(others)], axis=1)


def smooths(name):
    formula, family, targets = SMOOTHS[name]
    frame, ids = simulate(2000, 8, is_curved=True), fold_ids(2000, 10, 10)
    result, seconds = timed(lambda: modsel.compare(formula, frame, cv=ids, family=family), 5)
    ours = (result.predictions.loc[0][ids[:, 0] < 2].to_numpy() ** 2).sum()
    for peer, target in targets.items():
        answer, theirs = in_r(SCRIPT, frame.assign(fold=ids[:, 0]), peer, formula, family)
        yield row(name, peer, seconds / 100, theirs, target, gap(ours, answer, 1e-3))


def penalties(name):
    n, predictors, response, l1_ratio, target = PENALTIES[name]
    frame, ids = simulate(n, predictors, is_curved=False).filter(regex=f"^x|^{response}$"), fold_ids(n, 1, 10)
    result, seconds = timed(
        lambda: modsel.compare(modsel.lasso(f"{response} ~ .", l1_ratio=l1_ratio), frame, cv=ids), 5
    )
    answer, theirs = in_r(SCRIPT, frame.assign(fold=ids[:, 0]), "cv.glmnet", response, l1_ratio)
    ours = result.table["cv_mse"].min() if response == "y" else 2 * result.table["cv_log_loss"].min()
    yield row(name, "cv.glmnet", seconds, theirs, target, gap(ours, answer, 1e-2))


def run(wanted):
    for title, cases, job in (("Smooths, for each fold", SMOOTHS, smooths), ("Penalties", PENALTIES, penalties)):
        if rows := [one for name in filter(wanted, cases) for one in job(name)]:
            show(title, HEADERS, rows)
