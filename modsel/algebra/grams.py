"""Gram matrices X'WX, summed over chunks of rows."""

import numpy as np

from modsel.algebra.chunks import chunks
from modsel.threads import in_threads

_NARROW = 24  # columns, whose products by pairs are few enough to form


def weighted(values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """A row of no weight counts for nothing, even if it is out of range."""
    product = values * weights
    return np.where(weights > 0, product, 0) if np.isnan(product.sum()) else product


def gram(x: np.ndarray, weights: np.ndarray, rows: np.ndarray | None = None) -> np.ndarray:
    """X'WX, over some rows or all."""

    def of(chunk: slice) -> np.ndarray:
        if rows is None:
            return cross_products(x[chunk], weights[chunk])
        return cross_products(
            x.take(rows[chunk], axis=0) if x.flags.c_contiguous else x[rows[chunk]], weights[rows[chunk]]
        )

    parts = in_threads(of, chunks(len(x if rows is None else rows), x.shape[1], least=512))
    return sum(parts, np.zeros((x.shape[1], x.shape[1])))


def grams_under(x: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """X'WX for each row of weights: from the total, where few rows differ from it and they do not dwarf the rest."""
    width = x.shape[1]
    if width <= min(_NARROW, len(weights)):
        total, by_columns = np.zeros((len(weights), width**2)), np.ascontiguousarray(x.T)
        for rows in chunks(len(x), width**2, least=256):
            total += weights[:, rows] @ (by_columns[:, None, rows] * by_columns[:, rows]).reshape(width**2, -1).T
        return total.reshape(-1, width, width)
    most, grams = weights.max(axis=0), np.empty((len(weights), width, width))
    is_near = (weights != most).sum(axis=1) < (weights > 0).sum(axis=1)
    total = gram(x, most) if is_near.any() else np.zeros((width, width))
    for own, found, near in zip(weights, grams, is_near, strict=True):
        found[:] = total - gram(x, most - own, np.flatnonzero(own != most)) if near else 0
        if not near or (found.diagonal() < 1e-4 * total.diagonal()).any():
            found[:] = gram(x, own, np.flatnonzero(own))
    return grams


def cross_products(part: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Of one matrix or a stack. BLAS halves the work when it sees a matrix times itself."""
    if part.shape[-1] < 20 or not weights.min() >= 0:
        return (part.swapaxes(-1, -2) * weights[..., None, :]) @ part
    part = part * np.sqrt(weights)[..., None]
    return part.swapaxes(-1, -2) @ part
