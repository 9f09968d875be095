"""Mixed models and absorbed factors. modsel goes from the frame to its whole table; a peer is timed on two folds.

Needs Rscript, with lme4 and fixest. gpboost, lme-python and mixedlm-rs are timed too, if they are installed.
"""

import importlib.util
import re
import subprocess
import tempfile
import warnings
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import patsy
from data import fold_ids
from measure import gap, peak_bytes, show, single_threaded, timed

import modsel

FIXED = ["x1 + x2", "x1 + x2 + x3", "x1 + x2 + x3 + x4", "x1 + x2 + x3 + x4 + x5 + x6"]


def clustered(n, groups, others=1, seed=0):
    """Each level of g has an intercept and a slope on x1, and each level of h an intercept."""
    rng = np.random.default_rng(seed)
    x, g, h = (
        rng.normal(size=(n, 8)) + 0.4 * rng.normal(size=(n, 1)),
        rng.integers(groups, size=n),
        rng.integers(others, size=n),
    )
    signal = x[:, :4] @ [0.8, -0.5, 0.3, 0.2] + rng.normal(0, 0.8, groups)[g] + rng.normal(0, 0.4, groups)[g] * x[:, 0]
    signal += rng.normal(0, 0.5, others)[h]
    frame = pd.DataFrame(x, columns=[f"x{j + 1}" for j in range(8)]).assign(g=g, h=h, y=signal + rng.normal(size=n))
    return frame.assign(z=(rng.random(n) < 1 / (1 + np.exp(-signal))).astype(int))


def by_r(fitter, formulas, frame):
    with tempfile.TemporaryDirectory() as folder:
        frame.to_csv(path := Path(folder, "data.csv"), index=False)
        command = ["Rscript", Path(__file__).with_suffix(".R"), path, fitter, *formulas]
        seconds, *errors = map(float, subprocess.run(command, check=True, capture_output=True).stdout.split())
    return errors, seconds


def gpboost(formula, frame):
    import gpboost

    response, groups = formula[0], re.findall(r"\| (\w)", formula)
    x = np.column_stack([np.ones(len(frame)), frame[re.findall(r"x\d", formula.partition("(")[0])]])
    slopes = (
        {"group_rand_coef_data": frame[["x1"]].to_numpy(), "ind_effect_group_rand_coef": [1]}
        if "(x1" in formula
        else {}
    )
    likelihood = "gaussian" if response == "y" else "bernoulli_logit"
    model = gpboost.GPModel(
        group_data=frame[groups].to_numpy(), likelihood=likelihood, num_parallel_threads=1, **slopes
    )
    model.fit(y=frame[response].to_numpy(float), X=x)


def lme_python(formula, frame):
    import lme_python
    import polars

    data = polars.DataFrame({name: frame[name].astype(str if name in "gh" else float).tolist() for name in frame})
    if formula.startswith("y"):
        return partial(lme_python.lmer, formula, data=data, reml=False)
    return partial(lme_python.glmer, formula, data=data, family_name="binomial")


def mixedlm_rs(formula, frame):
    import mixedlm_rs

    slopes = "~x1" if "(x1" in formula else None
    mixedlm_rs.mixedlm(formula.partition(" + (")[0], frame, groups=frame["g"], re_formula=slopes).fit(reml=False)


def fastest_peer(formulas, frame, names):
    """Its name, and its seconds for a fit alone."""
    times, train = {}, frame[frame["fold"] != 0]
    for name in filter(importlib.util.find_spec, names):
        peer = globals()[name]
        jobs = [peer(formula, train) if peer is lme_python else partial(peer, formula, train) for formula in formulas]
        with single_threaded(), warnings.catch_warnings():
            warnings.simplefilter("ignore")
            times[name] = np.mean([timed(job, 0.5)[1] for job in jobs])
    return min(times.items(), key=lambda pair: pair[1], default=None)


