"""How rows enter a likelihood."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from modsel.distributions.discrete import ROUNDED
from modsel.formula.response import Response
from modsel.notes import Note
from modsel.sample.rows import Sample, WeightsType
from modsel.scoring.truth import Kind

FRACTIONAL = Note("fractional weights or counts, so no criteria")


@dataclass(frozen=True, eq=False)
class Weights:
    """A row's weight is its precision times its copies. Both move a fit alike, but not its likelihood."""

    precisions: np.ndarray  # divide the variance: a mean's sample size, a share's trials, a rate's exposure
    copies: np.ndarray  # multiply the log density
    are_sampled: bool = False  # whether the copies are a survey's weights

    @classmethod
    def of(cls, response: Response, kind: Kind, sample: Sample) -> Weights:
        def divided() -> tuple[np.ndarray, np.ndarray]:
            ones = np.broadcast_to(1.0, len(sample))
            given = ones if sample.weights is None else sample.weights
            if response.has_trials:
                return response.trials(sample), given
            # As in R, precisions on plain counts or classes are copies.
            if sample.copies is not None or kind.has_classes or (kind.has_counts and sample.exposure is None):
                return ones, given
            return given, ones

        return sample.memo(
            ("weights", response.factor, kind), lambda: cls(*divided(), sample.weights_type == "sampling")
        )

    @cached_property
    def each(self) -> np.ndarray:
        return self.precisions * self.copies

    @cached_property
    def n(self) -> float:
        return float(self.copies.sum())

    def give_a_distribution(self, kind: Kind, sample: Sample) -> bool:
        """Precisions that stand for no trials or exposure give a discrete response none."""
        return kind.is_continuous or sample.copies is not None or are_whole(self.copies)

    def least_overdispersion(self, y: np.ndarray) -> float:
        """Counts vary at least as chance makes them. Amounts, and shares without trials, have no such scale."""
        return 1.0 if are_whole(y * self.precisions, ROUNDED) else 0.0

    @cached_property
    def log_precision(self) -> float:
        """Summed over all copies."""
        return 0.0 if (self.precisions == 1).all() else float(self.copies @ np.log(self.precisions))


def have_precisions(response: Response, kind: Kind, weights_type: WeightsType) -> bool:
    """Whether weights of this type would say how widely a new row's response can vary."""
    if kind.is_binary:
        return weights_type == "precision" and response.classes is None and not response.has_trials
    return weights_type == "exposure" or (weights_type == "precision" and kind.is_continuous)


def precisions_of(response: Response, kind: Kind, sample: Sample) -> Any:
    """Each row's, or one for all, as a prediction needs them. NaN for a share whose trials are unknown."""
    if response.has_trials:
        return response.trials(sample)
    given = sample.weights if have_precisions(response, kind, sample.weights_type) else None
    if kind.is_binary and response.classes is None:
        return given.round() if given is not None and are_whole(given) else np.nan
    return 1.0 if given is None else given


def are_whole(values: np.ndarray, tolerance: float = 1e-9) -> bool:
    gaps = np.abs(values - values.round())
    return not gaps.any() or bool((gaps <= tolerance * np.minimum(1, values)).all())
