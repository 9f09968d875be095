"""Spread array work over threads, which numpy lets run at once.

Work is always cut into the same pieces, and their results are joined in order, so the threads change no digit. A piece
does any work within it alone.
"""

import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar, copy_context
from itertools import chain, islice
lazy from concurrent.futures import ThreadPoolExecutor

_threads: ContextVar[tuple[ThreadPoolExecutor, int] | None] = ContextVar("threads", default=None)


@contextmanager
def threaded(n_jobs: int) -> Iterator[None]:
    """As in joblib, -1 is every core, and -2 all but one."""
    cores = os.process_cpu_count() or 1
    count = min(n_jobs, cores) if n_jobs > 0 else cores + 1 + n_jobs
    if count < 2:
        yield
        return
    pool = ThreadPoolExecutor(count, "modsel")
    try:
        with _threads.set((pool, count)):
            yield
    finally:
        pool.shutdown(cancel_futures=True)


def in_threads[T, R](function: Callable[[T], R], pieces: Iterable[T]) -> Iterator[R]:
    """As `map`. Pieces must not write to the same place."""
    if (threads := _threads.get()) is None:
        return map(function, pieces)
    pieces = iter(pieces)
    if len(first := list(islice(pieces, 2))) < 2:  # then what is within it can use the threads
        return map(function, first)
    (pool, count), context = threads, copy_context()  # which holds numpy's error state
    context.run(_threads.set, None)
    return pool.map(lambda piece: context.copy().run(function, piece), chain(first, pieces), buffersize=2 * count)


def for_each[T](function: Callable[[T], None], pieces: Iterable[T]) -> None:
    for _ in in_threads(function, pieces):
        pass
