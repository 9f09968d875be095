"""A regression with smooths on one sample, whatever its family. It rests on the fit with only their lines.

With G the curvature, S the penalty and F = (G + S)^-1 G, the effective degrees of freedom are F's diagonal. Criteria
also allow for the doubt in the smoothness (Wood, Pya and Säfken 2016): they add tr(G J C J'), where C is the covariance
of rho and J the coefficients' derivatives in it, up to tr(2F - F^2) in all.

A curve is tested as in Wood (2013): by Wald's statistic of its values at the rows, over only the r directions in which
they vary most, since the penalty has all but fixed the rest. r is the curve's part of tr(2F - F^2), rounded up.
"""

import math
from abc import ABC, abstractmethod
from functools import cached_property

import numpy as np

from modsel.algebra.quasi_newton import ONLY
from modsel.algebra.smoothness.approximated import ApproximatedReml
from modsel.algebra.smoothness.restricted import Terms
from modsel.algebra.stack import Stack, inverted
from modsel.models.base import Fitted
from modsel.models.findings import Detail, Evidence
from modsel.models.regression import curves
from modsel.models.regression.covariance import Covariance
from modsel.models.regression.line import LinearPredictor
from modsel.models.regression.smoothing import Smoothing, copies_of
from modsel.models.regression.spanned import Spanned
from modsel.notes import Note, separation


class Smoothed(ABC):
    found: Smoothing

    def __init__(self, main: Spanned) -> None:
        self.main, self.member, self.design, self.rank = main, main.member, main.member.design, main.span.rank
        self.x = np.vstack([main.x.T, *self.design.wiggles(main.member.sample)])  # (coordinates and wiggles, rows)
        self.shapes = self.design.penalties[None]
        weights = self.member.likelihood_weights
        self.stack = Stack(self.x[None], copies_of(weights, np.ones((1, self.x.shape[1]))), self.member.offset)
        self.effective = self.stack.copies.sum() / weights.n  # under 1 for a survey's weights

    @property
    @abstractmethod
    def gram(self) -> np.ndarray:
        """G, on the scale of the penalty."""

    @abstractmethod
    def own_evidence(self) -> Evidence:
        """Without its k or its problems."""

    @property
    @abstractmethod
    def other_parameters(self) -> int: ...

    @abstractmethod
    def problems_of_lines(self) -> list[Note]: ...

    @abstractmethod
    def fitted(self, detail: Detail, evidence: Evidence) -> Fitted: ...

    @abstractmethod
    def design_effect(self) -> float: ...

    @property
    def coefficients(self) -> np.ndarray:
        return self.found.coefficients[0]

    @cached_property
    def eta(self) -> np.ndarray:
        return self.stack.etas(self.found.coefficients, ONLY)[0] + self.main.level

    @cached_property
    def inverse(self) -> np.ndarray:
        return inverted(self.gram[None], self.found.penalties)[0][0]

    @cached_property
    def freedom(self) -> np.ndarray:
        return np.einsum("ij,ij->i", self.inverse, self.gram)

    def problems(self) -> list[Note]:
        found = [one for one in self.problems_of_lines() if one.fact != "did not converge"]
        if self.found.are_separated[0]:
            return [*(one for one in found if one.topic != "separation"), separation(is_complete=True)]
        return found if self.found.converged[0] else [*found, Note("did not converge")]

    @property
    def has_likelihood(self) -> bool:
        return bool(self.found.converged[0] and not self.found.are_separated[0])

    def curve_parameters(self) -> dict[str, float]:
        return curves.parameters(self.design, self.main.span.kept, self.freedom[self.rank :])

    def _doubt(self) -> np.ndarray:
        """C, over the dispersion. A smooth that is a line has none."""
        deviance, points, size = self.found.deviance, self.found.points, self.found.size
        if isinstance(deviance, ApproximatedReml):
            hessian, scale = deviance.hessians(points, ONLY, deviance(points, ONLY)[1], 0)[0], 1.0
        else:
            _, terms, sums = deviance.solved(points, ONLY)
            assert deviance.freedom is not None
            hessian, scale = deviance.derivatives(terms, sums, ONLY)[1][0], sums[0] / deviance.freedom[0]
        is_free = np.append(points[0, :size] < deviance.penalties.highest[0], np.ones(points.shape[1] - size, bool))
        sizes, directions = np.linalg.eigh(np.nan_to_num(hessian) * np.outer(is_free, is_free))
        directions = directions[:size, sizes > 1e-7]
        return 2 * (directions / sizes[sizes > 1e-7]) @ directions.T / scale

    @cached_property
    def k(self) -> float:
        each = self.found.deviance.penalties.each(self.found.points[:, : self.found.size], ONLY)
        pulls, shares = Terms(each, self.found.coefficients, self.inverse[None]).pulls[0], self.inverse @ self.gram
        widened = self.freedom.sum() + np.einsum("mn,mn->", self._doubt(), pulls @ self.gram @ pulls.T)
        most = 2 * self.freedom.sum() - np.einsum("ij,ji->", shares, shares)
        return round(min(widened, most), 5) + self.other_parameters

    def statistics(self, line: LinearPredictor, of_slopes: Covariance) -> dict[str, tuple[float, int]]:
        """By curve: Wald's, and r."""
        shares, found = self.inverse @ self.gram, {}
        freedom = 2 * self.freedom - np.einsum("ij,ji->i", shares, shares)
        columns = np.hstack([chunk for _, chunk in line.chunks(self.member.sample)])
        for name, places in curves.places(self.design, self.main.span.kept):
            rank = min(max(math.ceil(np.nan_to_num(freedom[places].sum()) - 0.05), 1), len(places))
            own = columns[places] - columns[places].mean(axis=1, keepdims=True)
            sizes, directions = np.linalg.eigh(own @ own.T)
            to_values = (directions * np.sqrt(sizes.clip(0))).T @ np.eye(len(columns))[places]
            matrix, statistic = of_slopes.mapped(to_values).matrix(), np.nan
            if rank and np.isfinite(matrix).all():
                variances, directions = np.linalg.eigh(matrix)
                statistic = ((to_values @ line.slopes @ directions) ** 2 / variances)[-rank:].sum()
            found[name] = statistic, rank
        return found

    def remarks(self) -> list[Note]:
        return curves.notes(self.design, self.main.span.kept, self.freedom[self.rank :])
