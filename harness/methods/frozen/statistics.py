"""What is learnt of the training data by counting and averaging, with no gradient. It is saved beside the heads.

Senses and concepts go by hashes of their text, so it also serves a corpus with another inventory.
"""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from safetensors.numpy import load_file, save
from scipy import sparse

from harness.data.inventory import positions_in

_FILE = "memory.safetensors"
# Whitening goes most of the way (0.5), and spares the directions with almost no variance.
_WHITENING_POWER, _VARIANCE_FLOOR = 0.4, 0.1
_ROWS_AT_ONCE = 8192


class TrainingStats(NamedTuple):
    """The arrays of `memory.safetensors`, whose keys are these fields."""

    context_mean: np.ndarray  # layers by units
    context_scale: np.ndarray
    gloss_mean: np.ndarray
    whitening: np.ndarray
    categories: np.ndarray
    concepts: np.ndarray  # every candidate of the training data; the next three have a row for each
    glosses: np.ndarray  # whitened
    prototypes: np.ndarray  # the direction of the sum of its training contexts, or zero
    concept_counts: np.ndarray
    senses: np.ndarray  # the next two have a row for each
    sense_counts: np.ndarray
    sense_documents: np.ndarray

    def write(self, folder: Path) -> None:
        (folder / _FILE).write_bytes(save({name: np.ascontiguousarray(each) for name, each in self._asdict().items()}))

    @classmethod
    def read(cls, folder: Path) -> "TrainingStats":
        return cls(**load_file(folder / _FILE))


def unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True).clip(min=1e-6)


def fit_whitening(glosses: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The mean and the matrix for `whitened`. The matrix is symmetric, so no eigenvector's sign shows in it."""
    mean = glosses.mean(0, dtype=np.float32)
    centred = glosses - mean
    variances, axes = np.linalg.eigh((centred.T @ centred / len(glosses)).astype(np.float64))
    scales = (variances + _VARIANCE_FLOOR * variances.mean()).clip(min=1e-12) ** -_WHITENING_POWER
    return mean, (axes * scales @ axes.T).astype(np.float32)


def whitened(glosses: np.ndarray, mean: np.ndarray, whitening: np.ndarray) -> np.ndarray:
    return unit((glosses - mean) @ whitening).astype(np.float16)


class Tally(NamedTuple):
    """Counts and sums over the gold senses of the training data, as a training instance may see them.

    It sees them without its own document. The heads so learn how far to trust them on a document that is new.
    A cell is an item, such as a sense, in one document in which it is gold.
    """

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

    def sums(self, contexts: np.ndarray, instances: np.ndarray) -> np.ndarray:
        """For each item, the sum of the contexts in which it is gold. `instances` has each pair's context."""
        return _sums(self.items[self.counted], instances[self.counted], self.size, contexts)

    def prototypes(self, contexts: np.ndarray, instances: np.ndarray) -> Iterator[np.ndarray]:
        """Directions of summed contexts, some rows at a time: for each item, then for each cell's item elsewhere."""
        sums = self.sums(contexts, instances)
        instances, cells = instances[self.counted], self.cells[self.counted]
        yield unit(sums)
        shared = self.documents() > 1  # otherwise the difference is only rounding
        order = np.argsort(cells, kind="stable")
        cells, instances = cells[order], instances[order]
        for start in range(0, len(self.cell_items), _ROWS_AT_ONCE):
            owners = self.cell_items[start : start + _ROWS_AT_ONCE]
            in_chunk = slice(*cells.searchsorted([start, start + len(owners)]))
            rest = sums[owners] - _sums(cells[in_chunk] - start, instances[in_chunk], len(owners), contexts)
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
