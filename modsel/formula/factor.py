"""A factor is one expression of a formula, such as `x`, `log(x)` or `ns(x, 4)`: its names resolved, and its values."""

import builtins
import inspect
import re
from collections.abc import Callable, Collection, Hashable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property, reduce
from typing import Any

import numpy as np
import pandas as pd

from modsel.errors import ModselError, suggestion
from modsel.formula.cardinal import Cardinal, CyclicCardinal, Product
from modsel.formula.functions import CONSTANTS, FUNCTIONS, OPERATIONS, matching, numeric
from modsel.formula.levels import LEVELS, Levels
from modsel.formula.program import Program, columns_in, compiled, parsed
from modsel.formula.scope import Scope
from modsel.formula.smooths import Smooth, Tensor
from modsel.formula.splines import BasisSpline, NaturalSpline, RestrictedSpline
from modsel.formula.transforms import (
    CallersTransform,
    Center,
    Cut,
    Impute,
    Labelled,
    Poly,
    Scale,
    Transform,
    Winsorize,
)
from modsel.portable import Portable
from modsel.process import listening
from modsel.sample.columns import Values
from modsel.sample.frames import missing_column_hint
from modsel.sample.rows import Sample

Value = Levels | tuple[np.ndarray, ...]  # levels, or columns of floats

BUILT_IN: dict[str, Any] = {
    **FUNCTIONS,
    **LEVELS,
    **CONSTANTS,
    **{"center": Center, "scale": Scale, "standardize": Scale, "poly": Poly, "bs": BasisSpline, "ns": NaturalSpline},
    **{"impute": Impute, "winsorize": Winsorize, "cut": Cut, "rcs": RestrictedSpline, "s": Smooth},
    **{"cr": Cardinal, "cc": CyclicCardinal, "te": Product},
}
_BASES = {"cr", "cc", "bs", "ns", "rcs", "poly", "cbind"}
LIBRARIES = {"numpy", "pandas", "patsy", "pygam", "scipy", "sklearn", "statistics", "statsmodels"}
_READ_OTHER_ROWS = {"rank", "cumsum", "cumprod", "lag", "lead", "diff", "shift", "ave", "rev", "sort", "order", "qcut"}


class State:
    """What a factor has learned, by slot."""

    def __init__(self, frozen: set[str] | None) -> None:
        self.frozen = frozen  # for part of a sample, the slots of the summaries that the whole had
        self.summaries: dict[str, Any] = {}
        self.transforms: dict[str, Transform] = {}

    @property
    def learned_count(self) -> int:
        return len(self.summaries) + sum(transform.learned for transform in self.transforms.values())


class _PartOfColumns(Portable):
    """A class and not a lambda, so that the caller can pickle it."""

    def __init__(self, part: str, scope: Scope) -> None:
        self.part, self.scope = part, scope

    def __call__(self, *columns: Any) -> Any:
        names = (f"_c{number}" for number in sorted(columns_in(parsed(self.part))))
        return eval(self.part, {**BUILT_IN, **self.scope, **OPERATIONS, **dict(zip(names, columns, strict=True))})


