"""Hold modsel against R on random families, links, weights, schemes and awkward data.

pip install ".[benchmark]"                          # and R, with MASS and jsonlite
python benchmarks/differential.py --cases 1500

Two programs can agree on predictions and still stop at a poor maximum, so every fit, to all rows and to each fold's, is
judged by its likelihood too. R computes both likelihoods, from each side's means. modsel fails a case if R's is higher,
if they are level and the predictions differ, or if the likelihood in its table is not that of its own means.
"""

import argparse
import json
import subprocess
import sys
import tempfile
from collections import Counter, defaultdict
from pathlib import Path

import numpy as np
import pandas as pd
from measure import show
from scipy.special import expit

import modsel

LINKS = {
    "gaussian": ["identity", "log", "inverse"],
    "binomial": ["logit", "probit", "cloglog"],
    "poisson": ["log", "identity", "sqrt"],
    "negbin": ["log", "log", "identity", "sqrt"],
    "gamma": ["inverse", "log", "identity"],
    "inverse_gaussian": ["1/mu^2", "inverse", "log", "identity"],
}
TERMS = ["x", "x + z", "x * g", "x + g + z", "poly(x, 2) + z", "splines::ns(x, 3)", "scale(x) + I(z^2)", "0 + g + x"]
SCHEMES = {
    "random": modsel.KFold(3),
    "groups": modsel.KFold(3, groups="site"),
    "time": modsel.WalkForward("t", 2, min_train=20),
    "purged": modsel.CombinatorialPurged("t", 3, 1, embargo=2),
}
AWKWARD = ["plain", "skewed", "huge mean", "outlier", "lone count", "level of zeros", "collinear"]
LEVEL, CLOSE = 1e-6, 1e-3  # in log-likelihood, relative to 1 + its size; in predictions, relative to theirs


def simulate(rng, family, awkward):
    n = int(rng.choice([36, 60, 150, 400]))
    x = rng.lognormal(0, 0.8, n) if awkward == "skewed" else rng.uniform(0, 3, n)
    z = x + rng.normal(0, 1e-4, n) if awkward == "collinear" else rng.normal(size=n)
    g = rng.permutation(np.resize(list("abc"), n))
    eta = np.minimum(rng.choice([-0.5, 0.5, 2]) + rng.choice([0.1, 0.6]) * x + 0.3 * (g == "b"), 10)
    shape = rng.choice([1.5, 8, 200])
    y = np.exp(eta) * rng.gamma(shape, 1 / shape, n)
    if awkward == "outlier":
        y[0] *= 20
    if awkward == "lone count":
        y[0], x[0] = 500 * y.mean(), 12
    if family == "binomial":
        y = rng.random(n) < expit(eta - eta.mean())
    elif family in ("poisson", "negbin"):
        y = rng.poisson(y)
    if awkward == "level of zeros" and family in ("binomial", "poisson", "negbin"):
        y = y * (g != "c")
    columns = {"y": y * 1, "x": x, "z": z + 1e4 * (awkward == "huge mean"), "g": g, "t": range(n)}
    return pd.DataFrame(columns).assign(site=rng.permutation(n) // 4, w=rng.integers(1, 5, n))


def run_modsel(seed):
    """A case for R, holding modsel's means for all rows and for each fold's training and test rows."""
    rng = np.random.default_rng(seed)
    family, awkward, scheme, terms = (str(rng.choice(list(options))) for options in (LINKS, AWKWARD, SCHEMES, TERMS))
    link, weights = str(rng.choice(LINKS[family])), rng.choice([None, "precision", "frequency", "sampling"])
    frame, formula = simulate(rng, family, awkward), f"y ~ {terms}"
    if weights == "frequency" and scheme == "random":  # a row's count is divided, so its folds are not R's to repeat
        scheme = "groups"
    options = {} if weights is None else {"weights": "w", "weights_type": weights}
    candidate = modsel.glm(formula, family, link)
    case = {"seed": seed, "family": family, "link": link, "formula": formula, "weights": weights or "none"}
    try:
        result = modsel.compare(candidate, frame, cv=SCHEMES[scheme], by="mse", **options)
    except modsel.ModselError as error:
        return case | {"refused": str(error), "data": frame.to_dict("list"), "fits": []}

    every = np.arange(len(frame))
    fits = [fit_alone(candidate, frame, every, every[:0], options)]
    for train, test in result.folds:
        held_out = result.predictions.iloc[:, 0].loc[0].loc[test].tolist()
        if frame["g"].iloc[train].nunique() == 3:  # R cannot predict a level that it has not seen
            fits.append(fit_alone(candidate, frame, train, test, options) | {"held_out": held_out})
    return case | {"data": frame.to_dict("list"), "fits": fits}


def fit_alone(candidate, frame, train, test, options):
    rows = {"train": (train + 1).tolist(), "test": (test + 1).tolist()}
    try:
        alone = modsel.compare(candidate, frame.iloc[train], cv=None, by="aic", **options)
    except modsel.ModselError as error:
        return rows | {"unranked": str(error)}
    model = alone.model()
    own = {"means": alone.predict(frame.iloc[train]).tolist(), "loglik": alone.table["loglik"].item()}
    alpha = getattr(getattr(model, "family", None), "alpha", 0)
    refit = np.asarray(model.predict(frame.iloc[test])).tolist() if len(test) else []
    return rows | own | {"alpha": alpha, "refit": refit, "note": alone.table["note"].item()}


def by_r(cases):
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder, "cases.json")).write_text(json.dumps(cases))
        subprocess.run(["Rscript", Path(__file__).with_name("differential.R"), path], check=True)
        return json.loads(path.read_text())


