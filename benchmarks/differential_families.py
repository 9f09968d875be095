"""Fit small and awkward data in the families with several linear predictors, in modsel and in R, in every fold too.

python benchmarks/differential_families.py [cases] [first seed]

It needs Rscript, with glmmTMB, pscl, ordinal, nnet and jsonlite. A fit fails if R reaches a higher likelihood, if the
two reach the same one and predict differently, or if the folds that were solved together differ from their own refits.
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

FOLDS = 3
PARTS = ["~ 1", "~ 1", "~ z", "~ x", "~ f", "~ x + z"]
KINDS = [
    *[("poisson", "zero")] * 3,
    *[("negbin", "zero")] * 4,
    *[(family, "hurdle") for family in ("poisson", "negbin", "gamma", "beta")],
    *[(family, "dispersion") for family in ("gaussian", "negbin", "gamma", "beta", "betabinomial", "tweedie")],
    *[(family, None) for family in ("beta", "betabinomial", "tweedie", "ordinal", "ordinal", "multinomial")],
]


def response(family, eta, spread, rng):
    n, shape = len(eta), rng.choice([0.7, 3, 50]) * spread
    if family in ("poisson", "negbin"):
        noise = 1 if family == "poisson" or rng.random() < 0.2 else rng.gamma(shape, 1 / shape)
        return rng.poisson(np.exp(rng.choice([-0.3, 0.7, 2]) + eta) * noise)
    if family in ("beta", "betabinomial"):
        share = rng.beta(4 * shape * expit(eta), 4 * shape * expit(-eta)).clip(1e-6, 1 - 1e-6)
        return share if family == "beta" else rng.binomial(8, share)
    if family == "tweedie":
        number = rng.poisson(rng.choice([0.5, 2, 30]) * np.exp(eta / 2) * spread)
        return rng.gamma(number * rng.choice([0.5, 1, 4]), np.exp(eta / 2) / spread)
    if family == "ordinal":
        return np.digitize(eta + rng.logistic(size=n), np.sort(rng.normal(0, 1.5, rng.integers(2, 6))))
    if family == "multinomial":
        return (np.outer(eta, rng.normal(0, 1.5, 4)) + rng.gumbel(size=(n, 4))).argmax(axis=1)
    return eta + rng.normal(size=n) / spread if family == "gaussian" else rng.gamma(shape, np.exp(eta) / shape)


def drawn(seed):
    rng = np.random.default_rng(seed)
    n, (family, option) = int(rng.choice([45, 90, 200, 500])), KINDS[rng.integers(len(KINDS))]
    x, z, f, g = rng.normal(size=n), rng.normal(size=n), rng.choice(list("abc"), n), rng.integers(12, size=n)
    is_mixed = family != "multinomial" and rng.random() < 0.2
    eta = 0.5 * x + 0.4 * (f == "b") + is_mixed * rng.choice([0, 0.7]) * rng.normal(size=12)[g]
    y = response(family, eta, np.exp(0.3 * z * (option == "dispersion")), rng)
    if option in ("zero", "hurdle"):
        level = rng.choice([-9, -2, -0.5, 0.7] if option == "zero" else [-2, -0.5, 0.7])
        y = y * (rng.random(n) > expit(level + rng.choice([0, 1]) * z))
    formula = f"{'cbind(y, 8 - y)' if family == 'betabinomial' else 'y'} ~ {rng.choice(['x', 'x + f', 'x + z + f'])}"
    links = {"gamma": ["log"], "ordinal": ["logit", "probit", "cloglog"]}.get(family, [None])
    spec = {"formula": formula + " + (1 | g)" * is_mixed, "family": family, "link": rng.choice(links)}
    data = {"y": y, "x": x, "z": z, "f": f, "g": g, "fold": rng.permutation(n) % FOLDS}
    spec |= {option: rng.choice(PARTS)} if option else {}
    return {"spec": spec, "data": {name: own.tolist() for name, own in data.items()}}


def by_r(cases):
    with tempfile.TemporaryDirectory() as folder:
        paths = Path(folder, "cases.json"), Path(folder, "answers.json")
        paths[0].write_text(json.dumps(cases))
        subprocess.run(["Rscript", Path(__file__).with_suffix(".R"), *paths], check=True)
        return json.loads(paths[1].read_text())


def verdicts(case, answers):
    frame, candidate = pd.DataFrame(case["data"]), modsel.glm(**case["spec"])
    together = modsel.compare(candidate, frame, cv=frame["fold"].to_numpy()).predictions.loc[0]
    for fold, answer in enumerate(answers, -1):
        held = (frame["fold"] == fold).to_numpy()
        try:
            own = modsel.compare(candidate, frame[~held], cv=None, by="aic")
        except modsel.ModselError as error:
            is_failure = "converge" in str(error) and answer["loglik"] is not None
            yield "FAILED: did not converge" if is_failure else "no fit on a fold's rows alone", str(error)
            continue
        means = own.predict(frame[held], unseen="average").to_numpy() if held.any() else np.empty(0)
        is_alike = held.any() and means.size == together[held].size  # unless the fold lacks a class
        if is_alike and not np.allclose(means.ravel(), together[held].to_numpy().ravel(), 1e-3, 1e-3):
            yield "FAILED: the fold differs from its refit", ""
        gain = np.nan if answer["loglik"] is None else own.table["loglik"].iloc[0] - answer["loglik"]
        if np.isnan(gain):
            yield "R has no fit", ""
        elif gain < -1e-3 and answer["is_step"]:  # there is such a limit for each run of zeros at an edge of the data
            yield "R's zero part ran off to a higher step", ""
        elif abs(gain) > 1e-3:
            yield (
                "modsel's likelihood is higher" if gain > 0 else "FAILED: R's likelihood is higher",
                f"by {abs(gain):.3g}",
            )
        elif len(answer["means"]) and abs(gain) < 1e-6 and not own.table["note"].iloc[0]:
            is_same = np.allclose(means.ravel(), answer["means"], 0.01, 0.01)
            yield "agree" if is_same else "FAILED: the predictions differ", ""
        else:
            yield "agree", ""


def main(count=400, first=0):
    seeds, tally = range(first, first + count), Counter()
    cases = [drawn(seed) for seed in seeds]
    for seed, case, own in zip(seeds, cases, by_r(cases), strict=True):
        try:
            found = list(verdicts(case, own))
        except modsel.ModselError as error:
            found = [("refused", str(error))]
        tally.update(verdict for verdict, _ in found)
        for verdict, detail in found:
            if verdict.startswith("FAILED") or verdict == "refused":
                print(f"seed {seed}, {modsel.glm(**case['spec']).name}: {verdict} {detail:.200}")
    print(*(f"{number:6,} {verdict}" for verdict, number in tally.most_common()), sep="\n")
    return any(verdict.startswith("FAILED") for verdict in tally)


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
