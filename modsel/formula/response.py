"""The left side of a formula, and the one scale on which a table's candidates are scored."""

import ast
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any

import numpy as np

from modsel.distributions.transformed import Logarithm, ResponseTransform, Root
from modsel.errors import ModselError, counted, listing
from modsel.formula.factor import Factor, State, Value
from modsel.formula.levels import Levels
from modsel.formula.variable import applied_value, learned_value
from modsel.sample.rows import Sample
from modsel.saved.constants import encoded
from modsel.saved.entry import Entry

_UNITS = {"log": 1.0, "log1p": 1.0, "log2": math.log(2), "log10": math.log(10)}


@dataclass(frozen=True, eq=False)
class Response:
    factor: Factor
    state: State
    classes: tuple[Any, ...] | None = None  # in order. Of a binary response: the other level, then the event
    shape: tuple[int, ...] = ()  # of one row's mean, which unless it is binary has an entry for each class
    is_ordered: bool = False  # whether those classes are
    transform: ResponseTransform | None = None  # the transform of the table's response that this one is
    admits_other_numbers: bool = False  # it is modelled as a number, which happened to be 0 or 1 in every row

    def traits(self) -> dict[str, Any]:
        """For a saved file, beside its factor."""
        return {
            "classes": self.classes and encoded(list(self.classes)),
            "has_many_classes": bool(self.shape),
            "is_ordered": self.is_ordered,
            "admits_other_numbers": self.admits_other_numbers,
        }

    @classmethod
    def restored(cls, traits: Entry, factor: Factor, state: State) -> Response:
        classes = tuple(traits["classes"].constant()) if traits["classes"] else None
        shape = (len(classes or ()),) if traits["has_many_classes"].flag() else ()
        is_ordered, admits_other_numbers = traits["is_ordered"].flag(), traits["admits_other_numbers"].flag()
        return cls(factor, state, classes, shape, is_ordered, None, admits_other_numbers)

    @property
    def has_trials(self) -> bool:
        return self.factor.function == "cbind"

    def _value(self, sample: Sample) -> Value:
        return applied_value(self.factor, sample, self.state)

    def y(self, sample: Sample) -> np.ndarray:
        """Numbers, shares of trials, or classes numbered from 0."""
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
    transforms = {factor: _transform_of(factor) for factor in own}
    spellings = {(transforms[f] or (f.program.canonical.replace("np.", ""), *f.scope), f.columns) for f in own}
    if len(spellings) == 1:
        return own[factors[0]], dict.fromkeys(own, own[factors[0]])
    if not all(f.is_column or transforms[f] for f in own) or len({factor.columns for factor in own}) > 1:
        raise ModselError(
            f"The candidates model different responses: {listing(factor.label for factor in own)}. Their scores "
            "cannot be compared. Use one response, or one column with log, log1p, log2, log10 or sqrt of "
            "it, or of it plus a constant."
        )
    name = factors[0].columns[0]
    target = _plain(Factor(name, "_c0", (name,), {}, sample.columns), sample)
    value = learned_value(target.factor, sample)[0]
    if isinstance(value, Levels) or ((value[0] == 0) | (value[0] == 1)).all():
        raise ModselError(f"The response {name} has classes, which cannot be transformed. Model {name} itself.")
    return target, {f: replace(response, transform=transforms[f]) for f, response in own.items()}


def _transform_of(factor: Factor) -> ResponseTransform | None:
    """Where the factor is a logarithm or a root of one column, plus any constant."""
    call = ast.parse(factor.program.canonical, mode="eval").body
    if (
        factor.function not in (*_UNITS, "sqrt")
        or not isinstance(call, ast.Call)
        or len(call.args) != 1
        or call.keywords
    ):
        return None
    shift = _shift_in(call.args[0], factor)
    if shift is None:
        return None
    if factor.function == "sqrt":
        return Root(shift)
    return Logarithm(_UNITS[factor.function], shift + 1 if factor.function == "log1p" else shift)


def _shift_in(node: ast.expr, factor: Factor) -> float | None:
    if ast.unparse(node) == "_c0":
        return 0.0
    if not isinstance(node, ast.BinOp) or not isinstance(node.op, ast.Add | ast.Sub):
        return None
    is_sum = isinstance(node.op, ast.Add)
    column, constant = node.left, node.right
    if is_sum and ast.unparse(node.right) == "_c0":
        column, constant = constant, column
    names = {part.id for part in ast.walk(constant) if isinstance(part, ast.Name)}
    if ast.unparse(column) != "_c0" or not all(isinstance(factor.scope.get(name), Real) for name in names):
        return None
    return float(eval(ast.unparse(constant), dict(factor.scope))) * (1 if is_sum else -1)


def _plain(factor: Factor, sample: Sample) -> Response:
    value, state = learned_value(factor, sample)
    if state.learned_count:
        raise ModselError(
            f"The response {factor.label} is learned from all rows, so held-out rows would shape what is predicted. "
            "Model the column itself, or give the summary as a number."
        )
    if not isinstance(value, Levels) and len(value) != 1 and factor.function != "cbind":
        raise ModselError(f"The response {factor.label} has {len(value)} columns. Model one at a time.")
    return Response(factor, state)
