"""Folds that are solved together are those of plain refits."""

from unittest.mock import patch

import numpy as np
import pytest

from modsel import CombinatorialPurged, KFold, LeaveOneOut, WalkForward, compare, glm, quantile_loss
from modsel.models.mixed.candidate import Mixed
from modsel.models.mixed.engine import MixedEngine
from tests.models.examples import simulated
from tests.models.mixed.examples import DATA
from tests.models.refitting import assert_same

CANDIDATES = {
    "slopes": ["y ~ x + f + offset(o) + (x | g)", glm("y ~ poly(x, 2) + (scale(x) | g)", "gaussian", reml=True)],
    "crossed": ["y ~ x + (x | g) + (1 | h)", "y ~ x + (1 | g/f)"],
    "logged": ["log(size) ~ x + (1 | g)", "sqrt(size) ~ (1 | h)", "size ~ 1"],
    "gamma": [glm("size ~ x + (1 | g)", "gamma")],
    "trials": ["cbind(hits, 6 - hits) ~ x + (1 | g) + (1 | h)"],
    "counts": [glm("count ~ x + offset(o) + (1 | g)", "negbin")],
}
SCHEMES = {
    "rows": KFold(3, repeats=2),
    "groups": KFold(3, groups="g", repeats=1),
    "forward": WalkForward("t", splits=2, min_train=60),
    "paths": CombinatorialPurged("t", blocks=3),
}


def check_against_refits(candidates, data, refits=0, **options):
    with patch.object(Mixed, "fit", autospec=True, side_effect=Mixed.fit) as fit:
        result = compare(candidates, data, **options)
    with patch.object(MixedEngine, "cross", return_value=None):
        assert_same(result, compare(candidates, data, **options), 5e-5)
    assert fit.call_count == refits


@pytest.mark.parametrize("cv", SCHEMES)
@pytest.mark.parametrize("name", CANDIDATES)
def test_folds_equal_refits(name, cv):
    check_against_refits(CANDIDATES[name], DATA, cv=SCHEMES[cv], metrics=["log_loss", "coverage", quantile_loss(0.8)])


@pytest.mark.parametrize("weights_type", ["precision", "frequency"])
def test_weighted_folds_equal_refits(weights_type):
    options = {"weights": "times", "weights_type": weights_type, "metrics": ["log_loss", "coverage"]}
    check_against_refits(["log(size) ~ x + (x | g)", "size ~ x + (1 | g)"], DATA, cv=3, **options)


def test_one_row_out():
    check_against_refits("y ~ x + (1 | g)", DATA[:40], cv=LeaveOneOut(), metrics=["log_loss"])


@pytest.mark.parametrize(
    ("formula", "refits"), [("y ~ rare + (1 | g)", 1), ("y ~ ns(x, 2) + (1 | g)", 3), ("event ~ few + (1 | g)", 1)]
)
def test_a_fold_with_a_design_or_a_problem_of_its_own_is_refitted(formula, refits):
    first = DATA.groupby(["event", "fold"]).cumcount() == 0
    few = first & ((DATA["event"] == 1) | (DATA["fold"] == 1))  # separated, once fold 1 is held out
    check_against_refits(
        formula, DATA.assign(rare=np.where(DATA["t"] == 0, "b", "a"), few=few), refits, cv="fold", by="mse"
    )


@pytest.mark.parametrize("formula", ["y ~ x + (x | g)", "y ~ x + (x | h)", "event ~ x + (1 | g)"])
def test_held_out_responses_cannot_move_their_own_predictions(formula):
    held = (DATA["fold"] == 1).to_numpy()
    changed = DATA.assign(y=DATA["y"].mask(held, 9 * DATA["g"]), event=DATA["event"].mask(held, DATA["g"] % 2))
    one, other = (compare(formula, data, cv=DATA["fold"].to_numpy()).predictions[held] for data in (DATA, changed))
    np.testing.assert_allclose(one, other, atol=2e-5)


def test_a_fold_leaves_a_variance_of_zero_that_all_rows_have():
    data = DATA.assign(y=np.random.default_rng(3).normal(size=len(DATA)))
    assert compare("y ~ (1 | g)", data, cv=None).chosen.parameters.iloc[0] == 0
    check_against_refits("y ~ (1 | g)", data, cv=KFold(4, repeats=3))
    assert any(
        compare("y ~ (1 | g)", data.iloc[train], cv=None).chosen.parameters.iloc[0] > 0
        for train, _ in compare("y ~ 1", data, cv=KFold(4, repeats=3)).folds
    )


def test_models_that_are_solved_together_equal_their_own_fits():
    frame = simulated(80).assign(site=lambda d: d["t"] % 9, y=lambda d: d["y"] + np.sin(d["site"]))
    formulas = [f"y ~ {fixed} + (x | site)" for fixed in ("0", "1", "x", "x + g + z")]
    together = compare(formulas, frame, cv=None).table.loc[formulas, "loglik"]
    alone = [compare(formula, frame, cv=None).table["loglik"].iloc[0] for formula in formulas]
    np.testing.assert_allclose(together, alone, atol=1e-7)


def test_a_results_fit_is_not_solved_again():
    result = compare(CANDIDATES["counts"], DATA, cv=None)
    with patch("modsel.models.mixed.problem.lowest", side_effect=AssertionError):
        assert result.predict(DATA).notna().all()
        assert result.coefficients.notna().all(axis=None)
