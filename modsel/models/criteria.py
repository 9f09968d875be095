"""What the criteria of a table share: one design effect under sampling weights, and one overdispersion for QAIC.

Each is the largest model's, as the least likely to mistake a missing term for it.
"""

from collections.abc import Callable, Collection
from contextlib import suppress
from itertools import groupby

import numpy as np

from modsel.errors import ModselError, listing
from modsel.models.base import Candidate
from modsel.models.families.base import Family
from modsel.sample.rows import Sample
from modsel.scoring.criteria import PLAIN, QUASI, Criteria


def criterion_for(families: Collection[Family], asked: str) -> str:
    """Under a quasi family, AIC and AICc stand for QAIC and QAICc."""
    if asked in QUASI and (others := [str(one) for one in families if not one.has_fixed_variance]):
        raise ModselError(
            f"{QUASI[asked]} is for Poisson and binomial models, whose variance the mean fixes, and not for "
            f"{listing(others)}. Rank by {asked.removeprefix('q')!r}, or by a cross-validated metric."
        )
    if asked not in PLAIN or not any(one.is_quasi for one in families):
        return asked
    if asked == "bic":
        raise ModselError("A quasi family has no likelihood, and so no BIC. Rank by 'qaicc' or 'qaic'.")
    return f"q{asked}" if all(one.has_fixed_variance for one in families) else asked


def criteria_for(candidates: Collection[Candidate], sample: Sample, is_quasi: bool) -> Criteria:
    if sample.weights_type == "sampling" and sample.weights is not None:
        effect = _of_largest(candidates, sample, lambda one: one.design_effect(sample))
        effect = float(np.mean(sample.weights**2)) if np.isnan(effect) else effect  # Kish's, which needs no fit
        return Criteria(sample.n, effect, effect)  # it already holds any overdispersion
    if not is_quasi:
        return Criteria(sample.n)
    return Criteria(sample.n, overdispersion=_of_largest(candidates, sample, lambda one: one.overdispersion(sample)))


def _of_largest(
    candidates: Collection[Candidate], sample: Sample, figure_of: Callable[[Candidate], tuple[float, float] | None]
) -> float:
    """`figure_of` gives a log-likelihood and the figure. NaN if no candidate has one."""
    sizes = {}
    for candidate in candidates:
        with suppress(ModselError):  # the candidate's own note gives the reason
            sizes[candidate] = candidate.most_parameters(sample)
    for _, alike in groupby(sorted(sizes, key=sizes.__getitem__, reverse=True), sizes.__getitem__):
        if found := [pair for candidate in alike if (pair := figure_of(candidate))]:
            return max(found)[1]  # of equally large models, the likeliest
    return np.nan
