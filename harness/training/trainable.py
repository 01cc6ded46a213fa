"""All that the loop knows of a model, and the default loss. What it knows of the data is in `examples.py`."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import Generic, TypeVar

import numpy as np
import torch
from torch import Tensor, nn

from harness.core.costs import Cost
from harness.core.errors import InputError
from harness.training.batches import HostBatch
from harness.training.examples import NO_ENCODER, ExampleBatch, Examples
from harness.training.hardware import Hardware

# The logit of a cell that holds no candidate. It is finite, so that a row of them gives no NaN.
IMPOSSIBLE = -1e30

B = TypeVar("B", bound=ExampleBatch)
Inputs = TypeVar("Inputs")


def cross_entropy(logits: Tensor, labels: Tensor) -> Tensor:
    """The loss of each row. Its label is the gold column, or a row of 0 and 1 whose gold cells count together."""
    if labels.dim() == 1:
        return nn.functional.cross_entropy(logits, labels, reduction="none")
    return logits.logsumexp(1) - logits.masked_fill(labels == 0, IMPOSSIBLE).logsumexp(1)


class Trainable(nn.Module, Generic[B, Inputs]):
    """A model that the loop can train. A subclass writes `inputs`, `summed_loss` and `scores`.

    `B` is the kind of batch that its examples give, and `Inputs` is what it makes of one on the device. The other
    methods are hooks for speed, whose defaults suit a model that computes in fp32.

    For DDP and ZeRO, each pass in training must reach every trainable weight, and only by calling its module.
    Parameters are saved, and buffers are not.
    """

    def __init__(self) -> None:
        super().__init__()
        self.loss: Callable[[Tensor, Tensor], Tensor] = cross_entropy  # a method's own `loss` replaces it

    def inputs(self, batch: B, device: torch.device) -> Inputs:
        """Turns a micro-batch into the argument of `summed_loss` and `scores`, with its tensors on `device`."""
        raise NotImplementedError

    def summed_loss(self, inputs: Inputs) -> Tensor:
        """Returns the sum of the micro-batch's `example_losses`. The step divides it by the whole batch's size."""
        raise NotImplementedError

    def scores(self, inputs: Inputs) -> Tensor:
        """Returns a row of scores in fp32 for each example, of the width that `predict` was asked for."""
        raise NotImplementedError

    def forward(self, inputs: Inputs) -> Tensor:
        """Gives the loss in training mode, and otherwise the scores. DDP and ZeRO wrap only this method."""
        return self.summed_loss(inputs) if self.training else self.scores(inputs)

    def example_losses(self, logits: Tensor, labels: Tensor) -> Tensor:
        """Applies the method's loss, and returns one value for each row of `logits`."""
        losses = self.loss(logits, labels.long())
        if losses.shape != logits.shape[:1]:
            raise InputError(
                f"`loss` must give one value for each row of logits, and gave shape {tuple(losses.shape)}."
            )
        return losses

    def cost(self, batch: B) -> Cost:
        """Returns the tokens and FLOPs of a forward pass over the batch. What stays 0 is left out of the results."""
        return Cost()

    def split(self, batch: B, hardware: Hardware) -> list[np.ndarray]:
        """Returns the rows of each micro-batch, so that each fits the hardware's token budget."""
        return batch.split(hardware.token_budget)

    def prepare_for_scoring(self, examples: Examples[B], hardware: Hardware) -> None:
        """Moves the model to the device. It is called before each set of examples, so a repeat should be quick."""
        self.to(hardware.device)

    def stored_parameters(self) -> dict[str, nn.Parameter]:
        """Returns the weights to save, by their stored names. Frozen ones that are built again may be left out."""
        return dict(self.named_parameters())

    def write_config(self, folder: Path) -> None:
        """Writes whatever else is needed to build the model again into the folder of its weights."""

    @property
    def path_name(self) -> str:
        """How the model computes, as a run's provenance records it."""
        return NO_ENCODER

    @property
    def in_fp16(self) -> bool:
        """Whether the model computes in fp16. If so, the step scales its loss, and repeats an overflow `in_fp32`."""
        return False

    def in_fp32(self) -> AbstractContextManager[None]:
        """Returns a context in which mixed precision is off."""
        return nullcontext()

    def uncompiled(self) -> AbstractContextManager[None]:
        """Returns a context in which `torch.compile` is off."""
        return nullcontext()

    @property
    def supports_cuda_graphs(self) -> bool:
        """Whether a step on a `fixed_shape_batch` can be recorded as a CUDA graph."""
        return False

    def fixed_shape_batch(self, batch: B, size: int) -> HostBatch:
        """Returns the batch with filler that brings it to `size` examples, and to one of a few shapes."""
        raise NotImplementedError
