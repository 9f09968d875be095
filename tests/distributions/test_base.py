import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

from modsel.distributions.base import Distribution, Point
from modsel.distributions.continuous import Gamma, Normal, Student
from modsel.distributions.discrete import BetaBinomial, Binomial, Counts, MeanCount
from tests.distributions.examples import CASES, CHANCES, INTEGRATED, MEANS, SHARES, crps_by_definition

each_case = pytest.mark.parametrize(("ours", "theirs"), CASES.values(), ids=CASES)


@each_case
@pytest.mark.parametrize("level", [0.001, 0.3, 0.975])
def test_densities_cdfs_and_quantiles_are_scipys(ours, theirs, level):
    y = theirs.ppf(level)
    assert_allclose(ours.quantile(level), y, rtol=1e-7)
    assert_allclose(Distribution.quantile(ours, level), y, rtol=1e-7, atol=1e-12 * MEANS.max())
    assert_allclose(ours.cdf(y), theirs.cdf(y), rtol=1e-8)
    assert_allclose(ours.below(y), theirs.cdf(y - ours.step), rtol=1e-8)
    assert_allclose(ours.log_density(y), theirs.logpmf(y) if ours.step else theirs.logpdf(y), rtol=1e-7, atol=1e-9)


@each_case
@pytest.mark.parametrize("level", [0.02, 0.6, 0.9999])
def test_the_crps_by_formula_and_by_integration_is_its_definition(ours, theirs, level):
    y, low, high = theirs.ppf(level), theirs.ppf(1e-7), theirs.isf(1e-7)
    expected = [
        crps_by_definition(lambda x: ours.take(np.full(np.size(x), row)).cdf(np.atleast_1d(x)).squeeze(), *ends)  # noqa: B023
        for row, *ends in zip(range(len(y)), y, low, high, [bool(ours.step)] * len(y), strict=True)
    ]
    assert_allclose(ours.crps(y), expected, rtol=1e-6 if "crps" in vars(type(ours)) else INTEGRATED)
    assert_allclose(Distribution.crps(ours, y), expected, rtol=INTEGRATED)


@each_case
@pytest.mark.parametrize("y", [-4.0, 0.25, 1e7])
def test_the_crps_of_a_value_that_it_cannot_take(ours, theirs, y):
    y = np.full(len(MEANS), y)
    assert_allclose(Distribution.crps(ours, y), ours.crps(y), rtol=INTEGRATED)


def test_a_huge_mean_with_a_small_spread():
    narrow, y = Normal(np.array([1e9, -1e9, 0]), 0.5), np.array([1e9 + 1, -1e9, 0])
    assert_allclose(Distribution.crps(narrow, y), narrow.crps(y), rtol=INTEGRATED)
    assert_allclose(Distribution.quantile(narrow, 0.9), narrow.quantile(0.9), rtol=0, atol=1e-4)


def test_cauchys_crps_is_finite():
    assert Student(np.zeros(1), 1.0, 1.0).crps(np.zeros(1)) == pytest.approx(
        np.log(4) / np.pi, rel=2e-4
    )  # less its far tails


def test_rates_and_shares_are_counts_over_their_sizes():
    sizes = np.array([3.0, 7, 10, 49, 1000])
    for scaled, counts in [
        (Counts(MEANS, 0.0, sizes / 9), stats.poisson(MEANS * sizes / 9)),
        (Binomial(CHANCES, sizes), stats.binom(sizes, CHANCES)),
    ]:
        count = counts.ppf(0.8)
        saved = (count * scaled.step).round(7)
        assert_allclose(scaled.quantile(0.8), count * scaled.step)
        assert_allclose(scaled.cdf(saved), counts.cdf(count))
        assert_allclose(scaled.below(saved), counts.cdf(count - 1))
        assert_allclose(scaled.log_density(saved), counts.logpmf(count))
        assert_allclose(Distribution.crps(scaled, saved), scaled.crps(saved), rtol=INTEGRATED)


@pytest.mark.parametrize("impossible", [Counts(-MEANS), Gamma(-MEANS, 1.0), Binomial(CHANCES, np.nan), Point(MEANS)])
def test_what_cannot_be_had_is_nan(impossible):
    y = np.ones(len(MEANS))
    answers = [impossible.log_density(y), impossible.cdf(y), impossible.crps(y), impossible.quantile(0.5)]
    assert np.isnan(answers).all()


def test_a_point_knows_only_its_own_quantile():
    assert_allclose(Point(MEANS, 0.9).quantile(0.9), MEANS)
    assert np.isnan(Point(MEANS, 0.9).quantile(0.5)).all()
    assert_allclose(MeanCount(MEANS).log_density(np.ones(5)), stats.poisson(MEANS).logpmf(1))
    assert np.isnan(MeanCount(MEANS).quantile(0.5)).all()


@pytest.mark.parametrize("phi", [0.5, 20.0, 1e4])
def test_the_betabinomial_is_scipys(phi):
    trials = np.array([1.0, 7, 10, 300, 70_000])
    ours, theirs = BetaBinomial(SHARES, trials, phi), stats.betabinom(trials, phi * SHARES, phi * (1 - SHARES))
    for events in (0 * trials, (trials * SHARES).round(), trials):
        assert_allclose(ours.log_density(events / trials), theirs.logpmf(events), rtol=1e-7, atol=1e-8)
        assert_allclose(ours.cdf(events / trials), theirs.cdf(events), rtol=1e-7, atol=1e-9)
