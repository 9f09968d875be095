"""A joint family's regression, solved on one set of rows."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import compress
from typing import Any

import numpy as np

from modsel.algebra.joint import JointDeviance, JointProblem, covariance_roots, nearest
from modsel.errors import FitError, ModselError, listing
from modsel.formula.design import Design
from modsel.formula.syntax import Formula
from modsel.models.base import Setting
from modsel.models.families.joint import JointFamily
from modsel.models.families.parts import MAIN, Part, Training
from modsel.models.families.weights import FRACTIONAL, Weights
from modsel.models.findings import Evidence
from modsel.models.regression.member import Member, pool_of_one
from modsel.models.regression.spanned import Spanned
from modsel.notes import Note, separation
from modsel.sample.rows import Sample

MOST_COEFFICIENTS = 2000


def family_of(setting: Setting, sample: Sample) -> JointFamily:
    assert isinstance(setting.family, JointFamily)
    return setting.family.trained_on(setting.response.y(sample), setting.response.classes)


def formula_of(part: Part, main: Formula) -> Formula | None:
    return main if part.formula == MAIN else main.further.get(part.formula or "")


def check_parts(setting: Setting, sample: Sample) -> None:
    family = family_of(setting, sample)
    if family.cuts and not setting.formula.intercept:
        raise ModselError("An ordinal model's cuts are its intercepts, so it cannot do without. Remove the 0 or - 1.")
    for formula in setting.formula.further.values():
        Design.of(formula, sample).check(sample, can_absorb=False)
    if (count := most_parameters(setting, sample)) > MOST_COEFFICIENTS:
        raise ModselError(
            f"It has {count:,} parameters, and the limit for the {family} family is {MOST_COEFFICIENTS:,}. Use fewer "
            "terms, levels or classes."
        )


def most_parameters(setting: Setting, sample: Sample) -> int:
    formulas = (formula_of(part, setting.formula) for part in family_of(setting, sample).parts)
    return sum(1 if formula is None else Design.of(formula, sample).width for formula in formulas)


class _Informed(Spanned):
    """A formula of which only some rows say anything. A level that has none of them is the average of the others."""

    def __init__(self, member: Member, rows: np.ndarray) -> None:
        member.weights = rows * (1.0 if member.weights is None else member.weights)
        self.absent = member.design.levels_outside(rows, member.sample)
        if self.absent:
            member.design = member.design.without(self.absent)
            member.matrix = member.design.matrix(member.sample)
        super().__init__(member, *pool_of_one(member, with_rows=False))

    def problems(self) -> list[Note]:
        found = []
        for factor, levels in self.absent.items():
            labels = listing(compress(self.member.design.variables[factor].labels, levels), 3)
            found.append(Note(f"{factor.label} has only zeros at {labels}, which above zero is taken as the average"))
        is_explained = self.rank + sum(levels.sum() for levels in self.absent.values()) >= self.member.design.width
        return found + [one for one in super().problems() if not (is_explained and one.topic == "aliasing")]


def _spanned(setting: Setting, formula: Formula, sample: Sample, informing: np.ndarray | None) -> Spanned:
    member = Member(replace(setting, formula=formula), sample)
    return Spanned(member, *pool_of_one(member, with_rows=False)) if informing is None else _Informed(member, informing)


@dataclass(frozen=True, eq=False)
class Limits:
    """By part, for each row: -1 or 1 if its linear predictor has no end that way, and else 0."""

    parts: Sequence[Part]
    sides: Sequence[np.ndarray]
    is_complete: bool = False  # whether every row is predicted with certainty

    @property
    def exist(self) -> bool:
        return any(own.any() for own in self.sides)

    @property
    def separate(self) -> bool:
        """Whether the main formula's coefficients run off, and not just because some other part's do."""
        pairs = list(zip(self.parts, self.sides, strict=True))
        is_drawn = any(own.all() for part, own in pairs if part.low)
        return any(own.any() and not (is_drawn and own.all()) for part, own in pairs if not part.low)

    def notes_of_separation(self) -> list[Note]:
        return [separation(self.is_complete)] if self.separate else []

    def notes(self) -> list[Note]:
        notes = self.notes_of_separation()
        for part, own in zip(self.parts, self.sides, strict=True):
            for side, phrase in ((-1, part.low), (1, part.high)):
                if phrase and (own == side).any():
                    notes.append(Note(phrase if (own == side).all() else f"{phrase} for some rows"))
        return notes


class Joint:
    def __init__(self, setting: Setting, sample: Sample) -> None:
        self.sample, self.y, self.family = sample, setting.response.y(sample), family_of(setting, sample)
        self.setting, self.parts = replace(setting, family=self.family), self.family.parts
        self.weights = Weights.of(setting.response, self.family.kind, sample)
        if (self.family.is_positive or self.family.zeros) and not self.y.any():
            raise FitError("its response is zero in every training row")
        if self.family.kind.has_classes and not np.ptp(self.y):
            raise FitError("its training rows are all of one class")
        self.spans = self._spans()  # by part: None for a constant
        self.main = self.spans[0]

        ones, precisions = np.ones((len(sample), 1)), self.weights.precisions
        self.problem = JointProblem(
            [ones if span is None else span.x for span in self.spans],
            [None if span is None else span.member.offset for span in self.spans],
            self.y,
            1.0 if (precisions == 1).all() else precisions,
            np.array(self.weights.copies),
            self.family,
        )
        self.problem = replace(self.problem, unit=self._unit())
        deviance, only = JointDeviance(self.problem), np.zeros(1, int)
        minimum, is_alone = deviance.lowest(only, self.starts(deviance.weights(only)))
        if not np.isfinite(minimum.values[0]):
            raise FitError(f"no coefficients give every row a likelihood under the {self.family.link} link")
        self.point, self.deviance = minimum.points[0], minimum.values[0]
        self.prior = np.zeros(len(self.point))  # the diagonal of any penalty's curvature
        self.converged, self.is_alone = bool(minimum.converged[0]), bool(is_alone[0])

    def _spans(self) -> list[Any]:
        spans: dict[str | None, Spanned | None] = {}
        for part in self.parts:
            if part.formula not in spans:
                formula, informing = formula_of(part, self.setting.formula), self.family.informing(self.y, part)
                spans[part.formula] = _spanned(self.setting, formula, self.sample, informing) if formula else None
        return [spans[part.formula] for part in self.parts]

    def _training(self, weights: np.ndarray) -> Training:
        return Training(self.y, self.problem.precision, weights, self.problem.xs[0], self.problem.offsets[0])

    def _unit(self) -> float:
        if not self.family.has_units:
            return 1.0
        rows = self._training(self.problem.copies[None])
        eta = self.family.first_eta(rows)
        return float(np.sqrt(rows.mean((eta / 3 if self.family.must_keep_sign else eta - self.y) ** 2)).item() or 1)

    def starts(self, weights: np.ndarray) -> np.ndarray:
        """For fits that give the rows these weights, shaped (starts, fits, coordinates)."""
        problem = self.problem

        def point(targets: Sequence[Any]) -> np.ndarray:
            parts = zip(problem.xs, problem.offsets, problem.units, targets, strict=True)
            return np.hstack([nearest(x, weights, own - (0 if o is None else o)) / unit for x, o, unit, own in parts])

        return np.array([point(targets) for targets in self.family.starts(self._training(weights))])

    @cached_property
    def hessian(self) -> np.ndarray:
        return JointDeviance(self.problem).hessians(self.point[None], np.zeros(1, int), is_exact=True)[0]

    @cached_property
    def root(self) -> np.ndarray:
        """Of the model's own covariance of the point."""
        return covariance_roots(self.hessian)

    def limits_of(self, sides: Sequence[np.ndarray], deviance: float) -> Limits:
        return Limits(self.parts, sides, self.family.kind.has_classes and deviance < 1e-4)

    @cached_property
    def limits(self) -> Limits:
        return self.limits_of(self.problem.limits(self.point, self.root), self.deviance)

    @property
    def k(self) -> int:
        return self.problem.size

    @property
    def is_regular(self) -> bool:
        return self.converged and not self.limits.separate

    def problems_of_design(self) -> list[Note]:
        found = self.family.problems()
        for span, part in dict(zip(self.spans, self.parts, strict=True)).items():
            where = "" if part.formula == MAIN else f"in {part.formula}=, "
            found += [replace(one, fact=where + one.fact) for one in (span.problems() if span else ())]
        return found

    def problems(self) -> list[Note]:
        return [*self.problems_of_design(), *(self.limits.notes() if self.converged else [Note("did not converge")])]

    def loglik_of(self, etas: Sequence[np.ndarray]) -> float:
        """With its constants. NaN where the weights give the responses no distribution."""
        if not self.weights.give_a_distribution(self.family.kind, self.sample):
            return np.nan
        eta, *extras = (np.broadcast_to(own[0], self.y.shape) for own in etas)
        return float(self.weights.copies @ self.family.at(eta, self.problem.precision, extras).log_density(self.y))

    def evidence(self) -> Evidence:
        if not self.converged or self.limits.is_complete:
            return Evidence(self.k, problems=self.problems())
        loglik = self.loglik_of(self.problem.etas(self.point[None]))
        return Evidence(self.k, loglik, problems=[*self.problems(), *([FRACTIONAL] if np.isnan(loglik) else [])])
