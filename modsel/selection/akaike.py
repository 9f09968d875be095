"""Akaike weights over a table's candidates and over all that its searches tried, with each model counted once."""

from collections.abc import Sequence

import numpy as np

from modsel.models.base import Shortlist
from modsel.scoring.criteria import Criteria, akaike_weights

Searches = Sequence[tuple[Shortlist, range]]  # each with the rows of the table that show it


class AkaikeWeights:
    """`by_row` is for the table. `plain` and `searched` divide the same weight among distinct models."""

    def __init__(self, name: str, criteria: Criteria, loglik: np.ndarray, k: np.ndarray, searches: Searches) -> None:
        """`loglik` and `k` have an entry for each row."""
        shown = [row for _, rows in searches for row in rows]
        twins = _twins(sorted(set(range(len(k))) - set(shown)) if searches else [], loglik, k, searches)
        own = criteria(name, loglik, k)
        own[[*twins, *shown]] = np.nan
        parts = [own, *(criteria(name, shortlist.loglik, shortlist.k) for shortlist, _ in searches)]
        ends = np.cumsum([len(part) for part in parts[:-1]], dtype=int)
        self.are_known = all(shortlist.has_weights for shortlist, _ in searches)
        self.every = akaike_weights(np.concatenate(parts)) * (1 if self.are_known else np.nan)
        self.by_row, *by_search = np.split(self.every.copy(), ends)

        self.plain = {row: weight for row, weight in enumerate(self.by_row.tolist()) if weight >= 0}
        self.searched = [(one, np.nan_to_num(weights)) for (one, _), weights in zip(searches, by_search, strict=True)]
        for (shortlist, rows), weights in zip(searches, by_search, strict=True):
            self.by_row[rows] = weights[list(shortlist.shown)]
        self.twins = list(twins)  # rows that are also among a search's subsets
        self.counted_once = np.nan_to_num(self.by_row)  # by row, with nothing for a model that another row shows
        for row, (search, model) in twins.items():
            self.by_row[row] = by_search[search][model]
            self.counted_once[row] = 0 if model in searches[search][0].shown else self.by_row[row]

    def cumulative(self) -> tuple[np.ndarray, np.ndarray, int]:
        """By row, the weight of all models that have as much; whether it is in the 95% set; and that set's size."""
        weights = np.sort(self.every[self.every > 1e-18])[::-1]
        totals = np.append(0, weights.cumsum()).clip(max=1)
        before, after = (np.searchsorted(-weights, -self.by_row, side) for side in ("left", "right"))
        size = int(np.searchsorted(totals, 0.95))
        cumulative = totals[after] + 0 * self.by_row  # NaN stays NaN
        return cumulative, (before < size) & (self.by_row > 0), size


def _twins(rows: list[int], loglik: np.ndarray, k: np.ndarray, searches: Searches) -> dict[int, tuple[int, int]]:
    """Those of the rows that a search also tried: which search, and which of its models."""
    twins = {}
    for search, (shortlist, _) in enumerate(searches):
        for row in rows:
            same = np.isclose(shortlist.loglik, loglik[row], 1e-11, 0) & (shortlist.k == k[row])
            if same.any():
                twins[row] = search, int(same.argmax())
    return twins
