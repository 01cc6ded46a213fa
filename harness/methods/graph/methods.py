"""Espresso (Pantel and Pennacchiotti 2006), the kernels with which Komachi cures its drift, and two plain rivals.

Each word is solved on its own, from its training and test instances together.
"""

from abc import abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple, TypeVar

import numpy as np
import pyarrow as pa

from harness.core import ragged
from harness.core.errors import Interrupted
from harness.data.corpus import Corpus, Labelled
from harness.encoders.architectures import Reads
from harness.methods.base import Method
from harness.methods.graph import ranking
from harness.methods.graph.features import Features, ridge_regression, standardised
from harness.methods.graph.patterns import Contexts, pattern_counts, positive_pmi
from harness.methods.graph.settings import (
    EspressoSettings,
    LaplacianSettings,
    RidgeSettings,
    RoundSettings,
    VonNeumannSettings,
    VoteSettings,
    WordSettings,
)
from harness.methods.graph.voting import votes_by_round
from harness.methods.graph.words import WordProblem, with_unassignable, words_to_solve
from harness.modeling.vectors.cache import Vectors
from harness.modeling.vectors.frozen_encoder import FrozenEncoder
from harness.runs.scores import Scores
from harness.text.token_cache import token_tables

W = TypeVar("W", bound=WordSettings)
V = TypeVar("V", bound=VoteSettings)


class Solution(NamedTuple):
    votes: np.ndarray  # test instances by senses
    answers: np.ndarray | None = None  # test instances by rounds: the place of each round's best sense


class WordByWord(Method[W]):
    """A word with no training instance gets its first sense."""

    revision = 1

    @classmethod
    def encoder_uses(cls, settings: W) -> list[tuple[str, Reads]]:
        return [] if settings.features == "patterns" else [("encoder", "target")]

    def prepare(self, corpora: Sequence[Corpus]) -> None:
        for corpus in corpora:
            if self.settings.features != "patterns":
                token_tables(corpus, self.encoder_files(), None)
            if self.settings.features != "encoder":
                Contexts.of(corpus, self.settings.punctuation)

    def fit(self, train: Labelled, dev: Labelled | None) -> None:
        self._train = train

    @abstractmethod
    def solve(self, features: Features, gold: np.ndarray) -> Solution:
        """`gold` is a mask of training instances by senses, in which every instance has a sense."""

    def score(self, corpus: Corpus) -> Scores:
        if self.settings.unassignable:
            corpus = with_unassignable(corpus, self._train)
        candidates, rounds = corpus.candidates(), getattr(self.settings, "rounds", 0)
        firsts, listed = candidates.offsets[:-1], candidates.counts > 0
        values = np.zeros(len(candidates.senses), np.float32)
        values[firsts[listed]] = 1
        answers = np.repeat(firsts[:, None], rounds, axis=1)
        words = words_to_solve(self._train, corpus, candidates)
        for word, features in zip(words, self._features(words, corpus), strict=True):
            solution = self.solve(features, word.gold)
            values[firsts[word.test, None] + np.arange(word.gold.shape[1])] = solution.votes
            if rounds:
                answers[word.test] += solution.answers
        scores = Scores.of("votes", corpus, candidates, values)
        if not rounds:
            return scores
        keys = scores.senses.take(pa.array(answers.ravel(), mask=np.repeat(~listed, rounds)))
        return replace(
            scores, round_answers=pa.FixedSizeListArray.from_arrays(keys, rounds).cast(pa.list_(pa.string()))
        )

    def _features(self, words: Sequence[WordProblem], test: Corpus) -> Iterator[Features]:
        settings, corpora = self.settings, (self._train.corpus, test)
        contexts, vectors = [], []
        if settings.features != "encoder":
            contexts = [Contexts.of(corpus, settings.punctuation) for corpus in corpora]
        if settings.features != "patterns" and words:
            vectors = self._vectors(words, corpora)
        for number, word in enumerate(words):
            self._check_stop()
            around = [each.take(rows) for each, rows in zip(contexts, word.sides(), strict=False)]
            encoded = [each.take(np.arange(*offsets[number : number + 2])) for each, offsets in vectors]
            yield Features(
                len(word.train) + len(word.test),
                self._patterns(around) if around else None,
                standardised(np.concatenate(encoded).reshape(len(word.train) + len(word.test), -1))
                if encoded
                else None,
            )

    def _vectors(self, words: Sequence[WordProblem], corpora: Sequence[Corpus]) -> list[tuple[Vectors, np.ndarray]]:
        """For training and for testing: the vectors of these words' instances, and where each word's start."""
        settings, found = self.settings, []
        encoder = FrozenEncoder(self.encoder_files(), self.context.inputs["encoder"], settings.max_length, self.context)
        for corpus, rows in zip(corpora, zip(*(word.sides() for word in words), strict=True), strict=True):
            vectors = encoder.targets(corpus.take(np.concatenate(rows)), settings.last_layers)
            found.append((vectors, ragged.offsets_of(np.array([len(each) for each in rows]))))
        self.cached_cost = found[0][0].cost()
        return found

    def _patterns(self, contexts: Sequence[Contexts]) -> Any:
        settings = self.settings
        counts = pattern_counts(contexts, settings.patterns, settings.window, settings.min_frequency)
        return positive_pmi(counts if settings.count_repeats else counts.sign(), discount=bool(settings.discount))

    def _check_stop(self) -> None:
        if self.context.should_stop():
            raise Interrupted


