"""Refuse options that cannot go together, or cannot go with the candidates."""

from typing import Any

import numpy as np

from modsel.errors import ModselError, listing
from modsel.folds.base import Scheme
from modsel.models.search.candidate import Search
from modsel.scoring.criteria import CRITERIA, IN_SAMPLE
from modsel.selection.procedure import Selection
from modsel.selection.rules import RULES


def check_decisions(kind: str, scheme: Scheme | None) -> None:
    if kind != "binary":
        raise ModselError(f"calibrate= and costs= are for a binary response, and this one is {kind}. Leave them out.")
    if scheme is None:
        raise ModselError(
            "calibrate= and costs= learn from out-of-fold predictions, and nothing here is cross-validated. "
            "Give cv= a number of folds or a scheme."
        )


def _check_search(by: str, searches: list[Any]) -> None:
    if by != "adj_r2":
        raise ModselError(f"A search cannot rank by {by!r}, which needs the leverages of every subset. Use 'aicc'.")
    if any(not one.whole.family.is_least_squares or one.whole.response.rescaling for one in searches):
        raise ModselError("Adjusted R² is for least squares on the table's own response. Rank the search by 'aicc'.")


def check_ranking(selection: Selection) -> None:
    by, rule = selection.by, selection.options.rule
    searches = [name for name, one in selection.candidates.items() if isinstance(one, Search)]
    if selection.scheme is None and searches and by in IN_SAMPLE.keys() - CRITERIA.keys():
        _check_search(by, [selection.candidates[name] for name in searches])
    if selection.scheme is None and by in selection.metrics:
        remedy = (
            "A search ranks by a criterion; use nested() for its error." if searches else "Give cv=, or rank by 'aicc'."
        )
        raise ModselError(f"by={by!r} needs cross-validation, and nothing here is cross-validated. {remedy}")
    if (by in CRITERIA or rule == "average") and not selection.has_criteria:
        raise ModselError(
            f"The families {listing(map(str, selection.families))} mix densities with probabilities, whose "
            "likelihoods cannot be compared. Rank by a cross-validated metric such as 'rmse', with rule='min'."
        )
    if RULES[rule].needs_folds and by not in selection.metrics:
        raise ModselError(
            f"rule={rule!r} needs a cross-validated metric, but {by!r} ranks. Use rule='min', or a metric."
        )
    estimators = {name: one for name, one in selection.candidates.items() if one.is_costly}
    if RULES[rule].needs_folds and (vague := [name for name, one in estimators.items() if np.isnan(one.complexity)]):
        raise ModselError(f"rule={rule!r} must know how simple {listing(vague, 2)} is. Give estimator() a complexity=.")
    without = [*estimators, *(searches if selection.scheme is not None else [])]
    if without and (rule == "average" or by in IN_SAMPLE):
        what = "rule='average'" if rule == "average" else f"by={by!r}"
        remedy = "Give cv=, and rank by a metric" + " under another rule" * (rule == "average")
        remedy = remedy if estimators else "Rank by a metric under another rule, or pass cv=None"
        raise ModselError(f"{what} needs likelihoods, and {listing(without, 2)} has none. {remedy}.")
