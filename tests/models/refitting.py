"""Run a comparison on the fast path, and by plain refits."""

from contextlib import ExitStack
from unittest.mock import patch

import numpy as np

import modsel
from modsel.models.penalised.candidate import Penalised
from modsel.models.penalised.engine import PathEngine
from modsel.models.regression.batch import Batch
from modsel.models.regression.candidate import Regression
from modsel.models.smooth.candidate import Additive, AdditiveEngine

KINDS = {Regression: Batch, Additive: AdditiveEngine, Penalised: PathEngine}


def counting_fits(candidates, data, **options):
    """The result, and how many plain fits it took."""
    with ExitStack() as stack:
        fits = [stack.enter_context(patch.object(kind, "fit", autospec=True, side_effect=kind.fit)) for kind in KINDS]
        return modsel.compare(candidates, data, **options), sum(fit.call_count for fit in fits)


def refitted(candidates, data, **options):
    with ExitStack() as stack:
        for engine in KINDS.values():
            stack.enter_context(patch.object(engine, "cross", return_value=None))
        result, fits = counting_fits(candidates, data, **options)
    assert fits >= len(result.folds)
    return result


def assert_same(result, expected, tolerance=1e-7):
    """Predictions agree within a share of each one's size, or of their typical size; so do scores and notes."""
    wanted = expected.predictions.to_numpy()
    np.testing.assert_allclose(result.predictions, wanted, rtol=tolerance, atol=tolerance * np.median(np.abs(wanted)))
    table = result.table.loc[expected.table.index]
    np.testing.assert_allclose(table.filter(regex="^cv_"), expected.table.filter(regex="^cv_"), rtol=tolerance)
    assert list(table["note"]) == list(expected.table["note"])


def check_against_refits(candidates, data, *, fast=True, tolerance=1e-7, **options):
    """With `fast`, no fold may be refitted."""
    result, fits = counting_fits(candidates, data, **options)
    assert_same(result, refitted(candidates, data, **options), tolerance)
    assert not fast or fits == 0
    return result
