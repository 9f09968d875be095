"""Contrasts by patsy's names, and by R's, whose first argument is the number of levels."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import patsy

from modsel.errors import ModselError
from modsel.sample.columns import as_level

_STANDARD = patsy.Treatment | patsy.Sum | patsy.Helmert | patsy.Poly | patsy.Diff


@dataclass(frozen=True)
class Contrast:
    """The recipe for one of patsy's, which unlike those can be pickled."""

    make: Callable[[list[Any]], Any]  # from the levels
    count: int | None = None  # of the levels that it was written for

    def code_with_intercept(self, levels: list[Any]) -> patsy.ContrastMatrix:
        return self._made(levels).code_with_intercept(levels)

    def code_without_intercept(self, levels: list[Any]) -> patsy.ContrastMatrix:
        return self._made(levels).code_without_intercept(levels)

    def _made(self, levels: list[Any]) -> Any:
        if self.count is not None and self.count != len(levels):
            raise ValueError(f"it is for {self.count} levels, and there are {len(levels)}; leave the number out")
        return self.make(levels)


def _make(kind: type, args: tuple[Any, ...], options: dict[str, Any], levels: list[Any]) -> Any:
    return kind(*map(as_level, args), **{name: as_level(value) for name, value in options.items()})


def _patsys(kind: type) -> Callable[..., Contrast]:
    return lambda *args, **options: Contrast(partial(_make, kind, args, options))


def _rs(kind: type) -> Callable[..., Contrast]:
    return lambda n=None, **options: Contrast(partial(_make, kind, (), options), _count(n))


def _count(n: Any) -> int | None:
    """R also takes the levels in place of their number."""
    if isinstance(n, str):
        raise ModselError(f"R's contrasts take the number of levels, not {n!r}. For a reference, use relevel().")
    if n is None:
        return None
    return len(n) if hasattr(n, "__len__") else int(n)


def _against(position: int, levels: list[Any]) -> patsy.Treatment:
    return patsy.Treatment(levels[position])  # given a position, patsy would first look for it among the labels


def _treatment(n: Any = None, base: int = 1) -> Contrast:
    if base != int(base) or base < 1:
        raise ModselError(f"base is the position of the reference level, from 1, not {base!r}.")
    return Contrast(partial(_against, int(base) - 1), _count(n))


CONTRASTS: dict[str, Any] = {
    **{name: _patsys(getattr(patsy, name)) for name in ("Treatment", "Sum", "Helmert", "Poly", "Diff")},
    "ContrastMatrix": patsy.ContrastMatrix,
    "contr·treatment": _treatment,
    "contr·sum": _rs(patsy.Sum),
    "contr·helmert": _rs(patsy.Helmert),
    "contr·poly": _rs(patsy.Poly),
}


def spans_all_levels(contrast: Any) -> bool:
    """A matrix of the user's own may span less."""
    return contrast is None or isinstance(contrast, type | Contrast | _STANDARD)
