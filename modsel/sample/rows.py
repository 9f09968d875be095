"""The Sample: complete rows, settled once, and the only way to take some of them."""

from collections.abc import Callable, Hashable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Literal

import numpy as np
import pandas as pd

from modsel.errors import ModselError, counted, listing
from modsel.notes import Note
from modsel.sample.columns import (
    Values,
    as_numbers,
    conform,
    has_lost_digits,
    in_pandas_terms,
    is_declared,
    kind_of,
    read_column,
    without_unused,
)
from modsel.sample.text import check_case

WeightsType = Literal["precision", "exposure", "frequency", "sampling"]  # an exposure is the precision of a rate

MOST_REPEATED = 10**6


@dataclass(eq=False)
class Sample:
    columns: Mapping[str, Values]  # of the whole sample
    rows: np.ndarray  # positions in the caller's frame
    size: int  # that frame's length
    weights: np.ndarray | None = None
    weights_type: WeightsType = "precision"
    declared: frozenset[str] = frozenset()  # columns whose dtype says that they are levels
    dropped: Mapping[str, int] = field(default_factory=dict)  # rows lost, by reason
    dtypes: Mapping[str, Any] = field(default_factory=dict)  # as given, which knows a period's length and unused levels
    parent: Sample | None = None  # the whole sample, where this is a part of it
    index: np.ndarray | None = None  # positions in the whole sample
    memos: dict[Hashable, Any] = field(default_factory=dict, init=False)

    def __post_init__(self) -> None:
        if self.weights_type == "sampling" and self.weights is not None and len(self.weights):
            self.weights = self.weights / self.weights.mean()  # only their ratios mean anything

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, name: str) -> Values:
        return self.part(self.columns[name])

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "memos": {}}

    @property
    def whole(self) -> Sample:
        return self if self.parent is None else self.parent

    @property
    def counts(self) -> np.ndarray | None:
        """The observations in each row, under frequency weights."""
        return self.weights if self.weights_type == "frequency" else None

    @property
    def copies(self) -> np.ndarray | None:
        """How many times each row counts, where weights say that and not how precise it is."""
        return self.weights if self.weights_type in ("frequency", "sampling") else None

    @property
    def exposure(self) -> np.ndarray | None:
        return self.weights if self.weights_type == "exposure" else None

    @property
    def n(self) -> int:
        """The number of observations."""
        return len(self) if self.counts is None else round(self.memo("n", self.counts.sum))

    def take(self, index: np.ndarray, weights: np.ndarray | None = None) -> Sample:
        """Some rows, which may repeat, with their own weights unless given others."""
        if weights is None and self.weights is not None:
            weights = self.weights[index]
        within = index if self.index is None else self.index[index]
        return replace(self, rows=self.rows[index], weights=weights, parent=self.whole, index=within)

    def repeated(self) -> Sample:
        """A row for each observation; or if those are too many, rows in proportion, which share their counts."""
        assert self.counts is not None
        running = np.round(self.counts.cumsum() * min(1, MOST_REPEATED / self.n))
        repeats = np.diff(running, prepend=0).clip(1).astype(np.intp)
        return self.take(np.arange(len(self)).repeat(repeats), (self.counts / repeats).repeat(repeats))

    def part(self, values: Values) -> Values:
        """This sample's share of something with one entry for each row of the whole."""
        return values if self.index is None else values[self.index]

    def memo[T](self, key: Hashable, compute: Callable[[], T]) -> T:
        """Work that all candidates share, done once for these rows."""
        if key not in self.memos:
            self.memos.setdefault(key, compute())  # of two threads, the first to finish is kept
        return self.memos[key]

    def period_length(self, name: str) -> Any:
        """pandas' frequency, if the column was given as periods."""
        return self.dtypes[name].freq if isinstance(self.dtypes.get(name), pd.PeriodDtype) else None

    def codes(self, name: str) -> np.ndarray:
        """A column of groups or strata as 0, 1, ..., in the order of its values."""
        values = self[name]
        if isinstance(values, pd.Categorical):
            if name not in self.declared:
                check_case(name, values, "If they really differ, give the column the category dtype.")
            return without_unused(values).codes.astype(np.intp)
        if has_lost_digits(values):
            raise ModselError(
                f"Column {name!r} holds floats as large as {np.abs(values).max():.3g}, which have lost their last "
                "digits, so different values may have merged. Read it with dtype='Int64', or as text."
            )
        return pd.factorize(values, sort=True)[0]

    def names(self, name: str) -> pd.Index:
        """The values of such a column, in the order of their codes."""
        return pd.Index(np.asarray(self[name][np.unique(self.codes(name), return_index=True)[1]]), name=name)

    def numbers(self, name: str, role: str) -> np.ndarray:
        """A column of weights, times or coordinates."""
        values = self[name]
        if isinstance(values, pd.Categorical):
            raise ModselError(
                f"The {role} column {name!r} must hold numbers or times, not text such as {values[0]!r}. "
                "Convert it with pd.to_numeric or pd.to_datetime."
            )
        return as_numbers(values)

    def drop_note(self) -> list[Note]:
        if not self.dropped:
            return []
        reasons = ", ".join(f"{count:,} {reason}" for reason, count in self.dropped.items())
        return [Note(f"Dropped {self.size - len(self.whole):,} of {counted(self.size, 'row')}: {reasons}")]


