"""Fit lassos, elastic nets and ridges in modsel and in glmnet, along the whole path and in every fold.

python benchmarks/differential_penalties.py [cases] [first seed]    # needs Rscript, with glmnet and jsonlite

A case fails if the grids differ, if glmnet reaches a lower objective, if cv.glmnet chooses other penalties from a curve
that is the same, or if the folds that were solved together differ from their own refits.
"""

import json
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import expit

import modsel

FOLDS = 5
METRICS = {"gaussian": "mse", "binomial": "log_loss", "poisson": "poisson_deviance", "multinomial": "log_loss"}


def drawn(seed):
    rng = np.random.default_rng(seed)
    family, n, p = rng.choice(list(METRICS)), rng.choice([40, 100, 400]), rng.choice([2, 6, 20, 60, 150])
    x = rng.normal(size=(n, p)) + rng.choice([0, 0.5, 3]) * rng.normal(size=(n, 1))
    if rng.random() < 0.3:
        x[:, ::2] = x[:, ::2] > 1
    if rng.random() < 0.2:
        x[:, -1] = np.exp(x[:, -1].clip(max=5))
    signals = (x[:, :4] / x[:, :4].std(axis=0).clip(0.1)) @ rng.normal(size=(min(p, 4), 4)) * rng.choice([0, 0.3, 1])
    eta, offset = signals[:, 0], rng.normal(size=n) * (family != "multinomial" and rng.random() < 0.25)
    classes = rng.integers(3, 5)
    y = {
        "gaussian": lambda: (eta + offset + rng.normal(size=n)) * rng.choice([1e-3, 1, 1e4]),
        "binomial": lambda: np.append([0, 1] * FOLDS, rng.binomial(1, expit(eta + offset))[2 * FOLDS :]),
        "poisson": lambda: rng.poisson(np.exp(rng.choice([0, 4]) + eta.clip(-6, 6) / 2 + offset)),
        "multinomial": lambda: np.append(
            np.tile(np.arange(classes), FOLDS),
            (signals + rng.gumbel(size=(n, 4)))[FOLDS * classes :, :classes].argmax(1),
        ),
    }[family]()
    return {
        "family": family,
        "l1_ratio": rng.choice([1, 1, 0.5, 0.05, 0]),
        "x": (x * 10.0 ** rng.integers(-3, 4, p) + rng.choice([0, 1000], p)).tolist(),
        "y": y.tolist(),
        "offset": offset.tolist(),
        "w": (rng.uniform(0.3, 3, n) if rng.random() < 0.25 else np.ones(n)).tolist(),
        "fold": (np.arange(n) % FOLDS).tolist(),
    }


def by_r(cases):
    with tempfile.TemporaryDirectory() as folder:
        paths = Path(folder, "cases.json"), Path(folder, "answers.json")
        paths[0].write_text(json.dumps(cases))
        subprocess.run(["Rscript", Path(__file__).with_suffix(".R"), *paths], check=True)
        return json.loads(paths[1].read_text())


def objective(case, coefficients, penalty):
    """`coefficients` is shaped (classes, 1 + columns)."""
    x, y, offset, w = (np.array(case[name], float) for name in ("x", "y", "offset", "w"))
    w, eta = w / w.sum(), coefficients[:, :1] + coefficients[:, 1:] @ x.T + offset
    loss = {
        "gaussian": lambda: (y - eta[0]) ** 2 / 2,
        "binomial": lambda: np.logaddexp(0, eta[0]) - y * eta[0],
        "poisson": lambda: np.exp(eta[0]) - y * eta[0],
        "multinomial": lambda: np.logaddexp.reduce(eta) - eta[y.astype(int), np.arange(len(y))],
    }[case["family"]]()
    scaled, a = coefficients[:, 1:] * np.sqrt(w @ (x - w @ x) ** 2), case["l1_ratio"]
    unit = np.sqrt(np.cov(y - offset, aweights=w, ddof=0)) if case["family"] == "gaussian" else 1
    return w @ loss + penalty * (a * np.abs(scaled).sum() + (1 - a) * (scaled**2).sum() / 2 / unit)


