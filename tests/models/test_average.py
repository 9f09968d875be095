import numpy as np
import pytest
from pytest import approx

from modsel import ModselError, compare, glm
from tests.models.examples import simulated

DATA = simulated()


@pytest.mark.parametrize(
    "candidates",
    [
        ["event ~ x", "event ~ x + z", glm("event ~ x", "binomial", "cloglog")],
        ["size ~ x", "log(size) ~ x", glm("size ~ x", "gamma")],
    ],
)
def test_predictions_are_averaged_on_the_response_scale(candidates):
    result = compare(candidates, DATA, cv=None, rule="average")
    relative = np.exp(-result.table["delta_aicc"] / 2)
    assert list(result.table["weight"]) == approx(list(relative / relative.sum()))
    expected = 0
    for name, weight in result.table["weight"].items():
        model = result.model(name)
        means = (
            np.exp(model.fittedvalues) * np.exp(model.resid).mean() if name.startswith("log") else model.fittedvalues
        )
        expected += weight * means
    assert list(result.predict(DATA)) == approx(list(expected))
    with pytest.raises(ModselError, match="cannot be averaged"):
        _ = result.coefficients


def test_an_interaction_is_one_coefficient_in_either_order():
    result = compare(["y ~ x * z", "y ~ z * x + u"], DATA, cv=None, rule="average")
    assert len(result.coefficients) == 5
    assert sorted(result.importance)[1:] == approx([1, 1, 1])
