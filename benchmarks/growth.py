"""How time and memory grow with rows, repeats and candidates."""

import resource
import time

from data import random_subsets, simulate, sized
from measure import peak_bytes, show, timed

import modsel

BASE = {"rows": 20_000, "repeats": 10, "candidates": 20}


def job(response, rows, repeats, candidates):
    frame, formulas = simulate(rows), [response + formula[1:] for formula in random_subsets(candidates)]
    return lambda: modsel.compare(formulas, frame, cv=modsel.KFold(10, repeats))


def run(wanted):
    if wanted("growth"):
        rows = []
        for response, family, scale in (("y", "gaussian", 1), ("z", "binomial", 10)):
            base = BASE | {"rows": BASE["rows"] // scale}
            seconds, peak = timed(job(response, **base))[1], peak_bytes(job(response, **base))
            for name, value in base.items():
                larger = job(response, **base | {name: 10 * value})
                ratios = timed(larger)[1] / seconds, peak_bytes(larger) / peak
                rows.append([family, f"{name}, from {value:,}", *(f"{ratio:.1f}" for ratio in ratios)])
        show("Growth at ten times the input (target: 12)", ["family", "input", "time grows", "memory grows"], rows)
    if wanted("ten million"):
        frame, start = simulate(10_000_000), time.perf_counter()
        modsel.compare(sized((2, 4, 6, 8, 12, 16, 18, 20)), frame)
        seconds, peak = time.perf_counter() - start, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
        print(
            f"\nTen million rows, 8 candidates, default folds: {seconds:.0f} s; the process peaked at {peak:.1f} GiB."
        )
