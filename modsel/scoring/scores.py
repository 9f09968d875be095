"""Scores and their uncertainty, gathered from held-out predictions a tile at a time."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from modsel.algebra.chunks import chunks
from modsel.algebra.membership import Membership
from modsel.errors import ModselError
from modsel.folds.base import Dependence
from modsel.scoring.metrics import BuiltIn, Metric
from modsel.scoring.surprises import score_with_surprises
from modsel.scoring.tiles import OutOfFold, Tile, Which
from modsel.scoring.uncertainty import Uncertainty
from modsel.scoring.units import FEW_UNITS, Units
from modsel.threads import for_each

SE_METHODS = ("stable", "pointwise", "corrected_t")


@dataclass(frozen=True)
class Spread:
    """Each candidate against one of them."""

    diff_se: np.ndarray
    tied: np.ndarray


class Scores:
    def __init__(
        self, out_of_fold: OutOfFold, dependence: Dependence, fewest_periods: int = 2, void: Sequence[int] = ()
    ) -> None:
        """`void` are candidates that get no score, whatever they predicted."""
        self.out_of_fold, self.dependence, self.membership = out_of_fold, dependence, out_of_fold.membership
        self._fewest_periods, self._void = fewest_periods, list(void)
        self._by_repeat: dict[str, np.ndarray] = {}
        self._spreads: dict[tuple[str, int, str], Spread] = {}

    def without(self, candidates: Sequence[int]) -> Scores:
        return Scores(self.out_of_fold, self.dependence, self._fewest_periods, [*self._void, *candidates])

    @cached_property
    def units(self) -> Units:
        return Units(self.membership, self.dependence, self.out_of_fold.truth, self._fewest_periods)

    @np.errstate(all="ignore")
    def by_repeat(self, *metrics: Metric) -> list[np.ndarray]:
        """For each metric, scores shaped (candidates, repeats)."""
        shape = self.out_of_fold.count, self.membership.repeats
        if new := {metric.name: np.empty(shape) for metric in metrics if metric.name not in self._by_repeat}:

            def score(which: Which) -> None:
                for some, repeats, tile in self.out_of_fold.tiles(which):
                    for metric in (metric for metric in metrics if metric.name in new):
                        new[metric.name][which[some], repeats] = metric.scores(tile)

            for_each(score, self.out_of_fold.groups())
            for name, scores in new.items():
                scores[self._void] = np.nan
                self._by_repeat[name] = np.where(np.isfinite(scores), scores, np.nan)
        return [self._by_repeat[metric.name] for metric in metrics]

    def mean(self, metric: Metric) -> np.ndarray:
        return self.by_repeat(metric)[0].mean(axis=1)

    @np.errstate(all="ignore")
    def by_fold(self, metric: Metric, which: Which) -> np.ndarray:
        parts = chunks(len(which), self.membership.ids.size)
        return np.vstack([metric.fold_scores(self.out_of_fold.tile(which[some])) for some in parts])

    @np.errstate(all="ignore")
    def fold_se(self, metric: Metric, which: Which) -> np.ndarray:
        """The classic standard error of a candidate's k fold scores. With one fold, that of its rows."""
        k = self._fold_counts.sum() / self.membership.repeats
        if k < 2:
            return np.sqrt([self._own(metric, one).variance for one in which])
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

    def _influences(self, metric: Metric, which: Which) -> Iterator[tuple[slice, slice, np.ndarray]]:
        """By tile, each row's influence on the score: shaped (some candidates, some repeats, rows)."""
        for some, repeats, tile in self.out_of_fold.tiles(which):
            yield some, repeats, metric.influence(tile, self.units.codes)

    def _by_unit(self, metric: Metric, candidate: int) -> tuple[np.ndarray, np.ndarray]:
        """One candidate's influences: shaped (repeats, units), and each row's mean over repeats."""
        by_unit, by_row = np.empty((self.membership.repeats, len(self.units.shares))), np.zeros(self.membership.n)
        for _, repeats, influence in self._influences(metric, np.array([candidate])):
            by_unit[repeats] = self.units.sums(influence[0])
            by_row += _over_repeats(influence)[0]
        return by_unit, by_row / len(by_unit)

    def _own(self, metric: Metric, candidate: int, worth: float = 0.0, from_training: float = 0.0) -> Uncertainty:
        by_unit, by_row = self._by_unit(metric, candidate)
        squares = (by_unit**2).mean(axis=0) * self._coverage
        across = self.units.variance_across(by_row)
        return Uncertainty(
            self.units, by_unit.mean(axis=0), squares, worth, self._training_ratio, from_training, across
        )

    def _against(
        self, metric: Metric, which: Which, own: np.ndarray, own_by_row: np.ndarray, worth: float
    ) -> Iterator[tuple[Which, Uncertainty]]:
        """Some of a group of rivals, and the uncertainty of how much worse they are than one with these influences."""
        count, width = own.shape
        means, squares = np.zeros((2, len(which), width))
        by_row = np.zeros((len(which), self.membership.n if self.units.crossed else 0))
        for some, repeats, influence in self._influences(metric, which):
            if self.units.crossed:
                by_row[some] += _over_repeats(influence)
            differences = self.units.sums(influence)
            differences -= own[repeats]
            means[some] += _over_repeats(differences)
            squares[some] += _over_repeats(np.square(differences, out=differences))
        means *= metric.sign / count
        squares *= self._coverage / count
        for some in self.out_of_fold.pieces(len(which)):
            across = self.units.variance_across(by_row[some] / count - own_by_row) if self.units.crossed else 0.0
            uncertainty = Uncertainty(self.units, means[some], squares[some], worth, self._training_ratio, 0, across)
            yield which[some], uncertainty

    def _worth(self, metric: Metric, candidate: int, by_row: np.ndarray) -> float:
        """What fitting one more parameter gains in a score with these influences, for each unit of its z squared.

        For the mean squared error, that is the error variance over n, which is about the mean size of an influence.
        Dependence multiplies it as it does the score's variance.
        """
        truth, rows = self.out_of_fold.truth, self.units.rows
        n = truth.trials[rows].sum()
        if metric.needs_one_basis and truth.kind.is_continuous:
            by_row = self._centred(by_row, truth.y == 0)  # units shift a density's log, but not that of a mass at zero
        # A jackknifed score gathers its influence in a few rows.
        worth = np.abs(by_row).sum() / (n if metric.loss is not None else np.sqrt(n * np.count_nonzero(by_row)))
        worth = max(worth, metric.least_worth(truth, rows, self.mean(metric)[candidate]))
        if self.units.codes is not None:
            between_units = (self.units.sums(by_row) ** 2 / (1 - self.units.shares)).sum()
            if_independent = (by_row**2 / truth.observations).sum()
            worth *= between_units / if_independent
        return float(np.nan_to_num(worth))

    def _centred(self, by_row: np.ndarray, flags: np.ndarray) -> np.ndarray:
        """Among the flagged rows, and among the others."""
        shares, side = np.zeros(len(by_row)), flags.astype(np.intp)
        shares[self.units.rows] = self.out_of_fold.truth.shares[self.units.rows]
        return by_row - shares * np.nan_to_num(np.bincount(side, by_row) / np.bincount(side, shares))[side]

    @cached_property
    def _coverage(self) -> float:
        """Where a repeat predicts only some of the scored rows, each has more influence, which this takes back."""
        if self.membership.is_complete:
            return 1.0
        predicted = self.membership.ids >= 0
        return np.count_nonzero(predicted) / predicted[:, self.units.rows].size

    @cached_property
    def _training_ratio(self) -> float:
        if self.units.copies is not None and self.membership.holds_single_rows:
            return self.units.count - 1
        return self.membership.training_ratio

    def spread(self, metric: Metric, best: int, method: str) -> Spread:
        if (key := (metric.name, best, method)) not in self._spreads:
            self._spreads[key] = self._spread(metric, best, method)
        return self._spreads[key]

    @np.errstate(all="ignore")
    def _spread(self, metric: Metric, best: int, method: str) -> Spread:
        scores = metric.sign * self.mean(metric)
        diff, scored = scores - scores[best], np.flatnonzero(np.isfinite(scores))
        diff_se, tied = np.full(len(diff), np.nan), np.zeros(len(diff), bool)
        diff_se[best], tied[best] = 0, True
        if len(scored) < 2:
            return Spread(diff_se, tied)
        units, level, rounding = self.units, 0.05 / (len(scored) - 1), 1e-9 * abs(scores[best])
        own, own_by_row = self._by_unit(metric, best)
        worth = self._worth(metric, best, own_by_row)

        def judge(rivals: Which) -> None:
            for which, uncertainty in self._against(metric, rivals, own, own_by_row, worth):
                diff_se[which] = uncertainty.standard_error()
                if method == "pointwise":
                    pointwise = units.total_power(uncertainty.influence, 2) * units.count / max(units.count - 1, 1)
                    diff_se[which] = np.sqrt(pointwise + uncertainty.across)
                drowning = diff[which] > 1e9 * (abs(scores[best]) or 1)  # the other losses in rounding: no test needed
                tied[which] = ~(drowning | uncertainty.are_worse(diff[which], level, rounding))

        for_each(judge, self.out_of_fold.groups(scored[scored != best]))
        tied[scored] |= units.count < 2  # with a single unit, nothing can be shown to be worse
        if method == "corrected_t":
            folds = self.by_fold(metric, np.arange(len(diff)))
            variance = np.ma.masked_invalid(folds - folds[best]).var(axis=1, ddof=1).filled(np.nan)
            diff_se = np.sqrt((1 / self.membership.count + 1 / self.membership.training_ratio) * variance)
        return Spread(diff_se, tied)

    @np.errstate(all="ignore")
    def interval(self, metric: Metric, from_training: float) -> tuple[float, float]:
        """For the only candidate's score, given the variance that held-out rows cannot show."""
        score = self.mean(metric)[0]
        if np.isnan(score) or self.units.count < 2:
            return np.nan, np.nan
        y, predicted = self.out_of_fold.truth.y, (self.membership.ids >= 0).any(axis=0)
        if metric.pairs and self.out_of_fold.truth.kind.is_binary:
            sides = [y, 1 - y]
        elif metric.among < 0:
            sides = [np.ones_like(y)]
        else:
            sides = [y if metric.among == 1 else 1 - y]
        count = min(int(self.units.total(self.units.sums(side * predicted) > 0)) for side in sides)
        worth = np.nan_to_num(metric.least_worth(self.out_of_fold.truth, self.units.rows, score))
        low, high = self._own(metric, 0, worth, from_training).interval(score, metric.bounds, max(count, 2))
        if isinstance(metric, BuiltIn) and metric.bounds == "positive":
            high = max(high, score_with_surprises(metric, self.out_of_fold.tile(np.zeros(1, int), slice(0, 1)), score))
        return low, min(high, metric.most)

    @np.errstate(all="ignore")
    def gain(self, metric: Metric, rival: Scores) -> tuple[float, float, float]:
        """How much better one fixed model is than another on the same rows, with a 95% interval."""
        gain = metric.sign * (rival.mean(metric)[0] - self.mean(metric)[0])
        if np.isnan(gain) or self.units.count < 2:
            return gain, np.nan, np.nan
        by_row = metric.sign * (rival._by_unit(metric, 0)[1] - self._by_unit(metric, 0)[1])
        by_unit, across = self.units.sums(by_row), self.units.variance_across(by_row)
        # Nothing was refitted, so Satterthwaite's t covers well enough without an allowance for skewness.
        margin = Uncertainty(self.units, by_unit, by_unit**2, across=across).margin()
        return gain, gain - margin, gain + margin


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


def single(tile: Tile, dependence: Dependence) -> Scores:
    """The scores of one fixed model's predictions. A few periods could say next to nothing of other periods."""
    out_of_fold = OutOfFold(tile.truth, tile.membership, 1, lambda *_: tile.forecast, tile.threshold)
    return Scores(out_of_fold, dependence, FEW_UNITS)
