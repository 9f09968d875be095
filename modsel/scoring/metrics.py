"""Metrics: a name, a direction, and a loss for each row or a score of all rows.

Beside its score, a metric gives each row's influence on it, from which every standard error follows. For a mean loss
with row shares s, that is s (loss - score); a root divides it by twice the score. A function of all rows is
jackknifed instead.
"""

import inspect
from collections.abc import Callable, Sequence
from dataclasses import KW_ONLY, dataclass, field
from typing import Any, Literal

import numpy as np

from modsel.distributions.base import Distribution
from modsel.errors import ModselError, counted
from modsel.portable import Portable
from modsel.scoring.tiles import Tile
from modsel.scoring.truth import BINARY, CONTINUOUS, COUNT, Kind, Truth

_JACKKNIFE_GROUPS = 30
_ALLOWS = {"above zero": np.greater, "other than zero": np.not_equal, "of zero or more": np.greater_equal}


@dataclass(frozen=True)
class Metric(Portable):
    """Your own metric: give `loss(y, prediction)`, a value for each row, or `score(y, prediction)`, one for all.

    Under weights, `score` is also passed `sample_weight=`. Each of `columns` is passed as a further argument.
    For several classes, `y` numbers them from 0, and the prediction has a column of probabilities for each.
    """

    name: str
    loss: Callable[..., Any] | None = None
    _: KW_ONLY
    score: Callable[..., float] | None = None
    greater_is_better: bool = False
    columns: Sequence[str] = ()
    label: str | None = None  # in tables; the name by default

    # What only a BuiltIn can say about itself.
    bounds = "none"
    among = -1
    most = np.inf
    decides = pairs = is_flat = root = needs_distribution = needs_one_basis = needs_sizes = False
    can_rank = True
    in_shares = "rough"
    undefined = ""
    recipe = ()

    def __post_init__(self) -> None:
        if not isinstance(self.name, str) or callable(self.loss) == callable(self.score):
            raise ModselError("A Metric takes a name, and one function: either loss= for each row or score= for all.")
        if isinstance(self.columns, str):
            object.__setattr__(self, "columns", (self.columns,))

    @property
    def sign(self) -> int:
        """Times this, smaller is better."""
        return -1 if self.greater_is_better else 1

    @property
    def title(self) -> str:
        return self.label or self.name

    def suits(self, kind: Kind) -> bool:
        return True

    def objection(self, y: np.ndarray) -> str:
        """Why these responses have no score, if they have none."""
        return ""

    def why_unscored(self, predicted: Distribution) -> str:
        """As a phrase that follows "it"."""
        if self.undefined and (predicted.mean <= 0).any():
            return self.undefined
        return predicted.lack or "gives some row a score that is infinite or undefined"

    def least_worth(self, truth: Truth, rows: slice | np.ndarray, score: float) -> float:
        """What one more parameter gains at least, for each unit of its z squared, if the rows are independent."""
        return 0.0

    def losses(self, tile: Tile) -> np.ndarray:
        out = np.zeros(tile.shape)
        for candidate, repeat, rows in tile.series():
            losses = self._call(self.loss, tile, tile.means[candidate, repeat, rows], rows)
            if losses.shape != rows.shape:
                raise ModselError(f"The loss of {self.name!r} must give one value a row. For one in all, use score=.")
            out[candidate, repeat, rows] = losses
        return out

    def shares(self, tile: Tile) -> np.ndarray:
        return tile.shares

    def scores(self, tile: Tile) -> np.ndarray:
        """Shaped (candidates, repeats)."""
        if self.loss is None:
            return self._of_each_repeat(tile)
        return _weighted(self.losses(tile), self.shares(tile))

    def _of_each_repeat(self, tile: Tile) -> np.ndarray:
        scores = [
            self._whole(tile, tile.means[candidate, repeat, rows], rows) for candidate, repeat, rows in tile.series()
        ]
        return np.reshape(scores, tile.means.shape[:2])

    def fold_scores(self, tile: Tile) -> np.ndarray:
        """Shaped (candidates, folds)."""
        if self.loss is None:
            return self._of_each_fold(tile)
        cells = tile.membership.cells
        shares = np.broadcast_to(self.shares(tile), tile.membership.ids.shape)
        return cells.sums(self.losses(tile) * shares) / cells.sums(shares[None])

    def _of_each_fold(self, tile: Tile) -> np.ndarray:
        folds, n = [tile.membership.cells.of(fold) for fold in range(tile.membership.count)], tile.membership.n
        return np.array(
            [[self._whole(tile, means[own // n, own % n], own % n) for own in folds] for means in tile.means]
        )

    def influence(self, tile: Tile, units: np.ndarray | None) -> np.ndarray:
        """Shaped like the predictions, and summing to zero in each repeat. `units` are rows that go together."""
        if self.loss is None and units is None and tile.truth.counts is not None:
            return self._jackknife_of_counts(tile, tile.truth.counts)
        if self.loss is None:
            return self._jackknife(tile, np.arange(len(tile.y)) if units is None else units)
        losses, shares = self.losses(tile), self.shares(tile)
        influence = losses - _weighted(losses, shares)[..., None]
        influence *= shares
        return influence

    def _jackknife(self, tile: Tile, units: np.ndarray) -> np.ndarray:
        """Leave out whole units, a group at a time. One row of each group stands for it."""
        out = np.zeros(tile.shape)
        groups = np.random.default_rng(0).permutation(units.max() + 1)[units] % _JACKKNIFE_GROUPS
        for candidate, repeat, rows in tile.series():
            means = tile.means[candidate, repeat]
            _, first, group = np.unique(groups[rows], return_index=True, return_inverse=True)
            rests = (rows[group != number] for number in range(len(first)))
            without = np.array([self._whole(tile, means[rest], rest) if len(rest) else np.nan for rest in rests])
            out[candidate, repeat, rows[first]] = (without.mean() - without) * (1 - 1 / len(first))
        return out

    def _jackknife_of_counts(self, tile: Tile, counts: np.ndarray) -> np.ndarray:
        """The groups divide each row's count. A row's influence is shared among its count, so it is scaled to suit."""
        assert tile.truth.weights is not None
        out = np.zeros(tile.shape)
        for candidate, repeat, rows in tile.series():
            means, groups = tile.means[candidate, repeat, rows], min(_JACKKNIFE_GROUPS, len(rows))
            parts = np.random.default_rng(0).multinomial(counts[rows].astype(np.int64), np.full(groups, 1 / groups))
            rests = (tile.truth.weights[rows] * (1 - part / counts[rows]) for part in parts.T)
            without = np.array([self._whole(tile, means, rows, weights) for weights in rests])
            influence = (without.mean() - without) * np.sqrt(1 - 1 / groups)
            out[candidate, repeat, rows[:groups]] = influence * np.sqrt(counts[rows[:groups]])
        return out

    def _whole(self, tile: Tile, means: np.ndarray, rows: np.ndarray, weights: np.ndarray | None = None) -> float:
        assert self.score is not None
        keywords = {}
        if tile.truth.weights is not None:
            keywords["sample_weight"] = tile.truth.weights[rows] if weights is None else weights
            parameters = inspect.signature(self.score).parameters.values()
            if not any(one.name == "sample_weight" or one.kind is one.VAR_KEYWORD for one in parameters):
                raise ModselError(f"The rows are weighted, so the score of {self.name!r} must take sample_weight=.")
        score = self._call(self.score, tile, means, rows, **keywords)
        if score.ndim:
            raise ModselError(f"The score of {self.name!r} must give one number. For one a row, use loss=.")
        return float(score)

    def _call(self, function: Any, tile: Tile, means: np.ndarray, rows: np.ndarray, **keywords: Any) -> np.ndarray:
        if np.isnan(means).any():
            return np.full(() if self.loss is None else rows.shape, np.nan)
        columns = [tile.truth.columns[name][rows] for name in self.columns]
        try:
            return np.asarray(function(tile.y[rows], means, *columns, **keywords), np.float64)
        except Exception as error:  # the function is the user's code
            raise ModselError(f"The metric {self.name!r} raised {error!r} on {len(rows):,} rows. Mend it.") from error


def _weighted(losses: np.ndarray, shares: np.ndarray) -> np.ndarray:
    return losses @ shares if shares.ndim == 1 else np.einsum("crn,rn->cr", losses, shares)


@dataclass(frozen=True)
class BuiltIn(Metric):
    """Its `loss` takes a whole Tile. It may be the mean over one class only, or the root of the mean."""

    kinds: tuple[Kind, ...] = (CONTINUOUS, BINARY, COUNT)
    needs_distribution: bool = False  # and not just the mean
    needs_one_basis: bool = False  # it cannot weigh a density against a probability
    needs_y: Literal["above zero", "other than zero", "of zero or more"] | None = None
    undefined: str = ""  # why means of zero or less have no score, as a phrase that follows "it"
    can_rank: bool = True
    in_shares: Literal["quadratic", "smooth", "rough"] = "rough"  # how it varies with those of a stack, before any root
    bounds: Literal["positive", "share", "correlation", "none"] = "positive"
    most: float = np.inf  # that a score can be
    among: int = -1  # the class, if only one counts
    root: bool = False
    decides: bool = False  # it scores classes or positions, which follow from a threshold
    pairs: bool = False  # it compares rows within folds
    worth: Callable[[float], float] | None = None  # from the score, `least_worth` times the trials or exposure
    recipe: Any = field(default=(), compare=False)  # if a call made it, that function's name and arguments
    is_flat: bool = True  # a small change to a fitted model hardly moves it

    def suits(self, kind: Kind) -> bool:
        return kind in self.kinds

    def objection(self, y: np.ndarray) -> str:
        if self.needs_y is None or not (outside := np.count_nonzero(~_ALLOWS[self.needs_y](y, 0))):
            return ""
        return f"The metric {self.name!r} needs a response {self.needs_y}, which fails in {counted(outside, 'row')}"

    def least_worth(self, truth: Truth, rows: slice | np.ndarray, score: float) -> float:
        if self.worth is None:
            return 0.0
        return self.worth(score) / (truth.trials if truth.exposure is None else truth.exposure)[rows].sum()

    def losses(self, tile: Tile) -> np.ndarray:
        assert self.loss is not None
        if self.loss not in tile.memos:
            tile.memos[self.loss] = self.loss(tile)
        return tile.memos[self.loss]

    def shares(self, tile: Tile) -> np.ndarray:
        if self.among < 0:
            return tile.shares
        shares = tile.shares * (tile.y if self.among else 1 - tile.y)
        return shares / shares.sum(axis=-1, keepdims=True)

    def scores(self, tile: Tile) -> np.ndarray:
        return np.sqrt(super().scores(tile)) if self.root else super().scores(tile)

    def fold_scores(self, tile: Tile) -> np.ndarray:
        return np.sqrt(super().fold_scores(tile)) if self.root else super().fold_scores(tile)

    def influence(self, tile: Tile, units: np.ndarray | None) -> np.ndarray:
        influence = super().influence(tile, units)
        if self.root:
            scores = self.scores(tile)[..., None]
            influence *= np.where(scores == 0, 0, 0.5 / scores)
        return influence


@dataclass(frozen=True)
class OfAllRows(BuiltIn):
    """A score that is no mean of losses, and that has a formula for each row's influence."""

    def score_and_influence(self, tile: Tile, means: np.ndarray, rows: np.ndarray) -> tuple[float, np.ndarray]:
        """From one candidate's `means` for those rows."""
        raise NotImplementedError

    def _whole(self, tile: Tile, means: np.ndarray, rows: np.ndarray, weights: np.ndarray | None = None) -> float:
        return self.score_and_influence(tile, means, rows)[0]

    def scores(self, tile: Tile) -> np.ndarray:
        return self._of_each_repeat(tile)

    def fold_scores(self, tile: Tile) -> np.ndarray:
        return self._of_each_fold(tile)

    def influence(self, tile: Tile, units: np.ndarray | None) -> np.ndarray:
        influence = np.zeros(tile.shape)
        for candidate, repeat, rows in tile.series():
            means = tile.means[candidate, repeat, rows]
            influence[candidate, repeat, rows] = self.score_and_influence(tile, means, rows)[1]
        return influence
