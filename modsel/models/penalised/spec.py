"""`lasso` and `ridge`, as the user writes them."""

from dataclasses import dataclass
from itertools import islice
from numbers import Real
from typing import Any

import numpy as np

from modsel.errors import ModselError
from modsel.models.base import Candidate, Setting
from modsel.models.formulas import FormulaSpec, as_formula
from modsel.models.penalised.candidate import Penalised, Tuned, WholePath, method_name
from modsel.models.spec import Spec

MOST_PENALTIES = 1000


@dataclass(frozen=True, eq=False)
class PenaltySpec(Spec):
    whole: FormulaSpec
    l1_ratio: float
    penalties: tuple[float, ...] | None

    @property
    def _is_path(self) -> bool:
        return self.penalties is None or len(self.penalties) > 1

    @property
    def name(self) -> str:
        at = "" if self.penalties is None or self._is_path else f", penalty {self.penalties[0]:g}"
        return f"{method_name(self.l1_ratio)} of {self.whole.name}{at}"

    def candidates(self, name: str, setting: Setting) -> dict[str, Candidate]:
        return {name: (WholePath if self._is_path else Penalised)(setting, self.l1_ratio, self.penalties)}

    def cross_validated(self, name: str, setting: Setting, is_alone: bool) -> dict[str, Candidate]:
        if is_alone or not self._is_path:
            return self.candidates(name, setting)
        return {name: Tuned(setting, self.l1_ratio, self.penalties)}


def _is_number(value: Any) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool)


def _falling(penalties: Any) -> tuple[float, ...] | None:
    if penalties is None:
        return None
    given = list(islice(penalties, MOST_PENALTIES + 1)) if np.iterable(penalties) else [penalties]
    if not given or not all(_is_number(one) and 0 < one < np.inf for one in given):
        raise ModselError(
            f"penalties takes numbers above zero, or None for glmnet's grid, not {penalties!r:.60}. For no penalty, "
            "write the formula alone."
        )
    if len(given) > MOST_PENALTIES:
        raise ModselError(f"A path has at most {MOST_PENALTIES:,} penalties. Give fewer: a hundred are usually enough.")
    return tuple(sorted(set(map(float, given)), reverse=True))


def lasso(formula: str | Spec, penalties: Any = None, l1_ratio: float = 1.0) -> Spec:
    """A formula or a `glm`, with its standardised coefficients penalised as in glmnet.

    penalties  glmnet's lambda: one, several, or None for its grid. Several make a table of their own when alone, and
               beside other candidates one row, which is tuned again within each fold.
    l1_ratio   glmnet's alpha: the share of the penalty that is on absolute values. Below 1, it is the elastic net.
    """
    base = as_formula(formula)
    if not (_is_number(l1_ratio) and 0 <= l1_ratio <= 1):
        raise ModselError(f"l1_ratio is one number from 0 (ridge) to 1 (the lasso), not {l1_ratio!r:.60}.")
    if base.reml:
        raise ModselError("REML is for linear mixed models, which take no penalty. Leave reml= out.")
    return PenaltySpec(base.formula, base.scope, base.family, base, float(l1_ratio), _falling(penalties))


def ridge(formula: str | Spec, penalties: Any = None) -> Spec:
    """A `formula` or a `glm`, with the squares of its standardised coefficients penalised as in glmnet.

    `penalties` is glmnet's lambda: one, several, or None for its grid. They are chosen among as in `lasso`.
    """
    return lasso(formula, penalties, 0.0)
