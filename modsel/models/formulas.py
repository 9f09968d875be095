"""A formula, alone or through `glm`, as a Spec. Its family and its random terms decide what candidate it becomes."""

from dataclasses import dataclass

from modsel.errors import ModselError, one_of
from modsel.models.base import Candidate, Setting
from modsel.models.families.catalogue import family_named, with_options
from modsel.models.mixed.candidate import Mixed
from modsel.models.smooth.candidate import without_effects
from modsel.models.spec import Spec, scope_of


@dataclass(frozen=True, eq=False)
class FormulaSpec(Spec):
    reml: bool = False

    takes_random_terms = True

    @property
    def name(self) -> str:
        if self.family is None:
            return self.formula
        return f"{self.formula} [{self.family.in_full}{', REML' if self.reml else ''}]"

    def candidate(self, setting: Setting) -> Candidate:
        return Mixed(setting, self.reml) if setting.formula.random else without_effects(setting)

    def candidates(self, name: str, setting: Setting) -> dict[str, Candidate]:
        return {name: self.candidate(setting)}


def as_formula(formula: str | Spec) -> FormulaSpec:
    """For what takes a formula or a `glm`."""
    if isinstance(formula, FormulaSpec):
        return formula
    if isinstance(formula, Spec):
        raise ModselError(f"This takes a formula or a glm(), and not the {formula.name}. Give each as a candidate.")
    return FormulaSpec(formula, scope_of(formula), None)


def glm(
    formula: str,
    family: str,
    link: str | None = None,
    *,
    zero: str | None = None,
    hurdle: str | None = None,
    dispersion: str | None = None,
    power: float | None = None,
    reml: bool = False,
) -> Spec:
    """A candidate with its own family.

    family      gaussian, binomial, poisson, negbin, gamma, inverse_gaussian, multinomial, ordinal, beta, betabinomial,
                tweedie, quasipoisson or quasibinomial.
    link        The family's own by default, or another of R's, such as "log" or "probit".
    zero        A one-sided formula, such as "~ 1", for the logit of an added zero among counts.
    hurdle      One for the logit of any zero, among counts or among gamma or beta values.
    dispersion  One for the logarithm of the family's sigma, theta, phi or dispersion.
    power       Tweedie's, which is otherwise estimated.
    reml        Estimates a linear mixed model's variances by REML. Its criteria still come from maximum likelihood.
    """
    chosen = with_options(family_named(family, link), zero=zero, hurdle=hurdle, dispersion=dispersion, power=power)
    one_of("reml", reml, (False, True))
    if reml and not chosen.is_least_squares:
        raise ModselError(f"REML is for linear mixed models, and not for the family {chosen}. Leave reml= out.")
    return FormulaSpec(formula, scope_of(formula, *chosen.formulas.values()), chosen, reml)
