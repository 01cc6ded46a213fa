"""Lists of unequal length, held as one flat array and the offsets at which each list starts and the last one ends."""

from collections.abc import Iterator

import numpy as np


def offsets_of(counts: np.ndarray) -> np.ndarray:
    """The offsets of lists with these lengths: [2, 0, 3] gives [0, 2, 2, 5]."""
    offsets = np.zeros(len(counts) + 1, dtype=np.int64)
    np.cumsum(counts, out=offsets[1:])
    return offsets


def owners(offsets: np.ndarray) -> np.ndarray:
    """For each item, the index of the list that holds it: the offsets [0, 2, 2, 5] give [0, 0, 2, 2, 2]."""
    return np.repeat(np.arange(len(offsets) - 1), np.diff(offsets))


def ranges(starts: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Concatenates `arange(start, start + count)` for each start and count."""
    offsets = offsets_of(counts)
    return np.repeat(starts - offsets[:-1], counts) + np.arange(offsets[-1])


def reduce(operation: np.ufunc, values: np.ndarray, offsets: np.ndarray, *, empty: float) -> np.ndarray:
    """Reduces each list with `operation`, such as `np.add`. An empty list gives `empty`."""
    filled = np.diff(offsets) > 0
    result = np.full(len(filled), empty, dtype=values.dtype)
    result[filled] = operation.reduceat(values, offsets[:-1][filled])
    return result


def log_softmax(values: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    """The log-softmax of each list."""
    return values - reduce(np.logaddexp, values, offsets, empty=0)[owners(offsets)]


def first_true(mask: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    """The flat position of each list's first true item, or -1."""
    positions = np.append(np.flatnonzero(mask), len(mask))
    first = positions[np.searchsorted(positions, offsets[:-1])]
    return np.where(first < offsets[1:], first, -1)


def table(values: np.ndarray, counts: np.ndarray, *, empty: int, width: int | None = None) -> np.ndarray:
    """Pads the lists with `empty` into a matrix that has a row for each, as wide as `width` or else the longest."""
    cells = np.full((len(counts), width or counts.max()), empty, np.result_type(values, empty))
    cells[np.arange(cells.shape[1]) < counts[:, None]] = values
    return cells


def chunks(count: int, size: int = 16_384) -> Iterator[np.ndarray]:
    """Yields the row numbers of `count` examples, in consecutive chunks of at most `size`."""
    for start in range(0, count, size):
        yield np.arange(start, min(start + size, count))
