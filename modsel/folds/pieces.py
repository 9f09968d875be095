"""Random folds for rows that each stand for several observations.

Folds hold whole rows, so a row of a frequency table is first cut into pieces, each with a part of its count. A small
count is cut into ones, and is then dealt just as the repeated rows would be. A large count is cut into a fixed number
of pieces of multinomial sizes, and every repeat deals each fold as many of them, at random. A fold's part of the count
then varies as it would if every observation were dealt alone. Even parts would make every fold a copy of its training
rows, and hide all overfitting.
"""

from dataclasses import dataclass

import numpy as np

from modsel.folds.dealing import deal
from modsel.sample.rows import Sample

_ENOUGH = 20_000  # pieces in all: a small table gets more for each row, so that its repeats differ more


@dataclass(frozen=True, eq=False)
class Pieces:
    index: np.ndarray  # each piece's row in the sample
    counts: np.ndarray  # the observations that it holds
    stands_for: np.ndarray  # those that its held-out prediction is scored for

    def to_fit(self, sample: Sample) -> Sample:
        return sample.take(self.index, self.counts)

    def to_score(self, sample: Sample) -> Sample:
        return sample.take(self.index, self.stands_for)


def dealt_pieces(
    counts: np.ndarray, k: int, repeats: int, generator: np.random.Generator, strata: np.ndarray | None
) -> tuple[Pieces, np.ndarray]:
    """The pieces, and their folds from 0 to k - 1, shaped (repeats, pieces)."""
    hands = int(np.clip(_ENOUGH // (k * len(counts)), 1, 10))
    is_large = (counts > k * hands) & (counts.sum() > 50 * k)  # with fewer, chance could leave a fold empty
    small, large = np.flatnonzero(~is_large), np.flatnonzero(is_large)
    ones = small.repeat(counts[small].astype(np.intp))
    sizes = generator.multinomial(counts[large].astype(np.int64), np.full(k * hands, 1 / (k * hands)))
    even = np.tile(np.arange(k), (len(large), hands))

    ids = np.empty((repeats, len(ones) + np.count_nonzero(sizes)), np.min_scalar_type(-k))
    for own in ids:
        if len(ones):
            own[: len(ones)] = deal(len(ones), k, generator, None if strata is None else strata[ones])
        own[len(ones) :] = generator.permuted(even, axis=1)[sizes > 0]
    piece_counts = np.append(np.ones(len(ones)), sizes[sizes > 0])
    return Pieces(np.append(ones, large[np.nonzero(sizes)[0]]), piece_counts, piece_counts), ids


def single_counts(counts: np.ndarray) -> tuple[Pieces, np.ndarray]:
    """For leave-one-out. A row's observations all get the same prediction, so one is held out to stand for them."""
    rows, rest = np.arange(len(counts)), np.flatnonzero(counts > 1)
    pieces = Pieces(
        np.append(rows, rest), np.append(np.ones(len(rows)), counts[rest] - 1), np.append(counts, counts[rest] - 1)
    )
    return pieces, np.append(rows, np.full(len(rest), -1))
