"""The left side of a formula, and the one scale on which a table's candidates are scored."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from modsel.distributions.transformed import Logarithm, Root, Transform
from modsel.errors import ModselError, counted, listing, suggestion
from modsel.formula.factor import Factor, State, Value
from modsel.formula.levels import Levels
from modsel.formula.variable import applied_value, learned_value
from modsel.sample.columns import as_level
from modsel.sample.rows import Sample

_TRANSFORMS: dict[str, Transform] = {
    "log(_c0)": Logarithm(),
    "log1p(_c0)": Logarithm(shift=1),
    "log2(_c0)": Logarithm(math.log(2)),
    "log10(_c0)": Logarithm(math.log(10)),
    "sqrt(_c0)": Root(),
}


@dataclass(frozen=True, eq=False)
class Response:
    factor: Factor
    state: State
    classes: tuple[Any, Any] | None = None  # the other level, then the event
    transform: Transform | None = None  # the transform of the table's response that this one is
    admits_other_numbers: bool = False  # it is modelled as a number, which happened to be 0 or 1 in every row

    @property
    def has_trials(self) -> bool:
        return self.factor.function == "cbind"

    def _value(self, sample: Sample) -> Value:
        return applied_value(self.factor, sample, self.state)

    def y(self, sample: Sample) -> np.ndarray:
        """Numbers, 0 and 1, or shares of trials."""
        return sample.part(sample.whole.memo(("y", self.factor), lambda: self._read(sample.whole)))

    def _read(self, sample: Sample) -> np.ndarray:
        value = self._value(sample)
        if self.has_trials:
            return np.asarray(value[0]) / self.trials(sample)  # type: ignore[index]
        if self.classes is None or (self.admits_other_numbers and not isinstance(value, Levels)):
            return np.asarray(value[0])  # type: ignore[index]
        levels = value if isinstance(value, Levels) else Levels.of(value[0])
        positions = levels.positions_in(list(self.classes))
        if (positions < 0).any():
            raise ModselError(
                f"The response {self.factor.label} was {listing(self.classes)} when fitted, but here holds "
                f"{listing(dict.fromkeys(np.asarray(levels)[positions < 0]))}. Recode those rows."
            )
        return positions.astype(np.float64)

    def trials(self, sample: Sample) -> np.ndarray:
        counts = np.array(self._value(sample), np.float64)
        if len(counts) != 2:
            raise ModselError(f"{self.factor.label} has {len(counts)} columns. Write cbind(successes, failures).")
        if bad := np.count_nonzero(((counts < 0) | (counts != counts.round())).any(axis=0)):
            raise ModselError(
                f"{self.factor.label} has a negative or fractional count in {counted(bad, 'row')}. "
                "Write cbind(successes, failures), with whole numbers."
            )
        return counts.sum(axis=0)

    def weights(self, sample: Sample) -> np.ndarray | None:
        """What each row counts for: its weight, times its trials."""
        if not self.has_trials:
            return sample.weights
        return self.trials(sample) * (1 if sample.weights is None else sample.weights)


def on_one_scale(factors: Sequence[Factor], sample: Sample) -> tuple[Response, dict[Factor, Response]]:
    """The table's response, and each candidate's own."""
    own = {factor: _plain(factor, sample) for factor in factors}
    spellings = {factor: factor.program.canonical.replace("np.", "") for factor in own}
    if len({(spelling, factor.columns, *factor.scope) for factor, spelling in spellings.items()}) == 1:
        return own[factors[0]], dict.fromkeys(own, own[factors[0]])
    known = all(f.is_column or (spellings[f] in _TRANSFORMS and not f.scope) for f in own)
    if not known or len({factor.columns for factor in own}) > 1:
        raise ModselError(
            f"The candidates model different responses: {listing(factor.label for factor in own)}. Their scores "
            "cannot be compared. Use one response, or one column with log, log1p, log2, log10 or sqrt of "
            "it (log(y + 1) is log1p(y))."
        )
    name = factors[0].columns[0]
    target = _plain(Factor(name, "_c0", (name,), {}, sample.columns), sample)
    value = learned_value(target.factor, sample)[0]
    if isinstance(value, Levels) or ((value[0] == 0) | (value[0] == 1)).all():
        raise ModselError(f"The response {name} has classes, which cannot be transformed. Model {name} itself.")
    return target, {f: replace(response, transform=_TRANSFORMS.get(spellings[f])) for f, response in own.items()}


def _plain(factor: Factor, sample: Sample) -> Response:
    value, state = learned_value(factor, sample)
    if state.lessons:
        raise ModselError(
            f"The response {factor.label} is learned from all rows, so held-out rows would shape what is predicted. "
            "Model the column itself, or give the summary as a number."
        )
    if not isinstance(value, Levels) and len(value) != 1 and factor.function != "cbind":
        raise ModselError(f"The response {factor.label} has {len(value)} columns. Model one at a time.")
    return Response(factor, state)


def with_classes(response: Response, sample: Sample, event: Any, binomial: bool) -> Response:
    """Settle whether the response has two classes, and which is the event. `binomial`: the user said that it is."""
    value, label = learned_value(response.factor, sample)[0], response.factor.label
    event = as_level(event)
    if response.has_trials:
        labels = []
    elif isinstance(value, Levels):
        labels = list(value.labels)
        if response.factor.is_column and response.factor.columns[0] not in sample.declared:
            labels.sort(key=lambda level: str(level).casefold())  # so that "no" comes before "Yes"
    else:
        y = value[0]
        low, high = y.min(), y.max()
        two = (binomial or event is not None or (low, high) == (0, 1)) and ((y == low) | (y == high)).all()
        shares = low >= 0 and high <= 1 and (low, high) != (0, 1) and event is None
        labels = Levels.of(np.array([low, high])).labels if low == high or (two and not shares) else []

    if len(labels) == 1:
        raise ModselError(
            f"The response {label} is constant: {labels[0]!r} in the {counted(len(sample), 'row')} used. A single "
            "class or value leaves nothing to predict. Check the column, and any filter on the rows."
        )
    if len(labels) > 2:
        raise ModselError(
            f"The response {label} has {len(labels):,} classes: {listing(labels)}. Only two are supported: "
            f"model one against the rest, as in I({label} == {labels[-1]!r})."
        )
    if event is not None and not labels:
        raise ModselError(f"event={event!r} needs a response with two classes, which {label} is not. Leave it out.")
    if event is not None and (np.ndim(event) or event not in labels):
        raise ModselError(f"The response {label} has no level {event!r}. {suggestion(event, labels)}")
    if not labels:
        return response
    other, chosen = labels[::-1] if event is not None and event == labels[0] else labels
    return replace(response, classes=(other, chosen))
