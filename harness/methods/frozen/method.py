"""A bi-encoder whose encoders are not trained: each sentence and gloss is encoded once, and small heads learn."""

from collections.abc import Hashable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Annotated, Any

import numpy as np
from pydantic import AfterValidator, Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt

from harness.core import ragged
from harness.core.errors import Interrupted
from harness.core.settings import TrueOrNull
from harness.data.corpus import Corpus, Labelled
from harness.data.coverage import reachable
from harness.data.examples import example_corpus, examples_beyond
from harness.data.inventory import Candidates
from harness.data.overlap import ShownTexts
from harness.encoders.architectures import Reads
from harness.methods.frozen.examples import VectorExamples
from harness.methods.trained import EncoderRecipe, Predictor, TrainedMethod
from harness.modeling.vectors.frozen_encoder import FrozenEncoder
from harness.text.glosses import Gloss, shown_by
from harness.text.sizes import Sizes, Workload
from harness.text.token_cache import token_tables
from harness.training.examples import Examples
from harness.training.recipe import KeptEpoch, Rate

if TYPE_CHECKING:
    from harness.methods.frozen.featuriser import Featuriser
    from harness.methods.frozen.statistics import TrainingStats
    from harness.training.trainable import Trainable


class FrozenSettings(EncoderRecipe):
    encoder: str = "FacebookAI/roberta-base"
    gloss_encoder: str | None = "sentence-transformers/all-mpnet-base-v2"  # null: `encoder`
    last_layers: PositiveInt = 6
    passage_words: Annotated[NonNegativeInt | None, AfterValidator(lambda words: words or None)] = 150
    gloss: Gloss = "synonyms"
    train_on_examples: bool = True
    all_words: TrueOrNull = None
    related_weight: NonNegativeFloat = 1.0
    negatives_weight: NonNegativeFloat = 3.0
    prototypes: bool = True
    balance_examples: TrueOrNull = None
    gloss_weight: PositiveFloat | None = None
    hidden_size: Annotated[int, Field(ge=1, le=16_384)] = 512
    epochs: PositiveInt = 3
    batch_size: PositiveInt = 512
    learning_rate: PositiveFloat = 2e-3
    warmup: Rate = 0.05
    weight_decay: NonNegativeFloat = 0.05
    max_grad_norm: PositiveFloat | None = None
    dropout: Rate | None = 0.3
    keep_epoch: KeptEpoch = "last"


class FrozenBiEncoder(TrainedMethod[FrozenSettings]):
    """Trains small heads on the cached vectors of two frozen encoders."""

    Settings = FrozenSettings

    @classmethod
    def shown_texts(cls, settings: Mapping[str, Any]) -> ShownTexts:
        return "glosses and examples" if settings["train_on_examples"] else shown_by(settings.get("gloss"))

    @classmethod
    def workloads(cls, settings: FrozenSettings, sizes: Sizes, *, training: bool) -> list[Workload]:
        contexts = Workload(sizes.contexts(settings.max_length, shared=True))
        glosses = Workload(sizes.glosses(settings.candidates, settings.gloss), encoder="gloss_encoder")
        return [contexts, glosses] if training else [contexts]

    @classmethod
    def encoder_uses(cls, settings: FrozenSettings) -> list[tuple[str, Reads]]:
        return [("encoder", "target"), ("gloss_encoder" if settings.gloss_encoder else "encoder", "mean")]

    def prepare(self, corpora: Sequence[Corpus]) -> None:
        """Tokenises the corpora. The vectors are left to the jobs, which may have GPUs."""
        for corpus in corpora:
            token_tables(self._featuriser.in_context(corpus), self.encoder_files(), None)
            if self.settings.train_on_examples:
                example_corpus(corpus.inventory)

    def training_examples(self, train: Labelled) -> Examples:
        rule = self.settings.candidates
        ambiguous = self.ambiguous_rows(train)
        self._check_teaches(train, len(ambiguous))
        # A word with one sense teaches its concept, which may be one of several for a word of another language.
        train = train.take(np.flatnonzero(reachable(train, rule)) if self.settings.all_words else ambiguous)
        examples = train.take(np.zeros(0, np.int64))
        if self.settings.train_on_examples:
            examples = examples_beyond(train)
        if not self.settings.all_words:
            # Only of the training data's words, whose glosses are needed anyway.
            theirs, ours = (data.corpus.candidates(rule) for data in (examples, train))
            examples = examples.take(np.unique(theirs.instances[np.isin(theirs.senses, ours.senses)]))
        with self._stopping_together():
            self._stats, vectors, self.cached_cost = self._featuriser.training(train, examples, rule)
        return vectors

    def new_model(self) -> "Trainable":
        from harness.methods.frozen.heads import Heads

        settings = self.settings
        return Heads(
            self._stats, settings.hidden_size, settings.dropout or 0.0, settings.negatives_weight, settings.gloss_weight
        )

    def input_names(self, corpus: Corpus) -> list[Hashable]:
        """Scores are not reused across corpora. That costs little, because the encoder's vectors are cached."""
        return [(corpus.digest, row) for row in corpus.whole_rows().tolist()]

    def candidate_scores(self, corpus: Corpus, candidates: Candidates, predict: Predictor) -> np.ndarray:
        with self._stopping_together():
            vectors = self._featuriser.testing(self._stats, corpus, candidates)
        return ragged.log_softmax(_logits(vectors, predict), candidates.offsets)

    def reading_logits(self, corpus: Corpus) -> np.ndarray:
        """Compares readings by their glosses, which are trained against other words', with sense counts as priors."""
        from harness.methods.frozen.featuriser import sense_tallies

        candidates = corpus.candidates()
        vectors = replace(self._featuriser.testing(self._stats, corpus, candidates), gloss_only=True)
        priors = np.log(sense_tallies(self._stats, corpus.inventory, candidates)[0] + 0.5)
        return ragged.reduce(np.logaddexp, _logits(vectors, self.predict_trained) + priors, candidates.offsets, empty=0)

    @cached_property
    def _stats(self) -> "TrainingStats":
        from harness.methods.frozen.statistics import TrainingStats

        return TrainingStats.read(self.context.folder.weights)

    @cached_property
    def _featuriser(self) -> "Featuriser":
        from harness.methods.frozen.featuriser import Featuriser

        settings = self.settings
        contexts, glosses = (
            FrozenEncoder(self.encoder_files(key), self.context.inputs[key], settings.max_length, self.context)
            for key in ("encoder", "gloss_encoder" if settings.gloss_encoder else "encoder")
        )
        own = ("last_layers", "passage_words", "gloss", "related_weight", "prototypes", "balance_examples")
        return Featuriser(contexts, glosses, **{name: getattr(settings, name) for name in own})

    @contextmanager
    def _stopping_together(self) -> Iterator[None]:
        """Processes encode at their own pace, and none may go on to wait for one that has stopped."""
        processes, stopped = self._processes, False  # which also gives each process its own GPU
        try:
            yield
        except Interrupted:
            stopped = True
        if processes.all_reduce_any(stopped)[0]:
            raise Interrupted


def _logits(vectors: VectorExamples, predict: Predictor) -> np.ndarray:
    """One for each pair."""
    return predict(vectors, vectors.width)[np.arange(vectors.width) < np.diff(vectors.offsets)[:, None]]
