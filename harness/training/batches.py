"""Sequences as the tensors that a model takes."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
import torch
from torch import Tensor

from harness.core import ragged
from harness.text.sequences import Sequences

# Which of a sequence's final states are averaged into the vector that its head reads.
Readout = Literal["first", "last", "all", "target"]
Arrays = dict[str, np.ndarray]


@dataclass(frozen=True)
class Batch:
    """`tensors` holds the head's labels, and:

    ids, segments, positions   one for each token
    offsets                    where each sequence starts, and the last one ends
    reads, readers             the tokens whose states are read, and the sequence that reads each
    read_counts, weights       for each sequence: how many it reads, and 1 unless it is filler
    """

    tensors: dict[str, Tensor]
    lengths: np.ndarray

    def __getitem__(self, name: str) -> Tensor:
        return self.tensors[name]


@dataclass(frozen=True)
class HostBatch:
    """A batch as one array of integers, so that it reaches a GPU in one copy."""

    values: np.ndarray
    shapes: tuple[tuple[str, tuple[int, ...]], ...]
    lengths: np.ndarray

    @classmethod
    def of(cls, sequences: Sequences, readout: Readout, *, rounded: bool = False, count: int = 0) -> "HostBatch":
        """With `rounded`, filler brings it to `count` sequences and one of a few sizes, which CUDA graphs need."""
        arrays, lengths = _arrays(sequences, readout), sequences.lengths
        if rounded:
            arrays = _with_filler(arrays, readout, max(count, len(sequences)))
            lengths = np.trim_zeros(np.diff(arrays["offsets"]))
        # Each array starts at a multiple of 16 bytes, which compiled kernels assume.
        parts = [_padded(array.ravel(), _round_up(array.size, 4)) for array in arrays.values()]
        shapes = tuple((name, array.shape) for name, array in arrays.items())
        return cls(np.concatenate(parts, dtype=np.int32), shapes, lengths)

    def to(self, device: torch.device) -> Batch:
        return self.viewing(self.copy_into(torch.empty(len(self.values), dtype=torch.int32, device=device)))

    def copy_into(self, buffer: Tensor) -> Tensor:
        values = torch.from_numpy(self.values)
        # From pinned memory the copy waits for nothing, so the host prepares a batch while the GPU runs the last.
        return buffer.copy_(values.pin_memory() if buffer.is_cuda else values, non_blocking=True)

    def viewing(self, buffer: Tensor) -> Batch:
        tensors, start = {}, 0
        for name, shape in self.shapes:
            size = int(np.prod(shape))
            tensors[name] = buffer[start : start + size].view(shape).detach()
            start += _round_up(size, 4)
        return Batch(tensors, self.lengths)


def _arrays(sequences: Sequences, readout: Readout) -> Arrays:
    lengths, starts = sequences.lengths, sequences.offsets[:-1]
    zeros, ones = np.zeros_like(lengths), np.ones_like(lengths)
    first, counts = {
        "first": (zeros, ones),
        "last": (lengths - 1, ones),
        "all": (zeros, lengths),
        "target": (sequences.target_starts, sequences.target_lengths),
    }[readout]
    return {
        "ids": sequences.ids,
        "segments": sequences.segments,
        "positions": ragged.ranges(zeros, lengths),
        "offsets": sequences.offsets,
        "reads": ragged.ranges(starts + first, counts),
        "readers": np.repeat(np.arange(len(lengths)), counts),
        "read_counts": counts,
        "weights": ones,
    } | dict(sequences.labels)


def _with_filler(arrays: Arrays, readout: Readout, count: int) -> Arrays:
    """Filler tokens form a sequence of their own, since attention leaves unowned tokens uninitialised."""
    real = len(arrays["ids"])
    tokens = _round_up(real, max(64, 2 ** (real.bit_length() - 6)))  # at most 3 % more, in a large batch
    reads = tokens if readout == "all" else _round_up(len(arrays["reads"]), count)
    sizes = dict.fromkeys(("ids", "segments", "positions"), tokens) | {"reads": reads}
    filled = {
        name: _padded(array, sizes.get(name, count))
        for name, array in arrays.items()
        if name not in ("offsets", "readers")
    }
    # Filler reads go to one row past the last sequence, which is dropped.
    filled["readers"] = _padded(arrays["readers"], reads, count)
    filled["offsets"] = _padded(arrays["offsets"], count + 2, tokens)
    return filled


def _padded(array: np.ndarray, length: int, value: int = 0) -> np.ndarray:
    if len(array) == length:
        return array
    return np.concatenate([array, np.full((length - len(array), *array.shape[1:]), value, array.dtype)])


def _round_up(value: int, step: int) -> int:
    return -(-value // step) * step
