"""Run an estimator's code so that its exception fails only that candidate, and its warnings are told once."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

from modsel.errors import FitError, ModselError
from modsel.notes import Note
from modsel.process import listening


@contextmanager
def guarded(problems: list[Note]) -> Iterator[None]:
    """Adds the kinds of warning raised to `problems`."""
    try:
        with listening() as heard:
            yield
    except ModselError:
        raise
    except Exception as error:  # the estimator is the user's code
        first_line = str(error).strip().partition("\n")[0]
        has_gaps = re.search(r"contains? NaN", str(error))  # which a search reports only further down
        remedy = " It cannot take gaps: give it an imputer, or write impute(x)" if has_gaps else ""
        raise FitError(f"{type(error).__name__}: {first_line}{remedy}") from error
    problems += [Note(kind) for kind in sorted(heard) if Note(kind) not in problems]
