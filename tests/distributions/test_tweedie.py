import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import integrate, stats
from sklearn.metrics import mean_tweedie_deviance

from modsel import ModselError, compare, glm, tweedie_deviance
from modsel.distributions.tweedie import Tweedie
from tests.distributions.examples import crps_by_definition
from tests.models.joint.examples import DATA, R


def test_agrees_with_r():
    y, mean, dispersion, power, density, cdf = (np.array(values, float) for values in R["tweedie"].values())
    ours = Tweedie(mean, dispersion, power)
    assert_allclose(np.exp(ours.log_density(y)), density, rtol=1e-6, atol=1e-300)
    assert_allclose(ours.cdf(y), cdf, atol=1e-8)


@pytest.mark.parametrize(("dispersion", "power"), [(1.0, 1.01), (1e-3, 1.3), (2.0, 1.6), (0.3, 1.9999)])
def test_the_density_integrates_to_the_cdf(dispersion, power):
    ours = Tweedie(np.array([3.0]), dispersion, power)
    y = np.linspace(ours.quantile(0.4).item() + 1e-3, ours.quantile(0.9).item(), 2001)
    area = integrate.simpson(np.exp(ours.take(np.zeros(len(y), int)).log_density(y)), x=y)
    assert_allclose(area, ours.cdf(y[-1:]) - ours.cdf(y[:1]), rtol=1e-6)


def test_near_two_it_is_the_gamma():
    y, ours = np.array([0.01, 1, 9]), Tweedie(np.full(3, 2.0), 0.5, 2 - 1e-7)
    assert_allclose([ours.log_density(y), ours.cdf(y)], [stats.gamma(2).logpdf(y), stats.gamma(2).cdf(y)], rtol=1e-5)


@pytest.mark.parametrize("y", [0.0, 2.0])
def test_the_mass_at_zero_is_in_quantiles_and_the_crps(y):
    ours = Tweedie(np.ones(1), 2.0, 1.5)
    assert ours.quantile(0.3) == 0 and ours.below(np.zeros(1)) == 0 and ours.cdf(np.zeros(1)) == np.exp(-1)
    assert_allclose(
        ours.crps(np.array([y])), crps_by_definition(lambda x: ours.cdf(np.array([x])).item(), y, 0, 60), rtol=1e-4
    )


@pytest.mark.parametrize("power", [1, 1.3, 2])
def test_the_deviance_is_scikit_learns(power):
    metric = tweedie_deviance(power)
    result = compare(glm("size ~ x", "tweedie"), DATA, cv=3, weights="w", by=metric)
    expected = mean_tweedie_deviance(DATA["size"], result.predictions, sample_weight=DATA["w"], power=power)
    assert_allclose(result.table[f"cv_tweedie_{power}"], expected)


def test_the_deviance_refuses_what_it_cannot_score():
    with pytest.raises(ModselError, match="from 1 to 2"):
        tweedie_deviance(0.5)
    with pytest.raises(ModselError, match="zero or more"):
        compare("y ~ x", DATA, by=tweedie_deviance(1.5))
    with pytest.raises(ModselError, match=r"modsel.tweedie_deviance\("):
        compare("cost ~ x", DATA, by="tweedie_deviance")
