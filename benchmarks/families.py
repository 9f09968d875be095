"""The families with several linear predictors. modsel goes from the frame to its whole table; a peer gets two folds.

Needs Rscript, with glmmTMB, pscl, ordinal, nnet, betareg, mgcv, MASS and lme4.
"""

import subprocess
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from clustered import FIXED
from data import fold_ids
from measure import gap, show, single_threaded, timed
from scipy.special import expit

import modsel


def responses(n, seed=0):
    """One of each kind, on x1..x4. Those that end in _g also have an effect of each of 100 groups."""
    rng = np.random.default_rng(seed)
    x, g = rng.normal(size=(n, 8)) + 0.4 * rng.normal(size=(n, 1)), rng.integers(100, size=n)
    frame = pd.DataFrame(x, columns=[f"x{j + 1}" for j in range(8)]).assign(g=g)
    signal, kept = x[:, :4] @ [0.8, -0.5, 0.3, 0.2], rng.random(n) > expit(x[:, 0] / 2 - 1)
    for end, eta in (("", signal), ("_g", signal + rng.normal(0, 0.8, 100)[g])):
        share = rng.beta(12 * expit(eta), 12 * expit(-eta)).clip(1e-9, 1 - 1e-9)
        columns = {
            "choice": (x[:, :4] @ rng.normal(0, 0.5, (4, 4)) + rng.gumbel(size=(n, 4))).argmax(axis=1),
            "rank": np.digitize(eta + rng.logistic(size=n), [-1.5, -0.5, 0.5, 1.5]),
            "count": kept * rng.poisson(np.exp(1 + eta / 2) * rng.gamma(2, 1 / 2, n)),
            "amount": kept * rng.gamma(2, np.exp(eta / 2)),
            "share": share,
            "hits": rng.binomial(10, share),
            "cost": rng.gamma(rng.poisson(np.exp(eta / 4)), np.exp(eta / 4)),
            "size": eta + rng.normal(size=n) * np.exp(x[:, 0] / 3),
            "event": rng.binomial(1, np.minimum(0.1 * np.exp(eta / 3), 1)),
        }
        frame = frame.assign(**{name + end: values for name, values in columns.items()})
    return frame


# The response, the options of glm, the fastest peer in R, and the target.
WORKLOADS = {
    "multinomial": ("choice", {"family": "multinomial"}, "multinom", 10),
    "ordinal": ("rank", {"family": "ordinal"}, "clm", 20),
    "zero-inflated negbin": ("count", {"family": "negbin", "zero": "~ x1"}, "zeroinfl negbin", 40),
    "zero-inflated poisson": ("count", {"family": "poisson", "zero": "~ x1"}, "zeroinfl poisson", 10),
    "hurdle negbin": ("count", {"family": "negbin", "hurdle": "~ x1"}, "hurdle", 10),
    "hurdle gamma": ("amount", {"family": "gamma", "link": "log", "hurdle": "~ x1"}, "glmmTMB ziGamma", 10),
    "beta": ("share", {"family": "beta"}, "betareg", 10),
    "betabinomial": ("cbind(hits, 10 - hits)", {"family": "betabinomial"}, "glmmTMB betabinomial", 10),
    "tweedie": ("cost", {"family": "tweedie"}, "mgcv", 10),
    "dispersion": ("size", {"family": "gaussian", "dispersion": "~ x1"}, "glmmTMB gaussian", 10),
    "quasipoisson": ("count", {"family": "quasipoisson"}, "glm quasipoisson", 10),
    "binomial log": ("event", {"family": "binomial", "link": "log"}, "glm log", 10),
    "binomial cauchit": ("event", {"family": "binomial", "link": "cauchit"}, "glm cauchit", 10),
    "mixed ordinal": ("rank_g", {"family": "ordinal"}, "clmm", 10),
    "mixed zero-inflated": ("count_g", {"family": "negbin", "zero": "~ x1"}, "glmmTMB nbinom2", 10),
    "mixed beta": ("share_g", {"family": "beta"}, "glmmTMB beta", 10),
    "mixed tweedie": ("cost_g", {"family": "tweedie"}, "glmmTMB tweedie", 10),
    "mixed quasipoisson": ("count_g", {"family": "quasipoisson"}, "glmmPQL", 10),
}


def by_r(peer, formulas, frame):
    with tempfile.TemporaryDirectory() as folder:
        frame.to_csv(path := Path(folder, "data.csv"), index=False)
        command = ["Rscript", Path(__file__).with_suffix(".R"), path, peer, *formulas]
        seconds, *sums = map(float, subprocess.run(command, check=True, capture_output=True).stdout.split())
    return sums, seconds


def by_scikit_learn(frame):
    from sklearn.linear_model import LogisticRegression

    def held_out(columns, fold):
        x, y, is_held = frame[columns].to_numpy(), frame["choice"].to_numpy(), frame["fold"].to_numpy() == fold
        return LogisticRegression(alpha=0, tol=1e-6).fit(x[~is_held], y[~is_held]).predict_proba(x[is_held])

    with single_threaded():
        sums, seconds = timed(
            lambda: [sum((held_out(one.split(" + "), f) ** 2).sum() for f in (0, 1)) for one in FIXED]
        )
    return sums, seconds / (2 * len(FIXED))


def workload(name):
    response, options, peer, target = WORKLOADS[name]
    ids = fold_ids(2000, 10, 10)
    frame = responses(2000).assign(fold=ids[:, 0])
    formulas = [f"{response} ~ {fixed}{' + (1 | g)' * response.endswith('_g')}" for fixed in FIXED]
    candidates = {formula: modsel.glm(formula, **options) for formula in formulas}
    result, seconds = timed(lambda: modsel.compare(candidates, frame, cv=ids), 5)
    held = result.predictions.loc[0][(frame["fold"] < 2).to_numpy()]
    ours = [np.sum(held[formula].to_numpy() ** 2) for formula in formulas]
    peers = [(peer.split()[0], target, *by_r(peer, formulas, frame))]
    if name == "multinomial":
        peers.append(("scikit-learn", 15, *by_scikit_learn(frame)))
    for peer, target, answer, theirs in peers:
        each, difference = seconds / (100 * len(formulas)), gap(ours, answer, 2e-3) if answer else None
        verdict = f"{target:g} (missed)" if theirs / each < target else f"{target:g}"
        times = [f"{1e3 * each:.3g}", f"{1e3 * theirs:.3g}", f"{theirs / each:.3g}"]
        yield [name, peer, *times, verdict, "" if difference is None else f"{difference:.0e}"]


def run(wanted):
    if rows := [row for name in filter(wanted, WORKLOADS) for row in workload(name)]:
        headers = ["workload", "peer", "modsel, ms", "peer, ms", "ratio", "target", "answers differ by"]
        show("Families, for each fold", headers, rows)
