"""Fit small, unbalanced and nearly singular mixed models in modsel and in R, on all rows and in every fold.

python benchmarks/differential_mixed.py [cases] [first seed]    # needs Rscript, with lme4, glmmTMB and jsonlite

A fit fails if R reaches a higher likelihood, or if the folds that were solved together differ from their own refits.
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

EFFECTS = [
    "(1 | g)",
    "(x | g)",
    "(x | g)",
    "(x || g)",
    "(0 + x | g)",
    "(f | g)",
    "(x + z | g)",
    "(1 | g) + (1 | h)",
    "(1 | g / h)",
    "(x | g) + (1 | h)",
]
FAMILIES = [("gaussian", "identity")] * 8 + [
    ("binomial", "logit"),
    ("binomial", "probit"),
    ("poisson", "log"),
    ("negbin", "log"),
    ("gamma", "log"),
]
FOLDS = 3


def drawn(seed):
    rng = np.random.default_rng(seed)
    groups, (family, link) = int(rng.choice([3, 5, 8, 12, 20, 30])), FAMILIES[rng.integers(len(FAMILIES))]
    g = np.arange(groups).repeat(1 + rng.poisson(rng.choice([3, 6, 12]) * rng.gamma(1.5, 1 / 1.5, groups)))
    g = np.append(g, rng.integers(groups, size=max(30 - len(g), 0)))
    n, scales = len(g), rng.choice([0, 0.1, 0.4, 1, 3 if family == "gaussian" else 1.3], 3)
    x, z, h = rng.normal(size=n), rng.normal(size=n), rng.integers(4, size=n)
    own, correlation = rng.normal(size=(2, groups)), rng.choice([0, 0.6, -1, 1])
    slopes = correlation * own[0] + np.sqrt(1 - correlation**2) * own[1]
    eta = 0.4 * x + scales[0] * own[0, g] + scales[1] * slopes[g] * x / 2 + scales[2] * rng.normal(size=4)[h] / 2
    weights = rng.uniform(0.3, 3, n) if family == "gaussian" and rng.random() < 0.25 else np.ones(n)
    y = {
        "gaussian": lambda: eta + rng.normal(size=n) / np.sqrt(weights),
        "binomial": lambda: rng.binomial(5, expit(eta)),
        "poisson": lambda: rng.poisson(np.exp(0.8 + eta)),
        "negbin": lambda: rng.poisson(np.exp(0.8 + eta) * rng.gamma(shape := rng.choice([2, 50]), 1 / shape, n)),
        "gamma": lambda: rng.gamma(4, np.exp(eta) / 4),
    }[family]()
    x = x + rng.choice([0, 0, 3])
    data = {
        "y": y,
        "x": x,
        "z": z,
        "g": g,
        "h": h,
        "f": rng.choice(list("ab"), n),
        "w": weights,
        "fold": rng.permutation(n) % FOLDS,
    }
    formula = f"{'cbind(y, 5 - y)' if family == 'binomial' else 'y'} ~ x + {EFFECTS[rng.integers(len(EFFECTS))]}"
    return {
        "formula": formula,
        "family": family,
        "link": link,
        "data": {name: own.tolist() for name, own in data.items()},
    }


def by_r(cases):
    with tempfile.TemporaryDirectory() as folder:
        paths = Path(folder, "cases.json"), Path(folder, "answers.json")
        paths[0].write_text(json.dumps(cases))
        subprocess.run(["Rscript", Path(__file__).with_suffix(".R"), *paths], check=True)
        return json.loads(paths[1].read_text())


def verdicts(case, answers):
    frame, candidate = pd.DataFrame(case["data"]), modsel.glm(case["formula"], case["family"], case["link"])
    options = {"weights": "w"} if case["family"] == "gaussian" else {}
    together = (
        modsel.compare(candidate, frame, cv=frame["fold"].to_numpy(), by="rmse", **options)
        .predictions.iloc[:, 0]
        .to_numpy()
    )
    for fold, answer in enumerate(answers, -1):
        held = (frame["fold"] == fold).to_numpy()
        try:
            own = modsel.compare(candidate, frame[~held], cv=None, by="aic", **options)
        except modsel.ModselError as error:
            yield (
                "FAILED: did not converge" if "converge" in str(error) else "refused on a fold's rows alone",
                str(error),
            )
            continue
        if held.any() and not np.allclose(own.predict(frame[held]), together[held], 1e-3, 1e-3 * frame["y"].std()):
            yield "FAILED: the fold differs from its refit", ""
        gain = np.nan if answer["loglik"] is None else own.table["loglik"].iloc[0] - answer["loglik"]
        if np.isnan(gain):
            yield "R has no fit", ""
        elif abs(gain) > 1e-3:
            yield (
                "modsel's likelihood is higher" if gain > 0 else "FAILED: R's likelihood is higher",
                f"by {abs(gain):.3g}",
            )
        elif case["family"] == "gaussian" and len(answer["means"]) and gain < 1e-6:
            gap = np.abs(together[held] - answer["means"]).max()
            yield "agree" if gap < 0.02 else "FAILED: the predictions differ", f"by {gap:.3g}"
        else:
            yield "agree", ""


def main(count=400, first=0):
    seeds, tally = range(first, first + count), Counter()
    cases = [drawn(seed) for seed in seeds]
    for seed, case, answers in zip(seeds, cases, by_r(cases), strict=True):
        try:
            found = list(verdicts(case, answers))
        except modsel.ModselError as error:
            found = [("refused", str(error))]
        tally.update(verdict for verdict, _ in found)
        for verdict, detail in found:
            if verdict.startswith("FAILED") or verdict == "refused":
                print(f"seed {seed}, {case['family']} {case['link']}, {case['formula']}: {verdict} {detail:.200}")
    print(*(f"{number:6,} {verdict}" for verdict, number in tally.most_common()), sep="\n")
    return any(verdict.startswith("FAILED") for verdict in tally)


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