class Factor(Portable):
    def __init__(
        self,
        label: str,
        source: str,
        columns: tuple[str, ...],
        scope: Scope,
        known: Collection[str],
        given: Mapping[str, Any] = frozendict(),
    ) -> None:
        """`given` stands in for parts of the source, by their text: a value, or a function of the part's columns."""
        self.label, self.source, self.columns, self.given = label, source, columns, given
        self.takes_gaps = False
        try:
            program = self.program
        except (SyntaxError, ValueError, TypeError) as error:
            raise ModselError(f"{label} is not a valid expression: {error}. Compute it as a column.") from None
        self.scope = {name: scope[name] for name in program.names if _is_callers(name, scope, program)}
        for name in sorted(program.names - self.scope.keys()):
            if not (name in BUILT_IN or hasattr(builtins, name)):
                raise _unknown(name.replace("·", "."), name in program.called, label, known)
        if not columns:
            raise _without_columns(label, self.scope, known)
        self.is_smooth = self._calls_a_smooth(program)
        constants = ((name, _identity(value)) for name, value in sorted((self.scope | dict(given)).items()))
        # I(x) is a different term from x, as in R, though its values are the same.
        self.is_wrapped = bool(re.match(r"I ?\(", source))
        self.key = f"{self.is_wrapped} {program.canonical} {columns} {list(constants)}"

    def taking_gaps(self) -> Factor:
        """The same, but missing wherever a column that it needs is, so that no row is dropped for it."""
        other = object.__new__(Factor)
        vars(other).update(vars(self), takes_gaps=True, key=f"{self.key} with gaps")
        return other

    def _calls_a_smooth(self, program: Program) -> bool:
        """te is mgcv's, unless it may be given bases."""
        own = program.called - self.scope.keys()
        is_tensor = "te" in own and own == program.called and own.isdisjoint(_BASES)
        if not ("s" in own or is_tensor):
            return False
        if program.function not in ("s", "te") or (program.function == "te" and "s" in own):
            raise ModselError(
                f"{self.label} computes with a smooth, which must stand alone. Transform its column instead."
            )
        return True

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Factor) and self.key == other.key

    def __hash__(self) -> int:
        return hash(self.key)

    @property
    def program(self) -> Program:
        return compiled(self.source, frozenset(self.given))

    @property
    def is_column(self) -> bool:
        return self.program.canonical == "_c0"

    @property
    def function(self) -> str | None:
        """The built-in function that the whole factor is a call of."""
        return None if self.program.function in self.scope else self.program.function

    @property
    def column_of_levels(self) -> str:
        """Where a level that the training rows lacked would come from."""
        return self.columns[self.program.by or 0]

    @property
    def required(self) -> list[str]:
        """The columns that a row must have."""
        return [] if self.takes_gaps else self._needed

    @property
    def _needed(self) -> list[str]:
        return [name for number, name in enumerate(self.columns) if number in self.program.required]

    def gaps(self, sample: Sample) -> np.ndarray:
        """The rows that lack a column that it needs."""
        return reduce(np.logical_or, (pd.isna(sample[name]) for name in self._needed), np.zeros(len(sample), bool))

    @cached_property
    def is_trusted(self) -> bool:
        """Made only of parts known to read each row alone."""
        own = self.scope.keys() | self.program.names - BUILT_IN.keys()
        return self.program.plain and all(np.isscalar(self.scope.get(name)) for name in own)

    def learn(self, sample: Sample, like: State | None = None) -> tuple[Value, State]:
        """A part of a sample freezes just what the whole did, even a summary that happens to be as long as the part."""
        state = State(None if like is None else set(like.summaries))
        return self.evaluate(sample, state, learning=True), state

    def evaluate(self, sample: Sample, state: State, learning: bool = False) -> Value:
        if self.is_column:
            return _as_value(sample[self.columns[0]], len(sample))
        if self.takes_gaps and (gaps := self.gaps(sample)).any():
            return _with_gaps(self.evaluate(sample.take(np.flatnonzero(~gaps)), state, learning), gaps)
        with self._explaining(sample):
            return _as_value(self._run(sample, state, learning), len(sample))

    def arguments(self, sample: Sample, state: State) -> tuple[tuple[Any, ...], dict[str, Any]]:
        """Those of the Transform that the whole factor is a call of."""
        with self._explaining(sample):
            return self._run(sample, state, learning=False, stop=self.program.canonical)

    def value_of(self, part: str) -> Any:
        """Of a part of its expression that holds no column."""
        if part in self.given:
            return self.given[part]
        return eval(compiled(part).code, {**BUILT_IN, **self.scope, **OPERATIONS})

    def function_of(self, part: str) -> Callable[..., Any]:
        """From the columns that a part of its expression holds, in their order, to that part."""
        return _PartOfColumns(part, self.scope)

    def _run(self, sample: Sample, state: State, learning: bool, stop: str | None = None) -> Any:
        def keep(slot: str, compute: Callable[[], Any]) -> Any:
            if slot in state.summaries:
                return state.summaries[slot]
            value = compute()
            if learning and (_is_summary(value, len(sample)) if state.frozen is None else slot in state.frozen):
                state.summaries[slot] = value
            return value

        def call(slot: str, function: Any, /, *args: Any, **keywords: Any) -> Any:
            if slot == stop:
                return args, keywords
            if learning and isinstance(function, type) and issubclass(function, Transform):
                learn = function if state.frozen is None else function.of_part
                state.transforms[slot] = learn(*args, **keywords)
            elif learning and (own_class := getattr(function, "__patsy_stateful_transform__", None)):
                state.transforms[slot] = CallersTransform(own_class, args, keywords)
            if slot in state.transforms:
                return state.transforms[slot].applied(*args, **keywords)
            return matching(function, *args, **keywords)

        def given(text: str, *columns: Any) -> Any:
            return self.given[text](*columns) if columns else self.given[text]

        names = {**BUILT_IN, **self.scope, **OPERATIONS, "_labelled": Labelled}
        names |= {"_keep": keep, "_call": call, "_given": given}
        if self.is_smooth and "te" not in self.scope:
            names["te"] = Tensor
        for name in self.program.inputs:
            column = self.columns[int(name[2:])]
            names[name] = _as_input(sample[column], name[:2], column in sample.declared, self.is_trusted)
            if name[:2] == "_e" and (length := sample.period_length(column)):
                names[name] = names[name].dt.to_period(length)
        return eval(self.program.code, names)

    @contextmanager
    def _explaining(self, sample: Sample) -> Iterator[None]:
        try:
            with np.errstate(all="ignore"), listening():
                yield
        except ModselError as error:
            raise ModselError(f"{self.label} cannot be computed. {error}") from None
        except Exception as error:  # the expression is the user's code, and may raise anything
            raise ModselError(f"{self.label} cannot be computed. {self._explained(error, sample)}") from error

    def _explained(self, error: Exception, sample: Sample) -> str:
        if unknown := re.search(r"unexpected keyword argument '(\w+)'", str(error)):
            return f"It has no argument {unknown[1].replace('_', '.')}. Remove it."
        if "multiple values" in str(error):
            return "It takes one column. Give each column a term of its own, and cross them with *."
        if "truth value" in str(error):
            return "A condition on a column has a value for each row. Use ifelse(), & and |."
        problem = re.sub(r"^\S+\(\) ", "it ", str(error)).replace("it missing", "it lacks").rstrip(".")
        whole = [name for name in self.columns if sample.columns[name].dtype.kind in "iu"]
        if whole and isinstance(error, IndexError | TypeError) and not self.is_trusted:
            return f"{type(error).__name__}: {problem}. Whole numbers arrive as floats: try {whole[0]}.astype(int)."
        return f"{type(error).__name__}: {problem}. Check its arguments."


