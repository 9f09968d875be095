"""A comparison as it is read: a few columns, marks, and the notes beneath."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from modsel.errors import counted
from modsel.notes import Note, gathered
from modsel.report.document import Report
from modsel.report.table import Column, Table
from modsel.results import phrases
from modsel.results.short_names import short_names
from modsel.results.view import View, picked
from modsel.scoring.criteria import CRITERIA, IN_SAMPLE
from modsel.selection import remarks
from modsel.selection.call import Call
from modsel.selection.procedure import Selection
from modsel.selection.standings import Standings

_HEADERS = {
    **IN_SAMPLE,
    **{f"delta_{name}": f"Δ{title}" for name, title in CRITERIA.items()},
    "loglik": "log lik",
    "r2": "R²",
    "r2_marginal": "marginal R²",
    "r2_conditional": "conditional R²",
    "diff_se": "SE of diff",
    "partition_sd": "partition SD",
    "diff_sd": "diff SD",
    "cumulative_weight": "cumulative",
    "in_95_set": "95% set",
    "cp": "Cp",
}
_DECIMALS = {
    **dict.fromkeys(["k", "wins"], 0),
    **dict.fromkeys(["loglik", *CRITERIA, *(f"delta_{name}" for name in CRITERIA)], 1),
    "cp": 2,
    **dict.fromkeys(["weight", "cumulative_weight", "share", "r2", "adj_r2", "r2_marginal", "r2_conditional"], 3),
}
OPTIMISTIC = Note(
    "These scores made the choice, so they are optimistic",
    "report those of nested() or a final test",
    footnote="The same rows were used to score and to select the models, so the best score is optimistic",
)
ROWS_ON_SCREEN = 40  # besides the chosen one
_STEPS_SHOWN = 6
_FEW = 7  # columns by default, unless more were asked for


def default_columns(selection: Selection, standings: Standings, table: pd.DataFrame) -> list[str]:
    contest, by = selection.contest, selection.contest.by
    asked = [getattr(metric, "name", metric) for metric in selection.options.metrics]
    if standings.cv is None:
        names = [
            "k",
            "loglik",
            by,
            f"delta_{standings.contest.weighing}",
            "weight",
            *(f"train_{name}" for name in asked),
        ]
    else:
        beside = [*contest.target.kind.printed, *asked, *(["cost"] if selection.options.costs else [])]
        ranking = [] if contest.is_ranked_by_metric else [by, f"delta_{by}"]
        names = ["k", *ranking, f"cv_{contest.metric.name}", "diff", *(f"cv_{name}" for name in beside)]
        names += [name.format(criterion=contest.weighing) for name in selection.rule.columns]

    if contest.path is None:  # a step's name holds its penalty
        names.insert(1, "penalty")
    counts = table.count()
    # A lone figure has nothing to differ from.
    useful = {name for name in table if counts[name] > (name.startswith("delta_") or name in ("diff", "weight"))}
    names = [name for name in dict.fromkeys(names) if name in useful]
    deltas = ["delta_qaicc"] if contest.is_quasi else ["delta_aicc", "delta_bic"]
    spare = [name for name in (*deltas, "r2_marginal", "adj_r2") if name in useful and name not in names]
    return names + spare[: max(0, _FEW - len(names))]


def _header(standings: Standings, name: str, scored: bool) -> str:
    """After the first cross-validated column, "CV" is understood, unless training scores stand beside them."""
    kind, _, metric = name.partition("_")
    if kind not in ("cv", "train"):
        return _HEADERS.get(name, name)
    prefix = "train " if kind == "train" else "" if scored else f"{phrases.scored_on(standings.contest)} "
    return prefix + standings.contest.target.metrics[metric].title


def cells_of(standings: Standings, table: pd.DataFrame, names: list[str]) -> list[Column]:
    columns: list[Column] = []
    by, lead = standings.contest.by, f"cv_{standings.contest.metric.name}"
    first = next((name for name in names if name.startswith("cv_")), None)
    brief = not any(name.startswith("train_") or name == "r2" for name in names)
    headers = {name: _header(standings, name, brief and name != first) for name in names}
    for name in names:
        values = table[name].tolist()
        if name == "diff_se":
            values[0] = np.nan
        if name == "diff":
            errors = None if "diff_se" in names else table["diff_se"].tolist()
            header = "diff" if errors is None else "diff (SE)"
            columns.append(Column(header, [np.nan, *values[1:]], signed=True, errors=errors, like=headers.get(lead)))
        else:
            ranks, like = name in (by, lead, f"delta_{by}"), headers.get(lead) if name == "diff_se" else None
            columns.append(Column(headers[name], values, _DECIMALS.get(name), ranks, like=like))
    return columns


def candidate_notes(standings: Standings) -> list[Note]:
    """Each problem once, with the candidates that have it."""
    notes = gathered({standings.names[number]: remarks.problems(standings, number) for number in standings.order})
    if len(notes) <= 12:
        return notes
    return [*notes[:10], Note(f"{len(notes) - 10:,} more notes are left out", "see .table['note']")]


def _legend(selection: Selection, table: pd.DataFrame, best: str, short: Mapping[str, str]) -> Note:
    legend, footnote = (f"* {word} ({phrases.reason(selection)})" for word in ("chosen", "Selected model"))
    if "tied" in table and (table["tied"] & (table.index != best)).any():
        complexity = table["k"] if selection.contest.path is None else -table["penalty"]
        simplest, score = complexity[table["tied"]].dropna(), ""
        if not selection.contest.is_ranked_by_metric:
            score = f" in {phrases.scored_on(selection.contest)} {selection.contest.metric.title}"
        legend += f"; = not clearly worse{score}"
        footnote += f". = In the 95% confidence set for the best model{score}"
        if len(simplest) and simplest.min() < complexity[best]:
            legend += f", and the simplest such is {simplest.idxmin()}"
            footnote += f"; the simplest of these is {short.get(simplest.idxmin(), simplest.idxmin())}"
    return Note(legend, footnote=footnote, is_legend=True)


def _landmarks(table: pd.DataFrame) -> np.ndarray:
    """Of a path: its best step, the simplest that is not clearly worse, and a few from end to end."""
    by_penalty = np.argsort(-table["penalty"].to_numpy())
    is_shown = np.arange(len(table)) == 0
    is_shown[by_penalty[np.linspace(0, len(table) - 1, _STEPS_SHOWN).round().astype(int)]] = True
    if "tied" in table:
        is_shown[by_penalty[table["tied"].to_numpy()[by_penalty]][:1]] = True
    return is_shown


def title(call: Call, standings: Standings) -> str:
    target, folds = call.selection.target, None if standings.cv is None else standings.cv.folds
    tried = [one.tried for one, _ in standings.searches]
    searched = "branch and bound" if None in tried else f"{counted(sum(filter(None, tried)), 'subset')} searched"
    how = folds.description if folds else searched if tried else "no CV"
    parts = [phrases.response(target), phrases.families(target), phrases.rows(standings.sample), how]
    return " · ".join(filter(None, [*parts, phrases.question(target, folds, call.sample) if folds else ""]))


def summary(call: Call, standings: Standings, table: pd.DataFrame, best: str, notes: list[Note], view: View) -> Report:
    selection = call.selection
    names = picked(view.only_names(), list(table), default_columns(selection, standings, table))
    is_path, rows = selection.contest.path is not None, table
    if view.is_on_screen:
        is_shown = _landmarks(table) if is_path else np.arange(len(table)) < ROWS_ON_SCREEN
        rows = table[is_shown | (table.index == best)]
    tied = rows["tied"] if "tied" in rows else np.zeros(len(rows), bool)
    marks = ["*" if name == best else "=" if tie else "" for name, tie in zip(rows.index, tied, strict=True)]

    short, base = short_names(rows.index.tolist(), view)
    labels = {name: view.labels[name] for name in rows.index if name in view.labels}
    beneath: list[Note | str] = [*base, *([_legend(selection, table, best, short | labels)] if len(table) > 1 else [])]
    if len(rows) < len(table):
        more = f"{len(table) - len(rows):,} more {'penalties' if is_path else 'candidates'}"
        beneath.append(f"{more} are in .table and .report().")
    if len(table) > 1 or standings.searches:
        beneath.append(OPTIMISTIC)
    shown = Table("model", rows.index.tolist(), cells_of(standings, rows, names), marks, marks.index("*"))
    return Report(title(call, standings), [shown], [*beneath, *notes], short_names=short).renamed(labels)
