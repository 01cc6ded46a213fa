"""The graph methods and their settings: Espresso (Pantel and Pennacchiotti 2006), the graph kernels with which Komachi
cures its semantic drift, and two simple rivals, nearest neighbours and kernel ridge regression.

Each word is solved on its own, from its training and test instances together.
"""

from abc import abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Annotated, Any, Literal, NamedTuple, TypeVar

import numpy as np
import pyarrow as pa
from pydantic import Field, NonNegativeInt, PositiveInt

from harness.core.errors import Interrupted
from harness.core.settings import TrainedSettings, TrueOrNull
from harness.data.corpus import Corpus, Labelled
from harness.encoders.architectures import Reads
from harness.methods.base import Method
from harness.methods.graph import ranking
from harness.methods.graph.features import Features, ridge_regression, standardised
from harness.methods.graph.patterns import Contexts, PatternKinds, pattern_counts, positive_pmi
from harness.methods.graph.words import WordProblem, with_unassignable, words_to_solve
from harness.modeling.vectors.frozen_encoder import FrozenEncoder
from harness.runs.scores import Scores
from harness.text.token_cache import token_tables

_FOR_PATTERNS = ("patterns", "window", "min_frequency", "punctuation", "count_repeats", "discount")
_FOR_ENCODER = ("encoder", "last_layers", "max_length", "neighbours")


class WordSettings(TrainedSettings):
    """The settings of all graph methods, which choose the features of an instance."""

    features: Literal["patterns", "encoder", "both"] = "patterns"
    patterns: PatternKinds = "both"
    window: Annotated[int, Field(ge=0, le=10)] = 3
    discount: TrueOrNull = None
    # Cutting rare patterns and discounting them are two cures for one bias, so the discount replaces the cut.
    min_frequency: PositiveInt = Field(default_factory=lambda earlier: 1 if earlier.get("discount") else 2)
    punctuation: bool = False
    count_repeats: bool = False
    encoder: str = "google-bert/bert-base-uncased"
    last_layers: PositiveInt = 6
    max_length: Annotated[int, Field(ge=16)] = 64
    unassignable: bool = False

    def resolved(self) -> dict[str, Any]:
        unused = {"patterns": _FOR_ENCODER, "encoder": _FOR_PATTERNS, "both": ()}[self.features]
        if self.patterns == "words":
            unused += ("window",)
        return {key: value for key, value in super().resolved().items() if key not in unused}


class VoteSettings(WordSettings):
    """Adds how many of the best-ranked training instances vote, and whether their scores weight the votes."""

    k: PositiveInt = 3
    vote: ranking.Vote = "majority"


class GraphSettings(VoteSettings):
    """Adds how many nearest instances each is linked to, in a graph of encoder vectors."""

    neighbours: Annotated[int, Field(ge=2, le=1000)] = 5


class RoundSettings(GraphSettings):
    rounds: Annotated[int, Field(ge=1, le=1000)] = 20


class EspressoSettings(RoundSettings):
    """Adds how many patterns and instances are kept in the first round, and how many more in each later one."""

    first_patterns: PositiveInt = 20
    pattern_growth: NonNegativeInt = 1
    first_instances: PositiveInt = 100
    instance_growth: NonNegativeInt = 100


class VonNeumannSettings(GraphSettings):
    beta: Annotated[float, Field(ge=0, le=0.99)] = 0.1  # in units of 1/λmax


class LaplacianSettings(GraphSettings):
    beta: Annotated[float, Field(gt=0, le=100)] = 0.1


class RidgeSettings(WordSettings):
    penalty: Annotated[float, Field(ge=0.01)] = 0.3


W = TypeVar("W", bound=WordSettings)
V = TypeVar("V", bound=VoteSettings)


class Solution(NamedTuple):
    """The result for one word."""

    votes: np.ndarray  # test instances by senses
    answers: np.ndarray | None = None  # test instances by rounds: the place of each round's best sense


