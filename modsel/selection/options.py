"""The options of `compare` and `nested`, checked as far as they can be without the data."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from numbers import Integral, Real
from typing import Any

import numpy as np

from modsel.errors import ModselError, one_of, suggestion, whole_number
from modsel.models.families.base import Family
from modsel.models.families.catalogue import family_named
from modsel.sample.rows import WeightsType
from modsel.scoring.catalogue import as_sequence, check_threshold
from modsel.scoring.scores import SE_METHODS
from modsel.selection.calibration import CALIBRATIONS
from modsel.selection.rules import RULES
from modsel.selection.weights import STATED_TYPES


@dataclass(frozen=True, eq=False)
class Options:
    cv: Any = "auto"
    by: Any = None
    rule: str = "min"
    family: str | None = None
    event: Any = None
    weights: str | None = None
    weights_type: WeightsType | None = None
    metrics: Any = ()
    threshold: float = 0.5
    costs: Mapping[str, float] | None = None
    calibrate: str | None = None
    se: str = "stable"
    seed: int = 0
    n_jobs: int = 1
    progress: bool | None = None

    @classmethod
    def of(cls, given: Mapping[str, Any]) -> Options:
        known = [field.name for field in fields(cls)]
        for name in given:
            if name in ("groups", "time", "strata", "repeats", "k"):
                raise ModselError(
                    f"{name}= belongs to the scheme, as in cv=modsel.KFold(10, groups='id'). Move it there."
                )
            one_of("option", name, known)
        return cls(**given)

    def __post_init__(self) -> None:
        one_of("rule", self.rule, RULES)
        one_of("se", self.se, SE_METHODS)
        optional = {"calibrate": tuple(CALIBRATIONS), "progress": (True, False), "weights_type": STATED_TYPES}
        for name, options in optional.items():
            if getattr(self, name) is not None:
                one_of(name, getattr(self, name), options)
        if self.family is not None:
            family_named(self.family)
        whole_number("seed", self.seed, 0)
        check_threshold(self.threshold)
        if not isinstance(self.n_jobs, Integral) or self.n_jobs == 0:
            raise ModselError(f"n_jobs is a number of workers, or -1 for every core, not {self.n_jobs!r}.")
        if not isinstance(self.weights, str | None):
            raise ModselError("weights= takes a column's name, so that they follow their rows. Put them in the frame.")
        if self.weights_type is not None and self.weights is None:
            raise ModselError("weights_type= says what the weights are, but there are none. Name them with weights=.")
        object.__setattr__(self, "metrics", as_sequence(self.metrics))
        if self.costs is not None:
            self._check_costs(self.costs)

    def _check_costs(self, costs: Any) -> None:
        if not isinstance(costs, Mapping) or set(costs) != {"fn", "fp"}:
            odd = [key for key in costs if key not in ("fn", "fp")] if isinstance(costs, Mapping) else []
            hint = suggestion(odd[0], ("fn", "fp")) if odd else "Write it as {'fn': 8, 'fp': 1}."
            raise ModselError(
                f"costs needs just 'fn', for a missed event, and 'fp', for a false alarm; got {costs!r}. {hint}"
            )
        if not all(isinstance(cost, Real) and 0 < float(cost) < np.inf for cost in costs.values()):
            raise ModselError(f"Each cost must be a number above zero; got {costs!r}.")
        if self.threshold != 0.5:
            raise ModselError("costs= learns the threshold, so it cannot go with threshold=. Give only one.")
        object.__setattr__(self, "costs", dict(costs))

    @property
    def stated_family(self) -> Family | None:
        return None if self.family is None else family_named(self.family)

    @property
    def fixed_threshold(self) -> float:
        """The one that cross-validated scores use."""
        return self.threshold if self.costs is None else self.costs["fp"] / (self.costs["fp"] + self.costs["fn"])
