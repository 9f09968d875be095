"""Least squares in every fold, from the fit to all rows.

In the coordinates of a Pool, let U be a model's basis, e its residual, and G a fold's training Gram matrix, which all
models share. Refitting to the training rows moves the fit by

    U (U'GU)^-1 U'Ge,

a solve as small as the model. Holding out one row, of leverage h, this is the familiar e / (1 - h).

Both lose accuracy as the training rows come close to losing a direction, or as the held-out rows come to hold nearly
all of the residual. Such folds are marked unsound, for the caller to refit.
"""

from collections.abc import Iterator, Sequence
from functools import cache

import numpy as np

from modsel.algebra.membership import BATCH, Membership, blocks

LEAST_KEPT = 1e-5  # the least share of any direction that a fold's training rows must hold
_LEAST_RESIDUAL = 1e-10


def leverages(x: np.ndarray, weights: np.ndarray, bases: Sequence[np.ndarray]) -> Iterator[tuple[slice, np.ndarray]]:
    """By block of rows, shaped (models, rows).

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
    for rows in blocks(len(x), len(stacked) + width, least=128):
        coordinates = stacked @ x[rows].T
        out = owner @ np.square(coordinates, out=coordinates)
        if flipped.any():
            out[flipped] += np.einsum("rp,rp->r", x[rows], x[rows])
        out *= weights[rows]
        yield rows, out


def fold_moves(
    x: np.ndarray, weights: np.ndarray, bases: Sequence[np.ndarray], residuals: np.ndarray, membership: Membership
) -> tuple[np.ndarray, np.ndarray]:
    """How far each fit moves, shaped (folds, columns, models), and whether that is sound, (models, folds)."""
    width = x.shape[1]
    moves = np.zeros((membership.count, width, len(bases)))
    sound = np.zeros((len(bases), membership.count), bool)
    for folds in blocks(membership.count, width**2, BATCH):
        grams = membership.grams(x, weights, np.eye(width), folds)
        for model, (basis, residual) in enumerate(zip(bases, residuals, strict=True)):
            both = np.column_stack([basis, residual])
            products = both.T @ (grams.reshape(-1, width) @ both).reshape(len(grams), width, -1)
            move, stable = solve_where_stable(products[:, :-1, :-1], products[:, :-1, -1:])
            left = products[:, -1, -1] - (move[..., 0] * products[:, :-1, -1]).sum(axis=1)
            moves[folds, :, model] = move[..., 0] @ basis.T
            sound[model, folds] = stable & (left >= _LEAST_RESIDUAL * (residual @ residual))
    return moves, sound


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
