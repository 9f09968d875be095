"""Run an estimator's code so that its exception fails only that candidate, and its warnings are told once."""

import threading
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

from modsel.errors import FitError, ModselError
from modsel.notes import Note

# Warning filters belong to the process, so the threads that are inside a guard share one change to them.
_lock, _filters = threading.Lock(), ExitStack()
_heard: dict[int, set[str]] = {}  # by thread


def _hear(message: Any, category: type, *_: Any, **__: Any) -> None:
    _heard.get(threading.get_ident(), set()).add(category.__name__)


@contextmanager
def guarded(problems: list[Note]) -> Iterator[None]:
    """Adds the kinds of warning raised to `problems`."""
    thread = threading.get_ident()
    with _lock:
        if not _heard:
            _filters.enter_context(warnings.catch_warnings())
            warnings.resetwarnings()  # scikit-learn copies every filter for each tree of a forest
            warnings.simplefilter("always")
            warnings.showwarning = _hear
        outermost = thread not in _heard
        heard = _heard.setdefault(thread, set())
    try:
        yield
    except ModselError:
        raise
    except Exception as error:  # the estimator is the user's code
        first_line = str(error).strip().partition("\n")[0]
        raise FitError(f"{type(error).__name__}: {first_line}") from error
    finally:
        with _lock:
            if outermost:
                del _heard[thread]
            if not _heard:
                _filters.close()
    problems += [Note(kind) for kind in sorted(heard) if Note(kind) not in problems]
