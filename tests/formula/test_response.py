"""The left side: arithmetic, classes, and transformed responses on one scale."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from modsel import ModselError, compare
from tests.formula.fitting import assert_close, fit, least_squares, refitted

# The transform, its inverse and its slope.
TRANSFORMS = {
    "log": (np.log, np.exp, lambda y: 1 / y),
    "np.log": (np.log, np.exp, lambda y: 1 / y),
    "log1p": (np.log1p, np.expm1, lambda y: 1 / (1 + y)),
    "log2": (np.log2, np.exp2, lambda y: 1 / (y * np.log(2))),
    "log10": (np.log10, lambda z: 10**z, lambda y: 1 / (y * np.log(10))),
    "sqrt": (np.sqrt, np.square, lambda y: 0.5 / np.sqrt(y)),
}


@pytest.mark.parametrize(
    ("left", "expected"),
    [("y - z", lambda d: d.y - d.z), ("y / w", lambda d: d.y / d.w), ("-y^2", lambda d: -(d.y**2))],
)
def test_the_left_side_is_arithmetic(left, expected, data):
    assert_close(fit(f"{left} ~ x", data).predict(data), least_squares(data.x, expected(data)))


@pytest.mark.parametrize("name", TRANSFORMS)
def test_a_transformed_response_gets_its_jacobian_and_smearing(name, data):
    forward, inverse, slope = TRANSFORMS[name]

    def residuals(rows):
        return forward(rows.y.to_numpy()) - least_squares(rows.x, forward(rows.y))

    def smeared(train, test):
        return inverse(least_squares(train.x, forward(train.y), test.x)[:, None] + residuals(train)).mean(axis=1)

    result = fit({"plain": "y ~ 1", "transformed": f"{name}(y) ~ x"}, data, cv=4)
    row, held_out = result.table.loc["transformed"], refitted(result, data, smeared)
    density = stats.norm.pdf(residuals(data), scale=residuals(data).std()) * slope(data.y)
    assert_close(row.loglik, np.log(density).sum())
    assert_close(result.predictions["transformed"], held_out)
    assert_close(row.cv_rmse, np.sqrt(np.mean((data.y - held_out) ** 2)))
    assert_close(result.predict(data), smeared(data, data))
    assert row[["adj_r2", "loo_mse"]].isna().all()


def test_smearing_is_unweighted(data):
    result = fit(["y ~ 1", "log(y) ~ x"], data, weights="w")
    logs = least_squares(data.x, np.log(data.y), weights=data.w)
    assert_close(result.predict(data), np.exp(logs) * np.mean(data.y / np.exp(logs)))


def test_units_cannot_favour_a_transform(data):
    formulas = ["y ~ x", "log(y) ~ x", "sqrt(y) ~ x"]
    assert_close(fit(formulas, data.assign(y=data.y * 1000)).table.delta_aic, fit(formulas, data).table.delta_aic)


def test_a_shared_response_keeps_its_own_scale(data):
    result = fit(["log(y) ~ x", "np.log(y) ~ 1"], data)
    assert_close(result.predict(data), least_squares(data.x, np.log(data.y)))


def test_the_root_of_zero_has_scores_but_no_criteria(data):
    data.loc[0, "y"] = 0
    row = fit(["y ~ x", "sqrt(y) ~ x"], data, cv=3).table.loc["sqrt(y) ~ x"]
    assert np.isnan(row.aic) and np.isfinite(row.cv_rmse) and "zero" in row.note


@pytest.mark.parametrize(
    ("no", "yes"), [("No", "Yes"), ("no", "Yes"), (False, True), (0, 1), (0.0, 1.0), ("failure", "success")]
)
def test_the_second_class_is_modelled_unless_event_says_otherwise(no, yes, data):
    data["y"] = [yes if value > 7 else no for value in data.x]
    assert_close(fit("y ~ 1", data).predict(data), (data.x > 7).mean(), 1e-6)
    assert_close(fit("y ~ 1", data, event=no).predict(data), (data.x <= 7).mean(), 1e-6)


def test_a_category_dtype_orders_the_classes(data):
    data["y"] = pd.Categorical(np.where(data.x > 7, "bad", "good"), ["good", "unused", "bad"])
    assert_close(fit("y ~ 1", data).predict(data), (data.x > 7).mean(), 1e-6)


def test_cbind_models_the_share_of_trials_and_drops_rows_without_any(data):
    data = data.assign(won=data.i - 1, lost=data.x.round() * (data.i > 1))
    result = fit("cbind(won, lost) ~ 1", data)
    assert result.n == (data.i > 1).sum()
    assert_close(result.predict(data), data.won.sum() / (data.won + data.lost).sum(), 1e-6)


@pytest.mark.parametrize(
    ("formulas", "options", "message"),
    [
        (["y ~ x", "w ~ x"], {}, "different responses"),
        (["y ~ x", "1/y ~ x"], {}, "different responses"),
        (["log(y) ~ x", "log(w) ~ x"], {}, "different responses"),
        (["b ~ x", "log1p(b) ~ x"], {}, r"\bb\b"),
        ("scale(y) ~ x", {}, "learned"),
        ("y > median(y) ~ x", {}, "learned"),
        ("log(z) ~ x", {}, r"log\(z\).*\d+ rows"),
        ("y * 0 ~ x", {}, "constant"),
        ("g ~ x", {"family": "binomial"}, "3 classes"),
        ("h ~ x", {"event": "V"}, "Did you mean 'v'"),
        ("y ~ x", {"event": 1}, "two classes"),
        ("cbind(i, w) ~ x", {}, "fractional"),
        ("cbind(i, 3 - i) ~ x", {}, "negative"),
        ("cbind(i, 7 - i) ~ i", {}, "response"),
        ("i - 1 ~ x", {"family": "gamma"}, "gamma"),
        ("i - 2 ~ x", {"family": "poisson"}, "poisson"),
        ("y ~ x", {"family": "poisson"}, "poisson"),
    ],
)
def test_a_response_that_cannot_be_scored_is_refused(formulas, options, message, data):
    with pytest.raises(ModselError, match=f"(?i){message}"):
        fit(formulas, data, **options)


def test_evaluate_refuses_a_new_class(data):
    with pytest.raises(ModselError, match="'other'"):
        fit("h ~ x", data).evaluate(data.assign(h=data.h.replace({"u": "other"})))


@pytest.mark.parametrize(
    ("response", "shift"),
    [
        ("log(v + 1)", 1),
        ("np.log(0.5 + v)", 0.5),
        ("log10(v - 1e-3)", -1e-3),
        ("log(v + least / 2)", 2),
        ("sqrt(v + 3/8)", 0.375),
    ],
)
def test_a_shifted_transform_is_that_of_the_shifted_column(response, shift):
    rng, least = np.random.default_rng(0), 4  # noqa: F841
    frame = pd.DataFrame({"x": rng.normal(size=60)}).assign(v=lambda d: np.exp(d["x"] + rng.normal(size=60)) + 0.01)
    ours = compare({"own": f"{response} ~ x", "plain": "v ~ x"}, frame, cv=3, metrics="log_loss")
    plain = "sqrt(v)" if "sqrt" in response else "log(v)"
    moved = compare(
        {"own": f"{plain} ~ x", "plain": "v ~ x"}, frame.assign(v=frame["v"] + shift), cv=3, metrics="log_loss"
    )
    columns = ["aic", "cv_rmse", "cv_log_loss"]
    np.testing.assert_allclose(
        ours.table.loc["own", columns].astype(float), moved.table.loc["own", columns].astype(float)
    )
    np.testing.assert_allclose(
        ours["own"].predict(frame, "prediction") + shift, moved["own"].predict(frame, "prediction")
    )


def test_log1p_is_log_of_one_more():
    frame = pd.DataFrame({"v": np.arange(30) % 7, "x": np.arange(30)})
    result = compare(["log(v + 1) ~ x", "log1p(v) ~ x"], frame, cv=None)
    assert result.table["aic"].nunique() == 1 and result.predict(frame).max() < 2
