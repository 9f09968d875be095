"""The families by name, and those that are inferred."""

from typing import Any

from modsel.errors import ModselError, one_of
from modsel.models.families.base import Family
from modsel.models.families.binomial import Binomial
from modsel.models.families.continuous import Gamma, Gaussian, InverseGaussian
from modsel.models.families.negbin import NegativeBinomial
from modsel.models.families.poisson import Poisson
from modsel.scoring.truth import Kind

FAMILIES: dict[str, type[Family]] = {
    family.name: family for family in (Gaussian, Binomial, Poisson, NegativeBinomial, Gamma, InverseGaussian)
}


def family_named(name: Any, link: Any = None) -> Family:
    """`name` may also be a subclass of Family."""
    if isinstance(name, str) and name.startswith("quasi"):
        raise ModselError(f"The {name} family has no likelihood to compare. For overdispersed counts, use 'negbin'.")
    is_class = isinstance(name, type) and issubclass(name, Family)
    if not is_class:
        one_of("family", name, FAMILIES)
    family = name if is_class else FAMILIES[name]
    if link is not None:
        one_of(f"{family.name} link", link, family.links)
    return family(link or family.links[0])


def plainest(kind: Kind) -> Family:
    return family_named(next(family for family in FAMILIES.values() if family.kind == kind))
