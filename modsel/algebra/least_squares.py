"""Least squares in every fold, from the fit to all rows.

In the coordinates of a Pool, let U be a model's basis, e its residual, and G a fold's training Gram matrix, which all
models share. Refitting to the training rows moves the fit by

    U (U'GU)^-1 U'Ge,

a solve as small as the model. Where a fold holds out fewer rows than that, with basis rows V and residuals r, the same
move is -U V'(I - VV')^-1 r, a solve as small as the fold. For one row, of leverage h, the held-out residual is the
familiar r / (1 - h).

A held-out row's prediction has the variance x'U (U'GU)^-1 U'x, for errors of variance 1. By the held-out rows, that is
the diagonal of (I - VV')^-1, less 1, over the row's weight.

These lose accuracy as the training rows come close to losing a direction, or as the held-out rows come to hold nearly
all of the residual. Such folds are marked unsound, for the caller to refit.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import cache, partial

import numpy as np

from modsel.algebra.chunks import BATCH, CACHE, chunks
from modsel.algebra.membership import Membership
from modsel.threads import in_threads

LEAST_KEPT = 1e-5  # the least share of any direction that a fold's training rows must hold
LEAST_RESIDUAL = 1e-10

Pins = Callable[[slice], np.ndarray]  # for some folds, a matrix each


def leverages(x: np.ndarray, weights: np.ndarray, bases: Sequence[np.ndarray]) -> Iterator[tuple[slice, np.ndarray]]:
    """By chunk of rows, shaped (models, rows).

    On many rows, a model that spans most of the pool takes the pool's leverage less that of its complement.
    """
    width = x.shape[1]
    flipped = np.array([2 * basis.shape[1] > width and len(x) > 100 * width for basis in bases])
    parts = [
        np.linalg.qr(basis, mode="complete")[0][:, basis.shape[1] :] if flip else basis
        for basis, flip in zip(bases, flipped, strict=True)
    ]
    stacked = np.hstack(parts).T
    owner = np.repeat(np.diag(1.0 - 2 * flipped), [part.shape[1] for part in parts], axis=1)

    def of(rows: slice) -> tuple[slice, np.ndarray]:
        coordinates = stacked @ x[rows].T
        out = owner @ np.square(coordinates, out=coordinates)
        if flipped.any():
            out[flipped] += np.einsum("rp,rp->r", x[rows], x[rows])
        out *= weights[rows]
        return rows, out

    return in_threads(of, chunks(len(x), len(stacked) + width, 2 * CACHE, least=128))


def fold_moves(
    x: np.ndarray,
    weights: np.ndarray,
    bases: Sequence[np.ndarray],
    residuals: np.ndarray,
    membership: Membership,
    pins: Pins | None = None,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """How far each fit moves, shaped (folds, columns, models); then its residual sum, and whether it is sound.

    The last two are shaped (models, folds). `pins` are added to the Gram matrices, to hold lost directions still.
    """
    moves = np.zeros((membership.count, x.shape[1], len(bases)))
    sums, sound = np.zeros((len(bases), membership.count)), np.zeros((len(bases), membership.count), bool)
    solve: Callable[..., Iterator[tuple]] = (
        _by_held_out_rows if pins is None and _holds_few_rows(membership, x) else partial(_by_grams, pins=pins)
    )
    for model, folds, move, left, stable in solve(x, weights, bases, residuals, membership):
        moves[folds, :, model], sums[model, folds] = move @ bases[model].T, left
        sound[model, folds] = stable & (left >= LEAST_RESIDUAL * (residuals[model] @ residuals[model]))
    return moves, sums, sound


def _holds_few_rows(membership: Membership, x: np.ndarray) -> bool:
    return membership.kept is None and 2 * membership.cells.sizes.max() < x.shape[1]


def held_out_variances(
    x: np.ndarray, weights: np.ndarray, bases: Sequence[np.ndarray], membership: Membership
) -> np.ndarray:
    """Shaped (models, cells). Those of unsound folds hold anything."""
    variances, width = np.zeros((len(bases), membership.ids.size)), x.shape[1]
    if _holds_few_rows(membership, x):
        for _, cells in membership.cells.panels(width, whole=True):
            rows = membership.rows_of(cells)
            for own, basis in zip(variances, bases, strict=True):
                held = x.take(rows, axis=0) @ basis * np.sqrt(weights.take(rows))[..., None]
                inverse = _inverses(np.eye(rows.shape[1]) - held @ held.swapaxes(1, 2))
                own[cells] = (inverse.diagonal(axis1=1, axis2=2) - 1) / weights.take(rows)
        return variances

    first, last = np.flatnonzero(membership.cells.sizes)[[0, -1]]  # the membership may be only some repeats
    for some in chunks(last + 1 - first, len(bases) * width**2, BATCH):
        folds = slice(first + some.start, first + some.stop)
        grams = membership.grams(x, weights, np.eye(width), folds)
        inverses = [_inverses(basis.T @ grams @ basis) for basis in bases]
        for panel, cells in membership.cells.panels(width, folds):
            rows = x.take(membership.rows_of(cells), axis=0)  # (folds, rows, columns)
            for own, basis, inverse in zip(variances, bases, inverses, strict=True):
                held = rows @ basis
                own[cells] = np.einsum("frc,frc->fr", held @ inverse[panel - folds.start], held)
    return variances


def _inverses(shares: np.ndarray) -> np.ndarray:
    """The small addition keeps a fold that has lost a direction from stopping the others."""
    return np.linalg.inv(shares + 1e-13 * np.eye(shares.shape[1]))


def _by_grams(
    x: np.ndarray,
    weights: np.ndarray,
    bases: Sequence[np.ndarray],
    residuals: np.ndarray,
    membership: Membership,
    pins: Pins | None,
) -> Iterator[tuple]:
    """A model, some folds, their moves in U, their training rows' residual sums, and whether the solves were stable."""
    width = x.shape[1]
    for folds in chunks(membership.count, width**2, BATCH):
        grams = membership.grams(x, weights, np.eye(width), folds)
        grams = grams if pins is None else grams + pins(folds)
        for model, (basis, residual) in enumerate(zip(bases, residuals, strict=True)):
            both = np.column_stack([basis, residual])
            products = both.T @ (grams.reshape(-1, width) @ both).reshape(len(grams), width, -1)
            move, stable = solve_where_stable(products[:, :-1, :-1], products[:, :-1, -1:])
            left = products[:, -1, -1] - (move[..., 0] * products[:, :-1, -1]).sum(axis=1)
            yield model, folds, move[..., 0], left, stable


