"""Several fits, each with a share: what an average by Akaike weights and a stack both are.

It predicts the mixture of their distributions. A mean or a coefficient b is the weighted mean of theirs, in which a
model without the coefficient counts as estimating zero. Its variance is Burnham and Anderson's revised unconditional
one, sum(share (variance + (own - b)^2)). Confidence limits of a mean come from the mixture of the members' own
confidence distributions, as in Turek and Fletcher's tail-area interval, so they stay within its range.

The conditional average counts only the models that have the coefficient. If their share is P, its value is c = b / P,
and its variance is that of b, less c^2 P (1 - P), over P.
"""

from collections import Counter
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from typing import Any

import numpy as np
import pandas as pd

from modsel.distributions.base import Distribution, Point
from modsel.distributions.mixture import mixed
from modsel.errors import ModselError, listing
from modsel.formula.design import Design
from modsel.formula.loader import Loader
from modsel.formula.notation import Notation
from modsel.formula.saver import Saver
from modsel.models.base import Fitted, state_of
from modsel.models.findings import Coefficients, Confidence, Detail, Role
from modsel.sample.rows import Sample
from modsel.saved.entry import Entry

NEGLIGIBLE = 1e-12  # of the weight in all
MOST_MIXED = 256

Members = Sequence[tuple[Fitted, float]]  # with shares that sum to 1


def heaviest(weights: np.ndarray) -> np.ndarray:
    """All but those that together hold a negligible weight."""
    return np.flatnonzero(weights > NEGLIGIBLE / len(weights))


