"""Instances as the heads take them: each is a context's vector, and a choice among rows of a table of concepts."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from harness.core import ragged
from harness.data.inventory import Candidates
from harness.training.examples import ExampleBatch

FEATURES = 8


@dataclass(frozen=True)
class VectorExamples:
    """A corpus's instances as vectors and counts, for training or for scoring."""

    contexts: np.ndarray  # a row for each instance
    offsets: np.ndarray  # of the instances' pairs
    concepts: np.ndarray  # for each pair, a row of `glosses` and `categories`
    prototype_rows: np.ndarray  # for each pair
    features: np.ndarray  # for each pair
    glosses: np.ndarray
    categories: np.ndarray  # counted from 1, with 0 for one that training never saw
    prototypes: np.ndarray
    is_gold: np.ndarray | None = None  # for each pair, in training
    gloss_only: bool = False  # score by the gloss alone, which compares across words

    def __len__(self) -> int:
        return len(self.contexts)

    @cached_property
    def width(self) -> int:
        """The most candidates that an instance has."""
        return int(np.diff(self.offsets).max())

    def take(self, rows: np.ndarray) -> "CandidateBatch":
        some = CandidateBatch(self, rows, np.zeros(0, np.int64))
        return some if self.is_gold is None else replace(some, rivals=np.unique(some.gold_concepts()))


@dataclass(frozen=True)
class CandidateBatch(ExampleBatch):
    """Some rows of `VectorExamples`."""

    vectors: VectorExamples
    rows: np.ndarray
    rivals: np.ndarray  # the gold concepts of the whole batch, so that its parts have the same ones however it is split

    @property
    def sizes(self) -> np.ndarray:
        return np.ones_like(self.rows)

    def take(self, rows: np.ndarray) -> "CandidateBatch":
        return replace(self, rows=self.rows[rows])

    def counts(self) -> np.ndarray:
        return self.vectors.offsets[self.rows + 1] - self.vectors.offsets[self.rows]

    def pairs(self) -> np.ndarray:
        return ragged.ranges(self.vectors.offsets[self.rows], self.counts())

    def gold_concepts(self) -> np.ndarray:
        """Each instance's first."""
        assert self.vectors.is_gold is not None
        pairs = self.pairs()
        first = ragged.first_true(self.vectors.is_gold[pairs], ragged.offsets_of(self.counts()))
        return self.vectors.concepts[pairs[first]]


def features_of(
    candidates: Candidates, senses: np.ndarray, documents: np.ndarray, concepts: np.ndarray, is_example: np.ndarray
) -> np.ndarray:
    """For each pair, from how often its sense was gold, in how many documents, and how often its concept was."""
    word = ragged.reduce(np.add, senses, candidates.offsets, empty=0)[candidates.instances]
    share = (senses + 0.5) / (word + 0.5 * candidates.counts[candidates.instances])
    columns = [*map(np.log1p, (senses, documents, concepts, word)), np.log(share), senses == 0, concepts == 0]
    return np.stack([*columns, is_example[candidates.instances]], axis=1, dtype=np.float32)
