"""A comparison term by term, as MuMIn's dredge prints it."""

from collections.abc import Hashable, Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np
import pandas as pd

from modsel.errors import ModselError, counted
from modsel.formula.identity import Identities
from modsel.formula.syntax import Term, term_name
from modsel.models.findings import Detail
from modsel.models.work import working
from modsel.notes import Note
from modsel.report.document import Report
from modsel.report.table import Column, Table
from modsel.results import phrases
from modsel.results.short_names import short_names
from modsel.results.summary import OPTIMISTIC, ROWS_ON_SCREEN, cells_of, default_columns, title
from modsel.results.view import View, picked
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
    call: Call, standings: Standings, table: pd.DataFrame, best: str, notes: list[Note], view: View
) -> Report:
    contest, is_search = standings.contest, is_lone_search(standings)
    default = default_columns(call.selection, standings, table)
    if standings.cv is None:
        wanted = ["k", "loglik", contest.by, f"delta_{contest.weighing}"]
        if table["weight"].notna().any():
            wanted += ["weight", "cumulative_weight"] if contest.by == contest.weighing else ["weight"]
        default = [one for one in dict.fromkeys(wanted) if one in table]
        default += [f"train_{getattr(metric, 'name', metric)}" for metric in call.selection.options.metrics]
    ranks = np.flatnonzero(
        (np.arange(len(table)) < (ROWS_ON_SCREEN if view.is_on_screen else len(table))) | (table.index == best)
    )
    rows, terms = table.iloc[ranks], _term_columns(standings, table.index[ranks].tolist())
    headed = [replace(column, header=view.term(column.header.split(":"))) for column in terms]
    cells = [*headed, *cells_of(standings, rows, picked(view.only_names(), list(table), default))]

    _, in_set, size = standings.akaike.cumulative()
    has_set = standings.cv is None and in_set.any()
    close = dict(zip(standings.names, in_set & has_set, strict=True))
    marks = ["*" if name == best else "=" if close[name] else "" for name in rows.index]
    word = "leads" if call.selection.rule.mixture else "chosen"
    legend = f"* {word} ({phrases.reason(call.selection)}): {best}"
    footnote = f"* Best model ({phrases.reason(call.selection)})"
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
