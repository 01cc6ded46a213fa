"""Integer arrays on their way to the device."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor


@dataclass(frozen=True)
class Batch:
    """Named tensors on the device, and the lengths of their sequences on the host."""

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
    def of(cls, arrays: dict[str, np.ndarray], lengths: np.ndarray) -> "HostBatch":
        # Each array starts at a multiple of 16 bytes, which compiled kernels assume.
        parts = [padded(array.ravel(), round_up(array.size, 4)) for array in arrays.values()]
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
            start += round_up(size, 4)
        return Batch(tensors, self.lengths)


def padded(array: np.ndarray, length: int, value: int = 0) -> np.ndarray:
    if len(array) == length:
        return array
    return np.concatenate([array, np.full((length - len(array), *array.shape[1:]), value, array.dtype)])


def round_up(value: int, step: int) -> int:
    return -(-value // step) * step
