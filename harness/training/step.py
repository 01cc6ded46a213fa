"""One optimiser step: a batch is shared among the processes, split by the token budget, and its mean loss descended."""

import torch
from torch import Tensor

from harness.training.batches import Batch
from harness.training.cuda_graphs import Graphs
from harness.training.examples import Work
from harness.training.parallel import Processes
from harness.training.recipe import Recipe
from harness.training.trainable import Trainable

# Past this, a step keeps a GPU busy by itself, and a graph would only hold memory.
MAX_GRAPH_TOKENS = 16_384


class Stepper:
    def __init__(self, model: Trainable, recipe: Recipe, processes: Processes) -> None:
        self.model, self._recipe, self._processes = model, recipe, processes
        self._hardware = processes.hardware
        self._graphs = None
        if self._can_record():
            self._graphs = Graphs(self._whole_step, self._hardware.device)
        self.wrapped, self.optimiser = processes.wrap(model, self._optimiser(), recipe.max_grad_norm)

    @property
    def uses_graphs(self) -> bool:
        return self._graphs is not None

    def __call__(self, work: Work, learning_rate: float, dropout_seed: int) -> Tensor:
        """Returns the batch's mean loss, without waiting for the device."""
        self._set(learning_rate, dropout_seed)
        if not self.model.training:
            self.wrapped.train()
        if self._graphs and work.sizes.sum() <= min(self._hardware.token_budget, MAX_GRAPH_TOKENS):
            return self._graphs(self.model.rounded(work, self._recipe.batch_size))
        parts = self._processes.micro_batches(work, training=True, padded=self.model.pads)
        loss = torch.zeros((), device=self._hardware.device)
        for place, (rows, counts) in enumerate(parts, start=1):
            with self._processes.accumulating(self.wrapped, last=place == len(parts)):
                # Divided by the whole batch's size: a mean of micro-batch means would be another gradient.
                batch = self.model.inputs(work.take(rows), self._hardware.device)
                part = self.wrapped(batch) * counts / len(work)
                self._processes.backward(part)
            loss += part.detach()
        self._processes.update(self.wrapped, self.optimiser, self._recipe.max_grad_norm)
        return self._processes.total(loss)

    def _whole_step(self, batch: Batch) -> Tensor:
        loss = self.wrapped(batch) / batch["weights"].sum()
        self._processes.backward(loss)
        self._processes.update(self.wrapped, self.optimiser, self._recipe.max_grad_norm)
        return loss.detach()

    def _can_record(self) -> bool:
        alone = self._processes.count == 1 and not self._processes.zero_stage
        return self.model.replayable and alone and self._recipe.optimizer == "adamw"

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
        return torch.optim.AdamW(groups, lr=rate, fused=True, capturable=self.uses_graphs)

    def _set(self, learning_rate: float, dropout_seed: int) -> None:
        for group in self.optimiser.param_groups:
            if isinstance(group["lr"], Tensor):
                group["lr"].fill_(learning_rate)
            else:
                group["lr"] = learning_rate
        # Dropout depends on the step alone, so a checkpoint needs no generator state.
        torch.default_generator.manual_seed(dropout_seed)
        if self._hardware.device.type == "cuda":
            torch.cuda.manual_seed(dropout_seed)