def settle(
    frame: pd.DataFrame,
    required: Iterable[str],
    optional: Iterable[str] = (),
    *,
    weights: str | None = None,
    weights_type: WeightsType = "precision",
    excluded: Mapping[str, np.ndarray] | None = None,
    like: Sample | None = None,
) -> Sample:
    """The rows complete in every `required` column, less those `excluded` (masks, by reason) or of zero weight.

    A new frame is read `like` the sample that the models learned from.
    """
    required = dict.fromkeys([*required, *([weights] if weights else [])])
    series = {name: in_pandas_terms(frame[name]) for name in (*required, *optional)}

    def read(name: str, column: pd.Series) -> Values:
        values = read_column(column, name)
        return values if like is None or name not in like.columns else conform(values, like.columns[name], name)

    columns = {name: read(name, column) for name, column in series.items()}
    declared = (
        frozenset(name for name, column in series.items() if is_declared(column)) if like is None else like.declared
    )

    losses = {missing_reason(name): _missing(columns[name]) for name in required} | dict(excluded or {})
    if weights and kind_of(columns[weights]) in ("numbers", "booleans"):
        losses["with zero weight"] = columns[weights] == 0
    losses = {reason: lost for reason, lost in losses.items() if lost.any()}
    rows = np.arange(len(frame))
    if losses:
        rows = np.flatnonzero(~np.logical_or.reduce(list(losses.values())))
        # Gaps made floats of whole numbers, which without them are exact again.
        columns = {
            name: read(name, series[name].iloc[rows]) if has_lost_digits(values) else values[rows]
            for name, values in columns.items()
        }
    for name, values in columns.items():
        columns[name] = _checked(values, name, name in declared, like is None)

    dropped = {reason: int(lost.sum()) for reason, lost in losses.items()}
    own = _weights(columns[weights], weights, weights_type) if weights else None
    dtypes = {name: column.dtype for name, column in series.items()} | ({} if like is None else dict(like.dtypes))
    return Sample(columns, rows, len(frame), own, weights_type, declared, dropped, dtypes)


def missing_reason(name: str) -> str:
    return f"with {name} missing"


def _missing(values: Values) -> np.ndarray:
    return values != values if isinstance(values, np.ndarray) else values.isna()


def _checked(values: Values, name: str, declared: bool, learning: bool) -> Values:
    if isinstance(values, pd.Categorical):
        if not declared and values.categories.dtype == bool and not values.isna().any():
            return np.asarray(values, bool)
        return without_unused(values) if learning else values
    if values.dtype.kind == "f" and (infinite := np.count_nonzero(np.isinf(values))):
        raise ModselError(
            f"Column {name!r} is infinite in {counted(infinite, 'row')}. Drop those rows, or set them to NaN."
        )
    return values


def _weights(values: Values, name: str, weights_type: WeightsType) -> np.ndarray:
    if kind_of(values) not in ("numbers", "booleans"):
        raise ModselError(f"The weights {name!r} hold {kind_of(values)}, not numbers. Convert them with pd.to_numeric.")
    if negative := np.count_nonzero(values < 0):
        raise ModselError(
            f"The weights {name!r} are negative in {counted(negative, 'row')}, down to {values.min():g}. "
            "Weights must be zero or more."
        )
    weights = as_numbers(values)
    if weights_type != "frequency":
        return weights
    if (fractional := np.abs(weights - weights.round()) > 1e-9 * weights).any():
        raise ModselError(
            f"Frequencies are whole numbers, but {name!r} is {listing(weights[fractional], 3)} in "
            f"{counted(fractional.sum(), 'row')}. For a survey's weights, pass weights_type='sampling'."
        )
    if weights.sum() > 2**53:
        raise ModselError(f"The frequencies {name!r} sum to {weights.sum():.3g}, past the limit of 2^53. Check them.")
    return weights.round()


def require_rows(sample: Sample) -> Sample:
    if not len(sample):
        raise ModselError(
            f"No complete rows are left. {sample.drop_note()[0].fact}. Leave out the emptiest column, or impute() it."
            if sample.size
            else "The data has no rows. Check the filter or the file that it came from."
        )
    return sample
