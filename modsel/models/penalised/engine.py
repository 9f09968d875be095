"""The engine of penalised regressions, whose members are the steps of one path."""

from collections import defaultdict
from collections.abc import Hashable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from modsel.algebra.chunks import BATCH, chunks
from modsel.algebra.membership import Membership
from modsel.distributions.base import Distribution
from modsel.errors import ModselError
from modsel.models.engine import Engine, FoldFits
from modsel.models.families.weights import precisions_of
from modsel.models.findings import Detail, Evidence
from modsel.models.penalised.evidence import k_of
from modsel.models.penalised.fitted import Path, distribution
from modsel.models.penalised.folds import fold_paths
from modsel.models.penalised.inputs import Inputs
from modsel.models.regression.folds import precisions_by_cell
from modsel.models.regression.scatter import Scatter
from modsel.notes import Note
from modsel.sample.rows import Sample


def engines(candidates: Mapping[int, Any], sample: Sample, failures: dict[int, str]) -> Iterator[PathEngine]:
    by_path: dict[Hashable, dict[int, Any]] = defaultdict(dict)
    for number, candidate in candidates.items():
        by_path[candidate.key][number] = candidate
    for some in by_path.values():
        try:
            engine = PathEngine(some, sample)
        except ModselError as error:
            failures |= dict.fromkeys(some, str(error))
        else:
            yield engine


class PathEngine(Engine):
    def __init__(self, candidates: Mapping[int, Any], sample: Sample) -> None:
        self.numbers, self.candidates = list(candidates), list(candidates.values())
        self.inputs, self.path = Inputs.of(self.candidates[0].setting, sample), self.candidates[0].path(sample)
        self.steps = np.array([candidate.step for candidate in self.candidates])

    @cached_property
    def _every_eta(self) -> np.ndarray | None:
        """Unless they are too many to keep."""
        rows = self.inputs.rows
        size = len(self.path.penalties) * rows.classes * len(rows.y)
        return rows.eta(self.path.coefficients) if size < BATCH else None

    def _etas(self, members: np.ndarray) -> np.ndarray:
        if self._every_eta is not None:
            return self._every_eta[self.steps[members]]
        return self.inputs.rows.eta(self.path.coefficients[self.steps[members]])

    @cached_property
    def _evidence(self) -> list[Evidence]:
        found = []
        for some in chunks(len(self.steps), len(self.inputs.sample) * self.inputs.rows.classes, BATCH):
            pairs = zip(self.candidates[some], self._etas(np.arange(len(self.steps))[some]), strict=True)
            found += [candidate.evidence(self.inputs, self.path, eta) for candidate, eta in pairs]
        return found

    def k(self, member: int) -> float:
        return k_of(self.inputs, self.path, self.steps[member])

    def evidence(self, member: int) -> Evidence:
        return self._evidence[member]

    def in_sample(self, members: np.ndarray, detail: Detail) -> Iterator[Distribution]:
        setting, path = self.inputs.setting, self.path
        precisions = precisions_of(setting.response, setting.family.kind, self.inputs.sample)
        for step, eta in zip(self.steps[members], self._etas(members), strict=True):
            scatter = path.scatter.by_cell(step)
            if detail is Detail.MEANS:
                scatter = Scatter(scatter.moments)
            yield distribution(setting, eta, scatter, precisions, path.of_mean[step])

    def cross(self, membership: Membership, detail: Detail) -> FoldFits:
        return FoldPaths(self, membership, detail)


class FoldPaths(FoldFits):
    def __init__(self, engine: PathEngine, membership: Membership, detail: Detail) -> None:
        self.inputs, self.steps, self.membership, self.detail = engine.inputs, engine.steps, membership, detail
        self.design = self.inputs.member.design
        self.paths = fold_paths(engine.candidates[0], self.inputs, membership, detail)
        self.sound = np.tile([fold in self.paths for fold in range(membership.count)], (len(self.steps), 1))

    def held_out(self, members: np.ndarray, membership: Membership, repeats: slice) -> Iterator[Distribution]:
        inputs, steps, ids = self.inputs, self.steps[members], membership.ids.ravel()
        etas = np.zeros((len(members), inputs.rows.classes, ids.size))
        for fold in np.flatnonzero(membership.cells.sizes * self.sound[0]).tolist():
            path, cells, rows = self.paths[fold], membership.cells.of(fold), membership.test(fold)
            if path.design is self.design:
                etas[..., cells] = inputs.rows.eta(path.coefficients[steps], rows)
            else:
                etas[..., cells] = path.etas(steps, inputs.sample.take(rows))
        precisions = precisions_by_cell(inputs.member, membership) if self.detail > Detail.MEANS else None
        scatter, of_mean = self._by_fold
        for step, eta in zip(steps, etas, strict=True):
            own = scatter.by_cell(step).by_cell(ids)
            yield distribution(inputs.setting, eta, own, precisions, None if precisions is None else of_mean[step, ids])

    @cached_property
    def _by_fold(self) -> tuple[Scatter, np.ndarray]:
        """Shaped (steps, folds)."""
        first = next(iter(self.paths.values()))
        paths = [self.paths.get(fold, first) for fold in range(self.membership.count)]

        def joined(values: Sequence[Any]) -> Any:
            return np.column_stack(values) if np.ndim(values[0]) else values[0]

        moments = [joined(own) for own in zip(*(path.scatter.moments for path in paths), strict=True)]
        dispersion, freedom = zip(*((path.scatter.dispersion, path.scatter.freedom) for path in paths), strict=True)
        return Scatter(moments, (), joined(dispersion), joined(freedom)), joined([path.of_mean for path in paths])

    @cached_property
    def _unseen(self) -> list[dict[str, np.ndarray]]:
        found = []
        for fold, path in self.paths.items():
            if path.design is not self.design:
                rows = self.membership.test(fold)
                found.append(
                    {name: rows[own] for name, own in path.design.unseen(self.inputs.sample.take(rows)).items()}
                )
        return found

    def unseen(self, member: int) -> Iterator[dict[str, np.ndarray]]:
        return iter(self._unseen)

    @cached_property
    def _troubled(self) -> list[Path]:
        return [path for path in self.paths.values() if path.problems or not path.converged.all()]

    def problems(self, member: int) -> Iterator[Sequence[Note]]:
        return (path.problems_at(self.steps[member]) for path in self._troubled)
