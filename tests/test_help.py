"""`help()` names every argument of what users call."""

import inspect
import re

import pytest

import modsel

RESULTS = (modsel.Comparison, modsel.Assessment, modsel.Evaluation, modsel.Fit, modsel.Report)
CALLS = {
    **{name: own for name in modsel.__all__ if inspect.isfunction(own := getattr(modsel, name))},
    **{
        f"{result.__name__}.{name}": own
        for result in RESULTS
        for name, own in inspect.getmembers(result, inspect.isfunction)
        if not name.startswith("_")
    },
}


@pytest.mark.parametrize("name", CALLS)
def test_each_argument_is_explained(name):
    words = re.findall(r"\w+", inspect.getdoc(CALLS[name]))
    assert set(inspect.signature(CALLS[name]).parameters) - {"self", "unknown", *words} == set()
