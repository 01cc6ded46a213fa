"""Models that are one encoder with a head."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from harness.core import ragged
from harness.core.costs import Cost
from harness.modeling.encoder import Encoder
from harness.modeling.inputs import host_batch
from harness.modeling.layers import Dropout
from harness.modeling.placement import EncoderModel
from harness.text.sequences import ListwiseBatch, Sequences
from harness.training.batches import Batch, HostBatch
from harness.training.trainable import IMPOSSIBLE, cross_entropy

HEAD_DROPOUT = 0.1
HEAD_DEVIATION = 0.02  # of initial weights, as in BERT


class SenseModel(EncoderModel[Any, Batch]):
    """One encoder with a head. A subclass writes `head`, and `sequences` if its batches are not `Sequences`."""

    def __init__(self, encoder: Encoder) -> None:
        super().__init__()
        self.encoder = encoder

    def logits(self, batch: Batch) -> Tensor:
        return self.head(self.encoder(batch), batch)

    def head(self, vectors: Tensor, batch: Batch) -> Tensor:
        """Turns the encoder's vector for each sequence into a row of logits."""
        raise NotImplementedError

    def summed_loss(self, batch: Batch) -> Tensor:
        return (self.example_losses(self.logits(batch), batch["is_gold"]) * batch["weights"]).sum()

    def sequences(self, batch: Any) -> Sequences:
        return batch

    def inputs(self, batch: Any, device: torch.device) -> Batch:
        return host_batch(self.sequences(batch), self.encoder.readout).to(device)

    def cost(self, batch: Any) -> Cost:
        lengths = self.sequences(batch).lengths
        return Cost(int(lengths.sum()), self.encoder.flops(lengths))

    def encoders(self) -> list[Encoder]:
        return [self.encoder]

    def sequence_count(self, batch: Any) -> int:
        return len(self.sequences(batch))

    def stored_parameters(self) -> dict[str, nn.Parameter]:
        """The encoder's have the stock model's names."""
        return {name.removeprefix("encoder.stock."): weight for name, weight in self.named_parameters()}

    def write_config(self, folder: Path) -> None:
        self.encoder.stock.config.to_json_file(folder / "config.json")

    @property
    def supports_cuda_graphs(self) -> bool:
        # A user's loss may wait for the device, or keep state on the host.
        return self.encoder.path.fused and self.loss is cross_entropy

    def fixed_shape_batch(self, batch: Sequences, size: int) -> HostBatch:
        # Attention on the longest sequence takes as long as on all the others, so it must start first.
        return host_batch(batch.take((-batch.lengths).argsort()), self.encoder.readout, fixed_shape=True, count=size)


def _head_dropout(rate: float | None) -> nn.Module:
    return Dropout(HEAD_DROPOUT if rate is None else rate)


class PairClassifier(SenseModel):
    """Says whether a (sentence, gloss) pair is a gold one. Takes the label `is_gold`, 0 or 1."""

    def __init__(self, encoder: Encoder, dropout: float | None = None) -> None:
        super().__init__(encoder)
        if not encoder.classifies:
            self.dropout = _head_dropout(dropout)
            self.target_classifier = nn.Linear(encoder.stock.config.hidden_size, 2)
            nn.init.normal_(self.target_classifier.weight, std=HEAD_DEVIATION)
            nn.init.zeros_(self.target_classifier.bias)

    def head(self, vectors: Tensor, batch: Batch) -> Tensor:
        return vectors if self.encoder.classifies else self.target_classifier(self.dropout(vectors))

    def scores(self, batch: Batch) -> Tensor:
        logits = self.logits(batch)
        return logits[:, 1:] - logits[:, :1]


class ListClassifier(PairClassifier):
    """Trains on `ListwiseBatch`, by a softmax over the margins of an instance's pairs, and scores pairs one by one."""

    def sequences(self, batch: ListwiseBatch | Sequences) -> Sequences:
        if isinstance(batch, Sequences):
            return batch
        pairs = ragged.table(np.arange(len(batch.sequences)), batch.counts, empty=-1)
        is_gold = ragged.table(batch.sequences.labels["is_gold"], batch.counts, empty=0)
        return replace(batch.sequences, labels={"pairs": pairs, "is_gold": is_gold})

    def summed_loss(self, batch: Batch) -> Tensor:
        margins = self.scores(batch)[batch["pairs"], 0].masked_fill(batch["pairs"] < 0, IMPOSSIBLE)
        return self.example_losses(margins, batch["is_gold"]).sum()

    @property
    def supports_cuda_graphs(self) -> bool:
        return False  # the number of pairs differs from step to step


class SenseClassifier(SenseModel):
    """A softmax over an instance's candidates, each with a weight vector and a bias of its own.

    Takes the labels `senses`, the candidates' numbers counted from 1 and padded with 0, and `is_gold` beside them.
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

    def scores(self, batch: Batch) -> Tensor:
        return self.logits(batch).log_softmax(1)
