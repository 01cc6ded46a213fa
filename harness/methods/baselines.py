"""The baselines: the inventory's first sense, the training corpus's most frequent sense, and guessing."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pydantic import NonNegativeInt

from harness.core import ragged
from harness.core.seeds import generator_for
from harness.core.settings import Settings, TrainedSettings
from harness.data.cache import flatten_lists
from harness.data.corpus import Corpus, Labelled
from harness.data.inventory import CandidateRule, Candidates, positions_in
from harness.data.transfer import concept_names, is_transfer
from harness.methods.base import Method
from harness.runs.scores import Scores


class FirstSense(Method[Settings]):
    """Answers with the first sense that the inventory lists for the word."""

    def score(self, corpus: Corpus) -> Scores:
        candidates = corpus.candidates()
        return Scores.of("votes", corpus, candidates, _ranks(candidates) == 0)


class MostFrequentSense(Method[TrainedSettings]):
    """Answers with the word's most frequent sense in training.

    Each gold key of a training instance is a vote. Ties and unseen words go to the first sense.
    """

    Settings = TrainedSettings

    def fit(self, train: Labelled, dev: Labelled | None) -> None:
        self._train = train

    def score(self, corpus: Corpus) -> Scores:
        return sense_frequencies(self._train, corpus)


def sense_frequencies(train: Labelled, corpus: Corpus) -> Scores:
    """Scores each candidate by how often it is a gold sense of the same word in `train`.

    Across inventories that share concepts, the score is how often its concept is gold for any word.
    """
    candidates = corpus.candidates()
    keys, (gold, offsets) = corpus.inventory.keys.take(candidates.senses), flatten_lists(train.gold)
    if is_transfer(train.corpus, corpus):
        trained, pairs = (concept_names(each, train.corpus, corpus) for each in (gold, keys))
    else:
        trained, pairs = _word_senses(train.corpus, gold, offsets), _word_senses(corpus, keys, candidates.offsets)
    votes = pc.value_counts(trained)
    counts = np.append(votes.field("counts").to_numpy(), 0)  # position -1 is a sense never seen
    return Scores.of("votes", corpus, candidates, counts[positions_in(pairs, votes.field("values"))])


class RandomSettings(Settings):
    candidates: CandidateRule = "lemma-pos"
    seed: NonNegativeInt = 1


class RandomSense(Method[RandomSettings]):
    """Answers with a candidate that is drawn uniformly.

    The guess depends on the instance and the seed alone, so it is the same in every set that holds the instance.
    """

    Settings = RandomSettings

    def score(self, corpus: Corpus) -> Scores:
        candidates = corpus.candidates(self.settings.candidates)
        # Multiply-shift hashing of the instance's fingerprint, with an odd multiplier drawn from the seed.
        multiplier = generator_for("random", self.settings.seed).integers(2**64, dtype=np.uint64) | np.uint64(1)
        draws = (corpus.column("fingerprint").to_numpy().view(np.uint64) * multiplier >> np.uint64(32)) / 2**32
        guesses = (draws * candidates.counts).astype(np.int64)
        return Scores.of("votes", corpus, candidates, _ranks(candidates) == guesses[candidates.instances])


def _ranks(candidates: Candidates) -> np.ndarray:
    """Each candidate's place among those of its instance."""
    return np.arange(len(candidates.senses)) - candidates.offsets[candidates.instances]


def _word_senses(corpus: Corpus, keys: pa.Array, offsets: np.ndarray) -> pa.Array:
    """Each key joined to its instance's word, since one key may serve several words."""
    return pc.binary_join_element_wise(corpus.words().combine_chunks().take(ragged.owners(offsets)), keys, " ")
