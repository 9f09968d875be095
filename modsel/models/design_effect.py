"""The one design effect that the criteria of a table share, under sampling weights."""

from collections.abc import Iterable
from contextlib import suppress
from itertools import groupby

import numpy as np

from modsel.errors import ModselError
from modsel.formula.design import Design
from modsel.models.regression.candidate import Regression
from modsel.models.regression.covariance import design_effect
from modsel.sample.rows import Sample
from modsel.scoring.criteria import Criteria


def criteria_for(regressions: Iterable[Regression], sample: Sample) -> Criteria:
    """The effect is the largest model's, as the least likely to mistake a missing term for it."""
    if sample.weights_type != "sampling" or sample.weights is None:
        return Criteria(sample.n)
    sized = []
    for regression in regressions:
        with suppress(ModselError):  # the candidate's own note gives the reason
            sized.append((len(Design.of(regression.formula, sample).parts) + regression.family.extra, regression))
    sized.sort(key=lambda pair: -pair[0])
    for _, alike in groupby(sized, lambda pair: pair[0]):
        if usable := [found for _, regression in alike if (found := _loglik_and_effect(regression, sample))]:
            return Criteria(sample.n, max(usable)[1])
    return Criteria(sample.n, float(np.mean(sample.weights**2)))  # Kish's, which needs no fit


def _loglik_and_effect(regression: Regression, sample: Sample) -> tuple[float, float] | None:
    try:
        solved = regression.solve(sample, with_rows=True)
    except ModselError:
        return None
    loglik = solved.evidence().loglik
    # With hardly more rows than coefficients, the residuals say nothing of the weights' effect.
    if not np.isfinite(loglik) or not 0 < solved.span.rank <= len(sample) / 2:
        return None
    return loglik, design_effect(solved)
