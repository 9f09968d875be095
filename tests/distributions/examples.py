"""Distributions beside scipy's own, and a CRPS straight from its definition."""

import numpy as np
from scipy import integrate, stats

from modsel.distributions.continuous import Beta, Gamma, InverseGaussian, Normal, Student
from modsel.distributions.discrete import Binomial, Counts

INTEGRATED = 2e-5  # the accuracy of a CRPS without a formula
MEANS = np.array([0.02, 0.7, 3.0, 41.0, 2500.0])
CHANCES = np.array([1e-4, 0.03, 0.5, 0.8, 0.999])
SHARES = np.array([0.1, 0.3, 0.5, 0.8, 0.9])


def negbin(alpha):
    return Counts(MEANS, alpha), stats.nbinom(1 / alpha, 1 / (1 + alpha * MEANS))


CASES = {
    "normal": (Normal(MEANS, 2.0), stats.norm(MEANS, 2)),
    "t": (Student(MEANS, MEANS / 3, np.array([3.0, 9, 9, 400, 1e6])), stats.t([3, 9, 9, 400, 1e6], MEANS, MEANS / 3)),
    "gamma": (Gamma(MEANS, 0.2), stats.gamma(5, scale=MEANS / 5)),
    "skewed gamma": (Gamma(MEANS, 2.0), stats.gamma(0.5, scale=MEANS * 2)),
    "inverse gaussian": (InverseGaussian(MEANS, 0.3 / MEANS), stats.invgauss(0.3, scale=MEANS / 0.3)),
    "beta": (Beta(SHARES, 40.0), stats.beta(40 * SHARES, 40 * (1 - SHARES))),
    "poisson": (Counts(MEANS), stats.poisson(MEANS)),
    "negbin": negbin(0.4),
    "wide negbin": negbin(5.0),
    "nearly poisson": negbin(1e-5),
    "bernoulli": (Binomial(CHANCES), stats.binom(1, CHANCES)),
}


def crps_by_definition(cdf, y, low, high, is_discrete=False):
    if is_discrete:
        values = np.arange(low, high + 1)
        return np.sum((cdf(values) - (values >= y)) ** 2)
    left = integrate.quad(lambda x: cdf(x) ** 2, low, y, epsabs=0, epsrel=1e-9, limit=500)[0]
    return left + integrate.quad(lambda x: (1 - cdf(x)) ** 2, y, high, epsabs=0, epsrel=1e-9, limit=500)[0]
