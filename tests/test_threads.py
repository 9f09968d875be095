import threading

import numpy as np
import pandas as pd
import pytest

from modsel import KFold, WalkForward, compare, glm, lasso, subsets, threads
from modsel.threads import in_threads, threaded
from tests.results.keeping.cases import rows


@pytest.fixture(autouse=True)
def cores(monkeypatch):
    monkeypatch.setattr(threads.os, "process_cpu_count", lambda: 4)


def test_pieces_run_at_once_and_come_back_in_order():
    barrier = threading.Barrier(2, timeout=30)

    def piece(number):
        barrier.wait()
        return (
            number,
            np.geterr()["divide"],
            set(in_threads(lambda _: threading.get_ident(), range(3))) == {threading.get_ident()},
        )

    with threaded(2), np.errstate(divide="raise"):
        assert list(in_threads(piece, range(4))) == [(number, "raise", True) for number in range(4)]


def test_a_failure_is_raised_and_leaves_no_thread():
    before = threading.active_count()
    with pytest.raises(ZeroDivisionError), threaded(-1):
        list(in_threads(lambda number: 1 / number, range(-50, 50)))
    assert threading.active_count() == before
    assert set(in_threads(lambda _: threading.get_ident(), range(3))) == {threading.get_ident()}


@pytest.mark.parametrize(
    ("candidates", "cv"),
    [
        (["y ~ x * g + z", "y ~ x + C(hour)", "y ~ ns(x, 3) + z", "y ~ impute(gappy) * h"], KFold(5, 3)),
        (["event ~ x * g", "event ~ x + z + C(hour)"], WalkForward("day", 8)),
        ("event ~ x * g + z", KFold(5, 2, groups="firm")),
        (["y ~ x + (1 | firm)", "y ~ x + (x | site)", "y ~ s(x)", lasso("y ~ x + z", 0.1)], 3),
        (["grade ~ x", "grade ~ x + z"], 3),
        (subsets(glm("count ~ x + z + u + w + g + h + flag + hour", "poisson"), top=3), None),
    ],
)
def test_threads_change_no_digit(candidates, cv):
    data = rows(20_000)
    alone, together = (compare(candidates, data, cv=cv, n_jobs=n_jobs) for n_jobs in (1, 3))
    pd.testing.assert_frame_equal(together.table, alone.table, check_exact=True)
