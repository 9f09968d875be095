"""The caller's own functions and constants."""

import pickle

import numpy
import numpy as np
import pytest
from scipy import special

import modsel
from tests.formula.fitting import assert_close, columns

POWER = 3


def test_globals_locals_and_modules_are_visible(data):
    def hinge(values, at):
        return numpy.maximum(values - at, 0)

    settings = {"knot": 4}
    result = modsel.compare("y ~ I(z**POWER) + hinge(x, settings['knot']) + special.expit(z)", data, cv=3)
    assert_close(columns(result), np.c_[data.z**POWER, hinge(data.x, settings["knot"]), special.expit(data.z)])


def test_numpy_may_go_by_its_full_name(data):
    assert_close(columns(modsel.compare("y ~ numpy.log(x)", data, cv=None)), np.log(data.x))


def test_a_column_hides_a_variable_and_a_variable_does_not_hide_a_function(data):
    x, log = 5, "fit.log"  # noqa: F841
    assert_close(columns(modsel.compare("y ~ log(x)", data, cv=None)), np.log(data.x))


def test_the_callers_function_replaces_a_built_in_one(data):
    def scale(values):
        return values / 10

    assert_close(columns(modsel.compare("y ~ scale(x)", data, cv=None)), scale(data.x))


def test_a_function_that_works_in_place_harms_nothing(data):
    def squared(values):
        values **= 2
        return values

    before = data.x.copy()
    assert_close(columns(modsel.compare("y ~ squared(x) + x", data, cv=3)), np.c_[before**2, before])
    assert data.x.equals(before)


def test_a_result_keeps_the_constants_it_was_given(data):
    knots = [3, 6]
    result = modsel.compare("y ~ cr(x, knots=knots)", data, cv=None)
    before = result.predict(data)
    knots[0] = 5
    assert_close(result.predict(data), before)


def test_a_result_pickles_with_local_functions_and_patsys_transforms(data):
    def cubed(values):
        return values**3

    result = modsel.compare("y ~ cubed(z) + cr(x, df=3) + C(g, Sum) + cut(w, 3)", data, cv=None)
    assert_close(pickle.loads(pickle.dumps(result)).predict(data), result.predict(data))


def test_an_error_in_the_callers_function_names_the_term(data):
    def broken(values):
        raise KeyError("rate")

    with pytest.raises(modsel.ModselError, match=r"broken\(x\).*KeyError.*rate"):
        modsel.compare("y ~ broken(x)", data, cv=None)


def test_lazy_imports_are_resolved(data):
    caller = {"modsel": modsel, "data": data, "__name__": "analysis"}
    exec("lazy from math import e\nresult = modsel.compare(['x ~ y', 'log(x + e) ~ y'], data, cv=None)", caller)
    plain = modsel.compare(["x ~ y", f"log(x + {np.e}) ~ y"], data, cv=None)
    assert_close(caller["result"].table["loglik"], plain.table["loglik"])
