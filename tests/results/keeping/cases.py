"""A fit of every kind that a file can hold."""

from functools import cache

import numpy as np
import pandas as pd
from scipy.special import expit

from modsel import KFold, SpatialBlocks, WalkForward, compare, estimator, glm, lasso, quantile_loss, ridge, subsets


def rows(n=240, seed=0):
    rng = np.random.default_rng(seed)
    x, z, u = rng.normal(size=(3, n))
    site, firm = rng.integers(12, size=n), rng.integers(110, size=n)
    eta = 0.6 * x - 0.4 * z + np.sin(2 * x) / 2 + np.cos(site) / 2
    exposure, trials = rng.uniform(0.5, 2, n), rng.integers(3, 9, n)
    hits = rng.binomial(trials, rng.beta(8 * expit(eta), 8 * expit(-eta)))
    frame = pd.DataFrame({"x": x, "z": z, "u": u, "exposure": exposure, "w": rng.uniform(0.5, 2, n)}).round(3)
    return frame.assign(
        y=(eta + rng.normal(0, 0.5, n)).round(3),
        amount=np.exp(eta / 2 + rng.normal(0, 0.3, n)).round(3),
        event=np.where(rng.random(n) < expit(eta), "yes", "no"),
        count=rng.negative_binomial(3, 3 / (3 + exposure * np.exp(eta + 1))) * (rng.random(n) < 0.8),
        claim=(rng.gamma(2, np.exp(eta / 2)) * (rng.random(n) < 0.6)).round(3),
        share=rng.beta(6 * expit(eta), 6 * expit(-eta)).clip(0.01, 0.99).round(3),
        grade=pd.cut(eta + rng.logistic(size=n), [-np.inf, -1, 0, 1, np.inf], labels=["d", "c", "b", "a"]),
        party=np.array(["red", "blue", "green"])[np.digitize(eta + rng.logistic(size=n), [-0.5, 0.7])],
        hits=hits,
        misses=trials - hits,
        times=rng.integers(1, 4, n),
        g=rng.choice(["a", "b", "c"], n),
        h=rng.choice(["left", "right"], n),
        flag=rng.random(n) < 0.4,
        site=site,
        firm=np.arange(n) % 110 if n > 110 else firm,
        hour=rng.integers(24, size=n),
        gappy=frame["u"].mask(rng.random(n) < 0.15),
        day=pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(700, size=n), "D"),
    )


class Rates:
    """An estimator that learns nothing, so that no library's version matters to it."""

    def fit(self, x, y, sample_weight=None):
        return self

    def predict(self, x):
        return np.exp(x["x"] / 2) + x["g"].cat.codes + x["gappy"].isna()


def bend(x):
    return np.maximum(x - 0.2, 0)


DATA = rows()
USING = {"bend": bend, "rates": Rates()}
BY_SITE = {"cv": KFold(3, groups="site")}

