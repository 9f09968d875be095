"""The best model of each size, as leaps gives it."""

from typing import Any

import numpy as np
import pandas as pd

from modsel.errors import ModselError
from modsel.models.base import Candidate
from modsel.models.findings import Detail
from modsel.models.whole import WholeFits
from modsel.models.work import Work
from modsel.report.document import Report
from modsel.report.table import Column, Table
from modsel.results import phrases
from modsel.results.summary import cells_of, title
from modsel.results.view import View, picked
from modsel.selection.call import Call
from modsel.selection.standings import Standings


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
    fits = WholeFits([*best.values(), whole], standings.sample, Detail.MEANS)
    setting, n = whole.setting, standings.sample.n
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
