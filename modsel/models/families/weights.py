"""How rows enter a likelihood."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from modsel.formula.response import Response
from modsel.sample.rows import Sample
from modsel.scoring.predictions import Kind


@dataclass(frozen=True, eq=False)
class Weights:
    """A row's weight is its precision times its copies. Both move a fit alike, but not its likelihood."""

    precisions: np.ndarray  # divide the variance: a mean's sample size, a share's trials, a rate's exposure
    copies: np.ndarray  # multiply the log density

    @classmethod
    def of(cls, response: Response, kind: Kind, sample: Sample) -> "Weights":
        def divided() -> Weights:
            ones = np.broadcast_to(1.0, len(sample))
            given = ones if sample.weights is None else sample.weights
            if response.has_trials:
                return cls(response.trials(sample), given)
            # As in R, precisions on plain counts are copies.
            if sample.copies is not None or (kind == "count" and sample.exposure is None):
                return cls(ones, given)
            return cls(given, ones)

        return sample.memo(("weights", response.factor, kind), divided)

    @cached_property
    def each(self) -> np.ndarray:
        return self.precisions * self.copies

    @cached_property
    def n(self) -> float:
        return float(self.copies.sum())

    @cached_property
    def log_precision(self) -> float:
        """Summed over all copies."""
        return 0.0 if (self.precisions == 1).all() else float(self.copies @ np.log(self.precisions))


def are_whole(values: np.ndarray, tolerance: float = 1e-9) -> bool:
    gaps = np.abs(values - values.round())
    return not gaps.any() or bool((gaps <= tolerance * np.minimum(1, 1e3 * values)).all())
