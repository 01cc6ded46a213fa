"""The bi-encoder's model: one encoder for contexts and one for glosses, whose vectors meet in a dot product."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from harness.core import ragged
from harness.core.costs import Cost
from harness.modeling.classifiers import HEAD_DEVIATION, SenseModel
from harness.modeling.encoder import Encoder
from harness.modeling.placement import EncoderModel
from harness.text.sequences import ContextGlossBatch, Glosses, Sequences
from harness.training.batches import Batch
from harness.training.examples import Examples
from harness.training.hardware import Hardware
from harness.training.trainable import IMPOSSIBLE


class Tower(SenseModel):
    """One of the two encoders. It gives a vector of `width` for each sequence."""

    def __init__(self, encoder: Encoder, width: int) -> None:
        super().__init__(encoder)
        own_width = encoder.stock.config.hidden_size
        self.projection: nn.Module = nn.Identity()
        if own_width != width:
            self.projection = nn.Linear(own_width, width, bias=False)
            nn.init.normal_(self.projection.weight, std=HEAD_DEVIATION)

    def forward(self, batch: Batch) -> Tensor:
        return self.logits(batch)

    def head(self, vectors: Tensor, batch: Batch) -> Tensor:
        return self.projection(vectors)


class BiEncoderInputs(NamedTuple):
    contexts: Batch | None = None
    glosses: Batch | None = None
    tables: Tensor | None = None  # two tables with a row for each context: its candidates' glosses, and the labels


class BiEncoderModel(EncoderModel[ContextGlossBatch, BiEncoderInputs]):
    """Trains on a `ContextGlossBatch`. For scoring it gives vectors, so that a corpus needs each gloss only once."""

    def __init__(self, for_contexts: Encoder, for_glosses: Encoder) -> None:
        super().__init__()
        width = for_contexts.stock.config.hidden_size
        self.contexts = Tower(for_contexts, width)
        self.glosses = Tower(for_glosses, width)

    def inputs(self, batch: ContextGlossBatch | Sequences, device: torch.device) -> BiEncoderInputs:
        if isinstance(batch, Glosses):
            return BiEncoderInputs(glosses=self.glosses.inputs(batch, device))
        if isinstance(batch, Sequences):
            return BiEncoderInputs(contexts=self.contexts.inputs(batch, device))
        candidates = ragged.table(batch.candidates, batch.counts, empty=-1)
        is_gold = ragged.table(batch.is_gold, batch.counts, empty=0)
        tables = torch.from_numpy(np.stack([candidates, is_gold])).to(device, non_blocking=True)
        contexts, glosses = self.contexts.inputs(batch.contexts, device), self.glosses.inputs(batch.glosses, device)
        return BiEncoderInputs(contexts, glosses, tables)

    def summed_loss(self, inputs: BiEncoderInputs) -> Tensor:
        assert inputs.tables is not None
        candidates, is_gold = inputs.tables
        vectors, glosses = self.contexts(inputs.contexts), self.glosses(inputs.glosses)
        logits = (nn.functional.embedding(candidates.clamp(min=0), glosses) @ vectors[:, :, None])[:, :, 0]
        return self.example_losses(logits.masked_fill(candidates < 0, IMPOSSIBLE), is_gold).sum()

    def scores(self, inputs: BiEncoderInputs) -> Tensor:
        """Returns the vectors of the contexts or the glosses. The check of a path gives it both."""
        sides = ((self.contexts, inputs.contexts), (self.glosses, inputs.glosses))
        return torch.cat([tower(batch) for tower, batch in sides if batch is not None])

    def cost(self, batch: ContextGlossBatch) -> Cost:
        return self.contexts.cost(batch.contexts) + self.glosses.cost(batch.glosses)

    def prepare_for_scoring(self, examples: Examples, hardware: Hardware) -> None:
        """Each tower is checked on its own sequences, when it first has some."""
        self.to(hardware.device)
        tower = self.glosses if isinstance(examples.take(np.zeros(1, np.int64)), Glosses) else self.contexts
        tower.prepare_for_scoring(examples, hardware)

    def encoders(self) -> list[Encoder]:
        return [self.contexts.encoder, self.glosses.encoder]

    def sequence_count(self, batch: ContextGlossBatch) -> int:
        return max(len(batch.contexts), len(batch.glosses))

    def stored_parameters(self) -> dict[str, nn.Parameter]:
        return {name.replace(".encoder.stock.", ".", 1): weight for name, weight in self.named_parameters()}

    def write_config(self, folder: Path) -> None:
        self.contexts.write_config(folder)
        self.glosses.encoder.stock.config.to_json_file(folder / "gloss_config.json")
