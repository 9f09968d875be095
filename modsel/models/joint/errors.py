"""The errors of a joint fit: the model's own, the sandwich, or the jackknife (see `regression/covariance.py`).

A mean depends on every part, so its error is by the delta method, and its interval is Wald's on the link's scale.
"""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from modsel.algebra.absorption import summed
from modsel.algebra.chunks import BATCH, chunks
from modsel.algebra.membership import Membership
from modsel.models.families.binomial import Binomial
from modsel.models.families.joint import JointFamily
from modsel.models.findings import Confidence
from modsel.models.joint.solved import Joint
from modsel.models.regression.confidence import through_link
from modsel.models.regression.covariance import LOST, Covariance, is_robust

_UNINFORMED = 1e4  # the variance along a direction that runs off to a limit, at least


def _whitened_scores(joint: Joint) -> tuple[np.ndarray, np.ndarray]:
    """Each row's weighted score, in the directions that the rows inform; and which those are."""
    is_informed = (joint.root**2).sum(axis=0) < _UNINFORMED
    return joint.problem.copies[:, None] * joint.problem.scores(joint.point) @ joint.root[:, is_informed], is_informed


def design_effect(joint: Joint) -> float:
    scores, _ = _whitened_scores(joint)
    return float((scores**2).sum() / scores.shape[1])


def covariance(joint: Joint, units: np.ndarray | None) -> Covariance:
    """Of the point. A direction with no information keeps the model's huge variance, since it has no scores."""
    if not is_robust(joint.sample.weights_type, units):
        return Covariance(joint.root)
    (scores, is_informed), middle = _whitened_scores(joint), np.eye(joint.k)
    root = joint.root[:, is_informed]
    bias = root.T * joint.prior @ root
    if units is None:
        n = len(scores)
        middle[np.ix_(is_informed, is_informed)] = scores.T @ scores * n / max(n - 1, 1) + bias
        return Covariance(joint.root, middle, max(n - joint.k, 1), "sandwich")

    count = int(units.max()) + 1
    moves, lost = summed(units, count, np.ones(len(units)), scores), []
    membership = Membership.of(units[None], count)
    for some in chunks(count, joint.k**2, BATCH):
        kept = root.T @ joint.problem.fold_hessians(joint.point, membership, some, is_exact=True) @ root / 2 + bias
        shares, directions = np.linalg.eigh(kept)  # of the information, without each unit
        is_alone = shares < 100 * LOST
        along = np.einsum("uc,ucd->ud", moves[some], directions) * np.where(is_alone, 0, 1 / shares)
        moves[some] = np.einsum("ud,ucd->uc", along, directions)
        lost.append(directions.swapaxes(1, 2)[is_alone])
    middle[np.ix_(is_informed, is_informed)] = moves.T @ moves * (count - 1) / count + bias
    return Covariance(joint.root, middle, count - 1, "jackknife", ((root, np.vstack(lost)),))


def slopes_of_mean(family: JointFamily, mean_at: Callable[[list[Any]], np.ndarray], etas: list[Any]) -> np.ndarray:
    """In each part, shaped (parts, rows, entries of a mean)."""
    slopes = []
    for p, eta in enumerate(etas):
        nudge = 1e-4 if p else family.nudge(eta)
        above, below = (mean_at([*etas[:p], eta + own, *etas[p + 1 :]]) for own in (nudge, -nudge))
        slopes.append((above - below).reshape(len(above), -1) / np.reshape(2 * nudge, (-1, 1)))
    return np.array(slopes)


def gradients_of_mean(xs: Sequence[np.ndarray], slopes: np.ndarray) -> np.ndarray:
    """In the point, from one entry's `slopes`."""
    return np.hstack([x * own[:, None] for x, own in zip(xs, slopes, strict=True)])


def confidence(
    family: JointFamily, mean: np.ndarray, variances: np.ndarray, freedom: Any, is_separated: bool
) -> Confidence:
    """`variances` are shaped (rows, entries of a mean)."""
    freedom = np.repeat(freedom, variances.shape[1]) if np.ndim(freedom) else freedom
    scale = Binomial("logit") if family.kind.has_classes else family
    mean, variances = mean.ravel(), variances.ravel()
    if scale.has_units or scale.link == "log":
        centre = scale.linked(mean)
        return through_link(scale, centre, variances / scale.function.slope(centre, mean) ** 2, freedom)
    # Under separation, a probability that rounds to 0 or 1 has no slope, which would pass for certainty.
    centre = scale.linked(mean.clip(1e-12, 1 - 1e-12))
    is_extreme = is_separated & ((mean < 1e-12) | (mean > 1 - 1e-12))
    on_link = variances / scale.function.slope(centre, scale.mean(centre)) ** 2
    return through_link(scale, centre, np.where(is_extreme, np.maximum(on_link, 1e4), on_link), freedom)
