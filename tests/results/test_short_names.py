import re

import pytest

from modsel import compare
from modsel.results.short_names import short_names
from modsel.results.view import View
from tests.models.examples import TESTED
from tests.results.examples import EXAMPLES, example


@pytest.mark.parametrize(
    ("names", "expected"),
    [
        (["y ~ a + b", "y~b+a + I(c + d)"], ["base", "+ I(c + d)"]),
        (["y ~ 1", "y ~ a * b"], ["intercept only", "a * b"]),
        (["y ~ a", "log(y) ~ a + b"], ["y ~ base", "log(y) ~ + b"]),
        (["y ~ a [poisson]", "y ~ a + (1 | g) [negbin]"], ["base [poisson]", "+ (1 | g) [negbin]"]),
        (["y ~ a + b", "Ridge: y ~ a + b"], ["base", "Ridge: base"]),
        (["y ~ . + a", "y ~ . + a - b"], [". + a", ". + a - b"]),
        (["y ~ a + b", "mine"], ["a + b", "mine"]),
        (["y ~ a + b", "y ~ b + a"], ["y ~ a + b", "y ~ b + a"]),
    ],
)
def test_what_all_share_is_left_out(names, expected):
    short, _ = short_names(names, View())
    assert [short.get(name, name) for name in names] == expected


def test_exports_take_the_short_names_and_the_screen_the_whole():
    result = compare(
        ["count ~ z", "count ~ z + f", "count ~ z + w"], TESTED.assign(count=TESTED["count"] ** 2), family="poisson"
    )
    assert "count ~ z + f" in repr(result)
    latex = result.to_latex()
    assert "sim" not in latex.replace("simplest", "") and "base terms: z" in latex and latex.count("overdispersed") == 1
    assert re.search(r"overdispersed, [\d.]+ to [\d.]+ times", latex)


@pytest.mark.parametrize("name", EXAMPLES)
def test_exports_speak_to_a_reader_and_not_to_the_analyst(name):
    result = example(name)
    assert not re.search(r"made the choice|\w\(\)|\.table|cv=", result.to_html() + result.methods())
