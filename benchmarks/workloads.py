"""The headline workloads. modsel goes from the frame to its whole table; a peer, to one score for each candidate."""

import shutil
from functools import partial
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pandas as pd
import patsy
from data import fold_ids, pairs, random_subsets, simulate, sized
from measure import gap, in_r, peak_bytes, show, timed, timed_peer
from sklearn.ensemble import RandomForestRegressor
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.metrics import log_loss, make_scorer
from sklearn.model_selection import GridSearchCV, KFold, cross_val_predict, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures, StandardScaler
lazy from cvmatrix import CVMatrix

import modsel

SCRIPT = Path(__file__).with_name("peers.R")
SQUARED_ERROR = make_scorer(lambda y, p: np.sum((y - p) ** 2), greater_is_better=False)  # a sum pools, as modsel does


def designs(formulas, frame):
    for formula in formulas:
        y, x = patsy.dmatrices(formula, frame)
        yield np.asarray(y)[:, 0], np.asarray(x)


def by_scikit_learn(formulas, frame, ids):
    splits, scores = [pairs(repeat) for repeat in ids.T], []
    for y, x in designs(formulas, frame):
        if formulas[0].startswith("z"):
            model = LogisticRegression(alpha=0, solver="newton-cholesky", tol=1e-8)
            each = [log_loss(y, cross_val_predict(model, x[:, 1:], y, cv=cv, method="predict_proba")) for cv in splits]
        else:
            each = [np.mean((y - cross_val_predict(LinearRegression(), x[:, 1:], y, cv=cv)) ** 2) for cv in splits]
        scores.append(np.mean(each))
    return scores


def by_cvmatrix(formulas, frame, ids):
    tests, scores = [np.flatnonzero(repeat == fold) for repeat in ids.T for fold in np.unique(repeat)], []
    for y, x in designs(formulas, frame):
        products = CVMatrix(center_X=False, center_Y=False, scale_X=False, scale_Y=False, copy=False)
        products.fit(x, y)
        total = 0
        for test in tests:
            errors = y[test] - x[test] @ np.linalg.solve(*products.training_XTX_XTY(test)[0])[:, 0]
            total += errors @ errors
        scores.append(total / ids.size)
    return scores


def cross_validation(n, formulas, repeats, k, targets, target_on_two=None):
    frame, ids = simulate(n), fold_ids(n, repeats, k)
    column = "cv_log_loss" if formulas[0].startswith("z") else "cv_mse"
    result, seconds = timed(lambda: modsel.compare(formulas, frame, cv=ids), 6)
    on_two = timed(lambda: modsel.compare(formulas, frame, cv=ids, n_jobs=2), 6)[1] if target_on_two else None
    categorical = frame.astype({"g": "category"})
    peers = {"scikit-learn": by_scikit_learn} | ({"cvmatrix": by_cvmatrix} if find_spec("cvmatrix") else {})
    for (peer, job), target in zip(peers.items(), targets, strict=False):
        answer, theirs = timed_peer(partial(job, formulas, categorical, ids), 6)
        yield peer, seconds, theirs, target, gap(result.table.loc[formulas, column], answer, 1e-7)
        if on_two and peer == "scikit-learn":
            yield f"{peer}, modsel on 2", on_two, theirs, target_on_two, None


def grid_search_peer(search, x, y, outer):
    error = -cross_val_score(search, x, y, cv=outer, scoring=SQUARED_ERROR).sum() / len(y)
    search.fit(x, y)
    return error


def nested():
    rng = np.random.default_rng(0)
    x = rng.random(80)
    frame = pd.DataFrame({"x": x, "y": np.sin(2 * x) + 2 * (x - 0.5) ** 3 - 0.5 * x + rng.normal(0, 0.15, 80)})
    outer, inner = (KFold(k, shuffle=True, random_state=0) for k in (5, 10))
    formulas = [f"y ~ poly(x, {degree})" for degree in range(1, 11)]

    def ours():
        study = modsel.nested(formulas, frame, outer=outer, cv=inner, by="mse")
        return study.scores["mse"], study.comparison.table

    pipeline = make_pipeline(StandardScaler(), PolynomialFeatures(include_bias=False), LinearRegression())
    search = GridSearchCV(pipeline, {"polynomialfeatures__degree": range(1, 11)}, cv=inner, scoring=SQUARED_ERROR)
    (error, _), seconds = timed(ours)
    answer, theirs = timed_peer(lambda: grid_search_peer(search, x[:, None], frame["y"].to_numpy(), outer), 6)
    yield "GridSearchCV", seconds, theirs, 25, gap(error, answer, 1e-7)


