"""The levels of one factor, as directions in a regression's coordinates: for those that are lacking or separated.

The indicator of a level lies in the span of the design, so it has coordinates v, and adding a multiple of v moves just
that level's rows. A fold that lacks the level says nothing along v. Nor, in the limit, does one whose rows at that
level are all of one class, or all zero: those rows are fitted perfectly, and drop out. So v v' is added to the fold's
curvature, which pins that direction and changes no other, and the level is moved into place afterwards. An unseen
level goes to the average of the informed ones. A separated one goes just so far that its rows' means are all within
1e-12 of their limit.
"""

from collections.abc import Iterator
from functools import cached_property

import numpy as np

from modsel.algebra.absorption import summed
from modsel.algebra.membership import Membership
from modsel.formula.factor import Factor
from modsel.models.families.single import single
from modsel.models.regression.spanned import Spanned

_NEAR = 1e-12


class LevelDirections:
    """Of a factor with plain indicators, which is a main effect and in no other term."""

    def __init__(self, spanned: Spanned, factor: Factor) -> None:
        self.spanned, self.member, self.factor = spanned, spanned.member, factor
        self.variable = self.member.design.variables[factor]
        self.codes, self.count = self.variable.positions(self.member.sample), self.variable.count
        family = single(self.member.family)
        self._can_separate = family.can_separate and family.is_concave and family.edge is None

    @classmethod
    def each(cls, spanned: Spanned) -> Iterator[LevelDirections]:
        design = spanned.member.design
        if spanned.span.rank != design.width:
            return
        for factor, variable in design.variables.items():
            if variable.has_indicators and [term for term in design.formula.terms if factor in term] == [(factor,)]:
                yield cls(spanned, factor)

    @cached_property
    def _coding(self) -> tuple[slice, np.ndarray]:
        """Its columns among the design's, and their values by level."""
        design = self.member.design
        number = design.formula.terms.index((self.factor,))
        start, width = int(design.formula.intercept) + sum(design.widths[:number]), design.widths[number]
        return slice(start, start + width), np.eye(self.count)[self.count - width :]

    @cached_property
    def vectors(self) -> np.ndarray:
        """Each level's v, shaped (levels, coordinates)."""
        pool = self.spanned.pool
        return summed(self.codes, self.count, pool.weights, pool.rows) @ self.spanned.span.basis

    def totals(self, membership: Membership | None, name: str, values: np.ndarray) -> np.ndarray:
        """By fold and level, over the training rows; or with no folds, over all."""
        if membership is None:
            return np.bincount(self.codes, values, self.count)[None]
        key = "level totals", name, self.variable, self.member.response.factor, membership
        return self.member.sample.memo(key, lambda: membership.training_totals(self.codes, self.count, values))

    def are_lacking(self, membership: Membership) -> np.ndarray:
        return self.totals(membership, "rows", np.ones(len(self.codes))) == 0

    def sides(self, membership: Membership | None) -> np.ndarray:
        """By fold and level: -1 or 1 if its effect runs off that way, and else 0."""
        y, is_binary = self.member.y, self.member.family.kind.is_binary
        if not self._can_separate:
            return np.zeros((1 if membership is None else membership.count, self.count), int)
        has_more = self.totals(membership, "above zero", 1.0 * (y > 0)) > 0
        has_less = self.totals(membership, f"below {is_binary}", 1.0 * (y < (1 if is_binary else np.inf))) > 0
        return has_more.astype(int) - has_less

    def pins(self, are_free: np.ndarray) -> np.ndarray:
        """For masks shaped (folds, levels)."""
        units = self.vectors / np.linalg.norm(self.vectors, axis=1, keepdims=True)
        return (units.T * are_free[:, None]) @ units

    def at_limits(self, coordinates: np.ndarray, sides: np.ndarray, training: np.ndarray) -> np.ndarray:
        """With separated levels in place. All arrays have the folds on their first axis."""
        spanned, rows = self.spanned, np.flatnonzero(sides.any(axis=0)[self.codes])
        if not len(rows):
            return coordinates
        rows = rows[np.argsort(self.codes[rows], kind="stable")]
        levels, starts = np.unique(self.codes[rows], return_index=True)
        eta = coordinates @ (spanned.pool.rows[rows] @ spanned.span.basis).T
        if self.member.offset is not None:
            eta += self.member.offset[rows]
        outward = np.where(training[:, rows], eta * sides[:, self.codes[rows]], np.inf)
        least, side = np.minimum.reduceat(outward, starts, axis=1), sides[:, levels]
        limits = self.member.family.linked(np.where(side > 0, 1 - _NEAR, _NEAR))
        return coordinates + np.where(side, limits - side * np.where(side, least, 0), 0) @ self.vectors[levels]

    def at_average(self, coordinates: np.ndarray, are_lacking: np.ndarray, shares: np.ndarray) -> np.ndarray:
        """With lacking levels in place. `shares` are shaped (folds, levels), in any units."""
        columns, table = self._coding
        effects = coordinates @ self.spanned.to_slopes[columns].T @ table
        average = (effects * shares).sum(axis=1, keepdims=True) / shares.sum(axis=1, keepdims=True)
        return coordinates + np.where(are_lacking, average - effects, 0) @ self.vectors