# Candidates, with any options. Without `cv`, there are no folds.
CASES = {
    "line": ("y ~ x + g * flag + day", {}),
    "no intercept": ("y ~ 0 + x + g", {}),
    "mean alone": ("y ~ 1", {}),
    "splines": ("y ~ ns(x, 3) * h + bs(z, 5) + rcs(u, 4)", {}),
    "patsy splines": ("y ~ cr(x, df=4, constraints='center') + cc(hour, df=3, constraints='center')", {}),
    "product of bases": ("y ~ te(cr(x, df=3), cr(z, df=3), constraints='center')", {}),
    "learned": ("y ~ poly(impute(gappy), 3) + scale(x) + winsorize(z) + I(u > median(u)) + cut(w, 3)", {}),
    "quantile bins": ("y ~ cut(x, quantile(x), include.lowest=TRUE) + I(z - z.mean()) + poly(u, 2, raw=TRUE)", {}),
    "contrasts": ("y ~ C(g, Sum) + ordered(times) + relevel(h, 'right') + factor(flag, labels=c('off', 'on'))", {}),
    "methods": ("y ~ np.maximum(x, 0) + z.clip(-1, 1) + g.map({'a': 1, 'b': 2, 'c': 4}) + day.dt.month", {}),
    "aliased": ("y ~ x + I(2 * x) + g", {}),
    "logarithm": ("log(amount) ~ x + z", {}),
    "smeared": (["log10(amount + 1) ~ x + z", "amount ~ 1"], {}),
    "smeared root": (["sqrt(amount) ~ x + z", "amount ~ 1"], {}),
    "precisions": ("y ~ x", {"weights": "w", "metrics": ["crps", quantile_loss(0.9)]}),
    "sampling": ("event ~ x + g", {"weights": "w", "weights_type": "sampling"}),
    "frequencies": ("count ~ x", {"weights": "times", "weights_type": "frequency", "family": "poisson"}),
    "jackknife": ("y ~ x + C(site)", BY_SITE),
    "in time": ("y ~ x", {"cv": WalkForward("day", 2)}),
    "in space": ("y ~ x", {"cv": SpatialBlocks("z", "u", 1.0, 2)}),
    "absorbed": ("y ~ x + C(firm) + h", {}),
    "absorbed by groups": ("y ~ x + C(firm) + I(firm > 50)", BY_SITE),
    "probit": (glm("event ~ x + z", "binomial", "probit"), {"metrics": "net_benefit"}),
    "trials": ("cbind(hits, misses) ~ x", {}),
    "separated": ("event ~ x + g", {}),
    "exposure": (glm("count ~ x + offset(log(exposure))", "negbin"), {"metrics": "calibration_slope"}),
    "quasi": (glm("count ~ x + g", "quasipoisson"), {}),
    "gamma": (glm("amount ~ x", "gamma", "log"), {}),
    "inverse gaussian": (glm("amount ~ g", "inverse_gaussian"), {}),
    "dispersion": (glm("y ~ x", "gaussian", dispersion="~ z"), {}),
    "inflated": (glm("count ~ x + offset(log(exposure))", "negbin", zero="~ h"), {}),
    "count hurdle": (glm("count ~ x", "negbin", hurdle="~ z", dispersion="~ h"), {}),
    "poisson hurdle": (glm("count ~ x", "poisson", hurdle="~ 1"), {}),
    "gamma hurdle": (glm("claim ~ x", "gamma", "log", hurdle="~ ."), {}),
    "tweedie": (glm("claim ~ x", "tweedie", power=1.4), {}),
    "beta": (glm("share ~ x", "beta"), {}),
    "betabinomial": (glm("cbind(hits, misses) ~ x", "betabinomial"), {}),
    "ordinal": ("grade ~ x + g", {}),
    "multinomial": ("party ~ x + h", {}),
    "slopes": ("y ~ x + (x | site)", {}),
    "crossed": ("y ~ x + (1 | site) + (1 | hour) + (0 + z | h:g)", {}),
    "mixed logit": ("event ~ x + (1 | site)", {}),
    "mixed and smeared": (["log(amount) ~ x + (1 | site)", "amount ~ 1"], {}),
    "mixed ordinal": ("grade ~ x + (1 | site)", {}),
    "mixed inflated": (glm("count ~ x + (1 | site)", "poisson", zero="~ 1"), {}),
    "smooths": ("y ~ s(x) + s(hour, bs='cc', k=6, knots=c(0, 24)) + g", {}),
    "smooths by": ("y ~ h + s(x, by=h, k=6) + s(z, by=u, k=4)", {}),
    "surface": ("event ~ te(x, z, k=3)", {}),
    "smooth ordinal": ("grade ~ s(x, k=5)", {}),
    "mixed smooth": ("y ~ s(x, k=6) + (1 | site)", {}),
    "lasso": (lasso("y ~ x + z + u + g"), {"cv": 3}),
    "ridge": (ridge("event ~ x + z + g", penalties=0.05), {}),
    "lasso of classes": (lasso("party ~ x + z + u", penalties=0.02), {}),
    "average": (["y ~ x + z", "y ~ x + z + u", "y ~ x + z + g"], {"rule": "average"}),
    "average of subsets": (subsets("y ~ x + z + u + g + w"), {"rule": "average"}),
    "average of aliased subsets": (subsets("y ~ x + z + I(x + z)"), {"rule": "average"}),
    "average of logits": (subsets("event ~ x + z + u"), {"rule": "average"}),
    "stack": (["amount ~ s(x)", "log(amount) ~ z + (1 | site)"], {"rule": "stack", "cv": 3}),
    "stack of classes": (["party ~ x", "party ~ z"], {"rule": "stack", "cv": 3}),
    "own function": ("y ~ x + bend(x)", {}),
    "estimator": ({"rates": estimator(Rates(), "count ~ x + g + gappy + offset(log(exposure))", raw=True)}, {"cv": 2}),
    "isotonic": ("event ~ x + z", {"calibrate": "isotonic", "costs": {"fn": 3, "fp": 1}, "cv": 3}),
    "platt": ("event ~ x + z", {"calibrate": "platt", "threshold": 0.3, "cv": 3}),
}


def data_for(name):
    return DATA.assign(event=DATA["event"].mask(DATA["g"] == "c", "no")) if name == "separated" else DATA


@cache
def fit_of(name):
    candidates, options = CASES[name]
    return compare(candidates, data_for(name), **{"cv": None, **options}).chosen
