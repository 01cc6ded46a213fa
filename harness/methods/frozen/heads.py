"""The small network that is trained on frozen vectors."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from harness.core import ragged
from harness.core.costs import Cost
from harness.methods.frozen.choices import FEATURES, CandidateBatch
from harness.methods.frozen.memory import Memory
from harness.modeling.dropout import Dropout
from harness.training.losses import IMPOSSIBLE
from harness.training.trainable import Trainable

_GATE_WIDTH = 32
_INPUT_DROPOUT_SHARE = 2 / 3


class _Inputs(NamedTuple):
    contexts: Tensor
    instances: Tensor  # this and the next four have a row for each pair
    glosses: Tensor
    categories: Tensor
    prototypes: Tensor
    features: Tensor
    pairs: Tensor  # instances by candidates, padded with -1
    right: Tensor  # this and the rest are for training
    rival_glosses: Tensor
    rival_categories: Tensor
    gold_rivals: Tensor
    matches_only: bool


class _Scale(nn.Module):
    """A weight for each unit. It is a module, since ZeRO-3 gathers a weight when its module is called."""

    def __init__(self, width: int, start: float) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.full((width,), start))

    def forward(self, values: Tensor) -> Tensor:
        return values * self.weight


class Heads(Trainable):
    """A candidate's logit is its gloss's match and its prototype's likeness, weighed by a gate that reads its counts.

    The context is mapped into the glosses' space. That equals a linear head on the glosses, and costs one product for
    an instance, not one for each candidate.
    """

    def __init__(self, memory: Memory, hidden: int, dropout: float, negatives_weight: float) -> None:
        super().__init__()
        self._memory, self._negatives_weight = memory, negatives_weight
        width = memory.context_mean.shape[1]
        self.input_dropout = Dropout(dropout * _INPUT_DROPOUT_SHARE)
        self.hidden = nn.Sequential(nn.Linear(width, hidden), nn.GELU(), Dropout(dropout))
        self.to_gloss = nn.Linear(hidden, len(memory.gloss_mean))
        self.to_category = nn.Linear(hidden, len(memory.categories))
        self.to_prototype = _Scale(width, 0.3)
        self.gate = nn.Sequential(nn.Linear(FEATURES, _GATE_WIDTH), nn.GELU(), nn.Linear(_GATE_WIDTH, 3))
        self._weights_an_instance = hidden * (width + len(memory.gloss_mean) + len(memory.categories))

    def forward(self, inputs: _Inputs) -> Tensor:
        contexts = self.input_dropout(inputs.contexts.float())
        hidden = self.hidden(contexts)
        queries, categories = self.to_gloss(hidden), nn.functional.pad(self.to_category(hidden), (1, 0))
        logits = _dots(queries, inputs.instances, inputs.glosses) + categories[inputs.instances, inputs.categories]
        if not inputs.matches_only:
            likeness = _dots(self.to_prototype(contexts), inputs.instances, inputs.prototypes.float())
            prior, match_gain, likeness_gain = self.gate(inputs.features).unbind(1)
            logits = prior + logits * (1 + match_gain) + likeness * (1 + likeness_gain)
        logits = logits[inputs.pairs].masked_fill(inputs.pairs < 0, IMPOSSIBLE)
        if not self.training:
            return logits
        # Telling its gloss from those of other words teaches the head about senses that have no training instance.
        rivals = queries @ inputs.rival_glosses.T + categories.index_select(1, inputs.rival_categories)
        others = nn.functional.cross_entropy(rivals, inputs.gold_rivals, reduction="sum")
        return self.losses(logits, inputs.right).sum() + self._negatives_weight * others

    def inputs(self, work: CandidateBatch, device: torch.device) -> _Inputs:
        choices, counts, pairs, empty = work.choices, work.counts(), work.pairs(), np.zeros(0, np.int64)
        concepts, places = choices.concepts[pairs], ragged.table(np.arange(len(pairs)), counts, empty=-1)
        if choices.right is None:
            places = np.pad(places, ((0, 0), (0, choices.width - places.shape[1])), constant_values=-1)

        def rows(table: np.ndarray, index: np.ndarray) -> Tensor:
            return torch.from_numpy(table).index_select(0, torch.from_numpy(index))

        found = (
            rows(choices.contexts, work.rows),
            np.repeat(np.arange(len(counts)), counts),
            rows(choices.glosses, concepts),
            choices.categories[concepts],
            rows(choices.prototypes, choices.prototype_rows[pairs]),
            choices.features[pairs],
            places.astype(np.int64),
            empty if choices.right is None else ragged.table(choices.right[pairs], counts, empty=0),
            rows(choices.glosses, work.rivals),
            choices.categories[work.rivals],
            empty if choices.right is None else np.searchsorted(work.rivals, work.gold_concepts()),
        )
        return _Inputs._make([*(torch.as_tensor(each).to(device) for each in found), choices.matches_only])

    def cost(self, work: CandidateBatch) -> Cost:
        glosses, contexts = work.choices.glosses.shape[1], work.choices.contexts.shape[1]
        an_instance = self._weights_an_instance + len(work.rivals) * glosses
        return Cost(operations=2.0 * (len(work) * an_instance + int(work.counts().sum()) * (glosses + contexts)))

    def write_config(self, folder: Path) -> None:
        self._memory.write(folder)


def _dots(vectors: Tensor, owners: Tensor, others: Tensor) -> Tensor:
    return (vectors.index_select(0, owners) * others).sum(1)
