"""A family as the solvers take it that need each row's derivatives: for random effects, smooths and stacks."""

from abc import ABC, abstractmethod
from typing import Any

import numpy as np

from modsel.algebra.mixed.laplace import Others, RowLikelihood
from modsel.algebra.newton import by_fold
from modsel.models.families.base import Family
from modsel.models.regression.solved import Solved

_LONGEST_STEP = 1.5  # beyond which Newton's method can swing about a logistic curve for ever


class FamilyRows(RowLikelihood, ABC):
    def __init__(self, family: Family, y: np.ndarray, eta: np.ndarray, curvatures: np.ndarray) -> None:
        """Those are of the fit without effects."""
        self.is_concave, self._family = family.is_concave, family
        # Whether a misfit near zero means that every row is predicted with certainty.
        is_binary = family.kind.is_binary and not family.is_quasi and bool(np.isin(y, (0, 1)).all())
        self.has_classes = family.kind.has_classes or is_binary
        noise = np.mean(curvatures) ** -0.5
        self.unit = float(np.fmin(noise, np.abs(eta).mean() / 10) if family.has_units else np.fmin(noise, 1))

    @abstractmethod
    def unpacked(self, parameters: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The extras and the dispersions, as Estimates hold them."""

    def safe_shares(self, eta: np.ndarray, step: np.ndarray, size: float) -> np.ndarray:
        if self._family.must_keep_sign:
            return 0.5 / np.maximum((-step / eta).max(axis=1), 0.5)
        if self._family.has_units or size <= _LONGEST_STEP:
            return np.ones(len(step))
        return np.minimum(_LONGEST_STEP / np.abs(step).max(axis=1), 1)


class SingleRows(FamilyRows):
    """The other parameters are the family's extras, set free, and the log of any dispersion."""

    def __init__(self, fixed: Solved, dispersion: float) -> None:
        """The `dispersion` is only a start, if the family estimates it."""
        self.family, self.y, self.first_dispersion = fixed.family, fixed.member.y, dispersion
        precisions, eta = fixed.member.likelihood_weights.precisions, fixed.eta()
        own = precisions if self.family.has_dispersion else precisions / dispersion
        self.precisions = 1.0 if (own == 1).all() else own
        super().__init__(
            self.family, self.y, eta, self.family.information(eta, fixed.extras) * precisions / self.first_dispersion
        )

    def others(self, parameters: np.ndarray) -> Others:
        return list(by_fold(parameters))

    def gathered(self, slopes: Others) -> list[np.ndarray]:
        return [own.sum(axis=1, keepdims=True) for own in slopes]

    def unpacked(self, parameters: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        count = len(self.family.extra_names)
        dispersion = self.first_dispersion * np.exp(parameters[:, count:].sum(axis=1))
        return self.family.extras_from(parameters[:, :count]), dispersion

    def _arguments(self, others: Others) -> tuple[Any, Any]:
        """The extras and each row's precision, as the family takes them."""
        if not others:
            return (), self.precisions
        extras, dispersion = self.unpacked(np.hstack(others))
        return by_fold(extras), self.precisions / dispersion[:, None] if self.family.has_dispersion else self.precisions

    def misfit(self, eta: np.ndarray, others: Others) -> np.ndarray:
        extras, precision = self._arguments(others)
        if not self.family.k:
            return _scaled(self.family.deviance(self.y, eta, extras), precision)
        return -2 * self.family.distribution(self.family.valid_mean(eta), precision, extras).log_density(self.y)

    def derivatives(self, eta: np.ndarray, others: Others) -> tuple[np.ndarray, np.ndarray]:
        extras, precision = self._arguments(others)
        scores, curvatures = self.family.derivatives(self.y, eta, extras)
        return _scaled(scores, precision), _scaled(curvatures, precision)

    def bend(self, eta: np.ndarray, others: Others) -> np.ndarray:
        extras, precision = self._arguments(others)
        return _scaled(self.family.bend(self.y, eta, extras), precision)


def _scaled(values: np.ndarray, precision: Any) -> np.ndarray:
    return values if np.ndim(precision) == 0 else values * precision


class QuasiRows(SingleRows):
    """With the log of the dispersion for its parameter, by Nelder and Pregibon's extended quasi-likelihood."""

    def _arguments(self, others: Others) -> tuple[Any, Any]:
        return (), self.precisions * np.exp(-others[0])

    def misfit(self, eta: np.ndarray, others: Others) -> np.ndarray:
        return self.family.deviance(self.y, eta, ()) * self._arguments(others)[1] + others[0]
