"""Models that are one encoder with a head."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from harness.core import ragged
from harness.core.costs import Cost
from harness.modeling import placement
from harness.modeling.dropout import Dropout
from harness.modeling.encoder import Encoder
from harness.text.sequences import Lists, Sequences
from harness.training.batches import Batch, HostBatch
from harness.training.examples import Examples
from harness.training.hardware import Hardware
from harness.training.losses import IMPOSSIBLE, cross_entropy
from harness.training.trainable import Trainable

HEAD_DROPOUT = 0.1
HEAD_DEVIATION = 0.02  # of initial weights, as in BERT


class SenseModel(Trainable):
    def __init__(self, encoder: Encoder) -> None:
        super().__init__()
        self.encoder = encoder
        self._placed = False

    def forward(self, batch: Batch) -> Tensor:
        logits = self.logits(batch)
        return self.total_loss(logits, batch) if self.training else self.scores(logits)

    def logits(self, batch: Batch) -> Tensor:
        return self.head(self.encoder(batch), batch)

    def head(self, vectors: Tensor, batch: Batch) -> Tensor:
        raise NotImplementedError

    def total_loss(self, logits: Tensor, batch: Batch) -> Tensor:
        return (self.losses(logits, batch["right"]) * batch["weights"]).sum()

    def scores(self, logits: Tensor) -> Tensor:
        return logits

    def sequences(self, work: Any) -> Sequences:
        return work

    def inputs(self, work: Any, device: torch.device) -> Batch:
        return HostBatch.of(self.sequences(work), self.encoder.readout).to(device)

    def cost(self, work: Any) -> Cost:
        lengths = self.sequences(work).lengths
        return Cost(int(lengths.sum()), self.encoder.operations(lengths))

    def place(self, examples: Examples, hardware: Hardware) -> None:
        if not self._placed and len(examples):
            placement.place_for_scoring(self, examples, hardware)
            self._placed = True

    def encoders(self) -> list[Encoder]:
        return [self.encoder]

    def sequence_count(self, work: Any) -> int:
        return len(self.sequences(work))

    def stored_parameters(self) -> dict[str, nn.Parameter]:
        """The encoder's have the stock model's names."""
        return {name.removeprefix("encoder.stock."): weight for name, weight in self.named_parameters()}

    def write_config(self, folder: Path) -> None:
        self.encoder.stock.config.to_json_file(folder / "config.json")

    @property
    def replayable(self) -> bool:
        # A user's loss may wait for the device, or keep state on the host.
        return self.encoder.path.fused and self.loss is cross_entropy

    def rounded(self, work: Sequences, count: int) -> HostBatch:
        # Attention on the longest sequence takes as long as on all the others, so it must start first.
        return HostBatch.of(work.take((-work.lengths).argsort()), self.encoder.readout, rounded=True, count=count)


def _head_dropout(rate: float | None) -> nn.Module:
    return Dropout(HEAD_DROPOUT if rate is None else rate)


class PairClassifier(SenseModel):
    """Says whether a (sentence, gloss) pair is right. Takes the label `right`, 0 or 1."""

    def __init__(self, encoder: Encoder, dropout: float | None = None) -> None:
        super().__init__(encoder)
        if not encoder.classifies:
            self.dropout = _head_dropout(dropout)
            self.target_classifier = nn.Linear(encoder.stock.config.hidden_size, 2)
            nn.init.normal_(self.target_classifier.weight, std=HEAD_DEVIATION)
            nn.init.zeros_(self.target_classifier.bias)

    def head(self, vectors: Tensor, batch: Batch) -> Tensor:
        return vectors if self.encoder.classifies else self.target_classifier(self.dropout(vectors))

    def scores(self, logits: Tensor) -> Tensor:
        return logits[:, 1:] - logits[:, :1]


class ListClassifier(PairClassifier):
    """Trains on `Lists`, by a softmax over the margins of an instance's pairs, and scores pairs one by one."""

    def sequences(self, work: Lists | Sequences) -> Sequences:
        if isinstance(work, Sequences):
            return work
        pairs = ragged.table(np.arange(len(work.sequences)), work.counts, empty=-1)
        right = ragged.table(work.sequences.labels["right"], work.counts, empty=0)
        return replace(work.sequences, labels={"pairs": pairs, "right": right})

    def total_loss(self, logits: Tensor, batch: Batch) -> Tensor:
        margins = self.scores(logits)[batch["pairs"], 0].masked_fill(batch["pairs"] < 0, IMPOSSIBLE)
        return self.losses(margins, batch["right"]).sum()

    @property
    def replayable(self) -> bool:
        return False  # the number of pairs differs from step to step


class SenseClassifier(SenseModel):
    """A softmax over an instance's candidates, each with a weight vector and a bias of its own.

    Takes the labels `senses`, the candidates' numbers counted from 1 and padded with 0, and `right` beside them.
    """

    def __init__(self, encoder: Encoder, senses: int, dropout: float | None = None) -> None:
        super().__init__(encoder)
        self.dropout = _head_dropout(dropout)
        self.sense_vectors = nn.Embedding(senses + 1, encoder.stock.config.hidden_size, padding_idx=0)
        self.sense_bias = nn.Embedding(senses + 1, 1, padding_idx=0)
        nn.init.normal_(self.sense_vectors.weight, std=HEAD_DEVIATION)
        nn.init.zeros_(self.sense_bias.weight)

    def head(self, vectors: Tensor, batch: Batch) -> Tensor:
        senses = batch["senses"]
        logits = self.sense_vectors(senses) @ self.dropout(vectors)[:, :, None] + self.sense_bias(senses)
        return logits[:, :, 0].masked_fill(senses == 0, IMPOSSIBLE)

    def scores(self, logits: Tensor) -> Tensor:
        return logits.log_softmax(1)