def differ(ours, theirs):
    return not np.allclose(ours, theirs, CLOSE, CLOSE * np.median(np.abs(theirs)) + 1e-12)  # R floors means at 2e-16


def verdict(ours, theirs):
    """Any that starts with "FAILED" is a fault of modsel's."""
    if "unranked" in ours:
        if "complete separation" in ours["unranked"] or theirs["loglik"] is None or not theirs["converged"]:
            return "neither converges"
        return "FAILED: no fit"
    at_ours = theirs["at_ours"]
    slack, is_separated = LEVEL * (1 + abs(at_ours)), "separation" in ours["note"]
    if abs(ours["loglik"] - at_ours) > slack:
        return "FAILED: its likelihood is not that of its means"
    if ours["refit"] and not is_separated and differ(ours["held_out"], ours["refit"]):
        return "FAILED: a fold is not its refit"
    if theirs["loglik"] is None:
        return "R has no fit"
    if abs(theirs["loglik"] - at_ours) > slack:
        return "modsel is higher" if at_ours > theirs["loglik"] else "FAILED: R is higher"
    # Towards separation or an edge the likelihood is flat, and R stops anywhere along it.
    settled = theirs["converged"] and not is_separated and "edge" not in ours["note"]
    return (
        "FAILED: predictions differ"
        if settled and ours["refit"] and differ(ours["held_out"], theirs["held_out"])
        else "agree"
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--cases", type=int, default=1500)
    parser.add_argument("--first-seed", type=int, default=0)
    arguments = parser.parse_args()
    cases = [run_modsel(arguments.first_seed + number) for number in range(arguments.cases)]
    counts, failures = defaultdict(Counter), []
    for case, answers in zip(cases, by_r(cases), strict=True):
        label = " ".join(str(case[key]) for key in ("seed", "family", "link", "formula", "weights"))
        if "refused" in case:
            counts[case["family"]]["case unranked"] += 1
            print(f"{label}: {case['refused']}")
        for fold, (ours, theirs) in enumerate(zip(case["fits"], answers, strict=True)):
            counts[case["family"]][(found := verdict(ours, theirs)).partition(":")[0]] += 1
            if found.startswith("FAILED"):
                failures.append(f"{label}, fit {fold}: {found} ({ours.get('loglik')} against {theirs['loglik']})")
    headers = ["agree", "modsel is higher", "R has no fit", "neither converges", "case unranked", "FAILED"]
    show("Fits", ["family", *headers], [[family, *(counts[family][name] for name in headers)] for family in LINKS])
    print(*failures, sep="\n")
    sys.exit(bool(failures))


if __name__ == "__main__":
    with np.errstate(over="ignore"):  # in statsmodels' links, under separation
        main()
