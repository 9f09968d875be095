"""The importance of terms: the summed Akaike weight of the models that hold each."""

from collections.abc import Hashable

import numpy as np
import pandas as pd

from modsel.errors import ModselError
from modsel.formula.identity import Identities
from modsel.formula.syntax import Term, term_name
from modsel.notes import Note
from modsel.report.document import Report
from modsel.report.table import Column, Table
from modsel.results import phrases
from modsel.results.view import View, picked
from modsel.scoring.criteria import CRITERIA
from modsel.selection import remarks
from modsel.selection.standings import Standings


def importance(standings: Standings) -> pd.Series:
    plain, searches = standings.akaike.plain, standings.akaike.searched
    if not standings.akaike.are_known:  # a note says why
        return pd.Series(name="importance", dtype=float).rename_axis("term")
    if any(one.is_search for one in standings.candidates):
        raise ModselError("Under folds a search is one row, which has no Akaike weight. For importance, pass cv=None.")
    if not plain and not searches:
        raise ModselError("Importance sums Akaike weights, and no candidate has a likelihood. See .notes.")
    identities, names = Identities.of(standings.sample), dict[Hashable, str]()
    totals: dict[str, float] = {}

    def name_of(term: Term) -> str:
        return names.setdefault(identities.of_term(term), term_name(term))

    for number, weight in plain.items():
        for name in dict.fromkeys(map(name_of, standings.candidates[number].terms(standings.sample))):
            totals[name] = totals.get(name, 0) + weight
    for shortlist, weights in searches:
        own = np.array([name_of(term) for term in shortlist.whole.setting.formula.terms])
        for name in dict.fromkeys(own.tolist()):
            totals[name] = totals.get(name, 0) + weights @ shortlist.holds[own == name].any(axis=0)
    series = pd.Series(totals, name="importance", dtype=float).rename_axis("term")
    return series.clip(upper=1).sort_values(ascending=False, kind="stable")


def importance_report(standings: Standings, importance: pd.Series, best: str, view: View) -> Report:
    cells = [Column(name, importance.tolist(), 3) for name in picked(view.only_names(), ["importance"])]
    notes: list[Note | str] = [
        f"Importance is the summed {CRITERIA[standings.contest.weighing]} weight of the models that hold the term.",
        *(one for shortlist, _ in standings.searches for one in shortlist.notes),
        *remarks.overdispersion(standings, best),
    ]
    heading = f"{phrases.response(standings.contest.target)} · importance of terms · {phrases.rows(standings.sample)}"
    return Report(heading, [Table("term", [view.term(name.split(":")) for name in importance.index], cells)], notes)
