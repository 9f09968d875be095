"""The scenarios of the coverage study.

The estimators were designed on those marked "tuning". Those marked "confirmation" were written once they were fixed,
as were those marked "mixed", which have random effects.
"""

import zlib
from dataclasses import dataclass, field

import numpy as np
from populations import Population
from sklearn.linear_model import Ridge
from sklearn.neighbors import KNeighborsRegressor
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

import modsel


@dataclass(frozen=True)
class Scenario:
    stage: str
    name: str
    population: Population
    candidates: list
    options: dict = field(default_factory=dict)

    def datasets(self, count):
        """Yield a seed for the folds, a data set, and the generator that drew it."""
        for seed in range(count):
            rng = np.random.default_rng([zlib.crc32(self.name.encode()), seed])
            yield seed, self.population.draw(rng), rng

    def compare(self, frame, seed, **options):
        """The candidates are named "0", "1" and so on."""
        return modsel.compare(
            dict(enumerate(self.candidates)), frame, seed=seed, progress=False, **self.options | options
        )


def stage(name, *rows):
    return [Scenario(name, *row) for row in rows]


def formula(*columns):
    return "y ~ " + " + ".join(f"x{column}" for column in columns)


def singles(count):
    return [formula(j + 1) for j in range(count)]


def growing(count):
    return [formula(*range(1, j + 2)) for j in range(count)]


def more(count):
    return [formula(1), formula(*range(1, count + 2))]


def against(terms, model, *columns):
    return [f"y ~ {terms}", modsel.estimator(model, formula(*columns))]


def folds(k, repeats=1, **options):
    return {"cv": modsel.KFold(k, repeats, **options)}


def forward(splits=5):
    return {"cv": modsel.WalkForward("time", splits)}


def weighted(kind):
    return {"weights": "weight", "weights_type": kind}


EXTRA = growing(2)
RATES = ["sensitivity", "specificity"]
RIVALS = [formula(1, 2), formula(1, 3)]
LEVELS = ["y ~ 1", "y ~ x1 + C(group)"]
TRIALS = [one.replace("y", "cbind(y, misses)") for one in EXTRA]
GROUPED = folds(10, 10, groups="group")
SPATIAL = {"cv": modsel.SpatialBlocks("east", "north", 1, buffer=0.25)}
PATHS = {"cv": modsel.CombinatorialPurged("time")}
MIXED = [f"{one} + (1 | group)" for one in EXTRA]
SLOPES = [MIXED[1], f"{EXTRA[1]} + (x2 | group)"]
CROSSED = [f"{one} + (1 | item)" for one in MIXED]
P = Population

