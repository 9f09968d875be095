"""Each family, scheme, rule and kind of term, small and large, against a plain scikit-learn or statsmodels loop.

The loop is timed on each candidate's first few folds, where its predictions must match, and scaled to all folds.
"""

import time
import warnings
from dataclasses import dataclass, field
from functools import cache
from itertools import islice

import numpy as np
import patsy
import statsmodels.api as sm
from data import simulate
from measure import show, single_threaded, timed
from sklearn.linear_model import LinearRegression, LogisticRegression

import modsel

TIMED_FOLDS, TIMED_CANDIDATES = 3, 10
LINKS = sm.families.links


def enriched(n, predictors=10):
    frame, rng = simulate(n, predictors, seed=1), np.random.default_rng(2)
    mean = np.exp(0.5 + 0.3 * frame["x1"] - 0.2 * frame["x2"])
    frame = frame.copy().assign(
        count=rng.poisson(mean * rng.gamma(3, 1 / 3, n)),
        size=mean * rng.gamma(8, 1 / 8, n),
        w=rng.integers(1, 5, n),
        patchy=frame["x3"].mask(rng.random(n) < 0.1),
        person=rng.permutation(n) % min(5000, n // 3),
        many=rng.permutation(n) % min(300, n // 20),
        rare=rng.zipf(1.6, n).clip(max=40) if n < 1000 else np.minimum(rng.geometric(0.3, n), 40),
        t=np.arange(n),
    )
    return frame.assign(end=frame["t"] + 3, east=rng.random(n), north=rng.random(n))


def linear(x, y, w):
    return LinearRegression().fit(x, y, w).predict


def logistic(x, y, w):
    model = LogisticRegression(alpha=0, solver="newton-cholesky", tol=1e-8).fit(x, y, w)
    return lambda new: model.predict_proba(new)[:, 1]


def generalised(family):
    def fit(x, y, w):
        model = sm.GLM(y, sm.add_constant(x), family, var_weights=w).fit(tol=1e-10)
        return lambda new: model.predict(sm.add_constant(new, has_constant="add"))

    return fit


def negative_binomial(x, y, w):
    model = sm.NegativeBinomial(y, sm.add_constant(x)).fit(disp=0, maxiter=200, gtol=1e-8)
    return lambda new: model.predict(sm.add_constant(new, has_constant="add"))


@dataclass(frozen=True)
class Corner:
    formulas: list
    peer: object = linear
    options: dict = field(default_factory=dict)
    family: tuple = ()
    theirs: list | None = None  # the peer's formulas, rebuilt in each fold; their predictions may differ
    agrees: bool = True
    sizes: tuple = (300, 30_000)
    predictors: int = 10

    def ours(self, frame):
        candidates = [modsel.glm(formula, *self.family) for formula in self.formulas] if self.family else self.formulas
        return modsel.compare(candidates, frame, **self.options)

    def plain(self, frame, result):
        """The seconds that the loop would take."""
        formulas, folds = (self.theirs or self.formulas), list(islice(result.folds, TIMED_FOLDS))
        weights = frame[self.options["weights"]].to_numpy() if "weights" in self.options else None
        frame, seconds = frame.astype({"g": "category"}), 0
        for number, formula in enumerate(formulas[:TIMED_CANDIDATES]):
            for fold, (train, test) in enumerate(folds):
                start = time.perf_counter()
                if self.theirs or not fold:
                    y, x = map(np.asarray, patsy.dmatrices(formula, frame, NA_action=patsy.NAAction(NA_types=[])))
                    seconds += (time.perf_counter() - start) * (len(result.folds) / len(folds) if self.theirs else 1)
                start = time.perf_counter()
                predicted = self.peer(x[train, 1:], y[train, 0], None if weights is None else weights[train])(
                    x[test, 1:]
                )
                seconds += (time.perf_counter() - start) * len(result.folds) / len(folds)
                if self.agrees and not self.theirs and not fold:
                    np.testing.assert_allclose(
                        result.predictions.iloc[:, number].loc[0].loc[test], predicted, 1e-3, 1e-6
                    )
        return seconds * len(formulas) / len(formulas[:TIMED_CANDIDATES])


def three(response="y", extra=""):
    return [f"{response} ~ g + {terms}{extra}" for terms in ("x1", "x1 * x2", "x1 * x2 + x3 + x4 + x5 + x6")]


def term(ours, theirs=None):
    return Corner(three(extra=f" + {ours}"), theirs=three(extra=f" + {theirs or ours}"))


def scheme(cv):
    return {
        "": Corner(three(), options={"cv": cv}, sizes=(600, 30_000)),
        ", logit": Corner(three("z"), logistic, {"cv": cv}, sizes=(600, 15_000)),
    }


def family(response, peer, *name):
    return Corner(three(response), peer, family=name)


SCHEMES = {
    "groups": modsel.KFold(10, 10, groups="person"),
    "leave-one-out": modsel.LeaveOneOut(),
    "leave-one-group-out": modsel.LeaveOneOut("person"),
    "200 walk-forward steps": modsel.WalkForward("t", 200, ends="end", min_train=100),
    "combinatorial": modsel.CombinatorialPurged("t", ends="end"),
    "spatial": modsel.SpatialBlocks("east", "north", 0.2, buffer=0.02),
}
CORNERS = {
    "gaussian": Corner(three()),
    "logit": Corner(three("z"), logistic),
    "probit": family("z", generalised(sm.families.Binomial(LINKS.Probit())), "binomial", "probit"),
    "cloglog": family("z", generalised(sm.families.Binomial(LINKS.CLogLog())), "binomial", "cloglog"),
    "poisson": family("count", generalised(sm.families.Poisson()), "poisson"),
    "negbin": family("count", negative_binomial, "negbin"),
    "gamma": family("size", generalised(sm.families.Gamma(LINKS.Log())), "gamma", "log"),
    "inverse gaussian": family(
        "size", generalised(sm.families.InverseGaussian(LINKS.Log())), "inverse_gaussian", "log"
    ),
    "log response": Corner(["size ~ x1", *three("np.log(size)")], agrees=False),
    **{name + kind: corner for name, cv in SCHEMES.items() for kind, corner in scheme(cv).items()},
    "1se": Corner(three(), options={"rule": "1se"}),
    "average": Corner(three(), options={"rule": "average"}),
    "by AUC": Corner(three("z"), logistic, {"by": "auc"}),
    "calibration and costs": Corner(three("z"), logistic, {"calibrate": "isotonic", "costs": {"fn": 5, "fp": 1}}),
    "weights": Corner(three(), options={"weights": "w"}),
    "missing values": Corner(three(extra=" + patchy")),
    "poly": term("poly(x7, 3)", "x7 + I(x7**2) + I(x7**3)"),
    "bs": term("bs(x7, df=5)"),
    "cr": term("cr(x7, df=5, constraints='center')"),
    "impute": term("impute(patchy)", "patchy.fillna(patchy.mean())"),
    "winsorize": term("winsorize(x7, 0.05)", "x7.clip(x7.quantile(0.05), x7.quantile(0.95))"),
    "cut": term("cut(x7, 4)", "C(np.digitize(x7, [-1, 0, 1]))"),
    "summary": term("I(x7 > x7.median())"),
    "bs, logit": Corner(three("z", " + bs(x7, df=5)"), logistic, theirs=three("z", " + bs(x7, df=5)")),
    "rare levels": Corner(three(extra=" + C(rare)"), agrees=False),
    "rare levels, logit": Corner(three("z", " + C(rare)"), logistic, agrees=False),
    "300 levels": Corner(three(extra=" + C(many)"), sizes=(6000, 30_000)),
    "300 levels, logit": Corner(three("z", " + C(many)"), logistic, agrees=False, sizes=(6000, 30_000)),
    "500 columns": Corner(
        [
            f"y ~ ({') + ('.join(' + '.join(f'x{j + 1}' for j in range(k, k + 50)) for k in range(0, p, 50))})"
            for p in (250, 500)
        ],
        sizes=(1500, 10_000),
        predictors=500,
    ),
    "1,000 candidates": Corner(
        [f"y ~ x{i + 1} + x{j + 1} + x{j + 2}" for i in range(25) for j in range(30, 70)],
        sizes=(300, 10_000),
        predictors=80,
    ),
}


@cache
def one_candidate(n):
    """The seconds of the plainest call, which a corner need not beat."""
    frame = enriched(n)
    return timed(lambda: modsel.compare(three()[0], frame), 0.5)[1]


def run(wanted):
    rows = []
    for name in filter(wanted, CORNERS):
        corner = CORNERS[name]
        for n in corner.sizes:
            frame = enriched(n, corner.predictors)
            result, ours = timed(lambda: corner.ours(frame), 0.5)  # noqa: B023
            with warnings.catch_warnings(), single_threaded():
                warnings.simplefilter("ignore")
                theirs = corner.plain(frame, result)
            beyond = ours - one_candidate(n)
            verdict = "" if theirs / ours >= 10 or beyond <= 0.005 else "missed"
            cells = [f"{ours:.3g}", f"{theirs:.3g}", f"{theirs / ours:,.1f}", f"{1e3 * beyond:,.0f}", verdict]
            rows.append((theirs / ours, [name, f"{n:,}", *cells]))
    if rows:
        show(
            "Corners, worst first (target: 10, or within 5 ms of a call with one candidate)",
            ["case", "rows", "modsel, s", "plain loop, s", "ratio", "beyond one candidate, ms", "target"],
            [row for _, row in sorted(rows)],
        )
