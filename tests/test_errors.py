"""A refusal is a ModselError that gives the cause and the remedy."""

import pickle

import numpy as np
import pytest

import modsel
from modsel import ModselError

DATA = {"price": [3.0, 1, 4, 1, 5, 9, 2, 6], "area": [2.0, 7, 1, 8, 2, 8, 1, 9]}


def refusal(candidates="price ~ area", data=DATA, **options):
    with pytest.raises(ModselError) as caught:
        modsel.compare(candidates, data, **{"cv": 2, **options})
    return caught.value


def test_refusals_are_value_errors():
    assert issubclass(modsel.HoldoutSpentError, ModselError) and issubclass(ModselError, ValueError)


def test_a_refusal_crosses_between_processes():
    error = refusal("price ~ arae")
    copy = pickle.loads(pickle.dumps(error))
    assert (type(copy), str(copy)) == (type(error), str(error))


@pytest.mark.parametrize(
    ("call", "words"),
    [
        ({"candidates": {"good": "price ~ 1", "typo": "price ~ arae"}}, ["'typo'", "'arae'", "Did you mean 'area'"]),
        ({"candidates": "price ~ zzz"}, ["'zzz'", "'price', 'area'"]),
        ({"candidates": ["price ~ area"] * 2}, ["price ~ area"]),
        ({"candidates": []}, ["candidate"]),
        ({"candidates": 3}, ["formula"]),
        ({"weights": "Area"}, ["'Area'", "Did you mean 'area'"]),
        ({"wieghts": "area"}, ["wieghts", "weights"]),
        ({"by": "AIC "}, ["Did you mean 'aic'"]),
        ({"family": "gausian"}, ["'gausian'", "Did you mean 'gaussian'"]),
        ({"rule": None}, ["None", "'min'"]),
        ({"cv": 20}, ["20 folds", "8 rows"]),
        ({"seed": 1.5}, ["seed", "1.5"]),
    ],
    ids=str,
)
def test_a_mistake_in_the_call_is_named_with_its_remedy(call, words):
    message = str(refusal(**call))
    assert [word for word in words if word not in message] == []


def test_values_are_shown_plainly_and_long_lists_are_cut_short():
    wide = DATA | {f"column{number}": DATA["area"] for number in range(2000)}
    assert "1,986 more" in str(refusal("price ~ zzz", wide))
    assert "area is -1.0" in str(refusal("price ~ log(area)", DATA | {"area": np.arange(-1.0, 7)}))
