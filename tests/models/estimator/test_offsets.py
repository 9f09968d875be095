import numpy as np
import pytest
from pytest import approx
from sklearn.linear_model import LinearRegression, LogisticRegression, PoissonRegressor, TweedieRegressor
from sklearn.neighbors import KNeighborsRegressor

from modsel import ModselError, compare, estimator, glm
from tests.results.keeping.cases import DATA

POISSON = PoissonRegressor(alpha=0, solver="newton-cholesky", tol=1e-12)
FRAME = DATA.assign(log_exposure=np.log(DATA["exposure"]))


def check_alike(model, regression, formula, *others, **options):
    models = {"estimator": estimator(model, formula), "regression": regression, **dict(enumerate(others))}
    result = compare(models, FRAME, cv=3, **options)
    assert result.predictions["estimator"].to_numpy() == approx(result.predictions["regression"].to_numpy(), rel=1e-6)
    assert list(result["estimator"].predict(FRAME)) == approx(list(result["regression"].predict(FRAME)), rel=1e-6)
    return result


@pytest.mark.parametrize("offset", ["log(exposure)", "log_exposure", "np.log(exposure) - log(w)"])
@pytest.mark.parametrize("weights", [None, "frequency", "sampling"])
def test_the_rate_with_its_exposure_is_the_poisson_model(offset, weights):
    formula = f"count ~ x + g + offset({offset})"
    options = {"weights": "times", "weights_type": weights} if weights else {}
    result = check_alike(POISSON, glm(formula, "poisson"), formula, **options)
    assert result.table.loc["estimator", "cv_log_loss"] == approx(result.table.loc["regression", "cv_log_loss"])
    assert "with the exposure as its weight" in result.methods()


@pytest.mark.parametrize("offset", ["log(exposure)", "log_exposure"])
def test_an_amount_has_an_exposure_too(offset):
    model, formula = TweedieRegressor(power=1.5, alpha=0), f"claim ~ x + offset({offset})"
    result = compare({"it": estimator(model, formula), "glm": glm(formula, "tweedie", power=1.5)}, FRAME, cv=2)
    model.fit(FRAME[["x"]], FRAME["claim"] / FRAME["exposure"], sample_weight=FRAME["exposure"])
    assert list(result["it"].predict(FRAME)) == approx(model.predict(FRAME[["x"]]) * FRAME["exposure"], rel=1e-6)


@pytest.mark.parametrize(
    ("formula", "others"),
    [
        ("y ~ x + offset(z)", []),
        ("log(amount) ~ x + offset(log(exposure))", []),
        ("log(amount) ~ x + offset(log(exposure))", ["amount ~ 1"]),
    ],
)
def test_any_other_offset_is_subtracted(formula, others):
    assert "less the offset" in check_alike(LinearRegression(), formula, formula, *others).methods()


@pytest.mark.parametrize(
    ("model", "formula", "said"),
    [
        (LogisticRegression(), "event ~ x + offset(z)", "of classes cannot take offset"),
        (LinearRegression(), "y ~ x + offset(z) + offset(log(w))", "only a rate or a difference"),
        (KNeighborsRegressor(), "count ~ x + offset(log(w))", "exposure would be lost"),
    ],
)
def test_refusals(model, formula, said):
    with pytest.raises(ModselError, match=said):
        compare(estimator(model, formula), FRAME, cv=2)


@pytest.mark.parametrize(("model", "family"), [(TweedieRegressor(power=1.5), None), (LinearRegression(), "tweedie")])
def test_a_loss_or_a_family_puts_any_offset_on_the_log_scale(model, family):
    result = compare(estimator(model, "claim ~ x + offset(log_exposure)"), FRAME, cv=2, family=family)
    whole, half = result.predict({"x": [1, 1], "log_exposure": np.log([1, 0.5])})
    assert half == approx(whole / 2) and not result.notes


def test_a_subtracted_offset_is_noted():
    assert (
        "response less offset(z)" in compare(estimator(LinearRegression(), "y ~ x + offset(z)"), FRAME, cv=2).notes[0]
    )