def overrides(visible: Scope) -> Scope:
    """The caller's own functions that replace built-in ones."""
    return {name: visible[name] for name in BUILT_IN if name in visible and _is_own_function(visible[name])}


def _is_own_function(value: Any) -> bool:
    return inspect.isfunction(value) and (value.__module__ or "").partition(".")[0] not in LIBRARIES


def _is_callers(name: str, scope: Scope, program: Program) -> bool:
    """A built-in function yields to the caller's own, but not to a variable or an import of the same name."""
    if name not in scope or scope[name] is BUILT_IN.get(name, BUILT_IN):
        return False
    if name not in program.called or name not in BUILT_IN:
        return True
    return _is_own_function(scope[name])


def _identity(value: Any) -> Hashable:
    return repr(value) if np.isscalar(value) else id(value)


def _unknown(name: str, called: bool, label: str, known: Collection[str]) -> ModselError:
    if not called:
        quote = " If it is a level, put it in quotes." if re.search(rf"[=!]= *{re.escape(name)}\b", label) else ""
        return ModselError(f"There is no column {name!r}. {missing_column_hint(name, list(known))}{quote}")
    if name in _READ_OTHER_ROWS:
        return reads_other_rows(label)
    if name in ("lo", "pspline", "ti", "t2"):
        return ModselError(f"There is no function {name!r}. For a smooth term use s(x), te(x, z) or ns(x, df).")
    if name in ("diag", "us", "ar1", "cs", "toep"):
        return ModselError(
            f"glmmTMB's {name}() is not offered. Write (x | g) for correlated effects, or (x || g) for uncorrelated "
            "ones."
        )
    if name in known or any(column.startswith(f"{name} (") for column in known):
        return ModselError(f"{name!r} is not a function. Put an operator after a column, or an odd name in backticks.")
    functions = [key.replace("·", ".") for key, value in BUILT_IN.items() if callable(value)]
    return ModselError(f"There is no function {name!r}, built in or defined by you. {suggestion(name, functions)}")


