"""What an average or a stack predicts: each member's distribution, with the probability that is its share."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Any

import numpy as np

from modsel.distributions.base import Distribution
from modsel.distributions.discrete import Classes
from modsel.distributions.inversion import inverted


@dataclass(frozen=True, eq=False)
class Mixture(Distribution):
    members: tuple[Distribution, ...]
    shares: tuple[float, ...]

    @property
    def step(self) -> Any:
        """Members on a lattice share it, since it comes from the rows."""
        return reduce(np.minimum, (member.step for member in self.members))

    @property
    def lack(self) -> str:
        return next((f"holds a model that {member.lack}" for member in self.members if member.lack), "")

    def for_intervals(self) -> Distribution:
        return Mixture(self.mean, tuple(member.for_intervals() for member in self.members), self.shares)

    def _averaged(self, values_of: Callable[[Distribution], np.ndarray]) -> Any:
        return sum(share * values_of(member) for member, share in zip(self.members, self.shares, strict=True))

    def log_density(self, y: np.ndarray) -> np.ndarray:
        parts = np.array([member.log_density(y) for member in self.members])
        largest = np.nan_to_num(parts.max(axis=0))
        return largest + np.log(np.array(self.shares) @ np.exp(parts - largest))

    def cdf(self, y: np.ndarray) -> np.ndarray:
        return self._averaged(lambda member: member.cdf(y))

    def below(self, y: np.ndarray) -> np.ndarray:
        return self._averaged(lambda member: member.below(y))

    def quantile(self, level: float) -> np.ndarray:
        """It lies between the members' own. If some member has just that quantile, and no cdf, it is their mean."""
        own = np.array([member.quantile(level) for member in self.members])
        finite = np.where(np.isinf(own), self.mean, own)
        found = inverted(self, level, finite.min(axis=0), finite.max(axis=0))
        return np.where(np.isnan(found), np.array(self.shares) @ own, found)


def mixed(members: Sequence[Distribution], shares: Iterable[float], mean: np.ndarray | None = None) -> Distribution:
    """Shares sum to 1. The `mean` is for members that only stand for a larger number."""
    if len(members) == 1 and mean is None:
        return members[0]
    shares = tuple(map(float, shares))
    if mean is None:
        mean = reduce(np.add, (share * member.mean for member, share in zip(members, shares, strict=True)))
    return Classes(mean) if mean.ndim > 1 else Mixture(mean, tuple(members), shares)
