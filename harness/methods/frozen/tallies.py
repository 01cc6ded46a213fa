"""Counts and sums over the gold senses of the training data, as a training instance may see them.

It sees them without its own document. The heads so learn how far to trust them on a document that is new.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from scipy import sparse

from harness.data.inventory import positions_in
from harness.methods.frozen.memory import unit

_ROWS_AT_ONCE = 8192


class Tally(NamedTuple):
    """A cell is an item, such as a sense, in one document in which it is gold."""

    items: np.ndarray  # each (instance, candidate) pair's
    cells: np.ndarray  # each pair's cell, or -1
    cell_items: np.ndarray
    counted: np.ndarray  # the pairs that count
    size: int  # the number of items

    @classmethod
    def of(cls, items: np.ndarray, documents: np.ndarray, counted: np.ndarray, size: int) -> "Tally":
        places = documents * size + items
        cells = np.unique(places[counted])
        return cls(items, positions_in(pa.array(places), pa.array(cells)), cells % size, counted, size)

    def counts(self) -> np.ndarray:
        return np.bincount(self.items[self.counted], minlength=self.size)

    def documents(self) -> np.ndarray:
        return np.bincount(self.cell_items, minlength=self.size)

    def counts_elsewhere(self) -> np.ndarray:
        """For each pair, outside its own document."""
        own = np.bincount(self.cells[self.counted], minlength=len(self.cell_items) + 1)
        return self.counts()[self.items] - own[self.cells]

    def documents_elsewhere(self) -> np.ndarray:
        return self.documents()[self.items] - (self.cells >= 0)

    def prototypes(self, contexts: np.ndarray, instances: np.ndarray) -> Iterator[np.ndarray]:
        """Directions of summed contexts, some rows at a time: for each item, then for each cell's item elsewhere."""
        instances, items, cells = (each[self.counted] for each in (instances, self.items, self.cells))
        sums = _sums(items, instances, self.size, contexts)
        yield unit(sums)
        shared = self.documents() > 1  # otherwise the difference is only rounding
        order = np.argsort(cells, kind="stable")
        cells, instances = cells[order], instances[order]
        for start in range(0, len(self.cell_items), _ROWS_AT_ONCE):
            owners = self.cell_items[start : start + _ROWS_AT_ONCE]
            inside = slice(*cells.searchsorted([start, start + len(owners)]))
            rest = sums[owners] - _sums(cells[inside] - start, instances[inside], len(owners), contexts)
            yield unit(rest) * shared[owners, None]

    def prototype_rows(self) -> np.ndarray:
        """Each pair's, among the `prototypes`."""
        return np.where(self.cells < 0, self.items, self.size + self.cells)


def _sums(groups: np.ndarray, rows: np.ndarray, size: int, vectors: np.ndarray) -> np.ndarray:
    sums = np.zeros((size, vectors.shape[1]), np.float32)
    for start in range(0, len(rows), _ROWS_AT_ONCE):
        some = slice(start, start + _ROWS_AT_ONCE)
        present, places = np.unique(groups[some], return_inverse=True)
        members = sparse.csr_array((np.ones(len(places), np.float32), (places, np.arange(len(places)))))
        sums[present] += members @ vectors[rows[some]].astype(np.float32)
    return sums
