"""Stepwise search: from each end, take the best single step until none helps."""

from collections.abc import Callable

import numpy as np

from modsel.algebra.lattice import Lattice
from modsel.models.search.fitters import SubsetFitter

Loss = Callable[[np.ndarray, np.ndarray], np.ndarray]  # from log-likelihoods and k

_PER_TERM = 1e-7  # added to the loss, so that a term which is wholly aliased is dropped


class Stepwise:
    def __init__(self, fitter: SubsetFitter, lattice: Lattice, loss: Loss) -> None:
        self.fitter, self.lattice, self.loss = fitter, lattice, loss
        self._losses: dict[bytes, float] = {}
        self._found: list[tuple[np.ndarray, np.ndarray, np.ndarray]] = []

    def search(self) -> tuple[np.ndarray, ...]:
        """Every subset visited, with its k and log-likelihood."""
        full = self.lattice.filled(self._walk(self.lattice.forced, may_add=True))
        if full.sum() <= min(self.lattice.most, self.fitter.most_to_drop):
            self._walk(self._walk(full, may_add=False), may_add=True)
        return tuple(np.concatenate(part, axis=-1) for part in zip(*self._found, strict=True))

    def _walk(self, current: np.ndarray, may_add: bool) -> np.ndarray:
        loss = self._losses_of(current[:, None], current)[0]
        while np.isfinite(loss):
            around = self.lattice.neighbours(current)
            if not may_add:
                around = around[:, (around <= current[:, None]).all(axis=0)]
            losses = self._losses_of(around, current)
            if not losses.min(initial=np.inf) < loss:
                break
            current, loss = around[:, losses.argmin()], losses.min()
        return current

    def _losses_of(self, subsets: np.ndarray, neighbour: np.ndarray) -> np.ndarray:
        keys = [packed.tobytes() for packed in np.packbits(subsets, axis=0).T]
        if new := [number for number, key in enumerate(keys) if key not in self._losses]:
            k, loglik = self.fitter.fit_near(subsets[:, new], neighbour)
            self._found.append((subsets[:, new], k, loglik))
            losses = np.nan_to_num(self.loss(loglik, k), nan=np.inf) + _PER_TERM * subsets[:, new].sum(axis=0)
            self._losses |= {keys[number]: loss for number, loss in zip(new, losses, strict=True)}
        return np.array([self._losses[key] for key in keys])
