"""CUDA graphs, which keep a GPU busy when steps are so small that it would wait for Python."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from harness.training.batches import Batch, HostBatch


class CudaGraphs:
    """Replays `step` as a CUDA graph, one for each shape of batch, so that the host launches one thing a step."""

    def __init__(self, step: Callable[[Batch], Tensor], device: torch.device) -> None:
        self._step, self._device = step, device
        self._seen: set[Any] = set()
        self._graphs: dict[Any, tuple[torch.cuda.CUDAGraph, Tensor, Tensor]] = {}
        # No graph's memory is needed after its replay, so all share one pool.
        self._pool = torch.cuda.graph_pool_handle()
        self._stream = torch.cuda.Stream(device)

    def __call__(self, host: HostBatch) -> Tensor:
        shape = host.shapes
        if shape not in self._seen:
            # The first step of a shape runs as usual: compiling and first-use set-up cannot be recorded.
            self._seen.add(shape)
            return self._on_side_stream(lambda: self._step(host.to(self._device)))
        if shape not in self._graphs:
            self._graphs[shape] = self._on_side_stream(lambda: self._record(host))
        graph, inputs, output = self._graphs[shape]
        host.copy_into(inputs)
        graph.replay()
        return output.clone()

    def _record(self, host: HostBatch) -> tuple[torch.cuda.CUDAGraph, Tensor, Tensor]:
        inputs = torch.empty(len(host.values), dtype=torch.int32, device=self._device)
        graph = torch.cuda.CUDAGraph()
        # Not `torch.cuda.graph`, which empties the allocator's cache each time.
        graph.capture_begin(self._pool)
        try:
            output = self._step(host.viewing(inputs))
        finally:
            graph.capture_end()
        return graph, inputs, output

    def _on_side_stream(self, action: Callable[[], Any]) -> Any:
        """Runs `action` on one side stream. The default one cannot be recorded, and autograd expects only one."""
        torch.cuda.synchronize(self._device)
        with torch.cuda.stream(self._stream):
            result = action()
        torch.cuda.synchronize(self._device)
        return result