DIFFERENCES = stage(
    "tuning",
    ("no effect", P(200, (1, 0)), EXTRA),
    ("weak effect", P(50, (1, 0.42)), EXTRA),
    ("strong effect, MSE", P(50, (1, 1)), EXTRA, {"by": "mse"}),
    ("non-nested", P(200, (1, 0.5, 0.4)), RIVALS),
    ("20 useless predictors", P(200, (1,) + (0,) * 20), more(20)),
    ("t(3) errors", P(100, (1, 0.3), errors="t3"), EXTRA),
    ("lognormal predictors", P(100, (1, 0.5), predictors="lognormal"), EXTRA),
    ("exponential predictors, MSE", P(50, (1, 0.7), predictors="exponential"), EXTRA, {"by": "mse"}),
    ("leave-one-out", P(100, (1, 0.25)), EXTRA, {"cv": modsel.LeaveOneOut()}),
    ("log loss, weak effect", P(200, (1, 0.4), log_odds=0), EXTRA, folds(10, 2)),
    ("200 trials a row", P(30, (1, 0.2), log_odds=0, trials=200), TRIALS, folds(10)),
    ("10 groups", P(200, (1, 0.5), group_size=20), EXTRA, GROUPED),
    ("levels of 30 held-out groups", P(240, (1.2, 0), group_size=8), LEVELS, folds(10, 2, groups="group")),
    ("AR(0.8), combinatorial", P(300, (1, 0.4), autocorrelation=0.8), EXTRA, PATHS),
    ("5 periods", P(5000, (1, 0.3), periods=5), EXTRA, forward(4)),
    ("12 periods", P(2400, (1, 0.3), periods=12), EXTRA, forward()),
    ("12 periods, persistent drift", P(2400, (1, 0.5), periods=12, drift=0.15, persistence=0.5), EXTRA, forward()),
    ("5 neighbours", P(500, (1, 0), curve=1), against("ns(x1, 6)", KNeighborsRegressor(), 1), folds(5)),
    ("AUC, no effect", P(200, (0,), log_odds=0), ["y ~ 1", formula(1)], {"by": "auc"}),
    ("a tree of depth 3", P(200, (1, 0.5)), against("x1 + x2", DecisionTreeRegressor(max_depth=3), 1, 2), folds(10, 3)),
    ("heavy ridge", P(200, (1, 1, 1)), against("x1 + x2 + x3", Ridge(60), 1, 2, 3), folds(5)),
) + stage(
    "confirmation",
    ("four weak effects", P(120, (1, 0.2, 0.2, 0.15, 0.15)), more(4)),
    ("non-nested, 4 SDs apart", P(300, (1, 0.65, 0.3)), RIVALS),
    ("12 useless predictors", P(90, (1,) + (0,) * 12), more(12), folds(10, 3)),
    ("Laplace errors, MAE", P(300, (1, 0.45), errors="laplace"), EXTRA, {"by": "mae"}),
    ("t(5) errors", P(250, (1, 0.55), errors="t5"), EXTRA),
    ("gamma predictors and errors", P(200, (1, 0.5), predictors="gamma", errors="gamma"), EXTRA),
    ("exponential predictors", P(300, (1, 0.5), predictors="exponential"), EXTRA),
    ("lognormal predictors, 400 rows", P(400, (1, 0.4), predictors="lognormal"), EXTRA),
    ("unequal variance", P(400, (1, 0.45), spread=1), EXTRA),
    ("one repeat", P(120, (1, 0.55)), EXTRA, folds(5)),
    ("precision weights", P(150, (1, 0.45), weights="precision"), EXTRA, weighted("precision")),
    ("frequency weights", P(1500, (1, 0.55), log_odds=-0.5, weights="frequency"), EXTRA, weighted("frequency")),
    ("sampling weights", P(900, (1, 0.5), weights="sampling"), EXTRA, weighted("sampling")),
    (
        "weighted AUC",
        P(1500, (0.6, 0.7), log_odds=-1.5, weights="sampling"),
        EXTRA,
        {"by": "auc", **weighted("sampling")},
    ),
    ("AUC", P(250, (0.5, 1.1), log_odds=-0.5), EXTRA, {"by": "auc", **folds(10, 2)}),
    ("log loss, rare event", P(1500, (1, 0.7), log_odds=-3.5), EXTRA, folds(10)),
    ("Poisson log loss", P(300, (0.4, 0.25), counts=True), EXTRA, {"family": "poisson", **folds(10, 2)}),
    ("40 trials a row", P(80, (0.8, 0.3), log_odds=-1, trials=40), TRIALS),
    ("40 groups", P(240, (1, 0.7), group_size=6), EXTRA, GROUPED),
    ("levels of 20 held-out groups", P(200, (1.4, 0), group_size=10, shared=0.3), LEVELS, folds(5, groups="group")),
    ("36 spatial blocks", P(360, (1, 0.7), group_size=10, shared=0.3), EXTRA, SPATIAL),
    ("AR(0.6), walk-forward", P(500, (1, 0.6), autocorrelation=0.6), EXTRA, forward()),
    ("AR(0.3), combinatorial", P(240, (1, 0.5), autocorrelation=0.3), EXTRA, PATHS),
    ("Sharpe ratio", P(1000, (0.05, 0.28)), EXTRA, {"by": modsel.sharpe("y"), **forward()}),
    ("4 periods", P(2000, (1, 0.3), periods=4), EXTRA, forward(3)),
    ("6 periods, drift", P(3000, (1, 0.45), periods=6, drift=0.1), EXTRA, forward()),
    ("18 periods, drift", P(1800, (1, 0.4), periods=18, drift=0.15), EXTRA, forward()),
    ("60 periods, persistent drift", P(1800, (1, 0.5), periods=60, drift=0.2, persistence=0.5), EXTRA, forward()),
    ("3 neighbours", P(300, (0.5, 0), curve=1.2), against("ns(x1, 7)", KNeighborsRegressor(3), 1), folds(10, 2)),
    ("a full tree", P(150, (1, 0.3), curve=0.7), against("ns(x1, 5) + x2", DecisionTreeRegressor(), 1, 2), folds(5, 2)),
    (
        "a tree of classes",
        P(400, (1.5, 1), log_odds=0),
        against("x1 + x2", DecisionTreeClassifier(min_samples_leaf=15), 1, 2),
        {"by": "brier", **folds(5, 2)},
    ),
)
DIFFERENCES += stage(
    "mixed",
    ("known groups, no effect", P(240, (1, 0), group_size=8), MIXED, folds(10, 2)),
    ("known groups, an effect", P(240, (1, 0.4), group_size=8), MIXED, folds(10, 2)),
    ("slopes that vary, unmodelled", P(600, (1, 0.4), group_size=30, slopes_vary=0.4), MIXED, folds(10)),
    ("a random slope", P(400, (1, 0.4), group_size=16, slopes_vary=0.4), SLOPES, folds(10)),
    ("a random intercept or none", P(400, (1, 0.4), group_size=20), [EXTRA[1], MIXED[1]], folds(10)),
    ("8 known groups", P(160, (1, 0.4), group_size=20, slopes_vary=0.3), MIXED, folds(5)),
    ("new groups, log loss", P(240, (1, 0.4), group_size=8), MIXED, folds(5, groups="group") | {"by": "log_loss"}),
    ("logistic, slopes that vary", P(600, (1, 0.6), group_size=20, slopes_vary=0.5, log_odds=0), MIXED, folds(5)),
    ("30 groups crossed with 20 items", P(600, (1, 0.5), group_size=20, slopes_vary=0.3, items=20), CROSSED, folds(5)),
)

