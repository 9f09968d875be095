import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

from modsel.distributions.base import Point
from modsel.distributions.calibrated import Calibrated
from modsel.distributions.continuous import Gamma, Normal
from modsel.distributions.discrete import Binomial, Counts
from modsel.distributions.mixture import mixed
from modsel.distributions.patchwork import Patchwork
from modsel.distributions.transformed import Logarithm, Root, restored, smearing
from modsel.distributions.zeros import WithZeros
from tests.distributions.examples import CHANCES, MEANS


def test_a_logged_normal_is_the_lognormal():
    centres, y = np.log(MEANS), 1.7 * MEANS
    ours, theirs = restored(Normal(centres, 0.8), Logarithm(), [np.exp(0.32)]), stats.lognorm(0.8, scale=MEANS)
    assert_allclose(ours.mean, theirs.mean())
    assert_allclose(ours.log_density(y), theirs.logpdf(y))
    assert_allclose(ours.quantile(0.9), theirs.ppf(0.9))
    z, cdf = np.log(1.7) / 0.8, stats.norm.cdf
    assert_allclose(ours.crps(y), y * (2 * cdf(z) - 1) - 2 * ours.mean * (cdf(z - 0.8) - cdf(-0.8 / 2**0.5)), rtol=1e-6)


@pytest.mark.parametrize("transform", [Logarithm(), Logarithm(np.log(10)), Logarithm(shift=1), Root()])
def test_smearing_averages_the_inverse_over_the_residuals(transform):
    residuals, z = np.random.default_rng(0).uniform(-0.5, 0.7, 30), np.array([0.6, 2.0])
    moments = smearing(transform, residuals, None)
    assert_allclose(transform.smeared(z, moments), transform.inverse(z[:, None] + residuals).mean(axis=1))
    moved = [transform.smeared(z + own[0], moments + own[1:]) for own in 1e-7 * np.eye(len(moments) + 1)]
    assert_allclose(transform.gradient(z, moments), (moved - transform.smeared(z, moments)) / 1e-7, rtol=1e-5)


def test_a_negative_root_is_a_response_of_zero():
    squared, zero = restored(Normal(np.array([0.1]), 1.0), Root(), [0, 1]), np.zeros(1)
    assert (squared.quantile(0.1), squared.below(zero)) == (0, 0)
    assert squared.cdf(zero) == pytest.approx(stats.norm.cdf(-0.1))


@pytest.mark.parametrize("apart", [0.0, 1.0, 60.0])
def test_a_mixture_of_normals(apart):
    centres, scales, shares, y = np.array([0, apart]), np.array([1, 0.3]), np.array([0.3, 0.7]), np.array([0.4])
    mixture = mixed([Normal(np.array([m]), s) for m, s in zip(centres, scales, strict=True)], shares)
    assert mixture.log_density(y) == pytest.approx(np.log(shares @ stats.norm.pdf(y, centres, scales)))
    for level in (0.025, 0.5, 0.975):
        assert shares @ stats.norm.cdf(mixture.quantile(level), centres, scales) == pytest.approx(level, rel=1e-9)

    def distance(mean, scale):
        return stats.foldnorm(np.abs(mean) / scale, scale=scale).mean()

    between = distance(centres[:, None] - centres, np.hypot(scales[:, None], scales))
    assert mixture.crps(y) == pytest.approx(shares @ distance(y - centres, scales) - shares @ between @ shares / 2)


def test_a_mixture_of_counts_has_counts_for_quantiles():
    mixture = mixed([Counts(MEANS), Counts(2 * MEANS, 1.0)], [0.5, 0.5])
    counts = np.arange(40_000)[:, None]
    cdf = (stats.poisson.cdf(counts, MEANS) + stats.nbinom.cdf(counts, 1, 1 / (1 + 2 * MEANS))) / 2
    for level in (0.025, 0.5, 0.975):
        assert list(mixture.quantile(level)) == list((cdf >= level).argmax(axis=0))


def test_a_mixture_lacks_what_any_member_does():
    mixture = mixed([Counts(MEANS), Point(MEANS)], [0.9, 0.1])
    assert np.isnan([mixture.quantile(0.5), mixture.crps(MEANS)]).all()
    assert "only a mean" in mixture.lack


def test_a_patchwork_asks_each_row_of_its_own_patch():
    under, over, rows = Normal(MEANS, 1.0), Gamma(MEANS[[1, 3]], 0.5), np.array([1, 3])
    patchwork = Patchwork.of(np.append(MEANS, 0), [(slice(0, 5), under), (rows, over)])
    expected = np.append(under.quantile(0.8), np.nan)
    expected[rows] = over.quantile(0.8)
    assert_allclose(patchwork.quantile(0.8), expected)
    again = np.array([3, 5, 0, 3])
    assert_allclose(patchwork.take(again).cdf(expected[again]), [0.8, np.nan, 0.8, 0.8])


def test_each_patch_keeps_its_calibration_and_threshold():
    patches = [(np.arange(5) + 5 * k, Calibrated(CHANCES / 2, 1.0, Binomial(CHANCES), k / 4)) for k in (0, 1)]
    patchwork = Patchwork.of(np.tile(CHANCES / 2, 2), patches)
    assert list(patchwork.flagged(0.9)) == [True] * 5 + [False, False, True, True, True]
    assert_allclose(patchwork.uncalibrated().mean, np.tile(CHANCES, 2))


@pytest.mark.parametrize("chance", [0.5, 5e-3, 1e-5])
def test_the_crps_of_a_rare_amount(chance):
    """At a zero, the area is that above the amounts' cdf, scaled by their chance squared."""
    amounts, zero = Gamma(np.array([1e4]), 2.0), np.zeros(1)
    rare = WithZeros.of(amounts, np.log1p(-chance), np.log(chance))
    assert rare.crps(zero) == pytest.approx(chance**2 * amounts.crps(zero), rel=1e-4)
