"""The contract of a Family: how a response is distributed, given a linear predictor eta and some extras.

The link gives mu = h(eta), which is the mean unless the family says otherwise. A family is one of two sorts:

- a SingleFamily (`single.py`) has only that linear predictor, and its extras are numbers;
- a JointFamily (`joint.py`) has several, all fitted together, and its extras are the others.

This class holds what they share, which is all that predictions and the layers above `models/` need.

Shapes: `y` is (rows,). `eta` is (rows,), or (fits, rows) for many fits at once. A precision, and each entry of
`extras`, broadcasts against `eta`. No method may alter its arguments.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from modsel.algebra.newton import Extras
from modsel.distributions.base import Basis, Distribution, Point
from modsel.errors import ModselError, counted, listing
from modsel.models.families.advice import suited_to
from modsel.models.families.links import LINKS, Link
from modsel.sample.rows import Sample
from modsel.scoring.truth import Kind


@dataclass(frozen=True)
class Family(ABC):
    link: str

    name: ClassVar[str]
    kind: ClassVar[Kind]
    links: ClassVar[tuple[str, ...]]  # R's default first
    concave: ClassVar[tuple[str, ...]] = ()  # links under which the log density is concave in eta
    has_dispersion: ClassVar[bool] = False  # one that scales the variance, and moves no coefficient
    has_fixed_variance: ClassVar[bool] = False  # given the mean, so that QAIC applies
    is_quasi: ClassVar[bool] = False  # whether it has a mean and a variance, but no distribution
    is_positive: ClassVar[bool] = False  # whether means must be
    takes_precisions: ClassVar[bool] = False  # whether a weight can divide a row's variance
    takes_random_terms: ClassVar[bool] = True
    limit: ClassVar[str] = ""  # the family that it becomes where its own parameter reaches the end of its range

    def __str__(self) -> str:
        return self.name if self.link == self.links[0] else f"{self.name} ({self.link})"

    @abstractmethod
    def at(self, eta: np.ndarray, precision: Any, extras: Extras) -> Distribution:
        """`precision` is each row's own, over any dispersion."""

    @abstractmethod
    def pull(self, y: np.ndarray, eta: np.ndarray, precision: Any, extras: Extras) -> tuple[np.ndarray, np.ndarray]:
        """The derivative of each row's log density in eta, and a curvature that is not negative."""

    def expected(self, eta: np.ndarray, extras: Extras) -> np.ndarray:
        """The response's mean."""
        return self.mean(eta)

    def from_mean(self, mean: np.ndarray, precision: Any) -> Distribution:
        """What a model predicts that has only a mean."""
        return Point(mean)

    # What the family is.

    @property
    def in_full(self) -> str:
        """Enough to tell it from any other."""
        return str(self)

    @property
    def formulas(self) -> dict[str, str]:
        """Those beside the main one, by their argument of `glm`."""
        return {}

    @property
    def given(self) -> dict[str, float]:
        """Parameters that the user fixed."""
        return {}

    @property
    def ratio(self) -> str:
        """What the exponential of a coefficient is, if it means anything."""
        if self.link == "log":
            if self.kind.is_binary:
                return "risk ratio"
            return "rate ratio" if self.kind.has_counts else "mean ratio"
        if self.link == "cloglog" and self.kind.is_binary:
            return "hazard ratio"
        return "odds ratio" if self.link == "logit" else ""

    @property
    def basis(self) -> Basis:
        return "density" if self.kind.is_continuous else "mass"

    @property
    def is_least_squares(self) -> bool:
        return False

    @property
    def scales_errors(self) -> bool:
        """Whether standard errors take Pearson's dispersion, and so Student's t."""
        return self.has_dispersion or self.is_quasi

    @property
    def learned(self) -> list[str]:
        """For the methods paragraph."""
        return []

    def outside(self, y: np.ndarray, exposure: np.ndarray | None = None) -> tuple[np.ndarray, str]:
        """The responses that the family cannot give, and what it needs."""
        return np.zeros(len(y), bool), ""

    def check(self, y: np.ndarray, label: str, sample: Sample) -> None:
        bad, needed = self.outside(y, sample.exposure)
        if bad.any():
            raise ModselError(
                f"The {self.name} family needs {needed}, but the response {label} is {listing(np.unique(y[bad]), 3)} "
                f"in {counted(int(bad.sum()), 'row')}. Mend or drop those rows, or use {suited_to(y)}."
            )
        if self.takes_precisions or sample.weights is None or sample.copies is not None:
            return
        if self.kind.is_continuous or sample.exposure is not None:
            raise ModselError(
                f"The {self} family cannot take weights as precisions or an exposure. Pass weights_type="
                "'frequency' or 'sampling' if they are those, or model a count with offset(log(exposure))."
            )

    def check_to_fit(self, y: np.ndarray, precisions: Any, label: str) -> None:
        """Refuse responses that are each in range, but together cannot tell its parameters."""
        return None

    def state(self) -> dict[str, Any]:
        """For a saved file."""
        return {"name": self.name, "link": self.link, **self.formulas, **self.given}

    def equation(self, name: str, eta: str, prefix: str) -> Iterator[str]:
        """Lines that give the mean from the linear predictor. Any other names in them start with the `prefix`."""
        yield f"{name} = {self.function.written.format(eta)}"

    # Its link.

    @property
    def function(self) -> Link:
        return LINKS[self.link]

    @property
    def has_units(self) -> bool:
        return self.function.has_units

    @property
    def side(self) -> int:
        """The sign that eta must have for the mean to be in range, or 0."""
        return 1 if self.is_positive and self.has_units else 0

    @property
    def must_keep_sign(self) -> bool:
        """Whether the mean leaves its range, or jumps, where eta passes zero."""
        return bool(self.side) or not self.function.rises

    @property
    def is_proportional(self) -> bool:
        """Whether the response's mean is in proportion to exp(eta)."""
        return self.link == "log" and not self.side

    @property
    def is_concave(self) -> bool:
        return self.link in self.concave

    def mean(self, eta: np.ndarray) -> np.ndarray:
        return self.function.inverse(eta)

    def linked(self, mean: np.ndarray) -> np.ndarray:
        return self.function.forward(mean)

    def valid_mean(self, eta: np.ndarray) -> np.ndarray:
        """NaN outside the family's range."""
        mu = self.mean(eta)
        return np.where(self.side * eta > 0, mu, np.nan) if self.side else mu
