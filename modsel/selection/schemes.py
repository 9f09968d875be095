"""The schemes of one call, and the groups, time or space that they inherit from each other and from the split."""

from dataclasses import dataclass
from typing import Any

from modsel.errors import ModselError, listing
from modsel.folds.arguments import as_scheme, is_count
from modsel.folds.base import Scheme
from modsel.folds.given import Validation
from modsel.notes import Note
from modsel.selection.split import Split

DEFAULT_OUTER = 5


@dataclass(frozen=True)
class Schemes:
    inner: Scheme | None
    outer: Scheme | None
    structure: Scheme | None  # whichever of those, or the split's, names groups, time or space

    @classmethod
    def of(cls, cv: Any, outer: Any, split: Split | None, size: int) -> Schemes:
        inherited = None if split is None else split.structure
        if any(isinstance(one, str) and one == "validation" for one in (cv, outer)):
            if outer is not None:
                raise ModselError("nested() makes its own held-out rows, so it cannot use 'validation'. Use compare().")
            if split is None or not len(split.validation):
                raise ModselError("cv='validation' needs a validation zone. Pass modsel.holdout(data, validation=0.2).")
            return cls(Validation(size, inherited), None, inherited)
        inside = None if cv is None or is_count(cv) else as_scheme(cv, size, inherited)
        outside = None if outer is None or is_count(outer) else as_scheme(outer, size, inherited)
        # A count takes its structure from the other scheme, if that was spelled out.
        stated_inside = inside
        if is_count(cv):
            inside = as_scheme(cv, size, outside, inherited)
        if is_count(outer):
            outside = as_scheme(outer, size, stated_inside, inherited)
        if outside is not None and is_count(outer) and outer == DEFAULT_OUTER:
            outside = outside.lowered(spare_periods=1 if inside is None else 2)  # the inner folds need two
        structured = (one for one in (inherited, outside, inside) if one is not None and one.resized(None) is not None)
        return cls(inside, outside, next(structured, None))

    @property
    def all(self) -> list[Scheme]:
        return [one for one in (self.inner, self.outer, self.structure) if one is not None]

    def mismatches(self, split: Split | None) -> list[Note]:
        """Notes, where the user has spelled out a part that does not follow the design's structure."""
        if self.structure is None:
            return []
        named = getattr(self.structure.resized(None), "columns", ())
        parts = {"cv=": self.inner, "outer=": self.outer}
        followed = {name: one.columns for name, one in parts.items() if one is not None}
        if split is not None:
            followed["The split"] = () if split.structure is None else split.structure.columns
        return [
            Note(
                f"{name} was not given {listing(ignored)}, so related rows may fall on both sides, and its "
                "scores may be optimistic",
                footnote=f"Rows related by {' and '.join(ignored)} were not kept apart, so scores may be optimistic",
            )
            for name, own in followed.items()
            if (ignored := [column for column in named if column not in own])
        ]
