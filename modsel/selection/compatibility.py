"""Refuse options that cannot go together, or cannot go with the candidates."""

import numpy as np

from modsel.errors import ModselError, listing
from modsel.folds.base import Scheme
from modsel.scoring.criteria import CRITERIA, IN_SAMPLE
from modsel.scoring.truth import Kind
from modsel.selection.contest import Contest
from modsel.selection.procedure import Selection


def check_decisions(kind: Kind, scheme: Scheme | None) -> None:
    if not kind.is_binary:
        raise ModselError(f"calibrate= and costs= are for a binary response, and this one is {kind}. Leave them out.")
    if scheme is None:
        raise ModselError(
            "calibrate= and costs= learn from out-of-fold predictions, and nothing here is cross-validated. "
            "Give cv= a number of folds or a scheme."
        )


def check_metrics(contest: Contest, y: np.ndarray) -> None:
    for metric in contest.target.metrics.values():
        if objection := metric.objection(y):
            raise ModselError(f"{objection}. Use another, such as 'mae', or drop those rows.")
        if metric.needs_one_basis and not contest.has_one_basis:
            raise _mixed_bases(contest)
    if contest.is_ranked_by_metric and not contest.metric.can_rank:
        raise ModselError(
            f"by={contest.by!r} cannot rank, since neither more nor less of it is better. Pass it in metrics=, and "
            "rank by 'crps' or 'log_loss'."
        )


def why_incomparable(contest: Contest) -> str:
    bases = {candidate.basis for candidate in contest.candidates.values()} - {None}
    if len(bases) < 2:
        return "some candidates have only a quasi-likelihood, and others fit their own spread"
    if "mass" in bases:
        return "some candidates give densities and others probabilities"
    return "some candidates give zero a probability and others only a density"


def _mixed_bases(contest: Contest) -> ModselError:
    families = listing(dict.fromkeys(map(str, contest.target.families)))
    return ModselError(
        f"The likelihoods of the families {families} cannot be compared, since {why_incomparable(contest)}. Use a "
        "cross-validated metric such as 'rmse' or 'crps', with rule='min'."
    )


def check_ranking(selection: Selection) -> None:
    contest, rule, rule_name = selection.contest, selection.rule, selection.options.rule
    searches = [candidate for candidate in contest.candidates.values() if candidate.is_search]
    if contest.scheme is None and contest.is_ranked_by_metric:
        remedy = (
            "A search ranks by a criterion; use nested() for its error." if searches else "Give cv=, or rank by 'aicc'."
        )
        raise ModselError(f"by={contest.by!r} needs cross-validation, and nothing here is cross-validated. {remedy}")
    if contest.scheme is None:
        for candidate in contest.candidates.values():
            candidate.check_criterion(contest.by)
    if (contest.by in CRITERIA or rule.needs_likelihoods) and not contest.has_one_basis:
        raise _mixed_bases(contest)
    if rule.needs_metric and not contest.is_ranked_by_metric:
        remedy = "give cv= and a metric"
        if searches and len(contest.candidates) == 1:
            remedy = "cross-validate every subset with top=None"
        raise ModselError(
            f"rule={rule_name!r} needs a cross-validated metric, but {contest.by!r} ranks. Use rule='min', or {remedy}."
        )
    stated = {name: one.stated_k for name, one in contest.candidates.items() if one.stated_k is not None}
    if rule.needs_k and (vague := [name for name, k in stated.items() if np.isnan(k)]):
        raise ModselError(
            f"rule={rule_name!r} must know how simple {listing(vague, 2)} is. Give estimator() a complexity=."
        )
    if rule.needs_likelihoods or contest.by in IN_SAMPLE:
        _require_likelihoods(selection)


def _require_likelihoods(selection: Selection) -> None:
    """One that chooses within each fold has them only without folds, where it gives way to what it chose."""
    contest, by_rule = selection.contest, selection.rule.needs_likelihoods
    lacking = [name for name, one in contest.candidates.items() if not one.has_likelihood and not one.chooses]
    searches = [name for name, one in contest.candidates.items() if one.chooses and contest.scheme is not None]
    if not lacking and not searches:
        return
    if not lacking:
        remedy = "Rank by a metric under another rule, or pass cv=None"
    else:
        remedy = "Give cv=, and use rule='stack'" if by_rule else "Give cv=, and rank by a metric"
    what = f"rule={selection.options.rule!r}" if by_rule else f"by={contest.by!r}"
    raise ModselError(f"{what} needs likelihoods, and {listing([*lacking, *searches], 2)} has none. {remedy}.")
