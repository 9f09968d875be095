"""Which rows each fold holds out and trains on, and linear algebra batched over folds.

A fold's training Gram matrix is the total less its held-out rows' part. Where rows are also purged, it is the
previous fold's matrix plus the rows that enter, less those that leave. Folds of one size are stacked into a panel,
so that one matrix product serves them all.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from modsel.algebra.chunks import BATCH, CACHE, chunks
from modsel.algebra.grams import cross_products, gram
from modsel.threads import for_each, in_threads


class Cells:
    """The cells of a (repeats, rows) array of fold ids, sorted by fold. An id of -1 is in no fold."""

    def __init__(self, ids: np.ndarray, count: int) -> None:
        self.order = np.argsort(ids, axis=None, kind="stable")
        self.bounds = np.searchsorted(ids.ravel()[self.order], np.arange(count, dtype=ids.dtype))
        self.sizes = np.diff(self.bounds, append=ids.size)

    def of(self, fold: int) -> np.ndarray:
        return self.order[self.bounds[fold] : self.bounds[fold] + self.sizes[fold]]

    def sums(self, values: np.ndarray) -> np.ndarray:
        """Totals by fold, of values shaped (models, repeats, rows). No fold may be empty."""
        return np.add.reduceat(values.reshape(len(values), -1).take(self.order, axis=1), self.bounds, axis=1)

    def panels(self, width: int, folds: slice = slice(None), whole: bool = False) -> Iterator[tuple[np.ndarray, ...]]:
        """Folds of one size, and their cells shaped (folds, size). A large fold comes in pieces unless `whole`."""
        sizes, width = self.sizes[folds], max(width, 1)
        for size in np.unique(sizes[sizes > 0]):
            alike = np.flatnonzero(sizes == size) + (folds.start or 0)
            # Large folds interleave, so taking a piece of several at once keeps to neighbouring rows.
            for some in chunks(len(alike), size * width, least=1 if whole else 10):
                step = size if whole else max(64, CACHE // (width * (some.stop - some.start)))
                for start in range(0, size, step):
                    places = self.bounds[alike[some], None] + np.arange(start, min(start + step, size))
                    yield alike[some], self.order.take(places)


@dataclass(frozen=True, eq=False)
class Membership:
    ids: np.ndarray  # (repeats, rows): the fold that predicts the row, or -1
    count: int
    kept: np.ndarray | None = None  # each fold's training rows, as packed bits; None: all that it does not predict

    @classmethod
    def of(cls, ids: np.ndarray, count: int, kept: np.ndarray | None = None) -> Membership:
        return cls(ids.astype(np.min_scalar_type(-count), copy=False), count, kept)  # short integers sort in O(n)

    def __getstate__(self) -> dict[str, object]:
        return {"ids": self.ids, "count": self.count, "kept": self.kept}

    @property
    def n(self) -> int:
        return self.ids.shape[1]

    @property
    def repeats(self) -> int:
        return len(self.ids)

    @property
    def leaves_one_out(self) -> bool:
        return self.count == self.ids.size and self.holds_single_rows

    @property
    def holds_single_rows(self) -> bool:
        """Whether each fold holds out one row, and trains on all the rest."""
        return self.kept is None and bool((self.cells.sizes == 1).all())

    @cached_property
    def is_complete(self) -> bool:
        """Whether every repeat predicts every row."""
        return bool(self.ids.min() >= 0)

    @cached_property
    def training_ratio(self) -> float:
        """Training rows for each held-out row."""
        held = self.cells.sizes.sum()
        if self.kept is None:
            return (self.count * self.n - held) / held
        return sum(np.count_nonzero(np.unpackbits(bits)) for bits in self.kept) / held

    @property
    def apart(self) -> Membership:
        """The same test rows, numbered so that each repeat's folds follow those of the one before."""
        return self if self._apart is None else self._apart

    @cached_property
    def _apart(self) -> Membership | None:
        lowest = np.where(self.ids < 0, self.count - 1, self.ids).min(axis=1)
        if (lowest[1:] > self.ids.max(axis=1)[:-1]).all():
            return None
        shifted = self.ids + self.count * np.arange(self.repeats)[:, None]
        return Membership.of(np.where(self.ids < 0, -1, shifted), self.count * self.repeats)

    @cached_property
    def cells(self) -> Cells:
        return Cells(self.ids, self.count)

    def within(self, repeats: slice) -> Membership:
        ids = self.ids[repeats]
        return self if len(ids) == self.repeats else Membership(ids, self.count, self.kept)

    def first_cells(self) -> tuple[np.ndarray, np.ndarray]:
        """The rows that any fold predicts, and for each the first cell in which one does."""
        rows = np.flatnonzero((self.ids >= 0).any(axis=0))
        return rows, rows + self.n * (self.ids[:, rows] >= 0).argmax(axis=0)

    def first_pass(self) -> Membership:
        """The folds of as few repeats as hold all the `first_cells`."""
        ids = self.ids[: self.first_cells()[1].max() // self.n + 1]
        folds = np.unique(ids[ids >= 0])
        renumbered = np.where(ids < 0, -1, np.searchsorted(folds, ids))
        return Membership.of(renumbered, len(folds), None if self.kept is None else self.kept[folds])

    def test(self, fold: int) -> np.ndarray:
        """In the order of the fold's cells."""
        return self.rows_of(self.cells.of(fold))

    def rows_of(self, cells: np.ndarray) -> np.ndarray:
        return cells if self.repeats == 1 else cells - cells // self.n * self.n  # numpy's % is far slower

    def train(self, fold: int) -> np.ndarray:
        return np.flatnonzero(self.training(slice(fold, fold + 1)))

    def training(self, folds: slice) -> np.ndarray:
        """A mask shaped (folds, rows)."""
        if self.kept is not None:
            return np.unpackbits(self.kept[folds], axis=1, count=self.n).view(bool)
        rows, owners = self.held_or_kept(folds)
        mask = np.ones((len(self.cells.sizes[folds]), self.n), bool)
        mask[owners, rows] = False
        return mask

    def grams(self, x: np.ndarray, weights: np.ndarray, total: np.ndarray, folds: slice) -> np.ndarray:
        """X'WX over each fold's training rows, given its `total` over all rows."""
        grams = np.repeat(total[None], folds.stop - folds.start, axis=0)
        if self.kept is None:

            def held_out(panel: tuple[np.ndarray, ...]) -> tuple[np.ndarray, np.ndarray]:
                rows = self.rows_of(panel[1])
                return panel[0], cross_products(x.take(rows, axis=0), weights.take(rows))

            for some, products in in_threads(held_out, self.cells.panels(x.shape[1], folds)):
                grams[some - folds.start] -= products
            return grams
        previous = np.ones(self.n, bool)
        for fold in range(folds.start, folds.stop):
            mask = self.training(slice(fold, fold + 1))[0]
            entering, leaving = np.flatnonzero(mask > previous), np.flatnonzero(mask < previous)
            total = total + gram(x, weights, entering) - gram(x, weights, leaving)
            grams[fold - folds.start], previous = total, mask
        return grams

    def held_or_kept(self, folds: slice) -> tuple[np.ndarray, np.ndarray]:
        """Rows, and each one's place among the folds: those that they hold out or, if others are left out, train on."""
        if self.kept is not None:
            owners, rows = np.nonzero(self.training(folds))
            return rows, owners
        sizes, start = self.cells.sizes[folds], self.cells.bounds[folds.start]
        return self.rows_of(self.cells.order[start : start + sizes.sum()]), np.arange(len(sizes)).repeat(sizes)

    def training_sums(self, values: np.ndarray) -> np.ndarray:
        """Of a value for each row, over each fold's training rows."""
        if self.kept is None:
            return values.sum() - self.cells.sums(np.broadcast_to(values, (1, *self.ids.shape)))[0]
        return np.concatenate([self.training(folds) @ values for folds in chunks(self.count, self.n, BATCH)])

    def training_totals(self, codes: np.ndarray, count: int, values: np.ndarray) -> np.ndarray:
        """Of a value for each row, over each fold's training rows with each code: shaped (folds, codes)."""
        every, parts = np.bincount(codes, values, count), []
        previous = np.ones((1, self.n), np.int8)
        for folds in chunks(self.count, self.n, BATCH):
            if self.kept is None:
                rows, owners = self.held_or_kept(folds)
                signs = np.array(-1)
            else:  # from the rows that enter and leave
                masks = self.training(folds).view(np.int8)
                changes, previous = np.diff(masks, axis=0, prepend=previous).ravel(), masks[-1:]
                places = np.flatnonzero(changes != 0)
                owners, rows = np.divmod(places, self.n)
                signs = changes[places]
            size = (folds.stop - folds.start) * count
            parts.append(np.bincount(owners * count + codes[rows], signs * values[rows], size).reshape(-1, count))
        return every + (np.vstack(parts) if self.kept is None else np.vstack(parts).cumsum(axis=0))

    def predict(self, x: np.ndarray, coefficients: np.ndarray) -> np.ndarray:
        """Each row times its fold's coefficients (folds, columns, models), shaped (models, repeats, rows)."""
        models = coefficients.shape[2]
        out = np.zeros((models, self.ids.size))

        def fill(panel: tuple[np.ndarray, ...]) -> None:
            folds, cells = panel
            out[:, cells] = (x.take(self.rows_of(cells), axis=0) @ coefficients[folds]).transpose(2, 0, 1)

        for_each(fill, self.cells.panels(max(x.shape[1], models)))
        return out.reshape(models, *self.ids.shape)
