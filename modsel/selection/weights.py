"""What the weights of a call stand for. That is inferred only where it is plain."""

from collections.abc import Collection

from modsel.errors import ModselError
from modsel.formula.response import Response
from modsel.sample.rows import Sample, WeightsType
from modsel.scoring.densities import is_rate
from modsel.scoring.predictions import Kind


def inferred_type(name: str, sample: Sample, response: Response, kinds: Collection[Kind]) -> WeightsType:
    """`kinds` are those of the candidates' families."""
    assert sample.weights is not None
    y, weights = response.y(sample), sample.weights
    is_share_or_rate = not response.has_trials and is_rate(y)
    if set(kinds) == {"continuous"} or is_share_or_rate or (weights == 1).all():
        return "precision"
    if (weights != weights.round()).any():
        return "sampling"
    what, behind = ("classes", "trials") if "binary" in kinds else ("counts", "exposure")
    raise ModselError(
        f"The weights {name!r} are whole numbers on {what}, which can mean two things. Pass weights_type='frequency' "
        "if each is a number of observations that are alike, or weights_type='sampling' if a row is one observation "
        f"that stands for more, as in a survey. For the {behind} behind a row, pass weights_type='precision'."
    )
