"""Measure how often modsel's intervals and ties hold the truth, on simulated data.

    python benchmarks/coverage_study.py --jobs 2
    python benchmarks/coverage_study.py --only confirmation --datasets 200

The estimators were designed on scenarios like those marked "tuning". Those marked "confirmation" were written
afterwards. With 1,000 data sets, a coverage near 0.95 has a standard error of 0.007.
"""

import argparse
import zlib
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from scipy import signal, special

import modsel

METHODS = ("stable", "pointwise", "corrected_t")
FRESH_ROWS = 5000

# Each has mean 0 and variance 1.
SHAPES = {
    "normal": lambda rng, size: rng.normal(size=size),
    "t3": lambda rng, size: rng.standard_t(3, size) / np.sqrt(3),
    "t5": lambda rng, size: rng.standard_t(5, size) / np.sqrt(5 / 3),
    "laplace": lambda rng, size: rng.laplace(size=size) / np.sqrt(2),
    "gamma": lambda rng, size: (rng.gamma(3, size=size) - 3) / np.sqrt(3),
    "exponential": lambda rng, size: rng.exponential(size=size) - 1,
    "lognormal": lambda rng, size: (rng.lognormal(size=size) - np.exp(0.5)) / np.sqrt(np.e * (np.e - 1)),
}


