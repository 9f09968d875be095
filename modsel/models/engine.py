"""The contract of an Engine: a faster way to what fitting its candidates one by one would give.

An engine is made for one sample, and has then fitted its members to all rows. Members are numbered from 0 within it.
It may decline any fold that it is not sure of, which is then refitted. So it must be right, but need not be complete.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from modsel.algebra.membership import Membership
from modsel.distributions.base import Distribution
from modsel.models.findings import Detail, Evidence
from modsel.notes import Note


class FoldFits(ABC):
    """An engine's members, fitted in every fold."""

    sound: np.ndarray  # (members, folds): which fits are surely those of a refit

    @abstractmethod
    def held_out(self, members: np.ndarray, membership: Membership, repeats: slice) -> Iterator[Distribution]:
        """Each member's, over the cells of some `repeats`, whose membership is given.

        Cells of declined folds may hold anything.
        """

    def unseen(self, member: int) -> Iterator[dict[str, np.ndarray]]:
        """For each sound fold that lacks some level: by factor, the held-out rows that have it."""
        return iter(())

    def problems(self, member: int) -> Iterator[Sequence[Note]]:
        """For each sound fold that has any, those that its refit would report."""
        return iter(())


class Engine(ABC):
    numbers: list[int]  # each member's number among all the candidates

    @abstractmethod
    def k(self, member: int) -> float:
        """As in its evidence, which may cost more."""

    @abstractmethod
    def evidence(self, member: int) -> Evidence: ...

    @abstractmethod
    def in_sample(self, members: np.ndarray, detail: Detail) -> Iterator[Distribution]:
        """What each member predicts for the rows that it was fitted to."""

    @abstractmethod
    def cross(self, membership: Membership, detail: Detail) -> FoldFits | None:
        """None declines every fold."""

    def fitted(self, member: int, detail: Detail) -> Any:
        """The member's Fitted on all rows, if that is at hand. Otherwise None."""
        return None

    def loo_mse(self) -> np.ndarray:
        """For each member that has a shortcut to it."""
        return np.full(len(self.numbers), np.nan)
