"""The processes that train one run together: one alone, or through Accelerate under DDP or DeepSpeed's ZeRO."""

import os
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from datetime import timedelta
from typing import Any, NamedTuple, get_args

import numpy as np
import torch
from accelerate import Accelerator, DistributedDataParallelKwargs, InitProcessGroupKwargs
from accelerate.utils import GradientAccumulationPlugin
from torch import Tensor, nn
from torch.optim import Optimizer

from harness.core.errors import InputError
from harness.runs.execution import Execution, Precision
from harness.training import zero
from harness.training.examples import ExampleBatch
from harness.training.hardware import Hardware
from harness.training.trainable import Trainable


class MicroBatch(NamedTuple):
    """The rows of a batch that go through the model in one pass."""

    rows: np.ndarray
    weight: float  # of its loss: 1, or 0 for one that a process runs only because the others are waiting for it


class Processes:
    """This process's rank and hardware, and its communication with the others that train the same run."""

    def __init__(self, execution: Execution, world_size: int = 1) -> None:
        """Whoever started the processes has set torch's RANK, WORLD_SIZE and so on, unless one runs plainly."""
        if (started := int(os.environ.get("WORLD_SIZE", 1))) != world_size:
            raise InputError(f"The site asks for {world_size} process(es), and WORLD_SIZE says {started}.")
        self.world_size = world_size
        self.zero_stage = 0 if execution.strategy == "ddp" else int(execution.strategy.removeprefix("zero"))
        self.hardware = Hardware.of(execution)
        self.rank = 0
        # Accelerate keeps its device for the life of the process, and one that runs alone may go on to another site.
        if not self.alone:
            self._accelerator = _join(execution, world_size, self.zero_stage, self.hardware.device)
            self.rank = self._accelerator.process_index
        if world_size > 1:
            # Nodes may differ, and all must work alike. Hardware that has one of these has those before it.
            precisions = get_args(Precision)
            own = (self.hardware.token_budget, precisions.index(self.hardware.precision))
            budget, precision = (-self.all_reduce_max(-each) for each in own)
            self.hardware = replace(self.hardware, token_budget=budget, precision=precisions[precision])

    @property
    def alone(self) -> bool:
        return self.world_size == 1 and not self.zero_stage

    def wrap(self, model: nn.Module, optimiser: Optimizer, max_grad_norm: float | None) -> tuple[nn.Module, Optimizer]:
        """Returns the model and the optimiser as DDP or ZeRO holds them."""
        if self.zero_stage:
            # DeepSpeed clips by itself, and at 1.0 unless told otherwise.
            self._accelerator.deepspeed_plugin.deepspeed_config["gradient_clipping"] = max_grad_norm or 0.0
        return (model, optimiser) if self.alone else self._accelerator.prepare(model, optimiser)

    def micro_batches(self, batch: ExampleBatch, model: Trainable, *, training: bool) -> list[MicroBatch]:
        """Returns this process's part of the batch, split by the token budget."""
        if self.world_size == 1:
            return [MicroBatch(rows, 1.0) for rows in model.split(batch, self.hardware)]
        mine = share(batch.sizes, self.world_size)[self.rank]
        parts = [MicroBatch(mine[rows], 1.0) for rows in model.split(batch.take(mine), self.hardware)]
        # ZeRO-2 and 3 communicate in every pass, and scoring asks before each whether to stop.
        in_step = self.zero_stage >= 2 or not training
        needed = self.all_reduce_max(len(parts)) if in_step else 1
        return parts + [MicroBatch(batch.sizes.argsort()[:1], 0.0)] * (needed - len(parts))

    @contextmanager
    def accumulating(self, wrapped: nn.Module, *, last: bool) -> Iterator[None]:
        """Wraps a micro-batch's forward and backward passes. DDP and ZeRO-1 exchange gradients only in the last."""
        if self.zero_stage:
            self._accelerator.sync_gradients = last
            wrapped.set_gradient_accumulation_boundary(last)  # type: ignore[operator]
        with nullcontext() if last or self.zero_stage or self.alone else self._accelerator.no_sync(wrapped):
            yield

    def backward(self, wrapped: nn.Module, loss: Tensor, scale: float | None = None) -> None:
        """Runs the backward pass of this process's part of the loss, scaled since gradients get averaged."""
        if self.zero_stage:
            zero.scale_loss(wrapped, scale)
            self._accelerator.backward(loss * self.world_size)
        else:
            (loss * (self.world_size * (scale or 1))).backward()

    def all_reduce_sum(self, value: Tensor) -> Tensor:
        """The sum over all processes."""
        return value if self.world_size == 1 else self._accelerator.reduce(value, "sum")

    def all_reduce_max(self, number: int) -> int:
        """The largest of the processes' numbers."""
        if self.world_size == 1:
            return number
        return int(self._accelerator.gather(torch.tensor([number], device=self.hardware.device)).max())

    def all_reduce_any(self, *flags: bool) -> list[bool]:
        """For each flag, whether any process has it set."""
        if self.world_size == 1 or not flags:
            return list(flags)
        return (self.all_reduce_sum(torch.tensor(flags, dtype=torch.int32, device=self.hardware.device)) > 0).tolist()


def share(lengths: np.ndarray, world_size: int) -> list[np.ndarray]:
    """Each process's rows. They are dealt out and back in order of length, so each gets about as many tokens."""
    turn = np.arange(len(lengths)) % (2 * world_size)
    owners, order = np.minimum(turn, 2 * world_size - 1 - turn), np.argsort(-lengths, kind="stable")
    return [order[owners == rank] for rank in range(world_size)]


def _join(execution: Execution, world_size: int, zero_stage: int, device: torch.device) -> Any:
    """Joins the other processes, and checks the result, since Accelerate raises nothing for a wrong set-up."""
    on_gpu = device.type == "cuda"
    # Accelerate has no way to pass the option that replaces it.
    warnings.filterwarnings("ignore", "`broadcast_buffers` is deprecated", FutureWarning)
    patience = timedelta(minutes=execution.stall_minutes)
    handlers = [
        InitProcessGroupKwargs(backend="nccl" if on_gpu else "gloo", timeout=patience),
        # Buffers never change, and sending them would make every forward pass wait for the other processes.
        DistributedDataParallelKwargs(broadcast_buffers=False, gradient_as_bucket_view=True),
    ]
    # The model applies autocast itself, so that it can also be run before it is wrapped.
    accelerator = Accelerator(
        cpu=not on_gpu and not zero_stage,
        mixed_precision="no",
        # Left out, these are read from the environment, and the first would silently divide every loss.
        gradient_accumulation_plugin=GradientAccumulationPlugin(num_steps=1),
        dynamo_backend="no",
        deepspeed_plugin=zero.plugin(zero_stage, device) if zero_stage else None,
        kwargs_handlers=handlers,
    )
    if zero_stage:
        zero.load_encoders_whole()
    kind = accelerator.distributed_type.value
    expected = "DEEPSPEED" if zero_stage else "MULTI_GPU" if on_gpu else "MULTI_CPU"
    if kind != expected or accelerator.num_processes != world_size:
        asked, found = f"{execution.strategy} on {world_size}", f"{kind} on {accelerator.num_processes}"
        raise InputError(f"The site asks for {asked} process(es), and Accelerate made {found}.")
    return accelerator


def leave() -> None:
    """Waits for the other processes, if there are any, so that none sees its peer vanish."""
    if torch.distributed.is_initialized():
        torch.distributed.barrier()
        torch.distributed.destroy_process_group()
