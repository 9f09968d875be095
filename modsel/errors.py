"""Every refusal, and the pieces that their messages share."""

import difflib
from collections.abc import Collection, Iterable
from numbers import Integral
from typing import Any

import numpy as np


class ModselError(ValueError):
    """A refusal. The message names the cause and the remedy."""


class HoldoutSpentError(ModselError):
    """The test rows of a split have been opened already."""


class FitError(ModselError):
    """One candidate cannot be fitted to some rows. It keeps its row in the table, and the others go on."""


class UndeterminedError(ModselError):
    """The training rows say nothing of some rows' means, as for a combination of levels that none had."""


def listing(values: Iterable[object], most: int = 6) -> str:
    """The first few values, quoted."""
    shown = [repr(value.item() if hasattr(value, "item") else value) for value in values]
    return ", ".join(shown[:most]) + (f" and {len(shown) - most:,} more" if len(shown) > most else "")


def counted(number: int | np.integer, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def suggestion(word: object, options: Iterable[object]) -> str:
    """A sentence that offers the nearest option, or else lists them."""
    by_spelling = {str(option).strip().casefold(): option for option in options}
    near = difflib.get_close_matches(str(word).casefold(), by_spelling, n=1)
    return f"Did you mean {by_spelling[near[0]]!r}?" if near else f"Choose from {listing(by_spelling.values(), 16)}."


def one_of(what: str, value: object, options: Collection[Any]) -> None:
    if not any(isinstance(value, type(option)) and value == option for option in options):
        raise ModselError(f"Unknown {what} {value!r}. {suggestion(value, options)}")


def whole_number(what: str, value: Any, least: int) -> None:
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
        raise ModselError(f"{what} must be a whole number of at least {least}, not {value!r}.")
