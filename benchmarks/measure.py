"""Time and memory, and the tables that show them."""

import gc
import subprocess
import tempfile
import time
import tracemalloc
from pathlib import Path

import numpy as np
from tabulate import tabulate
from threadpoolctl import threadpool_limits

HEADERS = ["workload", "peer", "modsel, ms", "peer, ms", "ratio", "target", "answers differ by"]


def timed(job, budget=3.0):
    """The job's answer and its least time, over as many runs as fit the budget in seconds."""
    times, stop = [], time.perf_counter() + budget
    while not times or (time.perf_counter() + min(times) < stop and len(times) < 50):
        gc.collect()
        start = time.perf_counter()
        answer = job()
        times.append(time.perf_counter() - start)
    return answer, min(times)


def single_threaded():
    return threadpool_limits(1)


def timed_peer(job, budget):
    """A peer gets the better of one BLAS thread and all of them."""
    with single_threaded():
        answer, seconds = timed(job, budget / 2)
    return answer, min(seconds, timed(job, budget / 2)[1])


def peak_bytes(job):
    """The most memory that the job holds at once, beyond what was held before."""
    gc.collect()
    tracemalloc.start()
    job()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


def gap(ours, theirs, tolerance):
    """The largest relative difference between two answers. They must agree."""
    worst = np.max(np.abs(np.asarray(ours, float) / np.asarray(theirs, float) - 1))
    if not worst <= tolerance:
        raise AssertionError(f"The answers differ by {worst:.1e}: {ours} against {theirs}")
    return worst


def in_r(script, frame, *arguments):
    """The answer and the seconds of an R script, which reads the frame and prints its seconds first."""
    with tempfile.TemporaryDirectory() as folder:
        frame.to_csv(path := Path(folder, "data.csv"), index=False)
        command = ["Rscript", script, path, *map(str, arguments)]
        seconds, *answer = map(float, subprocess.run(command, check=True, capture_output=True).stdout.split())
    return answer, seconds


def row(name, peer, ours, theirs, target, difference):
    """Under HEADERS, from times in seconds."""
    verdict = f"{target:g} (missed)" if theirs / ours < target else f"{target:g}"
    return [
        name,
        peer,
        f"{1e3 * ours:.4g}",
        f"{1e3 * theirs:.5g}",
        f"{theirs / ours:.3g}",
        verdict,
        f"{difference:.0e}",
    ]


def show(title, headers, rows):
    print(f"\n## {title}\n\n{tabulate(rows, headers, 'github', disable_numparse=True)}", flush=True)