def thinned(shares: np.ndarray, most: int) -> dict[int, float]:
    """At most so many shares, by number, to stand for all: the largest as they are, and the rest drawn evenly."""
    if len(shares) <= most:
        return dict(enumerate(shares.tolist()))
    largest, rest = np.split(np.argsort(-shares, kind="stable"), [most // 2])
    each = shares[rest].sum() / (most - len(largest))
    drawn = np.diff(np.round(shares[rest].cumsum() / each), prepend=0) * each
    numbers, kept = np.append(largest, rest[drawn > 0]), np.append(shares[largest], drawn[drawn > 0])
    return dict(zip(numbers.tolist(), kept.tolist(), strict=True))


@dataclass(frozen=True, eq=False)
class Average(Fitted):
    members: Members  # give the means, coefficients and standard errors
    typical: Members  # give the shapes of distributions: the members, or a few to stand for many; none for means alone

    kind = "mixture"

    @classmethod
    def of(cls, fits: Sequence[Fitted], shares: np.ndarray, detail: Detail) -> Average:
        members = list(zip(fits, shares.tolist(), strict=True))
        if detail is Detail.MEANS:
            return cls(members, ())
        if len(members) <= MOST_MIXED:
            return cls(members, members)
        return cls(members, [(fits[number], share) for number, share in thinned(shares, MOST_MIXED).items()])

    @property
    def designs(self) -> list[Design]:
        return [design for fit, _ in self.members for design in fit.designs]

    @property
    def is_positive(self) -> bool:
        return all(fit.is_positive for fit, _ in self.members)

    def means(self, sample: Sample) -> np.ndarray:
        return reduce(np.add, (share * fit.means(sample) for fit, share in self.members))

    def _mixed(self, distributions: Sequence[Distribution], sample: Sample) -> Distribution:
        mean = None if self.typical is self.members else self.means(sample)
        return mixed(distributions, (share for _, share in self.typical), mean)

    def predict(self, sample: Sample) -> Distribution:
        if not self.typical:
            return Point(self.means(sample))
        return self._mixed([fit.predict(sample) for fit, _ in self.typical], sample)

    def of_own_rows(self, sample: Sample) -> Distribution:
        return self._mixed([fit.of_own_rows(sample) for fit, _ in self.typical], sample)

    def confidence(self, sample: Sample) -> Confidence:
        each = [fit.confidence(sample).distribution for fit, _ in self.typical]
        mixture = mixed(each, (share for _, share in self.typical), self.means(sample).ravel())
        variances = np.zeros(len(mixture.mean))
        for fit, share in self.members:
            own = fit.confidence(sample)
            variances += share * (own.se**2 + (own.distribution.mean - mixture.mean) ** 2)
        return Confidence(mixture, np.sqrt(variances))

    def equation(self, name: str, prefix: str, notation: Notation) -> Iterator[str]:
        if len(self.members) == 1:
            yield from self.members[0][0].equation(name, prefix, notation)
            return
        named = {f"{prefix}model{number}": member for number, member in enumerate(self.members, 1)}
        yield notation.sum(name, [f"{notation.signed(share)} * {own}" for own, (_, share) in named.items()])
        for own, (fit, _) in named.items():
            yield from fit.equation(own, f"{own}.", notation)

    def state(self, saver: Saver) -> dict[str, Any]:
        """A member that is typical too is given by its position."""
        places = {fit: place for place, (fit, _) in enumerate(self.members)}
        typical = [
            {"share": share, "member": places[fit]} if fit in places else {"share": share, **state_of(fit, saver)}
            for fit, share in self.typical
            if self.typical is not self.members
        ]
        members = [{"share": share, **state_of(fit, saver)} for fit, share in self.members]
        return {"members": members, "typical": typical or None}

    @classmethod
    def restored(cls, state: Entry, loader: Loader, members: Callable[[Entry], Fitted]) -> Average:
        fits = [(members(own), own["share"].number()) for own in state["members"]]
        typical = [
            (fits[own["member"].whole()][0] if own["member"] else members(own), own["share"].number())
            for own in state["typical"]
        ]
        return cls(fits, typical or fits)

    def parameters(self) -> dict[str, float]:
        raise ModselError("A mixture of models has no parameters of its own. Read a member's, from result[name].")

    def random_effects(self) -> dict[str, pd.DataFrame]:
        raise ModselError("A mixture of models has no random effects of its own. Read a member's, from result[name].")

    def coefficients(self) -> Coefficients:
        each = [fit.coefficients() for fit, _ in self.members]
        if len(scales := dict.fromkeys(one.scale for one in each)) > 1:
            raise ModselError(f"Coefficients on {listing(scales)} cannot be averaged. Read each from result[name].")
        codings, names = _shared_codings(each), _names(each)
        position = {identity: number for number, identity in enumerate(names)}
        values, variances, presence, aliased, doubt = np.zeros((5, len(each), len(names)))
        roles: dict[Hashable, Role] = {}
        for number, one in enumerate(each):
            roles = dict(zip(one.identities or one.parts, one.each_role, strict=True)) | roles
            places = np.array([position[identity] for identity in one.identities or one.parts], np.intp)
            is_kept = ~np.isnan(one.values)
            presence[number, places], aliased[number, places] = one.presence * is_kept, one.aliased + ~is_kept
            doubt[number, places] = presence[number, places] * np.nan_to_num(1 / np.asarray(one.freedom))
            values[number, places[is_kept]] = one.values[is_kept]
            variances[number, places[is_kept]] = one.variances[is_kept]
        shares = np.array([share for _, share in self.members])
        mean = shares @ values
        unconditional = shares @ (variances + (values - mean) ** 2)
        _refuse_aliasing(list(names.values()), np.minimum(shares @ presence, shares @ aliased))
        freedom = freedom_of(shares @ presence, shares @ doubt)
        return Coefficients(
            list(names.values()),
            mean,
            unconditional,
            freedom,
            each[0].scale,
            list(names),
            codings,
            presence=shares @ presence,
            roles=[roles[identity] for identity in names],
        )


def freedom_of(presence: np.ndarray, doubt: np.ndarray) -> np.ndarray:
    """The harmonic mean, from the sums of the shares, and of the shares over the degrees of freedom."""
    return np.divide(presence, doubt, out=np.full(len(doubt), np.inf), where=doubt > 0)


def _refuse_aliasing(names: Sequence[tuple[str, ...]], shares: np.ndarray) -> None:
    """Where a column is dropped, others take over its meaning. `shares` are the lesser of those with and without it."""
    if len(mixed_up := np.flatnonzero(shares > 1e-6)):
        named = listing((":".join(names[place]) for place in mixed_up), 3)
        raise ModselError(
            f"Some of the models estimate {named}, which in others is aliased, so their "
            "coefficients mean different things and cannot be averaged. Leave out one of the terms "
            "that overlap, or in a search keep them apart with apart=."
        )


def where_present(found: Coefficients) -> Coefficients:
    """The conditional average, from the full one."""
    presence = np.where(found.presence > 1 - 1e-10, 1, np.where(found.presence > 0, found.presence, np.nan))
    values = found.values / presence
    return replace(
        found, values=values, variances=found.variances / presence - values**2 * (1 - presence), presence=1.0
    )


def _shared_codings(each: Sequence[Coefficients]) -> dict[Hashable, tuple[str, Hashable]]:
    codings: dict[Hashable, tuple[str, Hashable]] = {}
    for term, (name, coding) in (pair for one in each for pair in one.codings.items()):
        if codings.setdefault(term, (name, coding))[1] != coding:
            raise ModselError(
                f"The candidates code {name} in different ways, so its coefficients mean different things and "
                "cannot be averaged. Give each the same contrasts, intercept and margins, or read result[name]."
            )
    return codings


def _names(each: Sequence[Coefficients]) -> dict[Hashable, tuple[str, ...]]:
    """Every coefficient under its first spelling, by order of interaction. Unlike ones of one name are numbered."""
    first: dict[Hashable, tuple[int, tuple[str, ...]]] = {}
    for one in each:
        groups = one.groups or [0] * len(one.parts)
        for identity, group, parts in zip(one.identities or one.parts, groups, one.parts, strict=True):
            first.setdefault(identity, (group, parts))

    def rank(identity: Hashable) -> tuple[int, bool, int]:
        group, parts = first[identity]
        return group, not parts[0].endswith("Intercept"), len(parts)

    names: dict[Hashable, tuple[str, ...]] = {}
    uses: Counter[tuple[str, ...]] = Counter()
    for identity in sorted(first, key=rank):
        parts = first[identity][1]
        uses[parts] += 1
        names[identity] = parts if uses[parts] == 1 else (*parts[:-1], f"{parts[-1]} #{uses[parts]}")
    return names