def splines():
    frame, ids = simulate(5000)[["y", "x1", "x2", "x3", "g"]], fold_ids(5000, 5, 10)
    formulas = [f"y ~ ns(x1, {df}) + x2 + x3 + g" for df in range(3, 11)]
    result, seconds = timed(lambda: modsel.compare(formulas, frame, cv=ids))
    answer, theirs = in_r(SCRIPT, frame.join(pd.DataFrame(ids).add_prefix("fold")), "splines")
    yield "R's lm", seconds, theirs, 15, gap(result.table.loc[formulas, "cv_mse"], answer, 1e-7)


def subsets():
    def importance(terms):
        frame = simulate(1000)[["y", *(f"x{j + 1}" for j in range(terms))]]
        return frame, *timed(lambda: modsel.compare(modsel.subsets("y ~ ."), frame, cv=None).importance)

    frame, ours, seconds = importance(12)
    answer, theirs = in_r(SCRIPT, frame, "subsets")
    yield "MuMIn", seconds, theirs, 200, gap(ours[frame.columns[1:]], answer, 1e-7)
    yield "MuMIn on 10 terms, modsel on 20", importance(20)[2], in_r(SCRIPT, frame.iloc[:, :11], "subsets")[1], 1, None


def estimators():
    frame = simulate(600, 8)
    columns = [f"x{j + 1}" for j in range(8)]
    forest, grid = RandomForestRegressor(50, random_state=0), {"max_depth": [3, 6, 12], "min_samples_leaf": [1, 5, 20]}
    outer, inner = (KFold(k, shuffle=True, random_state=0) for k in (5, 3))
    candidate = modsel.estimator(forest, "y ~ " + " + ".join(columns), grid)
    search = GridSearchCV(forest, grid, cv=inner, scoring=SQUARED_ERROR)
    answer, theirs = timed_peer(lambda: grid_search_peer(search, frame[columns].to_numpy(), frame["y"], outer), 30)
    for n_jobs, target in ((1, 1), (2, 1.6)):
        study, seconds = timed(partial(modsel.nested, candidate, frame, outer=outer, cv=inner, n_jobs=n_jobs), 30)
        yield f"GridSearchCV, modsel on {n_jobs}", seconds, theirs, target, gap(study.scores["mse"], answer, 1e-7)


TALL = sized((2, 4, 6, 8, 12, 16, 18, 20))
WORKLOADS = {
    "small": partial(cross_validation, 450, sized((1, 3, 5, 8)), 30, 5, (50, 3)),
    "many": partial(cross_validation, 10_000, random_subsets(50), 5, 10, (60, 6)),
    "tall": partial(cross_validation, 1_000_000, TALL, 1, 10, (40, 3), 60),
    "logistic small": partial(cross_validation, 1100, sized((1, 3, 5, 8), "z"), 10, 10, (20,)),
    "logistic large": partial(cross_validation, 50_000, sized((2, 4, 8, 12, 16, 20), "z"), 3, 10, (16,), 25),
    "nested": nested,
    "splines": splines,
    "subsets": subsets,
    "estimators": estimators,
}


def run(wanted):
    rows = []
    for name in filter(wanted, WORKLOADS):
        if name in ("splines", "subsets") and not shutil.which("Rscript"):
            print(f"Skipping {name}: its peer needs Rscript, with MuMIn.")
            continue
        for peer, ours, theirs, target, difference in WORKLOADS[name]():
            verdict = f"{target:g}" + " (missed)" * (theirs / ours < target)
            agreement = "" if difference is None else f"{difference:.0e}"
            rows.append([name, peer, f"{ours:.3g}", f"{theirs:.3g}", f"{theirs / ours:.3g}", verdict, agreement])
    if rows:
        show("Workloads", ["workload", "peer", "modsel, s", "peer, s", "ratio", "target", "answers differ by"], rows)
    if wanted("tall"):
        frame, ids = simulate(1_000_000), fold_ids(1_000_000, 1, 10)
        peak, design = peak_bytes(lambda: modsel.compare(TALL, frame, cv=ids)), 1_000_000 * 26 * 8
        print(f"\nPeak memory on tall: {peak / 1e6:.0f} MB, {peak / design:.2f} times the pooled design (target: 3).")
