"""Scores within each group, such as a site. Intervals take a group's rows as independent, and the model as given."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from modsel.algebra.membership import Cells, Membership
from modsel.errors import ModselError
from modsel.folds.base import Dependence, Scheme
from modsel.report.document import Report
from modsel.report.table import Column, Table
from modsel.results.view import View, picked
from modsel.sample.rows import Sample
from modsel.scoring.metrics import Metric
from modsel.scoring.scores import Scores
from modsel.scoring.tiles import OutOfFold, Tile

MOST_GROUPS = 5000


@dataclass(frozen=True, eq=False)
class Groups:
    names: pd.Index
    members: Cells

    @classmethod
    def of(cls, scheme: Scheme | None, sample: Sample) -> Groups:
        if scheme is None or (column := scheme.group_column) is None or column not in sample.columns:
            raise ModselError(
                "These rows have no groups to score. Name their column in the folds or the split, as in "
                "cv=modsel.KFold(groups='site'), and keep it in the frame."
            )
        if len(names := sample.names(column)) > MOST_GROUPS:
            raise ModselError(f"Scores by group take at most {MOST_GROUPS:,} groups. Work from .predictions instead.")
        return cls(names, Cells(sample.codes(column)[None], len(names)))

    def tiles(self, tile: Tile) -> Iterator[Tile]:
        """In a group, the rows of one repeat count as one fold."""
        repeats = tile.membership.repeats
        for rows in map(self.members.of, range(len(self.names))):
            membership = Membership.of(np.arange(repeats)[:, None].repeat(len(rows), axis=1), repeats)
            yield Tile(tile.truth.take(rows), tile.forecast.take(rows), membership, tile.threshold)

    @np.errstate(all="ignore")
    def scores(self, tile: Tile, metric: Metric) -> np.ndarray:
        """Shaped (candidates, groups)."""
        return np.column_stack([metric.scores(own).mean(axis=1) for own in self.tiles(tile)])

    @np.errstate(all="ignore")
    def table(self, tile: Tile, metrics: Iterable[Metric]) -> pd.DataFrame:
        """For the tile's only candidate."""
        metrics, rows = list(metrics), []
        for own in self.tiles(tile):
            scores = Scores(OutOfFold(own.truth, own.membership, 1, own.forecast.part, own.threshold), Dependence())
            n = round(own.truth.observations.sum())
            rows += [(n, scores.mean(metric)[0], *scores.interval(metric, 0)) for metric in metrics]
        index = pd.MultiIndex.from_product([self.names, pd.Index([metric.name for metric in metrics], name="metric")])
        return pd.DataFrame(rows, index, ["n", "estimate", "low", "high"])


def group_report(title: str, table: pd.DataFrame, metrics: Mapping[str, Metric], view: View) -> Report:
    """`view.columns` are metrics."""
    first = table.xs(next(iter(metrics)), level=1)
    cells = [Column("n", first["n"].tolist(), 0)]
    for name in picked(view.only_names(), list(metrics), list(metrics)[:1]):
        own, header = table.xs(name, level=1), metrics[name].title
        cells.append(Column(header, own["estimate"].tolist()))
        cells += [Column(f"95% {side}", own[side].tolist(), like=header) for side in ("low", "high")]
    names = [view.labels.get(name, name) for name in first.index.astype(str)]
    note = "Each interval is for new rows of that group, under the model that predicted it."
    return Report(f"{title} · by group", [Table(view.label(str(first.index.name)), names, cells)], [note])
