"""The families by name, with the options that `glm` gives them, and those that are inferred."""

import re
from dataclasses import replace
from numbers import Real
from typing import Any

from modsel.errors import ModselError, listing, one_of, suggestion
from modsel.formula.loader import Loader
from modsel.formula.saver import Saver
from modsel.models.families.advice import instead_of
from modsel.models.families.base import Family
from modsel.models.families.beta import Beta, BetaBinomial
from modsel.models.families.binomial import Binomial, QuasiBinomial
from modsel.models.families.classes import Multinomial, Ordinal
from modsel.models.families.continuous import Gamma, Gaussian, InverseGaussian
from modsel.models.families.joint import JointFamily
from modsel.models.families.joint_forms import JOINT_FORMS
from modsel.models.families.negbin import NegativeBinomial
from modsel.models.families.poisson import Poisson, QuasiPoisson
from modsel.models.families.tweedie import LEAST_POWER, Tweedie
from modsel.models.families.zeros import CountHurdle, Hurdle, Inflation
from modsel.saved.entry import Entry
from modsel.scoring.truth import Kind

# Each with its names in other packages, in lower case and without separators. The first of each kind is its plainest.
_OTHER_NAMES: dict[type[Family], str] = {
    Gaussian: "normal",
    Binomial: "bernoulli logistic",
    Poisson: "",
    NegativeBinomial: "nbinom2 negativebinomial negbinomial negbinom nbinom nb nb2",
    Gamma: "",
    InverseGaussian: "",
    Multinomial: "multinom categorical",
    Ordinal: "cumulative ocat polr clm ordered",
    Beta: "betafamily betar betareg",
    BetaBinomial: "betabinom",
    Tweedie: "tw",
    QuasiPoisson: "",
    QuasiBinomial: "",
}
FAMILIES = {family.name: family for family in _OTHER_NAMES}


def _spelling(name: str) -> str:
    return re.sub(r"[\s._-]|\(\)", "", name.casefold())


_BY_SPELLING = {
    spelling: family
    for family, others in _OTHER_NAMES.items()
    for spelling in (_spelling(family.name), *others.split())
}


def family_named(name: Any, link: Any = None) -> Family:
    """`name` may also be a subclass of Family."""
    is_class = isinstance(name, type) and issubclass(name, Family)
    spelling = _spelling(name) if isinstance(name, str) else ""
    if not is_class and spelling not in _BY_SPELLING:
        raise ModselError(f"Unknown family {name!r}. {instead_of(spelling) or suggestion(name, FAMILIES)}")
    family = name if is_class else _BY_SPELLING[spelling]
    if link is not None:
        one_of(f"{family.name} link", link, family.links)
    return family(link or family.links[0])


def plainest(kind: Kind) -> Family:
    return family_named(next(family for family in FAMILIES.values() if family.kind == kind))


def _options_of(family: Family) -> list[str]:
    """The arguments of `glm` that it takes, beside the link."""
    joint = _joint(family)
    if joint is None:
        return []
    options = list(joint.takes_zeros)
    if any(part.formula == "dispersion" for part in joint.own_parts):
        options.append("dispersion")
    if hasattr(joint, "power"):
        options.append("power")
    return options


def _joint(family: Family) -> JointFamily | None:
    if isinstance(family, JointFamily):
        return family
    return JOINT_FORMS[type(family)](family.link) if type(family) in JOINT_FORMS else None


def with_options(family: Family, **options: Any) -> Family:
    given = {name: value for name, value in options.items() if value is not None}
    if not given:
        return family
    for name in given:
        if name not in _options_of(family):
            raise _not_taken(family, name)
    if "zero" in given and "hurdle" in given:
        raise ModselError("zero= adds zeros to the family's own, and hurdle= replaces them. Give one.")
    changes: dict[str, Any] = {}
    for name, value in given.items():
        if name == "power":
            changes[name] = _power(value)
        elif name == "dispersion":
            changes[name] = _one_sided(name, value)
        elif name == "zero":
            changes["zeros"] = Inflation(_one_sided(name, value))
        else:
            hurdle = CountHurdle if family.kind.has_counts else Hurdle
            changes["zeros"] = hurdle(_one_sided(name, value))
    joint = _joint(family)
    assert joint is not None
    return replace(joint, **changes)


def _not_taken(family: Family, option: str) -> ModselError:
    takers = [name for name in FAMILIES if option in _options_of(family_named(name))]
    remedy = (
        "Use hurdle=" if option == "zero" and "hurdle" in _options_of(family) else "Leave it out, or use one of those"
    )
    return ModselError(f"The {family.name} family takes no {option}=, which is for {listing(takers, 9)}. {remedy}.")


def _one_sided(option: str, text: Any) -> str:
    if not isinstance(text, str) or not text.lstrip().startswith("~") or not text.strip()[1:]:
        raise ModselError(f"{option}= takes a one-sided formula, not {text!r}. Write it as '~ 1' or '~ x'.")
    return f"~ {text.strip()[1:].lstrip()}"


def _power(value: Any) -> float:
    if isinstance(value, bool) or not isinstance(value, Real) or not LEAST_POWER <= float(value) < 2:
        raise ModselError(
            f"power is from {LEAST_POWER} to below 2, not {value!r}. For 1 use poisson or quasipoisson, for 2 gamma, "
            "and for 3 inverse_gaussian."
        )
    return float(value)


def family_state(family: Family, saver: Saver) -> dict[str, Any]:
    is_built_in = type(family) in (FAMILIES.get(family.name), *JOINT_FORMS.values())
    return family.state() | {"using": None if is_built_in else saver.named(type(family).__name__, type(family))}


def restored_family(state: Entry, loader: Loader) -> Family:
    family = family_named(
        loader.named(state["using"]) if state["using"] else state["name"].text(), state["link"].text()
    )
    family = with_options(family, **{name: state[name].value for name in ("zero", "hurdle", "dispersion", "power")})
    if not (present := state["classes_present"]):
        return family
    assert isinstance(family, JointFamily)
    return family.trained_on(present.positions(len(loader.response.classes or ())), loader.response.classes)
