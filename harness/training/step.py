"""One optimiser step, from a batch to updated weights.

The batch is shared among the processes and split into micro-batches. `TrainStep._try_step` runs them, and the model's
`summed_loss` (see `trainable.py`) computes the loss of each.
"""

import logging
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from harness.training.batches import Batch
from harness.training.cuda_graphs import CudaGraphs
from harness.training.distributed import Processes
from harness.training.examples import ExampleBatch
from harness.training.recipe import Recipe
from harness.training.trainable import Trainable

# Past this, a step keeps a GPU busy by itself, and a graph would only hold memory.
MAX_GRAPH_TOKENS = 16_384
GROWTH_INTERVAL = 2000  # steps with no overflow, after which the loss scale doubles
_MAX_SCALE = 2.0**24
_PROBE_STRIDE = 7  # shares no factor with the width of a head, so that it meets every unit

logger = logging.getLogger(__name__)


@dataclass
class LossScale:
    """Dynamic loss scaling, which keeps small gradients from vanishing in fp16.

    torch's `GradScaler` skips a step that overflows, and cannot see gradients that ZeRO has sharded. Here the step is
    repeated at a lower scale, under every strategy, so that each batch is learnt from whatever the precision.
    """

    value: float = 2.0**16
    steady_steps: int = 0

    def after_step(self, value: float) -> None:
        """Takes the scale at which a step fitted."""
        self.steady_steps = self.steady_steps + 1 if value == self.value else 0
        self.value = value
        if self.steady_steps == GROWTH_INTERVAL:
            self.value, self.steady_steps = min(2 * value, _MAX_SCALE), 0


