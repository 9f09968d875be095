"""Divide rows into zones for training, validation and the final test."""

from collections.abc import Mapping
from numbers import Integral, Real
from typing import Any

import numpy as np
import pandas as pd

from modsel.errors import ModselError, counted, listing, whole_number
from modsel.folds.base import Scheme
from modsel.folds.random import KFold
from modsel.folds.temporal import WalkForward
from modsel.folds.timeline import Timeline, is_date, read_date, spelled_date
from modsel.sample.frames import as_frame, require, shift_notes
from modsel.sample.rows import Sample, require_rows, settle
from modsel.selection.split import Split

_PURGED, _TRAIN, _VALIDATION, _TEST = -1, 0, 1, 2


def holdout(
    data: Any,
    test: Any = 0.2,
    *,
    validation: Any = 0.0,
    strata: str | None = None,
    groups: str | None = None,
    time: str | None = None,
    ends: str | None = None,
    seed: int = 0,
) -> Split:
    """Set rows of `data` aside: at random, within `strata`, in whole `groups`, or the latest in `time`.

    `test` and `validation` are shares of the rows, or whole numbers of them; `test` may also be a ready frame.
    With `time`, either may be the date on which it starts.
    With `ends`, a row is purged if its label reaches into the next zone. `seed` fixes the draw.
    Pass the Split to `compare` or `nested` as the data, and open its test rows with `final_test()`.
    """
    frame = as_frame(data)
    shift_notes(frame)
    whole_number("seed", seed, 0)
    if time is not None and (groups is not None or strata is not None):
        raise ModselError("A split by time takes the latest rows, so it cannot also follow groups or strata. Give one.")
    if ends is not None and time is None:
        raise ModselError("ends= needs time=, the column where each label starts.")
    for argument, name in {"strata": strata, "groups": groups, "time": time, "ends": ends}.items():
        if not isinstance(name, str | None):
            raise ModselError(
                f"holdout's {argument}= takes a column's name, not {type(name).__name__}. Name the column."
            )
        require(frame, filter(None, [name]), "holdout")
    given = {"validation": validation, "test": test}
    days = {name: read_date(name, one) for name, one in given.items() if isinstance(one, str) or is_date(one)}
    if days and time is None:
        raise ModselError(f"A date for {next(iter(days))}= needs time=, the column of dates. Name it.")
    ready = None if "test" in days or isinstance(test, Real) else as_frame(test, "test, if not a share,").copy()
    shares = [
        0 if name in days or (name == "test" and ready is not None) else _share(name, one, len(frame))
        for name, one in given.items()
    ]
    if sum(shares) >= 1 or not (shares[1] or ready is not None or "test" in days):
        raise ModselError(
            f"validation and test take {shares[0]:.0%} and {shares[1]:.0%} of the rows. Leave some to "
            "train on, and some to test."
        )

    names = [name for name in (groups, time, ends) if name is not None]
    sample = require_rows(settle(frame, names, [] if strata is None else [strata]))
    zones = np.full(len(frame), _TRAIN)  # a row that cannot be placed stays here, and is dropped and reported later
    if time is None:
        zones[sample.rows] = _random_zones(sample, shares, groups, strata, seed)
    else:
        line = Timeline.of(sample, time, ends)
        for name, one in given.items():
            line.refuse_year(one, name)
        timed = settle(frame, [time])  # a row whose label is still open has a place in time all the same
        zones[timed.rows] = _zones_in_time(timed, line, sample.rows, time, shares, days)
    if ready is not None and names:
        require(ready, names, "holdout, in the test frame,")
        _keep_apart(sample, settle(ready, names, like=sample), zones, groups, time, ends)

    parts = [frame.iloc[np.flatnonzero(zones == zone)].copy() for zone in (_TRAIN, _VALIDATION, _TEST)]
    parts[2] = parts[2] if ready is None else ready
    purged = np.count_nonzero(zones == _PURGED)
    wants_validation = shares[0] > 0 or "validation" in days
    if not len(parts[0]) or not len(parts[2]) or (wants_validation and not len(parts[1])):
        raise ModselError(
            f"The zones would hold {len(parts[0]):,} training, {len(parts[1]):,} validation and {len(parts[2]):,} test "
            f"rows, with {purged:,} purged. Change the shares, or split data with more rows, groups or periods."
        )
    structure: Scheme | None
    if time:
        structure, how = WalkForward(time, ends=ends), f"by {time}"
    elif groups:
        structure, how = KFold(groups=groups), f"by {groups}, seed {seed}"
    else:
        structure, how = None, f"at random, seed {seed}"
    how += "".join(f", {name} from {spelled_date(day)}" for name, day in days.items())
    if ready is not None and not (shares[0] or time):
        how = "the test rows given apart"
    if strata:
        how += f", stratified on {strata}"
    if purged:
        how += f", {purged:,} purged"
    return Split(parts[0], parts[1], parts[2], structure, how)


