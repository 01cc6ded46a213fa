"""What is learnt of the training data by counting and averaging, with no gradient. It is saved beside the heads.

Senses and concepts go by hashes of their text, so it also serves a corpus with another inventory.
"""

from pathlib import Path
from typing import NamedTuple

import numpy as np
from safetensors.numpy import load_file, save

_FILE = "memory.safetensors"
# Whitening goes most of the way (0.5), and spares the directions with almost no variance.
_WHITENING_POWER, _VARIANCE_FLOOR = 0.4, 0.1


class Memory(NamedTuple):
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
    def read(cls, folder: Path) -> "Memory":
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
