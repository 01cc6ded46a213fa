"""Roughly how many tokens a corpus makes, from its words alone, so that planning needs no tokeniser."""

from functools import cache
from typing import NamedTuple

import numpy as np
import pyarrow.compute as pc

from harness.core import ragged
from harness.data.corpus import Corpus
from harness.data.inventory import CandidateRule
from harness.data.neighbours import windows
from harness.text.glosses import sense_texts

TOKENS_A_WORD = 1.2
_SPECIAL_TOKENS = 2


class Workload(NamedTuple):
    """Tokens that an encoder reads in a run."""

    tokens: float
    trains: bool = False  # whether a backward pass follows
    encoder: str = "encoder"  # the setting that names it. If that is null, `encoder` does.


class Sizes:
    """Estimates the tokens in one pass over a corpus. Each figure is worked out once, however many runs ask."""

    def __init__(self, corpus: Corpus) -> None:
        self.corpus = corpus
        self.contexts, self.pairs, self.glosses = cache(self._contexts), cache(self._pairs), cache(self._glosses)
        self._candidates, self._gloss_lengths = cache(corpus.candidates), cache(self._count_glosses)
        self._pair_tokens = cache(self._count_pairs)

    def _contexts(self, max_length: int = 512, each_side: int | None = None, *, shared: bool = False) -> float:
        """A sequence for each instance, or with `shared`, for each sentence that has one."""
        rows = self.corpus.column("sentence").to_numpy()
        return float(np.minimum(self._windows(each_side)[np.unique(rows) if shared else rows], max_length).sum())

    def _pairs(
        self, rule: CandidateRule, max_length: int, each_side: int | None, gloss: str | None, alpha: float | None
    ) -> float:
        counts, tokens = self._candidates(rule).counts, self._pair_tokens(rule, max_length, each_side, gloss)
        return float(tokens.sum() if alpha is None else tokens @ (np.ceil(counts**alpha) / np.maximum(counts, 1)))

    def _glosses(self, rule: CandidateRule, gloss: str | None = None, batch_size: int | None = None) -> float:
        """Each candidate's gloss once, or once in each random batch of instances that has it."""
        instances, lengths = len(self.corpus), self._gloss_lengths(rule, gloss)
        uses = np.bincount(self._candidates(rule).senses, minlength=len(lengths))
        if batch_size is None or batch_size >= instances:
            return float(lengths @ (uses > 0))
        return float(lengths @ (1 - (1 - uses / instances) ** batch_size)) * instances / batch_size

    def _windows(self, each_side: int | None) -> np.ndarray:
        bounds = ragged.offsets_of(pc.list_value_length(self.corpus.sentences["words"]).to_numpy())
        first, last = windows(self.corpus, each_side)
        return TOKENS_A_WORD * (bounds[last] - bounds[first]) + _SPECIAL_TOKENS

    def _count_pairs(
        self, rule: CandidateRule, max_length: int, each_side: int | None, gloss: str | None
    ) -> np.ndarray:
        """For each instance, the tokens of all its pairs."""
        candidates = self._candidates(rule)
        contexts = self._windows(each_side)[self.corpus.column("sentence").to_numpy()]
        lengths = np.repeat(contexts - 1, candidates.counts) + self._gloss_lengths(rule, gloss)[candidates.senses]
        return ragged.reduce(np.add, np.minimum(lengths, max_length), candidates.offsets, empty=0)

    def _count_glosses(self, rule: CandidateRule, gloss: str | None) -> np.ndarray:
        """For each row of the inventory that is a candidate."""
        inventory = self.corpus.inventory
        senses, lengths = np.flatnonzero(np.bincount(self._candidates(rule).senses)), np.zeros(len(inventory))
        words = np.array([text.count(" ") + 1 for text in sense_texts(inventory, senses, gloss)])
        lengths[senses] = TOKENS_A_WORD * words + _SPECIAL_TOKENS
        return lengths
