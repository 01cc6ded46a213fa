"""Lists of unequal length, held as one flat array and the offsets at which each list starts and the last one ends."""

from collections.abc import Iterator

import numpy as np


def offsets_of(counts: np.ndarray) -> np.ndarray:
    offsets = np.zeros(len(counts) + 1, dtype=np.int64)
    np.cumsum(counts, out=offsets[1:])
    return offsets


def owners(offsets: np.ndarray) -> np.ndarray:
    """For each item, the list that holds it."""
    return np.repeat(np.arange(len(offsets) - 1), np.diff(offsets))


def ranges(starts: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """`arange(start, start + count)` for each pair, joined."""
    offsets = offsets_of(counts)
    return np.repeat(starts - offsets[:-1], counts) + np.arange(offsets[-1])


def reduce(operation: np.ufunc, values: np.ndarray, offsets: np.ndarray, *, empty: float) -> np.ndarray:
    """`operation` over each list."""
    filled = np.diff(offsets) > 0
    result = np.full(len(filled), empty, dtype=values.dtype)
    result[filled] = operation.reduceat(values, offsets[:-1][filled])
    return result


def log_softmax(values: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    """Within each list."""
    return values - reduce(np.logaddexp, values, offsets, empty=0)[owners(offsets)]


def first_true(mask: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    """The flat position of each list's first true item, or -1."""
    positions = np.append(np.flatnonzero(mask), len(mask))
    first = positions[np.searchsorted(positions, offsets[:-1])]
    return np.where(first < offsets[1:], first, -1)


def table(values: np.ndarray, counts: np.ndarray, *, empty: int) -> np.ndarray:
    """A row for each list, as wide as the longest."""
    cells = np.full((len(counts), counts.max()), empty, np.result_type(values, empty))
    cells[np.arange(cells.shape[1]) < counts[:, None]] = values
    return cells


def chunks(count: int, size: int = 16_384) -> Iterator[np.ndarray]:
    """The rows of `count` examples, as many at a time as are worth assembling at once."""
    for start in range(0, count, size):
        yield np.arange(start, min(start + size, count))