def _by_held_out_rows(
    x: np.ndarray, weights: np.ndarray, bases: Sequence[np.ndarray], residuals: np.ndarray, membership: Membership
) -> Iterator[tuple]:
    for folds, cells in membership.cells.panels(x.shape[1], whole=True):
        rows = membership.rows_of(cells)
        part = (x.take(rows, axis=0) * np.sqrt(weights.take(rows))[..., None]).reshape(rows.size, -1)
        for model, (basis, residual) in enumerate(zip(bases, residuals, strict=True)):
            own, errors = (part @ basis).reshape(*rows.shape, -1), (part @ residual).reshape(*rows.shape, 1)
            held, stable = solve_where_stable(np.eye(rows.shape[1]) - own @ own.swapaxes(1, 2), errors)
            left = residual @ residual - (held * errors).sum(axis=(1, 2))
            yield model, folds, -(held.swapaxes(1, 2) @ own)[:, 0], left, stable


def solve_where_stable(shares: np.ndarray, right: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Solve a stack of systems that are near the identity unless a direction is lost, and say where none is.

    A lost direction blows up the solution for almost any right side, so two fixed ones ride along as probes.
    """
    size, width = shares.shape[1], right.shape[2]
    sides = np.empty((len(shares), size, width + 2))
    sides[..., :width], sides[..., width:] = right, _probes(size)
    try:
        solved = np.linalg.solve(shares + 1e-15 * np.eye(size), sides)
    except np.linalg.LinAlgError:
        return np.zeros_like(sides[..., :width]), np.zeros(len(shares), bool)
    stable = np.abs(solved[..., width:]).max(axis=(1, 2), initial=0) < 1 / LEAST_KEPT
    solved[~stable] = 0
    return solved[..., :width], stable


@cache
def _probes(size: int) -> np.ndarray:
    return np.random.default_rng(0).normal(size=(size, 2))
