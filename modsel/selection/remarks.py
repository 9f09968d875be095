"""What a reader must be told about some standings: each candidate's problems, and why any of its cells is empty."""

from collections import defaultdict
from dataclasses import replace

import numpy as np

from modsel.errors import counted
from modsel.notes import Note
from modsel.scoring.criteria import IN_SAMPLE
from modsel.scoring.metrics import Metric
from modsel.selection.standings import Standings


def general_notes(standings: Standings) -> list[Note]:
    notes = [note for shortlist, _ in standings.searches for note in shortlist.notes]
    if standings.searches and (twins := [standings.names[row] for row in standings.akaike.twins]):
        notes.append(Note("also one of the subsets searched, so its weight counts once", concerns=twins))
    if standings.contest.path is not None and standings.order[0] == len(standings.names) - 1:
        notes.append(Note("The best penalty is the least that was tried", "give smaller ones as penalties="))
    criteria, is_sampled = standings.criteria, standings.sample.weights_type == "sampling"
    if not (is_sampled or standings.contest.is_quasi) or np.isnan(standings.loglik).all():
        return notes
    effect, ratio = criteria.design_effect, criteria.overdispersion
    if is_sampled:
        fact = f"Criteria divide the log-likelihood by the design effect of the sampling weights, {effect:.3g}"
    elif np.isnan(ratio):
        fact = "QAIC is empty, since no candidate leaves any degrees of freedom to measure the overdispersion"
    else:
        value = f"ĉ = {ratio:.4g}{' (the least allowed)' if ratio == 1 else ''}"
        fact = f"QAIC divides the log-likelihood by the largest candidate's overdispersion, {value}, and counts it in k"
    return [*notes, Note(fact)]


def overdispersion(standings: Standings, name: str) -> list[Note]:
    """It makes a model's standard errors too small, and its criteria favour too many terms."""
    if standings.contest.is_quasi:
        return general_notes(standings)[-1:]
    problems = standings.whole.evidence(standings.names.index(name)).problems
    return [replace(one, concerns=[name]) for one in problems if one.topic == "overdispersion"]


def problems(standings: Standings, number: int, with_empty_cells: bool = True) -> list[Note]:
    known = standings.evidence[number].problems
    if number in standings.failures:
        return [*known, Note(f"failed: {standings.failures[number]}")]
    found = [*known, *(standings.cv.fits.problems(number, known) if standings.cv else ())]
    empty = _empty_cells(standings, number) if with_empty_cells else {}
    if np.isnan(standings.losses[number]):
        found.append(_why_unranked(standings, number))
        empty.pop(found[-1].fact.removeprefix("unranked: it "), None)
    return found + [Note(f"no {' or '.join(titles)}, since it {why}") for why, titles in empty.items()]


def phrases(standings: Standings, number: int, with_empty_cells: bool = True) -> str:
    return "; ".join(problem.phrase() for problem in problems(standings, number, with_empty_cells))


def reasons(standings: Standings) -> str:
    """For when no candidate will serve."""
    names = standings.names
    shown = " ".join(f"{name}: {phrases(standings, n, False).rstrip('.')}." for n, name in enumerate(names[:3]))
    return f"{shown} So too for {counted(len(names) - 3, 'other')}." if len(names) > 3 else shown


def _empty_cells(standings: Standings, number: int) -> dict[str, list[str]]:
    """The titles of the metrics that have no score, by the reason."""
    titles = defaultdict(list)
    for name, metric in standings.contest.target.metrics.items():
        if metric.needs_distribution or metric.undefined:
            scores = standings.scores.by_repeat(metric)[0] if standings.cv else standings.training_scores[name]
            if np.isnan(scores[number]).any():
                titles[_why_unscored(standings, number, metric)].append(metric.title)
    return titles


def _why_unscored(standings: Standings, number: int, metric: Metric) -> str:
    which = np.array([number])
    forecast = standings.scores.out_of_fold.tile(which).forecast if standings.cv else standings.whole.in_sample(which)
    return metric.why_unscored(forecast.distribution(0))


def _why_unranked(standings: Standings, number: int) -> Note:
    by, metric = standings.contest.by, standings.contest.metric
    if by.endswith("aicc") and np.isfinite(standings.loglik[number]):
        needed = standings.k[number] + (2 if standings.contest.is_quasi else 1)  # QAICc also counts the overdispersion
        return Note(f"unranked: {IN_SAMPLE[by]} needs more than {needed:g} rows, and there are {standings.sample.n}")
    if by in IN_SAMPLE:
        return Note(f"unranked: it has no {IN_SAMPLE[by]}", "give cv=" if standings.candidates[number].shrinks else "")
    if metric.pairs:
        needs = "both classes" if standings.contest.target.kind.is_binary else "different responses"
        return Note(f"unranked: {metric.title} needs {needs} within a fold")
    if metric.needs_distribution or metric.undefined:
        return Note(f"unranked: it {_why_unscored(standings, number, metric)}", "try by='rmse'")
    return Note(f"unranked: its {metric.title} is undefined in some fold")
