"""Refuse text that is probably not meant as a set of levels."""

import re
from collections import defaultdict

import pandas as pd

from modsel.errors import ModselError, listing

_DIGITS = r"[-+−(]?[$€£¥]?\s?[-−]?[.,]?\d[\d.,'’\s]*(?:[eE][-+]?\d+)?\s?[-%$€£¥)]?"
_NUMBER = re.compile(rf"'?{_DIGITS}")
_MEASURE = re.compile(rf"(?:[A-Z]{{3}} )?{_DIGITS}\s?[^\d\s]{{0,8}}")  # "12 kg", but also a dose group: "5mg"
_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_DATE = re.compile(
    rf"(?:[a-z]{{3,9}},? )?(?:\d{{1,4}}[-/.]\d{{1,2}}[-/.]\d{{1,4}}|(?:19|20)\d\d[-/](?:0\d|1[012])$|\d{{1,2}}:\d\d"
    rf"|\d{{1,2}}[- ]{_MONTH}[-, ]+\d{{2,4}}|{_MONTH}[- ]\d{{1,2}},? \d{{4}}|{_MONTH}[- ]\d{{4}}).*",
    re.IGNORECASE,
)
_MISSING = re.compile(r"\?+|\.{1,3}|--+|n/a|n\.a\.|#[A-Z/0]+[!?]|#N/A", re.IGNORECASE)
_MOST_DOSES = 12  # past this many, values with a unit are measurements
_INSPECTED = 2000


def check_text(name: str, values: pd.Categorical) -> None:
    as_levels = f"If the values really are levels, write C({name if name.isidentifier() else f'`{name}`'})."
    if values.categories.inferred_type.startswith("mixed"):
        _check_value_labels(name, values.categories.tolist(), as_levels)
    if values.categories.inferred_type != "string":
        return
    levels = values.categories[:: len(values.categories) // _INSPECTED + 1].tolist()
    markers = [level for level in levels if _MISSING.fullmatch(level)]
    rest = [level for level in levels if level not in markers]

    dates = [level for level in rest if _DATE.fullmatch(level)]
    if len(dates) > len(rest) / 2:
        raise ModselError(
            f"Column {name!r} is text that looks like dates or times: {listing(dates, 3)}. "
            f"Convert it with pd.to_datetime, giving the format. {as_levels}"
        )
    pattern = _MEASURE if len(rest) > _MOST_DOSES else _NUMBER
    if sum(bool(pattern.fullmatch(level) or _NUMBER.fullmatch(level)) for level in rest) > len(rest) / 2:
        every = values.categories
        odd = every[pd.isna(pd.to_numeric(every.astype(object), errors="coerce"))].tolist()
        raise ModselError(
            f"Column {name!r} is text, but mostly numbers: {listing(odd or levels, 4)}. {_conversion(name, odd)} "
            f"{as_levels}"
        )
    if markers:
        raise ModselError(
            f"Column {name!r} has the level {listing(markers)}, which usually marks a missing value. "
            f"Read the file with na_values={markers}. {as_levels}"
        )
    check_case(name, values, as_levels)


def _check_value_labels(name: str, levels: list[object], as_levels: str) -> None:
    labels = [level for level in levels if isinstance(level, str)]
    if 0 < len(labels) < len(levels) / 2:
        raise ModselError(
            f"Column {name!r} is mostly numbers, but also holds {listing(labels, 4)}, as when only some values have "
            "labels. Read the file with convert_categoricals=False, or replace those labels and use pd.to_numeric. "
            f"{as_levels}"
        )


def _conversion(name: str, odd: list[str]) -> str:
    if name in odd:
        return "The header seems to be repeated among the rows: drop those rows, then convert it with pd.to_numeric."
    if any("," in value for value in odd):
        return "Read the file with decimal=',' or thousands=',', whichever the comma means, or use pd.to_numeric."
    if not odd:
        return "A row of units under the header can cause this. Convert it with pd.to_numeric."
    if all(_MISSING.fullmatch(value) or not re.search(r"\d", value) for value in odd):
        return f"If those mark missing values, read the file with na_values={odd[:4]}, or use pd.to_numeric."
    return "Remove any signs and units, and convert it with pd.to_numeric."


def check_case(name: str, values: pd.Categorical, remedy: str) -> None:
    spellings = defaultdict(list)
    for level in values.categories.tolist():
        spellings[str(level).casefold()].append(level)
    if clash := next((same for same in spellings.values() if len(same) > 1), None):
        raise ModselError(
            f"Column {name!r} has levels that differ only in case: {listing(clash)}. "
            f"Make them agree, as with .str.lower(). {remedy}"
        )
