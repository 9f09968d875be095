"""Slices of work that are small enough for the cache, or for a bound on memory."""

from collections.abc import Iterator

CACHE = 2**16  # values in a chunk that should stay in the processor's cache
BATCH = 2**21  # values in a batch that bounds memory


def chunks(count: int, width: int, budget: int = CACHE, least: int = 1) -> Iterator[slice]:
    """Slices of range(count), such that `width` values for each entry fit the budget."""
    step = max(least, budget // max(width, 1))
    return (slice(start, min(start + step, count)) for start in range(0, count, step))
