"""Batches of token sequences, which are joined with no padding."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Self

import numpy as np

from harness.core import ragged
from harness.training.examples import ExampleBatch


@dataclass(frozen=True)
class Sequences(ExampleBatch):
    """A batch in which each example is one sequence."""

    ids: np.ndarray
    segments: np.ndarray
    lengths: np.ndarray
    target_starts: np.ndarray  # counted from the start of each sequence
    target_lengths: np.ndarray
    labels: Mapping[str, np.ndarray] = field(default_factory=dict)  # integers for the head, a row a sequence

    @property
    def sizes(self) -> np.ndarray:
        return self.lengths

    @cached_property
    def offsets(self) -> np.ndarray:
        return ragged.offsets_of(self.lengths)

    def take(self, rows: np.ndarray) -> Self:
        tokens = ragged.ranges(self.offsets[rows], self.lengths[rows])
        return type(self)(
            self.ids[tokens],
            self.segments[tokens],
            self.lengths[rows],
            self.target_starts[rows],
            self.target_lengths[rows],
            {name: values[rows] for name, values in self.labels.items()},
        )

    def split_padded(self, token_budget: int, padding_budget: int) -> list[np.ndarray]:
        """Padding counts towards the token budget, and has a budget of its own."""
        order, parts = np.argsort(-self.lengths, kind="stable"), []
        while len(order):
            lengths = self.lengths[order[: max(token_budget // self.lengths[order[0]], 1)]]
            count = np.searchsorted(np.cumsum(lengths[0] - lengths), padding_budget, "right")
            parts.append(order[:count])
            order = order[count:]
        return parts


class Glosses(Sequences):
    """Sequences that are each a gloss alone, so that a model with an encoder for glosses can tell."""


@dataclass(frozen=True)
class ListwiseBatch(ExampleBatch):
    """An example is several sequences that must stay together: the pairs of an instance, with the label `is_gold`."""

    sequences: Sequences
    counts: np.ndarray

    @cached_property
    def sizes(self) -> np.ndarray:
        return np.diff(self.sequences.offsets[ragged.offsets_of(self.counts)])

    def take(self, rows: np.ndarray) -> "ListwiseBatch":
        members = ragged.ranges(ragged.offsets_of(self.counts)[rows], self.counts[rows])
        return ListwiseBatch(self.sequences.take(members), self.counts[rows])


@dataclass(frozen=True)
class ContextGlossBatch(ExampleBatch):
    """A bi-encoder's training batch: contexts, and the distinct glosses of their candidates."""

    contexts: Sequences  # one for each example
    glosses: Sequences  # each once, however many candidates have it
    counts: np.ndarray  # of each example's candidates
    candidates: np.ndarray  # their rows in `glosses`, joined
    is_gold: np.ndarray  # beside `candidates`

    @cached_property
    def _offsets(self) -> np.ndarray:
        return ragged.offsets_of(self.counts)

    @cached_property
    def sizes(self) -> np.ndarray:
        return self.contexts.lengths + np.add.reduceat(self.glosses.lengths[self.candidates], self._offsets[:-1])

    def take(self, rows: np.ndarray) -> "ContextGlossBatch":
        pairs = ragged.ranges(self._offsets[rows], self.counts[rows])
        needed, candidates = np.unique(self.candidates[pairs], return_inverse=True)
        contexts, glosses = self.contexts.take(rows), self.glosses.take(needed)
        return ContextGlossBatch(contexts, glosses, self.counts[rows], candidates, self.is_gold[pairs])

    def split(self, token_budget: int) -> list[np.ndarray]:
        """A word's instances go together, and a micro-batch pays for a gloss once."""
        parts: list[list[int]] = []
        held, spent = np.zeros(len(self.glosses), bool), 0
        for row in np.argsort(self.candidates[self._offsets[:-1]], kind="stable").tolist():
            own = self.candidates[self._offsets[row] : self._offsets[row + 1]]
            spent += self.contexts.lengths[row] + self.glosses.lengths[own[~held[own]]].sum()
            if not parts or spent > token_budget:
                parts.append([])
                held[:], spent = False, self.sizes[row]
            parts[-1].append(row)
            held[own] = True
        return [np.array(part) for part in parts]
