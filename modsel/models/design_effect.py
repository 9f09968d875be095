"""The one design effect that the criteria of a table share, under sampling weights."""

from collections.abc import Iterable
from contextlib import suppress
from itertools import groupby

import numpy as np

from modsel.errors import ModselError
from modsel.models.base import Candidate
from modsel.sample.rows import Sample
from modsel.scoring.criteria import Criteria


def criteria_for(candidates: Iterable[Candidate], sample: Sample) -> Criteria:
    """The effect is the largest model's, as the least likely to mistake a missing term for it."""
    if sample.weights_type != "sampling" or sample.weights is None:
        return Criteria(sample.n)
    sizes = {}
    for candidate in candidates:
        with suppress(ModselError):  # the candidate's own note gives the reason
            sizes[candidate] = candidate.most_parameters(sample)
    for _, alike in groupby(sorted(sizes, key=sizes.__getitem__, reverse=True), sizes.__getitem__):
        if found := [pair for candidate in alike if (pair := candidate.design_effect(sample))]:
            _, effect = max(found)  # of equally large models, the likeliest
            return Criteria(sample.n, effect)
    return Criteria(sample.n, float(np.mean(sample.weights**2)))  # Kish's, which needs no fit
