"""What mixed models predict for known and new groups, against dense algebra, quadrature and the truth."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from pytest import approx
from scipy import integrate, stats
from scipy.special import expit

from modsel import KFold, ModselError, compare, glm
from modsel.models.families.catalogue import family_named
from modsel.models.mixed.integrated import Integrated, integrated_mean
from tests.models.mixed.examples import DATA


def test_a_linear_model_is_scored_and_bounded_by_the_joint_covariance():
    train, new = DATA[(DATA["g"] > 1) & (DATA["h"] > 1)], DATA[:60]
    fit = compare("y ~ x + (1 | g) + (1 | h)", train, cv=None, weights="w", metrics=["log_loss"]).chosen
    by_g, by_h, sigma = fit.parameters

    def between(one, other):
        return sum(
            sd**2 * (one[[name]].to_numpy() == other[name].to_numpy()) for name, sd in (("g", by_g), ("h", by_h))
        )

    inverse, cross = np.linalg.inv(between(train, train) + np.diag(sigma**2 / train["w"])), between(new, train)
    x, own = (np.column_stack([np.ones(len(rows)), rows["x"]]) for rows in (train, new))
    of_coefficients = np.linalg.inv(x.T @ inverse @ x)
    coefficients = of_coefficients @ x.T @ inverse @ train["y"]
    means = own @ coefficients + cross @ inverse @ (train["y"] - x @ coefficients)
    variances = by_g**2 + by_h**2 - ((cross @ inverse) * cross).sum(axis=1) + sigma**2 / new["w"]
    expected = -np.average(stats.norm.logpdf(new["y"], means, np.sqrt(variances)), weights=new["w"])
    assert fit.evaluate(new).scores["log_loss"] == approx(expected)

    net = own - cross @ inverse @ x
    of_g, of_h = train[["g", "h"]].nunique()
    freedom = np.select([new["h"] < 2, ~new["g"].isin(train["g"])], [of_h - 1, of_g - 1], len(train) - of_g - of_h)
    margins = stats.t.ppf(0.975, freedom) * np.sqrt(variances + ((net @ of_coefficients) * net).sum(axis=1))
    assert_allclose(
        fit.predict(new, "prediction"), np.column_stack([means, means - margins, means + margins]), rtol=1e-6
    )
    stranger = fit.predict({"x": 1, "g": 0, "h": 0}, "confidence")
    assert stranger["se"][0] == approx(np.sqrt(of_coefficients.sum()))


def test_intervals_for_a_new_group_cover_with_five_groups():
    rng, g, covered = np.random.default_rng(0), np.arange(50) // 10, []
    for _ in range(150):
        fit = compare("y ~ (1 | g)", {"g": g, "y": 2 * rng.normal(size=5)[g] + rng.normal(size=50)}, cv=None)
        covered.append(np.diff(stats.norm.cdf(fit.predict({"g": 9}, "prediction")[["low", "high"]], 0, 5**0.5)))
    assert np.mean(covered) > 0.92


def test_a_grouping_of_two_levels_does_not_widen_the_intervals_of_known_groups():
    data = DATA.assign(lab=DATA["g"] % 2)
    result = compare({"one": "y ~ x + (1 | g)", "two": "y ~ x + (1 | lab/g)"}, data, cv=5, metrics=["coverage"])
    assert_allclose(*(result[name].predict(data[:5], "prediction") for name in ("one", "two")), atol=0.1)
    assert np.ptp(result.table["cv_coverage"]) < 0.01


def reach_of(table):
    return (table["high"] - table["estimate"]) / table["se_ignoring_selection"]


@pytest.mark.parametrize("reml", [True, False])
def test_a_split_plot_has_the_degrees_of_freedom_of_its_analysis_of_variance(reml):
    rng, rows = np.random.default_rng(0), np.arange(72)
    data = pd.DataFrame({"block": rows // 12, "variety": rows // 4 % 3, "dose": rows % 4})
    data["y"] = 3 * rng.normal(size=6)[rows // 12] + 2 * rng.normal(size=18)[rows // 4] + rng.normal(size=72)
    model = glm("y ~ dose + C(variety) + (1 | block/variety)", "gaussian", reml=reml)
    reach = reach_of(compare(model, data, cv=None).coefficients)
    assert list(reach[["dose", "C(variety)[T.1]"]]) == approx(stats.t.ppf(0.975, [53, 10]), rel=1e-4)


def test_a_covariate_that_hardly_varies_within_groups_has_their_degrees_of_freedom():
    rng, g = np.random.default_rng(0), np.arange(120) // 20
    data = {"g": g, "x": 100 * g + rng.normal(size=120), "y": rng.normal(size=6)[g] + rng.normal(size=120)}
    assert reach_of(compare("y ~ x + (1 | g)", data, cv=None).coefficients)["x"] == approx(
        stats.t.ppf(0.975, 4), rel=0.01
    )


def test_a_gamma_coefficient_between_groups_has_their_degrees_of_freedom():
    table = compare(
        "y ~ x + I(g %% 2) + (1 | g)", DATA.assign(y=np.exp(DATA["y"] / 4)), family="gamma", cv=None
    ).coefficients
    assert list(reach_of(table)) == approx(stats.t.ppf(0.975, [16, 260 - 18 - 1, 16]))


@pytest.mark.parametrize(
    "labels", [pd.cut(DATA["g"], 5), DATA["g"].map(lambda g: (g // 3, "a"))], ids=["cut", "tuples"]
)
def test_one_record_finds_its_group_under_any_label(labels):
    data = DATA.assign(site=labels)
    fit = compare("y ~ x + (1 | site)", data, cv=None)
    assert fit.predict([data.iloc[0].to_dict()])[0] == approx(fit.predict(data)[0])


def test_new_ids_that_have_lost_their_digits_are_refused():
    fit = compare("y ~ (1 | g)", DATA.assign(g=DATA["g"] + 2**60 + 1), cv=None)
    with pytest.raises(ModselError, match="lost their last"):
        fit.predict({"g": [2**60 + 1, None]})


@pytest.mark.parametrize(
    ("name", "link", "extras", "precision", "eta", "y"),
    [
        ("poisson", "log", (), 1.0, [-2, 0.5, 0.5, 7, 7], [0, 0, 30, 900, 2]),
        ("negbin", "log", (0.3,), 1.0, [-2, 0.5, 0.5, 7, 7], [0, 0, 30, 900, 2]),
        ("binomial", "logit", (), 200.0, [-4, 0, 0, 1, 5], [0, 0.5, 1, 0.1, 1]),
        ("gamma", "log", (), 400.0, [-4, 0, 0, 1, 5], [0.02, 1, 40, 0.1, 90]),
    ],
)
@pytest.mark.parametrize("sd", [0.05, 1.0, 2.5])
@np.errstate(all="ignore")
def test_a_new_group_is_integrated_over(name, link, extras, precision, eta, y, sd):
    family, eta, y, z = family_named(name, link), np.array(eta, float), np.array(y, float), np.linspace(-12, 12, 40_001)
    ours = Integrated(
        integrated_mean(family, eta, np.full(5, sd**2), extras), family, eta, np.full(5, sd), precision, extras
    )
    for row in range(5):
        given, own = family.distribution(family.mean(eta[row] + sd * z), precision, extras), np.full(len(z), y[row])
        mean, density, cdf = (
            integrate.trapezoid(stats.norm.pdf(z) * values, z)
            for values in (given.mean, np.exp(given.log_density(own)), given.cdf(own))
        )
        assert ours.mean[row] == approx(mean, rel=1e-6) and ours.cdf(y)[row] == approx(cdf, abs=2e-5)
        assert density < 1e-20 or ours.log_density(y)[row] == approx(np.log(density), abs=1e-4)


def test_a_new_groups_mean_is_the_populations():
    fit = compare("event ~ x + (1 | g)", DATA, cv=None).chosen
    eta, sd = fit.coefficients["estimate"].sum(), fit.parameters.iloc[0]
    known, new = fit.predict({"x": [1, 1], "g": [3, 99]})
    assert new == approx(stats.norm(eta, sd).expect(expit)) and known == approx(
        expit(eta + fit.random_effects["g"].loc[3].iloc[0])
    )


def test_a_logged_response_has_the_right_mean_in_small_groups():
    rng, g = np.random.default_rng(0), np.arange(6000) // 2
    level = rng.normal(size=3000)[g]
    fit = compare(["log(y) ~ (1 | g)", "y ~ 1"], {"g": g, "y": np.exp(level + rng.normal(size=6000))}, cv=None)[
        "log(y) ~ (1 | g)"
    ]
    assert fit.predict({"g": g}).mean() == approx(np.exp(level + 0.5).mean(), rel=0.04)
    assert fit.predict({"g": -1})[0] == approx(np.e, rel=0.06)


@pytest.mark.parametrize("cv", [None, 3, KFold(3, groups="g", repeats=1)], ids=str)
def test_a_right_model_has_normal_residuals(cv):
    rng, g = np.random.default_rng(1), np.arange(3000) // 5
    level = rng.normal(0, 0.7, 600)[g]
    data = pd.DataFrame({"g": g, "y": level + rng.normal(size=3000), "count": rng.poisson(np.exp(1 + level))})
    assert compare("y ~ (1 | g)", data, cv=cv).quantile_residuals().std() == approx(1, abs=0.02)
    if isinstance(cv, KFold):
        assert compare(glm("count ~ (1 | g)", "poisson"), data, cv=cv).quantile_residuals().std() == approx(1, abs=0.03)
