"""Where tasks run, and the progress bar that follows them."""

import sys
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import AbstractContextManager, closing, contextmanager
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any, TypeVar

import numpy as np
from threadpoolctl import ThreadpoolController

T = TypeVar("T")

_QUIET_SECONDS = 2

# Until it has freed one large block, glibc hands every temporary array back to the system, which costs a small
# comparison a quarter of its time. This block is never touched.
np.empty(2**21)


@lru_cache(1)
def _libraries(modules: int) -> ThreadpoolController:
    """Finding them is slow, and only an import can add one."""
    return ThreadpoolController()


def one_thread() -> AbstractContextManager[Any]:
    """BLAS threads slow small matrices down, crowd each other in workers, and change the last digits."""
    return _libraries(len(sys.modules)).limit(limits=1, user_api="blas")


def _in_worker(task: Callable[..., T], arguments: tuple[Any, ...]) -> T:
    with one_thread(), np.errstate(all="ignore"):
        return task(*arguments)


@dataclass(frozen=True)
class Work:
    """A `share` of one call's work."""

    n_jobs: int = 1
    bar: Any = None
    share: float = 1.0

    def part(self, fraction: float) -> "Work":
        return replace(self, share=self.share * fraction)

    def done(self) -> None:
        if self.bar is not None:
            self.bar.update(min(self.share, 1 - self.bar.n))

    def map(self, task: Callable[..., T], tasks: Iterable[tuple[Any, ...]]) -> Generator[T, None, None]:
        """Results in order. `tasks` is read only as workers come free."""
        if self.n_jobs == 1:
            yield from (task(*arguments) for arguments in tasks)
            return
        from joblib import Parallel, delayed

        # Closing the generator, as Ctrl-C does, stops the workers.
        jobs = (delayed(_in_worker)(task, arguments) for arguments in tasks)
        with closing(Parallel(self.n_jobs, return_as="generator")(jobs)) as results:
            yield from results


@contextmanager
def working(n_jobs: int, progress: bool | None) -> Iterator[Work]:
    watched = "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())
    bar = None
    if watched if progress is None else progress:
        from tqdm import tqdm

        layout = "modsel {percentage:3.0f}%|{bar}| {elapsed}<{remaining}"
        bar = tqdm(total=1, bar_format=layout, delay=0 if progress else _QUIET_SECONDS, leave=False, miniters=0)
    try:
        with one_thread(), np.errstate(all="ignore"):
            yield Work(n_jobs, bar)
    finally:
        if bar is not None:
            bar.close()
