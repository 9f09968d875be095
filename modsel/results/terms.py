"""A comparison term by term, as MuMIn's dredge prints it, and the best model of each size."""

from collections.abc import Hashable, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from modsel.errors import ModselError, counted
from modsel.formula.identity import Identities
from modsel.formula.syntax import Term, term_name
from modsel.models.base import Candidate
from modsel.models.findings import Detail
from modsel.models.whole import WholeFits
from modsel.models.work import Work, working
from modsel.notes import Note
from modsel.report.document import Report
from modsel.report.table import Column, Table
from modsel.results import phrases
from modsel.results.short_names import short_names
from modsel.results.summary import OPTIMISTIC, cells_of, default_columns, title
from modsel.results.view import View, picked
from modsel.scoring.criteria import CRITERIA
from modsel.selection import remarks
from modsel.selection.call import Call
from modsel.selection.standings import Standings

PRESENT = "+"

_MOST_FITTED = 200  # rows, past which a term's cell says only that it is present
_FEW_TERMS = 12  # past which those that no row has are left out


def is_lone_search(standings: Standings) -> bool:
    return len(standings.searches) == len(standings.contest.candidates) == 1


def held_terms(standings: Standings, names: Sequence[str]) -> tuple[list[str], list[dict[str, Term]]]:
    """The names of the terms in order, and for each of these rows its own terms under those names."""
    known, named = Identities.of(standings.sample), dict[Hashable, str]()

    def spelled(terms: Sequence[Term]) -> dict[str, Term]:
        if is_lone_search(standings):
            return {named.setdefault(term, term_name(term)): term for term in terms}
        return {named.setdefault(known.of_term(term), term_name(term)): term for term in terms}

    for shortlist, _ in standings.searches:
        spelled(shortlist.whole.setting.formula.terms)
    candidates = dict(zip(standings.names, standings.candidates, strict=True))
    held = [spelled(candidates[name].terms(standings.sample)) for name in names]
    every = list(dict.fromkeys(named.values()))
    return [one for one in every if len(every) <= _FEW_TERMS or any(one in own for own in held)], held


def _estimates(standings: Standings, name: str) -> dict[str, float]:
    number = standings.names.index(name)
    with suppress(ModselError):  # not every model has coefficients
        fit = standings.whole.plain_fit(number) or standings.candidates[number].fit(standings.sample, Detail.INFERENCE)
        found = fit.coefficients()
        return {":".join(parts): value for parts, value in zip(found.parts, found.values, strict=True)}
    return {}


def _cell(term: Term | None, estimates: dict[str, float]) -> float | str:
    if term is None:
        return np.nan
    estimate = estimates.get(term_name(term), np.nan)
    return PRESENT if np.isnan(estimate) else estimate


def _term_columns(standings: Standings, names: list[str]) -> list[Column]:
    with working(1, False):
        terms, held = held_terms(standings, names)
        estimates = [_estimates(standings, name) if len(names) <= _MOST_FITTED else {} for name in names]
    columns = [Column("Intercept", [own.get("Intercept", np.nan) for own in estimates])]
    for term in terms:
        columns.append(Column(term, [_cell(has.get(term), own) for has, own in zip(held, estimates, strict=True)]))
    return columns if np.isfinite(columns[0].values).any() else columns[1:]


def term_report(
    call: Call,
    standings: Standings,
    table: pd.DataFrame,
    best: str,
    notes: list[Note],
    view: View,
    most: int | None,
) -> Report:
    """With at `most` so many rows, besides the chosen one."""
    contest, is_search = standings.contest, is_lone_search(standings)
    default = default_columns(call.selection, standings, table)
    if standings.cv is None:
        weights = ["weight", "cumulative_weight"][: 2 if contest.by == contest.weighing else 1]
        weights = weights if table["weight"].notna().any() else []
        default = [
            one
            for one in dict.fromkeys(["k", "loglik", contest.by, f"delta_{contest.weighing}", *weights])
            if one in table
        ]
        default += [f"train_{getattr(metric, 'name', metric)}" for metric in call.selection.options.metrics]
    ranks = np.flatnonzero((np.arange(len(table)) < (most or len(table))) | (table.index == best))
    rows, terms = table.iloc[ranks], _term_columns(standings, table.index[ranks].tolist())
    headed = [replace(column, header=view.term(column.header.split(":"))) for column in terms]
    cells = [*headed, *cells_of(standings, rows, picked(view.only_names(), list(table), default))]

    _, in_set, size = standings.akaike.cumulative()
    has_set = standings.cv is None and in_set.any()
    close = dict(zip(standings.names, in_set & has_set, strict=True))
    marks = ["*" if name == best else "=" if close[name] else "" for name in rows.index]
    word = "leads" if call.selection.rule.mixture else "chosen"
    legend, footnote = (
        f"* {word} ({phrases.reason(call.selection)}): {best}",
        f"* Best model ({phrases.reason(call.selection)})",
    )
    if has_set:
        legend += f"; = in the 95% set by weight, which has {counted(size, 'model')}"
        footnote += f". = In the 95% set by weight, which has {counted(size, 'model')}"
    beneath: list[Note | str] = [Note(legend, footnote=footnote, is_legend=True)]
    if any(PRESENT in column.values for column in terms):
        beneath.append(f"A number is a term's coefficient, and {PRESENT} marks one that has no single coefficient.")
    formula = standings.candidates[0].setting.formula
    further = [f"{name} ~ {own.right_side}" for name, own in formula.further.items()]
    if is_search and (others := [*(one.label for one in formula.offsets), *map(str, formula.random), *further]):
        beneath.append(f"Every model also has {' and '.join(others)}.")
    if is_search and (absent := len(standings.searches[0][0].holds) - sum(one.header != "Intercept" for one in terms)):
        beneath.append(f"None of these has the other {counted(absent, 'term')}.")
    if len(rows) < len(table):
        beneath.append(f"{len(table) - len(rows):,} more candidates are in .table and .report().")
    labels = {name: str(rank) for rank, name in enumerate(table.index, 1)} if is_search else view.labels
    short = {} if is_search else short_names([*rows.index, ""], view)[0]  # whose terms have columns of their own
    shown = Table("model", rows.index.tolist(), cells, marks, marks.index("*"))
    return Report(title(call, standings), [shown], [*beneath, OPTIMISTIC, *notes], short_names=short).renamed(labels)


