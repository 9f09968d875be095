"""A Loss minimised along a path of falling penalties, lambda (a |b|_1 + (1 - a) |b|^2 / 2u).

u is the response's standard deviation under least squares, and otherwise 1. Two cases are direct. The lasso of least
squares is linear in lambda between the turns at which a variable enters or leaves. Its ridge is V (V'c) / (e + lambda),
for the Hessian's eigenvalues e and eigenvectors V. All else descends from each penalty to the next.

A ridge's coefficients lie in the span of the rows. So where columns outnumber those, the rows' principal components
stand in for them.

The degrees of freedom are tr(H (H + S)^-1) over the active variables, with S the squared part of the penalty. For the
lasso that is their number.
"""

from dataclasses import dataclass, replace

import numpy as np

from modsel.algebra.penalties.descent import Descent
from modsel.algebra.penalties.losses import ClassLoss, Loss, Rows, Squares
from modsel.algebra.penalties.tableau import BARRED, Tableau

_STEPS = 100
_WIDEST_SQUARES = 400  # columns, unless the rows are more
_RUNG = 0.6  # the least ratio of one penalty to the one before, for a descent


@dataclass(frozen=True, eq=False)
class Paths:
    """Arrays have the problems on their first axis, and the steps on their second."""

    penalties: np.ndarray  # NaN past a path's end
    coefficients: np.ndarray  # (problems, steps, classes, columns)
    converged: np.ndarray
    freedom: np.ndarray  # intercepts included; NaN unless it was asked for


def loss_of(rows: Rows, weights: np.ndarray, allowed: np.ndarray | bool, l1_ratio: float) -> Loss:
    if rows.classes > 1:
        return ClassLoss(rows, weights, allowed)
    is_narrow = rows.x.shape[1] <= max(len(rows.x), _WIDEST_SQUARES if l1_ratio else 0)
    return (Squares if rows.family.is_least_squares and is_narrow else Loss)(rows, weights, allowed)


def solve(
    loss: Loss, l1_ratio: float, penalties: np.ndarray | None, is_wide: np.ndarray | bool, with_freedom: bool
) -> Paths:
    """Without `penalties`, on glmnet's grid, which is shorter for a problem that has more columns than rows."""
    descent, levels_off = Descent(loss, l1_ratio), penalties is None
    largest = np.where(descent.steepest > 0, descent.steepest, 1) / max(l1_ratio, 1e-3)
    if penalties is None:
        penalties = largest * np.where(is_wide, 1e-2, 1e-4).reshape(-1, 1) ** np.linspace(0, 1, _STEPS)
    penalties = np.array(np.broadcast_to(penalties, (loss.count, penalties.shape[-1])))
    if not l1_ratio and loss.rows.x.shape[1] > len(loss.rows.x) + 1:
        each = [
            _by_components(loss, number, own, largest[number], with_freedom) for number, own in enumerate(penalties)
        ]
        paths = Paths(penalties, *map(np.concatenate, zip(*each, strict=True)))
    else:
        paths = Paths(penalties, *_solve(descent, penalties, largest, levels_off, with_freedom))
    if levels_off:
        deviances = loss.summed_deviances(paths.coefficients, loss.weights)
        paths.penalties[_are_past_the_end(loss, deviances, _null_deviances(loss))] = np.nan
    return paths


def _null_deviances(loss: Loss) -> np.ndarray:
    null = Descent(loss, 1)
    return loss.deviances(null.variables, null.every)[:, None]


def _are_past_the_end(loss: Loss, deviances: np.ndarray, null: np.ndarray) -> np.ndarray:
    """glmnet stops, from its fifth penalty on, once the share of the deviance that is explained levels off."""
    shares, family = 1 - deviances / null, loss.rows.family
    if family.is_least_squares:
        is_level = shares[:, 4:] - shares[:, 3:-1] < 1e-5 * shares[:, 4:]
    elif family.kind.has_counts:
        is_level = shares[:, 4:] - shares[:, :-4] < 1e-4 * shares[:, 4:]
    else:
        is_level = shares[:, 4:] - shares[:, 3:-1] < 1e-5
    is_last = is_level | ~(shares[:, 4:] <= 0.999)
    return np.hstack([np.zeros((len(shares), 5), bool), np.logical_or.accumulate(is_last, axis=1)[:, :-1]])


