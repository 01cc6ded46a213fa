"""The small network that is trained on frozen vectors."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from harness.core import ragged
from harness.core.costs import Cost
from harness.methods.frozen.examples import FEATURES, CandidateBatch
from harness.methods.frozen.statistics import TrainingStats
from harness.modeling.layers import Dropout
from harness.training.trainable import IMPOSSIBLE, Trainable

_GATE_WIDTH = 32
_INPUT_DROPOUT_SHARE = 2 / 3


class HeadInputs(NamedTuple):
    contexts: Tensor
    instances: Tensor  # this and the next four have a row for each pair
    glosses: Tensor
    categories: Tensor
    prototypes: Tensor
    features: Tensor
    pairs: Tensor  # instances by candidates, padded with -1
    is_gold: Tensor  # this and the rest are for training
    rival_glosses: Tensor
    rival_categories: Tensor
    gold_rivals: Tensor
    gloss_only: bool


class _Scale(nn.Module):
    """A weight for each unit. It is a module, since ZeRO-3 gathers a weight when its module is called."""

    def __init__(self, width: int, start: float) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.full((width,), start))

    def forward(self, values: Tensor) -> Tensor:
        return values * self.weight


class Heads(Trainable[CandidateBatch, HeadInputs]):
    """A candidate's logit is its gloss's match and its prototype's likeness, weighed by a gate that reads its counts.

    The context is mapped into the glosses' space. That equals a linear head on the glosses, and costs one product for
    an instance, not one for each candidate.
    """

    def __init__(
        self,
        stats: TrainingStats,
        hidden: int,
        dropout: float,
        negatives_weight: float,
        gloss_weight: float | None = None,
    ) -> None:
        super().__init__()
        self._stats, self._negatives_weight = stats, negatives_weight
        self._gloss_weight = gloss_weight
        width = stats.context_mean.shape[1]
        self.input_dropout = Dropout(dropout * _INPUT_DROPOUT_SHARE)
        self.hidden = nn.Sequential(nn.Linear(width, hidden), nn.GELU(), Dropout(dropout))
        self.to_gloss = nn.Linear(hidden, len(stats.gloss_mean))
        self.to_category = nn.Linear(hidden, len(stats.categories))
        self.to_prototype = _Scale(width, 0.3)
        self.gate = nn.Sequential(nn.Linear(FEATURES, _GATE_WIDTH), nn.GELU(), nn.Linear(_GATE_WIDTH, 3))
        self._weights_an_instance = hidden * (width + len(stats.gloss_mean) + len(stats.categories))

    def scores(self, inputs: HeadInputs) -> Tensor:
        return self._outputs(inputs, self._gloss_weight)[0]

    def summed_loss(self, inputs: HeadInputs) -> Tensor:
        logits, queries, categories = self._outputs(inputs)
        # Telling its gloss from those of other words teaches the head about senses that have no training instance.
        rivals = queries @ inputs.rival_glosses.T + categories.index_select(1, inputs.rival_categories)
        others = nn.functional.cross_entropy(rivals, inputs.gold_rivals, reduction="sum")
        return self.example_losses(logits, inputs.is_gold).sum() + self._negatives_weight * others

    def _outputs(self, inputs: HeadInputs, gloss_weight: float | None = None) -> tuple[Tensor, Tensor, Tensor]:
        """Returns each instance's logits for its candidates, its query for glosses, and its logits for categories.

        A `gloss_weight` takes the place of the gate, whose counts by word say nothing of another language's words.
        """
        contexts = self.input_dropout(inputs.contexts.float())
        hidden = self.hidden(contexts)
        queries, categories = self.to_gloss(hidden), nn.functional.pad(self.to_category(hidden), (1, 0))
        logits = _dots(queries, inputs.instances, inputs.glosses) + categories[inputs.instances, inputs.categories]
        if not inputs.gloss_only:
            likeness = _dots(self.to_prototype(contexts), inputs.instances, inputs.prototypes.float())
            if gloss_weight is None:
                prior, match_gain, likeness_gain = self.gate(inputs.features).unbind(1)
                logits = prior + logits * (1 + match_gain) + likeness * (1 + likeness_gain)
            else:
                logits = gloss_weight * logits + likeness
        return logits[inputs.pairs].masked_fill(inputs.pairs < 0, IMPOSSIBLE), queries, categories

    def inputs(self, batch: CandidateBatch, device: torch.device) -> HeadInputs:
        vectors, counts, pairs, empty = batch.vectors, batch.counts(), batch.pairs(), np.zeros(0, np.int64)
        concepts = vectors.concepts[pairs]
        width = vectors.width if vectors.is_gold is None else None  # scores must all have one width

        def rows(table: np.ndarray, index: np.ndarray) -> Tensor:
            return torch.from_numpy(table).index_select(0, torch.from_numpy(index))

        found = (
            rows(vectors.contexts, batch.rows),
            np.repeat(np.arange(len(counts)), counts),
            rows(vectors.glosses, concepts),
            vectors.categories[concepts],
            rows(vectors.prototypes, vectors.prototype_rows[pairs]),
            vectors.features[pairs],
            ragged.table(np.arange(len(pairs)), counts, empty=-1, width=width),
            empty if vectors.is_gold is None else ragged.table(vectors.is_gold[pairs], counts, empty=0),
            rows(vectors.glosses, batch.rivals),
            vectors.categories[batch.rivals],
            empty if vectors.is_gold is None else np.searchsorted(batch.rivals, batch.gold_concepts()),
        )
        return HeadInputs._make([*(torch.as_tensor(each).to(device) for each in found), vectors.gloss_only])

    def cost(self, batch: CandidateBatch) -> Cost:
        glosses, contexts = batch.vectors.glosses.shape[1], batch.vectors.contexts.shape[1]
        an_instance = self._weights_an_instance + len(batch.rivals) * glosses
        return Cost(flops=2.0 * (len(batch) * an_instance + int(batch.counts().sum()) * (glosses + contexts)))

    def write_config(self, folder: Path) -> None:
        self._stats.write(folder)


def _dots(vectors: Tensor, owners: Tensor, others: Tensor) -> Tensor:
    return (vectors.index_select(0, owners) * others).sum(1)