def _best_of_each_size(standings: Standings, work: Work) -> tuple[dict[int, Candidate], Candidate]:
    """And the model with all the terms."""
    if len(standings.searches) > 1:
        raise ModselError("The table has several searches, and by_size is of one. Compare it alone.")
    if standings.searches:
        return standings.searches[0][0].of_each_size(work), standings.searches[0][0].whole
    ranked = [standings.candidates[number] for number in standings.order if np.isfinite(standings.losses[number])]
    whole = max(ranked, key=lambda one: len(one.setting.formula.terms))
    if not all(
        one.has_likelihood and not one.shrinks and set(one.setting.formula.terms) <= set(whole.setting.formula.terms)
        for one in ranked
    ):
        raise ModselError(
            "by_size is for subsets of one formula's terms. Compare modsel.subsets(...) alone, or with cv=None."
        )
    return dict(sorted({len(one.setting.formula.terms): one for one in reversed(ranked)}.items())), whole


def by_size(standings: Standings, work: Work) -> pd.DataFrame:
    best, whole = _best_of_each_size(standings, work)
    fits, setting, n = (
        WholeFits([*best.values(), whole], standings.sample, Detail.MEANS),
        whole.setting,
        standings.sample.n,
    )
    *evidence, full = (fits.evidence(number) for number in range(len(best) + 1))
    k, loglik, r2, adj_r2 = (
        np.array([getattr(one, name) for one in evidence], float) for name in ("k", "loglik", "r2", "adj_r2")
    )
    counted_k = k + standings.contest.is_quasi
    columns: dict[str, Any] = {"model": [str(one.setting.formula) for one in best.values()]}
    columns |= {"k": counted_k.astype(int) if (k % 1 == 0).all() else counted_k, "loglik": loglik}
    is_quasi = any(family.is_quasi for family in standings.contest.target.families)
    columns |= {
        name: standings.criteria(name, loglik, k)
        for name in standings.criterion_names
        if name[0] == "q" or not is_quasi
    }
    if setting.family.is_least_squares and not setting.formula.random:
        # Mallows' Cp is RSS / s^2 - n + 2p, where s^2 is the full model's.
        cp = (n - full.k + 1) * np.exp(2 * (full.loglik - loglik) / n) - n + 2 * (k - 1)
        columns |= {"r2": r2, "adj_r2": adj_r2, "cp": cp}
    if standings.cv is not None:
        scores = dict(zip(standings.candidates, standings.scores.mean(standings.contest.metric), strict=True))
        columns[f"cv_{standings.contest.metric.name}"] = [scores[one] for one in best.values()]
    return pd.DataFrame(columns, pd.Index(list(best), name="terms"))


def size_report(call: Call, standings: Standings, table: pd.DataFrame, view: View) -> Report:
    by = standings.contest.by
    default = [
        one for one in dict.fromkeys(["model", "k", "loglik", by, f"cv_{by}", "bic", "adj_r2", "cp"]) if one in table
    ]
    names = picked(view.only_names(), list(table), default)
    cells = [
        Column("with", [view.label(text.partition(" ~ ")[2]) for text in table[name]])
        if name == "model"
        else cells_of(standings, table, [name])[0]
        for name in names
    ]
    notes = [f"Each row is the best of its size by {phrases.ranking(standings.contest)}, among those searched."]
    return Report(
        f"{title(call, standings)} · best of each size", [Table("terms", list(map(str, table.index)), cells)], notes
    )


def importance_report(standings: Standings, importance: pd.Series, best: str, view: View) -> Report:
    cells = [Column(name, importance.tolist(), 3) for name in picked(view.only_names(), ["importance"])]
    notes: list[Note | str] = [
        f"Importance is the summed {CRITERIA[standings.contest.weighing]} weight of the models that hold the term.",
        *(one for shortlist, _ in standings.searches for one in shortlist.notes),
        *remarks.overdispersion(standings, best),
    ]
    heading = f"{phrases.response(standings.contest.target)} · importance of terms · {phrases.rows(standings.sample)}"
    return Report(heading, [Table("term", [view.term(name.split(":")) for name in importance.index], cells)], notes)
