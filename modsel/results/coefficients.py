"""A fit's coefficients as they are read: named, folded, and as ratios where that is asked for."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby

import numpy as np
import pandas as pd
from scipy.special import stdtr, stdtrit

from modsel.errors import ModselError, counted, suggestion
from modsel.models.average import where_present
from modsel.models.findings import Coefficients, Role
from modsel.notes import Note
from modsel.report.table import Column, Table
from modsel.results.view import View, picked

PRESENT = "yes"
CONDITIONAL = [f"{name}_where_present" for name in ("estimate", "se", "low", "high")]

_MOST_LEVELS = 10  # coefficients of one factor, past which they are folded into a row
_MOST_ON_SCREEN, _ENDS = 200, 15  # rows
_HEADERS = {"se": "SE", "se_ignoring_selection": "SE", "se_unconditional": "SE", "low": "95% low", "high": "95% high"}
_FULL = "This is the full average, in which a model without a term counts as zero."
_WHERE_PRESENT = "This is the conditional average, over the models that have the term."
_BOTH = "The full average counts a model without a term as zero; the conditional one, where present, leaves it out."


def _with_limits(found: Coefficients) -> list[np.ndarray]:
    errors = np.sqrt(found.variances.clip(0))
    margins = stdtrit(found.freedom, 0.975) * errors
    return [found.values, errors, found.values - margins, found.values + margins]


def as_frame(found: Coefficients, is_mixture: bool) -> pd.DataFrame:
    estimates, errors, low, high = _with_limits(found)
    with np.errstate(all="ignore"):
        p = 2 * stdtr(found.freedom, -np.abs(estimates / errors))
    columns = {"estimate": estimates, "se_unconditional" if is_mixture else "se_ignoring_selection": errors}
    columns |= {"low": low, "high": high, "p": p}
    if is_mixture:
        columns |= dict(zip(CONDITIONAL, _with_limits(where_present(found)), strict=True))
    return pd.DataFrame(columns, pd.Index([":".join(parts) for parts in found.parts], name="term"))


@dataclass(frozen=True)
class Row:
    """One coefficient, or all those of a wide factor."""

    role: Role
    parts: tuple[str, ...]
    places: Sequence[int]

    @property
    def is_folded(self) -> bool:
        return len(self.places) > 1

    @property
    def names(self) -> set[str]:
        """All that `omit` may call it."""
        term = ":".join(self.role.term)
        words = {word.strip("`") for word in re.findall(r"`[^`]+`|[^\W\d][\w.]*(?![\w.]|\()", term)}
        own = ":".join(self.parts)
        return {own, own.removeprefix(self.role.prefix), self.role.prefix + term, term, *words} - {""}

    def label(self, view: View) -> str:
        name, prefix = ":".join(self.parts), self.role.prefix
        if name in view.labels or not view.labels:
            return view.labels.get(name, name)
        parts = [self.parts[0].removeprefix(prefix), *self.parts[1:]]
        if ":".join(parts) in view.labels:
            return prefix + view.labels[":".join(parts)]
        labels = [self._of_part(part, view) for part in parts]
        return name if labels == parts else prefix + " × ".join(labels)

    def _of_part(self, part: str, view: View) -> str:
        factor = max((one for one in self.role.term if part.startswith(one)), key=len, default=part)
        label, suffix = view.label(factor), part.removeprefix(factor)
        if part in view.labels:
            return view.labels[part]
        return (
            f"{label}: {suffix[1:-1].removeprefix('T.')}"
            if suffix.startswith("[") and self.role.has_levels
            else label + suffix
        )


def rows_of(found: Coefficients, view: View) -> Iterator[Row]:
    for role, run in groupby(range(len(found.parts)), found.each_role.__getitem__):
        places = list(run)
        if (
            view.omit is not None
            and role.has_levels
            and len(places) > _MOST_LEVELS
            and np.nan_to_num(found.values[places]).any()
        ):
            yield Row(role, (role.prefix + role.term[0], *role.term[1:]), places)
        else:
            yield from (Row(role, found.parts[place], [place]) for place in places)


def without_omitted(rows: Sequence[Row], view: View) -> tuple[list[Row], list[Note | str]]:
    """With what a reader must be told of the rows that are left out or folded."""
    omitted = set(view.omit or ()) if all(isinstance(name, str) for name in view.omit or ()) else {repr(view.omit)}
    known = dict.fromkeys(name for row in rows for name in sorted(row.names)) if omitted else {}
    for name in sorted(omitted - known.keys() - {"Intercept"}):
        raise ModselError(f"omit= names {name!r}, which is no term or coefficient here. {suggestion(name, known)}")
    kept = [row for row in rows if not (omitted and omitted & row.names)]
    notes: list[Note | str] = []
    if any(row.is_folded for row in kept):
        fact = f'"{PRESENT}" marks a factor that is in the model, but whose levels are too many to list'
        notes.append(Note(fact, "pass omit=None for them all"))
    if hidden := {row.role.term for row in rows if row.role.term and omitted and omitted & row.names}:
        notes.append(f"Coefficients of {counted(len(hidden), 'further term')} are not shown.")
    return kept, notes


def ratios_in(rows: Sequence[Row]) -> list[str]:
    if not (ratios := list(dict.fromkeys(row.role.ratio for row in rows if row.role.ratio))):
        raise ModselError(
            "These coefficients are not the logarithms of ratios, as those of a log or logit link are. Leave "
            "exponentiate= out."
        )
    return ratios


def about_ratios(rows: Sequence[Row]) -> str:
    """For exponentiated rows."""
    by_prefix = dict.fromkeys(
        (row.role.ratio, row.role.formula and row.role.prefix[:-2]) for row in rows if row.role.ratio
    )
    kinds = "; ".join(
        f"{ratio.replace('ratio', 'ratios', 1)}{f' for {part}' if part else ''}" for ratio, part in by_prefix
    )
    others = " Any others, such as cuts, are as fitted." if not all(row.role.ratio for row in rows) else ""
    return f"Estimates are exponentiated: {kinds}.{others}"


@np.errstate(over="ignore")
def exponentiated(frame: pd.DataFrame, found: Coefficients) -> pd.DataFrame:
    """Standard errors follow by the delta method."""
    has_ratio, frame = np.array([bool(role.ratio) for role in found.each_role]), frame.copy()
    for first in range(0, frame.shape[1], 5):  # the full average, then its p, then the conditional one
        estimate, error, low, high = frame.columns[first : first + 4]
        frame.loc[has_ratio, [estimate, low, high]] = np.exp(frame.loc[has_ratio, [estimate, low, high]])
        frame.loc[has_ratio, error] *= frame.loc[has_ratio, estimate]
    return frame


def _for_screen(rows: list[Row], found: Coefficients, has_errors: bool) -> tuple[list[Row], list[Note | str]]:
    notes: list[Note | str] = []
    if not has_errors and len(rows) > _ENDS and (zeros := np.count_nonzero(found.values == 0)):
        notes.append(f"{zeros:,} of the {len(found.values):,} coefficients are zero; .coefficients has them all.")
        rows = [row for row in rows if found.values[row.places].any()]
    if len(rows) > _MOST_ON_SCREEN:
        notes.append(f"These are the first and last of {len(rows):,} coefficients; .coefficients has them all.")
        rows = rows[:_ENDS] + rows[-_ENDS:]
    return rows, notes


def coefficient_table(
    found: Coefficients, view: View, is_mixture: bool, has_errors: bool, is_conditional: bool
) -> tuple[Table, list[Note | str]]:
    frame, (rows, notes) = as_frame(found, is_mixture), without_omitted(list(rows_of(found, view)), view)
    if view.is_on_screen:
        rows, cut = _for_screen(rows, found, has_errors)
        notes += cut
    default, headers = CONDITIONAL if is_conditional else list(frame)[:5], dict(_HEADERS)
    if view.exponentiate:
        frame, default, ratios = exponentiated(frame, found), [default[0], *default[2:]], ratios_in(rows)
        is_uniform = len(ratios) == 1 and all(row.role.ratio for row in rows)
        headers["estimate"] = ratios[0] if is_uniform else "estimate"
        notes = notes if is_uniform else [about_ratios(rows), *notes]
    names = picked(view.columns, list(frame), default if has_errors else default[:1])
    kinds, cells = {name in CONDITIONAL for name in names}, []
    for name in names:
        plain, values = name.removesuffix("_where_present"), frame[name].to_numpy()
        header = headers.get(plain, plain) + (" where present" if len(kinds) > 1 and plain != name else "")
        folded = PRESENT if name == names[0] else np.nan
        own = [folded if row.is_folded else values[row.places[0]] for row in rows]
        cells.append(Column(header, own, each=name != "p", is_p=name == "p"))
    if is_mixture:
        notes.append(_BOTH if len(kinds) > 1 else _WHERE_PRESENT if True in kinds else _FULL)
    return Table("term", [row.label(view) for row in rows], cells), notes
