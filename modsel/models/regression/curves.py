"""What a reader is told of a fit's smooths: each curve's degrees of freedom, in place of its coefficients."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from modsel.formula.design import Design
from modsel.formula.smooths import Tensor
from modsel.models.findings import Coefficients
from modsel.notes import Note

_PRESSED = 0.85  # of a curve's wiggles


def _curves(design: Design, kept: np.ndarray, freedom: np.ndarray) -> Iterator[tuple[str, Tensor, int, np.ndarray]]:
    """Each one's name, smooth, number of lines, and wiggles' degrees of freedom. `kept` are the unaliased columns."""
    are_kept = np.isin(design.lines_of_smooths, kept)
    for factor, smooth in design.smooths.items():
        for curve in smooth.curves:
            yield factor.label + curve.suffix, smooth, are_kept[curve.lines].sum(), freedom[curve.wiggles]
        are_kept, freedom = are_kept[smooth.lines :], freedom[smooth.curves[-1].wiggles.stop :]


def parameters(design: Design, kept: np.ndarray, freedom: np.ndarray) -> dict[str, float]:
    return {f"edf({name})": round(lines + own.sum(), 5) for name, _, lines, own in _curves(design, kept, freedom)}


def notes(design: Design, kept: np.ndarray, freedom: np.ndarray) -> list[Note]:
    found = []
    for name, smooth, lines, own in _curves(design, kept, freedom):
        if not lines + len(own):
            found.append(Note(f"aliased and dropped: {name}", topic="aliasing"))
        if own.sum() > _PRESSED * len(own) and smooth.can_grow:
            fact = f"{name} presses against k, using {lines + own.sum():.1f} of {lines + len(own)} degrees of freedom"
            found.append(Note(fact, "raise k"))
    for factor, smooth in design.smooths.items():
        for low, high in smooth.joined:
            fact = f"{factor.label} takes {low:g} and {high:g} for the same place in the cycle"
            found.append(Note(fact, f"if they are neighbours, give knots=c({low - 0.5:g}, {high + 0.5:g})"))
    return found


def parametric(coefficients: Coefficients, design: Design) -> Coefficients:
    """Without the smooths' lines, which mean nothing apart from their wiggles."""
    if not design.smooths:
        return coefficients
    hidden = {design.parts[column] for column in design.lines_of_smooths}
    shown = coefficients.take(np.flatnonzero([parts not in hidden for parts in coefficients.parts]))
    names = [factor.label + curve.suffix for factor, smooth in design.smooths.items() for curve in smooth.curves]
    return replace(shown, of_smooths=dict.fromkeys(names, (np.nan, 0)))


def places(design: Design, kept: np.ndarray) -> Iterator[tuple[str, np.ndarray]]:
    """Each curve's name, and its places among the kept columns and then the wiggles."""
    lines, wiggles = design.lines_of_smooths, len(kept) + np.arange(design.wiggle_count)
    for factor, smooth in design.smooths.items():
        for curve in smooth.curves:
            kept_lines = np.flatnonzero(np.isin(kept, lines[curve.lines]))
            yield factor.label + curve.suffix, np.append(kept_lines, wiggles[curve.wiggles])
        lines, wiggles = lines[smooth.lines :], wiggles[smooth.curves[-1].wiggles.stop :]
