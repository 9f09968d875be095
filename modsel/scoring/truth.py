"""What is predicted: the kind of response, and its values in some rows."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from modsel.algebra.membership import Membership


@dataclass(frozen=True)
class Kind:
    """What sort of thing a table takes its response to be. Several families can share one."""

    name: str
    metrics: tuple[str, ...]  # always scored, the default first
    printed: tuple[str, ...]  # beside the one that ranks
    is_binary: bool = False
    has_counts: bool = False
    has_classes: bool = False  # any number of them, so that a mean is a probability for each

    def __str__(self) -> str:
        return self.name

    @property
    def is_continuous(self) -> bool:
        return not (self.is_binary or self.has_counts or self.has_classes)


CONTINUOUS = Kind("continuous", ("rmse", "mse", "mae"), ("mae",))
BINARY = Kind("binary", ("log_loss", "brier", "auc"), ("brier", "auc"), is_binary=True)
COUNT = Kind(
    "count", ("log_loss", "poisson_deviance", "rmse", "mse", "mae"), ("poisson_deviance", "rmse"), has_counts=True
)
CLASSES = Kind("multi-class", ("log_loss", "brier", "accuracy"), ("brier", "accuracy"), has_classes=True)
ORDERED = Kind("ordered", ("log_loss", "rps", "brier", "accuracy"), ("rps", "accuracy"), has_classes=True)
KINDS = {kind.name: kind for kind in (CONTINUOUS, BINARY, COUNT, CLASSES, ORDERED)}


@dataclass(frozen=True, eq=False)
class Truth:
    """Classes are numbered from 0. For binomial counts, `y` is the share, and `weights` includes the trials."""

    y: np.ndarray
    weights: np.ndarray | None
    kind: Kind
    columns: Mapping[str, np.ndarray] = field(default_factory=dict)  # that metrics ask for
    counts: np.ndarray | None = None  # the observations in each row, under frequency weights
    exposure: np.ndarray | None = None  # what counts were divided by, if they are rates
    width: int = 1  # the entries of one mean
    sizes: np.ndarray | None = None  # the exposure that an offset puts into each mean, if a metric needs it

    @cached_property
    def shares(self) -> np.ndarray:
        return np.full(len(self.y), 1 / len(self.y)) if self.weights is None else self.weights / self.weights.sum()

    @cached_property
    def observations(self) -> np.ndarray:
        return np.broadcast_to(1.0, len(self.y)) if self.counts is None else self.counts

    @cached_property
    def trials(self) -> np.ndarray:
        """The observations in each row, where each trial behind a share is one."""
        return self.weights if self.has_shares and self.weights is not None else self.observations

    @cached_property
    def has_shares(self) -> bool:
        return self.kind.is_binary and bool(self.y @ (1 - self.y))

    @cached_property
    def indicators(self) -> np.ndarray:
        """Of classes, shaped (rows, classes)."""
        return np.eye(self.width)[self.y.astype(np.intp)]

    @cached_property
    def one_fold(self) -> Membership:
        return Membership.of(np.zeros((1, len(self.y)), np.int8), 1)

    def take(self, rows: np.ndarray) -> Truth:
        arrays = {name: getattr(self, name) for name in ("y", "weights", "counts", "exposure", "sizes")}
        taken: dict[str, Any] = {name: own[rows] for name, own in arrays.items() if own is not None}
        return replace(self, columns={name: own[rows] for name, own in self.columns.items()}, **taken)

    def to_plot(self, rows: np.ndarray) -> Truth:
        """Its `counts` are then the trials, which a row that comes several times shares out."""
        return replace(self.take(rows), counts=self.trials[rows] / np.bincount(rows)[rows])
