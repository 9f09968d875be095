"""Where tasks run, and the progress bar that follows them."""

import sys
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import BrokenExecutor
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from pickle import PicklingError
from typing import Any

import numpy as np
lazy from joblib import Parallel, delayed
lazy from sklearn import config_context
lazy from tqdm import tqdm

from modsel.errors import ModselError
from modsel.process import one_thread
from modsel.threads import threaded

_QUIET_SECONDS = 2

# Until it has freed one large block, glibc hands every temporary array back to the system, which costs a small
# comparison a quarter of its time. This block is never touched.
np.empty(2**21)


def _in_worker[T](task: Callable[..., T], arguments: tuple[Any, ...], config: dict[str, Any] | None) -> T:
    with one_thread(), np.errstate(all="ignore"):
        if config is None:
            return task(*arguments)
        with config_context(**config):
            return task(*arguments)


def _scikit_learns_config() -> dict[str, Any] | None:
    """It belongs to one thread, so each task must carry it."""
    return sys.modules["sklearn"].get_config() if "sklearn" in sys.modules else None


@dataclass(frozen=True)
class Work:
    """A `share` of one call's work."""

    n_jobs: int = 1
    bar: Any = None
    share: float = 1.0

    def part(self, fraction: float) -> Work:
        return replace(self, share=self.share * fraction)

    def done(self) -> None:
        if self.bar is not None:
            self.bar.update(min(self.share, 1 - self.bar.n))

    def map[T](self, task: Callable[..., T], tasks: Iterable[tuple[Any, ...]]) -> Generator[T]:
        """Results in order. `tasks` is read only as workers come free."""
        if self.n_jobs == 1:
            yield from (task(*arguments) for arguments in tasks)
            return
        config = _scikit_learns_config()
        try:
            parallel = Parallel(self.n_jobs, return_as="generator")
        except ValueError as error:
            raise ModselError(
                f"joblib's backend cannot be used: {error}. Use its default, 'threading' or 'dask', or n_jobs=1."
            ) from None
        try:
            # Closing the generator, as Ctrl-C does, stops the workers.
            with closing(parallel(delayed(_in_worker)(task, arguments, config) for arguments in tasks)) as results:
                yield from results
        except PicklingError as error:
            raise ModselError(
                "A candidate or metric cannot be pickled, so it cannot be sent to a worker. Pass n_jobs=1."
            ) from error
        except Exception as error:
            if not isinstance(error, BrokenExecutor) and type(error).__name__ != "KilledWorker":  # the second is Dask's
                raise
            raise ModselError(
                "A worker died, as happens when memory runs out or an estimator's compiled code crashes. Lower n_jobs, "
                "or pass n_jobs=1 to see the cause."
            ) from error


@contextmanager
def working(n_jobs: int, progress: bool | None) -> Iterator[Work]:
    watched = "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())
    bar = None
    if watched if progress is None else progress:
        layout = "modsel {percentage:3.0f}%|{bar}| {elapsed}<{remaining}"
        bar = tqdm(total=1, bar_format=layout, delay=0 if progress else _QUIET_SECONDS, leave=False, miniters=0)
    try:
        with one_thread(), threaded(n_jobs), np.errstate(all="ignore"):
            yield Work(n_jobs, bar)
    finally:
        if bar is not None:
            bar.close()