# The first candidate is the truly best, or one of several. Where the name says "twice", the last has twice its RMSE.
TIES = stage(
    "tuning",
    ("two equals", P(100, (0.5, 0.5)), singles(2)),
    ("30 equals", P(100, (0.3,) * 30), singles(30), folds(10)),
    ("twice the RMSE", P(100, (1, 1.73)), EXTRA[::-1]),
    ("over twice the RMSE, wild predictions", P(100, (2, 1)), [formula(1, 2), "y ~ skewed"]),
) + stage(
    "confirmation",
    ("three equals, skewed", P(300, (0.8,) * 3, predictors="exponential"), singles(3)),
    ("six equals, 15 groups", P(150, (0.6,) * 6, group_size=10), singles(6), GROUPED),
    ("four equals, 5 periods", P(1000, (0.5,) * 4, periods=5), singles(4), forward(4)),
    ("four equals, AR(0.7)", P(200, (0.5,) * 4, autocorrelation=0.7), singles(4), forward()),
    (
        "two equal trees",
        P(150, (1, 1)),
        [modsel.estimator(DecisionTreeRegressor(max_depth=3), one) for one in singles(2)],
        folds(5),
    ),
    ("twice the RMSE, 12 models", P(100, (1.73,) + (0,) * 10, errors="t5"), [*growing(11), formula(2)]),
)

INTERVALS = stage(
    "tuning",
    ("four nested models", P(75, (1, 0.3, 0.2, 0)), growing(4)),
    ("t(5) errors", P(150, (1, 0.3, 0), errors="t5"), growing(3)),
    ("a threshold of one half", P(900, (1, 0.3), log_odds=-0.5), EXTRA, {"metrics": RATES}),
    ("a learned threshold", P(900, (1, 0.3), log_odds=-1.5), EXTRA, {"metrics": RATES, "costs": {"fn": 4, "fp": 1}}),
    ("a weak classifier", P(300, (0.25, 0), log_odds=0), EXTRA, {"metrics": ["brier", "auc"]}),
    ("a rare event", P(1200, (1, 0.3), log_odds=-4.5), EXTRA, {"metrics": ["log_loss"]}),
    ("a full tree alone", P(300, (1, 0.3)), against("1", DecisionTreeRegressor(), 1, 2)[1:]),
) + stage(
    "confirmation",
    ("Laplace errors", P(120, (1, 0.3), errors="laplace"), EXTRA),
    ("gamma errors", P(240, (1, 0.3), errors="gamma"), EXTRA),
    ("45 groups", P(225, (1, 0.4), group_size=5), EXTRA),
    ("AR(0.5)", P(450, (1, 0.2), autocorrelation=0.5), EXTRA),
    ("6 periods, of which 2 test", P(600, (1, 0.3), periods=6), EXTRA, {"cv": "auto"}),
    ("binary", P(240, (1.2, 0.5), log_odds=-0.5), EXTRA, {"metrics": ["log_loss", "auc", "accuracy"]}),
)
