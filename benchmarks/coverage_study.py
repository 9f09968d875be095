"""Measure how often modsel's intervals and ties hold the truth, how wide they are, and what they can exclude.

    python benchmarks/coverage_study.py --jobs 2
    python benchmarks/coverage_study.py --only confirmation --datasets 200

With 1,000 data sets, a coverage near 0.95 has a standard error of 0.007.
"""

import argparse
from dataclasses import replace

import numpy as np
import other_errors
import pandas as pd
from joblib import Parallel, delayed
from scenarios import DIFFERENCES, INTERVALS, TIES
from scipy import stats

import modsel

FRESH_ROWS = 5000
OTHERS = ("weak effect", "20 useless predictors", "lognormal predictors", "heavy ridge")


def difference_rows(scenario, count):
    """The interval is for the second candidate's CV score less the first's, averaged over data sets."""
    found = []
    for seed, frame, _ in scenario.datasets(count):
        result = scenario.compare(frame, seed)
        table = result.table  # its second row is the one that lost
        found.append((table["diff"]["1"] - table["diff"]["0"], table["diff_se"].iloc[1], *table["tied"][["0", "1"]]))
    diff, se, *tied = np.transpose(found)
    truth, sd, units = diff.mean(), diff.std(ddof=1), result._standings.scores.units.count
    allowance = stats.t.ppf(0.975, units - 1) / 1.96 if units < 10 else 1
    better, worse = tied if truth > 0 else tied[::-1]
    row = {"SDs apart": abs(truth) / sd, "coverage": np.mean(np.abs(diff - truth) <= 1.96 * se)}
    return [row | {"SE/SD": np.median(se) / sd / allowance, "best tied": better.mean(), "worse out": 1 - worse.mean()}]


def other_rows(scenario, count):
    means, found = zip(
        *(other_errors.intervals(scenario, frame, seed) for seed, frame, _ in scenario.datasets(count)), strict=True
    )
    rows = []
    for method in found[0]:
        low, high = np.transpose([intervals[method] for intervals in found])
        covered = np.mean((low <= np.mean(means)) & (np.mean(means) <= high))
        rows.append({"method": method, "coverage": covered, "SE/SD": np.median(high - low) / 3.92 / np.std(means)})
    return rows


def tie_rows(scenario, count):
    tied = [scenario.compare(frame, seed).table["tied"] for seed, frame, _ in scenario.datasets(count)]
    rate = pd.concat(tied, axis=1).mean(axis=1)
    worse = rate[str(len(rate) - 1)] if "twice" in scenario.name else np.nan
    return [{"candidates": len(rate), "best tied": rate["0"], "far worse tied": worse}]


def interval_rows(scenario, count):
    """Seal a third of the rows, assess the selection on the rest, then run the final test."""
    population = scenario.population
    structure = {
        "groups": "group" if population.group_size > 1 else None,
        "time": "time" if population.autocorrelation or population.periods else None,
    }
    assessed, tested, truths = [], [], []
    for seed, frame, rng in scenario.datasets(count):
        split = modsel.holdout(frame, test=1 / 3, seed=seed, **structure)
        study = modsel.nested(scenario.candidates, split, seed=seed, progress=False, **{"cv": 5} | scenario.options)
        test = study.final_test()
        fresh = replace(population, n=FRESH_ROWS).draw(rng)
        assessed.append(study.table)
        tested.append(test.table)
        truths.append(true_scores(scenario, fresh["y"], test.predict(fresh), test.threshold))
    rows = []
    for metric, truth in pd.DataFrame(truths).items():
        nested, final = (pd.DataFrame([table.loc[metric] for table in tables]) for tables in (assessed, tested))
        row = {"metric": metric, "nested": coverage(nested, nested["estimate"].mean())}
        width = (final["high"] - final["low"]).median() / 3.92 / np.std(final["estimate"].to_numpy() - truth.to_numpy())
        rows.append(row | {"final test": coverage(final, truth.to_numpy()), "final test SE/SD": width})
    return rows


def true_scores(scenario, y, prediction, threshold):
    if scenario.population.log_odds is None:
        return {"rmse": np.sqrt(np.mean((y - prediction) ** 2))}
    return modsel.binary_metrics(y, prediction, threshold)[scenario.options["metrics"]].to_dict()


def coverage(intervals, truth):
    return np.mean((intervals["low"].to_numpy() <= truth) & (truth <= intervals["high"].to_numpy()))


def markdown(table):
    def cell(name, value):
        if not isinstance(value, float):
            return str(value)
        return "" if np.isnan(value) else f"{value:.{1 if name == 'SDs apart' else 2 if 'SE/SD' in name else 3}f}"

    rows = [
        table.columns,
        ["---"] * table.shape[1],
        *(map(cell, table, row, strict=True) for row in table.itertuples(index=False)),
    ]
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)


STUDIES = {  # each with the column by which its worst cases come first
    "differences": (DIFFERENCES, difference_rows, "coverage"),
    "ties": (TIES, tie_rows, "best tied"),
    "intervals": (INTERVALS, interval_rows, "final test"),
    "other methods": ([scenario for scenario in DIFFERENCES if scenario.name in OTHERS], other_rows, None),
}


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--datasets", type=int, default=1000, help="data sets for each scenario")
    parser.add_argument("--jobs", type=int, default=1, help="scenarios to run at once")
    parser.add_argument("--only", default="", help="run the scenarios whose study, set or name contains this text")
    args = parser.parse_args()
    if args.datasets < 2:
        parser.error("--datasets must be at least 2")
    studies = [
        (title, chosen, measure, worst)
        for title, (scenarios, measure, worst) in STUDIES.items()
        if (chosen := [s for s in scenarios if args.only.lower() in f"{title} {s.stage} {s.name}".lower()])
    ]
    if not studies:
        parser.error(f"no scenario matches {args.only!r}")
    for title, scenarios, measure, worst in studies:
        results = Parallel(args.jobs)(delayed(measure)(scenario, args.datasets) for scenario in scenarios)
        table = pd.DataFrame(
            {"set": scenario.stage, "scenario": scenario.name, "n": scenario.population.n, **row}
            for scenario, rows in zip(scenarios, results, strict=True)
            for row in rows
        )
        print(f"## {title}\n\n{markdown(table if worst is None else table.sort_values(worst))}\n", flush=True)


if __name__ == "__main__":
    main()
