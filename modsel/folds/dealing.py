"""Deal rows, or whole groups of them, into folds of even size and mix."""

import numpy as np

_PLACED = 12  # for each fold, so many of the largest groups are placed one by one
_JITTER = 0.5  # the SD of the log of the noise in their order, which makes repeats differ


def deal(n: int, k: int, generator: np.random.Generator, strata: np.ndarray | None = None) -> np.ndarray:
    """A fold for each row. Rows are lined up with their likes, in random order, and dealt out like cards."""
    order = generator.permutation(n)
    if strata is not None:
        order = order[np.argsort(strata[order].astype(np.min_scalar_type(strata.max())), kind="stable")]
    ids = np.empty(n, np.intp)
    ids[order] = np.tile(np.arange(k), n // k + 1)[:n]
    return ids


def deal_groups(
    groups: np.ndarray,
    k: int,
    repeats: int,
    generator: np.random.Generator,
    strata: np.ndarray | None = None,
    counts: np.ndarray | None = None,
) -> np.ndarray:
    """A fold for each group, shaped (repeats, groups). `counts` are the observations in each row, if not one.

    The largest groups go, one at a time, where they upset the balance least. The rest fill what room is left.
    """
    sizes = np.bincount(groups, counts)
    by_size = np.argsort(-sizes, kind="stable")
    large, small = by_size[: _PLACED * k], by_size[_PLACED * k :]
    ids = np.empty((repeats, len(sizes)), np.min_scalar_type(-k))
    ids[:, large] = _place(_loads(groups, large, strata, counts), k, repeats, generator)
    if len(small):
        mix = np.zeros(len(sizes)) if strata is None else np.bincount(groups, strata) / np.bincount(groups)
        for own in ids:
            room = _room(np.bincount(own[large], sizes[large], k), float(sizes[small].sum()))
            line = small[np.lexsort((generator.random(len(small)), -sizes[small], -mix[small]))]
            own[line] = _cards(room, len(small), generator)
    return ids


def _loads(groups: np.ndarray, some: np.ndarray, strata: np.ndarray | None, counts: np.ndarray | None) -> np.ndarray:
    """For some groups, their shares of all observations and of each stratum's, shaped (groups, 1 + strata)."""
    sizes = np.bincount(groups, counts)
    overall = sizes[some, None] / sizes.sum()
    if strata is None:
        return overall
    place = np.full(len(sizes), len(some))  # the others share one place, which is then dropped
    place[some] = np.arange(len(some))
    width = int(strata.max()) + 1
    table = np.bincount(place[groups] * width + strata, counts, (len(some) + 1) * width).reshape(-1, width)
    return np.column_stack([overall, table[:-1] / np.maximum(table.sum(axis=0), 1) / np.sqrt(width)])


def _place(loads: np.ndarray, k: int, repeats: int, generator: np.random.Generator) -> np.ndarray:
    """Each group joins the fold where it adds least to the sum of squared loads. All repeats go in step."""
    noise = np.exp(_JITTER * generator.standard_normal((repeats, len(loads))))
    order = np.argsort(-np.linalg.norm(loads, axis=1) * noise, axis=1)
    held, ids = np.zeros((repeats, k, loads.shape[1])), np.empty(order.shape, np.intp)
    every = np.arange(repeats)
    for turn in order.T:
        load = loads[turn]
        ids[every, turn] = folds = (held @ load[..., None])[..., 0].argmin(axis=1)
        held[every, folds] += load
    return ids


def _room(held: np.ndarray, more: float) -> np.ndarray:
    """Each fold's share of `more` observations, which raises the emptiest to one level."""
    rising = np.sort(held)
    level = ((more + rising.cumsum()) / np.arange(1, len(held) + 1)).min()
    return np.maximum(level - held, 0) / more


def _cards(shares: np.ndarray, count: int, generator: np.random.Generator) -> np.ndarray:
    """Folds for a line of `count` groups, such that each fold's share is spread evenly along it."""
    hands = np.diff(np.round(count * np.append(0, shares.cumsum())).astype(np.intp))
    folds = np.arange(len(shares)).repeat(hands)
    turns = np.arange(count) - (hands.cumsum() - hands)[folds]
    return folds[np.argsort((turns + generator.random(count)) / hands[folds])]
