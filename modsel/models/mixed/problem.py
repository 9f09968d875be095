"""A mixed model on one sample: its deviance over any training rows, and what a minimum of that means."""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from modsel.algebra.membership import Membership
from modsel.algebra.mixed.layout import Layout
from modsel.algebra.mixed.objective import Deviance, Modes
from modsel.algebra.mixed.roots import Roots, RootsWithWiggles
from modsel.algebra.quasi_newton import ONLY, Minima, lowest
from modsel.errors import FitError
from modsel.formula.design import Design
from modsel.formula.groupings import varying_in
from modsel.models.mixed.errors import Errors, Freedom
from modsel.models.regression.spanned import Spanned
from modsel.notes import Note
from modsel.sample.rows import Sample

_LATENT_VARIANCES = {"logit": np.pi**2 / 3, "probit": 1.0, "cloglog": np.pi**2 / 6}


@dataclass(frozen=True, eq=False)
class Estimates:
    """In the units of the linear predictor. Each array has the fits on its first axis."""

    coordinates: np.ndarray  # of the fixed effects
    effects: np.ndarray
    covariances: Sequence[np.ndarray]  # by grouping, of its whitened effects
    dispersion: np.ndarray
    extras: np.ndarray
    modes: Modes


class Whole(NamedTuple):
    """The fit to all rows."""

    minimum: Minima
    is_alone: bool  # whether every start led there
    estimates: Estimates


def wiggles_of(design: Design, sample: Sample) -> np.ndarray | None:
    return np.column_stack(design.wiggles(sample)) if design.wiggle_count else None


def with_wiggles(
    codes: Sequence[np.ndarray], columns: Sequence[np.ndarray], levels: Sequence[int], wiggles: np.ndarray | None
) -> tuple[Sequence[np.ndarray], Sequence[np.ndarray], Sequence[int]]:
    """Each is by grouping. Any wiggles are the effects of one more, which has a single level."""
    if wiggles is None:
        return codes, columns, levels
    return [*codes, np.zeros(len(wiggles), np.intp)], [*columns, wiggles], [*levels, 1]


