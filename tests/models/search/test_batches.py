import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit

from modsel import compare, glm, subsets
from modsel.models.search.batches import BatchFitter
from modsel.models.search.fitters import SubsetFitter
from tests.models.examples import simulated

DATA = simulated(150).assign(
    year=lambda d: 2000 + 10 * d["u"],
    high=lambda d: d["x"] > 0,
    site=lambda d: d["t"] % 17,
    share=lambda d: expit(d["y"] / 3),
    grade=lambda d: pd.qcut(d["y"], 3, labels=list("abc")),
    zeros=lambda d: d["count"] * (d["w"] > 1),
    grouped=lambda d: d["y"] + np.sin(d["site"]),
)
TERMS = "x + year + g"
SEARCHES = {
    "logit": (f"event ~ {TERMS}", {}),
    "no intercept": ("event ~ 0 + x + z + year", {}),
    "sampling": (f"event ~ {TERMS}", {"weights": "w"}),
    "cloglog": (glm(f"cbind(hits, trials - hits) ~ {TERMS}", "binomial", "cloglog"), {}),
    "poisson": (glm(f"count ~ {TERMS} + offset(o)", "poisson"), {"weights": "times", "weights_type": "frequency"}),
    "quasi": (glm(f"count ~ {TERMS}", "quasipoisson"), {}),
    "negbin": (glm(f"count ~ {TERMS}", "negbin"), {}),
    "gamma": (glm(f"size ~ {TERMS}", "gamma", "log"), {"weights": "w"}),
    "beta": (glm(f"share ~ {TERMS}", "beta"), {}),
    "ordinal": (f"grade ~ {TERMS}", {}),
    "multinomial": (glm(f"grade ~ {TERMS}", "multinomial"), {}),
    "hurdle": (glm(f"zeros ~ {TERMS}", "negbin", hurdle="~ z"), {}),
    "dispersion": (glm(f"y ~ {TERMS}", "gaussian", dispersion="~ z"), {}),
    "mixed": (f"grouped ~ {TERMS} + (1 | site)", {}),
    "slopes": (f"grouped ~ {TERMS} + (x | site)", {"weights": "w"}),
    "reml": (glm(f"grouped ~ {TERMS} + (1 | site) + (1 | fold)", "gaussian", reml=True), {}),
    "mixed logit": (f"event ~ {TERMS} + (1 | site)", {}),
}


def logliks(formula, frame, options):
    """Of the search, and of each subset's own fit."""
    standings = compare(subsets(formula, top=1), frame, **options)._standings
    ((shortlist, _),) = standings.searches
    with np.errstate(all="ignore"):
        own = SubsetFitter(shortlist.whole, standings.sample).fit(shortlist.holds)
    return (shortlist.k, shortlist.loglik), own


@pytest.mark.parametrize("name", SEARCHES)
def test_a_batch_equals_fitting_each_subset(name, monkeypatch):
    sure, fit = [], BatchFitter._bases
    monkeypatch.setattr(BatchFitter, "_bases", lambda self, used: sure.append(len(used)) or fit(self, used))
    assert_allclose(*logliks(SEARCHES[name][0], DATA, SEARCHES[name][1]), atol=1e-6)
    assert 8 in sure


@pytest.mark.parametrize("formula", ["event ~ x + z + I(x + z)", "high ~ x + z + u", "event ~ 0 + g + h + x"])
def test_an_irregular_whole_model_leaves_each_subset_to_its_own_fit(formula):
    assert_allclose(*logliks(formula, DATA, {}), atol=1e-6)


def test_strong_terms_start_their_own_batches():
    frame = simulated(1500).assign(
        event=lambda d: 4 * d["x"] + d["z"] + np.random.default_rng(0).logistic(size=1500) > 0
    )
    assert_allclose(*logliks("event ~ x + z + u + g + h + w", frame, {}), atol=1e-6)
