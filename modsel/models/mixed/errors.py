"""How well a mixed model knows its effects and its coefficients."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
lazy from scipy.sparse import coo_array

from modsel.algebra.mixed.elimination import Conditional
from modsel.algebra.mixed.layout import Rows
from modsel.saved.entry import Entry


@dataclass(frozen=True, eq=False)
class Errors:
    """One fit's errors: those of the effects given the coefficients, and those of the coefficients."""

    conditional: Conditional
    scale: float  # of that
    pulls: np.ndarray  # (coordinates, effects): how far the effects fall as a coordinate rises
    of_coordinates: np.ndarray

    def from_effects(self, rows: Rows) -> np.ndarray:
        return self.scale * self.conditional.variances(rows)

    def from_coefficients(self, x: np.ndarray, rows: Rows) -> np.ndarray:
        """`x` holds the rows' fixed columns, in coordinates. A known group's effects take up part of any error."""
        net = x - np.einsum("cre,re->rc", self.pulls[:, rows.places], rows.values)
        return np.einsum("rc,rc->r", net @ self.of_coordinates, net)

    def state(self) -> dict[str, Any]:
        links = None
        if self.conditional.pulls is not None:
            sparse = self.conditional.pulls.tocoo()
            links = {"rows": sparse.row, "columns": sparse.col, "values": sparse.data}
        return {
            "of_first_grouping": self.conditional.given,
            "links": links,
            "of_other_effects": self.conditional.dense,
            "scale": self.scale,
            "pulls": self.pulls,
            "of_coordinates": self.of_coordinates,
        }

    @classmethod
    def restored(cls, state: Entry, coordinates: int, effects: int) -> Errors:
        given, pulls = state["of_first_grouping"].array(None, None, None), None
        first, others = given[0].size, effects - given[0].size
        if links := state["links"]:
            places = links["rows"].positions(first), links["columns"].positions(others)
            pulls = coo_array((links["values"].array(len(places[0])), places), (first, others)).tocsr()
        return cls(
            Conditional(given, pulls, state["of_other_effects"].array(others, others)),
            state["scale"].number(),
            state["pulls"].array(coordinates, effects),
            state["of_coordinates"].array(coordinates, coordinates),
        )


@dataclass(frozen=True, eq=False)
class Freedom:
    """Degrees of freedom, counted as in an analysis of variance."""

    within: float
    between: Sequence[float]  # by grouping

    def of_rows(self, are_new: Sequence[np.ndarray]) -> np.ndarray:
        """A grouping's variance enters a prediction whole only where the level is new."""
        each = [np.where(is_new, own, self.within) for is_new, own in zip(are_new, self.between, strict=True)]
        return np.min(each, axis=0)