class Problem(ABC):
    def __init__(self, main: Spanned) -> None:
        """`main` holds the columns of the linear predictor that the effects are added to."""
        self.main, self.member, self.x = main, main.member, main.x
        setting, sample = main.member.setting, main.member.sample
        self.setting, self.sample = setting, sample
        self.varying = varying_in(setting.formula, sample)
        self.codes = [one.grouping.codes(sample) for one in self.varying]
        self.levels = [one.grouping.count for one in self.varying]
        design, blocks = main.member.design, [one.blocks for one in self.varying]
        self.wiggles = wiggles_of(design, sample)
        self.known_minimum: tuple[Minima, bool] | None = None  # on all rows, if it was found along with others'
        if self.wiggles is None:
            self.layout, self.roots = sample.memo(("layout", setting.formula.random), self._layout), Roots(blocks)
        else:
            self.layout, self.roots = self._layout(), RootsWithWiggles(blocks, self._shapes(self.wiggles))

    def _layout(self) -> Layout:
        columns = [one.columns(self.sample) for one in self.varying]
        return Layout(*with_wiggles(self.codes, columns, self.levels, self.wiggles))

    def _shapes(self, wiggles: np.ndarray) -> np.ndarray:
        """The penalties, scaled so that a theta of 1 makes a curve about as large as the noise."""
        shapes, sizes = self.member.design.penalties, self.main.pool.weights @ wiggles**2
        return shapes * (np.where(shapes > 0, 1 / shapes, 0) @ sizes)[:, None]

    @property
    def fewest_levels(self) -> int:
        return min(self.levels, default=0)

    @abstractmethod
    def deviance(self, membership: Membership | None = None, folds: slice = slice(0, 1)) -> Deviance:
        """On all rows, or with a problem for each of some folds."""

    @abstractmethod
    def starts(self) -> np.ndarray: ...

    @abstractmethod
    def are_on_boundary(self, points: np.ndarray) -> np.ndarray:
        """Whether some variance is near zero, where a descent can stop at a saddle."""

    @abstractmethod
    def snapped(self, points: np.ndarray) -> np.ndarray:
        """With any variance that is all but zero made exactly so."""

    @abstractmethod
    def estimates(self, deviance: Deviance, points: np.ndarray, slots: np.ndarray) -> Estimates: ...

    @abstractmethod
    def errors(self, estimates: Estimates, fit: int) -> Errors: ...

    @abstractmethod
    def loglik(self) -> float:
        """The maximum on all rows, on the scale of its own response."""

    @property
    @abstractmethod
    def k(self) -> int: ...

    @property
    @abstractmethod
    def is_regular(self) -> bool:
        """Whether its coefficients are finite, and so can start those of the folds."""

    @abstractmethod
    def problems(self) -> list[Note]:
        """Of the fit to all rows, as any fold would word them, but for whether it converged."""

    def remarks(self) -> list[Note]:
        """What else a reader should know of that fit."""
        return []

    def noise(self) -> float:
        """The variance that a row adds, on the scale of the linear predictor. NaN where that has no agreed meaning."""
        family = self.setting.family
        is_latent = family.kind.is_binary or family.kind.has_classes
        return _LATENT_VARIANCES.get(family.link, np.nan) if is_latent else np.nan

    @abstractmethod
    def extras_of(self, estimates: Estimates, fits: np.ndarray, rows: np.ndarray) -> list[np.ndarray]:
        """For some rows, each under its own fit."""

    def keep_their_maximum(self, membership: Membership, folds: slice) -> np.ndarray:
        """Whether each fold can start from the fit to all rows. A separated one cannot, and is refitted."""
        return np.ones(folds.stop - folds.start, bool)

    @property
    def can_serve_folds(self) -> bool:
        return self.is_regular and bool(self.whole.minimum.converged[0])

    @cached_property
    def start_of_folds(self) -> tuple[Minima, float]:
        """Near the fit to all rows, with how much higher its deviance is there."""
        return self.whole.minimum, 0.0

    def settled(self, deviance: Deviance, slots: np.ndarray, minima: Minima) -> Minima:
        """Where the deviance rests on something that is estimated from its minimum, once the two agree."""
        return minima

    def _minimum(self, deviance: Deviance) -> tuple[Minima, bool]:
        minimum, is_alone = lowest(deviance, ONLY, 1, self.starts())
        if not np.isfinite(minimum.values[0]):
            raise FitError(f"no random effects keep its means in range under the {self.setting.family.link} link")
        return minimum, bool(is_alone[0])

    @cached_property
    def whole(self) -> Whole:
        return self._fit()

    def _fit(self) -> Whole:
        deviance = self.deviance()
        minimum, is_alone = self.known_minimum or self._minimum(deviance)
        return Whole(minimum, is_alone, self.estimates(deviance, self.snapped(minimum.points), ONLY))

    def eta(self) -> np.ndarray:
        """Of the fit to all rows, at its effects' modes."""
        estimates = self.whole.estimates
        eta = self.x @ estimates.coordinates[0] + self.layout.spread(estimates.effects)[0] + self.main.level
        return eta if self.member.offset is None else eta + self.member.offset

    @cached_property
    def between(self) -> list[np.ndarray]:
        """By grouping: the directions among the coordinates that only differences between its levels can inform."""
        weights, found = self.main.pool.weights, []
        for part, (q, levels) in zip(self.layout.parts, self.layout.shapes[: len(self.levels)], strict=False):
            own = self._own_products(part, q, levels)
            right = self.layout.gathered(self.x.T * weights)[:, part].reshape(-1, q, levels).transpose(2, 1, 0)
            explained = np.einsum("gic,gid->cd", right, np.linalg.pinv(own, 1e-12, hermitian=True) @ right)
            shares, directions = np.linalg.eigh(explained)
            found.append(directions[:, shares > 1 - 1e-8])
        return found

    def _own_products(self, part: slice, q: int, levels: int) -> np.ndarray:
        """Each level's Z'WZ, shaped (levels, q, q)."""
        first = int(np.argmax(self.layout.rows.places[0] >= part.start))
        values, codes = self.layout.rows.values[:, first : first + q], self.layout.rows.places[:, first] - part.start
        weighted = values * self.main.pool.weights[:, None]
        sums = [[np.bincount(codes, left * right, levels) for left in weighted.T] for right in values.T]
        return np.array(sums).transpose(2, 0, 1)

    def freedom(self, n: float, levels: Sequence[int]) -> Freedom:
        """Between groups, a grouping has its levels less the coefficients that each of its effects must estimate."""
        within, between = n - self.x.shape[1], []
        for directions, (q, _), count in zip(self.between, self.layout.shapes, levels, strict=False):
            between.append(max(count - math.ceil(directions.shape[1] / q), 1.0))
            within -= q * count - directions.shape[1]
        return Freedom(max(within, *between), between)

    def freedom_of_coefficients(self, mapping: np.ndarray) -> np.ndarray:
        """One that rests on differences between some grouping's levels has only as many as those allow."""
        if not self.setting.family.scales_errors:
            return np.full(len(mapping), np.inf)
        sizes = np.linalg.norm(mapping, axis=1)
        leans = [np.linalg.norm(mapping @ directions, axis=1) > 1e-6 * sizes for directions in self.between]
        return self.freedom(self.sample.n, self.levels).of_rows(leans)
