"""Results of every kind, in awkward combinations. Each is made once, and must not be changed."""

from functools import cache

from sklearn.linear_model import LogisticRegression, Ridge

from modsel import CombinatorialPurged, LeaveOneOut, compare, estimator, glm, holdout, nested, sharpe, subsets
from tests.selection.cases import COSTS, LINES, LOGITS, Fragile, simulated

DATA = simulated()
_BAD = {"bad": estimator(Fragile(), "y ~ x")}
_RIDGE = {"ridge": estimator(Ridge(), "y ~ z")}
_DECIDED = {"cv": 3, "calibrate": "isotonic", "costs": COSTS, "weights": "w", "weights_type": "sampling"}
_TRIALS = "cbind(w * b, w - b) ~ x"

EXAMPLES = {
    "plain": lambda: compare(LINES, DATA, cv=3),
    "lone": lambda: compare("y ~ patchy", DATA, cv=LeaveOneOut("g")),
    "failed": lambda: compare(LINES | _BAD, DATA, cv=3, weights="w"),
    "criteria": lambda: compare(LINES, DATA, cv=None),
    "averaged": lambda: compare(subsets("y ~ x + z + level"), DATA, rule="average"),
    "searched": lambda: compare([subsets("y ~ x + z"), "log(y) ~ z"], DATA, cv=3),
    "grid": lambda: compare(estimator(Ridge(), "y ~ x", {"alpha": [1, 9]}, 2), DATA, cv=3, rule="1se"),
    "counts": lambda: compare([glm("w ~ x", "poisson"), glm("w ~ x", "negbin")], DATA, cv=3),
    "trials": lambda: compare([_TRIALS, estimator(LogisticRegression(), _TRIALS)], DATA, cv=3, calibrate="platt"),
    "decided": lambda: compare(LOGITS, DATA, **_DECIDED),
    "paths": lambda: compare(LOGITS, DATA, cv=CombinatorialPurged("t", 4, ends="end"), by=sharpe("gain")),
    "validated": lambda: compare(LINES, holdout(DATA, validation=0.2, time="t"), cv="validation"),
    "nested": lambda: nested(LINES | _BAD, holdout(DATA, time="t"), outer=2, cv=2, final="vote"),
    "nested search": lambda: nested(subsets("y ~ x + z"), DATA, outer=3, rule="average"),
    "nested decided": lambda: nested(LOGITS, DATA, outer=3, **_DECIDED),
    "stacked": lambda: compare(LINES | _RIDGE, DATA, cv=3, rule="stack", metrics=["crps", "r2", "gini"]),
    "nested stack": lambda: nested(LINES | _RIDGE, DATA, outer=2, cv=2, rule="stack", metrics=["coverage"]),
    "evaluated": lambda: example("averaged").evaluate(simulated(seed=1)),
    "final": lambda: compare(LOGITS, holdout(DATA, validation=0.2), **_DECIDED).final_test(),
}


@cache
def example(name):
    return EXAMPLES[name]()
