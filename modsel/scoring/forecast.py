"""What fitting hands to scoring: several candidates' predictions, in several repeats.

A cell is one row in one repeat. Cells are numbered through the first repeat, then the second, and so on.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from modsel.distributions.base import Distribution, Index, Point
from modsel.distributions.discrete import Classes
from modsel.distributions.patchwork import Patchwork

HARMLESS = 0.5  # stands where no fold predicts: a valid mean in every family, and it is given no weight
EVERY = slice(None)


@dataclass(frozen=True, eq=False)
class Forecast:
    means: np.ndarray  # (candidates, repeats, rows), and then any classes
    distributions: Sequence[Distribution] = ()  # each candidate's, over the cells; none if no metric needs them

    @classmethod
    def of(cls, distribution: Distribution, repeats: int = 1) -> Forecast:
        return cls(distribution.mean.reshape(1, repeats, -1, *distribution.mean.shape[1:]), [distribution])

    def distribution(self, candidate: int) -> Distribution:
        if self.means.ndim > 3:
            return Classes(self.means[candidate].reshape(-1, self.means.shape[3]))
        return self.distributions[candidate] if self.distributions else Point(self.means[candidate].ravel())

    def part(self, candidates: Index, repeats: slice = EVERY) -> Forecast:
        means = self.means[candidates, repeats]
        if not self.distributions:
            return Forecast(means)
        distributions = [self.distributions[number] for number in np.arange(len(self.means))[candidates]]
        if means.shape[1] == self.means.shape[1]:
            return Forecast(means, distributions)
        cells = slice(repeats.start * means.shape[2], repeats.stop * means.shape[2])
        return Forecast(means, [distribution.take(cells) for distribution in distributions])

    def take(self, rows: np.ndarray) -> Forecast:
        """Some rows, in every repeat."""
        cells = (self.means.shape[2] * np.arange(self.means.shape[1])[:, None] + rows).ravel()
        return Forecast(self.means[:, :, rows], [distribution.take(cells) for distribution in self.distributions])

    def uncalibrated(self) -> Forecast | None:
        """Of the only candidate; None if it was not calibrated."""
        own = self.distribution(0)
        return None if (raw := own.uncalibrated()) is own else Forecast.of(raw, self.means.shape[1])


class ForecastBuilder:
    """A Forecast, put together from patches of cells. A candidate that is given none has NaN for its means."""

    def __init__(self, candidates: int, repeats: int, n: int, shape: tuple[int, ...], with_distributions: bool) -> None:
        """`shape` is that of one mean. For classes, that is also the whole distribution."""
        self._shape, self._with_distributions = (candidates, repeats, n, *shape), with_distributions and not shape
        self._means = np.empty((candidates, repeats * n, *shape))
        self._patches: list[list[tuple[Index, Distribution]]] = [[] for _ in range(candidates)]
        self._is_filled = np.zeros(candidates, bool)

    def put(self, candidate: int, cells: Index, patch: Distribution) -> None:
        self._means[candidate, cells] = patch.mean
        self._is_filled[candidate] = True
        if self._with_distributions:
            self._patches[candidate].append((cells, patch))

    def forecast(self, unpredicted: np.ndarray | None = None) -> Forecast:
        """`unpredicted` are the cells that no fold holds out."""
        if unpredicted is not None:
            self._means[:, unpredicted] = HARMLESS
        self._means[~self._is_filled] = np.nan
        distributions = map(_joined, self._means, self._patches, strict=True) if self._with_distributions else ()
        return Forecast(self._means.reshape(self._shape), list(distributions))


def _joined(means: np.ndarray, patches: list[tuple[Index, Distribution]]) -> Distribution:
    if len(patches) == 1 and patches[0][0] is EVERY:
        return patches[0][1]
    return Patchwork.of(means, patches)
