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
from torch import Tensor

from harness.core.errors import InputError
from harness.runs.execution import Execution, Precision
from harness.training import zero
from harness.training.examples import ExampleBatch
from harness.training.hardware import Hardware
from harness.training.trainable import Trainable


class MicroBatch(NamedTuple):
    rows: np.ndarray
    counts: bool  # false for one that a process runs only because the others are waiting for it


class Processes:
    def __init__(self, execution: Execution, count: int = 1) -> None:
        """Whoever started the processes has set torch's RANK, WORLD_SIZE and so on, unless one runs plainly."""
        if (started := int(os.environ.get("WORLD_SIZE", 1))) != count:
            raise InputError(f"The site asks for {count} process(es), and WORLD_SIZE says {started}.")
        self.count = count
        self.zero_stage = 0 if execution.strategy == "ddp" else int(execution.strategy.removeprefix("zero"))
        self.hardware = Hardware.of(execution)
        self.rank = 0
        # Accelerate keeps its device for the life of the process, and one that runs alone may go on to another site.
        if not self.alone:
            self._accelerator = _join(execution, count, self.zero_stage, self.hardware.device)
            self.rank = self._accelerator.process_index
        if count > 1:
            # Nodes may differ, and all must work alike. Hardware that has one of these has those before it.
            precisions = get_args(Precision)
            own = (self.hardware.token_budget, precisions.index(self.hardware.precision))
            budget, precision = (-self.all_reduce_max(-each) for each in own)
            self.hardware = replace(self.hardware, token_budget=budget, precision=precisions[precision])

    @property
    def alone(self) -> bool:
        return self.count == 1 and not self.zero_stage

    def wrap(
        self, model: torch.nn.Module, optimiser: torch.optim.Optimizer, max_grad_norm: float | None
    ) -> tuple[Any, Any]:
        if self.zero_stage:
            # DeepSpeed clips by itself, and at 1.0 unless told otherwise.
            self._accelerator.deepspeed_plugin.deepspeed_config["gradient_clipping"] = max_grad_norm or 0.0
        return (model, optimiser) if self.alone else self._accelerator.prepare(model, optimiser)

    def micro_batches(self, work: ExampleBatch, model: Trainable, *, training: bool) -> list[MicroBatch]:
        """This process's part of the work, split by the token budget."""
        budget = self.hardware.token_budget
        if self.hardware.autocast and {encoder.path.autocast for encoder in model.encoders()} == {None}:
            budget = max(1, budget // 2)  # a run in 16 bits is taking a pass in fp32, which needs twice the memory

        def split(some: ExampleBatch) -> list[np.ndarray]:
            return some.split_padded(budget, self.hardware.padding_budget) if model.pads else some.split(budget)

        if self.count == 1:
            return [MicroBatch(rows, True) for rows in split(work)]
        mine = share(work.sizes, self.count)[self.rank]
        parts = [MicroBatch(mine[rows], True) for rows in split(work.take(mine))]
        # ZeRO-2 and 3 communicate in every pass, and scoring asks before each whether to stop.
        in_step = self.zero_stage >= 2 or not training
        needed = self.all_reduce_max(len(parts)) if in_step else 1
        return parts + [MicroBatch(work.sizes.argsort()[:1], False)] * (needed - len(parts))

    @contextmanager
    def accumulating(self, wrapped: Any, *, last: bool) -> Iterator[None]:
        """Around a micro-batch's forward and backward passes. DDP and ZeRO-1 exchange gradients only in the last."""
        if self.zero_stage:
            self._accelerator.sync_gradients = last
            wrapped.set_gradient_accumulation_boundary(last)
        with nullcontext() if last or self.zero_stage or self.alone else self._accelerator.no_sync(wrapped):
            yield

    def backward(self, wrapped: Any, loss: Tensor, scale: float | None = None) -> None:
        """`loss` is this process's part of the batch's mean. Gradients are averaged, and must be summed."""
        if self.zero_stage:
            zero.scale_loss(wrapped, scale)
            self._accelerator.backward(loss * self.count)
        else:
            (loss * (self.count * (scale or 1))).backward()

    def update(self, wrapped: Any, optimiser: Any, max_grad_norm: float | None, scale: float | None = None) -> bool:
        """Whether the step was taken. One whose scaled gradients overflow is not, and all processes see that alike."""
        if self.zero_stage:
            return wrapped.was_step_applied()  # in the last backward pass
        if scale:
            gradients = [weight.grad for weight in wrapped.parameters() if weight.grad is not None]
            if not torch.nn.utils.get_total_norm(gradients).isfinite():
                optimiser.zero_grad()
                return False
            torch._foreach_div_(gradients, scale)
        if max_grad_norm is not None:
            torch.nn.utils.clip_grad_norm_(wrapped.parameters(), max_grad_norm)
        optimiser.step()
        optimiser.zero_grad()
        return True

    def all_reduce_sum(self, value: Tensor) -> Tensor:
        """The sum over all processes."""
        return value if self.count == 1 else self._accelerator.reduce(value, "sum")

    def all_reduce_max(self, number: int) -> int:
        """The largest of the processes' numbers."""
        if self.count == 1:
            return number
        return int(self._accelerator.gather(torch.tensor([number], device=self.hardware.device)).max())

    def all_reduce_any(self, *flags: bool) -> list[bool]:
        """For each flag, whether any process has it set."""
        if self.count == 1 or not flags:
            return list(flags)
        return (self.all_reduce_sum(torch.tensor(flags, dtype=torch.int32, device=self.hardware.device)) > 0).tolist()


def share(lengths: np.ndarray, count: int) -> list[np.ndarray]:
    """Each process's rows. They are dealt out and back in order of length, so each gets about as many tokens."""
    turn = np.arange(len(lengths)) % (2 * count)
    owners, order = np.minimum(turn, 2 * count - 1 - turn), np.argsort(-lengths, kind="stable")
    return [order[owners == rank] for rank in range(count)]


def _join(execution: Execution, count: int, zero_stage: int, device: torch.device) -> Any:
    """A wrong set-up raises nothing in Accelerate: it trains alone, or by another strategy. So it is checked here."""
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
    if kind != expected or accelerator.num_processes != count:
        found = f"{kind} on {accelerator.num_processes}"
        raise InputError(f"The site asks for {execution.strategy} on {count} process(es), and Accelerate made {found}.")
    return accelerator


def leave() -> None:
    """Waits for the other processes, if there are any, so that none sees its peer vanish."""
    if torch.distributed.is_initialized():
        torch.distributed.barrier()
        torch.distributed.destroy_process_group()
