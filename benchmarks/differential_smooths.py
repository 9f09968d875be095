"""Fit smooths in modsel and in mgcv, on all rows and in a fold; and beside random effects, in gamm4.

python benchmarks/differential_smooths.py [cases] [first seed]    # needs Rscript, with mgcv, gamm4 and jsonlite

Where the fits differ, mgcv finds the smoothness that gives modsel's, and scores it. A case fails if that is worse than
its own, if the evidence or the errors of one fit differ, or if a fold that was solved with others is not its refit.
"""

import json
import re
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import expit

import modsel

TERMS = [
    "s(x)",
    "s(x, k=5) + z",
    "s(x, k=20)",
    "s(x) + s(z) + f",
    "s(x, k=6) + s(z, k=6) + s(u, k=4)",
    "f + s(x, by=f, k=6)",
    "s(x, by=f, k=5)",
    "s(x, by=z)",
    "s(x, bs='cc') + s(z, k=5)",
    "te(x, z)",
    "te(x, z, k=c(6, 3), bs=c('cc', 'cr')) + u",
    "f + te(x, z, k=3, by=f)",
]
FAMILIES = [("gaussian", "identity")] * 5 + [
    ("binomial", "logit"),
    ("binomial", "logit"),
    ("binomial", "probit"),
    ("poisson", "log"),
    ("quasipoisson", "log"),
    ("negbin", "log"),
    ("gamma", "log"),
    ("gamma", "inverse"),
    ("gaussian", "log"),
    ("beta", "logit"),
    ("tweedie", "log"),
    ("ordinal", "logit"),
]
FOLDS = 4


def drawn(seed):
    rng = np.random.default_rng(seed)
    (family, link), n = FAMILIES[rng.integers(len(FAMILIES))], rng.choice([80, 200, 600])
    u, z, f, g = rng.random(n), rng.normal(size=n), rng.integers(3, size=n), rng.integers(15, size=n)
    place = (rng.random(n) + rng.choice([0, 2]) * u).argsort().argsort() / n
    eta = rng.choice([0, 0.3, 1]) * np.sin(rng.choice([1, 5, 12]) * place + f * rng.choice([0, 0.5]))
    eta += rng.choice([0, 0.2]) * z**2 * rng.choice([1, place.mean()]) + 0.3 * u - 0.2 * z
    is_mixed = link in ("identity", "log", "logit") and family in ("gaussian", "poisson", "binomial")
    is_mixed = is_mixed and (family, link) != ("gaussian", "log") and rng.random() < 0.3
    eta += is_mixed * rng.choice([0, 0.6]) * rng.normal(size=15)[g]
    weights = rng.uniform(0.3, 3, n) if link == "identity" and not is_mixed and rng.random() < 0.3 else np.ones(n)
    y = {
        "gaussian": lambda: (np.exp(1 + eta / 2) if link == "log" else eta) + rng.normal(0, 0.5, n) / np.sqrt(weights),
        "binomial": lambda: rng.binomial(1, expit(1.5 * eta)),
        "poisson": lambda: rng.poisson(np.exp(rng.choice([0, 3]) + eta)),
        "quasipoisson": lambda: 3 * rng.poisson(np.exp(eta)),
        "negbin": lambda: rng.poisson(np.exp(1 + eta) * rng.gamma(2, 1 / 2, n)),
        "gamma": lambda: rng.gamma(3, np.exp(eta / 2) / 3),
        "beta": lambda: rng.beta(10 * expit(eta), 10 * expit(-eta)).clip(1e-6, 1 - 1e-6),
        "tweedie": lambda: rng.gamma(2 * rng.poisson(np.exp(eta / 2)), np.exp(eta / 2)),
        "ordinal": lambda: 1 + np.digitize(2 * eta + rng.logistic(size=n), [-1, 0.5, 2]),
    }[family]()
    x = [place, np.exp(5 * place), np.floor(25 * place) + 1990, 1e6 * place][rng.integers(4)]
    terms = rng.choice([one for one in TERMS if not (is_mixed and "te(" in one)])
    data = {"y": y, "x": x, "z": z, "u": u, "f": np.array(list("abc"))[f], "g": g, "w": weights}
    return {
        "terms": terms,
        "in_r": re.sub(r"\bs\((?![^)]*bs=)([^)]*)\)", r"s(\1, bs='cr')", terms),
        "family": family,
        "link": link,
        "is_mixed": bool(is_mixed),
        "data": {name: own.tolist() for name, own in data.items()},
    }