class WordByWord(Method[W]):
    """The base class of methods that solve each word on its own. A word never trained on gets its first sense."""

    learns_each_word = True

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
        """Scores one word's test instances.

        `gold` is a mask of training instances by senses, in which every instance has a sense.
        """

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
        round_answers = pa.FixedSizeListArray.from_arrays(keys, rounds).cast(pa.list_(pa.string()))
        return replace(scores, round_answers=round_answers)

    def _features(self, words: Sequence[WordProblem], test: Corpus) -> Iterator[Features]:
        """Yields each word's features: its patterns, its encoder vectors, or both."""
        uses_patterns, uses_vectors = self.settings.features != "encoder", self.settings.features != "patterns"
        if uses_patterns:
            train_contexts = Contexts.of(self._train.corpus, self.settings.punctuation)
            test_contexts = Contexts.of(test, self.settings.punctuation)
        word_vectors = self._vectors(words, test)  # a generator, so no encoder is loaded unless it is read
        for word in words:
            self._check_stop()
            patterns = None
            if uses_patterns:
                patterns = self._patterns([train_contexts.take(word.train), test_contexts.take(word.test)])
            yield Features(len(word.train) + len(word.test), patterns, next(word_vectors) if uses_vectors else None)

    def _vectors(self, words: Sequence[WordProblem], test: Corpus) -> Iterator[np.ndarray]:
        """Yields each word's standardised vectors, training instances first. All words are encoded in one pass."""
        settings = self.settings
        encoder = FrozenEncoder(self.encoder_files(), self.context.inputs["encoder"], settings.max_length, self.context)
        train = self._train.corpus.take(np.concatenate([word.train for word in words]))
        trained = encoder.targets(train, settings.last_layers)
        tested = encoder.targets(test.take(np.concatenate([word.test for word in words])), settings.last_layers)
        self.cached_cost = trained.cost()
        del encoder  # its memory is not needed while the words are solved
        train_start = test_start = 0
        for word in words:
            train_rows, test_rows = train_start + np.arange(len(word.train)), test_start + np.arange(len(word.test))
            vectors = np.concatenate([trained.take(train_rows), tested.take(test_rows)])
            yield standardised(vectors.reshape(len(vectors), -1))
            train_start, test_start = train_start + len(word.train), test_start + len(word.test)

    def _patterns(self, contexts: Sequence[Contexts]) -> Any:
        settings = self.settings
        counts = pattern_counts(contexts, settings.patterns, settings.window, settings.min_frequency)
        return positive_pmi(counts if settings.count_repeats else counts.sign(), discount=bool(settings.discount))

    def _check_stop(self) -> None:
        if self.context.should_stop():
            raise Interrupted


class Voting(WordByWord[V]):
    """The base class of methods in which each test instance ranks the training instances, and the best of them vote."""

    @abstractmethod
    def ranker(self, features: Features) -> ranking.Ranker: ...

    def solve(self, features: Features, gold: np.ndarray) -> Solution:
        rank, blocks = self.ranker(features), []
        for seeds in features.blocks(len(gold)):
            self._check_stop()
            tallies = ranking.votes_by_round(rank(seeds), gold, self.settings.k, self.settings.vote)
            blocks.append((tallies[-1], np.argmax(tallies, axis=2).T))
        return Solution(*map(np.concatenate, zip(*blocks, strict=True)))


class SimplifiedEspresso(Voting[RoundSettings]):
    """Espresso without its filtering. It is HITS, so every seed drifts to the same ranking."""

    Settings = RoundSettings

    def ranker(self, features: Features) -> ranking.Ranker:
        return ranking.simplified_espresso(features.graph(self.settings.neighbours), self.settings.rounds)


class Espresso(Voting[EspressoSettings]):
    """Bootstrapping that scores patterns and instances in turn, and keeps only the best of each in every round."""

    Settings = EspressoSettings

    def ranker(self, features: Features) -> ranking.Ranker:
        settings = self.settings
        patterns = ranking.Schedule(settings.first_patterns, settings.pattern_growth)
        instances = ranking.Schedule(settings.first_instances, settings.instance_growth)
        return ranking.espresso(features.graph(settings.neighbours), settings.rounds, patterns, instances)


class VonNeumann(Voting[VonNeumannSettings]):
    """Ranks by the von Neumann kernel, which counts paths of every length, and damps long ones by `beta`."""

    Settings = VonNeumannSettings

    def ranker(self, features: Features) -> ranking.Ranker:
        return ranking.von_neumann(features.graph(self.settings.neighbours), self.settings.beta)


class Laplacian(Voting[LaplacianSettings]):
    """Ranks by the regularised Laplacian kernel, which does not favour instances with many links."""

    Settings = LaplacianSettings

    def ranker(self, features: Features) -> ranking.Ranker:
        return ranking.laplacian(features.graph(self.settings.neighbours), self.settings.beta)


class NearestNeighbours(Voting[VoteSettings]):
    """Ranks by cosine similarity, with no graph."""

    Settings = VoteSettings

    def ranker(self, features: Features) -> ranking.Ranker:
        return lambda seeds: iter([features.similarities(seeds)])


class KernelRidge(WordByWord[RidgeSettings]):
    """Kernel ridge regression: every training instance votes, with a weight that is fitted instead of fixed."""

    Settings = RidgeSettings

    def solve(self, features: Features, gold: np.ndarray) -> Solution:
        return Solution(ridge_regression(features, gold, self.settings.penalty).clip(min=0))
