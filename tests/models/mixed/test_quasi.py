import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from pytest import approx

from modsel import KFold, ModselError, compare, glm
from tests.models.mixed.test_engine import check_against_refits


def clustered(seed, sd=0.5):
    """Counts with a dispersion of 6, in 30 groups, of which half are treated."""
    rng, g = np.random.default_rng(seed), np.arange(600) // 20
    x = rng.normal(size=600)
    mean = np.exp(2 + 0.3 * x + 0.4 * (g % 2) + rng.normal(0, sd, 30)[g])
    return pd.DataFrame({"g": g, "x": x, "treated": g % 2, "y": rng.negative_binomial(mean / 5, 1 / 6)})


def quasi(formulas, frame, family="quasipoisson", **options):
    return compare(formulas, frame, family=family, cv=None, **options)


@pytest.mark.parametrize("sd", [0, 0.5])
def test_errors_between_and_within_groups_are_the_true_spread(sd):
    fits = [quasi("y ~ x + treated + (1 | g)", clustered(seed, sd)).chosen for seed in range(30)]
    estimates, errors = np.array([fit.coefficients.iloc[1:, :2] for fit in fits]).T
    assert_allclose(errors.mean(axis=1), estimates.std(axis=1), 0.25)
    assert np.mean([fit.parameters["dispersion"] for fit in fits]) == approx(6, rel=0.06)


def test_the_units_of_an_amount_do_not_matter():
    frame, formulas = clustered(0), ["y ~ x + treated + (1 | g)", "y ~ x + (1 | g)", "y ~ x"]
    small, large = (quasi(formulas, frame.assign(y=frame["y"] * unit)) for unit in (1e-6, 1))
    assert_allclose(small.table["delta_qaicc"], large.table["delta_qaicc"], atol=1e-4)
    assert_allclose(small.predict(frame) * 1e6, large.predict(frame), 1e-6)
    assert_allclose(small.coefficients.iloc[:, 1], large.coefficients.iloc[:, 1], 1e-4)


def test_single_trials_have_no_dispersion():
    frame = clustered(0).assign(y=lambda frame: frame["y"] > 8)
    found, plain = (quasi("y ~ x + (1 | g)", frame, family) for family in ("quasibinomial", "binomial"))
    assert_allclose(found.predict(frame), plain.predict(frame))


@pytest.mark.parametrize("kind", [None, "frequency", "precision"])
@pytest.mark.parametrize(("sd", "effects"), [(0, "(1 | g)"), (0.5, "(1 | g)"), (0.5, "(x | g)")])
def test_each_fold_has_its_own_dispersion(sd, effects, kind):
    weights = {"weights": "w", "weights_type": kind} if kind else {}
    frame = pd.concat([clustered(seed, sd) for seed in (0, 1)]).assign(w=np.arange(1200) % 3 + 1)
    check_against_refits(glm(f"y ~ x + {effects}", "quasipoisson"), frame, cv=KFold(3, groups="g"), **weights)


def test_frequencies_are_repeated_rows():
    frame = clustered(0).assign(w=np.arange(600) % 3 + 1)
    weighted = quasi("y ~ x + (1 | g)", frame, weights="w", weights_type="frequency")
    assert_allclose(
        weighted.coefficients,
        quasi("y ~ x + (1 | g)", frame.loc[frame.index.repeat(frame["w"])]).coefficients,
        1e-3,
        1e-9,
    )


def test_qaic_keeps_a_difference_between_groups_and_no_effects_that_are_not_there():
    formulas = ["y ~ x + treated", "y ~ x + treated + (1 | g)", "y ~ x + (1 | g)"]
    assert [quasi(formulas, clustered(0, sd)).best for sd in (0, 0.2)] == formulas[:2]


def test_the_r2_of_shares_follows_their_dispersion():
    rng, g = np.random.default_rng(0), np.arange(240) // 12
    means = 1 / (1 + np.exp(rng.normal(0, 0.6, 20)[g]))
    frame = pd.DataFrame({"g": g, "y": rng.beta(3000 * means, 3000 * (1 - means))})
    assert quasi("y ~ (1 | g)", frame, "quasibinomial").table["r2_conditional"].item() > 0.99


@pytest.mark.parametrize(
    ("formula", "cause"), [("y ~ (1 | row)", "an effect to each row"), ("level ~ (1 | g)", "no dispersion")]
)
def test_effects_that_leave_no_noise_are_refused(formula, cause):
    with pytest.raises(ModselError, match=cause):
        quasi(formula, clustered(0).assign(row=range(600), level=lambda frame: frame["g"] + 1))


@pytest.mark.parametrize("family", ["poisson", "quasipoisson", "negbin", "tweedie"])
@pytest.mark.parametrize("effects", ["(1 | g)", "(1 | g) + (1 | h)"])
def test_effects_about_an_offset_need_no_coefficients(effects, family):
    frame = clustered(0).assign(expected=9.0, h=np.arange(600) % 7)
    result = compare(f"y ~ 0 + offset(log(expected)) + {effects}", frame, family=family, cv=2)
    limits = result.predict(frame, "confidence")
    assert limits["prediction"].mean() == approx(frame["y"].mean(), rel=0.03) and (limits["se"] > 0).all()
    assert result.coefficients.empty and result.chosen.parameters["sd(Intercept | g)"] == approx(0.6, abs=0.15)


def test_held_out_rows_do_not_choose_between_two_settled_dispersions():
    rng, g = np.random.default_rng(16), np.arange(120) % 30
    x, folds = rng.normal(size=120), rng.permutation(120) % 3
    y = rng.negative_binomial(2, 2 / (2 + np.exp(1 + 0.3 * x + rng.normal(0, 0.3, 30)[g])))
    frame, formula = pd.DataFrame({"g": g, "x": x, "y": y}), "y ~ x + (x | g)"
    together = compare(formula, frame, family="quasipoisson", cv=folds).predictions.to_numpy().ravel()
    alone = quasi(formula, frame[folds != 1]).chosen
    assert_allclose(together[folds == 1], alone.predict(frame[folds == 1], unseen="average"), 1e-5)
    assert np.isnan(alone.parameters["cor(Intercept, x | g)"])
