"""Text that is not meant as levels, and text that is."""

import re

import numpy as np
import pytest

from modsel import ModselError
from tests.formula.fitting import fit
from tests.sample.same import assert_same_result


@pytest.mark.parametrize(
    ("values", "shown", "remedy"),
    [
        (["130", "165", "?"], "?", "na_values"),
        (["1.5", "2.5", "."], ".", "na_values"),
        (["1,5", "2,25", "3"], "1,5", "decimal"),
        (["1,200", "950", "3,000"], "1,200", "thousands"),
        (["5%", "10%", "12%"], "5%", "to_numeric"),
        (["$5", "$10", "$12"], "$5", "to_numeric"),
        (["<0.1", "0.5", "0.7"], "<0.1", "to_numeric"),
        ([f"{kilos} kg" for kilos in range(50, 65)], "50 kg", "to_numeric"),
        (["2020-01-31", "2020-02-29"], "2020-01-31", "to_datetime"),
        (["31/01/2020", "29/02/2020"], "31/01/2020", "to_datetime"),
        (["Jan 5, 2020", "Feb 6, 2020"], "Jan 5, 2020", "to_datetime"),
        (["north", "south", "?"], "?", "na_values"),
        (["Yes", "yes", "no"], "Yes", "case"),
    ],
)
def test_suspect_text_is_refused_unless_declared_as_levels(values, shown, remedy, data):
    data["v"] = np.resize(values, len(data))
    with pytest.raises(ModselError, match=f"'v'.*{re.escape(repr(shown))}") as caught:
        fit("y ~ v", data)
    assert remedy in str(caught.value) and "C(v)" in str(caught.value)
    assert fit("y ~ C(v)", data).table.k.item() == len(values) + 1
    assert fit("y ~ v", data.astype({"v": "category"})).table.k.item() == len(values) + 1


@pytest.mark.parametrize(
    "values", [["1st", "2nd"], ["18-24", "25-34", "35+"], ["5mg", "10mg"], ["Q1", "Q2"], ["Jan", "May"], ["-", "+"]]
)
def test_ordinary_labels_are_levels(values, data):
    assert fit("y ~ v", data.assign(v=np.resize(values, len(data)))).table.k.item() == len(values) + 1


@pytest.mark.parametrize("formula", ["v ~ x", "y ~ log(v)", "y ~ impute(v)", "y ~ x:v"])
def test_text_is_checked_wherever_it_is_used(formula, data):
    with pytest.raises(ModselError, match=r"'v'.*'\?'"):
        fit(formula, data.assign(v=data.i.astype(str).replace({"7": "?"})))


@pytest.mark.parametrize("dtype", ["object", "category"])
def test_padding_is_stripped_and_a_blank_is_missing(dtype, data):
    padded = (data.g + np.resize(["", " ", "\t", "\N{NO-BREAK SPACE}"], len(data))).astype(object)
    padded[:2] = ["", "  "]
    assert_same_result("y ~ g", data.assign(g=padded.astype(dtype)), data.assign(g=data.g.mask(data.index < 2)))


def test_a_letter_is_one_level_however_it_is_encoded(data):
    spellings = ["caf\N{LATIN SMALL LETTER E WITH ACUTE}", "cafe\N{COMBINING ACUTE ACCENT}", "bar"]
    assert fit("y ~ v", data.assign(v=np.resize(spellings, len(data)))).table.k.item() == 3
