"""Candidates side by side, as journals print regressions: coefficients above, and what sums up each fit beneath."""

from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
import pandas as pd

from modsel.errors import ModselError, counted
from modsel.models.findings import Coefficients, Detail
from modsel.notes import Note, gathered
from modsel.report.cells import lined_up, set_alone, set_together
from modsel.report.document import Report
from modsel.report.table import Column, Table
from modsel.results import coefficients, phrases
from modsel.results.coefficients import PRESENT, Row
from modsel.results.predictor import Trained
from modsel.results.summary import cells_of, title
from modsel.results.view import View, picked
from modsel.selection import remarks
from modsel.selection.call import Call
from modsel.selection.standings import Standings

_MOST_MODELS = 8  # by default
_SUMMARIES = ("k", "loglik", "aic", "aicc", "bic", "qaic", "qaicc", "r2", "adj_r2", "r2_marginal", "r2_conditional")

Line = tuple[str, list[str]]  # a name, and a cell for each model


@dataclass(frozen=True)
class _Model:
    predictor: Trained
    estimates: np.ndarray  # for each coefficient: the estimate, its error and its limits
    rows: dict[Hashable, Row]
    parameters: dict[str, float]
    groups: dict[str, int]  # the levels of each grouping

    @classmethod
    def of(cls, predictor: Trained, view: View) -> _Model:
        fit, found = predictor.fitted(Detail.INFERENCE).model, Coefficients([], np.empty(0), np.empty(0))
        with suppress(ModselError):  # not every model has coefficients
            found = fit.coefficients()
        frame = coefficients.as_frame(found, is_mixture=False)
        rows: dict[Hashable, Row] = {_key(row): row for row in coefficients.rows_of(found, view)}
        groups = {name: len(effects) for name, effects in fit.random_effects().items()}
        frame = coefficients.exponentiated(frame, found) if view.exponentiate and found.parts else frame
        return cls(predictor, frame.to_numpy()[:, :4], rows, fit.parameters(), groups)

    def figures(self, key: Hashable) -> np.ndarray:
        row = self.rows.get(key)
        return np.full(4, np.nan) if row is None or row.is_folded else self.estimates[row.places[0]]


def _key(row: Row) -> Hashable:
    """The same for a:b and b:a."""
    return row.role.prefix, frozenset([row.parts[0].removeprefix(row.role.prefix), *row.parts[1:]])


def _in_order(rows: Sequence[Row]) -> list[Row]:
    """By part, and within it by order of interaction. Cuts come last."""
    prefixes = list(dict.fromkeys(row.role.prefix for row in rows))

    def rank(row: Row) -> tuple[int, float]:
        is_cut = not row.role.term and not row.parts[0].endswith("Intercept")
        return prefixes.index(row.role.prefix), np.inf if is_cut else len(row.role.term)

    return sorted(rows, key=rank)


def _of_coefficient(row: Row, models: Sequence[_Model], view: View) -> Iterator[Line]:
    if row.is_folded:
        yield row.label(view), [PRESENT if _key(row) in model.rows else "" for model in models]
        return
    figures = np.array([model.figures(_key(row)) for model in models])
    estimates, errors, low, high = figures.T
    beneath = [low, high] if view.exponentiate else [errors]
    narrowest = figures[np.nan_to_num(high - low, nan=np.inf).argmin(), [0, 2, 3]].tolist()
    every = set_together(np.concatenate([estimates, *beneath]).tolist(), view.digits, apart=narrowest)
    texts = np.reshape(every, (-1, len(models)))
    is_aliased = [_key(row) in model.rows and np.isnan(own) for model, own in zip(models, estimates, strict=True)]
    yield row.label(view), ["aliased" if lost else str(text) for text, lost in zip(texts[0], is_aliased, strict=True)]
    if (texts[1] != "").any():
        form = "[{}, {}]" if view.exponentiate else "({})"
        yield "", [form.format(*own) if own[0] else "" for own in texts[1:].T]


def _parameters(models: Sequence[_Model], view: View) -> Iterator[Line]:
    for name in dict.fromkeys(name for model in models for name in model.parameters):
        yield view.label(name), set_together([model.parameters.get(name, np.nan) for model in models], view.digits)
    for name in dict.fromkeys(name for model in models for name in model.groups):
        yield f"groups ({view.label(name)})", [f"{one.groups[name]:,}" if name in one.groups else "" for one in models]


