"""A Loss minimised along a path of falling penalties, lambda (a |b|_1 + (1 - a) |b|^2 / 2u).

u is the response's standard deviation under least squares, and otherwise 1. Two cases are direct. The lasso of least
squares is linear in lambda between the turns at which a variable enters or leaves. Its ridge is V (V'c) / (e + lambda),
for the Hessian's eigenvalues e and eigenvectors V. Those are needed only within the span of c, Hc, H^2 c and so on,
which Lanczos's method extends until the smallest penalty's equations hold. All else descends from one penalty to the
next.

A ridge's coefficients lie in the span of the rows. So where columns outnumber those, the rows' principal components
stand in for them.

The degrees of freedom are tr(H (H + S)^-1) over the active variables, with S the squared part of the penalty. For the
lasso that is their number.
"""

from dataclasses import dataclass, replace

import numpy as np

from modsel.algebra.penalties.descent import Descent, descent_of
from modsel.algebra.penalties.losses import ClassLoss, Loss, Rows, Squares
from modsel.algebra.penalties.tableau import BARRED, Tableau

_STEPS = 100
_WIDEST_SQUARES = 400  # columns, unless the rows are more
_EXACT = 1e-12
_RUNG = 0.6  # the least ratio of one penalty to the one before, for a descent


@dataclass(frozen=True, eq=False)
class Paths:
    """Arrays have the problems on their first axis, and the steps on their second."""

    penalties: np.ndarray  # NaN past a path's end
    coefficients: np.ndarray  # (problems, steps, classes, columns)
    converged: np.ndarray
    freedom: np.ndarray  # intercepts included; NaN unless it was asked for
    are_least: np.ndarray  # whether no step has a smaller penalty


def loss_of(rows: Rows, weights: np.ndarray, allowed: np.ndarray | bool, l1_ratio: float) -> Loss:
    if rows.classes > 1:
        return ClassLoss(rows, weights, allowed)
    is_narrow = rows.x.shape[1] <= max(len(rows.x), _WIDEST_SQUARES if l1_ratio else 0)
    return (Squares if rows.family.is_least_squares and is_narrow else Loss)(rows, weights, allowed)


def solve(
    loss: Loss,
    l1_ratio: float,
    penalties: np.ndarray | None,
    leaders: np.ndarray,
    is_wide: np.ndarray,
    with_freedom: np.ndarray,
) -> Paths:
    """Each array but the `penalties` has an entry for each problem.

    Without them, a problem takes glmnet's grid of its leader, which is shorter where columns outnumber rows.
    """
    is_reduced = not l1_ratio and loss.rows.x.shape[1] > len(loss.rows.x) + 1
    descent, grid = descent_of(loss, 1 if is_reduced else l1_ratio), None
    largest = np.where(descent.steepest > 0, descent.steepest, 1) / max(l1_ratio, 1e-3)
    if penalties is None:
        penalties = (largest * np.where(is_wide, 1e-2, 1e-4)[:, None] ** np.linspace(0, 1, _STEPS))[leaders]
        grid = _Grid(descent, leaders)
    penalties = np.array(np.broadcast_to(penalties, (loss.count, penalties.shape[-1])))
    if is_reduced:
        each = [_by_components(loss, n, penalties[n], largest[n], with_freedom[n]) for n in range(loss.count)]
        coefficients, converged, freedom = map(np.concatenate, zip(*each, strict=True))
    else:
        coefficients, converged, freedom = _solve(descent, penalties, largest, grid, with_freedom)
    if grid is not None and not grid.deviances.any():
        grid.deviances = loss.own_deviances(coefficients[grid.leading], grid.leading)
        penalties[grid.are_past_the_end()] = np.nan
    return Paths(penalties, coefficients, converged, freedom, penalties == np.nanmin(penalties, axis=1, keepdims=True))


class _Grid:
    """glmnet stops, from its fifth penalty on, once the share of the deviance that is explained levels off."""

    def __init__(self, null: Descent, leaders: np.ndarray) -> None:
        self.family, (self.leading, self.places) = null.loss.rows.family, np.unique(leaders, return_inverse=True)
        self.null = null.loss.deviances(null.variables[self.leading], self.leading)[:, None]
        self.deviances = np.zeros((len(self.leading), _STEPS))

    def are_past_the_end(self) -> np.ndarray:
        """By problem and step, going by the deviances before that step."""
        shares = 1 - self.deviances / self.null
        if self.family.is_least_squares:
            is_level = shares[:, 4:] - shares[:, 3:-1] < 1e-5 * shares[:, 4:]
        elif self.family.kind.has_counts:
            is_level = shares[:, 4:] - shares[:, :-4] < 1e-4 * shares[:, 4:]
        else:
            is_level = shares[:, 4:] - shares[:, 3:-1] < 1e-5
        has_ended = np.logical_or.accumulate(is_level | ~(shares[:, 4:] <= 0.999), axis=1)
        return np.hstack([np.zeros((len(shares), 5), bool), has_ended[:, :-1]])[self.places]


