"""Borrow what the whole process shares, its warning filters and BLAS threads, safely from any number of threads.

Saving and restoring them in each call fails when calls overlap: the last to end restores what another had changed. So
the first call to start changes them, and the last to end changes them back. Other threads' warnings are left alone.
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
    return ThreadpoolController()


class _Loan:
    def __init__(self) -> None:
        self._lock, self._borrowers, self._changes = threading.Lock(), 0, ExitStack()

    def __enter__(self) -> None:
        with self._lock:
            if not self._borrowers:
                # BLAS threads slow small matrices down, crowd each other in workers, and change the last digits.
                self._changes.enter_context(_libraries(len(sys.modules)).limit(limits=1, user_api="blas"))
                self._changes.enter_context(warnings.catch_warnings())
                warnings.showwarning = partial(_show, warnings.showwarning)
            self._borrowers += 1

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._borrowers -= 1
            if not self._borrowers:
                self._changes.close()


borrowed = _Loan()  # within this, BLAS has one thread


@contextmanager
def listening() -> Iterator[set[str]]:
    """This thread's warnings are neither shown nor raised, and their kinds are gathered."""
    outer, heard = _thread.heard, set[str]()
    with borrowed:
        warnings.simplefilter("always", _Heard)
        _thread.heard = heard
        try:
            yield heard
        finally:
            _thread.heard = outer
