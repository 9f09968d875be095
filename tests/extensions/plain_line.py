"""A kind of candidate from outside the package: least squares by plain numpy, predicting a normal distribution."""

from dataclasses import dataclass

import numpy as np

from modsel.distributions.continuous import Normal
from modsel.formula.design import Design
from modsel.models.base import Candidate, Fitted
from modsel.models.findings import Coefficients, Evidence
from modsel.models.spec import Spec, scope_of


def columns(design, sample):
    return np.column_stack([np.ones(len(sample)), design.matrix(sample).stacked(len(sample))])


class FittedLine(Fitted):
    def __init__(self, design, x, y):
        self.design, self.values = design, np.linalg.lstsq(x, y, rcond=None)[0]
        self.sigma, self.inverse = np.sqrt(np.mean((y - x @ self.values) ** 2)), np.linalg.inv(x.T @ x)
        self.evidence = Evidence(x.shape[1] + 1, Normal(x @ self.values, self.sigma).log_density(y).sum())

    @property
    def designs(self):
        return [self.design]

    def predict(self, sample):
        return Normal(columns(self.design, sample) @ self.values, self.sigma)

    def parameters(self):
        return {"sigma": self.sigma}

    def coefficients(self):
        return Coefficients(self.design.parts, self.values, self.sigma**2 * self.inverse.diagonal())


@dataclass(frozen=True, eq=False)
class Line(Candidate):
    has_likelihood = True

    def fit(self, sample, detail):
        design = Design.of(self.setting.formula, sample)
        return FittedLine(design, columns(design, sample), self.setting.response.y(sample))


class LineSpec(Spec):
    def candidates(self, name, setting):
        return {name: Line(setting)}


def line(formula):
    return LineSpec(formula, scope_of(formula), None)