class TrainStep:
    """Takes optimiser steps. It holds the model, the model as DDP or ZeRO has `wrapped` it, and the optimiser."""

    def __init__(self, model: Trainable, recipe: Recipe, processes: Processes) -> None:
        self.model, self._recipe, self._processes = model, recipe, processes
        self._hardware = processes.hardware
        self.loss_scale = LossScale()
        self._graphs = None
        if self._hardware.runs_kernels and processes.alone and recipe.optimizer == "adamw":
            self._graphs = CudaGraphs(self._graph_step, self._hardware.device)
        self._plain_optimiser = self._optimiser()
        self.wrapped, self.optimiser = processes.wrap(model, self._plain_optimiser, recipe.max_grad_norm)

    @property
    def uses_graphs(self) -> bool:
        return self._graphs is not None and self.model.supports_cuda_graphs

    @property
    def path_name(self) -> str:
        return f"{self.model.path_name}, CUDA graphs" if self.uses_graphs else self.model.path_name

    def __call__(self, batch: ExampleBatch, learning_rate: float, dropout_seed: int) -> Tensor:
        """Takes a step, and returns the batch's mean loss. Only in fp16 does it wait for the device."""
        self._set_learning_rate(learning_rate)
        if not self.model.training:
            self.wrapped.train()
        small = batch.sizes.sum() <= min(self._hardware.token_budget, MAX_GRAPH_TOKENS)
        if self._graphs and self.uses_graphs and small:
            self._seed(dropout_seed)
            return self._graphs(self.model.fixed_shape_batch(batch, self._recipe.batch_size))
        return self._step(batch, dropout_seed, self.loss_scale)

    def _step(self, batch: ExampleBatch, dropout_seed: int, loss_scale: LossScale) -> Tensor:
        """Tries the step once, or in fp16, at ever lower loss scales until it does not overflow."""
        if not self.model.in_fp16:
            return self._try_step(batch, dropout_seed, None)[0]
        scale = loss_scale.value
        while scale >= 1:
            loss, taken = self._try_step(batch, dropout_seed, scale)
            if taken:
                loss_scale.after_step(scale)
                return loss
            if not loss.isfinite():
                break  # the forward pass overflowed, which no scale mends
            scale /= 2
        logger.warning("A step overflows in fp16, and is repeated in fp32. If many do, set `precision: fp32`.")
        with self.model.in_fp32():
            return self._try_step(batch, dropout_seed, None)[0]

    def _try_step(self, batch: ExampleBatch, dropout_seed: int, scale: float | None) -> tuple[Tensor, bool]:
        """Runs the forward and backward passes and the update. Returns the mean loss, and whether it could update."""
        self._seed(dropout_seed)
        parts = self._processes.micro_batches(batch, self.model, training=True)
        loss = torch.zeros((), device=self._hardware.device)
        for number, (rows, weight) in enumerate(parts, start=1):
            with self._processes.accumulating(self.wrapped, last=number == len(parts)):
                summed_loss = self.wrapped(self.model.inputs(batch.take(rows), self._hardware.device))
                # Divided by the whole batch's size: a mean of micro-batch means would be another gradient.
                part = summed_loss * weight / len(batch)
                self._processes.backward(self.wrapped, part, scale)
            loss += part.detach()
        taken = self._update(scale)
        return self._processes.all_reduce_sum(loss), taken

    def _update(self, scale: float | None = None) -> bool:
        """Updates the weights, and returns whether it did. If scaled gradients overflow, no process does."""
        if self._processes.zero_stage:
            return self.wrapped.was_step_applied()  # type: ignore[operator]  # in the last backward pass
        if scale:
            gradients = [weight.grad for weight in self.wrapped.parameters() if weight.grad is not None]
            if not torch.nn.utils.get_total_norm(gradients).isfinite():
                self.optimiser.zero_grad()
                return False
            torch._foreach_div_(gradients, scale)
        if self._recipe.max_grad_norm is not None:
            torch.nn.utils.clip_grad_norm_(self.wrapped.parameters(), self._recipe.max_grad_norm)
        self.optimiser.step()
        self.optimiser.zero_grad()
        return True

    def _graph_step(self, batch: Batch) -> Tensor:
        """Takes the step on a batch of fixed shape, in a form that a CUDA graph can record."""
        loss = self.wrapped(batch) / batch["weights"].sum()
        self._processes.backward(self.wrapped, loss)
        self._update()
        return loss.detach()

    def probe(self, batch: ExampleBatch) -> list[Tensor]:
        """Returns a sample of the gradients that a step without dropout hands to this process's optimiser.

        Weights and moments stay as they were, provided that no real step has been taken yet.
        """
        found = []

        def intercept(optimiser: torch.optim.Optimizer, *_: Any) -> None:
            for weight in (weight for group in optimiser.param_groups for weight in group["params"]):
                if weight.grad is not None:
                    found.append(weight.grad.flatten()[::_PROBE_STRIDE].clone())
                    weight.grad.zero_()  # NaN would reach the weights even at a learning rate of 0

        self._set_learning_rate(0.0)
        self.wrapped.train()
        self.model.eval().training = True  # so it gives a loss, while its layers drop nothing
        with self._plain_optimiser.register_step_pre_hook(intercept):
            self._step(batch, 0, LossScale())
        self.model.train()
        for moments in self._plain_optimiser.state.values():
            if "step" in moments:
                moments["step"].zero_()
        return found

    def _optimiser(self) -> torch.optim.Optimizer:
        weights = {name: weight for name, weight in self.model.named_parameters() if weight.requires_grad}
        # As in BERT's recipe, biases and normalisation gains do not decay.
        decays = {name: weight.dim() > 1 and "bias" not in name for name, weight in weights.items()}
        groups = [
            {"params": [weights[name] for name in weights if decays[name] == decaying], "weight_decay": rate}
            for decaying, rate in ((True, self._recipe.weight_decay), (False, 0.0))
        ]
        if self._recipe.optimizer == "sgd":
            return torch.optim.SGD(groups, lr=0.0)
        # A recorded step reads its learning rate from the device.
        rate = torch.zeros((), device=self._hardware.device) if self._graphs else 0.0
        return torch.optim.AdamW(groups, lr=rate, fused=True, capturable=self._graphs is not None)

    def _set_learning_rate(self, learning_rate: float) -> None:
        for group in self.optimiser.param_groups:
            if isinstance(group["lr"], Tensor):
                group["lr"].fill_(learning_rate)
            else:
                group["lr"] = learning_rate

    def _seed(self, dropout_seed: int) -> None:
        """Seeds dropout from the step alone, so that a checkpoint needs no RNG state."""
        torch.default_generator.manual_seed(dropout_seed)
        if self._hardware.device.type == "cuda":
            torch.cuda.manual_seed(dropout_seed)