def workload(frame, formulas, fitter, targets, peers=(), repeats=10):
    ids = fold_ids(len(frame), repeats, 10)
    frame = frame.assign(fold=ids[:, 0])
    result, seconds = timed(lambda: modsel.compare(formulas, frame, cv=ids), 5)
    each, held = seconds / (10 * repeats * len(formulas)), (frame["fold"] < 2).to_numpy()
    errors = result.predictions.loc[0].to_numpy()[held] - frame[[formulas[0][0]]].to_numpy()[held]
    theirs = [formula.replace(" + C(g) + C(h)", " | g + h") for formula in formulas]
    answer, peer_seconds = by_r(fitter, theirs, frame)
    yield fitter, each, peer_seconds, targets[0], gap((errors**2).sum(axis=0), answer, 1e-3)
    if fastest := fastest_peer(formulas, frame, peers):
        yield fastest[0], each, fastest[1], targets[1], None


def with_effects(response, *effects):
    return [f"{response} ~ {fixed} + {effects[number % len(effects)]}" for number, fixed in enumerate(FIXED)]


def sparse_cells():
    frame, formula = clustered(1200, 30, 20), "y ~ C(g) * C(h)"
    y, x = map(np.asarray, patsy.dmatrices(formula, frame))
    with single_threaded():
        one = timed(lambda: np.linalg.lstsq(x, y, rcond=None), 2)[1]
    yield "ten lstsq, against cv=None", timed(lambda: modsel.compare(formula, frame, cv=None))[1], 10 * one, 1, None
    yield "lstsq", timed(lambda: modsel.compare(formula, frame))[1] / 100, one, 5, None


ALL, SLOPES = ("gpboost", "lme_python", "mixedlm_rs"), with_effects("y", "(1 | g)", "(x1 | g)")
ABSORBED = with_effects("y", "C(g) + C(h)")
WORKLOADS = {
    "mixed small": lambda: workload(clustered(400, 30), SLOPES, "lmer", (120, 12), ALL),
    "mixed large": lambda: workload(clustered(50_000, 2000), SLOPES, "lmer", (80, 6), ALL),
    "mixed crossed": lambda: workload(
        clustered(4000, 100, 40), with_effects("y", "(1 | g) + (1 | h)"), "lmer", (25, 3), ALL[:2]
    ),
    "mixed logistic": lambda: workload(clustered(2000, 100), with_effects("z", "(1 | g)"), "glmer", (250, 10), ALL[:2]),
    "absorbed": lambda: workload(clustered(200_000, 5000, 20), ABSORBED, "feols", (5,), repeats=1),
    "sparse cells": sparse_cells,
}


def run(wanted):
    rows = []
    for name in filter(wanted, WORKLOADS):
        for peer, ours, theirs, target, difference in WORKLOADS[name]():
            verdict = f"{target:g} (missed)" if theirs / ours < target else f"{target:g}"
            agreement = "" if difference is None else f"{difference:.0e}"
            rows.append(
                [name, peer, f"{1e3 * ours:.3g}", f"{1e3 * theirs:.3g}", f"{theirs / ours:.3g}", verdict, agreement]
            )
    if rows:
        show(
            "Clustered data, for each fold",
            ["workload", "peer", "modsel, ms", "peer, ms", "ratio", "target", "answers differ by"],
            rows,
        )
    if wanted("absorbed"):
        frame = clustered(200_000, 5000, 20)
        print(
            f"\nPeak memory on absorbed: {peak_bytes(lambda: modsel.compare(ABSORBED, frame, cv=10)) / 2**30:.2f} GiB "
            "(target: 1)."
        )
    if wanted("mixed million"):
        frame = clustered(1_000_000, 100_000)
        peak, seconds = timed(lambda: peak_bytes(lambda: modsel.compare(SLOPES, frame)), 0)
        print(
            f"\nA million rows in 100,000 groups: {seconds:.0f} s, and {peak / 2**30:.2f} GiB at the peak (target: 4)."
        )
