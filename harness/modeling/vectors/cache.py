"""Vectors by the content that they were made from, so that every run, seed and corpus with that content shares them.

A store is a folder of the cache with an entry for each block of work. Entries are added and never changed.
"""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from harness.core.costs import Cost
from harness.data.cache import Tables, read_entry
from harness.data.inventory import positions_in


class VectorBlock(NamedTuple):
    """A row for each vector. Rows that came from one sequence each bear its whole cost."""

    keys: np.ndarray
    values: np.ndarray  # rows by layers by units
    sequences: np.ndarray  # a hash of the sequence that was encoded
    costs: np.ndarray  # rows by the fields of Cost

    def tables(self) -> Tables:
        # As one row, since Arrow files are written in batches of rows, and only a whole array maps without a copy.
        columns = [pa.ListArray.from_arrays([0, each.size], each.ravel()) for each in self]
        return {"block": pa.table([*columns, [self.values.shape]], [*self._fields, "shape"])}

    @classmethod
    def from_tables(cls, tables: Tables) -> "VectorBlock":
        keys, values, sequences, costs, shape = (column[0].values.to_numpy() for column in tables["block"].columns)
        return cls(keys, values.reshape(shape), sequences, costs.reshape(len(keys), -1))


def stored_blocks(store: Path) -> list[VectorBlock]:
    return [VectorBlock.from_tables(read_entry(entry)) for entry in sorted(store.glob("[!.]*/"))]


@dataclass(frozen=True)
class Vectors:
    """A list of vectors, which stay memory-mapped in their blocks."""

    blocks: list[VectorBlock]
    rows: np.ndarray  # for each vector, its row in the blocks together, or -1 if none holds it
    last_layers: int

    @classmethod
    def of(cls, keys: np.ndarray, blocks: list[VectorBlock], last_layers: int) -> "Vectors":
        known = pa.chunked_array([block.keys for block in blocks], pa.int64()).combine_chunks()
        return cls(blocks, positions_in(pa.array(keys), known), last_layers)

    def __len__(self) -> int:
        return len(self.rows)

    def take(self, items: np.ndarray) -> np.ndarray:
        """Items by layers by units, in half precision."""
        return self._gather(items, lambda block: block.values[:, -self.last_layers :])

    def cost(self) -> Cost:
        """What it takes to make them with an empty cache."""
        if not len(self):
            return Cost()
        items = np.unique(self._gather(np.arange(len(self)), lambda block: block.sequences), return_index=True)[1]
        tokens, *rest = self._gather(items, lambda block: block.costs).sum(0).tolist()
        return Cost(round(tokens), *rest)

    def _gather(self, items: np.ndarray, column: Callable[[VectorBlock], np.ndarray]) -> np.ndarray:
        rows, ends = self.rows[items], np.cumsum([len(block.keys) for block in self.blocks])
        numbers, first = np.searchsorted(ends, rows, "right"), column(self.blocks[0])
        found = np.empty((len(rows), *first.shape[1:]), first.dtype)
        order = np.argsort(numbers, kind="stable")
        present, starts = np.unique(numbers[order], return_index=True)
        for number, places in zip(present.tolist(), np.split(order, starts[1:]), strict=False):
            found[places] = column(self.blocks[number])[rows[places] - ends[number]]
        return found
