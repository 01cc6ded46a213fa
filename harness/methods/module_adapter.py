"""A user's torch module as a model for the training loop."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import torch
from accelerate.utils import send_to_device
from torch import Tensor, nn

from harness.core.errors import InputError
from harness.core.files import write_json
from harness.methods.instances import VOCABULARY, Instance, InstanceBatch
from harness.training.trainable import IMPOSSIBLE, Trainable

ModuleInputs = tuple[Mapping[str, Any], Tensor]  # the module's keyword arguments, and the batch's labels


class ModuleAdapter(Trainable[InstanceBatch, ModuleInputs]):
    """Pads the module's logits and applies the loss. It refuses a module that could not be shared or resumed."""

    def __init__(self, network: nn.Module, collate: Callable[[list[Instance]], Any], vocabulary: Any) -> None:
        super().__init__()
        self.network = network.train()  # `from_pretrained` leaves dropout off
        self._collate, self._vocabulary = collate, vocabulary
        self._buffers_checked = False

    def inputs(self, batch: InstanceBatch, device: torch.device) -> ModuleInputs:
        if not isinstance(arguments := self._collate(batch.instances), Mapping):
            raise InputError(f"`collate` must give a dict of the module's arguments, not a {type(arguments).__name__}.")
        return send_to_device((dict(arguments), torch.from_numpy(batch.labels)), device)

    def scores(self, inputs: ModuleInputs) -> Tensor:
        arguments, labels = inputs
        logits, count = self.network(**arguments), int((labels >= 0).sum())
        if not isinstance(logits, Tensor) or logits.shape != (count,):
            found = f"shape {tuple(logits.shape)}" if isinstance(logits, Tensor) else f"a {type(logits).__name__}"
            raise InputError(
                f"The module must give one logit for each candidate, in one flat tensor. For {len(labels)} instances"
                f" with {count} candidates in all, that is shape ({count},), and it gave {found}."
            )
        return torch.full(labels.shape, IMPOSSIBLE, device=labels.device).masked_scatter(labels >= 0, logits.float())

    def summed_loss(self, inputs: ModuleInputs) -> Tensor:
        before = {} if self._buffers_checked else {name: each.clone() for name, each in self.network.named_buffers()}
        logits, self._buffers_checked = self.scores(inputs), True
        if changed := [name for name, each in before.items() if not torch.equal(each, self.network.get_buffer(name))]:
            raise InputError(
                f"The buffer `{changed[0]}` changes in training, and buffers are neither saved nor shared between"
                " processes. Make it a parameter, or use LayerNorm in place of BatchNorm."
            )
        if unused := _unused_weights(self.network, logits):
            raise InputError(
                f"The weight `{unused[0]}` has no effect on the logits of a batch, and DDP, ZeRO and checkpoints need"
                " a gradient for each. Use it in every pass, or freeze it with `requires_grad_(False)`."
            )
        return self.example_losses(logits, inputs[1] > 0).sum()

    def stored_parameters(self) -> dict[str, nn.Parameter]:
        return dict(self.network.named_parameters())

    def write_config(self, folder: Path) -> None:
        write_json(folder / VOCABULARY, self._vocabulary)


def _unused_weights(network: nn.Module, output: Tensor) -> list[str]:
    """Names the trainable weights that the autograd graph of `output` does not reach."""
    nodes, waiting = set(), [output.grad_fn]
    while waiting:
        if (node := waiting.pop()) is not None and node not in nodes:
            nodes.add(node)
            waiting += [source for source, _ in node.next_functions]
    reached = {id(getattr(node, "variable", None)) for node in nodes}
    return [name for name, weight in network.named_parameters() if weight.requires_grad and id(weight) not in reached]