def _solve(
    descent: Descent, penalties: np.ndarray, largest: np.ndarray, grid: _Grid | None, with_freedom: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    loss, l1_ratio, converged = descent.loss, descent.l1_ratio, np.ones(penalties.shape, bool)
    variables, falling = None, np.fmin.accumulate(penalties, axis=1)
    if isinstance(loss, Squares) and l1_ratio in (0, 1):
        variables = _lasso(loss, falling, descent) if l1_ratio else _ridge(loss, falling)
    if variables is None:
        variables, converged = _descended(descent, penalties, largest, grid)
    freedom = np.full(penalties.shape, np.nan)
    for number in np.flatnonzero(with_freedom).tolist():
        freedom[number] = _freedom(loss, number, l1_ratio, variables[number], penalties[number])
    return loss.coefficients(variables), converged, freedom


def _lasso(loss: Squares, penalties: np.ndarray, null: Descent) -> np.ndarray | None:
    """None if rounding has led it astray, as it can among columns that explain each other."""
    tableau, first = Tableau(loss.count, loss.size, 1e-13), np.maximum(null.steepest, penalties[:, :1])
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
    variables = lines[every, after - 1] * (1 - shares)
    variables += lines[every, after] * shares
    variables *= np.abs(variables) > 1e-13 * loss.units[..., None]  # what leaves is zero only to rounding
    # Errors would stay, so the last penalty shows any.
    slopes, last = loss.slopes(variables[:, -1], null.every), penalties[:, -1:]
    errors = np.where(variables[:, -1] != 0, np.abs(slopes - last * tableau.signs), np.abs(slopes) - last)
    is_exact = (errors * (loss.thresholds == 1) <= 10 * null.tolerances).all() and not tableau.is_worn.any()
    return variables if is_exact else None


def _ridge(loss: Squares, penalties: np.ndarray) -> np.ndarray:
    is_used, penalties = loss.thresholds == 1, penalties / loss.units
    vectors, triple = np.zeros((2, loss.count, loss.size, loss.size))  # by rows; and H in their terms
    size = np.linalg.norm(new := loss.right * is_used, axis=1, keepdims=True)
    length, pivot, left = size, np.inf, np.ones_like(size)  # the last is the share of c that the equations miss
    for count in range(1, loss.size + 1):
        vectors[:, count - 1] = np.divide(new, length, out=np.zeros_like(new), where=(length > 0) & (left > _EXACT))
        new, known = (vectors[:, count - 1, None] @ loss.hessian) * is_used[:, None], vectors[:, :count]
        triple[:, count - 1, :count] = (along := new @ known.swapaxes(1, 2))[:, 0]
        new -= along @ known
        new = (new - (new @ known.swapaxes(1, 2)) @ known)[:, 0]  # again, for what rounding left
        pivot = along[:, 0, -1:] + penalties[:, -1:] - length**2 / pivot
        length = np.linalg.norm(new, axis=1, keepdims=True)
        left = np.where(length > _EXACT, left * length / pivot, 0)
        if not (left > _EXACT).any():
            break
    sizes, directions = np.linalg.eigh(triple[:, :count, :count])
    along = size[..., None] * directions[:, :1] / (sizes.clip(0)[:, None] + penalties[..., None])
    return along @ (directions.swapaxes(1, 2) @ vectors[:, :count])


def _descended(
    descent: Descent, penalties: np.ndarray, largest: np.ndarray, grid: _Grid | None
) -> tuple[np.ndarray, np.ndarray]:
    loss, steps = descent.loss, penalties.shape[1]
    variables, converged = np.zeros((loss.count, steps, loss.size)), np.zeros(penalties.shape, bool)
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
        if grid is not None:
            grid.deviances[:, step] = loss.deviances(descent.variables[grid.leading], grid.leading)
            penalties[grid.are_past_the_end()[:, min(step + 1, steps - 1)], step + 1 :] = np.nan
    return variables, converged


def _freedom(loss: Loss, number: int, l1_ratio: float, variables: np.ndarray, penalties: np.ndarray) -> np.ndarray:
    """Along one problem's path."""
    is_penalised, squared = loss.thresholds[number] == 1, penalties * (1 - l1_ratio) / loss.units[number]
    if isinstance(loss, Squares) and not l1_ratio:
        sizes = np.linalg.eigvalsh(loss.hessian[number] * np.outer(is_penalised, is_penalised))
        sizes *= sizes > 1e-14 * sizes[-1]
        return (sizes / (sizes + squared[:, None])).sum(axis=1) + loss.rows.has_intercept
    is_active = (variables != 0) | (loss.thresholds[number] == 0)
    freedom = is_active.sum(axis=1).astype(float)
    for step in np.flatnonzero((squared > 0) & (freedom > 0)):
        places = np.flatnonzero(is_active[step])
        hessian = loss.hessians(variables[[step]], np.array([number]), places[None])[0]
        own = is_penalised[places] * squared[step] + 1e-14 * hessian.diagonal()
        freedom[step] -= np.linalg.inv(hessian + np.diag(own)).diagonal() @ own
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
    found, converged, freedom = _solve(
        descent_of(own, 0), penalties[None], largest[None], None, np.array([with_freedom])
    )
    coefficients = (found[..., 1:] / np.sqrt(sizes)) @ directions.T @ standardised / loss.spreads[number]
    coefficients[..., 0] = found[..., 0] - coefficients @ loss.means[number]
    return coefficients, converged, freedom
