"""The plots of a comparison's candidates and folds."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from modsel.errors import ModselError
from modsel.folds.base import Folds
from modsel.report import plots
from modsel.results import phrases
from modsel.results.charts.kinds import MOST_NAMES, Charts
from modsel.results.terms import held_terms, is_lone_search
from modsel.scoring.criteria import CRITERIA
from modsel.scoring.uncertainty import Z
from modsel.selection.standings import Standings

_MOST_CANDIDATES, _MOST_FOLDS, _MOST_ROWS = 40, 100, 2000


def of_standings(standings: Standings, table: pd.DataFrame, best: str) -> Charts:
    rows = table[(np.arange(len(table)) < _MOST_CANDIDATES) | (table.index == best)]
    by, charts = standings.contest.weighing, {}
    if standings.cv is not None:
        folds, metric = standings.cv.folds, standings.contest.metric
        label = f"{phrases.scored_on(standings.contest)} {metric.title}"
        numbers = np.array([standings.names.index(name) for name in rows.index])
        chosen = rows.index == best

        def differences(ax: Any) -> Any:
            diff, margin = rows["diff"], Z * rows["diff_se"]
            frame = pd.DataFrame(
                {"diff": diff, "low": diff - margin, "high": diff + margin, "tied": rows["tied"], "chosen": chosen}
            )
            return plots.differences(frame, label, ax)

        def repeats(ax: Any) -> Any:
            scores = pd.DataFrame(standings.scores.by_repeat(metric)[0][numbers].T, columns=rows.index)
            return plots.repeats(scores, label, folds.repeat_name, ax)

        def complexity(ax: Any) -> Any:
            if rows["k"].isna().all():
                raise ModselError("No candidate has a complexity to plot against. Give estimator() a complexity=.")
            own = rows if standings.contest.path is None else table
            se = standings.scores.fold_se(metric, np.array([standings.names.index(name) for name in own.index]))
            score = own[f"cv_{metric.name}"]
            frame = pd.DataFrame({"k": own["k"], "score": score, "se": se, "chosen": own.index == best})
            top = int(np.nanargmin(metric.sign * score))
            low, high = sorted([score.iloc[top], score.iloc[top] + metric.sign * se[top]])
            if standings.contest.path is None:
                return plots.complexity(frame, label, (low, high), ax)
            return plots.path(frame.assign(penalty=own["penalty"]), label, (low, high), ax)

        charts = {"differences": differences, "repeats": repeats, "complexity": complexity, **of_folds(folds)}
    if rows[f"delta_{by}"].notna().any():
        frame = pd.DataFrame({"delta": rows[f"delta_{by}"], "weight": rows["weight"]}).sort_values(
            "delta", kind="stable"
        )
        if is_lone_search(standings):  # whose formulas all start alike
            frame.index = [name.partition(" ~ ")[2].replace(" + ", ", ") for name in frame.index]
        charts["criteria"] = lambda ax: plots.criteria(frame, CRITERIA[by], ax)
    return charts


def of_terms(standings: Standings, table: pd.DataFrame, importance: Callable[[], pd.Series]) -> Charts:
    by = standings.contest.weighing

    def bars(ax: Any) -> Any:
        if not standings.akaike.are_known:
            raise ModselError("Importance needs every subset, and branch and bound finds only the best. Pass within=.")
        return plots.importance(importance().head(MOST_NAMES), CRITERIA[by], ax)

    def grid(ax: Any) -> Any:
        rows = table.head(_MOST_CANDIDATES)
        terms, held = held_terms(standings, rows.index.tolist())
        names = range(1, len(rows) + 1) if is_lone_search(standings) else rows.index
        holds = pd.DataFrame([[term in own for term in terms] for own in held], names, terms, bool)
        holds = holds.loc[:, holds.sum().rank(method="first", ascending=False) <= MOST_NAMES]
        return plots.terms(holds, rows[f"delta_{by}"].to_numpy(), rows["weight"].to_numpy(), CRITERIA[by], ax)

    return {"importance": bars, "terms": grid}


def of_folds(folds: Folds) -> Charts:
    def layout(ax: Any) -> Any:
        membership, time, groups = folds.membership, folds.dependence.time, folds.dependence.groups
        key, label = (
            (time, "time") if time is not None else (groups, "group") if groups is not None else (folds.rows, "")
        )
        order = np.argsort(key, kind="stable")[:: -(-membership.n // _MOST_ROWS)]
        roles = np.full((min(membership.count, _MOST_FOLDS), len(order)), 2)
        for fold, role in enumerate(roles):
            role[membership.training(slice(fold, fold + 1))[0, order]] = 0
            role[np.isin(order, membership.test(fold))] = 1
            if folds.repeat_name != "path" and time is not None and len(used := np.flatnonzero(role < 2)):
                role[: used[0]], role[used[-1] + 1 :] = 3, 3  # before the window, and in the future
        return plots.folds(roles, f"rows in order of {label}" if label else "rows", ax, membership.n)

    return {"folds": layout}


def of_choices(counts: pd.Series) -> Charts:
    return {"choices": lambda ax: plots.choices(counts.head(_MOST_CANDIDATES), ax)}
