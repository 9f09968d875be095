"""`subsets`: a search over a formula's terms, as the user writes it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from numbers import Real

from modsel.errors import ModselError, one_of, whole_number
from modsel.models.base import Candidate, Setting
from modsel.models.criteria import criterion_for
from modsel.models.formulas import FormulaSpec, as_formula
from modsel.models.search.candidate import Search
from modsel.models.search.constraints import Constraints
from modsel.models.spec import Spec
from modsel.scoring.criteria import CRITERIA


@dataclass(frozen=True, eq=False)
class SubsetsSpec(Spec):
    whole: FormulaSpec
    criterion: str
    top: int | None
    constraints: Constraints
    within: float | None
    method: str

    takes_random_terms = True

    @property
    def name(self) -> str:
        return f"subsets of {self.formula}"

    @property
    def own_criterion(self) -> str:
        return self.criterion

    @property
    def ranks_itself(self) -> bool:
        """Unless it shows every subset: those were not chosen by the rows, so they can be cross-validated."""
        return self.top is not None or self.within is not None or self.method != "exhaustive"

    def _search(self, setting: Setting) -> Search:
        return Search(
            setting,
            self.whole.candidate(setting),
            self.constraints.lattice(setting.formula),
            criterion_for([setting.family], self.criterion),
            self.method,
            self.top,
            self.within,
            self.constraints.in_words(),
        )

    def candidates(self, name: str, setting: Setting) -> dict[str, Candidate]:
        return {name: self._search(setting)}

    def cross_validated(self, name: str, setting: Setting, is_alone: bool) -> dict[str, Candidate]:
        if self.ranks_itself:
            return self.candidates(name, setting)
        prefix = "" if is_alone else f"{name}: "
        return {f"{prefix}{subset.setting.formula}": subset for subset in self._search(setting).every_subset()}


def subsets(
    formula: str | Spec,
    criterion: str = "aicc",
    top: int | None = 20,
    keep: str | Sequence[str] = (),
    max_terms: int | None = None,
    method: str = "exhaustive",
    *,
    needs: Mapping[str, str | Sequence[str]] | None = None,
    apart: Sequence[Sequence[str]] = (),
    within: float | None = None,
) -> Spec:
    """The best `top` subsets of the terms of a formula, or of a `glm`. An interaction never comes without its margins.

    criterion  What ranks them: "aicc", "aic", "bic", "qaicc" or "qaic".
    max_terms  The most that a subset may have.
    keep       Terms that are always in.
    method     "stepwise" adds and drops one term at a time, for wide problems.
    needs      From a term to those that it never comes without, such as {"I(x^2)": "x"}.
    apart      Groups of terms, of each of which at most one may enter.
    within     The largest distance from the lowest criterion at which a subset keeps any weight.
    """
    base = as_formula(formula)
    one_of("criterion", criterion, CRITERIA)
    one_of("method", method, ("exhaustive", "stepwise"))
    whole_number("top", 1 if top is None else top, 1)
    if within is not None and (isinstance(within, bool) or not isinstance(within, Real) or not float(within) >= 0):
        raise ModselError(f"within is a distance from the lowest criterion, such as 2 or 4, not {within!r:.60}.")
    constraints = Constraints.of(keep, needs, apart, max_terms)
    return SubsetsSpec(base.formula, base.scope, base.family, base, criterion, top, constraints, within, method)
