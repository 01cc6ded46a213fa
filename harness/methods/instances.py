"""Instances as plain Python objects, which is how a user's own trained model is given them."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from harness.core import ragged
from harness.data.corpus import Corpus
from harness.data.inventory import Candidates, Sense
from harness.training.examples import ExampleBatch

VOCABULARY = "vocabulary.json"  # beside the weights


class Instance(NamedTuple):
    """A word in its sentence, and the senses to choose among. It does not say which are gold."""

    words: list[str]  # the sentence. A multi-word expression is one item, with spaces.
    target: int  # the word's index in `words`
    lemma: str
    pos: str
    candidates: list[Sense]  # each has a `key`, `lemma`, `pos` and `gloss`


def instances_of(corpus: Corpus, candidates: Candidates) -> list[Instance]:
    """Lists a corpus's instances. They share their strings, so that a large corpus fits in memory."""
    rows, of_pair = np.unique(candidates.senses, return_inverse=True)
    senses = [Sense(**row) for row in corpus.inventory.senses.take(rows).select(Sense._fields).to_pylist()]
    sentences = corpus.sentences["words"].to_pylist()
    columns = (corpus.column(name).to_pylist() for name in ("sentence", "word", "lemma", "pos"))
    return [
        Instance(sentences[sentence], target, lemma, pos, [senses[row] for row in own])
        for sentence, target, lemma, pos, own in zip(*columns, np.split(of_pair, candidates.offsets[1:-1]), strict=True)
    ]


@dataclass(frozen=True)
class InstanceBatch(ExampleBatch):
    """Some instances, or all of a corpus's. Each has a row of `labels`: 1 for gold, 0 for wrong, then -1."""

    instances: list[Instance]
    labels: np.ndarray

    @classmethod
    def of(cls, corpus: Corpus, candidates: Candidates, is_gold: np.ndarray) -> "InstanceBatch":
        return cls(instances_of(corpus, candidates), ragged.table(is_gold.astype(np.int8), candidates.counts, empty=-1))

    def __len__(self) -> int:
        return len(self.instances)

    @cached_property
    def sizes(self) -> np.ndarray:
        """The words of each instance's sentence and glosses, which stand in for its tokens."""
        glosses = (sum(len(sense.gloss.split()) for sense in each.candidates) for each in self.instances)
        return np.fromiter(glosses, np.int64) + np.fromiter((len(each.words) for each in self.instances), np.int64)

    def take(self, rows: np.ndarray) -> "InstanceBatch":
        """The lists are copied, so that a `collate` that marks the target in place does not change the corpus."""
        taken = (self.instances[row] for row in rows)
        copies = [each._replace(words=list(each.words), candidates=list(each.candidates)) for each in taken]
        return InstanceBatch(copies, self.labels[rows])
