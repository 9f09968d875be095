"""An average whose typical subsets all follow from one triangle, and so take next to no room.

Let R'R be the weighted means of the products of the design's shifted columns, and then of the response. Some columns of
R and its last have a triangle of their own, [[S, z], [0, e]]. That subset's slopes are S^-1 z, its mean squared
residual is e^2, and for the total weight W its (X'WX)^-1 has the root S^-1 / sqrt(W).
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, cast

import numpy as np

from modsel.formula.loader import Loader
from modsel.formula.saver import Saver
from modsel.models.average import Average
from modsel.models.base import Fitted, state_of
from modsel.models.regression.covariance import Covariance
from modsel.models.regression.fitted import FittedRegression, Inference
from modsel.models.regression.scatter import Scatter
from modsel.saved.entry import Entry


@dataclass(frozen=True, eq=False)
class Factored:
    triangle: np.ndarray  # R
    n: float
    weight: float

    def subset(self, mean: FittedRegression, columns: np.ndarray) -> FittedRegression:
        """`mean` is the average, which has every column."""
        own = np.linalg.qr(self.triangle[:, np.append(columns, -1)], "r")
        root, freedom = np.linalg.inv(own[:-1, :-1]), self.n - len(columns)
        line = replace(mean.line, kept=columns, shifts=mean.line.shifts[columns], slopes=root @ own[:-1, -1])
        dispersion, root = own[-1, -1] ** 2 * self.weight / freedom, root / np.sqrt(self.weight)
        inference = Inference(None, Covariance(root * np.sqrt(dispersion), freedom=freedom))
        scatter = Scatter(dispersion=dispersion, freedom=freedom)
        return FittedRegression(mean.setting, line, scatter, (), Covariance(root), inference)


@dataclass(frozen=True, eq=False)
class FactoredAverage(Average):
    factored: Factored

    kind = "average of subsets"

    @classmethod
    def of_columns(
        cls, mean: FittedRegression, factored: Factored, typical: Sequence[tuple[np.ndarray, float]]
    ) -> FactoredAverage:
        return cls([(mean, 1.0)], [(factored.subset(mean, columns), share) for columns, share in typical], factored)

    def state(self, saver: Saver) -> dict[str, Any]:
        return {
            "mean": state_of(self.members[0][0], saver),
            "triangle": self.factored.triangle,
            "observations": self.factored.n,
            "total_weight": self.factored.weight,
            "typical": [{"share": share, "columns": cast(Any, fit).line.kept} for fit, share in self.typical],
        }

    @classmethod
    def restored(cls, state: Entry, loader: Loader, members: Callable[[Entry], Fitted]) -> FactoredAverage:
        mean = FittedRegression.restored(state["mean"], loader, members)
        width = len(mean.line.kept)
        triangle = state["triangle"].array(width + 1, width + 1)
        factored = Factored(triangle, state["observations"].number(), state["total_weight"].number())
        typical = [(own["columns"].positions(width), own["share"].number()) for own in state["typical"]]
        return cls.of_columns(mean, factored, typical)