@dataclass(frozen=True)
class Population:
    """A linear, logistic or Poisson model of y on x1, x2, ..., with one slope for each."""

    n: int
    slopes: tuple[float, ...]
    predictors: str = "normal"
    errors: str = "normal"
    spread: float = 0.0  # how fast the error's SD grows with |x2|
    weighted: bool = False
    group_size: int = 1  # half of the variance of predictors and errors is shared within a group
    autocorrelation: float = 0.0
    log_odds: float | None = None  # the intercept of a binary response
    counts: bool = False

    def draw(self, rng):
        group = np.arange(self.n) // self.group_size
        x = self._columns(rng, self.predictors, len(self.slopes), group)
        error = self._columns(rng, self.errors, 1, group)[:, 0]
        weight = rng.lognormal(size=self.n) if self.weighted else np.ones(self.n)
        linear = x @ np.array(self.slopes)
        if self.counts:
            y = rng.poisson(np.exp(1 + linear))
        elif self.log_odds is None:
            y = linear + error * (1 + self.spread * (np.abs(x[:, 1]) - 0.8)) / np.sqrt(weight)
        else:
            y = (rng.random(self.n) < special.expit(self.log_odds + linear)).astype(int)
        columns = {f"x{j + 1}": column for j, column in enumerate(x.T)}
        design = {"weight": weight, "group": group, "time": np.arange(self.n)}
        design |= {"east": group % 6 + np.arange(self.n) % self.group_size / self.group_size, "north": group // 6}
        return pd.DataFrame({"y": y, "skewed": np.exp(1.5 * x[:, 0]), **columns, **design})

    def _columns(self, rng, shape, count, group):
        values = SHAPES[shape](rng, (self.n, count))
        if self.group_size > 1:
            values = (values + rng.normal(size=(group[-1] + 1, count))[group]) / np.sqrt(2)
        if rho := self.autocorrelation:
            values[1:] *= np.sqrt(1 - rho**2)
            values = signal.lfilter([1], [1, -rho], values, axis=0)
        return values


@dataclass(frozen=True)
class Scenario:
    stage: str
    name: str
    population: Population
    formulas: list[str]
    options: dict = field(default_factory=dict)

    def datasets(self, count):
        """Yield a seed for the folds, a data set, and the generator that drew it."""
        for seed in range(count):
            rng = np.random.default_rng([zlib.crc32(self.name.encode()), seed])
            yield seed, self.population.draw(rng), rng


def stage(name, *rows):
    return [Scenario(name, *row) for row in rows]


def formula(*columns):
    return "y ~ " + " + ".join(f"x{column}" for column in columns)


def singles(count):
    return [formula(j + 1) for j in range(count)]


def growing(count):
    return [formula(*range(1, j + 2)) for j in range(count)]


EXTRA = growing(2)
RIVALS = [formula(1, 2), formula(1, 3)]
FIVE_MORE = [formula(1), formula(1, 2, 3, 4, 5, 6)]
ONE_REPEAT = {"cv": modsel.KFold(10)}
TWO_REPEATS = {"cv": modsel.KFold(10, repeats=2)}
GROUPED = {"cv": modsel.KFold(10, repeats=10, groups="group")}
FORWARD = {"cv": modsel.WalkForward("time")}
SPATIAL = {"cv": modsel.SpatialBlocks("east", "north", 1, buffer=0.25)}
PATHS = {"cv": modsel.CombinatorialPurged("time")}

DIFFERENCES = stage(
    "tuning",
    ("no effect", Population(200, (1, 0)), EXTRA),
    ("weak effect", Population(50, (1, 0.42)), EXTRA),
    ("strong effect, MSE", Population(50, (1, 1)), EXTRA, {"by": "mse"}),
    ("weak effect, many rows", Population(2000, (1, 0.056)), EXTRA, TWO_REPEATS),
    ("non-nested", Population(200, (1, 0.5, 0.4)), RIVALS),
    ("t(3) errors", Population(100, (1, 0.3), errors="t3"), EXTRA),
    ("lognormal predictors", Population(100, (1, 0.5), predictors="lognormal"), EXTRA),
    ("exponential predictors, MSE", Population(50, (1, 0.7), predictors="exponential"), EXTRA, {"by": "mse"}),
    ("leave-one-out", Population(100, (1, 0.25)), EXTRA, {"cv": modsel.LeaveOneOut()}),
    ("10 groups", Population(200, (1, 0.5), group_size=20), EXTRA, GROUPED),
    ("AR(0.8), combinatorial", Population(300, (1, 0.4), autocorrelation=0.8), EXTRA, PATHS),
    ("log loss, weak effect", Population(200, (1, 0.4), log_odds=0), EXTRA, TWO_REPEATS),
) + stage(
    "confirmation",
    ("five weak effects", Population(80, (1, 0.2, 0.2, 0.2, 0, 0)), FIVE_MORE),
    ("non-nested, far apart", Population(500, (1, 0.7, 0.2)), RIVALS),
    ("Laplace errors, MAE", Population(150, (1, 0.35), errors="laplace"), EXTRA, {"by": "mae"}),
    ("gamma predictors and errors", Population(120, (1, 0.4), predictors="gamma", errors="gamma"), EXTRA),
    ("unequal variance", Population(250, (1, 0.3), spread=1), EXTRA),
    ("weights", Population(80, (1, 0.35), weighted=True), EXTRA, {"weights": "weight"}),
    ("one repeat", Population(70, (1, 0.35)), EXTRA, ONE_REPEAT),
    ("25 groups", Population(200, (1, 0.4), group_size=8), EXTRA, GROUPED),
    ("AR(0.7), walk-forward", Population(400, (1, 0.6), autocorrelation=0.7), EXTRA, FORWARD),
    ("AR(0.4), combinatorial", Population(150, (1, 0.35), autocorrelation=0.4), EXTRA, PATHS),
    ("log loss, rare event", Population(300, (1, 0.6), log_odds=-2), EXTRA, ONE_REPEAT),
    ("30 spatial blocks", Population(300, (1, 0.4), group_size=10), EXTRA, SPATIAL),
    ("Poisson log loss", Population(150, (0.4, 0.12), counts=True), EXTRA, {"family": "poisson", **TWO_REPEATS}),
    ("AUC", Population(150, (0.5, 1), log_odds=-0.5), EXTRA, {"by": "auc", **TWO_REPEATS}),
)

# The first formula is the truly best, or one of several. Where the name says "twice", the last has twice its RMSE.
TIES = stage(
    "tuning",
    ("two equals", Population(100, (0.5, 0.5)), singles(2)),
    ("30 equals", Population(100, (0.3,) * 30), singles(30), ONE_REPEAT),
    ("twice the RMSE", Population(100, (1, 1.73)), EXTRA[::-1]),
    ("over twice the RMSE, wild predictions", Population(100, (2, 1)), [formula(1, 2), "y ~ skewed"]),
) + stage(
    "confirmation",
    ("three equals, skewed", Population(300, (0.8,) * 3, predictors="exponential"), singles(3)),
    ("six equals, 15 groups", Population(150, (0.6,) * 6, group_size=10), singles(6), GROUPED),
    ("twice the RMSE, 12 models", Population(100, (1.73,) + (0,) * 10, errors="t5"), [*growing(11), formula(2)]),
)

INTERVALS = stage(
    "tuning",
    ("four nested models", Population(75, (1, 0.3, 0.2, 0)), growing(4)),
    ("t(5) errors", Population(150, (1, 0.3, 0), errors="t5"), growing(3)),
) + stage(
    "confirmation",
    ("45 groups", Population(225, (1, 0.4), group_size=5), EXTRA),
    ("AR(0.5)", Population(450, (1, 0.2), autocorrelation=0.5), EXTRA),
    ("binary", Population(240, (1.2, 0.5), log_odds=-0.5), EXTRA, {"metrics": ["auc", "accuracy"]}),
)


def difference_rows(scenario, count):
    """The interval is for the second formula's CV score less the first's, averaged over data sets."""
    row = {}
    for method in METHODS:
        try:
            pairs = [signed_difference(scenario, method, seed, frame) for seed, frame, _ in scenario.datasets(count)]
        except modsel.ModselError:
            if method == "stable":
                raise
            row[method] = row[f"{method} SE/SD"] = np.nan
            continue
        diff, se = np.transpose(pairs)
        row[method] = np.mean(np.abs(diff - np.nanmean(diff)) <= 1.96 * se)
        row[f"{method} SE/SD"] = np.nanmean(se) / np.nanstd(diff, ddof=1)
    return [row]


def signed_difference(scenario, method, seed, frame):
    table = modsel.compare(scenario.formulas, frame, se=method, seed=seed, progress=False, **scenario.options).table
    first, second = table.loc[scenario.formulas, "diff"]
    return second - first, table["diff_se"].iloc[1]  # the second row is the one that lost


def tie_rows(scenario, count):
    tied = []
    for seed, frame, _ in scenario.datasets(count):
        table = modsel.compare(scenario.formulas, frame, seed=seed, progress=False, **scenario.options).table
        tied.append(table.loc[scenario.formulas, "tied"].fillna(False).to_numpy(bool))
    rate = np.mean(tied, axis=0)
    worse = rate[-1] if "twice" in scenario.name else np.nan
    return [{"candidates": len(rate), "best is tied": rate[0], "far worse is tied": worse}]


def interval_rows(scenario, count):
    """Seal a third of the rows, assess the selection on the rest, then run the final test."""
    population = scenario.population
    structure = {
        "groups": "group" if population.group_size > 1 else None,
        "time": "time" if population.autocorrelation else None,
    }
    assessed, tested, truths = [], [], []
    for seed, frame, rng in scenario.datasets(count):
        split = modsel.holdout(frame, test=1 / 3, seed=seed, **structure)
        study = modsel.nested(scenario.formulas, split, cv=5, seed=seed, progress=False, **scenario.options)
        test = study.final_test()
        fresh = replace(population, n=FRESH_ROWS).draw(rng)
        assessed.append(study.table)
        tested.append(test.table)
        truths.append(true_scores(population, fresh["y"], test.predict(fresh)))
    rows = []
    for metric, truth in pd.DataFrame(truths).items():
        nested, final = (pd.DataFrame([table.loc[metric] for table in tables]) for tables in (assessed, tested))
        rows.append(
            {
                "metric": metric,
                "nested: expected score": coverage(nested, nested["estimate"].mean()),
                "nested: chosen model": coverage(nested, truth.to_numpy()),
                "final test: chosen model": coverage(final, truth.to_numpy()),
            }
        )
    return rows


def true_scores(population, y, prediction):
    if population.log_odds is None:
        return {"rmse": np.sqrt(np.mean((y - prediction) ** 2))}
    return modsel.binary_metrics(y, prediction)[["log_loss", "auc", "accuracy"]].to_dict()


def coverage(intervals, truth):
    return np.mean((intervals["low"].to_numpy() <= truth) & (truth <= intervals["high"].to_numpy()))


def markdown(table):
    def cell(value):
        if isinstance(value, float):
            return "" if np.isnan(value) else f"{value:.3f}"
        return str(value)

    rows = [table.columns, ["---"] * table.shape[1], *table.itertuples(index=False)]
    return "\n".join("| " + " | ".join(map(cell, row)) + " |" for row in rows)


def summary(table):
    stages = table.groupby("set", sort=False)
    worst = stages[list(METHODS)].min().add_suffix(": worst coverage")
    ratio = stages[[f"{method} SE/SD" for method in METHODS]].median().add_suffix(": median")
    return worst.join(ratio).T.rename_axis("").reset_index()


STUDIES = (
    ("Coverage of diff +- 1.96 diff_se, and mean SE over true SD", DIFFERENCES, difference_rows),
    ("How often a candidate is tied", TIES, tie_rows),
    ("Coverage of the intervals of nested and final_test", INTERVALS, interval_rows),
)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--datasets", type=int, default=1000, help="data sets for each scenario")
    parser.add_argument("--jobs", type=int, default=1, help="scenarios to run at once")
    parser.add_argument("--only", default="", help="run the scenarios whose set or name contains this text")
    args = parser.parse_args()
    if args.datasets < 2:
        parser.error("--datasets must be at least 2")
    studies = [
        (title, chosen, measure)
        for title, scenarios, measure in STUDIES
        if (chosen := [s for s in scenarios if args.only.lower() in f"{s.stage} {s.name}".lower()])
    ]
    if not studies:
        parser.error(f"no scenario matches {args.only!r}")
    for title, scenarios, measure in studies:
        results = Parallel(args.jobs)(delayed(measure)(scenario, args.datasets) for scenario in scenarios)
        table = pd.DataFrame(
            {"set": scenario.stage, "scenario": scenario.name, "n": scenario.population.n, **row}
            for scenario, rows in zip(scenarios, results, strict=True)
            for row in rows
        )
        print(f"## {title}\n\n{markdown(table)}\n", flush=True)
        if measure is difference_rows:
            print(f"{markdown(summary(table))}\n", flush=True)


if __name__ == "__main__":
    main()