def compared(case, frame, **options):
    candidate = modsel.glm(f"y ~ {case['terms']}{' + (1 | g)' * case['is_mixed']}", case["family"], case["link"])
    return modsel.compare(candidate, frame, **options, **({"weights": "w"} if case["link"] == "identity" else {}))


def means_of(predicted):
    return predicted.to_numpy().reshape(len(predicted), -1)[:, 0]  # of classes, the first


def by_modsel(case):
    frame = pd.DataFrame(case["data"])
    fold = np.arange(len(frame)) % FOLDS
    result = compared(case, frame, cv=fold)
    row, means, together = result.table.iloc[0], means_of(result.predict(frame)), means_of(result.predictions)
    held = (fold == 0) & ((together > 0) | (case["link"] != "inverse"))  # an impossible mean is refused
    refit = compared(case, frame[fold > 0], cv=2).predict(frame[held])
    return {
        "means": means.tolist(),
        "se": means_of(result.predict(frame, "confidence")["se"]).tolist(),
        "gap": np.abs(together[held] - means_of(refit)).max() / frame["y"].std(),
        "edf": result.chosen.parameters.filter(like="edf").sum(),
        "note": row["note"],
        **row[["loglik", "k"]].astype(float),
    }


def by_r(cases):
    with tempfile.TemporaryDirectory() as folder:
        paths = Path(folder, "cases.json"), Path(folder, "answers.json")
        paths[0].write_text(json.dumps(cases).replace("NaN", "null"))
        subprocess.run(["Rscript", Path(__file__).with_suffix(".R"), *paths], check=True)
        return json.loads(paths[1].read_text())


def verdict(case, ours, theirs):
    if "separation" in ours["note"]:
        return "separated", ""
    if "converge" in ours["note"]:
        return "FAILED: did not converge", ours["note"]
    if ours["gap"] > 2e-3:
        return "FAILED: the fold differs from its refit", f"by {ours['gap']:.2g}"
    if not theirs:
        return "R has no fit", ""
    gain = ours["loglik"] - (theirs["loglik"] or np.nan)
    if case["is_mixed"]:
        if ours["k"] != theirs["k"] or gain < -0.01:
            return "FAILED: gamm4's likelihood is higher", f"by {-gain:.3g}, with k = {theirs['k']} for {ours['k']}"
        return "modsel's marginal likelihood is higher" if gain > 0.01 else "agree with gamm4", ""
    if "rise" in theirs:
        if theirs["rise"] > 0.002:
            return "FAILED: mgcv's REML is better", f"by {theirs['rise']:.3g}, matched to {theirs['left']:.2g} SE"
        return "modsel's REML is better" if theirs["rise"] < -0.002 else "agree, on a flat REML", ""
    errors = np.median(np.abs(np.log(np.array(ours["se"]) / theirs["se"]))) if case["family"] != "ordinal" else 0
    if abs(ours["edf"] - theirs["edf"]) > 0.1 or errors > 0.03:
        return "FAILED: the errors differ", f"edf {ours['edf']:.3f} for {theirs['edf']:.3f}; SEs by {errors:.3f}"
    if abs(gain) > 0.05 and not case["family"].startswith("quasi"):
        return "FAILED: the likelihoods differ", f"by {gain:.3g}"
    k = ours["k"] - case["family"].startswith("quasi")
    if abs(k - theirs["first_order"]) > 0.15:
        return "FAILED: k differs", f"{k:.3f} for {theirs['first_order']:.3f}, or to second order {theirs['k']:.3f}"
    return "agree" if abs(k - theirs["k"]) < 0.5 else "agree, but the second order moves k by over 0.5", ""


def main(count=300, first=0):
    seeds, tally = range(first, first + count), Counter()
    cases = [drawn(seed) for seed in seeds]
    cases = [{**case, "ours": by_modsel(case)} for case in cases]
    for seed, case, answer in zip(seeds, cases, by_r(cases), strict=True):
        found, detail = verdict(case, case["ours"], answer)
        tally[found] += 1
        if found.startswith("FAILED"):
            print(f"seed {seed}, {case['family']} {case['link']}, {case['terms']}: {found} {detail}")
    print(*(f"{number:6,} {found}" for found, number in tally.most_common()), sep="\n")
    return any(found.startswith("FAILED") for found in tally)


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
