"""A model's mean over the range of one predictor, with the others held still."""

from collections.abc import Mapping
from contextlib import suppress
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from modsel.errors import ModselError, UndeterminedError, suggestion
from modsel.formula.syntax import term_name
from modsel.models.findings import Detail
from modsel.results.new_rows import NewRows
from modsel.results.predictor import Predictor
from modsel.results.typical import WITHHELD

_MOST_CURVES = 12
_LIMITS = ["prediction", "low", "high"]


class Effects:
    def __init__(self, predictor: Predictor, term: Any, by: Any, at: Mapping[str, Any] | None) -> None:
        self.predictor, self.typical = predictor, predictor.typical
        if not isinstance(at, Mapping | None):
            raise ModselError(f"at takes a dict from a column to its value, such as {{'age': 60}}, not {at!r:.60}.")
        if term is None and len(self.typical) == 1:
            term = next(iter(self.typical))
        self.column, *others = self._columns(term, "term")
        others = self._columns(by, "by") if by is not None else others
        if len(others) > 1 or self.column in others:
            raise ModselError(
                "An effect is of one column, for each level of at most one other. Hold the rest with at=."
            )
        self.by, self.at = next(iter(others), None), dict(at or {})
        for name, value in self.at.items():
            if name not in self.typical:
                raise ModselError(f"at= names {name!r}, which the model does not use. {suggestion(name, self.typical)}")
            if pd.api.types.is_list_like(value) and name not in (self.column, self.by):
                raise ModselError(f"at= gives {name!r} several values. Give one, or also pass by={name!r}.")
        for name, own in self.typical.items():
            if own.value == WITHHELD and name in self._fixed and name not in self.at:
                raise ModselError(f"The saved fit holds no value of {name}, since all were rare. Give one with at=.")

    def _columns(self, term: Any, argument: str) -> list[str]:
        """Of a column's name, or of a term as the formula spells it."""
        terms = {term_name(one): one for formula in self.predictor.outline.formulas for one in formula.terms}
        if isinstance(term, str) and term in self.typical:
            return [term]
        for name, one in terms.items():
            if isinstance(term, str) and name.replace(" ", "") == term.replace(" ", ""):
                return list(dict.fromkeys(column for factor in one for column in factor.columns))
        raise ModselError(
            f"{argument}= must name a predictor of the model, not {term!r}. {suggestion(term, self.typical)}"
        )

    def _are_levels(self, name: str) -> bool:
        """Also of numbers that a formula takes as levels."""
        own, designs = self.typical[name], self.predictor.fitted(Detail.MEANS).designs
        return (
            own.are_levels
            or name not in self._fixed
            or any(
                factor.columns == (name,) and design.variables[factor].count == own.count
                for design in designs
                for factor in design.with_levels
            )
        )

    @property
    def is_discrete(self) -> bool:
        return self._are_levels(self.column)

    def _values(self, name: str, default: pd.Index) -> pd.Index:
        given = self.at.get(name, default)
        return pd.Index(given if pd.api.types.is_list_like(given) else [given], name=name).unique()

    @cached_property
    def _fixed(self) -> set[str]:
        """The columns that are not just groupings."""
        outline = self.predictor.outline
        factors = [factor for factor in outline.factors if factor not in outline.groupings]
        factors += [factor for formula in outline.formulas for factor in formula.factors]
        return {name for factor in factors for name in factor.columns}

    @cached_property
    def held(self) -> dict[str, Any]:
        """A grouping gets a new level, for which the effects are averaged over."""
        return {name: own.value if name in self._fixed else own.unseen for name, own in self.typical.items()} | self.at

    @property
    def exposures(self) -> list[str]:
        """The columns of offsets, which set the scale of the whole curve."""
        offsets = (factor for formula in self.predictor.outline.formulas for factor in formula.offsets)
        return [
            name
            for name in dict.fromkeys(name for one in offsets for name in one.columns)
            if name not in (self.column, self.by)
        ]

    def _limits(self, frame: pd.DataFrame) -> pd.DataFrame:
        """Of the rows whose means the training rows determine."""
        try:
            return NewRows(self.predictor, frame).intervals("confidence", 0.95, "error", True)
        except UndeterminedError:
            halves = frame[: len(frame) // 2], frame[len(frame) // 2 :]
            parts = [own for half in halves if len(frame) > 1 and not (own := self._limits(half)).empty]
            return pd.concat(parts) if parts else pd.DataFrame()

    @np.errstate(all="ignore")
    def _curve(self, held: Mapping[str, Any]) -> pd.DataFrame:
        grid = self._values(self.column, self.typical[self.column].grid)
        frame = pd.DataFrame({**held, self.column: grid})
        rows = NewRows(self.predictor, frame)
        means = rows.means(rows.to_predict(), "error", True)
        found = {"prediction": means, "low": means * np.nan, "high": means * np.nan}
        with suppress(ModselError):  # not every model has a confidence interval
            limits = self._limits(frame)
            found = {name: means * np.nan if limits.empty else limits[name].reindex(frame.index) for name in _LIMITS}
        found = {name: own.set_axis(grid) for name, own in found.items()}
        if means.ndim > 1:
            found = {name: own.rename_axis(columns="class").T.stack() for name, own in found.items()}
        return pd.DataFrame(found)

    @property
    def frame(self) -> pd.DataFrame:
        """Indexed by any level of `by`, any class, and the predictor."""
        frame = self._curve(self.held) if self.by is None else self._curves(self.by)
        if frame["prediction"].isna().all():
            raise ModselError(
                f"The training rows cannot determine the effect of {self.column}: it is aliased, or the others are "
                "held at a combination that no row has, as a town outside its region. Drop a term that overlaps, or "
                "give a real combination with at=."
            )
        return frame

    def _curves(self, by: str) -> pd.DataFrame:
        own = self.typical[by]
        levels = self._values(by, own.grid if self._are_levels(by) else own.quartiles)
        if len(levels) > _MOST_CURVES:
            raise ModselError(f"{by} has more than {_MOST_CURVES} levels to draw. List some, as at={{{by!r}: [...]}}.")
        return pd.concat({level: self._curve(self.held | {by: level}) for level in levels}, names=[by])
