"""Choose a penalty by cross-validation within each of several sets of training rows."""

from contextlib import suppress

import numpy as np

from modsel.algebra.penalties import paths
from modsel.errors import FitError, ModselError
from modsel.folds.base import Folds
from modsel.folds.random import KFold
from modsel.models.base import Setting
from modsel.models.penalised.inputs import Inputs, Problems
from modsel.sample.rows import Sample

INNER_FOLDS = 10


def _inner_folds(setting: Setting, sample: Sample) -> Folds:
    """As many as the rows allow, with the groups, time or space of the call."""
    classes = None if setting.response.classes is None else setting.response.y(sample).astype(np.int8)
    structure = setting.structure
    if structure is None and setting.scheme is not None:
        column = setting.scheme.found_dependence(sample, setting.response.y(sample)).found_in
        structure = None if column is None else KFold(groups=column)
    for count in range(INNER_FOLDS, 0, -1):
        with suppress(ModselError):
            scheme = KFold(count) if structure is None else structure.resized(count)
            assert scheme is not None
            return scheme.folds(sample, setting.seed, classes)
    raise FitError("its training rows are too few to divide again, to tune the penalty. Give it one, as penalties=")


def _inner_shares(inputs: Inputs, shares: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The share of each row that each inner fold trains on, and that it holds out."""
    rows = np.flatnonzero(shares)
    sample = inputs.sample.take(rows)
    folds = _inner_folds(inputs.setting, sample)
    membership, pieces = folds.membership.first_pass(), folds.pieces
    places, parts = rows, None
    if pieces is not None:
        assert sample.counts is not None
        places, parts = rows[pieces.index], pieces.counts / sample.counts[pieces.index]

    def spread(members: np.ndarray) -> np.ndarray:
        return np.bincount(places[members], None if parts is None else parts[members], len(shares))

    numbers = range(membership.count)
    training = [spread(np.flatnonzero(own)) for own in membership.training(slice(0, membership.count))]
    return np.array(training, float), np.array([spread(membership.test(number)) for number in numbers], float)


def tuned(inputs: Inputs, problems: Problems, l1_ratio: float, penalties: np.ndarray | None) -> paths.Paths:
    """Each problem's own path, cut down to its step with the least held-out deviance."""
    training, held_out = zip(*(_inner_shares(inputs, own) for own in problems.shares), strict=True)
    count, every = len(training), np.arange(len(training))
    owners = every.repeat([len(own) for own in training])
    leaders, with_freedom = np.append(every, owners), np.append(problems.with_freedom, np.zeros(len(owners), bool))
    both = Problems(np.vstack([problems.shares, *training]), problems.allowed[leaders], leaders, with_freedom)
    loss, found = inputs.solve(both, l1_ratio, penalties)
    deviances = loss.summed_deviances(found.coefficients[count:], np.vstack(held_out) * inputs.weights)
    totals = np.add.reduceat(deviances, np.searchsorted(owners, every))
    best = np.where(np.isnan(totals + found.penalties[:count]), np.inf, totals).argmin(axis=1)
    return paths.Paths(*(own[every[:, None], best[:, None]] for own in vars(found).values()))
