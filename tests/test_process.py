"""Calls from several threads leave the process as it was."""

import threading
import warnings
from concurrent.futures import ThreadPoolExecutor

import pytest
from sklearn.linear_model import Ridge
from threadpoolctl import threadpool_info

import modsel
from modsel.process import listening
from tests.models.examples import simulated

DATA = simulated()


def settings():
    return list(warnings.filters), warnings.showwarning, [pool["num_threads"] for pool in threadpool_info()]


def test_overlapping_calls_restore_warnings_and_blas():
    def work(seed):
        candidates = ["y ~ ns(x, 3) + log(size)", modsel.estimator(Ridge(), "y ~ x")]
        return modsel.compare(candidates, DATA, cv=4, seed=seed).model("y ~ ns(x, 3) + log(size)")

    work(0)  # imports add filters and libraries of their own
    before = settings()
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(work, range(16)))
    assert settings() == before


def test_another_threads_warnings_are_left_alone():
    with listening() as heard, ThreadPoolExecutor(1) as pool:
        warnings.warn("mine", FutureWarning, stacklevel=1)
        with pytest.raises(UserWarning):  # the tests' filters make it an error
            pool.submit(warnings.warn, "theirs", UserWarning).result()
    assert heard == {"FutureWarning"}


def test_only_one_thread_opens_a_sealed_test():
    result, together = modsel.compare("y ~ x", modsel.holdout(DATA), cv=None), threading.Barrier(4)

    def attempt(_):
        together.wait()
        try:
            return result.final_test()
        except modsel.HoldoutSpentError:
            return None

    with ThreadPoolExecutor(4) as pool:
        assert sum(opened is not None for opened in pool.map(attempt, range(4))) == 1