def _solve(
    descent: Descent, penalties: np.ndarray, largest: np.ndarray, levels_off: bool, with_freedom: bool
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    loss, l1_ratio, converged = descent.loss, descent.l1_ratio, np.ones(penalties.shape, bool)
    if isinstance(loss, Squares) and l1_ratio == 1:
        variables = _lasso(loss, np.fmin.accumulate(penalties, axis=1), descent)
    elif isinstance(loss, Squares) and not l1_ratio:
        variables, freedom = _ridge(loss, np.fmin.accumulate(penalties, axis=1))
        return loss.coefficients(variables), converged, freedom
    else:
        variables, converged = _descended(descent, penalties, largest, levels_off)
    freedom = _freedom(loss, l1_ratio, variables, penalties) if with_freedom else np.full(penalties.shape, np.nan)
    return loss.coefficients(variables), converged, freedom


def _lasso(loss: Squares, penalties: np.ndarray, null: Descent) -> np.ndarray:
    tableau, first = Tableau(loss.count, loss.size), np.maximum(null.steepest, penalties[:, :1])
    tableau.reset(null.every, loss.hessian, np.where(loss.thresholds == 1, 1, BARRED), null.variables)
    values = loss.right / tableau.scales
    turns, points = [first], [null.variables]
    for at, own in tableau.follow(values, values.copy(), first, penalties[:, -1:], null.tolerances):
        turns.append(at)
        points.append(own * tableau.is_active)
    knots, lines, every = np.hstack(turns), np.stack(points, axis=1), null.every[:, None]
    after = (knots[:, None] > penalties[..., None]).sum(axis=2).clip(1, len(turns) - 1)
    above, below = knots[every, after - 1], knots[every, after]
    shares = np.where(above > below, (above - penalties) / (above - below), 1).clip(0, 1)[..., None]
    variables = (1 - shares) * lines[every, after - 1] + shares * lines[every, after]
    return variables * (np.abs(variables) > 1e-13 * loss.units[..., None])  # what leaves is zero only to rounding


def _ridge(loss: Squares, penalties: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    is_used = loss.thresholds == 1
    sizes, directions = np.linalg.eigh(loss.hessian * (is_used[:, None] & is_used[:, :, None]))
    sizes = np.where(sizes > 1e-14 * sizes[:, -1:], sizes, 0)[:, None]
    inverses = (sizes > 0) / (sizes + (penalties / loss.units)[..., None])
    variables = (inverses * ((loss.right * is_used)[:, None] @ directions)) @ directions.swapaxes(1, 2)
    return variables * is_used[:, None], (sizes * inverses).sum(axis=2) + loss.rows.has_intercept


def _descended(
    descent: Descent, penalties: np.ndarray, largest: np.ndarray, levels_off: bool
) -> tuple[np.ndarray, np.ndarray]:
    loss, steps = descent.loss, penalties.shape[1]
    variables, converged = np.zeros((loss.count, steps, loss.size)), np.zeros(penalties.shape, bool)
    deviances, null = np.full(penalties.shape, np.nan), loss.deviances(descent.variables, descent.every)[:, None]
    last, stride = np.fmax(largest, penalties[:, :1]), np.full((loss.count, 1), np.inf)
    for step in range(steps):
        if not (is_live := np.isfinite(penalties[:, step])).any():
            break
        target, is_open = np.where(is_live[:, None], penalties[:, step, None], last), is_live
        while is_open.any():
            rung = np.maximum(target, _RUNG * last)
            onward = np.nan_to_num(np.log(last / rung) / stride, posinf=0).clip(0, 1) * is_open[:, None]
            converged[is_open, step] = descent.settle(rung, is_open, onward)[is_open]
            last, stride, is_open = rung, np.log(last / rung), is_open & (rung > target)[:, 0]
        variables[:, step] = descent.variables
        if levels_off:
            deviances[is_live, step] = loss.deviances(descent.variables[is_live], np.flatnonzero(is_live))
            penalties[_are_past_the_end(loss, deviances, null)[:, min(step + 1, steps - 1)], step + 1 :] = np.nan
    return variables, converged


def _freedom(loss: Loss, l1_ratio: float, variables: np.ndarray, penalties: np.ndarray) -> np.ndarray:
    is_active = (variables != 0) | (loss.thresholds == 0)[:, None]
    freedom = is_active.sum(axis=2).astype(float)
    for number, step in np.argwhere(np.isfinite(penalties)) if l1_ratio < 1 else ():
        places = np.flatnonzero(is_active[number, step])
        if len(places):
            hessian = loss.hessians(variables[[number], step], np.array([number]), places[None])[0]
            squared = (loss.thresholds[number, places] == 1) * penalties[number, step] * (1 - l1_ratio)
            squared = squared / loss.units[number] + 1e-14 * hessian.diagonal()
            freedom[number, step] -= np.linalg.inv(hessian + np.diag(squared)).diagonal() @ squared
    return freedom


def _by_components(
    loss: Loss, number: int, penalties: np.ndarray, largest: np.ndarray, with_freedom: bool
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """One problem's ridge."""
    rows, used = loss.rows, np.flatnonzero(loss.weights[number])
    is_used = (loss.thresholds[number].reshape(rows.classes, -1) == 1).any(axis=0)
    standardised = (rows.x[used] - loss.means[number]) * (is_used / loss.spreads[number])
    sizes, directions = np.linalg.eigh(standardised @ standardised.T)
    sizes, directions = (own[..., sizes > 1e-13 * sizes[-1]] for own in (sizes, directions))
    x = np.column_stack([np.ones(len(used)), directions * np.sqrt(sizes)])
    fewer = replace(rows, x=x, y=rows.y[used], offset=None if rows.offset is None else rows.offset[used])
    kind = Squares if type(loss) is Loss and rows.family.is_least_squares else type(loss)
    own = kind(replace(fewer, are_scaled=True), loss.weights[[number]][:, used])
    found, converged, freedom = _solve(Descent(own, 0), penalties[None], largest[None], False, with_freedom)
    coefficients = (found[..., 1:] / np.sqrt(sizes)) @ directions.T @ standardised / loss.spreads[number]
    coefficients[..., 0] = found[..., 0] - coefficients @ loss.means[number]
    return coefficients, converged, freedom
