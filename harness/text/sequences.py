"""A batch of token sequences, joined with no padding."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from harness.core import ragged
from harness.training.examples import ExampleBatch


@dataclass(frozen=True)
class Sequences(ExampleBatch):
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

    def take(self, rows: np.ndarray) -> "Sequences":
        tokens = ragged.ranges(self.offsets[rows], self.lengths[rows])
        return Sequences(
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


@dataclass(frozen=True)
class Lists(ExampleBatch):
    """An example is several sequences that must stay together: the pairs of an instance, with the label `right`."""

    sequences: Sequences
    counts: np.ndarray

    @cached_property
    def sizes(self) -> np.ndarray:
        return np.diff(self.sequences.offsets[ragged.offsets_of(self.counts)])

    def take(self, rows: np.ndarray) -> "Lists":
        members = ragged.ranges(ragged.offsets_of(self.counts)[rows], self.counts[rows])
        return Lists(self.sequences.take(members), self.counts[rows])