def _differences(models: Sequence[_Model], view: View) -> Iterator[Line]:
    """Whatever sets them apart, beside their terms."""
    members = [next(iter(model.predictor.choice.members)) for model in models]
    settings = [member.setting for member in members]
    ratios = [
        max((row.role.ratio for row in model.rows.values() if not row.role.formula), default="") for model in models
    ]
    scales = [
        ratio.replace("ratio", "ratios", 1) or ("as fitted" if model.rows else "")
        for ratio, model in zip(ratios, models, strict=True)
    ]
    traits = {
        "estimates": scales if view.exponentiate else [],
        "response": [view.label(one.formula.response.label) for one in settings],
        "family": [str(one.setting.family) if one.has_likelihood or one.shrinks else "estimator" for one in members],
        "offset": [" + ".join(view.label(factor.label) for factor in one.formula.offsets) for one in settings],
    }
    yield from (
        (name, texts) for name, texts in traits.items() if len(set(texts)) > 1 or (name == "offset" and texts[0])
    )


def _summaries(standings: Standings, table: pd.DataFrame, view: View) -> Iterator[Line]:
    yield "n", [f"{standings.sample.n:,}"] * len(table)
    names = [*_SUMMARIES, f"cv_{standings.contest.metric.name}"]
    for column in cells_of(standings, table, [name for name in names if name in table and table[name].notna().any()]):
        yield column.header, set_alone(column, view.digits)


def side_by_side(
    call: Call, standings: Standings, table: pd.DataFrame, predictor_of: Callable[[str], Trained], view: View
) -> Report:
    fitted = [name for number, name in enumerate(standings.names) if number not in standings.failures]
    best = table.index[table.index.isin(fitted)][:_MOST_MODELS]
    names = picked(view.columns, standings.names, [name for name in fitted if name in best])
    models = [_Model.of(predictor_of(name), view) for name in names]
    every = {key: row for model in reversed(models) for key, row in model.rows.items()}
    keys = dict.fromkeys(key for model in models for key in model.rows)
    rows, notes = coefficients.without_omitted(_in_order([every[key] for key in keys]), view)

    blocks = [
        [line for row in rows for line in _of_coefficient(row, models, view)],
        list(_parameters(models, view)),
        [*_differences(models, view), *_summaries(standings, table.loc[names], view)],
    ]
    lines, rules = [line for block in blocks for line in block], np.cumsum([len(block) for block in blocks[:-1]])
    # A formula would be a poor heading, and the rows spell it out.
    headers = {name: view.labels.get(name, f"({n})" if "~" in name else name) for n, name in enumerate(names, 1)}
    columns = [[texts[number] for _, texts in lines] for number in range(len(names))]
    cells = [
        Column(headers[name], texts if view.exponentiate else lined_up(texts), is_set=True)
        for name, texts in zip(names, columns, strict=True)
    ]
    shown = Table("", [name for name, _ in lines], cells, rules=[rule for rule in rules.tolist() if rule])
    beneath = [*_about_figures(models, view), *notes, *_about_models(standings, names, fitted, models)]
    return Report(
        title(call, standings), [shown], [one.renamed(headers) if isinstance(one, Note) else one for one in beneath]
    )


def _about_figures(models: Sequence[_Model], view: View) -> Iterator[str]:
    if not view.exponentiate:
        yield "Standard errors are in parentheses."
        return
    every = [row for model in models for row in model.rows.values()]
    coefficients.ratios_in(every)
    yield f"{coefficients.about_ratios(every)} 95% intervals are in brackets."


def _about_models(
    standings: Standings, names: Sequence[str], fitted: Sequence[str], models: Sequence[_Model]
) -> Iterator[Note | str]:
    yield from dict.fromkeys(said for model in models for said in model.predictor.provenance.errors)
    yield from dict.fromkeys(said for model in models for said in phrases.reference(model.predictor.choice))
    yield from standings.sample.drop_note()
    numbers = {name: standings.names.index(name) for name in names}
    with_errors = {name: number for name, number in numbers.items() if not standings.candidates[number].shrinks}
    if searched := [name for name, number in with_errors.items() if standings.was_searched(number)]:
        fact = "found by a search, which the standard errors do not allow for"
        yield Note(fact, concerns=searched, concerns_all=len(searched) == len(names) > 1)
    if len(names) < len(fitted):
        yield Note(f"These are {len(names):,} of the {counted(len(fitted), 'candidate')}", "name others with columns=")
    yield from gathered({name: remarks.problems(standings, number, False) for name, number in numbers.items()})
