"""A formula, alone or through `glm`, as a Spec. It becomes a regression, or a mixed model if it has random terms."""

from dataclasses import dataclass

from modsel.errors import ModselError, one_of
from modsel.models.base import Candidate, Setting
from modsel.models.families.catalogue import family_named
from modsel.models.mixed.candidate import Mixed
from modsel.models.regression.candidate import Regression
from modsel.models.spec import Spec, scope_of


@dataclass(frozen=True, eq=False)
class FormulaSpec(Spec):
    reml: bool = False

    takes_random_terms = True

    @property
    def name(self) -> str:
        return self.formula if self.family is None else f"{self.formula} [{self.family}{', REML' if self.reml else ''}]"

    def candidate(self, setting: Setting) -> Candidate:
        return Mixed(setting, self.reml) if setting.formula.random else Regression(setting)

    def candidates(self, name: str, setting: Setting) -> dict[str, Candidate]:
        return {name: self.candidate(setting)}


def glm(formula: str, family: str, link: str | None = None, *, reml: bool = False) -> Spec:
    """A candidate with its own family: gaussian, binomial, poisson, negbin, gamma or inverse_gaussian.

    `reml=True` estimates a linear mixed model's variances by REML. Its criteria still come from maximum likelihood.
    """
    chosen = family_named(family, link)
    one_of("reml", reml, (False, True))
    if reml and not chosen.is_least_squares:
        raise ModselError(f"REML is for linear mixed models, and not for the {chosen} family. Leave reml= out.")
    return FormulaSpec(formula, scope_of(formula), chosen, reml)
