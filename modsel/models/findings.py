"""What a fit finds, beside its predictions."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import IntEnum
from typing import Any, Protocol

import numpy as np

from modsel.distributions.base import Distribution
from modsel.formula.design import Design
from modsel.notes import Note


class Detail(IntEnum):
    """How much of a fit will be used. Each level includes those before it, and a fit may always give more."""

    MEANS = 0
    DISTRIBUTION = 1
    INFERENCE = 2  # evidence, parameters, coefficients and confidence


@dataclass(frozen=True)
class Evidence:
    """What criteria need of a fit. The log-likelihood is on the scale of the table's response, constants included."""

    k: float = np.nan
    loglik: float = np.nan
    r2: float = np.nan
    adj_r2: float = np.nan
    problems: Sequence[Note] = ()
    further: Mapping[str, float] = field(default_factory=dict)  # figures of its own kind, by their column's name


@dataclass(frozen=True)
class Role:
    """What some coefficients stand for. Those of one term share one."""

    term: tuple[str, ...] = ()  # its factors' labels; none for an intercept or a cut
    has_levels: bool = False
    ratio: str = ""  # what their exponentials are, such as "odds ratio", if they mean anything
    formula: str = ""  # the argument of `glm` that gave the term, unless the main formula did
    prefix: str = ""  # of their names


def roles_in(design: Design, ratio: str, formula: str = "", prefix: str = "") -> list[Role]:
    """One for each of its columns."""
    roles = [Role((), False, ratio, formula, prefix)] if design.formula.intercept else []
    for term, width in zip(design.formula.terms, design.widths, strict=True):
        labels, has_levels = tuple(factor.label for factor in term), not design.with_levels.isdisjoint(term)
        roles += [Role(labels, has_levels, ratio, formula, prefix)] * width
    return roles


class Covariances(Protocol):
    """Those between coefficients, which can be too many to hold as a matrix."""

    @property
    def method(self) -> str:
        """One of "model", "sandwich" and "jackknife"."""

    def take(self, places: np.ndarray) -> Covariances: ...

    def matrix(self) -> np.ndarray: ...


@dataclass(frozen=True)
class Coefficients:
    """NaN where aliased."""

    parts: Sequence[tuple[str, ...]]  # of each name: one for each factor
    values: np.ndarray
    variances: np.ndarray
    freedom: Any = np.inf  # of Student's t, for intervals: one for all, or one each
    roles: Sequence[Role] = field(default=(), kw_only=True)
    covariances: Covariances | None = field(default=None, kw_only=True)
    # A row for each aliased column: the combination of it and the coefficients' other columns that is constant.
    overlaps: np.ndarray | None = field(default=None, kw_only=True)
    # By smooth, whose coefficients are not listed: Wald's statistic and its degrees of freedom.
    of_smooths: Mapping[str, tuple[float, int]] = field(default=frozendict(), kw_only=True)
    # What an average needs to know:
    scale: str = "an unstated scale"  # coefficients on different scales cannot be averaged
    identities: Sequence[Hashable] = ()  # equal for the same column, however it was spelled; by default, the names
    codings: Mapping[Hashable, tuple[str, Hashable]] = field(default_factory=dict)  # by term, its name and contrasts
    groups: Sequence[int] = ()  # for each, the linear predictor that it belongs to, if there are several
    presence: Any = 1.0  # of an average: for each, the share of the models that have it
    aliased: Any = 0.0  # and of those in which it is aliased

    @property
    def each_role(self) -> Sequence[Role]:
        """Where none were given, each coefficient is a term of its own."""
        return self.roles or [Role(() if parts == ("Intercept",) else parts) for parts in self.parts]

    def take(self, places: np.ndarray) -> Coefficients:
        lists = {name: getattr(self, name) for name in ("parts", "identities", "groups", "roles")}
        arrays = {name: getattr(self, name) for name in ("values", "variances", "freedom", "presence", "aliased")}
        taken: dict[str, Any] = {name: [own[place] for place in places] for name, own in lists.items() if own}
        taken |= {name: own[places] for name, own in arrays.items() if np.ndim(own)}
        taken["overlaps"] = None if self.overlaps is None else self.overlaps[:, places]
        return replace(self, covariances=self.covariances and self.covariances.take(places), **taken)


@dataclass(frozen=True)
class Confidence:
    """How well each row's mean is known. The distribution is of that mean, and its quantiles are the limits.

    For classes there is an entry for each class of the first row, then of the second, and so on.
    """

    distribution: Distribution
    se: np.ndarray
