"""What the weights of a call stand for. That is inferred only where it is plain."""

from collections.abc import Collection

import numpy as np

from modsel.errors import ModselError
from modsel.formula.response import Response
from modsel.models.families.base import Family
from modsel.models.families.weights import are_whole
from modsel.sample.rows import Sample, WeightsType

STATED_TYPES = ("precision", "frequency", "sampling")


def type_of_weights(
    name: str, stated: WeightsType | None, sample: Sample, response: Response, families: Collection[Family]
) -> WeightsType:
    assert sample.weights is not None
    if stated in ("frequency", "sampling"):
        return stated
    y, weights, kinds = response.y(sample), sample.weights, {family.kind for family in families}
    is_share_or_rate = not response.has_trials and bool((np.abs(y - y.round()) > 1e-7).any())
    if counting := [family for family in families if family.kind.has_counts]:
        # Over half a year, every rate is a whole number.
        makes_counts = (
            not are_whole(weights) and are_whole(y * weights) and all(one.takes_precisions for one in counting)
        )
        if is_share_or_rate or makes_counts:
            return "exposure"
    if stated or all(kind.is_continuous for kind in kinds) or is_share_or_rate or (weights == 1).all():
        return "precision"
    if not are_whole(weights):
        return "sampling"
    what, behind = ("classes", "trials") if not any(kind.has_counts for kind in kinds) else ("counts", "exposure")
    raise ModselError(
        f"The weights {name!r} are whole numbers on {what}, which can mean two things. Pass weights_type='frequency' "
        "if each is a number of observations that are alike, or weights_type='sampling' if a row is one observation "
        f"that stands for more, as in a survey. For the {behind} behind a row, pass weights_type='precision'."
    )