def _share(name: str, value: Any, n: int) -> float:
    if isinstance(value, Integral) and not isinstance(value, bool) and int(value) >= 0:
        return int(value) / max(n, 1)
    if not (isinstance(value, Real) and 0 <= float(value) < 1):
        raise ModselError(f"{name} is a share from 0 to below 1, or a whole number of rows, not {value!r}.")
    return float(value)


def _cut(sizes: np.ndarray, shares: list[float], starts: Mapping[str, int] = frozendict()) -> np.ndarray:
    """Zones for units in a line: each goes where its middle falls, and a zone that is wanted gets at least one.

    `starts` are the first units of any zones that were given as dates.
    """
    middles = (np.cumsum(sizes) - sizes / 2) / sizes.sum()
    validation_share, test_share = shares
    latest_test = len(sizes) - 1 if test_share > 0 else len(sizes)
    test = starts.get("test", min(int(np.searchsorted(middles, 1 - test_share)), latest_test))
    before = sizes[:test].sum() / sizes.sum() if "test" in starts else 1 - test_share
    latest_validation = test - 1 if validation_share > 0 else test
    validation = min(int(np.searchsorted(middles, before - validation_share)), latest_validation)
    validation = min(starts.get("validation", validation), test)
    return np.searchsorted([validation, test], np.arange(len(sizes)), side="right")


def _random_zones(sample: Sample, shares: list[float], groups: str | None, strata: str | None, seed: int) -> np.ndarray:
    unit = np.arange(len(sample)) if groups is None else sample.codes(groups)
    sizes = np.bincount(unit)
    line = np.random.default_rng(seed).permutation(len(sizes))
    if strata is not None:  # spread each stratum evenly along the line
        stratum = np.zeros(len(sizes), int)
        np.maximum.at(stratum, unit, sample.codes(strata) + 1)
        members = pd.Series(line).groupby(stratum[line])
        line = line[np.argsort(((members.cumcount() + 0.5) / members.transform("size")).to_numpy(), kind="stable")]
    zones = np.empty(len(sizes), int)
    zones[line] = _cut(sizes[line], shares)
    return zones[unit]


def _zones_in_time(
    timed: Sample,
    labelled: Timeline,
    rows: np.ndarray,
    time: str,
    shares: list[float],
    days: Mapping[str, pd.Timestamp],
) -> np.ndarray:
    """For the `timed` rows, of which `rows` also have an end, in `labelled`."""
    line = Timeline.of(timed, time, None)
    period, end = np.searchsorted(line.periods, line.start), line.end.astype(labelled.end.dtype)
    end[np.searchsorted(timed.rows, rows)] = labelled.end
    starts = {name: line.period_from(day, name) for name, day in days.items()}
    planned = _cut(np.bincount(period), shares, starts)[period]
    zones = planned.copy()
    for zone in np.unique(planned[planned > _TRAIN]):
        zones[(planned < zone) & (end >= line.start[planned == zone].min())] = _PURGED
    return zones


def _keep_apart(
    sample: Sample, test: Sample, zones: np.ndarray, groups: str | None, time: str | None, ends: str | None
) -> None:
    """Hold a ready test frame to the structure that was named."""
    if groups is not None and (shared := set(sample[groups].tolist()) & set(test[groups].tolist())):
        raise ModselError(
            f"The test frame shares {counted(len(shared), 'group')} with the data: {listing(sorted(shared))}. "
            "Remove them from one side, or leave groups= out."
        )
    if time is not None:
        line, first = Timeline.of(sample, time, ends), Timeline.of(require_rows(test), time, ends).start.min()
        if late := np.count_nonzero(line.start > first):
            raise ModselError(f"{counted(late, 'row')} of the data come after the test frame starts. Remove them.")
        zones[sample.rows[line.end >= first]] = _PURGED
