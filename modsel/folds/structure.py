"""The groups, time or space of a scheme in a saved file. They say which of an evaluation's rows are related."""

from typing import Any, Never

import numpy as np

from modsel.folds.base import Dependence, Scheme
from modsel.folds.random import KFold
from modsel.folds.spatial import SpatialBlocks
from modsel.folds.temporal import WalkForward
from modsel.sample.rows import Sample
from modsel.saved.entry import Entry


class _RowOrder(Scheme):
    """Stands for scikit-learn's TimeSeriesSplit."""

    def build(self, sample: Sample, seed: int, classes: np.ndarray | None) -> Never:
        raise NotImplementedError

    def dependence(self, sample: Sample) -> Dependence:
        return Dependence(time=np.arange(len(sample)))


def structure_state(structure: Scheme) -> dict[str, Any]:
    match plain := structure.resized(None):
        case KFold():
            return {"groups": plain.groups}
        case WalkForward():
            return {"time": plain.time, "ends": plain.ends}
        case SpatialBlocks():
            return {"x": plain.x, "y": plain.y, "size": float(plain.size)}
    return {"follows_row_order": True}


def restored_structure(state: Entry) -> Scheme:
    if state["groups"]:
        return KFold(groups=state["groups"].text())
    if state["time"]:
        return WalkForward(state["time"].text(), ends=state["ends"].optional_text())
    if state["follows_row_order"].flag():
        return _RowOrder()
    return SpatialBlocks(state["x"].text(), state["y"].text(), state["size"].number())
