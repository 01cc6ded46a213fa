"""All that the loop knows of a model. What it knows of the data is in `examples.py`."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import torch
from torch import Tensor, nn

from harness.core.costs import Cost
from harness.core.errors import InputError
from harness.modeling.paths import EncoderPath
from harness.training.batches import HostBatch
from harness.training.examples import NO_ENCODER, Examples
from harness.training.hardware import Hardware
from harness.training.losses import cross_entropy

if TYPE_CHECKING:
    from harness.modeling.encoder import Encoder


class Trainable(nn.Module):
    """A subclass writes `inputs`, `forward` and `cost`. `work` is what its examples' `take` gives.

    For DDP and ZeRO, each pass in training must reach every trainable weight, and only by calling its module.
    Parameters are saved, frozen ones too, and buffers are not.
    """

    def __init__(self) -> None:
        super().__init__()
        self.loss: Callable[[Tensor, Tensor], Tensor] = cross_entropy

    def inputs(self, work: Any, device: torch.device) -> Any:
        """The argument of `forward` for a micro-batch."""
        raise NotImplementedError

    def forward(self, inputs: Any) -> Tensor:
        """In training the sum of the examples' `losses`, and otherwise a row of scores for each."""
        raise NotImplementedError

    def cost(self, work: Any) -> Cost:
        """The tokens and operations of a forward pass."""
        raise NotImplementedError

    def losses(self, logits: Tensor, labels: Tensor) -> Tensor:
        losses = self.loss(logits, labels.long())
        if losses.shape != logits.shape[:1]:
            raise InputError(
                f"`loss` must give one value for each row of logits, and gave shape {tuple(losses.shape)}."
            )
        return losses

    def place(self, examples: Examples, hardware: Hardware) -> None:
        """Moves to the device for scoring. It is called before each set of examples, and should then be quick."""
        self.to(hardware.device)

    def encoders(self) -> list["Encoder"]:
        """Those that are trained. They alone compute in less than fp32."""
        return []

    def sequence_count(self, work: Any) -> int:
        """The most sequences that one of the encoders reads of the work."""
        return len(work)

    def take_path(self, path: EncoderPath) -> None:
        for encoder in self.encoders():
            encoder.take_path(path)

    @contextmanager
    def path_with(self, **changes: Any) -> Iterator[None]:
        """Changes some fields of each encoder's path for a while."""
        before = {encoder: encoder.path for encoder in self.encoders()}
        for encoder, path in before.items():
            encoder.path = path._replace(**changes)
        try:
            yield
        finally:
            for encoder, path in before.items():
                encoder.path = path

    @property
    def path_name(self) -> str:
        return " / ".join(dict.fromkeys(encoder.path.name for encoder in self.encoders())) or NO_ENCODER

    @property
    def in_fp16(self) -> bool:
        return any(encoder.path.autocast == torch.float16 for encoder in self.encoders())

    def stored_parameters(self) -> dict[str, nn.Parameter]:
        """By the names that they are saved under."""
        return dict(self.named_parameters())

    def write_config(self, folder: Path) -> None:
        """Writes whatever belongs beside the saved weights."""

    @property
    def pads(self) -> bool:
        """Whether a micro-batch costs as if each of its sequences were the longest."""
        return not all(encoder.path.packed for encoder in self.encoders())

    @property
    def replayable(self) -> bool:
        """Whether a step on `rounded` work can be recorded as a CUDA graph."""
        return False

    def rounded(self, work: Any, count: int) -> HostBatch:
        """With filler that brings it to `count` examples, and to one of a few shapes."""
        raise NotImplementedError
