import numpy as np
import pytest
from pytest import approx
from scipy.optimize import brentq

from modsel import ModselError, compare, glm, subsets
from tests.models.examples import R_DATA, R_DISTRIBUTIONS, simulated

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


@pytest.mark.parametrize(
    ("first", "respelled", "second"),
    [
        ("x + I(x^2)", "x + I(x ^ 2) + z", "x + I(x^2) + z"),
        ("x + I(x^2)", "poly(x, 2, raw=TRUE) + z", "x + I(x^2) + z"),
        ("log(size) + I(x^2)", "np.log(size) + I(x * x) + z", "log(size) + I(x^2) + z"),
        ("g * x", "x * C(g) + z", "g * x + z"),
    ],
)
def test_a_coefficient_is_known_by_its_column(first, respelled, second):
    one, other = (
        compare([f"y ~ {first}", f"y ~ {terms}"], simulated(), cv=None, rule="average") for terms in (respelled, second)
    )
    np.testing.assert_allclose(one.coefficients, other.coefficients)
    if "poly" not in respelled:
        np.testing.assert_allclose(one.importance, other.importance)


def test_orthogonal_polynomials_share_their_first_columns():
    result = compare(["y ~ poly(x, 2)", "y ~ poly(x, 3)"], simulated(), cv=None, rule="average")
    assert len(result.coefficients) == 4
    assert result.coefficients["estimate"].iloc[1] == pytest.approx(result.model("y ~ poly(x, 2)").params.iloc[1])


def test_an_average_is_not_one_model():
    with pytest.raises(ModselError, match=r"model\(name\)"):
        compare(["y ~ x", "y ~ x + z"], simulated(), cv=None, rule="average").model()


@pytest.mark.parametrize(
    "pair", [("x + g", "0 + x + g"), ("x * g", "g / x"), ("g", "relevel(g, 'b')"), ("g", "C(g, Sum)")]
)
def test_one_factor_under_two_codings_is_not_averaged(pair):
    result = compare([f"y ~ {terms}" for terms in pair], simulated(), cv=None, rule="average")
    with pytest.raises(ModselError, match="code .*g.* in different ways"):
        result.coefficients  # noqa: B018


@pytest.mark.parametrize("pair", [("x * z", "x + z + I(x * z)"), ("event", "C(event)")])
def test_a_term_in_every_model_has_an_importance_of_one(pair):
    np.testing.assert_allclose(compare([f"y ~ {terms}" for terms in pair], simulated(), cv=None).importance, 1)


def test_a_candidate_that_a_search_also_fits_counts_once():
    alone, beside = (compare([subsets("y ~ x + u"), *more], simulated(), cv=None) for more in ([], ["y ~ x"]))
    np.testing.assert_allclose(beside.importance, alone.importance)
    assert beside.table["weight"]["y ~ x"] == pytest.approx(alone.table["weight"]["y ~ x"])


@pytest.mark.parametrize("top", [3, None])
def test_the_error_of_an_averaged_mean_is_mumins(top):
    result = compare(subsets("y ~ x + z + u + g", top=top), R_DATA, cv=None, rule="average")
    np.testing.assert_allclose(
        result.predict(R_DATA[:4], "confidence")["se"], R_DISTRIBUTIONS["averaged_se"], rtol=1e-7
    )


@pytest.mark.parametrize("interval", ["prediction", "confidence"])
@pytest.mark.parametrize("formulas", [["y ~ x", "y ~ x + u"], [glm("size ~ x", "gamma"), glm("size ~ x + u", "gamma")]])
def test_an_averages_limits_leave_the_weighted_tail_areas(formulas, interval):
    result = compare(formulas, R_DATA, cv=None, rule="average")
    limits = result.predict(R_DATA[:1], interval, 0.9).iloc[0]

    def tail(name, side):
        return brentq(
            lambda t: result[name].predict(R_DATA[:1], interval, 1 - 2 * t)[side][0] - limits[side], 1e-4, 0.4
        )

    for side in ("low", "high"):
        assert sum(share * tail(name, side) for name, share in result.table["share"].items()) == pytest.approx(0.05)


@pytest.mark.parametrize("interval", ["prediction", "confidence"])
def test_a_few_subsets_stand_for_many(interval, monkeypatch):
    data = R_DATA.assign(**{f"n{j}": np.random.default_rng(j).normal(size=len(R_DATA)) for j in range(6)})
    search = subsets("y ~ x + z + u + n0 + n1 + n2 + n3 + n4 + n5")
    few = compare(search, data, rule="average").predict(data[:20], interval)
    monkeypatch.setattr("modsel.models.search.averaged.MOST_MIXED", 512)
    every = compare(search, data, rule="average").predict(data[:20], interval)
    assert ((few - every).abs().max(axis=1) < 2e-3 * (every["high"] - every["low"])).all()
    assert not few.equals(every) and list(few["prediction"]) == list(every["prediction"])
