"""Scores and their uncertainty, gathered from held-out predictions a tile at a time."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from modsel.algebra.membership import Membership, blocks
from modsel.errors import ModselError
from modsel.folds.base import Dependence
from modsel.notes import Note
from modsel.scoring import uncertainty
from modsel.scoring.metrics import Metric
from modsel.scoring.predictions import OutOfFold, Predictions, Which

_FEW_UNITS = 5
SE_METHODS = ("stable", "pointwise", "corrected_t")


@dataclass(frozen=True)
class Spread:
    """Each candidate against one of them."""

    diff_se: np.ndarray
    tied: np.ndarray


class Scores:
    def __init__(self, out_of_fold: OutOfFold, dependence: Dependence) -> None:
        self.out_of_fold, self.dependence, self.membership = out_of_fold, dependence, out_of_fold.membership
        self.void: list[int] = []  # candidates that failed after their folds were scored
        self._by_repeat: dict[str, np.ndarray] = {}

    @cached_property
    def units(self) -> uncertainty.Units:
        return uncertainty.Units(self.membership, self.dependence, self.out_of_fold.truth.counts)

    def few_units_note(self) -> list[Note]:
        if self.units.codes is None or (count := self.units.count) >= _FEW_UNITS:
            return []
        one, many = self.dependence.unit_name
        if count == 1:
            return [Note(f"The intervals are empty, because these rows are a single {one}")]
        return [Note(f"The intervals rest on only {count} independent {many}, so they are wide")]

    @np.errstate(all="ignore")
    def by_repeat(self, *metrics: Metric) -> list[np.ndarray]:
        """For each metric, scores shaped (candidates, repeats)."""
        shape = self.out_of_fold.count, self.membership.repeats
        if new := {metric.name: np.empty(shape) for metric in metrics if metric.name not in self._by_repeat}:
            for which in self.out_of_fold.chunks():
                for some, repeats, tile in self.out_of_fold.tiles(which):
                    for metric in (metric for metric in metrics if metric.name in new):
                        new[metric.name][which[some], repeats] = metric.scores(tile)
            self._by_repeat |= {name: np.where(np.isfinite(scores), scores, np.nan) for name, scores in new.items()}
        for metric in metrics:
            self._by_repeat[metric.name][self.void] = np.nan
        return [self._by_repeat[metric.name] for metric in metrics]

    def mean(self, metric: Metric) -> np.ndarray:
        return self.by_repeat(metric)[0].mean(axis=1)

    @np.errstate(all="ignore")
    def by_fold(self, metric: Metric, which: Which) -> np.ndarray:
        parts = blocks(len(which), self.membership.ids.size)
        return np.vstack([metric.fold_scores(self.out_of_fold.tile(which[some])) for some in parts])

    @np.errstate(all="ignore")
    def fold_se(self, metric: Metric, which: Which) -> np.ndarray:
        """The classic standard error of a candidate's k fold scores. With one fold, that of its rows."""
        k = self._fold_counts.sum() / self.membership.repeats
        if k < 2:
            parts = (uncertainty.testing_variances(self._own(metric, one)[0], self._shares) for one in which)
            return np.sqrt([self.units.total(variances) for variances in parts])
        scores = self.by_fold(metric, which)
        counts, scores = self._fold_counts * np.isfinite(scores), np.where(np.isfinite(scores), scores, 0)
        total = counts.sum(axis=1, keepdims=True)
        gaps = scores - (counts * scores).sum(axis=1, keepdims=True) / total
        return np.sqrt((counts * gaps**2).sum(axis=1) / (total[:, 0] - 1) / k)

    @cached_property
    def _fold_counts(self) -> np.ndarray:
        """How many like folds each stands for: leaving out one observation of a row stands for each of them."""
        if self.units.copies is None or not self.membership.holds_single_rows:
            return np.ones(self.membership.count)
        return self.membership.cells.sums(
            np.broadcast_to(self.out_of_fold.truth.observations, (1, *self.membership.ids.shape))
        )[0]

    def _influences(self, metric: Metric, which: Which) -> Iterator[tuple[slice, slice, np.ndarray, np.ndarray]]:
        """By tile: each unit's influence when held out, and how that differs under the fit to all rows."""

        def of(predictions: Predictions) -> np.ndarray:
            return self.units.sums(metric.influence(predictions, self.units.codes))

        folds_matter = metric.pairs or not self.membership.is_complete
        insides: dict[int, np.ndarray] = {}
        for some, repeats, tile in self.out_of_fold.tiles(which):
            if folds_matter or some.start not in insides:
                folds = tile.membership if folds_matter else self.out_of_fold.truth.one_fold
                insides[some.start] = of(self.out_of_fold.in_sample(which[some], folds))
            held = of(tile)
            shift = held - insides[some.start]
            shift[np.isnan(shift[:, 0, 0])] = 0  # the fit to all rows has no score
            yield some, repeats, held, shift

    def _own(self, metric: Metric, candidate: int) -> tuple[np.ndarray, np.ndarray]:
        """One candidate's mean influence, and its shifts in each repeat."""
        total, shifts = np.zeros(len(self._shares)), np.empty((self.membership.repeats, len(self._shares)))
        for _, repeats, held, shift in self._influences(metric, np.array([candidate])):
            total += held[0].sum(axis=0)
            shifts[repeats] = shift[0]
        return total / self.membership.repeats, shifts

    def _against(self, metric: Metric, rivals: Which, own: np.ndarray, own_shifts: np.ndarray) -> Iterator[tuple]:
        """Some rivals; each unit's mean influence on their differences from one candidate; its mean squared shift."""
        count = self.membership.repeats
        for which in self.out_of_fold.chunks(rivals):
            influence, shifts = np.zeros((len(which), len(own))), np.zeros((len(which), len(own)))
            for some, repeats, held, shift in self._influences(metric, which):
                shift -= own_shifts[repeats]
                influence[some] += _over_repeats(held)
                shifts[some] += _over_repeats(np.square(shift, out=shift))
            for some in self.out_of_fold.pieces(len(which)):
                yield which[some], influence[some] / count - own, shifts[some] / count

    @cached_property
    def _shares(self) -> np.ndarray:
        shares = self.out_of_fold.truth.shares
        if not self.membership.is_complete:
            shares = shares * (self.membership.ids >= 0).sum(axis=0)
        return self.units.sums(shares / shares.sum())

    @cached_property
    def _training_ratio(self) -> float:
        """Where a repeat predicts only some of the scored rows, each has more influence, which this takes back."""
        if self.units.copies is not None and self.membership.holds_single_rows:
            return self.units.count - 1
        predicted = self.membership.ids >= 0
        return self.membership.training_ratio * np.count_nonzero(predicted) / predicted[:, self.units.rows].size

    @np.errstate(all="ignore")
    def spread(self, metric: Metric, best: int, method: str) -> Spread:
        scores = metric.sign * self.mean(metric)
        diff, scored = scores - scores[best], np.flatnonzero(np.isfinite(scores))
        diff_se, tied = np.full(len(diff), np.nan), np.zeros(len(diff), bool)
        diff_se[best], tied[best] = 0, True
        if len(scored) < 2:
            return Spread(diff_se, tied)
        own, own_shifts = self._own(metric, best)
        units, shares, ratio = self.units, self._shares, self._training_ratio
        scale = np.sqrt(units.total_square(own) / units.count)
        level, rounding = 0.05 / (len(scored) - 1), 1e-9 * abs(scores[best])
        for which, influence, shifts in self._against(metric, scored[scored != best], own, own_shifts):
            variances = uncertainty.training_variances(shifts, scale, ratio)
            variances += uncertainty.testing_variances(influence, shares)
            usual, strict = uncertainty.margin(units, variances, [[0.025], [0.2 * level]])
            diff_se[which] = usual / uncertainty.Z  # widened, so that 1.96 of them make the t interval
            if method == "pointwise":
                diff_se[which] = np.sqrt(units.total_square(influence) * units.count / max(units.count - 1, 1))
            # A loss that drowns the others in rounding needs no test.
            close = (diff[which] <= rounding + strict) & (diff[which] <= 1e9 * (abs(scores[best]) or 1))
            parts = metric.sign * influence[close] + diff[which[close], None] * shares
            excess = uncertainty.capped_excess(units, parts, shifts[close], shares, scale, ratio, 0.8 * level)
            tied[which[close]] = excess <= rounding
        tied[scored] |= units.count < 2  # with a single unit, nothing can be shown to be worse
        if method == "corrected_t":
            folds = self.by_fold(metric, np.arange(len(diff)))
            variance = np.ma.masked_invalid(folds - folds[best]).var(axis=1, ddof=1).filled(np.nan)
            diff_se = np.sqrt((1 / self.membership.count + 1 / self.membership.training_ratio) * variance)
        return Spread(diff_se, tied)

    @np.errstate(all="ignore")
    def interval(self, metric: Metric, candidate: int = 0) -> tuple[float, float]:
        """For one candidate's score. A model that was not refitted has no shifts, and so no training part."""
        score = self.mean(metric)[candidate]
        own, shifts = self._own(metric, candidate)
        if np.isnan(score) or self.units.count < 2:
            return np.nan, np.nan
        training = uncertainty.training_variances(
            (shifts**2).mean(axis=0), np.sqrt(self.units.total_square(own) / self.units.count), self._training_ratio
        )
        y, predicted = self.out_of_fold.truth.y, (self.membership.ids >= 0).any(axis=0)
        sides = {1: [y], 0: [1 - y], -1: [np.ones_like(y)]}[metric.among]
        sides = [y, 1 - y] if metric.pairs else sides
        count = min(int(self.units.total(self.units.sums(side * predicted) > 0)) for side in sides)
        variances = uncertainty.testing_variances(own, self._shares) + training
        return uncertainty.interval(self.units, score, variances, metric.bounds, max(count, 2))


def _over_repeats(values: np.ndarray) -> np.ndarray:
    return values.sum(axis=1) if values.shape[1] > 1 else values[:, 0]


def check_se(method: str, membership: Membership, dependence: Dependence) -> None:
    if method != "corrected_t":
        return
    if (
        membership.kept is not None
        or dependence.time is not None
        or membership.holds_single_rows
        or membership.count < 2
    ):
        raise ModselError(
            "se='corrected_t' assumes several random folds that each train on all other rows, and has no meaning for "
            "leave-one-out, time, buffers or a single fold. Use se='stable'."
        )


def single(predictions: Predictions, dependence: Dependence) -> Scores:
    """The scores of one fixed model's predictions."""
    forecast = predictions.forecast
    out_of_fold = OutOfFold(
        predictions.truth, predictions.membership, 1, lambda *_: forecast, lambda _: forecast, predictions.threshold
    )
    return Scores(out_of_fold, dependence)
