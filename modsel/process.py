"""Borrow what the whole process shares, its warning filters and BLAS threads, safely from any number of threads.

Saving and restoring them in each call fails when calls overlap: the last to end restores what another had changed. So
the first call to start saves the filters, and the last to end restores them. A limit on BLAS must be lifted by the
thread that set it, so only a thread that finds BLAS unlimited sets one. Other threads' warnings are left alone.
"""

import sys
import threading
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import lru_cache, partial
from typing import Any

from threadpoolctl import ThreadpoolController


class _Thread(threading.local):
    heard: set[str] | None = None  # the kinds of warning, while it listens


_thread = _Thread()


class _WhileListening(type):
    def __subclasscheck__(cls, subclass: type) -> bool:
        return _thread.heard is not None


class _Heard(Warning, metaclass=_WhileListening):
    """As a filter's category: every warning of a thread that is listening, and no other."""


def _show(otherwise: Any, message: Any, category: type, *place: Any, **more: Any) -> None:
    if _thread.heard is None:
        otherwise(message, category, *place, **more)
    else:
        _thread.heard.add(category.__name__)


@lru_cache(1)
def _libraries(modules: int) -> ThreadpoolController:
    """Finding them is slow, and only an import can add one."""
    return ThreadpoolController().select(user_api="blas")


class _Filters:
    def __init__(self) -> None:
        self._borrowers, self._saved = 0, ExitStack()

    def __enter__(self) -> None:
        with _lock:
            if not self._borrowers:
                self._saved.enter_context(warnings.catch_warnings())
                warnings.showwarning = partial(_show, warnings.showwarning)
            self._borrowers += 1

    def __exit__(self, *_: object) -> None:
        with _lock:
            self._borrowers -= 1
            if not self._borrowers:
                self._saved.close()


_lock, _filters = threading.Lock(), _Filters()


@contextmanager
def one_thread() -> Iterator[None]:
    """BLAS threads slow small matrices down, crowd each other in workers, and change the last digits."""
    with _filters, ExitStack() as limits:  # pandas and scikit-learn save and restore the filters too
        with _lock:
            blas = _libraries(len(sys.modules))
            if any(library.num_threads != 1 for library in blas.lib_controllers):
                limits.enter_context(blas.limit(limits=1))
        yield


@contextmanager
def listening() -> Iterator[set[str]]:
    """This thread's warnings are neither shown nor raised, and their kinds are gathered."""
    outer, heard = _thread.heard, set[str]()
    with _filters:
        warnings.simplefilter("always", _Heard)
        _thread.heard = heard
        try:
            yield heard
        finally:
            _thread.heard = outer
