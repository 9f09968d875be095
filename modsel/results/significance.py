"""Tests, as a frame and as a table: those of a comparison's nested candidates, and of a fit's terms."""

from collections.abc import Iterable
from dataclasses import asdict, fields
from functools import partial

import numpy as np
import pandas as pd

from modsel.errors import ModselError
from modsel.models.findings import Detail
from modsel.models.nesting import Nesting, is_testable
from modsel.models.significance import Test, of_pair
from modsel.notes import Note, gathered
from modsel.report.document import Report
from modsel.report.table import Column, Table
from modsel.results import phrases
from modsel.results.short_names import short_names
from modsel.results.view import View, picked
from modsel.selection.standings import Standings

MOST_CANDIDATES = 1024

_EXPLAINED = {
    "LR": "LR is the likelihood ratio test.",
    "boundary LR": (
        "Boundary LR is the likelihood ratio test of a parameter at the end of its range, such as a variance of zero, "
        "on a mixture of χ² distributions."
    ),
}
_EMPTY = (
    "A test is empty for a fit that is separated or aliased, for too few independent units, for a smooth beside random "
    "effects, or where a Wald test would need a parameter that has no error."
)


def test_frame(tests: Iterable[Test]) -> pd.DataFrame:
    return pd.DataFrame(list(map(asdict, tests)), columns=[field.name for field in fields(Test)])


def nested_tests(standings: Standings) -> pd.DataFrame:
    candidates = {
        number: candidate
        for number, candidate in enumerate(standings.candidates)
        if is_testable(candidate) and not standings.was_searched(number) and number in standings.whole.places
    }
    if len(candidates) > MOST_CANDIDATES:
        raise ModselError(f"Tests take at most {MOST_CANDIDATES:,} candidates. Compare those that you mean to test.")
    pairs = list(Nesting(candidates, standings.sample).pairs(standings.k)) if len(candidates) > 1 else []
    tests = []
    for smaller, larger, edges in pairs:
        settings = candidates[smaller].setting, candidates[larger].setting
        evidence = standings.evidence[smaller], standings.evidence[larger]
        fit = partial(candidates[larger].fit, standings.sample, Detail.INFERENCE)
        tests.append(of_pair(settings, evidence, edges, fit, standings.sample))
    names = pd.DataFrame(
        [[standings.names[number] for number in pair[:2]] for pair in pairs], None, ["smaller", "larger"]
    )
    return pd.concat([names, test_frame(tests)], axis=1)


def test_cells(tests: pd.DataFrame, view: View) -> list[Column]:
    default = ["test", "df", *(["df_residual"] if tests["df_residual"].notna().any() else []), "statistic", "p"]
    names = picked(view.only_names(), [field.name for field in fields(Test)], default)
    whole = (tests["df_residual"].dropna() % 1 == 0).all()
    decimals = {"df": 0, "df_residual": 0 if whole else 1, "statistic": 2}
    return [
        Column(name.replace("df_residual", "residual df"), tests[name].tolist(), decimals.get(name), is_p=name == "p")
        for name in names
    ]


def about(tests: pd.DataFrame) -> list[Note | str]:
    notes: list[Note | str] = [text for name, text in _EXPLAINED.items() if name in set(tests["test"])]
    return [*notes, _EMPTY] if np.isnan(tests["p"].to_numpy(float)).any() else notes


def tests_report(standings: Standings, tests: pd.DataFrame, view: View) -> Report:
    if tests.empty:
        raise ModselError(
            "No candidate is nested in another. A test needs the same link, response and offset, and takes no "
            "estimator, penalty, smooth or search. Compare their cross-validated differences instead."
        )
    names = list(dict.fromkeys([*tests["smaller"], *tests["larger"]]))
    short, base = short_names(names, view)
    labels = short | {name: view.labels[name] for name in names if name in view.labels}
    smaller, larger = ([labels.get(name, name) for name in tests[side]] for side in ("smaller", "larger"))
    problems = gathered({name: standings.evidence[standings.names.index(name)].problems for name in names})
    notes = [*(one.for_paper() for one in base), *about(tests), *(one.renamed(labels) for one in problems)]
    title = f"{phrases.response(standings.contest.target)} · tests of nested models · {phrases.rows(standings.sample)}"
    return Report(title, [Table("model", larger, [Column("against", smaller), *test_cells(tests, view)])], notes)
