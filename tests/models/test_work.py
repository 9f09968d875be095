"""Workers, clusters, interrupts and the progress bar."""

import os
import signal
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
import psutil
import pytest
import sklearn
from sklearn.base import BaseEstimator
from sklearn.ensemble import RandomForestRegressor
from threadpoolctl import threadpool_limits

import modsel
from modsel import compare, estimator, nested
from tests.selection.cases import LINES, Fragile, Witness, blas_threads, simulated

DATA = simulated()
MIXED = {
    "spline": "y ~ x + ns(x, 3)",
    "forest": estimator(RandomForestRegressor(2), "y ~ x + z", {"max_depth": [1, 3]}),
    "bad": estimator(Fragile(), "y ~ x"),
}
PATIENCE = 120  # seconds before a hang counts as a failure

INTERRUPTED = """
import os, pathlib, signal, sys, time
import modsel

class Endless:
    def __init__(self, folder):
        self.folder = folder
    def fit(self, X, y):
        pathlib.Path(self.folder, str(os.getpid())).touch()
        time.sleep(600)
    def predict(self, X):
        pass

signal.signal(signal.SIGINT, signal.default_int_handler)
try:
    modsel.compare(modsel.estimator(Endless(sys.argv[1]), "rent ~ area"), modsel.datasets.rent(), n_jobs=2)
except KeyboardInterrupt as error:
    kept = error  # as a REPL keeps the traceback, and lives on
    print("interrupted", flush=True)
    sys.stdin.read()
"""

REFITTED = "y ~ x + ns(x, 3)"  # aliased, so that no engine takes its folds


@pytest.fixture
def crowded():
    """Workers that would each use two BLAS threads."""
    with joblib.parallel_config("loky", inner_max_num_threads=2):
        yield


def witnessed(of, **options):
    return set(compare(estimator(Witness(of), "y ~ x"), DATA, cv=4, **options).predictions.iloc[:, 0])


def assert_same_as_serial(candidates):
    serial, parallel = (nested(candidates, DATA, outer=2, cv=2, n_jobs=n_jobs) for n_jobs in (1, 2))
    for part in ("table", "by_fold", "predictions"):
        pd.testing.assert_frame_equal(getattr(parallel, part), getattr(serial, part), check_exact=True)
    assert parallel.notes == serial.notes
    serial, parallel = (compare(candidates, DATA, cv=3, n_jobs=n_jobs) for n_jobs in (1, 2))
    pd.testing.assert_frame_equal(parallel.table, serial.table, check_exact=True)
    assert parallel.predict(DATA).equals(serial.predict(DATA))


@pytest.mark.parametrize("candidates", [MIXED, LINES], ids=["estimators", "formulas"])
def test_workers_give_the_same_numbers(crowded, candidates):
    assert_same_as_serial(candidates)


def test_fits_run_in_workers_with_one_blas_thread(crowded):
    assert os.getpid() not in witnessed("process", n_jobs=2)
    assert witnessed("threads", n_jobs=2) == {1}


def test_the_callers_blas_threads_are_put_back():
    with threadpool_limits(2):
        before = blas_threads()
        assert witnessed("threads") == {1}
        assert blas_threads() == before


def test_a_dask_cluster_gives_the_same_numbers(tmp_path):
    from distributed import Client, LocalCluster

    with (
        LocalCluster(
            host="127.0.0.1",
            n_workers=2,
            threads_per_worker=1,
            dashboard_address=None,
            scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},  # its health page, on any free port
            local_directory=str(tmp_path),
        ) as cluster,
        Client(cluster) as client,
        joblib.parallel_config("dask"),
    ):
        assert witnessed("process", n_jobs=2) <= set(client.run(os.getpid).values())
        assert_same_as_serial(MIXED)


def wait_until(condition):
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def is_alive(process):
    with suppress(psutil.NoSuchProcess):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")
def test_an_interrupt_leaves_no_workers_behind(tmp_path):
    command, root = [sys.executable, "-c", INTERRUPTED, str(tmp_path)], Path(__file__).parents[2]
    with subprocess.Popen(command, cwd=root, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as child:
        workers = []
        try:
            wait_until(lambda: len(os.listdir(tmp_path)) == 2 or child.poll() is not None)
            workers = [psutil.Process(int(name)) for name in os.listdir(tmp_path)]
            child.send_signal(signal.SIGINT)
            wait_until(lambda: not any(map(is_alive, workers)))
            assert len(workers) == 2 and child.stdout.readline() == "interrupted\n" and child.poll() is None
        finally:
            for worker in filter(is_alive, workers):
                worker.kill()
            child.stdin.close()
            with suppress(subprocess.TimeoutExpired):
                child.wait(10)
            child.kill()


@pytest.mark.parametrize("run", [compare, nested])
@pytest.mark.parametrize("progress", [True, False, None])
def test_off_a_terminal_the_bar_shows_only_on_request(run, progress, capsys):
    run(LINES, DATA, cv=2, progress=progress)
    out, err = capsys.readouterr()
    assert not out and ("%" in err if progress else not err)


class Dies(BaseEstimator):
    def fit(self, x, y):
        os._exit(1)

    def predict(self, x):
        return x[:, 0]


class ReadsConfig(BaseEstimator):
    def fit(self, x, y):
        return self

    def predict(self, x):
        return np.full(len(x), sklearn.get_config()["working_memory"])


@pytest.mark.parametrize("backend", ["loky", "threading"])
def test_scikit_learns_config_reaches_the_workers(backend):
    with sklearn.config_context(working_memory=7), joblib.parallel_config(backend):
        result = modsel.compare(modsel.estimator(ReadsConfig(), "y ~ x"), simulated(), cv=2, n_jobs=2)
    assert (result.predictions == 7).all(axis=None)


def test_a_dead_worker_is_named_and_the_next_call_works():
    with pytest.raises(modsel.ModselError, match="worker died.*n_jobs=1"):
        modsel.compare(modsel.estimator(Dies(), "y ~ x"), simulated(), cv=2, n_jobs=2)
    assert len(modsel.compare(REFITTED, simulated(), cv=2, n_jobs=2).predictions) == 120


def test_a_backend_that_cannot_stream_is_refused():
    with joblib.parallel_config("multiprocessing"), pytest.raises(modsel.ModselError, match="backend.*'threading'"):
        modsel.compare(REFITTED, simulated(), cv=2, n_jobs=2)
