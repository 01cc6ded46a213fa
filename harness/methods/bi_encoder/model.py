"""The bi-encoder's model: one encoder for contexts and one for glosses, whose vectors meet in a dot product."""

from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from harness.core import ragged
from harness.core.costs import Cost
from harness.methods.bi_encoder.examples import Matches, Texts
from harness.modeling.classifiers import HEAD_DEVIATION, SenseModel
from harness.modeling.encoder import Encoder
from harness.text.sequences import Sequences
from harness.training.batches import Batch
from harness.training.examples import Examples
from harness.training.hardware import Hardware
from harness.training.losses import IMPOSSIBLE
from harness.training.trainable import Trainable


class Tower(SenseModel):
    """Gives a vector of `width` for each of its own side's sequences."""

    def __init__(self, encoder: Encoder, width: int, *, reads_glosses: bool) -> None:
        super().__init__(encoder)
        self._reads_glosses, own_width = reads_glosses, encoder.stock.config.hidden_size
        self.projection: nn.Module = nn.Identity()
        if own_width != width:
            self.projection = nn.Linear(own_width, width, bias=False)
            nn.init.normal_(self.projection.weight, std=HEAD_DEVIATION)

    def forward(self, batch: Batch) -> Tensor:
        return self.logits(batch)

    def head(self, vectors: Tensor, batch: Batch) -> Tensor:
        return self.projection(vectors)

    def sequences(self, work: Matches | Texts) -> Sequences:
        if isinstance(work, Texts):
            return work.sequences
        return work.glosses if self._reads_glosses else work.contexts


class _Inputs(NamedTuple):
    contexts: Batch | None = None
    glosses: Batch | None = None
    choices: Tensor | None = None  # two tables with a row for each context: its candidates' glosses, and the labels


class Towers(Trainable):
    """Trains on `Matches`. It scores `Texts` with their vectors, so that a corpus needs each gloss only once."""

    def __init__(self, for_contexts: Encoder, for_glosses: Encoder) -> None:
        super().__init__()
        width = for_contexts.stock.config.hidden_size
        self.contexts = Tower(for_contexts, width, reads_glosses=False)
        self.glosses = Tower(for_glosses, width, reads_glosses=True)

    def inputs(self, work: Matches | Texts, device: torch.device) -> _Inputs:
        if isinstance(work, Texts):
            batch = self._towers_of(work)[0].inputs(work, device)
            return _Inputs(glosses=batch) if work.are_glosses else _Inputs(contexts=batch)
        choices = [ragged.table(work.candidates, work.counts, empty=-1), ragged.table(work.right, work.counts, empty=0)]
        on_device = torch.from_numpy(np.stack(choices)).to(device, non_blocking=True)
        return _Inputs(self.contexts.inputs(work, device), self.glosses.inputs(work, device), on_device)

    def forward(self, inputs: _Inputs) -> Tensor:
        if inputs.choices is None:
            return self.glosses(inputs.glosses) if inputs.contexts is None else self.contexts(inputs.contexts)
        candidates, right = inputs.choices
        vectors, glosses = self.contexts(inputs.contexts), self.glosses(inputs.glosses)
        logits = (nn.functional.embedding(candidates.clamp(min=0), glosses) @ vectors[:, :, None])[:, :, 0]
        return self.losses(logits.masked_fill(candidates < 0, IMPOSSIBLE), right).sum()

    def cost(self, work: Matches) -> Cost:
        return self.contexts.cost(work) + self.glosses.cost(work)

    def place(self, examples: Examples, hardware: Hardware) -> None:
        """Each tower is checked on its own sequences, when it first has some."""
        self.to(hardware.device)
        for tower in self._towers_of(examples.take(np.zeros(1, np.int64))):
            tower.place(examples, hardware)

    def encoders(self) -> list[Encoder]:
        return [self.contexts.encoder, self.glosses.encoder]

    def sequence_count(self, work: Matches) -> int:
        return max(len(work.contexts), len(work.glosses))

    def stored_parameters(self) -> dict[str, nn.Parameter]:
        return {name.replace(".encoder.stock.", ".", 1): weight for name, weight in self.named_parameters()}

    def write_config(self, folder: Path) -> None:
        self.contexts.write_config(folder)
        self.glosses.encoder.stock.config.to_json_file(folder / "gloss_config.json")

    def _towers_of(self, work: Any) -> list[Tower]:
        if isinstance(work, Texts):
            return [self.glosses if work.are_glosses else self.contexts]
        return [self.contexts, self.glosses]
