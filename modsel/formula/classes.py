"""Settle whether a response has classes, what their order is, and which of two is the event."""

import re
from dataclasses import replace
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from modsel.errors import ModselError, counted, listing, suggestion
from modsel.formula.levels import Levels, as_label
from modsel.formula.response import Response
from modsel.formula.variable import applied_value, learned_value
from modsel.sample.columns import as_level
from modsel.sample.rows import Sample

MOST_CLASSES = 100


def with_classes(
    response: Response,
    sample: Sample,
    event: Any,
    says_binary: bool = False,
    says_classes: bool = False,
    says_order: bool = False,
) -> Response:
    """The flags are what the families that the user named say of it."""
    label, event = response.factor.label, as_level(event)
    labels = _labels(response, sample, says_binary or event is not None, event is None, says_classes)
    if len(labels) == 1:
        raise ModselError(
            f"The response {label} is constant: {labels[0]!r} in the {counted(len(sample), 'row')} used. A single "
            "class or value leaves nothing to predict. Check the column, and any filter on the rows."
        )
    if len(labels) > 2 or (labels and says_classes):
        return _with_many(response, sample, labels, event, says_order)
    if event is not None and not labels:
        raise ModselError(f"event={event!r} needs a response with two classes, which {label} is not. Leave it out.")
    if event is not None and (np.ndim(event) or event not in labels):
        raise ModselError(f"The response {label} has no level {event!r}. {suggestion(event, labels)}")
    if not labels:
        return response
    return replace(response, classes=tuple(labels[::-1] if event is not None and event == labels[0] else labels))


def with_new_classes(response: Response, sample: Sample) -> Response:
    """With any that these rows have and the training rows lacked, if their place among the others is known."""
    if not response.shape:
        return response
    value = applied_value(response.factor, sample, response.state)
    known = list(response.classes or ())
    levels = value if isinstance(value, Levels) else Levels.of(value[0])
    new = [label for label in levels.present().labels if label not in known]
    if not new:
        return response
    classes = [*known, *new]
    if response.is_ordered:
        dtype = sample.dtypes.get(response.factor.columns[0])
        order = [as_label(one) for one in dtype.categories] if isinstance(dtype, pd.CategoricalDtype) else []
        if all(isinstance(one, Real) for one in classes) and known == sorted(known):
            order = sorted(classes)
        if not set(classes) <= set(order):
            return response
        classes.sort(key=order.index)
    return replace(response, classes=tuple(classes), shape=(len(classes),))


def _labels(response: Response, sample: Sample, any_two: bool, may_be_shares: bool, says_classes: bool) -> list[Any]:
    """Empty for numbers, unless they stand for classes. Two numbers do so if they are 0 and 1, or under `any_two`."""
    if response.has_trials:
        return []
    value = learned_value(response.factor, sample)[0]
    if isinstance(value, Levels):
        is_text = response.factor.is_column and response.factor.columns[0] not in sample.declared
        # So that "no" comes before "Yes".
        return sorted(value.labels, key=lambda level: str(level).casefold()) if is_text else list(value.labels)
    y = value[0]
    if says_classes:
        if (is_fractional := y != np.round(y)).any():
            raise ModselError(
                f"Classes are labels or whole numbers, but the response {response.factor.label} is "
                f"{listing(np.unique(y[is_fractional]), 3)} in {counted(int(is_fractional.sum()), 'row')}. Use the "
                f"gaussian family, or write ordered({response.factor.label}) if each value is a class."
            )
        return Levels.of(y).labels
    low, high = y.min(), y.max()
    are_two = (any_two or (low, high) == (0, 1)) and ((y == low) | (y == high)).all()
    are_shares = may_be_shares and low >= 0 and high <= 1 and (low, high) != (0, 1)
    return Levels.of(np.array([low, high])).labels if low == high or (are_two and not are_shares) else []


def _with_many(response: Response, sample: Sample, labels: list[Any], event: Any, says_order: bool) -> Response:
    factor, label = response.factor, response.factor.label
    if len(labels) > MOST_CLASSES or len(labels) > max(10, sample.n / 2):
        raise ModselError(
            f"The response {label} has {len(labels):,} classes in {counted(sample.n, 'row')}: {listing(labels)}. The "
            f"limit is {MOST_CLASSES}, and past 10, half the rows. Merge rare classes, or model it as a number."
        )
    if event is not None:
        raise ModselError(
            f"event= is for a binary response, and {label} has the classes {listing(labels)}. Leave it out, or model "
            f"one against the rest, as in I({label} == {labels[-1]!r})."
        )
    value, column = learned_value(factor, sample)[0], sample.columns[factor.columns[0]]
    is_ordered = isinstance(value, Levels) and value.is_ordered
    is_ordered |= factor.is_column and bool(getattr(column, "ordered", False))
    is_declared = factor.columns[0] in sample.declared
    # Without levels=, `ordered` would put text in the order of the alphabet.
    is_by_alphabet = not is_declared and re.fullmatch(r"\w+\(_c0(, ordered=\w+)?\)", factor.program.canonical)
    if (is_by_alphabet if is_ordered else says_order) and not all(isinstance(one, Real) for one in labels):
        name = factor.columns[0]
        as_it_is = f" If the order shown is right, write ordered({name})." if is_declared else ""
        raise ModselError(
            f"The ordinal family needs the order of the classes of {label}, which are {listing(labels)}. Give it with "
            f"pd.Categorical(..., categories=[...], ordered=True), or as ordered({name}, levels=[...]).{as_it_is}"
        )
    if says_order and not is_ordered:
        labels = sorted(labels)
    return replace(response, classes=tuple(labels), shape=(len(labels),), is_ordered=is_ordered or says_order)
