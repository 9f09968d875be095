import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from pytest import approx

from modsel import compare


def clustered(seed, sd=0.5):
    """Counts with a dispersion of 6, in 30 groups, of which half are treated."""
    rng, g = np.random.default_rng(seed), np.arange(600) // 20
    x = rng.normal(size=600)
    mean = np.exp(2 + 0.3 * x + 0.4 * (g % 2) + rng.normal(0, sd, 30)[g])
    return pd.DataFrame({"g": g, "x": x, "treated": g % 2, "y": rng.negative_binomial(mean / 5, 1 / 6)})


def quasi(formulas, frame, family="quasipoisson"):
    return compare(formulas, frame, family=family, cv=None)


@pytest.mark.parametrize("sd", [0, 0.5])
def test_errors_between_and_within_groups_are_the_true_spread(sd):
    fits = [quasi("y ~ x + treated + (1 | g)", clustered(seed, sd)).chosen for seed in range(30)]
    estimates, errors = np.array([fit.coefficients.iloc[1:, :2] for fit in fits]).T
    assert_allclose(errors.mean(axis=1), estimates.std(axis=1), 0.25)
    assert np.mean([fit.parameters["dispersion"] for fit in fits]) == approx(6, rel=0.06)


def test_the_units_of_an_amount_do_not_matter():
    frame, formulas = clustered(0), ["y ~ x + treated + (1 | g)", "y ~ x + (1 | g)", "y ~ x"]
    small, large = (quasi(formulas, frame.assign(y=frame["y"] * unit)) for unit in (1e-6, 1e6 * np.pi))
    assert_allclose(small.table["delta_qaicc"], large.table["delta_qaicc"], atol=1e-4)
    assert_allclose(small.predict(frame) * 1e12 * np.pi, large.predict(frame), 1e-6)
    assert_allclose(small.coefficients.iloc[:, 1], large.coefficients.iloc[:, 1], 1e-4)


def test_single_trials_have_no_dispersion():
    frame = clustered(0).assign(y=lambda frame: frame["y"] > 8)
    found, plain = (quasi("y ~ x + (1 | g)", frame, family) for family in ("quasibinomial", "binomial"))
    assert_allclose(found.predict(frame), plain.predict(frame))


def test_each_fold_has_its_own_dispersion():
    frame, folds = clustered(0), np.arange(600) % 2
    found = compare("y ~ x + (1 | g)", frame, family="quasipoisson", cv=folds).predictions.to_numpy().ravel()
    assert_allclose(found[::2], quasi("y ~ x + (1 | g)", frame[1::2]).predict(frame[::2]))