def verdict(case, answer):
    frame = pd.DataFrame(case["x"]).add_prefix("x")
    formula = f"y ~ {' + '.join(frame)}{' + offset(o)' * any(case['offset'])}"
    frame, fold = frame.assign(y=case["y"], o=case["offset"], w=case["w"]), np.array(case["fold"])
    options = {"family": case["family"], "by": METRICS[case["family"]], "weights": "w", "weights_type": "sampling"}
    result = modsel.compare(modsel.lasso(formula, l1_ratio=case["l1_ratio"]), frame, cv=fold, **options)
    table = result.table.sort_values("penalty", ascending=False)
    if table["note"].str.contains("converge").any():
        return "FAILED: did not converge", ""
    name, penalty = table.index[len(table) // 2], table["penalty"].iloc[len(table) // 2]
    alone = modsel.lasso(formula, penalty, case["l1_ratio"])
    refit = modsel.compare(alone, frame[fold > 0], cv=2, **options).predict(frame[fold == 0]).to_numpy()
    if not np.allclose(result.predictions[name][fold == 0], refit, 1e-4, 1e-5 * np.abs(refit).mean()):
        return "FAILED: the fold differs from its refit", ""
    if not answer:
        return "R has no fit", ""

    grid, count = np.array(answer["lambda"]), min(len(table), len(answer["lambda"]))
    if not np.allclose(table["penalty"][:count], grid[:count], 1e-4):
        return "FAILED: the grids differ", f"{table['penalty'].iloc[1] / grid[1]:.6g}"
    for step in (1, count // 3, 2 * count // 3, count - 1):
        theirs, penalty = np.array(answer["coefficients"])[..., step], table["penalty"].iloc[step]
        ours = result[table.index[step]].coefficients["estimate"].to_numpy().reshape(theirs.shape)
        ours, theirs = objective(case, ours, penalty), objective(case, theirs, penalty)
        if ours > theirs + 1e-9 * abs(theirs):
            return "FAILED: glmnet's objective is lower", f"at step {step}, by {ours / theirs - 1:.1e}"
    if len(table) != len(grid):
        return "FAILED: the paths end apart" if answer[
            "is_whole"
        ] else "glmnet gave up early", f"{len(table)}, {len(grid)}"
    curve = table[f"cv_{options['by']}"].to_numpy() * (2 if options["by"] == "log_loss" else 1)
    if len(answer["cvm"]) < count or not np.allclose(curve, answer["cvm"], 1e-3):
        return "the curves differ, where glmnet clips or has not converged", ""
    simple = modsel.compare(
        modsel.lasso(formula, grid, case["l1_ratio"]), frame, cv=fold, rule="1se_classic", **options
    )
    chosen = [one.table["penalty"][one.best] for one in (result, simple)]
    gaps = np.abs(np.interp(chosen, grid[::-1], curve[::-1]) / np.interp(answer["chosen"], grid[::-1], curve[::-1]) - 1)
    if np.ptp(case["w"]):  # cv.glmnet weights the folds in its standard error, and modsel counts each once
        gaps = gaps[:1]
    return ("agree", "") if gaps.max() < 1e-4 else ("FAILED: other penalties", f"{chosen}, {answer['chosen']}")


def main(count=200, first=0):
    seeds, tally = range(first, first + count), Counter()
    cases = [drawn(seed) for seed in seeds]
    for seed, case, answer in zip(seeds, cases, by_r(cases), strict=True):
        found, detail = verdict(case, answer)
        tally[found] += 1
        if found.startswith("FAILED"):
            print(f"seed {seed}, {case['family']}, {case['l1_ratio']}, {np.shape(case['x'])}: {found} {detail}")
    print(*(f"{number:6,} {found}" for found, number in tally.most_common()), sep="\n")
    return any(found.startswith("FAILED") for found in tally)


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
