"""What a call asks, once it has been checked: what is predicted, by which candidates, and how they are ranked."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from modsel.folds.base import Dependence, Folds, Scheme
from modsel.folds.structure import restored_structure, structure_state
from modsel.formula.factor import Factor
from modsel.formula.groupings import Grouping
from modsel.formula.loader import Loader
from modsel.formula.response import Response
from modsel.formula.saver import Saver
from modsel.formula.syntax import Term
from modsel.formula.variable import Variable
from modsel.models.base import Candidate
from modsel.models.families.base import Family
from modsel.models.families.catalogue import family_state, restored_family
from modsel.models.findings import Detail
from modsel.sample.rows import Sample
from modsel.saved.constants import encoded
from modsel.saved.entry import Entry
from modsel.scoring.criteria import CRITERIA, QUASI
from modsel.scoring.metrics import Metric
from modsel.scoring.saved_metrics import metric_state, restored_metric
from modsel.scoring.truth import KINDS, Kind, Truth


def detail_for(*metrics: Metric) -> Detail:
    return Detail.DISTRIBUTION if any(metric.needs_distribution for metric in metrics) else Detail.MEANS


def with_groupings(dependence: Dependence, groupings: Sequence[Term], sample: Sample) -> Dependence:
    return dependence.joined([Grouping.of(term, sample).codes(sample) for term in groupings])


@dataclass(frozen=True, eq=False)
class Target:
    """What is predicted, and how any model's predictions of it are scored."""

    response: Response  # the scale that every candidate is scored on
    kind: Kind
    families: tuple[Family, ...]  # of the candidates that have one
    metrics: Mapping[str, Metric]
    weights: str | None
    structure: Scheme | None  # whichever scheme, or the split, names groups, time or space
    groupings: tuple[Term, ...]  # of the formulas' random terms
    threshold: float  # for a model that has not learned one
    seed: int
    offsets: tuple[Factor, ...] = ()  # the log of an exposure, if the candidates have one

    @property
    def detail(self) -> Detail:
        return detail_for(*self.metrics.values())

    @property
    def metric_columns(self) -> list[str]:
        needing: list[Metric | Factor] = [*self.metrics.values(), *self._offsets_to_score]
        return list(dict.fromkeys(name for one in needing for name in one.columns))

    @property
    def _offsets_to_score(self) -> tuple[Factor, ...]:
        return self.offsets if any(metric.needs_sizes for metric in self.metrics.values()) else ()

    def truth(self, sample: Sample) -> Truth:
        columns = {name: sample.numbers(name, "metric's") for name in self.metric_columns}
        y, weights = self.response.y(sample), self.response.weights(sample)
        logs = [Variable.of(factor, sample).columns(sample, False)[0] for factor in self._offsets_to_score]
        width = math.prod(self.response.shape)
        sizes = np.exp(sum(logs)) if logs else None
        return Truth(y, weights, self.kind, columns, sample.counts, sample.exposure, width, sizes)

    def state(self, saver: Saver) -> dict[str, Any]:
        """But for its response, which a Loader reads first."""
        return {
            "kind": self.kind.name,
            "families": [family_state(family, saver) for family in self.families],
            "metrics": [metric_state(metric, saver.named) for metric in self.metrics.values()],
            "weights": self.weights,
            "structure": self.structure and structure_state(self.structure),
            "groupings": [list(map(saver.factor, term)) for term in self.groupings],
            "exposure": list(map(saver.factor, self.offsets)),
            "threshold": float(self.threshold),
            "seed": encoded(self.seed),
        }

    @classmethod
    def restored(cls, state: Entry, loader: Loader) -> Target:
        kind = state["kind"].among(KINDS)
        metrics = (restored_metric(own, kind, loader.using) for own in state["metrics"])
        return cls(
            loader.response,
            kind,
            tuple(restored_family(own, loader) for own in state["families"]),
            {metric.name: metric for metric in metrics if metric is not None},
            state["weights"].optional_text(),
            restored_structure(state["structure"]) if state["structure"] else None,
            tuple(tuple(map(loader.factor, term)) for term in state["groupings"]),
            state["threshold"].number(),
            int(state["seed"].constant()),
            tuple(map(loader.factor, state["exposure"])),
        )

    def folds(self, scheme: Scheme, sample: Sample) -> Folds:
        classes = None if self.response.classes is None else self.response.y(sample).astype(np.int8)
        return scheme.folds(sample, self.seed, classes)

    def dependence(self, folds: Folds, sample: Sample) -> Dependence:
        """Among the rows that the folds score. Related rows stay so in folds that were made without regard to it."""
        scored, found = folds.to_score(sample), folds.dependence
        if found.groups is None and found.time is None:
            assert folds.scheme is not None
            if self.structure is None:
                found = folds.scheme.found_dependence(scored, self.response.y(scored))
            else:
                found = self.structure.dependence(scored)
        return with_groupings(found, self.groupings, scored)


@dataclass(frozen=True, eq=False)
class Contest:
    target: Target
    candidates: Mapping[str, Candidate]
    scheme: Scheme | None
    by: str
    se: str

    @property
    def metric(self) -> Metric:
        """The one that differences are in."""
        return self.target.metrics.get(self.by) or next(iter(self.target.metrics.values()))

    @property
    def path(self) -> Candidate | None:
        """The only candidate, if it is a path, whose steps are then the table's rows."""
        first = next(iter(self.candidates.values()))
        return first if first.has_steps and len(self.candidates) == 1 else None

    @property
    def is_ranked_by_metric(self) -> bool:
        return self.by in self.target.metrics

    @property
    def has_one_basis(self) -> bool:
        """A density cannot be ranked against a probability, nor a quasi family against one with its own spread."""
        families = self.target.families
        if any(one.is_quasi for one in families) and not all(one.has_fixed_variance for one in families):
            return False
        return len({candidate.basis for candidate in self.candidates.values()} - {None}) < 2

    @property
    def weighing(self) -> str:
        """The criterion behind the Akaike weights."""
        if self.by in CRITERIA:
            return self.by
        return "qaicc" if any(one.is_quasi for one in self.target.families) and self.has_one_basis else "aicc"

    @property
    def is_quasi(self) -> bool:
        return self.weighing in QUASI