class Voting(WordByWord[V]):
    """Each test instance is a seed that ranks the training instances, and the best of them vote."""

    @abstractmethod
    def ranker(self, features: Features) -> ranking.Ranker: ...

    def solve(self, features: Features, gold: np.ndarray) -> Solution:
        rank, blocks = self.ranker(features), []
        for seeds in features.blocks(len(gold)):
            self._check_stop()
            tallies = votes_by_round(rank(seeds), gold, self.settings.k, self.settings.vote)
            blocks.append((tallies[-1], np.argmax(tallies, axis=2).T))
        return Solution(*map(np.concatenate, zip(*blocks, strict=True)))


class SimplifiedEspresso(Voting[RoundSettings]):
    Settings = RoundSettings

    def ranker(self, features: Features) -> ranking.Ranker:
        return ranking.simplified_espresso(features.graph(self.settings.neighbours), self.settings.rounds)


class Espresso(Voting[EspressoSettings]):
    Settings = EspressoSettings

    def ranker(self, features: Features) -> ranking.Ranker:
        settings = self.settings
        patterns = ranking.Schedule(settings.first_patterns, settings.pattern_growth)
        instances = ranking.Schedule(settings.first_instances, settings.instance_growth)
        return ranking.espresso(features.graph(settings.neighbours), settings.rounds, patterns, instances)


class VonNeumann(Voting[VonNeumannSettings]):
    Settings = VonNeumannSettings

    def ranker(self, features: Features) -> ranking.Ranker:
        return ranking.von_neumann(features.graph(self.settings.neighbours), self.settings.beta)


class Laplacian(Voting[LaplacianSettings]):
    Settings = LaplacianSettings

    def ranker(self, features: Features) -> ranking.Ranker:
        return ranking.laplacian(features.graph(self.settings.neighbours), self.settings.beta)


class NearestNeighbours(Voting[VoteSettings]):
    Settings = VoteSettings

    def ranker(self, features: Features) -> ranking.Ranker:
        return lambda seeds: iter([features.similarities(seeds)])


class KernelRidge(WordByWord[RidgeSettings]):
    """Every training instance has a say, with a weight that is fitted instead of fixed."""

    Settings = RidgeSettings

    def solve(self, features: Features, gold: np.ndarray) -> Solution:
        return Solution(ridge_regression(features, gold, self.settings.penalty).clip(min=0))
