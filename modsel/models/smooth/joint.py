"""Smooths in the first part of a joint family. The other parts are estimated along with the smoothness."""

from copy import copy
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from modsel.algebra.joint import JointDeviance, covariance_roots
from modsel.algebra.quasi_newton import ONLY
from modsel.models.base import Setting
from modsel.models.families.weights import FRACTIONAL
from modsel.models.findings import Detail, Evidence
from modsel.models.joint import errors
from modsel.models.joint.fitted import FittedJoint, Inference
from modsel.models.joint.lines import Lines
from modsel.models.joint.solved import Joint, Limits
from modsel.models.mixed.joint import JointRows
from modsel.models.regression import smoothing
from modsel.models.regression.fitted import units_of
from modsel.models.smooth.smoothed import Smoothed
from modsel.notes import Note
from modsel.sample.rows import Sample


class JointSmoothed(Smoothed):
    def __init__(self, setting: Setting, sample: Sample) -> None:
        self.fixed = fixed = Joint(setting, sample)
        super().__init__(fixed.main)
        # A limit is flat, so a descent would never leave it.
        is_cold = fixed.limits.exist or not fixed.converged
        start = fixed.starts(fixed.problem.copies[None])[0, 0] if is_cold else fixed.point
        lines, others = np.split(start, [self.rank])
        rows, lines = JointRows(fixed), fixed.problem.unit * lines[None]
        self.found = smoothing.by_laplace(self.stack, rows, self.shapes, lines, others[None], fixed.limits.separate)
        self.wiggles = np.arange(self.rank, len(self.x))  # their places in the point

    @cached_property
    def joint(self) -> Joint:
        """With the wiggles in its first part, and the penalty in its Hessian."""
        joint, problem, found = copy(self.fixed), self.fixed.problem, self.found
        joint.problem = replace(problem, xs=[self.x.T, *problem.xs[1:]])
        joint.point = np.append(self.coefficients / problem.unit, found.points[0, found.size :])
        joint.prior = np.append(found.penalties[0] * problem.unit**2 / self.effective, np.zeros(self.other_parameters))
        hessian = JointDeviance(joint.problem).hessians(joint.point[None], ONLY, is_exact=True)[0]
        scales = 1 / np.sqrt(1 + joint.prior / len(self.member.y))  # or a line's huge penalty would swamp the rest
        joint.root = scales[:, None] * covariance_roots((hessian + 2 * np.diag(joint.prior)) * np.outer(scales, scales))
        return joint

    @cached_property
    def limits(self) -> Limits:
        return self.fixed.limits_of(self.joint.problem.limits(self.joint.point, self.joint.root), self.fixed.deviance)

    @cached_property
    def gram(self) -> np.ndarray:
        deviance: Any = self.found.deviance
        return deviance.last.grams[0]

    @property
    def other_parameters(self) -> int:
        return self.fixed.k - self.rank

    def problems_of_lines(self) -> list[Note]:
        separation = self.fixed.limits.notes_of_separation()
        return list(dict.fromkeys([*self.fixed.problems_of_design(), *separation, *self.limits.notes()]))

    def own_evidence(self) -> Evidence:
        loglik = self.fixed.loglik_of(self.joint.problem.etas(self.joint.point[None]))
        return Evidence(loglik=loglik, problems=[FRACTIONAL] if np.isnan(loglik) else [])

    def design_effect(self) -> float:
        return errors.design_effect(self.joint) * self.joint.k / (self.freedom.sum() + self.other_parameters)

    def fitted(self, detail: Detail, evidence: Evidence) -> FittedJoint:
        fixed, joint, point = self.fixed, self.joint, np.delete(self.joint.point, self.wiggles)
        plain: Any = Lines.of(fixed, point, self.limits)
        to_slopes = np.eye(len(self.x)) * fixed.problem.unit
        to_slopes[: self.rank, : self.rank] = plain.to_slopes[0]
        line = plain.lines[0].and_wiggles(self.coefficients[self.rank :])
        lines = Lines([line, *plain.lines[1:]], [to_slopes, *plain.to_slopes[1:]])
        fit = FittedJoint(fixed.setting.response, fixed.family, lines, self.problems())
        if detail < Detail.INFERENCE:
            return fit
        covariance = errors.covariance(joint, units_of(fixed.setting, fixed.sample))
        of_point = covariance.mapped(np.delete(np.eye(joint.k), self.wiggles, axis=0))
        own = Inference.of(fixed, point, self.limits, of_point)
        of_slopes = covariance.mapped(to_slopes @ np.eye(len(self.x), joint.k))
        assert own.coefficients is not None
        coefficients = replace(own.coefficients, of_smooths=self.statistics(line, of_slopes))
        parameters = self.curve_parameters() | own.parameters
        inference = replace(own, coefficients=coefficients, parameters=parameters, covariance=covariance)
        return replace(fit, inference=inference, evidence=evidence)
