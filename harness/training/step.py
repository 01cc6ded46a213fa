"""One optimiser step: a batch is shared among the processes, split by the token budget, and its mean loss descended."""

import logging
from typing import Any

import torch
from torch import Tensor

from harness.training.batches import Batch
from harness.training.cuda_graphs import Graphs
from harness.training.distributed import Processes
from harness.training.examples import ExampleBatch
from harness.training.loss_scale import LossScale
from harness.training.recipe import Recipe
from harness.training.trainable import Trainable

# Past this, a step keeps a GPU busy by itself, and a graph would only hold memory.
MAX_GRAPH_TOKENS = 16_384
_PROBE_STRIDE = 7  # shares no factor with the width of a head, so that it meets every unit

logger = logging.getLogger(__name__)


class Stepper:
    def __init__(self, model: Trainable, recipe: Recipe, processes: Processes) -> None:
        self.model, self._recipe, self._processes = model, recipe, processes
        self._hardware = processes.hardware
        self.loss_scale = LossScale()
        self._graphs = None
        if self._hardware.runs_kernels and processes.alone and recipe.optimizer == "adamw":
            self._graphs = Graphs(self._whole_step, self._hardware.device)
        self._plain_optimiser = self._optimiser()
        self.wrapped, self.optimiser = processes.wrap(model, self._plain_optimiser, recipe.max_grad_norm)

    @property
    def uses_graphs(self) -> bool:
        return self._graphs is not None and self.model.replayable

    @property
    def path_name(self) -> str:
        return self.model.path_name + ", CUDA graphs" * self.uses_graphs

    def __call__(self, work: ExampleBatch, learning_rate: float, dropout_seed: int) -> Tensor:
        """Returns the batch's mean loss. Only in fp16 does it wait for the device."""
        self._set_learning_rate(learning_rate)
        if not self.model.training:
            self.wrapped.train()
        small = work.sizes.sum() <= min(self._hardware.token_budget, MAX_GRAPH_TOKENS)
        if self._graphs and self.uses_graphs and small:
            self._seed(dropout_seed)
            return self._graphs(self.model.rounded(work, self._recipe.batch_size))
        return self._step(work, dropout_seed, self.loss_scale)

    def probe(self, work: ExampleBatch) -> list[Tensor]:
        """A sample of the gradients that a step without dropout hands to this process's optimiser.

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
            self._step(work, 0, LossScale())
        self.model.train()
        for moments in self._plain_optimiser.state.values():
            if "step" in moments:
                moments["step"].zero_()
        return found

    def _step(self, work: ExampleBatch, dropout_seed: int, loss_scale: LossScale) -> Tensor:
        if not self.model.in_fp16:
            return self._try_step(work, dropout_seed, None)[0]
        scale = loss_scale.value
        while scale >= 1:
            loss, taken = self._try_step(work, dropout_seed, scale)
            if taken:
                loss_scale.after_step(scale)
                return loss
            if not loss.isfinite():
                break  # the forward pass overflowed, which no scale mends
            scale /= 2
        logger.warning("A step overflows in fp16, and is repeated in fp32. If many do, set `precision: fp32`.")
        with self.model.path_with(autocast=None):
            return self._try_step(work, dropout_seed, None)[0]

    def _try_step(self, work: ExampleBatch, dropout_seed: int, scale: float | None) -> tuple[Tensor, bool]:
        """The loss, and whether the step was taken."""
        self._seed(dropout_seed)
        parts = self._processes.micro_batches(work, self.model, training=True)
        loss = torch.zeros((), device=self._hardware.device)
        for place, (rows, counts) in enumerate(parts, start=1):
            with self._processes.accumulating(self.wrapped, last=place == len(parts)):
                # Divided by the whole batch's size: a mean of micro-batch means would be another gradient.
                batch = self.model.inputs(work.take(rows), self._hardware.device)
                part = self.wrapped(batch) * counts / len(work)
                self._processes.backward(self.wrapped, part, scale)
            loss += part.detach()
        taken = self._processes.update(self.wrapped, self.optimiser, self._recipe.max_grad_norm, scale)
        return self._processes.all_reduce_sum(loss), taken

    def _whole_step(self, batch: Batch) -> Tensor:
        loss = self.wrapped(batch) / batch["weights"].sum()
        self._processes.backward(self.wrapped, loss)
        self._processes.update(self.wrapped, self.optimiser, self._recipe.max_grad_norm)
        return loss.detach()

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
        """Dropout depends on the step alone, so a checkpoint needs no generator state."""
        torch.default_generator.manual_seed(dropout_seed)
        if self._hardware.device.type == "cuda":
            torch.cuda.manual_seed(dropout_seed)