def _without_columns(label: str, scope: Scope, known: Collection[str]) -> ModselError:
    for name, value in scope.items():
        if is_vector(value):
            return outside_vector(label, name)
    word = label.rpartition("(")[2].rstrip(")")
    if word.strip("'\"") in known:
        return ModselError(f"{label} uses no column of the data. Remove the quotes, or use backticks.")
    return ModselError(f"{label} uses no column of the data. {missing_column_hint(word, list(known))}")


def is_vector(value: Any) -> bool:
    return isinstance(value, list | tuple) or (
        hasattr(value, "__array__") and not isinstance(value, type) and np.ndim(value) > 0
    )


def outside_vector(label: str, name: str) -> ModselError:
    return ModselError(
        f"{label} takes its rows from {name!r}, outside the data, which cannot follow dropped rows and folds. "
        "Make it a column of the data, and use the column's name alone."
    )


def reads_other_rows(label: str) -> ModselError:
    return ModselError(
        f"{label} reads other rows, so held-out rows would leak into training. Use a term that is learned in each "
        "fold (center, scale, cut, winsorize, or a summary as in I(x - mean(x))). If the value is truly known "
        "beforehand, as a lag is, make it a column."
    )


def _as_input(values: Values, form: str, declared: bool, trusted: bool) -> Any:
    if form == "_l":
        return values
    if isinstance(values, pd.Categorical) and not declared:
        return pd.Series(np.asarray(values, object), dtype=object)
    if form == "_c" and values.dtype.kind in "iu":
        values = values.astype(np.float64)
    # The caller's function gets a copy, in case it works in place.
    return values if trusted and isinstance(values, np.ndarray) else pd.Series(values, copy=True)


def _with_gaps(value: Value, gaps: np.ndarray) -> Value:
    """From that of the other rows."""
    places = np.where(gaps, -1, np.cumsum(~gaps) - 1)
    if isinstance(value, Levels):
        return replace(value, codes=np.append(value.codes, np.intp(-1))[places])
    return tuple(np.append(column, np.nan)[places] for column in value)


def _is_summary(value: Any, n: int) -> bool:
    if isinstance(value, list | tuple | pd.Series | pd.DataFrame | pd.Index | pd.api.extensions.ExtensionArray):
        return len(value) != n
    if isinstance(value, np.ndarray):
        return value.shape[:1] != (n,)
    return isinstance(value, dict | set) or pd.api.types.is_scalar(value)


def _as_value(result: Any, n: int) -> Value:
    if not hasattr(result, "dtype") and not isinstance(result, Levels):
        result = np.asarray(result)
    if np.shape(result.codes if isinstance(result, Levels) else result)[:1] != (n,):
        raise ModselError("A term must give one value for each row.")
    if isinstance(result, Levels):
        return result
    numeric_types = ("floating", "integer", "mixed-integer-float")
    if result.dtype == object and pd.api.types.infer_dtype(np.ravel(result)) in numeric_types:
        result = np.asarray(result, np.float64)
    if result.ndim == 1 and result.dtype.kind in "bOUT":
        return Levels.of(result)
    if result.ndim > 2 or result.dtype.kind == "c":
        raise ModselError("A term must give real numbers or levels.")
    numbers = np.asarray(numeric(result))
    return (numbers,) if numbers.ndim == 1 else tuple(np.ascontiguousarray(numbers.T))
