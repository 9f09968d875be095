import numpy as np
import pytest
from pytest import approx
from scipy import stats

from modsel import LeaveOneOut, ModselError, compare, glm
from tests.models.examples import design, held_out, least_squares, simulated

DATA = simulated()
N = len(DATA)
SCORES = ["k", "loglik", "r2", "adj_r2", "loo_mse", "cv_rmse"]


def row(formula, data=DATA, **options):
    return compare(formula, data, cv="fold", **options).table.iloc[0]


@pytest.mark.parametrize("weights", [None, "w"])
@pytest.mark.parametrize("intercept", [0, 1])
def test_least_squares_by_its_formulas(weights, intercept):
    x, y = design(DATA, "x", "z")[:, 1 - intercept :], DATA["y"].to_numpy()
    w, rank = np.ones(N) if weights is None else DATA["w"].to_numpy(), 2 + intercept
    errors = y - x @ least_squares(x, y, w)
    loglik, k = stats.norm.logpdf(errors, scale=np.sqrt(w @ errors**2 / N / w)).sum(), rank + 1
    r2 = 1 - w @ errors**2 / (w @ (y - np.average(y, weights=w)) ** 2)
    left_out = np.array([y[i] - x[i] @ least_squares(x, y, w * (np.arange(N) != i)) for i in range(N)])
    expected = {
        "k": k,
        "loglik": loglik,
        "aic": 2 * k - 2 * loglik,
        "aicc": 2 * k - 2 * loglik + 2 * k * (k + 1) / (N - k - 1),
        "bic": k * np.log(N) - 2 * loglik,
        "r2": r2,
        "adj_r2": 1 - (1 - r2) * (N - 1) / (N - rank),
        "train_mse": np.average(errors**2, weights=w),
        "loo_mse": np.average(left_out**2, weights=w),
    }
    assert row(f"y ~ {intercept} + x + z", weights=weights)[list(expected)].to_dict() == approx(expected, rel=1e-10)


@pytest.mark.parametrize(
    ("awkward", "plain"),
    [
        ("y ~ I(x + 1e7) + z", "y ~ x + z"),
        ("y ~ I(x * 1e-100) + I(z * 1e100)", "y ~ x + z"),
        ("I(y + 1e7) ~ x + z", "y ~ x + z"),
        ("y ~ I(t + 1.7e12)", "y ~ t"),
        ("y ~ I(t + 1990) + I((t + 1990)^2) + I((t + 1990)^3) + I((t + 1990)^4)", "y ~ poly(t, 4)"),
        ("y ~ x + I(x + 1e-6 * z)", "y ~ x + z"),
        ("y ~ 0 + g + x", "y ~ g + x"),
        ("y ~ x + z + I(x - 2 * z) + I(0 * x) + I(0 * x + 3)", "y ~ x + z"),
        ("y ~ I(x + 1e7) + I(z + 1e7) + I(x - z)", "y ~ x + z"),
    ],
)
def test_only_the_span_matters(awkward, plain):
    assert list(row(awkward)[SCORES]) == approx(list(row(plain)[SCORES]), rel=1e-7)


def test_an_offset_is_taken_from_the_response_and_returned_to_predictions():
    offset, difference = compare("y ~ x + offset(z)", DATA, cv="fold"), compare("I(y - z) ~ x", DATA, cv="fold")
    assert offset.table["aic"].item() == approx(difference.table["aic"].item())
    assert held_out(offset) == approx(held_out(difference) + DATA["z"].to_numpy())
    assert list(offset.predict(DATA)) == approx(list(difference.predict(DATA) + DATA["z"]))


def test_aliased_columns_are_dropped_from_the_right_and_noted():
    result = compare("y ~ x + both + z", DATA.assign(both=DATA["x"] + DATA["z"]), cv="fold")
    assert result.coefficients["estimate"].isna().to_dict() == {"Intercept": 0, "x": 0, "both": 0, "z": 1}
    assert result.table["note"].item() == "aliased and dropped: z"


def test_a_row_of_leverage_one_is_refitted():
    data = DATA.assign(own=(DATA["t"] == 3) * 1.0)
    x, y = design(data, "x", "own"), data["y"].to_numpy()
    expected = np.mean([(y[i] - x[i] @ least_squares(x, y, np.arange(N) != i)) ** 2 for i in range(N)])
    table = compare("y ~ x + own", data, cv=LeaveOneOut()).table
    assert (table["loo_mse"].item(), table["cv_mse"].item()) == approx((expected, expected))


@pytest.mark.parametrize("degree", [5, 8])
def test_a_model_as_wide_as_the_data_has_no_criteria(degree):
    wide = "y ~ " + " + ".join(f"I(x^{power})" for power in range(1, degree + 1))
    result = compare({"wide": wide, "line": "y ~ x"}, DATA.head(6), cv=None, by="aic")
    assert result.best == "line"
    assert result.table.loc["wide", "k"] == 7
    assert result.table.loc["wide", ["aic", "adj_r2", "loo_mse"]].isna().all()


@pytest.mark.parametrize("cv", [None, "fold"])
def test_rounding_does_not_rank_exact_fits(cv):
    result = compare(["y ~ x + z + u", "y ~ x + z", "y ~ x"], DATA.assign(y=1 + 2 * DATA["x"]), cv=cv, by="aicc")
    assert result.best == "y ~ x"
    assert result.table["note"].str.contains("fits exactly").all()


@pytest.mark.parametrize(
    ("name", "forward", "inverse", "slope"),
    [
        ("log", np.log, np.exp, lambda y: 1 / y),
        ("log1p", np.log1p, np.expm1, lambda y: 1 / (1 + y)),
        ("log2", np.log2, np.exp2, lambda y: 1 / (y * np.log(2))),
        ("log10", np.log10, lambda eta: 10**eta, lambda y: 1 / (y * np.log(10))),
        ("sqrt", np.sqrt, np.square, lambda y: 0.5 / np.sqrt(y)),
    ],
)
def test_a_transformed_response_gets_a_jacobian_and_smearing(name, forward, inverse, slope):
    result = compare({"own": f"{name}(size) ~ x", "plain": "size ~ x"}, DATA, cv="fold")
    x, y, expected = design(DATA, "x"), forward(DATA["size"].to_numpy()), np.empty(N)
    for train, test in result.folds:
        eta = x @ least_squares(x[train], y[train])
        expected[test] = inverse(eta[test, None] + (y - eta)[train]).mean(axis=1)
    assert held_out(result, "own")[0] == approx(expected)
    own = result.table.loc["own"]
    assert own["loglik"] == approx(row(f"{name}(size) ~ x")["loglik"] + np.log(slope(DATA["size"])).sum())
    assert own[["adj_r2", "loo_mse"]].isna().all()


def test_a_glm_of_a_transformed_response_cannot_join_the_column_itself():
    with pytest.raises(ModselError, match="own scale"):
        compare([glm("sqrt(size) ~ x", "gamma"), "size ~ x"], DATA)
