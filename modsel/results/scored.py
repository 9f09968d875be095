"""One fixed model's predictions for the rows that are scored, and how they stand against another's."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from modsel.distributions.base import Distribution
from modsel.distributions.discrete import Classes
from modsel.errors import ModselError, counted, listing
from modsel.formula.classes import with_new_classes
from modsel.formula.response import Response
from modsel.models.findings import Detail
from modsel.notes import Note
from modsel.results import phrases
from modsel.results.classes import class_index
from modsel.results.new_rows import NewRows
from modsel.results.predictor import Predictor, digest_of, optimism
from modsel.sample.rows import Sample
from modsel.scoring.metrics import Metric
from modsel.scoring.scores import Scores


@dataclass(frozen=True, eq=False)
class Scored:
    predictor: Predictor
    sample: Sample
    response: Response  # with any classes that the training rows lacked

    @classmethod
    def of(cls, rows: NewRows, sample: Sample) -> Scored:
        return cls(rows.predictor, sample, with_new_classes(rows.predictor.target.response, sample))

    def predicted(self, detail: Detail) -> Distribution:
        predicted, known = self.predictor.fitted(detail).predict(self.sample), self.predictor.target.response
        if known.shape == self.response.shape:
            return predicted
        places = class_index(self.response).get_indexer(class_index(known))
        return Classes(predicted.mean @ np.eye(self.response.shape[0])[places])

    def notes(self, means: np.ndarray, who: str) -> Iterator[Note]:
        """`who` is "model" or "rival"."""
        predictor, y = self.predictor, self.response.y(self.sample)
        if len(y) == predictor.provenance.count and digest_of(y) == predictor.provenance.digest:
            yield optimism("These seem to be the training rows", who)
        known = predictor.target.response.classes or ()
        if new := [label for label in self.response.classes or () if label not in known]:
            yield Note(f"The {who} gives no probability to {listing(new)}, which the training rows lacked")
        fitted = predictor.fitted(Detail.MEANS)
        yield from (replace(one, fact=f"The {who}'s fit: {one.fact}") for one in fitted.problems)
        if fitted.is_positive and (count := np.count_nonzero(means < 0)):
            yield Note(f"The {who} gives an impossible, negative mean in {counted(count, 'row')}", "try the log link")
        for label, rows in fitted.unseen(self.sample).items():
            how = predictor.outline.unseen_as
            yield Note(f"{label} has a level unseen in training in {counted(len(rows), 'row')}, scored {how}")


def on_shared_rows(own: NewRows, rivals: NewRows, others: Sequence[str]) -> tuple[Scored, Scored]:
    mine, theirs = (rows.to_score(others) for rows in (own, rivals))
    if not np.array_equal(mine.rows, theirs.rows):
        has_mine, has_theirs = (np.isin(np.arange(mine.size), sample.rows) for sample in (mine, theirs))
        mine = own.to_score(others, {"that the rival cannot take": has_mine & ~has_theirs})
        theirs = rivals.to_score(others, {"that the model cannot take": ~has_mine})
    model, rival = Scored.of(own, mine), Scored.of(rivals, theirs)
    if model.response.shape != rival.response.shape or not np.array_equal(
        model.response.y(mine), rival.response.y(theirs)
    ):
        first, second = (phrases.response(rows.predictor.target) for rows in (own, rivals))
        raise ModselError(
            f"The model predicts {first} and its rival {second}, which differ in their values or classes, so their "
            "scores cannot be paired. Fit both in one compare(), which puts them on one scale."
        )
    return model, rival


def gains(metrics: Sequence[Metric], model: Scored, rival: Scored, own: Scores, theirs: Scores) -> pd.DataFrame:
    """A metric of which neither more nor less is better has no gain, and a density is not weighed against a mass."""
    bases = model.predictor.outline.bases | rival.predictor.outline.bases
    table = pd.DataFrame(np.nan, [one.name for one in metrics], ["rival", "gain", "gain_low", "gain_high"])
    for metric in metrics:
        if not (metric.needs_one_basis and len(bases) > 1):
            gain = own.gain(metric, theirs) if metric.can_rank else (np.nan,) * 3
            table.loc[metric.name] = theirs.mean(metric)[0], *gain
    return table
